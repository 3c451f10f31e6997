"""The Pi coding agent, run for each call or spoken to in its RPC mode."""

import json
from pathlib import Path

import attrs

from autocontext.clis.agent import NO_INSTRUCTION, AgentProgram, Answer, Launch, events, option, prompt_of, system_file
from autocontext.models import Endpoint, Reply, Request, Stop, Usage
from autocontext.records import Json
from autocontext.settings import is_true
from autocontext.workspace import Process

PERSISTENT = "AUTOCONTEXT_PI_RPC_PERSISTENT"
_PLAIN = ("--no-tools", "--no-extensions", "--no-skills", "--no-prompt-templates", "--no-context-files")
_STOPS: dict[str, Stop] = {"length": "truncated"}


class Pi(AgentProgram):
    program = "pi"
    features = AgentProgram.features | {"cost"}
    install = "Install it with: npm install -g @earendil-works/pi-coding-agent"

    async def launch(self, request: Request, scratch: Path) -> Launch:
        arguments = ["-p", "--mode", "json", *_arguments(request, system_file(request, scratch))]
        return Launch(arguments, prompt_of(request, with_system=bool(request.workspace)))

    def read(self, event: Json, answer: Answer) -> None:
        match event:
            case {"type": "session", "id": session} | {"command": "get_state", "data": {"sessionId": session}}:
                answer.session = session
            case {"assistantMessageEvent": {"type": "text_delta", "delta": text}}:
                answer.say(text)
            case {
                "type": "message_end",
                "message": {"role": "assistant", "stopReason": "error" | "aborted"} as message,
            }:
                answer.reply, answer.error = None, self.failure(message.get("errorMessage") or "it was stopped")
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                answer.reply = _reply(message, answer.reply or Reply("", cost_usd=0.0))

    async def logged_in(self) -> bool:
        return bool(await self.models())

    async def models(self) -> list[str]:
        heading, *rows = map(str.split, (await self.ask("--list-models")).stdout.strip().split("\n"))
        return ["/".join(row[:2]) for row in rows] if heading[:2] == ["provider", "model"] else []


class PiRpc(Pi):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.stateful = is_true(endpoint.options.get("persistent") or self.environ.get(PERSISTENT), PERSISTENT)
        self._idle: tuple[Launch, Process] | None = None

    async def converse(self, request: Request, answer: Answer) -> None:
        # The instruction goes in the message, so that one process serves them all.
        launch = Launch(["--mode", "rpc", *_arguments(request, NO_INSTRUCTION)], request.workspace)
        reused = self._idle and self._idle[0] == launch and self._idle[1].running
        if not reused:
            await self.close()
        process, self._idle = self._idle[1] if self._idle else await self.start(request, launch), None
        try:
            if reused:
                await self._command(process, {"type": "new_session"}, answer)
            if request.session:
                await self._command(process, {"type": "get_state"}, answer)
            await self._command(process, {"type": "prompt", "message": prompt_of(request, with_system=True)}, answer)
            if self.stateful and not request.session:
                self._idle = launch, process
        finally:
            if not (self._idle and self._idle[1] is process):
                await process.stop()
        if not answer.reply:
            raise answer.error or self.failure("it gave no reply")

    async def _command(self, process: Process, command: Json, answer: Answer) -> None:
        process.write(json.dumps(command) + "\n")
        async for event in events(process):
            self.read(event, answer)
            responded = event.get("type") == "response"
            if responded and not event["success"]:
                raise self.failure(str(event.get("error")))
            # A prompt's response says only that it was accepted.
            runs = command["type"] == "prompt" and (event.get("data") or {}).get("disposition") != "handled"
            if (responded and not runs) or event.get("type") == "agent_settled":
                return
        raise self.died(await process.stop())

    async def close(self) -> None:
        idle, self._idle = self._idle, None
        if idle:
            await idle[1].stop()


def _arguments(request: Request, system: str) -> list[str]:
    """Pi wants each value as an argument of its own."""
    named = [
        *option("--model", request.model),
        *option("--thinking", request.effort),
        *option("--session", request.session),
    ]
    arguments = [part for pair in named for part in pair.split("=", 1)]
    arguments += [] if request.session else ["--no-session"]
    return arguments if request.workspace else [*arguments, *_PLAIN, "--system-prompt", system]


def _reply(message: Json, earlier: Reply) -> Reply:
    """An agent at work sends several messages: the last is its reply, and all are paid for."""
    used = message.get("usage") or {}
    fresh, out, read, written = (used.get(name) or 0 for name in ("input", "output", "cacheRead", "cacheWrite"))
    # It says 0 for a model whose price it does not know.
    cost = (used.get("cost") or {}).get("total")
    return attrs.evolve(
        earlier,
        text="".join(part["text"] for part in message["content"] if part["type"] == "text"),
        usage=earlier.usage + Usage(fresh + read + written, out, read, written),
        stop=_STOPS.get(message.get("stopReason", ""), "complete"),
        cost_usd=earlier.cost_usd + cost if cost and earlier.cost_usd is not None else None,
    )
