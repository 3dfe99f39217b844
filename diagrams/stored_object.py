"""`draw_object`: a stored object with its parts, such as a conversation with its requirements."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from graphlib import TopologicalSorter
from heapq import heappop, heappush
from itertools import pairwise
from typing import Any, Protocol

from phaseline.machines import BadInput, Chart, Entry, Snapshot

from .builders.chart_lookup import get_chart_name
from .diagram import Diagram
from .drawing import draw
from .player.recording import get_commit_id


class ObjectHandle(Protocol):
    """The members of a store's `Handle` that are used here. This package may not import stores."""

    @property
    def store(self) -> Any: ...
    @property
    def chart(self) -> Chart[Any]: ...
    @property
    def id(self) -> str: ...
    @property
    def ref(self) -> str: ...
    @property
    def snapshot(self) -> Snapshot[Any]: ...


def draw_object(handle: ObjectHandle, *, trace: bool = False, **options: Any) -> Diagram:
    """Return a stored object's statechart, with its active states highlighted.

    Args:
        handle: The object, from `store.get`.
        trace: Whether to number its path and mark its rejections. The result can then be saved as
            a player, which also holds the object's owner, its parts and the objects it created.
        options: Passed to `draw`.

    Raises:
        BadInput: If `handle` is not a stored object.
    """
    if not hasattr(handle, "store"):
        raise BadInput(f"handle must be an object from store.get, got {handle!r}.")
    if not trace:
        return draw(handle.chart, state=load_with_parts(handle), **options)
    store, snapshot = handle.store, handle.snapshot
    trail = _load_trail(store.get(snapshot.owner) if snapshot.owner else handle)
    refs = dict.fromkeys(entry.ref for entry in trail)
    return draw(
        handle.chart,
        state=snapshot,
        trail=trail,
        effects=[effect for ref in refs for effect in store.effects(ref)],
        ref=handle.ref,
        related=[store.charts[get_chart_name(ref)] for ref in refs],
        **options,
    )


def load_with_parts(handle: ObjectHandle) -> list[Snapshot[Any]]:
    """Return the snapshot of `handle`, then those of the parts indexed under it, oldest first."""
    snapshots, index_name = [handle.snapshot], handle.chart.name
    for part_chart in handle.chart.parts:
        if index_name in part_chart.indexes:
            parts = handle.store.find(part_chart, **{index_name: handle.id})
            # `find` sorts ids as text, which puts `c.10` before `c.2`.
            snapshots += [part.snapshot for part in sorted(parts, key=lambda part: len(part.id))]
    return snapshots


def _load_trail(handle: ObjectHandle) -> list[Entry]:
    """Return the entries of an object, its parts and the objects they created, in commit order."""
    store, chart = handle.store, handle.chart
    refs = [snapshot.ref for snapshot in load_with_parts(handle)]
    creates_only_parts = _get_created_chart_names(chart) <= {part.name for part in chart.parts}
    if len(refs) > 1 and creates_only_parts and chart.name in chart.related:  # One query suffices.
        return [entry for entry in store.log(**{chart.name: handle.id}) if entry.ref in refs]
    if len(refs) == 1 and not _get_created_chart_names(chart):
        return list(store.log(handle.ref))

    cascades: dict[str, list[Entry]] = {}  # by commit id: the entries after the first
    histories: list[list[Entry]] = []
    for ref in refs:  # `refs` grows as created objects are found.
        histories.append(store.log(ref))
        chart_names = _get_created_chart_names(store.charts[get_chart_name(ref)])
        for commit_id in dict.fromkeys(map(get_commit_id, histories[-1])):
            if commit_id not in cascades:
                cascades[commit_id] = store.log(root=commit_id)
            refs += [
                entry.ref
                for entry in cascades[commit_id]
                if entry.kind == "created" and entry.ref not in refs
                if (entry.cause or "").rpartition("#")[0] == ref
                if get_chart_name(entry.ref) in chart_names
            ]
    entries_by_id = {entry.id: entry for history in histories for entry in history}
    ordered_ids = dict.fromkeys(
        entry_id
        for commit_id in _sort_commit_ids(histories)
        for entry_id in (commit_id, *(entry.id for entry in cascades[commit_id]))
    )
    return [entries_by_id[entry_id] for entry_id in ordered_ids if entry_id in entries_by_id]


def _get_created_chart_names(chart: Chart[Any]) -> set[str]:
    """Exclude shared objects and successors, whose histories are not this object's."""
    return set(chart.creates) - {chart.name, *chart.refers_to}


def _sort_commit_ids(histories: Sequence[Sequence[Entry]]) -> Iterable[str]:
    """Yield commit ids in an order that respects each history, and otherwise by time."""
    sorter: TopologicalSorter[str] = TopologicalSorter()
    timestamps = {get_commit_id(entry): entry.at for history in histories for entry in history}
    for history in histories:
        commit_ids = list(dict.fromkeys(map(get_commit_id, history)))
        for commit_id in commit_ids:
            sorter.add(commit_id)
        for earlier_id, later_id in pairwise(commit_ids):
            sorter.add(later_id, earlier_id)
    sorter.prepare()
    ready: list[tuple[datetime, str]] = []
    while sorter.is_active():
        for commit_id in sorter.get_ready():
            heappush(ready, (timestamps[commit_id], commit_id))
        _, commit_id = heappop(ready)
        sorter.done(commit_id)
        yield commit_id
