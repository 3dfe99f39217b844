"""Converts a snapshot to its stored form, and back under a chart that may have changed."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace
from pydantic import ValidationError

from .chart import Chart
from .configuration import Configuration
from .credentials import sanitize_text
from .data_codec import get_codec
from .data_validation import build_erased_data, serialize_data, serialize_stored_data
from .declarations import Old
from .errors import Outdated, WrongDefinition, format_validation_error
from .fingerprint import parse_fingerprint
from .records import SerializedSnapshot, Snapshot
from .values import EMPTY, encode_json, freeze_value


def serialize_snapshot(snapshot: Snapshot) -> SerializedSnapshot:
    if snapshot.raw_record is not None:  # what could not be read stays as it was found
        return replace(
            snapshot.raw_record,
            seq=snapshot.seq,
            effect_queues=snapshot.effect_queues,
            halted=snapshot.halted,
            halted_at=snapshot.halted_at,
        )
    return SerializedSnapshot(
        ref=snapshot.ref,
        state=snapshot.state.names,
        data=encode_json(serialize_stored_data(snapshot.data)).decode(),
        chart_version=snapshot.chart.version,
        fingerprint=snapshot.chart.fingerprint,
        seq=snapshot.seq,
        timers=snapshot.timers,
        effect_queues=snapshot.effect_queues,
        keys=snapshot.keys,
        halted=snapshot.halted,
        halted_at=snapshot.halted_at,
        erased=snapshot.erased,
        history=snapshot.history,
        invocations=snapshot.invocations,
    )


def _build_snapshot(
    chart: Chart[Any], record: SerializedSnapshot, state: Configuration, data: Any, is_current: bool
) -> Snapshot:
    return Snapshot(
        ref=record.ref,
        chart=chart,
        state=state,
        data=data,
        seq=record.seq,
        timers=record.timers,
        effect_queues=record.effect_queues,
        keys=record.keys,
        history=record.history,
        invocations=record.invocations,
        halted=record.halted,
        halted_at=record.halted_at,
        erased=record.erased,
        raw_record=None if is_current else record,
    )


def build_opaque_snapshot(chart: Chart[Any], record: SerializedSnapshot) -> Snapshot:
    """Return a snapshot that keeps `record` as it is, and to which no event can be applied."""
    state = Configuration(chart.tree, (), record.state or ("?",))
    return _build_snapshot(chart, record, state, EMPTY, is_current=False)


def deserialize_snapshot(
    chart: Chart[Any], record: SerializedSnapshot, written_at: datetime | None = None
) -> Snapshot:
    """Return the snapshot of `record`: halted if damaged, upgraded if its chart has changed.

    `written_at` is passed to the chart's `upgrade`.
    Raises `Outdated` if it is of a newer chart, or of another that it cannot be upgraded from.
    """
    if not record.state and record.data == "{}":  # only a creation was rejected
        return _build_snapshot(chart, record, chart.empty_configuration, EMPTY, is_current=True)
    if record.chart_version != chart.version or record.fingerprint != chart.fingerprint:
        return _convert_record(chart, record, written_at)
    try:
        state, data = _load_content(chart, record.state, record.data, record.erased)
        if state.names != record.state:
            raise ValueError(f"the chart does not allow the state {', '.join(record.state)}")
    except ValueError as error:
        cause = record.halted or sanitize_text(f"its stored row is damaged: {error}.")
        return replace(build_opaque_snapshot(chart, record), halted=cause)
    return _build_snapshot(chart, record, state, data, is_current=True)


def _convert_record(
    chart: Chart[Any], record: SerializedSnapshot, written_at: datetime | None
) -> Snapshot:
    if record.state == ("?",):  # the row itself was unreadable
        return build_opaque_snapshot(chart, record)
    fingerprint = parse_fingerprint(record.fingerprint)
    revision = fingerprint.revision if fingerprint else 1
    if record.chart_version > chart.version:
        raise WrongDefinition(
            f"{record.ref} was stored by version {record.chart_version} of its chart, and this is "
            f"version {chart.version}. Use the newer chart."
        )
    if revision > chart.revision:
        raise WrongDefinition(
            f"{record.ref} was stored by revision {revision} of its chart, and this is revision "
            f"{chart.revision}. Upgrade the package that supplies the chart."
        )
    is_schema_0001 = fingerprint is not None and not fingerprint.has_revision
    record_data = _decode_schema_0001_data(chart, record) if is_schema_0001 else record.data
    cause: Exception = ValueError("it has not been upgraded")
    if not chart.upgrade or (record.chart_version == chart.version and chart.revision == 1):
        try:
            state, data = _load_content(chart, record.state, record_data, record.erased, True)
            is_current = is_schema_0001 and _is_same_definition(chart, record, state, data)
            return _build_snapshot(chart, record, state, data, is_current)
        except ValueError as error:
            cause = error
    state, data = _run_upgrade(
        chart, replace(record, data=record_data), revision, written_at, cause
    )
    return _build_snapshot(chart, record, state, data, is_current=False)


def _decode_schema_0001_data(chart: Chart[Any], record: SerializedSnapshot) -> str:
    """Return a record's data in today's form. Schema 0001 stored the serializers' output."""
    if chart.model and not record.erased and get_codec(chart.model).has_custom_serializers:
        with suppress(ValidationError):
            data = chart.model.model_validate_json(record.data, by_name=True)
            return get_codec(chart.model).dump_json(data)
    return record.data


