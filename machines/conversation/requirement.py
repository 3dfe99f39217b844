"""The requirement chart: the phase of one requirement, and who is in control of it."""

from datetime import timedelta

from ..engine import Chart, EffectType, EventType, Region, Rule, State
from . import requirement_actions as actions
from . import requirement_events as payloads
from . import requirement_guards as guards
from .assistant import Assistant
from .models import Requirement, Submission, bind_model, get_owner
from .upgrade import build_definition_arguments, upgrade_requirement

COLLECTING = State(
    "COLLECTING",
    headline=True,
    labels={"zh": "收集中"},
    children=[
        State("GATHERING", labels={"zh": "收集字段"}, on_entry=[actions.clear_review]),
        State("CONFIRMING", labels={"zh": "待确认"}),
        State("REVISING", labels={"zh": "待修改"}),
        State("CONFIRMED", labels={"zh": "已确认"}),
        State("AWAITING_APPROVAL", labels={"zh": "待审批"}),
        State("APPROVED", labels={"zh": "已批准"}),
        State("DECLINED", labels={"zh": "未批准"}),
        State("LOOKING_UP", labels={"zh": "查询中"}),
        State("ANSWERED", labels={"zh": "已答复"}),
        State("LOOKUP_FAILED", labels={"zh": "查询失败"}),
    ],
)

PHASE = Region(
    "phase",
    labels={"zh": "流程阶段"},
    states=[
        State(
            "LIVE",
            labels={"zh": "未终止"},
            children=[
                State("UNTRIGGERED", labels={"zh": "未触发"}),
                COLLECTING,
                State("SUMMARIZED", labels={"zh": "已摘要"}),
            ],
        ),
        State("TERMINATED", final=True, labels={"zh": "已终止"}),
    ],
)

CONTROL_MODE = Region(
    "control_mode",
    labels={"zh": "控制模式"},
    states=[
        State(
            "AI_ACTIVE",
            headline=True,
            labels={"zh": "AI 主动"},
            children=[
                State("UNRESTRICTED", labels={"zh": "常规"}),
                State("RESTRICTED", labels={"zh": "受限"}, on_entry=[actions.renew_budgets]),
            ],
        ),
        State("PAUSED", labels={"zh": "暂停"}),
        State("HUMAN_HANDOFF", labels={"zh": "已转人工"}),
    ],
)

FIELD_EVENTS = ["fields_changed", "values_rejected"]

# fmt: off
PHASE_RULES = [
    Rule("UNTRIGGERED", "intent_detected", "COLLECTING", actions=actions.assign_form),
    Rule("COLLECTING", "summary_committed", "SUMMARIZED",
         guard=guards.matches_submission, actions=actions.send_summary),
    Rule("COLLECTING", "summary_restored", "SUMMARIZED",
         guard=guards.matches_last_summary, actions=actions.keep_summary),
    Rule("GATHERING", "fields_changed", actions=actions.store_fields),
    Rule("COLLECTING", "fields_changed", "GATHERING",
         guard=guards.changes_values, actions=actions.store_fields),
    Rule("COLLECTING", "values_rejected", "GATHERING", actions=actions.store_fields),
    Rule("SUMMARIZED", FIELD_EVENTS, "COLLECTING", guard=guards.changes_summary,
         actions=[actions.store_fields, actions.mark_for_regeneration]),
    Rule("LIVE", FIELD_EVENTS, actions=actions.store_fields),
    Rule("LIVE", "correction_committed", actions=actions.send_correction),
    Rule("LIVE", "session_expired", actions=actions.mark_expired),
    Rule("LIVE", "requirement_cancelled", "TERMINATED", actions=actions.withdraw_fields),
    Rule("LIVE", "conversation_ended", "TERMINATED"),
]

CONFIRMATION_RULES = [
    Rule("GATHERING", "confirmation_requested", "CONFIRMING", actions=actions.start_review),
    Rule("CONFIRMING", "confirmation_delivered", actions=actions.mark_presented),
    Rule(["CONFIRMING", "REVISING"], "user_confirmed", "CONFIRMED",
         guard=guards.is_presented, actions=actions.accept_values),
    Rule("CONFIRMING", "user_objected", "REVISING"),
    Rule(["CONFIRMING", "REVISING", "CONFIRMED"], "session_expired", "GATHERING",
         actions=actions.mark_expired),
]

APPROVAL_RULES = [
    Rule(["GATHERING", "CONFIRMED"], "approval_requested", "AWAITING_APPROVAL",
         actions=actions.start_review),
    Rule("AWAITING_APPROVAL", "approved", "APPROVED", guard=guards.matches_review),
    Rule("AWAITING_APPROVAL", "declined", "DECLINED",
         guard=guards.matches_review, actions=actions.report_decline),
]

