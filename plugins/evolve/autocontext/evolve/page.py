"""A run's report as one self-contained HTML page."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import jinja2

from autocontext.context import Context
from autocontext.evolve.generation import Generation
from autocontext.evolve.proof import Pair, fixed_and_broken
from autocontext.evolve.report import Report
from autocontext.evolve.tree import Tree
from autocontext.knowledge import changed_lines
from autocontext.scenario import input_text
from autocontext.text import clip, normalise

MOST_CASES = 50
MOST_LABELS = 30
OTHER = "(other)"


def html_report(
    report: Report,
    history: Sequence[Generation],
    tree: Tree,
    contexts: tuple[Context, Context],
    rows: Sequence[Pair],
    labels: Sequence[str],
) -> str:
    fixed, broken = fixed_and_broken(rows)
    return _template().render(
        report=report,
        history=history,
        tree=tree,
        diff=changed_lines(*contexts),
        changed={"Fixed": fixed, "Broken": broken},
        most_cases=MOST_CASES,
        labels=labels,
        other=OTHER,
        confusion=_confusion(rows, labels) if rows and 0 < len(labels) <= MOST_LABELS else {},
    )


def _confusion(rows: Sequence[Pair], labels: Sequence[str]) -> dict[str, Counter[tuple[str, str]]]:
    known = {normalise(label): label for label in labels}

    def label(text: str | None) -> str:
        return known.get(normalise(text or ""), OTHER)

    return {
        "Before": Counter((label(row.case.expected), label(row.before.output)) for row in rows),
        "After": Counter((label(row.case.expected), label(row.after.output)) for row in rows),
    }


@cache
def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("autocontext.evolve", ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters.update(clip=clip, input_text=input_text, percent="{:.0%}".format)
    return templates.get_template("page.html")
