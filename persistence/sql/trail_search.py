"""Answers a `TrailQuery` by scanning the most selective index."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from phaseline.machines import Entry, NotFound
from phaseline.machines.engine import TrailQuery

from . import trail_statements
from .clauses import UNLIMITED, get_row_limit
from .column_types import bind_key_parameters, to_hour, to_microseconds
from .dialect import Connection
from .trail_rows import parse_entry_row
from .trail_statements import TrailFilters


def _parse_seq(text: str) -> int:
    """Return the `seq` in an entry's id, or 0, which no entry has, if it is invalid."""
    return int(text) if text.isdecimal() and len(text) < 19 else 0


class PositionRange(NamedTuple):
    """The positions above `low` and below `high`."""

    low: int = 0
    high: int = UNLIMITED

    def intersect(self, other: PositionRange) -> PositionRange:
        return PositionRange(max(self.low, other.low), min(self.high, other.high))


class TrailSearch:
    """One run of `query` on the entries of `namespace`."""

    def __init__(self, connection: Connection, namespace: str, query: TrailQuery) -> None:
        self._connection = connection
        self._query = query
        self._filters = TrailFilters(
            has_ref=query.ref is not None,
            has_root=query.root is not None,
            has_source=query.source is not None,
            has_period=bool(query.since or query.until),
            related_count=len(query.related or ()),
            is_rejected=query.rejected,
            is_descending=query.newest_first,
        )
        since = to_microseconds(query.since) if query.since else -UNLIMITED
        until = to_microseconds(query.until) if query.until else UNLIMITED
        root_ref, _, root_seq = (query.root or "").rpartition("#")
        self._parameters: dict[str, Any] = {
            "namespace": namespace,
            "ref": query.ref,
            "root": query.root,
            "root_ref": root_ref,
            "root_seq": root_seq,
            "source": query.source,
            "since": since,
            "until": until,
            "first_hour": to_hour(since),
            "last_hour": to_hour(until),
            "low_seq": 0,
            "high_seq": UNLIMITED,
        }

    def fetch_entries(self) -> list[Entry]:
        """Return the matching entries. Raises `NotFound` if `query.after` names no entry."""
        positions = self._apply_cursor()
        related = self._query.related or {}
        if not all(isinstance(value, str) for value in related.values()):
            return []
        self._parameters |= bind_key_parameters(related.items())
        limit, rows = get_row_limit(self._query.limit), list[Any]()
        for scanned in self._generate_ranges(positions):
            rows += self._connection.fetch_rows(
                trail_statements.select_entries,
                self._filters,
                **self._parameters,
                low=scanned.low,
                high=scanned.high,
                limit=limit - len(rows),
            )
            if len(rows) >= limit:
                break
        return [parse_entry_row(row) for row in rows]

    def _fetch_by_entry_id(self, build: Any, entry_id: str) -> list[Any]:
        ref, _, seq = entry_id.rpartition("#")
        namespace = self._parameters["namespace"]
        return self._connection.fetch_rows(build, namespace=namespace, ref=ref, seq=_parse_seq(seq))

    def _apply_cursor(self) -> PositionRange:
        """Return the positions beyond `query.after`, and bound `seq` too where that is scanned."""
        query = self._query
        if not query.after:
            return PositionRange()
        rows = self._fetch_by_entry_id(trail_statements.select_position, query.after)
        if not rows:
            raise NotFound(f"there is no entry {query.after!r}.")
        [(position,)] = rows
        ref, _, seq = query.after.rpartition("#")
        if ref == query.ref:
            self._parameters["high_seq" if query.newest_first else "low_seq"] = int(seq)
        return PositionRange(high=position) if query.newest_first else PositionRange(low=position)

    def _generate_ranges(self, positions: PositionRange) -> Iterator[PositionRange]:
        """Yield the parts of `positions` that can hold a match, in the order of the query."""
        root, filters = self._query.root, self._filters
        if root is not None:
            if rows := self._fetch_by_entry_id(trail_statements.select_commit_range, root):
                [(root_position, next_position)] = rows
                yield positions.intersect(PositionRange(root_position, next_position or UNLIMITED))
                return
            if not self._is_pruned(root):
                return
        if filters.index_name == "position":
            yield from self._generate_blocks(positions, filters.is_descending)
        elif filters.index_name == "ref" or not filters.has_period:
            yield positions
        elif first_block := next(self._generate_blocks(positions, is_descending=False), None):
            last_block = next(self._generate_blocks(positions, is_descending=True), first_block)
            yield PositionRange(first_block.low, last_block.high)

    def _is_pruned(self, entry_id: str) -> bool:
        """Return whether a missing entry once existed, so that others may have it as their root."""
        rows = self._fetch_by_entry_id(trail_statements.select_last_seq, entry_id)
        last_seq = rows[0][0] if rows else None
        return last_seq is not None and 0 < _parse_seq(self._parameters["root_seq"]) < last_seq

    def _generate_blocks(
        self, positions: PositionRange, is_descending: bool
    ) -> Iterator[PositionRange]:
        """Yield each block within `positions` that has the query's namespace, source and period."""
        size, filters = self._connection.dialect.block_size, self._filters
        low = positions.low // size * size
        high = -(-positions.high // size) * size
        while rows := self._connection.fetch_rows(
            trail_statements.select_block_position,
            filters.has_source,
            filters.has_period,
            is_descending,
            **self._parameters,
            low=low,
            high=high,
        ):
            [(position,)] = rows
            start = position // size * size
            yield positions.intersect(PositionRange(start - 1, start + size))
            low, high = (low, start) if is_descending else (start + size, high)
