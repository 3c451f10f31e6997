"""Keeps a change to a repository only if a measure improves."""

from autocontext import Effect, Offer, Op, hookimpl


@hookimpl
def operations() -> list[Op]:
    ops, hosts, writes = f"{__name__}.ops", f"{__name__}.hosts", Effect.WRITES
    runs = writes | Effect.EXECUTES
    return [
        Op("experiment init", "Say what is to be measured.", f"{ops}:init", writes, "init_experiment"),
        Op("experiment run", "Measure the files as they are.", f"{ops}:run", runs, "run_experiment"),
        Op("experiment log", "Keep or discard the change.", f"{ops}:log", runs, "log_experiment"),
        Op("experiment dashboard", "Show every result.", f"{__name__}.dashboard:show", tool="show_dashboard"),
        Op(
            "experiment loop",
            "Have a model do all that.",
            f"{__name__}.loop:loop",
            runs | Effect.SPENDS,
            local_only=True,
        ),
        Op("experiment install-hooks", "Add its hooks to Codex's.", f"{hosts}:install", writes, local_only=True),
        Op("experiment uninstall-hooks", "Take them out.", f"{hosts}:uninstall", writes, local_only=True),
    ]


@hookimpl
def commands() -> list[Offer]:
    return [Offer("experiment hook", "Answer a coding agent's hook.", f"{__name__}.hosts:hook")]
