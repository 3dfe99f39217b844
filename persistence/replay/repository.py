"""All objects as they were at one point of the trail, as a repository that the engine can read.

Only recently used objects stay in memory. The rest are in a temporary database with no name,
which the operating system removes however the process ends.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from phaseline.machines import Chart, Effect, Entry, NotFound, Snapshot, StoreError
from phaseline.machines.engine import (
    ObjectQuery,
    Registry,
    SerializedSnapshot,
    TrailQuery,
    compute_index_keys,
    deserialize_snapshot,
    parse_effect_id,
)

from ..backend import ReadTransaction
from .replayed_object import ReplayedObject, parse_receipt

MAX_IN_MEMORY = 1000
UNCERTAIN = "?"  # prefixes the index keys of an object whose own keys are in doubt

_SCHEMA = """
    pragma journal_mode = off;
    create table objects (ref text primary key, content blob) without rowid;
    create table keys (chart, key, ref, primary key (chart, key, ref)) without rowid;
    create table effects (id text primary key, outcomes text) without rowid;
    begin;
"""
_decode_object = msgspec.json.Decoder(ReplayedObject).decode


class NotReplayable(StoreError):
    """The commit needs content that the trail no longer has, or a chart that is not here."""


class ReplayRepository:
    def __init__(self, registry: Registry, stored: ReadTransaction) -> None:
        self.registry, self.stored = registry, stored
        self.read_refs: set[str] = set()  # by the commit that is being run again
        self.searches: list[ObjectQuery] = []
        self.unstarted_effect_ids: Collection[str] = ()  # which that commit dropped
        self._objects: dict[str, ReplayedObject] = {}
        self._snapshots: dict[str, Snapshot] = {}
        self._unindexed_refs: defaultdict[str, set[str]] = defaultdict(set)  # by chart
        self._charts: dict[str, Chart | None] = {}
        self._database = sqlite3.connect("", isolation_level=None)
        self._database.executescript(_SCHEMA)

    def close(self) -> None:
        self._database.close()

    @cached_property
    def _prune_times(self) -> dict[str, datetime]:
        return self.stored.get_prune_times()

    def get_chart(self, name: str) -> Chart | None:
        if name not in self._charts:
            self._charts[name] = None
            with suppress(NotFound):
                self._charts[name] = self.registry[name]
        return self._charts[name]

    def get_replayed(self, ref: str) -> ReplayedObject:
        if ref not in self._objects:
            row = self._database.execute(
                "select content from objects where ref = ?", (ref,)
            ).fetchone()
            self._objects[ref] = _decode_object(row[0]) if row else ReplayedObject(ref)
        return self._objects[ref]

    def iterate_replayed(self) -> Iterator[ReplayedObject]:
        self.limit_memory(0)
        rows = self._database.execute("select content from objects")
        return (_decode_object(content) for (content,) in rows)

    def apply_entry(self, entry: Entry) -> None:
        self.get_replayed(entry.ref).apply_entry(entry)
        self.mark_changed(entry.ref)
        for effect_id in entry.effects:
            self._database.execute("insert or replace into effects values (?, '')", (effect_id,))
        if receipt := parse_receipt(entry):
            statement = "update effects set outcomes = outcomes || ' ' || ? where id = ?"
            self._database.execute(statement, receipt[::-1])

    def mark_changed(self, ref: str, snapshot: Snapshot | None = None) -> None:
        """Record that a replayed object has changed, with its `snapshot` if that is known."""
        self._unindexed_refs[ref.partition("/")[0]].add(ref)
        if snapshot:
            queues = dict(self.get_replayed(ref).effect_queues)
            self._snapshots[ref] = replace(snapshot, effect_queues=queues or None)
        else:
            self._snapshots.pop(ref, None)

    def limit_memory(self, max_objects: int = MAX_IN_MEMORY) -> None:
        if max(len(self._objects), len(self._snapshots)) > max_objects:
            for chart in self._unindexed_refs:
                self._update_index(chart)
            rows = [
                (ref, msgspec.json.encode(item)) for ref, item in self._objects.items() if item.seq
            ]
            self._database.executemany("insert or replace into objects values (?, ?)", rows)
            self._objects.clear()
            self._snapshots.clear()

    def pop_outcomes(self, effect_id: str) -> list[str] | None:
        """Return the outcomes of an effect's receipts, once; None if no entry emitted it."""
        statement = "delete from effects where id = ? returning outcomes"
        rows = self._database.execute(statement, (effect_id,)).fetchall()
        return rows[0][0].split() if rows else None

    def iterate_remaining_effect_ids(self) -> Iterator[str]:
        return (effect_id for (effect_id,) in self._database.execute("select id from effects"))

    def build_snapshot(self, replayed: ReplayedObject) -> Snapshot:
        """Return `replayed` under its chart. Raises `NotReplayable`."""
        if snapshot := self._snapshots.get(replayed.ref):
            return snapshot
        chart = self.get_chart(replayed.chart)
        if chart is None or replayed.has_lost_content:
            raise NotReplayable
        record = SerializedSnapshot(
            ref=replayed.ref,
            state=replayed.state,
            data=msgspec.json.encode(replayed.data).decode(),
            chart_version=chart.version,
            fingerprint=chart.fingerprint,
            seq=replayed.seq,
            timers=replayed.timers,
            effect_queues=dict(replayed.effect_queues) or None,
            halted=replayed.halted,
            halted_at=replayed.halted_at,
            history=replayed.history or None,
            invocations=replayed.invocations or None,
        )
        try:
            snapshot = deserialize_snapshot(chart, record)
            if snapshot.exists and not snapshot.raw_record:
                snapshot = replace(
                    snapshot, keys=compute_index_keys(chart, snapshot.data, snapshot.state)
                )
        except Exception as error:  # an index function may fail on another version's data
            raise NotReplayable from error
        if snapshot.raw_record:
            raise NotReplayable
        self._snapshots[replayed.ref] = snapshot
        return snapshot

    def _update_index(self, chart_name: str) -> None:
        refs, chart = self._unindexed_refs[chart_name], self.get_chart(chart_name)
        while refs and chart:
            replayed = self._objects[refs.pop()]
            keys = {"", *replayed.state} if replayed.state else set()
            uncertain_keys = {UNCERTAIN + key for key in keys}
            is_uncertain = replayed.has_difference
            try:
                if chart.indexes:
                    keys.update(map(repr, self.build_snapshot(replayed).keys))
            except NotReplayable:
                is_uncertain = True
            if is_uncertain:
                keys |= uncertain_keys
            for statement, changed_keys in (
                (
                    "delete from keys where chart = ? and key = ? and ref = ?",
                    replayed.index_keys - keys,
                ),
                ("insert into keys values (?, ?, ?)", keys - replayed.index_keys),
            ):
                self._database.executemany(
                    statement, [(chart_name, key, replayed.ref) for key in changed_keys]
                )
            replayed.index_keys = frozenset(keys)
        refs.clear()

    def may_have_missed_objects(self, at: datetime) -> bool:
        """Return whether the commit looked for objects that existed at `at` and cannot be found."""
        absent = [item.chart for item in map(self.get_replayed, self.read_refs) if not item.state]
        charts = [*absent, *(query.chart for query in self.searches)]
        if any(chart in self._prune_times and at <= self._prune_times[chart] for chart in charts):
            return True
        statement = "select 1 from keys where chart = ? and key = ? limit 1"
        return any(
            self._database.execute(statement, (query.chart, UNCERTAIN + state)).fetchone()
            for query in self.searches
            for state in query.states or [""]
        )

    def load_object(self, ref: str) -> Snapshot:
        self.read_refs.add(ref)
        return self.build_snapshot(self.get_replayed(ref))

    def find_objects(self, query: ObjectQuery) -> Sequence[Snapshot]:
        self.searches.append(query)
        self._update_index(query.chart)
        key_lists = [[repr(key)] for key in query.keys] + [list(query.states or [""])]
        first, *others = (f"key in ({', '.join('?' * len(keys))})" for keys in key_lists)
        also = "and exists (select 1 from keys where chart = k.chart and ref = k.ref and {})"
        rows = self._database.execute(
            f"select distinct ref from keys k where chart = ? and {first} "
            f"{' '.join(map(also.format, others))} order by ref limit ?",
            (query.chart, *(key for keys in key_lists for key in keys), query.limit or -1),
        )
        return [self.load_object(ref) for (ref,) in rows.fetchall()]

    def find_entries(self, query: TrailQuery) -> Sequence[Entry]:
        entries = self.stored.find_entries(query)
        return [entry for entry in entries if entry.seq <= self.get_replayed(entry.ref).seq]

    def get_effect(self, effect_id: str) -> Effect | None:
        """Claims leave no entry, so an effect counts as started unless the commit dropped it."""
        effect = self.stored.get_effect(effect_id)
        owner, name, number = parse_effect_id(effect_id)
        if effect is None or (name, number) in self.get_replayed(owner).closed_early:
            return None
        is_unstarted = effect_id in self.unstarted_effect_ids
        return replace(effect, status="pending" if is_unstarted else "delivering", receipt=None)

    def find_entry_by_event_id(self, ref: str, event_id: str) -> Entry | None:
        return None  # a repeated event left no entry

    def _find_nothing(self, *_: Any) -> Sequence[Any]:
        return ()

    find_by_fingerprint = load_definitions = find_effects = _find_nothing
