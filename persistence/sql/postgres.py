"""PostgreSQL, through psycopg 3: any number of writers, which lock only what they use."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from threading import Event, Thread
from typing import Any

import psycopg
from psycopg import generators
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.rows import tuple_row
from sqlalchemy import PoolProxiedConnection, select, true
from sqlalchemy.dialects import postgresql
from sqlalchemy.dialects.postgresql.base import PGDialect

from phaseline.machines import StoreError

from ..backend import Conflict
from .async_cursor import AwaitingCursor
from .clauses import Statement, inline_constant
from .dialect import Connection, Dialect
from .errors import Disconnected, LockTimeout, TransactionConflict
from .locking import get_channel_name, get_lock_key
from .postgres_timeouts import StallDetector
from .tables import OBJECTS, POSITION_STRIDE

# Every statement has an index in the order that it needs. A plan that was cached while a table was
# small must not scan the table, or sort a whole range for one page.
PLANNER_SETTINGS = "; ".join(
    f"SET LOCAL {name} = off" for name in ("enable_seqscan", "enable_bitmapscan", "jit")
)
# The server ends a stalled client's transaction, so that its locks do not block others for ever.
TIMEOUTS = "SET LOCAL lock_timeout = '5s'; SET LOCAL idle_in_transaction_session_timeout = '120s'"
BEGIN_WRITE = f"BEGIN ISOLATION LEVEL READ COMMITTED; {PLANNER_SETTINGS}; {TIMEOUTS}"
BEGIN_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {PLANNER_SETTINGS}"

LISTEN_TIMEOUT_SECONDS = 0.1  # how long a listener takes to notice that it should stop
RECONNECT_DELAY_SECONDS = 1.0

DEADLOCK_DETECTED = "40P01"
LOCK_NOT_AVAILABLE = "55P03"
NO_ACTIVE_TRANSACTION = "25P01"
DISCONNECTION_PREFIXES = ("080", "57P", "25P03")
ERROR_MESSAGES = {
    "25006": "is read-only. Nothing was stored. Connect to the primary server.",
    "53100": "cannot grow: the disk is full. Nothing was stored. Free some space.",
    "54000": "cannot index so long a row. Nothing was stored. Shorten the chart's index names.",
    "23505": "has a row that disagrees with its trail. Run `phaseline verify`.",
}
ISOLATION_ERROR = "a session must be at READ COMMITTED to hold a store, not {}."


class PsycopgConnection(Connection):
    def execute_command(self, sql: str) -> None:
        """Send `sql` straight through libpq, which takes half the CPU time of a cursor."""
        libpq_connection = self.driver_connection.pgconn
        try:
            libpq_connection.send_query(sql.encode())
            last_result = self.driver_connection.wait(generators.execute(libpq_connection))[-1]
            if last_result.status != ExecStatus.COMMAND_OK:
                raise psycopg.errors.error_from_result(last_result)
        except psycopg.Error as error:
            raise self.dialect.translate_error(error) from error


class PostgresDialect(Dialect):
    driver_error = psycopg.Error
    compiler = PGDialect(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]
    build_upsert = staticmethod(postgresql.insert)
    substring_function = "strpos"
    block_size = 256 * POSITION_STRIDE
    has_single_writer = False
    _is_behind_pooler = False

    @staticmethod
    def restrict_to_values(query: Statement, column: Any, values: Statement) -> Statement:
        value_rows = values.subquery()
        row = query.where(column == value_rows.c[0]).limit(inline_constant(1)).lateral()
        return select(row).select_from(value_rows.join(row, true()))

    def wrap_connection(self, pooled_connection: PoolProxiedConnection) -> Connection:
        driver_connection: Any = pooled_connection.driver_connection
        driver_error: type[Exception] = psycopg.Error
        cursor: Any
        if isinstance(driver_connection, psycopg.Connection):
            cursor = psycopg.RawCursor(driver_connection, row_factory=tuple_row)
            return PsycopgConnection(self, driver_connection, cursor, driver_error)
        if isinstance(driver_connection, psycopg.AsyncConnection):
            cursor = AwaitingCursor(
                psycopg.AsyncRawCursor(driver_connection, row_factory=tuple_row)
            )
        else:  # asyncpg, through SQLAlchemy's synchronous adapter
            adapter: Any = pooled_connection.dbapi_connection
            cursor, driver_error = adapter.cursor(), adapter.dbapi.Error
        return Connection(self, driver_connection, cursor, driver_error)

    def configure_connection(self, connection: Connection) -> None:
        driver_connection: psycopg.Connection[Any] = connection.driver_connection
        stall_detector = StallDetector(driver_connection)
        driver_connection.commit()  # keeps what the host's connect listeners have set
        driver_connection.autocommit = True
        prepare_threshold = driver_connection.prepare_threshold
        driver_connection.prepare_threshold = None
        [(server_pid,)] = connection.fetch_sql("SELECT pg_backend_pid()")
        # A pooler reports a made-up process id. Behind it, prepared statements are not private.
        self._is_behind_pooler = server_pid != driver_connection.info.backend_pid
        if not self._is_behind_pooler:
            stall_detector.server_pid = server_pid
            driver_connection.prepare_threshold = prepare_threshold

    def is_idle(self, connection: Connection) -> bool:
        libpq_connection = connection.driver_connection.pgconn
        is_outside_transaction = libpq_connection.transaction_status == TransactionStatus.IDLE
        return is_outside_transaction and not libpq_connection.pipeline_status

    def begin_transaction(self, connection: Connection, is_write: bool) -> None:
        connection.execute_command(BEGIN_WRITE if is_write else BEGIN_READ)

    def join_transaction(self, connection: Connection, is_write: bool) -> None:
        [(isolation_level,)] = connection.fetch_sql("SHOW transaction_isolation")
        if isolation_level != "read committed":
            raise StoreError(ISOLATION_ERROR.format(isolation_level.upper()))

    def translate_error(self, error: BaseException) -> StoreError:
        name, sqlstate = self.display_name, getattr(error, "sqlstate", None) or ""
        detail = str(error).partition("\n")[0].rstrip(".")  # later lines may quote a row
        if sqlstate == DEADLOCK_DETECTED:
            return TransactionConflict(f"another transaction in {name} waits for this one")
        if sqlstate == LOCK_NOT_AVAILABLE:
            return LockTimeout(f"an object in {name} is locked by another transaction")
        if sqlstate == "23505" and f"{OBJECTS.name}_pkey" in detail:
            return Conflict(f"an object in {name} was created by another transaction")
        if sqlstate == NO_ACTIVE_TRANSACTION:
            return StoreError(ISOLATION_ERROR.format("AUTOCOMMIT"))
        is_client_failure = isinstance(error, psycopg.OperationalError) and not sqlstate
        if is_client_failure or sqlstate.startswith(DISCONNECTION_PREFIXES):
            return Disconnected(
                f"{name} cannot be reached: {detail}. Nothing was stored. "
                "Check the server and the URL."
            )
        return StoreError(f"{name} {ERROR_MESSAGES.get(sqlstate, f'could not be used: {detail}.')}")

    def list_relations(self, connection: Connection) -> set[str]:
        rows = connection.fetch_sql(
            "SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace "
            "WHERE nspname = current_schema()"
        )
        return {name for (name,) in rows}

    def lock_schema(self, connection: Connection) -> None:
        connection.execute_sql("BEGIN ISOLATION LEVEL READ COMMITTED")
        connection.execute_sql(f"SELECT pg_advisory_xact_lock({get_lock_key('schema')})")

    def check_database(self, connection: Connection) -> None:
        encoding = connection.driver_connection.info.parameter_status("server_encoding")
        if encoding != "UTF8":
            raise StoreError(
                f"{self.display_name} has the encoding {encoding}, which cannot hold all text. "
                "Create the database with ENCODING 'UTF8'."
            )

    @contextmanager
    def listen(self, namespace: str, callback: Callable[[], None]) -> Iterator[None]:
        stop_event = Event()
        arguments = get_channel_name(namespace), callback, stop_event
        thread = Thread(
            target=self._run_listener, args=arguments, name="phaseline listener", daemon=True
        )
        thread.start()
        try:
            yield
        finally:
            stop_event.set()
            thread.join(2 * LISTEN_TIMEOUT_SECONDS)  # it takes longer only while it connects

    def _run_listener(self, channel: str, callback: Callable[[], None], stop_event: Event) -> None:
        """Listen until `stop_event`, reconnecting after errors. Poolers do not support it."""
        while not stop_event.is_set() and not self._is_behind_pooler:
            with suppress(StoreError, psycopg.Error), closing(self.connect()) as connection:
                connection.execute_sql(f"LISTEN {channel}")
                callback()  # for commits before the LISTEN
                while not stop_event.is_set():
                    for _ in connection.driver_connection.notifies(timeout=LISTEN_TIMEOUT_SECONDS):
                        callback()
            stop_event.wait(RECONNECT_DELAY_SECONDS)
