"""The contract between a store and its storage. A back end knows no rules."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Protocol, runtime_checkable

from phaseline.machines import Effect, StoreError
from phaseline.machines.engine import Commit, ObjectQuery, Repository


class Conflict(StoreError):
    """Another transaction holds a lock that this one needs. This one was rolled back."""


class ReadTransaction(Repository, Protocol):
    """What the engine reads, and the queries that only a store makes."""

    def find_ids(self, query: ObjectQuery) -> Sequence[str]:
        """Return the ids of what `find_objects` would, with nothing parsed or locked."""

    def get_chart_names(self) -> Collection[str]:
        """Return every name under which objects are stored, known to this process or not."""

    def count_configurations(self, chart: str) -> dict[tuple[str, ...], int]:
        """Return how many of the chart's objects are in each configuration."""

    def find_due_timers(self, now: datetime, charts: Collection[str], limit: int) -> Sequence[str]:
        """Return the refs of those charts' objects that have a due timer, soonest first."""

    def find_due_effects(
        self, now: datetime, names: Collection[str], limit: int
    ) -> Sequence[Effect]:
        """Return the effects of those names that are due, by `due` and `emission_order`."""

    def get_next_due(self, names: Collection[str]) -> datetime | None:
        """Return the soonest `due` of any object, or of an effect of those names."""

    def get_waiting_effect_names(self) -> Collection[str]:
        """Return the names of the effects that have a `due`."""

    def get_prune_times(self) -> dict[str, datetime]:
        """Return, for each chart, when one of its objects was last pruned."""


class WriteTransaction(ReadTransaction, Protocol):
    """What it has read cannot change until it ends."""

    def prefetch(
        self,
        refs: Collection[str],
        event_ids: Collection[tuple[str, str]],
        effect_ids: Collection[str],
    ) -> None:
        """Announce, before any read, the objects to be written and the ids to be looked up."""

    def write_commit(self, commit: Commit) -> None:
        """Write everything that the transaction changes. It is called at most once."""


@runtime_checkable
class Backend(Protocol):
    shares_commits: bool  # whether concurrent commands gain from sharing a transaction

    def run_transaction[T](self, work: Callable[[WriteTransaction], T], wait: bool = True) -> T:
        """Run `work` as if alone, and make what it wrote durable before returning.

        After a conflict `work` is run again, so it must only read and write the transaction.
        Without `wait`, `Conflict` is raised rather than waiting for one object's lock.
        """

    def run_read[T](self, work: Callable[[ReadTransaction], T]) -> T:
        """Run `work` on one consistent view, without making writers wait for a database."""

    def call_after_commit(self, callback: Callable[[], None]) -> None:
        """Call `callback` once what was written is durable: at once, except in a host session."""

    def listen(self, callback: Callable[[], None]) -> AbstractContextManager[object]:
        """While open, call `callback` from any thread when another process commits due work."""

    def compact(self) -> None:
        """Rewrite the files, where that is ours to do, so that they hold no erased content."""

    def close(self) -> None: ...
