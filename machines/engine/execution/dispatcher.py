"""Applies a commit's events, first in, first out, until none is left."""

from collections import deque
from typing import Any

from ..declarations import ALWAYS, DONE
from ..errors import BadInput, RunawayCascade
from ..message import Message, validate_ref
from ..outcomes import Raise, Refuse
from ..records import Entry, Snapshot
from . import erasure
from .event_queue import build_cascade_message, convert_request_data
from .invariants import check_invariants
from .recording import record_transition
from .trail_writer import record_rejection
from .transition import NoRuleHolds, Transition, apply_event, create_object, select_transition
from .unit_of_work import CommitAborted, UnitOfWork

MAX_INTERNAL_STEPS = 1000  # eventless rules, raised events and completions after one event


def dispatch_message(work: UnitOfWork, message: Message, snapshot: Snapshot) -> None:
    """Apply one event, and the internal steps that follow it; or record its rejection."""
    try:
        apply = create_object if message.creating else apply_event
        transition = apply(work, snapshot, message)
    except Refuse as refusal:
        record_rejection(work, snapshot, message, refusal)
        return
    entry = record_transition(work, snapshot, message, transition)
    plan = transition.plan
    if (
        plan.after.has_eventless_rules
        or plan.completions
        or (transition.requests and Raise in map(type, transition.requests))
    ):
        _InternalSteps(work, message, transition, entry).run_to_completion()


class _InternalSteps:
    """Eventless rules go first, then raised events and completions in the order they arose."""

    def __init__(
        self, work: UnitOfWork, message: Message, transition: Transition, entry: Entry
    ) -> None:
        self._work, self._ref = work, message.ref
        self._pending: deque[tuple[Raise | str, Entry]] = deque()  # a text is a DONE trigger
        self._message = message  # eventless and DONE rules see the latest event
        self._payload: Any = transition.payload
        self._queue_consequences(transition, entry)

    def run_to_completion(self) -> None:
        tries_eventless = True
        for _ in range(MAX_INTERNAL_STEPS):
            before = self._work.commit.snapshots[self._ref]
            if tries_eventless and self._fire_trigger(before, ALWAYS, ALWAYS, self._entry):
                after = self._work.commit.snapshots[self._ref]
                # A rule that changed nothing would only fire again.
                tries_eventless = after.state != before.state or after.data != before.data
            elif self._pending:
                request, cause = self._pending.popleft()
                if isinstance(request, Raise):
                    data = convert_request_data(request.data)
                    self._apply_raised_event(before, build_cascade_message(request, data, cause))
                else:
                    self._fire_trigger(before, request, DONE, cause)
                tries_eventless = True
            else:
                return
        raise RunawayCascade(
            f"{self._ref} took {MAX_INTERNAL_STEPS:,} steps without an outside event, the last by "
            f"{', '.join(self._entry.rules)}. Look for a cycle of eventless rules or raised events."
        )

    def _fire_trigger(self, snapshot: Snapshot, trigger: str, name: str, cause: Entry) -> bool:
        """Apply the rules for `trigger`, if one holds. Otherwise nothing is recorded."""
        if trigger not in snapshot.state.handled:
            return False
        work = self._work
        try:
            transition = select_transition(work, snapshot, self._message, trigger, self._payload)
        except NoRuleHolds:
            return False
        message = Message(self._ref, name, None, cause.actor, "cascade", cause=cause)
        self._queue_consequences(transition, record_transition(work, snapshot, message, transition))
        return True

    def _apply_raised_event(self, snapshot: Snapshot, message: Message) -> None:
        try:
            transition = apply_event(self._work, snapshot, message)
        except Refuse as refusal:
            record_rejection(self._work, snapshot, message, refusal)
            return
        self._message, self._payload = message, transition.payload
        entry = record_transition(self._work, snapshot, message, transition)
        self._queue_consequences(transition, entry)

    def _queue_consequences(self, transition: Transition, entry: Entry) -> None:
        self._entry = entry
        completions = list(transition.plan.completions)
        for request in transition.requests:
            if type(request) is Raise:
                # In document order, a `Raise` of its trigger marks the position of a completion.
                is_completion = request.name in completions
                self._pending.append((completions.pop(0) if is_completion else request, entry))
        self._pending.extend((trigger, entry) for trigger in completions)


def finish_commit(work: UnitOfWork) -> None:
    """Apply what is queued, check the invariants, then erase what was requested."""
    queue, snapshots = work.queue, work.commit.snapshots
    while queue is not None:
        if message := queue.pop_message(len(snapshots)):
            _dispatch_queued_message(work, message)
        elif queue.erasures:
            erase, cause = queue.erasures.popleft()
            erasure.request_erasure(work, erase, cause, cause.actor)
        else:
            break
    if work.changed_objects:
        check_invariants(work, work.changed_objects)
    if work.erasures:
        erasure.apply_erasures(work, work.erasures)


def _dispatch_queued_message(work: UnitOfWork, message: Message) -> None:
    snapshot = work.load_snapshot(message.ref)
    if not snapshot.seq:  # it is about to be stored for the first time
        try:
            validate_ref(message.ref)
        except BadInput as error:
            raise CommitAborted(Refuse(f"{error}.")) from None
    if not (message.if_missing and snapshot.exists):
        dispatch_message(work, message, snapshot)
