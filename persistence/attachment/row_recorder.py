"""Locks the rows of one mapped class, and writes their events in the rows' own sessions."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from sqlalchemy import inspect
from sqlalchemy.orm import InstanceState, Mapper, Session, SessionTransaction

from phaseline.machines import BadInput, StoreError
from phaseline.machines.engine import Registry, format_suggestion
from phaseline.machines.importing.recording_chart import (
    CALLBACK_FAILED,
    DELETED_STATE,
    STATE_ASSIGNED,
    RecordingChart,
)

from .row_objects import KeyObjects, RowObject, format_object_id
from .status_table import PrimaryKey, StatusTable
from .trigger_call import TriggerCall


class SessionStore(Protocol):
    """The part of `Store` that the recorder uses."""

    charts: Registry

    def within(self, session: Session) -> Any: ...


@dataclass(frozen=True)
class RecordedEvent:
    name: str
    payload: dict[str, Any]
    actor: str | None


@dataclass
class RowLock:
    """A row that `transaction` has locked and reloaded, and its trail's current leaf state."""

    transaction: SessionTransaction | None
    object_id: str
    leaf_id: str


@dataclass
class UnsavedTrail:
    """The events of a row that has no primary key yet. Its INSERT writes them."""

    first_leaf_id: str
    leaf_id: str
    events: list[RecordedEvent]


