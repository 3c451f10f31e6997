"""One attempt at one job, in the submitter's project or in a copy of it."""

import asyncio
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import attrs

from autocontext import Offer
from autocontext.app import App
from autocontext.calls import current_crew
from autocontext.errors import AutoctxError, InputError
from autocontext.files import read_text
from autocontext.operations import Call, Listener, Operation, parameters
from autocontext.queue import parcels
from autocontext.queue.board import Board
from autocontext.queue.database import PARCELS
from autocontext.queue.records import Order, Outcome, moved
from autocontext.queue.repeating import NOT_AGAIN, BegunError, starts_over
from autocontext.queue.sharing import PartDone, Workforce, recall
from autocontext.records import Json, unstructure
from autocontext.redaction import without_secrets
from autocontext.travel import Courier, Luggage

CHECKPOINT_SECONDS = 10


@attrs.frozen
class Attempt:
    own: App
    board: Board
    order: Order
    listener: Listener
    rate: float | None
    help_out: Callable[[], bool]

    async def run(self) -> Outcome:
        order = self.order
        with ExitStack() as stack:
            under = (
                Path(stack.enter_context(TemporaryDirectory(prefix="autoctx-job-"))).resolve()
                if order.travels
                else None
            )
            if under:
                if (parcel := self.board.parcel(order.job, parcels.CHECKPOINT, parcels.OUTWARD)) is None:
                    raise InputError("What it needs is no longer in the queue. Queue it afresh.")
                parcels.unpack(parcel, order.places, under)
            app = stack.enter_context(order.places.opened(under, self.own))
            stack.enter_context(chdir(app.settings.cwd))
            stack.enter_context(_own_imports(app.settings.root))
            call = Call(app, self.listener, order.local)
            current_crew.set(Workforce(self.board, order, call, self.rate, self.help_out))
            recall(self.board.db, order, app.store)
            try:
                outcome = await self._perform(call, under)
            except PartDone as done:
                return Outcome(done.result)
            except AutoctxError as error:
                error.args = (_as_at_home(_for_a_copy(str(error)) if under else str(error), under),)
                raise
        return Outcome(
            json.loads(_as_at_home(json.dumps(outcome.result), under)),
            _as_at_home(outcome.text, under),
            outcome.exit_code,
        )

    async def _perform(self, call: Call, under: Path | None) -> Outcome:
        order, app = self.order, call.app
        operation = app.operation(order.operation)
        arguments = with_paths(operation, self.board.arguments(order), partial(moved, under))
        courier = courier_of(call, operation, arguments)
        if under:
            await courier.arrive(partial(moved, under))
        if order.browser_url:
            arguments["reference"] = "\n\n".join(filter(None, (arguments.get("reference"), await self._page())))
        if not ((again := courier.again()) or order.part):
            if self.board.has_begun(order.id):
                raise BegunError(NOT_AGAIN)
            if starts_over(order):
                self.board.mark_begun(order.id)
        name, arguments = again or (order.operation, arguments)
        saving = asyncio.create_task(self._save_now_and_then(courier, under))
        try:
            result = await app.operation(name).perform(arguments, call)
        finally:
            saving.cancel()
            await asyncio.wait([saving])
        if under and (luggage := await courier.yields()) != Luggage():
            self.board.db.put(PARCELS, job=order.id, kind=parcels.HOMEWARD, content=parcels.pack(app, luggage, under))
        return Outcome(unstructure(result), result.render(), result.exit_code)

    async def _page(self) -> str:
        """By this worker's own policy, whatever the submitter's is."""
        from autocontext.browser import take_snapshot

        page = await take_snapshot(self.own, self.order.browser_url, f"queue/{self.order.id}/browser")
        return f"The page at {page.url}:\n{read_text(Path(page.text_path))}"

    async def _save_now_and_then(self, courier: Courier, under: Path | None) -> None:
        saved = ""
        while under and not self.order.part:
            await asyncio.sleep(CHECKPOINT_SECONDS)
            if (stage := courier.stage()) != saved:
                with suppress(OSError, AutoctxError):  # Its files are changing under us, and the next try may do.
                    luggage = Luggage(paths_in(courier.params)) + await courier.needs() + await courier.yields()
                    self.board.db.put(
                        PARCELS,
                        job=self.order.id,
                        kind=parcels.CHECKPOINT,
                        content=parcels.pack(courier.app, luggage, under),
                    )
                    saved = stage


def courier_of(call: Call, operation: Operation, arguments: Json) -> Courier:
    offer = call.app.plugins.offers("couriers", Offer).get(operation.op.name)
    kind: type[Courier] = call.app.plugins.load(offer) if offer else Courier
    return kind(call, operation.checked(arguments, call.app, local=call.local))


def paths_in(params: Any) -> list[Path]:
    values = attrs.astuple(params, recurse=False)
    return [
        one for value in values for one in (value if isinstance(value, tuple) else [value]) if isinstance(one, Path)
    ]


def with_paths(operation: Operation, arguments: Json, change: Callable[[Path], Path]) -> Json:
    params = parameters(arguments | dict(operation.op.fixed), operation.params)

    def changed(value: object, given: object) -> object:
        if isinstance(value, tuple):
            return [changed(one, one) for one in value]
        return str(change(value)) if isinstance(value, Path) else given

    return {name: changed(getattr(params, name), given) for name, given in arguments.items()}


def _for_a_copy(failure: str) -> str:
    """Its run does not come home, so there is none to resume."""
    lines = [line for line in failure.splitlines() if "autoctx resume" not in line]
    advice = "It worked in a copy of the project. To send another file along: autoctx queue --carry PATH ..."
    return "\n".join([*lines, *[advice] * ("No such file" in failure)])


def _as_at_home(text: str, under: Path | None) -> str:
    return without_secrets(text.replace(str(under), "") if under else text)


@contextmanager
def _own_imports(project: Path) -> Iterator[None]:
    """The next job may have another module of the same name, or this one edited."""
    path, before = list(sys.path), set(sys.modules)
    try:
        yield
    finally:
        sys.path[:] = path
        for name in sys.modules.keys() - before:
            file = Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "")
            if (
                file.is_relative_to(project)
                and "site-packages" not in file.parts
                and not name.startswith("autocontext.")
            ):
                del sys.modules[name]
