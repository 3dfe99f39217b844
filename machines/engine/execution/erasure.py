"""Erases objects' content at the end of a commit. States, events and times stay in the trail."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from ..commit import ErasedEvent
from ..data_codec import get_codec
from ..data_validation import build_erased_data, get_data_values, update_data
from ..message import Message
from ..outcomes import Erase
from ..records import Entry, SerializedSnapshot, Snapshot
from ..values import encode_json, freeze_value
from .read_view import build_system_context
from .trail_writer import record_entry
from .transition import compute_index_keys, run_actions
from .unit_of_work import UnitOfWork


def request_erasure(work: UnitOfWork, erase: Erase, cause: Entry | None, actor: str) -> None:
    """Record an erasure, and queue what the chart's `on_erase` actions ask for."""
    ref = erase.ref or (cause.ref if cause else "")
    loaded_outdated, work.loads_outdated = work.loads_outdated, True
    snapshot = work.load_snapshot(ref)
    work.loads_outdated = loaded_outdated
    erasures = work.erasures or {}
    if snapshot.erased or not snapshot.seq or (ref, None) in erasures:
        return
    work.erasures = erasures
    work.erasures[ref, erase.event] = erase
    origin: Any = "cascade" if cause else "outside"
    message = Message(ref, "erased", None, actor, origin, cause=cause)
    erased_part = ", ".join(erase.paths) or "the content"
    reason = f"only {erased_part} of {erase.event}" if erase.event else ""
    entry = record_entry(work, snapshot, "erased", message, reason=reason)
    data = get_readable_data(snapshot)
    if data is not None and not erase.event:
        context = build_system_context(work, snapshot, "erased")
        _, requests = run_actions(snapshot.chart, snapshot.chart.on_erase, data, context)
        if work.skips_erasure_sends:
            requests = [request for request in requests if isinstance(request, Erase)]
        work.get_queue().add_requests(requests, entry)


def get_readable_data(snapshot: Snapshot) -> Any:
    """Return the object's data or, if it does not fit its chart, the fields that still load."""
    if snapshot.state.leaves:
        return snapshot.data
    values = _decode_values(snapshot.raw_record) if snapshot.raw_record else {}
    model = snapshot.chart.model
    if not values:
        return None
    return get_codec(model).load_fields(values) if model else freeze_value(values)


def _decode_values(record: SerializedSnapshot) -> dict[str, Any]:
    with suppress(msgspec.MsgspecError):
        return msgspec.json.decode(record.data, type=dict[str, Any])
    return {}


def apply_erasures(work: UnitOfWork, erasures: dict[tuple[str, str | None], Erase]) -> None:
    """Remove the content from the staged snapshots, entries and effects."""
    snapshots = work.commit.snapshots
    whole_refs = {ref: None for ref, event in erasures if event is None}
    for (ref, event), erase in erasures.items():
        if event is None:
            work.stage_snapshot(_erase_snapshot(snapshots[ref]))
        elif ref not in whole_refs and erase.fields and snapshots[ref].state.leaves:
            work.stage_snapshot(_reset_fields(snapshots[ref], erase.fields))
    events = [
        ErasedEvent(ref, event, erase.paths) for (ref, event), erase in erasures.items() if event
    ]
    work.commit.erase_content(list(whole_refs), events)


def _erase_snapshot(snapshot: Snapshot) -> Snapshot:
    chart, record = snapshot.chart, snapshot.raw_record
    keys = tuple((name, value) for name, value in snapshot.keys if name in chart.kept)
    if snapshot.state.leaves:
        values = get_data_values(snapshot.data)
        data = build_erased_data(chart.model, {n: values[n] for n in values if n in chart.kept})
        queues = snapshot.effect_queues
        return Snapshot(
            snapshot.ref, chart, snapshot.state, data, snapshot.seq, (), queues, keys, erased=True
        )
    if record is None:  # only a creation was rejected
        return snapshot
    if snapshot.halted:  # a damaged row
        return replace(snapshot, raw_record=replace(record, data="{}", keys=()))
    values = {name: value for name, value in _decode_values(record).items() if name in chart.kept}
    record = replace(
        record,
        data=encode_json(values).decode(),
        keys=keys,
        timers=(),
        invocations=None,
        erased=True,
    )
    return replace(snapshot, raw_record=record, keys=keys, timers=(), erased=True)


def _reset_fields(snapshot: Snapshot, names: tuple[str, ...]) -> Snapshot:
    chart, model = snapshot.chart, snapshot.chart.model
    if model is None:
        data = update_data(None, snapshot.data, dict.fromkeys(names), None)
    else:  # a default is not input, so no validator runs
        defaults = {n: model.model_fields[n].get_default(call_default_factory=True) for n in names}
        data = freeze_value(snapshot.data.model_copy(update=defaults))
    return replace(snapshot, data=data, keys=compute_index_keys(chart, data, snapshot.state))
