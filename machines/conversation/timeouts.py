"""The conversation's timeouts: the reminder, the wait for an agent, and the end of a session."""

from datetime import timedelta
from typing import Any

from .draft import Draft, draft_action
from .fields import find_changed_fields
from .gate import GatedAction
from .models import Conversation, Notice
from .notice_queue import is_question_delivered, send_notices
from .progress import Progress
from .reply_rendering import ReplyRenderer
from .turn import CHANNELS


def get_reminder_delay(conversation: Conversation) -> timedelta | None:
    """Return the `reminder` timeout while a question is open and some channel is not denied."""
    permissions = conversation.permissions
    is_reachable = any(permissions.get(channel) != "DENIED" for channel in CHANNELS)
    return (
        conversation.assistant.timeouts.reminder if conversation.question and is_reachable else None
    )


def get_handoff_delay(conversation: Conversation) -> timedelta | None:
    """Return the `handoff` timeout while the user waits for an agent."""
    return conversation.assistant.timeouts.handoff if conversation.awaits_human else None


@draft_action
def send_reminder(draft: Draft, payload: Any) -> None:
    data, question = draft.data, draft.data.question
    if not (question and get_reminder_delay(data) and is_question_delivered(draft)) or data.inbox:
        return
    action: GatedAction = "ask" if question.field else "confirm"
    if not draft.gate(action, requirement=question.requirement, field=question.field):
        renderer = ReplyRenderer(draft, question.requirement)
        text = renderer.format_text("reminder", question=renderer.format_question(question.field))
        details = {"question": question.number, "sequence": data.reply_count + 1}
        draft.emit_reply(renderer.build_reply("reminder", text, **details))


@draft_action
def request_agent_again(draft: Draft, payload: Any) -> None:
    draft.notify_agent("handoff_overdue")
    draft.queue_notice(Notice(kind="handoff_delayed"))
    send_notices(draft)


def expire_session(draft: Draft) -> bool:
    """If the last turn is older than the `session` timeout, tell the requirements and return True.

    This is a comparison, not a timer: nothing has to happen until the user returns.
    """
    turn_at = draft.data.turn_at
    if turn_at is None or draft.now - turn_at < draft.assistant.timeouts.session:
        return False
    draft.update(early_values={}, turn_at=draft.now)
    for requirement in draft.requirements:
        if not (requirement.state.final or requirement.is_archived):
            old_fields = _find_unsubmitted_fields(requirement)
            draft.send_to_requirement(requirement.number, "session_expired", {"names": old_fields})
    return True


def _find_unsubmitted_fields(requirement: Progress) -> list[str]:
    if requirement.form.kind == "lookup" or "SUMMARIZED" in requirement.state:
        return []
    if any(requirement.find_request_reasons()):
        return []
    values = requirement.data.values
    changed = find_changed_fields(requirement.form, values, requirement.held_values or {})
    return [name for name in changed if name in values]
