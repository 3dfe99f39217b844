"""PostgreSQL's statements that lock, and those that read or write many rows in one round trip.

A list of rows is one JSON parameter, which is much quicker to encode than an array per column.
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import bindparam, func, select
from sqlalchemy.dialects import postgresql

from .clauses import Statement, inline_constant, match_columns
from .column_types import TIMESTAMP, UtcTimestampText
from .read_statements import select_object
from .tables import EFFECTS, ENTRIES, KEYS, OBJECTS, POSITIONS, RELATED
from .write_statements import add_conflict_action

ADVISORY_LOCKS = "advisory_locks"  # the name of a parameter
_TABLES = {table.name: table for table in (OBJECTS, KEYS, ENTRIES, RELATED, EFFECTS)}


def _parse_json_rows(parameter_name: str, columns: Any) -> Any:
    """Return a table of `columns` from a parameter that holds a JSON array of objects."""
    json_rows = sa.cast(sa.cast(bindparam(parameter_name), sa.Text), sa.JSON)
    definitions = [
        sa.column(column.name, sa.Text if column.type is TIMESTAMP else column.type)
        for column in columns
    ]
    rows = func.json_to_recordset(json_rows).table_valued(*definitions)
    return rows.render_derived(with_types=True)


def _select_json_rows(table: Any, parameter_name: str, first_position: Any = None) -> Statement:
    """Select a parameter's rows for `table`, with `first_position` added to each position."""
    rows, values = _parse_json_rows(parameter_name, table.c), []
    for column in table.c:
        value = rows.c[column.name]
        if column.type is TIMESTAMP:
            value = UtcTimestampText().bind_expression(value)
        elif column.name == "position" and first_position is not None:
            value += first_position
        values.append(value)
    return select(*values)


def _look_up_rows(query: Statement, table: Any, *column_names: str) -> Statement:
    """Run `query` for each object of the parameter `keys`, in order, with one index probe each."""
    keys = _parse_json_rows("keys", [table.c[name] for name in column_names])
    conditions = [table.c[name] == keys.c[name] for name in column_names]
    query = query.where(*match_columns(table), *conditions).correlate(keys)
    row = query.limit(inline_constant(1)).lateral()
    return select(row).select_from(keys.join(row, sa.true()))


def lock_object(is_exclusive: bool, wait: bool) -> Statement:
    return select_object().with_for_update(read=not is_exclusive, nowait=not wait)


def lock_objects(is_exclusive: bool, wait: bool) -> Statement:
    query = select(OBJECTS).with_for_update(read=not is_exclusive, nowait=not wait)
    return _look_up_rows(query, OBJECTS, "chart", "id")


def select_held_event_ids() -> Statement:
    query = select(ENTRIES.c.ref, ENTRIES.c.event_id).where(sa.text("holds_event_id"))
    return _look_up_rows(query, ENTRIES, "ref", "event_id")


def select_effects_by_key() -> Statement:
    return _look_up_rows(select(EFFECTS), EFFECTS, "owner", "name", "number")


def try_advisory_locks() -> Statement:
    """Try every lock of the parameter `ADVISORY_LOCKS`, and select whether all were free."""
    columns = sa.column("key", sa.BigInteger), sa.column("is_exclusive", sa.Boolean)
    locks = _parse_json_rows(ADVISORY_LOCKS, columns)
    is_taken = sa.case(
        (locks.c.is_exclusive, func.pg_try_advisory_xact_lock(locks.c.key)),
        else_=func.pg_try_advisory_xact_lock_shared(locks.c.key),
    )
    return select(func.bool_and(is_taken))


def wait_for_advisory_lock(is_exclusive: bool) -> Statement:
    function = func.pg_advisory_xact_lock if is_exclusive else func.pg_advisory_xact_lock_shared
    return select(function(sa.cast(bindparam("key"), sa.BigInteger)))


def insert_rows(table: Any) -> Statement:
    return table.insert().inline().from_select(table.c.keys(), _select_json_rows(table, "rows"))


def write_rows(*parameter_names: str) -> Statement:
    """Write the rows of each named table, and try the advisory locks if they are named.

    It selects the position of the first entry, and whether the locks were free. Objects are
    upserted, since an UPDATE with a join could be planned as a scan of the table.
    """
    next_position = func.nextval(inline_constant(POSITIONS.name))
    start = select(next_position.label("position")).cte("start")
    first_position = select(start.c.position).scalar_subquery()
    has_locks = ADVISORY_LOCKS in parameter_names
    are_locks_free = try_advisory_locks().scalar_subquery() if has_locks else sa.true()
    statement = select(start.c.position, are_locks_free)
    for table in (_TABLES[name] for name in parameter_names if name != ADVISORY_LOCKS):
        rows = _select_json_rows(table, table.name, first_position)
        insert = postgresql.insert(table).inline().from_select(table.c.keys(), rows)
        if table not in (ENTRIES, RELATED):
            insert = add_conflict_action(insert)
        statement = statement.add_cte(insert.cte(f"new_{table.name}"))
    return statement


def notify_channel() -> Statement:
    return select(func.pg_notify(sa.cast(bindparam("channel"), sa.Text), inline_constant("")))
