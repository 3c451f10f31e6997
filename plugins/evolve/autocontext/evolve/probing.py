"""Finds an application's prompts and tool descriptions, by running it on a few cases."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date
from itertools import groupby

import attrs

from autocontext.calls import Ceiling, ModelRef, Roles, Session, Tally
from autocontext.context import Context
from autocontext.errors import CallError, InputError
from autocontext.evolve.apps import APP, Overheard
from autocontext.evolve.cast import PROGRAM
from autocontext.evolve.competitors import Programmed
from autocontext.evolve.drafting import Draft
from autocontext.evolve.options import Solve
from autocontext.evolve.programs import Program
from autocontext.knowledge import Original, Renderer, component_context
from autocontext.models import Provider, Reply, Request
from autocontext.operations import Call
from autocontext.scenario import Case, input_text

PROBES = 5
SHORTEST_PART = 20
_SENTENCE = re.compile(r".+?(?:[.!?]\s+|\n\s*|$)", re.DOTALL)


async def probed(call: Call, draft: Draft, params: Solve) -> Draft:
    recipe, cases = draft.recipe, draft.data.cases
    cases = cases[:: max(len(cases) // PROBES, 1)][:PROBES]
    overheard = await _listen(call, draft, params, cases)
    if not (calls := [one for case in overheard for one in case]):
        raise InputError(
            f"{params.app} made no call to us. It must take its address from OPENAI_BASE_URL or ANTHROPIC_BASE_URL."
        )
    if not (originals := originals_in(overheard)):
        raise InputError(f"{params.app} sent no system prompt or tool description that stays the same between cases.")
    call.listener.say(f"The app sends: {', '.join(one.component for one in originals)}.")
    # The gateway will know only the user's message, so examples can be looked up only if that is the input.
    verbatim = len(recipe.columns.inputs) == 1 and all(
        one.said.strip() == input_text(case.inputs).strip()
        for case, heard in zip(cases, overheard, strict=True)
        for one in heard
    )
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
        *(Original(f"prompt-{n}" if n > 1 else "prompt", *found) for n, found in enumerate(prompts.items(), 1)),
        *(Original(f"tool-{name}", text, tool=name) for name, text in steady.items()),
    )


def _steady(cases: Sequence[Sequence[str]]) -> dict[str, bool]:
    """Of each prompt, the longest stretch that several cases share, and whether that is the whole of it."""
    seen = Counter(part for case in cases for part in {s.strip() for text in case for s in _SENTENCE.findall(text)})
    dated = re.compile(rf"\b{date.today().year}\b")
    found: dict[str, bool] = {}
    for text in (text for case in cases for text in case if text):
        runs = groupby(_SENTENCE.findall(text), lambda part: seen[part.strip()] > 1 and not dated.search(part))
        longest = max(("".join(run).strip() for steady, run in runs if steady), key=len, default="")
        if longest == text or len(longest) >= SHORTEST_PART:
            found[longest] = found.get(longest, True) and longest == text
    parts = [text for text, whole in found.items() if not whole]
    return {text: whole for text, whole in found.items() if not any(part != text and part in text for part in parts)}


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
