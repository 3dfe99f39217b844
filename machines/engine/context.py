"""The second argument of guards, actions and invariants: the event, and a view of the store."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Protocol

from msgspec import Struct

from .chart import Chart
from .configuration import Configuration
from .declarations import Name
from .records import Snapshot


class View(Protocol):
    """Read-only access to objects."""

    def get_chart(self, name: str) -> Chart[Any]: ...

    def get_object(self, ref: str) -> Snapshot | None: ...

    def find_objects(
        self, chart: str, state: Name | Iterable[Name], limit: int | None, keys: dict[str, str]
    ) -> list[Snapshot]: ...


class Context[P = Any](Struct, frozen=True):
    """The event that is being handled.

    `state` is the object's state before the event; for an invariant, after it. In a cascade,
    `sender` is the object that sent the event, and `actor` is whoever started the cascade.
    """

    name: str
    data: P
    ref: str
    state: Configuration
    at: datetime
    actor: str
    sender: str | None
    view: View
    event_id: str | None = None

    @property
    def id(self) -> str:
        """The id of the object that the event has reached."""
        return self.ref.partition("/")[2]

    @property
    def settings(self) -> Any:
        """The `settings` of the object's chart."""
        return self.view.get_chart(self.ref.partition("/")[0]).settings

    def chart(self, name: str) -> Chart[Any]:
        """Return the chart called `name` in this store."""
        return self.view.get_chart(name)

    def get(self, ref: str) -> Snapshot[Any] | None:
        """Return an object as it is in this commit, or None if it does not exist."""
        return self.view.get_object(ref)

    def find(
        self, chart: str, state: Name | Iterable[Name] = (), limit: int | None = None, **keys: str
    ) -> list[Snapshot[Any]]:
        """Return the objects of `chart` in any of the states, with those values in its indexes."""
        return self.view.find_objects(chart, state, limit, keys)

    def count_queued(self, effect_name: str) -> int:
        """Return how many of this object's effects of that name wait or are being delivered."""
        snapshot = self.view.get_object(self.ref)
        queues = snapshot.effect_queues if snapshot else None
        head, last = (queues or {}).get(effect_name, (1, 0))
        return last - head + 1
