"""Keeps a forked process from using its parent's database connections.

Two processes that share a connection corrupt what they write. With SQLite, a child that inherits
an open file takes no effective locks on it, even through new connections, so a fork first waits
for SQLite transactions to end. uWSGI forks without Python's hooks, so the process id is checked.
"""

import os
from threading import Lock
from time import monotonic
from typing import Protocol
from weakref import WeakSet

from phaseline.machines import StoreError

from .errors import LOCK_TIMEOUT_SECONDS


class ForkAwarePool(Protocol):
    file_name: str | None  # of its SQLite file

    def suspend(self, deadline: float) -> None:
        """Close idle connections. For a file, first wait until `deadline` for the others."""

    def resume(self) -> None:
        """Undo `suspend`."""

    def abandon_connections(self) -> bool:
        """Forget the parent's connections without closing them. Return whether there were any."""


class ForkGuard:
    """The connection pools of this process, and the hooks that `os.fork` calls."""

    def __init__(self) -> None:
        self.pools: WeakSet[ForkAwarePool] = WeakSet()
        self._process_id = os.getpid()
        self._fork_lock = Lock()
        self._detection_lock = Lock()
        self._inherited_files: set[str] = set()

    def suspend_pools(self) -> None:
        self.detect_fork()
        self._fork_lock.acquire()
        deadline = monotonic() + LOCK_TIMEOUT_SECONDS
        for pool in list(self.pools):
            pool.suspend(deadline)

    def resume_pools(self) -> None:
        for pool in list(self.pools):
            pool.resume()
        self._fork_lock.release()

    def detect_fork(self) -> None:
        """In a new process, make every pool abandon the connections of the parent."""
        if self._process_id == os.getpid():
            return
        with self._detection_lock:
            if self._process_id == os.getpid():
                return
            for pool in list(self.pools):
                if pool.abandon_connections() and pool.file_name:
                    self._inherited_files.add(pool.file_name)
            self._process_id = os.getpid()

    def wait_for_file(self, file_name: str) -> None:
        """Wait for a fork in progress. Raise `StoreError` if the file was inherited open."""
        if file_name in self._inherited_files:
            raise StoreError(
                f"{file_name} was open when this process was forked, so SQLite's locks do not "
                "work here. Nothing was stored. Close the store before the fork."
            )
        with self._fork_lock:
            pass


FORK_GUARD = ForkGuard()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=FORK_GUARD.suspend_pools,
        after_in_parent=FORK_GUARD.resume_pools,
        after_in_child=FORK_GUARD.resume_pools,
    )
