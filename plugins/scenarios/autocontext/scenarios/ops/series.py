"""`benchmark`, `ab-test` and `ecosystem`: several runs under one ceiling."""

import re
import shlex
from collections.abc import Mapping
from difflib import get_close_matches
from statistics import fmean

import attrs

from autocontext.app import App
from autocontext.calls import DEFAULT_MAX_CALLS, DEFAULT_MAX_COST, BatchOptions, Directory, total_cost
from autocontext.errors import InputError
from autocontext.evolve import Runs, run_share, scenario_named, task_named
from autocontext.knowledge import TRIAL
from autocontext.operations import Call, Listener, Result, param
from autocontext.promotion import mean_interval
from autocontext.scenarios.ops.trials import discard, empty_trial
from autocontext.settings import PREFIX, is_true
from autocontext.text import aligned, count

_SETTINGS = {
    "provider": str,
    "model": str,
    "effort": str,
    "base_url": str,
    "max_tokens": int,
    "iterations": int,
    "no_model": bool,
}
_OUTRANKED = {
    "provider": ("PROVIDER", "AGENT_PROVIDER", "COMPETITOR_PROVIDER"),
    "model": ("AGENT_DEFAULT_MODEL", "COMPETITOR_MODEL"),
    "base_url": ("AGENT_BASE_URL", "COMPETITOR_BASE_URL"),
}
"""The variables that each option leaves without effect."""
_PLACES = ("RUNS_ROOT", "DB_PATH", "KNOWLEDGE_ROOT")
_ROLES = ("COMPETITOR", "ANALYST", "COACH", "ARCHITECT", "JUDGE", "APP")
_READ_BY_A_RUN = (
    *(f"{role}_{part}" for role in _ROLES for part in ("PROVIDER", "MODEL", "BASE_URL", "API_KEY")),
    *(f"AGENT_{part}" for part in ("PROVIDER", "DEFAULT_MODEL", "BASE_URL", "API_KEY", "COMMAND")),
    *("PROVIDER", "PRESETS", "DISCOVER", "OFFLINE", "CONFIG_DIR", "CACHE_DIR", "PI_RPC_PERSISTENT"),
    *("CONCURRENCY", "TIMEOUT", "ATTEMPTS", "GENERATIONS", "EMBEDDING_MODEL", "EXTENSIONS", "EXTENSION_FAIL_FAST"),
)


@attrs.frozen(kw_only=True)
class _Series(BatchOptions):
    name: str = param("The scenario.", "", positional=True)
    scenario: str = param("The scenario, as an option.", "", metavar="NAME")
    iterations: int = param(
        "Generations in each run.", 3, flags=("--iterations", "--gens", "--gens-per-cycle"), minimum=1
    )


@attrs.frozen(kw_only=True)
class Benchmark(_Series):
    runs: int = param("How many.", 3, minimum=1, maximum=1000)
    seed: int | None = param("That of the first run.", None)
    no_model: bool = param("Search a game by numbers alone.", False)


@attrs.frozen(kw_only=True)
class Compare(Benchmark):
    runs: int = param("How many of each.", 5, minimum=2, maximum=1000)
    baseline: str = param('Settings for one side, such as "model=small" or "AUTOCONTEXT_COACH_MODEL=big".', "")
    treatment: str = param("Settings for the other.")


@attrs.frozen(kw_only=True)
class Turns(_Series):
    turns: tuple[str, ...] = param(
        "A provider, as NAME or NAME:MODEL. Give two or more.", (), flags=("--turn", "--provider-a", "--provider-b")
    )
    cycles: int = param("Turns for each.", 2, minimum=1, maximum=100)


@attrs.frozen
class Entry:
    run_id: str
    model: str
    verdict: str
    score: float
    """Of what the run would leave active."""
    calls: int
    cost_usd: float | None
    stand_in: bool
    cut_short: bool
    """Whether its share of the ceiling ended its search."""


