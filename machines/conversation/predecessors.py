"""Passes a cancel to an agent when its request belongs to an earlier conversation."""

from collections.abc import Iterator

from .draft import Draft
from .models import Notice
from .turn import Turn


def forward_cancel(draft: Draft, turn: Turn) -> bool:
    """Notify an agent if the cancel in `turn` can only mean a predecessor's request.

    An ended conversation takes no cancel, so the request is not withdrawn automatically.

    Returns:
        Whether an agent was notified.
    """
    if draft.data.predecessor is None or any(
        turn.form in (None, requirement.form.name)
        and "UNTRIGGERED" not in requirement.state
        and "ANSWERED" not in requirement.state
        for requirement in draft.requirements
    ):
        return False
    request_ids = list(_find_earlier_requests(draft, turn.form))
    if request_ids:
        draft.notify_agent("cancel_forwarded", text=turn.text, requests=request_ids, form=turn.form)
        draft.queue_notice(Notice(kind="cancel_forwarded"))
    return bool(request_ids)


def _find_earlier_requests(draft: Draft, form_name: str | None) -> Iterator[str]:
    """Yield the id of each predecessor's request that the service may hold, of that form if any."""
    event, conversation_id = draft.event, draft.data.predecessor
    while conversation_id and (conversation := event.get(f"conversation/{conversation_id}")):
        for request in event.find(
            "request", ["STANDING", "UNRESOLVED"], conversation=conversation_id
        ):
            if not request.erased and form_name in (None, request.data.form_name or form_name):
                yield request.id
        conversation_id = conversation.data.predecessor
