"""Deletes the trail, effects and content of objects that ended long ago.

The object's row stays, with one entry that says so. Without it a late message would create the
object again, and its effects would go out a second time under keys that were used before.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from operator import methodcaller
from typing import Any

from msgspec.structs import replace

from phaseline.machines import Chart, Entry, NotFound, Outdated, Snapshot
from phaseline.machines.engine import (
    OPEN_STATUSES,
    EffectQuery,
    ObjectQuery,
    PruneObject,
    Repository,
    TrailQuery,
)

from ..executor import Batch, Executor

PAGE_SIZE = 200  # objects that share a transaction


class Pruner:
    """An owner and its parts are pruned only once all have been inactive since `cutoff`."""

    def __init__(self, executor: Executor, cutoff: datetime) -> None:
        self._executor, self._cutoff = executor, cutoff
        self._active_owners: set[str] = set()

    def prune_charts(self, charts: Iterable[Chart[Any]], dry_run: bool) -> list[str]:
        """Return the refs that were pruned, or with `dry_run` would be."""
        run_read = self._executor.backend.run_read
        selected = {part.name: part for chart in charts for part in (chart, *chart.parts)}.values()
        for chart in selected:
            for page in self._iterate_pages(chart) if chart.owner else ():
                run_read(partial(self._record_active_owners, page))
        refs = []
        for page in (page for chart in selected for page in self._iterate_pages(chart)):
            if dry_run:
                refs += run_read(partial(self._select_prunable, page))
            else:
                refs += self._executor.run_script(partial(self._prune_page, page))
        return refs

    def _iterate_pages(self, chart: Chart[Any]) -> Iterator[list[str]]:
        states = [] if chart.owner else [node.id for node in chart.states if node.ends_chart]
        if not (chart.owner or states):
            return
        query = ObjectQuery(chart.name, tuple(states), limit=PAGE_SIZE)
        while ids := self._executor.backend.run_read(methodcaller("find_ids", query)):
            yield [f"{chart.name}/{id}" for id in ids]
            query = replace(query, after=ids[-1])

    def _load_snapshots(self, repository: Repository, refs: Iterable[str]) -> Iterator[Snapshot]:
        for ref in refs:
            with suppress(Outdated, NotFound):  # what cannot be loaded is kept
                yield self._executor.registry.load_snapshot(repository, ref)

    def _record_active_owners(self, refs: list[str], repository: Repository) -> None:
        for snapshot in self._load_snapshots(repository, refs):
            if (owner := snapshot.owner) and not self._is_inactive(repository, snapshot):
                self._active_owners.add(owner)

    def _is_inactive(self, repository: Repository, snapshot: Snapshot) -> bool:
        last_entry = _find_last_entry(repository, snapshot.ref)
        return not (
            snapshot.halted
            or snapshot.timers
            or snapshot.ref in self._active_owners
            or (last_entry and last_entry.at > self._cutoff and last_entry.kind != "pruned")
            or repository.find_effects(EffectQuery(snapshot.ref, statuses=OPEN_STATUSES, limit=1))
        )

    def _has_ended(self, repository: Repository, snapshot: Snapshot) -> bool:
        if not snapshot.owner:
            return snapshot.state.final and self._is_inactive(repository, snapshot)
        owner = next(self._load_snapshots(repository, [snapshot.owner]), None)
        return (
            owner is not None
            and owner.state.final
            and self._is_inactive(repository, owner)
            and self._is_inactive(repository, snapshot)
        )

    def _select_prunable(self, refs: list[str], repository: Repository) -> list[str]:
        return [
            snapshot.ref
            for snapshot in self._load_snapshots(repository, refs)
            if not _is_pruned(repository, snapshot) and self._has_ended(repository, snapshot)
        ]

    def _prune_page(self, refs: list[str], batch: Batch) -> list[str]:
        prunable_refs = self._select_prunable(refs, batch.transaction)
        for ref in prunable_refs:
            batch.execute(PruneObject(ref))
        return prunable_refs


def _is_pruned(repository: Repository, snapshot: Snapshot) -> bool:
    last_entry = _find_last_entry(repository, snapshot.ref) if snapshot.erased else None
    return last_entry is not None and last_entry.kind == "pruned"


def _find_last_entry(repository: Repository, ref: str) -> Entry | None:
    """Upgrades do not count, or each one would postpone the deletion."""
    query = TrailQuery(ref, newest_first=True, limit=1)
    while (entries := repository.find_entries(query)) and entries[0].kind == "upgraded":
        query = replace(query, after=entries[0].id)
    return entries[0] if entries else None
