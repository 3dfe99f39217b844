"""The statements that read objects and effects."""

from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import bindparam, func, select

from .clauses import (
    Statement,
    build_loose_index_scan,
    has_row,
    inline_constant,
    limit_page,
    match_columns,
    merge_pages,
    select_distinct,
)
from .column_types import get_indexed_prefix
from .dialect import Dialect
from .tables import DEFINITIONS, DUE_EFFECT_ORDER, EFFECTS, KEYS, OBJECTS

_STATE_PREFIX = get_indexed_prefix(OBJECTS.c.state)
_IS_OF_CHART = match_columns(OBJECTS, "chart")
_IS_AFTER_CURSOR = OBJECTS.c.id > bindparam("after")
# The conditions of two partial indexes: a statement that repeats one can use that index.
_HAS_INDEXED_STATE = OBJECTS.c.state != inline_constant("[]")
_HAS_INDEXED_FINGERPRINT = OBJECTS.c.shape != inline_constant("")
# Equivalent to `_HAS_INDEXED_STATE`, for statements that must not use the index of states.
_HAS_STATE = func.length(OBJECTS.c.state) > inline_constant(2)


class SearchFilters(NamedTuple):
    """How many parameters of each kind a search has. Each combination is compiled once."""

    configuration_count: int  # configurations whose index ranges are scanned
    state_pattern_count: int  # texts of which the state column must contain one
    key_count: int


def select_object() -> Statement:
    return select(OBJECTS).where(*match_columns(OBJECTS, "chart", "id"))


def select_configurations() -> Statement:
    return select_distinct(OBJECTS, _STATE_PREFIX, *_IS_OF_CHART, _HAS_INDEXED_STATE)


def select_fingerprints() -> Statement:
    return select_distinct(OBJECTS, OBJECTS.c.shape, *_IS_OF_CHART, _HAS_INDEXED_FINGERPRINT)


def select_ids_by_fingerprint() -> Statement:
    conditions = *match_columns(OBJECTS, "chart", "shape"), _HAS_INDEXED_FINGERPRINT, _HAS_STATE
    return limit_page(select(OBJECTS.c.id).where(*conditions, _IS_AFTER_CURSOR), OBJECTS.c.id)


def select_chart_names() -> Statement:
    return select_distinct(OBJECTS, OBJECTS.c.chart, *match_columns(OBJECTS))


def count_by_configuration() -> Statement:
    query = select(OBJECTS.c.state, func.count()).where(*_IS_OF_CHART, _HAS_INDEXED_STATE)
    return query.group_by(OBJECTS.c.state)


def _match_key(keys: Any, index: int) -> list[Any]:
    return [
        *match_columns(keys, "chart"),
        keys.c.name == bindparam(f"name{index}"),
        keys.c.value == bindparam(f"value{index}"),
    ]


def _has_key(index: int, id_column: Any) -> Any:
    keys = KEYS.alias()
    query = select(keys.c.id).where(*_match_key(keys, index), keys.c.id == id_column)
    return has_row(query.correlate(id_column.table))


def _select_ids_by_key(*conditions: Any) -> Statement:
    query = select(KEYS.c.id).where(*_match_key(KEYS, 0), KEYS.c.id > bindparam("after"))
    return limit_page(query.where(*conditions), KEYS.c.id)


def _select_ids_by_configuration(configuration_count: int, *conditions: Any) -> Statement:
    ids = select(OBJECTS.c.id).where(*_IS_OF_CHART, _HAS_INDEXED_STATE, _IS_AFTER_CURSOR)
    return merge_pages(
        ids.where(*conditions, bindparam(f"configuration{index}") == _STATE_PREFIX)
        for index in range(configuration_count)
    )


def count_by_key() -> Statement:
    """Count the objects that have one key, up to `limit`."""
    return select(func.count()).select_from(_select_ids_by_key().subquery())


def count_in_configurations(configuration_count: int) -> Statement:
    """Count the objects in some configurations, up to `limit`."""
    ids = _select_ids_by_configuration(configuration_count)
    return select(func.count()).select_from(ids.subquery())


