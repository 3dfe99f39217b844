"""Records chart definitions, stores the trail compactly, and bounds the size of index rows."""

import sqlalchemy as sa
from alembic import op

from phaseline.persistence.sql.column_types import shorten_name
from phaseline.persistence.sql.migrations.compact_trail import (
    BIG_INTEGER,
    TEXT,
    compact_trail,
    define_columns,
)

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _add_columns()  # first: its lock on the objects excludes old writers while the trail is copied
    _shorten_names("namespace", 200, "objects", "keys", "trail", "related", "effects")
    _shorten_names("name", 48, "keys", "related")
    _add_definitions()
    compact_trail()
    op.drop_index("phaseline_objects_state")
    op.drop_index("phaseline_effects_due")
    _create_index("objects", "state", "chart, substr(state, 1, 200), id", "state != '[]'")
    due_columns = "name, due, emitted_at, emitted_seq, emission_index, owner, number"
    _create_index("effects", "new", due_columns, "due IS NOT NULL AND attempts = 0")
    _create_index("effects", "due", due_columns, "due IS NOT NULL AND attempts != 0")


def _add_definitions() -> None:
    op.create_table(
        "phaseline_definitions",
        *define_columns(BIG_INTEGER, "id"),
        *define_columns(TEXT, "namespace chart fingerprint"),
        *define_columns(BIG_INTEGER, "introduced_at"),
        *define_columns(TEXT, "options timers"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "phaseline_definitions_chart", "phaseline_definitions", ["namespace", "chart", "id"]
    )
    if op.get_bind().dialect.name == "postgresql":
        op.execute("CREATE SEQUENCE phaseline_definition_ids")


def _add_columns() -> None:
    for name in ("history", "invocations"):
        op.add_column("phaseline_objects", sa.Column(name, TEXT))
    for name in ("emitted_at", "emitted_seq", "emission_index"):
        column = sa.Column(name, BIG_INTEGER, nullable=False, server_default=sa.text("0"))
        op.add_column("phaseline_effects", column)
    op.add_column("phaseline_effects", sa.Column("trace_parent", TEXT))


def _shorten_names(column_name: str, max_bytes: int, *table_names: str) -> None:
    """Replace each value of a column that is longer than `max_bytes` by its digest."""
    connection = op.get_bind()
    for table_name in table_names:
        table = sa.table(f"phaseline_{table_name}", sa.column(column_name))
        column = table.c[column_name]
        long_names = sa.select(column).distinct().where(sa.func.length(column) > max_bytes // 4)
        for name in connection.scalars(long_names).all():
            if (short_name := shorten_name(name, max_bytes)) != name:
                connection.execute(
                    table.update().where(column == name).values({column: short_name})
                )


def _create_index(table_name: str, index_name: str, columns: str, condition: str) -> None:
    name = f"phaseline_{table_name}_{index_name}"
    op.execute(
        f"CREATE INDEX {name} ON phaseline_{table_name} (namespace, {columns}) WHERE {condition}"
    )
