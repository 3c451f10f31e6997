from autocontext.worlds.episode import Episode, rehearse
from autocontext.worlds.expressions import FUNCTIONS, Scope, SpecError, compiled
from autocontext.worlds.spec import World

__all__ = ["FUNCTIONS", "Episode", "Scope", "SpecError", "World", "compiled", "rehearse"]
