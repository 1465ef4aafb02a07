"""Connections and transactions."""

import errno
import shutil
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Table, create_engine, event, exc, inspect, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
lazy import tenacity
lazy from alembic import command
lazy from alembic.config import Config

from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.primitives.units import MiB
from crashlab.store.group_commit import GroupCommit

MIGRATIONS_DIRECTORY = Path(__file__).with_name("migrations")
# The errors of a query while the database is down, full or busy. A later retry may succeed.
TRANSIENT_ERRORS = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)

_RESERVE_BYTES = 32 * MiB
_FREE_BYTES_QUERY = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
_CONNECT_ARGUMENTS: dict[str, dict[str, Any]] = {
    "sqlite": {"timeout": 30},
    "postgresql": {
        "connect_timeout": 5,
        "keepalives_idle": 10,
        "keepalives_interval": 2,
        "tcp_user_timeout": 20_000,
    },
}
# By default the server keeps the locks of a client that has dropped off the network for two hours.
_SET_TCP_TIMEOUTS = (
    "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_user_timeout = 10000"
)


class Database:
    """A connection pool for the SQLite or PostgreSQL database at `url`. Use `open` to migrate the schema too."""

    def __init__(self, url: str) -> None:
        parsed_url = _parse_url(url)
        self.is_sqlite = parsed_url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            path = Path(parsed_url.database or "")
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            # Closing a file releases this process's locks on it, so an existing file is not opened here.
            if not path.exists():
                path.touch(mode=0o600)
        self.engine = create_engine(
            parsed_url,
            isolation_level="AUTOCOMMIT",
            connect_args=_CONNECT_ARGUMENTS[parsed_url.get_backend_name()],
            pool_size=10,
            max_overflow=20,
            pool_use_lifo=True,
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,
        )
        # SQLite's busy handler sleeps with growing backoff, whereas a lock wakes the next writer immediately.
        self._write_lock: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()
        self._group_commit = GroupCommit(self.begin_transaction)
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite_connection)
        else:
            event.listen(self.engine, "connect", lambda connection, _: connection.execute(_SET_TCP_TIMEOUTS))

    @classmethod
    def open(cls, url: str) -> Database:
        """Connect to `url` and migrate the schema to the latest revision. Raises `CouldNotRunError` on failure."""
        try:
            database = cls(url)
            database._migrate_schema()
        except OSError as error:
            raise CouldNotRunError(f"The database cannot be used: {error}") from error
        except exc.DatabaseError as error:
            raise CouldNotRunError(
                f"The database {database.engine.url} cannot be used: {error.orig}"
            ) from error
        return database

    def close(self) -> None:
        self.engine.dispose()

    def connect(self) -> Connection:
        """Return an autocommit connection, for reads."""
        return self.engine.connect()

    @contextmanager
    def begin_transaction(self, durable: bool = True) -> Iterator[Connection]:
        """Open a write transaction that commits when the block ends. Transactions must not be nested.

        If `durable` is false, the commit does not wait for the disk, and a power failure may lose it.
        """
        with self._write_lock, self.engine.begin() as connection:
            if self.is_sqlite and connection.info.get("durable") != durable:
                connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                connection.info["durable"] = durable
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
            if not (self.is_sqlite or durable):
                connection.exec_driver_sql("SET LOCAL synchronous_commit = off")
            yield connection

    def write_in_group[Value](self, operation: Callable[[Connection], Value]) -> Value:
        """Run `operation` in a transaction that concurrent writers may share, and return its result.

        `operation` may be rolled back and called again.
        """
        if self.is_sqlite:
            return self._group_commit.write(operation)
        # PostgreSQL groups commits by itself.
        with self.begin_transaction() as connection:
            return operation(connection)

    def require_disk_space(self, size: int) -> None:
        """Raise `OSError` unless `size` bytes and a reserve are free. On a full disk SQLite cannot even delete."""
        if not self.is_sqlite:
            return
        with self.connect() as connection:
            reusable_bytes = connection.exec_driver_sql(_FREE_BYTES_QUERY).scalar_one()
        if shutil.disk_usage(self.engine.url.database or "").free + reusable_bytes < size + _RESERVE_BYTES:
            raise OSError(errno.ENOSPC, f"The database lacks the disk space to store {size:,} bytes")

    def _migrate_schema(self) -> None:
        head_revision = max(
            path.name.partition("_")[0] for path in MIGRATIONS_DIRECTORY.glob("versions/[0-9]*.py")
        )
        with self.begin_transaction() as connection:
            acquire_lock(connection, "schema")
            if inspect(connection).has_table("alembic_version"):
                current_revision = connection.scalar(text("SELECT version_num FROM alembic_version"))
                if current_revision == head_revision:
                    return
                if current_revision and current_revision > head_revision:
                    raise CouldNotRunError(
                        "The database was created by a newer crashlab. Upgrade this installation."
                    )
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
            command.upgrade(config, "head")


def acquire_lock(connection: Connection, name: str) -> None:
    """Lock `name` until the transaction ends. This is a no-op on SQLite, which has a single writer."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(%s)", (zlib.crc32(name.encode()),))


def build_upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """Return an insert into `table` that supports `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def _parse_url(url: str) -> URL:
    error = InvalidInputError(
        "database_url", "must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME"
    )
    try:
        parsed_url = make_url(url)
    except exc.ArgumentError, ValueError:
        raise error from None
    if parsed_url.get_backend_name() in ("postgres", "postgresql"):
        return parsed_url.set(drivername="postgresql+psycopg")
    if parsed_url.get_backend_name() != "sqlite" or parsed_url.database in (None, "", ":memory:"):
        raise error
    return parsed_url


def _configure_sqlite_connection(connection: sqlite3.Connection, _: Any) -> None:
    enable_wal = partial(connection.execute, "PRAGMA journal_mode = WAL")
    try:
        enable_wal()
    except sqlite3.OperationalError:
        # When two processes switch a new file to WAL at once, SQLite fails one of them without waiting.
        with suppress(tenacity.RetryError):
            tenacity.Retrying(
                retry=tenacity.retry_if_exception_type(sqlite3.OperationalError),
                wait=tenacity.wait_fixed(0.02),
                stop=tenacity.stop_after_attempt(100),
            )(enable_wal)
    connection.execute("PRAGMA journal_size_limit = 16777216")
