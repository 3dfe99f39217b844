"""Maps primary keys to stored objects. Each row that has had a key gets an object of its own."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from phaseline.machines import Chart, Snapshot, StoreError
from phaseline.machines.importing.recording_chart import DELETED_STATE, ROW_DELETED, STATE_ASSIGNED

# The verdict codes that describe what the library did. Any other is a failure to record it.
LIBRARY_OUTCOMES = ("applied", "guard_failed", "wrong_state", "unknown_event")


def format_object_id(key: Sequence[Any], generation: int = 1) -> str:
    """Return the id for the `generation`-th row with the primary `key`: `7`, `7#2`, `7#3`."""
    if len(key) == 1:
        key_text = str(key[0]).replace("#", "##")
    else:
        key_text = ",".join(quote(str(part), safe="") for part in key)
    return key_text if generation == 1 else f"{key_text}#{generation}"


class RowObject:
    """The stored object of one row, in a store that has joined the row's session."""

    def __init__(self, store: Any, chart: Chart[Any], object_id: str) -> None:
        self.handle = store.build_handle(chart, object_id)

    def load_snapshot(self) -> Snapshot:
        """Return the snapshot, which has no states if the object does not exist."""
        snapshot: Snapshot = self.handle.store.queries.load_snapshot(self.handle.ref)
        return snapshot

    def open_trail(self, leaf_id: str, actor: str | None) -> str:
        """Return the current leaf state. An object that does not exist is created in `leaf_id`.

        Raises:
            StoreError: The object is halted or erased.
        """
        handle, snapshot = self.handle, self.load_snapshot()
        if not snapshot.exists:
            handle.store.create(handle.chart, handle.id, state=leaf_id, actor=actor)
            return leaf_id
        if snapshot.halted or snapshot.erased:
            cause = f"halted: {snapshot.halted}" if snapshot.halted else "erased"
            raise StoreError(f"{snapshot.ref} cannot record a change, because it is {cause}.")
        return str(snapshot.state.leaves[0].id)

    def send_event(self, event: str, payload: dict[str, Any], actor: str | None) -> str:
        """Write `event` to the trail, and return the leaf state after it."""
        verdict = self.handle.send(event, payload, actor=actor)
        if verdict.code not in LIBRARY_OUTCOMES:  # The row must not change without its trail.
            verdict.raise_if_rejected()
        return str(verdict.entry.after[-1])

    def assign_state(self, trail_leaf_id: str, leaf_id: str, actor: str | None) -> None:
        """Record a change from `trail_leaf_id` to `leaf_id`, unless they are equal."""
        if trail_leaf_id != leaf_id:
            self.send_event(STATE_ASSIGNED, {"state": leaf_id, "passed": []}, actor)

    def record_deletion(self, actor: str | None) -> bool:
        """End the trail, and return True, unless it has ended or the object is erased."""
        snapshot = self.load_snapshot()
        if snapshot.erased or DELETED_STATE in snapshot.state:
            return False
        self.send_event(ROW_DELETED, {"passed": []}, actor)
        return True


class KeyObjects:
    """The objects of all rows that have had the primary `key`, numbered from 1 without gaps."""

    def __init__(self, store: Any, chart: Chart[Any], key: Sequence[Any]) -> None:
        self.store, self.chart, self.key = store, chart, key
        upper_bound = 1  # Exponential search: SQLite can reuse one key thousands of times.
        while not self._is_unused(upper_bound):
            upper_bound *= 2
        self._next_generation = bisect_left(
            range(upper_bound), True, lo=upper_bound // 2 + 1, key=self._is_unused
        )

    def find_undeleted(self) -> RowObject | None:
        """Return the newest object, unless there is none or its row's deletion is recorded."""
        if self._next_generation == 1:
            return None
        newest = self._build_object(self._next_generation - 1)
        return None if DELETED_STATE in newest.load_snapshot().state else newest

    def get_unused(self) -> RowObject:
        """Return the object for the next row with this key. It does not exist yet."""
        return self._build_object(self._next_generation)

    def get_current(self) -> RowObject:
        """Return the object of the row that has this key now. It may not exist yet."""
        return self.find_undeleted() or self.get_unused()

    def _build_object(self, generation: int) -> RowObject:
        return RowObject(self.store, self.chart, format_object_id(self.key, generation))

    def _is_unused(self, generation: int) -> bool:
        return not self._build_object(generation).handle.exists
