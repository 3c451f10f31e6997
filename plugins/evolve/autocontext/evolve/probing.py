"""Finds an application's prompts and tool descriptions, by running it on a few cases."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import groupby

import attrs

from autocontext.calls import Ceiling, ModelRef, Roles, Session, Tally
from autocontext.context import Context
from autocontext.conversation import turns_of
from autocontext.errors import CallError, InputError
from autocontext.evolve.apps import APP, Overheard, said_in
from autocontext.evolve.cast import PROGRAM
from autocontext.evolve.competitors import Programmed
from autocontext.evolve.drafting import Draft
from autocontext.evolve.options import Solve
from autocontext.evolve.programs import Program
from autocontext.knowledge import Original, Renderer, component_context, sentences
from autocontext.models import Provider, Reply, Request
from autocontext.operations import Call
from autocontext.scenario import Case
from autocontext.text import aligned, one_line

PROBES = 5
SHORTEST_PART = 20


async def probed(call: Call, draft: Draft, params: Solve) -> Draft:
    recipe, cases = draft.recipe, draft.data.cases
    if (chat := recipe.columns.conversation) and f"{{{chat}}}" not in params.app:
        for case in (case for case in cases if len(turns_of(case.inputs[chat])) > 1):
            raise InputError(
                f"Line {case.line} has several turns. If the app takes them as JSON, put {{{chat}}} in --app."
            )
    cases = cases[:: max(len(cases) // PROBES, 1)][:PROBES]
    overheard = await _listen(call, draft, params, cases)
    if not (calls := [one for case in overheard for one in case]):
        raise InputError(
            f"{params.app} made no call to us. It must take its address from OPENAI_BASE_URL or ANTHROPIC_BASE_URL."
        )
    if not (originals := originals_in(overheard)):
        raise InputError(f"{params.app} sent no system prompt or tool description that stays the same between cases.")
    models = ", ".join(dict.fromkeys(one.reply.model for one in calls))
    call.listener.say(aligned([*((one.component, one_line(one.text, 90)) for one in originals), ("model", models)]))
    given = [said_in(case.inputs, recipe.columns.conversation).strip() for case in cases]
    echoes = [[one.said.strip() == text for one in heard] for text, heard in zip(given, overheard, strict=True)]
    if draft.data.system and not any(map(any, echoes)):
        raise InputError(
            f"These rows hold what the app sent to its model, but it rewrites its input, as {calls[0].said[:80]!r}. "
            "Give rows of what the app itself is given."
        )
    # The gateway will know only the user's message, so examples can be looked up only if that is the input.
    verbatim = len(recipe.columns.inputs) == 1 and all(map(all, echoes))
    texts = component_context({one.component: one.text for one in originals})
    found = attrs.evolve(
        recipe,
        task=attrs.evolve(recipe.task, originals=originals),
        prompt=Context((*texts.items, *recipe.prompt.of("parameter"))),
        static=recipe.static or not verbatim,
        priced=all(one.reply.cost_usd is not None for one in calls),
    )
    return attrs.evolve(draft, recipe=found)


def originals_in(overheard: Sequence[Sequence[Overheard]]) -> tuple[Original, ...]:
    tools = Counter(tool for case in overheard for tool in dict.fromkeys(t for one in case for t in one.tools.items()))
    steady = {name: text for (name, text), cases in tools.items() if cases > 1}
    prompts = _steady([[one.system.strip() for one in case] for case in overheard])
    return (
        *(Original(f"prompt-{n}" if n > 1 else "prompt", *found) for n, found in enumerate(prompts, 1)),
        *(Original(f"tool-{name}", text, tool=name) for name, text in steady.items()),
    )


def _steady(cases: Sequence[Sequence[str]]) -> Iterator[tuple[str, tuple[str, ...], int]]:
    """Of each prompt, the longest stretch that several cases share, with its frame and length."""
    seen = Counter(part for case in cases for part in {s.strip() for text in case for s in sentences(text)})
    dated = _stating(date.today())

    def is_steady(sentence: str) -> bool:
        return seen[sentence.strip()] > 1 and not dated.search(sentence)

    variants: dict[str, list[str]] = {}
    for text in dict.fromkeys(text for case in cases for text in case if text):
        runs = ("".join(run).strip() for steady, run in groupby(sentences(text), is_steady) if steady)
        if (longest := max(runs, key=len, default="")) == text or len(longest) >= SHORTEST_PART:
            variants.setdefault(longest, []).append(text)
    parts = [stretch for stretch, texts in variants.items() if texts != [stretch]]
    for stretch in (one for one in variants if not any(part != one and part in one for part in parts)):
        if stretch not in parts:
            yield stretch, (), 0
            continue
        first, *others = [
            [s.strip() for s in sentences(t)] for one in variants if stretch in one for t in variants[one]
        ]
        frame = tuple(one for one in first if is_steady(one) and all(one in other for other in others))
        yield stretch, frame, len(first) * all(len(other) == len(first) for other in others)


def _stating(today: date) -> re.Pattern[str]:
    """Text that gives the date is the same in every case, yet will differ tomorrow. A year alone is no sign of it."""
    days = [today + timedelta(shift) for shift in (-1, 0, 1)]  # The app may be in another time zone.
    year = rf"(?<!\d)(?:{'|'.join(str(one.year) for one in days)})(?!\d)"
    day = rf"(?<!\d)0?(?:{'|'.join(str(one.day) for one in days)})(?!\d)"
    month = rf"(?<!\d\s)\b{today:%b}[a-z]*"
    clock = r"\b(?:(?:today|date|year|it)(?: is|'s|:)|now|current year|currently|we are in)"
    forms = rf"{day}.{{0,20}}{year}", rf"{year}.{{1,6}}{day}", rf"(?:{month}|{clock})\W+{year}"
    return re.compile("|".join([*forms, *(f"{one:%Y%m%d}" for one in days)]), re.IGNORECASE)


async def _listen(call: Call, draft: Draft, params: Solve, cases: Sequence[Case]) -> list[list[Overheard]]:
    """A dry run calls no model, so there the app gets a stock reply, and may well fail on it."""
    program = Program(call, draft.recipe.task, None, metered=params.max_cost is not None and not params.dry_run)
    assert program.app is not None
    async with Session(call, params.run_id, ledger=Tally() if params.dry_run else None) as session:
        model = session.adopt("competitor", ModelRef(PROGRAM, program.name), program)
        if params.dry_run:
            program.app.model = session.adopt(APP, ModelRef("none", "stock"), _Stock())
        else:
            program.app.model = await session.model(APP, await Roles(call.app, params).route(APP, main=False))
            program.app.model.route.require_key()
            session.budget.ceiling = Ceiling.of(params.max_calls, params.max_cost, [model, program.app.model])
        call.listener.say(f"Running the app on {len(cases)} cases, to find its prompts.")
        for case in cases:
            try:
                await Programmed(model, program).attempt(Renderer(draft.recipe.prompt), case)
            except CallError:
                if not any(program.app.overheard):
                    raise
    return program.app.overheard


class _Stock(Provider):
    features = frozenset(("tools", "images"))

    async def complete(self, request: Request) -> Reply:
        return Reply("ok")
