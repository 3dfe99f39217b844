"""The objects of a research assistant: their charts, the factories of those, and queries."""

lazy from .candidate import CANDIDATE, candidate_chart
lazy from .candidate_kinds import Candidate, CandidateKind
lazy from .conditions import Condition, ConditionKind
lazy from .evidence_packet import EVIDENCE_PACKET, EvidencePacket
lazy from .fin_object import FIN_OBJECT, fin_object_chart
lazy from .group_merge import Output
lazy from .group_payloads import TaskGroup
lazy from .judgment import JUDGMENT, judgment_chart
lazy from .judgment_models import Judgment
lazy from .profile import PROFILE, profile_chart
lazy from .provider import PROVIDER, provider_chart
lazy from .provider_pool import PROVIDER_POOL, provider_pool_chart
lazy from .queries import (
    ConfirmedStore,
    confirmed_store,
    evidence_packets,
    fallback_providers,
    pending_candidates,
    predecessors,
    review_chain,
    serving_provider,
    startable_tasks,
    visible_output,
)
lazy from .session import SESSION, session_chart
lazy from .session_context import ContextSnapshot, Session, anchors
lazy from .task import TASK, task_chart
lazy from .task_group import TASK_GROUP, task_group_chart
lazy from .task_payloads import Task
lazy from .watchlist import WATCHLIST, watchlist_chart

__all__ = [
    "CANDIDATE",
    "EVIDENCE_PACKET",
    "FIN_OBJECT",
    "JUDGMENT",
    "PROFILE",
    "PROVIDER",
    "PROVIDER_POOL",
    "SESSION",
    "TASK",
    "TASK_GROUP",
    "WATCHLIST",
    "Candidate",
    "CandidateKind",
    "Condition",
    "ConditionKind",
    "ConfirmedStore",
    "ContextSnapshot",
    "EvidencePacket",
    "Judgment",
    "Output",
    "Session",
    "Task",
    "TaskGroup",
    "anchors",
    "candidate_chart",
    "confirmed_store",
    "evidence_packets",
    "fallback_providers",
    "fin_object_chart",
    "judgment_chart",
    "pending_candidates",
    "predecessors",
    "profile_chart",
    "provider_chart",
    "provider_pool_chart",
    "review_chain",
    "serving_provider",
    "session_chart",
    "startable_tasks",
    "task_chart",
    "task_group_chart",
    "visible_output",
    "watchlist_chart",
]
