"""The tables. Their registry is private and their names are prefixed, so a host's never clash.

JSON is stored as text, the only form that both databases return unchanged. An index costs a page
in every commit that changes it, so most are partial. Some have a condition that always holds: a
planner without statistics then uses them only for statements that repeat the condition.
"""

from typing import Any

from sqlalchemy import Index, Sequence, Table, text
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

from .column_types import BIG_INTEGER, INDEXED_PREFIX_LENGTH, TEXT, TIMESTAMP

# PostgreSQL's writers overlap, so each write takes a range of positions to keep its entries
# adjacent. SQLite has no sequences.
POSITION_STRIDE = 2**24
POSITIONS = Sequence("phaseline_positions", start=POSITION_STRIDE, increment=POSITION_STRIDE)
ENTRY_TYPE_IDS = Sequence("phaseline_entry_type_ids")
DEFINITION_IDS = Sequence("phaseline_definition_ids")
DUE_EFFECT_ORDER = "due", "emitted_at", "emitted_seq", "emission_index", "owner", "number"


def _define_key(column_type: Any = TEXT, *arguments: Any) -> Any:
    return Field(primary_key=True, sa_type=column_type, sa_column_args=arguments)


def _define_column(column_type: Any = TEXT) -> Any:
    return Field(sa_type=column_type)


def _define_order_column() -> Any:
    """Return a part of `Effect.emission_order`, which is 0 in the rows of schema 0001."""
    return Field(sa_type=BIG_INTEGER, sa_column_kwargs={"server_default": text("0")})


def _define_index(name: str, *columns: Any, where: str, unique: bool = False) -> Index:
    """Return a partial index on `namespace` and `columns`."""
    conditions: dict[str, Any] = dict.fromkeys(("sqlite_where", "postgresql_where"), text(where))
    return Index(f"phaseline_{name}", "namespace", *columns, unique=unique, **conditions)


def _index_prefix(column_name: str) -> Any:
    return text(f"substr({column_name}, 1, {INDEXED_PREFIX_LENGTH})")


class BaseTable(SQLModel, registry=registry()):
    pass


class ObjectTable(BaseTable, table=True):
    """An object's current state. A writer's lock on this row covers its trail and effects too."""

    __tablename__ = "phaseline_objects"
    __table_args__ = (
        _define_index(
            "objects_state", "chart", _index_prefix("state"), "id", where="state != '[]'"
        ),
        _define_index("objects_shape", "chart", "shape", "id", where="shape != ''"),
        _define_index("objects_due", "chart", "due", "id", where="due IS NOT NULL"),
    )

    namespace: str = _define_key()
    chart: str = _define_key()
    id: str = _define_key()
    shape: str = _define_column()
    state: str = _define_column()
    due: str | None = _define_column(TIMESTAMP)
    seq: int = _define_column(BIG_INTEGER)
    chart_version: int
    timers: str | None = _define_column()
    lanes: str | None = _define_column()
    keys: str | None = _define_column()
    halted: str | None = _define_column()
    halted_at: int = _define_column(BIG_INTEGER)
    erased: bool
    data: str = _define_column()
    history: str | None = _define_column()
    invocations: str | None = _define_column()


class DefinitionTable(BaseTable, table=True):
    """A definition under which objects were stored. Of equal fingerprints, the latest row counts.

    Rows are only appended: an upsert would make PostgreSQL's writers wait for each other.
    """

    __tablename__ = "phaseline_definitions"
    __table_args__ = (Index("phaseline_definitions_chart", "namespace", "chart", "id"),)

    id: int = _define_key(BIG_INTEGER, DEFINITION_IDS)
    namespace: str = _define_column()
    chart: str = _define_column()
    fingerprint: str = _define_column()
    introduced_at: int = _define_column(BIG_INTEGER)  # microseconds since 1970
    options: str = _define_column()
    timers: str = _define_column()


class KeyTable(BaseTable, table=True):
    """One value of one of a chart's indexes, and an object that has it."""

    __tablename__ = "phaseline_keys"
    __table_args__ = ({"sqlite_with_rowid": False},)

    namespace: str = _define_key()
    chart: str = _define_key()
    name: str = _define_key()
    value: str = _define_key()
    id: str = _define_key()


class EntryTypeTable(BaseTable, table=True):
    """The part of a trail entry that its chart determines, stored once. It holds no user content.

    Equal rows are allowed: a unique index would make PostgreSQL's writers wait for each other.
    """

    __tablename__ = "phaseline_entry_types"
    __table_args__ = (Index("phaseline_entry_types_after", _index_prefix('"after"'), "event"),)

    id: int = _define_key(BIG_INTEGER, ENTRY_TYPE_IDS)
    kind: str = _define_column()
    event: str = _define_column()  # empty in a rejection, whose event may be any text
    code: str = _define_column()
    origin: str = _define_column()
    source: str = _define_column()
    before: str = _define_column()
    after: str = _define_column()
    rules: str = _define_column()
    related_prefix: str = _define_column()  # the JSON of `related`, up to its first value
    chart_version: int


