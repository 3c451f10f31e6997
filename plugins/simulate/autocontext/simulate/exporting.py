"""A report as JSON, CSV, Markdown, and a page of charts."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import jinja2

from autocontext.promotion import Estimate
from autocontext.records import unstructure
from autocontext.simulate.records import Dimension, Figures, Report
from autocontext.text import markdown_text

MOST_CHARTS, MOST_ROWS_ON_THE_PAGE = 24, 200


def as_json(report: Report) -> str:
    return json.dumps({"version": 1, **unstructure(report)}, ensure_ascii=False) + "\n"


def as_csv(report: Report) -> str:
    assert report.summary is not None
    usual = Figures(report.variables, None, {}, report.summary.outcomes)
    results, out = report.sweep.results if report.sweep else [usual], io.StringIO()
    header = [*results[0].variables, *(f"{name}{end}" for name in usual.outcomes for end in ("", "_low", "_high"))]
    rows = (
        [*one.variables.values(), *(n for e in one.outcomes.values() for n in (e.mean, e.low, e.high))]
        for one in results
    )
    csv.writer(out, lineterminator="\n").writerows([_without_formulas(header), *map(_without_formulas, rows)])
    return out.getvalue()


def _without_formulas(row: Iterable[object]) -> list[object]:
    return [f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell for cell in row]


def as_markdown(report: Report) -> str:
    def table(rows: Iterable[Sequence[str]]) -> str:
        header, *rest = (f"| {' | '.join(map(markdown_text, row))} |" for row in rows)
        return "\n".join([header, "|---" * (header.count(" | ") + 1) + "|", *rest])

    def listed(items: Iterable[object]) -> str:
        return "\n".join(f"- {markdown_text(str(item))}" for item in items)

    assert report.summary is not None
    sections = {
        "Outcomes": f"{markdown_text(report.summary.reasoning)}\n\n{table(report.outcome_rows())}",
        "Sweep": report.sweep and table(report.sweep_rows()),
        "Sensitivity": listed(report.summary.sensitivity),
        "Assumptions": listed(report.assumptions),
        "Warnings": listed(report.warnings),
    }
    body = (f"## {heading}\n\n{text}" for heading, text in sections.items() if text)
    return "\n\n".join([f"# {markdown_text(report.name)}", markdown_text(report.description), *body]) + "\n"


class Mark(NamedTuple):
    label: Any
    mean: float
    low: float
    high: float


class Chart(NamedTuple):
    variable: str
    measure: str
    marks: list[Mark]
    """With several variables, the band is the range over the others. With one, it is the interval."""


def as_page(report: Report) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("autocontext.simulate", ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    rows = list(report.sweep_rows()) if report.sweep and len(report.sweep.results) <= MOST_ROWS_ON_THE_PAGE else []
    return templates.get_template("page.html").render(report=report, charts=list(_charts(report)), rows=rows)


def _charts(report: Report) -> Iterator[Chart]:
    if report.sweep:
        varied = [dimension for dimension in report.sweep.dimensions if len(dimension.values) > 1]
        wanted = [(dimension, measure) for measure in report.sweep.results[0].outcomes for dimension in varied]
        for dimension, measure in wanted[:MOST_CHARTS]:
            yield Chart(dimension.name, measure, list(_marks(dimension, measure, report.sweep.results)))


def _marks(dimension: Dimension, measure: str, results: Sequence[Figures]) -> Iterator[Mark]:
    by_level: dict[Any, list[Estimate]] = {level: [] for level in dimension.values}
    for found in results:
        by_level[found.variables[dimension.name]].append(found.outcomes[measure])
    for level, estimates in by_level.items():
        means = [estimate.mean for estimate in estimates]
        ends = [end for end in (estimates[0].low, estimates[0].high) if end is not None and len(means) == 1] or means
        yield Mark(level, fmean(means), min(ends), max(ends))
