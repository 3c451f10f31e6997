"""`eval attach` and `list`."""

import math
from pathlib import Path
from statistics import fmean

import attrs
from ulid import ULID

from autocontext.control.candidates import Which
from autocontext.control.inputs import Ablation, DatasetProvenance, InvalidError, Metrics, read
from autocontext.control.plane import Plane
from autocontext.datasets import read_table
from autocontext.errors import InputError
from autocontext.knowledge import checked_name
from autocontext.operations import Call, Documented, param
from autocontext.promotion import Evaluation, Track, Trial, eval_run
from autocontext.records import Json
from autocontext.text import aligned, column_key

ROUNDING = 0.0051
"""A mean may have been written with two decimals."""
_CASE_COLUMNS = ("case", "case_id", "id", "input")
_VERDICTS = {"true": "1", "pass": "1", "false": "0", "fail": "0"}


@attrs.frozen
class Attach(Which):
    suite: str = param("The evaluations that it may be compared with have the same.", metavar="NAME")
    metrics: Path = param("Its figures.")
    dataset_provenance: Path = param("What it was measured on.")
    trials: Path | None = param("A table of each case and its score, for a paired test.", None)
    track: Track = param("Only verified evidence promotes.", "verified")
    ablation_verification: Path | None = param("Evidence from an ablation.", None)
    run_id: str = param("Its id. One is made if not given.", "", metavar="ID")


@attrs.frozen
class Attached(Documented):
    attached: Json

    def render(self) -> str:
        return "Attached {evalRunId} to {artifactId}, as {track}.".format_map(self.attached)


async def attach(params: Attach, call: Call) -> Attached:
    candidate = (plane := Plane(call.app)).find(params.id)
    metrics, dataset = read(params.metrics, Metrics), read(params.dataset_provenance, DatasetProvenance)
    reported = {"metrics": metrics, "datasetProvenance": dataset}
    if params.ablation_verification:
        reported["ablationVerification"] = read(params.ablation_verification, Ablation)
    try:
        evaluation = Evaluation(
            run_id=checked_name(params.run_id or str(ULID()), "A run id"),
            suite=checked_name(params.suite, "A suite's name"),
            track=params.track,
            dataset=dataset["datasetId"],
            slice_hash=dataset["sliceHash"],
            trials=_trials(params.trials, metrics["quality"]) if params.trials else (),
            reported=reported,
        )
    except InputError as error:
        raise InvalidError(str(error)) from error
    earlier = plane.registry.evaluations(candidate)
    if any(found.run_id == evaluation.run_id for found in earlier):
        raise InvalidError(f"{candidate.id} has an evaluation {evaluation.run_id} already.")
    plane.keep_files()
    plane.registry.attach(candidate, evaluation)
    ids = {"artifactId": candidate.id, "evalRunId": evaluation.run_id}
    return Attached({**ids, "track": evaluation.track, "evalRunCount": len(earlier) + 1})


@attrs.frozen
class Listing(Documented):
    eval_runs: tuple[Json, ...]

    def render(self) -> str:
        rows = [
            (run["evalRunId"], run["suiteId"], run["track"], f"{quality['score']:.3f}", f"{quality['sampleSize']:,}")
            for run in self.eval_runs
            for quality in [run["metrics"]["quality"]]
        ]
        return aligned([("EVALUATION", "SUITE", "TRACK", "SCORE", "SAMPLES"), *rows]) if rows else "There is none."


async def list_all(params: Which, call: Call) -> Listing:
    candidate = (plane := Plane(call.app)).find(params.id)
    found = plane.registry.evaluations(candidate)
    return Listing(tuple({"evalRunId": one.run_id, **eval_run(candidate, one)} for one in found))


def _trials(path: Path, quality: Json) -> tuple[Trial, ...]:
    table = read_table(path, (*_CASE_COLUMNS, "score"))
    columns = list(map(column_key, table.columns))
    if "score" not in columns or not (named := next((name for name in _CASE_COLUMNS if name in columns), None)):
        raise InputError(f"{path} needs the columns case and score.")
    trials: dict[str, Trial] = {}
    for line, cells in table.rows:
        case, text = cells[columns.index(named)], cells[columns.index("score")].lower()
        try:
            score = float(_VERDICTS.get(text, text).replace(",", "."))
        except ValueError:
            score = math.nan
        if case in trials or not (case and 0 <= score <= 1):
            raise InputError(f"{path}, line {line}: each case comes once, with a score from 0 to 1.")
        trials[case] = Trial(case, score)
    mean = fmean([trial.score for trial in trials.values()] or [0])
    if len(trials) != quality["sampleSize"] or abs(mean - quality["score"]) > ROUNDING:
        raise InputError(f"{path} has {len(trials):,} cases with a mean of {mean:.3f}, and the metrics say otherwise.")
    return tuple(trials.values())
