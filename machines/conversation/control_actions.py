"""A conversation's creation, changes of control, approvals and erasure."""

from collections.abc import Iterator
from typing import Any

from ..engine import Context, Create, Data, Erase, Outcome, Refuse, Send, Update
from .draft import Draft, draft_action
from .inbox import forward_messages
from .models import Conversation, Opening
from .reply_language import get_primary_language, match_language
from .requirement_events import Review
from .timeouts import expire_session


class Takeover(Data):
    """The `agent` who has taken over, for the trail."""

    agent: str | None = None


def start_conversation(conversation: Conversation, event: Context[Opening]) -> Iterator[Outcome]:
    assistant, languages = conversation.assistant, conversation.languages
    yield Update(form_name=assistant.name)
    if conversation.lang:
        yield Update(lang=match_language(conversation.lang, languages))
    # The built-in languages are detected from text. Any other has to come from a tag.
    locale_language = match_language(str(assistant.locale).replace("_", "-"), languages)
    if locale_language in languages and get_primary_language(locale_language) not in ("en", "zh"):
        yield Update(heard=locale_language)
    if conversation.predecessor:
        predecessor = event.get(f"conversation/{conversation.predecessor}")
        if predecessor is None:
            raise Refuse(
                f"its predecessor, conversation/{conversation.predecessor}, does not exist."
            )
        if not predecessor.erased:
            inherited = predecessor.data
            yield Update(
                permissions=inherited.permissions,
                permission_times=inherited.permission_times,
                heard=inherited.language,
            )
    yield Create(f"requirement/{event.id}.1", {"conversation": event.id})


@draft_action
def forward_control_event(draft: Draft, payload: Any) -> None:
    """Pass the event to every live requirement, and drop whatever question was open."""
    name = draft.event.name
    draft.mark_replies_overtaken()
    draft.update(question=None, choosing=False, choosing_form=None, hold=None, awaits_human=False)
    if name == "handed_back":
        expire_session(draft)
    elif not draft.under_human:
        forward_messages(draft, draft.data.inbox)
    if name == "conversation_ended":
        _report_open_approvals(draft)
    for number in draft.data.live:
        draft.send_to_requirement(number, name)
    if name != "handoff_completed":
        draft.schedule_event("control_settled")


def _report_open_approvals(draft: Draft) -> None:
    """Tell an agent of each request that awaits approval, or is approved but not submitted."""
    for requirement in draft.requirements:
        is_approved = "APPROVED" in requirement.state
        is_unsent = is_approved and not any(requirement.find_request_reasons())
        if is_unsent or "AWAITING_APPROVAL" in requirement.state:
            details = {"fields": requirement.values, "approved": is_approved}
            draft.notify_agent("approval_abandoned", requirement.number, **details)


@draft_action
def forward_review(draft: Draft, review: Review) -> None:
    """Pass `approved` or `declined` to its requirement. If that rejects it, so does the commit."""
    numbers = [
        requirement.number
        for requirement in draft.requirements
        if "AWAITING_APPROVAL" in requirement.state
        and review.requirement in (None, requirement.number)
    ]
    if not numbers:
        subject = "no requirement is" if review.requirement is None else "the requirement is not"
        raise Refuse(f"{subject} AWAITING_APPROVAL.", "wrong_state")
    if len(numbers) > 1:
        raise Refuse(f"`requirement` must be one of {sorted(numbers)}.", "guard_failed")
    ref = f"requirement/{draft.event.id}.{numbers[0]}"
    draft.outcomes.append(Send(ref, draft.event.name, review))
    draft.schedule_event("control_settled")


def erase_parts(conversation: Conversation, event: Context[Any]) -> Iterator[Outcome]:
    for number in range(1, conversation.count + 1):
        yield from (Erase(f"{chart}/{event.id}.{number}") for chart in ("requirement", "request"))


def asks_only_while_in_control(conversation: Conversation, event: Context[Any]) -> bool:
    """No question is open under a human agent, after the end, or for a cancelled requirement."""
    question, state = conversation.question, event.state
    return question is None or (
        question.requirement in conversation.live and "AI_IN_CONTROL" in state and not state.final
    )
