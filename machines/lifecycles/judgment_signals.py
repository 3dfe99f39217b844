"""Applies market observations to a judgment's conditions, and emits and retracts its signals."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..engine import Context, EffectResult, Emit, Outcome, Raise, Refuse, Update
from .conditions import (
    Condition,
    ConditionKind,
    Metrics,
    evaluate_condition,
    iter_leaves,
    parse_number,
)
from .judgment_models import Judgment
from .observations import Observation, Reading, merge_readings


def _index_conditions(judgment: Judgment) -> dict[str, Condition]:
    """Return the judgment's conditions by their keys."""
    conditions = {f"holds_while.{index}": item for index, item in enumerate(judgment.holds_while)}
    for index, condition in enumerate(judgment.invalid_if):
        conditions[f"invalid_if.{index}"] = condition
    return conditions


def _has_invalidation(keys: Iterable[str]) -> bool:
    return any(key.startswith("invalid_if") for key in keys)


def _is_forwarded(judgment: Judgment, event: Context[Observation]) -> bool:
    """Return whether the observation came through the judgment's Fin Object, which stores it."""
    return event.sender == f"fin_object/{judgment.fin_object}"


def _get_shared_readings(judgment: Judgment, event: Context[Any]) -> Mapping[str, Reading]:
    """Return the readings of the judgment's Fin Object."""
    fin_object = event.get(f"fin_object/{judgment.fin_object}") if judgment.fin_object else None
    return fin_object.data.readings if fin_object else {}


def _get_latest_metrics(judgment: Judgment, names: Iterable[str], event: Context[Any]) -> Metrics:
    """Return the stored value of each metric in `names` that has been observed."""
    shared_readings = _get_shared_readings(judgment, event)
    readings = ((name, judgment.readings.get(name) or shared_readings.get(name)) for name in names)
    return {name: reading.value for name, reading in readings if reading}


def _select_new_metrics(judgment: Judgment, event: Context[Observation]) -> Metrics:
    """Return the observed values that a condition reads, unless a newer one is stored.

    Raises:
        Refuse: A condition has bounds on a metric whose value is not a number. A forwarded
            observation is not rejected, because its sender would not see the rejection: the value
            leaves those bounds undecided, and the other metrics apply.
    """
    observation = event.data
    shared_readings = _get_shared_readings(judgment, event) if observation.observed_at else {}
    new_metrics = {}
    for condition in iter_leaves((*judgment.holds_while, *judgment.invalid_if)):
        for name in condition.metric_names:
            value = observation.metrics.get(name)
            latest = judgment.readings.get(name) or shared_readings.get(name)
            if value is None or observation.is_older_than(latest):
                continue
            is_invalid = (
                isinstance(value, str) and condition.get_bounds() and parse_number(value) is None
            )
            if is_invalid and not _is_forwarded(judgment, event):
                raise Refuse(f"metrics.{name}: a condition has bounds on it, so give a number.")
            new_metrics[name] = value
    return new_metrics


def _find_touched_keys(judgment: Judgment, new_metrics: Metrics, event: Context[Any]) -> set[str]:
    """Return the keys of the conditions that are touched once `new_metrics` are applied."""
    touched_keys, kinds = set(judgment.touched), event.settings["condition_kinds"]
    for key, condition in _index_conditions(judgment).items():
        names, metrics = condition.metric_names, new_metrics
        if metrics.keys().isdisjoint(names):
            continue
        if len(names) > 1:
            metrics = {**_get_latest_metrics(judgment, names, event), **new_metrics}
        is_true = evaluate_condition(condition, metrics, kinds)
        if is_true == key.startswith("invalid_if"):
            touched_keys.add(key)
        elif is_true is not None or (
            key in touched_keys and _has_cleared_leaf(key, condition, metrics, new_metrics, kinds)
        ):
            touched_keys.discard(key)
    return touched_keys


def _has_cleared_leaf(
    key: str,
    condition: Condition,
    metrics: Metrics,
    new_metrics: Metrics,
    kinds: Mapping[str, ConditionKind],
) -> bool:
    """Return whether `new_metrics` give a leaf of `condition` the result that does not touch it.

    This re-arms an `all` or `any` that is undecided because another of its metrics has no value.
    """
    cleared_result = not key.startswith("invalid_if")
    return any(
        evaluate_condition(leaf, metrics, kinds) is cleared_result
        for leaf in iter_leaves([condition])
        if not new_metrics.keys().isdisjoint(leaf.metric_names)
    )


