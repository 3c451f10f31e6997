"""An agent of ours, behind the official SDK's routes. A context is one of its sessions."""

import base64
import json
import re
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from urllib.parse import urlsplit

import httpx
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from a2a import helpers, types
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.context import ServerCallContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import (
    BasePushNotificationSender,
    InMemoryPushNotificationConfigStore,
    InMemoryTaskStore,
    TaskUpdater,
)
from a2a.utils.errors import InvalidParamsError
from autocontext.agents import Agent, Listener, Result, Task
from autocontext.errors import AutoctxError
from autocontext.models import Message
from autocontext.redaction import redact
from autocontext.text import normalise

CARD, RPC = "/.well-known/agent-card.json", "/rpc"
TASKS_KEPT = 2000
PUSH_SECONDS = 10
Watch = Callable[[Sequence[Message], str, str, Mapping[str, str]], Listener | None]
"""Gives a task's listener, from its conversation, the ids of the task and its context, and the request's headers."""
_YES = re.compile(r"(yes|y|approved?)(,? please)?[.!]?")


@asynccontextmanager
async def a2a_application(
    agent: Agent,
    *,
    push_hosts: Collection[str] = (),
    admit: Callable[[], None] = lambda: None,
    watch: Watch = lambda *_: None,
) -> AsyncIterator[ASGIApp]:
    """It checks no token: put it behind the guard. `admit` may refuse a task, by raising."""

    async def is_allowed(url: str) -> bool:
        parts = urlsplit(url)
        names = {parts.hostname, parts.netloc.lower()}
        return (
            parts.scheme in ("http", "https") and not parts.username and bool(names & set(map(str.lower, push_hosts)))
        )

    async def card(request: Request) -> Response:
        return JSONResponse(agent_card_to_dict(_card(agent, str(request.url.replace(path=RPC, query="")), push_hosts)))

    pushes = InMemoryPushNotificationConfigStore()
    async with httpx.AsyncClient(timeout=PUSH_SECONDS) as http:
        handler = DefaultRequestHandler(
            _Executor(agent, admit, watch),
            _Recent(agent, pushes),
            _card(agent, RPC, push_hosts),
            push_config_store=pushes,
            push_sender=BasePushNotificationSender(http, pushes, push_url_validator=is_allowed),
            push_url_validator=is_allowed,
        )
        try:
            yield Router([Route(CARD, card), *create_jsonrpc_routes(handler, RPC, enable_v0_3_compat=True)])
        finally:
            await handler.aclose()


def _card(agent: Agent, url: str, push_hosts: Collection[str]) -> types.AgentCard:
    about = agent.description or "An autoctx agent."
    bearer = types.SecurityScheme(http_auth_security_scheme=types.HTTPAuthSecurityScheme(scheme="Bearer"))
    return types.AgentCard(
        name=agent.name,
        description=about,
        version=version("autoctx-a2a"),
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=spoken)
            for spoken in ("1.0", "0.3")
        ],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=bool(push_hosts)),
        security_schemes={"token": bearer},
        security_requirements=[types.SecurityRequirement(schemes={"token": types.StringList()})],
        default_input_modes=["text/plain", "application/json", "image/png", "image/jpeg"],
        default_output_modes=["text/plain"],
        skills=[types.AgentSkill(id="chat", name=agent.name, description=about, tags=["chat"])],
    )


class _Executor(AgentExecutor):
    def __init__(self, agent: Agent, admit: Callable[[], None], watch: Watch) -> None:
        self._agent, self._admit, self._watch = agent, admit, watch

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message is not None
        said = _read(context.message)
        if not (known := context.current_task):
            await event_queue.enqueue_event(helpers.new_task_from_user_message(context.message))
        updater = TaskUpdater(event_queue, str(context.task_id), str(context.context_id))
        await updater.start_work()
        try:
            self._admit()
            for task in self._tasks(said, context, answering=bool(known)):
                result = await _follow(
                    task, updater, streamed="stream" in context.call_context.state.get("method", "").lower()
                )
        except AutoctxError as error:
            await updater.failed(updater.new_agent_message([helpers.new_text_part(redact(str(error)))]))
            return
        if result.pending:
            calls = "; ".join(f"{one.tool} with {one.arguments}" for one in result.pending)
            await updater.requires_input(
                updater.new_agent_message(
                    [helpers.new_text_part(f"May I call {calls}? Anything but a plain yes is a no.")]
                )
            )
        else:
            await (updater.cancel() if result.state == "cancelled" else updater.complete())

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, str(context.task_id), str(context.context_id)).cancel()

    def _tasks(self, said: Message, context: RequestContext, *, answering: bool) -> Iterator[Task]:
        """Only an answer to the task that asked can approve anything."""
        session, headers = _session(str(context.context_id)), context.call_context.state.get("headers", {})

        def listener(*new: Message) -> Listener | None:
            conversation = [*self._agent.session(session).messages(), *new]
            return self._watch(conversation, str(context.task_id), str(context.context_id), headers)

        waiting = [one for one in self._agent.pending() if one.session == session] if answering else []
        for approval in waiting:
            yield self._agent.decide(
                approval, bool(_YES.fullmatch(normalise(said.content))), streamed=True, on_event=listener()
            )
        if not waiting:
            yield self._agent.reply_to([said], session=session, on_event=listener(said))


async def _follow(task: Task, updater: TaskUpdater, *, streamed: bool) -> Result:
    """One who waits for the end gets the answer alone, in one part."""
    name, begun = task.id, False
    try:
        async for piece in task.texts():
            if streamed:
                await updater.add_artifact([helpers.new_text_part(piece)], name, "reply", append=begun)
                begun = True
    finally:
        task.cancel()
    if (result := await task).state == "completed":
        rest = helpers.new_text_part("" if begun else result.text)
        await updater.add_artifact([rest], name, "reply", append=begun, last_chunk=True)
    return result


def _read(message: types.Message) -> Message:
    texts, images = helpers.get_text_parts(message.parts), []
    texts += (json.dumps(data, ensure_ascii=False) for data in helpers.get_data_parts(message.parts))
    for part in (part for part in message.parts if part.raw or part.url):
        if not part.media_type.startswith("image/"):
            raise InvalidParamsError(f"This agent takes text, data and images, and not {part.media_type or 'a file'}.")
        images.append(part.url or f"data:{part.media_type};base64,{base64.b64encode(part.raw).decode()}")
    if not (any(map(str.strip, texts)) or images):
        raise InvalidParamsError("The message is empty.")
    return Message("user", "\n".join(texts), tuple(images))


def _session(context_id: str) -> str:
    return f"a2a:{context_id}"


class _Recent(InMemoryTaskStore):
    """The latest tasks. A session that is kept only in memory goes with its last."""

    def __init__(self, agent: Agent, pushes: InMemoryPushNotificationConfigStore) -> None:
        super().__init__()
        self._agent, self._pushes, self._contexts = agent, pushes, OrderedDict[str, str]()

    async def save(self, task: types.Task, context: ServerCallContext) -> None:
        await super().save(task, context)
        self._contexts[task.id] = task.context_id
        self._contexts.move_to_end(task.id)
        if len(self._contexts) > TASKS_KEPT:
            oldest, its_context = self._contexts.popitem(last=False)
            await self.delete(oldest, context)
            await self._pushes.delete_info(oldest, context)
            if not self._agent.settings.storage and its_context not in self._contexts.values():
                self._agent.session(_session(its_context)).forget()
