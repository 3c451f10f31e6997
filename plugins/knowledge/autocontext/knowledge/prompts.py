"""Turns a user's prompt into a context that renders exactly as they wrote it."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import attrs

from autocontext.context import Context, Item
from autocontext.errors import InputError
from autocontext.files import read_text
from autocontext.knowledge.template import ONLY_INPUT, escaped, fill, placeholders
from autocontext.models import Turn
from autocontext.records import structure
from autocontext.redaction import without_secrets
from autocontext.text import column_key

INSTRUCTION = "instruction"
"""The id of the item that a search may rewrite, and after which its lessons go."""
MAX_PROMPT_BYTES = 2_000_000


def component_context(texts: Mapping[str, str]) -> Context:
    """A program's named texts. They are opaque: any placeholders in them are the program's to fill."""
    return Context(
        tuple(
            Item(
                f"{INSTRUCTION}-{name}" if number else INSTRUCTION, "instruction", without_secrets(text), component=name
            )
            for number, (name, text) in enumerate(texts.items())
        )
    )


@attrs.frozen
class _Chat:
    messages: tuple[Turn, ...]


@attrs.frozen
class Prompt:
    messages: tuple[Turn, ...]
    chat: bool = False

    @classmethod
    def read(cls, path: Path) -> Prompt:
        return cls.parse(read_text(path, MAX_PROMPT_BYTES), str(path))

    @classmethod
    def parse(cls, text: str, source: str = "The prompt") -> Prompt:
        """Plain text, or chat messages as JSON."""
        text = without_secrets(text.strip())
        if not text:
            raise InputError(f"{source} is empty.")
        opening = "".join(text[:200].split())
        if not (source.lower().endswith(".json") or opening.startswith(('[{"role"', '[{"content"', '{"messages"'))):
            return cls((Turn("system", text),))
        try:
            found = json.loads(text)
            chat = structure({"messages": found.get("messages") if isinstance(found, dict) else found}, _Chat)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f'{source} should be a JSON list like [{{"role": "system", "content": "..."}}], '
                f"with the roles system, user and assistant: {error}"
            ) from error
        if not chat.messages:
            raise InputError(f"{source} has no messages.")
        return cls(chat.messages, chat=True)

    @classmethod
    def literal(cls, text: str) -> Prompt:
        """A system message in which nothing is a placeholder."""
        return cls((Turn("system", escaped(text)),))

    def columns_used(self, columns: Sequence[str]) -> list[str]:
        """The columns that placeholders name."""
        named = {column_key(name) for name in self._names(columns)}
        return [column for column in columns if column_key(column) in named]

    def context(self, inputs: Sequence[str]) -> Context:
        known = {*map(column_key, inputs), *([ONLY_INPUT] if len(inputs) == 1 else [])}
        for name in self._names(inputs):
            if column_key(name) not in known:
                raise InputError(
                    f"The prompt has a placeholder {{{name}}}, but the input columns are: {', '.join(inputs)}. "
                    f"Rename it, or write \\{{{name}}} if it is plain text."
                )
        items = [
            Item(f"message-{number}", "template", message.content, message.role)
            if any(placeholders(message.content, inputs))
            else Item(f"message-{number}", "instruction", fill(message.content, {}), message.role)
            for number, message in enumerate(self.messages, 1)
        ]
        first, *rest = items
        if first.kind == "instruction" and first.role == "system":
            return Context((attrs.evolve(first, id=INSTRUCTION), *rest))
        if first.kind == "template" and (not self.chat or first.role == "system" or not rest):
            role = first.role if self.chat else "user"
            # The paragraphs before the first placeholder are the instruction. Rendering joins them up again.
            _, position = next(placeholders(first.text, inputs))
            head = first.text[:position].rpartition("\n\n")[0]
            tail = first.text[len(head) + 2 :] if head else first.text
            opening = (Item(INSTRUCTION, "instruction", fill(head, {}), role), Item("template", "template", tail, role))
            return Context((*opening, *rest))
        return Context((Item(INSTRUCTION, "instruction", ""), *items))

    def _names(self, columns: Collection[str]) -> list[str]:
        return [name for message in self.messages for name, _ in placeholders(message.content, columns)]
