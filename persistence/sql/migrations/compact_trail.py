"""Revision 0002's conversion of the table `phaseline_trail` into compact tables and a view."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from phaseline.persistence.sql.views import format_create_view, select_trail

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
BIG_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
BLOCK_SIZES = {"sqlite": 1024, "postgresql": 2**32}
NEW_TABLES = "trail", "entries", "entry_types", "trail_blocks", "definitions"
NEW_SEQUENCES = "entry_type_ids", "definition_ids"

# A damaged time stays text in SQLite, so that its entry is still read as damaged.
MICROSECONDS = {
    "sqlite": (
        "coalesce(strftime('%s', substr(at, 1, 19)) * 1000000 + substr(at || '000000', 21, 6), at)"
    ),
    "postgresql": "CAST(extract(epoch FROM at) * 1000000 AS bigint)",
}
TYPE_VALUES = {
    "kind": "trail.kind",
    "event": "CASE WHEN trail.code = 'applied' THEN trail.event ELSE '' END",
    "code": "trail.code",
    "origin": "trail.origin",
    "source": "trail.source",
    '"before"': 'trail."before"',
    '"after"': 'trail."after"',
    "rules": "coalesce(trail.rules, '[]')",
    "related_prefix": "''",
    "chart_version": "trail.chart_version",
}


def compact_trail() -> None:
    dialect = op.get_bind().dialect
    _create_tables(dialect.name)
    _copy_rows(dialect.name)
    _create_indexes()
    compiler = dialect.__class__(paramstyle="named")  # type: ignore[call-arg]  # keeps % single
    create_view = format_create_view("phaseline_trail", select_trail(dialect.name), compiler)
    if dialect.name == "postgresql":
        _replace_postgres_table(create_view)
    else:
        op.execute("DROP TABLE phaseline_trail")  # `secure_delete` overwrites its pages
        op.execute(create_view)


def define_columns(column_type: sa.types.TypeEngine[Any], names: str) -> list[sa.Column[Any]]:
    """Return a column for each of `names`. One that ends with ? is nullable."""
    return [
        sa.Column(name.rstrip("?"), column_type, nullable=name.endswith("?"), autoincrement=False)
        for name in names.split()
    ]


def _create_tables(dialect_name: str) -> None:
    op.create_table(
        "phaseline_entry_types",
        *define_columns(BIG_INTEGER, "id"),
        *define_columns(TEXT, "kind event code origin source before after rules related_prefix"),
        *define_columns(sa.Integer(), "chart_version"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.execute(
        "CREATE INDEX phaseline_entry_types_after "
        'ON phaseline_entry_types (substr("after", 1, 200), event)'
    )
    op.create_table(
        "phaseline_entries",
        *define_columns(BIG_INTEGER, "position"),
        *define_columns(TEXT, "namespace ref"),
        *define_columns(BIG_INTEGER, "seq at type_id"),
        *define_columns(TEXT, "actor rejected_event? event_id?"),
        *define_columns(sa.Boolean(), "holds_event_id"),
        *define_columns(TEXT, "root? cause? related? effects? removed?"),
        *define_columns(sa.Boolean(), "erased"),
        *define_columns(TEXT, "reason data? changes?"),
        sa.PrimaryKeyConstraint("position"),
    )
    op.create_table(
        "phaseline_trail_blocks",
        *define_columns(TEXT, "namespace"),
        *define_columns(BIG_INTEGER, "position"),
        *define_columns(TEXT, "source"),
        *define_columns(BIG_INTEGER, "hour"),
        sa.PrimaryKeyConstraint("namespace", "position", "source", "hour"),
        sqlite_with_rowid=False,
    )
    if dialect_name == "postgresql":
        op.execute("CREATE SEQUENCE phaseline_entry_type_ids")


def _abbreviate_entry_id(column: str) -> str:
    seq = f"substr({column}, length(ref) + 2)"
    is_own = f"{column} = ref || '#' || {seq} AND ltrim({seq}, '0123456789') = ''"
    return f"CASE WHEN {is_own} THEN {seq} ELSE {column} END"


def _copy_rows(dialect_name: str) -> None:
    type_values = ", ".join(f"{value} AS {name}" for name, value in TYPE_VALUES.items())
    op.execute(
        "INSERT INTO phaseline_entry_types SELECT row_number() OVER (), * "
        f"FROM (SELECT DISTINCT {type_values} FROM phaseline_trail AS trail) AS distinct_types"
    )
    is_its_type = " AND ".join(f"types.{name} = {value}" for name, value in TYPE_VALUES.items())
    op.execute(
        f"""INSERT INTO phaseline_entries SELECT
            trail.position, namespace, ref, seq, {MICROSECONDS[dialect_name]}, types.id, actor,
            CASE WHEN trail.code != 'applied' THEN trail.event END, event_id, held_id IS NOT NULL,
            {_abbreviate_entry_id("root")},
            CASE WHEN cause = root THEN '' ELSE {_abbreviate_entry_id("cause")} END,
            related, effects, removed, erased, reason, data, changes
        FROM phaseline_trail AS trail LEFT JOIN phaseline_entry_types AS types ON {is_its_type}
            AND substr(types."after", 1, 200) = substr(trail."after", 1, 200)
        ORDER BY trail.position"""
    )
    hour = "CASE WHEN at > 0 THEN at / 3600000000 ELSE 0 END"
    op.execute(
        f"""INSERT INTO phaseline_trail_blocks
        SELECT namespace, min(entries.position), source, {hour}
        FROM phaseline_entries AS entries JOIN phaseline_entry_types AS types ON types.id = type_id
        GROUP BY namespace, entries.position / {BLOCK_SIZES[dialect_name]}, source, {hour}"""
    )
    if dialect_name == "postgresql":
        op.execute("SELECT setval('phaseline_entry_type_ids', max(id)) FROM phaseline_entry_types")


def _create_indexes() -> None:
    for definition in (
        "UNIQUE INDEX phaseline_entries_ref ON phaseline_entries (namespace, ref, seq)",
        "UNIQUE INDEX phaseline_entries_event_id ON phaseline_entries (namespace, ref, event_id) "
        "WHERE holds_event_id",
        "INDEX phaseline_entries_rejected ON phaseline_entries (namespace, position) "
        "WHERE rejected_event IS NOT NULL",
    ):
        op.execute(f"CREATE {definition}")


# Statements that give the new relations the owner and privileges of the old table.
COPY_PRIVILEGES = """
    SELECT format('ALTER TABLE %s OWNER TO %s', relation, relowner::regrole)
    FROM pg_class, unnest(CAST(:relations AS text[])) AS relation
    WHERE oid = 'phaseline_trail'::regclass AND pg_get_userbyid(relowner) != current_user
    UNION ALL
    SELECT format(
        'GRANT %s ON %s TO %s',
        CASE WHEN relation !~ '_ids$' THEN privilege_type ELSE 'USAGE' END,
        relation,
        CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    )
    FROM pg_class, aclexplode(relacl), unnest(CAST(:relations AS text[])) AS relation
    WHERE oid = 'phaseline_trail'::regclass AND (relation !~ '_ids$' OR privilege_type = 'INSERT')
"""
# Statements that point the host's views at whatever is then named `phaseline_trail`.
REDEFINE_VIEWS = """
    SELECT DISTINCT format(
        'CREATE OR REPLACE VIEW %s %s AS %s',
        pg_class.oid::regclass,
        'WITH (' || array_to_string(reloptions, ', ') || ')',
        pg_get_viewdef(pg_class.oid)
    )
    FROM pg_depend JOIN pg_rewrite ON pg_rewrite.oid = objid
        JOIN pg_class ON pg_class.oid = ev_class
    WHERE refobjid = 'phaseline_trail'::regclass AND relkind = 'v'
"""


def _replace_postgres_table(create_view: str) -> None:
    """Replace the table by the view, keeping its privileges and the host's views on it."""
    connection = op.get_bind()
    parameters = {"relations": [f"phaseline_{name}" for name in (*NEW_TABLES, *NEW_SEQUENCES)]}
    statements = [
        *connection.scalars(sa.text(COPY_PRIVILEGES), parameters),
        *connection.scalars(sa.text(REDEFINE_VIEWS)),
    ]
    op.rename_table("phaseline_trail", "phaseline_trail_0001")
    op.execute(create_view)
    for statement in statements:
        connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
    op.drop_table("phaseline_trail_0001")
