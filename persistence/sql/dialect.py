"""The differences between databases that the rest of the SQL back end depends on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from sqlalchemy import Engine, PoolProxiedConnection, exc

from phaseline.machines import StoreError
from phaseline.machines.engine import UNSTORABLE

from .clauses import Statement, StatementBuilder
from .row_cache import TrailCache


class CompiledStatement(NamedTuple):
    sql: str
    parameter_names: Sequence[str]
    constants: Mapping[str, Any]


class Connection:
    """One cursor on a driver's connection. Every method raises `StoreError` for a driver error.

    Statements are built with SQLAlchemy Core, compiled once for each builder and its arguments,
    and run on the driver's cursor, which takes a third of the time of `sqlalchemy.Connection`.
    """

    def __init__(
        self, dialect: Dialect, driver_connection: Any, cursor: Any, driver_error: type[Exception]
    ) -> None:
        self.dialect = dialect
        self.driver_connection = driver_connection
        self.trail_cache = TrailCache()
        self._cursor = cursor
        self._driver_error = driver_error

    def execute_sql(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        try:
            self._cursor.execute(sql, parameters)
        except self._driver_error as error:
            raise self.dialect.translate_error(error) from error

    def fetch_sql(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        try:
            self._cursor.execute(sql, parameters)
            rows: list[Any] = self._cursor.fetchall()
        except self._driver_error as error:
            raise self.dialect.translate_error(error) from error
        return rows

    def fetch_rows(self, build: StatementBuilder, *arguments: Any, **values: Any) -> list[Any]:
        """Return the rows of `build(*arguments)`, whose named parameters are in `values`."""
        sql, names, constants = self.dialect.compile_statement(build, *arguments)
        parameters = [values[name] if name in values else constants[name] for name in names]
        for value in parameters:
            if type(value) is str and UNSTORABLE.search(value):
                return []  # no row holds such text, and the drivers refuse it
        return self.fetch_sql(sql, parameters)

    def execute(self, build: StatementBuilder, *arguments: Any, **values: Any) -> None:
        """Run `build(*arguments)`, whose named parameters are in `values`."""
        sql, names, constants = self.dialect.compile_statement(build, *arguments)
        self.execute_sql(sql, [values.get(name, constants[name]) for name in names])

    def execute_many(
        self, rows: Sequence[Sequence[Any]], build: StatementBuilder, *arguments: Any
    ) -> None:
        """Run `build(*arguments)` once for each of `rows`, which hold positional parameters."""
        if not rows:
            return
        try:
            self._cursor.executemany(self.dialect.compile_statement(build, *arguments).sql, rows)
        except self._driver_error as error:
            raise self.dialect.translate_error(error) from error

    def insert_row(self, values: Sequence[Any], build: StatementBuilder, *arguments: Any) -> int:
        """On SQLite, run an INSERT with positional `values`, and return the new row's id."""
        self.execute_sql(self.dialect.compile_statement(build, *arguments).sql, values)
        row_id: int = self._cursor.lastrowid
        return row_id

    def execute_command(self, sql: str) -> None:
        """Run statements that have no parameters and no result, such as BEGIN and COMMIT."""
        self.execute_sql(sql)

    def roll_back(self) -> None:
        with suppress(StoreError):  # a failed statement may have ended the transaction already
            self.execute_sql("ROLLBACK")

    def close(self) -> None:
        self.driver_connection.close()


class Dialect(ABC):
    """One database, reached through `engine`.

    Args:
        display_name: The database's name in messages. It holds no password.
        is_shared: Whether the engine has one connection, which the host application uses too.
    """

    driver_error: ClassVar[type[Exception]]
    compiler: ClassVar[Any]  # SQLAlchemy's dialect, with positional parameters
    build_upsert: ClassVar[StatementBuilder]
    substring_function: ClassVar[str]  # returns the position of one text in another
    block_size: ClassVar[int]  # trail positions in one block of `phaseline_trail_blocks`
    has_single_writer: ClassVar[bool]

    def __init__(self, engine: Engine, display_name: str, is_shared: bool = False) -> None:
        self.engine = engine
        self.display_name = display_name
        self.is_shared = is_shared

    @classmethod
    @lru_cache(1024)
    def compile_statement(cls, build: StatementBuilder, *arguments: Any) -> CompiledStatement:
        compiled = build(*arguments).compile(dialect=cls.compiler)
        return CompiledStatement(compiled.string, compiled.positiontup, compiled.params)

    @staticmethod
    def restrict_to_values(query: Statement, column: Any, values: Statement) -> Statement:
        """Return the rows of `query` whose `column` is in `values`, with one probe for each."""
        return query.where(column.in_(values))

    def connect(self) -> Connection:
        """Open a connection on which this package begins and ends transactions."""
        try:
            return self.take_over(self.engine.raw_connection())
        except exc.DBAPIError as error:
            raise self.translate_error(error.orig or error) from error.orig
        except self.driver_error as error:
            raise self.translate_error(error) from error

    def take_over(self, pooled_connection: PoolProxiedConnection) -> Connection:
        """Detach a connection from the engine's pool and configure it, unless it is shared."""
        connection = self.wrap_connection(pooled_connection)
        if not self.is_shared:
            pooled_connection.detach()
            self.configure_connection(connection)
        return connection

    @abstractmethod
    def wrap_connection(self, pooled_connection: PoolProxiedConnection) -> Connection:
        """Return a `Connection` on an engine's connection, which may be the host's and async."""

    @abstractmethod
    def configure_connection(self, connection: Connection) -> None:
        """Apply the settings of a connection that only this package uses."""

    @abstractmethod
    def is_idle(self, connection: Connection) -> bool:
        """Return whether `connection` is open, with no transaction or statement in progress."""

    @abstractmethod
    def begin_transaction(self, connection: Connection, is_write: bool) -> None: ...

    @abstractmethod
    def join_transaction(self, connection: Connection, is_write: bool) -> None:
        """Prepare to work inside the host's transaction on `connection`."""

    @abstractmethod
    def translate_error(self, error: BaseException) -> StoreError:
        """Return the `StoreError` for an error of the driver."""

    @abstractmethod
    def list_relations(self, connection: Connection) -> set[str]:
        """Return the names of the schema's tables and views."""

    @abstractmethod
    def lock_schema(self, connection: Connection) -> None:
        """Begin a transaction that excludes other processes' schema changes."""

    def check_database(self, connection: Connection) -> None:  # noqa: B027
        """Raise `StoreError` if the database cannot hold what a store writes."""

    def configure_database(self, connection: Connection) -> None:  # noqa: B027
        """Apply persistent settings, once the database is known to be or become a store."""

    def run_checkpoint(self, connection: Connection) -> None:  # noqa: B027
        """After a commit, checkpoint the write-ahead log where the database must not do so."""

    def compact_database(self, connection: Connection) -> None:  # noqa: B027
        """Rewrite the database from its live rows."""

    def purge_erased_content(self, connection: Connection) -> bool:
        """Remove old copies of erased content from the files. Return False if that must wait."""
        return True

    def listen(self, namespace: str, callback: Callable[[], None]) -> AbstractContextManager[Any]:
        """Return a context in which other processes' commits of due work call `callback`."""
        return nullcontext()
