"""An agent, and the ways to set it a task."""

import asyncio
import atexit
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self
from weakref import WeakSet

import attrs

from autocontext import background
from autocontext.agents.actions import by_name
from autocontext.agents.harness import Harness, Inventory
from autocontext.agents.jobs import Event, Job, Listener, Result, UnusableError, enclosing_job
from autocontext.agents.performance import perform
from autocontext.agents.policy import Approval
from autocontext.agents.settings import Asking, Limits, Settings, as_id
from autocontext.agents.tasks import Task
from autocontext.calls import Client
from autocontext.errors import BudgetError, InputError
from autocontext.models import Message, ToolCall
from autocontext.operations import parameters
from autocontext.records import Json
from autocontext.sessions import SessionLog
from autocontext.text import abridge

_KEPT_WHILE_PAUSED = ("tools", "commands", "output", "components", "on_event", "client_tools")


def create_agent(instructions: str = "", /, **options: Any) -> Agent:
    """`options` are the fields of `Settings` and of `Limits`."""
    limits = {name: options.pop(name) for name in attrs.fields_dict(Limits) if name in options}
    given = {"instructions": instructions, "limits": parameters(limits, Limits)} | options
    if isinstance(options.get("llm"), Client):
        raise InputError('`llm` takes what create_provider does, such as "openai:MODEL", and not its client.')
    if (context := options.get("context")) is not None and not hasattr(context, "components"):
        raise InputError("`context` is a bundle from `solve`. Give plain text as the instructions, which come first.")
    return Agent(_checked(Settings, given))


class Agent:
    """Threads and async code may share one. Its work is done on a loop of its own."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.harness = Harness(settings)
        self._tasks: WeakSet[Task] = WeakSet()
        self._listeners = [settings.on_event] if settings.on_event else []
        self._closed = False
        self._grants: dict[str, Json] = {}
        """By session, what its paused task was given."""
        if not background.is_current():
            background.submit(self.harness.open()).result()
        atexit.register(self.close)

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def description(self) -> str:
        return self.settings.description

    def send(self, message: str, **options: Any) -> Result:
        """Do a task, and wait for it. `options` are the fields of `Asking`."""
        background.require_other_thread()
        return self.start(message, **options).result()

    def start(self, message: str, **options: Any) -> Task:
        """Begin a task. In async code: `await agent.start(...)`."""
        return self._begin(_required(message), options)

    def stream(self, message: str, **options: Any) -> Task:
        """Begin a task whose events, and its reply piece by piece, can be iterated over."""
        return self._begin(_required(message), options, streamed=True)

    def reply_to(self, conversation: Sequence[Message], **options: Any) -> Task:
        """`stream`, for a caller who keeps the conversation."""
        if not conversation or conversation[-1].role not in ("user", "tool"):
            raise InputError("A conversation must end with the user's message, or with a tool's result.")
        asked = next((message.content for message in reversed(conversation) if message.role == "user"), "")
        return self._begin(asked, options | {"conversation": conversation}, streamed=True)

    def invoke(self, tool: str, arguments: Json, **options: Any) -> Task:
        """Run one tool under the policy, with no model. What needs an approval that cannot be had now is refused."""
        asked = Message("assistant", "", tool_calls=(ToolCall("invoked", tool, json.dumps(arguments)),))
        return self._begin("", options | {"conversation": [asked], "unattended": True}, streamed=True)

    def resume(self, session: str, *, streamed: bool = False, **options: Any) -> Task:
        """Go on with a task that was paused, cancelled or cut short. It repeats no tool that may have acted."""
        return self._begin(None, options | {"session": session}, streamed=streamed)

    def session(self, id: str, **options: Any) -> Conversation:
        return Conversation(self, options | {"session": id})

    def pending(self, tenant: str = "") -> list[Approval]:
        return background.call(lambda: self.harness.histories.pending(self.name, as_id(tenant)))

    def decide(self, approval: Approval | str, approved: bool, *, tenant: str = "", **options: Any) -> Task:
        """Answer a pending approval, given itself or its id, and resume its task."""
        wanted, tenant = (approval, tenant) if isinstance(approval, str) else (approval.id, tenant or approval.tenant)
        found = next((waiting for waiting in self.pending(tenant) if waiting.id == wanted), None)
        options = (self._grants.get(found.session, {}) if found else {}) | options
        if found and approved is True and found.tool not in self._tools_with(options):
            raise InputError(f"{found.tool} was granted to that task alone. Pass its `tools` or `commands` again.")
        if not (found and background.call(lambda: self.harness.histories.decide(found, approved is True))):
            raise InputError(f"No approval {wanted!r} is pending.")
        return self.resume(found.session, tenant=tenant, **options)

    def on_any(self, listener: Listener) -> Listener:
        self._listeners.append(listener)
        return listener

    def inspect_harness(self) -> Inventory:
        return background.wait(self.harness.inventory())

    def components(self) -> dict[str, str]:
        """The texts that `solve` may improve."""
        return self.harness.components()

    @property
    def functions(self) -> list[Callable[..., object]]:
        """The code whose editing makes recorded scores stale."""
        return [action.function for action in self.harness.own_actions.values()]

    async def __call__(self, context: Mapping[str, str], case: Json) -> Json:
        """One case for `solve`, on a copy of the workspace, and remembering nothing."""
        *earlier, last = case.get("messages") or [{"content": case["input"]}]
        trace: list[str] = []
        options = {"components": context, "earlier": earlier, "on_event": lambda event: trace.extend(_traced(event))}
        task = self._begin(last["content"], options, on_trial=True)
        try:
            answer: Json = {"output": (await task).text}
        except (BudgetError, UnusableError) as error:
            # Going round in circles is something that a better context can cure.
            answer = {"output": "", "score": 0, "feedback": str(error)}
        spent = task.spent
        usage = {"tokens_in": spent.usage.tokens_in, "tokens_out": spent.usage.tokens_out, "cost_usd": spent.cost_usd}
        return answer | {"trace": "\n".join(trace) or "It called no tool.", "usage": usage}

    def close(self) -> None:
        """Cancel its tasks, and release its servers, sandbox and connections. Its subagents' are their own."""
        atexit.unregister(self.close)
        background.wait(self.shut())

    async def shut(self) -> None:
        self._closed = True
        for task in (tasks := list(self._tasks)):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.harness.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        atexit.unregister(self.close)
        await asyncio.wrap_future(background.submit(self.shut()))

    def _tools_with(self, options: Json) -> set[str]:
        workspace = self.harness.workspace
        granted = by_name([*options.get("tools", ()), *(workspace.tools if workspace else ())]).values()
        return {*self.harness.actions(workspace, granted), *(["shell"] if options.get("commands") else [])}

    def _begin(
        self,
        message: str | None,
        options: Json,
        *,
        streamed: bool = False,
        on_trial: bool = False,
        parent: Job | None = None,
    ) -> Task:
        if self._closed:
            raise InputError(f"The agent {self.name} is closed.")
        asking: Asking = _checked(Asking, options)
        listeners = [*self._listeners, *filter(None, [asking.on_event])]
        wants_text = streamed or (bool(listeners) and not on_trial)
        job = Job(self.name, parent or enclosing_job(), listeners, wants_text, asking.tenant, on_trial=on_trial)
        job.session = asking.session

        async def work() -> Result:
            self._grants.pop(asking.session, None)
            if (result := await perform(self.harness, job, message, asking)).pending:
                self._grants[result.session] = {name: options[name] for name in _KEPT_WHILE_PAUSED if name in options}
            return result

        task = Task(job, work, recorded=streamed)
        background.call(lambda: self._tasks.add(task))
        return task


