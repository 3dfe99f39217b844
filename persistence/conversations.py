"""A conversation's transcript, and the live conversation of a returning customer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import count, islice
from typing import Any, Literal

from msgspec import Struct

from phaseline.machines import BadInput, Entry, NotFound
from phaseline.machines.engine import LATE_RECEIPT_REMARK, TrailQuery

from .handle import Handle
from .queries import Queries, validate_limit

CHART = "conversation"
PAGE_SIZE = 200  # trail entries in one read

type Speaker = Literal["user", "assistant", "agent"]


class TranscriptMessage(Struct, frozen=True):
    """One message of a conversation.

    Attributes:
        id: The trail entry that recorded its arrival or delivery. It is the cursor of a page.
        at: When it arrived or was delivered.
        speaker: `user`, `assistant` or `agent`.
        text: Its text, without any credentials that were removed.
        kind: The reply's `kind`, or None for the user's message.
        agent: The name that an agent gave, if any.
    """

    id: str
    at: datetime
    speaker: Speaker
    text: str
    kind: str | None = None
    agent: str | None = None


class ConversationMethods(ABC):
    """The methods of `Store` that apply to conversations alone."""

    queries: Queries

    @abstractmethod
    def open(self, chart: str, id: str, data: Mapping[str, Any], /) -> Handle: ...

    @abstractmethod
    def find(self, chart: str, /, *, customer: str) -> list[Handle]: ...

    def open_conversation(self, customer_id: str, data: Mapping[str, Any] | None = None) -> Handle:
        """Return the customer's live conversation, and create it if there is none.

        The first has the id `customer_id`. Once it has ended or been erased, a successor named
        `<customer_id>~2` starts with its permissions. Concurrent callers get the same one.

        Args:
            customer_id: The id that the channel keeps for the customer.
            data: Creation data for a new conversation, such as `{"lang": "zh"}`.

        Raises:
            BadInput: `customer_id` is not a valid id.
            Rejected: `data` is not valid.
        """
        data = data or {}
        successors = self.find(CHART, customer=customer_id)
        latest = max(successors, key=_get_ordinal, default=None) or self.open(
            CHART, customer_id, data
        )
        snapshot = latest.snapshot
        is_own = bool(successors) or snapshot.data.customer is None
        if is_own and not (snapshot.state.final or snapshot.erased):
            return latest
        # An id may be taken by another customer, whose own id looks like a successor's.
        data = {**data, "customer": customer_id, "predecessor": latest.id if is_own else None}
        ordinals = count(_get_ordinal(latest) + 1 if successors else 2)
        candidates = (self.open(CHART, f"{customer_id}~{number}", data) for number in ordinals)
        return next(handle for handle in candidates if handle.data.customer == customer_id)

    def get_transcript(
        self,
        ref: str,
        *,
        after: str | None = None,
        newest_first: bool = False,
        limit: int | None = None,
    ) -> list[TranscriptMessage]:
        """Return the messages that a conversation has received and delivered.

        Args:
            ref: The conversation, as `conversation/<id>`.
            after: The `id` of the last message of the previous page.
            newest_first: Whether to reverse the order, which is oldest first.
            limit: The maximum number of messages.

        Raises:
            BadInput: `ref` is not a conversation, or `after` or `limit` is not valid.
            NotFound: There is no such object.
        """
        # Only the trail is read, so this works without the conversation's form.
        if not str(ref).startswith(f"{CHART}/"):
            raise BadInput(f"{ref!r} is not a conversation. Write {CHART}/<id>.")
        if not self.queries.find_entries(TrailQuery(ref=ref, limit=1)):
            raise NotFound(f"there is no {ref}.")
        messages = _iterate_transcript(self.queries, ref, after, newest_first)
        return list(islice(messages, validate_limit(limit)))


def _iterate_transcript(
    queries: Queries, ref: str, after: str | None, newest_first: bool
) -> Iterator[TranscriptMessage]:
    """Yield the messages of the conversation `ref`, beyond the entry whose id is `after`."""
    while True:
        query = TrailQuery(ref=ref, after=after, newest_first=newest_first, limit=PAGE_SIZE)
        entries = queries.find_entries(query)
        yield from filter(None, (_build_message(queries, entry) for entry in entries))
        if len(entries) < PAGE_SIZE:
            return
        after = entries[-1].id


def _build_message(queries: Queries, entry: Entry) -> TranscriptMessage | None:
    data = entry.data or {}
    if entry.kind == "transition" and entry.event in ("user_spoke", "message_received"):
        text = data.get("text")
        return TranscriptMessage(entry.id, entry.at, "user", str(text)) if text else None
    is_delivery = (data.get("name"), data.get("outcome")) == ("reply", "success")
    if entry.kind != "receipt" or not is_delivery or entry.reason.endswith(LATE_RECEIPT_REMARK):
        return None
    effect = queries.get_effect(data["effect"])
    if effect is None or "text" not in effect.data:  # pruned or erased
        return None
    reply = effect.data
    speaker: Speaker = "agent" if reply["kind"] == "agent" else "assistant"
    return TranscriptMessage(
        entry.id, entry.at, speaker, reply["text"], reply["kind"], reply.get("agent")
    )


def _get_ordinal(successor: Handle) -> int:
    suffix = successor.id.rpartition("~")[2]
    return int(suffix) if suffix.isdecimal() else 1