@attrs.frozen
class Outcomes(Result):
    scenario: str
    runs: tuple[Entry, ...]
    mean_score: float
    interval: tuple[float, ...] | None
    """95%, if the runs are independent and there are two or more."""
    calls: int
    cost_usd: float | None

    @classmethod
    def of(cls, scenario: str, runs: list[Entry], *, independent: bool = True) -> Outcomes:
        scores = [run.score for run in runs]
        ends = mean_interval(scores) if independent and len(runs) > 1 else ()
        interval = tuple(min(max(end, 0.0), 1.0) for end in ends) or None
        calls, cost = sum(run.calls for run in runs), total_cost([run.cost_usd for run in runs])
        return cls(scenario, tuple(runs), fmean(scores), interval, calls, cost)

    def render(self) -> str:
        table = aligned((run.run_id, run.model, f"{run.score:.1%}", run.verdict.replace("_", " ")) for run in self.runs)
        spread = " (95% interval {:.1%} to {:.1%})".format(*self.interval) if self.interval else ""
        note = " A stand-in answered, so this says nothing of any model." * any(run.stand_in for run in self.runs)
        if starved := sum(run.cut_short for run in self.runs):
            note += f" The ceiling cut {starved} of these runs short. Raise --max-calls or --max-cost."
        return f"{table}\n\nMean {self.mean_score:.1%}{spread}, in {count(self.calls, 'call')}.{note}"


@attrs.frozen
class Comparison(Result):
    baseline: Outcomes
    treatment: Outcomes
    difference: float
    interval: tuple[float, ...]
    better: str
    """`baseline`, `treatment`, or empty if the difference could be chance."""

    def render(self) -> str:
        verdict = f"The {self.better} is better" if self.better else "The difference could be chance"
        low, high = (f"{100 * end:+.1f}" for end in self.interval)
        return (
            f"Baseline\n{self.baseline.render()}\n\nTreatment\n{self.treatment.render()}\n\n"
            f"{verdict}: {100 * self.difference:+.1f} points for the treatment (95% interval {low} to {high})."
        )


async def benchmark(params: Benchmark, call: Call) -> Outcomes:
    """Each run starts with no knowledge, reuses no reply, and leaves no knowledge.
    The ceilings are for all of them together."""
    series = _Runner.of(params, call, params.runs)
    return Outcomes.of(series.scenario, [await series.from_scratch(seed) for seed in series.seeds(params)])


async def ab_test(params: Compare, call: Call) -> Comparison:
    """Pairs of runs from scratch, each pair on the same seeds. The ceilings are for all of them together."""
    series = _Runner.of(params, call, 2 * params.runs)
    sides = [_settings(text) for text in (params.baseline, params.treatment)]
    for options, variables in sides:
        _require_known(call.app, variables)
        given = {**series.options, **options}
        given.setdefault("model", str(given.get("provider", "")).partition(":")[2])
        for option in filter(given.get, _OUTRANKED):
            for name in variables.keys() & {PREFIX + name for name in _OUTRANKED[option]}:
                raise InputError(f"--{option.replace('_', '-')} outranks {name}, so the sides would not differ by it.")
    pairs = [[await series.from_scratch(seed, *side) for side in sides] for seed in series.seeds(params)]
    low, high = mean_interval(gains := [after.score - before.score for before, after in pairs])
    baseline, treatment = (Outcomes.of(series.scenario, list(side)) for side in zip(*pairs, strict=True))
    return Comparison(
        baseline, treatment, fmean(gains), (low, high), "treatment" if low > 0 else "baseline" if high < 0 else ""
    )


async def ecosystem(params: Turns, call: Call) -> Outcomes:
    """Each turn is a real run, which starts from what the turn before left active."""
    if len(params.turns) < 2 or params.provider or params.model or params.base_url or params.api_key:
        raise InputError(
            "Give two or more providers as --turn NAME[:MODEL]. One with an address of its own needs a preset."
        )
    series = _Runner.of(params, call, params.cycles * len(params.turns))
    runs = [await series.run({"provider": provider}) for provider in params.turns * params.cycles]
    return Outcomes.of(series.scenario, runs, independent=False)


