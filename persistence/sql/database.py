"""The SQL back end: runs functions in transactions, and runs them again after a conflict."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from random import uniform
from threading import RLock
from time import monotonic, sleep
from typing import Any

from phaseline.machines import StoreError

from ..backend import Conflict, ReadTransaction, WriteTransaction
from .column_types import MAX_NAMESPACE_BYTES, shorten_name
from .dialect import Connection, Dialect
from .errors import LOCK_TIMEOUT_SECONDS, Disconnected
from .pool import ConnectionPool
from .reader import Reader
from .row_cache import RowCache
from .writer import Writer

MAX_RETRY_DELAY_SECONDS = 0.002
PURGE_ATTEMPT_COUNT = 20  # right after an erasure; each waits for readers for one busy timeout

# A function of a connection and of the conflicts that its earlier calls raised.
type Attempt[T] = Callable[[Connection, Sequence[Conflict]], T]


def retry_conflicts[T](attempt: Callable[[Sequence[Conflict]], T]) -> T:
    """Call `attempt` with the conflicts that it has raised so far, until it raises none.

    Raises:
        StoreError: It still raises conflicts after `LOCK_TIMEOUT_SECONDS`.
    """
    conflicts: list[Conflict] = []
    deadline = monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            return attempt(conflicts)
        except Conflict as conflict:
            conflicts.append(conflict)
        if len(conflicts) > 1:
            if monotonic() > deadline:
                raise StoreError(
                    f"{conflicts[-1]}, and has been for {LOCK_TIMEOUT_SECONDS} seconds. "
                    "Nothing was stored. Look for a transaction that was left open."
                ) from conflicts[-1]
            sleep(uniform(0, MAX_RETRY_DELAY_SECONDS))


class Database:
    """A `Backend` on the rows of `namespace` in the database of `dialect`."""

    shares_commits = True

    def __init__(self, dialect: Dialect, writer_class: type[Writer], namespace: str) -> None:
        self.dialect = dialect
        self.pool = ConnectionPool(dialect)
        self._writer_class = writer_class
        self._namespace = shorten_name(namespace, MAX_NAMESPACE_BYTES)
        self._row_cache = RowCache()
        self._needs_purge = False
        # Threads queue here for SQLite's write lock, which they would otherwise poll for.
        self._write_lock: AbstractContextManager[Any] = (
            RLock() if dialect.has_single_writer else nullcontext()
        )

    def create_reader(self, connection: Connection) -> Reader:
        return Reader(connection, self._namespace, self._row_cache)

    def create_writer(self, connection: Connection) -> Writer:
        return self._writer_class(connection, self._namespace, self._row_cache)

    def run_transaction[T](self, work: Callable[[WriteTransaction], T], wait: bool = True) -> T:
        if wait or self.dialect.has_single_writer:
            return self.run_with_retries(partial(self._attempt_write, work, True))
        return self._run_with_reconnection(partial(self._attempt_write, work, False), ())

    def run_read[T](self, work: Callable[[ReadTransaction], T]) -> T:
        return self.run_with_retries(partial(self._attempt_read, work))

    def listen(self, callback: Callable[[], None]) -> AbstractContextManager[Any]:
        return self.dialect.listen(self._namespace, callback)

    def call_after_commit(self, callback: Callable[[], None]) -> None:
        callback()

    def compact(self) -> None:
        try:
            self.run_with_retries(self._attempt_compaction)
        except StoreError as error:
            raise StoreError(
                f"any erasure is stored, but the file could not be compacted. Try again. {error}"
            ) from error

    def purge_erased_content(self) -> None:
        """Remove old copies of erased content from the files, or else after a later commit."""
        self.run_with_retries(
            lambda connection, _: self._purge_content(connection, PURGE_ATTEMPT_COUNT)
        )

    def close(self) -> None:
        if self._needs_purge:
            self.purge_erased_content()
        self.pool.close_idle_connections()

    def run_with_retries[T](self, attempt: Attempt[T]) -> T:
        """Call `attempt` on a pooled connection, again after each conflict or stale connection."""
        return retry_conflicts(partial(self._run_with_reconnection, attempt))

    def _run_with_reconnection[T](self, attempt: Attempt[T], conflicts: Sequence[Conflict]) -> T:
        try:
            return self._run_on_connection(attempt, conflicts)
        except Disconnected:
            return self._run_on_connection(attempt, conflicts)

    def _run_on_connection[T](self, attempt: Attempt[T], conflicts: Sequence[Conflict]) -> T:
        dialect = self.dialect
        try:
            connection = self.pool.acquire()
            try:
                if dialect.is_shared and not dialect.is_idle(connection):
                    raise StoreError(
                        f"{dialect.display_name} has one connection, and a session is using it. "
                        "Commit first, or go through `store.within(session)`."
                    )
                return attempt(connection, conflicts)
            finally:
                self.pool.release(connection)
        except StoreError as error:
            if isinstance(error.__cause__, dialect.driver_error) and not isinstance(
                error, Conflict
            ):
                self.pool.close_idle_connections()  # they are as stale, or read-only, as this one
            raise

    def _attempt_read[T](
        self, work: Callable[[ReadTransaction], T], connection: Connection, _: object
    ) -> T:
        try:
            self.dialect.begin_transaction(connection, is_write=False)
            result = work(self.create_reader(connection))
            connection.execute_command("COMMIT")  # ROLLBACK discards psycopg's prepared statements
        except BaseException:
            connection.roll_back()
            raise
        return result

    def _attempt_write[T](
        self,
        work: Callable[[WriteTransaction], T],
        wait: bool,
        connection: Connection,
        conflicts: Sequence[Conflict],
    ) -> T:
        connection.trail_cache.discard_stale_rows()
        writer = self.create_writer(connection)
        with self._write_lock:
            try:
                self.dialect.begin_transaction(connection, is_write=True)
                writer.acquire_initial_locks(conflicts, wait)
                result = work(writer)
                self._commit_transaction(writer)
            except BaseException:
                connection.roll_back()
                raise
            connection.trail_cache.has_uncommitted_rows = False
            if writer.has_erased or self._needs_purge:
                self._purge_content(connection, PURGE_ATTEMPT_COUNT if writer.has_erased else 1)
            self.dialect.run_checkpoint(connection)
        return result

    def _commit_transaction(self, writer: Writer) -> None:
        try:
            writer.commit()
        except Disconnected as error:
            raise StoreError(
                f"the connection to {self.dialect.display_name} was lost while committing, so the "
                "event may or may not be stored. Send it again with the same event id."
            ) from error.__cause__

    def _attempt_compaction(self, connection: Connection, _: object) -> None:
        with self._write_lock:
            self.dialect.compact_database(connection)
            self._purge_content(connection, PURGE_ATTEMPT_COUNT)

    def _purge_content(self, connection: Connection, attempt_count: int) -> None:
        self._needs_purge = True
        with suppress(StoreError):  # the commit before it stands, so it must be acknowledged
            attempts = (self.dialect.purge_erased_content(connection) for _ in range(attempt_count))
            self._needs_purge = not any(attempts)
