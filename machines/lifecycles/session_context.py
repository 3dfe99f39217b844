"""A session's data, and the guards and actions that keep its context within the token budget."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from ..engine import (
    Context,
    Data,
    EffectResult,
    Emit,
    Outcome,
    Raise,
    Refuse,
    Restart,
    Send,
    Update,
    validate_payload,
)
from .chart_helpers import build_guard_failure
from .field_types import Count, Id, Ids, PositiveCount, ProviderCall

MAX_SNAPSHOTS = 20  # in a session's data; the trail has all of them


class ContextSnapshot(Data):
    """A reference to one compression of a session's context. The host stores the text."""

    id: str
    tokens: int
    anchors: list[str]
    committed_at: datetime


class CompressionRequest(Data):
    """What the `compress_context` effect that is awaiting a snapshot asked for."""

    tokens: int
    max_tokens: int
    anchors: list[str]
    is_acknowledged: bool = False  # its handler succeeded, and the host will send the snapshot

    def is_served_by(self, effect_data: Mapping[str, Any]) -> bool:
        """Return whether a snapshot made for `effect_data` would satisfy this request."""
        return (
            effect_data["tokens"] == self.tokens
            and effect_data["max_tokens"] <= self.max_tokens
            and set(effect_data["anchors"]) >= set(self.anchors)
        )


class Session(Data):
    """The data of a `session`."""

    user: str | None = None
    title: str | None = None
    lang: str | None = None
    budget: int
    pending_budget: int | None = None  # a lower budget, which applies once the context fits it
    is_default: bool = False
    tokens: int = 0  # in the context
    held: list[int] = []  # the token counts of the messages that do not fit yet, oldest first
    fin_objects: list[str] = []
    judgments: list[str] = []
    compression_request: CompressionRequest | None = None
    snapshots: list[ContextSnapshot] = []  # oldest first
    snapshot_count: int = 0

    @property
    def target_budget(self) -> int:
        return self.pending_budget or self.budget

    @property
    def max_snapshot_tokens(self) -> int:
        return self.target_budget - sum(self.held[:1])

    @property
    def is_over_budget(self) -> bool:
        return bool(self.held or self.pending_budget)


class NewMessage(ProviderCall):
    tokens: Count


class NewSnapshot(ProviderCall):
    tokens: Count
    anchors: Ids = []
    id: Id | None = None


class NewBudget(Data):
    budget: PositiveCount


def anchors(session: Session, event: Context[Any]) -> list[str]:
    """Query a session for the ids that a snapshot must keep.

    Returns:
        The Fin Objects and judgments in focus, then the current judgments made in the session.
    """
    focused = [event.get(f"judgment/{judgment_id}") for judgment_id in session.judgments]
    judgments = [*focused, *event.find("judgment", "CURRENT", session=event.id)]
    judgment_ids = [judgment.id for judgment in judgments if judgment and not judgment.erased]
    return list(dict.fromkeys([*session.fin_objects, *judgment_ids]))


def is_within_budget(session: Session, event: Context[NewMessage]) -> bool:
    """A message joins the context when it fits the budget and no earlier message is held."""
    return not session.is_over_budget and session.tokens + event.data.tokens <= session.budget


def exceeds_budget(session: Session, event: Context[NewMessage]) -> bool:
    """A message is held when it does not fit the budget, or an earlier message is held."""
    return not is_within_budget(session, event)


def fits_empty_context(session: Session, event: Context[NewMessage]) -> bool:
    """A message cannot be larger than the whole budget."""
    if event.data.tokens > session.target_budget:
        detail = f"Split it into parts of at most {session.target_budget} tokens."
        raise build_guard_failure(fits_empty_context, detail)
    return True


def fits_held_messages(session: Session, event: Context[NewBudget]) -> bool:
    """A new budget cannot be smaller than a message that is held."""
    largest = max(session.held, default=0)
    if event.data.budget < largest:
        raise build_guard_failure(fits_held_messages, f"It must be at least {largest} tokens.")
    return True


def needs_compression(session: Session, event: Context[Any]) -> bool:
    """The context is compressed only while an active session exceeds its budget."""
    return session.is_over_budget and "ACTIVE" in event.state


def keeps_all_anchors(session: Session, event: Context[NewSnapshot]) -> bool:
    """A snapshot keeps the Fin Objects in focus and the judgments that the session refers to."""
    if missing := _find_missing_anchors(session, event.data, event):
        raise build_guard_failure(keeps_all_anchors, f"Missing: {', '.join(missing)}.")
    return True


def is_small_enough(session: Session, event: Context[NewSnapshot]) -> bool:
    """A snapshot and the first held message fit the budget together."""
    if event.data.tokens > session.max_snapshot_tokens:
        detail = f"It may have at most {session.max_snapshot_tokens} tokens."
        raise build_guard_failure(is_small_enough, detail)
    return True


def is_deliverable_request(session: Session, event: Context[Mapping[str, Any]]) -> bool:
    """A compression request is delivered while it is needed and no later one has replaced it."""
    request = session.compression_request
    is_replaced = request is not None and not request.is_served_by(event.data)
    return needs_compression(session, event) and not is_replaced


