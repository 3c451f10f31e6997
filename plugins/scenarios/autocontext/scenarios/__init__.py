"""Games, agent tasks and interactive scenarios for the search."""

from typing import TYPE_CHECKING

from autocontext import Effect, Offer, Op, hookimpl, lazy_exports

if TYPE_CHECKING:
    from autocontext.scenarios.api import *
else:
    __getattr__ = lazy_exports("autocontext.scenarios.api")

_FAMILIES = {
    "creating": "agent-tasks",
    "rounds": "evaluation",
    "repl": "evaluation",
    "trials": "sandbox",
    "importing": "export",
}


@hookimpl
def operations() -> list[Op]:
    def op(name: str, summary: str, target: str, tool: str, effects: Effect = Effect.READS) -> Op:
        family = _FAMILIES.get(target.partition(":")[0], "")
        return Op(name, summary, f"{__name__}.ops.{target}", effects, tool, local_only=not tool, family=family)

    def tool(name: str, summary: str, target: str, **fixed: object) -> Op:
        return op(name, summary, target, name)._replace(command=False, fixed=tuple(fixed.items()), family="agent-tasks")

    writes, search = Effect.WRITES, Effect.SPENDS | Effect.EXECUTES | Effect.WRITES
    return [
        op("scenario list", "List the scenarios that can be run.", "browsing:list_all", "list_scenarios"),
        op("scenario show", "Describe one.", "browsing:show", "get_scenario"),
        op("scenario validate", "Check a game's strategy.", "matches:validate", "validate_strategy"),
        op("scenario match", "Play it once.", "matches:match", "run_match"),
        op("scenario tournament", "Play it many times.", "matches:tournament", "run_tournament"),
        op("new-scenario", "Make a scenario.", "creating:create", "create_agent_task", writes | Effect.SPENDS),
        op(
            "improve",
            "Revise one answer until a judge likes it.",
            "rounds:improve",
            "run_improvement_loop",
            Effect.SPENDS,
        ),
        op(
            "repl",
            "Let a model work on a task in Python.",
            "repl:repl",
            "run_repl_session",
            Effect.SPENDS | Effect.EXECUTES,
        ),
        op("benchmark", "Run a scenario several times from scratch.", "series:benchmark", "run_benchmark", search),
        op("ab-test", "Compare two ways of running it.", "series:ab_test", "", search),
        op("ecosystem", "Let providers take turns on it.", "series:ecosystem", "run_ecosystem", search),
        op(
            "sandbox create",
            "Copy a scenario's knowledge, to try things on.",
            "trials:create",
            "sandbox_create",
            writes,
        ),
        op("sandbox list", "List those copies.", "trials:list_all", "sandbox_list"),
        op("sandbox run", "Search in one.", "trials:run", "sandbox_run", search),
        op("sandbox status", "Show one, with its last run.", "trials:status", "sandbox_status"),
        op("sandbox playbook", "Show what one has learned.", "trials:playbook", "sandbox_playbook"),
        op("sandbox destroy", "Delete one.", "trials:destroy", "sandbox_destroy", writes | Effect.UNDOES),
        tool("list_agent_tasks", "List the tasks that a judge scores.", "browsing:list_all", family="agent_task"),
        tool("get_agent_task", "Give a task's prompt, rubric and spec.", "browsing:show"),
        op(
            "import-package",
            "Take in a package's knowledge.",
            "importing:import_package",
            "import_package",
            writes | Effect.UNDOES,
        ),
        op("hermes inspect", "List a Hermes agent's skills.", "hermes:inspect", ""),
        op("hermes export-skill", "Teach Hermes to use autoctx.", "hermes:export_skill", "", writes),
    ]


@hookimpl
def scenario_kinds() -> list[Offer]:
    return [
        Offer("game", "A strategy of numbers, scored by a formula.", f"{__name__}.tournaments:GameArena"),
        Offer("agent_task", "One answer, scored by a judge.", f"{__name__}.tasks:TaskArena"),
        Offer("world", "Actions in an environment with hidden state.", f"{__name__}.episodes:WorldArena"),
    ]


@hookimpl
def scenario_sources() -> list[Offer]:
    return [Offer("catalogue", "The saved scenarios, and those that are shipped.", f"{__name__}.catalogue:find")]


@hookimpl
def couriers() -> list[Offer]:
    kinds = {"improve": "Scenario", "benchmark": "Run"}
    return [Offer(name, "With its scenario.", f"autocontext.evolve:{kind}Courier") for name, kind in kinds.items()]
