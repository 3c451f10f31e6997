"""OpenAI's Codex CLI."""

import asyncio
import json
import tomllib
from contextlib import suppress
from pathlib import Path

import attrs

from autocontext.clis.agent import CONFINED, AgentProgram, Answer, Launch, option, prompt_of, system_file
from autocontext.errors import ProviderError
from autocontext.models import NEW_SESSION, Endpoint, Reply, Request, Usage
from autocontext.records import Json

_FEATURES_OFF = ("shell_tool", "view_image", "apps", "plugins", "goals", "hooks", "image_generation")
_PLAIN: Json = {
    "web_search": "disabled",
    "agents.enabled": False,
    "skills.include_instructions": False,
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "tools.experimental_request_user_input.enabled": False,
    "project_doc_max_bytes": 0,
}
_NO_TOOLS: Json = {
    "tool_mode": None,
    "apply_patch_tool_type": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
}
"""A model's entry in Codex's catalogue brings tools that no setting turns off."""


class Codex(AgentProgram):
    program = "codex"
    features = CONFINED
    price_list = "openai"
    install = "Install it with: npm install -g @openai/codex"

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._surveying, self._catalogue = asyncio.Lock(), ""
        self._servers: list[str] = []
        self._home = Path(self.environ.get("CODEX_HOME") or Path.home() / ".codex")

    async def converse(self, request: Request, answer: Answer) -> None:
        """Codex counts from a session's start."""
        resumed = request.session not in ("", NEW_SESSION)
        before = await asyncio.to_thread(self._used_in, request.session) if resumed else Usage()
        await super().converse(request, answer)
        assert answer.reply is not None
        answer.reply = attrs.evolve(answer.reply, usage=answer.reply.usage - before)

    def _used_in(self, session: str) -> Usage:
        """From Codex's own log, which has the turns of every process."""
        used = Usage()
        for log in self._home.glob("sessions/*/*/*/rollout-*.jsonl"):
            if log.stem.endswith(f"-{session}"):
                with suppress(OSError), log.open("rb") as lines:
                    for line in (line for line in lines if b'"total_token_usage"' in line):
                        with suppress(ValueError, LookupError, TypeError):
                            used = _usage(json.loads(line)["payload"]["info"]["total_token_usage"])
        return used

    async def launch(self, request: Request, scratch: Path) -> Launch:
        settings: Json = {"approval_policy": "never"}
        settings |= {"model_reasoning_effort": request.effort} if request.effort else {}
        arguments = ["exec", "--json", "--skip-git-repo-check", *option("--model", request.model)]
        arguments += [] if request.session else ["--ephemeral"]
        if request.workspace:
            arguments.append("--sandbox=workspace-write")
        else:
            await self._survey()
            (catalogue := scratch / "models.json").write_text(self._catalogue, encoding="utf-8")
            settings |= _PLAIN | {f"mcp_servers.{name}.enabled": False for name in self._servers}
            settings |= {"model_catalog_json": str(catalogue), "model_instructions_file": system_file(request, scratch)}
            arguments += ["--sandbox=read-only", *(f"--disable={feature}" for feature in _FEATURES_OFF)]
        arguments += [f"--config={name}={json.dumps(value, ensure_ascii=False)}" for name, value in settings.items()]
        resumed = ["resume", "--", request.session] if request.session not in ("", NEW_SESSION) else []
        return Launch([*arguments, *resumed, "-"], prompt_of(request, with_system=bool(request.workspace)))

    async def _survey(self) -> None:
        async with self._surveying:
            if self._catalogue:
                return
            models, servers = await self.ask("debug", "models"), await self.ask("mcp", "list", "--json")
            try:
                self._servers = [server["name"] for server in json.loads(servers.stdout)]
                self._catalogue = json.dumps({"models": [m | _NO_TOOLS for m in json.loads(models.stdout)["models"]]})
            except (ValueError, LookupError, TypeError) as error:
                said = (models.stderr + servers.stderr).strip()[-300:]
                raise ProviderError(f"Cannot turn this codex's tools off. Upgrade it. {said}".strip()) from error

    def read(self, event: Json, answer: Answer) -> None:
        match event:
            case {"type": "thread.started", "thread_id": session}:
                answer.session = session
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                if answer.pieces:
                    answer.say("\n\n")
                answer.say(text)
            case {"type": "turn.completed", "usage": used}:
                answer.reply = Reply("".join(answer.pieces[-1:]), _usage(used))
            case {"type": "turn.failed", "error": {"message": message}}:
                answer.error = self.failure(message)

    async def logged_in(self) -> bool:
        if self.environ.get("CODEX_API_KEY") or (await self.ask("login", "status")).status == 0:
            return True
        # A provider of the user's own needs no login.
        with suppress(OSError, ValueError):
            return tomllib.loads((self._home / "config.toml").read_text()).get("model_provider") not in (None, "openai")
        return False


def _usage(used: Json) -> Usage:
    names = ("input", "output", "cached_input", "cache_write_input")
    return Usage(*(used.get(f"{name}_tokens") or 0 for name in names))
