"""Someone else's agent, as a backend and as a client."""

import asyncio
import base64
import json
import mimetypes
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import attrs
import httpx

from a2a import helpers, types
from a2a.client import Client, ClientConfig, create_client
from a2a.utils.errors import A2AError
from autocontext.calls import Streamed, create_provider
from autocontext.errors import CallError, InputError, ProviderError, RejectedError
from autocontext.models import NEW_SESSION, Endpoint, OnText, Provider, Reply, Request, embedded
from autocontext.redaction import redact
from autocontext.text import one_line

CANCEL_SECONDS, POLL_SECONDS = 2, 0.5
_UNDER_WAY = (types.TaskState.TASK_STATE_SUBMITTED, types.TaskState.TASK_STATE_WORKING)
_ANSWERED = (types.TaskState.TASK_STATE_COMPLETED, types.TaskState.TASK_STATE_INPUT_REQUIRED)


class A2AClient:
    """One conversation with a remote agent, or many: give `session=reply.session` to go on with one."""

    def __init__(self, url: str, token: str = "", **settings: Any) -> None:
        self._client = create_provider("a2a", base_url=url, api_key=token, **settings)

    def run(self, message: str, session: str = NEW_SESSION) -> Reply:
        return self._client.complete(message, session=session)

    async def ask(self, message: str, session: str = NEW_SESSION, on_text: OnText | None = None) -> Reply:
        return await self._client.ask(message, session=session, on_text=on_text)

    def stream(self, message: str, session: str = NEW_SESSION) -> Streamed:
        """Leaving the loop early cancels the remote task."""
        return self._client.stream(message, session=session)

    def close(self) -> None:
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Remote(Provider):
    """It keeps its own tools. A session is its context, and the task that is waiting for an answer if there is one."""

    features = frozenset(("images", "agent"))
    concurrency = 4
    attempts = 1
    """It may have acted."""

    def __init__(self, endpoint: Endpoint) -> None:
        if not endpoint.base_url:
            raise InputError("a2a needs an address: --base-url or A2A_BASE_URL.")
        self._url, self._seconds = endpoint.base_url.removesuffix("/rpc"), endpoint.timeout
        headers = {"authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}
        hooks = {"request": [self._keep_to_its_address]}
        self._http = httpx.AsyncClient(
            headers=headers | endpoint.options.get("headers", {}), timeout=None, event_hooks=hooks
        )
        self._client: Client | None = None

    async def complete(self, request: Request) -> Reply:
        return await self.stream(request, lambda text: None)

    async def stream(self, request: Request, on_text: OnText) -> Reply:
        if request.workspace:
            raise RejectedError("A remote agent cannot work in a folder of this machine.")
        answer = _Answer(on_text)
        try:
            async with asyncio.timeout(self._seconds):
                await self._converse(request, answer)
        except (A2AError, httpx.HTTPError, ValueError) as error:
            raise ProviderError(redact(f"{self._url} failed: {one_line(str(error), 300)}")) from error
        except TimeoutError as error:
            raise CallError(
                f"{self._url} did not answer in {self._seconds:g} s (AUTOCONTEXT_TIMEOUT).", billable=True
            ) from error
        finally:
            if self._client and answer.task and answer.state in _UNDER_WAY:
                with suppress(A2AError, TimeoutError):
                    await asyncio.wait_for(
                        self._client.cancel_task(types.CancelTaskRequest(id=answer.task)), CANCEL_SECONDS
                    )
        return answer.reply(with_session=bool(request.session))

    async def close(self) -> None:
        await self._http.aclose()

    async def _converse(self, request: Request, answer: _Answer) -> None:
        client = self._client = self._client or await create_client(self._url, ClientConfig(httpx_client=self._http))
        async for event in client.send_message(types.SendMessageRequest(message=_message(request))):
            answer.take(event)
        while answer.state in _UNDER_WAY:
            await asyncio.sleep(POLL_SECONDS)
            answer.take(types.StreamResponse(task=await client.get_task(types.GetTaskRequest(id=answer.task))))

    async def _keep_to_its_address(self, request: httpx.Request) -> None:
        """A card names where calls go, and must not send the key or the data to someone else."""
        own = httpx.URL(self._url)
        if (request.url.scheme, request.url.host, request.url.port) != (own.scheme, own.host, own.port):
            raise ProviderError(
                f"The card of {self._url} points to {request.url}. If you trust that, use it as the base URL."
            )


@attrs.define
class _Answer:
    on_text: OnText
    task: str = ""
    context: str = ""
    state: int = types.TaskState.TASK_STATE_COMPLETED
    _artifacts: dict[str, list[str]] = attrs.Factory(dict)
    _said: str = ""
    _streamed: bool = False

    def take(self, event: types.StreamResponse) -> None:
        if event.HasField("message"):
            self.context, self._said = event.message.context_id, _text(event.message.parts)
        elif event.HasField("task"):
            self._status(event.task.id, event.task.context_id, event.task.status)
            self._artifacts = {one.artifact_id: [_text(one.parts)] for one in event.task.artifacts}
        elif event.HasField("status_update"):
            self._status(event.status_update.task_id, event.status_update.context_id, event.status_update.status)
        elif event.HasField("artifact_update"):
            update = event.artifact_update
            text, name = _text(update.artifact.parts), update.artifact.artifact_id
            if update.append or name not in self._artifacts:
                self._streamed = True
                self.on_text(text)
            if not update.append:
                self._artifacts[name] = []
            self._artifacts.setdefault(name, []).append(text)

    def reply(self, *, with_session: bool) -> Reply:
        if self.state not in _ANSWERED:
            state = types.TaskState.Name(self.state).removeprefix("TASK_STATE_").lower()
            raise CallError(f"The remote task ended as {state}. {one_line(self._said, 300)}".strip(), billable=True)
        asks = self.state == types.TaskState.TASK_STATE_INPUT_REQUIRED
        text = (not asks and "\n\n".join(map("".join, self._artifacts.values()))) or self._said
        if asks or not self._streamed:
            self.on_text(text)
        return Reply(text, session=f"{self.context} {self.task * asks}".strip() if with_session else "")

    def _status(self, task: str, context: str, status: types.TaskStatus) -> None:
        self.task, self.context, self.state, self._said = task, context, status.state, _text(status.message.parts)


def _message(request: Request) -> types.Message:
    context, _, task = ("" if request.session == NEW_SESSION else request.session).partition(" ")
    said = request.turns[-1:] if context else request.messages
    text = said[0].content if len(said) == 1 else "\n\n".join(f"{one.role}: {one.content}" for one in said)
    shape = f"\n\nAnswer with only JSON of this schema: {json.dumps(request.schema)}" if request.schema else ""
    parts = [helpers.new_text_part(text + shape), *(_image(url) for one in said for url in one.images)]
    return helpers.new_message(parts, role=types.Role.ROLE_USER, context_id=context or None, task_id=task or None)


def _image(url: str) -> types.Part:
    if not url.startswith("data:"):
        return helpers.new_url_part(url, media_type=mimetypes.guess_type(url)[0] or "image/png")
    media_type, data = embedded(url)
    return helpers.new_raw_part(base64.b64decode(data), media_type=media_type)


def _text(parts: Sequence[types.Part]) -> str:
    return "".join([*helpers.get_text_parts(parts), *map(json.dumps, helpers.get_data_parts(parts))])
