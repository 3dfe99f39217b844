"""The `session` chart: a conversation whose context stays within a token budget."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from pydantic import BaseModel, create_model

from ..engine import (
    Chart,
    Context,
    Create,
    Data,
    EffectType,
    EventType,
    Outcomes,
    Refuse,
    Rule,
    Send,
    State,
    Timer,
    Update,
)
from . import session_context as context
from .chart_helpers import (
    DurationArgument,
    add_data_fields,
    build_labels,
    get_extra_field_names,
    get_worlds,
    parse_duration_argument,
    relate_provider_call,
    serialize_fields,
    validate_positive_integers,
)
from .field_types import Id, Ids, Language, PositiveCount, Text
from .references import (
    DEFAULT_SESSION_SUFFIX,
    RELATED,
    accepts_events,
    create_missing,
    erase_candidates,
    erase_content,
    get_existing,
)
from .senders import HOST, PARTICIPANTS, USER
from .session_context import NewBudget, NewMessage, NewSnapshot, Session


class NewSession(Data):
    user: Id | None = None
    title: Text | None = None
    lang: Language | None = None


class Focus(Data):
    fin_objects: Ids
    judgments: Ids = []


class Title(Data):
    title: Text


def is_not_default(session: Session, event: Context[Any]) -> bool:
    """A user's default session cannot be archived or deleted."""
    return not session.is_default


def has_no_live_task(session: Session, event: Context[Any]) -> bool:
    """A session is archived only once its tasks have ended or been cancelled."""
    return all(task.erased for task in event.find("task", "LIVE", session=event.id))


def has_no_open_group(session: Session, event: Context[Any]) -> bool:
    """A session is archived only once its task groups are merged or cancelled."""
    return all(group.erased for group in event.find("task_group", "OPEN", session=event.id))


def ensure_default_session(session: Session, event: Context[Any]) -> Outcomes:
    """Mark `session/<user>.default` as the default, or create it with a user's first session."""
    if event.id.endswith(DEFAULT_SESSION_SUFFIX):
        user = event.id.removesuffix(DEFAULT_SESSION_SUFFIX)
        if not user or session.user not in (None, user):
            raise Refuse(
                f"an id that ends in {DEFAULT_SESSION_SUFFIX} is kept for that user's default "
                "session."
            )
        return Update(user=user, is_default=True)
    if session.user is None:
        return None
    chart = event.chart("session")
    extra_names = get_extra_field_names(chart, Session)
    required_names = [name for name in extra_names if chart.model.model_fields[name].is_required()]
    inherited = serialize_fields(session, ["budget", "lang", *required_names])
    return Create(f"session/{session.user}{DEFAULT_SESSION_SUFFIX}", inherited, if_missing=True)


def set_focus(session: Session, event: Context[Focus]) -> Outcomes:
    focus = event.data
    for judgment_id in focus.judgments:
        get_existing(f"judgment/{judgment_id}", event)
    return [Update(**dict(focus)), *create_missing("fin_object", focus.fin_objects, event)]


def set_title(session: Session, event: Context[Title]) -> Update:
    return Update(title=event.data.title)


def cancel_live_work(session: Session, event: Context[Any]) -> Iterator[Send]:
    """Cancel the session's open groups and live tasks, and expire its pending candidates."""
    for group in event.find("task_group", "OPEN", session=event.id):
        yield Send(group.ref, "cancelled", optional=True)
    for task in event.find("task", "LIVE", session=event.id):
        task_group = task.data.group and event.get(f"task_group/{task.data.group}")
        is_cancelled_by_group = task_group and accepts_events(task_group)
        if not is_cancelled_by_group:
            yield Send(task.ref, "cancelled", optional=True)
    for candidate in event.find("candidate", "PENDING", session=event.id):
        yield Send(candidate.ref, "expired", optional=True)


def erase_proposed_titles(session: Session, event: Context[Any]) -> Outcomes:
    return erase_candidates(event, session=event.id, kind="session_rename")


def context_is_within_budget(session: Session, event: Context[Any]) -> bool:
    """The context never has more tokens than the budget."""
    return session.tokens <= session.budget


def default_session_is_listed(session: Session, event: Context[Any]) -> bool:
    """A default session is never archived or deleted."""
    return not session.is_default or "LISTED" in event.state


def archived_session_is_idle(session: Session, event: Context[Any]) -> bool:
    """An archived session has no live task."""
    return "ARCHIVED" not in event.state or has_no_live_task(session, event)


def _build_states(snapshot_timeout: timedelta) -> list[State]:
    def get_snapshot_timeout(session: Session) -> timedelta | None:
        request = session.compression_request
        return snapshot_timeout if request and request.is_acknowledged else None

    snapshot_timer = Timer("compression_timed_out", get_snapshot_timeout)
    return [
        State("KEPT", labels=build_labels("Kept", "保留中"), children=[
            State("LISTED", labels=build_labels("In the default list", "在默认列表中"), children=[
                State("ACTIVE", labels=build_labels("Active", "活跃"), timers=[snapshot_timer]),
                State("SNAPSHOTTED", labels=build_labels("Snapshotted", "已压缩")),
            ]),
            State("ARCHIVED", labels=build_labels("Archived", "已归档")),
        ]),
        State("DELETED", final=True, labels=build_labels("Deleted", "已删除")),
    ]  # fmt: skip


