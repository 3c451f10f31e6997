"""Where a spec comes from: a file, or a model that is told its mistakes."""

import json
from collections.abc import Collection
from pathlib import Path

import attrs
import yaml

from autocontext.calls import ask_json
from autocontext.errors import InputError
from autocontext.files import read_yaml
from autocontext.models import Message, Model
from autocontext.records import schema_of, structure, unstructure
from autocontext.simulate.running import Runner
from autocontext.worlds import FUNCTIONS, Simulation

LARGEST_SPEC, MOST_PARTS = 200_000, 50_000
EXAMPLE = Path(__file__).with_name("example.yaml")
DESIGN = """\
You turn a question into a simulation, as a JSON spec with the keys of the example below. An engine will run it many \
times, so state no results yourself.

- `variables` are what the user may want to vary, and stay fixed in a run. Use every figure that the user gave. List \
each figure that you made up, and each simplification, under `assumptions`.
- `state` is set once, in order. In each step the first line of `policy` that holds picks an action, and then every \
one of `events` whose `when` holds is applied. An effect or event with `"end": true` ends the run. With no decisions \
to take, leave out `actions` and `policy`.
- `outcomes` are numbers that are worked out at the end, and answer the question. `checks` score a run from 0 to 1.
- Expressions are Python's, without loops, attributes or dicts. Text in one needs its own quotes. `step` counts from \
1. The functions are: {functions}. `exponential` and `poisson` take the mean.
{wishes}
{example}"""


def read_spec(path: Path) -> Simulation:
    try:
        return spec_of(read_yaml(path, LARGEST_SPEC))
    except ValueError as error:
        raise InputError(f"{path} cannot be used: {error}.") from error


def spec_of(found: object) -> Simulation:
    # A few YAML aliases can stand for billions of parts.
    waiting, parts = [found], 0
    while waiting:
        if isinstance(part := waiting.pop(), dict | list):
            waiting += part.values() if isinstance(part, dict) else part
        if (parts := parts + 1 + len(part if isinstance(part, str) else ()) // 10) + len(waiting) > MOST_PARTS:
            raise ValueError("it is too large")
    if isinstance(found, dict) and isinstance(variables := found.get("variables"), dict):
        found = found | {"variables": {name: _number(value) for name, value in variables.items()}}
    return structure(found, Simulation)


def _number(value: object) -> object:
    """YAML takes 1e-3 for text."""
    try:
        return json.loads(value) if isinstance(value, str) and value[:1] in "-0123456789" else value
    except ValueError:
        return value


def spelt(spec: Simulation) -> str:
    def worth_writing(field: attrs.Attribute[object], value: object) -> bool:
        return field.default is attrs.NOTHING or (value not in ((), {}) and value is not field.default and value != "")

    parts = unstructure(attrs.asdict(spec, filter=worth_writing))
    ordered = {name: parts[name] for name in read_yaml(EXAMPLE, LARGEST_SPEC) if name in parts}
    return yaml.safe_dump(json.loads(json.dumps(ordered)), sort_keys=False, allow_unicode=True, width=120)


def unused(spec: Simulation) -> set[str]:
    return set(spec.variables).difference(*(expression.names for expression in spec.expressions))


def placeholder(description: str, wanted: Collection[str]) -> Simulation:
    example = read_spec(EXAMPLE)
    note = f"This is a placeholder from a stand-in, and has nothing to do with: {description}"
    return attrs.evolve(example, assumptions=(note,), variables=dict.fromkeys(wanted, 1) | example.variables)


async def drafted(model: Model, description: str, wanted: Collection[str], *, played: bool) -> Simulation:
    example = read_yaml(EXAMPLE, LARGEST_SPEC)

    def checked(reply: object) -> Simulation:
        spec = spec_of(reply)
        if spec.state == example["state"] and spec.events == spec_of(example).events:
            raise ValueError("it is the example again. Model the user's question")
        if missing := (set(wanted) - spec.variables.keys()) | (unused(spec) & set(wanted)):
            raise ValueError(f"{min(missing)} must be among the variables, and be used")
        if not spec.assumptions or bool(spec.actions) != bool(spec.policy) or (played and not spec.actions):
            raise ValueError(
                "it needs actions and a policy to choose among them" if spec.assumptions else "it needs assumptions"
            )
        Runner(spec, seed=0, seconds=10).values([{}], 5)
        return spec

    wishes = f"- It must have and use these variables: {', '.join(wanted)}.\n" * bool(wanted)
    wishes += "- A player will take the actions. Tell it what it may know through `opening` and `say`.\n" * played
    system = DESIGN.format(functions=", ".join(FUNCTIONS), wishes=wishes, example=json.dumps(example))
    return await ask_json(
        model, (Message("system", system), Message("user", description)), schema_of(Simulation), checked, attempts=4
    )