@attrs.define
class _Runner(Listener):
    """It hears each run, and passes on only how far that has come."""

    call: Call
    scenario: str
    options: dict[str, object]
    total: int
    done: int = 0

    @classmethod
    def of(cls, params: _Series, call: Call, total: int) -> _Runner:
        scenario = task_named(call.app, scenario_named(call, params.name or params.scenario)).name
        calls, usd = (
            params.max_calls or DEFAULT_MAX_CALLS,
            DEFAULT_MAX_COST if params.max_cost is None else params.max_cost,
        )
        if calls < total:
            raise InputError(f"{count(total, 'run')} cannot share {count(calls, 'call')}. Raise --max-calls.")
        call.listener.say(
            f"For {count(total, 'run')}, the ceiling is {calls:,} calls in all, or ${usd:g} where prices are known."
        )
        given = {
            name: value
            for name in (*attrs.fields_dict(BatchOptions), "no_model")
            if (value := getattr(params, name, None))
        }
        share = {"max_calls": calls // total, "max_cost": None if params.max_cost is None else usd / total}
        return cls(call, scenario, given | share | {"name": scenario, "iterations": params.iterations}, total)

    def seeds(self, params: Benchmark) -> range:
        first = Runs(self.call.app.store).count(self.scenario) if params.seed is None else params.seed
        return range(first, first + params.runs)

    def progress(self, done: int, total: int, activity: str) -> None:
        self.call.listener.progress(done, total, f"run {self.done + 1} of {self.total}, {activity}")

    async def from_scratch(
        self, seed: int, options: Mapping[str, object] = {}, variables: Mapping[str, str] = {}
    ) -> Entry:
        trial = empty_trial(self.call, self.scenario)
        try:
            return await self.run(
                {**options, "seed": seed, "sandbox": trial.environment.removeprefix(TRIAL)}, variables, fresh=True
            )
        finally:
            discard(trial)

    def _shared_with(self, side: Mapping[str, object]) -> Mapping[str, object]:
        """A key, an address and a model stay with the provider that they were given for."""
        ours, its = (str(options.get("provider", "")).partition(":")[0].lower() for options in (self.options, side))
        if its and not ours and self.options.keys() & {"api_key", "base_url"}:
            raise InputError("Say whose --api-key or --base-url that is, with --provider.")
        moved = ("api_key", "base_url", "model") if ours and its not in ("", ours) else ()
        return {name: value for name, value in self.options.items() if name not in moved}

    async def run(
        self, options: Mapping[str, object], variables: Mapping[str, str] = {}, *, fresh: bool = False
    ) -> Entry:
        settings, shared = self.call.app.settings, self._shared_with(options)
        with App(self.call.app.plugins, cwd=settings.cwd, environ={**settings.environ, **variables}) as app:
            report = await run_share(
                Call(app, self, self.call.local), {**shared, **options}, DEFAULT_MAX_COST / self.total, fresh=fresh
            )
        score = report.best_score if report.verdict in ("promoted", "kept") else report.baseline_score
        if score is None:
            raise InputError(f"{report.run_id} measured nothing within its share of the ceiling. Raise --max-calls.")
        self.done += 1
        self.call.listener.say(f"Run {self.done} of {self.total}: {score:.1%} with {report.model}.")
        return Entry(
            report.run_id,
            report.model,
            report.verdict,
            score,
            report.calls,
            report.cost_usd,
            report.stand_in,
            report.stop_reason == "budget",
        )


def _require_known(app: App, variables: Mapping[str, str]) -> None:
    """One that nothing reads would leave the two sides the same."""
    known = {PREFIX + name for name in _READ_BY_A_RUN}
    for backend in Directory(app).backends.values():
        known |= {*backend.key_variables, *backend.url_variables, *backend.model_variables}
    for name in sorted(variables.keys() - known - app.settings.environ.keys()):
        endings = [one.removeprefix(PREFIX) for one in known if one.startswith(PREFIX)]
        near = get_close_matches(name.removeprefix(PREFIX).upper(), endings)
        guess = f" Did you mean {' or '.join(PREFIX + one for one in near)}?" if near else ""
        raise InputError(
            f"No run reads {name!r}, so the sides would not differ by it.{guess} "
            "If a preset or your own code reads it, export it first."
        )


def _settings(text: str) -> tuple[dict[str, object], dict[str, str]]:
    """Options of `run`, and variables."""
    options, variables = dict[str, object](), dict[str, str]()
    try:
        for name, _, value in (word.partition("=") for word in shlex.split(re.sub(r",\s*(?=[\w-]+=)", " ", text))):
            if name == f"{PREFIX}GENERATIONS":
                options["iterations"] = int(value)
            elif name.startswith(PREFIX) and name.removeprefix(PREFIX) not in _PLACES:
                variables[name] = value
            else:
                kind = _SETTINGS[option := name.lstrip("-").replace("-", "_")]
                options[option] = is_true(value or "true", name) if kind is bool else kind(value)
    except (KeyError, ValueError) as error:
        raise InputError(
            f"{text!r} should be words like NAME=VALUE, with {PREFIX}* or: {', '.join(_SETTINGS)}."
        ) from error
    return options, variables
