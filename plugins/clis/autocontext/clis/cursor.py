"""Cursor's agent."""

import json
from pathlib import Path

from autocontext.clis.agent import CONFINED, AgentProgram, Answer, Launch, option, prompt_of
from autocontext.files import write_atomically
from autocontext.models import Reply, Request, Usage
from autocontext.records import Json

_DENIED = ("Shell(*)", "Read(**)", "Read(/**)", "Write(**)", "Write(/**)", "WebFetch(*)", "Mcp(*:*)")


class Cursor(AgentProgram):
    program = "cursor-agent"
    features = CONFINED
    install = "See https://cursor.com/cli."

    async def launch(self, request: Request, scratch: Path) -> Launch:
        arguments = [
            "-p",
            "--output-format=stream-json",
            *option("--model", request.model),
            *option("--resume", request.session),
        ]
        if not request.workspace:
            # No option takes its tools away, so each is denied.
            write_atomically(
                self.folder() / ".cursor/cli.json", json.dumps({"permissions": {"allow": [], "deny": _DENIED}})
            )
            arguments += ["--mode=ask", "--trust"]
        return Launch(arguments, prompt_of(request, with_system=True))

    def read(self, event: Json, answer: Answer) -> None:
        match event:
            case {"type": "assistant", "message": {"content": parts}}:
                answer.say("".join(part.get("text", "") for part in parts))
            case {"type": "result", "is_error": True}:
                answer.error = self.failure(str(event.get("result")))
            case {"type": "result", "result": text}:
                used = event.get("usage") or {}
                fresh, out, read, written = (
                    used.get(f"{n}Tokens") or 0 for n in ("input", "output", "cacheRead", "cacheWrite")
                )
                answer.session = event.get("session_id", "")
                answer.reply = Reply(text, Usage(fresh + read + written, out, read, written))

    async def logged_in(self) -> bool:
        if self.environ.get("CURSOR_API_KEY"):
            return True
        asked = await self.ask("status")
        return asked.status == 0 and "not logged in" not in asked.stdout.lower()
