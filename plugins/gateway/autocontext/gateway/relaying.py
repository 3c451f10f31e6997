"""One call, from the client to the upstream and back."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import suppress

import attrs

from autocontext.errors import AutoctxError, CallError, ProviderError, TransientError
from autocontext.gateway.outlet import EVENT_STREAM, Outlet
from autocontext.gateway.swapping import Steered
from autocontext.gateway.upstreams import Backend, Upstream
from autocontext.gateway.wires import Chat, Wire, understood
from autocontext.integrations import Recording
from autocontext.models import Relayed, Reply
from autocontext.records import Json
from autocontext.redaction import without_secrets
from autocontext.text import one_line

_PASSED_BACK = (
    "content-type",
    "retry-after",
    "x-should-retry",
    "x-request-id",
    "request-id",
    "x-ratelimit-",
    "anthropic-ratelimit-",
)
_ENDING = re.compile(
    rb'\[DONE]|"finish_reason": ?"|"error": ?[{"]|"(error|message_stop|response\.(completed|incomplete|failed))"'
)
_ONLY_USAGE = re.compile(rb'^(?=.*"choices": ?\[])(?=.*"usage": ?\{)')
_KEY_REFUSED = (401, 402, 403)


@attrs.define
class Relay:
    upstream: Upstream
    steered: Steered
    recording: Recording
    outlet: Outlet
    over: bool = False
    refusal: ProviderError | None = None
    """What a relayed failure says of the provider."""

    @property
    def wire(self) -> Wire:
        return self.steered.wire

    async def answer(self) -> None:
        upstream, wire = self.upstream, self.wire
        native = isinstance(upstream, Backend) and upstream.speaks(wire.path)
        if not (isinstance(upstream, Backend) and native and upstream.as_asked(wire.model)):
            wire.model = await upstream.model_for(wire.model)
        self.recording.exchange.body = self.recording.exchange.body | {"model": wire.model}
        if isinstance(upstream, Backend) and upstream.passes_through(wire.path) and not self.steered.constraint:
            await self._relay_or_fall_back(upstream)
        else:
            await self._translate(upstream)
        self.over = True

    async def _relay_or_fall_back(self, backend: Backend) -> None:
        wire, spares = self.wire, backend.model.spares
        try:
            body = wire.body | {"model": wire.model}
            async with backend.model.provider.relay(wire.path, body, self.outlet.request.headers) as relayed:
                if spares and _is_passing(relayed.status):
                    raise TransientError(f"{backend.model.ref.provider} answered {relayed.status}.")
                await (self._stream(relayed) if wire.streamed and relayed.status == 200 else self._whole(relayed))
        except TransientError:
            if self.outlet.begun or not spares:
                raise
            await self._translate(backend.spare)

    async def _whole(self, relayed: Relayed) -> None:
        content = await _send_whole(relayed, self.outlet)
        if relayed.status == 200:
            _take(content, self.recording.take_reply)
            return
        said = self.recording.exchange.failure = f"{relayed.status}: {one_line(content.decode(errors='replace'), 300)}"
        if _is_passing(relayed.status) or relayed.status in (*_KEY_REFUSED, 404):
            self.refusal = (TransientError if _is_passing(relayed.status) else ProviderError)(
                f"The app's model answered {said}"
            )

    async def _stream(self, relayed: Relayed) -> None:
        await self.outlet.begin(200, EVENT_STREAM | _headers(relayed))
        pending, ended, unasked = b"", False, self.wire.path == Chat.path and not self.wire.body.get("stream_options")
        async for chunk in relayed.chunks:
            *lines, pending = (pending + chunk).split(b"\n")
            # Usage is asked for in any case, and a client that did not may trip over it.
            if passed := b"".join(line + b"\n" for line in lines if not (unasked and _ONLY_USAGE.search(line))):
                await self.outlet.write(passed)
            for line in (line for line in lines if line.startswith(b"data:")):
                _take(line[5:], self.recording.take_event)
                ended = ended or bool(_ENDING.search(line))
        if not (ended or _ENDING.search(pending)):
            raise CallError("The provider's stream ended early.")
        self.outlet.last = pending

    async def _translate(self, upstream: Upstream) -> None:
        wire, constraint = self.wire, self.steered.constraint
        with understood():
            request = attrs.evolve(wire.request(), model=wire.model if upstream is self.upstream else "")
        pieces: asyncio.Queue[str | None] = asyncio.Queue()

        async def ask() -> Reply:
            if not constraint:
                return await upstream.answer(request, pieces.put_nowait if wire.streamed else None)
            # The app's own limit may leave room for a label, and none for the JSON around it.
            room = max(request.max_tokens, constraint.max_tokens)
            reply = await upstream.answer(attrs.evolve(request, schema=constraint.schema, max_tokens=room), None)
            pieces.put_nowait(answer := constraint.answer(reply.text))
            return attrs.evolve(reply, text=answer)

        asking = asyncio.create_task(ask())
        asking.add_done_callback(lambda _: pieces.put_nowait(None))
        try:
            while wire.streamed and (piece := await pieces.get()) is not None:
                await self._begin()
                await self.outlet.write(wire.frames(wire.piece(piece)))
                self.recording.exchange.pieces.append(piece)
            reply = await asking
        except AutoctxError as error:
            self.recording.metadata["costUsd"] = error.cost_usd
            raise
        finally:
            asking.cancel()
        self.recording.exchange.pieces.clear()
        self.recording.take_reply(whole := wire.reply(reply))
        self.recording.metadata["costUsd"] = reply.cost_usd
        if wire.streamed:
            await self._begin()
            self.outlet.last = wire.frames(wire.closing(reply)) + wire.last_frame
        else:
            await self.outlet.json(whole)

    async def _begin(self) -> None:
        """As late as can be, so that an early failure still gets a status of its own."""
        if not self.outlet.begun:
            await self.outlet.begin(200, EVENT_STREAM)
            await self.outlet.write(self.wire.frames(self.wire.opening()))


async def pass_on(backend: Backend, path: str, body: Json, outlet: Outlet) -> None:
    async with backend.model.provider.relay(path, body, outlet.request.headers) as relayed:
        await _send_whole(relayed, outlet)


async def _send_whole(relayed: Relayed, outlet: Outlet) -> bytes:
    content = b"".join([chunk async for chunk in relayed.chunks])
    if relayed.status != 200:
        # A complaint may quote our key.
        content = without_secrets(content.decode(errors="replace")).encode()
    await outlet.whole(content, relayed.status, _headers(relayed))
    return content


def _headers(relayed: Relayed) -> dict[str, str]:
    return {name: value for name, value in relayed.headers.items() if name.startswith(_PASSED_BACK)}


def _take(content: bytes, take: Callable[[object], object]) -> None:
    with suppress(ValueError, RecursionError):
        take(json.loads(content))


def _is_passing(status: int) -> bool:
    return status in (408, 429) or status >= 500
