"""Every read of a store. Objects of an older chart are returned as they will be once upgraded."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from phaseline.machines import BadInput, Chart, Effect, Entry, Outdated, Snapshot
from phaseline.machines.engine import (
    EffectQuery,
    ObjectQuery,
    Registry,
    StoredObject,
    TrailQuery,
    UpgradeObject,
    WriteBuffer,
    WrongDefinition,
    build_commits,
)

from .backend import Backend, ReadTransaction
from .clock import Clock


class Queries:
    def __init__(self, backend: Backend, registry: Registry, clock: Clock) -> None:
        self._read = backend.run_read
        self._registry, self._clock = registry, clock

    def load_snapshot(self, ref: str) -> Snapshot:
        """Return the object at `ref`, or a placeholder with no states. Raises `Outdated`."""
        return self._read(lambda transaction: self._registry.load_snapshot(transaction, ref))

    def find_ids(self, query: ObjectQuery) -> Sequence[str]:
        def find(transaction: ReadTransaction) -> Sequence[str]:
            if buffer := self._stage_upgrades(transaction, query):
                return [stored.ref.partition("/")[2] for stored in buffer.find_objects(query)]
            return transaction.find_ids(query)

        return self._read(find)

    def find_objects(self, query: ObjectQuery) -> Sequence[StoredObject]:
        """Return the matching objects, in their stored form unless that needed an upgrade."""
        return self._read(
            lambda transaction: (
                self._stage_upgrades(transaction, query) or transaction
            ).find_objects(query)
        )

    def count_states(self, chart: Chart[Any]) -> dict[str, int]:
        """Return how many of the chart's objects are in each state."""

        def count(transaction: ReadTransaction) -> dict[str, int]:
            totals = Counter({node.id: 0 for node in chart.states})
            for names, object_count in transaction.count_configurations(chart.name).items():
                totals.update(dict.fromkeys(names, object_count))
            buffer = self._stage_upgrades(transaction, ObjectQuery(chart.name))
            for entry in buffer.commit.trail if buffer else ():
                totals.subtract(entry.before)
                totals.update(entry.after)
            return {name: total for name, total in totals.items() if total or name in chart.names}

        return self._read(count)

    def count_stored_objects(self) -> dict[str, int]:
        """Return the number of objects under each stored chart name, known here or not."""
        return self._read(
            lambda transaction: {
                name: sum(
                    count
                    for names, count in transaction.count_configurations(name).items()
                    if names
                )
                for name in sorted(transaction.get_chart_names())
            }
        )

    def _stage_upgrades(
        self, transaction: ReadTransaction, query: ObjectQuery
    ) -> WriteBuffer | None:
        """Upgrade in memory what `query` would miss. One that fits no upgrade stays as stored."""
        refs = self._registry.find_outdated_refs(transaction, query)
        if not refs:
            return None
        buffer, now = WriteBuffer(transaction), self._clock()
        for ref in refs:
            try:
                commits = build_commits(self._registry, buffer, now, UpgradeObject(ref)).commits
            except WrongDefinition:
                raise
            except Outdated:
                continue
            for commit in commits:
                buffer.stage_commit(commit)
        return buffer

    def get_chart_names(self) -> Collection[str]:
        return self._read(lambda transaction: transaction.get_chart_names())

    def find_entries(self, query: TrailQuery) -> list[Entry]:
        return list(self._read(lambda transaction: transaction.find_entries(query)))

    def get_effect(self, effect_id: str) -> Effect | None:
        return self._read(lambda transaction: transaction.get_effect(effect_id))

    def find_effects(self, query: EffectQuery) -> list[Effect]:
        return list(self._read(lambda transaction: transaction.find_effects(query)))

    def get_next_due(self, effect_names: Collection[str]) -> datetime | None:
        return self._read(lambda transaction: transaction.get_next_due(effect_names))

    def get_waiting_effect_names(self) -> Collection[str]:
        return self._read(lambda transaction: transaction.get_waiting_effect_names())

    def find_due_work(
        self, effect_names: Collection[str], limit: int
    ) -> tuple[Sequence[str], Sequence[Effect]]:
        """Return up to `limit` refs with due timers, and as many due effects of those names."""
        now, chart_names = self._clock(), self._registry.names
        return self._read(
            lambda transaction: (
                transaction.find_due_timers(now, chart_names, limit),
                transaction.find_due_effects(now, effect_names, limit),
            )
        )


def validate_limit(limit: int | None) -> int | None:
    """Return a page size from a caller. Raises `BadInput` unless it is None or a count."""
    if limit is not None and not (isinstance(limit, int) and 0 <= limit < 2**62):
        raise BadInput(f"a limit is a whole number from 0 up, not {limit!r}.")
    return limit
