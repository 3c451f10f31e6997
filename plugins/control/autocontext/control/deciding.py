"""Whether a candidate's evidence is enough to let it replace a baseline."""

import math
from collections.abc import Collection
from functools import cached_property

import attrs
import msgspec

from autocontext.control.inputs import Thresholds
from autocontext.promotion import VERSION, Candidate, Comparison, Evaluation, PairedTest, Sample, eval_run, is_ahead
from autocontext.records import Json, digest
from autocontext.store import now
from autocontext.text import count

SURE_ROWS = 1000
_ROUNDING = 1e-9


@attrs.frozen
class Side:
    candidate: Candidate
    evaluation: Evaluation

    @cached_property
    def run(self) -> Json:
        return eval_run(self.candidate, self.evaluation)

    def metric(self, kind: str, name: str) -> float:
        return float(self.run["metrics"][kind][name])

    @property
    def sample(self) -> Sample:
        """With only a mean to go by, the variance is the largest that scores from 0 to 1 can have."""
        mean = self.metric("quality", "score")
        return Sample(int(self.metric("quality", "sampleSize")), mean, mean * (1 - mean))

    @property
    def approval(self) -> float | None:
        given = self.run["metrics"].get("humanFeedback")
        return float(given["positive"] - given["negative"]) if given else None


