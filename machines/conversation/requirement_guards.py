"""The guards of the requirement chart, and the comparisons that they make."""

from collections.abc import Mapping
from typing import Any

from ..engine import (
    Context,
    EffectResult,
    Refuse,
)
from .field_specs import Value, Values
from .fields import (
    Field,
    Status,
    find_changed_fields,
    find_missing_groups,
    get_effective_values,
    has_key_change,
    is_key_change,
)
from .form_migration import rename_keys
from .models import CONFIRMATION, Requirement, Submission, get_form, get_owner
from .progress import list_wanted_fields
from .requirement_events import Changes, Review


def get_values(requirement: Requirement, event: Context[Any]) -> dict[str, Value]:
    """Return the requirement's VALID values and defaults."""
    return get_effective_values(get_form(requirement, event), requirement.fields)


def apply_changes(requirement: Requirement, event: Context[Changes]) -> dict[str, Field]:
    """Return the fields after the event. Raises `Refuse` for a field that the form lacks."""
    if unknown_names := event.data.fields.keys() - requirement.fields.keys():
        raise Refuse(f"the form has no field {min(unknown_names)!r}.")
    return requirement.fields | event.data.fields


def _get_new_values(requirement: Requirement, event: Context[Changes]) -> dict[str, Value]:
    return get_effective_values(get_form(requirement, event), apply_changes(requirement, event))


def _has_values(requirement: Requirement, event: Context[Any], values: Values | None) -> bool:
    form = get_form(requirement, event)
    return values is not None and not find_changed_fields(
        form, get_values(requirement, event), values
    )


def build_field_rejection(
    requirement: Requirement, event: Context[Any], result: EffectResult
) -> dict[str, Any]:
    """Return the `Changes` that make STALE the values named in a failure's `fields`.

    A value that has changed since it was sent is left as it is.
    """
    form, messages = get_form(requirement, event), (result.result or {}).get("fields")
    messages = rename_keys(form, messages) if isinstance(messages, Mapping) else {}
    values, sent_values = get_values(requirement, event), rename_keys(form, result.data["fields"])
    changed = find_changed_fields(form, values, sent_values)
    errors = {
        name: str(message or "")
        for name, message in messages.items()
        if name in form.fields
        and name not in changed
        and requirement.get_field(name).status != "REFUSED"
    }
    fields = {name: Field(status=Status.STALE, value=values.get(name)) for name in errors}
    return {"fields": fields, "errors": errors}


def matches_submission(requirement: Requirement, event: Context[Submission]) -> bool:
    """The key fields must be as they were submitted, and no required value lost."""
    form, values = get_form(requirement, event), get_values(requirement, event)
    submitted = event.data.fields
    is_as_complete = find_missing_groups(form, values) == find_missing_groups(form, submitted)
    return is_as_complete and not has_key_change(form, values, submitted)


def matches_last_summary(requirement: Requirement, event: Context[Any]) -> bool:
    """The fields must be as last summarized, and as the service holds them."""
    request = event.get(f"request/{event.id}")
    is_held = request is None or _has_values(requirement, event, request.data.held)
    return is_held and _has_values(requirement, event, requirement.summarized)


def changes_summary(requirement: Requirement, event: Context[Changes]) -> bool:
    """A key field changes, or a required value is lost."""
    form = get_form(requirement, event)
    old, new = get_values(requirement, event), _get_new_values(requirement, event)
    is_value_lost = not set(find_missing_groups(form, new)) <= set(find_missing_groups(form, old))
    return is_value_lost or has_key_change(form, old, new)


def changes_values(requirement: Requirement, event: Context[Changes]) -> bool:
    """A value changes, so a confirmation, approval or result no longer applies."""
    return not _has_values(requirement, event, _get_new_values(requirement, event))


def ends_pause(requirement: Requirement, event: Context[Changes]) -> bool:
    """Only a wanted value or a key change ends a pause, and not from a turn about another."""
    if requirement.shelved and not event.data.meant:
        return False
    form, owner = get_form(requirement, event), get_owner(requirement)
    conversation = event.get(owner) if owner else None
    permissions = conversation.data.permissions if conversation else {}
    wanted = list_wanted_fields(form, requirement, permissions)
    old_values = get_values(requirement, event)
    return any(
        name in wanted or is_key_change(form, name, old_values.get(name), field.value)
        for name, field in event.data.fields.items()
        if field.status == "VALID" and name in form.fields
    )


def is_presented(requirement: Requirement, event: Context[Any]) -> bool:
    """A confirmation of the current values must have been delivered."""
    return requirement.is_presented


def is_paused_by_confirmation(requirement: Requirement, event: Context[Any]) -> bool:
    """The pause must come from an unanswered confirmation."""
    return requirement.exhausted == CONFIRMATION


def matches_review(requirement: Requirement, event: Context[Review]) -> bool:
    """The `fields` that the agent reviewed must be the current values."""
    return event.data.fields is None or _has_values(requirement, event, event.data.fields)


def is_lookup_current(requirement: Requirement, event: Context[Mapping[str, Any]]) -> bool:
    """The lookup must be for the current values of a live requirement."""
    sent_values = rename_keys(get_form(requirement, event), event.data["fields"])
    is_waiting = "LOOKING_UP" in event.state and not event.state.final
    return is_waiting and _has_values(requirement, event, sent_values)


def is_result_current(requirement: Requirement, event: Context[EffectResult]) -> bool:
    """The result must be for the current values."""
    sent_values = rename_keys(get_form(requirement, event), event.data.data["fields"])
    return _has_values(requirement, event, sent_values)


def rejects_fields(requirement: Requirement, event: Context[EffectResult]) -> bool:
    """The failure names fields of the form."""
    return bool(build_field_rejection(requirement, event, event.data)["fields"])


def has_current_summary(requirement: Requirement, event: Context[Any]) -> bool:
    """A requirement is SUMMARIZED only with a summary that is not marked for regeneration."""
    is_current = requirement.summarized is not None and not requirement.regenerating
    return is_current or "SUMMARIZED" not in event.state
