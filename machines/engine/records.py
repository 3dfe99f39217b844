"""The immutable records that the engine reads and produces."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from enum import Enum
from typing import Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import replace
from pydantic import BaseModel

from .actors import SOURCE_BY_ACTOR
from .chart import Chart
from .configuration import Configuration
from .transition_cache import StateHistory
from .values import FrozenDict, Json

type EntryKind = Literal[
    "created",
    "transition",
    "transition_rejected",
    "receipt",
    "halted",
    "released",
    "erased",
    "upgraded",
    "restored",
    "pruned",
]
type Status = Literal["pending", "delivering", "unknown", "succeeded", "failed", "dropped"]
type Origin = Literal["outside", "cascade", "timer", "receipt"]
type ReceiptOutcome = Literal["success", "failure", "unknown", "dropped"]
# Effect name: the number of the effect at the queue's head, and of the last one emitted.
type EffectQueues = Mapping[str, tuple[int, int]]
type IndexKeys = tuple[tuple[str, str], ...]  # (index name, value)

STATUSES: tuple[Status, ...] = get_args(Status.__value__)
OPEN_STATUSES: tuple[Status, ...] = ("pending", "delivering", "unknown")


class Event(Struct, frozen=True):
    """An event addressed to the object at `ref`, which is `chart/id`."""

    ref: str
    name: str
    data: Json | BaseModel | None = None
    event_id: str | None = None
    actor: str | None = None


class Entry(Struct, frozen=True, gc=False):
    """One record of an object's trail. `before` and `after` list every active state."""

    ref: str
    seq: int
    at: datetime
    kind: EntryKind
    event: str
    code: str
    actor: str
    before: tuple[str, ...]
    after: tuple[str, ...]
    chart_version: int
    data: Json | None = None  # the event's payload
    changes: Json | None = None  # the new values of the data fields that changed
    rules: tuple[str, ...] = ()
    reason: str = ""
    origin: Origin = "outside"
    event_id: str | None = None
    cause: str | None = None  # the id of the entry that led to this one
    root: str | None = None  # the id of the commit's first entry; None in that entry itself
    related: Mapping[str, str] | None = None
    effects: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()  # the paths of redacted credentials
    erased: bool = False

    @property
    def id(self) -> str:
        return f"{self.ref}#{self.seq}"

    @property
    def accepted(self) -> bool:
        return self.code == "applied"

    @property
    def source(self) -> str:
        """`user` for a person's action, `market` for a market change, or else `system`."""
        return SOURCE_BY_ACTOR.get(self.actor, "system")

    @property
    def deduplication_id(self) -> str | None:
        """The event id that this entry uses up, if any."""
        return None if self.code in ("halted", "error", "event_id_reused") else self.event_id

    def without_content(self, paths: Sequence[str] = ()) -> Entry:
        """Return the entry without its content or, if it was accepted, without only `paths`.

        A rejected payload has no known structure, so `paths` cannot locate anything in it.
        """
        if not paths or not self.accepted:
            return replace(self, data=None, changes=None, reason="", removed=(), erased=True)
        data, changes = self.data, self.changes
        for path in paths:
            data, changes = _remove_path(data, path), _remove_path(changes, path)
        is_unchanged = (data, changes) == (self.data, self.changes)
        return self if is_unchanged else replace(self, data=data, changes=changes, erased=True)


def _remove_path(value: Any, path: str) -> Any:
    """Return the JSON `value` without the key at the dotted `path`."""
    key, _, rest = path.partition(".")
    if not isinstance(value, Mapping) or key not in value:
        return value
    if rest:
        return FrozenDict({**value, key: _remove_path(value[key], rest)})
    return FrozenDict({name: item for name, item in value.items() if name != key})


class Receipt(Struct, frozen=True):
    """A handler's report on an effect."""

    outcome: ReceiptOutcome
    data: Json | None = None
    reason: str = ""
    final: bool = False

    @classmethod
    def success(cls, data: Json | None = None) -> Receipt:
        """The effect has happened."""
        return cls("success", data)

    @classmethod
    def failure(cls, reason: str = "", *, final: bool = False, data: Json | None = None) -> Receipt:
        """The effect is known not to have happened. It is retried, unless `final`."""
        return cls("failure", data, reason, final)

    @classmethod
    def unknown(cls, reason: str = "") -> Receipt:
        """The effect may have happened."""
        return cls("unknown", None, reason)

    @classmethod
    def dropped(cls, reason: str = "") -> Receipt:
        """The handler found the effect obsolete and did not carry it out. It is not retried."""
        return cls("dropped", None, reason)


