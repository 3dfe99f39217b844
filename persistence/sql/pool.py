"""A store's connection pool. SQLAlchemy's QueuePool would add 8% to the CPU time of a send."""

from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic

from phaseline.machines import StoreError

from .dialect import Connection, Dialect
from .errors import LOCK_TIMEOUT_SECONDS
from .fork_safety import FORK_GUARD

MAX_CONNECTIONS = 10

# Connections of the parent process stay referenced, since closing them would affect the parent.
_inherited_connections: list[Connection] = []


class ConnectionPool:
    """Opens connections on demand, up to `MAX_CONNECTIONS`, and reuses the latest idle one."""

    def __init__(self, dialect: Dialect) -> None:
        is_file = dialect.has_single_writer and not dialect.is_shared
        self.file_name = dialect.display_name if is_file else None
        self._dialect = dialect
        self._size = 1 if dialect.is_shared else MAX_CONNECTIONS
        self._reset_slots()
        FORK_GUARD.detect_fork()
        FORK_GUARD.pools.add(self)

    def _reset_slots(self) -> None:
        self._idle_connections: list[Connection] = []
        self._suspended_slot_count = 0
        self._free_slots: SimpleQueue[None] = SimpleQueue()  # a semaphore, implemented in C
        for _ in range(self._size):
            self._free_slots.put(None)

    def acquire(self) -> Connection:
        """Return a connection, which the caller must pass to `release`.

        Raises:
            StoreError: No connection can be opened, or none became free within the timeout.
        """
        FORK_GUARD.detect_fork()
        if self.file_name:
            FORK_GUARD.wait_for_file(self.file_name)
        try:
            self._free_slots.get(timeout=LOCK_TIMEOUT_SECONDS)
        except Empty:
            raise StoreError(
                f"every connection to {self._dialect.display_name} is in use."
            ) from None
        try:
            return self._idle_connections.pop()
        except IndexError:
            return self._open_connection()

    def _open_connection(self) -> Connection:
        try:
            return self._dialect.connect()
        except BaseException:
            self._free_slots.put(None)
            raise

    def release(self, connection: Connection) -> None:
        """Keep `connection` for reuse, or close it if a signal left a transaction open on it."""
        try:
            if self._dialect.is_shared or self._dialect.is_idle(connection):
                self._idle_connections.append(connection)
            else:
                connection.close()
        finally:
            self._free_slots.put(None)

    def close_idle_connections(self) -> None:
        FORK_GUARD.detect_fork()
        with suppress(IndexError):
            while not self._dialect.is_shared:
                self._idle_connections.pop().close()

    def suspend(self, deadline: float) -> None:
        with suppress(Empty):
            while self.file_name and self._suspended_slot_count < self._size:
                self._free_slots.get(timeout=max(deadline - monotonic(), 0))
                self._suspended_slot_count += 1
        self.close_idle_connections()

    def resume(self) -> None:
        for _ in range(self._suspended_slot_count):
            self._free_slots.put(None)
        self._suspended_slot_count = 0

    def abandon_connections(self) -> bool:
        if self._dialect.is_shared:
            return False
        had_connections = bool(self._idle_connections) or self._free_slots.qsize() < self._size
        _inherited_connections.extend(self._idle_connections)
        self._reset_slots()
        return had_connections