@attrs.frozen
class Decision:
    new: Side
    old: Side | None
    given: Thresholds | None = None
    ablated: Collection[str] = ()
    """What an ablation must have covered."""

    @property
    def passes(self) -> bool:
        return not self._faults

    @cached_property
    def document(self) -> Json:
        limits = {field.encode_name: getattr(self._limits, field.name) for field in msgspec.structs.fields(Thresholds)}
        return {
            "schemaVersion": VERSION,
            "pass": self.passes,
            "recommendedTargetState": self._recommendation,
            "deltas": self._deltas,
            "confidence": self._confidence,
            "thresholds": {name: value for name, value in limits.items() if value is not None},
            **({"ablationVerification": self._ablation} if self.ablated else {}),
            "reasoning": " ".join(dict.fromkeys([*self._faults, self._quality[1]])),
            "evaluatedAt": now(),
        }

    @property
    def _limits(self) -> Thresholds:
        return self.given or Thresholds()

    @property
    def _proof(self) -> Comparison | None:
        """A search's own test of this pair, at the level that its rows' earlier uses allowed."""
        evaluation = self.new.evaluation
        return evaluation.comparison if self.old and evaluation.baseline == self.old.candidate.id else None

    @property
    def _bound(self) -> bool:
        """A search was held to the user's own rules, so the usual thresholds do not overrule it."""
        return bool(self.old and (self.given or not self._proof))

    @cached_property
    def _quality(self) -> tuple[bool, str]:
        """Whether the gain is beyond chance, and how that is known."""
        if not self.old:
            return True, "There is no baseline, so nothing was compared."
        if found := self._proof or _paired(self.new.evaluation, self.old.evaluation):
            shown, claim = found.verdict == "promoted", "as good, within its margin" if found.margin else "better"
            how = f"The paired test on {count(found.pairs, 'independent case')} (+{found.wins:,}, -{found.losses:,})"
            return shown, f"{how} {'shows' if shown else 'does not show'} it {claim}."
        after, before = self.new.sample, self.old.sample
        shown = is_ahead(after, before)
        if after.mean <= before.mean:
            return False, f"It scores no higher than the baseline's {before.mean:.3f}."
        sizes = f"{after.rows:,} and {count(before.rows, 'sample')}"
        return (
            shown,
            f"On {sizes}, a gain of {after.mean - before.mean:.3f} is {'beyond' if shown else 'within'} noise.",
        )

    @cached_property
    def _deltas(self) -> Json:
        limits, new, old = self._limits, self.new, self.old or self.new

        def delta(kind: str, most: float, name: str) -> Json:
            before, after = old.run["metrics"][kind], new.run["metrics"][kind]
            changes = {key: after[key] - before[key] for key in after if key in before}
            return {"baseline": before, "candidate": after, "delta": changes, "passed": self._within(kind, name, most)}

        before, after = old.sample.mean, new.sample.mean
        enough = not self._bound or after - before >= limits.quality_min_delta - _ROUNDING
        regressions = new.run["metrics"]["safety"]["regressions"]
        deltas = {
            "quality": {"baseline": before, "candidate": after, "delta": after - before},
            "cost": delta("cost", limits.cost_max_relative_increase, "tokensOut"),
            "latency": delta("latency", limits.latency_max_relative_increase, "p95Ms"),
            "safety": {"regressions": regressions, "passed": not regressions},
        }
        deltas["quality"]["passed"] = enough and self._quality[0]
        if self.old and limits.human_feedback_min_delta is not None:
            change = (new.approval or 0) - (old.approval or 0)
            passed = None not in (new.approval, old.approval) and change >= limits.human_feedback_min_delta
            deltas["humanFeedback"] = {"delta": change, "passed": passed}
        return deltas

    def _within(self, kind: str, name: str, most: float) -> bool:
        ceiling = self.old.metric(kind, name) * (1 + most) if self.old and self._bound else math.inf
        return self.new.metric(kind, name) <= ceiling + _ROUNDING

    @cached_property
    def _ablation(self) -> Json:
        found = self.new.run.get("ablationVerification") or {"status": "missing", "targets": []}
        missing = [target for target in self.ablated if target not in found["targets"]]
        status = "incomplete" if missing and found["status"] == "passed" else found["status"]
        covered = {"requiredTargets": list(self.ablated), "coveredTargets": found["targets"], "missingTargets": missing}
        return {"required": True, "status": status, **covered}

    @cached_property
    def _faults(self) -> list[str]:
        limits, shown = self._limits, self._quality[0]
        complaints = {
            "quality": f"The gain is under {limits.quality_min_delta:g}." if shown else self._quality[1],
            "cost": f"Output tokens rose by over {limits.cost_max_relative_increase:.0%}.",
            "latency": f"The p95 latency rose by over {limits.latency_max_relative_increase:.0%}.",
            "safety": f"It has {count(len(self._deltas['safety']['regressions']), 'safety regression')}.",
            "humanFeedback": "People's feedback is missing, or did not rise enough.",
        }
        if self.new.evaluation.veto:
            complaints["safety"] = f"Your rules veto it: {self.new.evaluation.veto}."
        faults = [complaints[kind] for kind, delta in self._deltas.items() if not delta["passed"]]
        for name, side in {"candidate": self.new, "baseline": self.old}.items():
            if side and side.evaluation.track != "verified":
                faults.append(f"The {name}'s evaluation is experimental.")
            if side and side.candidate.identity.tainted_by:
                faults.append(f"The {name} is in quarantine.")
        if self.old and self.old.evaluation.dataset != self.new.evaluation.dataset:
            faults.append("The two were measured on different datasets.")
        if self.ablated and self._ablation["status"] != "passed":
            faults.append(f"Its ablation evidence is {self._ablation['status']}.")
        return faults

    @property
    def _confidence(self) -> float:
        rows = min(side.sample.rows for side in (self.new, self.old) if side)
        return min(math.log(rows + 1) / math.log(SURE_ROWS + 1), 1)

    @property
    def _recommendation(self) -> str:
        limits = self._limits
        if not (self.passes and self.old):
            return "shadow" if self.passes else "disabled"
        strong = (
            self._deltas["quality"]["delta"] >= limits.quality_min_delta * limits.strong_quality_multiplier - _ROUNDING
            and self._confidence >= limits.strong_confidence_min
            and self._within("cost", "tokensOut", limits.cost_max_relative_increase / 2)
            and self._within("latency", "p95Ms", limits.latency_max_relative_increase / 2)
        )
        if strong or not self._bound:
            return "active"
        return "canary" if self._confidence >= limits.moderate_confidence_min else "shadow"


def _paired(new: Evaluation, old: Evaluation) -> Comparison | None:
    """Only on the very same cases: else the ones that were left out could have been the losses."""
    after, before = ({trial.row: trial.score for trial in side.trials} for side in (new, old))
    if not after or after.keys() != before.keys():
        return None
    test = PairedTest(len(after), {*after.values(), *before.values()} <= {0, 1})
    test.differences += [after[row] - before[row] for row in sorted(after, key=digest)]
    return test.result()
