"""Building blocks of statements.

Constants are rendered as literals, because a planner uses a partial or expression index only when
it sees the same constants in the statement.
"""

from collections.abc import Callable, Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy import bindparam, select

type Statement = Any
type StatementBuilder = Callable[..., Statement]

UNLIMITED = 2**62  # above every count, position and time, and within a 64-bit integer


def get_row_limit(limit: int | None) -> int:
    return UNLIMITED if limit is None else min(limit, UNLIMITED)


def inline_constant(value: str | int) -> Any:
    """Return a constant of this package as a SQL literal. `value` is never user input."""
    return sa.literal_column(repr(value))


def match_columns(table: Any, *names: str) -> list[Any]:
    """Return conditions that `namespace` and `names` equal the parameters of the same names."""
    return [table.c[name] == bindparam(name) for name in ("namespace", *names)]


def limit_page(query: Statement, *order: Any) -> Statement:
    """Return `query` sorted by `order` and limited by the parameter `limit`."""
    return query.order_by(*order).limit(bindparam("limit", type_=sa.BigInteger))


def merge_pages(queries: Iterable[Statement]) -> Statement:
    """Return the first page of the union of one-column `queries`, each sorted by an index."""
    pages = (select(limit_page(query, *query.selected_columns).subquery()) for query in queries)
    union = select(sa.union_all(*pages).subquery())
    return limit_page(union, *union.selected_columns)


def has_row(query: Statement) -> Any:
    """Return a condition that the correlated `query` of at most one row is not empty.

    A planner may turn EXISTS into a join that reads a whole index, but not a scalar subquery.
    """
    return query.scalar_subquery().is_not(None)


def build_loose_index_scan(table: Any, column: Any, *conditions: Any) -> Any:
    """Return a recursive CTE of the distinct values of `column`, with one index probe for each.

    Its only column is `value`, which is NULL in the last row.
    """

    def select_first(*bounds: Any) -> Any:
        query = select(column).where(*conditions, *bounds).order_by(column)
        return query.limit(inline_constant(1)).correlate_except(table).scalar_subquery()

    scan = select(select_first().label("value")).cte(recursive=True)
    next_value = select(select_first(column > scan.c.value)).where(scan.c.value.is_not(None))
    return scan.union_all(next_value)


def select_distinct(table: Any, column: Any, *conditions: Any) -> Statement:
    """Return a query for the distinct values of the indexed `column`."""
    scan = build_loose_index_scan(table, column, *conditions)
    return select(scan.c.value).where(scan.c.value.is_not(None))
