"""Queries for objects, trail entries and effects."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from .records import Effect, Entry, IndexKeys, Snapshot, Status


class ObjectQuery(Struct, frozen=True):
    """Objects of `chart` in any of `states` that have all of `keys`, in the order of their ids."""

    chart: str
    states: tuple[str, ...] = ()
    keys: IndexKeys = ()
    after: str | None = None  # an object's id
    limit: int | None = None

    def matches(self, snapshot: Snapshot) -> bool:
        return (
            snapshot.chart.name == self.chart
            and snapshot.exists
            and (not self.states or any(name in snapshot.state.names for name in self.states))
            and all(key in snapshot.keys for key in self.keys)
            and (self.after is None or snapshot.id > self.after)
        )


class TrailQuery(Struct, frozen=True):
    """Entries in the order that they were written, or the reverse. `until` is exclusive."""

    ref: str | None = None
    root: str | None = None  # the entries of that entry's commit, without itself
    related: Mapping[str, str] | None = None
    source: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    rejected: bool = False
    after: str | None = None  # an entry's id: the page starts after it
    newest_first: bool = False
    limit: int | None = None

    def matches(self, entry: Entry) -> bool:
        return (
            self.ref in (None, entry.ref)
            and self.root in (None, entry.root)
            and (self.related or {}).items() <= (entry.related or {}).items()
            and self.source in (None, entry.source)
            and (self.since is None or entry.at >= self.since)
            and (self.until is None or entry.at < self.until)
            and not (self.rejected and entry.accepted)
        )


class EffectQuery(Struct, frozen=True):
    """Effects in the order of owner, name and number."""

    owner: str | None = None
    name: str | None = None
    statuses: tuple[Status, ...] = ()
    after: str | None = None  # an effect's id
    limit: int | None = None

    def matches(self, effect: Effect) -> bool:
        return (
            self.owner in (None, effect.owner)
            and self.name in (None, effect.name)
            and (not self.statuses or effect.status in self.statuses)
        )
