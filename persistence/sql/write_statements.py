"""The statements that write one row at a time.

Positional parameters are in the order of the table's columns, followed by those of the conditions.
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import bindparam, func, select

from .clauses import Statement, StatementBuilder, inline_constant, match_columns
from .tables import BLOCKS, ENTRIES, ENTRY_TYPES, OBJECTS
from .trail_statements import select_type_column


def _bind_columns(columns: Any) -> dict[str, Any]:
    return {column.name: bindparam(column.name, type_=column.type) for column in columns}


def insert_row(table: Any) -> Statement:
    return table.insert().inline().values(_bind_columns(table.c))


def add_conflict_action(insert: Statement) -> Statement:
    """Make a dialect's `insert` overwrite the row that has the same primary key."""
    table = insert.table
    values = {
        column.name: insert.excluded[column.name] for column in table.c if not column.primary_key
    }
    if not values:
        return insert.on_conflict_do_nothing()
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=values)


def upsert_row(table: Any, build_upsert: StatementBuilder) -> Statement:
    return add_conflict_action(build_upsert(table).inline().values(_bind_columns(table.c)))


def delete_rows(table: Any, *column_names: str) -> Statement:
    return table.delete().where(*match_columns(table, *column_names))


def update_object(first_column_index: int) -> Statement:
    """Set the columns from `first_column_index` on. SQLite rewrites the index of each one set."""
    columns = list(OBJECTS.c)[first_column_index:]
    values: Any = {column.name: bindparam(f"new_{column.name}") for column in columns}
    conditions = [column == bindparam(f"key_{column.name}") for column in OBJECTS.primary_key]
    return OBJECTS.update().values(values).where(*conditions)


def insert_numbered_row(table: Any) -> Statement:
    """Insert a row whose `id` the database assigns."""
    columns = [column for column in table.c if not column.primary_key]
    return table.insert().inline().values(_bind_columns(columns))


def insert_block() -> Statement:
    """Insert a row of `BLOCKS`, unless the block from `low` to `high` has an equivalent one."""
    is_in_block = BLOCKS.c.position >= bindparam("low"), BLOCKS.c.position < bindparam("high")
    equivalent = select(BLOCKS.c.position).where(*match_columns(BLOCKS, "source", "hour"))
    values = [sa.cast(bindparam(column.name), column.type) for column in BLOCKS.c]
    new_row = select(*values).where(~equivalent.where(*is_in_block).exists())
    return BLOCKS.insert().inline().from_select(BLOCKS.c.keys(), new_row)


def replace_entry_content() -> Statement:
    """Set the content columns of one entry, and mark it as erased."""
    key_names = ("namespace", "ref", "seq")
    conditions = [ENTRIES.c[name] == bindparam(f"key_{name}") for name in key_names]
    content_names = ("removed", "reason", "data", "changes")
    values: dict[str, Any] = {name: bindparam(f"new_{name}") for name in content_names}
    return ENTRIES.update().values(erased=sa.true(), **values).where(*conditions)


def erase_entries(has_event: bool) -> Statement:
    """Do what `Entry.without_content` does, to an object's entries or those of one event."""
    conditions = [ENTRIES.c[name] == bindparam(f"key_{name}") for name in ("namespace", "ref")]
    if has_event:
        event = func.coalesce(ENTRIES.c.rejected_event, select_type_column(ENTRY_TYPES.c.event))
        conditions.append(event == bindparam("key_event"))
    values: dict[str, Any] = dict.fromkeys(("data", "changes", "removed"), sa.null())
    values |= {"reason": inline_constant(""), "erased": sa.true()}
    return ENTRIES.update().values(values).where(*conditions)
