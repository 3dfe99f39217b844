"""The conversation chart: permissions, who is in control, and everything sent to the user."""

from functools import lru_cache
from typing import Any

from ..engine import (
    BadInput,
    Chart,
    EffectType,
    EventType,
    Region,
    Rule,
    State,
    Timer,
    get_function_name,
)
from . import control_actions, free_text, inbox, notice_queue, routing, timeouts, turn_actions
from .assistant import Assistant
from .default_form import DEFAULT_FORM
from .field_actions import FieldInput, distribute_fields
from .form import Form
from .models import Conversation, Message, Notice, Opening, bind_model
from .policy import Policy, submit_or_ask
from .policy_runner import PolicyInput, run_policy
from .reply_conditions import is_deliverable
from .reply_language import collect_languages
from .request import build_request_chart
from .requirement import (
    HANDOFF_SENDERS,
    QUICK_BACKOFF,
    QUICK_RETRIES,
    SHARED_EVENTS,
    build_requirement_chart,
)
from .turn import Turn
from .upgrade import build_definition_arguments, upgrade_conversation
lazy from .worlds import build_worlds

REGIONS = [
    Region(
        "status",
        labels={"zh": "会话状态"},
        states=[
            State("OPEN", labels={"zh": "进行中"}),
            State("ENDED", final=True, labels={"zh": "已结束"}),
        ],
    ),
    Region(
        "control",
        labels={"zh": "控制权"},
        states=[
            State(
                "AI_IN_CONTROL",
                labels={"zh": "AI 控制"},
                timers=[
                    Timer("reminder_due", timeouts.get_reminder_delay),
                    Timer("handoff_overdue", timeouts.get_handoff_delay),
                ],
            ),
            State("HUMAN_HANDOFF", labels={"zh": "已转人工"}),
        ],
    ),
]

# Messages, permissions and the outcomes of effects are accepted after the end too.
ANY_STATUS = ["OPEN", "ENDED"]

# fmt: off
TURN_RULES = [
    Rule(ANY_STATUS, "user_spoke", actions=turn_actions.take_turn),
    Rule(ANY_STATUS, "part_given", actions=turn_actions.refuse_part),
    Rule("OPEN", "requirement_named", guard=routing.is_opened, actions=routing.focus_requirement),
    Rule(ANY_STATUS, "permissions_given", actions=turn_actions.store_permissions),
    Rule("OPEN", "cancel_requested",
         guard=routing.is_unambiguous, actions=routing.cancel_requirement),
    Rule("OPEN", "requirement_opened", actions=routing.open_requirement),
    Rule("OPEN", "intent_voiced", actions=routing.trigger_requirement),
    Rule("OPEN", "fields_given", actions=distribute_fields),
    Rule("OPEN", "value_given", actions=turn_actions.refuse_part),
    Rule("OPEN", "resume_requested", actions=turn_actions.resume_requirements),
    Rule("OPEN", "confirmation_answered", actions=turn_actions.answer_confirmation),
    Rule("OPEN", "deferral_requested", actions=turn_actions.defer_requirements),
    Rule("OPEN", "human_requested", actions=turn_actions.request_agent),
    Rule("OPEN", "digression_started", actions=turn_actions.start_digression),
    Rule(ANY_STATUS, "turn_ended", actions=turn_actions.end_turn),
    Rule("OPEN", ["budgets_updated", "values_expired"], actions=run_policy),
]

REPLY_RULES = [
    Rule(ANY_STATUS, ["receipt_recorded", "control_settled"], actions=run_policy),
    Rule("OPEN", "policy_overruled"),
    Rule("OPEN", "reply_owed", actions=notice_queue.queue_notice),
    Rule("OPEN", "summary_restored", actions=[notice_queue.queue_notice, run_policy]),
    Rule(ANY_STATUS, "incident_reported", actions=notice_queue.report_incident),
    Rule(ANY_STATUS, "reply_delivered", actions=notice_queue.record_delivery),
    Rule(ANY_STATUS, "reply_withheld", actions=notice_queue.record_drop),
    Rule(ANY_STATUS, "reply_failed", actions=notice_queue.record_failure),
    Rule(ANY_STATUS, "reply_unknown", actions=notice_queue.record_unknown_delivery),
]

MODEL_RULES = [
    Rule(ANY_STATUS, "message_received", actions=inbox.store_message),
    Rule(ANY_STATUS, "turn_extracted", actions=inbox.apply_extracted_turn),
    Rule(ANY_STATUS, "extraction_due", actions=inbox.start_extraction),
    Rule(ANY_STATUS, "extraction_dropped", guard=inbox.is_superseded,
         actions=inbox.start_extraction),
    Rule(ANY_STATUS, ["extraction_failed", "extraction_dropped"],
         actions=inbox.report_failed_extraction),
    Rule(ANY_STATUS, "extraction_unknown", actions=inbox.allow_repeat),
    Rule("OPEN", "answer_produced", actions=free_text.send_answer),
    Rule("OPEN", "answer_dropped", actions=free_text.skip_answer),
    Rule("OPEN", "answer_failed", actions=free_text.report_missing_answer),
]

