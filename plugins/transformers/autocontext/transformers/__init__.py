"""A Hugging Face Transformers provider for autoctx."""

from autocontext import Backend, hookimpl


@hookimpl
def providers() -> list[Backend]:
    summary = "Any causal model or PEFT adapter on Transformers, by name or folder."
    target = "autocontext.transformers.engine:Transformers"
    return [Backend("transformers", summary, target, "HuggingFaceTB/SmolLM2-360M-Instruct")]
