"""The repository of one state of a world. A copy costs two small dictionaries."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ..engine import (
    OPEN_STATUSES,
    Commit,
    Definition,
    Effect,
    EffectQuery,
    EffectType,
    Entry,
    ObjectQuery,
    ScheduledTimer,
    Snapshot,
    TrailQuery,
)
from ..worlds import START_TIME


@dataclass(slots=True)
class WorldState:
    """A `Repository` that keeps no settled effect, and only the latest step's trail."""

    objects: dict[str, Snapshot] = field(default_factory=dict)
    outbox: dict[str, Effect] = field(default_factory=dict)  # in emission order
    now: datetime = START_TIME
    memory: Any = None
    trail: list[Entry] = field(default_factory=list)
    emitted: list[Effect] = field(default_factory=list)

    def copy(self) -> WorldState:
        """Return a state for the next step to modify, with an empty trail."""
        return WorldState(self.objects.copy(), self.outbox.copy(), self.now, self.memory)

    def list_timers(self, events: Sequence[str] | None = None) -> list[tuple[ScheduledTimer, str]]:
        """Return (timer, ref) for the running timers of `events`, or all, earliest first."""
        return sorted(
            (timer, ref)
            for ref, snapshot in self.objects.items()
            for timer in snapshot.timers
            if events is None or timer.event in events
        )

    def get_effect_type(self, effect: Effect) -> EffectType:
        """Return the declaration of `effect`, or the default one."""
        declared = self.objects[effect.owner].chart.effects
        return declared.get(effect.name) or EffectType(effect.name)

    def get_queue_key(self, effect: Effect) -> tuple[str, str]:
        """Return a key that is equal for effects that are delivered in emission order."""
        return effect.owner, "" if self.get_effect_type(effect).ordered else effect.name

    def load_object(self, ref: str) -> Snapshot | None:
        return self.objects.get(ref)

    def find_objects(self, query: ObjectQuery) -> Sequence[Snapshot]:
        matches = filter(query.matches, self.objects.values())
        return sorted(matches, key=lambda snapshot: snapshot.ref)[: query.limit]

    def find_by_fingerprint(self, *_: object) -> Sequence[str]:
        return ()

    def load_definitions(self, chart: str) -> Sequence[Definition]:
        return ()

    def find_entry_by_event_id(self, ref: str, event_id: str) -> Entry | None:
        return None

    def get_effect(self, effect_id: str) -> Effect | None:
        return self.outbox.get(effect_id)

    def find_effects(self, query: EffectQuery) -> Sequence[Effect]:
        return list(filter(query.matches, self.outbox.values()))

    def find_entries(self, query: TrailQuery) -> Sequence[Entry]:
        return list(filter(query.matches, self.trail))

    def apply_commit(self, commit: Commit) -> None:
        """Apply `commit` to this state."""
        for effect in list(self.outbox.values()) if commit.erased else ():
            if effect.owner in commit.erased:
                del self.outbox[effect.id]
        for ref, snapshot in commit.snapshots.items():
            if snapshot.exists:
                self.objects[ref] = snapshot
        self.trail += commit.trail
        for effect in commit.outbox.values():
            if effect.status not in OPEN_STATUSES:
                self.outbox.pop(effect.id, None)
                continue
            if effect.id not in self.outbox:
                self.emitted.append(effect)
            self.outbox[effect.id] = effect
