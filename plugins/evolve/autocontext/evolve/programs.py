"""The user's own program as the one who does the task.

It is dressed as a provider, so that its runs share the ledger, the ceilings and resuming with model calls.
"""

import asyncio
import json
import shlex
import shutil
import traceback
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path

import attrs

from autocontext.background import invoke
from autocontext.errors import CallError, InputError, ProviderError
from autocontext.evolve.apps import Application
from autocontext.evolve.userfunctions import Function, import_function
from autocontext.knowledge import Task
from autocontext.models import Endpoint, Provider, Reply, Request, Usage
from autocontext.operations import Call
from autocontext.plugins import FOREIGN_FAILURES
from autocontext.records import Json, dumps, structure
from autocontext.text import abridge, one_line
from autocontext.usercode import signature
from autocontext.workspace import Limits, run_process

TRACEBACK_KEPT = 1500
LONGEST_TRACE = 20_000
COST_MARGIN = 2
"""A case is assumed to cost at most this many times the dearest so far."""


@attrs.frozen
class _Usage:
    tokens_in: int = attrs.field(default=0, validator=attrs.validators.ge(0))
    tokens_out: int = attrs.field(default=0, validator=attrs.validators.ge(0))
    cost_usd: float | None = attrs.field(default=None, validator=attrs.validators.optional(attrs.validators.ge(0)))


@attrs.frozen
class Returned:
    output: str
    trace: str = ""
    score: float | None = None
    feedback: str = ""
    usage: _Usage = _Usage()
    fault: str = ""
    """Why the rest could not be used. What it cost is owed all the same."""


class Program(Provider):
    def __init__(self, call: Call, task: Task, function: Function | None, *, metered: bool) -> None:
        """A `metered` program must report what each case cost."""
        self.name = task.program or task.command or task.app
        self.metered = metered
        self.dearest: float | None = None
        self.first_case = asyncio.Lock()
        self.functions: list[Function] = []
        self.files: list[Path] = []
        self._hides_costs = False
        self._settings = call.app.settings
        self._seconds = self._settings.whole_number("TIMEOUT") or Endpoint().timeout
        self.app = Application(call, self._argv(task.app), task.originals, self._launch) if task.app else None
        self._run = self.app or (
            self._command(task.command) if task.command else self._function(call, task.program, function)
        )

    async def complete(self, request: Request) -> Reply:
        self._require_costs()
        result = await self._run(json.loads(request.messages[0].content))
        try:
            returned = _understood(result)
        except (ValueError, TypeError, RecursionError) as error:
            returned = Returned("", usage=_usage_in(result), fault=f"{self.name} returned something unusable: {error}")
        usage = returned.usage
        self._hides_costs |= usage.cost_usd is None and not returned.fault
        self._require_costs()
        return Reply(dumps(returned), Usage(usage.tokens_in, usage.tokens_out), cost_usd=usage.cost_usd)

    def cost(self, model: str, usage: Usage) -> float | None:
        return COST_MARGIN * (self.dearest or 0) if self.metered else None

    def _require_costs(self) -> None:
        if self.metered and self._hides_costs and self.app:
            raise ProviderError(f"{self.name} called a model whose price is unknown. Give it a `price` in a preset.")
        if self.metered and self._hides_costs:
            raise ProviderError(
                f'{self.name} reports no cost, so no ceiling on cost can be kept. Return "usage": {{"cost_usd": ...}}, '
                "or drop --max-cost and --max-case-cost."
            )

    def _function(self, call: Call, reference: str, given: Function | None) -> Callable[[Json], Awaitable[object]]:
        function = given or import_function(call, reference, "program")
        try:
            signature(function).bind({}, {})
        except (TypeError, ValueError) as error:
            raise InputError(f"The program {reference} must be a function of (context, case): {error}.") from error
        self.functions += getattr(function, "functions", [function])

        async def run(given: Json) -> object:
            deadline = asyncio.timeout(self._seconds)
            try:
                async with deadline:
                    return await invoke(function, given["context"], given["case"])
            except FOREIGN_FAILURES as error:
                raise self._timed_out() if deadline.expired() else self._crashed(_traceback(error)) from error

        return run

    def _command(self, command: str) -> Callable[[Json], Awaitable[object]]:
        argv = self._argv(command)

        async def run(given: Json) -> object:
            printed = await self._launch(argv, json.dumps(given) + "\n", {})
            try:
                return json.loads(printed)
            except (ValueError, RecursionError) as error:
                said = one_line(printed, 100)
                raise self._crashed(f"It must print one JSON value, and log to stderr. It printed: {said}") from error

        return run

    def _argv(self, command: str) -> list[str]:
        folder, path = self._settings.cwd, self._settings.environ.get("PATH")
        try:
            argv = shlex.split(command)
        except ValueError as error:
            raise InputError(f"Cannot read the command {command!r}: {error}.") from error
        if not (argv and (shutil.which(argv[0], path=path) or shutil.which(folder / argv[0]))):
            raise InputError(f"Cannot run {command!r}: no such program. The command is run without a shell.")
        self.files += [folder / word for word in argv[:1] if "/" in word and not Path(word).is_absolute()]
        self.files += [folder / word for word in argv[1:] if len(word) < 200]
        return argv

    async def _launch(self, argv: Sequence[str], given: str, variables: Mapping[str, str]) -> str:
        settings, limits = self._settings, Limits(self._seconds)
        ended = await run_process(
            argv, given, cwd=settings.cwd, environment={**settings.environ, **variables}, limits=limits
        )
        if ended.exceeded == "time":
            raise self._timed_out()
        if ended.exceeded:
            raise self._crashed(f"It printed over {limits.output_bytes:,} bytes.")
        if ended.status:
            raise self._crashed(f"{ended.stderr.strip()}\nExit status {ended.status}.".strip())
        return ended.stdout

    def _timed_out(self) -> CallError:
        return CallError(f"{self.name} did not finish in {self._seconds:g} s (AUTOCONTEXT_TIMEOUT).", billable=True)

    def _crashed(self, details: str) -> CallError:
        return CallError(f"{self.name} failed:\n{details[-TRACEBACK_KEPT:]}", billable=True)


def _traceback(error: BaseException) -> str:
    """The user's frames only."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if Path(frame.filename).parent != Path(__file__).parent]
    return "".join(report.format()).strip()


def _understood(result: object) -> Returned:
    if result is None or (isinstance(result, dict) and "output" not in result):
        raise ValueError('return text, or wrap the answer, as in {"output": ..., "trace": ...}')
    fields = {key: value for key, value in result.items() if value is not None} if isinstance(result, dict) else {}
    fields["output"] = _text(result["output"] if isinstance(result, dict) else result)
    if "trace" in fields:
        fields["trace"] = abridge(_text(fields["trace"]), LONGEST_TRACE)
    if "score" in fields:
        fields["score"] = float(fields["score"])
        if not 0 <= fields["score"] <= 1:
            raise ValueError("its score must lie between 0 and 1")
    return structure(fields, Returned)


def _usage_in(result: object) -> _Usage:
    try:
        return structure(result.get("usage") if isinstance(result, dict) else None, _Usage)
    except ValueError:
        return _Usage()


def _text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return text.encode(errors="replace").decode()
