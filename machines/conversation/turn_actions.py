"""Splits a turn into one event for each part, and applies the parts that carry no field values."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from ..engine import Context, Data, Outcomes, Refuse, Restart, Send, format_suggestion
from .budgets import charge_budget
from .draft import Draft, draft_action
from .field_actions import FieldInput, apply_field_input
from .field_specs import Channel
from .free_text import request_answer
from .models import CONFIRMATION, Conversation, Notice, Question
from .notice_queue import is_question_delivered
from .policy_runner import respond_to_event
from .predecessors import forward_cancel
from .reply_language import detect_language, match_language
from .routing import Targeted, address_requirement, ask_which_form, get_target, list_cancellable
from .timeouts import expire_session
from .turn import CHANNELS, NO_REQUIREMENT, Permission, Turn

type TurnPart = tuple[str, dict[str, Any] | None]  # an event's name and payload

_VALUE_KEYS = frozenset(["fields", "refused", "retracted"])


class PermissionChange(Data):
    """The channel permissions that a turn states."""

    permissions: dict[Channel, Permission]
    sent_at: datetime | None = None


class Deferral(Targeted):
    """`defer: this`, or with `everything`, `defer: all`."""

    everything: bool


class ConfirmationAnswer(Targeted):
    """The user's answer to a confirmation."""

    confirmed: bool
    sent_at: datetime | None = None


class UserText(Data):
    """The text of the turn that a part belongs to."""

    text: str = ""


class TurnEnd(Data):
    """A turn whose parts have been applied, and the delivered question that it replied to."""

    turn: dict[str, Any]
    question: Question | None = None


@draft_action
def take_turn(draft: Draft, turn: Turn) -> None:
    draft.mark_replies_overtaken()
    draft.update(message_id=draft.event.event_id)
    stated_parts = turn.to_mapping()
    has_content = turn.invalid_parts or stated_parts.keys() - {"permissions", "lang", "sent_at"}
    if has_content if draft.state.final else draft.under_human:
        reason = "wants_human" if turn.wants_human and draft.state.final else "user_spoke"
        draft.notify_agent(reason, text=turn.text, turn=stated_parts)
    apply_turn(draft, turn, stated_parts)


def apply_turn(draft: Draft, turn: Turn, stated_parts: dict[str, Any]) -> None:
    """Close the open question, and schedule each part of `turn` and then `turn_ended`."""
    if draft.assistant.renamed:  # a requirement of a removed form counts as cancelled
        draft.update(live=tuple(sorted(requirement.number for requirement in draft.requirements)))
    data, has_ended = draft.data, draft.state.final
    question = data.question if is_question_delivered(draft) else None
    if expire_session(draft) or turn.resume or turn.digression or turn.new_requirement:
        question = None
    hold = _get_question_hold(turn)
    _update_language(draft, turn)
    draft.update(question=None, choosing=False, choosing_form=None, hold=hold, turn_at=draft.now)

    for invalid in turn.invalid_parts:
        draft.reject_part("part_given", invalid.part, invalid.error)
        if turn.confirmed and not _VALUE_KEYS.isdisjoint(invalid.part):
            turn = turn.model_copy(update={"confirmed": None})
    if turn.cancel and turn.requirement is None and not has_ended and forward_cancel(draft, turn):
        changes = {} if turn.new_requirement else {"form": None, "intent": False}
        turn = turn.model_copy(update={"cancel": False, **changes})
    turn = _resolve_form(draft, turn, data)
    parts = list(_split_turn(draft, turn))
    if has_ended:
        if any(name != "permissions_given" for name, _ in parts):
            draft.queue_notice(Notice(kind="conversation_ended"))
    elif turn.requirement is not None and not 0 < turn.requirement <= data.count:
        draft.queue_notice(Notice(kind="no_such_requirement"))
    elif turn.cancel and turn.requirement is None and len(options := list_cancellable(draft)) > 1:
        draft.update(choosing=not draft.under_human)
        draft.queue_notice(Notice(kind="which_requirement", details={"options": options}))
    if parts and parts[0][0] == "fields_given" and not (has_ended or draft.outcomes):
        # The commonest turn only gives values. With nothing to wait for, they need no event.
        apply_field_input(draft, FieldInput.model_validate(parts.pop(0)[1]))
    for name, payload in parts:
        draft.schedule_event(name, payload)
    replied_to = dict(question) if question and not hold else None
    draft.schedule_event("turn_ended", {"turn": stated_parts, "question": replied_to})


