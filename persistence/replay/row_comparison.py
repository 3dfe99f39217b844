"""Compares the stored objects and effects with what their trail leads to."""

from collections.abc import Sequence

import msgspec

from phaseline.machines import Chart, Effect, Outdated, Snapshot, StoreError
from phaseline.machines.engine import (
    OPEN_STATUSES,
    Repository,
    ScheduledTimer,
    SerializedSnapshot,
    deserialize_snapshot,
    get_codec,
    serialize_snapshot,
)

from .commit_comparison import find_unequal_keys
from .replayed_object import ReplayedObject, format_states
from .repository import NotReplayable, ReplayRepository

_OUTCOME_BY_STATUS = frozendict(
    succeeded="success", failed="failure", dropped="dropped", unknown="unknown"
)


def load_row(repository: Repository, ref: str) -> SerializedSnapshot | None:
    stored = repository.load_object(ref)
    return serialize_snapshot(stored) if isinstance(stored, Snapshot) else stored


def is_current_row(chart: Chart, row: SerializedSnapshot) -> bool:
    """Return whether `row` was stored under this definition of its chart."""
    if (row.chart_version, row.fingerprint) == (chart.version, chart.fingerprint):
        return True
    try:  # a row of schema 0001 has another fingerprint for the same definition
        return deserialize_snapshot(chart, row).raw_record is None
    except Outdated:
        return False


def compare_row(repository: ReplayRepository, replayed: ReplayedObject) -> str | None:
    """Return how the object's row differs from what its trail leads to."""
    try:
        row = load_row(repository.stored, replayed.ref)
    except StoreError as error:
        return str(error)
    if row is None:
        return "it has a trail, but its row is gone."
    if row.seq != replayed.seq:
        return f"its row follows entry {row.seq}, and its trail ends with entry {replayed.seq}."
    if row.state != replayed.state:
        actual, expected = format_states(row.state), format_states(replayed.state)
        return f"its row says {actual}, and its trail {expected}."
    if (bool(row.halted), row.halted_at) != (bool(replayed.halted), replayed.halted_at):
        return "its row and its trail disagree on whether it is halted."
    if (row.erased or replayed.has_lost_content) and not replayed.has_erasure_entry:
        return "its row and its trail disagree on whether it is erased."
    if row.chart_version != replayed.version:
        return f"its row is of version {row.chart_version}, and its trail of {replayed.version}."
    if replayed.has_lost_content:
        return None
    return (
        _compare_data(repository.get_chart(replayed.chart), replayed, row)
        or _compare_queues(replayed, row)
        or _compare_derived(repository, replayed, row)
    )


def find_upgrade_error(repository: ReplayRepository, replayed: ReplayedObject) -> str | None:
    """Return why a changed chart could not load the object as it is stored."""
    try:
        row = load_row(repository.stored, replayed.ref)
        if row is None or row.halted:
            return None
        return deserialize_snapshot(repository.registry[replayed.chart], row).halted
    except Outdated as error:
        return str(error).replace(replayed.ref, "it", 1)


def _compare_data(
    chart: Chart | None, replayed: ReplayedObject, row: SerializedSnapshot
) -> str | None:
    try:
        data = msgspec.json.decode(row.data, type=dict)
    except msgspec.DecodeError:
        return "the data in its row is not a JSON object."
    omitted = get_codec(chart.model).omitted_values if chart and chart.model else {}
    if fields := find_unequal_keys(omitted | data, omitted | replayed.data):
        return f"its row and its trail have other values of {', '.join(fields)}."
    return None


def _compare_queues(replayed: ReplayedObject, row: SerializedSnapshot) -> str | None:
    row_queues = row.effect_queues or {}
    for name in {**replayed.effect_queues, **row_queues}:
        if not is_consistent_queue(replayed, name, row_queues.get(name, (0, 0))):
            return f"its row and its trail count its {name} effects differently."
    return None


def is_consistent_queue(replayed: ReplayedObject, name: str, queue: Sequence[int]) -> bool:
    """A receipt of schema 0001 does not say if its effect stayed queued, so either head fits."""
    head, last = replayed.effect_queues.get(name, (0, -1))
    return queue[1] == last and queue[0] in (head, max(head - 1, 1))


def _compare_derived(
    repository: ReplayRepository, replayed: ReplayedObject, row: SerializedSnapshot
) -> str | None:
    """Compare what only the chart that stored the row can compute."""
    chart = repository.get_chart(replayed.chart)
    if chart is None or not is_current_row(chart, row):
        return None
    if not has_consistent_timers(replayed, row.timers):
        actual, expected = _format_timers(row.timers), _format_timers(replayed.timers)
        return f"its row has {actual}, and its trail leads to {expected}."
    row_activation = dict(row.history or {}), dict(row.invocations or {})
    if replayed.is_complete and row_activation != (replayed.history, replayed.invocations):
        return "its row has another history, or other invoked effects, than its trail leads to."
    try:
        keys = repository.build_snapshot(replayed).keys
    except NotReplayable:
        return deserialize_snapshot(chart, row).halted
    return None if keys == row.keys else "its row has other index keys than its data gives."


def has_consistent_timers(replayed: ReplayedObject, timers: Sequence[ScheduledTimer]) -> bool:
    if replayed.is_complete:
        return replayed.timers == tuple(timers)
    return set(replayed.timers) <= set(timers)


def _format_timers(timers: Sequence[ScheduledTimer]) -> str:
    return (
        " and ".join(f"{timer.event} due at {timer.due:%F %T} UTC" for timer in timers)
        or "no timer"
    )


def compare_effect(
    effect: Effect, outcomes: Sequence[str] | None, owner: ReplayedObject
) -> str | None:
    """Return how an effect's status disagrees with the `outcomes` of its receipts."""
    if outcomes is None:
        return f"no entry emitted the effect {effect.id}."
    if owner.has_lost_content:
        return None
    if effect.status in _OUTCOME_BY_STATUS and _OUTCOME_BY_STATUS[effect.status] not in outcomes:
        return f"the effect {effect.id} is {effect.status}, and no receipt says so."
    is_settled = "success" in outcomes or "dropped" in outcomes
    is_unexplained = effect.status == "pending" and outcomes and "failure" not in outcomes
    if effect.status in OPEN_STATUSES and (is_settled or is_unexplained):
        return f"the effect {effect.id} is {effect.status}, after a receipt of {outcomes[-1]}."
    return None
