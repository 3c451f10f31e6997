"""`compress` and `context-selection`."""

import re
from pathlib import Path

import attrs

from autocontext.compaction.components import Part
from autocontext.compaction.fidelity import Fidelity
from autocontext.compaction.ledger import Ledger
from autocontext.compaction.selection import MOST_BYTES, select
from autocontext.errors import InputError
from autocontext.files import read_text
from autocontext.operations import Call, Result, param, parameters
from autocontext.records import Json
from autocontext.text import BYTES_PER_TOKEN, aligned, byte_size, count, estimate_tokens, printable


@attrs.frozen(kw_only=True)
class Compress:
    input: Path | None = param("The file.", None, local_only=True)
    text: str = param("Or the text itself.", "")
    ratio: float | None = param("The share of its size to keep.", None, minimum=0, maximum=1, metavar="R")
    budget: int | None = param("Or the tokens to keep, at 4 bytes each.", None, minimum=1)
    query: str = param("Favour what bears on this.", "")


@attrs.frozen
class Compressed(Result):
    text: str
    tokens_before: int
    tokens_after: int
    lost: Fidelity

    def render(self) -> str:
        return self.text


@attrs.frozen
class Which:
    run_id: str = param("The run.", metavar="ID")


@attrs.frozen
class Prompt:
    generation: int
    stage: str
    parts: tuple[Part, ...]


@attrs.frozen
class Selections(Result):
    run_id: str
    prompts: tuple[Prompt, ...]
    cache_hits: int
    compactions: tuple[Json, ...]
    """The ledger's entries."""

    def render(self) -> str:
        rows = [
            (
                str(prompt.generation),
                prompt.stage,
                part.name,
                f"{part.tokens_before:,} -> {part.tokens_after:,}",
                part.reason,
            )
            for prompt in self.prompts
            for part in prompt.parts
        ]
        table = aligned([("GEN", "FOR", "PART", "TOKENS", "WHY"), *rows]) if rows else "No prompt was put together."
        return f"{table}\n\n{count(len(self.compactions), 'compaction')}; {count(self.cache_hits, 'cache hit')}."


async def compress_text(params: Compress, call: Call) -> Compressed:
    """Keeps whole sentences, in order, with their headings. No model is called."""
    if bool(params.input) == bool(params.text) or (params.ratio is None) == (params.budget is None):
        raise InputError("Give either --input FILE or --text, and either --ratio or --budget.")
    # As it will be printed, and with a byte left for the line feed that ends it.
    text = printable(read_text(params.input, MOST_BYTES) if params.input else params.text)
    room = (params.budget or 0) * BYTES_PER_TOKEN or int((params.ratio or 0) * byte_size(text))
    chosen = select(text.removesuffix("\n"), max(room - 1, 0), params.query)
    result = Compressed(
        chosen.text, estimate_tokens(text), estimate_tokens(chosen.text), Fidelity.of(chosen.dropped, chosen.text)
    )
    for line in (f"Kept {result.tokens_after:,} of {count(result.tokens_before, 'token')}.", *result.lost.lines()):
        call.listener.say(line)
    return result


async def context_selection(params: Which, call: Call) -> Selections:
    """For each prompt that a model was given to write an edit: its parts, their caps, and what was dropped."""
    folder = call.app.runs_folder / params.run_id
    if not (re.fullmatch(r"\w[\w.-]*", params.run_id) and folder.is_dir()):
        raise InputError(f"There is no run {params.run_id!r} with files in {call.app.runs_folder}.")
    ledger = Ledger(folder)
    prompts = tuple(parameters(found, Prompt) for found in ledger.selections())
    hits = sum(part.cached for prompt in prompts for part in prompt.parts)
    return Selections(params.run_id, prompts, hits, tuple(ledger.entries(None)))
