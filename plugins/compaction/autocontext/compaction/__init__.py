"""Cuts text to a token budget, without a model."""

from typing import TYPE_CHECKING

from autocontext import Op, hookimpl, lazy_exports

if TYPE_CHECKING:
    from autocontext.compaction.api import *
else:
    __getattr__ = lazy_exports("autocontext.compaction.api")


@hookimpl
def operations() -> list[Op]:
    ops = f"{__name__}.ops"
    return [
        Op("compress", "Cut a text to a budget, and say what was lost.", f"{ops}:compress_text", tool="compress_text"),
        Op(
            "context-selection",
            "Show what a run's prompts kept, and why.",
            f"{ops}:context_selection",
            tool="get_context_selection",
        ),
    ]
