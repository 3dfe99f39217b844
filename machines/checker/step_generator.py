"""Lists the steps that are enabled in a state of a world.

Steps are scenario steps, so a path through a world is a scenario. At most one retry of an effect
is explored.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from functools import cache
from operator import itemgetter
from typing import Any

from msgspec.structs import replace
from pydantic import ValidationError

from ..durations import MAX_DURATION
from ..engine import (
    ACTORS,
    BadInput,
    Chart,
    Effect,
    Event,
    Receipt,
    Registry,
    Snapshot,
    format_suggestion,
    to_frozen_json,
)
from ..scenarios.steps import Step
from ..worlds import EVERY_RECEIPT, Moment, World, call_world_function
from .world_state import WorldState

RACE_OFFSET = timedelta(milliseconds=1)
MIN_RACE_DELAY = timedelta(seconds=1)


class StepGenerator:
    """Generates the steps of `world`, whose first object belongs to `chart`.

    Attributes:
        main_ref: The reference of the first object.
        has_timer_races: Whether to also advance the clock to just before the next timer.
        late_effects: The names of the effects whose delivery and receipt have been steps.
        input_targets: The objects that inputs were generated for, and their charts' names.
    """

    def __init__(self, chart: Chart[Any], world: World, registry: Registry) -> None:
        self._world, self._registry = world, registry
        self._creation_data = dict(chart.example if world.data is None else world.data)
        self.main_ref = f"{chart.name}/main"
        self.has_timer_races = False
        self.late_effects: dict[str, None] = dict.fromkeys(world.late or ())
        self.input_targets: set[str] = set()
        self._get_inputs_by_event = cache(self._group_inputs_by_event)
        self._get_step = cache(build_step)  # for steps without data
        self._enabled_inputs: dict[tuple[str, tuple[str, ...]], list[Step]] = {}
        self._creation_inputs = [
            self._build_event_step(item)
            for item in world.inputs or ()
            if isinstance(item, Event) and self._is_creation(item)
        ]

    def list_setup_steps(self) -> list[Step]:
        """Return the creation of the first object, followed by the world's `setup`."""
        steps = [build_step(create=self.main_ref, data=to_frozen_json(self._creation_data))]
        for event in self._world.setup:
            event_type = self._get_chart(event.ref).events.get(event.name)
            if event.data is None and event_type and event_type.examples:
                event = replace(event, data=event_type.examples[0])
            steps.append(self._build_event_step(event))
        return steps

    def list_steps(self, state: WorldState) -> Iterator[Step]:
        """Yield the enabled steps, except declared inputs that no active state has a rule for."""
        timers = state.list_timers(self._world.timers)
        next_due = timers[0][0].due if timers else None
        for effect in state.outbox.values():
            is_sendable = effect.status == "pending" or (
                effect.status == "unknown" and effect.attempts == 1
            )
            if is_sendable and effect.due and (next_due is None or effect.due < next_due):
                yield self._get_step(deliver=effect.id)
            if effect.status != "pending":
                yield from self._list_receipt_steps(state, effect)
        if self._exceeds_backlog(state):
            return
        for snapshot in state.objects.values():
            yield from self._list_object_inputs(snapshot)
        for item in self._world.inputs or ():
            if callable(item):
                events = call_world_function(item, self._build_moment(state))
                yield from self._build_event_steps(events)
            elif isinstance(item, timedelta) and (not next_due or state.now + item < next_due):
                yield self._get_step(advance=item)
        yield from (step for step in self._creation_inputs if step.create not in state.objects)
        if next_due and (delay := next_due - state.now) <= MAX_DURATION:
            yield self._get_step(advance=delay)
            if self.has_timer_races and delay >= MIN_RACE_DELAY:
                yield self._get_step(advance=delay - RACE_OFFSET)

    def list_actor_variants(self, step: Step) -> list[Step]:
        """Return `step` as sent by each other permitted actor, unless it names its actor."""
        senders: Sequence[str] = ()
        if step.create and not step.actor:
            senders = ACTORS
        elif step.send and not step.actor:
            senders = self._get_chart(step.to or self.main_ref).events[step.send].senders
        return [step.model_copy(update={"actor": actor}) for actor in senders[1:]]

    def is_late(self, state: WorldState, effect: Effect) -> bool:
        """Return whether the delivery and the receipt of `effect` are steps of their own."""
        if self._world.late is not None:
            return bool(self._world.late.get(effect.name))
        effect_type = state.get_effect_type(effect)
        is_invoked = effect.name in state.objects[effect.owner].chart.invoked_effects
        if effect_type.events or effect_type.condition or is_invoked:
            self.late_effects[effect.name] = None
            return True
        return False

    def _exceeds_backlog(self, state: WorldState) -> bool:
        if len(state.outbox) <= self._world.backlog:
            return False
        counts = Counter((effect.owner, effect.name) for effect in state.outbox.values())
        return max(counts.values()) > self._world.backlog

    def _build_moment(self, state: WorldState) -> Moment:
        moment = Moment(state.objects, state.objects, state.outbox, state.memory)
        moment.now, moment.timer_events = state.now, self._world.timers
        return moment

    def _list_receipt_steps(self, state: WorldState, effect: Effect) -> Iterator[Step]:
        late, effect_type = self._world.late, state.get_effect_type(effect)
        receipts = EVERY_RECEIPT if late is None else late.get(effect.name, ())
        if callable(receipts):
            receipts = call_world_function(receipts, self._build_moment(state), effect)
        for receipt in receipts:
            if not isinstance(receipt, Receipt):
                raise BadInput(
                    f"the function for the late effect {effect.name} must return Receipts, not "
                    f"{type(receipt).__name__}."
                )
            # Only a handler drops an effect, and the handler of an UNKNOWN one has returned.
            if effect.status == "unknown" and receipt.outcome in ("unknown", "dropped"):
                continue
            has_retry = effect.attempts == 1
            if receipt.outcome == "failure" and not receipt.final:
                yield self._build_receipt_step(effect, receipt, exhausted=True)
                # A retried failure changes nothing unless the chart has an event for it.
                if effect_type.on_retry and has_retry:
                    yield self._build_receipt_step(effect, receipt)
            elif receipt.outcome == "unknown" and effect_type.idempotent and not has_retry:
                yield self._build_receipt_step(effect, receipt, exhausted=True)
            else:
                yield self._build_receipt_step(effect, receipt)

    def _build_receipt_step(self, effect: Effect, receipt: Receipt, **flags: bool) -> Step:
        keys: dict[str, Any] = {"receipt": receipt.outcome, "effect": effect.id, **flags}
        keys |= {"final": receipt.final or None, "reason": receipt.reason or None}
        if receipt.data:
            return build_step(data=to_frozen_json(receipt.data), **keys)
        return self._get_step(**keys)

    def _list_object_inputs(self, snapshot: Snapshot) -> list[Step]:
        cache_key = snapshot.ref, snapshot.state.names
        if (steps := self._enabled_inputs.get(cache_key)) is None:
            inputs_by_event = self._get_inputs_by_event(snapshot.ref)
            inputs = [
                item for event in snapshot.state.handled for item in inputs_by_event.get(event, ())
            ]
            steps = [step for _, step in sorted(inputs, key=itemgetter(0))]
            self._enabled_inputs[cache_key] = steps
        return steps

    def _group_inputs_by_event(self, ref: str) -> dict[str, list[tuple[int, Step]]]:
        """Return (declaration index, step) for each constant input to `ref`, by event name."""
        chart = self._get_chart(ref)
        targets = (ref, chart.name)
        self.input_targets.update(targets)
        events: list[Event] = []
        for item in [ref] if self._world.inputs is None else self._world.inputs:
            if isinstance(item, str) and item in targets:
                events += [Event(ref, name) for name, kind in chart.events.items() if kind.senders]
            elif isinstance(item, Event) and item.ref in targets and not self._is_creation(item):
                events.append(replace(item, ref=ref))
        inputs_by_event: dict[str, list[tuple[int, Step]]] = {}
        for index, step in enumerate(self._build_event_steps(events)):
            inputs_by_event.setdefault(str(step.send), []).append((index, step))
        return inputs_by_event

    def _build_event_steps(self, events: Iterable[Event]) -> Iterator[Step]:
        """Yield a step for each event, or for each of its examples if it has no data."""
        for event in events:
            chart = self._get_chart(event.ref)
            if (event_type := chart.events.get(event.name)) is None:
                suggestion = format_suggestion(event.name, chart.events)
                raise BadInput(f"{chart.name} has no event {event.name!r}. {suggestion}")
            examples: Sequence[Any] = event_type.examples if event.data is None else ()
            for data in examples or [event.data]:
                yield self._build_event_step(replace(event, data=data))

    def _build_event_step(self, event: Event) -> Step:
        data = event.data
        keys: dict[str, Any]
        if self._is_creation(event):
            keys = {"create": event.ref}
            if data is None:
                data = self._get_chart(event.ref).example
        else:
            keys = {"send": event.name, "to": None if event.ref == self.main_ref else event.ref}
        return build_step(data=to_frozen_json(data), actor=event.actor, **keys)

    def _is_creation(self, event: Event) -> bool:
        return event.name == "created" and event.name not in self._get_chart(event.ref).events

    def _get_chart(self, ref: str) -> Chart[Any]:
        return self._registry[ref.partition("/")[0]]


def build_step(**keys: Any) -> Step:
    """Return the step that has `keys`.

    Raises:
        BadInput: `keys` do not form a step.
    """
    try:
        return Step(**keys)
    except ValidationError as error:
        details = "; ".join(item["msg"] for item in error.errors())
        raise BadInput(f"a world has an invalid step: {details}") from None
