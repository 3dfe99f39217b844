"""Parses a raw value by its field's type, and checks it against the field's limits."""

import re
from dataclasses import replace
from datetime import UTC, date, datetime, time
from functools import lru_cache
from math import isfinite
from typing import Any

from pydantic_core import SchemaValidator, core_schema

from ...engine import REMOVED
from ..field_specs import FieldSpec, Scalar, Value, format_boolean
from ..languages import normalize_text
from .comparison import get_comparison_key
from .contacts import normalize_email_address, normalize_phone_number
from .context import Direction, ValueContext
from .dates import read_dates
from .errors import InvalidValue
from .numbers import read_numbers
from .times import read_datetimes, read_times

MAX_ITEMS = 100  # in the value of a `multiple` field
MAX_TYPED_LENGTH = 100  # characters in a number, date or time

LIST_SEPARATOR = re.compile(r" ?(?:[,;、] ?(?:and )?| and | & |和|以及|还有) ?")

_BOOLEAN_WORDS = {
    True: "true|yes|y|yeah|yep|yup|1|是|是的|对|对的|有|有的|要|需要|ja|oui|sí|si|sì|sim|はい",
    False: "false|no|n|nope|nah|0|否|不|不是|不是的|不对|没|没有|不要|不需要|不用"
    "|nein|nee|non|não|いいえ",
}

type Reading = Scalar | date | time  # a datetime is a date


def parse_value(spec: FieldSpec, raw: object, context: ValueContext) -> Value:
    """Return `raw` in the form in which the field `spec` stores it.

    Raises:
        InvalidValue: `raw` is not of the field's type, misses a limit, or is ambiguous.
    """
    items = list(raw) if isinstance(raw, list | tuple) else [raw]
    if not spec.multiple and len(items) > 1:
        raise InvalidValue("multiple")
    if not 0 < len(items) <= MAX_ITEMS:
        raise InvalidValue("type", spec.type)
    if not spec.multiple:
        return _parse_scalar(spec, items[0], context)
    if isinstance(raw, str) and spec.type != "text" and not find_readings(spec, raw, context):
        items = list(LIST_SEPARATOR.split(normalize_text(raw), MAX_ITEMS - 1))
    unique_values: dict[object, Scalar] = {}
    for item in items:
        value = _parse_scalar(spec, item, context)
        unique_values.setdefault(get_comparison_key(spec, value, context), value)
    return tuple(unique_values.values())


def find_readings(spec: FieldSpec, raw: object, context: ValueContext) -> list[Reading]:
    """Return each value of the field's type that the scalar `raw` can denote, ignoring limits.

    Raises:
        InvalidValue: `raw` is relative, and `context` has no time or no time zone.
    """
    if isinstance(raw, date | time):
        raw = raw.isoformat()
    if not isinstance(raw, str | int | float) or (isinstance(raw, float) and not isfinite(raw)):
        return []
    if spec.type in ("number", "integer") and not isinstance(raw, str | bool):
        return _filter_numbers(spec, [raw])
    typed_text = str(format_boolean(raw)).strip()
    text = normalize_text(typed_text)
    if text in ("", REMOVED):
        return []
    match spec.type:
        case "text":
            is_width_mismatch = spec.pattern and not matches_pattern(spec.pattern, typed_text)
            return [text if is_width_mismatch else typed_text]
        case "phone":
            return [typed_text] if normalize_phone_number(text, context.phone_region) else []
        case "email":
            return list(filter(None, [normalize_email_address(text)]))
        case "choice":
            labels = dict(spec.iterate_choice_labels())
            return [labels[text.casefold()]] if text.casefold() in labels else []
    if len(text) > MAX_TYPED_LENGTH:
        return []
    return _read_typed_text(spec, text.lower().rstrip(".。!"), context)


def resolve_limit(spec: FieldSpec, name: str, context: ValueContext) -> Any:
    """Return the field's limit `name` (min or max) as a comparable value, or None if it has none.

    A relative limit such as `today` is None too if `context` has no time.

    Raises:
        InvalidValue: The limit is not exactly one value of the field's type.
    """
    limit = getattr(spec, name)
    if limit is None:
        return None
    unlimited_spec = FieldSpec(change="key", type=spec.type)
    limit_context = get_file_context(spec, context)
    try:
        readings = find_readings(unlimited_spec, limit, limit_context)
        if not readings and spec.type == "datetime":  # a date stands for its first or last second
            clock = "00:00:00" if name == "min" else "23:59:59"
            readings = find_readings(unlimited_spec, f"{limit} {clock}", limit_context)
    except InvalidValue:
        if context.now is None:
            return None
        raise
    if len(readings) != 1:
        raise InvalidValue("ambiguous" if readings else "type", spec.type)
    return readings[0]


