"""Serves JSON routes behind the guard."""

import asyncio
import json
import math
import signal
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from autocontext.errors import AutoctxError, InputError
from autocontext.records import Json
from autocontext.redaction import redact, without_secrets
from autocontext.web.guard import MOST_BODY_BYTES, Guard

USUAL_DRAIN, BACKLOG = 5, 2048
IDLE_SECONDS = 120
"""Longer than clients and load balancers keep a connection, so that it is never closed under a request."""
Handler = Callable[[Json], Awaitable[Json]]
"""Takes the body's fields, with those of the path under `path`."""


class NotFoundError(InputError):
    pass


def json_app(routes: Mapping[str, Handler], token: str = "", hosts: tuple[str, ...] = ()) -> Guard:
    """Routes are named as `POST /things/{name}`."""
    made = [Route(name.split()[1], _endpoint(handler), methods=name.split()[:1]) for name, handler in routes.items()]
    return Guard(Starlette(routes=made, exception_handlers={HTTPException: refused}), token, hosts)


async def serve(
    app: Guard, port: int, on_listening: Callable[[str], None], host: str = "127.0.0.1", drain: float = USUAL_DRAIN
) -> None:
    """Until SIGINT or SIGTERM."""
    stopped, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopped.set))
    async with listening(app, port, host, drain) as url:
        on_listening(url)
        await stopped.wait()
        signal.signal(signal.SIGINT, signal.default_int_handler)


@asynccontextmanager
async def listening(
    app: Guard, port: int = 0, host: str = "127.0.0.1", drain: float = USUAL_DRAIN
) -> AsyncIterator[str]:
    """Gives its URL. On the way out, requests under way have `drain` seconds to finish."""
    try:
        listener = socket.create_server((host, port), backlog=BACKLOG)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error}. Choose another --port.") from error
    with listener:
        # Or each reply waits 40 ms between its head and its body.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        settings = uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=math.ceil(drain),
            ws_max_size=MOST_BODY_BYTES,
        )
        server = _Server(settings)
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://{host}:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await (running if drain else server.abort(running))
            if late := server.server_state.tasks:
                await asyncio.wait(late, timeout=1)  # They were cancelled, and are tidying up.


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They belong to the program around it."""
        yield

    async def abort(self, running: asyncio.Task[None]) -> None:
        """Its own way to stop takes a fifth of a second."""
        if self.started:
            for server in self.servers:
                server.close()
            for task in (running, *self.server_state.tasks):
                task.cancel()
            for connection in list(self.server_state.connections):
                connection.transport.close()
        await asyncio.wait([running])


def _endpoint(handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            return json_response(await handler(await json_body(request) | {"path": request.path_params}))
        except AutoctxError as error:
            status = 404 if isinstance(error, NotFoundError) else 400 if isinstance(error, InputError) else 500
            raise HTTPException(status, redact(str(error))) from error

    return endpoint


async def json_body(request: Request) -> Json:
    try:
        found = json.loads(await request.body() or "{}")
    except (ValueError, RecursionError) as error:
        raise InputError("The body is not JSON.") from error
    if not isinstance(found, dict):
        raise InputError("The body must be a JSON object.")
    return found


async def refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return json_response({"ok": False, "error": error.detail}, error.status_code, error.headers)


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(
        without_secrets(json.dumps(content)),
        status,
        {"x-content-type-options": "nosniff", **(headers or {})},
        "application/json",
    )
