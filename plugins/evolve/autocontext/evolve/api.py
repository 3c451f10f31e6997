from autocontext.evolve.library import plan, resume, score_one, shrink, solve
from autocontext.evolve.planning import Plan
from autocontext.evolve.proposing import Brief, Proposal, Proposer
from autocontext.evolve.report import Report

__all__ = ["Brief", "Plan", "Proposal", "Proposer", "Report", "plan", "resume", "score_one", "shrink", "solve"]
