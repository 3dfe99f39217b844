"""The rows of objects and effects, and their conversion to and from the engine's records.

An unreadable row never raises, because it would stop every page and worker that reads it. It
becomes a record that says so, and that nothing acts on.
"""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.json import Decoder

from phaseline.machines import Effect, Receipt
from phaseline.machines.engine import (
    Definition,
    ScheduledTimer,
    SerializedSnapshot,
    freeze_value,
    parse_effect_id,
)

from .column_types import format_timestamp, parse_timestamp

DECODING_ERRORS = (ValueError, TypeError, OverflowError, RecursionError, msgspec.MsgspecError)
DAMAGED_STATE: tuple[str, ...] = ("?",)  # no chart has it, so an object in it is halted

_encode_json = msgspec.json.Encoder().encode
decode_names = lru_cache(4096)(Decoder(tuple[str, ...]).decode)
decode_mapping = Decoder(dict[str, Any]).decode
decode_text_mapping = Decoder(dict[str, str]).decode
_decode_timers = Decoder(tuple[ScheduledTimer, ...]).decode
_decode_effect_queues = Decoder(dict[str, tuple[int, int]]).decode
_decode_pairs = Decoder(tuple[tuple[str, str], ...]).decode
_decode_history = Decoder(dict[str, tuple[str, ...]]).decode
_decode_options = Decoder(dict[str, str | None]).decode
_decode_receipt = Decoder(Receipt).decode


class ObjectRow(Struct, gc=False):
    """A row of `OBJECTS`. Like every row type, it has its fields in the order of the columns."""

    namespace: str
    chart: str
    id: str
    shape: str
    state: str
    due: str | None
    seq: int
    chart_version: int
    timers: str | None
    lanes: str | None
    keys: str | None
    halted: str | None
    halted_at: int
    erased: bool
    data: str
    history: str | None
    invocations: str | None


class KeyRow(Struct, gc=False):
    namespace: str
    chart: str
    name: str
    value: str
    id: str


class EffectRow(Struct, gc=False):
    namespace: str
    owner: str
    name: str
    number: int
    id: str
    cause: str
    status: Any
    due: str | None
    attempts: int
    reason: str
    receipt: str | None
    data: str
    emitted_at: int
    emitted_seq: int
    emission_index: int
    trace_parent: str | None


class DefinitionRow(Struct, gc=False):
    """A row of `DEFINITIONS`, without its `id`."""

    namespace: str
    chart: str
    fingerprint: str
    introduced_at: int
    options: str
    timers: str


def encode_json(value: Any) -> str:
    return _encode_json(value).decode()


encode_names = lru_cache(4096)(encode_json)  # for the tuples of states, which repeat


def decode_or_default[T](decode: Callable[[Any], T], value: Any, default: T) -> T:
    try:
        return decode(value)
    except DECODING_ERRORS:
        return default


def describe_damage(error: Exception) -> str:
    return f"its stored row is damaged: {error}."


def parse_due(value: Any) -> datetime | None:
    """Return the time in a `due` column, or None if it is empty or unreadable."""
    return decode_or_default(parse_timestamp, value, None)


def build_object_row(namespace: str, snapshot: SerializedSnapshot) -> ObjectRow:
    chart, _, object_id = snapshot.ref.partition("/")
    timers = snapshot.timers
    return ObjectRow(
        namespace=namespace,
        chart=chart,
        id=object_id,
        shape=snapshot.fingerprint,
        state=encode_names(snapshot.state),
        due=format_timestamp(timers[0].due) if timers and not snapshot.halted else None,
        seq=snapshot.seq,
        chart_version=snapshot.chart_version,
        timers=encode_json(timers) if timers else None,
        lanes=encode_json(snapshot.effect_queues) if snapshot.effect_queues else None,
        keys=encode_json(snapshot.keys) if snapshot.keys else None,
        halted=snapshot.halted,
        halted_at=snapshot.halted_at,
        erased=snapshot.erased,
        data=snapshot.data,
        history=encode_json(snapshot.history) if snapshot.history else None,
        invocations=encode_json(snapshot.invocations) if snapshot.invocations else None,
    )


