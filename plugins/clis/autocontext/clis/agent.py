"""What it takes to use any agent's program as a model."""

import asyncio
import json
import re
import shlex
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import attrs

from autocontext.clis import OWN_DEFAULT
from autocontext.errors import AutoctxError, CallError, InputError, ProviderError, RejectedError, TransientError
from autocontext.models import NEW_SESSION, Endpoint, OnText, Provider, Reply, Request, Usage
from autocontext.records import Json
from autocontext.redaction import redact
from autocontext.text import byte_size, one_line
from autocontext.workspace import Finished, Limits, Process, run_process

MOST_OUTPUT_BYTES = 200_000_000
MOST_PROMPT_BYTES = 8_000_000
ASKING_SECONDS = 30
CONFINED = frozenset(("agent", "confined"))
NO_INSTRUCTION = "You are a helpful assistant."
"""In place of an agent's own prompt, which is long and about coding."""
_STATUS = re.compile(r"(?i)(?:^|status\W{0,4}|code\W{0,4}|error:? )([45]\d\d)\b")


@attrs.frozen
class Launch:
    arguments: Sequence[str]
    prompt: str
    environment: Mapping[str, str] = attrs.Factory(dict)


@attrs.define
class Answer:
    """What an agent has said so far."""

    on_text: OnText
    pieces: list[str] = attrs.Factory(list)
    session: str = ""
    reply: Reply | None = None
    error: AutoctxError | None = None

    def say(self, text: str) -> None:
        self.pieces.append(text)
        self.on_text(text)

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class AgentProgram(Provider):
    """Runs the program once for each call, and reads lines of JSON from it."""

    program: str
    install: str
    concurrency = 4
    attempts = 2
    """An agent has done its own retrying by the time it fails."""
    features = frozenset(("agent",))
    price_list = ""
    """Its maker's, if it takes models by their names there."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.name, self._timeout, self.options = endpoint.backend, endpoint.timeout, endpoint.options
        self.environ = {name: value for name, value in endpoint.environ.items() if not _is_our_key(name)}
        # Agents put their folder in the prompt and keep notes on each, so every plain call shares an empty one.
        cache = endpoint.environ.get("AUTOCONTEXT_CACHE_DIR") or Path.home() / ".cache" / "autoctx"
        self.empty_folder = Path(cache, "empty", endpoint.backend).absolute()

    async def launch(self, request: Request, scratch: Path) -> Launch:
        """`scratch` is a folder for files that last as long as the call."""
        raise NotImplementedError

    def read(self, event: Json, answer: Answer) -> None:
        raise NotImplementedError

    async def logged_in(self) -> bool:
        raise NotImplementedError

    def cost(self, model: str, usage: Usage) -> float | None:
        if not self.price_list or model == OWN_DEFAULT:
            return None
        from autocontext.providers import list_price

        return list_price(model, usage, self.price_list)

    async def complete(self, request: Request) -> Reply:
        return await self.stream(request, lambda text: None)

    async def stream(self, request: Request, on_text: OnText) -> Reply:
        if sum(byte_size(message.content) for message in request.messages) > MOST_PROMPT_BYTES:
            raise RejectedError(f"The prompt is over {MOST_PROMPT_BYTES / 1e6:g} MB, which an agent would cut short.")
        answer = Answer(on_text)
        try:
            async with asyncio.timeout(self._timeout):
                await self.converse(request, answer)
        except TimeoutError as error:
            message = f"{self.name} did not finish in {self._timeout:g} s (AUTOCONTEXT_TIMEOUT), and was killed."
            raise CallError(message, billable=True) from error
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise CallError(f"{self.name} printed something unexpected: {error!r}.", billable=True) from error
        assert answer.reply is not None
        if not answer.pieces:
            on_text(answer.reply.text)
        return attrs.evolve(answer.reply, session=answer.session if request.session else "")

    async def converse(self, request: Request, answer: Answer) -> None:
        """Leaves a reply in `answer`, or raises."""
        with TemporaryDirectory(prefix="autoctx-") as scratch:
            launch = await self.launch(request, Path(scratch))
            async with self.running(request, launch) as process:
                process.write(launch.prompt, last=True)
                async for event in events(process):
                    self.read(event, answer)
                if not answer.reply:
                    raise answer.error or self.died(await process.stop())

    @asynccontextmanager
    async def running(self, request: Request, launch: Launch) -> AsyncIterator[Process]:
        process = await self.start(request, launch)
        try:
            yield process
        finally:
            await process.stop()

    async def start(self, request: Request, launch: Launch) -> Process:
        argv, environment = [*self.command(request.model), *launch.arguments], {**self.environ, **launch.environment}
        try:
            return await Process.start(
                argv, cwd=self.folder(request.workspace), environment=environment, output_bytes=MOST_OUTPUT_BYTES
            )
        except OSError as error:
            raise ProviderError(f"Cannot run {argv[0]}: {error.strerror}.") from error

    async def ask(self, *arguments: str) -> Finished:
        """Put a question to the program that needs no model."""
        limits = Limits(ASKING_SECONDS)
        return await run_process(
            [*self.command(), *arguments], "", cwd=self.folder(), environment=self.environ, limits=limits
        )

    def command(self, model: str = "") -> list[str]:
        """Absolute, since the program is run in another folder."""
        try:
            given = self.options.get("command") or self.usual_command(model)
            program, *arguments = shlex.split(given) if isinstance(given, str) else map(str, given)
        except (ValueError, TypeError) as error:
            raise ProviderError(f"{self.name} has no usable command. {self.install}") from error
        if not (found := shutil.which(program, path=self.environ.get("PATH"))):
            raise ProviderError(f"{program} is not installed. {self.install}")
        return [str(Path(found).absolute()), *arguments]

    def usual_command(self, model: str) -> str:
        return self.program

    def folder(self, workspace: str = "") -> Path:
        if not workspace:
            self.empty_folder.mkdir(parents=True, exist_ok=True)
        return Path(workspace or self.empty_folder)

    async def obstacle(self) -> str:
        try:
            self.command()
            return "" if await self.logged_in() else f"{self.program} is not logged in."
        except (ProviderError, InputError, OSError) as error:
            return str(error)

    def failure(self, said: str, status: int | None = None) -> AutoctxError:
        message = f"{self.name} failed: {one_line(redact(said), 400)}"
        status = status or next(map(int, _STATUS.findall(said)), 0)
        if status in (400, 413, 422):
            return RejectedError(message)
        return TransientError(message, status=status) if status == 429 or status >= 500 else ProviderError(message)

    def died(self, ended: Finished) -> AutoctxError:
        if ended.exceeded:
            return CallError(f"{self.name} printed over {MOST_OUTPUT_BYTES / 1e6:g} MB, and was killed.", billable=True)
        return self.failure(f"it ended with status {ended.status} and no reply. {ended.stderr.strip()[-300:]}")


async def events(process: Process) -> AsyncIterator[Json]:
    """Lines that are not JSON objects are an agent's chatter."""
    while line := await process.line():
        try:
            found = json.loads(line)
        except ValueError, RecursionError:
            continue
        if isinstance(found, dict):
            yield found


