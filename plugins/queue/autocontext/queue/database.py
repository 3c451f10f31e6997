"""The queue's database: DBOS's tables, and ours beside them."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite

from autocontext.app import App
from autocontext.errors import AutoctxError, InputError, remedy
from autocontext.queue.records import JOBS, PARTS, own_queue, queue_url
from autocontext.redaction import protect, redact
from autocontext.text import one_line

NAME, VERSION = "autoctx", 1
BUSY_SECONDS, CONNECT_SECONDS = 30, 10
NEVER = 10**6
"""DBOS's own polling, in seconds. Its settings are shared by all workers, so each seat asks for itself."""
_SETTING_UP = 0x6175746F
_TABLES = sa.MetaData()


def _table(name: str, *keys: str, **columns: Any) -> sa.Table:
    made = (sa.Column(column, kind, primary_key=column in keys) for column, kind in columns.items())
    return sa.Table(f"autoctx_{name}", _TABLES, *made)


FORMAT = _table("format", version=sa.Integer)
PARCELS = _table("parcels", "job", "kind", job=sa.Text, kind=sa.Text, content=sa.LargeBinary)
CALLS = _table("calls", "job", "id", job=sa.Text, id=sa.Text, part=sa.Text, entry=sa.Text)
ACCOUNTS = _table("accounts", "id", id=sa.Text, calls=sa.Integer, usd=sa.Double, changed=sa.Double)
PACES = _table("paces", "provider", provider=sa.Text, next=sa.Double)
SEATS = _table("seats", "id", id=sa.Text, seen=sa.Double, job=sa.Text, activity=sa.Text)


class UnreachableError(AutoctxError):
    pass


class Database:
    def __init__(self, app: App, *, patient: bool = False) -> None:
        """A `patient` one waits for a database that has gone away."""
        self._patient, self.url = patient, _checked(app)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        options = {"timeout": BUSY_SECONDS} if self.is_sqlite else {"connect_timeout": CONNECT_SECONDS}
        self._engine = sa.create_engine(self.url, connect_args=options, pool_size=2, hide_parameters=True)
        self.now: Any = sa.literal_column(
            "((julianday('now') - 2440587.5) * 86400)"
            if self.is_sqlite
            else "extract(epoch FROM clock_timestamp())::float8",
            sa.Double,
        )
        """The database's clock, since machines' own may differ."""
        columns: Iterator[Any] = map(sa.column, ("workflow_uuid", "status", "queue_name", "executor_id"))
        self.workflows = sa.table("workflow_status", *columns, schema=None if self.is_sqlite else "dbos")
        self.outage_ended = -float("inf")
        with self._reporting():
            self._set_up()

    @property
    def address(self) -> str:
        return self.url.set(drivername=self.url.get_backend_name()).render_as_string(hide_password=False)

    @cached_property
    def _client(self) -> DBOSClient:
        return DBOSClient(
            system_database_engine=self._engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=NAME,
            retry_connection_errors=False,
        )

    def ask[T](self, work: Callable[[DBOSClient], T]) -> T:
        return self._persisting(lambda: work(self._client))

    def run(self, statement: sa.Executable) -> list[Any]:
        """The rows that it returns, if any."""

        def once() -> list[Any]:
            with self._engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                found = connection.execute(statement)
                return list(found) if found.returns_rows else []

        return self._persisting(once)

    def insert(self, table: sa.Table) -> Any:
        """One that can say what to do on a conflict."""
        return (sqlite if self.is_sqlite else postgresql).insert(table)

    def put(self, table: sa.Table, **row: object) -> None:
        self.run(self.insert(table).values(row).on_conflict_do_update(index_elements=table.primary_key, set_=row))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._engine.dispose()

    def _persisting[T](self, work: Callable[[], T]) -> T:
        tries = 0
        while True:
            try:
                with self._reporting():
                    return work()
            except UnreachableError:
                # A connection that outlived a restart fails once.
                if (tries := tries + 1) > 1 and not self._patient:
                    raise
                time.sleep(0.5 * (tries > 1))
                self.outage_ended = time.monotonic()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            passing = isinstance(error, sa.exc.OperationalError) or error.connection_invalidated
            why = redact(one_line(str(error.orig), 300))
            why += f".{advice}" if (advice := remedy(error.orig or error)) else ""
            raise (UnreachableError if passing else AutoctxError)(
                f"Cannot use the queue at {self.url!r}: {why}"
            ) from error

    def _set_up(self) -> None:
        if self.is_sqlite:
            Path(str(self.url.database)).touch(0o600)
        with self._engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            if self._is_current(connection):
                return
            with FileLock(f"{self.url.database}.lock") if self.is_sqlite else nullcontext():
                if self.is_sqlite:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                # DBOS builds its indexes concurrently, which would wait for ever on a query that blocks on the lock.
                while not (self.is_sqlite or connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_SETTING_UP)))):
                    time.sleep(0.1)
                if not self._is_current(connection):
                    self._create(connection)
            connection.invalidate()  # Which gives up the lock.

    def _is_current(self, connection: sa.Connection) -> bool:
        found = sa.inspect(connection).has_table(FORMAT.name) and connection.scalar(sa.select(FORMAT.c.version))
        if found and found > VERSION:
            raise AutoctxError(f"The queue at {self.url!r} was made by a newer autoctx. Upgrade to use it.")
        return bool(found)

    def _create(self, connection: sa.Connection) -> None:
        logging.getLogger("dbos").setLevel(logging.ERROR)
        DBOS.migrate(self.address)
        for name in (JOBS, PARTS):
            self._client.register_queue(name, worker_concurrency=1, polling_interval_sec=NEVER)
        _TABLES.create_all(connection)
        connection.execute(FORMAT.insert().values(version=VERSION))


def _checked(app: App) -> sa.URL:
    if not (given := queue_url(app)):
        app.store.prepare()
        return sa.URL.create("sqlite", database=str(own_queue(app)))
    if given.startswith("postgres") and given.count("@") > 1:
        raise InputError("In AUTOCONTEXT_QUEUE_URL, write an @ of the user or password as %40.")
    try:
        url = sa.make_url(given)
    except sa.exc.ArgumentError, ValueError:
        url = sa.URL.create("")
    if url.password:
        protect(url.password)
    if url.get_backend_name() in ("postgres", "postgresql") and url.database:
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database:
        return url.set(database=str(app.settings.cwd / url.database))
    raise InputError("AUTOCONTEXT_QUEUE_URL looks like postgresql://USER:PASSWORD@HOST/DATABASE, or sqlite:///FILE.")
