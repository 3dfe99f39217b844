"""Parses the values of a turn, and sends them to the requirements that they are for."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import Field as ModelField

from ..engine import format_suggestion
from .draft import Draft, draft_action
from .field_specs import Value
from .fields import find_inapplicable_fields, merge_fields
from .form import Form
from .models import Notice
from .progress import Progress
from .routing import Targeted, address_requirement, get_target
from .values import InvalidValue


class FieldInput(Targeted):
    """The values of a turn as they were typed, and the fields that it refuses or retracts."""

    fields: dict[str, Any] = ModelField(default_factory=dict)
    refused: tuple[str, ...] = ()
    retracted: tuple[str, ...] = ()
    sent_at: datetime | None = None
    # Which other requirements get a shared value. Those that want it always get a refusal.
    sharing: Literal["all", "wanted", "none"] = "all"
    confirms: bool = False  # the turn also has `confirmed: true`

    @property
    def names(self) -> list[str]:
        """Every field that the turn mentions."""
        return list(dict.fromkeys([*self.fields, *self.refused, *self.retracted]))


@dataclass(slots=True)
class _ParsedInput:
    values: dict[str, Value]
    refused: list[str]
    retracted: list[str]


@draft_action
def distribute_fields(draft: Draft, part: FieldInput) -> None:
    apply_field_input(draft, part)


def apply_field_input(draft: Draft, part: FieldInput) -> None:
    """Send the values in `part` to the requirement meant, and the shared ones to the others."""
    target = _choose_target(draft, part)
    if draft.data.choosing_form or draft.is_unassigned(target):
        _store_early_values(draft, part, part.names)
        return
    if draft.data.early_values:
        part = _take_early_values(draft, part, target)
    names = part.names
    if not names:
        return
    address_requirement(draft, target.number)
    form = target.form
    others = [
        other
        for other in draft.requirements
        if other is not target and not (other.is_archived or draft.is_unassigned(other))
    ]
    if undeclared := [name for name in names if name not in form.fields]:
        _handle_undeclared_fields(draft, part, undeclared, form, others)

    parsed = _parse_input(draft, part, target, [n for n in names if n in form.fields], True)
    _send_changes(draft, part, target, parsed, _is_about_target(draft, part, target, parsed))
    shared_names = [name for name in names if name not in form.fields or form.fields[name].shared]
    for other in others:
        receivable = [name for name in shared_names if _receives_field(other, name, part, form)]
        if receivable:
            is_answered_here = any(name not in form.fields for name in receivable)
            parsed = _parse_input(draft, part, other, receivable, is_answered_here)
            _send_changes(draft, part, other, parsed, is_target=False)
    if part.confirms and draft.has_rejections and target.is_confirming:
        # The user confirmed the values with a correction that was not applied.
        draft.send_to_requirement(target.number, "values_rejected", {"fields": {}})
    live = draft.data.live
    if shared_names and live and not part.named:
        draft.update(latest=live[-1])  # a cancelled requirement has missed this change


def _choose_target(draft: Draft, part: FieldInput) -> Progress:
    """Return the focused requirement, unless only another live one declares the fields."""
    target = get_target(draft, part)
    if part.named or any(name in target.form.fields for name in part.names):
        return target
    for other in draft.requirements:
        if not other.is_archived and any(name in other.form.fields for name in part.names):
            return other
    return target


def _is_about_target(
    draft: Draft, part: FieldInput, target: Progress, parsed: _ParsedInput
) -> bool:
    """A change to shared values alone may be about any requirement: it resumes no shelved one."""
    if part.named or len(draft.data.live) == 1:
        return True
    specs = target.form.fields
    return any(not specs[name].shared or name in target.wanted for name in parsed.values)


def _receives_field(requirement: Progress, name: str, part: FieldInput, source: Form) -> bool:
    """Return whether `requirement` gets the field `name`, given for the form `source`."""
    spec = requirement.form.fields.get(name)
    if spec is None or not spec.shared:
        return False
    # A value that is looked up does not correct another requirement.
    is_query = source.kind == "lookup" and name in source.fields
    if is_query and requirement.request is not None:
        return False
    if part.sharing == "all" and not is_query:
        return True
    is_empty = requirement.data.get_field(name).value is None
    return is_empty and (part.sharing != "none" or name not in part.fields)


def _handle_undeclared_fields(
    draft: Draft, part: FieldInput, names: list[str], form: Form, others: list[Progress]
) -> None:
    """Keep a shared field that no live form declares yet, and reject any other."""
    for name in names:
        if name not in draft.assistant.shared_fields:
            _reject_unknown_field(draft, part, name, form.fields)
        elif not any(name in other.form.fields for other in others):
            _store_early_values(draft, part, [name])


def _reject_unknown_field(
    draft: Draft, part: FieldInput, name: str, valid_names: Iterable[str]
) -> None:
    if draft.can_reject:
        error = f"the form has no field {name!r}. {format_suggestion(name, valid_names)}"
        draft.reject_part("value_given", {"fields": {name: part.fields.get(name)}}, error)


def _store_early_values(draft: Draft, part: FieldInput, names: list[str]) -> None:
    """Keep values for a form that is not chosen yet. A relative date is resolved now."""
    forms = reversed(draft.assistant.forms.values())
    first_forms = {name: form for form in forms for name in form.fields}
    early_values = dict(draft.data.early_values)
    for name in names:
        form = first_forms.get(name)
        if form is None:
            _reject_unknown_field(draft, part, name, first_forms)
        elif name in part.fields:
            early_values[name] = _resolve_relative_value(form, name, part, draft.now)
        elif name in part.refused:
            early_values[name] = None
        else:
            early_values.pop(name, None)
    draft.update(early_values=early_values)


def _resolve_relative_value(form: Form, name: str, part: FieldInput, now: datetime) -> Any:
    raw_value = part.fields[name]
    if form.fields[name].type not in ("date", "datetime"):
        return raw_value
    try:
        return form.parse_value(name, raw_value, part.sent_at or now)
    except InvalidValue:
        return raw_value  # reported when a form takes it


def _take_early_values(draft: Draft, part: FieldInput, target: Progress) -> FieldInput:
    """Add to `part` the early values that `target` declares. The turn's own values win."""
    if "COLLECTING" not in target.state or target.state.final:
        return part
    early_values, declared, names = draft.data.early_values, target.form.fields, part.names
    taken = {n: value for n, value in early_values.items() if n in declared and n not in names}
    draft.update(early_values={n: v for n, v in early_values.items() if n not in declared})
    values = {name: value for name, value in taken.items() if value is not None}
    refused = (*part.refused, *(name for name in taken if name not in values))
    return part.model_copy(update={"fields": values | part.fields, "refused": refused})


