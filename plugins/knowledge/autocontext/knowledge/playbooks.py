"""A context as a Markdown file that its user may edit. It is patched, so their words and layout stay."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import attrs

from autocontext.context import Context, Edit, Item
from autocontext.errors import InputError
from autocontext.knowledge.prompts import INSTRUCTION
from autocontext.knowledge.views import ANSWER, HEADINGS, STRATEGY, fenced, works
from autocontext.records import digest

_PREFACE = "<!-- Edit this as you like. The next run starts from your version, and keeps what you wrote. -->"
_PLACEHOLDER = "No playbook yet."
_FENCED = r"^(?P<fence>`{3,}|~{3,})[^\n]*\n(?P<code>.*?)\n?(?:^(?P=fence)[ \t]*$|\Z)"
_COMMENT = re.compile(
    _FENCED + r"|`[^`\n]*`|(?P<comment>^<!--.*?(?:-->|\Z)|<!--(?:(?!<!--).)*?-->)", re.MULTILINE | re.DOTALL
)
_BLOCK = re.compile(
    _FENCED + r"|^(?P<level>#{1,6})[ \t]+(?P<heading>[^\n]*)|^(?P<underlined>\w[^\n]*)\n(?P<line>={3,}|-{3,})[ \t]*$"
    r"|^[ \t]*(?:(?:[-*+]|\d{1,6}[.)])[ \t]+)?"
    r"(?P<prose>\S[^\n]*(?:\n(?![-*+][ \t]|\d{1,6}[.)][ \t]|#{1,6} |`{3}|~{3})[ \t]*\S[^\n]*)*)",
    re.MULTILINE | re.DOTALL,
)
_SECTION = re.compile(rf"(?i)(instruction|{'|'.join(HEADINGS.values())})(?:: *([\w-]+))?")
_LESSONS = re.compile(r"(?i)lessons?(?:: *([\w-]+))?")


class _Span(NamedTuple):
    name: str
    """A section's heading in lower case; for a lesson, its component."""
    text: str
    start: int
    end: int


def lesson_item(text: str, component: str = "") -> Item:
    return Item(f"lesson-{digest(text)[:8]}", "lesson", text, component=component)


@attrs.frozen
class Playbook:
    """Whatever stands outside the sections that it knows is lessons: one for each bullet or paragraph."""

    text: str

    @classmethod
    def of(cls, scenario: str, context: Context) -> Playbook:
        return cls(f"# Playbook: {scenario}\n\n{_PREFACE}\n").patched([], context)

    @property
    def is_empty(self) -> bool:
        return not any(self._spans)

    @property
    def lessons(self) -> list[str]:
        return [span.text for span in self._spans[1]]

    def changes(self, context: Context) -> Edit:
        """How it differs from a context. A section that is missing changes nothing."""
        self._require_no_conflict([context])
        sections, lessons = self._spans
        written = {span.name: span.text for span in sections}
        rewritten = (
            _rewritten(item, written[heading.lower()])
            for heading, (item, text) in _sections(context).items()
            if written.get(heading.lower(), text).strip() != text.strip()
        )
        known, present = _lessons(context), dict.fromkeys((span.name, span.text) for span in lessons)
        components = context.instructions
        added = (
            lesson_item(text, name if name in components else "") for name, text in present if (name, text) not in known
        )
        removed = tuple(item.id for key, item in known.items() if key not in present)
        return Edit("Your edit of the playbook.", (*rewritten, *added), removed)

    def patched(self, known: Sequence[Context], now: Context) -> Playbook:
        """Brought up to `now`, wherever it still says what one of the `known` contexts said."""
        self._require_no_conflict([*known, now])
        (sections, lessons), ours = self._spans, _lessons(now)
        earlier = {key for context in known for key in _lessons(context)}
        said = {(name.lower(), text.strip()) for context in known for name, (_, text) in _sections(context).items()}
        written, present = {span.name: span for span in sections}, {span[:2] for span in lessons}
        splices = [(s.start, s.end + 1, "") for s in lessons if s[:2] in earlier and s[:2] not in ours]
        additions = ""
        for heading, (_, text) in _sections(now).items():
            if not (span := written.get(heading.lower())):
                additions += f"\n## {heading}\n\n{fenced(text)}\n" if text else ""
            elif span.text.strip() != text.strip() and (not known or (span.name, span.text.strip()) in said):
                splices.append((span.start, span.end, fenced(text)))
        for component in dict.fromkeys(name for name, _ in ours):
            new = "".join(
                f"\n- {' '.join(item.text.split())}"
                for key, item in ours.items()
                if key[0] == component and not (key in present or key in earlier)
            )
            if new and (end := self._end_of_lessons(component, splices)):
                splices.append((end, end, new))
            elif new:
                additions += f"\n## Lessons{component and f': {component}'}\n{new}\n"
        text = self.text
        for start, end, new in sorted(splices, reverse=True):
            text = text[:start] + new + text[end:]
        return Playbook(text.rstrip("\n") + "\n" + additions if splices or additions else text)

    def _require_no_conflict(self, contexts: Sequence[Context]) -> None:
        """A prompt about edits or merges may show such marks itself."""
        marks = re.findall(r"(?m)^(?:<{7}|>{7}) .*", self.text)
        foreign = (mark for mark in marks if not any(mark in item.text for one in contexts for item in one.items))
        if {mark[0] for mark in foreign} == set("<>"):
            raise InputError("The playbook has the marks of a git conflict. Resolve it.")

    def _end_of_lessons(self, component: str, removed: Sequence[tuple[int, int, str]]) -> int:
        """Where a further bullet would fall under our own heading, or 0."""
        gone = {start for start, _, _ in removed}
        plain = (s for s in self._spans[1] if s.name == component and s.start not in gone)
        return max((s.end for s in plain if self.text[s.start : s.end] == f"- {s.text}"), default=0)

    @cached_property
    def _spans(self) -> tuple[list[_Span], list[_Span]]:
        sections, lessons = list[_Span](), []
        for headings, blocks in _by_heading(_uncommented(self.text)):
            title = headings[-1] if headings else ""
            if blocks and (taken := self._section(title, blocks)):
                span, blocks = taken
                sections.append(span)
                headings = []
            own = next(filter(None, map(_LESSONS.fullmatch, headings)), None)
            # Under "Never do this", a bullet without its headings would say the opposite.
            # Our own heading is the end of that, wherever it was added.
            foreign = takewhile(lambda heading: not _LESSONS.fullmatch(heading), reversed(headings))
            prefix = "".join(f"{heading.rstrip(':')}: " for heading in reversed(list(foreign)))
            for block in blocks:
                text = " ".join((block["prose"] or block["code"] or "").split())
                if any(map(str.isalnum, text)) and not text.startswith(_PLACEHOLDER):
                    lessons.append(_Span((own and own[1]) or "", prefix + text, *block.span()))
        for name, times in Counter(span.name for span in sections).most_common(1):
            if times > 1:
                raise InputError(f"The playbook has {times} sections called {name!r}. Make them one.")
        return sections, lessons

    def _section(self, title: str, blocks: list[re.Match[str]]) -> tuple[_Span, list[re.Match[str]]] | None:
        """Its opening code block or, with none, all of it; and what is left."""
        first, *rest = blocks
        if not _SECTION.fullmatch(title):
            return None
        if first["fence"]:
            return _Span(title.lower(), first["code"], *first.span()), rest
        start, end = first.start(), blocks[-1].end()
        whole = _Span(title.lower(), _uncommented(self.text[start:end], ""), start, end)
        # People also write advice under "Strategy".
        return (whole, []) if whole.name != STRATEGY or whole.text.startswith("{") else None


