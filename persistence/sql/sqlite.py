"""SQLite: one writer at a time, a write-ahead log (WAL), and an fsync for every commit."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import unquote, urlsplit

from sqlalchemy import URL, Engine, PoolProxiedConnection
from sqlalchemy.dialects import sqlite

from phaseline.machines import StoreError

from ..backend import Conflict
from .dialect import Connection, Dialect
from .errors import TransactionConflict

# SQLite's busy handler backs off, so the longest waiter has the least chance. Short timeouts,
# repeated by `Database`, are fairer and can be interrupted.
BUSY_TIMEOUT_SECONDS = 0.05
CHECKPOINT_PAGE_COUNT = 2000
MAX_WAL_SIZE = 4096 * CHECKPOINT_PAGE_COUNT

ERROR_MESSAGES = {
    sqlite3.SQLITE_NOTADB: "is not a SQLite database. Name another file, or a new one.",
    sqlite3.SQLITE_CORRUPT: "is damaged. Restore it from a backup.",
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full. Nothing was stored. Free some space.",
    sqlite3.SQLITE_READONLY: (
        "is read-only. Nothing was stored. Make it and its directory writable."
    ),
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Check that it is a file in a writable directory.",
    sqlite3.SQLITE_IOERR: "could not be read or written. Check the disk, and that it is not full.",
    sqlite3.SQLITE_CONSTRAINT: "has a row that disagrees with its trail. Run `phaseline verify`.",
}
BUSY_CODES = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)

# Closing a descriptor drops the process's POSIX locks on its file, so no other thread may open
# the database between the creation of the file and that close.
_file_creation_lock = Lock()


def has_wal_reset_race(version: tuple[int, int, int]) -> bool:
    """Return whether a checkpoint that overlaps another connection's write can lose pages.

    SQLite fixed this in 3.51.3, 3.50.7 and 3.44.6: https://sqlite.org/wal.html#walresetbug
    """
    is_backported = (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45)
    return version < (3, 51, 3) and not is_backported


def get_file_path(url: URL) -> Path | None:
    """Return the file that a SQLite `url` names, or None for a database in memory."""
    name = url.database or ""
    if "uri" in url.query and name.startswith("file:"):
        name = unquote(urlsplit(name).path)
    if name in ("", ":memory:") or url.query.get("mode") == "memory":
        return None
    return Path(name).resolve()


def prepare_file(path: Path, create: bool) -> None:
    """Create a missing database file with the mode 0600, which its WAL files inherit.

    Raises:
        StoreError: `path` is missing and `create` is false, or it cannot be a database.
    """
    if not create and not path.exists():
        raise StoreError(f"there is no database {path}. Check its name.")
    if not path.parent.is_dir():
        raise StoreError(f"{path} cannot be created, because there is no directory {path.parent}.")
    if path.is_file() and path.stat().st_size == 1:  # SQLite would overwrite it as an empty one
        raise StoreError(f"{path} {ERROR_MESSAGES[sqlite3.SQLITE_NOTADB]}")
    # If the file exists, its mode is the user's choice. SQLite reports any other error on opening.
    with _file_creation_lock, suppress(OSError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


class SqliteDialect(Dialect):
    driver_error = sqlite3.Error
    compiler = sqlite.dialect(paramstyle="qmark")
    build_upsert = staticmethod(sqlite.insert)
    substring_function = "instr"
    block_size = 1024
    has_single_writer = True

    def __init__(self, engine: Engine, is_shared: bool = False) -> None:
        path = get_file_path(engine.url)
        super().__init__(engine, str(path or "the database in memory"), is_shared)
        needs_manual_checkpoints = path and has_wal_reset_race(sqlite3.sqlite_version_info)
        self._manual_wal_path = Path(f"{path}-wal") if needs_manual_checkpoints else None

    def wrap_connection(self, pooled_connection: PoolProxiedConnection) -> Connection:
        cursor: Any = pooled_connection.cursor()  # for aiosqlite, SQLAlchemy's synchronous adapter
        if isinstance(cursor, sqlite3.Cursor):
            cursor.row_factory = None
        connection = Connection(self, pooled_connection.driver_connection, cursor, sqlite3.Error)
        connection.fetch_sql("PRAGMA secure_delete = ON")
        connection.execute_sql("PRAGMA fullfsync = ON")  # on macOS, fsync stops at the disk's cache
        return connection

    def configure_connection(self, connection: Connection) -> None:
        connection.driver_connection.autocommit = True
        connection.execute_sql("PRAGMA synchronous = FULL")
        if self._manual_wal_path:
            connection.fetch_sql("PRAGMA wal_autocheckpoint = 0")
            connection.fetch_sql(f"PRAGMA journal_size_limit = {MAX_WAL_SIZE}")
        else:
            connection.fetch_sql(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGE_COUNT}")

    def is_idle(self, connection: Connection) -> bool:
        return not connection.driver_connection.in_transaction

    def begin_transaction(self, connection: Connection, is_write: bool) -> None:
        connection.execute_sql("BEGIN IMMEDIATE" if is_write else "BEGIN")

    def join_transaction(self, connection: Connection, is_write: bool) -> None:
        if not is_write:
            return
        if getattr(connection.driver_connection, "autocommit", None) is True:
            raise StoreError("a session with autocommit=True never commits what a store writes.")
        if connection.driver_connection.in_transaction:
            connection.execute_sql("DELETE FROM phaseline_version WHERE 0")  # takes the write lock
        else:  # the driver would begin only at the host's first write
            connection.execute_sql("BEGIN IMMEDIATE")

    def translate_error(self, error: BaseException) -> StoreError:
        name, extended_code = self.display_name, getattr(error, "sqlite_errorcode", 0)
        if extended_code == sqlite3.SQLITE_BUSY_SNAPSHOT:
            return TransactionConflict(
                f"{name} has been written since this transaction first read it"
            )
        code = extended_code & 0xFF
        if code in BUSY_CODES:
            return Conflict(f"{name} is being written by another connection")
        return StoreError(f"{name} {ERROR_MESSAGES.get(code, f'could not be used: {error}.')}")

    def list_relations(self, connection: Connection) -> set[str]:
        return {name.lower() for (name,) in connection.fetch_sql("SELECT name FROM sqlite_master")}

    def lock_schema(self, connection: Connection) -> None:
        self.begin_transaction(connection, is_write=True)

    def configure_database(self, connection: Connection) -> None:
        connection.fetch_sql("PRAGMA journal_mode = WAL")

    def run_checkpoint(self, connection: Connection) -> None:
        """Checkpoint a full WAL while a second connection holds the write lock.

        An automatic checkpoint runs without that lock, which `has_wal_reset_race` makes unsafe.
        """
        if self._manual_wal_path is None:
            return
        with suppress(OSError, StoreError):  # the commit stands, and the next one tries again
            if self._manual_wal_path.stat().st_size > MAX_WAL_SIZE:
                with closing(self.connect()) as lock_holder:
                    self.begin_transaction(lock_holder, is_write=True)
                    connection.fetch_sql("PRAGMA wal_checkpoint(PASSIVE)")

    def compact_database(self, connection: Connection) -> None:
        # `secure_delete` overwrites a row, but not the copy that a page split left behind.
        connection.execute_sql("VACUUM")

    def purge_erased_content(self, connection: Connection) -> bool:
        [(is_busy, _, _)] = connection.fetch_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        return not is_busy
