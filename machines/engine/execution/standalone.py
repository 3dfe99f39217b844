"""`Chart.transition`: one event applied to one object, with no store."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, field

from ..chart import Chart
from ..commands import SendEvent
from ..configuration import Configuration
from ..errors import BadInput
from ..message import Message, build_external_message
from ..queries import ObjectQuery
from ..records import Effect, Snapshot
from ..registry import Registry
from ..values import to_tuple
from ..verdict import Verdict
from .step import build_commits

DEFAULT_TIME = datetime(2027, 1, 1, tzinfo=UTC)


class _SnapshotRepository(Struct):
    """Objects and effects, with no trail."""

    snapshots: Mapping[str, Snapshot] = field(default_factory=dict)
    effects: Mapping[str, Effect] = field(default_factory=dict)

    def load_object(self, ref: str) -> Snapshot | None:
        return self.snapshots.get(ref)

    def find_objects(self, query: ObjectQuery) -> Sequence[Snapshot]:
        matches = filter(query.matches, self.snapshots.values())
        return sorted(matches, key=lambda snapshot: snapshot.ref)[: query.limit]

    def get_effect(self, effect_id: str) -> Effect | None:
        return self.effects.get(effect_id)

    def find_entry_by_event_id(self, ref: str, event_id: str) -> None:
        return None

    def _find_nothing(self, *_: Any) -> Sequence[Any]:
        return ()

    find_by_fingerprint = load_definitions = find_entries = find_effects = _find_nothing


class TransitionResult[D = Any](Struct, frozen=True):
    """The object after an event. It is true if the event was accepted.

    `effects` are those that the event emitted. Pass the result to `Chart.transition` to continue.
    """

    snapshot: Snapshot[D]
    verdict: Verdict
    effects: tuple[Effect, ...]
    at: datetime
    repository: _SnapshotRepository

    @property
    def state(self) -> Configuration:
        return self.snapshot.state

    @property
    def data(self) -> D:
        return self.snapshot.data

    def __bool__(self) -> bool:
        return self.verdict.accepted

    def __repr__(self) -> str:
        return f"<TransitionResult: {self.verdict}; now {self.state}>"


def run_transition(
    chart: Chart[Any],
    current: Any,
    event: Any,
    payload: Any,
    data: Any,
    actor: str | None,
    at: datetime | None,
) -> TransitionResult:
    """Implement `Chart.transition`, which documents the parameters."""
    registry, ref = Registry([chart]), f"{chart.name}/main"
    if at is not None and at.tzinfo is None:
        raise BadInput(f"`at` needs a time zone, got {at!r}.")
    if not isinstance(current, TransitionResult):
        creation = build_external_message(chart, ref, "created", data or chart.example, None, None)
        creation.creating = True
        creation.adopted_states = tuple(chart.node(name).id for name in to_tuple(current))
        current = _apply_message(registry, _SnapshotRepository(), at or DEFAULT_TIME, creation)
        current.verdict.raise_if_rejected()
    elif data is not None:
        raise BadInput("`data` cannot be given with an earlier result, which has its own.")
    message = build_external_message(chart, ref, event, payload, None, actor)
    message.origin = "outside" if actor or message.name in chart.tree.external_events else "receipt"
    return _apply_message(registry, current.repository, at or current.at, message)


def _apply_message(
    registry: Registry, repository: _SnapshotRepository, now: datetime, message: Message
) -> TransitionResult:
    result = build_commits(registry, repository, now, SendEvent(message))
    if result.value.error:
        raise result.value.error
    snapshots, effects = dict(repository.snapshots), dict(repository.effects)
    for commit in result.commits:
        snapshots |= commit.snapshots
        effects |= commit.outbox
    emitted = tuple(effect for effect in effects.values() if effect.id not in repository.effects)
    after = _SnapshotRepository(snapshots, effects)
    return TransitionResult(snapshots[message.ref], result.value, emitted, now, after)