class Effect(Struct, frozen=True):
    """Work for a handler. `id` is its idempotency key, the same on every attempt."""

    id: str
    name: str
    data: Json
    owner: str
    number: int  # among the owner's effects of this name, from 1
    cause: str  # the id of the entry that emitted it
    status: Status = "pending"
    due: datetime | None = None  # the next attempt, or a lease's end; None while it must wait
    attempts: int = 0
    reason: str = ""
    receipt: Receipt | None = None  # one that its owner could not take yet
    # The commit's time in microseconds, the seq of its first entry, and the index in the commit.
    emission_order: tuple[int, int, int] = (0, 0, 0)
    trace_parent: str | None = None  # the W3C trace context of the command that emitted it

    def is_due(self, now: datetime) -> bool:
        """Return whether it can be claimed. A first attempt can, even if the clock went back."""
        return self.due is not None and (self.attempts == 0 or self.due <= now)

    def without_content(self) -> Effect:
        status = "dropped" if self.status in OPEN_STATUSES else self.status
        return replace(self, data={}, status=status, due=None, reason="erased", receipt=None)


def format_effect_id(owner: str, name: str | Enum, number: int) -> str:
    return f"{owner}#{name}.{number}"


def parse_effect_id(effect_id: str) -> tuple[str, str, int]:
    """Return an effect id's owner, name and number. The number of a malformed id is 0."""
    owner, _, suffix = effect_id.rpartition("#")
    name, _, number = suffix.rpartition(".")
    return owner, name, int(number) if number.isdecimal() and len(number) < 19 else 0


class ScheduledTimer(Struct, frozen=True, order=True, array_like=True):
    """A running timer."""

    due: datetime
    state: str
    event: str


class SerializedSnapshot(Struct, frozen=True):
    """A `Snapshot` as plain values, without its chart. `data` is JSON text."""

    ref: str
    state: tuple[str, ...]
    data: str
    chart_version: int
    fingerprint: str
    seq: int
    timers: tuple[ScheduledTimer, ...] = ()
    effect_queues: EffectQueues | None = None
    keys: IndexKeys = ()
    halted: str | None = None
    halted_at: int = 0
    erased: bool = False
    history: StateHistory | None = None
    invocations: Mapping[str, str] | None = None


class Snapshot[D = Any](Struct, frozen=True, gc=False):
    """An object at one moment. One that does not exist has no states, but may have a trail."""

    ref: str
    chart: Chart[D]
    state: Configuration
    data: D
    seq: int = 0  # of its last entry
    timers: tuple[ScheduledTimer, ...] = ()  # soonest first
    effect_queues: EffectQueues | None = None
    keys: IndexKeys = ()
    history: StateHistory | None = None
    invocations: Mapping[str, str] | None = None  # state id: the id of its running effect
    halted: str | None = None  # the cause
    halted_at: int = 0  # the seq of the entry that records it
    erased: bool = False
    raw_record: SerializedSnapshot | None = None  # as stored, if it was unreadable or upgraded

    @property
    def id(self) -> str:
        return self.ref.partition("/")[2]

    @property
    def exists(self) -> bool:
        return bool(self.state.names)

    @property
    def fingerprint(self) -> str:
        """The fingerprint under which it is stored."""
        return self.raw_record.fingerprint if self.raw_record else self.chart.fingerprint

    @property
    def owner(self) -> str | None:
        """The ref of the object that it belongs to, as far as its data still says."""
        get_owner = self.chart.owner
        with suppress(AttributeError, KeyError):  # erased, damaged or never created
            return get_owner(self.data) if get_owner else None
        return None

    @property
    def upgraded(self) -> bool:
        """Whether it was converted from another definition, and is not stored so yet."""
        return self.raw_record is not None and bool(self.state.leaves)

    @property
    def due(self) -> datetime | None:
        """When its next timer fires."""
        return self.timers[0].due if self.timers and not self.halted else None


type StoredObject = Snapshot | SerializedSnapshot


class Definition(Struct, frozen=True):
    """The record of a definition under which objects have been stored."""

    chart: str
    fingerprint: str
    introduced_at: int  # when the first process that used it started, in microseconds
    options: dict[str, str | None]
    timers: tuple[tuple[str, str], ...]  # (state id, event) of each declared timer
