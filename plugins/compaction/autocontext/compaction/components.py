"""Holds each named part of a prompt to its cap, and records what that took."""

from collections.abc import Mapping

import attrs

from autocontext.compaction.ledger import Ledger
from autocontext.compaction.selection import select
from autocontext.extensions import Bus, HookEvents
from autocontext.records import unstructure
from autocontext.text import BYTES_PER_TOKEN, estimate_tokens

CAPS = {
    "playbook": 2800,
    "analysis": 1800,
    "experiment_log": 1800,
    "lessons": 1600,
    "hints": 1600,
    "session_reports": 1400,
    "trajectory": 1200,
    "research_protocol": 1200,
}
_ALIASES = {"recent_analysis": "analysis", "score_trajectory": "trajectory", "coach_competitor_hints": "hints"}
_LOGS = ("trajectory", "experiment_log", "session_reports")


@attrs.frozen
class Part:
    """What became of one part of a prompt. The last three count sentences."""

    name: str
    tokens_before: int
    tokens_after: int
    cap: int | None = None
    cached: bool = False
    kept: int = 0
    repeats: int = 0
    dropped: int = 0

    @property
    def reason(self) -> str:
        if self.cap is None or self.tokens_before <= self.cap:
            return "kept whole" + ("" if self.cap is None else f": under its cap of {self.cap:,}")
        return (
            f"over its cap of {self.cap:,}: kept {self.kept:,} sentences, dropped {self.repeats:,} repeats and "
            f"{self.dropped:,} that added least" + " (cached)" * self.cached
        )


@attrs.define
class Compactor:
    ledger: Ledger
    bus: Bus
    scenario: str
    _latest: dict[str, tuple[str, str, Part]] = attrs.Factory(dict)
    """By name: what was given, and what was made of it."""

    def fit(
        self, components: Mapping[str, str], generation: int, stage: str, caps: Mapping[str, int] = CAPS
    ) -> dict[str, str]:
        """A part with no cap passes unchanged."""
        given = self.bus.announce(HookEvents.BEFORE_COMPACTION, components=dict(components), semantic_compaction=True)
        texts: dict[str, str] = {name: text for name, text in given["components"].items() if text}
        fitted = {
            name: self._fitted(name, text, caps.get(_ALIASES.get(name, name)), generation)
            for name, text in texts.items()
        }
        parts = [unstructure(part) for _, part in fitted.values()]
        self.ledger.append_selection({"generation": generation, "stage": stage, "parts": parts})
        after = self.bus.announce(
            HookEvents.AFTER_COMPACTION,
            input_components=texts,
            components={name: text for name, (text, _) in fitted.items()},
            semantic_compaction=True,
        )
        return dict(after["components"])

    def _fitted(self, name: str, text: str, cap: int | None, generation: int) -> tuple[str, Part]:
        tokens = estimate_tokens(text)
        if cap is None or tokens <= cap:
            return text, Part(name, tokens, tokens, cap)
        if (known := self._latest.get(name)) and known[0] == text:
            return known[1], attrs.evolve(known[2], cached=True)
        chosen = select(text, cap * BYTES_PER_TOKEN, latest_share=0.5 * (_ALIASES.get(name, name) in _LOGS))
        part = Part(
            name, tokens, estimate_tokens(chosen.text), cap, False, chosen.kept, chosen.repeats, len(chosen.dropped)
        )
        self._latest[name] = text, chosen.text, part
        details = {"run_id": self.ledger.folder.name, "scenario": self.scenario, "generation": generation}
        self.ledger.append(name, text, chosen.text, details)
        return chosen.text, part
