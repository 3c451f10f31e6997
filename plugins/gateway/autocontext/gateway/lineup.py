"""What one environment serves: each scenario's active context, and its canary."""

from collections.abc import Collection
from hashlib import sha256

import attrs

from autocontext.knowledge import Bundle, Shelf
from autocontext.promotion import Candidate, Registry
from autocontext.records import digest


@attrs.frozen
class Entry:
    candidate: Candidate
    bundle: Bundle


@attrs.frozen
class Lineup:
    """One scenario's. With no active context, the app's own prompt stands in."""

    scenario: str
    active: Entry | None
    canary: Entry | None
    trial: str
    """Names this canary's contest with this active context, so that an earlier one's feedback does not count."""

    def takes(self, user: str, share: float) -> bool:
        """Whether the canary gets this user. One stays on one side, and a larger share only adds users."""
        assert self.canary is not None
        return int.from_bytes(sha256(f"{self.canary.candidate.id}{user}".encode()).digest()[:6]) < share * 2**48


def lineups(registry: Registry, environment: str, scenarios: Collection[str]) -> list[Lineup]:
    live = [one for one in registry.live(environment) if not scenarios or one.scenario in scenarios]
    return [
        _lineup(registry, [one for one in live if one.scenario == name])
        for name in sorted({one.scenario for one in live})
    ]


def _lineup(registry: Registry, candidates: list[Candidate]) -> Lineup:
    since = {one.id: registry.history(one)[-1].at for one in candidates}
    latest = {one.state: one for one in sorted(candidates, key=lambda one: since[one.id])}
    active, canary = (
        Entry(latest[state], Shelf(registry).bundle(latest[state])) if state in latest else None
        for state in ("active", "canary")
    )
    for entry in filter(None, (active, canary)):
        # Its indexes are built now, and not on a user's time.
        renderer, inputs = (
            entry.bundle.renderer,
            entry.bundle.inputs(dict.fromkeys(entry.bundle.task.input_columns, "a")),
        )
        renderer.components(inputs) if renderer.parts else renderer.messages(inputs)
    trial = digest(sorted((one.id, since[one.id]) for one in latest.values()))[:12] if canary else ""
    return Lineup(candidates[0].scenario, active, canary, trial)