def _is_same_definition(
    chart: Chart[Any], record: SerializedSnapshot, state: Configuration, data: Any
) -> bool:
    """Return whether a schema 0001 record needs no upgrade.

    Its digest covered names and docstrings, so a different digest may mean only a rename.
    """
    stored = parse_fingerprint(record.fingerprint)
    if not stored or (stored.version, stored.revision) != (chart.version, chart.revision):
        return False
    if (state.names, set(stored.indexes)) != (record.state, set(chart.indexes)):
        return False
    if not record.erased and serialize_data(data) != msgspec.json.decode(record.data):
        return False
    declared = {(node.id, timer.event) for node in state.nodes for timer in node.state.timers}
    running = {(timer.state, timer.event) for timer in record.timers}
    if record.erased or state.final or declared == running:
        return True
    return stored.digest == chart.schema_0001_digest


def _load_content(
    chart: Chart[Any],
    names: Sequence[str],
    text: str,
    erased: bool,
    check_constraints: bool = False,
) -> tuple[Configuration, Any]:
    """Return the states and data under `chart`. Raises `ValueError` if they do not fit it."""
    state, model = chart.configuration(names), chart.model
    if state is None:
        raise ValueError(f"the chart does not allow the state {', '.join(names) or 'of nothing'}")
    try:
        if model is not None and not erased:
            return state, get_codec(model).load_json(text, check_constraints)
        values = msgspec.json.decode(text, type=dict[str, Any])
    except ValidationError as error:
        raise ValueError(format_validation_error(error)) from None
    except msgspec.DecodeError as error:
        raise ValueError(f"its data is not a JSON object ({error})") from None
    if model is None:
        return state, freeze_value(values)
    retained = {name: value for name, value in values.items() if name in chart.kept}
    loaded = get_codec(model).load_fields(retained).__dict__
    return state, build_erased_data(
        model, {name: loaded[name] for name in retained if name in loaded}
    )


def _run_upgrade(
    chart: Chart[Any],
    record: SerializedSnapshot,
    revision: int,
    written_at: datetime | None,
    cause: Exception,
) -> tuple[Configuration, Any]:
    advice = (
        "Open it with the chart or form that stored it. Or raise the `version`, and give the chart "
        "an `upgrade`, or the form a `renamed`."
    )
    if chart.upgrade:
        try:
            data = msgspec.json.decode(record.data)
            old = Old(
                record.chart_version, list(record.state), data, record.erased, revision, written_at
            )
            new = chart.upgrade(old)
            text = encode_json(new.data).decode()
            return _load_content(chart, new.states, text, record.erased, check_constraints=True)
        except Exception as error:
            cause = error
            if chart.revision == 1:
                advice = "The chart's `upgrade` has to handle it."
        if record.erased:  # the function has most likely looked for content that is gone
            advice += " It has been erased: where `old.erased` is true, rewrite only the states."
            with suppress(ValueError):
                return _load_content(chart, record.state, record.data, erased=True)
    raise Outdated(
        sanitize_text(
            f"{record.ref} was stored under another definition of {chart.name} and does not fit "
            f"this one: {str(cause).rstrip('.')}. Nothing was changed. {advice}"
        )
    ) from cause
