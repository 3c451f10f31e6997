"""One scenario's folder of knowledge, with its playbook's versions and the feedback of people."""

import re
from collections.abc import Sequence
from pathlib import Path

import attrs

from autocontext.app import App
from autocontext.artifacts import Artifacts
from autocontext.compaction import CAPS, Compactor, compress, deduplicate
from autocontext.context import Context, Edit
from autocontext.errors import InputError
from autocontext.files import read_bytes, read_text
from autocontext.knowledge.bundle import Bundle
from autocontext.knowledge.playbooks import Playbook, lesson_item
from autocontext.knowledge.schema import SCHEMA
from autocontext.knowledge.shelf import STAND_IN, Shelf
from autocontext.promotion import PRODUCTION, Provenance, Registry
from autocontext.records import digest
from autocontext.redaction import without_secrets
from autocontext.scenario import CalibrationExample
from autocontext.store import now
from autocontext.text import abridge, estimate_tokens, one_line

TRIAL = "trial-"
"""How the environment of a trial copy begins."""
PLAYBOOK, HINTS = "playbook.md", "hints.md"
EDIT = "your edit"
MOST_BYTES = 10_000_000
CALIBRATING, GUIDING = 6, 20
"""How many of the latest pieces of feedback do each."""


@attrs.frozen
class Version:
    number: int
    reason: str
    at: str
    candidate: str
    """The one that was active."""
    text: str


@attrs.frozen
class Feedback:
    output: str
    score: float | None
    notes: str
    at: str = attrs.Factory(now)


def checked_name(name: str, what: str = "A scenario's name") -> str:
    if not re.fullmatch(r"[^\W_][\w-]{0,63}", name):
        raise InputError(f"{what} may have up to 64 letters, digits, dashes and underscores, not {name!r}.")
    return name