def get_file_context(spec: FieldSpec, context: ValueContext) -> ValueContext:
    """Return the context for a value in a file, where numbers always have a decimal point."""
    return replace(context, locale="en") if spec.type in ("number", "integer") else context


def matches_pattern(pattern: str, text: str) -> bool:
    """Return whether all of `text` matches `pattern`. Raises `SchemaError` for a bad pattern."""
    return _compile_pattern(pattern).isinstance_python(text)


def serialize_reading(reading: Reading) -> Scalar:
    """Return the stored form of `reading`: ISO 8601 text for a date or a time."""
    if isinstance(reading, time):
        return reading.isoformat("seconds" if reading.second else "minutes")
    return reading.isoformat() if isinstance(reading, date) else reading


@lru_cache(maxsize=256)
def _compile_pattern(pattern: str) -> SchemaValidator:
    # Unlike `re`, pydantic's Rust engine takes linear time on any text that a user sends.
    return SchemaValidator(core_schema.str_schema(pattern=f"^(?:{pattern})$"))


def _parse_scalar(spec: FieldSpec, raw: object, context: ValueContext) -> Scalar:
    readings = find_readings(spec, raw, context)
    if not readings:
        raise InvalidValue("choice") if spec.choices else InvalidValue("type", spec.type)
    if spec.pattern and not matches_pattern(spec.pattern, str(readings[0])):
        raise InvalidValue("pattern", spec.pattern)
    minimum, maximum = resolve_limit(spec, "min", context), resolve_limit(spec, "max", context)
    above_minimum = [item for item in readings if not is_before(item, minimum)]
    if not above_minimum:
        raise InvalidValue("min", serialize_reading(minimum))
    within_limits = [item for item in above_minimum if not is_before(maximum, item)]
    if not within_limits:
        raise InvalidValue("max", serialize_reading(maximum))
    # A limit settles am or pm. It does not show which of 15 and 1.5 the mistyped `1,5` means.
    candidates = readings if spec.type in ("number", "integer") else within_limits
    if len(candidates) > 1:
        raise InvalidValue("ambiguous", candidates=tuple(map(serialize_reading, candidates)))
    return serialize_reading(candidates[0])


def _read_typed_text(spec: FieldSpec, text: str, context: ValueContext) -> list[Reading]:
    match spec.type:
        case "boolean":
            return [value for value, words in _BOOLEAN_WORDS.items() if text in words.split("|")]
        case "number" | "integer":
            return _filter_numbers(spec, read_numbers(text, context))
        case "time":
            return [*read_times(text, context)]
    read_values = read_dates if spec.type == "date" else read_datetimes
    try:
        return [*read_values(text, replace(context, direction=_find_direction(spec, context)))]
    except OverflowError:  # within days of year 1 or year 9999
        return []


def _filter_numbers(spec: FieldSpec, numbers: list[int | float]) -> list[Reading]:
    if spec.type == "number":
        return [*numbers]
    are_integers = all(number % 1 == 0 and abs(number) < 2**63 for number in numbers)
    return [int(number) for number in numbers] if are_integers else []


def _find_direction(spec: FieldSpec, context: ValueContext) -> Direction | None:
    """Return whether the field's limits admit only past dates, only future dates, or both."""
    if context.now is None or (spec.min is None and spec.max is None):
        return None
    today = context.get_approximate_date().toordinal()
    minimum, maximum = resolve_limit(spec, "min", context), resolve_limit(spec, "max", context)
    if minimum is not None and minimum.toordinal() >= today:
        return "future"
    return "past" if maximum is not None and maximum.toordinal() <= today else None


def is_before(left: Any, right: Any) -> bool:
    """Return whether `left` precedes `right`. A missing limit is None, and precedes nothing."""
    if left is None or right is None:
        return False
    if isinstance(left, datetime):
        if left.tzinfo is None or right.tzinfo is None:
            return bool(left.replace(tzinfo=None) < right.replace(tzinfo=None))
        return bool(left.astimezone(UTC) < right.astimezone(UTC))
    return bool(left < right)
