"""Answers a store's queries from one transaction, at a cost proportional to the answer."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime
from heapq import merge
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

from phaseline.machines import Effect, Entry, NotFound
from phaseline.machines.engine import (
    Definition,
    EffectQuery,
    FingerprintPredicate,
    ObjectQuery,
    SerializedSnapshot,
    StoredObject,
    TrailQuery,
)

from . import read_statements, rows, trail_statements
from .clauses import StatementBuilder, get_row_limit
from .column_types import format_timestamp, from_microseconds
from .dialect import Connection
from .object_search import ObjectSearch
from .row_cache import LoadedObject, RowCache
from .rows import ObjectRow, decode_or_default, parse_effect_row
from .trail_rows import parse_entry_row
from .trail_search import TrailSearch

MAX_LOADED_OBJECTS = 1000  # in a read transaction, since `verify` reads every row in one


class EffectQueue(NamedTuple):
    """The effects of one name that have a `due`: either the first attempts or all others."""

    name: str
    earliest_due: datetime
    is_first_attempt: bool


class Reader:
    """A `ReadTransaction` on `connection`, limited to `namespace`."""

    is_read_only = True
    skips_locked_work = False  # whether due work is locked, and so kept from other workers

    def __init__(self, connection: Connection, namespace: str, row_cache: RowCache) -> None:
        self._connection = connection
        self._namespace = namespace
        self._row_cache = row_cache
        self._loaded: dict[str, LoadedObject | None] = {}  # None: the object has no row
        self._damaged_refs: set[str] = set()
        self._fingerprints: dict[str, list[str]] = {}
        self._definitions: dict[str, list[Definition]] = {}

    def _fetch_rows(self, build: StatementBuilder, *arguments: Any, **values: Any) -> list[Any]:
        return self._connection.fetch_rows(build, *arguments, namespace=self._namespace, **values)

    def _fetch_column(self, build: StatementBuilder, **values: Any) -> list[Any]:
        return [value for (value,) in self._fetch_rows(build, **values)]

    # Objects

    def load_object(self, ref: str) -> StoredObject | None:
        if ref not in self._loaded:
            chart, _, object_id = ref.partition("/")
            if matches := self._fetch_rows(
                read_statements.select_object, chart=chart, id=object_id
            ):
                return self._load_row(ref, ObjectRow(*matches[0]))
            self._loaded[ref] = None
        loaded = self._loaded[ref]
        return loaded.snapshot if loaded else None

    def _load_row(self, ref: str, row: ObjectRow) -> StoredObject:
        loaded = self._loaded.get(ref) or self._row_cache.get_object(ref)
        if loaded is None or loaded.row != row:
            loaded = LoadedObject(row, self._parse_row(ref, row))
        if self.is_read_only and len(self._loaded) > MAX_LOADED_OBJECTS:
            self._loaded.clear()
        self._loaded[ref] = loaded
        return loaded.snapshot

    def _parse_row(self, ref: str, row: ObjectRow) -> SerializedSnapshot:
        try:
            return rows.parse_object_row(row)
        except rows.DECODING_ERRORS as error:
            self._damaged_refs.add(ref)
            [last_seq] = self._fetch_column(trail_statements.select_last_seq, ref=ref)
            return rows.parse_damaged_object_row(row, last_seq or 0, error)

    def find_objects(self, query: ObjectQuery) -> Sequence[StoredObject]:
        matches = ObjectSearch(self._connection, self._namespace, query).fetch_rows()
        return [self._load_row(f"{row.chart}/{row.id}", row) for row in matches]

    def find_ids(self, query: ObjectQuery) -> Sequence[str]:
        matches = ObjectSearch(self._connection, self._namespace, query).fetch_rows()
        return [row.id for row in matches]

    def find_by_fingerprint(
        self, chart: str, predicate: FingerprintPredicate, after: str, limit: int
    ) -> Sequence[str]:
        if chart not in self._fingerprints:
            fingerprints = self._fetch_column(read_statements.select_fingerprints, chart=chart)
            self._fingerprints[chart] = fingerprints
        parameters = {"chart": chart, "after": after, "limit": limit}
        pages = [
            self._fetch_column(read_statements.select_ids_by_fingerprint, shape=value, **parameters)
            for value in self._fingerprints[chart]
            if predicate(str(value))
        ]
        return [f"{chart}/{object_id}" for object_id in islice(merge(*pages), limit)]

    def load_definitions(self, chart: str) -> Sequence[Definition]:
        """Return the chart's readable definitions. Each transaction must see newer ones."""
        if chart not in self._definitions:
            definitions = {
                definition.fingerprint: definition
                for row in self._fetch_rows(read_statements.select_definitions, chart=chart)
                if (definition := decode_or_default(rows.parse_definition_row, row, None))
            }
            self._definitions[chart] = list(definitions.values())
        return self._definitions[chart]

    def get_chart_names(self) -> Collection[str]:
        return self._fetch_column(read_statements.select_chart_names)

    def count_configurations(self, chart: str) -> dict[tuple[str, ...], int]:
        totals = Counter[tuple[str, ...]]()
        for state, count in self._fetch_rows(read_statements.count_by_configuration, chart=chart):
            totals[decode_or_default(rows.decode_names, state, rows.DAMAGED_STATE)] += count
        return dict(totals)

    # The trail

    def find_entry_by_event_id(self, ref: str, event_id: str) -> Entry | None:
        # Loading locks the object, so a second delivery waits here for the first one's commit.
        if self.load_object(ref) is None:
            return None
        statement = trail_statements.select_entry_by_event_id
        matches = self._fetch_rows(statement, ref=ref, event_id=event_id)
        return parse_entry_row(matches[0]) if matches else None

    def find_entries(self, query: TrailQuery) -> Sequence[Entry]:
        return TrailSearch(self._connection, self._namespace, query).fetch_entries()

    def get_prune_times(self) -> dict[str, datetime]:
        function_name = self._connection.dialect.substring_function
        return {
            chart: pruned_at
            for chart, at in self._fetch_rows(trail_statements.select_prune_times, function_name)
            if (pruned_at := decode_or_default(from_microseconds, at, None))
        }

    # Effects

    def get_effect(self, effect_id: str) -> Effect | None:
        matches = self._fetch_rows(read_statements.select_effect, **rows.get_effect_key(effect_id))
        effect = parse_effect_row(matches[0]) if matches else None
        return effect if effect and effect.id == effect_id else None

    def find_effects(self, query: EffectQuery) -> Sequence[Effect]:
        parameters: dict[str, Any] = {"limit": get_row_limit(query.limit)}
        if query.after:
            if self.get_effect(query.after) is None:
                raise NotFound(f"there is no effect {query.after!r}.")
            cursor = rows.get_effect_key(query.after)
            parameters |= {f"after_{name}": value for name, value in cursor.items()}
        pages = []
        for status in set(query.statuses) or [None]:
            columns = {"owner": query.owner, "name": query.name, "status": status}
            columns = {name: value for name, value in columns.items() if value is not None}
            arguments = tuple(columns), status not in (None, "succeeded"), bool(query.after)
            pages.append(
                self._fetch_rows(
                    read_statements.select_effects, *arguments, **columns, **parameters
                )
            )
        return [parse_effect_row(row) for row in islice(merge(*pages), query.limit)]

    # Due work

    def _get_timer_queues(self) -> dict[str, datetime]:
        charts = self._fetch_rows(read_statements.select_timer_queues)
        return {chart: due for chart, value in charts if (due := rows.parse_due(value))}

    def _get_effect_queues(self) -> list[EffectQueue]:
        return [
            EffectQueue(name, due, bool(is_first_attempt))
            for name, value, is_first_attempt in self._fetch_rows(
                read_statements.select_effect_queues
            )
            if (due := rows.parse_due(value))
        ]

    def _fetch_due_rows(self, build: StatementBuilder, *arguments: Any, **values: Any) -> list[Any]:
        return self._fetch_rows(build, self.skips_locked_work, *arguments, **values)

    def find_due_timers(self, now: datetime, charts: Collection[str], limit: int) -> Sequence[str]:
        timers, parameters = [], {"now": format_timestamp(now), "limit": limit}
        for chart, earliest_due in self._get_timer_queues().items():
            if earliest_due <= now and chart in charts:
                page = self._fetch_due_rows(
                    read_statements.select_due_timers, chart=chart, **parameters
                )
                timers += [(due, f"{chart}/{object_id}") for due, object_id in page]
        return [ref for _, ref in sorted(timers)[:limit]]

    def find_due_effects(
        self, now: datetime, names: Collection[str], limit: int
    ) -> Sequence[Effect]:
        effects: list[Effect] = []
        statement = read_statements.select_due_effects
        parameters = {"now": format_timestamp(now), "limit": limit}
        for name, earliest_due, is_first_attempt in self._get_effect_queues() if names else ():
            if name in names and (is_first_attempt or earliest_due <= now):
                page = self._fetch_due_rows(statement, is_first_attempt, name=name, **parameters)
                effects += [effect for effect in map(parse_effect_row, page) if effect.due]
        return sorted(effects, key=attrgetter("due", "emission_order", "id"))[:limit]

    def get_next_due(self, names: Collection[str]) -> datetime | None:
        due_times = [
            queue.earliest_due for queue in self._get_effect_queues() if queue.name in names
        ]
        return min([*due_times, *self._get_timer_queues().values()], default=None)

    def get_waiting_effect_names(self) -> Collection[str]:
        return {queue.name for queue in self._get_effect_queues()}
