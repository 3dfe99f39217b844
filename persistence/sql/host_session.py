"""A back end that works inside the host application's transaction, which the host commits."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from logging import getLogger
from typing import Any

from sqlalchemy import Connection as HostConnection
from sqlalchemy import Engine, event, exc
from sqlalchemy.orm import Session, SessionTransaction

from phaseline.machines import BadInput, StoreError

from ..backend import Backend, Conflict, ReadTransaction, WriteTransaction
from .database import Attempt, Database, retry_conflicts
from .dialect import Connection
from .errors import Disconnected, LockTimeout, TransactionConflict
from .urls import is_same_database

COMMIT_CALLBACKS = "phaseline_commit_callbacks"  # a key of `Session.info`
SESSION_DRIVERS = ("pysqlite", "aiosqlite", "psycopg", "asyncpg")


class HostSessionBackend:
    """`backend` inside `session`: a `Session`, or what `AsyncSession.run_sync` passes.

    Raises:
        BadInput: `backend` is in memory, or `session` is not bound to its database.
    """

    shares_commits = False

    def __init__(self, backend: Backend, session: Session) -> None:
        database = backend.database if isinstance(backend, HostSessionBackend) else backend
        if not isinstance(database, Database):
            raise BadInput("a store in memory cannot join a session. Open it as Store(engine).")
        if not isinstance(session, Session):
            raise BadInput(
                f"`Store.within` takes a Session, not {type(session).__name__}. "
                "For an AsyncSession, use `AsyncStore.within`."
            )
        self.database: Database = database
        self._session = session
        self._bind = _find_bind(session, database)

    def run_transaction[T](self, work: Callable[[WriteTransaction], T], wait: bool = True) -> T:
        attempt = partial(self._attempt_write, work)
        return retry_conflicts(partial(self._run_in_savepoint, attempt, True))

    def run_read[T](self, work: Callable[[ReadTransaction], T]) -> T:
        create_reader = self.database.create_reader
        return self._run_in_savepoint(lambda connection, _: work(create_reader(connection)))

    def listen(self, callback: Callable[[], None]) -> AbstractContextManager[Any]:
        return self.database.listen(callback)

    def call_after_commit(self, callback: Callable[[], None]) -> None:
        """Call `callback` once the session's transaction has committed, and never otherwise."""
        session = self._session
        if COMMIT_CALLBACKS not in session.info:
            session.info[COMMIT_CALLBACKS] = deque()
            event.listen(session, "after_commit", _run_commit_callbacks)
            event.listen(session, "after_transaction_end", _discard_commit_callbacks)
        session.info[COMMIT_CALLBACKS].append(callback)

    def compact(self) -> None:
        self.call_after_commit(self.database.compact)

    def close(self) -> None:
        """Do nothing: the session is the host's, and the database is the store's."""

    def _attempt_write[T](
        self,
        work: Callable[[WriteTransaction], T],
        connection: Connection,
        conflicts: Sequence[Conflict],
    ) -> T:
        writer = self.database.create_writer(connection)
        writer.acquire_initial_locks(conflicts, wait=True)
        result = work(writer)
        writer.notify_workers()
        if writer.has_erased:
            self.call_after_commit(self.database.purge_erased_content)
        return result

    def _get_connection(self) -> Connection:
        dialect = self.database.dialect
        try:
            host_connection = self._session.connection(bind_arguments={"bind": self._bind})
            return dialect.wrap_connection(host_connection.connection)
        except exc.DBAPIError as error:
            raise dialect.translate_error(error.orig or error) from error
        except exc.MissingGreenlet as error:
            raise BadInput(
                "an AsyncSession's synchronous session works only inside `run_sync`. "
                "Use `AsyncStore.within`."
            ) from error

    def _run_in_savepoint[T](
        self, attempt: Attempt[T], is_write: bool = False, conflicts: Sequence[Conflict] = ()
    ) -> T:
        """Call `attempt`. A failure undoes only its own work, and the session stays usable."""
        try:
            connection = self._get_connection()
            connection.dialect.join_transaction(connection, is_write)
            connection.execute_sql("SAVEPOINT phaseline")
            try:
                result = attempt(connection, conflicts)
            except BaseException:
                with suppress(StoreError):
                    connection.execute_sql("ROLLBACK TO SAVEPOINT phaseline")
                    connection.execute_sql("RELEASE SAVEPOINT phaseline")
                raise
            connection.execute_sql("RELEASE SAVEPOINT phaseline")
        except (TransactionConflict, Disconnected) as error:
            cause = str(error).rstrip(".")
            raise StoreError(f"{cause}. Roll the session back and run it again.") from error
        except LockTimeout as error:  # the host's own `lock_timeout`
            raise StoreError(f"{error}. Nothing was stored.") from error
        return result


def _run_commit_callbacks(session: Session) -> None:
    if session.in_nested_transaction():  # the release of a savepoint is announced too
        return
    callbacks = session.info[COMMIT_CALLBACKS]
    while callbacks:
        try:
            callbacks.popleft()()
        except StoreError as error:  # the host's commit stands, so it must not raise
            getLogger("phaseline").warning("%s", error)


def _discard_commit_callbacks(session: Session, transaction: SessionTransaction) -> None:
    if transaction.parent is None:
        session.info[COMMIT_CALLBACKS].clear()


def _find_bind(session: Session, database: Database) -> Engine | HostConnection:
    """Return the bind of `session`, its default or one of `binds=`, that reaches `database`."""
    binds = list(session.binds.values())
    with suppress(exc.UnboundExecutionError):
        binds.insert(0, session.get_bind())
    dialect = database.dialect
    for bind in binds:
        engine = bind.engine
        if engine.driver in SESSION_DRIVERS and is_same_database(engine.url, dialect.engine.url):
            return bind
    raise BadInput(
        f"the session is not connected to {dialect.display_name} as the store is, with one of the "
        f"drivers {', '.join(SESSION_DRIVERS)}. Open the store as Store(engine), with its engine."
    )
