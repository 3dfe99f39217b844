"""Parses a database's name: a path, a URL or a libpq connection string."""

import os
import re
from pathlib import Path

from sqlalchemy import URL, exc, make_url
lazy import psycopg

from phaseline.machines import BadInput, StoreError

from .sqlite import get_file_path

ACCEPTED_FORMS = (
    "Give the path of a SQLite file, or a URL such as postgresql://user:password@host/name."
)
MISSING_DRIVER = "PostgreSQL needs its driver: pip install 'phaseline[postgres]'"
POSTGRES_DRIVER = "postgresql+psycopg"
POSTGRES_PORT = 5432

_POSTGRES_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?:")
_LIBPQ_KEYWORD = re.compile(
    r"(^|[\s;])(host|hostaddr|port|dbname|user|password|passfile|service|options|ssl\w+"
    r"|connect_timeout|application_name|target_session_attrs)\s*=",
    re.IGNORECASE,
)


def parse_database_url(database: object) -> URL:
    """Return the URL of `database`, with a synchronous driver that Phaseline uses.

    Raises:
        BadInput: `database` names no SQLite or PostgreSQL database. The message has no password.
    """
    name = os.fspath(database) if isinstance(database, os.PathLike) else database
    if not isinstance(name, str | URL):
        raise BadInput(f"a {type(database).__name__} is not a database. {ACCEPTED_FORMS}")
    url = name if isinstance(name, URL) else _parse_name(name)
    backend_name = url.get_backend_name()
    if backend_name in ("postgres", "postgresql"):
        return _normalize_postgres_url(url)
    if backend_name == "sqlite":
        return _normalize_sqlite_url(url)
    raise BadInput(
        f"Phaseline stores in SQLite or PostgreSQL, not {backend_name}. {ACCEPTED_FORMS}"
    )


def _parse_name(name: str) -> URL:
    if not name.strip() or "\0" in name:
        raise BadInput(f"the database's name is empty or has a NUL character. {ACCEPTED_FORMS}")
    is_url = "://" in name or _POSTGRES_SCHEME.match(name)
    if not is_url and not _LIBPQ_KEYWORD.search(name):
        return URL.create("sqlite", database=name)
    try:
        return make_url(name.strip())
    except exc.ArgumentError, ValueError:
        return _parse_libpq_string(name.strip())


def _parse_libpq_string(text: str) -> URL:
    """Parse `host=… user=…`, or a URL with several hosts, as libpq does."""
    try:
        options = {
            key: str(value) for key, value in psycopg.conninfo.conninfo_to_dict(text).items()
        }
    except ImportError:
        raise StoreError(MISSING_DRIVER) from None
    except psycopg.Error:
        raise BadInput(f"the database's URL cannot be read. {ACCEPTED_FORMS}") from None
    # A socket directory and lists of hosts or ports have to stay in the query.
    is_one_address = not re.search(r"[,/]", options.get("host", "") + options.get("port", ""))
    host = options.pop("host", None) if is_one_address else None
    port = options.pop("port", None) if is_one_address else None
    if port and not port.isdecimal():
        raise BadInput(f"the database's URL cannot be read. {ACCEPTED_FORMS}")
    return URL.create(
        POSTGRES_DRIVER,
        username=options.pop("user", None),
        password=options.pop("password", None),
        host=host,
        port=int(port) if port else None,
        database=options.pop("dbname", None),
        query=options,
    )


def _normalize_postgres_url(url: URL) -> URL:
    if "@" in f"{url.host}{url.database}":  # the rest of a password, which must not be shown
        raise BadInput("the database's URL has more than one @. In a password, write it %40.")
    if url.drivername.endswith("+asyncpg"):
        ssl_options = {"sslmode": url.query["ssl"]} if "ssl" in url.query else {}
        url = url.difference_update_query(["ssl", "prepared_statement_cache_size"])
        url = url.update_query_dict(ssl_options)
    return url.set(drivername=POSTGRES_DRIVER)


def _normalize_sqlite_url(url: URL) -> URL:
    if url.host or url.username:
        raise BadInput("a SQLite URL has three slashes before its path: sqlite:///agent.db.")
    if url.database in (None, "", ":memory:"):
        return URL.create("sqlite")
    if "uri" in url.query:
        return url.set(drivername="sqlite")
    path = Path(url.database or "").expanduser().absolute()  # the working directory may change
    return url.set(drivername="sqlite", database=str(path))


def is_same_database(first: URL, second: URL) -> bool:
    """Return whether two URLs name the same database and schema, whatever their drivers."""
    return _get_location(first) == _get_location(second)


def _get_location(url: URL) -> tuple[object, ...]:
    if url.get_backend_name() == "sqlite":
        return "sqlite", get_file_path(url)
    host = url.host or url.query.get("host")
    port = url.port or url.query.get("port", POSTGRES_PORT)
    return url.get_backend_name(), host, str(port), url.database, url.query.get("options")
