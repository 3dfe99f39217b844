"""The conditions of a judgment: their syntax, and their truth value for a set of metrics."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from math import isfinite
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, StrictStr, StringConstraints, model_validator

from ..engine import Data, Refuse, format_suggestion, validate_payload
from .field_types import ONE_OR_MORE, Number, Text

MetricValue = Annotated[StrictStr, StringConstraints(strip_whitespace=True)] | Number
type Metrics = Mapping[str, float | str]

_COMPARISONS = {
    "above": operator.gt,
    "at_least": operator.ge,
    "below": operator.lt,
    "at_most": operator.le,
}

# The keys that may accompany each key that selects a form of condition.
_ALLOWED_KEYS = {
    "all": frozenset[str](),
    "any": frozenset[str](),
    "kind": frozenset({"metric", "metrics", "parameters"}),
    "equals": frozenset({"metric"}),
    "not_equals": frozenset({"metric"}),
    "between": frozenset({"metric", "percent_change_from"}),
    **dict.fromkeys(_COMPARISONS, frozenset({"metric", "percent_change_from", *_COMPARISONS})),
}


def _omit_if_unset() -> Any:
    return Field(default=None, exclude_if=lambda value: value is None)


class Condition(Data):
    """A test of observed metrics, in one of these forms.

    - Bounds on `metric`: `above` and `below` (strict), `at_least` and `at_most` (inclusive), one
      lower with one upper, or `between: [low, high]` (inclusive). With `percent_change_from`, the
      bounds apply to the change from that baseline, in percent.
    - `metric` with `equals` or `not_equals`, for a text or a number.
    - `all` or `any`: a list of conditions.
    - `kind`: the name of a `ConditionKind`, with `metric` or `metrics`, and its `parameters`.
    """

    metric: Text | None = _omit_if_unset()
    below: Number | None = _omit_if_unset()
    above: Number | None = _omit_if_unset()
    at_least: Number | None = _omit_if_unset()
    at_most: Number | None = _omit_if_unset()
    between: tuple[Number, Number] | None = _omit_if_unset()
    percent_change_from: Number | None = _omit_if_unset()
    equals: MetricValue | None = _omit_if_unset()
    not_equals: MetricValue | None = _omit_if_unset()
    all: list[Condition] | None = _omit_if_unset()
    any: list[Condition] | None = _omit_if_unset()
    kind: Text | None = _omit_if_unset()
    metrics: list[Text] | None = _omit_if_unset()
    parameters: dict[str, Any] | None = _omit_if_unset()

    @model_validator(mode="after")
    def _validate_form(self) -> Self:
        keys = {name for name, value in self if value is not None}
        selector = next((key for key in _ALLOWED_KEYS if key in keys), None)
        if selector is None:
            raise ValueError(f"a condition needs one of {', '.join(_ALLOWED_KEYS)}")
        if conflicting := keys - {selector} - _ALLOWED_KEYS[selector]:
            raise ValueError(f"`{selector}` cannot be combined with `{min(conflicting)}`")
        if selector in ("all", "any"):
            if not self.operands:
                raise ValueError(f"`{selector}` needs at least one condition")
        elif bool(self.metric) == bool(self.metrics):
            choices = "either `metric` or `metrics`" if self.kind else "a `metric`"
            raise ValueError(f"`{selector}` needs {choices}")
        if self.percent_change_from == 0:
            raise ValueError("`percent_change_from` cannot be 0")
        self._validate_bounds(keys)
        return self

    def _validate_bounds(self, keys: set[str]) -> None:
        for first, second in (("above", "at_least"), ("below", "at_most")):
            if first in keys and second in keys:
                raise ValueError(f"give `{first}` or `{second}`, not both")
        bounds = self.get_bounds()
        if len(bounds) == 2:
            midpoint = sum(map(Fraction, bounds.values())) / 2
            if not all(_COMPARISONS[name](midpoint, bound) for name, bound in bounds.items()):
                raise ValueError("no value lies between its bounds. For either bound, use `any`")

    @property
    def operands(self) -> list[Condition]:
        return self.all or self.any or []

    @property
    def metric_names(self) -> list[str]:
        """The metrics that it reads, those of its operands included."""
        if self.metric:
            return [self.metric]
        return self.metrics or [name for operand in self.operands for name in operand.metric_names]

    def get_bounds(self) -> dict[str, float]:
        """Return its bounds by the name of their comparison, with `between` as two of them."""
        if self.between:
            return {"at_least": self.between[0], "at_most": self.between[1]}
        return {name: bound for name in _COMPARISONS if (bound := getattr(self, name)) is not None}


Conditions = Annotated[list[Condition], ONE_OR_MORE]


@dataclass(frozen=True)
class ConditionKind:
    """A form of condition that an application adds with `judgment_chart(condition_kinds=…)`.

    Args:
        name: The value of `kind` in a condition.
        parameters: The model of the condition's `parameters`.
        evaluate: A pure function `(parameters, *values)` that returns whether the condition is
            true. `values` are the latest of the condition's `metrics`, in that order. It is not
            called until each has been observed.
    """

    name: str
    parameters: type[BaseModel] = field(repr=False)
    evaluate: Callable[..., object] = field(repr=False)


def iter_leaves(conditions: Iterable[Condition]) -> Iterator[Condition]:
    """Yield the conditions, with each `all` and `any` replaced by its operands, recursively."""
    for condition in conditions:
        if operands := condition.operands:
            yield from iter_leaves(operands)
        else:
            yield condition


def validate_kinds(conditions: Iterable[Condition], kinds: Mapping[str, ConditionKind]) -> None:
    """Raise `Refuse` if a condition's `kind` is not in `kinds`, or its parameters are invalid."""
    for condition in iter_leaves(conditions):
        if condition.kind:
            _parse_parameters(condition.kind, condition.parameters, kinds)


