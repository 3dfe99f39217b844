"""Copies a store from SQLite to PostgreSQL, and compares the copy with the original."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import sqlalchemy as sa
from sqlalchemy import bindparam, func, select

from phaseline.machines import BadInput, StoreError

from . import postgres_statements
from .clauses import Statement, inline_constant, limit_page
from .database import Database, retry_conflicts
from .dialect import Connection, Dialect
from .factory import open_backend
from .rows import encode_json
from .tables import (
    DEFINITION_IDS,
    DEFINITIONS,
    EFFECTS,
    ENTRIES,
    ENTRY_TYPE_IDS,
    ENTRY_TYPES,
    OBJECTS,
    POSITIONS,
    VERSION,
    BaseTable,
)
from .urls import parse_database_url

PAGE_ROW_COUNT = 200  # a row holds at most a few megabytes, and a parameter a gigabyte
TABLES = [table for table in BaseTable.metadata.sorted_tables if table is not VERSION]

type Row = dict[str, Any]


@dataclass(frozen=True)
class CopyReport:
    """How many objects, trail entries and effects `copy_store` copied, over all namespaces."""

    objects: int
    entries: int
    effects: int


def copy_store(source: Any, destination: Any) -> CopyReport:
    """Copy every namespace of a SQLite store into an empty PostgreSQL one, in one transaction.

    Every row is read back and compared before the commit. Writers of `source` wait meanwhile. Stop
    them first and do not use `source` again: both stores would deliver its pending effects.

    Args:
        source: The SQLite database, as `Store` takes it.
        destination: The PostgreSQL database, as `Store` takes it.

    Returns:
        The numbers of rows that were copied.

    Raises:
        BadInput: A database is of the wrong kind, or `destination` holds data.
        StoreError: A database failed, or a row differs in the copy. Nothing was copied.
    """
    source_dialect = _open_dialect(source, "source", "sqlite", create=False)
    destination_dialect = _open_dialect(destination, "destination", "postgresql", create=True)
    with ExitStack() as stack:  # closing a connection rolls its transaction back
        reader = stack.enter_context(closing(source_dialect.connect()))
        writer = stack.enter_context(closing(destination_dialect.connect()))
        retry_conflicts(lambda _: reader.dialect.lock_schema(reader))
        writer.dialect.lock_schema(writer)
        writer.execute_sql(
            f"LOCK TABLE {', '.join(table.name for table in TABLES)} IN EXCLUSIVE MODE"
        )
        if writer.fetch_rows(_select_page, OBJECTS, False, limit=1):
            raise BadInput(
                f"{writer.dialect.display_name} already holds objects. Nothing was copied. "
                "Name an empty database or schema."
            )
        row_counts = {table: _copy_table(table, reader, writer) for table in TABLES}
        writer.fetch_rows(_advance_sequences)
        writer.execute_sql(f"ANALYZE {', '.join(table.name for table in TABLES)}")
        writer.execute_sql("COMMIT")
    return CopyReport(row_counts[OBJECTS], row_counts[ENTRIES], row_counts[EFFECTS])


def _open_dialect(location: Any, role: str, backend_name: str, create: bool) -> Dialect:
    """Check the kind of `location` before opening it, which may create a file."""
    url = parse_database_url(getattr(location, "url", location))
    if url.get_backend_name() == backend_name:
        backend = open_backend(location, create=create)
        if isinstance(backend, Database) and not backend.dialect.is_shared:
            return backend.dialect
    raise BadInput(
        f"the {role} is of the wrong kind: a store is copied from a SQLite file to a PostgreSQL "
        "database, such as postgresql://user:password@host/name."
    )


def _select_page(table: Any, has_cursor: bool) -> Statement:
    query = select(table)
    if has_cursor:
        cursor = (bindparam(column.name, type_=column.type) for column in table.primary_key)
        query = query.where(sa.tuple_(*table.primary_key) > sa.tuple_(*cursor))
    return limit_page(query, *table.primary_key)


def _advance_sequences() -> Statement:
    """Move the sequences beyond the copied positions and ids."""
    stride = inline_constant(POSITIONS.increment or 1)
    last_position = select(func.max(ENTRIES.c.position).op("/")(stride) * stride + stride)
    last_type_id = select(func.max(ENTRY_TYPES.c.id))
    last_definition_id = select(func.max(DEFINITIONS.c.id))
    return select(
        func.setval(inline_constant(POSITIONS.name), last_position.scalar_subquery()),
        func.setval(inline_constant(ENTRY_TYPE_IDS.name), last_type_id.scalar_subquery()),
        func.setval(inline_constant(DEFINITION_IDS.name), last_definition_id.scalar_subquery()),
    )


def _read_pages(table: Any, connection: Connection) -> Iterator[list[Row]]:
    """Yield all rows of `table` in the order of its primary key."""
    names, cursor = table.c.keys(), dict[str, Any]()
    while rows := connection.fetch_rows(
        _select_page, table, bool(cursor), limit=PAGE_ROW_COUNT, **cursor
    ):
        cursor = dict(zip(names, rows[-1], strict=True))
        yield [dict(zip(names, row, strict=True)) for row in rows]


def _convert_pages(table: Any, source: Connection, destination: Connection) -> Iterator[list[Row]]:
    """Yield the rows of `source`, with positions scaled so that each block keeps its entries."""
    scale = destination.dialect.block_size // source.dialect.block_size
    for page in _read_pages(table, source):
        if "position" in table.c:
            for row in page:
                row["position"] *= scale
        yield page


def _copy_table(table: Any, source: Connection, destination: Connection) -> int:
    """Copy the rows of `table`, compare them, and return their number."""
    row_count = 0
    for page in _convert_pages(table, source, destination):
        destination.execute(postgres_statements.insert_rows, table, rows=encode_json(page))
        row_count += len(page)
    pages = zip_longest(_convert_pages(table, source, destination), _read_pages(table, destination))
    if any(expected != actual for expected, actual in pages):
        raise StoreError(
            f"the copy of {table.name} differs from {source.dialect.display_name}. Nothing was "
            "copied. Run `phaseline verify` on it to find a damaged row."
        )
    return row_count
