"""What the engine reads."""

from collections.abc import Callable, Sequence
from typing import Protocol

from .queries import EffectQuery, ObjectQuery, TrailQuery
from .records import Definition, Effect, Entry, StoredObject

type FingerprintPredicate = Callable[[str], bool]


class Repository(Protocol):
    """One consistent, read-only view of a store. A failed read raises `StoreError`."""

    def load_object(self, ref: str) -> StoredObject | None: ...

    def find_objects(self, query: ObjectQuery) -> Sequence[StoredObject]: ...

    def find_by_fingerprint(
        self, chart: str, predicate: FingerprintPredicate, after: str, limit: int
    ) -> Sequence[str]:
        """Return the refs, after the id `after`, whose fingerprint satisfies `predicate`."""

    def load_definitions(self, chart: str) -> Sequence[Definition]: ...

    def find_entry_by_event_id(self, ref: str, event_id: str) -> Entry | None:
        """Return the object's entry whose `deduplication_id` is `event_id`."""

    def find_entries(self, query: TrailQuery) -> Sequence[Entry]: ...

    def get_effect(self, effect_id: str) -> Effect | None: ...

    def find_effects(self, query: EffectQuery) -> Sequence[Effect]: ...
