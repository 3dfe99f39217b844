"""Compares two values of a field."""

from collections import Counter
from contextlib import suppress
from datetime import datetime
from enum import StrEnum

from ..field_specs import FieldSpec, Scalar, Value
from ..languages import normalize_text
from .contacts import normalize_phone_number
from .context import ValueContext


class Comparison(StrEnum):
    """How two values differ. A change of case is stored, but is never a key change."""

    SAME = "SAME"
    CASE_ONLY = "CASE_ONLY"
    DIFFERENT = "DIFFERENT"


def compare_values(
    spec: FieldSpec, left: Value | None, right: Value | None, context: ValueContext
) -> Comparison:
    """Compare two stored values of the field `spec`. None stands for no value.

    Spacing, character width, the spelling of a phone number and the order of a list are ignored.
    """
    if left is None or right is None:
        return Comparison.SAME if left is right else Comparison.DIFFERENT
    if left == right and type(left) is type(right):
        return Comparison.SAME
    left_keys, right_keys = _list_keys(spec, left, context), _list_keys(spec, right, context)
    if Counter(left_keys) == Counter(right_keys):
        return Comparison.SAME
    if Counter(map(_lowercase_key, left_keys)) == Counter(map(_lowercase_key, right_keys)):
        return Comparison.CASE_ONLY
    return Comparison.DIFFERENT


def get_comparison_key(spec: FieldSpec, value: Scalar, context: ValueContext) -> object:
    """Return a hashable key that is equal for all spellings of `value`."""
    if type(value) in (int, float) and spec.type in ("number", "integer"):
        return value
    text = normalize_text(value)
    if spec.type == "phone":
        return normalize_phone_number(text, context.phone_region) or text
    if spec.type == "datetime":
        with suppress(ValueError):  # the value was stored while the field had another type
            return datetime.fromisoformat(text)
    return text


def _list_keys(spec: FieldSpec, value: Value, context: ValueContext) -> list[object]:
    items = value if isinstance(value, list | tuple) else [value]
    return [get_comparison_key(spec, item, context) for item in items]


def _lowercase_key(key: object) -> object:
    # `casefold` would equate different words, such as Maße and Masse.
    return key.lower() if isinstance(key, str) else key
