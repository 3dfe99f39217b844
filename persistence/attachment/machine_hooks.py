"""Observes a `Machine` while the library runs it, and passes each event of a row to its recorder.

Hooks are attributes of one machine instance and of its conditions. They change no result and no
order, and they ignore models whose class is not attached.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from threading import RLock
from typing import Any

from sqlalchemy import event, inspect
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from phaseline.machines import PhaselineError, StoreError
from phaseline.machines.importing.recording_chart import label_conditions

from .row_recorder import RowRecorder
from .trigger_call import TriggerCall

type RecorderLookup = Callable[[Any, Any], RowRecorder | None]  # By machine and model.

LOCK_TIMEOUT_SECONDS = 60

# The triggers that are running in this context, outermost first.
_active_calls: ContextVar[tuple[tuple[RowRecorder, TriggerCall], ...]] = ContextVar(
    "active_calls", default=()
)


class EventHook:
    """Replaces `Machine._process`, through which every event passes, queued or not."""

    def __init__(self, machine: Any, find_recorder: RecorderLookup) -> None:
        self.machine, self.find_recorder = machine, find_recorder
        self.process = machine._process
        self.has_condition_hooks = False
        # These machines keep a running event's queue or scope in themselves, and recording waits
        # for the database in the middle of an event.
        is_stateful = machine.has_queue or "scoped" in vars(machine)
        self._lock = RLock() if is_stateful and "machine_context" not in vars(machine) else None

    @contextmanager
    def lock_machine(self) -> Iterator[None]:
        """Exclude other threads from a machine that is not thread-safe. Lock the row first."""
        if self._lock and not self._lock.acquire(timeout=LOCK_TIMEOUT_SECONDS):
            raise StoreError(
                f"another thread's trigger has held the machine for {LOCK_TIMEOUT_SECONDS} seconds."
            )
        try:
            yield
        finally:
            if self._lock:
                self._lock.release()

    def __call__(self, trigger: partial[Any]) -> Any:
        event_data = trigger.args[0]
        recorder = self.find_recorder(self.machine, event_data.model)
        if recorder is None:
            return self.process(trigger)
        if not self.has_condition_hooks:  # Deferred: most rows are loaded and never triggered.
            for condition, label in label_conditions(self.machine):
                check = partial(type(condition).check, condition)
                condition.check = partial(_check_condition, condition, label, check)
            self.has_condition_hooks = True
        # A hierarchical machine passes the trigger's name, and a flat one its event.
        name = trigger.args[1] if len(trigger.args) > 1 else event_data.event.name
        recorder.acquire_row(event_data.model)
        with self.lock_machine():
            # `Machine.remove_model` expects the `EventData` as a queued partial's first argument.
            return self.process(partial(_run_trigger, event_data, str(name), recorder, trigger))


def install_hooks(machine: Any, find_recorder: RecorderLookup) -> None:
    """Start observing `machine`, unless that is done already."""
    if not isinstance(vars(machine).get("_process"), EventHook):
        vars(machine)["_process"] = EventHook(machine, find_recorder)


def _run_trigger(
    event_data: Any, name: str, recorder: RowRecorder, trigger: Callable[[], Any]
) -> Any:
    record_decided_calls()
    call, outer_calls = TriggerCall(name, event_data), _active_calls.get()
    recorder.acquire_row(call.row)
    recorder.record_assignment(call.row, getattr(call.row, recorder.column))
    token = _active_calls.set((*outer_calls, (recorder, call)))
    try:
        result = trigger()
    except Exception:
        # The callback's exception may have aborted the transaction, and must not be replaced.
        with suppress(PhaselineError, SQLAlchemyError):
            recorder.record_outcome(call)
        raise
    finally:
        _active_calls.reset(token)
    recorder.record_outcome(call)
    state = inspect(call.row)
    if not outer_calls and state.persistent and state.session.autoflush:
        state.session.flush()  # Otherwise `Session.refresh` would discard the recorded status.
    return result


def _check_condition(
    condition: Any, label: str, check: Callable[[Any], Any], event_data: Any
) -> Any:
    result = check(event_data)
    for _, call in _active_calls.get():
        if call.event_data is event_data:  # `may_<trigger>` evaluates with an EventData of its own.
            call.results[label] = bool(result)
            call.last_checked = condition, bool(result)
    return result


def record_status_change(recorder: RowRecorder, row: Any, status: Any) -> bool:
    """Record the running trigger of `row`, which is about to get `status`.

    The entry is written before the column changes, because a later callback may commit.

    Returns:
        Whether `row` has a running trigger.
    """
    calls = [call for owner, call in _active_calls.get() if owner is recorder and call.row is row]
    if not calls:
        return False
    call = calls[-1]
    if not call.is_recorded and (call.has_selected_transition or call.keeps_state):
        recorder.record_call(call)
    recorder.record_assignment(row, status, call.trigger)
    return True


@event.listens_for(Session, "before_commit")
def record_decided_calls(session: Session | None = None) -> None:
    """Record the triggers that change no state, before a callback commits, deletes or triggers."""
    for recorder, call in _active_calls.get():
        if not call.is_recorded and call.keeps_state:
            recorder.record_call(call)