class EntryTable(BaseTable, table=True):
    """A trail entry. The view `phaseline_trail` joins it with its type, for people to query.

    One commit's entries are adjacent in `position` order, and only its first has no `root`.
    Commits that change the same object have their positions in commit order.
    """

    __tablename__ = "phaseline_entries"
    __table_args__ = (
        Index("phaseline_entries_ref", "namespace", "ref", "seq", unique=True),
        _define_index("entries_event_id", "ref", "event_id", where="holds_event_id", unique=True),
        _define_index("entries_rejected", "position", where="rejected_event IS NOT NULL"),
    )

    position: int = _define_key(BIG_INTEGER, POSITIONS)
    namespace: str = _define_column()
    ref: str = _define_column()
    seq: int = _define_column(BIG_INTEGER)
    at: int = _define_column(BIG_INTEGER)  # microseconds since 1970
    type_id: int = _define_column(BIG_INTEGER)
    actor: str = _define_column()
    rejected_event: str | None = _define_column()
    event_id: str | None = _define_column()
    holds_event_id: bool
    root: str | None = _define_column()  # an entry's id, or only its `seq` if it has this `ref`
    cause: str | None = _define_column()  # likewise, or empty if it equals `root`
    related: str | None = _define_column()  # what follows the type's `related_prefix`
    effects: str | None = _define_column()
    removed: str | None = _define_column()
    erased: bool
    reason: str = _define_column()
    data: str | None = _define_column()
    changes: str | None = _define_column()


class BlockTable(BaseTable, table=True):
    """A sparse index of the trail by namespace, source and time.

    A row says that the block of positions around `position` has an entry of that namespace,
    source and hour. Most commits find their row there already, and so write no page for it.
    """

    __tablename__ = "phaseline_trail_blocks"
    __table_args__ = ({"sqlite_with_rowid": False},)

    namespace: str = _define_key()
    position: int = _define_key(BIG_INTEGER)
    source: str = _define_key()
    hour: int = _define_key(BIG_INTEGER)


class RelatedTable(BaseTable, table=True):
    """One of the `related` values of the entry at `position`."""

    __tablename__ = "phaseline_related"
    __table_args__ = ({"sqlite_with_rowid": False},)

    namespace: str = _define_key()
    name: str = _define_key()
    value: str = _define_key()
    position: int = _define_key(BIG_INTEGER)


class EffectTable(BaseTable, table=True):
    """The outbox."""

    __tablename__ = "phaseline_effects"
    __table_args__ = (
        # Two indexes, because a first attempt is due whatever the time is.
        _define_index(
            "effects_new", "name", *DUE_EFFECT_ORDER, where="due IS NOT NULL AND attempts = 0"
        ),
        _define_index(
            "effects_due", "name", *DUE_EFFECT_ORDER, where="due IS NOT NULL AND attempts != 0"
        ),
        _define_index(
            "effects_status", "status", "owner", "name", "number", where="status != 'succeeded'"
        ),
    )

    namespace: str = _define_key()
    owner: str = _define_key()
    name: str = _define_key()
    number: int = _define_key(BIG_INTEGER)
    id: str = _define_column()
    cause: str = _define_column()
    status: str = _define_column()
    due: str | None = _define_column(TIMESTAMP)
    attempts: int
    reason: str = _define_column()
    receipt: str | None = _define_column()
    data: str = _define_column()
    emitted_at: int = _define_order_column()
    emitted_seq: int = _define_order_column()
    emission_index: int = _define_order_column()
    trace_parent: str | None = _define_column()


class VersionTable(BaseTable, table=True):
    """Alembic's record of the schema revision, separate from the host's."""

    __tablename__ = "phaseline_version"

    version_num: str = Field(primary_key=True, max_length=32)


def _get_table(model: type[BaseTable]) -> Table:
    return BaseTable.metadata.tables[str(model.__tablename__)]


OBJECTS = _get_table(ObjectTable)
DEFINITIONS = _get_table(DefinitionTable)
KEYS = _get_table(KeyTable)
ENTRY_TYPES = _get_table(EntryTypeTable)
ENTRIES = _get_table(EntryTable)
BLOCKS = _get_table(BlockTable)
RELATED = _get_table(RelatedTable)
EFFECTS = _get_table(EffectTable)
VERSION = _get_table(VersionTable)