def _find_newly_touched_keys(judgment: Judgment, event: Context[Observation]) -> set[str]:
    touched_keys = _find_touched_keys(judgment, _select_new_metrics(judgment, event), event)
    return touched_keys.difference(judgment.touched)


def touches_armed_condition(judgment: Judgment, event: Context[Observation]) -> bool:
    """The observation touches a condition that was armed."""
    return bool(_find_newly_touched_keys(judgment, event))


def is_first_invalidation(judgment: Judgment, event: Context[Observation]) -> bool:
    """An armed `invalid_if` condition is true, and none was signalled since the last review."""
    return not judgment.invalidated and _has_invalidation(_find_newly_touched_keys(judgment, event))


def has_unsignalled_condition(judgment: Judgment, event: Context[Any]) -> bool:
    """A condition was touched while the judgment was triggered, and is still touched."""
    return bool(judgment.unsignalled)


def is_monitored(judgment: Judgment, event: Context[Any]) -> bool:
    """A signal is delivered only while its judgment is monitored."""
    return "MONITORED" in event.state


def was_only_signal(judgment: Judgment, event: Context[EffectResult]) -> bool:
    """No signal but the undelivered one was emitted since the last review."""
    return _find_reported_keys(judgment, event.data).issuperset(judgment.signalled)


def record_observation(judgment: Judgment, event: Context[Observation]) -> Update | None:
    """Update the readings, and which conditions are touched and await a signal."""
    new_metrics = _select_new_metrics(judgment, event)
    changes: dict[str, Any] = {}
    if not _is_forwarded(judgment, event):
        changes["readings"] = merge_readings(judgment.readings, new_metrics, event)
    elif judgment.readings:  # the Fin Object's are now the newer ones
        items = judgment.readings.items()
        changes["readings"] = {name: item for name, item in items if name not in new_metrics}
    touched_keys = _find_touched_keys(judgment, new_metrics, event)
    if touched_keys != set(judgment.touched):
        reported_keys = set(judgment.touched).difference(judgment.unsignalled)
        changes["touched"] = sorted(touched_keys)
        changes["unsignalled"] = sorted(touched_keys - reported_keys)
    return Update(**changes) if changes else None


def rearm_cleared_conditions(judgment: Judgment, event: Context[Observation]) -> Update | None:
    """Record an observation that touches no armed condition. Most need no second evaluation."""
    if not judgment.touched and not judgment.readings and _is_forwarded(judgment, event):
        return None
    return record_observation(judgment, event)


def emit_signal(judgment: Judgment, event: Context[Any]) -> Iterator[Outcome]:
    """Emit one `judgment_signal` for all of the unsignalled conditions."""
    keys = judgment.unsignalled
    conditions = [item for key, item in _index_conditions(judgment).items() if key in keys]
    metric_names = [name for condition in conditions for name in condition.metric_names]
    metrics: dict[Any, Any] = dict(_get_latest_metrics(judgment, metric_names, event))
    for leaf in iter_leaves(conditions):
        if leaf.metric in metrics and leaf.get_bounds():  # a number may have been sent as text
            number = parse_number(metrics[leaf.metric])
            if number is not None:
                metrics[leaf.metric] = number
    yield Update(
        unsignalled=[],
        signalled=sorted({*judgment.signalled, *keys}),
        invalidated=judgment.invalidated or _has_invalidation(keys),
    )
    yield Emit(
        "judgment_signal",
        {
            "judgment": event.id,
            "user": judgment.user,
            "fin_object": judgment.fin_object,
            "invalidated": _has_invalidation(keys),
            "conditions": [condition.model_dump(mode="json") for condition in conditions],
            "metrics": metrics,
        },
    )


def rearm_conditions(judgment: Judgment, event: Context[EffectResult]) -> Update:
    """Arm the conditions of an undelivered signal, so that the next observation signals again."""
    reported_keys = _find_reported_keys(judgment, event.data)
    rearmed_keys = reported_keys.difference(judgment.unsignalled)
    signalled = [key for key in judgment.signalled if key not in reported_keys]
    return Update(
        touched=[key for key in judgment.touched if key not in rearmed_keys],
        signalled=signalled,
        invalidated=_has_invalidation(signalled),
    )


def fail_unless_retried(judgment: Judgment, event: Context[EffectResult]) -> Raise | None:
    """Treat an UNKNOWN signal as failed if no retry is scheduled: the user may have got nothing."""
    return Raise("signal_failed", event.data) if event.data.final else None


def _find_reported_keys(judgment: Judgment, signal: EffectResult) -> set[str]:
    return {
        key
        for key, condition in _index_conditions(judgment).items()
        if condition.model_dump(mode="json") in signal.data["conditions"]
    }