def parse_object_row(row: ObjectRow) -> SerializedSnapshot:
    """Return the snapshot in `row`. Raises one of `DECODING_ERRORS` if the row is damaged."""
    has_integers = type(row.seq) is type(row.chart_version) is type(row.halted_at) is int
    if not has_integers or type(row.data) is not str:
        raise TypeError("a column has a value of the wrong type")
    timers = _decode_timers(row.timers) if row.timers else ()
    stored_due = parse_timestamp(row.due) if row.due else None
    if not row.halted and stored_due != (timers[0].due if timers else None):
        raise ValueError("`due` is not the time of its next timer")
    return SerializedSnapshot(
        ref=f"{row.chart}/{row.id}",
        state=decode_names(row.state),
        data=row.data,
        chart_version=row.chart_version,
        fingerprint=row.shape,
        seq=row.seq,
        timers=timers,
        effect_queues=_decode_effect_queues(row.lanes) if row.lanes else None,
        keys=_decode_pairs(row.keys) if row.keys else (),
        halted=row.halted,
        halted_at=row.halted_at,
        erased=bool(row.erased),
        history=_decode_history(row.history) if row.history else None,
        invocations=decode_text_mapping(row.invocations) if row.invocations else None,
    )


def parse_damaged_object_row(row: ObjectRow, seq: int, error: Exception) -> SerializedSnapshot:
    """Return what can be read of `row`, halted, with the `seq` of the object's last entry."""
    return SerializedSnapshot(
        ref=f"{row.chart}/{row.id}",
        state=DAMAGED_STATE,
        data=str(row.data),
        chart_version=decode_or_default(int, row.chart_version, 0),
        fingerprint=row.shape,
        seq=seq,
        effect_queues=decode_or_default(_decode_effect_queues, row.lanes, None),
        keys=decode_or_default(_decode_pairs, row.keys, ()),
        halted=row.halted or describe_damage(error),
        halted_at=decode_or_default(int, row.halted_at, 0),
        erased=bool(row.erased),
    )


def build_effect_row(namespace: str, effect: Effect) -> EffectRow:
    emitted_at, emitted_seq, emission_index = effect.emission_order
    return EffectRow(
        namespace=namespace,
        owner=effect.owner,
        name=effect.name,
        number=effect.number,
        id=effect.id,
        cause=effect.cause,
        status=effect.status,
        due=format_timestamp(effect.due) if effect.due else None,
        attempts=effect.attempts,
        reason=effect.reason,
        receipt=encode_json(effect.receipt) if effect.receipt else None,
        data=encode_json(effect.data),
        emitted_at=emitted_at,
        emitted_seq=emitted_seq,
        emission_index=emission_index,
        trace_parent=effect.trace_parent,
    )


def parse_effect_row(values: tuple[Any, ...]) -> Effect:
    """Return the effect in a row of `EFFECTS`. A damaged one is UNKNOWN, so it is never sent."""
    row = EffectRow(*values)
    try:
        return Effect(
            id=row.id,
            name=row.name,
            data=freeze_value(decode_mapping(row.data)),
            owner=row.owner,
            number=row.number,
            cause=row.cause,
            status=row.status,
            due=parse_timestamp(row.due) if row.due else None,
            attempts=int(row.attempts),
            reason=row.reason,
            receipt=_parse_receipt(row.receipt) if row.receipt else None,
            emission_order=(int(row.emitted_at), int(row.emitted_seq), int(row.emission_index)),
            trace_parent=row.trace_parent,
        )
    except DECODING_ERRORS as error:
        return Effect(
            id=row.id,
            name=row.name,
            data=freeze_value({}),
            owner=row.owner,
            number=row.number,
            cause=row.cause,
            status="unknown",
            reason=describe_damage(error),
        )


def _parse_receipt(text: str) -> Receipt:
    receipt = _decode_receipt(text)
    return msgspec.structs.replace(receipt, data=freeze_value(receipt.data))


def get_effect_key(effect_id: str) -> dict[str, Any]:
    """Return the columns by which the effect with the id `effect_id` is stored."""
    return dict(zip(("owner", "name", "number"), parse_effect_id(effect_id), strict=True))


def build_definition_row(namespace: str, definition: Definition) -> DefinitionRow:
    return DefinitionRow(
        namespace=namespace,
        chart=definition.chart,
        fingerprint=definition.fingerprint,
        introduced_at=definition.introduced_at,
        options=encode_json(definition.options),
        timers=encode_json(definition.timers),
    )


def parse_definition_row(values: tuple[Any, ...]) -> Definition:
    """Return the definition in a `DefinitionRow`. Raises one of `DECODING_ERRORS`."""
    row = DefinitionRow(*values)
    return Definition(
        chart=row.chart,
        fingerprint=row.fingerprint,
        introduced_at=int(row.introduced_at),
        options=_decode_options(row.options),
        timers=_decode_pairs(row.timers),
    )
