"""A proxy that is a page's only way out. So the allow-list holds for redirects, frames, workers and sockets alike."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import urlsplit

from autocontext.browser.policy import SessionConfig

MOST_REMEMBERED = 200


class Gate:
    def __init__(self, config: SessionConfig) -> None:
        self.address = ""
        self.blocked: dict[str, None] = {}
        self._config, self._serving = config, set[asyncio.Task[None]]()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._serving.add(task := asyncio.create_task(self._serve(reader, writer)))
            task.add_done_callback(self._serving.discard)

        with closing(await asyncio.start_server(accept, "127.0.0.1", 0)) as server:
            self.address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            try:
                yield
            finally:
                for task in self._serving:
                    task.cancel()
                await asyncio.gather(*self._serving, return_exceptions=True)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            opening, *headers = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
            method, target, _ = opening.split(" ")
            place = urlsplit(f"//{target}" if method == "CONNECT" else target)
            if not self._config.matching(host := place.hostname or ""):
                if len(self.blocked) < MOST_REMEMBERED:
                    self.blocked[host] = None
                writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                return
            answers, upstream = await asyncio.open_connection(host, place.port or 80)
            with closing(upstream):
                if method == "CONNECT":
                    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    # One request a connection, or the browser would send the next host's down this one.
                    kept = (line for line in headers if not line.lower().startswith(("connection:", "proxy-")))
                    path = target.removeprefix(f"{place.scheme}://{place.netloc}")
                    lines = [f"{method} {path} HTTP/1.1", *kept, "Connection: close", "", ""]
                    upstream.write("\r\n".join(lines).encode("latin-1"))
                sending = asyncio.create_task(_copy(reader, upstream))
                try:
                    if method != "CONNECT":
                        status, _, rest = (await answers.readuntil(b"\r\n\r\n")).partition(b"\r\n")
                        writer.write(status + b"\r\nConnection: close\r\n" + rest)
                    await _copy(answers, writer)
                finally:
                    sending.cancel()


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with closing(sink), suppress(OSError):
        while piece := await source.read(65_536):
            sink.write(piece)
            await sink.drain()
