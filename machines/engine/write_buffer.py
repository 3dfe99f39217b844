"""A repository with commits on top that are not written yet: a dry run, a batch or a group."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from .commit import Commit
from .queries import EffectQuery, ObjectQuery, TrailQuery
from .records import Definition, Effect, Entry, Snapshot, StoredObject
from .repository import FingerprintPredicate, Repository


class StagedIndex:
    """Finds staged snapshots without scanning all of them, as a search in a large commit would."""

    def __init__(self, base: Repository, snapshots: Mapping[str, Snapshot]) -> None:
        self._base, self._snapshots = base, snapshots
        self._refs: defaultdict[Any, set[str]] = defaultdict(set)  # may hold stale matches
        self.unindexed_refs = set(snapshots)  # whoever stages a snapshot adds its ref

    def _index_snapshots(self) -> None:
        while self.unindexed_refs:
            snapshot = self._snapshots[self.unindexed_refs.pop()]
            for key in (None, *snapshot.state.names, *snapshot.keys):
                self._refs[snapshot.chart.name, key].add(snapshot.ref)

    def find_objects(self, query: ObjectQuery) -> list[StoredObject]:
        """Return the result that `query` will have once the staged snapshots are written."""
        self._index_snapshots()
        choices: list[Sequence[Any]] = [query.states or [None], *([key] for key in query.keys)]
        ref_sets = ([self._refs[query.chart, key] for key in keys] for keys in choices)
        candidates = set[str]().union(*min(ref_sets, key=lambda sets: sum(map(len, sets))))
        staged = filter(query.matches, map(self._snapshots.__getitem__, candidates))
        return sorted([*self._find_unstaged(query), *staged], key=lambda s: s.ref)[: query.limit]

    def _find_unstaged(self, query: ObjectQuery) -> list[StoredObject]:
        """Read ever larger pages, until enough rows are left that nothing staged replaces."""
        page_query = query
        while True:
            rows = self._base.find_objects(page_query)
            unstaged = [row for row in rows if row.ref not in self._snapshots]
            page_size = page_query.limit
            if page_size is None or len(rows) < page_size or len(unstaged) >= (query.limit or 0):
                return unstaged
            page_query = replace(query, limit=page_size * 4)


class WriteBuffer:
    """`commit` accumulates everything that has been staged over `base`."""

    def __init__(self, base: Repository) -> None:
        self.base = base
        self.commit = Commit()
        self._entries_by_event_id: dict[tuple[str, str], Entry] = {}
        self._entries_by_root: dict[str, list[Entry]] = {}
        self._index: StagedIndex | None = None

    def load_object(self, ref: str) -> StoredObject | None:
        return self.commit.snapshots.get(ref) or self.base.load_object(ref)

    def find_objects(self, query: ObjectQuery) -> Sequence[StoredObject]:
        self._index = self._index or StagedIndex(self.base, self.commit.snapshots)
        return self._index.find_objects(query)

    def find_by_fingerprint(
        self, chart: str, predicate: FingerprintPredicate, after: str, limit: int
    ) -> Sequence[str]:
        return self.base.find_by_fingerprint(chart, predicate, after, limit)

    def load_definitions(self, chart: str) -> Sequence[Definition]:
        stored = self.base.load_definitions(chart)
        staged = [definition for definition in self.commit.definitions if definition.chart == chart]
        return list({item.fingerprint: item for item in (*stored, *staged)}.values())

    def find_entry_by_event_id(self, ref: str, event_id: str) -> Entry | None:
        staged = self._entries_by_event_id.get((ref, event_id))
        return staged or self.base.find_entry_by_event_id(ref, event_id)

    def find_entries(self, query: TrailQuery) -> Sequence[Entry]:
        """Return the stored matches, then all staged ones: the engine pages only stored entries."""
        if query.root in self._entries_by_root:
            return self._entries_by_root[query.root]
        return [*self.base.find_entries(query), *filter(query.matches, self.commit.trail)]

    def get_effect(self, effect_id: str) -> Effect | None:
        if staged := self.commit.outbox.get(effect_id):
            return staged
        stored = self.base.get_effect(effect_id)
        return stored and self._apply_erasure(stored)

    def find_effects(self, query: EffectQuery) -> Sequence[Effect]:
        """Return effects unpaged, which is all that the engine asks for."""
        stored = map(self._apply_erasure, self.base.find_effects(query))
        effects = {effect.id: effect for effect in stored} | self.commit.outbox
        return [effect for effect in effects.values() if query.matches(effect)]

    def _apply_erasure(self, effect: Effect) -> Effect:
        return effect.without_content() if effect.owner in self.commit.erased else effect

    def stage_commit(self, commit: Commit) -> None:
        staged = self.commit
        if commit.erased or commit.erased_events:
            staged.erase_content(commit.erased, commit.erased_events)
        if commit.pruned:  # an upgrade that came just before goes with the rest of the trail
            staged.trail[:] = [entry for entry in staged.trail if entry.ref not in commit.pruned]
        if commit.pruned or commit.definitions:
            staged.pruned += commit.pruned
            staged.definitions += commit.definitions
        staged.snapshots.update(commit.snapshots)
        if self._index:
            self._index.unindexed_refs.update(commit.snapshots)
        if commit.outbox:
            staged.outbox.update(commit.outbox)
        if trail := commit.trail:
            staged.trail += trail
            first = trail[0]
            if first.event_id and first.deduplication_id:
                self._entries_by_event_id[first.ref, first.event_id] = first
                self._entries_by_root[first.id] = trail[1:]
