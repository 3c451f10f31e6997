"""What a kind of scenario supplies, when it is not a file of cases."""

from collections.abc import Iterable, Sequence

from autocontext import Offer
from autocontext.app import App
from autocontext.calls import ModelRef
from autocontext.context import Context
from autocontext.evolve.competitors import Competitor
from autocontext.evolve.evaluation import Outcome
from autocontext.evolve.proposing import Proposer
from autocontext.evolve.scoring import OwnScore
from autocontext.knowledge import Task
from autocontext.models import Model
from autocontext.scenario import Case, Scorer, Scoring

NO_MODEL = ModelRef("none", "numbers alone")


class Arena:
    """Made from its task alone, so that a stored run needs no file."""

    needs_model = True
    """If not, a model can at most suggest edits, and the scores are real whichever does."""
    roles: Sequence[str] = ()
    """The models that it needs beside the competitor and a judge."""
    borrowed: Sequence[str] = ()
    """The installed proposers that suit it."""

    def __init__(self, task: Task) -> None:
        self.task = task

    @property
    def calls_per_case(self) -> int:
        return 0

    @property
    def generations(self) -> int | None:
        """How many to run, if the user does not say."""
        return None

    @property
    def start(self) -> Context:
        raise NotImplementedError

    @property
    def proposers(self) -> dict[str, Proposer]:
        return {}

    def cases(self, seed: int) -> tuple[list[Case], list[Case]]:
        """To search on, and sealed. With no sealed ones, the best is kept unproven."""
        raise NotImplementedError

    def competitor(self, model: Model) -> Competitor:
        raise NotImplementedError

    def scorer(self, scoring: Scoring) -> Scorer:
        return OwnScore(scoring)

    def fault(self, context: Context) -> str:
        """Why a context cannot be played: the user wrote it, or has changed the spec since."""
        return ""

    def is_met(self, score: float | None) -> bool:
        return False

    def elo(self, outcomes: Iterable[Outcome]) -> float | None:
        return None


def arena_of(app: App, task: Task) -> Arena:
    arena: Arena = app.plugins.load(app.plugins.find("scenario_kinds", Offer, task.kind))(task)
    return arena
