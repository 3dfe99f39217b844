"""Builds the chart of a machine that keeps running in `transitions`, with its events recorded.

The chart has the machine's states and transitions and none of its callbacks. Its guards read the
conditions' results from the event's payload, so the trail replays without the application.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..engine import Chart, Context, DefinitionError, EventType, Old, Refuse, Rule, State, to_tuple
from .callbacks import CallbackRegistry
from .diagnostics import Diagnostics
from .machine_reader import read_machine
from .source_model import (
    STATE_CALLBACKS,
    SourceCondition,
    SourceMachine,
    SourceState,
    SourceTransition,
)
from .translator import Translator

# The event of a state change outside the declared transitions. Its payload has `state`.
STATE_ASSIGNED = "state_assigned"
# The event of an exception after a trigger's verdict. Its payload has `trigger` and `exception`.
CALLBACK_FAILED = "callback_failed"
ROW_DELETED = "row_deleted"
DELETED_STATE = "(deleted)"
RESERVED_EVENTS = (STATE_ASSIGNED, CALLBACK_FAILED, ROW_DELETED)


@dataclass(frozen=True)
class RecordingChart:
    """A chart, and the id of its leaf state for each state name that a model can have."""

    chart: Chart[Any]
    leaf_ids: Mapping[str, str]


class RecordedCondition:
    """A guard that holds if the payload lists its label under `passed`."""

    def __init__(self, label: str, docstring: str | None) -> None:
        self.__name__, self.__doc__ = label, docstring

    def __call__(self, data: Any, event: Context[Any]) -> bool:
        if self.__name__ in event.data.get("passed", ()):
            return True
        if self.__name__ not in event.data.get("failed", ()):
            require_recorded_call(data, event)
        return False


class AssignedState:
    """A guard that holds if the payload's `state` is `leaf_id`."""

    def __init__(self, leaf_id: str) -> None:
        self.leaf_id, self.__name__, self.__doc__ = leaf_id, f"is {leaf_id}", None

    def __call__(self, data: Any, event: Context[Any]) -> bool:
        return bool(event.data.get("state") == self.leaf_id)


def is_recorded_call(data: Any, event: Context[Any]) -> bool:
    """Only the attached model sends this event."""
    return "passed" in event.data


def require_recorded_call(data: Any, event: Context[Any]) -> None:
    """Reject an event that the model did not run, or ran without taking a transition."""
    if not is_recorded_call(data, event):
        reason = "its state is kept in a database row. Call the trigger on that row instead."
        raise Refuse(reason, "not_permitted")
    if error := event.data.get("error"):
        raise Refuse(f"a condition or callback raised {error}.", "guard_failed")
    if event.data.get("ignored"):
        raise Refuse("the machine took no transition.", "guard_failed")


def label_conditions(machine: Any) -> list[tuple[Any, str]]:
    """Return each `Condition` object of `machine`, with the label that records its result."""
    source = read_machine(machine, Diagnostics())
    _replace_conditions_with_labels(source)
    conditions = [item for transition in source.transitions for item in transition.conditions]
    return [(condition.library_object, condition.function) for condition in conditions]


def _replace_conditions_with_labels(source: SourceMachine) -> dict[str, str | None]:
    """Give distinct labels to conditions that one event can evaluate. Return their docstrings."""
    registry = CallbackRegistry(source)
    docstrings: dict[str, str | None] = {}
    labelled_sources: dict[tuple[str, str], list[SourceState]] = {}
    for transition in source.transitions:
        guards = registry.build_guards(transition)
        state, labelled_conditions = transition.source, []
        for condition, guard in zip(transition.conditions, guards, strict=True):
            earlier_sources = labelled_sources.setdefault((transition.trigger, guard.__name__), [])
            is_repeated = any(
                other.contains_state(state) or state.contains_state(other)
                for other in earlier_sources
            )
            earlier_sources.append(state)
            label = f"{guard.__name__} ({len(earlier_sources)})" if is_repeated else guard.__name__
            docstrings[label] = None if condition.negated else guard.doc
            labelled_conditions.append(SourceCondition(label, False, condition.library_object))
        transition.conditions = labelled_conditions
    return docstrings