def _uncommented(text: str, filler: str = " ") -> str:
    """Filled with spaces, everything else stays where it was."""
    return _COMMENT.sub(lambda found: filler * len(found[0]) if found["comment"] else found[0], text)


def _by_heading(text: str) -> Iterator[tuple[list[str], list[re.Match[str]]]]:
    """Each run of blocks, with the headings that it is under. An instruction's subheadings are part of it."""
    above, blocks = dict[int, str](), list[re.Match[str]]()
    for block in _BLOCK.finditer(text):
        level = len(block["level"] or "") or {"=": 1, "-": 2}.get((block["line"] or " ")[0], 0)
        deepest = max(above, default=0)
        within = (
            level > deepest > 0
            and above[deepest].lower().startswith("instruction")
            and not (blocks and blocks[0]["fence"])
        )
        if level and not (within and _SECTION.fullmatch(above[deepest])):
            yield list(above.values()), blocks
            above, blocks = {depth: title for depth, title in above.items() if depth < level}, []
            title = (block["heading"] or block["underlined"] or "").strip()
            above |= {} if not title or title.lower().startswith("playbook") else {level: title}
        else:
            blocks.append(block)
    yield list(above.values()), blocks


def _sections(context: Context) -> dict[str, tuple[Item, str]]:
    """By heading: the item, and its text as it is shown."""
    named, shown = context.instructions, works(context)
    found = {f"Instruction: {name}": (item, item.text) for name, item in named.items()}
    for item in context.items:
        if item.id == INSTRUCTION and not named:
            found["Instruction"] = item, item.text
        elif item.id in HEADINGS and item.kind == "parameter":
            found[HEADINGS[item.id]] = item, shown.get(HEADINGS[item.id], "")
    return found


def _lessons(context: Context) -> dict[tuple[str, str], Item]:
    lessons = (item for item in context.items if item.kind == "lesson")
    return {(item.component, " ".join(_uncommented(item.text).split())): item for item in lessons}


def _rewritten(item: Item, text: str) -> Item:
    if item.id != STRATEGY:
        return attrs.evolve(item, text=json.dumps(text) if item.id == ANSWER else text)
    try:
        return attrs.evolve(item, text=json.dumps(dict(json.loads(text))))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"The playbook's strategy is not a JSON object: {error}.") from error
