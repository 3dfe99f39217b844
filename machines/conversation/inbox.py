"""The inbox: raw messages wait in the conversation until one `extract_turn` effect covers them.

A message that arrives while the effect is pending makes its condition false, and the dropped
effect is replaced by one with every message. A message that arrives while its handler runs waits
for the next effect.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ..engine import Context, EffectResult, Emit
from .draft import Draft, draft_action
from .models import Conversation, Message, Notice
from .notice_queue import is_question_delivered
from .policy_runner import respond_to_event
from .turn import Turn
from .turn_actions import apply_turn


@draft_action
def store_message(draft: Draft, message: Message) -> None:
    data = draft.data
    draft.mark_replies_overtaken()
    draft.update(inbox=(*data.inbox, message), message_id=draft.event.event_id)
    if not is_question_delivered(draft):
        draft.update(question=None)  # the message cannot be the answer to it
    if draft.under_human or draft.state.final:
        forward_messages(draft, [message])
    if not data.inbox:
        _request_extraction(draft)


def forward_messages(draft: Draft, messages: Sequence[Message]) -> None:
    """Give an agent the text of `messages` without waiting for their extraction."""
    for message in messages:
        draft.notify_agent("user_spoke", text=message.text)


def covers_inbox(conversation: Conversation, event: Context[Mapping[str, Any]]) -> bool:
    """It has every waiting message, or it repeats an attempt whose outcome is UNKNOWN."""
    return conversation.is_reextracting or len(event.data["messages"]) == len(conversation.inbox)


@draft_action
def apply_extracted_turn(draft: Draft, result: EffectResult) -> None:
    messages = _take_messages(draft, result)
    sent_times = [message.sent_at for message in messages if message.sent_at]
    source = {"text": _join_texts(messages), "sent_at": max(sent_times, default=None)}
    turn = Turn.model_validate({**(result.result or {}), **source})
    apply_turn(draft, turn, turn.to_mapping())
    if draft.data.inbox:
        draft.schedule_event("extraction_due")  # after the turn, so that it has the new values


@draft_action
def report_failed_extraction(draft: Draft, result: EffectResult) -> None:
    text = _join_texts(_take_messages(draft, result))
    draft.notify_agent("extraction_failed", text=text, detail=result.reason)
    if not draft.state.final:
        draft.queue_notice(Notice(kind="not_understood"))
    if draft.data.inbox:
        _request_extraction(draft)
    respond_to_event(draft)


def is_superseded(conversation: Conversation, event: Context[EffectResult]) -> bool:
    """More messages have arrived than the dropped effect covered."""
    return len(event.data.data["messages"]) < len(conversation.inbox)


@draft_action
def start_extraction(draft: Draft, payload: Any) -> None:
    _request_extraction(draft)


@draft_action
def allow_repeat(draft: Draft, result: EffectResult) -> None:
    draft.update(is_reextracting=True)


def _request_extraction(draft: Draft) -> None:
    inbox = draft.data.inbox
    messages = [message.model_dump(exclude_none=True) for message in _sort_messages(inbox)]
    draft.update(is_reextracting=False)
    draft.outcomes.append(
        Emit("extract_turn", {"messages": messages} | draft.build_model_context())
    )


def _take_messages(draft: Draft, result: EffectResult) -> Sequence[Message]:
    """Remove the messages that the effect covered from the inbox, and return them."""
    inbox, count = draft.data.inbox, len(result.data["messages"])
    draft.update(inbox=inbox[count:], is_reextracting=False)
    return _sort_messages(inbox[:count])


def _sort_messages(messages: Sequence[Message]) -> Sequence[Message]:
    """Order `messages` by `sent_at` if all have it, and otherwise by arrival."""
    sent_times = [message.sent_at for message in messages if message.sent_at]
    if len(sent_times) < len(messages):
        return messages
    return [messages[index] for index in sorted(range(len(messages)), key=sent_times.__getitem__)]


def _join_texts(messages: Sequence[Message]) -> str:
    return "\n".join(message.text for message in messages)
