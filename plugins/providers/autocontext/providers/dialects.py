"""How the servers that speak OpenAI's Chat Completions differ."""

import attrs


@attrs.frozen
class Dialect:
    price_list: str = ""
    """Its id in genai-prices."""
    hosted: bool = True
    """Hosted APIs answer 429 at their limit, and their strict modes take only part of JSON Schema."""
    length_field: str = "max_tokens"
    takes_temperature: tuple[str, ...] = ("",)
    """The prefixes of the models that do."""
    effort_field: str = "reasoning_effort"
    """With dots for nesting."""
    usage_on_request: bool = True
    """Whether a stream must be asked for its usage. Some refuse the question."""
    cache_key: bool = False
    responses: bool = False
    """Whether it also has the Responses API."""
    states_cost: bool = False
    owner: str = ""
    """What its model list says in `owned_by`, which tells it from anything else on a common port."""


# Reasoning models refuse a temperature, and only the older families never reason.
_OPENAI = Dialect(
    "openai", length_field="max_completion_tokens", takes_temperature=("gpt-3", "gpt-4", "ft:gpt-4"), responses=True
)
DIALECTS = {
    "openai": attrs.evolve(_OPENAI, cache_key=True),
    "azure-openai": attrs.evolve(_OPENAI, price_list="azure"),
    "gemini": Dialect("google"),
    "mistral": Dialect("mistral", usage_on_request=False),
    "groq": Dialect("groq", length_field="max_completion_tokens"),
    "openrouter": Dialect("openrouter", effort_field="reasoning.effort", states_cost=True),
    "vllm": Dialect(hosted=False, owner="vllm"),
    "llama-cpp": Dialect(hosted=False, owner="llamacpp"),
    "hermes": Dialect(hosted=False),
    "openai-compatible": Dialect(hosted=False),
}
_HOSTS = {
    "api.openai.com": "openai",
    "generativelanguage.googleapis.com": "gemini",
    "api.mistral.ai": "mistral",
    "api.groq.com": "groq",
    "openrouter.ai": "openrouter",
}


def dialect_of(backend: str, host: str) -> Dialect:
    return DIALECTS[_HOSTS.get(host, backend)]