RULES = [
    Rule("ACTIVE", "message_added", guard=context.is_within_budget, actions=context.admit_message),
    Rule("ACTIVE", "message_added", guard=[context.exceeds_budget, context.fits_empty_context],
         actions=[context.hold_message, context.request_compression]),
    Rule("SNAPSHOTTED", "message_added", guard=context.fits_empty_context,
         actions=context.hold_message),
    Rule("ACTIVE", "focus_changed", actions=set_focus),
    Rule("ACTIVE", "budget_changed", guard=context.fits_held_messages,
         actions=[context.set_budget, context.admit_held_messages, context.request_compression]),
    Rule("SNAPSHOTTED", "budget_changed", guard=context.fits_held_messages,
         actions=context.set_budget),
    Rule("ACTIVE", "snapshot_committed", "SNAPSHOTTED",
         guard=[context.needs_compression, context.keeps_all_anchors, context.is_small_enough],
         actions=context.replace_context),
    Rule("KEPT", "compression_succeeded", actions=context.apply_compression_receipt),
    Rule("KEPT", "compression_failed",
         actions=[relate_provider_call, context.clear_failed_request]),
    Rule("ACTIVE", "compression_timed_out", actions=context.clear_request),
    Rule(["SNAPSHOTTED", "ARCHIVED"], "resumed", "ACTIVE",
         actions=[context.admit_held_messages, context.request_compression]),
    Rule("ACTIVE", "archived", "ARCHIVED",
         guard=[is_not_default, has_no_live_task, has_no_open_group],
         actions=context.clear_request),
    Rule("KEPT", "renamed", actions=set_title),
    Rule("KEPT", "deleted", "DELETED", guard=is_not_default,
         actions=[cancel_live_work, erase_content]),
]  # fmt: skip

EVENTS = [
    EventType("message_added", NewMessage, senders=PARTICIPANTS, examples=[{"tokens": 600}]),
    EventType("focus_changed", Focus, senders=PARTICIPANTS, examples=[{"fin_objects": ["ACME"]}]),
    EventType("budget_changed", NewBudget, senders=(*HOST, "user"), examples=[{"budget": 1000}]),
    EventType("snapshot_committed", NewSnapshot, senders=HOST,
              examples=[{"tokens": 200, "anchors": ["ACME"]}, {"tokens": 900, "anchors": []}]),
    EventType("resumed", senders=PARTICIPANTS),
    EventType("archived", senders=USER),
    EventType("renamed", Title, senders=PARTICIPANTS, examples=[{"title": "Bank margins"}]),
    EventType("deleted", senders=USER),
]  # fmt: skip

COMPRESS_CONTEXT = EffectType(
    "compress_context",
    condition=context.is_deliverable_request,
    on_success="compression_succeeded",
    on_failure="compression_failed",
    on_unknown="compression_failed",
    on_dropped="compression_failed",
)


def session_chart(
    *,
    budget: int = 100_000,
    max_held: int = 1000,
    snapshot_timeout: DurationArgument = timedelta(minutes=5),
    data: type[BaseModel] | None = None,
    version: int = 1,
) -> Chart[Session]:
    """Build the `session` chart.

    Args:
        budget: The token budget of a session that is created without one.
        max_held: The most messages that may be held. A further one is rejected.
        snapshot_timeout: How long to wait for `snapshot_committed` after `compress_context` has
            succeeded with no snapshot. The next message then requests compression again.
        data: A model with extra data fields.
        version: The application's version of this chart.

    Raises:
        BadInput: An argument is invalid.
    """
    validate_positive_integers(budget=budget, max_held=max_held)
    snapshot_timeout = parse_duration_argument("snapshot_timeout", snapshot_timeout)
    settings = {"budget": budget, "max_held": max_held, "snapshot_timeout": snapshot_timeout}
    chart = Chart(
        "session",
        _build_states(snapshot_timeout),
        RULES,
        description="A conversation whose context stays within its budget of tokens.",
        labels=build_labels("Session", "会话"),
        data=Session,
        creation=create_model("NewSession", __base__=NewSession, budget=(PositiveCount, budget)),
        example={"user": "ann", "budget": 1000},
        on_create=[ensure_default_session],
        events=EVENTS,
        effects=[COMPRESS_CONTEXT],
        invariants=[context_is_within_budget, default_session_is_listed, archived_session_is_idle],
        indexes={"user": lambda session, _: session.user},
        related=RELATED,
        on_erase=[cancel_live_work, erase_proposed_titles],
        version=version,
        revision=3,
        settings=settings,
        worlds=get_worlds,
        refers_to=["fin_object", "judgment"],
        creates=["session", "fin_object"],
        sends_to=["task", "task_group", "candidate"],
    )
    return add_data_fields(chart, data)


SESSION = session_chart()
