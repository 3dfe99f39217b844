"""Validates, updates and compares payloads and data, whether or not they have a model."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ValidationError

from .data_codec import get_codec
from .errors import format_validation_error
from .outcomes import Refuse
from .values import (
    EMPTY,
    SCALARS,
    FrozenDict,
    Json,
    encode_json,
    freeze_value,
    to_frozen_json,
)

# Marks a payload that was sent as a model instance, whose validators must not run a second time.
VALIDATED_KEY = "$validated"

_MISSING = sentinel("_MISSING")


def validate_payload(model: Any, data: Json | None, now: datetime | None = None) -> Any:
    """Return an event's `data` as its payload type: a model, `dict`, or None for no data.

    `now` is the event's time. Raises `Refuse` with the cause.
    """
    if model is dict:
        return data or EMPTY
    if model is None:
        if data:
            raise Refuse(f"it takes no data, but was given {', '.join(list(data)[:5])}.")
        return EMPTY
    try:
        if data and VALIDATED_KEY in data:
            values = {key: value for key, value in data.items() if key != VALIDATED_KEY}
            return get_codec(model).load_json(encode_json(values), check_constraints=True)
        return get_codec(model).validate_input(data or {}, now)
    except ValidationError as error:
        text = format_validation_error(error, model.model_fields)
        raise Refuse(text if text.endswith("?") else f"{text}.") from None


def serialize_payload(payload: BaseModel) -> Json:
    """Return a model instance as the JSON values from which `validate_payload` rebuilds it."""
    codec = get_codec(type(payload))
    values = codec.dump_values(payload)
    if not codec.has_user_functions:
        return values
    with suppress(ValidationError):
        if codec.dump_values(codec.validate_input(values, None)) == values:
            return values
    return values | {VALIDATED_KEY: True}


def update_data(model: Any, data: Any, changes: Mapping[str, Any], now: datetime | None) -> Any:
    """Return read-only `data` with `changes`. Raises `ValidationError`."""
    if model is None:
        return FrozenDict({**data, **to_frozen_json(changes)})
    return get_codec(model).apply_changes(data, changes, now)


def serialize_data(data: Any) -> dict[str, Any]:
    """Return an object's data as JSON values."""
    return data if isinstance(data, dict) else get_codec(type(data)).dump_values(data)


def serialize_stored_data(data: Any) -> dict[str, Any]:
    """Return an object's data as its row and its trail hold it."""
    return data if isinstance(data, dict) else get_codec(type(data)).dump_stored_values(data)


def get_data_values(data: Any) -> Mapping[str, Any]:
    """Return an object's data by field name, without converting the values."""
    return data if isinstance(data, dict) else get_codec(type(data)).get_values(data)


def diff_data(before: Any, after: Any) -> Json | None:
    """Return the new JSON value of each field that changed, or None if none did."""
    codec = None if type(after) is FrozenDict else get_codec(type(after))
    if codec is None:
        old_values, new_values = before, after
    else:
        old_values, new_values = before.__dict__, after.__dict__
        if codec.allows_extra or len(new_values) != len(codec.field_names):
            old_values, new_values = codec.get_values(before), codec.get_values(after)
    changes, has_containers, is_json = {}, False, True
    for name, value in new_values.items():
        old_value = old_values.get(name, _MISSING)
        if old_value is value:
            continue
        value_type = type(value)
        is_scalar = value_type in SCALARS
        if (
            old_value != value
            or type(old_value) is not value_type
            or not (is_scalar or _encode_field(before, name) == _encode_field(after, name))
        ):
            changes[name] = value
            has_containers = has_containers or not is_scalar
            is_json = is_json and (value_type is bool or (value_type is int and abs(value) < 2**63))
    if not changes:
        return None
    if is_json or codec is None:  # a free mapping holds JSON already
        return FrozenDict(changes)
    if has_containers:
        changes = codec.dump_stored_values(after, set(changes))
    frozen_changes: Json = to_frozen_json(changes)
    return frozen_changes


def _encode_field(data: Any, name: str) -> bytes:
    """Equal values can differ in JSON, as `Decimal("1.10")` and `Decimal("1.1")` do."""
    if isinstance(data, dict):
        return encode_json(data[name])
    return encode_json(get_codec(type(data)).dump_values(data, {name}))


def build_erased_data(model: Any, retained_values: Mapping[str, Any]) -> Any:
    """Return an erased object's data: `retained_values`, and defaults or None for the rest."""
    if model is None:
        return FrozenDict(retained_values)
    required = {name: None for name, field in model.model_fields.items() if field.is_required()}
    return freeze_value(model.model_construct(**{**required, **retained_values}))
