"""Detects a stalled PostgreSQL connection, without limiting how long a statement may run.

TCP keepalives do not help when a proxy acknowledges packets and forwards nothing. So after a
silence, a second connection asks the server whether it is still running the statement.
"""

from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any

import psycopg
from psycopg import waiting
from psycopg.abc import PQGen

RESPONSE_TIMEOUT_SECONDS = 15.0
PROBE_TIMEOUT_SECONDS = 5
FINAL_TIMEOUT_SECONDS = 1.0  # for a response that was sent during the probe, and for a cancel

# Behind a pooler the server process is unknown, so any statement that is old enough counts.
RUNNING_STATEMENTS = """
    SELECT 1 FROM pg_stat_activity
    WHERE state = 'active' AND wait_event_type IS DISTINCT FROM 'Client'
        AND datname = current_database() AND pid = coalesce(%s, pid)
        AND query_start < now() - make_interval(secs => %s)
"""


class StallDetector:
    """Replaces `wait` on `connection`. `server_pid` is its server process, if that is known."""

    def __init__(self, connection: psycopg.Connection[Any], server_pid: int | None = None) -> None:
        self.server_pid = server_pid
        self._connection = connection
        connection.wait = self.wait  # type: ignore[method-assign, assignment]

    def wait[T](self, operation: PQGen[T], interval: float = 0.1, timeout: object = None) -> T:
        """Run one of psycopg's I/O generators. A stall or a signal closes the connection.

        Raises:
            psycopg.OperationalError: The server neither responds nor runs the statement.
        """
        try:
            return self._wait_while_running(operation, interval)
        except psycopg.Error:
            raise
        except BaseException:  # from a signal handler; psycopg itself would wait 10 more seconds
            with suppress(psycopg.Error):
                self._connection.cancel_safe(timeout=FINAL_TIMEOUT_SECONDS)
            self._connection.pgconn.finish()
            raise

    def _wait_while_running[T](self, operation: PQGen[T], interval: float) -> T:
        socket, timeout = self._connection.pgconn.socket, RESPONSE_TIMEOUT_SECONDS
        is_running = True
        while True:
            deadline = monotonic() + timeout
            try:
                return waiting.wait(operation, socket, interval, timeout)
            except psycopg.OperationalError as error:
                is_timeout = monotonic() >= deadline and error.sqlstate is None
                if not is_timeout or self._connection.closed:
                    raise
            if not is_running:
                self._connection.pgconn.finish()
                raise psycopg.OperationalError(
                    f"it did not respond for {RESPONSE_TIMEOUT_SECONDS:g} seconds"
                )
            is_running = self._is_statement_running()
            timeout = RESPONSE_TIMEOUT_SECONDS if is_running else FINAL_TIMEOUT_SECONDS

    def _is_statement_running(self) -> bool:
        info = self._connection.info
        options: dict[str, Any] = {"connect_timeout": PROBE_TIMEOUT_SECONDS, "autocommit": True}
        try:
            with psycopg.connect(info.dsn, password=info.password, **options) as probe:
                probe.wait = partial(probe.wait, timeout=PROBE_TIMEOUT_SECONDS)  # type: ignore[method-assign]
                parameters = self.server_pid, RESPONSE_TIMEOUT_SECONDS / 2
                return probe.execute(RUNNING_STATEMENTS, parameters).fetchone() is not None
        except psycopg.Error:
            return False