@attrs.frozen
class Conversation:
    """One session of an agent."""

    agent: Agent
    _options: Json

    @property
    def id(self) -> str:
        return str(self._options["session"])

    def send(self, message: str, **options: Any) -> Result:
        return self.agent.send(message, **self._options | options)

    def prompt(self, message: str, **options: Any) -> Task:
        return self.agent.start(message, **self._options | options)

    def stream(self, message: str, **options: Any) -> Task:
        return self.agent.stream(message, **self._options | options)

    def run_child_task(self, message: str, *, agent: Agent | None = None, **options: Any) -> Task:
        """In a session of its own, logged as this one's child. It has the grants given here, and inheritable ones."""
        harness = self.agent.harness
        parent = Job(
            self.agent.name,
            enclosing_job(),
            tenant=as_id(self._options.get("tenant")),
            workspace=harness.workspace,
            log=self.log,
        )
        parent.policy, parent.approve = harness.policy.within(parent.policy), harness.settings.approve
        return (agent or self.agent)._begin(_required(message), options, parent=parent)

    @property
    def log(self) -> SessionLog:
        return SessionLog(self.agent.harness.histories.store, self.id)

    def messages(self) -> list[Message]:
        """Those since the last compaction."""
        histories, tenant = self.agent.harness.histories, as_id(self._options.get("tenant"))
        return background.call(lambda: histories.open(self.id, tenant, self.agent.name).messages)

    def forget(self) -> None:
        """Delete its messages and its log, and those of its child tasks."""
        histories, tenant = self.agent.harness.histories, as_id(self._options.get("tenant"))
        background.call(lambda: histories.open(self.id, tenant, self.agent.name).erase(*self.log.descendants()))
        background.call(self.log.erase)

    def events(self) -> list[Json]:
        self.messages()  # For its check of the tenant.
        return list((background.call(self.log.read) or {}).get("events", ()))


def _required(message: str) -> str:
    if not (isinstance(message, str) and message.strip()):
        raise InputError("A message must be some text.")
    return message


def _checked(kind: type[Any], options: Json) -> Any:
    if unknown := options.keys() - attrs.fields_dict(kind).keys():
        known = ", ".join(attrs.fields_dict(kind)).replace("limits", ", ".join(attrs.fields_dict(Limits)))
        raise InputError(f"There is no option {', '.join(sorted(unknown))}. There are: {known}.")
    return kind(**options)


def _traced(event: Event) -> list[str]:
    if event.type == "tool-start":
        return [f"called {event.data['name']} {json.dumps(event.data['arguments'], ensure_ascii=False)}"]
    return [f"{event.data['name']} gave: {abridge(event.data['result'].text, 600)}"] if event.type == "tool-end" else []
