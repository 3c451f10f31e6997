"""The parameters of a search."""

from pathlib import Path

import attrs

from autocontext.calls import BatchOptions
from autocontext.evolve.rules import Rules
from autocontext.operations import param


@attrs.frozen(kw_only=True)
class SearchOptions(BatchOptions):
    iterations: int | None = param(
        "Generations to run. If not given, until a plateau.",
        None,
        flags=("--iterations", "--generations", "--gens"),
        minimum=1,
    )
    sandbox: str = param("Work on this trial copy of the scenario's knowledge.", "", metavar="ID")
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
    app: str = param(
        "An unchanged app's command, whose prompts are improved on their way to the model.",
        "",
        metavar="COMMAND",
        local_only=True,
    )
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
    group_column: str = param("A column that marks related rows, which are never split up.", "", metavar="C")
    class_column: str = param("A column to break results down by. If not given, the labels.", "", metavar="C")
    repeats: int = param("Times to judge each answer or, with no judge, to run each row.", 1, minimum=1, maximum=20)
    locks: tuple[str, ...] = param(
        "What may not change: `instruction`, a component, a lesson's id, or a passage of the prompt. Repeatable.",
        (),
        flags=("--lock",),
    )
    must_pass: Path | None = param("Rows that a context must all pass to be promoted.", None)
    pass_mark: float = param("The score at which such a row passes.", 1.0, minimum=0, maximum=1, metavar="SCORE")
    max_class_drop: float | None = param(
        "Veto a promotion if any class falls by more than this.", None, minimum=0, maximum=100, metavar="POINTS"
    )
    max_context_tokens: int | None = param("Ceiling on the context's size, without the input.", None, minimum=1)
    max_case_cost: float | None = param("Ceiling on the mean cost of one case.", None, minimum=0, metavar="USD")
    max_case_seconds: float | None = param("Ceiling on the mean time of one case.", None, minimum=0, metavar="S")

    @property
    def rules(self) -> Rules:
        return Rules(**{field.name: getattr(self, field.name) for field in attrs.fields(Rules)})