def _parse_parameters(
    kind_name: str, parameters: Mapping[str, Any] | None, kinds: Mapping[str, ConditionKind]
) -> Any:
    if kind_name not in kinds:
        suggestion = format_suggestion(kind_name, kinds)
        raise Refuse(f"kind: there is no condition kind {kind_name!r}. {suggestion}")
    try:
        return validate_payload(kinds[kind_name].parameters, parameters)
    except Refuse as refusal:
        raise Refuse(f"parameters of {kind_name}: {refusal.reason}") from None


def parse_number(value: float | str) -> float | None:
    """Return `value` as a finite number, or None for a text that is not one."""
    try:
        number = float(value)
    except ValueError:
        return None
    return number if isfinite(number) else None


def evaluate_condition(
    condition: Condition, metrics: Metrics, kinds: Mapping[str, ConditionKind]
) -> bool | None:
    """Return whether `condition` is true, or None if `metrics` lacks a usable value for that.

    Raises:
        Refuse: The condition's kind is not in `kinds`.
    """
    if operands := condition.operands:
        results = {evaluate_condition(operand, metrics, kinds) for operand in operands}
        deciding_result = condition.any is not None  # one true decides `any`, one false `all`
        if deciding_result in results:
            return deciding_result
        return None if None in results else not deciding_result
    names = condition.metric_names
    values = [metrics[name] for name in names if name in metrics]
    if len(values) < len(names):
        return None
    if condition.kind:
        parameters = _parse_parameters(condition.kind, condition.parameters, kinds)
        return bool(kinds[condition.kind].evaluate(parameters, *values))
    if condition.equals is not None:
        return _is_equal(values[0], condition.equals)
    if condition.not_equals is not None:
        return not _is_equal(values[0], condition.not_equals)
    return _is_within_bounds(values[0], condition)


def _is_equal(value: float | str, expected: float | str) -> bool:
    if isinstance(value, str) and isinstance(expected, str):
        return value == expected
    return parse_number(value) == parse_number(expected)


def _is_within_bounds(value: float | str, condition: Condition) -> bool | None:
    number = parse_number(value)
    if number is None:
        return None
    bounds = condition.get_bounds().items()
    if condition.percent_change_from is None:
        return all(_COMPARISONS[name](number, bound) for name, bound in bounds)
    # Exact decimal arithmetic: in floats, the change from 1.1 to 0.99 is not exactly -10%.
    baseline = Fraction(str(condition.percent_change_from))
    percent_change = (Fraction(str(number)) - baseline) * 100 / abs(baseline)
    return all(_COMPARISONS[name](percent_change, Fraction(str(bound))) for name, bound in bounds)