def build_recording_chart(
    machine: Any,
    model_class: type,
    name: str,
    version: int = 1,
    upgrade: Callable[[Old], Old] | None = None,
) -> RecordingChart:
    """Return the chart that records the events of `machine` for instances of `model_class`.

    Raises:
        DefinitionError: The machine is invalid or has parallel states.
    """
    diagnostics = Diagnostics()  # Its warnings concern callbacks, which the library still runs.
    source = read_machine(machine, diagnostics)
    source.models = [model_class]  # It supplies the conditions' docstrings.
    docstrings = _replace_conditions_with_labels(source)
    _remove_library_behaviour(source, diagnostics)
    for trigger in {transition.trigger for transition in source.transitions} & {*RESERVED_EVENTS}:
        diagnostics.add_error(trigger, "this event name is reserved. Rename the trigger.")
    states = list(source.root.iter_descendants())
    # Being a dest gives a parent without `initial` the child that represents the parent itself.
    source.transitions += [
        SourceTransition(STATE_ASSIGNED, source.root, states[0], state) for state in states
    ]
    translator = Translator(source, name, diagnostics)

    rules = [
        replace(
            rule,
            guard=[RecordedCondition(g.name, docstrings[g.name]) for g in to_tuple(rule.guard)],
            actions=require_recorded_call,
        )
        for rule in translator.iter_rules()
        if rule.event != STATE_ASSIGNED
    ]
    structure = Chart(name, translator.states)
    states_by_name = source.root.index_descendants(getattr(machine.state_cls, "separator", "_"))
    leaf_ids = {
        state_name: _find_default_leaf(structure, translator.paths[state])
        for state_name, state in states_by_name.items()
    }
    rules += [
        Rule("*", STATE_ASSIGNED, leaf, guard=AssignedState(leaf), actions=require_recorded_call)
        for leaf in dict.fromkeys(leaf_ids.values())
    ]
    rules += [
        Rule("*", CALLBACK_FAILED, guard=is_recorded_call),
        Rule("*", ROW_DELETED, DELETED_STATE, guard=is_recorded_call),
    ]
    chart = Chart(
        name,
        [*translator.states, State(DELETED_STATE, final=True)],
        rules,
        initial=translator.initial_paths,
        events=_declare_events(rules),
        version=version,
        upgrade=upgrade,
    )
    return RecordingChart(chart, leaf_ids)


def build_machine_chart(machine: Any, model_class: type, name: str) -> Chart[Any]:
    """Return `machine` as it is imported, without the recording chart's rules and guards.

    If the importer refuses its callbacks, which only the library has to run, they are left out.
    """
    diagnostics = Diagnostics()
    source = read_machine(machine, diagnostics)
    source.models = source.models or [model_class]
    try:
        return Translator(source, name, diagnostics).build_chart()
    except DefinitionError:
        diagnostics = Diagnostics()
        source = read_machine(machine, diagnostics)
        _remove_library_behaviour(source, diagnostics)
        return Translator(source, name, diagnostics).build_chart()


def _remove_library_behaviour(source: SourceMachine, diagnostics: Diagnostics) -> None:
    """Remove the callbacks and state features, all of which the library itself runs."""
    source.callbacks = {kind: [] for kind in source.callbacks}
    for transition in source.transitions:
        transition.prepare, transition.before, transition.after = [], [], []
    if len(source.initial_states) > 1:
        source.root.initial = source.initial_states
    for state in source.root.iter_subtree():
        if state.is_parallel:
            diagnostics.add_error(state, "it is parallel, and a status column holds one state.")
        # The library lets a model leave a final state, by an automatic trigger or by assignment.
        state.final = state.has_retries = False
        for kind in STATE_CALLBACKS:
            setattr(state, kind, [])


def _find_default_leaf(chart: Chart[Any], path: str) -> str:
    node = chart.node(path)
    while node.initial:
        node = node.initial
    return node.id


def _declare_events(rules: list[Rule]) -> list[EventType]:
    """Declare an example payload for each rule, with which the checker can fire it."""
    examples: dict[str, list[dict[str, Any]]] = {}
    for rule in rules:
        example: dict[str, Any] = {"passed": [guard.__name__ for guard in to_tuple(rule.guard)]}
        if rule.event == STATE_ASSIGNED:
            example = {"passed": [], "state": rule.target}
        if example not in examples.setdefault(str(rule.event), []):
            examples[str(rule.event)].append(example)
    return [EventType(event, dict, examples=payloads) for event, payloads in examples.items()]
