"""The views that people query. The store itself reads only tables."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import func, select

from phaseline.machines.builtin import IndexView

from .clauses import Statement
from .column_types import TEXT, shorten_name
from .tables import ENTRIES, ENTRY_TYPES, KEYS

TRAIL_VIEW_NAME = "phaseline_trail"

# `at` in the form that the other tables' timestamps have. SQLite's % is negative before 1970.
_SQLITE_MICROSECONDS = "(at % 1000000 + 1000000) % 1000000"
_TIMESTAMP_EXPRESSIONS = {
    "sqlite": (
        f"datetime((at - {_SQLITE_MICROSECONDS}) / 1000000, 'unixepoch') "
        f"|| printf('.%06d', {_SQLITE_MICROSECONDS})"
    ),
    "postgresql": "to_timestamp(at / 1000000) + at % 1000000 * interval '1 microsecond'",
}


def _expand_entry_id(column: Any) -> Any:
    """Return the SQL form of `trail_rows.expand_entry_id`."""
    return sa.case((column.like("%/%"), column), else_=ENTRIES.c.ref + "#" + column)


def select_trail(dialect_name: str) -> Statement:
    """Return the query of `TRAIL_VIEW_NAME`: one row for each entry, with nothing abbreviated."""
    entry, entry_type = ENTRIES.c, ENTRY_TYPES.c
    root = _expand_entry_id(entry.root)
    return select(
        entry.position,
        entry.namespace,
        entry_type.source,
        sa.case((entry.holds_event_id, entry.event_id)).label("held_id"),
        entry.ref,
        entry.seq,
        sa.literal_column(_TIMESTAMP_EXPRESSIONS[dialect_name]).label("at"),
        entry_type.kind,
        func.coalesce(entry.rejected_event, entry_type.event).label("event"),
        entry_type.code,
        entry.actor,
        entry_type.before,
        entry_type.after,
        entry_type.chart_version,
        entry.data,
        entry.changes,
        func.nullif(entry_type.rules, "[]", type_=TEXT).label("rules"),
        entry.reason,
        entry_type.origin,
        entry.event_id,
        sa.case((entry.cause == "", root), else_=_expand_entry_id(entry.cause)).label("cause"),
        root.label("root"),
        (entry_type.related_prefix + entry.related).label("related"),
        entry.effects,
        entry.removed,
        entry.erased,
    ).outerjoin_from(ENTRIES, ENTRY_TYPES, entry_type.id == entry.type_id)


def select_index(view: IndexView) -> Statement:
    """Return the query of a view that a chart declares on one of its indexes."""
    columns = KEYS.c.id.label(view.id_column), KEYS.c.value.label(view.value_column)
    conditions = KEYS.c.chart == view.chart, KEYS.c.name == shorten_name(view.index)
    return select(*columns, KEYS.c.namespace).where(*conditions)


def format_create_view(name: str, query: Statement, compiler: sa.Dialect) -> str:
    """Return the `CREATE VIEW` statement for `query`, in the SQL of `compiler`."""
    sql = query.compile(dialect=compiler, compile_kwargs={"literal_binds": True})
    return f"CREATE VIEW {compiler.identifier_preparer.quote(name)} AS {sql}"
