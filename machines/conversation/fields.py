"""The statuses and values of a requirement's fields, and how a turn changes them."""

from collections.abc import Collection, Mapping
from datetime import datetime
from enum import StrEnum

from ..engine import Data
from .field_specs import Channel, FieldSpec, Value, Values
from .form import Form
from .values import Comparison, InvalidValue

type Permissions = Mapping[Channel, str]


class Status(StrEnum):
    """The status of a field. Only a VALID value passes the gate or is submitted."""

    UNKNOWN = "UNKNOWN"
    VALID = "VALID"
    STALE = "STALE"
    WITHDRAWN = "WITHDRAWN"
    REFUSED = "REFUSED"


class Field(Data):
    """The current state of a field. Only a VALID or STALE field has a value."""

    status: Status = Status.UNKNOWN
    value: Value | None = None


type Fields = Mapping[str, Field]

UNKNOWN = Field()
WITHDRAWN = Field(status=Status.WITHDRAWN)
REFUSED = Field(status=Status.REFUSED)


def revalidate_field(form: Form, name: str, value: Value) -> Field:
    """Return the field for a `value` that another form accepted: VALID if `form` does too."""
    try:
        return Field(status=Status.VALID, value=form.parse_value(name, value))
    except InvalidValue:
        return Field(status=Status.STALE, value=value)


def get_valid_values(fields: Fields) -> dict[str, Value]:
    """Return the VALID values by field name."""
    return {
        name: field.value
        for name, field in fields.items()
        if field.status == "VALID" and field.value is not None
    }


def get_effective_values(form: Form, fields: Fields) -> dict[str, Value]:
    """Return the VALID values, and the default of each field that has no value.

    A STALE field does not fall back to its default, which would override the user's own value.
    """
    values = {}
    for name, spec in form.fields.items():
        field = fields.get(name, UNKNOWN)
        value = spec.default if field.value is None else field.value
        if value is not None and field.status != "STALE":
            values[name] = value
    return values


def find_changed_fields(form: Form, old: Values, new: Values) -> list[str]:
    """Return the fields that differ between `old` and `new`, even in case only, in form order."""
    if old == new:
        return []
    return [
        name
        for name in form.fields
        if form.compare_values(name, old.get(name), new.get(name)) is not Comparison.SAME
    ]


def is_key_change(form: Form, name: str, old: Value | None, new: Value | None) -> bool:
    """Return whether `name` is a key field, and `new` differs from `old` by more than case."""
    is_key_field = form.fields[name].change == "key"
    return is_key_field and form.compare_values(name, old, new) is Comparison.DIFFERENT


def has_key_change(form: Form, old: Values, new: Values) -> bool:
    """Return whether any difference between `old` and `new` is a key change."""
    return bool(_find_key_changes(form, old, new))


def apply_minor_changes(form: Form, submitted: Values, current: Values) -> dict[str, Value]:
    """Return `submitted` with the minor changes in `current`, unless they follow a key change."""
    key_changes = _find_key_changes(form, submitted, current)
    retained = {*key_changes, *(other for name in key_changes for other in form.dependents[name])}
    sources = {name: submitted if name in retained else current for name in form.fields}
    return {name: source[name] for name, source in sources.items() if name in source}


def find_missing_groups(form: Form, values: Values) -> list[tuple[str, ...]]:
    """Return the groups that are required now, and of which no field is in `values`."""
    return [group for group in form.get_required_groups(values) if values.keys().isdisjoint(group)]


def find_wanted_fields(form: Form, fields: Fields, permissions: Permissions) -> list[str]:
    """Return the fields that are still required and may be asked for, in form order."""
    missing_groups = find_missing_groups(form, get_effective_values(form, fields))
    missing_names = {name for group in missing_groups for name in group}
    return [
        name
        for name, spec in form.fields.items()
        if name in missing_names and _may_ask(spec, fields.get(name, UNKNOWN), permissions)
    ]


def merge_fields(
    form: Form,
    fields: Fields,
    provided: Values,
    refused: Collection[str],
    retracted: Collection[str],
) -> dict[str, Field]:
    """Return the fields that a turn changes, including the dependents that become STALE.

    Args:
        form: The requirement's form.
        fields: The fields before the turn.
        provided: Parsed values. One overrides a refusal or retraction of the same field.
        refused: The fields that the user declines to give.
        retracted: The fields whose values the user takes back.
    """
    changes = {name: WITHDRAWN for name in retracted if fields[name].value is not None}
    changes |= {name: REFUSED for name in refused if fields[name].status != "REFUSED"}
    for name, value in provided.items():
        changes.pop(name, None)
        is_same = form.compare_values(name, fields[name].value, value) is Comparison.SAME
        if fields[name].status != "VALID" or not is_same:
            changes[name] = Field(status=Status.VALID, value=value)
    for name, new_field in list(changes.items()):
        default = form.fields[name].default
        old_value = default if fields[name].value is None else fields[name].value
        new_value = default if new_field.value is None else new_field.value
        comparison = form.compare_values(name, old_value, new_value)
        if old_value is None or comparison is not Comparison.DIFFERENT:
            continue
        for dependent in form.dependents[name]:
            is_updated = dependent in provided or dependent in changes
            if not is_updated and fields[dependent].status == "VALID":
                changes[dependent] = Field(status=Status.STALE, value=fields[dependent].value)
    return changes


def find_inapplicable_fields(
    form: Form, fields: Fields, changes: Fields, provided: Collection[str]
) -> dict[str, Field]:
    """Return, as STALE, each VALID field whose `required_if` turns false with `changes`.

    A field in `provided` was volunteered in the same turn, and stays VALID.
    """
    conditional = [n for n, spec in form.fields.items() if spec.required_if and n not in provided]
    if not (changes and conditional):
        return {}
    required_before = form.get_required_groups(get_effective_values(form, fields))
    stale: dict[str, Field] = {}
    while True:  # a field that turns STALE can be the condition of another
        current = {**fields, **changes, **stale}
        required_now = form.get_required_groups(get_effective_values(form, current))
        names = [
            name
            for name in conditional
            if current[name].status == "VALID"
            and (name,) in required_before
            and (name,) not in required_now
        ]
        if not names:
            return stale
        stale |= {name: Field(status=Status.STALE, value=current[name].value) for name in names}


def is_outside_limits(form: Form, name: str, value: Value, now: datetime) -> bool:
    """Return whether the stored `value` misses a relative `min` or `max` at the time `now`."""
    spec = form.fields[name]
    if spec.type not in ("date", "time", "datetime") or (spec.min is None and spec.max is None):
        return False
    try:
        form.parse_value(name, value, now)
    except InvalidValue as error:
        return error.code in ("min", "max")
    return False


def _find_key_changes(form: Form, old: Values, new: Values) -> list[str]:
    changed_names = find_changed_fields(form, old, new)
    return [
        name for name in changed_names if is_key_change(form, name, old.get(name), new.get(name))
    ]


def _may_ask(spec: FieldSpec, field: Field, permissions: Permissions) -> bool:
    is_denied = spec.channels and all(permissions.get(name) == "DENIED" for name in spec.channels)
    return field.status != "REFUSED" and not is_denied
