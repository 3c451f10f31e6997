"""A run's report as one self-contained HTML page."""

import difflib
from collections import Counter
from collections.abc import Sequence

import attrs
import jinja2

from autocontext.context import Context
from autocontext.evolve.evaluation import Outcome
from autocontext.evolve.generation import Generation
from autocontext.evolve.report import Report
from autocontext.knowledge import playbook
from autocontext.scenario import Case, input_text
from autocontext.text import clip, normalise

MOST_CASES = 50
MOST_LABELS = 30
OTHER = "(other)"


@attrs.frozen
class Row:
    """One sealed row, before and after."""

    case: Case
    before: Outcome
    after: Outcome

    @property
    def gain(self) -> float:
        return (self.after.score or 0) - (self.before.score or 0)


def html_report(
    report: Report,
    history: Sequence[Generation],
    contexts: tuple[Context, Context],
    rows: Sequence[Row],
    labels: Sequence[str],
) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("autocontext.evolve", ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters.update(clip=clip, input_text=input_text, percent="{:.0%}".format)
    before, after = (playbook(context).splitlines() for context in contexts)
    ranked = sorted(rows, key=lambda row: -abs(row.gain))
    return templates.get_template("page.html").render(
        report=report,
        history=history,
        diff=list(difflib.unified_diff(before, after, n=len(before) + len(after), lineterm=""))[3:],
        changed={"Fixed": [row for row in ranked if row.gain > 0], "Broken": [row for row in ranked if row.gain < 0]},
        most_cases=MOST_CASES,
        labels=labels,
        other=OTHER,
        confusion=_confusion(rows, labels) if rows and 0 < len(labels) <= MOST_LABELS else {},
    )


def _confusion(rows: Sequence[Row], labels: Sequence[str]) -> dict[str, Counter[tuple[str, str]]]:
    known = {normalise(label): label for label in labels}

    def label(text: str | None) -> str:
        return known.get(normalise(text or ""), OTHER)

    return {
        "Before": Counter((label(row.case.expected), label(row.before.output)) for row in rows),
        "After": Counter((label(row.case.expected), label(row.after.output)) for row in rows),
    }
