"""Creates the tables on first use and migrates them later, while other processes try the same."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from sqlalchemy import exc, select
from sqlalchemy.engine.mock import MockConnection
lazy from alembic import command
lazy from alembic.config import Config

from phaseline.machines import StoreError
from phaseline.machines.builtin import IndexView

from .clauses import Statement
from .database import Database, retry_conflicts
from .dialect import Connection, Dialect
from .tables import VERSION, BaseTable
from .views import TRAIL_VIEW_NAME, format_create_view, select_index, select_trail
from .write_statements import insert_row

REVISIONS = ("0001", "0002")  # of migrations/versions, listed so that Alembic is rarely imported
HEAD = REVISIONS[-1]


def prepare_schema(database: Database, views: Iterable[IndexView], create: bool) -> None:
    """Bring the schema of `database` to `HEAD`.

    Args:
        views: Views to create with the tables, where their names are free.
        create: Whether a database with no store may get one.

    Raises:
        StoreError: There is no store and `create` is false, or its schema is newer than `HEAD`.
    """
    revision = database.run_with_retries(partial(_open_schema, views, create))
    if revision != HEAD:
        retry_conflicts(lambda _: _migrate_schema(database.dialect))


def _open_schema(
    views: Iterable[IndexView], create: bool, connection: Connection, _: object
) -> str:
    dialect = connection.dialect
    dialect.check_database(connection)
    try:
        dialect.begin_transaction(connection, is_write=False)
        revision = _read_revision(connection)
    finally:
        connection.roll_back()
    if revision is None and not create:
        raise StoreError(f"{dialect.display_name} holds no Phaseline store. Check its name.")
    dialect.configure_database(connection)
    if revision is not None:
        return revision
    try:
        dialect.lock_schema(connection)
        revision = _read_revision(connection) or _create_schema(connection, views)
        connection.execute_sql("COMMIT")
    except BaseException:
        connection.roll_back()
        raise
    return revision


def _select_revision() -> Statement:
    return select(VERSION.c.version_num)


def _read_revision(connection: Connection) -> str | None:
    """Return the schema's revision: None with no schema, "base" with an empty version table."""
    if VERSION.name not in connection.dialect.list_relations(connection):
        return None
    rows = connection.fetch_rows(_select_revision)
    if not rows:
        return "base"
    [(revision,)] = rows
    if revision not in REVISIONS:
        raise StoreError(
            f"{connection.dialect.display_name} has the schema {revision!r} of a newer Phaseline, "
            f"and this one knows up to {HEAD!r}. Nothing was changed. Upgrade Phaseline."
        )
    return str(revision)


def _execute_ddl(connection: Connection, element: Any, *_: object) -> None:
    connection.execute_sql(str(element.compile(dialect=connection.dialect.compiler)))


def _create_schema(connection: Connection, views: Iterable[IndexView]) -> str:
    """Create what the migrations would, without the second that importing Alembic takes."""
    compiler = connection.dialect.compiler
    ddl_connection = MockConnection(compiler, partial(_execute_ddl, connection))
    BaseTable.metadata.create_all(ddl_connection, checkfirst=False)
    taken_names = connection.dialect.list_relations(connection)
    queries = {view.name: select_index(view) for view in views if view.name not in taken_names}
    queries[TRAIL_VIEW_NAME] = select_trail(compiler.name)
    for name, query in queries.items():
        connection.execute_sql(format_create_view(name, query, compiler))
    connection.execute(insert_row, VERSION, version_num=HEAD)
    return HEAD


def _migrate_schema(dialect: Dialect) -> None:
    config = Config()
    config.set_main_option("script_location", f"{__spec__.parent}:migrations")
    try:
        with dialect.engine.connect() as alembic_connection:
            config.attributes["connection"] = alembic_connection
            connection = dialect.take_over(alembic_connection.connection)
            try:
                dialect.lock_schema(connection)
                _read_revision(connection)  # a newer release may have migrated it meanwhile
                with alembic_connection.begin():  # so that Alembic commits nothing itself
                    command.upgrade(config, HEAD)
                    connection.execute_sql("COMMIT")
            finally:
                connection.roll_back()
    except exc.DBAPIError as error:
        raise dialect.translate_error(error.orig or error) from error.orig
