"""The back end that keeps everything in this process.

A write only appends and replaces. Indexes catch up when a query next needs them, so each write is
indexed at most once, and not at all in a program that never queries.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from heapq import merge
from itertools import groupby, islice, takewhile
from threading import RLock
from typing import Any

from phaseline.machines import Effect, Entry, NotFound, Snapshot
from phaseline.machines.engine import (
    Commit,
    Definition,
    EffectQuery,
    FingerprintPredicate,
    ObjectQuery,
    TrailQuery,
)

from .backend import ReadTransaction, WriteTransaction
from .sorted_index import SortedIndex

# Replaces a pruned entry, so that the positions of the others stay valid.
_TOMBSTONE = Entry("", 0, datetime.min.replace(tzinfo=UTC), "erased", "", "", "", (), (), 0)


class Memory:
    shares_commits = False

    def __init__(self) -> None:
        self._lock = RLock()
        self._objects: dict[str, Snapshot] = {}
        self._effects: dict[str, Effect] = {}
        self._trail: list[Entry] = []
        self._definitions: defaultdict[str, dict[str, Definition]] = defaultdict(dict)
        self._object_index = SortedIndex(self._list_object_keys)
        self._effect_index = SortedIndex(self._list_effect_keys)
        self._fingerprints: defaultdict[str, set[str]] = defaultdict(set)  # by chart name
        self._effect_names: set[str] = set()
        self._positions_by_event_id: dict[tuple[str, str], int] = {}
        self._positions_by_key: defaultdict[Any, list[int]] = defaultdict(list)
        self._indexed_entry_count = 0

    def run_transaction[T](self, work: Callable[[WriteTransaction], T], wait: bool = True) -> T:
        with self._lock:
            return work(self)

    def run_read[T](self, work: Callable[[ReadTransaction], T]) -> T:
        with self._lock:
            return work(self)

    def call_after_commit(self, callback: Callable[[], None]) -> None:
        callback()

    def listen(self, callback: Callable[[], None]) -> AbstractContextManager[object]:
        return nullcontext()

    def close(self) -> None:
        pass

    def compact(self) -> None:
        pass

    def prefetch(
        self,
        refs: Collection[str],
        event_ids: Collection[tuple[str, str]],
        effect_ids: Collection[str],
    ) -> None:
        pass

    def write_commit(self, commit: Commit) -> None:
        if commit.erased or commit.erased_events or commit.definitions:
            self._apply_maintenance(commit)
        self._objects.update(commit.snapshots)
        self._object_index.stale_items.update(commit.snapshots)
        for entry in commit.trail:
            if entry.event_id and entry.deduplication_id:
                self._positions_by_event_id[entry.ref, entry.event_id] = len(self._trail)
            self._trail.append(entry)
        if commit.outbox:
            self._put_effects(commit.outbox.values())

    def _apply_maintenance(self, commit: Commit) -> None:
        for definition in commit.definitions:
            self._definitions[definition.chart][definition.fingerprint] = definition
        for ref in commit.pruned:
            self._delete_history(ref)
        for erased in commit.erased_events:
            for position in self._find_positions(("ref", erased.ref)):
                if self._trail[position].event == erased.event:
                    self._trail[position] = self._trail[position].without_content(erased.paths)
        for ref in commit.erased:
            for position in self._find_positions(("ref", ref)):
                self._trail[position] = self._trail[position].without_content()
            effects = self.find_effects(EffectQuery(owner=ref))
            self._put_effects(effect.without_content() for effect in effects)

    def _delete_history(self, ref: str) -> None:
        for position in self._find_positions(("ref", ref)):
            self._positions_by_event_id.pop((ref, self._trail[position].event_id or ""), None)
            self._trail[position] = _TOMBSTONE
        self._positions_by_key.pop(("ref", ref), None)
        for effect in self.find_effects(EffectQuery(owner=ref)):
            del self._effects[effect.id]
            self._effect_index.stale_items.add(effect.id)

    def _put_effects(self, effects: Iterable[Effect]) -> None:
        for effect in effects:
            self._effects[effect.id] = effect
            self._effect_index.stale_items.add(effect.id)
            self._effect_names.add(effect.name)

    def _list_object_keys(self, ref: str) -> Iterator[tuple[Any, Any]]:
        snapshot = self._objects[ref]
        chart = snapshot.chart.name
        self._fingerprints[chart].add(snapshot.fingerprint)
        if snapshot.exists:
            for key in (None, *snapshot.state.names, *snapshot.keys):
                yield (chart, key), ref
            yield (chart, "fingerprint", snapshot.fingerprint), ref
        if due := snapshot.due:
            yield chart, (due, ref)

    def _list_effect_keys(self, effect_id: str) -> Iterator[tuple[Any, Any]]:
        if (effect := self._effects.get(effect_id)) is None:
            return
        sort_key = (effect.owner, effect.name, effect.number, effect_id)
        yield None, sort_key
        yield ("status", effect.status), sort_key
        if effect.due:
            is_first_attempt = effect.attempts == 0
            yield (effect.name, is_first_attempt), (effect.due, effect.emission_order, effect_id)

    def _find_positions(self, key: Any) -> list[int]:
        """Return the positions in the trail of the entries that have `key`."""
        for position in range(self._indexed_entry_count, len(self._trail)):
            entry = self._trail[position]
            keys: list[Any] = [
                ("ref", entry.ref),
                ("source", entry.source),
                ("accepted", entry.accepted),
            ]
            keys += [("related", pair) for pair in (entry.related or {}).items()]
            if entry.root:
                keys.append(("root", entry.root))
            for entry_key in keys:
                self._positions_by_key[entry_key].append(position)
        self._indexed_entry_count = len(self._trail)
        return self._positions_by_key.get(key, [])

    def load_object(self, ref: str) -> Snapshot | None:
        return self._objects.get(ref)

    def load_definitions(self, chart: str) -> Sequence[Definition]:
        return list(self._definitions[chart].values())

    def find_objects(self, query: ObjectQuery) -> Sequence[Snapshot]:
        index, chart = self._object_index, query.chart
        # Scan whichever is shortest: the buckets of all the states, or that of any one key.
        choices: list[Sequence[Any]] = [query.states or [None], *([key] for key in query.keys)]
        keys = min(choices, key=lambda keys: sum(len(index.get_bucket((chart, k))) for k in keys))
        start = f"{chart}/{query.after or ''}"
        refs = groupby(merge(*(index.iterate_after((chart, key), start) for key in keys)))
        matches = filter(query.matches, (self._objects[ref] for ref, _ in refs))
        return list(islice(matches, query.limit))

    def find_by_fingerprint(
        self, chart: str, predicate: FingerprintPredicate, after: str, limit: int
    ) -> Sequence[str]:
        self._object_index.refresh_buckets()  # which fills `_fingerprints`
        buckets = [
            (chart, "fingerprint", text) for text in self._fingerprints[chart] if predicate(text)
        ]
        refs = (self._object_index.iterate_after(bucket, f"{chart}/{after}") for bucket in buckets)
        return list(islice(merge(*refs), limit))

    def find_ids(self, query: ObjectQuery) -> Sequence[str]:
        return [snapshot.id for snapshot in self.find_objects(query)]

    def get_chart_names(self) -> Collection[str]:
        return {ref.partition("/")[0] for ref in self._objects}

    def count_configurations(self, chart: str) -> dict[tuple[str, ...], int]:
        return Counter(snapshot.state.names for snapshot in self.find_objects(ObjectQuery(chart)))

    def get_prune_times(self) -> dict[str, datetime]:
        pruned = (entry for entry in self._trail if entry.kind == "pruned")
        return {entry.ref.partition("/")[0]: entry.at for entry in pruned}

    def find_entry_by_event_id(self, ref: str, event_id: str) -> Entry | None:
        position = self._positions_by_event_id.get((ref, event_id))
        return None if position is None else self._trail[position]

    def find_entries(self, query: TrailQuery) -> Sequence[Entry]:
        filters = {"ref": query.ref, "root": query.root, "source": query.source}
        keys: list[Any] = [item for item in filters.items() if item[1] is not None]
        keys += [("related", pair) for pair in (query.related or {}).items()]
        if query.rejected:
            keys.append(("accepted", False))
        choices: list[Sequence[int]] = [range(len(self._trail)), *map(self._find_positions, keys)]
        positions = min(choices, key=len)
        start, end = 0, len(positions)
        if query.after and query.newest_first:
            end = bisect_left(positions, self._get_position(query.after))
        elif query.after:
            start = bisect_right(positions, self._get_position(query.after))
        indexes = reversed(range(start, end)) if query.newest_first else range(start, end)
        entries = (self._trail[positions[index]] for index in indexes)
        matches = (entry for entry in entries if entry is not _TOMBSTONE and query.matches(entry))
        return list(islice(matches, query.limit))

    def _get_position(self, entry_id: str) -> int:
        ref, _, seq = entry_id.rpartition("#")
        positions = self._find_positions(("ref", ref))
        if positions and seq.isdecimal() and len(seq) < 19:
            index = int(seq) - self._trail[positions[0]].seq
            if 0 <= index < len(positions):
                return positions[index]
        raise NotFound(f"there is no entry {entry_id!r}.")

    def get_effect(self, effect_id: str) -> Effect | None:
        return self._effects.get(effect_id)

    def find_effects(self, query: EffectQuery) -> Sequence[Effect]:
        start: tuple[Any, ...] = (query.owner or "",)
        if query.after:
            if (last := self._effects.get(query.after)) is None:
                raise NotFound(f"there is no effect {query.after!r}.")
            start = max(start, (last.owner, last.name, last.number, last.id))
        buckets: list[Any] = [("status", status) for status in query.statuses] or [None]
        sort_keys = merge(*(self._effect_index.iterate_after(bucket, start) for bucket in buckets))
        effects = (self._effects[effect_id] for *_, effect_id in sort_keys)
        own_effects = takewhile(lambda effect: query.owner in (None, effect.owner), effects)
        return list(islice(filter(query.matches, own_effects), query.limit))

    def find_due_timers(self, now: datetime, charts: Collection[str], limit: int) -> Sequence[str]:
        timers = merge(*map(self._object_index.get_bucket, charts))
        return [ref for due, ref in islice(timers, limit) if due <= now]

    def find_due_effects(
        self, now: datetime, names: Collection[str], limit: int
    ) -> Sequence[Effect]:
        get_bucket = self._effect_index.get_bucket
        first_attempts = [get_bucket((name, True)) for name in names]
        later_attempts = merge(*(get_bucket((name, False)) for name in names))
        due_keys = merge(*first_attempts, takewhile(lambda key: key[0] <= now, later_attempts))
        return [self._effects[effect_id] for *_, effect_id in islice(due_keys, limit)]

    def _list_due_buckets(self, name: str) -> list[list[Any]]:
        return [self._effect_index.get_bucket((name, is_first)) for is_first in (True, False)]

    def get_next_due(self, names: Collection[str]) -> datetime | None:
        self._object_index.refresh_buckets()  # which fills `_fingerprints`
        buckets = [*map(self._object_index.get_bucket, self._fingerprints)]
        buckets += (bucket for name in names for bucket in self._list_due_buckets(name))
        return min((bucket[0][0] for bucket in buckets if bucket), default=None)

    def get_waiting_effect_names(self) -> Collection[str]:
        return [name for name in self._effect_names if any(self._list_due_buckets(name))]
