"""Writes a commit as rows. SQLite needs no more, since its writer has locked the whole file."""

from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, astuple, replace

from phaseline.machines import Effect, Entry, Snapshot
from phaseline.machines.engine import (
    Commit,
    EffectQuery,
    SerializedSnapshot,
    TrailQuery,
    serialize_snapshot,
)

from ..backend import Conflict
from . import trail_statements, write_statements
from .column_types import shorten_name, shorten_value, to_hour, to_microseconds
from .reader import Reader
from .row_cache import LoadedObject
from .rows import (
    EffectRow,
    KeyRow,
    ObjectRow,
    build_definition_row,
    build_effect_row,
    build_object_row,
    decode_or_default,
    decode_text_mapping,
)
from .tables import DEFINITIONS, EFFECTS, ENTRIES, ENTRY_TYPES, KEYS, OBJECTS, RELATED
from .trail_rows import (
    EntryRow,
    RelatedRow,
    build_entry_row,
    get_type_key,
    get_type_values,
)

_KEY_LENGTH = len(OBJECTS.primary_key)
_STATE_INDEX = ObjectRow.__struct_fields__.index("state")
_SEQ_INDEX = ObjectRow.__struct_fields__.index("seq")


class ObjectUpdate(Struct, gc=False):
    old_row: ObjectRow
    new_row: ObjectRow

    @property
    def first_column_index(self) -> int:
        """The index of the first column to set. Those before `seq` are indexed."""
        old_row, new_row = self.old_row, self.new_row
        if old_row.shape != new_row.shape:
            return _KEY_LENGTH
        is_moved = old_row.state != new_row.state or old_row.due != new_row.due
        return _STATE_INDEX if is_moved else _SEQ_INDEX


class RowChanges(Struct):
    """The rows that one commit writes. Positions count from 0 until they are written."""

    new_objects: list[ObjectRow] = []
    object_updates: list[ObjectUpdate] = []
    keys: list[KeyRow] = []
    entries: list[EntryRow] = []
    related: list[RelatedRow] = []
    effects: list[EffectRow] = []


