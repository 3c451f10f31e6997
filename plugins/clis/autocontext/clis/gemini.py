"""Google's Gemini CLI."""

from pathlib import Path

from autocontext.clis.agent import CONFINED, AgentProgram, Answer, Launch, option, prompt_of, system_file
from autocontext.models import Reply, Request, Usage
from autocontext.records import Json

_DENY_ALL = '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n'
_SIGNS_OF_A_LOGIN = ("GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA")


class Gemini(AgentProgram):
    program = "gemini"
    features = CONFINED
    price_list = "google"
    install = "Install it with: npm install -g @google/gemini-cli"

    async def launch(self, request: Request, scratch: Path) -> Launch:
        arguments = [
            "--output-format=stream-json",
            *option("--model", request.model),
            *option("--resume", request.session),
        ]
        # Unescaped, "@path" sends that file, and an email address gains a space.
        prompt = prompt_of(request, with_system=bool(request.workspace)).replace("@", "\\@")
        if request.workspace:
            return Launch([*arguments, "--approval-mode=auto_edit"], prompt)
        return Launch(
            [*arguments, *without_tools(scratch)], prompt, {"GEMINI_SYSTEM_MD": system_file(request, scratch)}
        )

    def read(self, event: Json, answer: Answer) -> None:
        match event:
            case {"type": "init", "session_id": session}:
                answer.session = session
            case {"type": "message", "role": "assistant", "content": text}:
                answer.say(text)
            case {"type": "result", "status": "success"}:
                stats = event.get("stats") or {}
                tokens_in, total, cached = (stats.get(name) or 0 for name in ("input_tokens", "total_tokens", "cached"))
                answer.reply = Reply(answer.text, Usage(tokens_in, max(total - tokens_in, 0), cached))
            case {"type": "result"}:
                answer.error = self.failure((event.get("error") or {}).get("message") or "it gave no reason")

    async def logged_in(self) -> bool:
        """It has no command that says so, but records the way in that was chosen."""
        settings = Path(self.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini", "settings.json")
        chosen = settings.is_file() and b'"selectedType"' in settings.read_bytes()
        return chosen or any(map(self.environ.get, _SIGNS_OF_A_LOGIN))


def without_tools(scratch: Path) -> list[str]:
    """For our own empty folder alone: whether to trust any other is the user's choice."""
    (policy := scratch / "deny.toml").write_text(_DENY_ALL)
    return ["--skip-trust", f"--policy={policy}", "--extensions=none", "--allowed-mcp-server-names=none"]
