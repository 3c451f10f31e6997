"""A world on the search's loop. Its cases are seeds, and its context is advice to the model that plays."""

import json
from functools import cached_property

import attrs

from autocontext.calls import decoded
from autocontext.context import Context, Item
from autocontext.errors import CallError
from autocontext.evolve import Arena, Attempt, total_of
from autocontext.knowledge import INSTRUCTION, Renderer
from autocontext.models import Message, Model, Reply, Request
from autocontext.records import Json, closed_object, loads
from autocontext.scenario import Case
from autocontext.scenarios.seeds import seeded_cases
from autocontext.text import as_cell, clip
from autocontext.worlds import Episode, SpecError, World

SEARCH_SEEDS, SEALED_SEEDS = 120, 100
ADVICE = "Reach the goal in as few actions as will do."
FORM = 'Reply with one action and nothing else, as JSON: {"action": "NAME", "arguments": ["in order"]}'


class WorldArena(Arena):
    roles = ("analyst", "coach", "architect")
    borrowed = ("transfer", "backtrack", "lessons", "rewrite")

    @cached_property
    def world(self) -> World:
        return loads(self.task.spec, World)

    @property
    def calls_per_case(self) -> int:
        return self.world.max_steps

    @property
    def start(self) -> Context:
        return Context((Item(INSTRUCTION, "instruction", ADVICE),))

    def cases(self, seed: int) -> tuple[list[Case], list[Case]]:
        return seeded_cases(self.task, seed, SEARCH_SEEDS, SEALED_SEEDS)

    def competitor(self, model: Model) -> "_Player":
        return _Player(self.world, model)


@attrs.frozen
class _Player:
    world: World
    model: Model

    async def attempt(self, renderer: Renderer, case: Case) -> Attempt:
        try:
            return await self._play(renderer.instruction(), Episode(self.world, case.line))
        except SpecError as error:
            raise CallError(f"The scenario's spec failed with seed {case.line}: {error}.") from error

    async def _play(self, advice: str, episode: Episode) -> Attempt:
        messages = [Message("system", f"{self.world.briefing}\n\n{advice}\n\n{FORM}"), Message("user", episode.opening)]
        events: list[Json] = [{"event": "opening", "said": episode.opening}]
        replies: list[Reply] = []
        while not episode.over:
            replies.append(await self.model.complete(Request(tuple(messages), self._schema)))
            name, arguments = _action_in(replies[-1])
            said = episode.act(name, arguments)
            events.append({"event": "action", "action": f"{name}({', '.join(arguments)})", "said": said})
            messages += [Message("assistant", clip(replies[-1].text, 4000) or "…"), Message("user", said)]
        actions = "; ".join(event["action"] for event in events[1:])
        return Attempt(actions, total_of(replies), json.dumps(events, ensure_ascii=False), episode.score())

    @cached_property
    def _schema(self) -> Json:
        most = max(len(action.arguments) for action in self.world.actions.values())
        arguments = {"type": "array", "items": {"type": "string", "maxLength": 1000}, "maxItems": most}
        return closed_object({"action": {"type": "string", "enum": list(self.world.actions)}, "arguments": arguments})


def _action_in(reply: Reply) -> tuple[str, list[str]]:
    """A reply that is no action is a wasted step, which a better context can cure."""
    try:
        found = decoded(reply)
    except ValueError:
        found = None
    if not isinstance(found, dict):
        return "", []
    given = found.get("arguments") or []
    values = given.values() if isinstance(given, dict) else given if isinstance(given, list) else [given]
    return clip(str(found.get("action")), 80), [value if isinstance(value, str) else as_cell(value) for value in values]
