"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
COUNTER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)
TYPES: dict[str, Any] = {
    **dict.fromkeys(("seq", "halted_at", "position", "number"), COUNTER),
    **dict.fromkeys(("chart_version", "attempts"), sa.Integer),
    **dict.fromkeys(("due", "at"), MOMENT),
    "erased": sa.Boolean,
}


def _table(name: str, key: str, rest: str = "") -> None:
    """A column is text unless `TYPES` says otherwise. One that ends with ? may be null."""
    columns = (
        sa.Column(
            word.rstrip("?"),
            TYPES.get(word.rstrip("?"), TEXT),
            nullable=word.endswith("?"),
            autoincrement=False,
        )
        for word in f"{key} {rest}".split()
    )
    primary = sa.PrimaryKeyConstraint(*key.split())
    op.create_table(f"phaseline_{name}", *columns, primary, sqlite_with_rowid=bool(rest))


def _index(name: str, columns: str, where: str = "", unique: bool = False) -> None:
    table = name.partition("_")[0]
    op.execute(
        f"CREATE {'UNIQUE ' * unique}INDEX phaseline_{name} ON phaseline_{table} "
        f"(namespace, {columns}){where and f' WHERE {where}'}"
    )


def upgrade() -> None:
    stride = 2**24 if op.get_bind().dialect.name == "postgresql" else 1
    if stride > 1:
        op.execute(f"CREATE SEQUENCE phaseline_positions INCREMENT BY {stride} START WITH {stride}")
    _table(
        "objects",
        "namespace chart id",
        "shape state due? seq chart_version timers? lanes? keys? halted? halted_at erased data",
    )
    _table("keys", "namespace chart name value id")
    _table(
        "trail",
        "position",
        "namespace source held_id? ref seq at kind event code actor before after chart_version "
        "data? changes? rules? reason origin event_id? cause? root? related? effects? removed? "
        "erased",
    )
    _table("related", "namespace name value position")
    _table(
        "effects",
        "namespace owner name number",
        "id cause status due? attempts reason receipt? data",
    )
    _index("objects_state", "chart, substr(state, 1, 250), id", "state != '[]'")
    _index("objects_shape", "chart, shape, id", "shape != ''")
    _index("objects_due", "chart, due, id", "due IS NOT NULL")
    _index("trail_ref", "ref, seq", unique=True)
    _index("trail_source", 'source, ("position" + 0)', "source != ''")
    _index("trail_at", f'("position" / {8192 * stride}), at', "kind != ''")
    _index("trail_held", "ref, held_id", "held_id IS NOT NULL", unique=True)
    _index("trail_root", "root, position", "root IS NOT NULL")
    _index("trail_rejected", "position", "code != 'applied'")
    _index("effects_due", "name, due, id", "due IS NOT NULL")
    _index("effects_status", "status, owner, name, number", "status != 'succeeded'")
    inspector = sa.inspect(op.get_bind())
    if not inspector.has_table("watchlist_objects"):
        op.execute(
            "CREATE VIEW watchlist_objects AS SELECT id AS user_id, value AS fin_object, namespace "
            "FROM phaseline_keys WHERE chart = 'watchlist' AND name = 'fin_object'"
        )
