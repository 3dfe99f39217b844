"""Charges the budget of a question that the user did not answer."""

from .draft import Draft
from .models import CONFIRMATION, Notice, Question
from .progress import Progress


def charge_budget(draft: Draft, question: Question) -> bool:
    """Charge one ask if `question` is still unanswered, and return whether it was.

    One answer would serve every requirement that wants a shared field, so each is charged, and
    all of them pause when the asked one does.
    """
    asked = draft.requirement(question.requirement)
    field = question.field or CONFIRMATION
    is_shared = field in asked.form.fields and asked.form.fields[field].shared
    others = [other for other in draft.requirements if is_shared and other is not asked]
    sharing = [
        other for other in others if field in other.wanted and other.form.fields[field].shared
    ]
    charged = [
        requirement
        for requirement in (asked, *sharing)
        if (field in requirement.wanted if question.field else requirement.is_confirming)
        and not any(requirement.find_control_reasons())
    ]
    for requirement in charged:
        if min(requirement.get_budget(field), charged[0].get_budget(field)) > 1:
            draft.send_to_requirement(requirement.number, "ask_unanswered", {"field": field})
            continue
        notice = pause_requirement(draft, requirement, field)
        if requirement is charged[0]:
            draft.queue_notice(notice)
    return bool(charged)


def pause_requirement(draft: Draft, requirement: Progress, field: str) -> Notice:
    """Exhaust the budget of `field`, and return the notice of what is still needed."""
    draft.send_to_requirement(requirement.number, "ask_budget_exhausted", {"field": field})
    names = (CONFIRMATION,) if field == CONFIRMATION else tuple(requirement.wanted)
    return Notice(kind="still_needed", requirement=requirement.number, names=names)
