"""Tests rival explanations against your evidence."""

from autocontext import Effect, Offer, Op, hookimpl


@hookimpl
def operations() -> list[Op]:
    summary, effects = "Find the cause of a problem in your evidence.", Effect.WRITES | Effect.SPENDS
    return [Op("investigate", summary, f"{__name__}.ops:investigate", effects, "investigate")]


@hookimpl
def subjects() -> list[Offer]:
    return [Offer("investigation", "An investigation, by id or name.", f"{__name__}.records:subject")]
