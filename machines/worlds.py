"""Declares the bounded environments in which the checker explores a chart."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from .engine import BadInput, Effect, Entry, Event, Receipt, Snapshot, get_function_name, to_tuple

type Condition = Callable[[Moment], object]
type Input = Event | str | timedelta | Callable[[Moment], Iterable[Event]]
type Receipts = Sequence[Receipt] | Callable[[Moment, Effect], Iterable[Receipt]]

EVERY_RECEIPT = (Receipt.success(), Receipt.failure(), Receipt.unknown())
START_TIME = datetime(2027, 1, 1, tzinfo=UTC)  # the default start of a scenario's clock too

# For each list argument of World: the allowed item types, and their description in errors.
_ITEM_TYPES: dict[str, tuple[Any, str]] = {
    "setup": (Event, "Events"),
    "inputs": ((Event, str, timedelta, Callable), "Events, references, timedeltas or functions"),
    **dict.fromkeys(("promises", "goals"), (Callable, "functions")),
    **dict.fromkeys(("timers", "ignore", "ordered", "refusable", "spare"), (str, "names")),
}


@dataclass(slots=True)
class Moment:
    """The state of a world after one step, and what that step did.

    Attributes:
        objects: Every object after the step, by reference.
        before: Every object before the step, by reference.
        outbox: The effects that are not settled, by id.
        memory: What the world's `remember` function returned for the previous step.
        entries: The trail entries that the step wrote.
        emitted: The effects that the step emitted.
        delivered: The effects that the step passed to their handlers.
        receipts: The effects that got a receipt in the step, each with its outcome.
        now: The time after the step.
        timer_events: The world's `timers`.
    """

    objects: Mapping[str, Snapshot]
    before: Mapping[str, Snapshot]
    outbox: Mapping[str, Effect]
    memory: Any
    entries: list[Entry] = field(default_factory=list)
    emitted: list[Effect] = field(default_factory=list)
    delivered: list[Effect] = field(default_factory=list)
    receipts: list[tuple[Effect, str]] = field(default_factory=list)
    now: datetime = START_TIME
    timer_events: Sequence[str] | None = None

    def all(self, chart: str) -> list[Snapshot]:
        """Return the objects of the chart named `chart`."""
        prefix = f"{chart}/"
        return [snapshot for ref, snapshot in self.objects.items() if ref.startswith(prefix)]

    def changed(self, chart: str) -> list[tuple[Snapshot, Snapshot]]:
        """Return (before, after) for each object of `chart` whose state or data changed."""
        pairs = ((self.before.get(new.ref, new), new) for new in self.all(chart))
        return [
            (old, new)
            for old, new in pairs
            if old is not new and (old.state != new.state or old.data != new.data)
        ]

    @property
    def is_quiescent(self) -> bool:
        """Whether only an input or an operator can cause another step.

        No effect is due or being delivered, and none of the world's `timers` is running. UNKNOWN
        effects, and effects that are blocked behind them, may remain in `outbox`.
        """
        if any(effect.due for effect in self.outbox.values()):
            return False
        return not any(
            self.timer_events is None or timer.event in self.timer_events
            for snapshot in self.objects.values()
            for timer in snapshot.timers
        )


@dataclass(frozen=True, eq=False)
class World:
    """What the checker explores. A world starts with the object `<chart>/main`.

    Args:
        name: Identifies the world in reports and scenarios.
        data: Creation data for the first object. The default is the chart's `example`.
        setup: Events that are applied first, in order. One named `created` creates its object.
        inputs: What may then happen, in any order and any number of times. An `Event` without
            data stands for each of its examples, and its `ref` may be a chart's name, for each
            object of that chart. A bare reference or name stands for every external event, a
            `timedelta` advances the clock, and a function returns the events for a `Moment`. By
            default, every event is sent to every object.
        late: The effects whose delivery and receipt are separate steps, each with the receipts to
            try, or with a function of the `Moment` and the effect that returns them. Other effects
            succeed immediately. The default is every `EffectType` with events or a condition.
        timers: The events of the timers that the clock advances to. The remaining time of other
            timers does not distinguish states. The default is every timer.
        timer_races: Whether a step also stops 1 ms before a timer, so that a timer started later
            can fire after it.
        promises: Assertions that must hold after every step.
        goals: Conditions that must remain reachable from every state.
        remember: Returns the hashable `memory` of the next step. It starts as None.
        backlog: Inputs and timers are disabled while an object has more than this number of
            unsettled effects of one name.
        within: A state for which this returns false is not expanded.
        depth: The maximum number of steps after the setup.
        ignore: Data that does not distinguish states: a key at any depth, or a dotted path that
            starts with the name of a chart or an effect.
        distinguish: Returns the hashable part of the ignored data that does distinguish states.
        ordered: Events whose rules are intended to compete, so that declaration order decides.
        refusable: Events that are intended to be rejected when no rule applies.
        spare: Rules that need not fire in any world, each as `event` or `STATE: event`.
        tabulate: Describes the result of a step. The report lists it for each first step.

    Raises:
        BadInput: A list argument has an item of the wrong type.
    """

    name: str
    _: KW_ONLY
    data: Mapping[str, Any] | None = None
    setup: Sequence[Event] = ()
    inputs: Sequence[Input] | None = None
    late: Mapping[str, Receipts] | None = None
    timers: Sequence[str] | None = None
    timer_races: bool = True
    promises: Sequence[Condition] = ()
    goals: Sequence[Condition] = ()
    remember: Callable[[Moment], Hashable] | None = None
    backlog: int = 2
    within: Condition | None = None
    depth: int | None = None
    ignore: Sequence[str] = ()
    distinguish: Callable[[Moment], Hashable] | None = None
    ordered: Sequence[str] = ()
    refusable: Sequence[str] = ()
    spare: Sequence[str] = ()
    tabulate: Callable[[Moment], str] | None = None

    def __post_init__(self) -> None:
        for argument, (item_types, description) in _ITEM_TYPES.items():
            if (value := getattr(self, argument)) is not None:
                items = self._validate_items(argument, value, item_types, description)
                object.__setattr__(self, argument, items)
        late: Any = self.late
        if late is not None:
            if not isinstance(late, Mapping):
                late = dict.fromkeys(to_tuple(late), EVERY_RECEIPT)
            late = {
                name: receipts
                if callable(receipts)
                else self._validate_items(f"late[{name!r}]", receipts, Receipt, "Receipts")
                for name, receipts in late.items()
            }
            object.__setattr__(self, "late", late)

    def _validate_items(
        self, argument: str, value: object, item_types: Any, description: str
    ) -> tuple[Any, ...]:
        items = to_tuple(value)
        if not all(isinstance(item, item_types) for item in items):
            raise BadInput(
                f"`{argument}` of the world {self.name!r} must be a list of {description}."
            )
        return items

    @property
    def bounds(self) -> list[str]:
        """Descriptions of the arguments that restrict the exploration."""
        bounds = []
        if self.depth is not None:
            bounds.append(f"stopped at depth {self.depth}")
        if self.within:
            bounds.append(f"within {get_function_name(self.within)}")
        if self.timers is not None:
            bounds.append(f"timers {', '.join(self.timers)}" if self.timers else "no timers")
        if not self.timer_races:
            bounds.append("no timer races")
        if self.ignore:
            bounds.append(f"ignoring {', '.join(self.ignore)}")
        return bounds


def call_world_function(function: Callable[..., object], *arguments: object) -> Any:
    """Call a function that a `World` was given, and return its result, an iterator as a tuple.

    Raises:
        BadInput: `function` raised. That is an error in the world, not a finding about the chart.
    """
    try:
        result = function(*arguments)
        if type(result) is not bool and isinstance(result, Iterator):
            return tuple(result)
        return result
    except Exception as error:
        name = get_function_name(function)
        raise BadInput(
            f"the world's function {name} raised {type(error).__name__}: {error}"
        ) from error
