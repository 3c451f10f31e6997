from autocontext.evolve.apps import APP, Interception, Overheard
from autocontext.evolve.arena import NO_MODEL, Arena
from autocontext.evolve.competitors import Attempt, Competitor, total_of
from autocontext.evolve.distilling import Teacher
from autocontext.evolve.drafting import Draft
from autocontext.evolve.evaluation import Outcome
from autocontext.evolve.job import Recipe
from autocontext.evolve.library import plan, resume, run, score_one, shrink, solve
from autocontext.evolve.naming import scenario_named, task_named
from autocontext.evolve.ops.exporting import Whole, require_free
from autocontext.evolve.ops.searching import run_share
from autocontext.evolve.planning import Plan
from autocontext.evolve.proposing import Brief, Proposal, Proposer
from autocontext.evolve.report import Report
from autocontext.evolve.rules import Rules
from autocontext.evolve.runs import Runs
from autocontext.evolve.travelling import RunCourier, ScenarioCourier

__all__ = [
    "APP",
    "NO_MODEL",
    "Arena",
    "Attempt",
    "Brief",
    "Competitor",
    "Draft",
    "Interception",
    "Outcome",
    "Overheard",
    "Plan",
    "Proposal",
    "Proposer",
    "Recipe",
    "Report",
    "Rules",
    "RunCourier",
    "Runs",
    "ScenarioCourier",
    "Teacher",
    "Whole",
    "plan",
    "require_free",
    "resume",
    "run",
    "run_share",
    "scenario_named",
    "score_one",
    "shrink",
    "solve",
    "task_named",
    "total_of",
]
