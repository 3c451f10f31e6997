"""`repl`."""

import re

import attrs

from autocontext.errors import AutoctxError
from autocontext.models import Message, Request
from autocontext.operations import Call, Result, param
from autocontext.scenarios.interpreter import Interpreter, interpreter
from autocontext.scenarios.ops.rounds import Desk, OneTask, desk_for
from autocontext.text import abridge, one_line

SYSTEM = """\
You work on a task in a Python session that keeps its variables from turn to turn. It has the standard library, \
and no network. These are set: `task`; `reference`, which may be long; and `draft`, an earlier answer or empty.

Reply with one ```python block, and you will be shown what it prints. When you have finished, assign your final \
answer, as text, to the variable `answer`."""
SHOWN = 4000
_CODE = re.compile(r"```(?:python3?|py)?[ \t]*\n(.*?)```", re.DOTALL)


@attrs.frozen(kw_only=True)
class Repl(OneTask):
    max_turns: int = param("Replies of the model.", 8, minimum=1, maximum=100)


@attrs.frozen
class Turn:
    code: str
    printed: str


@attrs.frozen
class Worked(Result):
    answer: str
    score: float
    reasoning: str
    turns: tuple[Turn, ...]
    stand_in: bool
    calls: int
    cost_usd: float | None

    def render(self) -> str:
        return self.answer


async def repl(params: Repl, call: Call) -> Worked:
    """The model's code runs in a sandbox with no network and none of your files. Its answer is then judged."""
    async with desk_for(params, call) as desk:
        task = desk.task
        variables = {"task": task.prompt, "reference": task.reference_context, "draft": params.output}
        async with interpreter(variables) as python:
            answer, turns = await _work(desk, python, params.max_turns, call)
        score, bill = await desk.score(answer), desk.session.bill()
    call.listener.say(f"Scored {score.value:.2f}. Spent {bill}.")
    return Worked(answer, score.value, score.feedback, tuple(turns), desk.stand_in, bill.calls, bill.cost_usd)


async def _work(desk: Desk, python: Interpreter, most_turns: int, call: Call) -> tuple[str, list[Turn]]:
    """A reply with no code in it is the answer."""
    messages = [Message("system", f"{SYSTEM}\n\n{desk.known}".strip()), Message("user", desk.task.prompt)]
    turns: list[Turn] = []
    for left in reversed(range(most_turns)):
        reply = await desk.writer.complete(Request(tuple(messages)))
        if not (code := "\n".join(_CODE.findall(reply.text))):
            if reply.stop != "complete" or not reply.text.strip():
                raise AutoctxError("The model's reply was empty or cut off. See --max-tokens.")
            return reply.text.strip(), turns
        printed, answer = await python.run(code)
        turns.append(Turn(code, abridge(printed, SHOWN)))
        call.listener.say(f"Turn {len(turns)}: {one_line(code, 60)} -> {one_line(printed, 60)}")
        if answer:
            return answer, turns
        urge = "\n\nThis is your last turn: give the answer now, as plain text." * (left == 1)
        messages += [reply.message, Message("user", (turns[-1].printed or "It printed nothing.") + urge)]
    raise AutoctxError(f"The model gave no answer in {most_turns} turns. Raise --max-turns.")
