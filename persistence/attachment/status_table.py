"""Reads and locks the status column of a mapped class, without loading ORM instances."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, and_, false, select, update
from sqlalchemy.orm import Mapper, Session

type PrimaryKey = tuple[Any, ...]


class StatusTable:
    """The table of `mapper`, whose attribute `column` holds the status."""

    def __init__(self, mapper: Mapper[Any], column: str) -> None:
        self.mapper, self.column = mapper, column
        names = [mapper.get_property_by_column(part).key for part in mapper.primary_key]
        self._key_attributes = [getattr(mapper.class_, name) for name in names]

    def connect_for_write(self, session: Session) -> Connection:
        """Return the session's connection. SQLite has no FOR UPDATE, so take its write lock."""
        connection = self._get_connection(session)
        if connection.dialect.name == "sqlite":
            column = self.mapper.columns[self.column]
            connection.execute(update(column.table).where(false()).values({column: column}))
        return connection

    def list_keys(self, session: Session) -> list[PrimaryKey]:
        """Return the primary key of every row."""
        query = select(*self._key_attributes).order_by(*self._key_attributes)
        return [tuple(key) for key in self._get_connection(session).execute(query)]

    def lock_rows(
        self, session: Session, condition: Any, parameters: Any = None
    ) -> dict[PrimaryKey, Any]:
        """Lock the rows that match `condition`, or all if it is None. Return statuses by key."""
        query = select(getattr(self.mapper.class_, self.column), *self._key_attributes)
        query = query.with_for_update(key_share=True, of=self.mapper.class_)
        if condition is not None:
            query = query.where(condition)
        rows = self.connect_for_write(session).execute(query, parameters)
        return {tuple(key): status for status, *key in rows}

    def lock_row(self, session: Session, key: Sequence[Any]) -> dict[PrimaryKey, Any]:
        """Like `lock_rows`, for the row with `key`. The result is empty if there is none."""
        pairs = zip(self._key_attributes, key, strict=True)
        return self.lock_rows(session, and_(*(attribute == value for attribute, value in pairs)))

    def _get_connection(self, session: Session) -> Connection:
        return session.connection(bind_arguments={"mapper": self.mapper})
