"""The parts from which a chart is declared."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from enum import Enum
from typing import Any

from msgspec import Struct
from pydantic import BaseModel

from .actors import ACTORS
from .outcomes import Outcomes, Request, Update
from .values import Data, to_name, to_tuple

ALWAYS = "(always)"  # the event of a rule that fires as soon as its guards hold
DONE = "(done)"  # the event of a rule that fires when its source's children are final

type Name = str | Enum
type Guard = Callable[[Any, Any], object]  # of the object's data and a `Context`
type Action = Callable[[Any, Any], Outcomes]


def _normalize_fields(
    declaration: object, *, names: Sequence[str] = (), lists: Sequence[str] = ()
) -> None:
    """Replace Enum members by their names, and a single item by a tuple of one."""
    values = vars(declaration)
    values |= {name: to_name(values[name]) for name in names}
    values |= {name: tuple(map(to_name, to_tuple(values[name]))) for name in lists}


class ConstantAction:
    """An outcome that was given in place of an action, as in `actions=Raise("retry")`."""

    def __init__(self, outcome: Update | Request) -> None:
        self.outcome = outcome
        subject = to_name(getattr(outcome, "name", ""))
        self.__name__ = f"{type(outcome).__name__.lower()} {subject}".strip()

    def __call__(self, data: Any, event: Any) -> Outcomes:
        return self.outcome


def to_actions(actions: Any) -> tuple[Action, ...]:
    outcome_types = Update | Request.__value__
    return tuple(
        ConstantAction(action) if isinstance(action, outcome_types) else action
        for action in to_tuple(actions)
    )


@dataclass(frozen=True, init=False)
class Timer:
    """Sends `event` once its state has been active for `after`.

    `after` may be a function of the object's data that returns a delay, a time, or None.
    """

    event: str
    after: timedelta | Callable[[Any], timedelta | datetime | None]

    def __init__(
        self, event: Name, after: timedelta | Callable[[Any], timedelta | datetime | None]
    ) -> None:
        vars(self).update(event=to_name(event), after=after)


@dataclass(frozen=True)
class Invoke:
    """An effect that belongs to one activation of a state.

    It is emitted on entry, if `guard` holds, with the mapping that `data` returns. Its receipt
    sends `on_success` or `on_failure` to that activation only. On exit it is dropped or, if it may
    have started, the effect `on_cancel` is emitted. An `EffectType` of its name sets its retries.
    """

    name: str
    _: KW_ONLY
    data: Callable[[Any, Any], Mapping[str, Any] | BaseModel | None] | None = None
    guard: Guard | None = None
    on_success: Any = None
    on_failure: Any = None
    on_cancel: str | None = None

    def __post_init__(self) -> None:
        _normalize_fields(self, names=["name", "on_success", "on_failure", "on_cancel"])


@dataclass(frozen=True)
class History:
    """A rule's target: the child of `state` that was active when `state` was last exited.

    With `deep`, every descendant is restored. Before the first exit, `default` is entered, or
    else the initial child.
    """

    state: Name
    _: KW_ONLY
    deep: bool = False
    default: Name | Sequence[Name] = ()


@dataclass(frozen=True)
class State:
    """A state, which may hold child states (the first is initial) or parallel regions.

    `state[region]` names the innermost active state, or else the `headline` state around it.
    A `final` state at the top of the chart, or of one of the chart's own regions, ends the object:
    only that state's own rules without a target apply from then on.
    """

    name: Any  # text or an Enum member, which is replaced by its name
    children: Any = ()
    _: KW_ONLY
    regions: Sequence[Region] = ()
    initial: Any = None
    final: bool = False
    headline: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    timers: Sequence[Timer] = ()
    on_entry: Sequence[Action] = ()
    on_exit: Sequence[Action] = ()
    invoke: Invoke | None = None
    tags: Sequence[str] = ()
    meta: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        lists = ["children", "regions", "timers", "tags"]
        _normalize_fields(self, names=["name", "initial"], lists=lists)
        vars(self).update(on_entry=to_actions(self.on_entry), on_exit=to_actions(self.on_exit))


@dataclass(frozen=True)
class Region:
    """One of several sets of states that are active at the same time."""

    name: Any
    states: Any
    _: KW_ONLY
    initial: Any = None
    labels: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _normalize_fields(self, names=["name", "initial"], lists=["states"])


@dataclass(frozen=True, eq=False)
class Rule:
    """In `source`, on `event`, if every guard holds: go to `target` and run the actions.

    `source` is a state, a region, several of them, or "*" for the whole chart. `event` may be
    `ALWAYS` or `DONE`. `target` is a state, one state for each of several regions, or a `History`;
    without one, nothing is exited or entered. With `within`, everything inside that state is
    exited and entered anew.
    """

    source: Name | Sequence[Name]
    event: Name | Sequence[Name]
    target: Name | Sequence[Name] | History | None = None
    _: KW_ONLY
    guard: Guard | Sequence[Guard] = ()
    actions: Action | Update | Request | Sequence[Action | Update | Request] = ()
    within: Name | None = None


@dataclass(frozen=True)
class Unbound:
    """A guard that is known only by name, as in an imported machine. See `Chart.bind`."""

    name: str
    negated: bool = False
    doc: str | None = field(default=None, compare=False)

    @property
    def __name__(self) -> str:
        return f"not {self.name}" if self.negated else self.name

    def __call__(self, data: Any, event: Any) -> bool:
        raise LookupError(f"the guard {self.name} has not been supplied")

    def bound_to(self, function: Guard) -> Guard:
        """Return a guard that has this name and evaluates `function`."""

        def guard(data: Any, event: Any) -> bool:
            return evaluate_guard(function, data, event) != self.negated

        guard.__name__, guard.__doc__ = self.__name__, function.__doc__
        if self.negated and function.__doc__:
            guard.__doc__ = f"This must not be so: {function.__doc__.lstrip()}"
        return guard


@dataclass(frozen=True)
class EventType:
    """An event's payload and senders. An undeclared event takes any mapping from any actor.

    `payload` is a pydantic model, `dict` for any mapping, or None for no data. The first of
    `senders` is the default; with none, only a cascade, timer or receipt can produce the event.
    A `direct` event is never accepted from a cascade.
    """

    name: Any
    payload: type[BaseModel] | type[dict[str, Any]] | None = None
    _: KW_ONLY
    senders: Sequence[str] = ACTORS
    examples: Sequence[Mapping[str, Any]] = ()
    direct: bool = False

    def __post_init__(self) -> None:
        _normalize_fields(self, names=["name"], lists=["senders", "examples"])


@dataclass(frozen=True)
class EffectType:
    """How an effect is delivered, and which events report its outcome to its owner.

    Those events carry an `EffectResult`. A failure sends `on_retry`, or `on_failure` once no retry
    is left. `on_dropped` is sent when `condition`, a guard that gets the effect's data as the
    event's, is false at delivery. `success_matters`, a guard like it, limits `on_success`.

    While a `strict` effect is UNKNOWN, later ones of the same name and owner wait. An `idempotent`
    effect is safe to repeat, so UNKNOWN is retried and finally counts as a failure. An object's
    `ordered` effects are delivered in emission order, whatever their names.
    """

    name: str
    _: KW_ONLY
    on_success: Any = None
    on_failure: Any = None
    on_retry: Any = None
    on_unknown: Any = None
    on_dropped: Any = None
    condition: Guard | None = None
    success_matters: Guard | None = None
    strict: bool = False
    idempotent: bool = False
    ordered: bool = False
    retries: int = 5
    backoff: timedelta = timedelta(seconds=30)

    def __post_init__(self) -> None:
        events = ["on_success", "on_failure", "on_retry", "on_unknown", "on_dropped"]
        _normalize_fields(self, names=["name", *events])

    @property
    def events(self) -> list[str]:
        named = (self.on_success, self.on_failure, self.on_retry, self.on_unknown, self.on_dropped)
        return [event for event in named if event]


class EffectResult(Data):
    """The payload of the events that an `EffectType` or `Invoke` names.

    `data` is the effect's and `result` the receipt's. `final` is true for a failure that its
    receipt declared final, and for an UNKNOWN outcome that will not be retried.
    """

    effect: str
    name: str
    data: dict[str, Any]
    result: dict[str, Any] | None = None
    reason: str = ""
    final: bool = False


class Old(Struct):
    """What a chart's `upgrade` is given, and returns with `states` and `data` rewritten."""

    version: int
    states: list[str]
    data: dict[str, Any]
    erased: bool = False  # then only the chart's `kept` fields have their values
    revision: int = 1
    written_at: datetime | None = None  # the time of the object's last trail entry


def evaluate_guard(guard: Guard, data: Any, event: Any) -> bool:
    """Return the guard's result as a bool. Raises `TypeError` for an awaitable."""
    result = guard(data, event)
    if type(result) is bool:
        return result
    if isinstance(result, Awaitable):  # it would count as true
        name = get_function_name(guard)
        raise TypeError(f"the guard {name} is async. Do slow work in a handler.")
    return bool(result)


def get_function_name(function: object) -> str:
    """Return the name of a guard, action or invariant in diagrams and in the trail."""
    return str(getattr(function, "__name__", type(function).__name__))


def format_guard_failure(guard: object) -> str:
    """Return a rejection reason: the guard's name and the first paragraph of its docstring."""
    summary = " ".join((guard.__doc__ or "").split("\n\n")[0].split())
    ending = f": {summary}" if summary else "."
    return f"{get_function_name(guard)} does not hold{ending}"
