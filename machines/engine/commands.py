"""The commands: every input that can change an object. `build_commits` applies them."""

from collections.abc import Callable, Collection
from datetime import timedelta
from typing import Any

from msgspec import Struct

from .context import Context
from .message import Message
from .records import Entry, Receipt, Snapshot


class SendEvent(Struct, frozen=True, gc=False):
    """Apply an event from outside, or a creation. Its value is a `Verdict`."""

    message: Message


class FireTimers(Struct, frozen=True):
    """Fire an object's due timers, each in its own commit. Its value is their count."""

    ref: str


class FireTimer(Struct, frozen=True):
    """Fire an object's first timer, for the `repeat_count`-th time at this instant."""

    ref: str
    repeat_count: int


class ClaimEffect(Struct, frozen=True):
    """Lease a due effect. Its value is the `Effect` if its handler is to be called, or None.

    An `ordered` effect waits for earlier ones of the `handled_names`; with None, of any name.
    """

    effect_id: str
    lease: timedelta
    idempotent: bool = False
    handled_names: Collection[str] | None = None


class SettleEffect(Struct, frozen=True):
    """Record the receipt of a handler's `attempt`, or with None an operator's or a callback's.

    Its value is a `Verdict`.
    """

    effect_id: str
    receipt: Receipt
    attempt: int | None = None
    idempotent: bool = False
    actor: str = "system"
    event_id: str | None = None


class RequeueEffect(Struct, frozen=True):
    """Make an open effect pending and due, with `attempts` if given. Its value is the `Effect`.

    With `claimed_attempt`, it applies only while that attempt still holds the lease.
    """

    effect_id: str
    attempts: int | None = None
    claimed_attempt: int | None = None


class ReplayReceipt(Struct, frozen=True):
    """Repeat a stored receipt entry, and the event that reported it to the owner, if any."""

    entry: Entry
    result_entry: Entry | None


class ReleaseObject(Struct, frozen=True):
    """Let a halted object continue. Its value is a `Verdict`."""

    ref: str
    reason: str


class EraseObject(Struct, frozen=True):
    """Erase an object's content, and that of the objects that its chart names."""

    ref: str
    actor: str


class UpgradeObject(Struct, frozen=True):
    """Store an object under its current chart. Its value is whether that changed anything."""

    ref: str


class PromoteDefinition(Struct, frozen=True):
    """Record this process's definition of `chart` as the newest."""

    chart: str


class PruneObject(Struct, frozen=True):
    """Delete an object's trail, effects and content, and leave one entry that says so."""

    ref: str


class RestoreObject(Struct, frozen=True):
    """Replace an object's row, which had `stored_states`, by `snapshot`, rebuilt from its trail."""

    snapshot: Snapshot
    stored_states: tuple[str, ...]
    reason: str


class CallFunction(Struct, frozen=True):
    """Call `function` as a guard is called, and change nothing. Its value is the result."""

    ref: str
    function: Callable[[Any, Context[Any]], Any]


type Command = (
    SendEvent
    | FireTimers
    | FireTimer
    | ClaimEffect
    | SettleEffect
    | RequeueEffect
    | ReplayReceipt
    | ReleaseObject
    | EraseObject
    | UpgradeObject
    | PromoteDefinition
    | PruneObject
    | RestoreObject
    | CallFunction
)
