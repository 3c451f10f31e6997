"""The parameters of a search."""

from pathlib import Path

import attrs

from autocontext.calls import BatchOptions
from autocontext.operations import param


@attrs.frozen(kw_only=True)
class SearchOptions(BatchOptions):
    iterations: int | None = param("Generations to run. If not given, until progress stalls.", None, minimum=1)
    seed: int | None = param("Seeds the search, not the split. If not given, the count of earlier runs.", None)
    run_id: str = param("An id for this run, in place of a random one.", "", metavar="ID")
    dry_run: bool = param("Show the plan and stop, without calling a model.", False)


@attrs.frozen(kw_only=True)
class Solve(SearchOptions):
    goal: str = param("What the model should do. It is the prompt too, unless one is given.", positional=True)
    data: Path | None = param("Examples, as CSV, TSV, JSON, JSONL or xlsx. If not given, a model drafts some.", None)
    prompt: Path | None = param("The prompt to start from: text, a {column} template or JSON messages.", None)
    prompt_text: str = param("The same, given directly.", "")
    program: str = param("Your own agent, as a function of (context, case).", "", metavar="MODULE:FN")
    command: str = param("Your own agent, as a command that reads and prints JSON.", "", local_only=True)
    components: tuple[str, ...] = param(
        "A named text that your agent is given, to be improved. Repeatable.",
        (),
        flags=("--component",),
        metavar="NAME=FILE",
    )
    name: str = param("The scenario's name. If not given, the goal's first words.", "", metavar="NAME")
    sealed: Path | None = param("Rows for the proof. If not given, 40% of the data.", None)
    scorer: str = param(
        "exact, contains, number, json, f1, regex, judge or module:function. If not given, one is chosen.",
        "",
        metavar="NAME",
    )
    rubric: str = param("What a good answer is like, for the judge scorer.", "")
    input_columns: tuple[str, ...] = param("An input column. Repeatable.", (), flags=("--input-column",), metavar="C")
    expected_column: str = param("The column of right answers.", "", metavar="C")
    static: bool = param("Keep to contexts that can be pasted as one prompt.", False)
