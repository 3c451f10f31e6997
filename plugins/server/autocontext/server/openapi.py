"""The API's description, derived from the operations."""

import re
from importlib.metadata import version

from autocontext.doors import Door, JobView
from autocontext.operations import Operation
from autocontext.records import Json, closed_object, schema_of
from autocontext.server.cockpit import ROOT, VIEWS, View

_FAILURES = {
    "400": "The request cannot be used as it is.",
    "401": "The token is missing or wrong.",
    "403": "The Host or Origin is not allowed.",
    "404": "There is no such thing.",
    "413": "The body is too large.",
    "422": "It was understood, and could not be done.",
    "429": "Too many jobs are running.",
}
_WAIT = {
    "name": "wait",
    "in": "query",
    "description": "Seconds after which to answer with a job, for get_job. If not given, it waits to the end.",
    "schema": {"type": "number", "minimum": 0, "maximum": 3600},
}


def document(door: Door) -> Json:
    tools = {f"/api/tools/{tool}": {"post": _tool(door, tool, one)} for tool, one in door.operations.items()}
    offered = ((re.sub(r":\w+", "", path), view) for path, view in VIEWS.items() if view.tool in door.operations)
    views = {ROOT + path: {"get": _view(door.operations[view.tool], path, view)} for path, view in offered}
    error = closed_object({"ok": {"const": False}, "error": {"type": "string"}})
    return {
        "openapi": "3.1.0",
        "info": {"title": "autoctx", "version": version("autoctx-server")},
        "security": [{"token": []}],
        "paths": {**views, **tools, "/api/uploads": {"post": _upload()}},
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Job": schema_of(JobView), "Error": error},
            "responses": {code: _json(why, {"$ref": "#/components/schemas/Error"}) for code, why in _FAILURES.items()},
        },
    }


def query_of(operation: Operation, path: str) -> Json:
    """The schemas of what a view takes after its `?`."""
    return {} if "{" in path else dict(operation.remote_schema()["properties"])


def _tool(door: Door, tool: str, operation: Operation) -> Json:
    return {
        "operationId": tool,
        "summary": operation.op.summary,
        "description": operation.description,
        "tags": [door.family(operation.op)],
        "parameters": [_WAIT],
        "requestBody": {"content": {"application/json": {"schema": operation.remote_schema()}}},
        "responses": _answers(schema_of(operation.result))
        | {"202": _json("It is still running.", {"$ref": "#/components/schemas/Job"})},
    }


def _view(operation: Operation, path: str, view: View) -> Json:
    parts = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"\{(\w+)", path)
    ]
    query = [{"name": name, "in": "query", "schema": schema} for name, schema in query_of(operation, path).items()]
    shape = schema_of(operation.result)
    if view.shape:
        listed = shape["properties"].get("runs")
        open_ended = (listed["items"] if listed else shape) | {"additionalProperties": True}
        shape = {"type": "array", "items": open_ended} if listed else open_ended
    return {
        "summary": operation.op.summary,
        "tags": ["cockpit"],
        "parameters": parts + query,
        "responses": _answers(shape),
    }


def _upload() -> Json:
    return {
        "operationId": "upload",
        "summary": "Keep a file among the runs, and give its path for a tool's arguments.",
        "tags": ["uploads"],
        "parameters": [{"name": "name", "in": "query", "required": True, "schema": {"type": "string"}}],
        "requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}},
        "responses": _answers(closed_object({"path": {"type": "string"}})),
    }


def _answers(shape: Json) -> Json:
    return {"200": _json("Done.", shape), **{code: {"$ref": f"#/components/responses/{code}"} for code in _FAILURES}}


def _json(description: str, schema: Json) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
