"""One file that holds a context and what is known about it. It needs no store."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import attrs

from autocontext.context import Context, Edit, Item
from autocontext.conversation import parse, spell
from autocontext.errors import InputError
from autocontext.files import read_text
from autocontext.knowledge.originals import Original
from autocontext.knowledge.rendering import NEAREST_BY, Renderer
from autocontext.models import Turn, plain
from autocontext.records import Json, digest, structure
from autocontext.scenario import CalibrationExample
from autocontext.text import as_cell, column_key

FORMAT = "autoctx-bundle"
VERSION = 1
Input = str | Mapping[str, object] | list[Json]


@attrs.frozen
class Task:
    """What a context is for, and how it is scored."""

    name: str
    goal: str
    input_columns: tuple[str, ...]
    expected_column: str | None
    scorer: str
    rubric: str = ""
    synthetic: bool = False
    """Whether a model drafted the cases."""
    program: str = ""
    command: str = ""
    """With `program`, the user's own agent: a function, or a command line. Without either, a model is prompted."""
    replaced_system: str = ""
    """The hash of the system message that its application sends, whose place the context takes."""
    kind: str = ""
    spec: str = ""
    """For a scenario that is not a file of cases: its kind, and all that defines it, as JSON."""
    app: str = ""
    originals: tuple[Original, ...] = ()
    """For an unchanged application: its command line, and what it was found to send."""

    @property
    def has_program(self) -> bool:
        return bool(self.program or self.command or self.app)


@attrs.frozen
class Evidence:
    """The measurement that a bundle carries."""

    run_id: str
    fingerprint: str
    """Of the bundle as it was measured."""
    promoted: bool
    sealed: bool
    """Whether the rows were ones that no search had seen."""
    provider: str
    model: str
    rows: int
    score: float
    variance: float
    preset: str = ""
    moved: bool = False
    """Whether the provider was reached at another address than its own. The address is not for sharing."""
    effort: str = ""
    judge: str = ""
    """As `provider/model`, if there was one."""
    calibration: tuple[CalibrationExample, ...] = ()
    """The scored examples that set the judge's scale."""


@attrs.frozen
class Bundle:
    task: Task
    max_tokens: int
    evidence: Evidence | None
    items: tuple[Item, ...] = attrs.field(repr=lambda items: f"<{len(items)}>")

    def messages(self, input: Input) -> list[dict[str, str]]:
        """The chat messages for one input: its text, a conversation so far, or a value for each input column."""
        if self.context.instructions:
            raise InputError(f"{self.task.name} was measured through a program. Give that `components(input)`.")
        return plain(self.renderer.messages(self.inputs(input)))

    def components(self, input: Input) -> dict[str, str]:
        """The named texts that a program is given for one input."""
        if not self.context.instructions:
            raise InputError(f"{self.task.name} was measured as a prompt. Send a model `messages(input)`.")
        return self.renderer.components(self.inputs(input))

    @property
    def schema(self) -> Json | None:
        """The JSON Schema to constrain the reply with, if it was measured with one."""
        return self.renderer.schema

    def answer(self, reply: str) -> str:
        """The answer in the model's reply, as it was scored."""
        return self.renderer.answer(reply)

    @property
    def model(self) -> str | None:
        """The model that it was measured on."""
        return self.evidence.model if self.evidence else None

    @property
    def proven(self) -> bool:
        """Whether exactly this context won on sealed rows."""
        return self.evidence is not None and self.evidence.promoted and self.evidence.fingerprint == self.fingerprint

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that changes a request."""
        return digest([self.context.hash, self.max_tokens, list(self.task.input_columns)])

    @cached_property
    def context(self) -> Context:
        return Context(self.items)

    @cached_property
    def renderer(self) -> Renderer:
        return Renderer(self.context)

    def inputs(self, given: Input) -> dict[str, str]:
        columns, chat = self.task.input_columns, self.renderer.conversation
        if isinstance(given, str) or (chat and isinstance(given, list)):
            if len(columns) > 1:
                raise InputError(f"{self.task.name} takes several inputs. Give an object with: {', '.join(columns)}.")
            given = {columns[0]: given}
        if not isinstance(given, Mapping):
            raise InputError(f"An input is text, or a dict by column name, not {type(given).__name__}.")
        values = {column_key(name): value for name, value in given.items()}
        if missing := [column for column in columns if column_key(column) not in values]:
            raise InputError(f"{self.task.name} needs a value for: {', '.join(missing)}.")
        return {column: (self._chat if column == chat else as_cell)(values[column_key(column)]) for column in columns}

    def dumps(self) -> str:
        def worth_writing(field: attrs.Attribute[object], value: object) -> bool:
            return value != {} and (field.default is attrs.NOTHING or value != field.default)

        body = attrs.asdict(self, filter=worth_writing)
        heading = {"format": FORMAT, "version": VERSION, "proven": self.proven}
        return json.dumps(heading | body, indent=2, ensure_ascii=False) + "\n"

    @classmethod
    def loads(cls, text: str, source: str = "The bundle") -> Bundle:
        try:
            found = json.loads(text)
            if not isinstance(found, dict) or found.pop("format", None) != FORMAT:
                raise ValueError("write one with `autoctx export RUN --format bundle`")
            if found.pop("version", None) != VERSION:
                raise ValueError(f"this autoctx reads version {VERSION}; upgrade it")
            found.pop("proven", None)
            bundle = structure(found, cls)
            # By words, so that merely looking at a bundle loads no embedding model.
            by_words = Renderer(bundle.context.edited(Edit("", remove=(NEAREST_BY,))))
            by_words.messages(dict.fromkeys(bundle.task.input_columns, "a trial, to find damage now"))
            bundle.answer(json.dumps(bundle.schema))
        except (ValueError, TypeError, LookupError, RecursionError) as error:
            raise InputError(f"{source} is not a usable bundle: {error}.") from error
        return bundle

    @classmethod
    def read(cls, path: Path) -> Bundle:
        return cls.loads(read_text(path), str(path))

    def _chat(self, value: object) -> str:
        """Text is one message from the user, whatever it looks like, or it could speak for the system."""
        try:
            turns = parse(as_cell(value)) if isinstance(value, list) else [Turn("user", as_cell(value))]
        except ValueError as error:
            raise InputError(f"The conversation cannot be used: {error}.") from error
        if turns[-1].role != "user":
            raise InputError("A conversation must end with the user's message.")
        replaced = turns[0].role == "system" and digest(turns[0].content) == self.task.replaced_system
        return spell(turns[replaced:])
