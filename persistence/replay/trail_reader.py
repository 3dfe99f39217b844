"""Reads the trail in pages: all of it, or only the part that some objects share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from graphlib import TopologicalSorter
from heapq import heapify, heappop, heappush
from itertools import groupby, pairwise
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from phaseline.machines import Entry
from phaseline.machines.engine import Repository, TrailQuery

PAGE_SIZE = 500


def iterate_pages[T](
    find: Callable[[Any], Sequence[T]], query: Any, get_cursor: Callable[[T], str]
) -> Iterator[T]:
    """Yield the results of `query`, whose `limit` is the size of a page."""
    while page := find(query):
        yield from page
        if len(page) < query.limit:
            return
        query = replace(query, after=get_cursor(page[-1]))


def read_trail(repository: Repository, **filters: Any) -> Iterator[Entry]:
    query = TrailQuery(limit=PAGE_SIZE, **filters)
    return iterate_pages(repository.find_entries, query, attrgetter("id"))


def group_commits(trail: Iterable[Entry]) -> Iterator[list[Entry]]:
    return (list(entries) for _, entries in groupby(trail, lambda entry: entry.root or entry.id))


def read_linked_commits(repository: Repository, refs: set[str]) -> list[list[Entry]]:
    """Return the commits of `refs`, to which each object that shares a commit with them is added.

    They are in each object's own order, and otherwise by time.
    """
    pending_refs, commits = list(refs), dict[str, list[Entry]]()
    sorter: TopologicalSorter[str] = TopologicalSorter()
    while pending_refs:
        root_ids: list[str] = []
        for entry in read_trail(repository, ref=pending_refs.pop()):
            root_id = entry.root or entry.id
            if root_id not in commits:
                commits[root_id] = list(read_trail(repository, root=root_id))
                linked_refs = {root_id.rpartition("#")[0], *(item.ref for item in commits[root_id])}
                pending_refs += linked_refs - refs
                refs |= linked_refs
                sorter.add(root_id)
            if entry.root is None:
                commits[root_id].insert(0, entry)
            if root_ids[-1:] != [root_id]:
                root_ids.append(root_id)
        for earlier, later in pairwise(root_ids):
            sorter.add(later, earlier)
    sorter.prepare()
    ready = [(commits[root_id][0].at, root_id) for root_id in sorter.get_ready()]
    heapify(ready)
    ordered = []
    while ready:
        _, root_id = heappop(ready)
        ordered.append(commits[root_id])
        sorter.done(root_id)
        for next_id in sorter.get_ready():
            heappush(ready, (commits[next_id][0].at, next_id))
    return ordered
