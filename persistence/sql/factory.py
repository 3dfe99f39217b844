"""Opens a back end from a path, a URL, a libpq connection string or the host's engine."""

from typing import Any

from sqlalchemy import URL, Engine, NullPool, create_engine, exc

from phaseline.machines import BadInput, StoreError
from phaseline.machines.builtin import INDEX_VIEWS
from phaseline.machines.engine import validate_id

from ..backend import Backend
from ..memory import Memory
from .database import Database
from .locking import LockingWriter
from .schema import prepare_schema
from .sqlite import BUSY_TIMEOUT_SECONDS, SqliteDialect, get_file_path, prepare_file
from .urls import ACCEPTED_FORMS, MISSING_DRIVER, parse_database_url
from .writer import Writer
lazy from .postgres import PostgresDialect

CONNECT_TIMEOUT_SECONDS = 10
SQLITE_OPTIONS = {
    "timeout": BUSY_TIMEOUT_SECONDS,
    "check_same_thread": False,
    "cached_statements": 256,
}


def open_backend(location: object, namespace: str = "", create: bool = True) -> Backend:
    """Return a back end whose schema is current.

    Args:
        location: A SQLite file's path, a URL, a libpq connection string, or an engine of
            SQLAlchemy, synchronous or async.
        namespace: The only namespace that the back end reads and writes.
        create: Whether a missing database file, and missing tables, are created.

    Raises:
        BadInput: `location` or `namespace` is invalid.
        StoreError: The database cannot be opened, or holds no usable store.
    """
    if namespace != "":
        validate_id("a namespace", namespace)
    host_engine = getattr(location, "sync_engine", location)
    if isinstance(host_engine, Engine) and not host_engine.dialect.is_async:
        engine = _copy_engine(host_engine)
    elif isinstance(host_engine, Engine):
        engine = _create_engine(_get_async_engine_url(host_engine))
    elif (url := parse_database_url(location)).database or url.drivername != "sqlite":
        engine = _create_engine(url)
    else:
        return Memory()
    database = _create_database(engine, namespace, create, is_shared=engine is host_engine)
    try:
        prepare_schema(database, INDEX_VIEWS, create)
    finally:
        database.close()  # a server may fork next, without Python's hooks
    return database


def _is_in_memory(engine: Engine) -> bool:
    return engine.name == "sqlite" and engine.url.database in (None, "", ":memory:")


def _copy_engine(engine: Engine) -> Engine:
    """Return an engine that connects as `engine` does, so that neither has the other's settings."""
    if _is_in_memory(engine):  # only its own connection reaches that database
        return engine
    return Engine(engine.pool.recreate(), engine.dialect, engine.url)


def _get_async_engine_url(engine: Engine) -> URL:
    if _is_in_memory(engine):
        raise BadInput("an async engine's database in memory cannot be shared. Name a file.")
    return parse_database_url(engine.url)


def _create_engine(url: URL) -> Engine:
    options: dict[str, Any] = SQLITE_OPTIONS
    try:
        if url.drivername != "sqlite":
            options = (
                {}
                if "connect_timeout" in url.query
                else {"connect_timeout": CONNECT_TIMEOUT_SECONDS}
            )
            if "prepare_threshold" in url.query:  # psycopg's own option, which is not text
                threshold = str(url.query["prepare_threshold"])
                options["prepare_threshold"] = (
                    None if threshold.lower() == "none" else int(threshold)
                )
        return create_engine(url, connect_args=options, poolclass=NullPool)
    except exc.ArgumentError, ValueError:
        raise BadInput(f"the database's URL has an invalid option. {ACCEPTED_FORMS}") from None
    except ImportError:
        raise StoreError(MISSING_DRIVER) from None


def _create_database(engine: Engine, namespace: str, create: bool, is_shared: bool) -> Database:
    if (engine.name, engine.driver) == ("sqlite", "pysqlite"):
        if path := get_file_path(engine.url):
            prepare_file(path, create and engine.url.query.get("mode", "rwc") == "rwc")
        return Database(SqliteDialect(engine, is_shared), Writer, namespace)
    if (engine.name, engine.driver) == ("postgresql", "psycopg"):
        display_name = engine.url.set(drivername="postgresql", query={}).render_as_string()
        return Database(PostgresDialect(engine, display_name), LockingWriter, namespace)
    raise BadInput(
        f"Phaseline cannot use an engine of {engine.name}+{engine.driver}. It needs one of sqlite "
        "or postgresql+psycopg, or an async one of sqlite or postgresql."
    )
