"""Ends a run: records the evidence, promotes if it is enough, and writes the report."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

import attrs

from autocontext.app import App
from autocontext.calls import DEFAULT_MAX_CALLS, Bill
from autocontext.evolve.arena import Arena
from autocontext.evolve.cast import BASELINE
from autocontext.evolve.classes import ClassResult, by_class, fallen
from autocontext.evolve.evaluation import Outcome, forfeited
from autocontext.evolve.expense import Expense
from autocontext.evolve.generation import Generation
from autocontext.evolve.job import Job
from autocontext.evolve.neighbours import Neighbours
from autocontext.evolve.obstacles import obstacle
from autocontext.evolve.page import html_report
from autocontext.evolve.proof import MENDING_MARGIN, Change, Pair, Proof, family_means
from autocontext.evolve.report import Credit, Report, RunVerdict
from autocontext.evolve.runs import Run, Runs
from autocontext.evolve.scoring import labels_of
from autocontext.evolve.search import Search
from autocontext.evolve.suspects import Suspect, find_suspects
from autocontext.evolve.tree import Tree
from autocontext.knowledge import ANSWER, NEAREST_BY, NEAREST_EXAMPLES, TRIAL, Shelf
from autocontext.promotion import LIVE, Comparison, Evaluation, Registry, Trial
from autocontext.records import digest
from autocontext.text import count

RIVALLING = 0.05


@attrs.frozen
class Conclusion:
    app: App
    run: Run
    job: Job
    search: Search
    proof: Proof | None
    """None when the search found nothing to test, or its finalist was vetoed first."""
    early_veto: str
    arena: Arena | None

    def suspects(self) -> tuple[Suspect, ...]:
        if self.job.stand_in or self.arena:
            return ()
        incumbent = self.search.incumbent
        by_meaning = incumbent.context.parameter(NEAREST_BY) or ""
        return find_suspects(incumbent.cases, self.search.history, self._labels, by_meaning)

    def conclude(self, bill: Bill, suspects: tuple[Suspect, ...], caution: str) -> Report:
        proof, job, history = self.proof, self.job, self.search.history
        notes = [*job.notes, *_troubles(self._pairs, history), *filter(None, [caution]), *self._remarks()]
        verdict = self._decide()
        Runs(self.app.store).record_changes(self.run, Change.among(self._scored if proof else ()))
        scores = (
            family_means(self._scored, lambda pair: pair.before.score),
            family_means(self._scored, lambda pair: pair.after.score),
        )
        before, after = (fmean(means.values()) if means else None for means in scores)
        edits, final = (
            (e for node in self.search.lineage.tip.ancestry() for e in node.edits),
            self.search.incumbent.context,
        )
        adopted = [edit.summary for edit in edits if job.shrinks_context or all(i in final.items for i in edit.put[:1])]
        new, old = job.models["competitor"], job.models.get(BASELINE)
        swap = [f"Use {new.with_effort} in place of {old.with_effort}."] if old else []
        variances = [p.after.variance for p in self._scored if p.after.variance is not None]
        return Report(
            run_id=self.run.id,
            scenario=self.run.scenario,
            verdict=verdict,
            veto=self._veto if verdict == "vetoed" else "",
            margin=(proof and proof.comparison.margin) or job.margin,
            baseline_score=None if self.early_veto else before,
            best_score=after,
            measured_on="sealed" if proof else "search",
            rows_measured=len(self._scored),
            interval=proof.comparison.interval if proof else None,
            confidence=1 - 2 * proof.comparison.alpha if proof else None,
            noise=math.sqrt(fmean(variances)) if variances else None,
            expense_before=self._expenses[0] if proof else None,
            expense_after=self._expenses[1] if proof else None,
            classes=self._classes,
            changes=tuple(swap + adopted or (["Use the new prompt as it is."] if proof else [])),
            credit=tuple(Credit.of(generation) for generation in history if generation.proposer == "prune"),
            suspects=suspects,
            generations=len(history),
            stop_reason=self.run.stop_reason,
            model=str(job.models["competitor"]),
            stand_in=job.stand_in,
            calls=bill.calls,
            unanswered_calls=bill.unanswered,
            tokens_in=bill.tokens_in,
            tokens_cached=bill.cache_read,
            tokens_out=bill.tokens_out,
            cost_usd=bill.cost_usd,
            notes=tuple(notes),
            synthetic=job.task.synthetic,
            report_path=str(self.app.runs_folder / self.run.id / "report.html"),
            next_command=self._next_command(verdict, tested=self.run.finalist != self.run.baseline),
            generations_executed=len(history),
            **self._of_its_kind(after),
        )

    def _of_its_kind(self, score: float | None) -> dict[str, Any]:
        if not self.arena:
            return {}
        met, reason = self.arena.is_met(score), self.run.stop_reason
        rounds = {
            "best_output": self.search.incumbent.context.parameter(ANSWER),
            "total_rounds": len(self.search.history),
            "met_threshold": met,
            "termination_reason": "threshold_met" if met else "max_rounds" if reason == "iterations" else reason,
        }
        return {"current_elo": self.arena.elo(pair.after for pair in self._scored)} if self.job.split.sealed else rounds

    def write_files(self, report: Report) -> None:
        shelf = Shelf(Registry(self.app.store))
        before, after = (shelf.bundle(shelf.registry.get(side)) for side in (self.run.baseline, self.run.finalist))
        page = html_report(
            report,
            self.search.history,
            Tree.of(self.run.id, self.search.lineage),
            (before.context, after.context),
            self._scored if self.proof else (),
            self._labels,
        )
        self.app.artifacts.write(f"{self.run.id}/bundle.json", after.dumps())
        self.app.artifacts.write(f"{self.run.id}/report.html", page)

    @cached_property
    def _pairs(self) -> Sequence[Pair]:
        known, cases = self.search.incumbent.outcomes, self.search.incumbent.cases
        return (
            self.proof.pairs if self.proof else [Pair(cases[row], outcome, outcome) for row, outcome in known.items()]
        )

    @cached_property
    def _scored(self) -> list[Pair]:
        """The pairs as the test counted them, so that the scores that are shown agree with it."""
        return [
            attrs.evolve(pair, after=attrs.evolve(pair.after, output="(no answer)", score=0.0))
            if forfeited(pair.before, pair.after)
            else pair
            for pair in self._pairs
            if pair.gain is not None
        ]

    @cached_property
    def _labels(self) -> list[str]:
        return labels_of([*self.job.split.search, *self.job.split.sealed])

    @cached_property
    def _classes(self) -> tuple[ClassResult, ...]:
        return by_class(self._scored, labelled=bool(self._labels)) if self.proof else ()

    @cached_property
    def _expenses(self) -> tuple[Expense, Expense]:
        return Expense.of(pair.before for pair in self._pairs), Expense.of(pair.after for pair in self._pairs)

    @cached_property
    def _veto(self) -> str:
        """Why the finalist may not be promoted, even if it has won."""
        if not self.proof:
            return self.early_veto
        if why := obstacle(Registry(self.app.store), self.job, self.run.baseline, self.run.finalist):
            return why
        rules, (before, after) = self.job.recipe.rules, self._expenses
        for worst in self._classes[:1]:
            if rules.max_class_drop is not None and round(-100 * worst.gain, 6) > rules.max_class_drop:
                return f"{worst}, and the limit is {rules.max_class_drop:g}"
        if self.job.margin is not None and before.cost_usd and (after.cost_usd or 0) >= before.cost_usd:
            return "it is no cheaper"
        return rules.too_dear(after)

    def _remarks(self) -> Iterator[str]:
        if fruitless := sum(generation.fruitless for generation in self.search.history):
            yield f"In {count(fruitless, 'generation')} the model wrote no usable edit. A stronger coach may."
        if withheld := sum(generation.withheld for generation in self.search.history):
            yield f"Dropped {count(withheld, 'edit')} for repeating a phrase, name or number from a never_quote row."
        if vetoes := [generation.veto for generation in self.search.history if generation.veto]:
            yield f"Your rules vetoed {count(len(vetoes), 'challenger')}; the last, because {vetoes[-1]}."
        if not self.proof:
            incumbent = self.search.incumbent
            known = [(case, incumbent.outcomes[case.key]) for case in incumbent.musts if case.key in incumbent.outcomes]
            if not self.early_veto and (unmet := self.job.recipe.rules.unmet(known)):
                yield f"The active context was kept, but {unmet}."
            return
        if self.job.environment.startswith(TRIAL):
            yield "What wins in a sandbox is unproven outside it."
        if self.job.displaces:
            yield "The score before is that of your prompt, not of the context that was active."
        if self.proof.comparison.verdict == "not_shown_better" and self.proof.comparison.interval[0] > -(
            self.job.margin or 0
        ):
            yield "The interval is approximate. The test that decides fell just short, and more rows would settle it."
        if self.proof.mends and self._scored and not self._veto:
            yield from self._on_mending(self.proof.comparison)
        if self.proof.cut_short:
            yield "The budget ran out before the proof was complete."
        for result in fallen(self._classes) if self.job.recipe.rules.max_class_drop is None else ():
            yield f"On the sealed rows, {result}. --max-class-drop makes that a veto."
        if self.job.swaps_model and None in (expense.cost_usd for expense in self._expenses):
            yield "A price is unknown, so only the quality was compared."
        context = self.search.incumbent.context
        if self._labels and context.parameter(NEAREST_EXAMPLES) and not self.job.stand_in:
            copied = Neighbours(self.job.split.search, context.parameter(NEAREST_BY) or "").accuracy()
            if self._scored and copied >= fmean(pair.after.score or 0 for pair in self._scored) - RIVALLING:
                yield f"Copying the nearest example's label, with no model, gets {copied:.0%} of the search rows right."
        if self.search.incumbent.renderer.schema:
            yield "This context constrains the reply: send the bundle's `schema`, and read with its `answer`."

    def _on_mending(self, comparison: Comparison) -> Iterator[str]:
        if comparison.margin:
            yield "It was promoted for passing must-pass rows that the earlier context failed, not for a proven gain."
        elif comparison.verdict != "promoted":
            why = (
                "it is worse elsewhere"
                if comparison.verdict == "worse"
                else f"it could lose over {100 * MENDING_MARGIN:g} points elsewhere, which more rows may rule out"
            )
            yield (
                f"It passes must-pass rows that the active context fails, but {why}. "
                f"To use it unproven: autoctx promotion apply {self.run.finalist} --to active --force"
            )

    def _decide(self) -> RunVerdict:
        """Records the evidence, and makes the finalist active if it has earned that."""
        registry, proof, scored = Registry(self.app.store), self.proof, self._scored
        baseline, finalist = registry.get(self.run.baseline), registry.get(self.run.finalist)
        if not (proof and scored):
            if scored:
                registry.attach(finalist, self._evaluation([pair.after for pair in scored]))
            if not (self.job.split.sealed or self.early_veto) and finalist.id != baseline.id:
                registry.activate(finalist, f"the best round of run {self.run.id}")
                return "kept"
            return "vetoed" if self.early_veto else "not_shown_better"
        role = BASELINE if self.job.swaps_model else "competitor"
        registry.attach(baseline, self._evaluation([pair.before for pair in scored], role))
        evidence = self._evaluation([pair.after for pair in scored])
        evidence = attrs.evolve(evidence, baseline=baseline.id, comparison=proof.comparison, veto=self._veto)
        verdict: RunVerdict = proof.comparison.verdict
        if verdict == "promoted" and self._veto:
            verdict = "vetoed"
        registry.attach(finalist, evidence)
        if verdict == "promoted":
            registry.activate(finalist, f"won on sealed rows in run {self.run.id}", evidence)
        return verdict

    def _evaluation(self, outcomes: Sequence[Outcome], role: str = "competitor") -> Evaluation:
        job, model, sealed = self.job, self.job.models[role], self.proof is not None
        return Evaluation(
            run_id=self.run.id,
            suite="sealed" if sealed else "search",
            # A sandbox counts its own uses of sealed rows, so what it shows is no proof outside it.
            track="verified" if sealed and not job.environment.startswith(TRIAL) else "experimental",
            dataset=Path((sealed and job.recipe.sealed) or job.recipe.data or "data").name,
            slice_hash=f"sha256:{digest(sorted(outcome.row for outcome in outcomes))}",
            provider=model.provider,
            model=model.model,
            preset=model.preset,
            moved=bool(model.base_url),
            effort=model.effort,
            judge=str(job.models.get("judge", "")),
            calibration=job.recipe.calibration if "judge" in job.models else (),
            runner_version=version("autoctx-evolve"),
            config_hash=f"sha256:{digest([job.task, job.models, job.max_tokens])}",
            trials=tuple(
                Trial(o.row, o.score or 0.0, o.usage.tokens_in, o.usage.tokens_out, o.cost_usd, o.seconds)
                for o in outcomes
            ),
        )

    def _next_command(self, verdict: RunVerdict, *, tested: bool) -> str:
        ships = verdict == "promoted" and not self.job.environment.startswith(TRIAL)
        if ships and self.job.task.app:
            return f"autoctx promotion apply {self.run.finalist} --to canary --env {LIVE}"
        if ships and not self.arena:
            return f"autoctx export {self.run.id} --output {self.run.scenario}.bundle.json"
        if self.run.stop_reason == "budget" and not self.search.history and self.job.ceiling.calls < DEFAULT_MAX_CALLS:
            return f"autoctx run {self.run.scenario} --max-calls {2 * self.job.ceiling.calls}"
        return f"autoctx show {self.run.id}{' --best' if tested else ''}"


def _troubles(rows: Sequence[Pair], history: Sequence[Generation]) -> list[str]:
    pairs = [(row.before, row.after) for row in rows]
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
