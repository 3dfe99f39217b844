"""The commands that claim an effect for delivery and settle it with a receipt.

A claim is committed before the handler is called. If the worker dies, the lease expires and the
effect is UNKNOWN: it is never silently sent again.
"""

from datetime import datetime
from typing import Any

from msgspec.structs import replace

from ..commands import ClaimEffect, ReplayReceipt, RequeueEffect, SettleEffect
from ..credentials import sanitize_text
from ..declarations import EffectType, Guard, evaluate_guard, format_guard_failure
from ..errors import BadInput, NotFound
from ..message import Message, sanitize_payload
from ..queries import TrailQuery
from ..records import OPEN_STATUSES, Effect, Entry, Receipt, Snapshot, Status, parse_effect_id
from ..repository import Repository
from ..values import EMPTY, to_frozen_json
from ..verdict import Verdict
from . import outbox
from .invocations import find_invoking_state
from .read_view import build_system_context
from .trail_writer import halt_object, record_entry, record_rejection
from .unit_of_work import CommitAborted, UnitOfWork

LEASE_EXPIRED = Receipt.unknown("its worker did not report back in time")
LATE_RECEIPT_REMARK = "it came late and changed nothing"
MAX_BACKOFF_DOUBLINGS = 16
# The status that a receipt leads to, and the option that names the event which reports it.
_EVENT_OPTIONS = frozendict(
    succeeded="on_success",
    failed="on_failure",
    pending="on_retry",
    unknown="on_unknown",
    dropped="on_dropped",
)


def build_duplicate_verdict(repository: Repository, first: Entry) -> Verdict:
    """Return the verdict of the commit that began with `first`."""
    return Verdict([first, *repository.find_entries(TrailQuery(root=first.id))], duplicate=True)


def _load_effect(work: UnitOfWork, effect_id: str) -> tuple[Effect, Snapshot]:
    # The owner is read first: it is what a store locks, for the object and for its effects.
    owner_ref = effect_id.rpartition("#")[0]
    owner = work.load_snapshot(owner_ref) if owner_ref else None
    effect = work.get_effect(effect_id)
    if owner is None or effect is None:
        raise NotFound(f"there is no effect {effect_id!r}.")
    return effect, owner


def _evaluate_condition(guard: Guard, work: UnitOfWork, owner: Snapshot, effect: Effect) -> bool:
    context = build_system_context(work, owner, effect.name, effect.data)
    return evaluate_guard(guard, owner.data, context)


def _is_abandoned(owner: Snapshot, effect: Effect) -> bool:
    """Return whether `effect` was invoked by an activation that has ended."""
    is_invoked = effect.name in owner.chart.invoked_effects
    return is_invoked and find_invoking_state(owner.invocations, effect.id) is None


def _build_pending_settlement(effect: Effect, command: ClaimEffect) -> SettleEffect | None:
    """Return the settlement of a parked receipt or an expired lease, which precedes any claim."""
    if effect.receipt is None and effect.status != "delivering":
        return None
    receipt = effect.receipt or LEASE_EXPIRED
    return SettleEffect(effect.id, receipt, effect.attempts, command.idempotent)


def claim_effect(work: UnitOfWork, command: ClaimEffect) -> Effect | None:
    effect, owner = _load_effect(work, command.effect_id)
    effect_type = outbox.get_effect_type(owner, effect.name)
    if not effect.is_due(work.now):
        return None
    if settlement := _build_pending_settlement(effect, command):
        settle_effect(work, settlement)
    elif owner.halted or (effect_type.ordered and _is_overtaking(work, owner, effect, command)):
        work.stage_effect(replace(effect, due=None))
    elif reason := _find_drop_reason(work, owner, effect, effect_type):
        if effect.status == "unknown":  # it may have happened, so it cannot count as dropped
            work.stage_effect(replace(effect, due=None))
        else:
            _queue_result(work, _drop_unclaimed(work, effect, reason))
    else:
        lease_end, attempts = work.now + command.lease, effect.attempts + 1
        return work.stage_effect(
            replace(effect, status="delivering", due=lease_end, attempts=attempts)
        )
    return None


