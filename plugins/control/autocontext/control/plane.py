"""The rules by which candidates enter the registry and change state."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path

import attrs

from autocontext.app import App
from autocontext.control.deciding import Decision, Side
from autocontext.control.inputs import BadArtifactError, InvalidError, NoBaselineError, Thresholds
from autocontext.knowledge import Archive, Library, Shelf
from autocontext.production_traces import prepared_home
from autocontext.promotion import (
    LIVE,
    PRODUCTION,
    PROMPT,
    SCHEMA,
    Actuator,
    Candidate,
    Evaluation,
    Identity,
    Likeness,
    Provenance,
    Registry,
    State,
    fingerprint,
)

NEAR = 0.8
"""The share of runs of three words that two payloads must have in common."""
_LIVE: tuple[State, ...] = ("candidate", "shadow", "canary", "active")


@attrs.frozen
class Plane:
    app: App

    @cached_property
    def registry(self) -> Registry:
        return Registry(self.app.store)

    @property
    def root(self) -> Path:
        return Path(self.app.settings.get("REGISTRY_PATH") or self.app.settings.root)

    def find(self, name: str) -> Candidate:
        """By its id, which may be spelt as a gateway's header has it."""
        try:
            return self.registry.get(name.rpartition("/")[2].partition(";")[0].strip().upper())
        except KeyError:
            raise BadArtifactError(f"There is no candidate {name!r}. `autoctx candidate list` shows them.") from None

    def keep_files(self) -> None:
        self.registry.mirror_to(prepared_home(self.root))

    def register(
        self, scenario: str, environment: str, actuator: Actuator, payload: Mapping[str, str], made: Provenance
    ) -> Candidate:
        self.keep_files()
        for known in {PRODUCTION, LIVE, *(one.environment for one in self.registry.all())} - {environment}:
            if known.lower() == environment.lower():
                raise InvalidError(f"The environment is spelt {known}.")
        registry, mark, phrases = self.registry, fingerprint(scenario, actuator, payload), _phrases(payload)
        alike = []
        with self.app.store.transaction(SCHEMA):
            for other in (other for other in registry.all(scenario) if other.actuator == actuator):
                theirs, exact = _phrases(registry.payload(other)), other.identity.fingerprint == mark
                if (share := len(phrases & theirs) / len(phrases | theirs)) >= NEAR:
                    alike.append((other, Likeness(other.id, other.identity.fingerprint, round(share, 4), exact)))
            twin = max((like for _, like in alike), key=lambda like: (like.exact, like.similarity), default=None)
            served = Shelf(registry).unpack(scenario, payload).fingerprint if actuator == PROMPT else ""
            serving = served if served and {mark, served}.isdisjoint(registry.barred()) else None
            # That a change of model was withdrawn says nothing against its context, if that still serves.
            taints = (like for other, like in alike if other.barred and other.identity.context != serving)
            identity = Identity(mark, served, twin, tuple(taints))
            return registry.add(scenario, environment, actuator, payload, made, identity)

    def decide(
        self,
        candidate: Candidate,
        baseline: str = "auto",
        suite: str = "",
        thresholds: Thresholds | None = None,
        ablated: Collection[str] = (),
    ) -> Decision:
        """On the candidate's latest evaluation, and the baseline's on the same suite."""
        if not (latest := self._latest(candidate, suite)):
            where = f" on the suite {suite}" if suite else ""
            raise NoBaselineError(f"{candidate.id} has no evaluation{where}. Add one with `autoctx eval attach`.")
        new = Side(candidate, latest)
        if not (other := self.baseline(candidate, baseline)):
            return Decision(new, None, thresholds, ablated)
        same = [found for found in self.registry.evaluations(other) if found.suite == new.evaluation.suite]
        if not same:
            raise NoBaselineError(f"The baseline {other.id} has no evaluation on the suite {new.evaluation.suite}.")
        together = [found for found in same if found.run_id == new.evaluation.run_id]
        return Decision(new, Side(other, (together or same)[-1]), thresholds, ablated)

    def baseline(self, candidate: Candidate, name: str) -> Candidate | None:
        if name in ("auto", "none"):
            active = self._rival(candidate) if name == "auto" else None
            return self.registry.predecessor(active) if active and active.id == candidate.id else active
        other = self.find(name)
        if other.id == candidate.id or (other.scenario, other.actuator) != (candidate.scenario, candidate.actuator):
            raise InvalidError("The baseline must be another candidate of the same scenario and actuator.")
        return other

    def move(self, candidate: Candidate, state: State, reason: str, *, force: bool = False) -> None:
        """Whatever stops being active gives its place back to the one that it replaced."""
        self.keep_files()
        registry = self.registry
        with self.app.store.transaction(SCHEMA):
            candidate = registry.get(candidate.id)
            before = self._rival(candidate)
            if (candidate.state, state) == ("deprecated", "disabled"):
                registry.move(candidate, "candidate", reason)
                candidate = registry.get(candidate.id)
            _require_allowed(candidate, state, force)
            if state in ("canary", "active") and not force:
                self._require_safe(candidate)
            if state == "active":
                registry.activate(candidate, reason, self._proof(candidate, force))
            else:
                registry.move(candidate, state, reason)
                if candidate.state == "active" and (earlier := registry.predecessor(candidate)):
                    registry.activate(earlier, f"restored in place of {candidate.id}")
            if candidate.actuator == PROMPT and self._rival(candidate) != before:
                self._publish(candidate, before, reason)

    def copy(self, candidate: Candidate, environment: str, to: State) -> Candidate:
        """Its like in another environment, with its evidence and what it beat, before it moves `to` a state."""
        registry = self.registry
        if candidate.environment == environment:
            return candidate
        with self.app.store.transaction(SCHEMA):
            proved = next((found.baseline for found in reversed(registry.evaluations(candidate)) if found.baseline), "")
            beaten = self._twin(registry.get(proved), environment, {}) if proved else None
            # Beside a canary or a shadow it would be served, and nobody has approved it unless it is the user's own.
            wanted = to == "active" or (to in ("shadow", "canary") and beaten and beaten.provenance.seed)
            if beaten and wanted and not self._rival(beaten) and not beaten.barred:
                registry.activate(beaten, f"what {candidate.id} was proved against")
            return self._twin(candidate, environment, {proved: beaten.id} if beaten else {})

    def _twin(self, candidate: Candidate, environment: str, renamed: Mapping[str, str]) -> Candidate:
        registry, mark = self.registry, candidate.identity.fingerprint
        there = (one for one in registry.all(candidate.scenario) if one.environment == environment)
        twin = next((one for one in there if one.identity.fingerprint == mark), None)
        if not twin:
            made = attrs.evolve(candidate.provenance, parents=(candidate.id,))
            twin = self.register(candidate.scenario, environment, candidate.actuator, registry.payload(candidate), made)
        # Attached again, old evidence would pass for later than what was found there since.
        had = {found.run_id for found in registry.evaluations(twin)}
        for found in (found for found in registry.evaluations(candidate) if found.run_id not in had):
            registry.attach(twin, attrs.evolve(found, baseline=renamed.get(found.baseline, found.baseline)))
        return twin

    def _latest(self, candidate: Candidate, suite: str = "") -> Evaluation | None:
        """A later search that it was only the baseline of takes back nothing that was shown of it."""
        evaluations = [found for found in self.registry.evaluations(candidate) if suite in ("", found.suite)]
        weighty = [found for found in evaluations if found.comparison or found.reported] or evaluations
        return weighty[-1] if weighty else None

    def _require_safe(self, candidate: Candidate) -> None:
        if latest := self._latest(candidate):
            for found in Side(candidate, latest).run["metrics"]["safety"]["regressions"]:
                raise InvalidError(
                    f"Its latest evaluation has a regression: {found['description']}. --force overrides that."
                )

    def _rival(self, candidate: Candidate) -> Candidate | None:
        return self.registry.active(candidate.scenario, candidate.environment, candidate.actuator)

    def _proof(self, candidate: Candidate, force: bool) -> Evaluation | None:
        if not (rival := self._rival(candidate)):
            return None
        try:
            if (decision := self.decide(candidate)).passes:
                return decision.new.evaluation
            why = decision.document["reasoning"]
        except NoBaselineError as error:
            why = str(error)
        if not force:
            raise InvalidError(f"It is not shown better than {rival.id}. {why} --force makes it active, as unproven.")
        return None

    def _publish(self, candidate: Candidate, before: Candidate | None, reason: str) -> None:
        """Or the playbook would pass for an edit of the user's, and lessons that were withdrawn would live on."""
        library = Library(self.app, candidate.scenario, candidate.environment)
        if library.versions():
            library.publish([Shelf(self.registry).bundle(before).context] if before else [], reason)
        items = active.context.of("lesson") if (active := library.active()) else []
        Archive(self.app.store).revise(
            library.scenario, library.environment, [i.text for i in items if not i.component]
        )


def _require_allowed(candidate: Candidate, state: State, force: bool) -> None:
    allowed = [*_LIVE, "disabled"] if candidate.state in _LIVE else ["candidate"]
    allowed = [other for other in allowed if other != candidate.state] + ["deprecated"] * (candidate.state == "active")
    if candidate.state == state == "candidate":
        raise InvalidError(f"It is not in use in {candidate.environment}: it never was, or is rolled back already.")
    if state not in allowed:
        raise InvalidError(
            f"It is {candidate.state} in {candidate.environment}, and can become only: {', '.join(allowed)}."
            + f" To serve it from a gateway, add --env {LIVE}."
            * (candidate.state == state == "active" and candidate.environment == PRODUCTION)
        )
    if state in _LIVE[1:] and candidate.identity.tainted_by and not force:
        source = candidate.identity.tainted_by[0].candidate
        raise InvalidError(f"It is in quarantine, since it is so like {source}. --force overrides that.")


def _phrases(payload: Mapping[str, str]) -> set[tuple[str, ...]]:
    words = ["", "", *re.findall(r"\w+", " ".join(payload[path] for path in sorted(payload)).casefold()), ""]
    return set(zip(words, words[1:], words[2:], strict=False))
