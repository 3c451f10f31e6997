"""Keeps bundles as candidates in the registry, and finds them again."""

from collections.abc import Mapping

import attrs

from autocontext.context import Context
from autocontext.errors import InputError
from autocontext.knowledge.bundle import Bundle, Evidence, Task
from autocontext.knowledge.prompts import Prompt, component_context
from autocontext.knowledge.rendering import CONVERSATION
from autocontext.knowledge.views import written
from autocontext.promotion import PRODUCTION, PROMPT, Candidate, Evaluation, Provenance, Registry, Sample

PROMPT_FILE, BUNDLE_FILE, MODEL_FILE = "prompt.txt", "bundle.json", "model.txt"
BARE_MAX_TOKENS = 4096
STAND_IN = "stand-in"
"""The environment of results that no real model produced. They never displace real ones."""


@attrs.frozen
class Shelf:
    registry: Registry

    def keep(self, bundle: Bundle, environment: str, provenance: Provenance, model: str = "") -> Candidate:
        """`model` makes it another candidate than the same context on the model before, which can be gone back to."""
        payload = {
            PROMPT_FILE: "\n\n".join(message.content for message in written(bundle.context)),
            BUNDLE_FILE: attrs.evolve(bundle, evidence=None).dumps(),
        }
        payload |= {MODEL_FILE: model} if model else {}
        return self.registry.register(bundle.task.name, environment, payload, provenance, bundle.fingerprint)

    def unpack(self, scenario: str, payload: Mapping[str, str]) -> Bundle:
        """A bare prompt takes the place of the instruction, lessons and examples of the scenario's first context."""
        if BUNDLE_FILE in payload:
            bundle = Bundle.loads(payload[BUNDLE_FILE].removeprefix("\ufeff"))
            return attrs.evolve(bundle, task=attrs.evolve(bundle.task, name=scenario), evidence=None)
        text = payload[PROMPT_FILE].removeprefix("\ufeff").replace("\r\n", "\n").strip()
        payloads = map(self.registry.payload, self.registry.all(scenario))
        if not (first := next((found for found in payloads if BUNDLE_FILE in found), None)):
            task = Task(scenario, "", ("input",), None, "judge")
            return Bundle(task, BARE_MAX_TOKENS, None, Prompt.parse(text).context(task.input_columns).items)
        frame = self.unpack(scenario, first)
        if len(names := list(frame.context.instructions)) > 1:
            raise InputError(f"{scenario} is more than one prompt. Register a bundle from `autoctx export`.")
        context = component_context({names[0]: text}) if names else Prompt.parse(text).context(frame.task.input_columns)
        return attrs.evolve(frame, items=(*context.items, *(item for item in frame.items if item.id == CONVERSATION)))

    def bundle(self, candidate: Candidate) -> Bundle:
        """With the evaluation of ours that promoted it, or else its latest."""
        bundle = self.unpack(candidate.scenario, self.registry.payload(candidate))
        proof = self.registry.proof(candidate)
        ours = [found for found in (*self.registry.evaluations(candidate), proof) if found and not found.reported]
        return attrs.evolve(bundle, evidence=_evidence(bundle, ours[-1], promoted=ours[-1] is proof) if ours else None)

    def barred_twin(self, scenario: str, context: Context, model: str = "") -> Candidate | None:
        """A disabled or quarantined candidate with the same texts, in whatever order, and any `model` that is given."""

        def texts(of: Context) -> set[tuple[str, ...]]:
            return {(item.text, *item.inputs.values()) for item in of.items}

        barred = (one for one in self.registry.all(scenario) if one.barred and one.actuator == PROMPT)
        barred = (one for one in barred if not model or self.registry.payload(one).get(MODEL_FILE) == model)
        return next((one for one in barred if texts(self.bundle(one).context) == texts(context)), None)

    def active(self, name: str, environment: str = "") -> Bundle:
        for place in [environment] if environment else [PRODUCTION, STAND_IN]:
            if candidate := self.registry.active(name, place):
                return self.bundle(candidate)
        if self.registry.all(name) and name:
            raise InputError(
                f"Nothing of {name} is active in {environment or PRODUCTION}. See `autoctx candidate list`."
            )
        raise InputError(f"There is no scenario or bundle called {name!r}. `autoctx list` shows the scenarios.")


def _evidence(bundle: Bundle, evaluation: Evaluation, *, promoted: bool) -> Evidence:
    sample = Sample.of([trial.score for trial in evaluation.trials])
    return Evidence(
        run_id=evaluation.run_id,
        fingerprint=bundle.fingerprint,
        promoted=promoted and evaluation.track == "verified",
        sealed=evaluation.track == "verified",
        provider=evaluation.provider,
        model=evaluation.model,
        rows=sample.rows,
        score=sample.mean,
        variance=sample.variance,
        preset=evaluation.preset,
        moved=evaluation.moved,
        effort=evaluation.effort,
        judge=evaluation.judge,
        calibration=evaluation.calibration,
    )
