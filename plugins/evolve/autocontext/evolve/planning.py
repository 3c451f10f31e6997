"""Turns a drafted scenario into a job, and says what it will take before anything is spent."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import attrs

from autocontext.calls import Ceiling, RoleModel
from autocontext.context import Context, Edit
from autocontext.datasets import Dataset, split
from autocontext.errors import InputError
from autocontext.evolve.allowance import Allowance
from autocontext.evolve.apps import APP
from autocontext.evolve.cast import BASELINE, Cast
from autocontext.evolve.drafting import Draft
from autocontext.evolve.expense import context_tokens
from autocontext.evolve.inheritance import inherit
from autocontext.evolve.job import Job
from autocontext.evolve.options import SearchOptions
from autocontext.evolve.proof import families
from autocontext.evolve.proposing.roles import INSTRUCTIONS
from autocontext.evolve.report import STAND_IN_NOTE, SYNTHETIC_NOTE
from autocontext.evolve.runs import Runs
from autocontext.evolve.scoring import check_cases, labels_of
from autocontext.extensions import HookEvents
from autocontext.knowledge import INSTRUCTION, STAND_IN, TRIAL, Library, Renderer, Shelf, is_static
from autocontext.models import Request, Usage
from autocontext.operations import Call, Result
from autocontext.promotion import PRODUCTION, Claim, Registry, SealedRows, can_prove_margin, smallest_provable_gain
from autocontext.retrieval import embedding_model
from autocontext.scenario import Case
from autocontext.text import aligned, count, estimate_tokens

PROMPT_GROWTH = 2.5
"""A rough figure for the estimate. Only the ceiling is a promise."""
NOTHING_PROVABLE = "nothing: that takes more sealed {}, or more calls"


@attrs.frozen
class Plan(Result):
    scenario: str
    kind: str
    rows: int
    search_rows: int
    sealed_rows: int
    sealed_groups: int | None
    conversation: bool
    rules: str
    input_columns: tuple[str, ...]
    expected_column: str | None
    scorer: str
    models: dict[str, str]
    estimated_calls: int
    estimated_cost_usd: float | None
    max_calls: int
    max_cost_usd: float | None
    unpriced: tuple[str, ...]
    """The models, spares included, that `max_cost_usd` cannot cover."""
    smallest_provable_gain: float | None
    margin: float | None
    notes: tuple[str, ...]

    def render(self) -> str:
        main = self.models.get("competitor", "none is configured")
        others = "".join(f"; {role}: {model}" for role, model in self.models.items() if model != main)
        cost = "cost unknown" if self.estimated_cost_usd is None else f"${self.estimated_cost_usd:.2f}"
        gain = self.smallest_provable_gain
        claim = "a gain of about {:.0f} points or more"
        if self.margin:
            claim = f"a margin of {100 * self.margin:g} points if few answers change; about {{:.0f}} if many do"
        groups = "" if self.sealed_groups is None else f", in {count(self.sealed_groups, 'group')}"
        inputs = ", ".join(self.input_columns) + " (a conversation)" * self.conversation
        lines = [
            ("Scenario", self.scenario),
            (
                "Rows",
                f"{self.rows:,}: {self.search_rows:,} to search on, {self.sealed_rows:,} sealed for the proof{groups}",
            ),
            ("Columns", f"{inputs} -> {self.expected_column or '(no expected answer)'}"),
            ("Scorer", self.scorer),
            ("Rules", self.rules),
            ("Model", main + others),
            ("Estimate", f"about {count(self.estimated_calls, 'call')}, {cost}"),
            ("Ceiling", str(Ceiling(self.max_calls, self.max_cost_usd, self.unpriced))),
            (
                "Can prove",
                claim.format(100 * gain) if gain else NOTHING_PROVABLE.format("groups" if groups else "rows"),
            ),
            *(("Note", note) for note in self.notes),
        ]
        unfitting = ("Columns", "Scorer", *(() if self.sealed_rows else ("Rows", "Can prove"))) if self.kind else ()
        return aligned(line for line in lines if line[1] and line[0] not in unfitting)


def make_job(call: Call, draft: Draft, options: SearchOptions, cast: Cast) -> tuple[Job, Context | None]:
    """With its start as it was before the playbook's edit, if there is one."""
    app, task, scorer, models, arena = call.app, draft.recipe.task, cast.scorer, cast.models, cast.arena
    data, sealed, musts = (
        found.labelled() if found and scorer.needs_expected else found
        for found in (draft.data, draft.sealed, draft.must_pass)
    )
    files = [found for found in (data, sealed, musts) if found]
    for found in files:
        check_cases(scorer, task.scorer, found.cases, found.source)
    if sealed and not task.kind:
        _require_some_unsealed(files[0], sealed)
    stand_in = any(models[role].route.backend.stand_in for role in ("competitor", "judge", APP) if role in models)
    stand_in &= not arena or arena.needs_model
    environment = TRIAL + options.sandbox if options.sandbox else STAND_IN if stand_in else PRODUCTION
    searched = Runs(app.store).searched(task.name, environment)
    divided = split(files[0].cases, sealed.cases if sealed else None, searched, musts.cases if musts else ())

    roles = {"competitor": draft.recipe.prompt.text(INSTRUCTION), **INSTRUCTIONS}
    roles |= app.bus.announce(HookEvents.CONTEXT, roles=dict(roles), stage="run")["roles"]
    recipe = draft.recipe
    [instruction] = (item for item in recipe.prompt.items if item.id == INSTRUCTION)
    seed = recipe.prompt.edited(Edit("", (attrs.evolve(instruction, text=roles.pop("competitor")),)))
    unedited, remark, displaces = _starting_point(call, draft, seed, environment)
    start, inheritance, edited = inherit(app, draft, unedited, Library(app, task.name, environment), options)
    _require_rules_fit(draft, start, divided.search, models)
    job = Job(
        recipe=recipe,
        split=divided,
        must_pass=tuple(dict.fromkeys(case.key for case in musts.cases)) if musts else (),
        embedding_model="" if stand_in else embedding_model(app.settings),
        margin=draft.margin,
        instead=draft.instead,
        environment=environment,
        stand_in=stand_in,
        inheritance=inheritance,
        start=start,
        displaces=displaces,
        instructions=roles,
        models={role: model.ref for role, model in models.items()},
        spares={role: tuple(spare.ref for spare in model.spares) for role, model in models.items()},
        max_tokens=options.max_tokens,
        ceiling=Ceiling.of(options.max_calls, options.max_cost, models.values(), draft.usual_usd),
        generations=options.iterations
        or app.settings.whole_number("GENERATIONS", project_key="gens")
        or (arena.generations if arena else None),
        concurrency=models["competitor"].concurrency if models else 1,
        seed=Runs(app.store).count(task.name) if options.seed is None else options.seed,
        notes=(
            *(note for found in files for note in found.notes),
            *divided.notes,
            *filter(
                None, (remark, edited, STAND_IN_NOTE if stand_in else "", SYNTHETIC_NOTE if task.synthetic else "")
            ),
        ),
    )
    return job, unedited if edited else None


