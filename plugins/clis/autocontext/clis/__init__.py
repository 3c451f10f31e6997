"""Coding agents' command lines as model providers for autoctx."""

from autocontext import Backend, hookimpl

OWN_DEFAULT = "default"
"""The model that the agent would choose itself."""


@hookimpl
def providers() -> list[Backend]:
    def agent(name: str, summary: str, target: str, variable: str, *aliases: str, model: str = OWN_DEFAULT) -> Backend:
        variables = (f"AUTOCONTEXT_{variable}",)
        target = f"{__name__}.{target}"
        return Backend(name, summary, target, model, kind="agent", aliases=aliases, model_variables=variables)

    return [
        agent("claude-cli", "Claude Code.", "claude:Claude", "CLAUDE_MODEL", "claude-code-cli", model="sonnet"),
        agent("codex", "OpenAI's Codex CLI.", "codex:Codex", "CODEX_MODEL", "codex-cli"),
        agent("gemini-cli", "Google's Gemini CLI.", "gemini:Gemini", "GEMINI_MODEL"),
        agent("cursor-cli", "Cursor's agent.", "cursor:Cursor", "CURSOR_MODEL"),
        agent("pi", "The Pi coding agent.", "pi:Pi", "PI_MODEL"),
        agent("pi-rpc", "Pi in its RPC mode, which can stay running.", "pi:PiRpc", "PI_MODEL"),
        agent(
            "acp", "Any Agent Client Protocol agent, named as the model.", "acp:Acp", "ACP_AGENT", "acp-cli", model=""
        ),
        agent(
            "command", "Your own command: the prompt in, the reply out.", "command:Command", "COMMAND_MODEL", "custom"
        ),
    ]
