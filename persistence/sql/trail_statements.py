"""The statements that read the trail."""

from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import bindparam, func, select

from .clauses import Statement, has_row, inline_constant, limit_page, match_columns
from .column_types import get_indexed_prefix
from .tables import BLOCKS, ENTRIES, ENTRY_TYPES, RELATED

TYPE_COLUMNS = [column for column in ENTRY_TYPES.c if not column.primary_key]


class TrailFilters(NamedTuple):
    """Which filters a query for entries has. Each combination is compiled once."""

    has_ref: bool
    has_root: bool
    has_source: bool
    has_period: bool
    related_count: int
    is_rejected: bool
    is_descending: bool

    @property
    def index_name(self) -> str:
        """The most selective index that the query can scan."""
        if self.has_ref:
            return "ref"
        if self.has_root:
            return "position"
        if self.related_count:
            return "related"
        return "rejected" if self.is_rejected else "position"


def select_type_column(column: Any) -> Any:
    """Return a subquery for `column` of the type of the enclosing query's entry."""
    query = select(column).where(ENTRY_TYPES.c.id == ENTRIES.c.type_id)
    return query.correlate(ENTRIES).scalar_subquery()


def _join_types(entries: Statement) -> Statement:
    """Append `TYPE_COLUMNS` to `entries`. As a subquery, it keeps its own plan and limit."""
    page = entries.subquery()
    query = select(page, *TYPE_COLUMNS)
    return query.outerjoin_from(page, ENTRY_TYPES, ENTRY_TYPES.c.id == page.c.type_id)


def select_entry_by_event_id() -> Statement:
    conditions = match_columns(ENTRIES, "ref", "event_id")
    return _join_types(select(ENTRIES).where(*conditions, sa.text("holds_event_id")))


def select_position() -> Statement:
    return select(ENTRIES.c.position).where(*match_columns(ENTRIES, "ref", "seq"))


def select_commit_range() -> Statement:
    """Select the position of a commit's first entry, and that of the next commit's, if any."""
    later = ENTRIES.alias()
    starts = select(later.c.position).where(later.c.position > ENTRIES.c.position)
    next_start = starts.where(later.c.root.is_(None)).order_by(later.c.position)
    return select_position().add_columns(next_start.limit(inline_constant(1)).scalar_subquery())


def select_last_seq() -> Statement:
    return select(func.max(ENTRIES.c.seq)).where(*match_columns(ENTRIES, "ref"))


def select_related_values() -> Statement:
    related = select_type_column(ENTRY_TYPES.c.related_prefix) + ENTRIES.c.related
    query = select(ENTRIES.c.position, related)
    return query.where(*match_columns(ENTRIES, "ref"), ENTRIES.c.related.is_not(None))


def select_prune_times(substring_function: str) -> Statement:
    """Select each chart that has a `pruned` entry, and the time of its latest."""
    slash_index = getattr(func, substring_function)(ENTRIES.c.ref, inline_constant("/"))
    chart = func.substr(ENTRIES.c.ref, inline_constant(1), slash_index - inline_constant(1))
    type_ids = select(ENTRY_TYPES.c.id).where(ENTRY_TYPES.c.kind == inline_constant("pruned"))
    query = select(chart, func.max(ENTRIES.c.at)).group_by(chart)
    return query.where(*match_columns(ENTRIES), ENTRIES.c.type_id.in_(type_ids))


def select_entry_type_id() -> Statement:
    """Select the id of a type whose columns equal the parameters, if there is one."""
    conditions = [column == bindparam(column.name) for column in TYPE_COLUMNS]
    is_indexed = get_indexed_prefix(ENTRY_TYPES.c.after) == get_indexed_prefix(bindparam("after"))
    return select(ENTRY_TYPES.c.id).where(is_indexed, *conditions).limit(inline_constant(1))


def select_block_position(has_source: bool, has_period: bool, is_descending: bool) -> Statement:
    """Select a position in the first block from `low` to `high` that may hold a matching entry."""
    position = BLOCKS.c.position
    conditions = match_columns(BLOCKS, *(["source"] if has_source else []))
    conditions += [position >= bindparam("low"), position < bindparam("high")]
    if has_period:
        conditions.append(BLOCKS.c.hour.between(bindparam("first_hour"), bindparam("last_hour")))
    query = select(position).where(*conditions)
    return query.order_by(position.desc() if is_descending else position).limit(inline_constant(1))


def select_entries(filters: TrailFilters) -> Statement:
    """Select a page of the entries whose position is between `low` and `high`, both exclusive.

    `+ 0` and `|| ''` hide a column from the planner, which could otherwise choose its index.
    """
    index_name = filters.index_name
    namespace: Any = ENTRIES.c.namespace
    position: Any = ENTRIES.c.position
    if index_name in ("position", "related"):
        namespace += inline_constant("")
    conditions = [namespace == bindparam("namespace"), *_get_filter_conditions(filters)]
    for index in range(filters.related_count):
        related = RELATED.alias()
        related_conditions = [
            *match_columns(related),
            related.c.name == bindparam(f"name{index}"),
            related.c.value == bindparam(f"value{index}"),
            related.c.position == ENTRIES.c.position,
        ]
        if index_name == "related" and index == 0:
            position = related.c.position
            conditions += related_conditions
        else:
            query = select(related.c.position).where(*related_conditions)
            conditions.append(has_row(query.correlate(ENTRIES)))
    order = position
    if index_name == "ref":
        order, position = ENTRIES.c.seq, position + inline_constant(0)
        conditions += [order > bindparam("low_seq"), order < bindparam("high_seq")]
    conditions += [position > bindparam("low"), position < bindparam("high")]
    query = select(ENTRIES).where(*conditions)
    direction = sa.desc if filters.is_descending else sa.asc
    joined = _join_types(limit_page(query, direction(order)))
    return joined.order_by(direction(joined.selected_columns[order.name]))


def _get_filter_conditions(filters: TrailFilters) -> list[Any]:
    entry, conditions = ENTRIES.c, list[Any]()
    if filters.has_ref:
        conditions.append(entry.ref == bindparam("ref"))
    if filters.has_root:
        is_root_ref = entry.ref == bindparam("root_ref")
        stored_root = sa.case(
            (is_root_ref, bindparam("root_seq", type_=sa.Text)),
            else_=bindparam("root", type_=sa.Text),
        )
        conditions.append(entry.root == stored_root)
    if filters.has_source:
        conditions.append(select_type_column(ENTRY_TYPES.c.source) == bindparam("source"))
    if filters.has_period:
        conditions += [entry.at >= bindparam("since"), entry.at < bindparam("until")]
    if filters.is_rejected:
        conditions.append(entry.rejected_event.is_not(None))
    return conditions
