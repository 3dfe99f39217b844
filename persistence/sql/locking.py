"""Makes a PostgreSQL transaction serializable, by locking what it reads until it commits.

Rows: the first objects are locked exclusively, and others shared until they are written.

Searches: a search, or a read of a missing object, must also exclude whatever would enter its
result. It takes the advisory lock of its key exclusively, or that of its chart if it has no key.
A transaction that creates, moves or rekeys an object shares those locks.

Deadlocks: a transaction that holds a lock never waits for another lock. It is rolled back, and
its next attempt first waits for all the locks that it needed, in one global order.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import groupby
from operator import attrgetter
from typing import Any

from phaseline.machines import Effect, Entry, Snapshot
from phaseline.machines.engine import (
    UNSTORABLE,
    Commit,
    ObjectQuery,
    SerializedSnapshot,
    StoredObject,
)

from ..backend import Conflict
from . import postgres_statements
from .clauses import StatementBuilder
from .dialect import Connection
from .postgres_statements import ADVISORY_LOCKS
from .row_cache import RowCache
from .rows import ObjectRow, encode_json, get_effect_key, parse_effect_row
from .tables import EFFECTS, ENTRIES, KEYS, OBJECTS, RELATED
from .writer import RowChanges, Writer

# The server's lock table is small. Beyond this, one lock stands for all the keys of a chart.
MAX_KEY_LOCKS = 200
ALL_KEYS = "keys"
ID_INDEX = ""  # the name of the index in which an object's id is a key


@lru_cache(4096)
def get_lock_key(*name_parts: str) -> int:
    """Return the 64-bit key of the advisory lock with this name."""
    plain_parts = (str.__str__(part) for part in name_parts)  # an Enum member has another repr
    digest = blake2b(ascii(("phaseline", *plain_parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def get_channel_name(namespace: str) -> str:
    """Return the channel on which the workers of `namespace` are notified of due work."""
    return f"phaseline_{abs(get_lock_key('channel', namespace)):x}"


def _encode_locks(locks: Mapping[int, bool]) -> str:
    return encode_json([{"key": key, "is_exclusive": value} for key, value in locks.items()])


class LockConflict(Conflict):
    """A conflict, with the locks that were held or requested. True stands for exclusive."""

    def __init__(
        self, message: str, object_locks: dict[str, bool], advisory_locks: dict[int, bool]
    ) -> None:
        super().__init__(message)
        self.object_locks = object_locks
        self.advisory_locks = advisory_locks


class LockingWriter(Writer):
    """A `WriteTransaction` on PostgreSQL."""

    skips_locked_work = True

    def __init__(self, connection: Connection, namespace: str, row_cache: RowCache) -> None:
        super().__init__(connection, namespace, row_cache)
        self._may_wait = True  # until it holds a lock
        self._has_locked = False
        self._object_locks: dict[str, bool] = {}
        self._advisory_locks: dict[int, bool] = {}
        self._change_locks: dict[int, bool] = {}  # taken by the statement that writes
        self._missing_refs: set[str] = set()  # read as missing, which no lock protects yet
        self._conflict: LockConflict | None = None  # kept, since a guard may catch it
        self._unused_event_ids: set[tuple[str, str]] = set()
        self._prefetched_effects: dict[str, Effect] = {}
        self._has_due_work = False

    def acquire_initial_locks(self, conflicts: Sequence[Conflict], wait: bool) -> None:
        self._may_wait = wait
        lock_conflicts = [conflict for conflict in conflicts if isinstance(conflict, LockConflict)]
        if not lock_conflicts:
            return
        object_locks = lock_conflicts[-1].object_locks
        for is_exclusive, refs in groupby(sorted(object_locks), object_locks.__getitem__):
            self._lock_objects(list(refs), is_exclusive, wait=True)
        self._advisory_locks = dict(lock_conflicts[-1].advisory_locks)
        for key, is_exclusive in sorted(self._advisory_locks.items()):
            self._fetch_rows(postgres_statements.wait_for_advisory_lock, is_exclusive, key=key)
        self._has_locked = True

    def _record_conflict(self, cause: str = "is locked by another transaction") -> LockConflict:
        message = f"an object in {self._connection.dialect.display_name} {cause}"
        self._conflict = LockConflict(message, self._object_locks, self._advisory_locks)
        return self._conflict

    # Row locks

    def _lock_objects(self, refs: Sequence[str], is_exclusive: bool, wait: bool = False) -> None:
        """Lock and load `refs`, in order. A row that changed since it was read is a conflict."""
        self._object_locks |= dict.fromkeys(refs, is_exclusive)
        self._has_locked = True
        keys = [dict(zip(("chart", "id"), ref.partition("/")[::2], strict=True)) for ref in refs]
        try:
            if len(keys) == 1:
                build = postgres_statements.lock_object
                matches = self._fetch_rows(build, is_exclusive, wait, **keys[0])
            else:
                matches = self._look_up(keys, postgres_statements.lock_objects, is_exclusive, wait)
        except Conflict as conflict:
            if wait:
                raise
            raise self._record_conflict() from conflict
        rows = {f"{row.chart}/{row.id}": row for row in (ObjectRow(*match) for match in matches)}
        for ref in refs:
            self._load_locked_row(ref, rows.get(ref))

    def _look_up(self, keys: list[dict[str, Any]], build: StatementBuilder, *arguments: Any) -> Any:
        storable_keys = [
            key for key in keys if not any(map(UNSTORABLE.search, map(str, key.values())))
        ]
        return self._fetch_rows(build, *arguments, keys=encode_json(storable_keys))

    def _load_locked_row(self, ref: str, row: ObjectRow | None) -> None:
        if ref in self._loaded:
            loaded = self._loaded[ref]
            if row != (loaded.row if loaded else None):
                raise self._record_conflict("keeps changing")
        elif row:
            self._load_row(ref, row)
        else:
            self._loaded[ref] = None
            self._missing_refs.add(ref)

    def _load_row(self, ref: str, row: ObjectRow) -> StoredObject:
        if ref in self._missing_refs:
            raise self._record_conflict("was created meanwhile")
        return super()._load_row(ref, row)

    def _fetch_due_rows(self, build: StatementBuilder, *arguments: Any, **values: Any) -> list[Any]:
        self._has_locked = True
        return super()._fetch_due_rows(build, *arguments, **values)

    def prefetch(
        self,
        refs: Collection[str],
        event_ids: Collection[tuple[str, str]] = (),
        effect_ids: Collection[str] = (),
    ) -> None:
        """Lock `refs`, then read the event ids and effects of those objects, in one query each."""
        effect_keys = [get_effect_key(effect_id) for effect_id in effect_ids]
        all_refs = {*refs, *(ref for ref, _ in event_ids), *(key["owner"] for key in effect_keys)}
        if new_refs := sorted(all_refs - self._object_locks.keys()):
            self._lock_objects(new_refs, is_exclusive=True, wait=self._can_wait)
        if len(event_ids) > 1:
            keys = [{"ref": ref, "event_id": event_id} for ref, event_id in event_ids]
            held_ids = self._look_up(keys, postgres_statements.select_held_event_ids)
            self._unused_event_ids = set(event_ids) - set(map(tuple, held_ids))
        if len(effect_keys) > 1:
            rows = self._look_up(effect_keys, postgres_statements.select_effects_by_key)
            self._prefetched_effects = {effect.id: effect for effect in map(parse_effect_row, rows)}

    @property
    def _can_wait(self) -> bool:
        return self._may_wait and not self._has_locked

    def load_object(self, ref: str) -> StoredObject | None:
        if ref not in self._loaded:
            self._lock_objects([ref], is_exclusive=not self._has_locked, wait=self._can_wait)
        return super().load_object(ref)

    def find_entry_by_event_id(self, ref: str, event_id: str) -> Entry | None:
        if (ref, event_id) in self._unused_event_ids:
            return None
        return super().find_entry_by_event_id(ref, event_id)

    def get_effect(self, effect_id: str) -> Effect | None:
        return self._prefetched_effects.get(effect_id) or super().get_effect(effect_id)

    # Advisory locks

    def _request_locks(self, locks: Mapping[int, bool]) -> dict[int, bool]:
        """Record `locks` as requested, and return those that are not yet held in that mode."""
        new_locks = {
            key: is_exclusive
            for key, is_exclusive in locks.items()
            if key not in self._advisory_locks or (is_exclusive and not self._advisory_locks[key])
        }
        self._advisory_locks |= new_locks
        return new_locks

    def _get_key_locks(self, chart: str, keys: Collection[tuple[str, str]]) -> list[int]:
        """Return the locks of `keys`, or none if there would be too many."""
        if len(self._advisory_locks) + len(keys) > MAX_KEY_LOCKS:
            return []
        return [get_lock_key(self._namespace, chart, *key) for key in keys]

    def _lock_search(self, chart: str, keys: Collection[tuple[str, str]]) -> None:
        if key_locks := self._get_key_locks(chart, keys):
            locks = {get_lock_key(self._namespace, chart, ALL_KEYS): False}
            locks |= dict.fromkeys(key_locks, True)
        else:
            locks = {get_lock_key(self._namespace, chart): True}
        if new_locks := self._request_locks(locks):
            self._has_locked = True
            parameters = {ADVISORY_LOCKS: _encode_locks(new_locks)}
            [are_free] = self._fetch_column(postgres_statements.try_advisory_locks, **parameters)
            if not are_free:
                raise self._record_conflict()

    def find_objects(self, query: ObjectQuery) -> Sequence[StoredObject]:
        self._lock_search(query.chart, query.keys[:1])
        matches = super().find_objects(query)
        if refs := [match.ref for match in matches if match.ref not in self._object_locks]:
            self._lock_objects(refs, is_exclusive=False)
        return matches

    def _get_change_locks(self, snapshots: Iterable[Snapshot]) -> dict[int, bool]:
        """Return the locks of every search whose result writing `snapshots` could change."""
        keys_by_chart: dict[str, set[tuple[str, str]]] = {}
        for new in snapshots:
            old = self.load_object(new.ref)
            old_state = old and (
                old.state if isinstance(old, SerializedSnapshot) else old.state.names
            )
            if old is None or old_state != new.state.names or old.keys != new.keys:
                keys = keys_by_chart.setdefault(new.ref.partition("/")[0], set())
                keys.update(new.keys, old.keys if old else [(ID_INDEX, new.id)])
        locks: dict[int, bool] = {}
        for chart, keys in keys_by_chart.items():
            locks[get_lock_key(self._namespace, chart)] = False
            if key_locks := self._get_key_locks(chart, keys):
                locks |= dict.fromkeys(key_locks, False)
            elif keys:
                locks[get_lock_key(self._namespace, chart, ALL_KEYS)] = True
        return locks

    # Writing

    def write_commit(self, commit: Commit) -> None:
        if self._conflict:
            raise self._conflict
        stored_refs = [ref for ref in commit.snapshots if self.load_object(ref)]
        if shared_refs := [ref for ref in stored_refs if not self._object_locks[ref]]:
            self._lock_objects(shared_refs, is_exclusive=True)
        self._object_locks |= dict.fromkeys(commit.snapshots, True)
        self._missing_refs -= commit.snapshots.keys()  # the primary key settles a race for those
        if self._missing_refs:
            self._lock_missing_objects()
        self._change_locks = self._request_locks(self._get_change_locks(commit.snapshots.values()))
        self._unused_event_ids, self._prefetched_effects = set(), {}
        super().write_commit(commit)

    def _lock_missing_objects(self) -> None:
        """Keep others from creating the objects that were read as missing, and read them again."""
        refs = sorted(self._missing_refs)
        for chart, chart_refs in groupby(refs, lambda ref: ref.partition("/")[0]):
            self._lock_search(chart, [(ID_INDEX, ref.partition("/")[2]) for ref in chart_refs])
        self._lock_objects(refs, is_exclusive=False)
        self._missing_refs.clear()

    def _write_rows(self, changes: RowChanges) -> int:
        if changes.new_objects:
            # First and in one order, since it waits for any other insert of the same object.
            new_rows = sorted(changes.new_objects, key=attrgetter("chart", "id"))
            self._connection.execute(
                postgres_statements.insert_rows, OBJECTS, rows=encode_json(new_rows)
            )
        rows_by_table: dict[str, list[Any]] = {
            OBJECTS.name: [update.new_row for update in changes.object_updates],
            KEYS.name: changes.keys,
            ENTRIES.name: changes.entries,
            RELATED.name: changes.related,
            EFFECTS.name: changes.effects,
        }
        parameters = {name: encode_json(rows) for name, rows in rows_by_table.items() if rows}
        if self._change_locks:
            parameters[ADVISORY_LOCKS] = _encode_locks(self._change_locks)
        if not parameters:
            return 0
        statement = postgres_statements.write_rows
        [(first_position, are_locks_free)] = self._fetch_rows(statement, *parameters, **parameters)
        if not are_locks_free:
            raise self._record_conflict()
        self._has_due_work |= any(row.status == "pending" and row.due for row in changes.effects)
        return int(first_position)

    def commit(self) -> None:
        # A NOTIFY inside the transaction would hold a server-wide lock during its fsync.
        notify = f"; NOTIFY {get_channel_name(self._namespace)}" if self._has_due_work else ""
        self._connection.execute_command(f"COMMIT{notify}")

    def notify_workers(self) -> None:
        if self._has_due_work:
            channel = get_channel_name(self._namespace)
            self._fetch_rows(postgres_statements.notify_channel, channel=channel)
