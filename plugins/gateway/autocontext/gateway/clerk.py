"""All that touches the database, on a thread of its own, so that no fault or wait there reaches a request."""

import asyncio
import json
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Self

from autocontext.app import App
from autocontext.errors import AutoctxError, InputError
from autocontext.gateway.canary import Referee
from autocontext.gateway.lineup import Lineup, lineups
from autocontext.gateway.metering import Meter, priced
from autocontext.gateway.options import Options
from autocontext.gateway.upstreams import Upstream
from autocontext.plugins import describe
from autocontext.production_traces import Trace
from autocontext.promotion import SCHEMA, Registry
from autocontext.records import Json
from autocontext.redaction import redact
from autocontext.traces import Redactor, Traces, record_feedback
from autocontext.web import NotFoundError

TICK_SECONDS = 0.05
MOST_WAITING = 10_000
SECONDS_BETWEEN_WARNINGS = 60
FEEDBACK_SECONDS = 1
"""A reply can reach its client a moment before its trace reaches us."""


class Clerk:
    def __init__(self, app: App, options: Options, upstream: Upstream, say: Callable[[str], None]) -> None:
        self.lineups: list[Lineup] = []
        self.app_id = app.settings.get("APP_ID") or "gateway"
        self.meter, self.recorded, self.lost = Meter(options.max_cost, self.app_id, options.env), 0, 0
        self._app, self._options, self._upstream, self._say = app.apart(), options, upstream, say
        self.referee, self._redactor = Referee(self._app), Redactor.of(app.settings)
        self._traces, self._feedback = deque[Trace](), deque[tuple[Json, Future[str], float]]()
        self._revision, self._warned = -1, dict[str, float]()
        self._stopping, self._thread = threading.Event(), threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self._tick()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def add(self, trace: Trace) -> None:
        with self.harmless("price a call"):
            self.meter.add(priced(trace, self._upstream)["usage"].get("estimatedCostUsd"))
        if self._options.no_record:
            return
        if len(self._traces) < MOST_WAITING:
            self._traces.append(trace)
        else:
            self.lost += 1

    async def feedback(self, given: Json) -> str:
        done: Future[str] = Future()
        done.set_running_or_notify_cancel()
        self._feedback.append((given, done, time.monotonic() + FEEDBACK_SECONDS))
        return await asyncio.wrap_future(done)

    @contextmanager
    def harmless(self, doing: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 - whatever it is, the users' calls go on
            if time.monotonic() >= self._warned.get(doing, -1e9) + SECONDS_BETWEEN_WARNINGS:
                self._warned[doing] = time.monotonic()
                self._say(f"Could not {doing}, and calls go on without that: {redact(describe(error))}")

    def _work(self) -> None:
        with self._app:
            while not self._stopping.wait(TICK_SECONDS):
                self._tick()
            self._tick()

    def _tick(self) -> None:
        asked = [self._feedback.popleft() for _ in range(len(self._feedback))]
        with self.harmless("store the day's spending"):
            self.meter.sync(self._app.store)
        with self.harmless("record calls"):
            self._record()
        for entry in asked:
            self._note(*entry)
        with self.harmless("judge a canary"):
            for decision in self.referee.judge(self.lineups):
                self._say(decision)
        with self.harmless("look up the active contexts"):
            self._refresh()

    def _record(self) -> None:
        ready = []
        for trace in [self._traces.popleft() for _ in range(len(self._traces))]:
            self.lost += 1
            with self.harmless("redact a call"):
                # JavaScript can cut a character in half, which no store takes.
                whole = json.loads(json.dumps(trace, ensure_ascii=False).encode(errors="replace"))
                ready.append(self._redactor.trace(whole))
        stored = Traces(self._app.store).add(ready) if ready else 0
        self.recorded, self.lost = self.recorded + stored, self.lost - stored

    def _note(self, given: Json, done: Future[str], deadline: float) -> None:
        try:
            if Traces(self._app.store).find(given["trace"]):
                done.set_result(record_feedback(self._app, given))
            elif time.monotonic() < deadline and not self._stopping.is_set():
                self._feedback.append((given, done, deadline))
            else:
                raise NotFoundError("There is no trace with that id, or of that reply.")
        except Exception as error:  # noqa: BLE001 - raised where it is awaited
            done.set_exception(error if isinstance(error, InputError) else AutoctxError(describe(error)))

    def _refresh(self) -> None:
        self._app.store.open(SCHEMA)
        if (revision := (registry := Registry(self._app.store)).revision) != self._revision:
            before = {lineup.scenario: _described(lineup) for lineup in self.lineups}
            self.lineups = lineups(registry, self._options.env, self._options.scenarios)
            self._revision, after = revision, {lineup.scenario: _described(lineup) for lineup in self.lineups}
            for name in sorted(name for name in before | after if before.get(name) != after.get(name)):
                self._say(f"{name}: {after.get(name, 'nothing is served')}.")


def _described(lineup: Lineup) -> str:
    entries = filter(None, (lineup.active, lineup.canary))
    return ", and ".join(
        f"{entry.candidate.id} is {'the canary' if entry is lineup.canary else 'active'}" for entry in entries
    )
