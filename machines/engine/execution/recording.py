"""Records an accepted transition: the new snapshot, its entry, timers, effects and requests."""

from collections.abc import Sequence

from ..data_validation import diff_data, serialize_stored_data
from ..message import Message
from ..outcomes import Emit, Relate, Request, Restart
from ..records import Entry, Snapshot
from ..values import EMPTY, Json, to_frozen_json, to_name
from . import invocations, outbox, trail_writer
from .read_view import build_event_context
from .timers import update_timers
from .transition import Transition, compute_index_keys
from .unit_of_work import UnitOfWork


def record_transition(
    work: UnitOfWork, snapshot: Snapshot, message: Message, transition: Transition
) -> Entry:
    """Stage the object as `transition` leaves it, and return the entry that records it."""
    chart, plan, data, requests = (
        snapshot.chart,
        transition.plan,
        transition.data,
        transition.requests,
    )
    merge_index = trail_writer.find_mergeable_entry(work, snapshot) if message.merge else None
    seq = snapshot.seq + (merge_index is None)
    timers, queues, history = snapshot.timers, snapshot.effect_queues, snapshot.history
    running, invoked = snapshot.invocations, None
    effect_ids: tuple[str, ...] = ()
    related = None
    if requests or timers or running or plan.has_bookkeeping:
        restarts = [to_name(request.event) for request in requests if type(request) is Restart]
        if timers or restarts or plan.timed:
            timers = update_timers(timers, plan, data, restarts, work.now)
        if plan.history:
            history = {**(history or EMPTY), **plan.history}
        emits = _list_emits(snapshot, requests)
        if running or plan.invoking:
            context = build_event_context(work, snapshot, message, transition.payload)
            may_start = not message.adopted_states
            invoked = invocations.plan_invocations(work, snapshot, transition, context, may_start)
            emits += [*invoked.cancellations, *invoked.starts.values()]
        if emits:
            queues, effect_ids = outbox.emit_effects(work, snapshot, emits, seq)
        if invoked is not None:
            started_ids = effect_ids[len(effect_ids) - len(invoked.starts) :]
            running = invoked.running | dict(zip(invoked.starts, started_ids, strict=True)) or None
        relations = (request.values for request in requests if type(request) is Relate)
        related = {name: value for values in relations for name, value in values.items()} or None
    keys = compute_index_keys(chart, data, plan.after) if chart.indexes else snapshot.keys
    after = Snapshot(
        snapshot.ref, chart, plan.after, data, seq, timers, queues, keys, history, running
    )

    changes: Json | None = None
    if message.creating:
        changes = to_frozen_json(serialize_stored_data(data))
    elif data is not snapshot.data:
        changes = diff_data(snapshot.data, data)
    if merge_index is not None:
        entry = trail_writer.merge_entry(work, merge_index, after, changes, plan.rules, effect_ids)
    else:
        entry = trail_writer.append_entry(
            work,
            "created" if message.creating else "transition",
            message,
            snapshot.state.names,
            after,
            changes,
            plan.rules,
            effect_ids,
            trail_writer.ADOPTED if message.adopted_states else "",
            "applied",
            related,
        )
    if chart.invariants:
        work.changed_objects = work.changed_objects or {}
        work.changed_objects.setdefault(snapshot.ref, entry)
    if invoked is not None:
        for effect in invoked.unstarted:
            outbox.drop_effect(work, effect, "its state was exited", entry)
    if requests:
        work.get_queue().add_requests(requests, entry)
    return entry


def _list_emits(snapshot: Snapshot, requests: Sequence[Request]) -> list[Emit]:
    emits = [request for request in requests if type(request) is Emit]
    for emit in emits:
        if emit.name in snapshot.chart.invoked_effects:
            raise TypeError(f"{emit.name} belongs to an Invoke, so an action cannot emit it.")
    return emits