class Writer(Reader):
    """A `WriteTransaction`."""

    is_read_only = False
    has_erased = False  # whether the files may hold copies of content that it removed

    def acquire_initial_locks(self, conflicts: Sequence[Conflict], wait: bool) -> None:
        """Wait for the locks that earlier attempts needed. Without `wait`, never wait for one."""

    def prefetch(
        self,
        refs: Collection[str],
        event_ids: Collection[tuple[str, str]] = (),
        effect_ids: Collection[str] = (),
    ) -> None:
        """Do nothing, since SQLite has no round trips to save."""

    def write_commit(self, commit: Commit) -> None:
        changes = RowChanges()
        for ref in commit.pruned:
            self._delete_history(ref)
        for definition in commit.definitions:
            values = asdict(build_definition_row(self._namespace, definition))
            self._connection.execute(write_statements.insert_numbered_row, DEFINITIONS, **values)
            self._definitions.pop(definition.chart, None)
        for snapshot in commit.snapshots.values():
            self._add_object(changes, snapshot, is_erasing=snapshot.ref in commit.erased)
        effects = commit.outbox
        if commit.erased or commit.erased_events:
            effects = self._erase_content(commit) | effects
        if effects:
            changes.effects = [build_effect_row(self._namespace, e) for e in effects.values()]
        self._add_entries(changes, commit.trail)
        first_position = self._write_rows(changes)
        self._record_blocks(commit.trail, first_position)

    def commit(self) -> None:
        """Commit the transaction."""
        self._connection.execute_sql("COMMIT")

    def notify_workers(self) -> None:
        """Make the host's commit wake other processes' workers, where the database can."""

    def _delete_history(self, ref: str) -> None:
        """Delete the stored entries and effects of the object `ref`."""
        related_rows = [
            (self._namespace, shorten_name(name), shorten_value(value), position)
            for position, text in self._fetch_rows(trail_statements.select_related_values, ref=ref)
            for name, value in decode_or_default(
                decode_text_mapping, text, dict[str, str]()
            ).items()
        ]
        self.has_erased = True
        self._delete_rows(related_rows, RELATED, "name", "value", "position")
        self._delete_rows([(self._namespace, ref)], ENTRIES, "ref")
        self._delete_rows([(self._namespace, ref)], EFFECTS, "owner")

    def _delete_rows(self, keys: Sequence[Sequence[Any]], table: Any, *column_names: str) -> None:
        self._connection.execute_many(keys, write_statements.delete_rows, table, *column_names)

    def _erase_content(self, commit: Commit) -> dict[str, Effect]:
        """Erase stored entries, and return the erased objects' effects without their content."""
        self.has_erased = True
        execute_many, statement = self._connection.execute_many, write_statements.erase_entries
        execute_many([(self._namespace, ref) for ref in commit.erased], statement, False)
        whole_events = [erased for erased in commit.erased_events if not erased.paths]
        execute_many([(self._namespace, e.ref, e.event) for e in whole_events], statement, True)
        for erased in commit.erased_events:
            if erased.paths:
                self._erase_paths(erased.ref, erased.event, erased.paths)
        return {
            effect.id: effect.without_content()
            for ref in commit.erased
            for effect in self.find_effects(EffectQuery(owner=ref))
        }

    def _erase_paths(self, ref: str, event: str, paths: Sequence[str]) -> None:
        """Remove `paths` from the stored entries of `event` of the object `ref`."""
        for entry in self.find_entries(TrailQuery(ref)):
            if entry.event == event and (erased := entry.without_content(paths)) is not entry:
                row = build_entry_row(self._namespace, erased, position=0, at=0, type_id=0)
                self._connection.execute(
                    write_statements.replace_entry_content,
                    key_namespace=self._namespace,
                    key_ref=ref,
                    key_seq=entry.seq,
                    new_removed=row.removed,
                    new_reason=row.reason,
                    new_data=row.data,
                    new_changes=row.changes,
                )

    # Objects

    def _add_object(self, changes: RowChanges, snapshot: Snapshot, is_erasing: bool) -> None:
        ref = snapshot.ref
        self.load_object(ref)
        previous, serialized = self._loaded[ref], serialize_snapshot(snapshot)
        row = build_object_row(self._namespace, serialized)
        old_keys = previous.snapshot.keys if previous else ()
        if previous is None:
            changes.new_objects.append(row)
        else:
            if ref in self._damaged_refs and isinstance(previous.snapshot, SerializedSnapshot):
                row = self._keep_damaged_columns(previous.row, previous.snapshot, row, is_erasing)
            if row != previous.row:
                changes.object_updates.append(ObjectUpdate(previous.row, row))
        if serialized.keys != old_keys:
            removed_rows = _build_key_rows(row, set(old_keys) - set(serialized.keys))
            removed_keys = [astuple(key_row) for key_row in removed_rows]
            self._delete_rows(removed_keys, KEYS, "chart", "name", "value", "id")
            changes.keys += _build_key_rows(row, set(serialized.keys) - set(old_keys))
        if snapshot.raw_record is None:
            self._loaded[ref] = loaded = LoadedObject(row, snapshot)
            self._row_cache.add_object(ref, loaded)
        else:
            self._loaded[ref] = LoadedObject(row, serialized)

    def _keep_damaged_columns(
        self, old_row: ObjectRow, recovered: SerializedSnapshot, row: ObjectRow, is_erasing: bool
    ) -> ObjectRow:
        """Return `row` with each unreadable column as it was, for whoever repairs it."""
        if is_erasing:  # its `keys` column may be unreadable, so delete by id
            self._delete_rows([(row.namespace, row.chart, row.id)], KEYS, "chart", "id")
            return row
        recovered_values = asdict(build_object_row(self._namespace, recovered))
        values = {
            name: getattr(old_row, name) if value == recovered_values[name] else value
            for name, value in asdict(row).items()
        }
        return replace(ObjectRow(**values), due=None, halted=row.halted)

    # The trail

    def _add_entries(self, changes: RowChanges, trail: Sequence[Entry]) -> None:
        namespace, type_ids = self._namespace, self._connection.trail_cache.type_ids
        time, microseconds = None, 0
        for position, entry in enumerate(trail):
            if entry.at is not time:
                time, microseconds = entry.at, to_microseconds(entry.at)
            type_id = type_ids.get(get_type_key(entry)) or self._resolve_type_id(entry)
            changes.entries.append(
                build_entry_row(namespace, entry, position, microseconds, type_id)
            )
            if entry.related:
                changes.related += [
                    RelatedRow(namespace, shorten_name(name), shorten_value(value), position)
                    for name, value in entry.related.items()
                ]

    def _resolve_type_id(self, entry: Entry) -> int:
        """Return the id of the type of `entry`, which is inserted if the database lacks it."""
        cache, values = self._connection.trail_cache, get_type_values(entry)
        type_ids = self._fetch_column(trail_statements.select_entry_type_id, **values)
        if not type_ids:
            cache.has_uncommitted_rows = True
            self._connection.execute(write_statements.insert_numbered_row, ENTRY_TYPES, **values)
            type_ids = self._fetch_column(trail_statements.select_entry_type_id, **values)
        type_id: int = type_ids[0]
        cache.type_ids[get_type_key(entry)] = type_id
        return type_id

    def _record_blocks(self, trail: Sequence[Entry], first_position: int) -> None:
        """Insert the rows of `BLOCKS` that the entries of `trail` need."""
        cache, size = self._connection.trail_cache, self._connection.dialect.block_size
        time, hour = None, 0
        for position, entry in enumerate(trail, first_position):
            if entry.at is not time:
                time, hour = entry.at, to_hour(to_microseconds(entry.at))
            block_number, source = position // size, entry.source
            if (block_number, source, hour) not in cache.blocks:
                cache.has_uncommitted_rows = True
                cache.blocks.add((block_number, source, hour))
                self._connection.execute(
                    write_statements.insert_block,
                    namespace=self._namespace,
                    position=position,
                    source=source,
                    hour=hour,
                    low=block_number * size,
                    high=(block_number + 1) * size,
                )

    # Statements

    def _write_rows(self, changes: RowChanges) -> int:
        """Write `changes`, and return the position that the first entry gets."""
        connection = self._connection
        self._insert_rows(OBJECTS, sorted(changes.new_objects, key=attrgetter("chart", "id")))
        updates: dict[int, list[tuple[Any, ...]]] = {}
        for update in changes.object_updates:
            first_index, values = update.first_column_index, astuple(update.new_row)
            updates.setdefault(first_index, []).append(values[first_index:] + values[:_KEY_LENGTH])
        for first_index, parameters in updates.items():
            connection.execute_many(parameters, write_statements.update_object, first_index)
        self._upsert_rows(KEYS, changes.keys)
        self._upsert_rows(EFFECTS, changes.effects)
        if not changes.entries:
            return 0
        first_entry, *other_entries = changes.entries
        values = None, *astuple(first_entry)[1:]  # SQLite replaces NULL by the next position
        first_position = connection.insert_row(values, write_statements.insert_row, ENTRIES)
        positioned_rows: list[EntryRow | RelatedRow] = [*other_entries, *changes.related]
        for row in positioned_rows:
            row.position += first_position
        self._insert_rows(ENTRIES, other_entries)
        self._insert_rows(RELATED, changes.related)
        return first_position

    def _insert_rows(self, table: Any, rows: Sequence[Struct]) -> None:
        if rows:
            self._connection.execute_many([*map(astuple, rows)], write_statements.insert_row, table)

    def _upsert_rows(self, table: Any, rows: Sequence[Struct]) -> None:
        if rows:
            arguments = table, self._connection.dialect.build_upsert
            self._connection.execute_many(
                [*map(astuple, rows)], write_statements.upsert_row, *arguments
            )


def _build_key_rows(row: ObjectRow, keys: Iterable[tuple[str, str]]) -> list[KeyRow]:
    return [
        KeyRow(row.namespace, row.chart, shorten_name(name), shorten_value(value), row.id)
        for name, value in keys
    ]
