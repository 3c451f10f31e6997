"""`new-scenario`."""

import re
from pathlib import Path
from typing import Literal

import attrs

from autocontext.artifacts import Artifacts
from autocontext.calls import LONGEST_BOUND, Ceiling, ModelOptions, Roles, Session, ask_for, ask_json, was_cut
from autocontext.errors import InputError
from autocontext.evolve import Runs
from autocontext.files import read_yaml
from autocontext.knowledge import Task, checked_name
from autocontext.models import Message, Model
from autocontext.operations import Call, Result, param
from autocontext.records import dumps
from autocontext.scenarios.catalogue import SAVED, SHIPPED, files_of, names, read_spec, spec_of, task_of
from autocontext.scenarios.games import BUILT_IN, Game
from autocontext.scenarios.tasks import AgentTask
from autocontext.text import normalise
from autocontext.worlds import FUNCTIONS, World, rehearse

Template = Literal["prompt-optimization", "rag-accuracy", "content-generation"]
Family = Literal[
    "agent_task",
    "game",
    "artifact_editing",
    "simulation",
    "investigation",
    "workflow",
    "negotiation",
    "schema_evolution",
    "tool_fragility",
    "operator_loop",
    "coordination",
]
TEMPLATES = SHIPPED.with_name("templates")
MOST_CALLS = 8
MOST_CRITERIA, LONGEST_CRITERION = 6, 300
DESIGN_TASK = """\
You design one exercise that tests what is described. Write the task in full, with all the material that it needs \
and concrete details, so that it can be done with nothing else at hand. Do not do it yourself. Then list the \
questions that a judge should ask of an answer, each starting "Does it" and to be answered yes by a good one. Make \
them demanding enough that a mediocre answer meets about half."""
DESIGN_SPEC = """\
You design a scenario that tests what is described, as a JSON spec with the same keys as the example below. Its \
score must depend on what the player does, and doing nothing must score badly. Expressions are Python's, without \
loops, attributes or dicts; text in one needs quotes; and the functions are: {functions}.

{example}"""


@attrs.frozen(kw_only=True)
class Create(ModelOptions):
    description: str = param("What to test. A model designs the scenario.", "", flags=("-d", "--description"))
    family: Family = param("Its family.", "agent_task")
    template: Template | None = param("Or start from this agent task.", None)
    prompt: str = param("Or give a task of your own.", "", flags=("-p", "--prompt"))
    rubric: str = param("With its rubric.", "", flags=("-r", "--rubric"))
    name: str = param("If not given, the first words, or the template's name.", "", metavar="NAME")


@attrs.frozen
class Created(Result):
    name: str
    family: str
    path: Path

    def render(self) -> str:
        return f"Wrote {self.path}. Read and edit it, then: autoctx run {self.name}"


@attrs.frozen
class _Criterion:
    question: str


@attrs.frozen
class _Exercise:
    """The rubric is a list because, given free text, a small model repeats itself until its tokens run out."""

    task_prompt: str
    criteria: tuple[_Criterion, ...]

    def __attrs_post_init__(self) -> None:
        if not self.task_prompt.strip() or was_cut(self.task_prompt, LONGEST_BOUND):
            raise ValueError("it needs a short task_prompt")
        if not self.rubric:
            raise ValueError("it needs short criteria")

    @property
    def rubric(self) -> str:
        whole = (one.question.strip() for one in self.criteria if not was_cut(one.question, LONGEST_CRITERION))
        return "\n".join(f"- {text}" for text in dict.fromkeys(whole) if text)


async def create(params: Create, call: Call) -> Created:
    """It saves a spec, which is data. No code is written."""
    if sum(map(bool, (params.description.strip(), params.template, params.prompt.strip()))) != 1:
        raise InputError("Give one of --description, --template, or --prompt with --rubric.")
    words = re.findall(r"[^\W_]+", normalise(params.template or params.description or params.prompt))
    name = checked_name(params.name or "_".join(words[:4])[:48])
    if name in names(call.app) or Runs(call.app.store).last(name):
        raise InputError(f"There is a scenario called {name} already. Choose another --name.")
    if params.template:
        task = read_spec(name, TEMPLATES / f"{params.template}.yaml")
    elif params.description.strip():
        task = task_of(name, await _designed(params, call))
    elif params.rubric.strip():
        task = task_of(name, AgentTask(task_prompt=params.prompt, judge_rubric=params.rubric, max_rounds=3))
    else:
        raise InputError("Say what a good answer is like, with --rubric.")
    return Created(name, params.family if params.description else "agent_task", save(call, task))


def save(call: Call, task: Task) -> Path:
    artifacts = Artifacts(call.app.settings.knowledge_folder, call.app.bus)
    spec, *_ = (artifacts.write(f"{SAVED}/{task.name}/{name}", text) for name, text in files_of(task).items())
    return spec


async def _designed(params: Create, call: Call) -> AgentTask | Game | World:
    async with Session(call, fresh=True) as session:
        model = await session.model(
            "architect", await Roles(call.app, params).route("architect"), params.max_tokens, measured=False
        )
        session.budget.ceiling = Ceiling.of(MOST_CALLS, None, [model])
        note = " It is a stand-in, so the text will be a placeholder." * model.route.backend.stand_in
        call.listener.say(f"{model.ref} designs it. The ceiling is {session.budget.ceiling}.{note}")
        if params.family != "agent_task":
            return await _spec(model, params)
        asked = Message("system", DESIGN_TASK), Message("user", f"Design an exercise for: {params.description}")
        found = await ask_for(
            model, asked, _Exercise, task_prompt=LONGEST_BOUND, criteria=MOST_CRITERIA, question=LONGEST_CRITERION
        )
    return AgentTask(
        task_prompt=found.task_prompt, judge_rubric=found.rubric, description=params.description, max_rounds=3
    )


async def _spec(model: Model, params: Create) -> AgentTask | Game | World:
    worlds = (spec_of(read_yaml(path, 100_000)) for path in sorted(SHIPPED.glob("*.yaml")))
    example = next((w for w in worlds if isinstance(w, World) and w.family == params.family), BUILT_IN["grid_ctf"])

    def checked(reply: object) -> AgentTask | Game | World:
        if type(spec := spec_of(reply)) is not type(example) or spec == example:
            raise ValueError("it must be a new scenario with the same keys as the example")
        if isinstance(spec, World):
            rehearse(spec)
        elif isinstance(spec, Game) and (fault := spec.fault(spec.default)):
            raise ValueError(f"its defaults cannot be played: {fault}")
        return spec

    system = DESIGN_SPEC.format(functions=", ".join(FUNCTIONS), example=dumps(example))
    return await ask_json(model, (Message("system", system), Message("user", params.description)), {}, checked)
