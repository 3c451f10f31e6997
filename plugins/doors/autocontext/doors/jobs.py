"""An operation under way. It has a thread and a connection of its own, so a long search holds up no other caller."""

import asyncio
import json
import secrets
import threading
from collections import deque
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Literal

import attrs

from autocontext import logs
from autocontext.app import App
from autocontext.errors import AutoctxError
from autocontext.operations import Call, Listener, Operation, Result
from autocontext.plugins import FOREIGN_FAILURES, describe
from autocontext.records import Json, unstructure
from autocontext.redaction import redact, without_secrets
from autocontext.text import clip

MESSAGES_KEPT = 50


class CrashError(AutoctxError):
    """A fault in an operation itself."""


@attrs.frozen
class JobView(Result):
    job_id: str
    tool: str
    status: Literal["running", "completed", "failed", "canceled"]
    subject: str
    """The id of the run or mission that it works on, once there is one."""
    done: int
    total: int
    activity: str
    said: int
    """How many messages there have been, of which `messages` are the latest."""
    messages: tuple[str, ...]
    error: str
    result: Json | None
    text: str
    """The result as a person reads it, if that was asked for."""

    def render(self) -> str:
        return self.error or self.text or f"{self.job_id} is {self.status}."


class Job(Listener):
    def __init__(self, app: App, tool: str, operation: Operation, arguments: Mapping[str, object], local: bool) -> None:
        self.id, self.tool = f"job-{secrets.token_hex(4)}", tool
        self.latest = (0, 0, "")
        self.error: AutoctxError | None = None
        self._outcome: Result | None = None
        self._subject, self._said, self._messages = "", 0, deque[str](maxlen=MESSAGES_KEPT)
        self._task: Future[asyncio.Task[object]] = Future()
        self._ended: Future[None] = Future()
        self._ended.set_running_or_notify_cancel()
        work = self._perform(app.apart(), operation, arguments, local)
        self._thread = threading.Thread(target=self._run, args=[work], daemon=True)
        self._thread.start()

    @property
    def over(self) -> bool:
        return self._ended.done()

    @property
    def result(self) -> Json | None:
        if self._outcome is None:
            return None
        plain: Json = json.loads(
            without_secrets(json.dumps(unstructure(self._outcome), ensure_ascii=False)).encode(errors="replace")
        )
        return plain

    async def wait(self, seconds: float | None = None) -> None:
        if not self.over:
            await asyncio.wait([asyncio.wrap_future(self._ended)], timeout=seconds)

    def cancel(self) -> None:
        task = self._task.result()
        with suppress(RuntimeError):  # It has ended.
            task.get_loop().call_soon_threadsafe(task.cancel)

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def collect(self) -> Json:
        """Its result, or its error raised."""
        if (result := self.result) is None:
            raise self.error or AutoctxError("It was cancelled.")
        return result

    @property
    def _ending(self) -> Literal["completed", "failed", "canceled"]:
        if self._outcome:
            return "completed"
        is_fault = self.error and self.error.exit_code > 1
        return "failed" if is_fault else "canceled"

    def view(self, *, with_text: bool = False) -> JobView:
        over, outcome = self.over, self._outcome
        return JobView(
            self.id,
            self.tool,
            self._ending if over else "running",
            self._subject,
            *self.latest,
            self._said,
            tuple(self._messages),
            redact(str(self.error or "")).encode(errors="replace").decode(),
            self.result if over else None,
            without_secrets(outcome.render()) if over and outcome and with_text else "",
        )

    def say(self, text: str) -> None:
        self._messages.append(clip(without_secrets(text), 4000).encode(errors="replace").decode())
        self._said += 1

    def progress(self, done: int, total: int, activity: str) -> None:
        self.latest = done, total, activity

    def began(self, subject: str) -> None:
        self._subject = subject

    def _run(self, work: Coroutine[object, object, None]) -> None:
        try:
            with suppress(asyncio.CancelledError):
                asyncio.run(work)
        finally:
            self._ended.set_result(None)

    async def _perform(self, app: App, operation: Operation, arguments: Mapping[str, object], local: bool) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._task.set_result(task)
        try:
            with app:
                self._outcome = await operation.perform(arguments, Call(app, self, local))
        except AutoctxError as error:
            self.error = error
        except FOREIGN_FAILURES as error:
            logs.logger().exception("an operation crashed", tool=self.tool)
            self.error = CrashError(f"{self.tool} crashed: {describe(error)}")
