"""Turns a context and an input into messages. The search and the deployed bundle both use this, and only this.

What is the same for every input comes first, so that providers can cache it.
"""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import attrs

from autocontext.context import Context, Item
from autocontext.conversation import turns_of
from autocontext.knowledge.prompts import INSTRUCTION
from autocontext.knowledge.template import fill, unplaced
from autocontext.models import Message, Turn
from autocontext.records import Json, closed_object
from autocontext.retrieval import Index, MeaningIndex, index_of
from autocontext.scenario import input_key, input_text
from autocontext.text import without_thinking

NEAREST_EXAMPLES = "nearest_examples"
"""Parameter: how many retrieved examples each input is shown."""
NEAREST_BY = "nearest_by"
"""Parameter: the embedding model that finds them. Without one, they are found by their words."""
CONVERSATION = "conversation"
"""Parameter: the input that holds a conversation to continue."""
CHOICES = "choices"
"""Parameter: the labels that the reply is constrained to, as `{"answer": LABEL}`."""
OUTPUT_SCHEMA = "output_schema"
"""Parameter: a JSON Schema that the reply is constrained to."""
TRAINED = "trained_model"
"""Parameter: the model that was trained to need no more than this context. It is no use to any other."""
NEAREST_LESSONS = 3


@attrs.frozen
class _Pool:
    items: list[Item]
    embedding_model: str = ""

    def nearest(self, inputs: Mapping[str, str], count: int, *, pad: bool = False, own: str = "") -> list[Item]:
        """The most alike first. An example is never shown for its own input, in a search or after it."""
        if not (self.items and count):
            return []
        positions = self._index.search(" ".join(inputs.values()), count + 1)
        if pad:
            # Unrelated examples still show the form of an answer.
            positions += range(min(count + 1, len(self.items)))
        own = own or input_key(inputs)
        found = (self.items[position] for position in dict.fromkeys(positions))
        return [item for item in found if input_key(item.inputs) != own][:count]

    @cached_property
    def _index(self) -> Index | MeaningIndex:
        texts = ([*item.inputs.values(), *([item.text] if item.kind == "lesson" else [])] for item in self.items)
        return index_of(map(" ".join, texts), self.embedding_model)


