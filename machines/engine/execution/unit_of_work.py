"""The state of one commit while it is built: what it has loaded, staged and queued."""

from datetime import datetime

from msgspec import Struct

from ..chart import Chart
from ..commit import Commit
from ..definitions import check_definition
from ..errors import NotFound, Outdated, WrongDefinition
from ..outcomes import Erase, Refuse
from ..queries import ObjectQuery
from ..records import Effect, Entry, Snapshot, StoredObject
from ..registry import Registry
from ..repository import Repository
from ..serialization import build_opaque_snapshot, serialize_snapshot
from ..write_buffer import StagedIndex
from .event_queue import EventQueue


class CommitAborted(Exception):
    """The commit cannot be made. Only `refusal` is recorded, and `halted_ref` is halted."""

    def __init__(
        self, refusal: Refuse, halted_ref: str | None = None, error: Exception | None = None
    ) -> None:
        self.refusal = refusal
        self.halted_ref = halted_ref
        self.error = error

    @property
    def needs_operator(self) -> bool:
        """Whether the cause is a defect, rather than a rejection by a chart's rules."""
        return self.refusal.code in ("error", "halted")


class UnitOfWork(Struct, gc=False):
    """Optional collections are created on first use, which keeps a simple event cheap."""

    registry: Registry
    repository: Repository
    now: datetime
    commit: Commit
    is_firing_timer: bool = False  # other timers due at this instant then wait for their turn
    overdue_refs: dict[str, None] | None = None  # need timers or an upgrade before this commit
    queue: EventQueue | None = None
    changed_objects: dict[str, Entry] | None = None  # with invariants, each with its first entry
    erasures: dict[tuple[str, str | None], Erase] | None = None  # by ref and event
    loads_outdated: bool = False  # as opaque snapshots, which erasure can handle
    skips_erasure_sends: bool = False
    index: StagedIndex | None = None

    def load_snapshot(self, ref: str) -> Snapshot:
        """Return the object as it is in this commit, or a placeholder if it does not exist."""
        snapshot = self.commit.snapshots.get(ref)
        if snapshot is None:
            try:
                snapshot = self.registry.load_snapshot(self.repository, ref)
            except Outdated as error:
                if not self.loads_outdated or isinstance(error, WrongDefinition):
                    raise
                return self.load_opaque_snapshot(ref)
            if snapshot.timers or snapshot.raw_record:
                self.check_overdue(snapshot)
        return snapshot

    def load_existing(self, ref: str) -> Snapshot:
        """Return the object at `ref`. Raises `NotFound`."""
        snapshot = self.load_snapshot(ref)
        if not snapshot.exists:
            raise NotFound(f"there is no {ref}.")
        return snapshot

    def load_opaque_snapshot(self, ref: str) -> Snapshot:
        """Return the object at `ref` without interpreting it under its chart."""
        stored = self.repository.load_object(ref)
        if stored is None:
            raise NotFound(f"there is no {ref}.")
        record = serialize_snapshot(stored) if isinstance(stored, Snapshot) else stored
        return build_opaque_snapshot(self.registry[ref.partition("/")[0]], record)

    def check_overdue(self, snapshot: Snapshot) -> None:
        """Record that the object's due timers, or its upgrade, need their own commits first."""
        due = snapshot.due
        is_overdue = due and (due < self.now if self.is_firing_timer else due <= self.now)
        if is_overdue or snapshot.upgraded:
            self.overdue_refs = self.overdue_refs or {}
            self.overdue_refs[snapshot.ref] = None

    def stage_snapshot(self, snapshot: Snapshot) -> None:
        self.commit.snapshots[snapshot.ref] = snapshot
        if self.index:
            self.index.unindexed_refs.add(snapshot.ref)

    def find_objects(self, query: ObjectQuery) -> list[StoredObject]:
        self.index = self.index or StagedIndex(self.repository, self.commit.snapshots)
        return self.index.find_objects(query)

    def get_effect(self, effect_id: str) -> Effect | None:
        return self.commit.outbox.get(effect_id) or self.repository.get_effect(effect_id)

    def stage_effect(self, effect: Effect) -> Effect:
        """Stage `effect` with its owner, which is what a back end locks."""
        self.commit.outbox[effect.id] = effect
        if effect.owner not in self.commit.snapshots:
            self.stage_snapshot(self.load_snapshot(effect.owner))
        return effect

    def get_queue(self) -> EventQueue:
        if self.queue is None:
            self.queue = EventQueue()
        return self.queue

    def record_definition(self, chart: Chart, ref: str) -> None:
        """Record the definition under which `ref` is first stored. Raises `WrongDefinition`."""
        own = self.registry.get_definition(chart)
        if own not in self.commit.definitions:
            recorded = self.repository.load_definitions(chart.name)
            is_recorded = any(other.fingerprint == own.fingerprint for other in recorded)
            if len(recorded) > is_recorded:
                check_definition(own, recorded, None, ref)
            if not is_recorded:
                self.commit.definitions += (own,)