def _require_some_unsealed(data: Dataset, sealed: Dataset) -> None:
    if {case.family for case in data.cases} <= {case.family for case in sealed.cases}:
        raise InputError(
            f"Every row of {data.source} is sealed by {sealed.source}, which leaves none to search on. "
            "Give other rows, or leave out --sealed to have the data split for you."
        )


def _require_rules_fit(draft: Draft, start: Context, cases: Sequence[Case], models: Mapping[str, RoleModel]) -> None:
    recipe = draft.recipe
    rules, competitor = recipe.rules, models.get("competitor")
    rules.require_locks_in(start)
    if rules.room(start) < 0 and draft.margin is None:
        raise InputError(
            f"The prompt is about {context_tokens(start):,} tokens already, so --max-context-tokens must be at least "
            "that. Shorten it, or solve without the ceiling and then run `autoctx shrink`."
        )
    if rules.max_class_drop is not None and not (recipe.columns.category or labels_of(cases)):
        raise InputError("The answers are not labels, so --max-class-drop needs a --class-column.")
    if rules.max_case_cost is not None and competitor and not competitor.priced and not recipe.task.has_program:
        raise InputError(f"The price of {competitor.ref} is unknown. Use --max-context-tokens, not --max-case-cost.")


def require_cheaper_model(models: Mapping[str, RoleModel]) -> None:
    # What another effort saves is known only once it is measured.
    if BASELINE in models and models[BASELINE].ref.effort == models["competitor"].ref.effort:
        new, old = models["competitor"], models[BASELINE]
        prices = [(new.cost(usage), old.cost(usage)) for usage in (Usage(1000), Usage(0, 1000))]
        if all(before and after is not None and after >= before for after, before in prices):
            raise InputError(f"{new.ref} is no cheaper than {old.ref}. To move to it anyway, use `autoctx run`.")


def require_provable_margin(call: Call, job: Job, cast: Cast) -> None:
    if job.margin is not None:
        claim, units, pass_fail = _preview(call, job, cast)
        if not can_prove_margin(units, pass_fail and units == len(claim.rows), claim.alpha, job.margin):
            raise InputError(
                f"{count(len(claim.rows), 'sealed row')} cannot prove a margin of {100 * job.margin:g} points, even if "
                f"no answer changes. Raise --margin or --max-calls, or add rows. {claim.caution}".strip()
            )


def _preview(call: Call, job: Job, cast: Cast) -> tuple[Claim, int, bool]:
    """The rows that the proof would use, how many of them are independent, and whether they would pass or fail."""
    pass_fail = cast.scorer.pass_fail and job.recipe.repeats == 1
    most = Allowance(job, cast.scorer.calls, cast.arena).pairs
    claim = SealedRows(call.app.store, job.environment).preview(job.sealed_order(), most, pass_fail)
    return claim, len(families(job.sealed_rows(claim.rows))), pass_fail