def record_claim_failure(work: UnitOfWork, command: ClaimEffect, failure: CommitAborted) -> None:
    effect, _ = _load_effect(work, command.effect_id)
    if settlement := _build_pending_settlement(effect, command):
        record_settlement_failure(work, settlement, failure)
    else:
        _park_effect(work, effect, "delivery", None, failure.refusal.reason)


def _is_overtaking(work: UnitOfWork, owner: Snapshot, effect: Effect, command: ClaimEffect) -> bool:
    names = command.handled_names
    heads = outbox.list_ordered_heads(work, owner)
    first = next((head for head in heads if names is None or head.name in names), effect)
    return effect.status == "pending" and first.id != effect.id


def _find_drop_reason(
    work: UnitOfWork, owner: Snapshot, effect: Effect, effect_type: EffectType
) -> str | None:
    if _is_abandoned(owner, effect):
        return "its state was exited"
    condition = effect_type.condition
    if condition and not _evaluate_condition(condition, work, owner, effect):
        return format_guard_failure(condition)
    return None


def _drop_unclaimed(work: UnitOfWork, effect: Effect, reason: str) -> Message | None:
    entry = outbox.drop_effect(work, effect, reason)
    return _report_outcome(work, effect, "dropped", Receipt.dropped(reason), entry)


def settle_effect(work: UnitOfWork, command: SettleEffect) -> Verdict:
    duplicate = _find_duplicate(work, command, command.event_id) if command.event_id else None
    if duplicate is not None:
        return duplicate
    _queue_result(work, _apply_receipt(work, command, None))
    return Verdict(work.commit.trail)


def record_settlement_failure(
    work: UnitOfWork, command: SettleEffect, failure: CommitAborted
) -> Verdict:
    """Keep the receipt. After a defect it is parked; otherwise its event is rejected."""
    halt_reason = failure.refusal.reason if failure.needs_operator else None
    if message := _apply_receipt(work, command, halt_reason):
        record_rejection(work, work.load_snapshot(message.ref), message, failure.refusal)
    return Verdict(work.commit.trail)


def park_receipt(work: UnitOfWork, command: SettleEffect) -> Verdict:
    """Leave a handler's receipt for a process that can load its owner. Nothing else changes."""
    owner = work.load_opaque_snapshot(command.effect_id.rpartition("#")[0])
    effect = work.get_effect(command.effect_id)
    if effect and effect.status in OPEN_STATUSES and effect.attempts == command.attempt:
        work.stage_snapshot(owner)
        receipt = _sanitize_receipt(owner, command.receipt)
        work.stage_effect(replace(effect, due=work.now, receipt=receipt))
    return Verdict([])


def _find_duplicate(work: UnitOfWork, command: SettleEffect, event_id: str) -> Verdict | None:
    first = work.repository.find_entry_by_event_id(command.effect_id.rpartition("#")[0], event_id)
    if first is None:
        return None
    data = first.data or EMPTY
    is_same = (data.get("effect"), data.get("outcome")) == (
        command.effect_id,
        command.receipt.outcome,
    )
    if not (is_same or first.erased):
        raise BadInput(f"the event id was used for something else, in entry {first.id}.")
    return build_duplicate_verdict(work.repository, first)