class RowRecorder:
    """Keeps the trail of each row equal to its status column, within the row's transaction."""

    def __init__(
        self,
        store: SessionStore,
        recording: RecordingChart,
        machine: Any,
        mapper: Mapper[Any],
        column: str,
        actor: str | Callable[[Any], str] | None,
    ) -> None:
        self.store, self.chart, self.column, self.actor = store, recording.chart, column, actor
        self.table = StatusTable(mapper, column)
        self._leaf_ids = recording.leaf_ids
        members = _list_enum_members(machine, recording)
        # By identity, because a member's name omits its parent states.
        self._leaf_ids_by_member = {id(member): leaf_id for member, leaf_id in members}
        self._leaf_ids_by_value = {
            member.value: leaf_id for member, leaf_id in members if isinstance(member, str)
        }
        # `InstanceState.info` would be pickled with the row.
        self._locks: WeakKeyDictionary[InstanceState[Any], RowLock] = WeakKeyDictionary()
        self._unsaved: WeakKeyDictionary[InstanceState[Any], UnsavedTrail] = WeakKeyDictionary()

    def acquire_row(self, row: Any) -> None:
        """Lock and reload `row` once in each transaction, and adopt it if it has no trail.

        Raises:
            BadInput: `row` is detached or deleted, or its status is not a state.
            StoreError: Its object is halted or erased.
        """
        state = inspect(row)
        if not state.has_identity:
            leaf_id = self.get_leaf_id(getattr(row, self.column))
            self._unsaved.setdefault(state, UnsavedTrail(leaf_id, leaf_id, []))
        elif self._get_current_lock(row) is None:
            self._lock_row(row)
            leaf_id = self.get_leaf_id(getattr(row, self.column))
            self._locks[state] = self._open_trail(row, leaf_id)

    def _get_current_lock(self, row: Any) -> RowLock | None:
        state = inspect(row)
        lock = self._locks.get(state)
        is_held = lock and state.session and lock.transaction is _get_transaction(state.session)
        return lock if is_held else None

    def _lock_row(self, row: Any) -> None:
        """Lock `row` until its transaction ends, and reload the columns that have no edits."""
        state = inspect(row)
        if not state.persistent:
            raise BadInput(
                f"{self._format_ref(row)} is detached or deleted, so no transaction can record its "
                "trigger. Add the row to a session first."
            )
        session, mapper = state.session, state.mapper
        self.table.connect_for_write(session)
        keys = [attribute.key for attribute in mapper.column_attrs]
        unedited_keys = [key for key in keys if not state.attrs[key].history.has_changes()]
        with session.no_autoflush:
            # FOR NO KEY UPDATE does not block the INSERT of a row that refers to this one.
            session.refresh(row, unedited_keys, with_for_update={"key_share": True})

    def find_objects(self, session: Session, key: PrimaryKey) -> KeyObjects:
        """Return the objects of the rows that have had the primary `key`."""
        return KeyObjects(self.store.within(session), self.chart, key)

    def _open_trail(self, row: Any, leaf_id: str) -> RowLock:
        """Return the lock record of the locked `row`, which is adopted in `leaf_id` if new."""
        session = inspect(row).session
        row_object = self.find_objects(session, _get_key(row)).get_current()
        trail_leaf_id = row_object.open_trail(leaf_id, self._get_actor(row))
        return RowLock(_get_transaction(session), row_object.handle.id, trail_leaf_id)

    def _get_object(self, row: Any, lock: RowLock) -> RowObject:
        return RowObject(self.store.within(inspect(row).session), self.chart, lock.object_id)

    def record_call(self, call: TriggerCall) -> None:
        """Record the verdict of `call`. A trigger that the chart lacks is only an assignment."""
        call.is_recorded, call.recorded_error = True, call.event_data.error
        if call.trigger in self.chart.events or not call.has_selected_transition:
            self._restore_lock(call.row)
            self._write_event(call.row, call.trigger, call.build_payload())

    def record_outcome(self, call: TriggerCall) -> None:
        """Record what the trail lacks of the finished `call`: its verdict, or a later exception."""
        error = call.event_data.error
        if not call.is_recorded:
            self.record_call(call)
        elif error is not call.recorded_error and not inspect(call.row).was_deleted:
            self._restore_lock(call.row)
            payload = {"trigger": call.trigger, "exception": type(error).__name__, "passed": []}
            self._write_event(call.row, CALLBACK_FAILED, payload)

    def record_assignment(self, row: Any, status: Any, trigger: str | None = None) -> None:
        """Record that `row` has `status`, unless its trail is in that state already."""
        self._restore_lock(row)
        leaf_id = self.get_leaf_id(status)
        state = inspect(row)
        trail = self._locks[state] if state.has_identity else self._unsaved[state]
        if trail.leaf_id != leaf_id:
            payload = {"state": leaf_id, "passed": []} | ({"trigger": trigger} if trigger else {})
            self._write_event(row, STATE_ASSIGNED, payload)

    def _restore_lock(self, row: Any) -> None:
        """Lock `row` again if a callback has ended its transaction, and detect a lost race."""
        state = inspect(row)
        if not state.has_identity or self._get_current_lock(row):
            return
        expected_leaf_id = self._locks[state].leaf_id
        self._lock_row(row)
        lock = self._open_trail(row, expected_leaf_id)
        if lock.leaf_id != expected_leaf_id:
            raise StoreError(
                f"{self._format_ref(row)} changed from {expected_leaf_id} to {lock.leaf_id} "
                "after a callback committed or rolled back. Roll back and call the trigger again."
            )
        self._locks[state] = lock

    def _write_event(self, row: Any, event: str, payload: dict[str, Any]) -> None:
        state, actor = inspect(row), self._get_actor(row)
        if state.has_identity:
            lock = self._locks[state]
            lock.leaf_id = self._get_object(row, lock).send_event(event, payload, actor)
            return
        trail = self._unsaved[state]
        trail.events.append(RecordedEvent(event, payload, actor))
        trail.leaf_id = self._predict_leaf_id(trail.leaf_id, event, payload)

    def _predict_leaf_id(self, leaf_id: str, event: str, payload: dict[str, Any]) -> str:
        return str(self.chart.transition([leaf_id], event, payload).state.leaves[0].id)

    def record_insert(self, row: Any) -> None:
        """Start a new trail with the events that `row` has run. Call it in `after_insert`."""
        state, actor = inspect(row), self._get_actor(row)
        leaf_id = self.get_leaf_id(getattr(row, self.column))
        trail = self._unsaved.pop(state, None) or UnsavedTrail(leaf_id, leaf_id, [])
        objects = self.find_objects(state.session, _get_key(row))
        if predecessor := objects.find_undeleted():  # The key was free, so its row is gone.
            predecessor.record_deletion(None)
        row_object = objects.get_unused()
        row_object.open_trail(trail.first_leaf_id, actor)
        for event in trail.events:
            row_object.send_event(event.name, event.payload, event.actor)
        row_object.assign_state(trail.leaf_id, leaf_id, actor)
        self._locks[state] = RowLock(_get_transaction(state.session), row_object.handle.id, leaf_id)

    def record_update(self, row: Any) -> None:
        """Record a status that was assigned outside the machine. Call it in `after_update`."""
        if not inspect(row).has_identity:  # A flush merges the DELETE and INSERT of one key.
            self.record_insert(row)
            return
        history = inspect(row).attrs[self.column].history
        if not history.added:
            return
        leaf_id = self.get_leaf_id(history.added[0])
        if (lock := self._get_current_lock(row)) is None:
            previous_leaf_id = self._find_leaf_id(history.deleted[0]) if history.deleted else None
            lock = self._open_trail(row, previous_leaf_id or leaf_id)
            self._locks.pop(inspect(row), None)
        self._get_object(row, lock).assign_state(lock.leaf_id, leaf_id, self._get_actor(row))
        lock.leaf_id = leaf_id

    def record_delete(self, row: Any) -> None:
        """End the trail of `row`. Call it in `before_delete`."""
        session, actor = inspect(row).session, self._get_actor(row)
        if lock := self._get_current_lock(row):  # The trail may be ahead of the stored status.
            self._get_object(row, lock).record_deletion(actor)
            del self._locks[inspect(row)]
            return
        for key, status in self.table.lock_row(session, _get_key(row)).items():
            self.record_deleted_key(session, key, status, actor)

    def record_deleted_key(
        self, session: Session, key: PrimaryKey, status: Any, actor: str | None
    ) -> None:
        """End the trail of the locked row with `key`, whose last stored status is `status`."""
        row_object = self.find_objects(session, key).get_current()
        if row_object.load_snapshot().erased:
            return
        leaf_id = self._find_leaf_id(status)  # An unknown status does not prevent the deletion.
        trail_leaf_id = row_object.open_trail(leaf_id or DELETED_STATE, actor)
        row_object.assign_state(trail_leaf_id, leaf_id or trail_leaf_id, actor)
        row_object.record_deletion(actor)

    def _find_leaf_id(self, status: Any) -> str | None:
        if isinstance(status, Enum):
            return self._leaf_ids_by_member.get(id(status)) or self._leaf_ids.get(status.name)
        return self._leaf_ids.get(str(status)) or self._leaf_ids_by_value.get(str(status))

    def get_leaf_id(self, status: Any) -> str:
        """Return the leaf state for a value of the status column. Raises `BadInput`."""
        if (leaf_id := self._find_leaf_id(status)) is None:
            raise BadInput(
                f"{self.table.mapper.class_.__name__}.{self.column} is {status!r}, which is not a "
                f"state of its machine. {format_suggestion(str(status), self._leaf_ids)}"
            )
        return leaf_id

    def _get_actor(self, row: Any) -> str | None:
        return self.actor(row) if callable(self.actor) else self.actor

    def _format_ref(self, row: Any) -> str:
        return f"{self.chart.name}/{format_object_id(_get_key(row))}"


def _get_key(row: Any) -> PrimaryKey:
    state = inspect(row)
    return tuple(state.identity or state.mapper.primary_key_from_instance(row))


def _get_transaction(session: Session) -> SessionTransaction | None:
    """Return the innermost transaction. Rolling back a savepoint releases its row locks."""
    return session.get_nested_transaction() or session.get_transaction()


def _list_enum_members(machine: Any, recording: RecordingChart) -> list[tuple[Enum, str]]:
    """Return each state's Enum member, if it has one, with its leaf id."""
    values = [(machine.get_state(name).value, leaf) for name, leaf in recording.leaf_ids.items()]
    return [(value, leaf_id) for value, leaf_id in values if isinstance(value, Enum)]
