"""Improves a context against your examples and proves the gain."""

from typing import TYPE_CHECKING

from autocontext import Effect, Offer, Op, hookimpl, lazy_exports

if TYPE_CHECKING:
    from autocontext.evolve.api import *
else:
    __getattr__ = lazy_exports("autocontext.evolve.api")


@hookimpl
def operations() -> list[Op]:
    modules = "searching", "serving", "viewing", "exporting"
    searching, serving, viewing, exporting = (f"{__name__}.ops.{module}" for module in modules)
    scores = Effect.SPENDS | Effect.EXECUTES
    search = scores | Effect.WRITES
    return [
        Op("solve", "Improve a prompt on your examples, with proof.", f"{searching}:solve", search, "solve_scenario"),
        Op("apply", "Answer with a scenario's active context.", f"{serving}:apply", scores, "apply_context"),
        Op(
            "check", "Fail if a context scores worse than it was measured.", f"{serving}:check", scores, "check_context"
        ),
        Op("run", "Search a scenario, from its active context.", f"{searching}:run", search, "run_scenario"),
        Op("shrink", "Prove a smaller context or model as good.", f"{searching}:shrink", search, "shrink_context"),
        Op("resume", "Finish an interrupted or failed run.", f"{searching}:resume", search, "resume_run"),
        Op("list", "List runs, newest first.", f"{viewing}:list_runs", tool="list_runs"),
        Op("status", "Say how far a run has come.", f"{viewing}:status", tool="get_run_status"),
        Op("show", "Show a run's generations, or its best context.", f"{viewing}:show", tool="show_run"),
        Op("lineage", "Show the tree of contexts that a run tried.", f"{viewing}:lineage", tool="get_lineage"),
        Op("watch", "Follow a run until it ends.", f"{viewing}:watch", tool="watch_run"),
        Op("replay", "Show one case of a generation.", f"{__name__}.ops.replay:replay", tool="run_replay"),
        Op("export", "Write a context out, to deploy or share.", f"{exporting}:export", tool="export_context"),
        Op(
            "export-training-data",
            "Write runs' generations as JSON lines.",
            f"{__name__}.ops.training:export_training_data",
            tool="export_training_data",
        ),
        Op(
            "ledger",
            "Size or prune the record of calls.",
            f"{__name__}.ops.ledger:ledger",
            Effect.WRITES,
            "prune_ledger",
        ),
    ]


@hookimpl
def scorers() -> list[Offer]:
    module = f"{__name__}.comparisons"
    return [
        Offer("exact", "The reply is the answer, but for case, spacing and a closing stop.", f"{module}:Exact"),
        Offer("contains", "The reply contains the answer as whole words.", f"{module}:Contains"),
        Offer("number", "The last number in the reply is the answer.", f"{module}:Number"),
        Offer("json", "The share of the answer's JSON fields that the reply gets right.", f"{module}:JsonFields"),
        Offer("f1", "Word overlap between the reply and the answer.", f"{module}:TokenF1"),
        Offer("regex", "The answer is a regular expression found in the reply.", f"{module}:Regex"),
        Offer("own", "The program returns its own score.", f"{__name__}.scoring:OwnScore"),
    ]


@hookimpl
def proposers() -> list[Offer]:
    """Those that need no model to write the edit go first."""
    package = f"{__name__}.proposing"
    return [
        Offer("transfer", "Try the lessons that won on a similar scenario.", f"{package}.transfer:transfer"),
        Offer("nearest", "Show each input the most similar examples.", f"{package}.examples:nearest"),
        Offer("format", "State or enforce the form of the reply.", f"{package}.formats:constrain"),
        Offer("examples", "Add fixed examples.", f"{package}.examples:fixed"),
        Offer("backtrack", "Leave a stagnant branch for a better one.", f"{package}.trimming:backtrack"),
        Offer("lessons", "Have the coach draw lessons from failures.", f"{package}.reflection:lessons"),
        Offer("rewrite", "Have the architect rewrite the instruction.", f"{package}.reflection:rewrite"),
        Offer("prune", "Remove a lesson or examples that earn nothing.", f"{package}.trimming:prune"),
    ]


@hookimpl
def subjects() -> list[Offer]:
    return [Offer("run", "A run, or a scenario's latest.", f"{__name__}.insight:subject")]


@hookimpl
def evidence() -> list[Offer]:
    return [Offer("runs", "The latest runs, and how they ended.", f"{__name__}.insight:evidence")]