def _get_question_hold(turn: Turn) -> str | None:
    denies_all = turn.permissions and turn.channel_permissions == dict.fromkeys(CHANNELS, "DENIED")
    if turn.wants_human or denies_all:
        return "user"
    return "answer" if turn.digression else None


def _update_language(draft: Draft, turn: Turn) -> None:
    data = draft.data
    if turn.lang:
        language = match_language(turn.lang, data.languages)
        draft.update(heard=language, lang=data.lang and language)
    elif turn.text:
        draft.update(heard=detect_language(turn.text, data.heard))


def _resolve_form(draft: Draft, turn: Turn, before: Conversation) -> Turn:
    """Return `turn` with an unknown form removed, and the form of a cancel as a requirement."""
    forms = draft.assistant.forms
    if turn.form is None:
        return turn
    changes: dict[str, Any] = {}
    if turn.form not in forms:
        error = f"there is no form {turn.form!r}. {format_suggestion(turn.form, forms)}"
        draft.reject_part("part_given", {"form": turn.form}, error)
        changes = {"form": None, "intent": len(forms) == 1}
        if len(forms) > 1 and not draft.state.final:
            ask_which_form(draft, turn.new_requirement)
            changes |= {"new_requirement": False, "confirmed": None}
            changes["cancel"] = turn.cancel and turn.requirement is not None
    elif turn.cancel and not turn.new_requirement:
        changes = {"form": None, "intent": False}
        if turn.requirement is None:
            requirement = draft.find_requirement(turn.form)
            changes["requirement"] = requirement.number if requirement else NO_REQUIREMENT
    elif before.choosing_form == "new":
        changes = {"new_requirement": True}
    return turn.model_copy(update=changes) if changes else turn


def _split_turn(draft: Draft, turn: Turn) -> Iterator[TurnPart]:
    """Yield the parts of `turn` in the order in which they apply."""
    is_named = turn.requirement is not None
    is_opened = turn.requirement is None or 0 < turn.requirement <= draft.data.count
    if is_named:
        yield "requirement_named", {"requirement": turn.requirement}
    if turn.permissions:
        yield (
            "permissions_given",
            {"permissions": turn.channel_permissions, "sent_at": turn.sent_at},
        )
    if turn.cancel and is_opened:
        yield "cancel_requested", {"named": is_named}
    if is_opened or turn.new_requirement:  # otherwise they would reach some other requirement
        yield from _split_requirement_parts(draft, turn, is_named)
    if turn.wants_human and (draft.state.final or not draft.under_human):
        yield "human_requested", {"text": turn.text}
    if turn.digression and not draft.under_human:
        yield "digression_started", {"text": turn.text}


def _split_requirement_parts(draft: Draft, turn: Turn, is_named: bool) -> Iterator[TurnPart]:
    has_values = bool(turn.fields or turn.refused or turn.retracted)
    if turn.new_requirement:
        yield "requirement_opened", {"form": turn.form}
    elif turn.intent or turn.form:
        yield "intent_voiced", {"named": is_named, "form": turn.form, "has_values": has_values}
    keeps_values = is_named or turn.new_requirement
    target = {"named": keeps_values or turn.form is not None}
    if has_values or (turn.form and draft.data.early_values):
        values = {"fields": turn.fields, "refused": turn.refused, "retracted": turn.retracted}
        sharing = "none" if keeps_values else "wanted" if turn.form else "all"
        options = {"sent_at": turn.sent_at, "sharing": sharing, "confirms": bool(turn.confirmed)}
        yield "fields_given", target | values | options
    if turn.resume:
        yield "resume_requested", target
    if turn.confirmed is not None:
        answer = {"confirmed": turn.confirmed, "sent_at": turn.sent_at}
        yield "confirmation_answered", target | answer
    if turn.defer:
        yield "deferral_requested", target | {"everything": turn.defer == "all"}


def refuse_part(conversation: Conversation, event: Context[dict[str, Any]]) -> Outcomes:
    raise Refuse(event.data["error"])