def option(flag: str, value: str) -> list[str]:
    """As one argument, so that a value cannot pass for another option."""
    return [] if value in ("", OWN_DEFAULT, NEW_SESSION) else [f"{flag}={value}"]


def system_file(request: Request, scratch: Path) -> str:
    (path := scratch / "system.md").write_text(request.system or NO_INSTRUCTION, encoding="utf-8", errors="replace")
    return str(path)


def prompt_of(request: Request, *, with_system: bool = False) -> str:
    """The conversation as the one text that an agent takes. A resumed session has all but the last message."""
    *earlier, last = request.turns or [request.messages[-1]]
    resumed = request.session not in ("", NEW_SESSION)
    history = "".join(f"<{turn.role}>\n{turn.content}\n</{turn.role}>\n" for turn in earlier if not resumed)
    parts = (
        request.system if with_system and not resumed else "",
        history and f"The conversation so far:\n{history}\nReply, as the assistant, to the user's next message:",
        last.content,
        request.schema and f"Reply with JSON and nothing else. Its schema: {json.dumps(request.schema)}",
    )
    prompt = "\n\n".join(part for part in parts if isinstance(part, str) and part)
    # An agent would take these for one of its own commands.
    return f"The user's message:\n{prompt}" if prompt.lstrip().startswith(("/", "!", "#")) else prompt


def _is_our_key(name: str) -> bool:
    return name.startswith("AUTOCONTEXT_") and name.endswith("_API_KEY")