def _parse_input(
    draft: Draft, part: FieldInput, requirement: Progress, names: list[str], report_errors: bool
) -> _ParsedInput:
    """Parse the fields `names` by the requirement's form, except those stated in a later turn."""
    if part.sent_at:
        stated_at = requirement.data.sent_at
        names = [name for name in names if stated_at.get(name, part.sent_at) <= part.sent_at]
    values = {}
    for name in names:
        if name not in part.fields:
            continue
        try:
            now = part.sent_at or draft.now
            values[name] = requirement.form.parse_value(name, part.fields[name], now)
        except InvalidValue as error:
            if report_errors and draft.can_reject:
                _reject_value(draft, requirement, name, part.fields[name], error)
    refused = [name for name in part.refused if name in names]
    return _ParsedInput(values, refused, [name for name in part.retracted if name in names])


def _reject_value(
    draft: Draft, requirement: Progress, name: str, raw_value: Any, error: InvalidValue
) -> None:
    draft.reject_part("value_given", {"fields": {name: raw_value}}, str(error))
    details: dict[str, Any] = {
        "code": error.code,
        "kept": {name: requirement.data.values.get(name)},
    }
    if error.limit is not None and error.code != "type":
        details["limit"] = error.limit
    if error.candidates:
        details["candidates"] = list(error.candidates)
    number = requirement.number
    draft.queue_notice(
        Notice(kind="invalid_value", requirement=number, names=(name,), details=details)
    )


def _send_changes(
    draft: Draft, part: FieldInput, requirement: Progress, parsed: _ParsedInput, is_target: bool
) -> None:
    data = requirement.data
    changes = merge_fields(
        requirement.form, data.fields, parsed.values, parsed.refused, parsed.retracted
    )
    if inapplicable := find_inapplicable_fields(
        requirement.form, data.fields, changes, parsed.values
    ):
        changes |= inapplicable
        notice = Notice(
            kind="value_omitted", requirement=requirement.number, names=tuple(inapplicable)
        )
        draft.queue_notice(notice)
    # Plain JSON values, because a model in a payload is much slower to convert.
    payload: dict[str, Any] = {
        "fields": {name: {"status": str(f.status), "value": f.value} for name, f in changes.items()}
    }
    stated = [*parsed.values, *parsed.refused, *parsed.retracted]
    if stated and (part.sent_at or not set(data.old_fields).isdisjoint(stated)):
        payload |= {"stated": stated, "sent_at": part.sent_at}
    if changes or "stated" in payload or requirement.state.final:
        if not is_target:
            payload["meant"] = False
        draft.send_to_requirement(requirement.number, "fields_changed", payload)