LOOKUP_RULES = [
    Rule("GATHERING", "lookup_requested", "LOOKING_UP",
         actions=[actions.start_review, actions.start_lookup]),
    Rule("LOOKING_UP", "lookup_succeeded", "ANSWERED", guard=guards.is_result_current,
         actions=[actions.send_result, actions.report_receipt]),
    Rule("LOOKING_UP", "lookup_failed", guard=guards.rejects_fields,
         actions=[actions.reject_fields, actions.report_receipt]),
    Rule("LOOKING_UP", "lookup_failed", "LOOKUP_FAILED", guard=guards.is_result_current,
         actions=[actions.report_lookup_failure, actions.report_receipt]),
    Rule("LIVE", ["lookup_succeeded", "lookup_failed"]),  # for outdated values
    Rule("COLLECTING", "result_expired", "GATHERING"),
    Rule("LOOKUP_FAILED", "user_resumed", "GATHERING"),
]

CONTROL_RULES = [
    Rule("AI_ACTIVE", "ask_unanswered", actions=actions.charge_ask),
    Rule("AI_ACTIVE", "ask_budget_exhausted", "PAUSED", actions=actions.exhaust_budget),
    Rule("AI_ACTIVE", "user_deferred", "PAUSED", actions=actions.mark_shelved),
    Rule("AI_ACTIVE", "user_resumed", actions=actions.allow_retry),
    Rule("AI_ACTIVE", "confirmation_renewed", actions=actions.renew_confirmation),
    Rule("PAUSED", "user_deferred", actions=actions.mark_shelved),
    Rule("PAUSED", "fields_changed", "RESTRICTED", guard=guards.ends_pause),
    Rule("PAUSED", "user_resumed", "RESTRICTED", actions=actions.allow_retry),
    Rule("PAUSED", "result_expired", "RESTRICTED"),
    Rule("PAUSED", ["user_confirmed", "user_objected"], "RESTRICTED", guard=guards.is_presented),
    Rule("PAUSED", "confirmation_renewed", "RESTRICTED", guard=guards.is_paused_by_confirmation),
    Rule(["AI_ACTIVE", "PAUSED"], "handoff_completed", "HUMAN_HANDOFF"),
    Rule("HUMAN_HANDOFF", "handed_back", "RESTRICTED"),
]
# fmt: on

AGENTS = ("human", "operator")
HANDOFF_SENDERS = ("system", *AGENTS)
SHARED_EVENTS = [  # declared alike by the conversation, which passes them on
    EventType("handed_back", senders=AGENTS),
    EventType("conversation_ended", senders=["system", "user", *AGENTS]),
    EventType("approved", payloads.Review, senders=AGENTS),
    EventType("declined", payloads.Review, senders=AGENTS),
]

# How effects that are safe to repeat are retried: soon and briefly, since a user is waiting.
QUICK_RETRIES = 3
QUICK_BACKOFF = timedelta(seconds=2)

LOOKUP = EffectType(
    "lookup",
    idempotent=True,
    retries=QUICK_RETRIES,
    backoff=QUICK_BACKOFF,
    condition=guards.is_lookup_current,
    on_success="lookup_succeeded",
    on_failure="lookup_failed",
    on_dropped="lookup_failed",
)


def build_requirement_chart(assistant: Assistant) -> Chart[Requirement]:
    """Return the chart of the requirements of `assistant`."""
    first_field = next(iter(assistant.first_form.fields))
    asked = [{"field": first_field}]
    changes = [{"fields": {first_field: {"status": "VALID", "value": "x"}}}]
    return Chart(
        "requirement",
        description="One thing that the user needs: its phase, and who is in control.",
        labels={"zh": "需求"},
        regions=[PHASE, CONTROL_MODE],
        rules=[*PHASE_RULES, *CONFIRMATION_RULES, *APPROVAL_RULES, *LOOKUP_RULES, *CONTROL_RULES],
        data=bind_model(Requirement, assistant),
        on_create=[actions.initialize_fields],
        events=[
            EventType("intent_detected", payloads.FormChoice, senders=["user"]),
            EventType("fields_changed", payloads.Changes, senders=["user"], examples=changes),
            EventType("values_rejected", payloads.Changes, senders=()),
            EventType("summary_committed", Submission, senders=()),
            EventType("correction_committed", Submission, senders=()),
            EventType("summary_restored", senders=()),
            EventType("session_expired", payloads.OldFields, senders=()),
            EventType("requirement_cancelled", senders=["user"]),
            EventType("ask_unanswered", payloads.AskedField, examples=asked),
            EventType("ask_budget_exhausted", payloads.AskedField, examples=asked),
            EventType("user_deferred", payloads.Shelving, senders=["user"]),
            EventType("user_resumed", senders=["user"]),
            EventType("confirmation_requested", senders=()),
            EventType("confirmation_delivered", senders=()),
            EventType("confirmation_renewed", senders=()),
            EventType("user_confirmed", senders=["user"]),
            EventType("user_objected", senders=["user"]),
            EventType("approval_requested", senders=()),
            EventType("lookup_requested", senders=()),
            EventType("result_expired", senders=()),
            EventType("handoff_completed", senders=HANDOFF_SENDERS),
            *SHARED_EVENTS,
        ],
        effects=[LOOKUP],
        invariants=[guards.has_current_summary],
        indexes={"conversation": lambda requirement, _: requirement.conversation},
        related=["conversation"],
        owner=get_owner,
        kept=["conversation", "number", "form_name"],
        **build_definition_arguments(assistant, upgrade_requirement),
        refers_to=["conversation"],
        sends_to=["conversation", "request"],
    )
