"""Text that no template produces: the host's AI, a human agent, and answers to side questions."""

from typing import Annotated, Any

from pydantic import StringConstraints

from ..engine import Data, EffectResult, Emit
from .draft import Draft, draft_action
from .models import Notice
from .policy_runner import respond_to_event

type NonBlankText = Annotated[str, StringConstraints(pattern=r"\S")]


class AiText(Data):
    """Text from the host's AI. `reply_to` is the event id of the user's message that it answers."""

    text: NonBlankText
    reply_to: str | None = None


class AgentText(Data):
    """Text from the human agent who is in control."""

    text: NonBlankText
    agent: str | None = None


def _emit_text(draft: Draft, kind: str, text: str, **details: Any) -> None:
    draft.emit_reply({"kind": kind, "text": text, "lang": draft.data.language} | details)


@draft_action
def send_ai_text(draft: Draft, ai_text: AiText) -> None:
    """Emit the text, with a `sequence` that a later message of the user overtakes."""
    data = draft.data
    is_overtaken = None not in (ai_text.reply_to, data.message_id) and (
        ai_text.reply_to != data.message_id
    )
    sequence = 0 if is_overtaken else data.reply_count + 1
    _emit_text(draft, "ai", ai_text.text, reply_to=ai_text.reply_to, sequence=sequence)


@draft_action
def send_agent_text(draft: Draft, agent_text: AgentText) -> None:
    _emit_text(draft, "agent", agent_text.text, agent=agent_text.agent)


def request_answer(draft: Draft, text: str) -> None:
    """Emit `answer_question` for the side question `text`."""
    draft.outcomes.append(Emit("answer_question", {"text": text} | draft.build_model_context()))


@draft_action
def send_answer(draft: Draft, result: EffectResult) -> None:
    """Send the handler's `text`, if it returned any, and then the open question."""
    text = (result.result or {}).get("text")
    if isinstance(text, str) and text.strip() and not draft.under_human:
        _emit_text(draft, "answer", text)
    _end_digression(draft)


@draft_action
def report_missing_answer(draft: Draft, result: EffectResult) -> None:
    draft.notify_agent("answer_failed", text=result.data["text"], detail=result.reason)
    draft.queue_notice(Notice(kind="no_answer"))
    _end_digression(draft)


@draft_action
def skip_answer(draft: Draft, result: EffectResult) -> None:
    _end_digression(draft)


def _end_digression(draft: Draft) -> None:
    if draft.data.hold == "answer" and not draft.event.count_queued("answer_question"):
        draft.update(hold=None)
    respond_to_event(draft)
