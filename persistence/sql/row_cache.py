"""Caches that save parsing a row, or looking one up again."""

from typing import Any, NamedTuple

from phaseline.machines.engine import StoredObject

from .rows import ObjectRow

MAX_CACHED_BYTES = 16_000_000  # holds the 10,000 judgments that one observation may reach
ROW_OVERHEAD_BYTES = 500
MAX_TRAIL_CACHE_SIZE = 10_000


class LoadedObject(NamedTuple):
    row: ObjectRow
    snapshot: StoredObject


class RowCache:
    """The objects that one store wrote last. One is reused only if its row is read back equal."""

    def __init__(self) -> None:
        self._objects: dict[str, LoadedObject] = {}
        self._byte_count = 0

    def get_object(self, ref: str) -> LoadedObject | None:
        return self._objects.get(ref)

    def add_object(self, ref: str, loaded: LoadedObject) -> None:
        previous = self._objects.get(ref)
        self._byte_count += len(loaded.row.data)
        self._byte_count += -len(previous.row.data) if previous else ROW_OVERHEAD_BYTES
        if self._byte_count > MAX_CACHED_BYTES:
            self._objects, self._byte_count = {}, 0
        self._objects[ref] = loaded


class TrailCache:
    """The rows of entry types and blocks that one connection has found or inserted.

    It ends with its connection, so it cannot outlive those rows in a failover or a restore.
    """

    def __init__(self) -> None:
        self.type_ids: dict[tuple[Any, ...], int] = {}
        self.blocks: set[tuple[int, str, int]] = set()  # block number, source, hour
        self.has_uncommitted_rows = False

    def discard_stale_rows(self) -> None:
        """Before a transaction, empty the cache if it is full or holds rolled-back rows."""
        size = len(self.type_ids) + len(self.blocks)
        if self.has_uncommitted_rows or size > MAX_TRAIL_CACHE_SIZE:
            self.type_ids.clear()
            self.blocks.clear()
            self.has_uncommitted_rows = False
