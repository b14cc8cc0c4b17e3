"""Opens results.db, and reads and writes its rows."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import fields
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, cast

from cuelab.sim.records import migrations
from cuelab.sim.records.texts import Texts
from cuelab.toolsets.cache import cache_dir, replacing
from cuelab.toolsets.errors import InputError
from cuelab.toolsets.hashing import hash_json

APPLICATION_ID = int.from_bytes(b"cueL")
EXAMPLE = Path(__file__).with_name("example.db")
"""The packaged study, which `--db example` opens."""
LOCK_SECONDS = 20
_FIXED = {"call": ("seq",), "episode": ("task",)}
"""Indexed columns that never change, beside the first."""
_CHECKPOINT_PAGES = 8000
"""A checkpoint waits for the disk, and the event loop with it. The log grows to 32 MB between two."""
T = TypeVar("T")
Mode = Literal["read", "write", "create"]


class RecordsError(Exception):
    """The database cannot be written or read any more: it is locked, full, read-only or damaged."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Database:
    def __init__(self, path: str | Path, mode: Mode = "read") -> None:
        self.path = Path(path).expanduser()
        if str(path) == "example" and not self.path.is_file():
            self.path = EXAMPLE
        self.connection = _connect(self.path, mode)
        self.texts = Texts(self.connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.connection.close()
        if isinstance(error, sqlite3.Error):
            raise RecordsError(f"{self.path}: {error}.") from None

    def execute(self, sql: str, *parameters: Any) -> sqlite3.Cursor:
        return self.connection.execute(sql, parameters)

    def value(self, sql: str, *parameters: Any) -> Any:
        row = self.execute(sql, *parameters).fetchone()
        return row[0] if row else None

    def select(self, kind: type[T], where: str = "1", *parameters: Any) -> Iterator[T]:
        table, names = _shape(cast(Any, kind))
        for row in self.execute(f"SELECT {', '.join(names)} FROM {table} WHERE {where}", *parameters):
            yield kind(*row)

    def one(self, kind: type[T], where: str, *parameters: Any) -> T | None:
        return next(self.select(kind, where, *parameters), None)

    def save(self, row: Any) -> None:
        """Inserts the row, or updates the one with its key."""
        self.connection.execute(_upsert(row.__class__), tuple(vars(row).values()))

    def study(self, name: str | None) -> str:
        """The study of this name, or else the latest."""
        names: list[str] = [row[0] for row in self.execute("SELECT name FROM study ORDER BY updated_at DESC")]
        if not names:
            raise InputError(f"{self.path} holds no study yet.")
        if name is not None and name not in names:
            raise InputError(f"{self.path} has no study named {name}. It has: {', '.join(names)}.")
        return names[0] if name is None else name

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads that agree with each other while a run writes."""
        if self.connection.in_transaction:
            yield
            return
        self.execute("BEGIN")
        try:
            yield
        finally:
            self.connection.rollback()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        deadline = time.monotonic() + LOCK_SECONDS
        while not self._begin(deadline):
            time.sleep(0.01)
        with self._committing():
            yield

    async def write(self, work: Callable[[], T]) -> T:
        """A transaction that lets other episodes go on while another process holds the lock."""
        deadline = time.monotonic() + LOCK_SECONDS
        while not self._begin(deadline):
            await asyncio.sleep(0.005)
        with self._committing():
            return work()

    def _begin(self, deadline: float) -> bool:
        try:
            self.connection.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise RecordsError(f"cannot write to {self.path}: {error}.") from None
            return False
        return True

    @contextmanager
    def _committing(self) -> Iterator[None]:
        try:
            yield
            self.connection.commit()
        except BaseException as error:
            self.texts.forget()
            with suppress(sqlite3.Error):
                self.connection.rollback()
            if isinstance(error, sqlite3.Error):
                raise RecordsError(f"cannot write to {self.path}: {error}.") from None
            raise


@cache
def _shape(kind: Any) -> tuple[str, list[str]]:
    return kind.__name__.lower(), [f'"{field.name}"' for field in fields(kind)]


@cache
def _upsert(kind: Any) -> str:
    table, names = _shape(kind)
    # Setting a column, even to the value that it has, rewrites a page of every index that it is in.
    changing = (name for name in names[1:] if name.strip('"') not in _FIXED.get(table, ()))
    updates = ", ".join(f"{name} = excluded.{name}" for name in changing)
    values = ", ".join("?" * len(names))
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES ({values}) ON CONFLICT DO UPDATE SET {updates}"


def _connect(path: Path, mode: Mode) -> sqlite3.Connection:
    if path.is_dir():
        raise InputError(f"db: {path} is a folder, not a file.")
    if not path.exists() and mode != "create":
        raise InputError(f"{path} does not exist. Run a study first, or use --db FILE or --db example.")
    connection = None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        writable = os.access(path.parent, os.W_OK) and (not path.exists() or os.access(path, os.W_OK))
        writable &= path != EXAMPLE
        if not writable and mode != "read":
            raise InputError(f"db: {path} is read-only, or its folder is.")
        # Without a log beside it, a file that nobody can write is read with no locks, which need a folder.
        options = "" if writable else "?mode=ro" if Path(f"{path}-wal").exists() else "?immutable=1"
        uri = path.resolve().as_uri() + options
        connection = sqlite3.connect(uri, uri=True, timeout=LOCK_SECONDS, isolation_level=None)
        if _revision(connection, path, mode) != migrations.REVISIONS[-1]:
            if not writable:
                connection.backup(connection := sqlite3.connect(":memory:", isolation_level=None))
            migrations.upgrade(connection)
        # A commit then survives any crash of the process. A power cut can lose the last ones, never the file.
        connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA trusted_schema = OFF")
        connection.execute(f"PRAGMA wal_autocheckpoint = {_CHECKPOINT_PAGES}")
        connection.execute("PRAGMA query_only = ON" if mode == "read" else "PRAGMA busy_timeout = 5")
        return connection
    except BaseException as error:
        if connection is not None:
            connection.close()
        if isinstance(error, OSError):
            raise InputError(f"db: cannot open {path}: {error.strerror}.") from None
        if isinstance(error, sqlite3.OperationalError):
            raise RecordsError(f"cannot open {path}: {error}.") from None
        if isinstance(error, sqlite3.DatabaseError):
            raise InputError(f"{path} is not a cuelab database, or is damaged ({error}).") from None
        raise


def _revision(connection: sqlite3.Connection, path: Path, mode: Mode) -> str:
    """Checks the file before anything is written to it. Only an empty one is set up."""
    if mode == "create" and _is_empty(connection):
        statements = empty_database()
        deadline = time.monotonic() + LOCK_SECONDS
        while True:  # This pragma does not wait for a second run that is creating the same file.
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        connection.execute("BEGIN IMMEDIATE")
        for statement in statements if _is_empty(connection) else ():
            connection.execute(statement)
        connection.commit()
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise InputError(f"{path} is not a cuelab database. It is left as it was.")
    revision: str = connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0]
    if revision not in migrations.REVISIONS:
        raise InputError(f"{path} was written by a newer cuelab (format {revision}). Upgrade to open it.")
    return revision


def _is_empty(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def empty_database() -> list[str]:
    """What the migrations make of an empty file. It is cached, as Alembic takes a second to import."""
    sources = [path.read_text("utf-8") for path in sorted(migrations.FOLDER.glob("versions/v*.py"))]
    cached = cache_dir("schemas") / f"{hash_json(sources)}.sql"
    if cached.exists():
        script = cached.read_text("utf-8")
    else:
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
            migrations.upgrade(connection)
            script = "\n\n".join(list(connection.iterdump())[1:-1])
        with suppress(OSError), replacing(cached) as temporary:
            temporary.write_text(script, "utf-8")
    return [*script.split("\n\n"), f"PRAGMA application_id = {APPLICATION_ID}"]
