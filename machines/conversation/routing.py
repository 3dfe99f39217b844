"""Chooses the requirement that a turn is about: focuses it, opens it or cancels it."""

from datetime import timedelta
from typing import Any

from ..engine import Context, Create, Data
from .draft import Draft, draft_action
from .fields import UNKNOWN, Field, revalidate_field
from .form import Form
from .gate import Situation
from .models import Conversation, Notice
from .progress import Progress

MAX_RESULT_AGE = timedelta(minutes=1)  # an older result is looked up again, not repeated


class Targeted(Data):
    """A part of a turn. With `named`, the turn named or opened the focused requirement."""

    named: bool = False


class Named(Data):
    """The number of the requirement that a turn names."""

    requirement: int


class Intent(Targeted):
    """The form that the user wants, if the turn names one."""

    form: str | None = None
    has_values: bool = False  # the turn also gives, refuses or retracts values


def get_target(situation: Situation, part: Targeted) -> Progress:
    """Return the focused requirement, or the last live one if that is cancelled and not named."""
    focus, live = situation.data.focus, situation.data.live
    return situation.requirement(focus if part.named or focus in live or not live else live[-1])


def address_requirement(draft: Draft, number: int, notice_kind: str | None = None) -> None:
    """Focus the requirement `number` and queue a notice: that it has ended, if it has."""
    draft.set_focus(number)
    kind = notice_kind if number in draft.data.live else "requirement_ended"
    if kind:
        draft.queue_notice(Notice(kind=kind, requirement=number))


def list_cancellable(situation: Situation) -> list[int]:
    """Return the live requirements that an unnamed cancel can mean, in the order opened."""
    current = [
        requirement.number
        for requirement in map(situation.requirement, situation.data.live)
        if not (requirement.is_archived or "ANSWERED" in requirement.state)
    ]
    return current or list(situation.data.live)


def is_opened(conversation: Conversation, event: Context[Named]) -> bool:
    """The requirement that is named must have been opened."""
    return 0 < event.data.requirement <= conversation.count


def is_unambiguous(conversation: Conversation, event: Context[Targeted]) -> bool:
    """With several live requirements, a cancel must name one."""
    return event.data.named or len(list_cancellable(Situation(conversation, event))) <= 1


@draft_action
def focus_requirement(draft: Draft, named: Named) -> None:
    draft.set_focus(named.requirement)


@draft_action
def cancel_requirement(draft: Draft, part: Targeted) -> None:
    candidates = [] if part.named else list_cancellable(draft)
    number = candidates[0] if candidates else draft.data.focus
    address_requirement(draft, number, "cancelled")
    data = draft.data
    draft.update(
        live=tuple(other for other in data.live if other != number),
        told={key: values for key, values in data.told.items() if key != str(number)},
    )
    draft.send_to_requirement(number, "requirement_cancelled")


@draft_action
def open_requirement(draft: Draft, intent: Intent) -> None:
    if form := _get_requested_form(draft, intent):
        _create_requirement(draft, form)
    else:
        ask_which_form(draft, is_new=True)


@draft_action
def trigger_requirement(draft: Draft, intent: Intent) -> None:
    """Focus the requirement that `intent` is about and start collecting, or else open one."""
    form = _get_requested_form(draft, intent)
    if intent.form and not intent.named:
        requirement = draft.find_requirement(intent.form)
    else:
        requirement = get_target(draft, intent) if draft.data.live else None
    if requirement and (
        draft.is_unassigned(requirement) or (requirement.is_archived and not intent.named)
    ):
        requirement = None
    if requirement and not (form or intent.named or intent.has_values):
        is_finished = "SUMMARIZED" in requirement.state or "ANSWERED" in requirement.state
        requirement = None if is_finished else requirement

    if requirement:
        draft.set_focus(requirement.number)
        if "UNTRIGGERED" in requirement.state:
            draft.send_to_requirement(requirement.number, "intent_detected")
        elif intent.form and "ANSWERED" in requirement.state:
            _repeat_result(draft, requirement)
    elif form:
        _create_requirement(draft, form)
    else:
        ask_which_form(draft, is_new=False)


def _repeat_result(draft: Draft, lookup: Progress) -> None:
    """Send the result of `lookup` again, or look it up again if it is too old."""
    answered_at = lookup.data.answered_at
    if answered_at and draft.now - answered_at < MAX_RESULT_AGE:
        draft.queue_notice(Notice(kind="result", requirement=lookup.number))
    else:
        draft.send_to_requirement(lookup.number, "result_expired")


def ask_which_form(draft: Draft, is_new: bool) -> None:
    """Ask the user to choose a form. Values in this turn are kept for it."""
    draft.update(choosing_form="new" if is_new else "any")
    draft.queue_notice(Notice(kind="which_form"))


def _get_requested_form(situation: Situation, intent: Intent) -> Form | None:
    assistant = situation.assistant
    if intent.form:
        return assistant.forms[intent.form]
    return assistant.first_form if len(assistant.forms) == 1 else None


def _create_requirement(draft: Draft, form: Form) -> None:
    """Open a requirement of `form`. The first one takes the form, if it has none yet."""
    data = draft.data
    if data.live == (1,) and draft.is_unassigned(draft.requirement(1)):
        draft.send_to_requirement(1, "intent_detected", {"form": form.name})
        return
    number = data.count + 1
    identity = {"conversation": draft.event.id, "number": number, "form_name": form.name}
    ref = f"requirement/{draft.event.id}.{number}"
    draft.outcomes.append(Create(ref, identity | _inherit_shared_fields(draft, form)))
    draft.set_focus(number)
    draft.update(count=number, live=(*data.live, number), latest=number)
    draft.send_to_requirement(number, "intent_detected")
    if draft.under_human:
        draft.send_to_requirement(number, "handoff_completed")


def _inherit_shared_fields(situation: Situation, form: Form) -> dict[str, Any]:
    """Return each shared field, with its used budget, from the latest requirement that has it."""
    fields: dict[str, Field] = {}
    unanswered: dict[str, int] = {}
    remaining = {name for name, spec in form.fields.items() if spec.shared}
    for number in (situation.data.latest, *range(situation.data.count, 0, -1)):
        if not remaining:
            break
        source = situation.requirement(number)
        for name, spec in source.form.fields.items():
            if name not in remaining or not spec.shared or situation.is_unassigned(source):
                continue
            remaining.remove(name)
            field = source.data.get_field(name)
            if field.status == "VALID" and field.value is not None and source.form is not form:
                field = revalidate_field(form, name, field.value)
            fields[name] = field if field.status in ("VALID", "REFUSED") else UNKNOWN
            if source.data.is_expired or field.status == "VALID":
                continue
            if source.data.exhausted == name:
                unanswered[name] = form.budgets.asks
            elif name in source.data.unanswered:
                unanswered[name] = source.data.unanswered[name]
    return {"fields": fields, "unanswered": unanswered}
