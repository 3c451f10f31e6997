"""Carries a stored job through search and proof, from wherever it had got to."""

import asyncio
import math
import time
from statistics import fmean
from typing import Any

import attrs

from autocontext import Offer
from autocontext.calls import Session
from autocontext.compaction import Compactor, Ledger
from autocontext.context import Context
from autocontext.errors import AutoctxError, BudgetError
from autocontext.evolve.allowance import Allowance
from autocontext.evolve.cast import BASELINE, Cast
from autocontext.evolve.conclusion import Conclusion
from autocontext.evolve.generation import Generation
from autocontext.evolve.inheritance import bequeath
from autocontext.evolve.job import Job
from autocontext.evolve.obstacles import obstacle
from autocontext.evolve.proof import Proof, families, prove
from autocontext.evolve.proposing import Setting
from autocontext.evolve.report import Report
from autocontext.evolve.runs import Run, Runs
from autocontext.evolve.scoring import labels_of
from autocontext.evolve.search import Search
from autocontext.extensions import HookEvents
from autocontext.knowledge import Bundle, Library, Renderer, Shelf
from autocontext.operations import Call
from autocontext.promotion import Claim, PairedTest, Provenance, Registry, SealedRows
from autocontext.redaction import redact
from autocontext.sessions import Journal, SessionLog, run_session_id
from autocontext.text import count, one_line

POLL_SECONDS = 0.25


class StoppedError(AutoctxError):
    exit_code = 1


