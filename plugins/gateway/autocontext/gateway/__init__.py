"""Stands between an application and its model: it records the calls, and serves the contexts that were promoted."""

from typing import TYPE_CHECKING

from autocontext import Offer, hookimpl, lazy_exports

if TYPE_CHECKING:
    from autocontext.gateway.api import *
else:
    __getattr__ = lazy_exports("autocontext.gateway.api")


@hookimpl
def commands() -> list[Offer]:
    return [Offer("gateway", "Serve a model or an agent, and record and improve calls.", f"{__name__}.command:gateway")]


@hookimpl
def interceptors() -> list[Offer]:
    return [Offer("gateway", "OpenAI's and Anthropic's APIs, on loopback.", f"{__name__}.interception:intercept")]
