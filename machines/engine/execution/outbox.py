"""Emits effects and keeps their queues.

An object's effects of one name form a queue, and only its head is ever due, so a store finds work
by time alone.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from ..declarations import EffectType
from ..message import Message
from ..outcomes import Emit
from ..records import (
    OPEN_STATUSES,
    Effect,
    EffectQueues,
    Entry,
    Receipt,
    Snapshot,
    format_effect_id,
)
from ..values import EMPTY, to_frozen_json, to_name, validate_id
from .trail_writer import record_entry
from .unit_of_work import UnitOfWork

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_DEFAULT_EFFECT_TYPE = EffectType("")


def get_effect_type(owner: Snapshot, name: str) -> EffectType:
    return owner.chart.effects.get(name, _DEFAULT_EFFECT_TYPE)


def emit_effects(
    work: UnitOfWork, owner: Snapshot, requests: Iterable[Emit], seq: int
) -> tuple[EffectQueues, tuple[str, ...]]:
    """Stage the effects of the owner's entry `seq`. Return its new queues and the effects' ids."""
    queues, effect_ids, commit = dict(owner.effect_queues or EMPTY), [], work.commit
    timestamp = (work.now - _EPOCH) // _MICROSECOND
    root_seq = commit.trail[0].seq if commit.trail else seq
    for request in requests:
        name = request.name if type(request.name) is str else to_name(request.name)
        validate_id("an effect's name", name)
        head, last = queues.get(name, (1, 0))
        queues[name] = (head, last + 1)
        effect = Effect(
            id=format_effect_id(owner.ref, name, last + 1),
            name=name,
            data=to_frozen_json(request.data or EMPTY),
            owner=owner.ref,
            number=last + 1,
            cause=f"{owner.ref}#{seq}",
            due=work.now if head > last else None,
            emission_order=(timestamp, root_seq, len(commit.outbox)),
        )
        commit.outbox[effect.id] = effect
        effect_ids.append(effect.id)
    return queues, tuple(effect_ids)


def record_receipt(
    work: UnitOfWork,
    effect: Effect,
    receipt: Receipt,
    *,
    stays_queued: bool = False,
    actor: str = "system",
    event_id: str | None = None,
    cause: Entry | None = None,
    remark: str = "",
) -> Entry:
    """Append the entry for `receipt`. `stays_queued` lets replay follow the queue's head."""
    data = {"effect": effect.id, "name": effect.name, "outcome": receipt.outcome}
    flags = {"final": receipt.final, "queued": stays_queued}
    payload = {**data, "result": receipt.data} | {key: True for key in flags if flags[key]}
    owner = work.load_snapshot(effect.owner)
    message = Message(
        owner.ref, "receipt", to_frozen_json(payload), actor, "receipt", event_id, cause
    )
    reason = "" if owner.erased else "; ".join(filter(None, (receipt.reason, remark)))
    return record_entry(work, owner, "receipt", message, reason=reason)


def drop_effect(work: UnitOfWork, effect: Effect, reason: str, cause: Entry | None = None) -> Entry:
    """Close an effect that will not be delivered, on the record."""
    entry = record_receipt(work, effect, Receipt.dropped(reason), cause=cause)
    work.stage_effect(replace(effect, status="dropped", due=None, reason=reason, receipt=None))
    leave_queue(work, effect)
    return entry


def leave_queue(work: UnitOfWork, effect: Effect) -> None:
    """If `effect` is its queue's head, make the next open effect due."""
    owner = work.load_snapshot(effect.owner)
    queues = owner.effect_queues or EMPTY
    head, last = queues[effect.name]
    if effect.number != head:
        return
    for head in range(effect.number + 1, last + 2):
        effect_id = format_effect_id(owner.ref, effect.name, head)
        successor = work.get_effect(effect_id) if head <= last else None
        if successor and successor.status in OPEN_STATUSES:
            work.stage_effect(replace(successor, due=work.now))
            break
    owner = replace(owner, effect_queues={**queues, effect.name: (head, last)})
    work.stage_snapshot(owner)
    if get_effect_type(owner, effect.name).ordered:
        heads = list_ordered_heads(work, owner)
        waiting = [head for head in heads if head.status == "pending" and head.due is None]
        if waiting:
            work.stage_effect(replace(waiting[0], due=work.now))


def list_ordered_heads(work: UnitOfWork, owner: Snapshot) -> list[Effect]:
    """Return the head of each of the owner's queues of `ordered` effects, in emission order."""
    heads = [
        work.get_effect(format_effect_id(owner.ref, name, head))
        for name, (head, last) in (owner.effect_queues or EMPTY).items()
        if head <= last and get_effect_type(owner, name).ordered
    ]
    return sorted(filter(None, heads), key=_get_position_in_trail)


def _get_position_in_trail(effect: Effect) -> tuple[int, int]:
    return int(effect.cause.rpartition("#")[2]), effect.emission_order[2]
