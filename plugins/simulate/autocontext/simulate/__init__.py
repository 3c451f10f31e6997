"""Runs declarative simulations, with sweeps and intervals."""

from autocontext import Effect, Offer, Op, hookimpl


@hookimpl
def operations() -> list[Op]:
    summary, effects = "Model a question, and compute its answer.", Effect.WRITES | Effect.SPENDS
    return [
        Op("simulate", summary, f"{__name__}.ops:simulate", effects, "simulate"),
        Op("list_simulations", "List simulations, newest first.", f"{__name__}.browsing:latest", command=False),
        Op("get_simulation", "Give a simulation's report.", f"{__name__}.browsing:show", command=False),
    ]


@hookimpl
def subjects() -> list[Offer]:
    return [Offer("simulation", "A simulation, by id or name.", f"{__name__}.comparing:subject")]


@hookimpl
def couriers() -> list[Offer]:
    return [Offer("simulate", "With its report.", f"{__name__}.travelling:SimulationCourier")]