def select_objects(filters: SearchFilters, dialect: type[Dialect]) -> Statement:
    """Select a page of objects by scanning the configurations, the first key, or else the chart.

    It has no plain join, which a planner without statistics would run by reading a whole chart.
    """
    id_column = OBJECTS.c.id
    find_substring = getattr(func, dialect.substring_function)
    state_conditions = [
        find_substring(OBJECTS.c.state, bindparam(f"pattern{index}", type_=sa.Text))
        > inline_constant(0)
        for index in range(filters.state_pattern_count)
    ]
    is_in_state = sa.or_(*state_conditions) if state_conditions else _HAS_STATE
    query = select(OBJECTS).where(*_IS_OF_CHART)
    if filters.configuration_count:
        key_conditions = [_has_key(index, id_column) for index in range(filters.key_count)]
        ids = _select_ids_by_configuration(filters.configuration_count, *key_conditions)
    elif filters.key_count:
        key_object = select(id_column).where(*_IS_OF_CHART, id_column == KEYS.c.id, is_in_state)
        key_conditions = [_has_key(index, KEYS.c.id) for index in range(1, filters.key_count)]
        ids = _select_ids_by_key(has_row(key_object.correlate(KEYS)), *key_conditions)
    else:
        return limit_page(query.where(is_in_state, _IS_AFTER_CURSOR), id_column)
    return dialect.restrict_to_values(query, id_column, ids)


def select_definitions() -> Statement:
    columns = [column for column in DEFINITIONS.c if not column.primary_key]
    return select(*columns).where(*match_columns(DEFINITIONS, "chart")).order_by(DEFINITIONS.c.id)


def _select_earliest_due(table: Any, group_name: str, *index_conditions: Any) -> Statement:
    """Select each value of the column `group_name` that has a `due`, with its earliest one."""
    conditions = *match_columns(table), table.c.due.is_not(None), *index_conditions
    scan = build_loose_index_scan(table, table.c[group_name], *conditions)
    due_times = select(table.c.due).where(*conditions, table.c[group_name] == scan.c.value)
    earliest = due_times.order_by(table.c.due).limit(inline_constant(1)).scalar_subquery()
    return select(scan.c.value, earliest.label("due")).where(scan.c.value.is_not(None))


def select_timer_queues() -> Statement:
    """Select each chart that has a timer, with its earliest `due`."""
    return _select_earliest_due(OBJECTS, "chart")


def _match_attempts(is_first_attempt: bool) -> Any:
    attempts, zero = EFFECTS.c.attempts, inline_constant(0)
    return attempts == zero if is_first_attempt else attempts != zero


def select_effect_queues() -> Statement:
    """Select each effect name's earliest `due`, apart for first attempts (1) and others (0)."""
    queues = sa.union_all(
        *(
            _select_earliest_due(EFFECTS, "name", _match_attempts(is_first_attempt)).add_columns(
                inline_constant(int(is_first_attempt)).label("is_first_attempt")
            )
            for is_first_attempt in (True, False)
        )
    )
    return select(queues.subquery())


def select_due_timers(skip_locked: bool) -> Statement:
    due, id_column = OBJECTS.c.due, OBJECTS.c.id
    query = select(due, id_column).where(*_IS_OF_CHART, due <= bindparam("now", type_=due.type))
    page = limit_page(query, due, id_column)
    return page.with_for_update(skip_locked=True) if skip_locked else page


def select_due_effects(skip_locked: bool, is_first_attempt: bool) -> Statement:
    """With `skip_locked`, lock each effect's owner and skip those that are locked already."""
    due, owner = EFFECTS.c.due, EFFECTS.c.owner
    is_due = due.is_not(None) if is_first_attempt else due <= bindparam("now", type_=due.type)
    query = select(EFFECTS).where(*match_columns(EFFECTS, "name"), is_due)
    query = query.where(_match_attempts(is_first_attempt))
    if skip_locked:
        slash, one = inline_constant("/"), inline_constant(1)
        owner_row = select(OBJECTS.c.id).where(
            *match_columns(OBJECTS),
            OBJECTS.c.chart == func.split_part(owner, slash, one),
            OBJECTS.c.id == func.substr(owner, func.strpos(owner, slash) + one),
        )
        query = query.where(has_row(owner_row.with_for_update(skip_locked=True)))
    return limit_page(query, *(EFFECTS.c[name] for name in DUE_EFFECT_ORDER))


def select_effect() -> Statement:
    return select(EFFECTS).where(*match_columns(EFFECTS, "owner", "name", "number"))


def select_effects(
    column_names: tuple[str, ...], is_unsucceeded: bool, has_cursor: bool
) -> Statement:
    """Select a page of the effects whose `column_names` equal the parameters."""
    order = EFFECTS.c.owner, EFFECTS.c.name, EFFECTS.c.number
    query = select(EFFECTS).where(*match_columns(EFFECTS, *column_names))
    if is_unsucceeded:  # the condition of the index of statuses
        query = query.where(EFFECTS.c.status != inline_constant("succeeded"))
    if has_cursor:
        cursor = (bindparam(f"after_{column.name}", type_=column.type) for column in order)
        query = query.where(sa.tuple_(*order) > sa.tuple_(*cursor))
    return limit_page(query, *order)
