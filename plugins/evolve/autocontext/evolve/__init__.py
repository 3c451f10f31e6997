"""Improves a context against your examples and proves the gain."""

from typing import TYPE_CHECKING

from autocontext import Effect, Offer, Op, hookimpl, lazy_exports

if TYPE_CHECKING:
    from autocontext.evolve.api import *
else:
    __getattr__ = lazy_exports("autocontext.evolve.api")


@hookimpl
def operations() -> list[Op]:
    return [*_commands(), *(op._replace(command=False) for op in _tools())]


def _op(name: str, summary: str, target: str, tool: str, family: str = "runs", effects: Effect = Effect.READS) -> Op:
    return Op(name, summary, f"{__name__}.ops.{target}", effects, tool, family=family)


def _commands() -> list[Op]:
    scores, ends = Effect.SPENDS | Effect.EXECUTES, Effect.WRITES | Effect.UNDOES
    search = scores | Effect.WRITES
    return [
        _op(
            "solve",
            "Improve a prompt on your examples, with proof.",
            "searching:solve",
            "solve_scenario",
            "solve",
            search,
        ),
        _op("apply", "Answer with a scenario's active context.", "serving:apply", "apply_context", "solve", scores),
        _op(
            "check",
            "Fail if a context scores worse than it was measured.",
            "serving:check",
            "check_context",
            "solve",
            scores,
        ),
        _op("run", "Search a scenario, from its active context.", "searching:run", "run_scenario", "scenarios", search),
        _op(
            "shrink", "Prove a smaller context or model as good.", "searching:shrink", "shrink_context", "solve", search
        ),
        _op("pause", "Stop a run for now.", "stopping:pause", "pause_run", effects=Effect.WRITES),
        _op("resume", "Finish a paused, interrupted or failed run.", "searching:resume", "resume_run", effects=search),
        _op("cancel", "Stop a run for good.", "stopping:cancel", "cancel_run", effects=ends),
        _op("list", "List runs, newest first.", "viewing:list_runs", "list_runs"),
        _op("status", "Say how far a run has come.", "viewing:status", "get_run_status"),
        _op("show", "Show a run's generations, or its best context.", "viewing:show", "show_run"),
        _op("lineage", "Show the tree of contexts that a run tried.", "viewing:lineage", "get_lineage"),
        _op("watch", "Follow a run until it ends.", "viewing:watch", "watch_run"),
        _op("replay", "Show one case of a generation.", "replay:replay", "run_replay"),
        _op("export", "Write a context out, to deploy or share.", "exporting:export", "export_context", "export"),
        _op(
            "export-training-data",
            "Write runs' generations as JSON lines.",
            "training:export_training_data",
            "export_training_data",
            "export",
        ),
        _op("ledger", "Size or prune the record of calls.", "ledger:ledger", "prune_ledger", effects=ends),
    ]


def _tools() -> list[Op]:
    def tool(name: str, summary: str, target: str, family: str = "runs", **fixed: object) -> Op:
        return _op(name, summary, target, name, family)._replace(fixed=tuple(fixed.items()))

    return [
        tool("get_run_details", "Give all that is known of a run.", "details:details"),
        tool(
            "get_generation_detail", "Give one generation: its edit, its race and some replies.", "details:generation"
        ),
        tool("read_trajectory", "Give each generation's change and score.", "details:trajectory", "knowledge"),
        tool(
            "read_analysis",
            "Give what the coach and architect made of a run's failures.",
            "details:analysis",
            "knowledge",
        ),
        tool(
            "list_solved",
            "List the scenarios that have an active context, and whether it is proven.",
            "details:solved",
            "export",
        ),
        tool("solve_status", "Say how far a solve has come.", "viewing:status", "solve"),
        tool("solve_result", "Give a solve's report and its best context.", "viewing:show", "solve", best=True),
        tool("export_skill", "Give a scenario's context as a SKILL.md.", "exporting:export", "export", format="skill"),
        tool(
            "read_skills",
            "Give the skill that a scenario has learned.",
            "exporting:export",
            "knowledge",
            format="skill",
        ),
        tool(
            "export_package",
            "Give a scenario as a package, its data included.",
            "exporting:export",
            "export",
            format="package",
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


@hookimpl
def couriers() -> list[Offer]:
    kinds = dict.fromkeys(("solve", "run", "shrink"), "Search") | dict.fromkeys(("apply", "check"), "Scenario")
    return [Offer(name, "With its scenario.", f"{__name__}.travelling:{kind}Courier") for name, kind in kinds.items()]
