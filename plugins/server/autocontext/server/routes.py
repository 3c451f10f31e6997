"""The HTTP API, and the dashboard's files."""

import re
from functools import cache, partial
from hashlib import sha256
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route, WebSocketRoute

from autocontext.doors import BusyError, CrashError, Door
from autocontext.errors import AutoctxError, InputError
from autocontext.records import Json, unstructure
from autocontext.redaction import redact
from autocontext.server import openapi
from autocontext.server.cockpit import ROOT, VIEWS, View
from autocontext.server.events import Events
from autocontext.web import Guard, json_body, json_response, refused

DASHBOARD = Path(__file__).with_name("dashboard")
LARGEST_UPLOAD = 100_000_000
_STATUSES = {InputError: 400, BusyError: 429, CrashError: 500, AutoctxError: 422}
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_PAGE_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}


def application(door: Door, token: str, hosts: tuple[str, ...] = ()) -> Guard:
    """The dashboard's own files hold no data, and so need no token."""
    files = {
        f"/{path.relative_to(DASHBOARD).as_posix()}": path for path in DASHBOARD.rglob("*") if path.suffix in _TYPES
    }
    files["/"] = files["/index.html"]
    described = cache(partial(openapi.document, door))

    async def page(request: Request) -> Response:
        path = files[request.url.path]
        return FileResponse(path, headers=_PAGE_HEADERS, media_type=_TYPES[path.suffix])

    async def description(request: Request) -> Response:
        return json_response(described())

    async def health(request: Request) -> Response:
        return json_response({"ok": True})

    routes = [
        *(Route(path, page) for path in files),
        Route("/health", health),
        Route("/openapi.json", description),
        Route("/api/tools/{tool}", partial(_call, door), methods=["POST"]),
        Route("/api/uploads", partial(_upload, door), methods=["POST"]),
        *(Route(ROOT + path, partial(_look, door, path, view)) for path, view in VIEWS.items()),
        WebSocketRoute("/ws/events", Events(door).serve),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: refused, AutoctxError: _failed})
    return Guard(app, token, hosts, public=frozenset((*files, "/health")), limits={"/api/uploads": LARGEST_UPLOAD})


async def _call(door: Door, request: Request) -> Response:
    """The job goes on if the caller hangs up."""
    tool, wait = request.path_params["tool"], _number(request.query_params.get("wait"))
    if not (wait is None or (isinstance(wait, int | float) and 0 <= wait <= 3600)):
        raise InputError("wait is a number of seconds, from 0 to 3600.")
    try:
        door.operation(tool)
    except InputError as error:
        raise HTTPException(404, str(error)) from error
    job = door.start(tool, await json_body(request))
    await job.wait(wait if tool in door.ops else None)
    if tool in door.ops and (wait == 0 or not job.over):
        return json_response(unstructure(job.view()), 202)
    door.forget(job)
    return json_response(job.collect())


async def _look(door: Door, path: str, view: View, request: Request) -> Response:
    arguments: Json = dict(request.path_params)
    for name, schema in openapi.query_of(door.operation(view.tool), path).items():
        if (given := request.query_params.get(name)) is not None:
            arguments[name] = given if schema.get("type") == "string" else _number(given)
    try:
        found = await door.perform(view.tool, arguments)
    except InputError as error:
        raise HTTPException(404 if request.path_params else 400, str(error)) from error
    return json_response(view.shape(found) if view.shape else found)


async def _upload(door: Door, request: Request) -> Response:
    if not (name := re.sub(r"[^\w.-]+", "_", request.query_params.get("name", ""))[-60:].strip(".")):
        raise InputError("Give the file's name, as ?name=rows.csv")
    if name.lower().endswith(".py"):
        raise InputError("An upload is data. Code could be run as a scorer, so it must be put in the project by hand.")
    content = await request.body()
    door.app.store.prepare()
    (folder := door.app.runs_folder / "uploads").mkdir(0o700, parents=True, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    (path := folder / sha256(content).hexdigest()[:12] / name).parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return json_response({"path": str(path)})


def _number(text: str | None) -> object:
    if text is None or not re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?", text):
        return text
    return int(text) if text.lstrip("-").isdigit() else float(text)


async def _failed(request: Request, error: Exception) -> Response:
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return await refused(request, HTTPException(status, redact(str(error))))