CONTROL_RULES = [
    Rule("OPEN", "conversation_ended", "ENDED", actions=control_actions.forward_control_event),
    Rule("OPEN", ["approved", "declined"], actions=control_actions.forward_review),
    Rule("AI_IN_CONTROL", "handoff_completed", "HUMAN_HANDOFF",
         actions=control_actions.forward_control_event),
    Rule("AI_IN_CONTROL", "ai_spoke", actions=free_text.send_ai_text),
    Rule("AI_IN_CONTROL", "reminder_due", actions=timeouts.send_reminder),
    Rule("AI_IN_CONTROL", "handoff_overdue", actions=timeouts.request_agent_again),
    Rule("HUMAN_HANDOFF", "handed_back", "AI_IN_CONTROL",
         actions=control_actions.forward_control_event),
    Rule("HUMAN_HANDOFF", "agent_spoke", actions=free_text.send_agent_text),
]
# fmt: on

EXTERNAL_EVENTS = [
    EventType("user_spoke", Turn, senders=["user"], examples=[{"intent": True}]),
    EventType("message_received", Message, senders=["user"], examples=[{"text": "Hello"}]),
    EventType("ai_spoke", free_text.AiText, senders=["ai"], examples=[{"text": "Hello"}]),
    EventType("agent_spoke", free_text.AgentText, senders=["human"], examples=[{"text": "Hello"}]),
    EventType("handoff_completed", control_actions.Takeover, senders=HANDOFF_SENDERS),
    *SHARED_EVENTS,
]

INTERNAL_PAYLOADS: dict[str, Any] = {
    "part_given": dict,
    "requirement_named": routing.Named,
    "permissions_given": turn_actions.PermissionChange,
    "cancel_requested": routing.Targeted,
    "requirement_opened": routing.Intent,
    "intent_voiced": routing.Intent,
    "fields_given": FieldInput,
    "value_given": dict,
    "resume_requested": routing.Targeted,
    "confirmation_answered": turn_actions.ConfirmationAnswer,
    "deferral_requested": turn_actions.Deferral,
    "human_requested": turn_actions.UserText,
    "digression_started": turn_actions.UserText,
    "turn_ended": turn_actions.TurnEnd,
    "budgets_updated": turn_actions.TurnEnd,
    "values_expired": PolicyInput,
    "receipt_recorded": None,
    "control_settled": None,
    "policy_overruled": dict,
    "reply_owed": Notice,
    "summary_restored": Notice,
    "incident_reported": notice_queue.Incident,
    "extraction_due": None,
}

EFFECTS = [
    EffectType(
        "reply",
        condition=is_deliverable,
        success_matters=notice_queue.is_tracked_reply,
        on_success="reply_delivered",
        on_dropped="reply_withheld",
        on_failure="reply_failed",
        on_unknown="reply_unknown",
    ),
    EffectType("notify_agent"),
    EffectType(
        "extract_turn",
        idempotent=True,
        retries=QUICK_RETRIES,
        backoff=QUICK_BACKOFF,
        condition=inbox.covers_inbox,
        on_success="turn_extracted",
        on_dropped="extraction_dropped",
        on_failure="extraction_failed",
        on_unknown="extraction_unknown",
    ),
    EffectType(
        "answer_question",
        idempotent=True,
        retries=QUICK_RETRIES,
        backoff=QUICK_BACKOFF,
        on_success="answer_produced",
        on_dropped="answer_dropped",
        on_failure="answer_failed",
    ),
]


def conversation_chart(
    form: Assistant | Form, policy: Policy = submit_or_ask
) -> Chart[Conversation]:
    """Return the conversation chart, with the requirement and request charts as its parts.

    Args:
        form: The assistant, or the single form, that the conversation collects.
        policy: Decides what to submit, ask or say after each turn, receipt and hand-back.

    Raises:
        BadInput: `form` is neither an `Assistant` nor a `Form`.
    """
    if not isinstance(form, Assistant | Form):
        raise BadInput(
            f"conversation_chart takes an Assistant or a Form, not a {type(form).__name__}. "
            "Build one with Assistant.load or Form.load."
        )
    return _build_chart(Assistant.from_form(form), policy)


def _load_worlds(chart: Chart[Any]) -> list[Any]:
    return build_worlds(chart)  # imported here on first use: only the checker needs it


@lru_cache(maxsize=128)
def _build_chart(assistant: Assistant, policy: Policy) -> Chart[Conversation]:
    model = bind_model(
        Conversation, assistant, policy=staticmethod(policy), languages=collect_languages(assistant)
    )
    internal_events = [
        EventType(name, payload, senders=()) for name, payload in INTERNAL_PAYLOADS.items()
    ]
    policy_name = None if policy is submit_or_ask else get_function_name(policy)
    return Chart(
        "conversation",
        description="A conversation that collects requirements and submits each of them once.",
        labels={"zh": "会话"},
        regions=REGIONS,
        rules=[*TURN_RULES, *REPLY_RULES, *MODEL_RULES, *CONTROL_RULES],
        data=model,
        creation=Opening,
        on_create=[control_actions.start_conversation],
        events=[*EXTERNAL_EVENTS, *internal_events],
        effects=EFFECTS,
        invariants=[control_actions.asks_only_while_in_control],
        indexes={"customer": lambda conversation, _: conversation.customer},
        related=["conversation"],
        kept=["form_name", "customer", "predecessor", "count", "live", "focus"],
        on_erase=[control_actions.erase_parts],
        **build_definition_arguments(assistant, upgrade_conversation),
        options={
            "form": None if assistant == Assistant.from_form(DEFAULT_FORM) else assistant.name,
            "policy": policy_name,
        },
        parts=[build_requirement_chart(assistant), build_request_chart(assistant)],
        worlds=_load_worlds,
        creates=["requirement", "request"],
        sends_to=["requirement", "request"],
    )
