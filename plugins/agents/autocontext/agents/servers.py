"""`agent dev` and `agent memory`."""

import asyncio
import json
from collections.abc import Mapping
from pathlib import Path

import attrs
import click

from autocontext.agents.handlers import discover_handlers, load_handler, with_env_file
from autocontext.agents.ops import invoked
from autocontext.app import App
from autocontext.commands import reporting_errors
from autocontext.errors import AutoctxError
from autocontext.operations import parameters
from autocontext.records import Json, unstructure
from autocontext.retrieval import Kind, LocalMemory, Memory
from autocontext.web import Guard, json_app, serve, token_or_new


@click.command()
@click.option("--port", default=3583, show_default=True, help="0 takes any free one.")
@click.option("--env", type=Path, metavar="FILE", help="A .env file to add to ctx.env.")
@click.option("--json", "as_json", is_flag=True, help="Print the address as JSON.")
def dev(port: int, env: Path | None, as_json: bool) -> None:
    """Serve GET /manifest and POST /agents/NAME/invoke on loopback. Handlers are read afresh for each request."""

    def announce(url: str) -> None:
        click.echo(json.dumps({"url": url}) if as_json else f"Serving {url}/manifest")

    with reporting_errors(as_json), App() as app:
        asyncio.run(serve(handlers_app(app.settings.root, with_env_file(env, app.settings.environ)), port, announce))


def handlers_app(root: Path, env: Mapping[str, str]) -> Guard:
    def described(name: str, path: Path) -> Json:
        entry: Json = {"name": name, "path": path.relative_to(root).as_posix()}
        try:
            return entry | {"triggers": load_handler(path).triggers}
        except AutoctxError as error:
            return entry | {"error": str(error)}

    async def manifest(request: Json) -> Json:
        return {"ok": True, "agents": [described(*found) for found in discover_handlers(root).items()]}

    async def invoke(request: Json) -> Json:
        id, payload = str(request.get("id") or ""), request.get("payload", {})
        return dict(unstructure(await invoked(root, request["path"]["name"], id, payload, env)))

    return json_app({"GET /manifest": manifest, "POST /agents/{name}/invoke": invoke})


@click.command()
@click.argument("file", type=Path)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on, and to be called by.")
@click.option("--port", default=3584, show_default=True, help="0 takes any free one.")
@click.option("--token", envvar="AUTOCONTEXT_MEMORY_TOKEN", show_envvar=True, help="If not given, one is made.")
def memory(file: Path, host: str, port: int, token: str | None) -> None:
    """Serve a memory file to RemoteMemory(url, token). Prints both, as JSON."""
    token = token_or_new(token)
    app = memory_app(LocalMemory(file), token, host)
    with reporting_errors():
        asyncio.run(serve(app, port, lambda url: click.echo(json.dumps({"url": url, "token": token})), host))


@attrs.frozen
class _Asked:
    path: Json
    text: str = ""
    kind: Kind = "fact"
    query: str = ""
    limit: int = attrs.field(default=5, validator=attrs.validators.le(1000))
    id: int = attrs.field(default=0, validator=[attrs.validators.ge(0), attrs.validators.lt(2**63)])
    tenant: str = ""


def memory_app(kept: Memory, token: str, host: str) -> Guard:
    async def remember(request: Json) -> Json:
        asked = parameters(request, _Asked)
        return {"id": kept.remember(asked.text, asked.kind, asked.tenant)}

    async def recall(request: Json) -> Json:
        asked = parameters(request, _Asked)
        return {"memories": unstructure(kept.recall(asked.query, asked.limit, asked.tenant))}

    async def forget(request: Json) -> Json:
        asked = parameters(request, _Asked)
        return {"forgotten": kept.forget(asked.id, asked.tenant)}

    return json_app({"POST /remember": remember, "POST /recall": recall, "POST /forget": forget}, token, (host,))
