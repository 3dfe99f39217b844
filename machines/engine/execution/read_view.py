"""What guards and actions can read: other objects, as they are in the commit being built."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from ..chart import Chart
from ..context import Context
from ..declarations import Name
from ..errors import Outdated, WrongDefinition
from ..message import Message
from ..outcomes import Refuse
from ..records import Snapshot, StoredObject
from ..values import EMPTY
from .unit_of_work import UnitOfWork


class ReadView(Struct, frozen=True):
    work: UnitOfWork

    def get_chart(self, name: str) -> Chart[Any]:
        return self.work.registry[name]

    def get_object(self, ref: str) -> Snapshot | None:
        return _check_readable(self.work.load_snapshot(ref))

    def find_objects(
        self, chart: str, state: Name | Iterable[Name], limit: int | None, keys: dict[str, str]
    ) -> list[Snapshot]:
        work = self.work
        query = work.registry.build_query(chart, state, keys, None, limit)
        for ref in work.registry.find_outdated_refs(work.repository, query):
            self._resolve_match(ref, work.repository.load_object(ref))  # marks it for an upgrade
        matches = (self._resolve_match(stored.ref, stored) for stored in work.find_objects(query))
        return [snapshot for snapshot in matches if snapshot and _check_readable(snapshot)]

    def _resolve_match(self, ref: str, stored: StoredObject | None) -> Snapshot | None:
        """Return None for an object that fits no upgrade, which must affect only itself."""
        work = self.work
        if staged := work.commit.snapshots.get(ref):
            return staged
        try:
            snapshot = work.registry.resolve_snapshot(work.repository, ref, stored)
        except WrongDefinition:
            raise
        except Outdated:
            return None
        work.check_overdue(snapshot)
        return snapshot


def _check_readable(snapshot: Snapshot) -> Snapshot | None:
    if snapshot.state.leaves:
        return snapshot
    if snapshot.exists:
        cause = snapshot.halted or "it does not fit its chart."
        raise Refuse(f"it depends on {snapshot.ref}, and {cause}", "halted")
    return None


def build_event_context(
    work: UnitOfWork, snapshot: Snapshot, message: Message, payload: Any
) -> Context[Any]:
    context_class: type[Context[Any]] = snapshot.chart.context_class or Context
    sender = message.cause.ref if message.cause else None
    return context_class(
        message.name,
        payload,
        snapshot.ref,
        snapshot.state,
        work.now,
        message.actor,
        sender,
        ReadView(work),
        message.event_id,
    )


def build_system_context(
    work: UnitOfWork, snapshot: Snapshot, name: str, payload: Any = EMPTY
) -> Context[Any]:
    """Return the context for a chart's function that no event called for, such as an invariant."""
    context_class: type[Context[Any]] = snapshot.chart.context_class or Context
    view = ReadView(work)
    return context_class(
        name, payload, snapshot.ref, snapshot.state, work.now, "system", None, view
    )
