"""Finds the official OpenAI clients."""

from autocontext import Offer, hookimpl
from autocontext.instrument import Detector

_CLIENTS = ("OpenAI", "AzureOpenAI", "Client")
DETECTOR = Detector(
    tuple(f"openai.{kind}{name}" for kind in ("", "Async") for name in _CLIENTS),
    "autocontext.integrations.openai:instrument_client",
    ("openai.chat.completions.", "openai.responses."),
)


@hookimpl
def detectors() -> list[Offer]:
    return [Offer("openai", "The official OpenAI clients.", f"{__name__}:DETECTOR")]
