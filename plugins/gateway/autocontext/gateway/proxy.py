"""The routes of the models' APIs."""

import json
from functools import partial
from typing import Protocol

import attrs
from starlette.routing import Route

from autocontext.errors import AutoctxError, InputError
from autocontext.gateway.outlet import Endpoint, Handler, Outlet, explained
from autocontext.gateway.relaying import Relay, pass_on
from autocontext.gateway.swapping import Steered
from autocontext.gateway.upstreams import Backend, Upstream
from autocontext.gateway.wires import WIRES, Messages, Wire
from autocontext.integrations import Recording
from autocontext.records import Json
from autocontext.text import estimate_tokens


class Attendant(Protocol):
    def receive(self, wire: Wire, outlet: Outlet) -> tuple[Steered, Recording]:
        """Admit a call, and say what is to be sent in its place."""

    def failed(self, error: AutoctxError) -> None: ...


@attrs.frozen
class Proxy:
    upstream: Upstream
    attendant: Attendant

    def routes(self) -> list[Route]:
        """OpenAI's are also served without `/v1`, for a base URL that lacks it."""
        posts: dict[str, Handler] = {kind.path: partial(self._converse, kind) for kind in WIRES}
        posts |= {"/v1/embeddings": self._embed, f"{Messages.path}/count_tokens": self._count}
        served = [
            *((path, handle, "POST") for path, handle in posts.items()),
            *((path, self._models, "GET") for path in ("/v1/models", "/v1/models/{name:path}")),
        ]
        return [
            Route(spelt, Endpoint(handle), methods=[method])
            for path, handle, method in served
            for spelt in (path, path.removeprefix("/v1"))
        ]

    async def _converse(self, kind: type[Wire], body: Json, outlet: Outlet) -> None:
        steered, recording = self.attendant.receive(kind(body), outlet)
        call = Relay(self.upstream, steered, recording, outlet)
        try:
            await call.answer()
        except AutoctxError as error:
            recording.exchange.failure = explained(error)[1]
            self.attendant.failed(error)
            if not outlet.begun:
                raise
            outlet.last = b"\n\n" + steered.wire.frames([steered.wire.failure(*explained(error))])
        finally:
            recording.finish(abandoned=not (outlet.begun and call.over))
        if call.refusal:
            self.attendant.failed(call.refusal)

    async def _models(self, _: Json, outlet: Outlet) -> None:
        """One list, with the fields of both protocols."""
        one = outlet.request.path_params.get("name")
        names = [one] if one else await self.upstream.models()
        openai = {"object": "model", "created": 0, "owned_by": "autoctx"}
        anthropic = {"type": "model", "created_at": "1970-01-01T00:00:00Z"}
        data = [{"id": name, "display_name": name, **openai, **anthropic} for name in names]
        await outlet.json(
            data[0]
            if one
            else {"object": "list", "data": data, "has_more": False, "first_id": names[0], "last_id": names[-1]}
        )

    async def _embed(self, body: Json, outlet: Outlet) -> None:
        if not isinstance(backend := self.upstream, Backend):
            raise InputError("An agent has no embeddings.")
        if backend.passes_through("/v1/embeddings"):
            await pass_on(backend, "/v1/embeddings", body, outlet)
            return
        if body.get("dimensions"):
            raise InputError("`dimensions` needs an OpenAI-like backend, and no extension that reads its calls.")
        texts = [body["input"]] if isinstance(body.get("input"), str) else body.get("input")
        if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
            raise InputError("This backend embeds a text, or a list of them.")
        found = await backend.model.embed(texts, str(body.get("model") or ""))
        data = [{"object": "embedding", "index": n, "embedding": vector} for n, vector in enumerate(found.vectors)]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), found.usage.tokens_in)
        await outlet.json({"object": "list", "data": data, "model": body.get("model"), "usage": usage})

    async def _count(self, body: Json, outlet: Outlet) -> None:
        backend, path = self.upstream, f"{Messages.path}/count_tokens"
        if isinstance(backend, Backend) and backend.passes_through(path):
            await pass_on(backend, path, body, outlet)
        else:
            await outlet.json({"input_tokens": estimate_tokens(json.dumps(body, ensure_ascii=False))})
