"""HTTP model providers for autoctx, and an offline stand-in."""

from autocontext import Backend, hookimpl


@hookimpl
def providers() -> list[Backend]:
    return [
        Backend(
            "anthropic",
            "Anthropic's Messages API.",
            "autocontext.providers.anthropic:Anthropic",
            default_model="claude-sonnet-5-6",
            key_variables=("ANTHROPIC_API_KEY", "AUTOCONTEXT_ANTHROPIC_API_KEY"),
        ),
        Backend(
            "openai",
            "OpenAI's Chat Completions API.",
            "autocontext.providers.openai:OpenAI",
            default_model="gpt-5.4-mini",
            key_variables=("OPENAI_API_KEY",),
        ),
        Backend("openai-compatible", "Any server with that API.", "autocontext.providers.openai:compatible"),
        Backend("ollama", "An Ollama server.", "autocontext.providers.openai:Ollama"),
        Backend(
            "deterministic",
            "An offline stand-in for CI, with no model behind it.",
            "autocontext.providers.deterministic:Deterministic",
            default_model="stand-in",
            stand_in=True,
        ),
    ]
