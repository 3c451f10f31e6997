"""An in-process model provider for autoctx."""

from autocontext import Backend, hookimpl


@hookimpl
def providers() -> list[Backend]:
    summary = "A model in this process, by Hugging Face name or folder."
    return [Backend("local", summary, "autocontext.local.engine:Local", "HuggingFaceTB/SmolLM2-360M-Instruct")]
