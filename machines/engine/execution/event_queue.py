"""The events and erasures that a commit has yet to apply, with the limit on a cascade."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from ..data_validation import serialize_payload
from ..errors import RunawayCascade
from ..message import Message
from ..outcomes import Create, Erase, Raise, Request, Send
from ..records import Entry
from ..values import Json, to_frozen_json, to_name

BASE_EVENT_LIMIT = 100  # in one commit, plus EVENTS_PER_OBJECT for each object that it reaches
EVENTS_PER_OBJECT = 25
MAX_EVENTS = 1_000_000


def convert_request_data(data: Any) -> Json | None:
    """Return the payload of a `Send`, `Raise` or `Create` as read-only JSON."""
    if data is None:
        return None
    is_model = type(data) is not dict and isinstance(data, BaseModel)
    return to_frozen_json(serialize_payload(data) if is_model else data) or None


def build_cascade_message(
    request: Send | Raise | Create, data: Json | None, cause: Entry
) -> Message:
    """Return the message, with the converted `data`, that the action in `cause` asked for."""
    message = Message(cause.ref, "created", data, cause.actor, "cascade", cause=cause)
    if isinstance(request, Create):
        message.creating, message.if_missing = True, request.if_missing
    else:
        message.name = request.name if type(request.name) is str else to_name(request.name)
    if isinstance(request, Raise):
        message.optional = True
    else:
        message.ref, message.optional = request.ref, request.optional
        # A merged payload is not stored, so it must follow from the object's own entry.
        is_derivable = request.ref == cause.ref or data is None
        message.merge = isinstance(request, Send) and request.merge and is_derivable
    return message


class EventQueue:
    """First in, first out: messages, then `last` messages, then erasures."""

    __slots__ = ("_event_count", "erasures", "last_messages", "messages")

    def __init__(self) -> None:
        self.messages: deque[Message] = deque()
        self.last_messages: deque[Message] = deque()
        self.erasures: deque[tuple[Erase, Entry]] = deque()
        self._event_count = 0

    def add_requests(self, requests: Iterable[Request], cause: Entry) -> None:
        """Queue the sends, creations and erasures among `requests`."""
        raw_data, data = None, None
        for request in requests:
            if isinstance(request, (Send, Create)):
                if request.data is not raw_data:  # a fan-out converts its payload once
                    raw_data, data = request.data, convert_request_data(request.data)
                is_last = type(request) is Send and request.last
                queue = self.last_messages if is_last else self.messages
                queue.append(build_cascade_message(request, data, cause))
            elif type(request) is Erase:
                self.erasures.append((request, cause))

    def pop_message(self, object_count: int) -> Message | None:
        """Return the next message. Raises `RunawayCascade` past the limit for `object_count`."""
        queue = self.messages or self.last_messages
        if not queue:
            return None
        message = queue.popleft()
        self._event_count += 1
        if self._event_count > min(BASE_EVENT_LIMIT + EVENTS_PER_OBJECT * object_count, MAX_EVENTS):
            raise RunawayCascade(
                f"actions kept sending events: number {self._event_count} was {message.name} to "
                f"{message.ref}. Look for rules that send to each other in a circle."
            )
        return message
