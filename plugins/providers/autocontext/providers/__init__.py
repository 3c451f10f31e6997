"""HTTP model providers for autoctx, and an offline stand-in."""

from typing import TYPE_CHECKING

from autocontext import Backend, hookimpl, lazy_exports

if TYPE_CHECKING:
    from autocontext.providers.api import *
else:
    __getattr__ = lazy_exports("autocontext.providers.api")

_CHAT = "autocontext.providers.openai:ChatCompletions"


@hookimpl
def providers() -> list[Backend]:
    """In the order in which they are discovered. How those with one target differ is in `dialects`."""
    return [
        Backend(
            "anthropic",
            "Anthropic's Messages API.",
            "autocontext.providers.anthropic:Anthropic",
            "claude-sonnet-5-6",
            ("ANTHROPIC_API_KEY", "AUTOCONTEXT_ANTHROPIC_API_KEY"),
            aliases=("anthropic-api",),
            base_url="https://api.anthropic.com",
            url_variables=("ANTHROPIC_BASE_URL",),
        ),
        Backend(
            "openai",
            "OpenAI's Chat Completions API.",
            _CHAT,
            "gpt-5.4-mini",
            ("OPENAI_API_KEY",),
            aliases=("openai-api",),
            base_url="https://api.openai.com/v1",
            url_variables=("OPENAI_BASE_URL",),
        ),
        Backend(
            "gemini",
            "Google's Gemini API.",
            _CHAT,
            "gemini-flash-latest",
            ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
            aliases=("gemini-api",),
            base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        ),
        Backend(
            "mistral",
            "Mistral's API.",
            _CHAT,
            "mistral-large-latest",
            ("MISTRAL_API_KEY",),
            base_url="https://api.mistral.ai/v1",
        ),
        Backend(
            "groq",
            "Groq's API.",
            _CHAT,
            "openai/gpt-oss-120b",
            ("GROQ_API_KEY",),
            base_url="https://api.groq.com/openai/v1",
        ),
        Backend(
            "openrouter",
            "OpenRouter's API.",
            _CHAT,
            "anthropic/claude-sonnet-5.6",
            ("OPENROUTER_API_KEY",),
            base_url="https://openrouter.ai/api/v1",
        ),
        Backend(
            "azure-openai",
            "Azure OpenAI. The model is the deployment's name.",
            "autocontext.providers.azure:Azure",
            key_variables=("AZURE_OPENAI_API_KEY",),
            url_variables=("AZURE_OPENAI_ENDPOINT",),
            model_variables=("AZURE_OPENAI_DEPLOYMENT",),
        ),
        Backend("openai-compatible", "Any server with OpenAI's API.", _CHAT),
        Backend(
            "ollama",
            "An Ollama server.",
            "autocontext.providers.ollama:Ollama",
            kind="server",
            base_url="http://localhost:11434",
            url_variables=("OLLAMA_BASE_URL", "OLLAMA_HOST"),
        ),
        Backend(
            "vllm",
            "A vLLM server.",
            _CHAT,
            kind="server",
            base_url="http://localhost:8000/v1",
            url_variables=("VLLM_BASE_URL",),
        ),
        Backend(
            "llama-cpp",
            "A llama.cpp server.",
            _CHAT,
            kind="server",
            base_url="http://localhost:8080/v1",
            url_variables=("LLAMA_CPP_BASE_URL",),
        ),
        Backend("hermes", "A Hermes gateway.", _CHAT, "hermes-3-llama-3.1-8b", base_url="http://localhost:8080/v1"),
        Backend(
            "deterministic",
            "An offline stand-in for CI, with no model behind it.",
            "autocontext.providers.deterministic:Deterministic",
            "stand-in",
            stand_in=True,
            aliases=("mock",),
        ),
    ]
