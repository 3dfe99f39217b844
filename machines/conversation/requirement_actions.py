"""The actions of the requirement chart."""

from collections.abc import Iterator
from typing import Any

from ..engine import (
    Context,
    EffectResult,
    Emit,
    Outcome,
    Outcomes,
    Refuse,
    Send,
    Update,
    format_suggestion,
)
from .fields import (
    WITHDRAWN,
    find_changed_fields,
)
from .models import CONFIRMATION, Part, Requirement, Submission, get_form, get_owner
from .requirement_events import AskedField, Changes, FormChoice, OldFields, Review, Shelving
from .requirement_guards import apply_changes, build_field_rejection, get_values


def _send_to_conversation(requirement: Requirement, name: str, **data: Any) -> list[Send]:
    owner = get_owner(requirement)
    data["requirement"] = requirement.number
    return [Send(owner, name, data, optional=True)] if owner else []


# Actions on fields


def initialize_fields(requirement: Requirement, event: Context[Any]) -> Outcomes:
    form = get_form(requirement, event)
    fields = {name: requirement.get_field(name) for name in form.fields}
    return Update(form_name=form.name, fields=fields)


def assign_form(requirement: Requirement, event: Context[FormChoice]) -> Outcomes:
    name, forms = event.data.form, requirement.assistant.forms
    if name is None:
        return None
    if name not in forms:
        raise Refuse(f"there is no form {name!r}. {format_suggestion(name, forms)}")
    fields = {field: requirement.get_field(field) for field in forms[name].fields}
    return Update(form_name=name, fields=fields)


def store_fields(requirement: Requirement, event: Context[Changes]) -> Iterator[Outcome]:
    changes = event.data
    updates: dict[str, Any] = {"fields": apply_changes(requirement, event)}
    if requirement.unanswered:  # a field that turns STALE gets a fresh budget
        stale = {name for name, field in changes.fields.items() if field.status == "STALE"}
        asks = requirement.unanswered.items()
        updates["unanswered"] = {name: count for name, count in asks if name not in stale}
    if requirement.field_errors or changes.errors:
        errors = requirement.field_errors.items()
        remaining = {name: message for name, message in errors if name not in changes.fields}
        updates["field_errors"] = remaining | changes.errors
    if changes.sent_at:
        updates["sent_at"] = requirement.sent_at | dict.fromkeys(changes.stated, changes.sent_at)
    if requirement.old_fields:
        replaced = {*changes.stated, *changes.fields}
        updates["old_fields"] = tuple(n for n in requirement.old_fields if n not in replaced)
    yield Update(**updates)
    if changes.fields and event.name == "fields_changed":
        yield from allow_retry(requirement, event)


def withdraw_fields(requirement: Requirement, event: Context[Any]) -> Iterator[Outcome]:
    specs = get_form(requirement, event).fields
    fields = {
        name: field if specs[name].shared else WITHDRAWN
        for name, field in requirement.fields.items()
    }
    yield Update(fields=fields, reviewed=None, result=None, answered_at=None)
    if event.get(ref := f"request/{event.id}"):
        yield Send(ref, "requirement_cancelled", optional=True)


def mark_expired(requirement: Requirement, event: Context[OldFields]) -> Outcomes:
    return Update(is_expired=True, old_fields=event.data.names)


def allow_retry(requirement: Requirement, event: Context[Any]) -> list[Send]:
    request = event.get(f"request/{event.id}")
    has_failed = request is not None and request.data.failed
    return [Send(f"request/{event.id}", "retry_allowed", optional=True)] if has_failed else []


# Actions on summaries


def mark_for_regeneration(requirement: Requirement, event: Context[Any]) -> Outcomes:
    return Update(regenerating=True)


def send_summary(requirement: Requirement, event: Context[Submission]) -> Iterator[Outcome]:
    yield Update(summarized=event.data.fields, regenerating=False, is_expired=False, old_fields=())
    details = {} if requirement.summarized is None else {"details": {"updated": True}}
    yield from _send_to_conversation(requirement, "reply_owed", kind="summary", **details)


def keep_summary(requirement: Requirement, event: Context[Any]) -> Iterator[Outcome]:
    yield Update(regenerating=False, old_fields=())
    yield from _send_to_conversation(requirement, "summary_restored", kind="unchanged")


def send_correction(requirement: Requirement, event: Context[Submission]) -> Iterator[Outcome]:
    if requirement.summarized is None:
        return
    form, values = get_form(requirement, event), event.data.fields
    if names := find_changed_fields(form, requirement.summarized, values):
        yield Update(summarized=values)
        yield from _send_to_conversation(requirement, "reply_owed", kind="correction", names=names)


# Actions on confirmations, approvals and lookups


def start_review(requirement: Requirement, event: Context[Any]) -> Outcomes:
    return Update(reviewed=get_values(requirement, event))


def clear_review(requirement: Requirement, event: Context[Any]) -> Outcomes:
    if requirement.reviewed is None:
        return None
    return Update(reviewed=None, is_presented=False, result=None, answered_at=None)


def mark_presented(requirement: Requirement, event: Context[Any]) -> Outcomes:
    return Update(is_presented=True)


def accept_values(requirement: Requirement, event: Context[Any]) -> Outcomes:
    return Update(is_presented=False, old_fields=())


def report_decline(requirement: Requirement, event: Context[Review]) -> Outcomes:
    details = {"reason": event.data.reason}
    return _send_to_conversation(requirement, "reply_owed", kind="declined", details=details)


def start_lookup(requirement: Requirement, event: Context[Any]) -> Outcomes:
    form = get_form(requirement, event)
    return Emit("lookup", {"form": form.name, "fields": get_values(requirement, event)})


def send_result(requirement: Requirement, event: Context[EffectResult]) -> Iterator[Outcome]:
    yield Update(result=event.data.result or {}, answered_at=event.at, is_expired=False)
    yield from _send_to_conversation(requirement, "reply_owed", kind="result")


def reject_fields(requirement: Requirement, event: Context[EffectResult]) -> Outcomes:
    rejection = build_field_rejection(requirement, event, event.data)
    return Send(event.ref, "values_rejected", rejection, optional=True)


def report_lookup_failure(requirement: Requirement, event: Context[EffectResult]) -> Outcomes:
    details = {"detail": event.data.reason, "fields": event.data.data["fields"]}
    incident = {"reason": "lookup_failed", "notice": "lookup_failed", "details": details}
    return _send_to_conversation(requirement, "incident_reported", **incident)


def report_receipt(part: Part, event: Context[Any]) -> list[Send]:
    """Have the conversation run its policy, once everything else in the commit has applied."""
    owner = get_owner(part)
    return [Send(owner, "receipt_recorded", optional=True, last=True, merge=True)] if owner else []


# Actions on budgets


def charge_ask(requirement: Requirement, event: Context[AskedField]) -> Outcomes:
    name, unanswered = event.data.field, requirement.unanswered
    return Update(unanswered=unanswered | {name: unanswered.get(name, 0) + 1})


def exhaust_budget(requirement: Requirement, event: Context[AskedField]) -> Outcomes:
    return Update(exhausted=event.data.field)


def renew_budgets(requirement: Requirement, event: Context[Any]) -> Outcomes:
    return Update(unanswered={}, exhausted=None, shelved=False)


def renew_confirmation(requirement: Requirement, event: Context[Any]) -> Outcomes:
    asks = requirement.unanswered.items()
    return Update(unanswered={name: count for name, count in asks if name != CONFIRMATION})


def mark_shelved(requirement: Requirement, event: Context[Shelving]) -> Outcomes:
    return Update(shelved=requirement.shelved or event.data.shelved)
