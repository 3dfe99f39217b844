"""The outcomes that an action returns: one, several (a tuple, list or generator), or None."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any

from msgspec import Struct
from pydantic import BaseModel


class Update:
    """New values for some of the object's data. Later actions of the same event see them."""

    __slots__ = ("changes",)

    def __init__(self, /, **changes: Any) -> None:
        self.changes = changes


class Relate:
    """Values by which this event's entry, and those that it causes, are found in the trail."""

    __slots__ = ("values",)

    def __init__(self, /, **values: str | None) -> None:
        self.values = values


class Send(Struct, frozen=True):
    """An event for another object, or for this one, in the same commit.

    If it is rejected the whole commit is dropped, unless it is `optional`. A `last` send waits
    until every other queued event has been applied. With `merge`, an accepted event to the object
    itself, or one with no data, is recorded in its object's latest entry of the commit.
    """

    ref: str
    name: str | Enum
    data: Mapping[str, Any] | BaseModel | None = None
    optional: bool = False
    last: bool = False
    merge: bool = False


class Raise(Struct, frozen=True):
    """An event for this object, applied before any `Send`. A rejection is recorded and ignored."""

    name: str | Enum
    data: Mapping[str, Any] | BaseModel | None = None


class Create(Struct, frozen=True):
    """A new object. With `if_missing`, nothing happens when it exists already."""

    ref: str
    data: Mapping[str, Any] | BaseModel | None = None
    if_missing: bool = False
    optional: bool = False


class Emit(Struct, frozen=True):
    """An effect, delivered to its handler after the commit."""

    name: str
    data: Mapping[str, Any] | BaseModel | None = None


class Restart(Struct, frozen=True):
    """Start the active states' timers for `event` again."""

    event: str | Enum


class Erase(Struct, frozen=True):
    """Erase the content of this object, or of the one at `ref`, when the cascade has ended.

    With `event`, the object stays usable: only its entries of that event lose their content, and
    its `fields` are reset to their defaults. With `paths` too, such as `result.notes`, the accepted
    entries lose only those keys of their data and changes.
    """

    ref: str | None = None
    event: str | None = None
    fields: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()


class Refuse(Exception):
    """Raised by a guard or action to reject the event with a reason of its own."""

    def __init__(self, reason: str, code: str = "invalid_data") -> None:
        self.reason = reason
        self.code = code


type Request = Send | Raise | Create | Emit | Restart | Erase | Relate
type Outcome = Update | Request | BaseModel
type Outcomes = Outcome | Iterable[Outcome] | None
