"""The kinds of candidate: the schema of each payload, and where a confirmation writes it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from ..engine import (
    Action,
    Context,
    Create,
    Data,
    Guard,
    Outcome,
    Outcomes,
    Refuse,
    Send,
    Update,
    format_suggestion,
    serialize_data,
    validate_payload,
)
from .field_types import Duration, Id, Text, Timestamp
from .judgment_models import Statement, parse_statement
from .profile import ProfileField
from .references import create_missing, get_existing, resolve_user
from .session import Title

type PayloadParser = Callable[[Mapping[str, Any], Context[Any]], dict[str, Any]]

_WATCHLIST_EVENTS = {
    "add": "object_added",
    "remove": "object_removed",
    "archive": "object_archived",
}


class Candidate(Data):
    """The data of a `candidate`."""

    kind: str
    payload: dict[str, Any]
    user: str | None = None
    session: str | None = None
    task: str | None = None
    basis: int = 0  # the revision of the target when the candidate was proposed
    expires_at: datetime | None = None  # None: the chart's `expires_after` applies


class CandidateContent(Data):
    """What a candidate proposes, and when it expires if not after the chart's default."""

    kind: Text
    payload: dict[str, Any]
    user: Id | None = None
    expires_after: Duration | None = None
    expires_at: Timestamp | None = None

    @model_validator(mode="after")
    def _validate_expiry(self) -> Self:
        if self.expires_after and self.expires_at:
            raise ValueError("give `expires_after` or `expires_at`, not both")
        return self


class Proposal(CandidateContent):
    """A candidate in a task's result. Other keys are the application's extra data fields."""

    model_config = ConfigDict(extra="allow")


@dataclass(frozen=True)
class CandidateKind:
    """Something that the user can be asked to confirm.

    Args:
        name: The value of a candidate's `kind`.
        payload: The target's schema. `candidate.payload` has passed it, and has its defaults.
        write: The action that writes the target, in the commit that confirms the candidate.
        prepare: An action that runs when the candidate is created.
        discard: An action that runs when it is rejected or expires.
        is_current: A guard that `confirmed` must pass. `confirmed_with_edits` need not.
        parse: A function `(payload, event)` that returns the payload to store or raises `Refuse`,
            in place of the validation by `payload`. It may read other objects and charts.
        needs_session: The candidate must belong to a session.
    """

    name: str
    payload: type[BaseModel] = field(repr=False)
    write: Action = field(repr=False)
    _: KW_ONLY
    prepare: Action | None = field(default=None, repr=False)
    discard: Action | None = field(default=None, repr=False)
    is_current: Guard | None = field(default=None, repr=False)
    parse: PayloadParser | None = field(default=None, repr=False)
    needs_session: bool = False

    def parse_payload(self, payload: Mapping[str, Any], event: Context[Any]) -> dict[str, Any]:
        """Return `payload` with its defaults, as JSON values. Raises `Refuse` if it is invalid."""
        try:
            if self.parse:
                return self.parse(payload, event)
            return serialize_data(validate_payload(self.payload, payload))
        except Refuse as refusal:
            raise Refuse(f"invalid {self.name} payload: {refusal.reason}") from None


def get_kind(name: str, event: Context[Any]) -> CandidateKind:
    """Return the store's candidate kind called `name`. Raises `Refuse` if there is none."""
    kinds: Mapping[str, CandidateKind] = event.chart("candidate").settings["kinds"]
    if name not in kinds:
        raise Refuse(f"kind: there is no {name!r}. {format_suggestion(name, kinds)}")
    return kinds[name]


def validate_candidate(
    content: CandidateContent, session_id: str | None, event: Context[Any]
) -> Update:
    """Return the `user` and parsed `payload` of a candidate. Raises `Refuse` if it is invalid."""
    kind = get_kind(content.kind, event)
    payload = kind.parse_payload(content.payload, event)
    user = resolve_user(content.user, session_id, event)
    if kind.needs_session and session_id is None:
        raise Refuse(f"a {kind.name} candidate needs a `session`.")
    if user is None:
        raise Refuse("a candidate needs a `user`, or a `session` that has one.")
    return Update(user=user, payload=payload)


class WatchlistChange(Data):
    fin_object: Id
    operation: Literal["add", "remove", "archive"] = "add"


def create_placeholder(candidate: Candidate, event: Context[Any]) -> Iterator[Outcome]:
    yield Create(f"judgment/{event.id}", {"user": candidate.user, "session": candidate.session})
    yield from create_missing("fin_object", [candidate.payload["fin_object"]], event)


def confirm_judgment(candidate: Candidate, event: Context[Any]) -> Send:
    edits = None if event.name == "confirmed" else {"payload": candidate.payload}
    return Send(f"judgment/{event.id}", event.name, edits)


def reject_judgment(candidate: Candidate, event: Context[Any]) -> Send:
    return Send(f"judgment/{event.id}", "rejected", optional=True)


def create_watchlist_records(candidate: Candidate, event: Context[Any]) -> Iterator[Outcome]:
    yield from create_missing("watchlist", [candidate.user], event)
    yield from create_missing("fin_object", [candidate.payload["fin_object"]], event)


def change_watchlist(candidate: Candidate, event: Context[Any]) -> Iterator[Outcome]:
    yield from create_watchlist_records(candidate, event)  # an edit may name another Fin Object
    event_name = _WATCHLIST_EVENTS[candidate.payload["operation"]]
    item = {"fin_object": candidate.payload["fin_object"]}
    yield Send(f"watchlist/{candidate.user}", event_name, item)


def record_profile_revision(candidate: Candidate, event: Context[Any]) -> Outcomes:
    profile = event.get(f"profile/{candidate.user}")
    if profile is None:
        return create_missing("profile", [candidate.user], event)
    return Update(basis=profile.data.revision)


def is_field_unchanged(candidate: Candidate, event: Context[Any]) -> bool:
    profile = get_existing(f"profile/{candidate.user}", event).data
    return not profile.has_changed_since(candidate.basis, candidate.payload["field"])


def set_profile_field(candidate: Candidate, event: Context[Any]) -> Send:
    return Send(f"profile/{candidate.user}", "field_set", candidate.payload)


def rename_session(candidate: Candidate, event: Context[Any]) -> Send:
    return Send(f"session/{candidate.session}", "renamed", candidate.payload)


BUILT_IN_KINDS = (
    CandidateKind("judgment", Statement, confirm_judgment, parse=parse_statement,
                  prepare=create_placeholder, discard=reject_judgment),
    CandidateKind("watchlist", WatchlistChange, change_watchlist, prepare=create_watchlist_records),
    CandidateKind("profile_signal", ProfileField, set_profile_field,
                  prepare=record_profile_revision, is_current=is_field_unchanged),
    CandidateKind("session_rename", Title, rename_session, needs_session=True),
)  # fmt: skip