@draft_action
def store_permissions(draft: Draft, change: PermissionChange) -> None:
    data, permissions = draft.data, change.permissions
    if sent_at := change.sent_at:
        times = data.permission_times
        permissions = {c: p for c, p in permissions.items() if times.get(c, sent_at) <= sent_at}
        draft.update(permission_times=times | dict.fromkeys(permissions, sent_at))
    if permissions and not draft.state.final:
        draft.queue_notice(Notice(kind="permissions", names=tuple(permissions)))
    is_changed = not permissions.items() <= data.permissions.items()
    draft.update(permissions=data.permissions | permissions)

    # These go after the policy, whose submissions carry the permissions anyway.
    event = draft.event
    for request in event.find("request", ["STANDING", "UNKNOWN"], conversation=event.id):
        if is_changed or "IDLE" in request.state:
            draft.outcomes.append(Send(request.ref, "permissions_changed", None, True, last=True))
    if is_changed:
        related_ids = [data.predecessor] if data.predecessor else []
        if draft.state.final:
            successors = event.find("conversation", customer=data.customer or event.id)
            related_ids += (other.id for other in successors if other.data.predecessor == event.id)
        for ref in (f"conversation/{id}" for id in related_ids):
            if ref != event.sender and event.get(ref):
                draft.outcomes.append(Send(ref, "permissions_given", change, optional=True))


@draft_action
def resume_requirements(draft: Draft, part: Targeted) -> None:
    target = get_target(draft, part)
    address_requirement(draft, target.number)
    others = [] if part.named else draft.requirements
    for number in sorted({target.number, *(o.number for o in others if not o.data.shelved)}):
        draft.send_to_requirement(number, "user_resumed")


@draft_action
def answer_confirmation(draft: Draft, answer: ConfirmationAnswer) -> None:
    target = get_target(draft, answer)
    if answer.sent_at and any(time > answer.sent_at for time in target.data.sent_at.values()):
        raise Refuse("it was sent before the latest values.", "guard_failed")
    address_requirement(draft, target.number)
    draft.send_to_requirement(
        target.number, "user_confirmed" if answer.confirmed else "user_objected"
    )


@draft_action
def defer_requirements(draft: Draft, deferral: Deferral) -> None:
    if deferral.everything and draft.data.live:
        draft.queue_notice(Notice(kind="deferred"))
        for number in draft.data.live:
            draft.send_to_requirement(number, "user_deferred")
    else:
        number = get_target(draft, deferral).number
        address_requirement(draft, number, "deferred")
        draft.send_to_requirement(number, "user_deferred", {"shelved": True})


@draft_action
def request_agent(draft: Draft, user_text: UserText) -> None:
    draft.notify_agent("wants_human", text=user_text.text)
    draft.queue_notice(Notice(kind="human_requested"))
    draft.update(awaits_human=True)
    draft.outcomes.append(Restart("handoff_overdue"))


@draft_action
def start_digression(draft: Draft, user_text: UserText) -> None:
    request_answer(draft, user_text.text)


@draft_action
def end_turn(draft: Draft, end: TurnEnd) -> None:
    """Update budgets and run the policy: after the requirements, if their budgets change."""
    turn, question = end.turn, end.question
    is_renewed = False
    if "fields" in turn or "form" in turn:
        focus = draft.focus
        is_renewed = CONFIRMATION in (focus.data.exhausted, *focus.data.unanswered)
        if is_renewed := is_renewed and not (
            focus.state.final or draft.under_human or "defer" in turn
        ):
            draft.send_to_requirement(focus.number, "confirmation_renewed")
    is_charged = bool(
        question and _is_ignored(draft, question, turn) and charge_budget(draft, question)
    )
    if is_renewed or is_charged:
        draft.schedule_event("budgets_updated", {"turn": turn})
    else:
        respond_to_event(draft)


def _is_ignored(draft: Draft, question: Question, turn: dict[str, Any]) -> bool:
    """A turn that moves to another form, or that renews a confirmation, consumes no budget."""
    if question.field is None:
        return turn.keys().isdisjoint(["fields", "form", "confirmed"])
    is_elsewhere = "form" in turn and draft.data.focus != question.requirement
    return not (is_elsewhere or draft.data.choosing_form)
