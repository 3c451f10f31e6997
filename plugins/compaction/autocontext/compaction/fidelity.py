"""What a shorter text has lost."""

import re
from collections.abc import Iterator, Sequence

import attrs

from autocontext.compaction.units import NEGATIONS, units_of, words_of
from autocontext.text import one_line

SHOWN = 5
_NUMBER = re.compile(r"(?<![A-Za-z_\d.])\d+(?:[.,:]\d+)*%?")
_NAME = re.compile(r"`[^`\n]{1,80}`|(?<=[a-z,] )[A-Z]\w+|\b[A-Za-z]+[_A-Z]\w+")
_NEGATION = re.compile(rf"\b(?:{'|'.join(sorted(NEGATIONS))})\b|n['’]t\b")
_RULE = re.compile(r"\b(?:always|never|must|should|shall|only|ensure|required?|forbidden|do not|don['’]t)\b")


@attrs.frozen
class Fidelity:
    numbers: tuple[str, ...]
    names: tuple[str, ...]
    rules: tuple[str, ...]
    negations: tuple[str, ...]
    """With `rules`, whole sentences, which another may well have paraphrased."""

    @classmethod
    def of(cls, dropped: Sequence[str], shorter: str) -> Fidelity:
        def absent(pattern: re.Pattern[str]) -> tuple[str, ...]:
            present = {*pattern.findall(shorter), *re.findall(r"\w+", shorter)}
            return tuple(found for found in dict.fromkeys(pattern.findall("\n".join(dropped))) if found not in present)

        def having(pattern: re.Pattern[str]) -> tuple[str, ...]:
            return tuple(sentence.strip() for sentence in dropped if pattern.search(sentence.lower()))

        return cls(absent(_NUMBER), absent(_NAME), having(_RULE), having(_NEGATION))

    def lines(self) -> Iterator[str]:
        for kind, lost in attrs.asdict(self).items():
            if lost:
                shown = "; ".join(one_line(text, 60) for text in lost[:SHOWN])
                yield f"Lost {kind} ({len(lost):,}): {shown}{'; …' * (len(lost) > SHOWN)}"


def check_fidelity(original: str, shorter: str) -> Fidelity:
    """For any shortening, such as a model's summary."""
    kept = {words_of(unit.text) for unit in units_of(shorter)}
    sentences = dict.fromkeys(unit.text for unit in units_of(original))
    return Fidelity.of([sentence for sentence in sentences if words_of(sentence) not in kept], shorter)