def require_rows(job: Job) -> None:
    if not (job.task.kind or (job.split.search and job.split.sealed)):
        raise InputError(
            f"That leaves {count(len(job.split.search), 'row')} to search on and {len(job.split.sealed)} sealed "
            "for the proof, and both are needed. Add rows: 100 or more work well."
        )


def require_one_call_fits(job: Job, model: RoleModel) -> None:
    for case in job.split.search[:1]:
        most_usd = model.most_cost(Request(Renderer(job.start).messages(case.inputs), max_tokens=model.max_tokens))
        if most_usd and job.ceiling.usd is not None and most_usd > job.ceiling.usd:
            raise InputError(
                f"One call could cost ${most_usd:.4f}, if its reply took all {model.max_tokens:,} tokens, and the "
                f"ceiling is ${job.ceiling.usd:g}. Raise --max-cost, or lower --max-tokens."
            )


def _starting_point(call: Call, draft: Draft, seed: Context, environment: str) -> tuple[Context, str, str]:
    """Where to start, a remark on that, and the active candidate if it breaks the rules and so need not be beaten."""
    registry, runs, recipe = Registry(call.app.store), Runs(call.app.store), draft.recipe
    if not (active := registry.standing(recipe.task.name, environment)):
        return seed, "", ""
    context = Shelf(registry).bundle(active).context
    if draft.margin is not None:
        return context, "", ""
    if breach := recipe.rules.broken_by(context, seed):
        remark = f"The active context breaks your rules: {breach}. It stays active unless something beats your prompt."
        return seed, remark, active.id
    its_run = runs.get(active.provenance.author_id)
    same_prompt = its_run and runs.recipe(its_run).prompt == recipe.prompt
    if recipe.task.kind or ((draft.continuing or same_prompt) and (is_static(context) or not recipe.static)):
        return context, "The search starts from the active context, and must beat it.", ""
    remark = "The search starts from your prompt, and must beat the active context. Use another --name to start afresh."
    return seed, remark, ""


def make_plan(call: Call, draft: Draft, job: Job, cast: Cast) -> Plan:
    scorer, models = cast.scorer, cast.models
    allowance = Allowance(job, cast.scorer.calls, cast.arena)
    claim, units, _ = _preview(call, job, cast)
    marked = sum(case.private for case in job.split.search)
    private = f"{count(marked, 'search row')} marked never_quote will not be used as examples." if marked else ""
    return Plan(
        scenario=job.task.name,
        kind=job.task.kind,
        rows=sum(len(found.cases) for found in (draft.data, draft.sealed) if found),
        search_rows=len(job.split.search),
        sealed_rows=len(job.split.sealed),
        sealed_groups=len(families(job.split.sealed)) if job.recipe.columns.group else None,
        conversation=bool(job.recipe.columns.conversation),
        rules="; ".join(
            filter(None, (str(job.recipe.rules), count(len(job.must_pass), "must-pass row") if job.must_pass else ""))
        ),
        input_columns=job.task.input_columns,
        expected_column=job.task.expected_column,
        scorer=job.task.scorer,
        models={role: ref.with_effort for role, ref in job.models.items()},
        estimated_calls=allowance.estimated_calls,
        estimated_cost_usd=_estimated_cost(allowance, models),
        max_calls=job.ceiling.calls,
        max_cost_usd=job.ceiling.usd,
        unpriced=job.ceiling.unpriced,
        smallest_provable_gain=smallest_provable_gain(units, scorer.pass_fail, claim.alpha),
        margin=job.margin,
        notes=(*job.notes, *filter(None, [claim.caution, allowance.caution, private])),
    )


def _estimated_cost(allowance: Allowance, models: Mapping[str, RoleModel]) -> float | None:
    job, generations = allowance.job, allowance.generations
    sample, renderer = job.split.search[:50], Renderer(job.start)
    prices = [model.cost(Usage(1000, 1000)) for model in models.values()]
    if job.task.has_program or not prices or None in prices:
        return None
    if job.task.kind or not sample:
        return None if any(prices) else 0.0
    cases = allowance.estimated_calls // allowance.calls_per_case
    prompt = fmean(sum(estimate_tokens(m.content) for m in renderer.messages(case.inputs)) for case in sample)
    answer = fmean(estimate_tokens(case.expected) + 10 if case.expected else 300 for case in sample)
    reflection = Usage(round(600 + 4 * (prompt + answer)), 300)
    reply = Usage(round(prompt * PROMPT_GROWTH), round(answer))
    work = {
        "competitor": (cases * (allowance.calls_per_case - allowance.judge_calls), reply),
        BASELINE: (allowance.pairs, reply),
        "judge": (cases * allowance.judge_calls, Usage(round(400 + prompt + 2 * answer), 120)),
        "coach": (2 * generations, reflection),
        "analyst": (generations / 2, reflection),
        "architect": (generations / 2, reflection),
    }
    return sum(work[role][0] * (model.cost(work[role][1]) or 0) for role, model in models.items())