def _apply_receipt(
    work: UnitOfWork, command: SettleEffect, halt_reason: str | None
) -> Message | None:
    """Record the receipt and update its effect. Return the event for its owner, if any."""
    effect, owner = _load_effect(work, command.effect_id)
    effect_type = outbox.get_effect_type(owner, effect.name)
    receipt = _sanitize_receipt(owner, command.receipt)
    source: dict[str, Any] = {"actor": command.actor, "event_id": command.event_id}
    head, _ = (owner.effect_queues or EMPTY)[effect.name]
    if command.attempt is None:
        _check_resolvable(effect, head, receipt, work.now)
    if effect.status not in OPEN_STATUSES or _is_stale(effect, receipt, command.attempt):
        is_queued = effect.status in OPEN_STATUSES and effect.number >= head
        outbox.record_receipt(
            work, effect, receipt, stays_queued=is_queued, remark=LATE_RECEIPT_REMARK, **source
        )
        return None
    if reason := owner.halted or halt_reason:
        _park_effect(work, effect, "receipt", receipt, reason)
        return None

    has_retries = effect.attempts <= effect_type.retries and not _is_abandoned(owner, effect)
    is_repeatable = command.idempotent or effect_type.idempotent
    if receipt.outcome == "unknown" and effect_type.idempotent and not has_retries:
        receipt = Receipt.failure(receipt.reason)
    is_retried = (
        has_retries
        and not receipt.final
        and (receipt.outcome == "failure" or (receipt.outcome == "unknown" and is_repeatable))
    )
    status = _get_status(receipt, is_retried)
    stays_queued = status == "pending" or (status == "unknown" and effect_type.strict)
    entry = outbox.record_receipt(
        work, effect, receipt, stays_queued=stays_queued and effect.number >= head, **source
    )
    doublings = min(max(effect.attempts - 1, 0), MAX_BACKOFF_DOUBLINGS)
    due = work.now + effect_type.backoff * 2**doublings if is_retried else None
    work.stage_effect(replace(effect, status=status, due=due, reason=receipt.reason, receipt=None))
    if not stays_queued:
        outbox.leave_queue(work, effect)
    if status == "unknown":
        receipt = replace(receipt, final=not is_retried)
    matters = effect_type.success_matters
    if status == "succeeded" and matters and not _evaluate_condition(matters, work, owner, effect):
        _end_invocation(work, effect)
        return None
    return _report_outcome(work, effect, status, receipt, entry)


def _get_status(receipt: Receipt, is_retried: bool) -> Status:
    match receipt.outcome:
        case "success":
            return "succeeded"
        case "failure":
            return "pending" if is_retried else "failed"
        case outcome:
            return outcome


def _is_stale(effect: Effect, receipt: Receipt, attempt: int | None) -> bool:
    """Return whether `receipt` is outdated. A success is true whenever it is learnt."""
    is_from_handler = attempt is not None
    is_superseded = is_from_handler and attempt != effect.attempts
    is_retry_scheduled = is_from_handler and effect.status == "pending"
    is_still_unknown = effect.status == "unknown" and receipt.outcome == "unknown"
    is_redundant = effect.receipt is None and (is_retry_scheduled or is_still_unknown)
    return receipt.outcome != "success" and (is_superseded or is_redundant)


def _check_resolvable(effect: Effect, head: int, receipt: Receipt, now: datetime) -> None:
    """A callback may come twice, or overtake its handler. It may not contradict the record."""
    is_success = receipt.outcome == "success"
    if effect.status not in OPEN_STATUSES and is_success != (effect.status == "succeeded"):
        raise BadInput(f"{effect.id} is settled already: {effect.status}.")
    if effect.status == "delivering" and effect.due and effect.due > now and not is_success:
        raise BadInput(f"{effect.id} is being delivered. Its lease ends at {effect.due:%F %T} UTC.")
    if effect.number > head:
        raise BadInput(f"{effect.id} has not been sent: it waits for an earlier {effect.name}.")


def _sanitize_receipt(owner: Snapshot, receipt: Receipt) -> Receipt:
    """Data that cannot be stored is left out, since the outcome itself must not be lost."""
    data, reason = None, receipt.reason and sanitize_text(receipt.reason)
    try:
        if receipt.data is not None:
            data, _ = sanitize_payload(owner.chart, receipt.data)
    except BadInput as error:
        reason = f"the receipt's data was left out: {error}."
    return Receipt(receipt.outcome, data, reason or "", receipt.final)


