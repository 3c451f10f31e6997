"""Any agent that speaks version 1 of the Agent Client Protocol: JSON-RPC, a message a line."""

import json
import shutil
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import attrs

from autocontext.clis.agent import AgentProgram, Answer, Launch, events, prompt_of
from autocontext.clis.claude import NO_ATTACHMENTS
from autocontext.clis.gemini import without_tools
from autocontext.errors import CallError, RejectedError
from autocontext.models import NEW_SESSION, Reply, Request, Stop, Usage, embedded
from autocontext.records import Json
from autocontext.workspace import Process

CATALOGUE = {
    "auggie": "auggie --acp",
    "claude": "claude-agent-acp",
    "cline": "cline --acp",
    "codex": "codex-acp",
    "copilot": "copilot --acp",
    "cursor": "cursor-agent acp",
    "gemini": "gemini --acp",
    "goose": "goose acp",
    "kilo": "kilo acp",
    "kimi": "kimi acp",
    "kiro": "kiro-cli acp",
    "opencode": "opencode acp",
    "openhands": "openhands acp",
    "pi": "pi-acp",
    "qwen": "qwen --acp",
    "vibe": "vibe-acp",
}
METHOD_NOT_FOUND = -32601
_READ_ONLY_MODES = ("read-only", "ask", "plan")
_BEGUN = ("in_progress", "completed")
_WORKSPACE_KINDS = ("read", "search", "edit", "move", "delete")
_STOPS: dict[str, Stop] = {
    "end_turn": "complete",
    "refusal": "refused",
    "max_tokens": "truncated",
    "max_turn_requests": "truncated",
    "cancelled": "truncated",
}


class Acp(AgentProgram):
    program = ""
    install = f"Name an installed agent as the model ({', '.join(CATALOGUE)}), or give `command` in a preset."
    features = frozenset(("agent", "images"))

    def usual_command(self, model: str) -> str:
        return CATALOGUE.get(model, "")

    async def models(self) -> list[str]:
        if self.options.get("command"):
            return ["custom"]
        path = self.environ.get("PATH")
        return [name for name, command in CATALOGUE.items() if shutil.which(command.split()[0], path=path)]

    async def obstacle(self) -> str:
        return "" if await self.models() else "No known agent is installed."

    async def converse(self, request: Request, answer: Answer) -> None:
        with TemporaryDirectory(prefix="autoctx-") as scratch:
            plain_gemini = request.model == "gemini" and not (request.workspace or self.options.get("command"))
            launch = Launch(without_tools(Path(scratch)) if plain_gemini else [], "", NO_ATTACHMENTS)
            async with self.running(request, launch) as process:
                await _Client(self, process, request, answer).prompt()


@attrs.define
class _Client:
    agent: Acp
    process: Process
    request: Request
    answer: Answer
    _ids: count[int] = attrs.Factory(count)
    _calls: dict[str, Json] = attrs.Factory(dict)
    _listening: bool = False
    """False while a loaded session replays its past."""

    async def prompt(self) -> None:
        request = self.request
        offered = (await self._call("initialize", protocolVersion=1, clientCapabilities={})).get(
            "agentCapabilities"
        ) or {}
        session = await self._open(offered)
        self.answer.session = session.get("sessionId") or request.session
        modes = [mode["id"] for mode in (session.get("modes") or {}).get("availableModes", ())]
        for mode in [mode for mode in _READ_ONLY_MODES if mode in modes and not request.workspace][:1]:
            await self._call("session/set_mode", sessionId=self.answer.session, modeId=mode)
        blocks = [{"type": "text", "text": prompt_of(request, with_system=True)}, *self._images(offered)]
        self._listening = True
        result = await self._call("session/prompt", sessionId=self.answer.session, prompt=blocks)
        used = result.get("usage") or {}
        usage = Usage(*(used.get(f"{name}Tokens") or 0 for name in ("input", "output", "cachedRead", "cachedWrite")))
        self.answer.reply = Reply(self.answer.text, usage, _STOPS[result["stopReason"]])

    async def _open(self, offered: Json) -> Json:
        place: Json = {"cwd": str(self.agent.folder(self.request.workspace)), "mcpServers": []}
        resumes = (offered.get("sessionCapabilities") or {}).get("resume") is not None
        if self.request.session and not (resumes or offered.get("loadSession")):
            raise RejectedError(f"The agent {self.request.model} cannot resume a session.")
        if self.request.session in ("", NEW_SESSION):
            return await self._call("session/new", **place)
        return await self._call(
            "session/resume" if resumes else "session/load", sessionId=self.request.session, **place
        )

    def _images(self, offered: Json) -> list[Json]:
        urls = [url for message in self.request.messages for url in message.images]
        if urls and not (offered.get("promptCapabilities") or {}).get("image"):
            raise RejectedError(f"The agent {self.request.model} takes no images.")
        return [{"type": "image", "mimeType": kind, "data": data} for kind, data in map(embedded, urls)]

    async def _call(self, method: str, **params: Any) -> Json:
        self._send(id=(asked := next(self._ids)), method=method, params=params)
        async for message in events(self.process):
            if "method" in message:
                self._handle(message)
            elif message.get("id") == asked and (error := message.get("error")):
                raise self.agent.failure(f"{error.get('message')} {error.get('data') or ''}", _status(error))
            elif message.get("id") == asked:
                return message.get("result") or {}
        raise self.agent.died(await self.process.stop())

    def _handle(self, message: Json) -> None:
        match message:
            case {"method": "session/update", "params": {"update": update}} if self._listening:
                self._notice(update)
            case {"method": "session/request_permission", "params": params}:
                self._send(id=message["id"], result={"outcome": self._decide(params)})
            case {"id": asked}:
                self._send(id=asked, error={"code": METHOD_NOT_FOUND, "message": "This client offers no such method."})

    def _notice(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}:
                self.answer.say(text)
            case {"sessionUpdate": "tool_call" | "tool_call_update"}:
                call = self._merged(update)
                # The protocol cannot take an agent's tools away, and not every tool asks first.
                if not self.request.workspace and call.get("status") in _BEGUN and call.get("kind") != "think":
                    raise CallError(
                        f"The agent {self.request.model} used a tool unasked, and was killed.", billable=True
                    )

    def _merged(self, update: Json) -> Json:
        """An update of a tool call names only what has changed."""
        call = self._calls.setdefault(update.get("toolCallId", ""), {})
        call |= {name: update[name] for name in ("kind", "status", "locations") if update.get(name) is not None}
        return call

    def _decide(self, params: Json) -> Json:
        """Only work on files, and only inside a workspace."""
        call, workspace = self._merged(params["toolCall"]), self.request.workspace
        paths = [Path(workspace, place["path"]).resolve() for place in call.get("locations") or ()]
        inside = workspace and paths and all(path.is_relative_to(workspace) for path in paths)
        wanted = "allow_once" if inside and call.get("kind") in _WORKSPACE_KINDS else "reject_once"
        chosen = next((option["optionId"] for option in params["options"] if option["kind"] == wanted), None)
        return {"outcome": "selected", "optionId": chosen} if chosen else {"outcome": "cancelled"}

    def _send(self, **message: object) -> None:
        self.process.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")


def _status(error: Json) -> int | None:
    """Some agents pass their provider's HTTP status on as the code."""
    return code if isinstance(code := error.get("code"), int) and code > 0 else None
