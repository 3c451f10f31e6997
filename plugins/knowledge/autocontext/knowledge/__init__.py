"""What outlives a run: bundles, playbooks, feedback and the archive."""

from typing import TYPE_CHECKING

from autocontext import Effect, Op, hookimpl, lazy_exports

if TYPE_CHECKING:
    from autocontext.knowledge.api import *
else:
    __getattr__ = lazy_exports("autocontext.knowledge.api")


@hookimpl
def operations() -> list[Op]:
    ops, writes = f"{__name__}.ops", Effect.WRITES
    return [
        Op("playbook show", "Show what a scenario has learned.", f"{ops}:show", tool="get_playbook"),
        Op("playbook versions", "List its versions.", f"{ops}:versions", tool="list_playbook_versions"),
        Op("playbook diff", "Compare two of them.", f"{ops}:diff", tool="diff_playbook"),
        Op("playbook adopt", "Make your edit active, unproven.", f"{ops}:adopt", writes, local_only=True),
        Op("playbook rollback", "Go back to an earlier version.", f"{ops}:rollback", writes, local_only=True),
        Op("hints show", "Show the advice that a search is given.", f"{ops}:hints", tool="read_hints"),
        Op("hints add", "Add to it.", f"{ops}:add_hint", writes, "add_hint"),
        Op(
            "feedback add",
            "Score or comment on an output.",
            f"{ops}:add_feedback",
            writes,
            "record_feedback",
            family="feedback",
        ),
        Op(
            "feedback list",
            "List a scenario's feedback.",
            f"{ops}:list_feedback",
            tool="get_feedback",
            family="feedback",
        ),
        Op(
            "archive",
            "Search the contexts that have led a run.",
            f"{ops}:archive",
            tool="search_strategies",
            family="export",
        ),
        Op("read_tools", "Give the active descriptions of an agent's tools.", f"{ops}:tools", command=False),
    ]
