"""One task: ask the model, run its tools, and again, until it answers."""

import json
from collections.abc import Mapping
from typing import Any

import attrs

from autocontext.agents.actions import Action
from autocontext.agents.compaction import compact, is_due
from autocontext.agents.history import History
from autocontext.agents.jobs import Job, Result, StuckError, UnusableError
from autocontext.agents.settings import Limits
from autocontext.agents.shapes import read_as, shape_of
from autocontext.agents.telemetry import span
from autocontext.agents.toolbox import Toolbox
from autocontext.calls import RoleModel, decoded
from autocontext.errors import CallError
from autocontext.extensions import Bus
from autocontext.models import NEW_SESSION, Message, Reply, Request, Usage
from autocontext.redaction import without_secrets

MOST_CORRECTIONS = 2
_SILENCE = "(no reply)"
"""Providers refuse a conversation with an empty message in it."""


@attrs.define
class Loop:
    model: RoleModel
    system: str
    actions: Mapping[str, Action]
    toolbox: Toolbox
    limits: Limits
    bus: Bus
    output: type[Any] | None
    own_folder: str
    """Where an agent's own program may work, if anywhere."""
    tools_only: bool
    """It ends once the calls that it was given have been run."""
    _corrections: int = 0

    @property
    def job(self) -> Job:
        return self.toolbox.job

    @property
    def history(self) -> History:
        return self.toolbox.history

    async def run(self) -> Result:
        history, toolbox, inbox = self.history, self.toolbox, self.job.inbox
        template = self._template()
        for step in range(self.limits.max_steps + 1):
            if history.unanswered:
                await toolbox.settle()
                if toolbox.pending:
                    return Result("", "input_required", pending=tuple(toolbox.pending))
                if toolbox.handed:
                    return Result("", "input_required", handed=tuple(toolbox.handed))
                if self.tools_only:
                    return Result(history.messages[-1].content)
                if toolbox.answer is not None:
                    toolbox.add(Message("assistant", toolbox.answer))
            if inbox:
                toolbox.answer = None
                history.add(Message("user", without_secrets("\n\n".join(inbox.popleft() for _ in range(len(inbox))))))
            if history.messages[-1].role == "assistant" and (result := self._answer()):
                return result
            if step < self.limits.max_steps:
                await self._step(template)
        raise StuckError(
            f"{self.job.source} has taken {self.limits.max_steps} steps without an answer. Raise max_steps."
        )

    def _template(self) -> Request:
        schema = shape_of(self.output) if self.output else None
        shape = (
            schema and f"Give your final answer as one JSON object and nothing else. Its schema: {json.dumps(schema)}"
        )
        system = "\n\n".join(filter(None, (self.system, shape or "")))
        tools = (*(action.tool for action in self.actions.values()), *self.toolbox.client_tools)
        # Many servers cannot hold a reply to a schema and still let it call a tool.
        return Request((Message("system", system),) if system else (), None if tools else schema, tools=tools)

    async def _step(self, template: Request) -> None:
        history = self.history
        if is_due(history, self.limits.context_tokens) and not history.native:
            await self._compact()
        summary = [Message("user", f"A summary of the conversation so far:\n{history.summary}")] * bool(history.summary)
        reply = await self._ask(
            attrs.evolve(template, messages=(*template.messages, *summary, *history.messages)), own=True
        )
        if reply.stop in ("truncated", "refused"):
            advice = " Raise the model's max_tokens." * (reply.stop == "truncated")
            raise UnusableError(f"The model's reply was {reply.stop}.{advice}")
        native = reply.session and f"{reply.model.partition('/')[0]} {reply.session}"
        if native != history.native:
            history.native = native
            history.save()
        self.toolbox.add(attrs.evolve(reply.message, content=reply.text or ("" if reply.tool_calls else _SILENCE)))

    async def _ask(self, request: Request, *, own: bool = False) -> Reply:
        job = self.job
        on_text = (lambda text: job.emit("text", text=text)) if own and job.streamed else None
        with span("chat", self.model.name) as opened:
            try:
                reply = await self.model.complete(request, on_text, self._fit if own else None)
            except CallError as error:
                if error.billable and "agent" in self.model.features:
                    job.add(1, Usage(), None)  # It may have worked for minutes, and never said what that cost.
                raise
            opened.set_attributes(
                {
                    "gen_ai.usage.input_tokens": reply.usage.tokens_in,
                    "gen_ai.usage.output_tokens": reply.usage.tokens_out,
                }
            )
        job.charge(reply)
        return reply

    def _fit(self, request: Request, model: RoleModel) -> Request:
        """An agent's own program keeps its own tools and its own session."""
        if "agent" not in model.features:
            return request
        provider, _, session = self.history.native.partition(" ")
        allowed = "confined" in model.features or self.job.policy.profile == "trusted"
        folder = self.own_folder if allowed else ""
        session = (session if provider == model.ref.provider else NEW_SESSION) if folder else ""
        return attrs.evolve(request, tools=(), workspace=folder, session=session)

    async def _compact(self) -> None:
        history, before = self.history, self.history.tokens
        if dropped := await compact(history, self.limits.context_tokens, self._ask, self.bus):
            self.job.emit("compaction", messages=dropped, tokens_before=before, tokens_after=history.tokens)
            if self.job.log:
                facts = {
                    "summary": history.summary,
                    "firstKeptEntryId": str(history.first_kept),
                    "tokensBefore": before,
                }
                self.job.log.append("compaction", {"source": "conversation", "components": "conversation", **facts})

    def _answer(self) -> Result | None:
        """None if the model has been asked to put it right."""
        text = self.history.messages[-1].content
        if not self.output:
            return Result("" if text == _SILENCE else text)
        try:
            return Result(text, output=read_as(decoded(Reply(text)), self.output))
        except ValueError as error:
            if (corrections := self._corrections + 1) > MOST_CORRECTIONS:
                raise UnusableError(
                    f"The model gave no usable {self.output.__name__} in {corrections} attempts: {error}."
                ) from error
            self._corrections, self.toolbox.answer = corrections, None
            self.history.add(Message("user", f"That answer cannot be used: {error}. Reply with only the JSON object."))
            return None