@attrs.frozen
class Renderer:
    context: Context

    def messages(self, inputs: Mapping[str, str], own: str = "") -> tuple[Message, ...]:
        """`own` is the key of the row being answered, where `inputs` are only its conversation so far."""
        (opening, closing), chat = self._frame, self.conversation
        if chat:
            # Examples go into the instruction: as turns, they would pass for part of the conversation.
            instruction, examples = self._as_text(inputs, own), []
            *earlier, latest = turns_of(inputs[chat])
            inputs = {**inputs, chat: latest.content}
        else:
            instruction, examples = self._instruction_for(inputs), self._examples_for(inputs)
            earlier = []
        turns = [Message(item.role, instruction if item.id == INSTRUCTION else _said(item, inputs)) for item in opening]
        for example in examples:
            turns += [self._question(closing, example.inputs), Message("assistant", self._shown(example.text))]
        return joined([*turns, *earlier, self._question(closing, inputs)])

    def components(self, inputs: Mapping[str, str]) -> dict[str, str]:
        """For a program, each component as one text."""
        return {name: part._as_text(inputs) for name, part in self.parts.items()}

    @cached_property
    def conversation(self) -> str:
        return str(self.context.parameter(CONVERSATION) or "")

    @cached_property
    def parts(self) -> dict[str, Self]:
        """Each component as a context of its own."""
        instructions = self.context.instructions
        additions = [item for item in self.context.items if item.kind != "instruction"]
        first = next(iter(instructions), "")
        return {
            name: type(self)(
                Context(
                    (
                        Item(INSTRUCTION, "instruction", instruction.text),
                        *(item for item in additions if (item.component or first) == name),
                    )
                )
            )
            for name, instruction in instructions.items()
        }

    @cached_property
    def schema(self) -> Json | None:
        if choices := self.context.parameter(CHOICES):
            return closed_object({"answer": {"type": "string", "enum": choices}})
        schema: Json | None = self.context.parameter(OUTPUT_SCHEMA)
        return schema

    def answer(self, reply: str) -> str:
        """The answer in a model's reply."""
        reply = without_thinking(reply)
        if self._choosing:
            try:
                return str(json.loads(reply)["answer"])
            except ValueError, LookupError, TypeError, RecursionError:
                pass
        return reply

    def instruction(self, retrieved_lessons: Sequence[Item] = ()) -> str:
        """The instruction, followed by what the search has added to it."""
        lessons = "".join(f"\n- {lesson.text}" for lesson in retrieved_lessons)
        return "\n\n".join(filter(None, (self._standing_instruction, lessons and f"For this input:{lessons}")))

    @cached_property
    def _standing_instruction(self) -> str:
        lessons = "".join(f"\n- {lesson.text}" for lesson in self.context.of("lesson"))
        examples = self._listed(self.context.of("example"))
        parts = (
            self.context.text(INSTRUCTION),
            lessons and f"Guidelines:{lessons}",
            examples and f"Examples:{examples}",
            'Reply in JSON, as {"answer": "..."}.' if self._choosing else "",
        )
        return "\n\n".join(filter(None, parts))

    @cached_property
    def _frame(self) -> tuple[list[Item], Item | None]:
        """The messages before the examples, and the user's template that closes the conversation, if any."""
        said = [item for item in self.context.items if item.kind in ("instruction", "template")]
        if said and said[-1].kind == "template" and said[-1].role == "user":
            return said[:-1], said[-1]
        return said, None

    def _instruction_for(self, inputs: Mapping[str, str]) -> str:
        return self.instruction(self._lessons.nearest(inputs, NEAREST_LESSONS))

    def _examples_for(self, inputs: Mapping[str, str], own: str = "") -> list[Item]:
        """The most alike last, next to the input."""
        return self._examples.nearest(inputs, self._nearest_count, pad=True, own=own)[::-1]

    def _as_text(self, inputs: Mapping[str, str], own: str = "") -> str:
        instruction, examples = self._instruction_for(inputs), self._listed(self._examples_for(inputs, own))
        return f"{instruction}\n\nSimilar examples:{examples}" if examples else instruction

    def _listed(self, examples: Sequence[Item]) -> str:
        """Named as the chat's own speakers, and closed, or a small model does not take them for a pattern."""
        listed = "".join(f"\n\nUser: {input_text(e.inputs)}\nAssistant: {self._shown(e.text)}" for e in examples)
        return listed and f"{listed}\n\nAnswer the next message in the same way."

    def _question(self, template: Item | None, inputs: Mapping[str, str]) -> Message:
        missing = unplaced(self._templates, inputs)
        if not template and not missing:
            missing = list(inputs)
        rest = input_text(inputs) if len(missing) == len(inputs) else "\n".join(f"{c}: {inputs[c]}" for c in missing)
        return Message("user", "\n\n".join(filter(None, (fill(template.text, inputs) if template else "", rest))))

    def _shown(self, answer: str) -> str:
        return json.dumps({"answer": answer}, ensure_ascii=False) if self._choosing else answer

    @cached_property
    def _templates(self) -> list[str]:
        return [item.text for item in self.context.of("template")]

    @cached_property
    def _choosing(self) -> bool:
        return bool(self.context.parameter(CHOICES))

    @cached_property
    def _nearest_count(self) -> int:
        return int(self.context.parameter(NEAREST_EXAMPLES) or 0)

    @cached_property
    def _examples(self) -> _Pool:
        return _Pool(self.context.of("example", retrieved=True), str(self.context.parameter(NEAREST_BY) or ""))

    @cached_property
    def _lessons(self) -> _Pool:
        return _Pool(self.context.of("lesson", retrieved=True))


def _said(item: Item, inputs: Mapping[str, str]) -> str:
    return fill(item.text, inputs) if item.kind == "template" else item.text


def joined(turns: Sequence[Message | Turn]) -> tuple[Message, ...]:
    """Drop empty turns, and join those that one speaker says in a row."""
    merged: list[Message] = []
    for turn in turns:
        if merged and turn.content and merged[-1].role == turn.role:
            merged[-1] = Message(turn.role, f"{merged[-1].content}\n\n{turn.content}")
        elif turn.content:
            merged.append(Message(turn.role, turn.content))
    return tuple(merged)