def _find_missing_anchors(
    session: Session, snapshot: NewSnapshot, event: Context[Any]
) -> list[str]:
    retained = set(snapshot.anchors)
    return [anchor for anchor in anchors(session, event) if anchor not in retained]


def admit_message(session: Session, event: Context[NewMessage]) -> Update:
    return Update(tokens=session.tokens + event.data.tokens)


def hold_message(session: Session, event: Context[NewMessage]) -> Update:
    max_held = event.settings["max_held"]
    if len(session.held) >= max_held:
        reason = f"{max_held} messages are held already. Commit a snapshot and resume the session."
        raise Refuse(reason, "guard_failed")
    return Update(held=[*session.held, event.data.tokens])


def set_budget(session: Session, event: Context[NewBudget]) -> Update:
    """Apply the new budget, or keep it pending while the context is larger than it."""
    if session.tokens > event.data.budget:
        return Update(pending_budget=event.data.budget)
    return Update(budget=event.data.budget, pending_budget=None)


def admit_held_messages(session: Session, event: Context[Any]) -> Update:
    tokens, admitted_count = session.tokens, 0
    for message_tokens in session.held:
        if tokens + message_tokens > session.target_budget:
            break
        tokens += message_tokens
        admitted_count += 1
    return Update(tokens=tokens, held=session.held[admitted_count:])


def request_compression(session: Session, event: Context[Any]) -> Iterator[Outcome]:
    """Emit `compress_context` if it is needed, unless the open request already covers the need."""
    open_request = session.compression_request
    if not session.is_over_budget:
        if open_request:
            yield from clear_request(session, event)
        return
    request = CompressionRequest(
        tokens=session.tokens,
        max_tokens=session.max_snapshot_tokens,
        anchors=anchors(session, event),
    )
    if open_request and request.is_served_by(dict(open_request)):
        return
    yield Update(compression_request=request)
    yield Restart("compression_timed_out")
    effect_data = request.model_dump(exclude={"is_acknowledged"})
    yield Emit("compress_context", {"session": event.id, **effect_data})


def clear_request(session: Session, event: Context[Any]) -> Iterator[Outcome]:
    """Forget the open request, so that the next held message makes a new one."""
    yield Update(compression_request=None)
    yield Restart("compression_timed_out")


def clear_failed_request(session: Session, event: Context[EffectResult]) -> Iterator[Outcome]:
    """Clear the open request if the failed, dropped or UNKNOWN effect was that request."""
    if _is_open_request(session, event.data):
        yield from clear_request(session, event)


def apply_compression_receipt(session: Session, event: Context[EffectResult]) -> Iterator[Outcome]:
    """Commit the snapshot in a receipt and resume, or else wait for the host to send one."""
    result = event.data.result or {}
    is_for_this_context = event.data.data["tokens"] == session.tokens
    if not needs_compression(session, event) or not is_for_this_context:
        return
    if not result.keys() >= {"tokens", "anchors"}:
        if (request := session.compression_request) and _is_open_request(session, event.data):
            yield Update(compression_request=request.model_copy(update={"is_acknowledged": True}))
            yield Restart("compression_timed_out")
        return
    snapshot_data = {key: result[key] for key in NewSnapshot.model_fields if key in result}
    if _is_acceptable_snapshot(session, snapshot_data, event):
        yield Raise("snapshot_committed", snapshot_data)
        yield Raise("resumed")
        return
    # Sent only so that the trail records the rejection with its cause.
    yield Send(event.ref, "snapshot_committed", snapshot_data, optional=True)
    has_new_anchors = not set(anchors(session, event)) <= set(event.data.data["anchors"])
    if has_new_anchors:
        yield from request_compression(session, event)
    else:
        yield from clear_failed_request(session, event)


def _is_open_request(session: Session, effect: EffectResult) -> bool:
    request = session.compression_request
    return request is not None and request.is_served_by(effect.data)


def _is_acceptable_snapshot(
    session: Session, snapshot_data: Mapping[str, Any], event: Context[Any]
) -> bool:
    try:
        snapshot = validate_payload(NewSnapshot, snapshot_data)
    except Refuse:
        return False
    is_too_large = snapshot.tokens > session.max_snapshot_tokens
    return not is_too_large and not _find_missing_anchors(session, snapshot, event)


def replace_context(session: Session, event: Context[NewSnapshot]) -> Update:
    snapshot_count = session.snapshot_count + 1
    snapshot = ContextSnapshot(
        id=event.data.id or f"{event.id}.s{snapshot_count}",
        tokens=event.data.tokens,
        anchors=event.data.anchors,
        committed_at=event.at,
    )
    return Update(
        tokens=snapshot.tokens,
        budget=session.target_budget,
        pending_budget=None,
        compression_request=None,
        snapshots=[*session.snapshots, snapshot][-MAX_SNAPSHOTS:],
        snapshot_count=snapshot_count,
    )
