"""Queries for `handle.ask`. Each reads one consistent state, with overdue timers applied."""

from dataclasses import dataclass
from typing import Any

from ..engine import Context, NotFound, Snapshot
from .candidate_kinds import Candidate
from .dependencies import find_ready_tasks, get_task_name
from .evidence_packet import EvidencePacket
from .group_merge import Output, build_output
from .group_payloads import TaskGroup
from .judgment_models import Judgment
from .provider_pool import ProviderPool, iter_usable_providers
from .references import accepts_events, get_existing
from .session_context import Session
from .task_payloads import Task


@dataclass(frozen=True)
class ConfirmedStore:
    """Everything that a user has confirmed."""

    judgments: list[Snapshot[Judgment]]
    watchlist: list[str]
    profile: dict[str, Any]


def confirmed_store(session: Session, event: Context[Any]) -> ConfirmedStore:
    """Query a session for what its user has confirmed, in this session or any other.

    Raises:
        NotFound: The session is erased, so its user is unknown.
    """
    if get_existing(event.ref, event).erased:
        raise NotFound(f"{event.ref} is erased and has no user. Ask session/<user>.default.")
    if session.user is None:
        return ConfirmedStore([], [], {})
    watchlist = event.get(f"watchlist/{session.user}")
    profile = event.get(f"profile/{session.user}")
    return ConfirmedStore(
        judgments=event.find("judgment", "KEPT", user=session.user),
        watchlist=watchlist.data.objects if watchlist else [],
        profile=profile.data.fields if profile else {},
    )


def pending_candidates(session: Session, event: Context[Any]) -> list[Snapshot[Candidate]]:
    """Query a session for the candidates that its user can still confirm or reject."""
    return list(filter(accepts_events, event.find("candidate", "PENDING", session=event.id)))


def review_chain(judgment: Judgment, event: Context[Any]) -> list[Snapshot[Judgment]]:
    """Query any version of a judgment for all of its versions, from first to latest."""
    versions = event.find("judgment", chain=judgment.chain or event.id)
    return sorted(versions, key=lambda version: version.data.version)


def startable_tasks(group: TaskGroup, event: Context[Any]) -> list[str]:
    """Query a group for the ids of tasks that may all start now, at most one for each free slot."""
    if not accepts_events(get_existing(event.ref, event)):
        return []
    return [task.id for task in find_ready_tasks(group, event) if accepts_events(task)]


def predecessors(task: Task, event: Context[Any]) -> dict[str, Snapshot[Task]]:
    """Query a task for the tasks that it requires or uses, by their names in the plan."""
    snapshots = event.find("task", feeds=event.id)
    return {get_task_name(task.group, snapshot.id): snapshot for snapshot in snapshots}


def evidence_packets(task: Task, event: Context[Any]) -> list[EvidencePacket]:
    """Query a task for its evidence packets in recorded order, each after its dependencies."""
    snapshots = event.find("evidence_packet", task=event.id)
    packets = [snapshot.data for snapshot in snapshots if not snapshot.erased]
    return sorted(packets, key=lambda packet: packet.number)


def visible_output(data: Task | TaskGroup, event: Context[Any]) -> Output | None:
    """Query a task or group for what the user may see.

    Returns:
        None until it has ended, if it is cancelled or erased, and for a task in a group.
    """
    if get_existing(event.ref, event).erased:
        return None
    if isinstance(data, TaskGroup):
        return build_output(data, event)
    if data.group:
        return None
    if "COMPLETED" in event.state:
        return Output("partial" if data.degraded else "full", data.result, data.gaps, None)
    if "FAILED" in event.state:
        return Output("failed", None, [], data.explanation)
    return None


def fallback_providers(pool: ProviderPool, event: Context[Any]) -> list[str]:
    """Query a pool for the ids of its usable providers, in the order in which to try them."""
    return list(dict.fromkeys(provider_id for _, provider_id in iter_usable_providers(pool, event)))


def serving_provider(pool: ProviderPool, event: Context[Any]) -> str | None:
    """Query a pool for the id of the provider to call first, or None if none is usable."""
    return next((provider_id for _, provider_id in iter_usable_providers(pool, event)), None)
