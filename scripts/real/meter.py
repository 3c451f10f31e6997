"""A loopback proxy that counts what each optimiser asks of the model.

It keeps every reply on disk, so a benchmark that was stopped replays to where it was. Replayed calls count as paid.
"""

import json
import threading
from collections import Counter
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen


class Meter(HTTPServer):
    """It has one thread, so that every optimiser gets one call in flight."""

    def __init__(self, upstream: str, replies: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        replies.mkdir(parents=True, exist_ok=True)
        self.upstream, self.replies = upstream, replies
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.spent: Counter[str] = Counter()
        with urlopen(f"{upstream}/models") as served:
            self.model: str = json.load(served)["data"][0]["id"]
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def take(self) -> dict[str, int]:
        """What was spent since this was last asked."""
        spent, self.spent = self.spent, Counter()
        return {name: spent[name] for name in ("calls", "prompt_tokens", "completion_tokens")}

    def complete(self, body: bytes) -> bytes:
        kept = self.replies / sha256(json.dumps(json.loads(body), sort_keys=True).encode()).hexdigest()
        if not kept.exists():
            request = Request(f"{self.upstream}/chat/completions", body, {"content-type": "application/json"})
            with urlopen(request) as reply:
                kept.write_bytes(reply.read())
        usage = json.loads(kept.read_bytes())["usage"]
        self.spent.update(calls=1, prompt_tokens=usage["prompt_tokens"], completion_tokens=usage["completion_tokens"])
        return kept.read_bytes()


class _Handler(BaseHTTPRequestHandler):
    server: Meter

    def do_POST(self) -> None:
        try:
            status, reply = 200, self.server.complete(self.rfile.read(int(self.headers["content-length"])))
        except HTTPError as error:
            status, reply = error.code, error.read()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_: object) -> None:
        pass
