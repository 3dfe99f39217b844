"""The request chart: one requirement's record at the downstream service.

It outlives its requirement and its conversation, because receipts come late and a withdrawal or
a changed permission must still reach the service.
"""

from ..engine import Chart, EffectType, EventType, Region, Rule, State, Timer
from . import request_actions as actions
from .assistant import Assistant
from .models import Request, Submission, bind_model, get_owner
from .requirement_actions import report_receipt
from .upgrade import build_definition_arguments, upgrade_request

REGIONS = [
    Region(
        "service",
        labels={"zh": "下游记录"},
        states=[
            State("ABSENT", labels={"zh": "未创建"}),
            State("STANDING", labels={"zh": "已创建"}),
            State("WITHDRAWN", final=True, labels={"zh": "已撤回"}),
        ],
    ),
    Region(
        "operation",
        labels={"zh": "当前操作"},
        states=[
            State("IDLE", labels={"zh": "空闲"}),
            State(
                "UNRESOLVED",
                labels={"zh": "未决"},
                children=[
                    State("SENDING", labels={"zh": "发送中"}),
                    State("RETRYING", labels={"zh": "等待重试"}),
                    State(
                        "UNKNOWN",
                        labels={"zh": "结果未知"},
                        timers=[Timer("operation_overdue", actions.get_unknown_delay)],
                    ),
                ],
            ),
        ],
    ),
]

# fmt: off
RULES = [
    Rule("ABSENT", "operation_succeeded", "STANDING"),
    Rule("STANDING", "operation_succeeded", "WITHDRAWN", guard=actions.was_withdrawal),

    Rule("IDLE", "submitted", "SENDING",
         guard=actions.is_not_cancelled, actions=actions.submit_values),
    Rule("IDLE", "permissions_changed", "SENDING",
         guard=actions.has_old_permissions, actions=actions.amend_permissions),
    Rule("IDLE", "requirement_cancelled", "SENDING",
         guard=actions.is_submitted, actions=[actions.mark_cancelled, actions.withdraw_request]),

    Rule("UNKNOWN", "operation_unknown"),  # a repeat must not restart the timer
    Rule("UNKNOWN", "operation_overdue", actions=actions.report_delay),
    Rule("UNKNOWN", "permissions_changed",
         guard=actions.has_denial, actions=actions.report_blocked_denial),
    Rule("UNKNOWN", "requirement_cancelled",
         actions=[actions.mark_cancelled, actions.report_blocked_cancel]),

    Rule("UNRESOLVED", "operation_retried", "RETRYING", actions=report_receipt),
    Rule("UNRESOLVED", "operation_unknown", "UNKNOWN",
         actions=[actions.report_blocked_work, report_receipt]),
    Rule("UNRESOLVED", "operation_succeeded", "IDLE",
         actions=[actions.record_success, actions.start_waiting_work]),
    Rule("UNRESOLVED", "operation_failed", "IDLE",
         actions=[actions.record_failure, actions.start_waiting_work]),
    Rule("UNRESOLVED", "operation_dropped", "IDLE", guard=actions.was_sendable,
         actions=[actions.record_failure, actions.start_waiting_work]),
    Rule("UNRESOLVED", "operation_dropped", "IDLE", actions=actions.start_waiting_work),

    Rule("operation", "permissions_changed"),
    Rule("operation", "requirement_cancelled", actions=actions.mark_cancelled),
    Rule("operation", "retry_allowed", actions=actions.clear_failure),
]
# fmt: on

SERVICE_REQUEST = EffectType(
    "service_request",
    strict=True,
    condition=actions.is_sendable,
    on_success="operation_succeeded",
    on_retry="operation_retried",
    on_failure="operation_failed",
    on_unknown="operation_unknown",
    on_dropped="operation_dropped",
)


def build_request_chart(assistant: Assistant) -> Chart[Request]:
    """Return the chart of the downstream requests of `assistant`."""
    return Chart(
        "request",
        description="A requirement's record at the service, and the operation under way.",
        labels={"zh": "服务请求"},
        regions=REGIONS,
        rules=RULES,
        data=bind_model(Request, assistant),
        events=[
            EventType("submitted", Submission, examples=[{"fields": {"category": "pump"}}]),
            EventType("permissions_changed"),
            EventType("requirement_cancelled"),
            EventType("retry_allowed"),
        ],
        effects=[SERVICE_REQUEST],
        invariants=[actions.has_values_if_created],
        indexes={"conversation": lambda request, _: request.conversation},
        related=["conversation"],
        owner=get_owner,
        kept=["conversation", "number", "form_name"],
        **build_definition_arguments(assistant, upgrade_request),
        refers_to=["conversation", "requirement"],
        sends_to=["conversation", "requirement"],
    )
