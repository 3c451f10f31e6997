"""A loopback HTTP server that plays a model provider."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def completion(text, finish_reason="stop", **usage):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 2, **usage}}


def failure(status, message="no", **headers):
    return status, {"error": {"message": message}}, {name.replace("_", "-"): value for name, value in headers.items()}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        if len(raw := self.rfile.read(length)) < length:
            return  # The client was killed halfway.
        request = SimpleNamespace(path=self.path, headers=self.headers, body=json.loads(raw or "null"))
        self.server.requests.append(request)
        reply = self.server.respond(request)
        status, body, headers = reply if isinstance(reply, tuple) else (200, reply, {})
        content = body.encode() if isinstance(body, str) else json.dumps(body).encode()
        with suppress(OSError):
            self.send_response(status)
            for name, value in {**headers, "content-length": len(content)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.respond = lambda request: completion("ok")

    def replies(self, *replies):
        """Give these in turn, then the last for ever."""
        waiting = list(replies)
        self.respond = lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]

    def handle_error(self, *_):
        pass

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