class Runner:
    def __init__(self, call: Call, run: Run, job: Job, session: Session, cast: Cast) -> None:
        models = cast.models
        app = call.app
        self._call, self._run, self._job, self._session = call, run, job, session
        self._runs, self._shelf = Runs(app.store), Shelf(Registry(app.store))
        self._sealed = SealedRows(app.store, job.environment)
        self._competitor = models["competitor"]
        self._allowance = Allowance(job, cast.scorer.calls, cast.arena)
        self._persists = job.generations is not None or job.shrinks_context
        self._cast, self._code = cast, cast.code
        cases = job.split.search
        self._library = Library(app, job.task.name, job.environment)
        setting = Setting(
            run.id,
            job.task,
            cases,
            labels_of(cases),
            job.recipe.static,
            models,
            job.instructions,
            app.bus,
            rules=attrs.evolve(job.recipe.rules, locks=job.recipe.rules.locks + job.inheritance.pinned),
            must_pass=job.must_pass,
            embedding_model=job.embedding_model,
            shrinking=job.shrinks_context,
            dead_ends=job.inheritance.dead_ends,
            heirlooms=job.inheritance.heirlooms,
            guidance=self._library.guidance,
            compactor=Compactor(Ledger(app.runs_folder / run.id), app.bus, job.task.name),
        )
        offers = app.plugins.offers("proposers", Offer)
        names = ["prune"] if job.shrinks_context else cast.arena.borrowed if cast.arena else offers
        proposers = {name: app.plugins.load(offers[name]) for name in names} | (
            cast.arena.proposers if cast.arena else {}
        )
        self._search = Search(setting, job.start, cast.evaluator(), proposers, job.seed)
        self._activity, self._expected_calls = "searching", self._allowance.estimated_calls

    async def finish(self) -> Report:
        self._runs.ask_to_stop(self._run, None)
        self._save(state="running", error="")
        self._call.listener.began(self._run.id)
        self._session.agent_log = SessionLog(
            self._call.app.store, run_session_id(self._run.id), metadata={"runId": self._run.id}
        )
        self._session.on_call = self._show_progress
        self._restore()
        self._note("run_started")
        try:
            self._announce(
                HookEvents.RUN_START,
                minimum_generations=0,
                target_generations=self._job.generations,
                loaded_extensions=list(self._call.app.bus.extensions),
            )
            report, conclusion = await self._unless_stopped(asyncio.create_task(self._search_and_prove()))
        except StoppedError:
            self._announce_end("interrupted")
            raise
        except asyncio.CancelledError:
            self._call.listener.say(f"Nothing is lost. Continue with: autoctx resume {self._run.id}")
            self._announce_end("interrupted")
            raise
        except AutoctxError as error:
            self._save(state="failed", error=redact(str(error)))
            self._announce_end("failed", error=self._run.error)
            if not isinstance(error, BudgetError):
                error.args = (f"{error}\nTo go on with the same options: autoctx resume {self._run.id}",)
            raise
        try:
            conclusion.write_files(report)
            bequeath(self._library, self._run, self._job, self._search.history)
        except (AutoctxError, OSError) as error:
            raise AutoctxError(
                f"{error}\nThe run itself is complete. See it with: autoctx show {self._run.id}"
            ) from error
        self._announce_end("completed", best_score=report.best_score, session_report_path=report.report_path)
        return report

    async def _unless_stopped(self, work: asyncio.Task[tuple[Report, Conclusion]]) -> tuple[Report, Conclusion]:
        wish = None
        try:
            while not (wish or (await asyncio.wait([work], timeout=POLL_SECONDS))[0]):
                wish = self._runs.stop_wished(self._run)
        finally:
            work.cancel()
            await asyncio.wait([work])
        if not (wish and work.cancelled()):
            return work.result()
        self._save(state=wish)
        advice = f" Go on with: autoctx resume {self._run.id}" * (wish == "paused")
        raise StoppedError(f"Run {self._run.id} was {wish}.{advice}")

    def _restore(self) -> None:
        history = self._runs.generations(self._run)
        for generation in history:
            self._search.absorb(generation if generation.code == self._code else attrs.evolve(generation, outcomes=()))
        if history and history[-1].code != self._code:
            self._call.listener.say("The program or scorer has been edited, so the scores recorded so far are dropped.")

    async def _search_and_prove(self) -> tuple[Report, Conclusion]:
        if self._job.instead:
            self._search.incumbent.replace(self._job.instead)
        stop_reason = self._run.stop_reason or ("given" if self._job.instead else await self._explore())
        registry = self._shelf.registry
        baseline = registry.get(self._run.baseline)
        before, after = self._shelf.bundle(baseline).context, self._search.incumbent.context
        proof, claim, veto = None, None, ""
        if after == before and not self._job.swaps_model:
            self._run = attrs.evolve(self._run, finalist=baseline.id, stop_reason=stop_reason)
        else:
            bundle = Bundle(self._job.task, self._competitor.max_tokens, None, after.items)
            provenance = Provenance("autocontext-run", self._run.id, (baseline.id,))
            model = self._competitor.ref.with_effort if self._job.swaps_model else ""
            finalist = self._shelf.keep(bundle, self._job.environment, provenance, model)
            self._save(finalist=finalist.id, stop_reason=stop_reason)
            if not self._job.split.sealed:
                veto = "" if before == self._job.start else await self._outscored_by(before)
            elif not (
                veto := obstacle(self._shelf.registry, self._job, baseline.id, finalist.id) or await self._unmet_musts()
            ):
                mends = await self._fails_a_must(before)
                claim = self._claim()
                proof = await self._prove(before, after, claim, mends=mends)
        conclusion = Conclusion(self._call.app, self._run, self._job, self._search, proof, veto, self._cast.arena)
        suspects = conclusion.suspects()
        with self._runs.transaction():
            if proof and not proof.pairs:
                self._sealed.refund(self._run.id, self._job.sealed_order())
                claim = None
            report = conclusion.conclude(self._session.bill(), suspects, claim.caution if claim else "")
            self._save(state="completed", report=report)
        return report, conclusion

    async def _explore(self) -> str:
        """Run generations, and say why they stopped."""
        search, limit = self._search, self._job.generations
        try:
            while len(search.history) != limit:
                self._allowance.limit_to_search(self._session.budget, self._usd_per_case())
                self._activity = f"generation {len(search.history) + 1}"
                still_to_come = self._allowance.calls_for(self._allowance.pairs)
                self._expected_calls = max(self._expected_calls, self._session.budget.calls + still_to_come)
                if search.lineage.convergence and not self._persists:
                    return search.lineage.convergence
                if not (self._job.shrinks_context or await search.incumbent.has_failures()):
                    return "no_failures"
                if self._cast.arena and self._cast.arena.is_met(search.incumbent.score):
                    return "threshold"
                if not await self._generation():
                    return "plateau" if search.standings.any_retired and not self._persists else "exhausted"
        except BudgetError as error:
            if not search.incumbent.outcomes:
                raise BudgetError(
                    f"The ceiling of {self._job.ceiling} left no room to score a row, at "
                    f"{count(self._allowance.calls_per_case, 'call')} each. Raise it."
                ) from error
            held = self._session.budget.largest_hold
            if not self._job.task.has_program and held > (self._job.ceiling.usd or math.inf) / 4:
                self._call.listener.say(
                    "Much of the budget was held for long replies. A lower --max-tokens would free it."
                )
            return "budget"
        return "iterations"

    async def _generation(self) -> Generation | None:
        number, started = len(self._search.history) + 1, time.monotonic()
        self._announce(HookEvents.GENERATION_START, generation=number)

        def announce_end(status: str, decision: str | None = None, **details: object) -> None:
            self._announce(
                HookEvents.GENERATION_END,
                generation=number,
                status=status,
                elapsed_seconds=time.monotonic() - started,
                gate_decision=decision,
                best_score=self._search.incumbent.score,
                elo=self._elo(),
                phased_execution=None,
                **details,
            )

        try:
            generation = await self._search.next_generation(persist=self._persists)
        except AutoctxError as error:
            announce_end("failed", error=redact(str(error)))
            raise
        if generation:
            generation = attrs.evolve(generation, code=self._code, calls=self._session.budget.calls)
            self._runs.record(self._run, generation)
            self._search.absorb(generation)
            self._call.listener.say(str(generation))
            self._note(
                "generation_completed",
                generation=number,
                gate_decision=generation.gate_decision,
                summary=one_line(str(generation), 400),
            )
            announce_end("completed", generation.gate_decision)
        else:
            announce_end("skipped")
        return generation

    async def _unmet_musts(self) -> str:
        """Asked before the proof, so that a finalist which cannot be promoted uses no sealed row."""
        incumbent = self._search.incumbent
        self._allowance.release_for_proof(self._session.budget, 0)
        await incumbent.versus(None, incumbent.musts)
        return self._job.recipe.rules.unmet((case, incumbent.outcomes[case.key]) for case in incumbent.musts)

    async def _fails_a_must(self, baseline: Context) -> bool:
        """Settled before any sealed row is seen, since it chooses the hypothesis."""
        job, incumbent = self._job, self._search.incumbent
        if job.margin is not None or job.displaces or not incumbent.musts:
            return False
        try:
            outcomes = await incumbent.versus(Renderer(baseline), incumbent.musts)
        except BudgetError:
            return False
        return any(outcome.score is not None and not job.recipe.rules.passes(outcome) for outcome in outcomes)

    async def _outscored_by(self, active: Context) -> str:
        """With no proof to come, a search that began elsewhere must still do as well as the active context."""
        incumbent = self._search.incumbent
        self._allowance.release_for_proof(self._session.budget, 0)
        theirs = await incumbent.versus(Renderer(active), list(incumbent.cases.values()))
        score = fmean(outcome.score or 0 for outcome in theirs)
        return f"the active one scores higher, at {score:.0%}" if score > (incumbent.score or 0) else ""

    def _claim(self) -> Claim:
        pairs = self._allowance.release_for_proof(self._session.budget, self._usd_per_case())
        return self._sealed.claim(self._run.id, self._job.sealed_order(), pairs, self._search.pass_fail)

    async def _prove(self, baseline: Context, finalist: Context, claim: Claim, *, mends: bool) -> Proof:
        job, rows = self._job, self._job.sealed_rows(claim.rows)
        self._call.listener.say(f"Testing the best candidate on up to {count(len(rows), 'sealed row')}.")
        self._activity = "proving"
        self._expected_calls = self._session.budget.calls + self._allowance.calls_for(len(rows))
        # The proof is measured now, on both sides: another run's replies may be from an older model.
        self._session.scope = self._run.id
        units = len(families(rows))
        test = PairedTest(units, self._search.pass_fail and units == len(rows), claim.alpha, job.margin or 0)
        return await prove(
            (self._cast.evaluator(BASELINE if job.swaps_model else "competitor"), Renderer(baseline)),
            (self._cast.evaluator(), Renderer(finalist)),
            rows,
            test,
            thorough=job.recipe.rules.max_class_drop is not None,
            mends=mends,
        )

    def _usd_per_case(self) -> float:
        """A scorer's calls are taken to cost twice the average one."""
        budget = self._session.budget
        average = budget.usd / budget.calls if budget.calls else 0
        answers = 1 if self._allowance.judge_calls else self._job.recipe.repeats
        return answers * self._search.incumbent.cost_per_case + self._allowance.judge_calls * 2 * average

    def _elo(self) -> float | None:
        arena = self._cast.arena
        return arena.elo(self._search.incumbent.outcomes.values()) if arena else None

    def _save(self, **changes: Any) -> None:
        self._run = attrs.evolve(self._run, **changes)
        self._runs.save(self._run)

    def _show_progress(self) -> None:
        calls = self._session.budget.calls
        self._call.listener.progress(calls, max(calls, self._expected_calls), self._activity)

    def _announce(self, event: HookEvents, **payload: object) -> None:
        self._call.app.bus.announce(event, run_id=self._run.id, scenario=self._run.scenario, **payload)

    def _note(self, event: str, **details: object) -> None:
        budget, run = self._session.budget, self._run
        facts = {
            "run_id": run.id,
            "scenario": run.scenario,
            "best_score": self._search.incumbent.score,
            "calls": budget.calls,
        }
        Journal(self._call.app.store).note("generation", event, facts | details)

    def _announce_end(self, status: str, **details: object) -> None:
        state, report = self._run.state, self._run.report
        self._note(
            f"run_{status if state == 'running' else state}", summary=report.headline if report else self._run.error
        )
        history = self._search.history
        facts = {
            "status": status,
            "completed_generations": len(history),
            "best_score": self._search.incumbent.score,
            "elo": self._elo(),
            "session_report_path": None,
            "dead_ends_found": sum(len(generation.dead_ends) for generation in history),
        }
        self._announce(HookEvents.RUN_END, **facts | details)
