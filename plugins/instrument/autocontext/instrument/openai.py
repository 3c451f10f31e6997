"""Finds the official OpenAI clients."""

from autocontext import Offer, hookimpl
from autocontext.instrument import Detector

_CLIENTS = ("OpenAI", "AzureOpenAI", "BedrockOpenAI", "Client")
DETECTOR = Detector(
    tuple(
        f"{module}.{kind}{name}"
        for module in ("openai", "openai.lib.azure")
        for kind in ("", "Async")
        for name in _CLIENTS
    ),
    "autocontext.integrations.openai:instrument_client",
    ("openai.chat.completions.", "openai.responses."),
)


@hookimpl
def detectors() -> list[Offer]:
    return [Offer("openai", "The official OpenAI clients.", f"{__name__}:DETECTOR")]
