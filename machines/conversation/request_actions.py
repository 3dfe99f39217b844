"""The guards and actions of the request chart."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from ..engine import Context, EffectResult, Emit, Outcome, Outcomes, Send, Snapshot, Update
from .fields import Permissions, find_changed_fields
from .form_migration import rename_keys
from .models import Operation, Request, Requirement, Submission, get_form, get_owner
from .requirement_actions import report_receipt
from .requirement_guards import build_field_rejection, get_values

_COMMIT_EVENTS = {"summary": "summary_committed", "correction": "correction_committed"}
_PURPOSES_WITHOUT_VALUES = ("withdrawal", "permissions")


def get_unknown_delay(request: Request) -> timedelta:
    """Return how long an operation may be UNKNOWN before an agent and the user are told."""
    return request.assistant.timeouts.unknown


def _get_permissions(request: Request, event: Context[Any]) -> Permissions:
    owner = get_owner(request)
    conversation = event.get(owner) if owner else None
    return conversation.data.permissions if conversation else request.permissions


def _get_requirement(request: Request, event: Context[Any]) -> Snapshot[Requirement] | None:
    return event.get(f"requirement/{event.id}") if request.conversation else None


def _differs_from_requirement(
    requirement: Requirement, event: Context[Any], operation: Mapping[str, Any]
) -> bool:
    form = get_form(requirement, event)
    sent_values = rename_keys(form, operation["fields"])
    return bool(find_changed_fields(form, get_values(requirement, event), sent_values))


def _may_send(request: Request, event: Context[Any], operation: Mapping[str, Any]) -> bool:
    is_unknown = "UNKNOWN" in event.state  # it must then be settled exactly as it was sent
    is_outdated = not is_unknown and operation["permissions"] != _get_permissions(request, event)
    if request.purpose in _PURPOSES_WITHOUT_VALUES:
        return request.purpose == "withdrawal" or not is_outdated
    if request.cancelled:
        return False
    requirement = _get_requirement(request, event)
    if requirement is None or requirement.erased:
        return requirement is None
    form = get_form(requirement.data, event)
    if not requirement.state.final:
        if is_outdated or "HUMAN_HANDOFF" in requirement.state:
            return False
        is_reviewed = request.purpose != "correction" and (form.confirm or form.approval)
        if (
            is_reviewed
            and not is_unknown
            and _differs_from_requirement(requirement.data, event, operation)
        ):
            return False
    # One that has a field's former name is dropped too, and the policy submits a new one.
    sent_values = rename_keys(form, operation["fields"]) if is_unknown else operation["fields"]
    held, fields = request.held or {}, requirement.data.fields
    return all(
        name in fields and (fields[name].value is not None or form.fields[name].default is not None)
        for name in sent_values
        if name not in form.fields or name in find_changed_fields(form, held, sent_values)
    )


# Guards


def is_sendable(request: Request, event: Context[Mapping[str, Any]]) -> bool:
    """It waits under a human agent, and is dropped if the user has taken any of it back."""
    return _may_send(request, event, event.data)


def was_sendable(request: Request, event: Context[EffectResult]) -> bool:
    """The handler, not the delivery condition, dropped the operation."""
    return _may_send(request, event, event.data.data)


def is_not_cancelled(request: Request, event: Context[Any]) -> bool:
    """Nothing more is submitted for a cancelled requirement."""
    return not request.cancelled


def is_submitted(request: Request, event: Context[Any]) -> bool:
    """Only a request that is known to exist can be withdrawn."""
    return request.held is not None


def has_old_permissions(request: Request, event: Context[Any]) -> bool:
    """The service must hold the request, with other permissions than the user's."""
    return is_submitted(request, event) and request.permissions != _get_permissions(request, event)


def has_denial(request: Request, event: Context[Any]) -> bool:
    """The user has denied some channel."""
    return "DENIED" in _get_permissions(request, event).values()


def was_withdrawal(request: Request, event: Context[EffectResult]) -> bool:
    """The operation was the withdrawal."""
    return request.purpose == "withdrawal"


def has_values_if_created(request: Request, event: Context[Any]) -> bool:
    """The service holds fields exactly when a create has succeeded."""
    return (request.held is None) == ("ABSENT" in event.state)


# Actions that start an operation


def _start_operation(request: Request, event: Context[Any], submission: Submission) -> Outcomes:
    operation: Operation = "create" if request.held is None else "amend"
    revision = request.revision + 1
    effect_data = {
        "operation": "withdraw" if submission.purpose == "withdrawal" else operation,
        "request": event.id,
        "form": request.form_name or get_form(request, event).name,
        "revision": revision,
        "fields": submission.fields,
        "permissions": _get_permissions(request, event),
    }
    update = Update(revision=revision, purpose=submission.purpose)
    return update, Emit("service_request", effect_data)


