"""The rows of the trail, and their conversion to and from entries."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from msgspec import Struct

from phaseline.machines import Entry
from phaseline.machines.engine import freeze_value

from .column_types import from_microseconds
from .rows import (
    DECODING_ERRORS,
    decode_mapping,
    decode_names,
    decode_or_default,
    decode_text_mapping,
    describe_damage,
    encode_json,
    encode_names,
)

UNKNOWN_TIME = datetime.min.replace(tzinfo=UTC)


class EntryRow(Struct, gc=False):
    position: int
    namespace: str
    ref: str
    seq: int
    at: int
    type_id: int
    actor: str
    rejected_event: str | None
    event_id: str | None
    holds_event_id: bool
    root: str | None
    cause: str | None
    related: str | None
    effects: str | None
    removed: str | None
    erased: bool
    reason: str
    data: str | None
    changes: str | None


class JoinedEntryRow(EntryRow, gc=False):
    """An entry's row, followed by the columns of its type."""

    kind: Any
    event: str
    code: str
    origin: Any
    source: str
    before: str
    after: str
    rules: str
    related_prefix: str
    chart_version: int


class RelatedRow(Struct, gc=False):
    namespace: str
    name: str
    value: str
    position: int


@lru_cache(1024)
def _format_object_prefix(first_key: str) -> str:
    return f"{{{encode_json(first_key)}:"


def _get_related_prefix(entry: Entry) -> str:
    return _format_object_prefix(next(iter(entry.related))) if entry.related else ""


def get_type_key(entry: Entry) -> tuple[Any, ...]:
    """Return a value that is equal for two entries only if they have the same type."""
    return (
        entry.kind,
        entry.event if entry.code == "applied" else "",
        entry.code,
        entry.origin,
        entry.source,
        entry.before,
        entry.after,
        entry.rules,
        _get_related_prefix(entry),
        entry.chart_version,
    )


def get_type_values(entry: Entry) -> dict[str, Any]:
    """Return the columns of the row of `ENTRY_TYPES` for `entry`."""
    return {
        "kind": entry.kind,
        "event": entry.event if entry.accepted else "",
        "code": entry.code,
        "origin": entry.origin,
        "source": entry.source,
        "before": encode_names(entry.before),
        "after": encode_names(entry.after),
        "rules": encode_names(entry.rules),
        "related_prefix": _get_related_prefix(entry),
        "chart_version": entry.chart_version,
    }


def abbreviate_entry_id(entry_id: str, ref: str) -> str:
    """Return only the `seq` of an entry of the object `ref`, and any other id in full."""
    entry_ref, _, seq = entry_id.rpartition("#")
    return seq if entry_ref == ref else entry_id


def expand_entry_id(stored_id: str, ref: str) -> str:
    return stored_id if "/" in stored_id else f"{ref}#{stored_id}"


def build_entry_row(namespace: str, entry: Entry, position: int, at: int, type_id: int) -> EntryRow:
    """Return the row of `entry`, whose time in microseconds is `at`."""
    root, cause, related = entry.root, entry.cause, None
    if entry.related is not None:
        related = encode_json(entry.related).removeprefix(_get_related_prefix(entry))
    if cause:
        cause = "" if cause == root else abbreviate_entry_id(cause, entry.ref)
    return EntryRow(
        position=position,
        namespace=namespace,
        ref=entry.ref,
        seq=entry.seq,
        at=at,
        type_id=type_id,
        actor=entry.actor,
        rejected_event=None if entry.code == "applied" else entry.event,
        event_id=entry.event_id,
        holds_event_id=entry.event_id is not None and entry.deduplication_id is not None,
        root=root and abbreviate_entry_id(root, entry.ref),
        cause=cause,
        related=related,
        effects=encode_json(entry.effects) if entry.effects else None,
        removed=encode_json(entry.removed) if entry.removed else None,
        erased=entry.erased,
        reason=entry.reason,
        data=None if entry.data is None else encode_json(entry.data),
        changes=None if entry.changes is None else encode_json(entry.changes),
    )


def parse_entry_row(values: tuple[Any, ...]) -> Entry:
    """Return the entry in a `JoinedEntryRow`. An unreadable one has the code `damaged`."""
    row = JoinedEntryRow(*values)
    event = row.event if row.rejected_event is None else row.rejected_event
    root = row.root and expand_entry_id(row.root, row.ref)
    cause = root if row.cause == "" else row.cause and expand_entry_id(row.cause, row.ref)
    try:
        related = row.related and decode_text_mapping(row.related_prefix + row.related)
        return Entry(
            ref=row.ref,
            seq=row.seq,
            at=from_microseconds(row.at),
            kind=row.kind,
            event=event,
            code=row.code,
            actor=row.actor,
            before=decode_names(row.before),
            after=decode_names(row.after),
            chart_version=row.chart_version,
            data=freeze_value(decode_mapping(row.data)) if row.data else None,
            changes=freeze_value(decode_mapping(row.changes)) if row.changes else None,
            rules=decode_names(row.rules),
            reason=row.reason,
            origin=row.origin,
            event_id=row.event_id,
            cause=cause,
            root=root,
            related=freeze_value(related) if row.related else None,
            effects=decode_names(row.effects) if row.effects else (),
            removed=decode_names(row.removed) if row.removed else (),
            erased=bool(row.erased),
        )
    except DECODING_ERRORS as error:
        return Entry(
            ref=row.ref,
            seq=row.seq,
            at=decode_or_default(from_microseconds, row.at, UNKNOWN_TIME),
            kind=row.kind or "transition",  # the type's columns are NULL if its row is missing
            event=event or "",
            code="damaged",
            actor=row.actor,
            before=decode_or_default(decode_names, row.before, ()),
            after=decode_or_default(decode_names, row.after, ()),
            chart_version=row.chart_version or 0,
            reason=describe_damage(error),
            origin=row.origin or "outside",
            event_id=row.event_id,
            cause=cause,
            root=root,
        )
