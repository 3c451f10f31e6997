"""What gets improved: ordered items with stable ids."""

import json
from functools import cached_property
from itertools import takewhile
from typing import Any, Literal

import attrs

from autocontext.models import Speaker
from autocontext.records import digest

Kind = Literal["instruction", "template", "lesson", "example", "parameter"]


@attrs.frozen
class Item:
    id: str
    kind: Kind
    text: str
    """An example's answer; a parameter's value, as JSON."""
    role: Speaker = "system"
    """Who says an instruction or template."""
    inputs: dict[str, str] = attrs.Factory(dict)
    """An example's input; for a lesson, the inputs that it was learned from."""
    retrieved: bool = False
    """Shown only for inputs that resemble its own."""
    component: str = ""
    """Which of a program's named texts it belongs to. Without a name, the first."""


@attrs.frozen
class Edit:
    """One change: it removes items, then adds items or rewrites those with the same id."""

    summary: str
    put: tuple[Item, ...] = ()
    remove: tuple[str, ...] = ()


@attrs.frozen
class Context:
    items: tuple[Item, ...] = ()

    @cached_property
    def hash(self) -> str:
        return digest(self)

    def of(self, kind: Kind, *, retrieved: bool = False) -> list[Item]:
        return [item for item in self.items if item.kind == kind and item.retrieved == retrieved]

    @property
    def instructions(self) -> dict[str, Item]:
        """A program's components by name. Empty for a plain prompt."""
        return {item.component: item for item in self.items if item.kind == "instruction" and item.component}

    def text(self, item_id: str) -> str:
        return next((item.text for item in self.items if item.id == item_id), "")

    def parameter(self, name: str) -> Any:
        try:
            return json.loads(self.text(name) or "null")
        except ValueError as error:
            raise ValueError(f"the parameter {name} is not JSON") from error

    def edited(self, *edits: Edit) -> Context:
        items = {item.id: item for item in self.items}
        for edit in edits:
            for item_id in edit.remove:
                items.pop(item_id, None)
            items.update((item.id, item) for item in edit.put)
        return Context(tuple(items.values()))

    def edit_to(self, other: Context, summary: str) -> Edit:
        """The edit that makes this context into `other`, order and all."""
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(self.items, other.items, strict=False))))
        return Edit(summary, other.items[shared:], tuple(item.id for item in self.items[shared:]))
