"""Receives a live call: admits it, finds its context and begins its trace."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from autocontext.app import App
from autocontext.errors import AutoctxError, InputError
from autocontext.gateway import swapping
from autocontext.gateway.canary import MARK
from autocontext.gateway.clerk import Clerk
from autocontext.gateway.options import Options
from autocontext.gateway.outlet import Outlet
from autocontext.gateway.swapping import Steered
from autocontext.gateway.upstreams import Backend, Upstream
from autocontext.gateway.wires import WIRES, Chat, Wire
from autocontext.gateway.witness import Witness
from autocontext.integrations import Recorder, Recording, autocontext_session
from autocontext.knowledge import TRAINED, Bundle
from autocontext.models import Message
from autocontext.production_traces import hash_user_id, install_salt
from autocontext.records import Json, digest
from autocontext.text import one_line
from autocontext.traces import Redactor, project_root

MOST_NOTICES = 20
UNMATCHED = "unmatched"
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")
"""Or redaction could take a hash for a card or phone number."""


class Reception:
    def __init__(
        self, app: App, options: Options, clerk: Clerk, upstream: Upstream, say: Callable[[str], None]
    ) -> None:
        self._app, self._options, self._clerk, self._say = app, options, clerk, say
        env = {"environmentTag": options.env, "appId": clerk.app_id}
        try:
            self._recorders = {kind.vendor: Recorder(kind.vendor, {}, clerk, env, project_root(app)) for kind in WIRES}
        except ValueError as error:
            raise InputError("AUTOCONTEXT_APP_ID and --env take lower-case letters, digits, - and _.") from error
        self._upstream = upstream
        self._noticed: set[str] = set()
        self._revision: object = None
        self.unmatched = 0

    def receive(self, wire: Wire, outlet: Outlet) -> tuple[Steered, Recording]:
        self._clerk.meter.admit()
        headers = outlet.request.headers
        user, session = headers.get("x-autoctx-user") or wire.user, headers.get("x-autoctx-session")
        recording, steered, served = self._recording(wire, user, session), Steered(wire), "none"
        with self._clerk.harmless("apply a context"):
            if self._clerk.lineups:
                steered, served = self._steer(wire, user or session or "", recording.metadata)
        outlet.headers["x-autoctx-context"] = served
        if not self._options.no_record:
            outlet.headers["x-autoctx-trace"] = recording.id
        return steered, recording

    def witness(
        self, model: str, conversation: Sequence[Message], id: str, session: str, headers: Mapping[str, str]
    ) -> Witness:
        """For one task over AG-UI or A2A, which its client knows by that `id`."""
        (wire := Chat.of(model, conversation)).id = id
        user, session = headers.get("x-autoctx-user", ""), headers.get("x-autoctx-session") or session
        return Witness(wire, self._recording(wire, user, session))

    def failed(self, error: AutoctxError) -> None:
        """The client is told, and the trace says why."""

    def _recording(self, wire: Wire, user: str, session: str | None) -> Recording:
        with autocontext_session(user_id=user or None, session_id=session):
            return Recording(self._recorders[wire.vendor], wire.exchange(wire.body))

    def _steer(self, wire: Wire, user: str, metadata: Json) -> tuple[Steered, str]:
        for lineup in self._clerk.lineups:
            active, canary = (
                one if one and self._suits(one.bundle) and swapping.fits(wire, one.bundle) else None
                for one in (lineup.active, lineup.canary)
            )
            if not (active or canary):
                continue
            mark: Json = {}
            if canary:
                # Without a user's id, a conversation is known by how it began.
                who = hash_user_id(user or next(iter(wire.said()), ""), self._salt)[:16].translate(_AS_LETTERS)
                mark = {"trial": lineup.trial, "user": who, "canary": lineup.takes(who, self._options.canary_share)}
            if not (entry := canary if mark.get("canary") else active):
                metadata[MARK] = mark
                return Steered(wire), "none"
            steered, candidate = swapping.steered(wire, entry.bundle), entry.candidate
            metadata[MARK] = mark | {"scenario": candidate.scenario, "candidate": candidate.id}
            return steered, f"{quote(candidate.scenario)}/{candidate.id}" + "; canary" * (entry is canary)
        self._notice(wire)
        return Steered(wire), UNMATCHED

    def _suits(self, bundle: Bundle) -> bool:
        """A trained model's bare prompt would leave any other with nothing to go on."""
        trained = bundle.context.parameter(TRAINED)
        return not trained or (isinstance(self._upstream, Backend) and Path(self._upstream.model.name).name == trained)

    def _notice(self, wire: Wire) -> None:
        self.unmatched += 1
        if self._revision is not self._clerk.lineups:
            self._revision, self._noticed = self._clerk.lineups, set()
        text = slot.text if (slot := wire.system()) else ""
        if len(self._noticed) < MOST_NOTICES and (key := digest(text)) not in self._noticed:
            self._noticed.add(key)
            names = ", ".join(lineup.scenario for lineup in self._clerk.lineups)
            opening = one_line(Redactor.of(self._app.settings).text(text[:1000]), 60)
            self._say(
                f"A call was passed through untouched, since its prompt, tools or shape are not those that {names} was "
                f"measured on. If the app has changed, solve it under a new name. "
                f"Its prompt is {opening!r}, and its tools are: "
                f"{one_line(', '.join(wire.descriptions()), 200) or 'none'}."
            )

    @cached_property
    def _salt(self) -> str:
        return install_salt(project_root(self._app))
