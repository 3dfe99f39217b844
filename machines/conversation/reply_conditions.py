"""Decides whether a reply is still true: when it is rendered, and again when it is delivered."""

from collections.abc import Mapping
from typing import Any

from ..engine import Context
from .draft import VALUE_KINDS
from .form import Form
from .form_migration import rename_keys
from .gate import Situation
from .models import CONFIRMATION, Conversation
from .progress import Progress
from .values import Comparison

# A reply of each of these kinds is true only while its requirement is in that state.
_REQUIRED_STATES = {
    "unchanged": "SUMMARIZED",
    "deferred": "PAUSED",
    "still_needed": "PAUSED",
    "result": "ANSWERED",
    "lookup_failed": "LOOKUP_FAILED",
    "awaiting_approval": "AWAITING_APPROVAL",
    "declined": "DECLINED",
}


def is_deliverable(conversation: Conversation, event: Context[Mapping[str, Any]]) -> bool:
    """The AI is silent under a human agent, and sends nothing that has become untrue."""
    reply, situation = event.data, Situation(conversation, event)
    if reply["kind"] == "agent":
        return True
    if situation.under_human:
        return False
    if "sequence" in reply and reply["sequence"] <= conversation.overtaken:
        return False
    if "question" in reply:
        return is_open_question(conversation, reply)
    if reply["kind"] in VALUE_KINDS:
        return _has_news(situation, reply)
    return is_still_true(situation, reply)


def is_open_question(conversation: Conversation, reply: Mapping[str, Any]) -> bool:
    """Return whether `reply` asks, or reminds the user of, the question that is open."""
    question = conversation.question
    return question is not None and reply.get("question") == question.number


def get_stated_values(situation: Situation, reply: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values in a summary or correction. A summary states that others are absent."""
    form = situation.requirement(reply["requirement"]).form
    absent = dict.fromkeys(form.fields if reply["kind"] == "summary" else ())
    return absent | rename_keys(form, reply["fields"])


def is_already_told(situation: Situation, reply: Mapping[str, Any]) -> bool:
    """Return whether a summary or correction states only what the user was last told."""
    told = situation.data.told.get(str(reply["requirement"]))
    if not told:
        return False
    stated = get_stated_values(situation, reply)
    if not stated.keys() <= told.keys():
        return False
    form = situation.requirement(reply["requirement"]).form
    return _contains_values(form, told, stated)


def _contains_values(form: Form, values: Mapping[str, Any], expected: Mapping[str, Any]) -> bool:
    """Return whether `values` has each of `expected`, where None stands for no value."""
    return all(
        form.compare_values(name, values.get(name), value) is Comparison.SAME
        for name, value in expected.items()
    )


def _has_news(situation: Situation, reply: Mapping[str, Any]) -> bool:
    number = reply["requirement"]
    if number not in situation.data.live or is_already_told(situation, reply):
        return False
    is_summary_owed = any(
        notice.kind == "summary" and notice.requirement == number for notice in situation.data.owed
    )
    return not (reply["kind"] == "correction" and is_summary_owed)


def is_still_true(situation: Situation, reply: Mapping[str, Any]) -> bool:
    """Return whether what `reply` says about the conversation still holds."""
    data = situation.data
    match reply["kind"]:
        case "which_requirement":
            return data.choosing
        case "which_form":
            return data.choosing_form is not None
        case "human_requested" | "handoff_delayed":
            return data.awaits_human
        case "permissions":
            return bool(reply.get("permissions", {}).items() <= data.permissions.items())
        case "deferred" if "requirement" not in reply:
            return any("PAUSED" in requirement.state for requirement in situation.requirements)
    if "requirement" not in reply:
        return True
    return _is_true_of_requirement(situation.requirement(reply["requirement"]), reply)


def _is_true_of_requirement(requirement: Progress, reply: Mapping[str, Any]) -> bool:
    kind, request = reply["kind"], requirement.request
    required_state = _REQUIRED_STATES.get(kind)
    if required_state and (requirement.state.final or required_state not in requirement.state):
        return False
    form = requirement.form
    names = list(rename_keys(form, dict.fromkeys(reply.get("names", ()))))
    match kind:
        case "result":
            return requirement.has_values(rename_keys(form, reply["fields"]))
        case "still_needed":
            return set(names) <= {*requirement.wanted, CONFIRMATION}
        case "no_alternative":
            is_unsatisfiable = tuple(names) in requirement.unsatisfiable_groups
            return is_unsatisfiable and not requirement.state.final
        case "invalid_value":
            kept_values = rename_keys(form, reply.get("kept", {}))
            return _contains_values(form, requirement.data.values, kept_values)
        case "request_failed" | "request_rejected":
            return request is not None and request.data.failed
        case "cancel_failed":
            return request is not None and "STANDING" in request.state
        case "value_omitted":
            return not requirement.state.final and requirement.values.keys().isdisjoint(names)
        case "request_delayed":
            return request is not None and "UNKNOWN" in request.state
    return True
