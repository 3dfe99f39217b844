"""The errors after which the SQL back end runs a transaction again."""

from phaseline.machines import StoreError

from ..backend import Conflict

LOCK_TIMEOUT_SECONDS = 30


class LockTimeout(Conflict):
    """A lock was not granted within the session's `lock_timeout`, or at once under NOWAIT."""


class TransactionConflict(Conflict):
    """A conflict that lasts until the whole transaction is rolled back, not only a savepoint."""


class Disconnected(StoreError):
    """The connection was lost. Unless it was committing, nothing was stored."""
