"""A sorted secondary index for the memory back end, brought up to date when it is next read."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

BULK_SIZE = 64  # changes to one bucket from which sorting it anew is quicker than inserting


class SortedIndex:
    """Buckets of sorted keys. `list_keys` returns the (bucket, key) pairs of one item."""

    def __init__(self, list_keys: Callable[[str], Iterable[tuple[Any, Any]]]) -> None:
        self.stale_items: set[str] = set()
        self._list_keys = list_keys
        self._keys_by_item: dict[str, set[tuple[Any, Any]]] = {}
        self._buckets: defaultdict[Any, list[Any]] = defaultdict(list)

    def get_bucket(self, name: Any) -> list[Any]:
        if self.stale_items:
            self.refresh_buckets()
        return self._buckets.get(name, [])

    def iterate_after(self, name: Any, key: Any) -> Iterator[Any]:
        bucket = self.get_bucket(name)
        return map(bucket.__getitem__, range(bisect_right(bucket, key), len(bucket)))

    def refresh_buckets(self) -> None:
        changes: defaultdict[Any, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
        while self.stale_items:
            item = self.stale_items.pop()
            old_keys, new_keys = self._keys_by_item.get(item, set()), set(self._list_keys(item))
            for name, key in old_keys - new_keys:
                changes[name][0].append(key)
            for name, key in new_keys - old_keys:
                changes[name][1].append(key)
            self._keys_by_item[item] = new_keys
        for name, (removed, added) in changes.items():
            bucket = self._buckets[name]
            for key in removed:
                del bucket[bisect_left(bucket, key)]
            if len(added) >= BULK_SIZE:
                bucket += added
                bucket.sort()
            else:
                for key in added:
                    insort(bucket, key)