def submit_values(request: Request, event: Context[Submission]) -> Outcomes:
    return _start_operation(request, event, event.data)


def amend_permissions(request: Request, event: Context[Any]) -> Outcomes:
    submission = Submission(fields=request.held or {}, purpose="permissions")
    return _start_operation(request, event, submission)


def withdraw_request(request: Request, event: Context[Any]) -> Outcomes:
    submission = Submission(fields=request.held or {}, purpose="withdrawal")
    return _start_operation(request, event, submission)


def mark_cancelled(request: Request, event: Context[Any]) -> Outcomes:
    return Update(cancelled=True)


def clear_failure(request: Request, event: Context[Any]) -> Iterator[Outcome]:
    yield Update(failed=False)
    if has_old_permissions(request, event):
        yield Send(event.ref, "permissions_changed", optional=True, last=True)


# Actions on receipts


def record_success(request: Request, event: Context[EffectResult]) -> Iterator[Outcome]:
    operation, result = event.data.data, event.data.result
    held = rename_keys(get_form(request, event), operation["fields"])
    yield Update(held=held, permissions=operation["permissions"])
    if result:
        yield Update(result={**(request.result or {}), **result})
    if request.conversation and (name := _COMMIT_EVENTS.get(request.purpose or "")):
        yield Send(f"requirement/{event.id}", name, {"fields": held}, optional=True)


def record_failure(request: Request, event: Context[EffectResult]) -> Iterator[Outcome]:
    """Block further submissions, unless the values have already changed, and report it."""
    result, requirement = event.data, _get_requirement(request, event)
    is_rejection = result.final and event.name == "operation_failed"
    is_superseded = False
    if (
        requirement
        and not requirement.state.final
        and request.purpose not in _PURPOSES_WITHOUT_VALUES
    ):
        is_superseded = _differs_from_requirement(requirement.data, event, result.data)
        if is_rejection:
            rejection = build_field_rejection(requirement.data, event, result)
            yield Send(requirement.ref, "values_rejected", rejection, optional=True)
    yield Update(failed=not is_superseded)
    reason = "request_rejected" if is_rejection else "request_failed"
    details = {"detail": result.reason, "operation": result.data["operation"]}
    notice = "cancel_failed" if request.purpose == "withdrawal" else reason
    yield from _report_incident(request, event, reason, notice, details)


def start_waiting_work(request: Request, event: Context[EffectResult]) -> Iterator[Outcome]:
    """Start what waited for this operation. A new submission carries the permissions too."""
    yield Update(purpose=None)
    yield from report_receipt(request, event)
    if request.cancelled and request.purpose != "withdrawal" and is_submitted(request, event):
        yield Send(event.ref, "requirement_cancelled", optional=True)
    elif has_old_permissions(request, event):
        is_same_amendment = event.data.data["permissions"] == _get_permissions(request, event)
        would_repeat = request.purpose == "permissions" and is_same_amendment
        if not would_repeat and (request.purpose != "withdrawal" or request.failed):
            yield Send(event.ref, "permissions_changed", optional=True, last=True)


# Actions that tell an agent about an UNKNOWN operation


def _report_incident(
    request: Request, event: Context[Any], reason: str, notice: str | None, details: dict[str, Any]
) -> list[Send]:
    owner = get_owner(request)
    details = details | {"request": event.id, "permissions": _get_permissions(request, event)}
    incident = {"reason": reason, "requirement": request.number, "notice": notice}
    payload = incident | {"details": details}
    return [Send(owner, "incident_reported", payload, optional=True)] if owner else []


def report_delay(request: Request, event: Context[Any]) -> Iterator[Outcome]:
    details = {"cancelled": request.cancelled}
    yield from _report_incident(request, event, "request_unknown", "request_delayed", details)
    yield from report_receipt(request, event)


def report_blocked_cancel(request: Request, event: Context[Any]) -> list[Send]:
    return _report_incident(request, event, "cancel_blocked", None, {})


def report_blocked_denial(request: Request, event: Context[Any]) -> list[Send]:
    return _report_incident(request, event, "denial_blocked", None, {})


def report_blocked_work(request: Request, event: Context[EffectResult]) -> Iterator[Outcome]:
    """Report a cancel or denial that arrived while the operation was being sent."""
    if request.cancelled and request.purpose != "withdrawal":
        yield from report_blocked_cancel(request, event)
    sent_permissions = event.data.data["permissions"]
    permissions = _get_permissions(request, event).items()
    if any(value == "DENIED" != sent_permissions.get(channel) for channel, value in permissions):
        yield from report_blocked_denial(request, event)
