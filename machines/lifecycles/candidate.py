"""The `candidate` chart: a change that the assistant proposes and only the user can confirm."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel

from ..engine import (
    BadInput,
    Chart,
    Context,
    Data,
    Erase,
    EventType,
    Outcomes,
    Refuse,
    Rule,
    State,
    Timer,
    Update,
)
from .candidate_kinds import (
    BUILT_IN_KINDS,
    Candidate,
    CandidateContent,
    CandidateKind,
    get_kind,
    validate_candidate,
)
from .chart_helpers import (
    DurationArgument,
    add_data_fields,
    build_labels,
    get_worlds,
    parse_duration_argument,
)
from .examples import EDIT_EXAMPLE, JUDGMENT_EXAMPLE
from .field_types import Id
from .references import (
    RELATED,
    create_missing_default_session,
    erase_content,
    get_existing,
    get_open_session,
    send_before_erasure,
)
from .senders import USER

# By event: where the entries of a task hold the candidates that it proposed.
_PROPOSAL_PATHS = {
    "result_produced": ("candidates",),
    "run_succeeded": ("result.candidates",),
    "receipt": ("result.candidates",),
}


class NewCandidate(CandidateContent):
    session: Id | None = None
    task: Id | None = None


class EditedPayload(Data):
    payload: dict[str, Any]


def is_target_unchanged(candidate: Candidate, event: Context[Any]) -> bool:
    """What a candidate overwrites must be as it was when proposed. Else edit it, or reject it."""
    guard = get_kind(candidate.kind, event).is_current
    return guard is None or bool(guard(candidate, event))


def validate_proposal(candidate: Candidate, event: Context[NewCandidate]) -> Update:
    if candidate.task:
        task = get_existing(f"task/{candidate.task}", event)
        if task.data.session not in (None, candidate.session):
            raise Refuse(f"session: {task.ref} belongs to session/{task.data.session}.")
    if candidate.session:
        get_open_session(candidate.session, event)
    return validate_candidate(event.data, candidate.session, event)


def set_expiry(candidate: Candidate, event: Context[NewCandidate]) -> Update | None:
    expires_after = event.data.expires_after
    return Update(expires_at=event.at + expires_after) if expires_after else None


def prepare_target(candidate: Candidate, event: Context[Any]) -> Outcomes:
    prepare = get_kind(candidate.kind, event).prepare
    return prepare(candidate, event) if prepare else None


def apply_edits(candidate: Candidate, event: Context[EditedPayload]) -> Update:
    return Update(payload=get_kind(candidate.kind, event).parse_payload(event.data.payload, event))


def write_target(candidate: Candidate, event: Context[Any]) -> Outcomes:
    return get_kind(candidate.kind, event).write(candidate, event)


def ensure_default_session(candidate: Candidate, event: Context[Any]) -> Outcomes:
    return create_missing_default_session(candidate.user, event)


def discard_target(candidate: Candidate, event: Context[Any]) -> Outcomes:
    kind = event.settings["kinds"].get(candidate.kind)  # the application may have removed it
    return kind.discard(candidate, event) if kind and kind.discard else None


def erase_proposal(candidate: Candidate, event: Context[Any]) -> Iterator[Erase]:
    """Remove the proposals from the task that published this candidate, and keep its result."""
    if event.id.rpartition(".c")[0] != candidate.task:
        return
    task = event.get(f"task/{candidate.task}")
    event_names = _PROPOSAL_PATHS if task and task.data.auto_start else ["result_produced"]
    for name in event_names:
        yield Erase(f"task/{candidate.task}", name, ("candidates",), _PROPOSAL_PATHS[name])


def candidate_has_user(candidate: Candidate, event: Context[Any]) -> bool:
    """There is a user who can confirm or reject it."""
    return candidate.user is not None


def judgment_awaits_confirmation(candidate: Candidate, event: Context[Any]) -> bool:
    """The judgment of a candidate that is not confirmed is not in the confirmed store."""
    if candidate.kind != "judgment" or event.state in ("CONFIRMED", "CONFIRMED_EDITED"):
        return True
    judgment = event.get(f"judgment/{event.id}")
    return judgment is None or "KEPT" not in judgment.state


RULES = [
    Rule("PENDING", "confirmed", "CONFIRMED", guard=is_target_unchanged,
         actions=[write_target, ensure_default_session]),
    Rule("PENDING", "confirmed_with_edits", "CONFIRMED_EDITED",
         actions=[apply_edits, write_target, ensure_default_session]),
    Rule("PENDING", "rejected", "REJECTED", actions=[discard_target, erase_content]),
    Rule("PENDING", "expired", "EXPIRED", actions=[discard_target, erase_content]),
]  # fmt: skip

EVENTS = [
    EventType("confirmed", senders=USER),
    EventType("confirmed_with_edits", EditedPayload, senders=USER, examples=[EDIT_EXAMPLE]),
    EventType("rejected", senders=USER),
]


def _build_states(expires_after: timedelta) -> list[State]:
    def get_expiry(candidate: Candidate) -> datetime | timedelta:
        return candidate.expires_at or expires_after

    return [
        State("PENDING", labels=build_labels("Pending", "待处理"),
              timers=[Timer("expired", get_expiry)]),
        State("CONFIRMED", final=True, labels=build_labels("Confirmed", "已确认")),
        State("CONFIRMED_EDITED", final=True,
              labels=build_labels("Confirmed with edits", "编辑后确认")),
        State("REJECTED", final=True, labels=build_labels("Rejected", "已拒绝")),
        State("EXPIRED", final=True, labels=build_labels("Expired", "已过期")),
    ]  # fmt: skip


def candidate_chart(
    *,
    expires_after: DurationArgument = timedelta(days=7),
    kinds: Iterable[CandidateKind] = (),
    data: type[BaseModel] | None = None,
    version: int = 1,
) -> Chart[Candidate]:
    """Build the `candidate` chart.

    Args:
        expires_after: How long a candidate that sets no expiry of its own stays pending.
        kinds: Kinds that add to the four built-in ones, or replace them by name.
        data: A model with extra data fields.
        version: The application's version of this chart.

    Raises:
        BadInput: An argument is invalid.
    """
    expires_after = parse_duration_argument("expires_after", expires_after)
    user_kinds = list(kinds)
    for kind in user_kinds:
        if not isinstance(kind, CandidateKind):
            raise BadInput(f"kinds takes CandidateKinds, not {kind!r}.")
    kinds_by_name = {kind.name: kind for kind in (*BUILT_IN_KINDS, *user_kinds)}
    chart = Chart(
        "candidate",
        _build_states(expires_after),
        RULES,
        description="A proposed change, which takes effect only when the user confirms it.",
        labels=build_labels("State candidate", "状态候选"),
        data=Candidate,
        creation=NewCandidate,
        example={"kind": "judgment", "user": "ann", "payload": JUDGMENT_EXAMPLE},
        on_create=[validate_proposal, set_expiry, prepare_target],
        events=EVENTS,
        invariants=[candidate_has_user, judgment_awaits_confirmation],
        indexes={
            "user": lambda candidate, _: candidate.user,
            "session": lambda candidate, _: candidate.session,
            "task": lambda candidate, _: candidate.task,
            "kind": lambda candidate, _: candidate.kind,
        },
        related=RELATED,
        kept=["kind", "user", "session", "task"],
        on_erase=[send_before_erasure("PENDING", "expired"), erase_proposal],
        version=version,
        revision=2,
        settings={"expires_after": expires_after, "kinds": kinds_by_name},
        worlds=get_worlds,
        refers_to=["session", "task"],
        creates=["judgment", "watchlist", "profile", "fin_object", "session"],
        sends_to=["judgment", "watchlist", "profile", "session"],
    )
    return add_data_fields(chart, data)


CANDIDATE = candidate_chart()