@attrs.frozen
class Library:
    app: App
    scenario: str = attrs.field(converter=checked_name)
    environment: str = PRODUCTION

    @classmethod
    def find(cls, app: App, scenario: str, sandbox: str = "") -> Library:
        """A trial's; else the real one, or a stand-in's if that is all there is."""
        places = [TRIAL + checked_name(sandbox, "A sandbox's id")] if sandbox else [PRODUCTION, STAND_IN]
        libraries = [cls(app, scenario, place) for place in places]
        return next((one for one in libraries if one.active()), libraries[0])

    @property
    def folder(self) -> Path:
        root = self.app.settings.knowledge_folder
        return (root if self.environment == PRODUCTION else root / "_trials" / self.environment) / self.scenario

    def read(self, name: str) -> str:
        if not (path := self.folder / name).exists():
            return ""
        if not path.resolve().is_relative_to(self.app.settings.knowledge_folder.resolve()):
            raise InputError(f"{path} is a link that leads out of the knowledge folder, so it is not read.")
        return without_secrets(read_text(path, MOST_BYTES))

    def write(self, name: str, content: str) -> Path:
        root = self.app.settings.knowledge_folder
        return Artifacts(root, self.app.bus).write(str(self.folder.relative_to(root) / name), content)

    def active(self) -> Bundle | None:
        candidate = self._shelf.registry.active(self.scenario, self.environment)
        return self._shelf.bundle(candidate) if candidate else None

    def context_at(self, version: Version | None) -> Context:
        """What was active then, or is now. Before the first run, nothing was."""
        if version is None:
            return active.context if (active := self.active()) else Context()
        shelf = self._shelf
        return shelf.bundle(shelf.registry.get(version.candidate)).context if version.candidate else Context()

    @property
    def playbook(self) -> Playbook:
        return Playbook(self.read(PLAYBOOK))

    def user_edit(self, base: Context, compactor: Compactor | None = None) -> Edit:
        """What the file changes in `base`. Its new lessons are cut to the room that a playbook has."""
        if not (playbook := Playbook(self._own_or_real(PLAYBOOK))).text.strip():
            return Edit("")
        edit = playbook.changes(base)
        new = [item for item in edit.put if item.kind == "lesson"]
        staying = (item for item in base.of("lesson") if item.id not in edit.remove)
        room = max(CAPS["playbook"] - sum(estimate_tokens(item.text) for item in staying), 0)
        if estimate_tokens(listed := "\n".join(f"- {item.text}" for item in new)) > room:
            kept = (
                compactor.fit({"playbook": listed}, 0, "start", {"playbook": room}).get("playbook", "")
                if compactor
                else compress(listed, room)
            )
            homes = {item.text: item.component for item in new}
            texts = deduplicate(line.removeprefix("- ") for line in kept.splitlines() if line.strip())
            new = [lesson_item(text, homes.get(text, "")) for text in texts]
        return attrs.evolve(edit, put=(*(item for item in edit.put if item.kind != "lesson"), *new))

    def publish(self, known: Sequence[Context], reason: str) -> None:
        """Bring the file up to the active context, from those that it is `known` to have shown."""
        if not (active := self.active()):
            return
        with self.app.store.transaction(SCHEMA):
            found = self._note_edit()
            playbook = (
                found.patched(known, active.context)
                if found.text.strip()
                else Playbook.of(self.scenario, active.context)
            )
            if playbook != found:
                windows = found.text and b"\r\n" in read_bytes(self.folder / PLAYBOOK)
                self.write(PLAYBOOK, playbook.text.replace("\n", "\r\n") if windows else playbook.text)
            self._record(playbook.text, reason)

    def restore(self, version: Version | None) -> None:
        """Make a version, or the file as it is, active without proof."""
        shelf = self._shelf
        if not (current := shelf.registry.active(self.scenario, self.environment)):
            raise InputError(f"{self.scenario} has not been run yet. Its first run will start from this playbook.")
        with self.app.store.transaction(SCHEMA):
            self._note_edit()
            if version:
                self.write(PLAYBOOK, version.text)
            base = shelf.bundle(shelf.registry.get(version.candidate) if version and version.candidate else current)
            edited = attrs.evolve(base, items=base.context.edited(self.user_edit(base.context)).items)
            reason = f"rolled back to version {version.number}" if version else "your edit, adopted"
            shelf.registry.activate(
                shelf.keep(edited, self.environment, Provenance("human", "playbook", (current.id,))), reason
            )
            self._record(self.playbook.text, reason)

    def versions(self) -> list[Version]:
        sql = (
            "SELECT number, reason, at, candidate, text FROM knowledge_versions WHERE scenario = ? AND environment = ?"
        )
        rows = self.app.store.read(SCHEMA).execute(f"{sql} ORDER BY number", [self.scenario, self.environment])
        return [Version(*row) for row in rows]

    def add_feedback(self, feedback: Feedback) -> None:
        texts = (without_secrets(text).encode(errors="replace").decode() for text in (feedback.output, feedback.notes))
        sql = "INSERT INTO knowledge_feedback (scenario, output, notes, score, at) VALUES (?, ?, ?, ?, ?)"
        self.app.store.open(SCHEMA).execute(sql, [self.scenario, *texts, feedback.score, feedback.at])

    def feedback(self, limit: int, where: str = "1") -> list[Feedback]:
        """The latest first."""
        sql = f"""
            SELECT output, score, notes, at FROM knowledge_feedback WHERE scenario = ? AND {where}
            ORDER BY rowid DESC LIMIT ?"""
        return [Feedback(*row) for row in self.app.store.read(SCHEMA).execute(sql, [self.scenario, limit])]

    def calibration(self) -> tuple[CalibrationExample, ...]:
        scored = self.feedback(CALIBRATING, "score IS NOT NULL AND output != ''")
        return tuple(CalibrationExample(abridge(f.output, 2000), f.score or 0, abridge(f.notes, 600)) for f in scored)

    def guidance(self) -> str:
        """Hints and feedback."""

        def line(given: Feedback) -> str:
            score = "" if given.score is None else f" (scored {given.score:g})"
            about = given.output and f"Of the output {one_line(given.output, 200)!r}{score}: "
            return f"- {about}{one_line(given.notes, 1000)}"

        return "\n".join([self._own_or_real(HINTS).strip(), *map(line, reversed(self.feedback(GUIDING)))]).strip()

    @property
    def _shelf(self) -> Shelf:
        return Shelf(Registry(self.app.store))

    def _own_or_real(self, name: str) -> str:
        """A stand-in reads the real files until it has its own."""
        borrows = self.environment == STAND_IN and not (self.folder / name).exists()
        return (attrs.evolve(self, environment=PRODUCTION) if borrows else self).read(name)

    def _note_edit(self) -> Playbook:
        found, last = self.playbook, self._last()
        if found.text.strip() and not (last and last.text == found.text):
            self._add_version(found.text, EDIT, last.candidate if last else "")
        return found

    def _record(self, text: str, reason: str) -> None:
        active, last = self._shelf.registry.active(self.scenario, self.environment), self._last()
        if active and not (last and (last.text, last.candidate) == (text, active.id)):
            self._add_version(text, reason, active.id)

    def _add_version(self, text: str, reason: str, candidate: str) -> None:
        number = last.number + 1 if (last := self._last()) else 1
        values = [self.scenario, self.environment, number, reason, now(), candidate, text]
        self.app.store.open(SCHEMA).execute("INSERT INTO knowledge_versions VALUES (?, ?, ?, ?, ?, ?, ?)", values)
        # The folder may be older than the database, so a number alone could be another text's.
        self.write(f"playbook_versions/{number:04}-{digest(text)[:6]}.md", text)

    def _last(self) -> Version | None:
        sql = """
            SELECT number, reason, at, candidate, text FROM knowledge_versions WHERE scenario = ? AND environment = ?
            ORDER BY number DESC LIMIT 1"""
        row = self.app.store.read(SCHEMA).execute(sql, [self.scenario, self.environment]).fetchone()
        return Version(*row) if row else None
