"""Sends the replies that are owed, and records what became of each reply."""

from collections.abc import Mapping
from typing import Any

from ..engine import Context, Data, EffectResult
from .draft import DURABLE_KINDS, VALUE_KINDS, Draft, draft_action
from .form_migration import rename_keys
from .gate import Situation
from .models import Conversation, Notice
from .progress import Progress
from .reply_conditions import get_stated_values, is_already_told, is_open_question, is_still_true
from .reply_rendering import ReplyRenderer


class Incident(Data):
    """Something about a requirement that needs an agent. The user is told too, with `notice`."""

    reason: str
    requirement: int
    details: dict[str, Any] = {}  # further keys of the notification
    notice: str | None = None  # a reply kind


@draft_action
def queue_notice(draft: Draft, notice: Notice) -> None:
    draft.queue_notice(notice)


@draft_action
def report_incident(draft: Draft, incident: Incident) -> None:
    draft.notify_agent(incident.reason, incident.requirement, **incident.details)
    if incident.notice and not draft.state.final:
        reason = incident.details.get("detail")
        details = {"reason": reason} if reason else {}
        number = incident.requirement
        draft.queue_notice(Notice(kind=incident.notice, requirement=number, details=details))


def send_notices(draft: Draft) -> None:
    """Emit each owed reply that is true now. Keep a summary that has to wait, and drop the rest."""
    owed, waiting = draft.data.owed, []
    summarized = {notice.requirement for notice in owed if notice.kind == "summary"}
    for notice in owed:
        if notice.requirement and notice.kind in DURABLE_KINDS:
            requirement = draft.requirement(notice.requirement)
            if requirement.state.final and notice.kind != "cancel_failed":
                continue
            if notice.kind in VALUE_KINDS and _must_wait(draft, notice, requirement):
                waiting.append(notice)
                continue
        if notice.kind == "unchanged" and notice.requirement in summarized:
            continue
        reply = ReplyRenderer(draft, notice.requirement).render_notice(notice)
        if notice.kind in ("which_requirement", "which_form"):
            reply["sequence"] = draft.data.reply_count + 1
        if is_still_true(draft, reply):
            draft.emit_reply(reply)
    draft.update(owed=tuple(waiting))


def _must_wait(situation: Situation, notice: Notice, requirement: Progress) -> bool:
    """An overdue summary or correction waits for the correction submitted now, and absorbs it."""
    if "SUMMARIZED" not in requirement.state:
        return notice.kind == "summary"
    is_fresh = situation.event.name in ("receipt_recorded", "summary_restored")
    if (
        is_fresh
        or requirement.data.field_errors
        or requirement.has_values(requirement.data.summarized)
    ):
        return False
    return not (requirement.halted or any(requirement.find_request_reasons()))


def is_tracked_reply(conversation: Conversation, event: Context[Mapping[str, Any]]) -> bool:
    """Only the delivery of values, or of a question that was UNKNOWN, changes the conversation."""
    reply = event.data
    if reply["kind"] in VALUE_KINDS:
        return True
    return is_open_question(conversation, reply) and (
        reply["kind"] == "confirmation" or reply["question"] == conversation.unknown_question
    )


@draft_action
def record_delivery(draft: Draft, result: EffectResult) -> None:
    reply = result.data
    if reply["kind"] in VALUE_KINDS:
        _update_told_values(draft, result, is_delivered=True)
        _discard_delivered_notice(draft, reply)
    elif is_open_question(draft.data, reply):
        draft.update(unknown_question=0)
        if reply["kind"] == "confirmation":
            draft.send_to_requirement(reply["requirement"], "confirmation_delivered")


@draft_action
def record_drop(draft: Draft, result: EffectResult) -> None:
    _close_undelivered_question(draft, result.data)
    _requeue_notice(draft, result.data)


@draft_action
def record_failure(draft: Draft, result: EffectResult) -> None:
    _close_undelivered_question(draft, result.data)
    _requeue_notice(draft, result.data)
    _report_undelivered_reply(draft, result)


@draft_action
def record_unknown_delivery(draft: Draft, result: EffectResult) -> None:
    reply = result.data
    if reply["kind"] in VALUE_KINDS:
        _update_told_values(draft, result, is_delivered=False)
    elif reply["kind"] != "reminder" and is_open_question(draft.data, reply):
        draft.update(unknown_question=reply["question"])
    _requeue_notice(draft, reply)
    if result.final:
        _report_undelivered_reply(draft, result)


def is_question_delivered(situation: Situation) -> bool:
    """Return whether a question is open and its handler has reported SUCCESS."""
    data, question = situation.data, situation.data.question
    if question is None or question.number == data.unknown_question:
        return False
    later_reply_count = data.reply_count - question.number
    return situation.event.count_queued("reply") <= later_reply_count


def _update_told_values(draft: Draft, result: EffectResult, is_delivered: bool) -> None:
    """After an UNKNOWN reply, or a receipt out of order, the user may believe either value."""
    data, number = draft.data, result.data["requirement"]
    if number not in data.live:
        return
    effect_number = int(result.effect.rpartition(".")[2])
    stated = get_stated_values(draft, result.data)
    told = {**data.told.get(str(number), {}), **stated}
    if not is_delivered or effect_number < data.told_by:
        told = {name: value for name, value in told.items() if name not in stated}
    draft.update(told={**data.told, str(number): told}, told_by=max(effect_number, data.told_by))


def _discard_delivered_notice(draft: Draft, reply: Mapping[str, Any]) -> None:
    """An UNKNOWN reply that proves to be delivered is no longer owed, if nothing has changed."""
    for notice in draft.data.owed:
        if notice.kind in VALUE_KINDS and notice.requirement == reply["requirement"]:
            owed_reply = ReplyRenderer(draft, notice.requirement).render_notice(notice)
            if is_already_told(draft, owed_reply):
                draft.update(owed=tuple(other for other in draft.data.owed if other != notice))


def _close_undelivered_question(draft: Draft, reply: Mapping[str, Any]) -> None:
    if reply["kind"] != "reminder" and is_open_question(draft.data, reply):
        draft.update(question=None)


def _requeue_notice(draft: Draft, reply: Mapping[str, Any]) -> None:
    kind, number = reply["kind"], reply.get("requirement")
    is_relevant = number in draft.data.live or kind == "cancel_failed"
    if kind not in DURABLE_KINDS or number is None or not is_relevant:
        return
    if kind not in VALUE_KINDS:
        if is_still_true(draft, reply):
            draft.queue_notice(Notice(kind=kind, requirement=number))
    elif not is_already_told(draft, reply):
        names = tuple(rename_keys(draft.requirement(number).form, reply["fields"]))
        details = {"updated": True} if reply.get("updated") else {}
        draft.queue_notice(Notice(kind=kind, requirement=number, names=names, details=details))


def _report_undelivered_reply(draft: Draft, result: EffectResult) -> None:
    reply = result.data
    subject = reply["kind"] if reply["kind"] in VALUE_KINDS else "reply"
    reason = f"{subject}_undelivered"
    draft.notify_agent(reason, reply.get("requirement"), text=reply["text"], detail=result.reason)
