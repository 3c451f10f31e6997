"""Keeps bundles as candidates in the registry, and finds them again."""

import attrs

from autocontext.errors import InputError
from autocontext.knowledge.bundle import Bundle, Evidence
from autocontext.knowledge.views import written
from autocontext.promotion import PRODUCTION, Candidate, Evaluation, Provenance, Registry, Sample

STAND_IN = "stand-in"
"""The environment of results that no real model produced. They never displace real ones."""


@attrs.frozen
class Shelf:
    registry: Registry

    def keep(self, bundle: Bundle, environment: str, provenance: Provenance) -> Candidate:
        payload = {
            "prompt.txt": "\n\n".join(message.content for message in written(bundle.context)),
            "bundle.json": attrs.evolve(bundle, evidence=None).dumps(),
        }
        return self.registry.register(bundle.task.name, environment, payload, provenance)

    def bundle(self, candidate: Candidate) -> Bundle:
        """With the evaluation that promoted it, or else its latest."""
        bundle = Bundle.loads(self.registry.payload(candidate)["bundle.json"])
        proof = self.registry.proof(candidate)
        evaluation = proof or next(reversed(self.registry.evaluations(candidate)), None)
        return attrs.evolve(
            bundle, evidence=_evidence(bundle, evaluation, promoted=bool(proof)) if evaluation else None
        )

    def active(self, name: str) -> Bundle:
        for environment in (PRODUCTION, STAND_IN):
            if candidate := self.registry.active(name, environment):
                return self.bundle(candidate)
        raise InputError(f"There is no scenario or bundle called {name!r}. `autoctx list` shows the scenarios.")


def _evidence(bundle: Bundle, evaluation: Evaluation, *, promoted: bool) -> Evidence:
    sample = Sample.of([trial.score for trial in evaluation.trials])
    return Evidence(
        run_id=evaluation.run_id,
        fingerprint=bundle.fingerprint,
        promoted=promoted,
        sealed=evaluation.track == "verified",
        provider=evaluation.provider,
        model=evaluation.model,
        rows=sample.rows,
        score=sample.mean,
        variance=sample.variance,
        preset=evaluation.preset,
        moved=evaluation.moved,
    )
