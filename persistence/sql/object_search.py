"""Answers an `ObjectQuery` by scanning the most selective index."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from phaseline.machines.engine import ObjectQuery

from . import read_statements
from .clauses import StatementBuilder, get_row_limit
from .column_types import INDEXED_PREFIX_LENGTH, bind_key_parameters
from .dialect import Connection
from .read_statements import SearchFilters
from .rows import ObjectRow, encode_json

MAX_MERGED_CONFIGURATIONS = 100  # index ranges that one statement merges
SMALL_KEY_COUNT = 100  # objects with one key: below this, no other index is considered
MAX_COUNTED_OBJECTS = 1000


def _bind_list(prefix: str, values: Iterable[str]) -> dict[str, str]:
    return {f"{prefix}{index}": value for index, value in enumerate(values)}


class ObjectSearch:
    """One run of `query` on the objects of `namespace`."""

    def __init__(self, connection: Connection, namespace: str, query: ObjectQuery) -> None:
        self._connection = connection
        self._query = query
        self._parameters = {
            "namespace": namespace,
            "chart": query.chart,
            "after": query.after or "",
        }
        # In a JSON list of states, a name follows either the bracket or a comma.
        self._patterns = [prefix + encode_json(name) for name in query.states for prefix in "[,"]

    def fetch_rows(self) -> list[ObjectRow]:
        """Return the rows of the matching objects, sorted by id."""
        keys, key_object_count = self._sort_keys()
        configurations = self._choose_configurations(key_object_count)
        if configurations is None:
            return []
        rows = self._fetch_rows(
            read_statements.select_objects,
            SearchFilters(len(configurations), len(self._patterns), len(keys)),
            type(self._connection.dialect),
            **bind_key_parameters(keys),
            **_bind_list("pattern", self._patterns),
            **_bind_list("configuration", configurations),
            limit=get_row_limit(self._query.limit),
        )
        return sorted((ObjectRow(*row) for row in rows), key=attrgetter("id"))

    def _fetch_rows(self, build: StatementBuilder, *arguments: Any, **values: Any) -> list[Any]:
        return self._connection.fetch_rows(build, *arguments, **self._parameters, **values)

    def _sum_counts(self, build: StatementBuilder, *arguments: Any, **values: Any) -> int:
        return sum(count for (count,) in self._fetch_rows(build, *arguments, **values))

    def _sort_keys(self) -> tuple[Sequence[tuple[str, str]], int]:
        """Return the query's keys, rarest first, and an upper bound of the first one's objects."""
        keys = self._query.keys
        if len(keys) + bool(self._patterns) < 2:
            return keys, MAX_COUNTED_OBJECTS
        object_counts = {
            key: self._sum_counts(
                read_statements.count_by_key,
                **bind_key_parameters([key]),
                limit=MAX_COUNTED_OBJECTS,
            )
            for key in keys
        }
        return sorted(keys, key=object_counts.__getitem__), min(object_counts.values())

    def _choose_configurations(self, key_object_count: int) -> list[str] | None:
        """Return those to scan: an empty list if another scan is better, None if none matches."""
        if not self._patterns or key_object_count < SMALL_KEY_COUNT:
            return []
        stored = [
            str(state) for (state,) in self._fetch_rows(read_statements.select_configurations)
        ]
        matching = [state for state in stored if any(text in state for text in self._patterns)]
        is_truncated = any(len(state) == INDEXED_PREFIX_LENGTH for state in stored)
        if is_truncated or len(matching) > MAX_MERGED_CONFIGURATIONS:
            return []
        if not matching:
            return None
        if not self._query.keys:
            return matching
        object_count = self._sum_counts(
            read_statements.count_in_configurations,
            len(matching),
            **_bind_list("configuration", matching),
            limit=key_object_count,
        )
        return matching if object_count < key_object_count else []
