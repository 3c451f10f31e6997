"""One SQLite database for a project. Each plugin keeps its own tables and migrations in it."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from sqlite_utils import Database, Migrations

from autocontext.errors import AutoctxError, InputError

if TYPE_CHECKING:
    from filelock import FileLock

BUSY_SECONDS = 30
IN_MEMORY = ":memory:"


class Store:
    def __init__(self, path: Path | None, runs_folder: Path | None = None) -> None:
        """With no path, it is in memory."""
        self._runs_folder = runs_folder
        self.path = path or Path(IN_MEMORY)
        self._db = (
            None if path else Database(sqlite3.connect(IN_MEMORY, check_same_thread=False), execute_plugins=False)
        )
        self._current: set[str] = set()
        self._last_steps: dict[str, Callable[[], None]] = {}

    @property
    def durable(self) -> bool:
        return str(self.path) != IN_MEMORY

    def read(self, schema: Migrations) -> Database:
        """The database, or an empty one in its place: looking must not leave files behind."""
        if self._db is None and not self.path.exists():
            empty = Database(memory=True, execute_plugins=False)
            schema.apply(empty)
            return empty
        return self.open(schema)

    def open(self, schema: Migrations) -> Database:
        """The database, with a plugin's tables up to date."""
        if self._db is None:
            self._db = self._connect()
        if schema.name not in self._current:
            self._migrate(self._db, schema)
            self._current.add(schema.name)
        return self._db

    @contextmanager
    def transaction(self, schema: Migrations) -> Iterator[Database]:
        """All or nothing, with other writers kept out from the start. Do not `await` inside."""
        db = self.open(schema)
        if db.conn.in_transaction:
            yield db
            return
        db.execute("BEGIN IMMEDIATE")
        self._last_steps.clear()
        with db.conn:
            yield db
            for step in self._last_steps.values():
                step()

    def before_commit(self, key: str, step: Callable[[], None]) -> None:
        """Within a transaction: do what cannot be rolled back only once the rest has succeeded, and once for a key."""
        self._last_steps[key] = step

    def lock(self, name: str) -> FileLock:
        """One that the system frees however the process ends."""
        from filelock import FileLock

        return FileLock(self.path.with_name(f"{self.path.name}.locks") / name, thread_local=False)

    @contextmanager
    def exclusively(self, name: str, otherwise: str, *, patience: float = 0) -> Iterator[None]:
        """Hold a lock, or refuse. One that `is_held` asks about needs a moment's `patience`."""
        from filelock import Timeout

        try:
            held = self.lock(name).acquire(timeout=patience) if self.durable else nullcontext()
        except Timeout as error:
            raise InputError(otherwise) from error
        with held:
            yield

    def is_held(self, name: str) -> bool:
        try:
            with self.exclusively(name, "", patience=0.05):
                return False
        except InputError:
            return True

    def close(self) -> None:
        if self._db is not None and self.durable:
            self._db.close()
            self._db = None

    def prepare(self) -> None:
        """Makes its folder."""
        folder = self.path.parent
        if not folder.exists():
            folder.mkdir(parents=True, exist_ok=True)
            # Runs hold users' data, which should not reach a commit by accident.
            (folder / ".gitignore").write_text("*\n")
        elif folder == self._runs_folder and not any((folder / name).exists() for name in (".git", ".gitignore")):
            # The folder is the user's too, so only what is surely ours is hidden.
            (folder / ".gitignore").write_text(f"/.gitignore\n/{self.path.name}*\n")

    def _connect(self) -> Database:
        self.prepare()
        if not self.path.exists():
            self.path.touch(0o600)
        connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, check_same_thread=False)
        db = Database(connection, execute_plugins=False)
        if db.journal_mode != "wal":
            with self._alone():
                db.enable_wal()
        db.execute("PRAGMA synchronous = NORMAL")
        return db

    def _migrate(self, db: Database, schema: Migrations) -> None:
        known = {step.name for step in schema.pending(Database(memory=True, execute_plugins=False))}
        if any(step.name not in known for step in schema.applied(db)):
            plugin = schema.name.partition("_")[0]
            raise AutoctxError(f"{self.path} was written by a newer autoctx-{plugin}. Upgrade to open it.")
        if schema.pending(db):
            with self._alone():
                schema.apply(db)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        from filelock import FileLock

        with FileLock(f"{self.path}.lock", timeout=BUSY_SECONDS) if self.durable else nullcontext():
            yield


def now(*, days_ago: float = 0) -> str:
    """The time as the store spells it."""
    return (datetime.now(UTC) - timedelta(days_ago)).isoformat(timespec="milliseconds").replace("+00:00", "Z")
