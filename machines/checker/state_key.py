"""Defines when two world states are equal, by mapping each to a hashable key.

A key omits what only increases and no guard can read: sequence numbers, effect numbers and settled
effects. It also omits the data that the world ignores. Times are relative to the state's clock.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from datetime import datetime
from typing import Any

from msgspec import Struct
from pydantic import BaseModel

from ..engine import EMPTY, SCALARS, Effect, Snapshot
from ..worlds import World
from .world_state import WorldState

GROWING_VALUE_COUNT = 30  # distinct values from which a field is reported as unbounded
MAX_CACHE_SIZE = 5_000

type IgnoredPaths = Mapping[str, IgnoredPaths | None]  # a tree of keys; None ends a path


class _CacheEntry(Struct):
    data: Any  # keeps the data alive, so that its id cannot be reused
    owner: str
    valid_at: datetime | None  # None if the data has no timestamp
    data_id: int


class StateKeyBuilder:
    """Builds the keys of one world's states."""

    def __init__(self, world: World) -> None:
        self._timer_events = world.timers
        self._ignored_keys = frozenset(name for name in world.ignore if "." not in name)
        self._ignored_paths: dict[str, Any] = {}
        # Reverse order adds a path after its extensions, so that it replaces them.
        paths = (name.split(".") for name in world.ignore if "." in name)
        for *parent_keys, last_key in sorted(paths, reverse=True):
            subtree = self._ignored_paths
            for key in parent_keys:
                subtree = subtree.setdefault(key, {})
            subtree[last_key] = None
        self._data_ids: dict[tuple[str, Any], int] = {}
        self._cache: dict[int, _CacheEntry] = {}  # by id(data)
        self._has_timestamp = False

    def build_key(self, state: WorldState) -> Hashable:
        """Return a value that is equal for states in which each step has the same result."""
        now = state.now
        objects = frozenset(
            [self._build_object_key(snapshot, now) for snapshot in state.objects.values()]
        )
        effects = sorted(state.outbox.values(), key=state.get_queue_key)
        effect_keys = tuple([self._build_effect_key(effect, state) for effect in effects])
        return objects, effect_keys, self._build_timer_keys(state)

    def _build_object_key(self, snapshot: Snapshot, now: datetime) -> Hashable:
        data_id = self._intern_data(snapshot.chart.name, snapshot.data, now)
        history = frozenset(snapshot.history.items()) if snapshot.history else None
        return snapshot.ref, snapshot.state.names, snapshot.erased, history, data_id

    def _build_effect_key(self, effect: Effect, state: WorldState) -> Hashable:
        delay, data, invoking_state = None, effect.data, None
        if effect.due and effect.status != "delivering":
            delay = max(_round_delay(effect.due, state.now), 0)
        owner = state.objects[effect.owner]
        # An invocation is identified by its state, because effect ids increase without bound.
        for state_id, invoke in owner.chart.invokes.items():
            if owner.invocations and owner.invocations.get(state_id) == effect.id:
                invoking_state = state_id
            if invoke.on_cancel == effect.name:
                data = {**data, "effect": None}
        data_id = self._intern_data(effect.name, data, state.now)
        progress = effect.status, effect.attempts, delay
        return effect.owner, effect.name, progress, invoking_state, data_id

    def _build_timer_keys(self, state: WorldState) -> Hashable:
        timers = state.list_timers(self._timer_events)
        due_times = [timer.due for timer, _ in timers]
        keys = []
        for timer, ref in timers:
            delay = _round_delay(timer.due, state.now)
            exact_delay = (timer.due - state.now).total_seconds()
            # The rounding direction and the rank keep the order of nearly simultaneous timers.
            direction = (exact_delay > delay) - (exact_delay < delay)
            rank = due_times.index(timer.due)
            keys.append((ref, timer.state, timer.event, delay, direction, rank))
        return tuple(keys)

    def _intern_data(self, owner: str, data: Any, now: datetime) -> int:
        """Return a number that is equal for equal data of the chart or effect named `owner`."""
        cached = self._cache.get(id(data))
        if cached and cached.owner == owner and cached.valid_at in (None, now):
            return cached.data_id
        self._has_timestamp = False
        value = self._normalize_value(data, now, self._ignored_paths.get(owner, EMPTY))
        data_id = self._data_ids.setdefault((owner, value), len(self._data_ids))
        if len(self._cache) > MAX_CACHE_SIZE:
            self._cache.clear()
        valid_at = now if self._has_timestamp else None
        self._cache[id(data)] = _CacheEntry(data, owner, valid_at, data_id)
        return data_id

    def _normalize_value(self, value: Any, now: datetime, ignored: IgnoredPaths) -> Hashable:
        if isinstance(value, str):
            return value
        if isinstance(value, list | tuple):
            return tuple(
                [
                    item if type(item) in SCALARS else self._normalize_value(item, now, ignored)
                    for item in value
                ]
            )
        if not isinstance(value, dict) and isinstance(value, BaseModel):
            extra = value.__pydantic_extra__
            value = {**value.__dict__, **extra} if extra else value.__dict__
        if isinstance(value, dict):
            items = []
            for key, item in value.items():
                subtree = ignored.get(key, EMPTY)
                if subtree is not None and key not in self._ignored_keys:
                    if type(item) not in SCALARS:
                        item = self._normalize_value(item, now, subtree)
                    items.append((key, item))
            return frozenset(items)
        if isinstance(value, datetime) and value.tzinfo:
            self._has_timestamp = True
            return _round_delay(value, now)
        return value if isinstance(value, Hashable) else repr(value)

    def find_growing_fields(self) -> list[str]:
        """Return up to three fields that took many distinct values, in descending order."""
        values_by_field = defaultdict(set)
        for owner, fields in self._data_ids:
            for name, value in fields:
                values_by_field[f"{owner}.{name}"].add(value)
        counts = {name: len(values) for name, values in values_by_field.items()}
        growing = [name for name, count in counts.items() if count >= GROWING_VALUE_COUNT]
        return sorted(growing, key=lambda name: (-counts[name], name))[:3]


def _round_delay(timestamp: datetime, now: datetime) -> float:
    """Return the seconds until `timestamp`, to 0.1 s, so that 1 ms race offsets do not add up."""
    return round((timestamp - now).total_seconds(), 1)
