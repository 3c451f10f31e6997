"""Finds the official Anthropic clients."""

from autocontext import Offer, hookimpl
from autocontext.instrument import Detector

_CLOUDS = ("AWS", "Bedrock", "BedrockMantle", "Foundry", "GoogleCloud", "Vertex")
_CLIENTS = ("Anthropic", "Client", *(f"Anthropic{cloud}" for cloud in _CLOUDS))
DETECTOR = Detector(
    tuple(f"anthropic.{kind}{name}" for kind in ("", "Async") for name in _CLIENTS),
    "autocontext.integrations.anthropic:instrument_client",
)


@hookimpl
def detectors() -> list[Offer]:
    return [Offer("anthropic", "The official Anthropic clients.", f"{__name__}:DETECTOR")]
