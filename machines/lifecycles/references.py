"""Lookups, implicit creation and erasure of the objects that a lifecycle object refers to."""

from collections.abc import Iterable
from typing import Any

from ..engine import MAX_ID_LENGTH, Action, Context, Create, Erase, Refuse, Send, Snapshot

RELATED = ("session", "task", "provider_call")  # the keys by which the trail can be searched
DEFAULT_SESSION_SUFFIX = ".default"
MAX_BASE_ID_LENGTH = MAX_ID_LENGTH - 10  # leaves space for a suffix such as `.v2`


def get_existing(ref: str, event: Context[Any]) -> Snapshot[Any]:
    """Return the object at `ref`. Raises `Refuse` if there is none."""
    snapshot = event.get(ref)
    if snapshot is None:
        raise Refuse(f"there is no {ref}. Create it first.")
    return snapshot


def get_open_session(session_id: str, event: Context[Any]) -> Snapshot[Any]:
    """Return a session that accepts new work. Raises `Refuse` if missing, archived or deleted."""
    session = get_existing(f"session/{session_id}", event)
    if "ARCHIVED" in session.state:
        raise Refuse(f"{session.ref} is archived and takes no new work. Resume it first.")
    if session.erased:
        raise Refuse(f"{session.ref} is deleted and takes no new work. Use another session.")
    return session


def resolve_user(user: str | None, session_id: str | None, event: Context[Any]) -> str | None:
    """Return `user`, or else the session's user. Raises `Refuse` if the two differ."""
    if not session_id:
        return user
    session_user: str | None = get_existing(f"session/{session_id}", event).data.user
    if user and session_user and user != session_user:
        raise Refuse(f"session/{session_id} belongs to {session_user}, not to {user}.")
    return user or session_user


def create_missing(chart: str, ids: Iterable[str | None], event: Context[Any]) -> list[Create]:
    """Return a `Create` for each of `ids` that is not None and has no object of `chart` yet."""
    refs = (f"{chart}/{object_id}" for object_id in ids if object_id)
    return [Create(ref, if_missing=True) for ref in refs if event.get(ref) is None]


def create_missing_default_session(user: str | None, event: Context[Any]) -> list[Create]:
    """Return a `Create` for the default session of a `user` who has never had a session.

    It is optional: a session chart with required fields of its own must not block a confirmation.
    """
    session_id = f"{user}{DEFAULT_SESSION_SUFFIX}"
    if user is None or len(session_id) > MAX_ID_LENGTH or event.get(f"session/{session_id}"):
        return []
    return [Create(f"session/{session_id}", if_missing=True, optional=True)]


def accepts_events(snapshot: Snapshot[Any]) -> bool:
    """Return whether the object is neither halted nor erased.

    An invariant must ignore other objects, because no event can bring them into line with it.
    """
    return not snapshot.halted and not snapshot.erased


def erase_content(data: Any, event: Context[Any]) -> Erase:
    return Erase()


def erase_candidates(event: Context[Any], **keys: str) -> list[Erase]:
    """Return an `Erase` for each candidate that matches the index `keys`."""
    return [Erase(candidate.ref) for candidate in event.find("candidate", (), None, **keys)]


def send_before_erasure(state: str, event_name: str) -> Action:
    """Return an `on_erase` action that sends `event_name` to the object if it is in `state`.

    An erased object accepts no more events, so it must end first, or others would wait for it.
    """

    def end_object(data: Any, event: Context[Any]) -> Send | None:
        return Send(event.ref, event_name, optional=True) if state in event.state else None

    return end_object
