from autocontext.worlds.episode import Episode, rehearse
from autocontext.worlds.expressions import Scope, SpecError, compiled
from autocontext.worlds.functions import FUNCTIONS
from autocontext.worlds.player import moves
from autocontext.worlds.program import Program
from autocontext.worlds.spec import MOST_PLAYED_STEPS, SCORE, Check, Simulation, Value, World

__all__ = [
    "FUNCTIONS",
    "MOST_PLAYED_STEPS",
    "SCORE",
    "Check",
    "Episode",
    "Program",
    "Scope",
    "Simulation",
    "SpecError",
    "Value",
    "World",
    "compiled",
    "moves",
    "rehearse",
]
