"""Scores text against a rubric with a model."""

from typing import TYPE_CHECKING

from autocontext import Effect, Offer, Op, hookimpl, lazy_exports

if TYPE_CHECKING:
    from autocontext.judge.api import *
else:
    __getattr__ = lazy_exports("autocontext.judge.api")


@hookimpl
def operations() -> list[Op]:
    summary = "Score one output against a rubric."
    return [
        Op("judge", summary, "autocontext.judge.ops:judge", Effect.SPENDS, tool="evaluate_output", family="evaluation"),
        Op(
            "generate_output",
            "Have the model do a task once.",
            f"{__name__}.ops:generate",
            Effect.SPENDS,
            family="evaluation",
            command=False,
        ),
    ]


@hookimpl
def scorers() -> list[Offer]:
    return [Offer("judge", "A model scores the reply against a rubric.", "autocontext.judge.scorer:JudgeScorer")]
