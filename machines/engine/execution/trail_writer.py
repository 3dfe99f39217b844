"""The only constructor of new trail entries."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from ..credentials import sanitize_text
from ..message import Message
from ..outcomes import Refuse
from ..records import Entry, EntryKind, Snapshot
from ..values import EMPTY, MAX_ID_LENGTH, FrozenDict, Json
from .unit_of_work import CommitAborted, UnitOfWork

ADOPTED = "adopted"  # the reason of a creation in given states


def append_entry(
    work: UnitOfWork,
    kind: EntryKind,
    message: Message,
    before: tuple[str, ...],
    after: Snapshot,
    changes: Json | None = None,
    rules: tuple[str, ...] = (),
    effects: tuple[str, ...] = (),
    reason: str = "",
    code: str = "applied",
    related: Mapping[str, Any] | None = None,
) -> Entry:
    """Append the entry numbered `after.seq`, and stage `after` as the object."""
    chart, cause, trail = after.chart, message.cause, work.commit.trail
    if chart.related or cause or related:
        related = _collect_related(after, message, related)
    # Positional arguments, in the order of `Entry`: this runs for every event.
    entry = Entry(
        after.ref, after.seq, work.now, kind, message.name, code, message.actor,
        before, after.state.names,
        after.raw_record.chart_version if after.raw_record else chart.version,
        message.data, changes, rules, reason, message.origin, message.event_id,
        cause.id if cause else None, trail[0].id if trail else None,
        related, effects, message.removed,
    )  # fmt: skip
    if after.erased:
        entry = replace(entry, data=None, removed=(), erased=True)
    trail.append(entry)
    work.stage_snapshot(after)
    return entry


def find_mergeable_entry(work: UnitOfWork, snapshot: Snapshot) -> int | None:
    """Return the index in the commit of the object's latest entry, if that is a transition."""
    trail = work.commit.trail
    for index in reversed(range(len(trail))):
        if trail[index].ref == snapshot.ref:
            return index if trail[index].kind == "transition" else None
    return None


def merge_entry(
    work: UnitOfWork,
    index: int,
    after: Snapshot,
    changes: Json | None,
    rules: tuple[str, ...],
    effects: tuple[str, ...],
) -> Entry:
    """Add a transition's results to the entry at `index`, and stage `after` as the object."""
    entry = work.commit.trail[index]
    if changes and entry.changes:
        changes = FrozenDict({**entry.changes, **changes})
    entry = work.commit.trail[index] = replace(
        entry,
        after=after.state.names,
        changes=changes or entry.changes,
        rules=entry.rules + rules,
        effects=entry.effects + effects,
    )
    work.stage_snapshot(after)
    return entry


def record_entry(
    work: UnitOfWork,
    snapshot: Snapshot,
    kind: EntryKind,
    message: Message,
    code: str = "applied",
    reason: str = "",
) -> Entry:
    """Append an entry that changes no state, and stage `snapshot` as the object."""
    after = replace(snapshot, seq=snapshot.seq + 1)
    return append_entry(work, kind, message, snapshot.state.names, after, reason=reason, code=code)


def record_rejection(
    work: UnitOfWork, snapshot: Snapshot, message: Message, refusal: Refuse
) -> Entry:
    """Record a rejection. Raises `CommitAborted` if the event is a required part of a cascade."""
    if message.origin == "cascade" and not message.optional:
        reason = f"{message.ref} rejected {message.name}: {refusal.reason}"
        raise CommitAborted(Refuse(reason, refusal.code))
    reason = sanitize_text(refusal.reason)
    entry = record_entry(work, snapshot, "transition_rejected", message, refusal.code, reason)
    if snapshot.halted:  # a damaged row is halted before any entry says so
        halt_object(work, snapshot.ref, snapshot.halted, entry)
    return entry


def halt_object(work: UnitOfWork, ref: str, reason: str, cause: Entry) -> None:
    """Halt the object on the record, unless it is halted already."""
    snapshot = work.load_snapshot(ref)
    if not snapshot.halted_at:
        reason = sanitize_text(reason)
        halted = replace(snapshot, halted=reason, halted_at=snapshot.seq + 1)
        message = Message(ref, "halted", None, "system", "cascade", cause=cause)
        record_entry(work, halted, "halted", message, "halted", reason)


def _collect_related(
    snapshot: Snapshot, message: Message, extra: Mapping[str, Any] | None
) -> Json | None:
    chart, data = snapshot.chart, snapshot.data
    inherited = message.cause.related if message.cause else None
    if not chart.related and not extra:
        return inherited
    fields = data if isinstance(data, dict) else data.__dict__
    related = dict(inherited or EMPTY)
    for name in (*chart.related, *(extra or ())):
        value = snapshot.id if name == chart.name else fields.get(name)
        value = (extra or EMPTY).get(name) or value or (message.data or EMPTY).get(name)
        if type(value) is str and len(value) <= MAX_ID_LENGTH:
            related[name] = value
    return FrozenDict(related) if related else None
