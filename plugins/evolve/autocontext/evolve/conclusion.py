"""Ends a run: records the evidence, promotes if it is enough, and writes the report."""

from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import fmean

import attrs

from autocontext.app import App
from autocontext.calls import Bill
from autocontext.evolve.evaluation import Outcome, difference, forfeited
from autocontext.evolve.generation import Generation, adopted_edits
from autocontext.evolve.job import Job
from autocontext.evolve.page import Row, html_report
from autocontext.evolve.proof import Proof
from autocontext.evolve.report import Report
from autocontext.evolve.runs import Run
from autocontext.evolve.scoring import labels_of
from autocontext.evolve.search import Search
from autocontext.knowledge import STAND_IN, Renderer, Shelf
from autocontext.promotion import Evaluation, Registry, Trial, Verdict
from autocontext.records import digest
from autocontext.text import count


@attrs.frozen
class Conclusion:
    app: App
    run: Run
    job: Job
    search: Search

    def conclude(self, proof: Proof | None, bill: Bill) -> Report:
        """`proof` is None when the search found nothing to test."""
        known = list(self.search.incumbent.outcomes.values())
        pairs = list(zip(proof.baseline, proof.finalist, strict=True) if proof else zip(known, known, strict=True))
        notes = [*self.job.notes, *_troubles(pairs, self.search.history)]
        scored = _scored(pairs)
        verdict = self._record(scored, proof, notes) if scored else "not_shown_better"
        if fruitless := sum(generation.fruitless for generation in self.search.history):
            notes.append(f"In {count(fruitless, 'generation')} the model wrote no usable edit. A stronger coach may.")
        if proof and proof.cut_short:
            notes.append("The budget ran out before the proof was complete.")
        if proof and proof.claim.caution:
            notes.append(proof.claim.caution)
        if proof and Renderer(self.search.incumbent.context).schema:
            notes.append("This context constrains the reply: send the bundle's `schema`, and read with its `answer`.")
        adopted = [edit.summary for edit in adopted_edits(self.search.history)]
        return Report(
            run_id=self.run.id,
            scenario=self.run.scenario,
            verdict=verdict,
            baseline_score=fmean(before.score or 0 for before, _ in scored) if scored else None,
            best_score=fmean(after.score or 0 for _, after in scored) if scored else None,
            measured_on="sealed" if proof else "search",
            rows_measured=len(scored),
            interval=proof.comparison.interval if proof else None,
            confidence=1 - 2 * proof.comparison.alpha if proof else None,
            changes=tuple(adopted or (["Use the new prompt as it is."] if proof else [])),
            generations=len(self.search.history),
            stop_reason=self.run.stop_reason,
            model=str(self.job.models["competitor"]),
            stand_in=self.job.environment == STAND_IN,
            calls=bill.calls,
            unanswered_calls=bill.unanswered,
            tokens_in=bill.tokens_in,
            tokens_out=bill.tokens_out,
            cost_usd=bill.cost_usd,
            notes=tuple(notes),
            synthetic=self.job.task.synthetic,
            report_path=str(self.app.runs_folder / self.run.id / "report.html"),
            next_command=self._next_command(verdict, tested=proof is not None),
        )

    def write_files(self, report: Report, proof: Proof | None) -> None:
        shelf = Shelf(Registry(self.app.store))
        before, after = (shelf.bundle(shelf.registry.get(side)) for side in (self.run.baseline, self.run.finalist))
        cases = {case.key: case for case in self.job.split.sealed}
        pairs = _scored(zip(proof.baseline, proof.finalist, strict=True) if proof else ())
        rows = [Row(cases[old.row], old, new) for old, new in pairs]
        labels = labels_of([*self.job.split.search, *self.job.split.sealed])
        page = html_report(report, self.search.history, (before.context, after.context), rows, labels)
        self.app.artifacts.write(f"{self.run.id}/bundle.json", after.dumps())
        self.app.artifacts.write(f"{self.run.id}/report.html", page)

    def _record(self, pairs: Sequence[tuple[Outcome, Outcome]], proof: Proof | None, notes: list[str]) -> Verdict:
        registry = Registry(self.app.store)
        baseline, finalist = registry.get(self.run.baseline), registry.get(self.run.finalist)
        before, after = zip(*pairs, strict=True)
        registry.attach(baseline, self._evaluation(before, sealed=proof is not None))
        if proof is None:
            return "not_shown_better"
        evidence = attrs.evolve(self._evaluation(after, sealed=True), baseline=baseline.id, comparison=proof.comparison)
        registry.attach(finalist, evidence)
        if proof.comparison.verdict != "promoted":
            return proof.comparison.verdict
        active = registry.proven(self.run.scenario, self.job.environment)
        if active and active.id != baseline.id:
            notes.append("It beat the context that this run began with, but another run has since replaced that.")
            return "not_shown_better"
        registry.activate(finalist, f"won on sealed rows in run {self.run.id}", evidence)
        return "promoted"

    def _evaluation(self, outcomes: Sequence[Outcome], *, sealed: bool) -> Evaluation:
        job, model = self.job, self.job.models["competitor"]
        return Evaluation(
            run_id=self.run.id,
            suite="sealed" if sealed else "search",
            track="verified" if sealed else "experimental",
            dataset=Path((sealed and job.recipe.sealed) or job.recipe.data or "data").name,
            slice_hash=f"sha256:{digest(sorted(outcome.row for outcome in outcomes))}",
            provider=model.provider,
            model=model.model,
            runner_version=version("autoctx-evolve"),
            config_hash=f"sha256:{digest([job.task, job.models, job.max_tokens])}",
            trials=tuple(
                Trial(o.row, o.score or 0.0, o.usage.tokens_in, o.usage.tokens_out, o.cost_usd, o.seconds)
                for o in outcomes
            ),
        )

    def _next_command(self, verdict: Verdict, *, tested: bool) -> str:
        if verdict == "promoted":
            return f"autoctx export {self.run.id} --output {self.run.scenario}.bundle.json"
        return f"autoctx show {self.run.id}{' --best' if tested else ''}"


def _scored(pairs: Iterable[tuple[Outcome, Outcome]]) -> list[tuple[Outcome, Outcome]]:
    """The pairs as the test counted them, so that the scores that are shown agree with it."""
    return [
        (old, attrs.evolve(new, output="(no answer)", score=0.0) if forfeited(old, new) else new)
        for old, new in pairs
        if difference(old, new) is not None
    ]


def _troubles(pairs: Sequence[tuple[Outcome, Outcome]], history: Sequence[Generation]) -> list[str]:
    notes = []
    if errors := [error for old, new in pairs if (error := old.error or new.error) and not forfeited(old, new)]:
        notes.append(f"Left out {len(errors)} of {count(len(pairs), 'row')}, which could not be scored. {errors[0]}")
    if errors := [new.error for old, new in pairs if forfeited(old, new)]:
        notes.append(f"Only the candidate could not answer {count(len(errors), 'row')}, counted as 0. {errors[0]}")
    if errors := [generation.error for generation in history if generation.error]:
        notes.append(f"In {count(len(errors), 'generation')} an edit broke rows that had worked. {errors[0]}")
    if cut_off := sum(before.truncated or after.truncated for before, after in pairs):
        notes.append(f"On {count(cut_off, 'row')} a reply was cut off and scored as it stood. See --max-tokens.")
    return notes
