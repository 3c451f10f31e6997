"""The tree of contexts that a search has raced. It says where to go back to, and when to stop."""

from collections.abc import Iterable, Iterator
from typing import Literal

import attrs

from autocontext.context import Context, Edit
from autocontext.evolve.expense import Expense, context_tokens
from autocontext.evolve.generation import Generation

STAGNANT_AFTER = 5
PLATEAU_AFTER = 12
"""With `STAGNANT_AFTER`, in generations since a clear win."""
CYCLE_VISITS = 3


@attrs.define(eq=False)
class Node:
    number: int
    """Of the generation that made it, or 0."""
    parent: Node | None = None
    edits: tuple[Edit, ...] = ()
    expense: Expense = attrs.Factory(Expense)
    visits: int = 0
    """How often it has become the incumbent."""
    setbacks: int = 0
    """Generations from it since the last that won."""
    vetoed: bool = False
    rows: int = 0
    _total: float = 0.0

    @property
    def score(self) -> float | None:
        """Over all its races. Their rows differ, so this is a rough guide."""
        return self._total / self.rows if self.rows else None

    @property
    def stagnant(self) -> bool:
        return self.setbacks >= STAGNANT_AFTER

    def ancestry(self) -> list[Node]:
        """From the root to itself."""
        line = [self]
        while parent := line[-1].parent:
            line.append(parent)
        return line[::-1]

    def raced(self, score: float, rows: int, expense: Expense) -> None:
        if rows:
            self._total, self.rows, self.expense = self._total + score * rows, self.rows + rows, expense


class Lineage:
    def __init__(self, start: Context, history: Iterable[Generation] = ()) -> None:
        self.start = start
        self.tip = Node(0, visits=1)
        """The incumbent."""
        self.nodes = {start.hash: self.tip}
        self.since_clear_win = 0
        for generation in history:
            self.add(generation)

    def add(self, generation: Generation) -> None:
        parent = self.tip
        parent.raced(generation.parent_score, generation.pairs, generation.parent_expense)
        parent.setbacks = 0 if generation.adopted and generation.child not in self.nodes else parent.setbacks + 1
        self.since_clear_win = 0 if generation.won_clearly else self.since_clear_win + 1
        if generation.child:
            child = self.nodes.setdefault(generation.child, Node(generation.number, parent, generation.edits))
            child.raced(generation.score, generation.pairs, generation.expense)
            child.vetoed = generation.decision == "vetoed"
            if generation.adopted:
                self.tip = child
                child.visits += 1

    def context_of(self, node: Node) -> Context:
        return self.start.edited(*(edit for step in node.ancestry() for edit in step.edits))

    def abandoned_edits(self) -> list[Edit]:
        trunk = set(self.tip.ancestry())
        return [edit for node in self.nodes.values() if node.visits and node not in trunk for edit in node.edits]

    def better_parents(self) -> Iterator[Node]:
        """Once the incumbent is stagnant: contexts that have led before, scored higher, and are not stagnant too."""
        if self.tip.stagnant:
            fresh = (node for node in self.nodes.values() if node.visits and not node.stagnant)
            higher = (node for node in fresh if (node.score or 0) >= (self.tip.score or 0))
            yield from sorted(higher, key=lambda node: -(node.score or 0))

    @property
    def convergence(self) -> Literal["", "cycle", "plateau"]:
        return (
            "cycle" if self.tip.visits >= CYCLE_VISITS else "plateau" if self.since_clear_win >= PLATEAU_AFTER else ""
        )

    def frontier(self) -> list[Node]:
        """The contexts that no cheaper one outscored, cheapest first. A vetoed one outscores none."""
        raced = [node for node in self.nodes.values() if node.rows]
        best, bar = [], -1.0
        for node in sorted(raced, key=lambda node: (self._price(node), -(node.score or 0))):
            if (node.score or 0) > bar:
                best.append(node)
                bar = bar if node.vetoed else node.score or 0
        return best

    def _price(self, node: Node) -> tuple[float, float]:
        return node.expense.cost_usd or 0, node.expense.tokens_in or context_tokens(self.context_of(node))
