"""Claude Code."""

from pathlib import Path

from autocontext.clis.agent import CONFINED, AgentProgram, Answer, Launch, option, prompt_of, system_file
from autocontext.models import Reply, Request, Stop, Usage
from autocontext.records import Json

_PLAIN = ("--tools=", "--strict-mcp-config", "--safe-mode", "--disable-slash-commands")
NO_ATTACHMENTS = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
"""Left on, "@path" in a prompt sends that file, tools or none."""
_AT_WORK = ("--permission-mode=acceptEdits", "--permission-prompts=none")
_STOPS: dict[str, Stop] = {"max_tokens": "truncated", "max_output_tokens": "truncated", "refusal": "refused"}


class Claude(AgentProgram):
    program = "claude"
    features = CONFINED | {"cost"}
    price_list = "anthropic"
    install = "See https://code.claude.com."

    async def launch(self, request: Request, scratch: Path) -> Launch:
        arguments = ["-p", "--output-format=stream-json", "--verbose", "--include-partial-messages"]
        arguments += [*option("--model", request.model), *option("--effort", request.effort)]
        arguments += option("--resume", request.session) if request.session else ["--no-session-persistence"]
        if not request.workspace:
            arguments += [*_PLAIN, f"--system-prompt-file={system_file(request, scratch)}"]
        else:
            arguments += [
                *_AT_WORK,
                *option("--append-system-prompt-file", request.system and system_file(request, scratch)),
            ]
        return Launch(arguments, prompt_of(request), NO_ATTACHMENTS)

    def read(self, event: Json, answer: Answer) -> None:
        match event:
            case {"type": "stream_event", "event": {"delta": {"text": text}}} if not event.get("parent_tool_use_id"):
                answer.say(text)
            case {"type": "result"}:
                answer.session, said = event.get("session_id", ""), event.get("result") or ""
                stop = _STOPS.get(event.get("api_error") or event.get("stop_reason") or "")
                if event.get("is_error") and not stop:
                    answer.error = self.failure(said or str(event.get("errors")), event.get("api_error_status"))
                else:
                    text = answer.text if event.get("is_error") else said
                    answer.reply = Reply(text, _usage(event.get("usage") or {}), stop or "complete", _cost(event))

    async def logged_in(self) -> bool:
        return (await self.ask("auth", "status")).status == 0


def _cost(result: Json) -> float | None:
    """The total is the whole session's."""
    if (latest := result.get("model_usage_since_last_result")) is None:
        return result.get("total_cost_usd")
    return float(sum(used["costUSD"] for used in latest.values()))


def _usage(usage: Json) -> Usage:
    names = ("input", "output", "cache_read_input", "cache_creation_input")
    fresh, out, read, written = (usage.get(f"{name}_tokens") or 0 for name in names)
    return Usage(fresh + read + written, out, read, written)
