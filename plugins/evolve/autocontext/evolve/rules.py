"""What the user will not have a search do, however well it scores."""

from collections.abc import Iterable

import attrs

from autocontext.context import Context, Edit, Item
from autocontext.errors import InputError
from autocontext.evolve.evaluation import Outcome
from autocontext.evolve.expense import Expense, context_tokens
from autocontext.scenario import Case, input_text
from autocontext.text import count, one_line


@attrs.frozen
class Rules:
    locks: tuple[str, ...] = ()
    """Components, items' ids, and passages of text."""
    max_context_tokens: int | None = None
    max_case_cost: float | None = None
    max_case_seconds: float | None = None
    max_class_drop: float | None = None
    """In points."""
    pass_mark: float = 1.0

    def __str__(self) -> str:
        limits = (
            f"{name.replace('_', '-')} {value:g}"
            for name, value in attrs.asdict(self).items()
            if name[:3] == "max" and value is not None
        )
        return "; ".join([*(f"lock {one_line(lock, 40)!r}" for lock in self.locks), *limits])

    def require_locks_in(self, context: Context) -> None:
        for lock in self.locks:
            if not _finds(lock, context):
                names = ", ".join(context.instructions or ["instruction"])
                raise InputError(
                    f"--lock {one_line(lock, 60)!r} is not {names} or a lesson's id, nor a passage of the prompt."
                )

    def broken_by(self, context: Context, prompt: Context) -> str:
        """How a context that grew from `prompt` before these rules were set breaks them, or ""."""
        if self.room(context) < 0:
            return f"it has about {context_tokens(context):,} tokens"
        in_prompt = Rules(tuple(lock for lock in self.locks if _finds(lock, prompt)))
        return in_prompt.forbids(prompt, prompt.edit_to(context, ""))

    def is_locked(self, item: Item) -> bool:
        return item.id in self.locks or (item.component != "" and item.component in self.locks)

    def passages(self, context: Context) -> list[str]:
        names = {name for item in context.items for name in (item.id, item.component)}
        return [lock for lock in self.locks if lock not in names and any(_has(item, lock) for item in context.items)]

    def room(self, context: Context) -> float:
        """The tokens that may still be added."""
        return float("inf") if self.max_context_tokens is None else self.max_context_tokens - context_tokens(context)

    def forbids(self, context: Context, *edits: Edit) -> str:
        """Why these edits may not be tried, or "" if they may."""
        if not (self.locks or self.max_context_tokens):
            return ""
        edited = context.edited(*edits)
        first = next(iter(context.instructions), "")

        def locked(of: Context) -> list[Item]:
            # An item of no component is added to the first.
            placed = ((item, attrs.evolve(item, component=item.component or first)) for item in of.items)
            return [item for item, as_placed in placed if self.is_locked(as_placed)]

        if locked(edited) != locked(context) or set(self.passages(context)) - set(self.passages(edited)):
            return "it changes something locked"
        if self.room(edited) < min(self.room(context), 0):
            return f"it would take the context past {self.max_context_tokens:,} tokens"
        return ""

    def too_dear(self, expense: Expense) -> str:
        if self.max_case_cost is not None and expense.cost_usd is None:
            return "its cost was not reported, so --max-case-cost cannot be kept"
        if self.max_case_cost is not None and (expense.cost_usd or 0) > self.max_case_cost:
            return f"a case costs ${expense.cost_usd:.6f}, and the limit is ${self.max_case_cost:.6f}"
        if self.max_case_seconds is not None and expense.seconds > self.max_case_seconds:
            return f"a case takes {expense.seconds:.3g} s, and the limit is {self.max_case_seconds:g} s"
        return ""

    def passes(self, outcome: Outcome) -> bool:
        return outcome.score is not None and outcome.score >= self.pass_mark

    def unmet(self, musts: Iterable[tuple[Case, Outcome]]) -> str:
        if not (failed := [case for case, outcome in musts if not self.passes(outcome)]):
            return ""
        first = failed[0]
        return (
            f"it fails {count(len(failed), 'must-pass row')} "
            f"(line {first.line}: {one_line(input_text(first.inputs), 60)})"
        )


def _finds(lock: str, context: Context) -> bool:
    return bool(lock.strip()) and any(lock in (item.id, item.component) or _has(item, lock) for item in context.items)


def _has(item: Item, passage: str) -> bool:
    return item.kind != "example" and " ".join(passage.split()) in " ".join(item.text.split())
