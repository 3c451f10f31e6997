"""A lineage as people and programs read it."""

from collections import defaultdict
from collections.abc import Iterator

import attrs

from autocontext.evolve.expense import Expense
from autocontext.evolve.lineage import Lineage, Node
from autocontext.operations import Result
from autocontext.text import aligned, one_line

DEEPEST_INDENT = 8


@attrs.frozen
class Branch:
    generation: int
    """The one that made this context, or 0 for the start."""
    parent: int | None
    depth: int
    """How many steps it lies off the way to the best."""
    change: str
    state: str
    score: float | None
    rows: int
    expense: Expense

    @property
    def measure(self) -> str:
        return "" if self.score is None else f"{self.score:.0%} on {self.rows}"


@attrs.frozen
class Tree(Result):
    run_id: str
    best: int
    ancestry: tuple[int, ...]
    stagnant: tuple[int, ...]
    frontier: tuple[int, ...]
    """The contexts that no cheaper one outscored, cheapest first."""
    contexts: tuple[Branch, ...]

    @classmethod
    def of(cls, run_id: str, lineage: Lineage) -> Tree:
        trunk = lineage.tip.ancestry()
        return cls(
            run_id,
            lineage.tip.number,
            tuple(node.number for node in trunk),
            tuple(node.number for node in lineage.nodes.values() if node.stagnant),
            tuple(node.number for node in lineage.frontier()),
            tuple(_branch(node, depth, best=node is lineage.tip) for node, depth in _walk(lineage, trunk)),
        )

    @property
    def efficient(self) -> list[Branch]:
        numbered = {branch.generation: branch for branch in self.contexts}
        return [numbered[number] for number in self.frontier]

    def render(self) -> str:
        rows = (
            ("  " * min(b.depth, DEEPEST_INDENT) + str(b.generation), b.state, b.measure, one_line(b.change, 70))
            for b in self.contexts
        )
        facts = [
            ("Best", f"generation {self.best}" if self.best else "the starting context"),
            ("Ancestry", " > ".join(map(str, self.ancestry))),
            ("Stagnant", ", ".join(map(str, self.stagnant)) or "none"),
            *(
                (
                    "" if place else "Frontier",
                    f"{branch.generation} ({branch.state}): {branch.measure}; {branch.expense}",
                )
                for place, branch in enumerate(self.efficient)
            ),
        ]
        caution = "Scores are from short races on search rows, so they are rough."
        return "\n\n".join([aligned([("GEN", "STATE", "SCORE", "CHANGE"), *rows]), aligned(facts), caution])


def _walk(lineage: Lineage, trunk: list[Node]) -> Iterator[tuple[Node, int]]:
    """Each context of the trunk, followed by the side branches that grew from it."""
    on_trunk, sides = set(trunk), defaultdict(list)
    for node in lineage.nodes.values():
        if node not in on_trunk:
            sides[node.parent].append(node)
    waiting = [(node, 0) for node in reversed(trunk)]
    while waiting:
        node, depth = waiting.pop()
        yield node, depth
        waiting += [(child, depth + 1) for child in reversed(sides[node])]


def _branch(node: Node, depth: int, *, best: bool) -> Branch:
    state = "best" if best else "adopted" if not depth else "abandoned" if node.visits else "rejected"
    more = f" (and {len(node.edits) - 1} more)" if len(node.edits) > 1 else ""
    return Branch(
        node.number,
        node.parent.number if node.parent else None,
        depth,
        node.edits[0].summary + more if node.edits else "The starting context",
        "vetoed" if node.vetoed and not node.visits else state,
        node.score,
        node.rows,
        node.expense,
    )
