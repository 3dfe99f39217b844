"""A synchronous view of an async driver's cursor, for use inside `AsyncSession.run_sync`."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy.util import await_


class AwaitingCursor:
    """Each call yields to the event loop through SQLAlchemy's greenlet, and blocks no thread."""

    def __init__(self, async_cursor: Any) -> None:
        self._async_cursor = async_cursor

    def execute(self, sql: str, parameters: Sequence[Any]) -> None:
        await_(self._async_cursor.execute(sql, parameters))

    def executemany(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        await_(self._async_cursor.executemany(sql, rows))

    def fetchall(self) -> Any:
        return await_(self._async_cursor.fetchall())
