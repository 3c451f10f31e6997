"""The agent's tools. They only read, and the last takes no quotation on trust."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import attrs

from autocontext.agents import Action, define_action
from autocontext.errors import InputError
from autocontext.investigate import searching, shifts
from autocontext.investigate.records import Evidence
from autocontext.investigate.sources import Source, hidden
from autocontext.investigate.tables import Tables
from autocontext.investigate.times import time_in
from autocontext.text import clip, one_line

MOST_LINES, MOST_ROWS, SOURCES_DESCRIBED = 60, 40, 40
SHORTEST_QUOTE, LONGEST_QUOTE = 8, 600
SLACK = 3
"""Lines by which a citation may be off, and be corrected."""
SECOND_CHANCES = 2


@attrs.frozen
class Citation:
    source: str
    line: int
    quote: str
    summary: str
    supports: tuple[int, ...]
    contradicts: tuple[int, ...]


@attrs.frozen
class Findings:
    hypotheses: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    unknowns: tuple[str, ...] = ()
    next_steps: tuple[str, ...] = ()


@attrs.frozen
class _Computed:
    text: str
    query: str
    origins: tuple[str, ...]


class Desk:
    def __init__(self, sources: Sequence[Source], scratch: Path, notes: list[str]) -> None:
        self.tables, self.findings, self.rejected, self.steps = (
            Tables(sources, scratch, notes),
            Findings(),
            list[str](),
            0,
        )
        self._notes, sealed = notes, self.tables.sealed
        self._sources = {source.name: source for source in sources if source not in sealed and source.is_text}
        if sources and not (self._sources or self.tables.by_name):
            raise InputError(f"None of the evidence can be used. {' '.join(notes)}")
        self._computed: dict[str, _Computed] = {}
        self._chances, self.finished = SECOND_CHANCES, False

    @property
    def actions(self) -> list[Action]:
        tools: list[Callable[..., str]] = [self.search, self.read, self.sql, self.compare, self.report]
        return [define_action(tool, effect="read") for tool in tools if tool != self.sql or self.tables.by_name]

    def overview(self) -> str:
        """It saves the agent a call for each source."""
        lines = []
        for source in list(self._sources.values())[:SOURCES_DESCRIBED]:
            opening = (f"  {number}: {clip(hidden(text), 200)}" for number, text in source.lines(1, 3))
            lines += [f"{source.name} ({source.path.stat().st_size:,} bytes)", *opening]
        lines += [f"And {len(self._sources) - SOURCES_DESCRIBED} more."] * (len(self._sources) > SOURCES_DESCRIBED)
        for table in self.tables.by_name.values():
            columns = ", ".join(f"{name} {kind}" for name, kind in table.columns.items())
            lines.append(f"Table {table.name}, from {table.source.name}, {table.rows:,} rows: {clip(columns, 2000)}")
        return "\n".join([*lines, *self._notes])

    def search(self, pattern: str, source: Annotated[str, "Empty for all."] = "") -> str:
        """Count the lines that match a regular expression, in any case, and see the first and last."""
        chosen = [self._source(source)] if source else list(self._sources.values())
        found = searching.search(chosen, pattern)
        holding = [one.name for one in chosen if f"{one.name} has " in found] or [one.name for one in chosen]
        return self._keep(found, f"search {pattern!r}", holding)

    def read(self, source: str, line: int = 1, count: int = 20) -> str:
        """See lines of a source."""
        self.steps += 1
        lines = self._source(source).lines(max(line, 1), min(count, MOST_LINES))
        return "\n".join(f"{number}: {clip(hidden(text), 1000)}" for number, text in lines) or "It has no such lines."

    def sql(self, query: str) -> str:
        """Run one SQLite SELECT on the tables. Times are in UTC, like '2026-04-17 12:00:00'."""
        columns, rows, origins = self.tables.query(query, most=MOST_ROWS + 1)
        # Text that the query spells out and no source holds would otherwise pass for a finding.
        spelt = {
            text
            for text in re.findall(r"'([^']{8,300})'", query)
            if any(text in str(cell) for row in rows for cell in row)
        }
        read = [source for name, source in self._sources.items() if name in origins]
        if read and any(not time_in(text) and not searching.holds(read, text) for text in spelt):
            origins = set()
        cells = (
            (f"{cell:.12g}" if isinstance(cell, float) else one_line(hidden(str(cell)), 200) for cell in row)
            for row in rows[:MOST_ROWS]
        )
        lines = [
            " | ".join(f"{one_line(name, 60)}={cell}" for name, cell in zip(columns, row, strict=True)) for row in cells
        ]
        return self._keep(
            "\n".join([*lines, *["And more."] * (len(rows) > MOST_ROWS)]) or "There are no such rows.",
            query,
            sorted(origins),
        )

    def compare(
        self,
        source: str,
        time: Annotated[str, "Like 2026-04-17 12:00, in UTC."],
        column: Annotated[str, "If a table has several of times."] = "",
    ) -> str:
        """See what is different after a time than before it: a log's kinds of line, or a table's means by segment."""
        if not (moment := time_in(time)):
            raise InputError("Give a time like 2026-04-17 12:00.")
        tables = [table for table in self.tables.by_name.values() if source in (table.name, table.source.name)]
        if len(tables) > 1:
            raise InputError(f"Name one of its tables: {', '.join(table.name for table in tables)}.")
        if tables:
            changes = shifts.in_table(self.tables, tables[0], moment, column)
            return self._keep(changes, f"compare {column and f'{column} '}at {time}", [tables[0].source.name])
        found = self._source(source)
        return self._keep(shifts.in_log(found, moment), f"compare at {time}", [found.name])

    def report(
        self, hypotheses: list[str], evidence: list[Citation], unknowns: list[str], next_steps: list[str]
    ) -> str:
        """Finish. A citation has a source and a line, or a result's name and line 0; words copied exactly from
        there; what they show; and the numbers, from 1, of the hypotheses that they support or contradict."""
        statements = tuple(one_line(statement, 400) for statement in hypotheses)
        if not 2 <= len(set(statements)) == len(statements) <= 12 or not all(statements):
            raise InputError("Give 2 to 12 different hypotheses, those that you ruled out included.")
        checked, faults = list[Evidence](), []
        for citation in evidence[:100]:
            try:
                checked.append(self._checked(citation, f"e{len(checked) + 1}", len(statements)))
            except InputError as error:
                faults.append(f'"{one_line(citation.quote, 200)}" in {one_line(citation.source, 100)}: {error}')
        self.findings = Findings(statements, tuple(checked), tuple(unknowns[:20]), tuple(next_steps[:20]))
        self.rejected += [fault for fault in faults if fault not in self.rejected]
        self._chances -= 1
        self.finished = not faults or self._chances < 0
        return "\n".join(
            ["These citations were rejected:", *faults, "Report again in full, with them mended or left out."]
        )

    def _checked(self, citation: Citation, id: str, hypotheses: int) -> Evidence:
        sides = set(citation.supports), set(citation.contradicts)
        if sides[0] & sides[1] or not set() < sides[0] | sides[1] <= set(range(1, hypotheses + 1)):
            raise InputError(f"It must support or contradict some of the hypotheses 1 to {hypotheses}.")
        if not SHORTEST_QUOTE <= len(quote := _squeezed(citation.quote)) <= LONGEST_QUOTE:
            raise InputError(f"A quotation has {SHORTEST_QUOTE} to {LONGEST_QUOTE} characters.")
        supports, contradicts = (tuple(f"h{number}" for number in sorted(side)) for side in sides)
        said = quote, one_line(citation.summary, 400), supports, contradicts
        if computed := self._computed.get(citation.source):
            if not computed.origins or quote in _squeezed(computed.query):
                raise InputError("That comes from your query, and not from the evidence.")
            if quote not in _squeezed(computed.text):
                raise InputError("Those words are not in that result.")
            return Evidence(id, "computed", citation.source, "", *said, computed.origins, computed.query)
        source = self._source(citation.source)
        lines = source.lines(max(citation.line - SLACK, 1), 2 * SLACK + 1 + citation.quote.count("\n"))
        texts = [_squeezed(hidden(text)) for _, text in lines]
        span = citation.quote.strip().count("\n") + 1
        holding = [number for start, (number, _) in enumerate(lines) if quote in " ".join(texts[start : start + span])]
        if not holding:
            raise InputError(f"Those words are not at line {citation.line}.")
        line = min(holding, key=lambda number: abs(number - citation.line))
        return Evidence(id, source.kind, source.name, source.place(line), *said, (source.name,))

    def _source(self, name: str) -> Source:
        alike = [source for known, source in self._sources.items() if known.endswith(f"/{name}")]
        if not (found := self._sources.get(name) or (alike[0] if len(alike) == 1 else None)):
            raise InputError(
                f"There is no source {name!r}. There are: {', '.join(list(self._sources)[:SOURCES_DESCRIBED])}."
            )
        return found

    def _keep(self, text: str, query: str, origins: Sequence[str]) -> str:
        self.steps += 1
        self._computed[name := f"result-{len(self._computed) + 1}"] = _Computed(text, query, tuple(origins))
        return f"{name}\n{text}"


def _squeezed(text: str) -> str:
    return " ".join(text.split())
