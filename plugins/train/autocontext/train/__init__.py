"""Distils a scenario into a small model, and proves it as good."""

from typing import TYPE_CHECKING

from autocontext import Effect, Offer, Op, hookimpl, lazy_exports

if TYPE_CHECKING:
    from autocontext.train.api import *
else:
    __getattr__ = lazy_exports("autocontext.train.api")


@hookimpl
def operations() -> list[Op]:
    effects = Effect.WRITES | Effect.SPENDS | Effect.EXECUTES
    return [
        Op("train", "Train a small model on a scenario, with proof.", f"{__name__}.ops:train", effects, "train_model")
    ]


@hookimpl
def trainers() -> list[Offer]:
    return [
        Offer("cpu", "LoRA with Transformers and PEFT, on the processor.", f"{__name__}.lora:train"),
        Offer("cuda", "The same, on an NVIDIA GPU.", f"{__name__}.lora:train"),
        Offer("mlx", "LoRA with mlx-lm, on an Apple machine.", f"{__name__}.apple:train"),
    ]


@hookimpl
def couriers() -> list[Offer]:
    return [Offer("train", "With its checkpoints.", f"{__name__}.travelling:TrainingCourier")]