def _park_effect(
    work: UnitOfWork, effect: Effect, event: str, receipt: Receipt | None, reason: str
) -> None:
    """Halt the owner, and keep the effect with its receipt until the owner is released."""
    owner = work.load_snapshot(effect.owner)
    data = to_frozen_json({"effect": effect.id, "outcome": receipt and receipt.outcome})
    message = Message(owner.ref, event, data, "system", "receipt")
    entry = record_entry(
        work, owner, "transition_rejected", message, "halted", sanitize_text(reason)
    )
    halt_object(work, owner.ref, reason, entry)
    is_proven = effect.receipt and effect.receipt.outcome == "success"
    work.stage_effect(replace(effect, due=None, receipt=effect.receipt if is_proven else receipt))


def _end_invocation(work: UnitOfWork, effect: Effect) -> None:
    owner = work.load_snapshot(effect.owner)
    if owner.invocations:
        running = {state: id for state, id in owner.invocations.items() if id != effect.id}
        work.stage_snapshot(replace(owner, invocations=running or None))


def _report_outcome(
    work: UnitOfWork, effect: Effect, status: Status, receipt: Receipt, entry: Entry
) -> Message | None:
    """Return the event that reports `status` to the effect's owner, if its chart names one."""
    owner, option = work.load_snapshot(effect.owner), _EVENT_OPTIONS[status]
    if _is_abandoned(owner, effect):
        return None
    name = getattr(outbox.get_effect_type(owner, effect.name), option)
    if state_id := find_invoking_state(owner.invocations, effect.id):
        name = getattr(owner.chart.invokes[state_id], option, None) or name
        if status not in OPEN_STATUSES:
            _end_invocation(work, effect)
    if name is None:
        return None
    details = {"result": receipt.data, "reason": receipt.reason, "final": receipt.final}
    data = {"effect": effect.id, "name": effect.name} | {k: v for k, v in details.items() if v}
    message = Message(owner.ref, name, to_frozen_json(data), entry.actor, "receipt", cause=entry)
    message.effect_data = effect.data
    return message


def _queue_result(work: UnitOfWork, message: Message | None) -> None:
    if message:
        work.get_queue().messages.append(message)


def requeue_effect(work: UnitOfWork, command: RequeueEffect) -> Effect:
    effect, _ = _load_effect(work, command.effect_id)
    holds_lease = effect.status == "delivering" and effect.attempts == command.claimed_attempt
    if effect.status not in OPEN_STATUSES or not (command.claimed_attempt is None or holds_lease):
        return effect
    attempts = effect.attempts if command.attempts is None else command.attempts
    return work.stage_effect(replace(effect, status="pending", due=work.now, attempts=attempts))


def replay_receipt(work: UnitOfWork, command: ReplayReceipt) -> None:
    _queue_result(work, _repeat_receipt(work, command))


def record_replay_failure(work: UnitOfWork, command: ReplayReceipt, failure: CommitAborted) -> None:
    if message := _repeat_receipt(work, command):
        record_rejection(work, work.load_snapshot(message.ref), message, failure.refusal)


def _repeat_receipt(work: UnitOfWork, command: ReplayReceipt) -> Message | None:
    """Claims leave no entry, so whether the receipt was reported is taken from the trail."""
    stored, result = command.entry, command.result_entry
    data, owner = stored.data or EMPTY, work.load_snapshot(stored.ref)
    message = Message(stored.ref, stored.event, stored.data, stored.actor, stored.origin)
    entry = record_entry(work, owner, "receipt", message)
    effect_id = str(data.get("effect"))
    _, name, number = parse_effect_id(effect_id)
    effect = work.get_effect(effect_id) or Effect(effect_id, name, EMPTY, owner.ref, number, "")
    if not data.get("queued") and name in (owner.effect_queues or EMPTY):
        outbox.leave_queue(work, effect)
    on_retry = outbox.get_effect_type(owner, name).on_retry
    is_retried = bool(data.get("queued") or (result and result.event == on_retry))
    receipt = Receipt(data.get("outcome", "unknown"))
    status = _get_status(receipt, is_retried)
    report = _report_outcome(work, effect, status, receipt, entry)
    if report is None or result is None:
        return None
    report.data, report.actor = result.data, result.actor
    return report
