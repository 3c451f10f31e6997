"""The ways to put steps together."""

import json
from collections.abc import Callable, Sequence
from typing import Annotated

from autocontext.agents import Action, Agent, StuckError, as_text, define_action
from autocontext.background import invoke
from autocontext.calls import fan_out
from autocontext.errors import InputError
from autocontext.flows.flow import Flow, Run, Step, name_of

AT_ONCE = 16
_HANDOFF = "\0handoff "
"""No model's own answer begins so."""


def sequential(*steps: Step, name: str = "sequence", description: str = "") -> Flow:
    """Each is given what the one before gave."""

    async def work(run: Run, message: str) -> str:
        for position, step in enumerate(steps):
            message = await run.step(position, step, message)
        return message

    return Flow(name, _some(steps), work, description)


def parallel(
    *steps: Step, merge: Callable[[list[str]], object] | None = None, name: str = "parallel", description: str = ""
) -> Flow:
    """All are given the same message. Without `merge`, their answers are joined under their names."""

    async def work(run: Run, message: str) -> str:
        run.job.emit("task-batch-start", size=len(steps))
        outputs = await fan_out(lambda entry: run.step(entry[0], entry[1], message), list(enumerate(steps)), AT_ONCE)
        run.job.emit("task-batch-complete", size=len(steps))
        if merge:
            return as_text(await invoke(merge, outputs))
        return "\n\n".join(f"## {name_of(step)}\n{output}" for step, output in zip(steps, outputs, strict=True))

    return Flow(name, _some(steps), work, description)


def loop(
    step: Step, *, until: Callable[[str], object], max_rounds: int = 5, name: str = "loop", description: str = ""
) -> Flow:
    """Gives a step its own answer until that is good enough. Running out of rounds is a failure."""

    async def accepts(output: str) -> bool:
        return bool(await invoke(until, output))

    async def work(run: Run, message: str) -> str:
        for number in range(1, max_rounds + 1):
            run.job.emit("loop-iteration", round=number)
            message = await run.step(number, step, message)
            # A step of its own, so that a resumed run takes the turn that it took before.
            if await run.step(f"{number}?", accepts, message) == "true":
                run.job.emit("flow-terminated", reason="until", round=number)
                return message
        run.job.emit("flow-terminated", reason="max_rounds", round=max_rounds)
        raise StuckError(f"{name} did not meet its condition in {max_rounds} rounds.")

    return Flow(name, (step,), work, description)


def swarm(*agents: Agent, max_handoffs: int = 10, name: str = "swarm", description: str = "") -> Flow:
    """The first begins. Each may answer, or hand the task to another with a note."""
    if not (agents and all(isinstance(agent, Agent) for agent in agents)):
        raise InputError("Give a swarm its agents one by one: swarm(first, second).")
    members = {agent.name: agent for agent in agents}
    if len(members) < len(agents):
        raise InputError("Each agent of a swarm needs a name of its own.")

    async def work(run: Run, message: str) -> str:
        current = agents[0]
        for turn in range(max_handoffs + 1):
            output = await run.step(turn, current, message, tools=[_handoff([a for a in agents if a is not current])])
            if not output.startswith(_HANDOFF):
                return output
            target, note = json.loads(output.removeprefix(_HANDOFF))
            run.job.emit("handoff", to=target, by=current.name, note=note)
            message, current = f"{message}\n\nNote from {current.name}: {note}", members[target]
        run.job.emit("flow-terminated", reason="max_handoffs")
        raise StuckError(f"{name} handed its task on {max_handoffs} times without an answer.")

    return Flow(name, _some(agents), work, description)


def _handoff(others: Sequence[Agent]) -> Action:
    names = [agent.name for agent in others]

    def hand_off(to: str, note: Annotated[str, "What you have found or done."]) -> str:
        if to not in names:
            raise InputError(f"Choose one of: {', '.join(names)}.")
        return _HANDOFF + json.dumps([to, note])

    listing = "".join(f"\n- {agent.name}: {agent.description}" for agent in others)
    return define_action(
        hand_off, description=f"Pass the task to someone better suited:{listing}", effect="read", final=True
    )


def _some(steps: Sequence[Step]) -> tuple[Step, ...]:
    if not steps or not all(isinstance(step, Flow) or callable(step) for step in steps):
        raise InputError("A flow needs steps, each an agent, a flow or a function.")
    return tuple(steps)
