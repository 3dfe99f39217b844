"""Reads a `Machine` object into a `SourceMachine`. It only inspects attributes."""

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from functools import partial
from inspect import getattr_static
from typing import Any

from transitions.core import Event, listify
from transitions.extensions.nesting import FunctionWrapper
from transitions.extensions.states import Error, Volatile

from .automatic_triggers import name_automatic_triggers, remove_automatic_transitions
from .diagnostics import Diagnostics
from .source_model import (
    MACHINE_CALLBACKS,
    STATE_CALLBACKS,
    Callback,
    SourceCondition,
    SourceMachine,
    SourceState,
    SourceTransition,
)

# The methods through which a user's subclass can change the result of an event.
BEHAVIOUR_METHODS = frozenset(
    {"enter", "exit", "execute", "check", "trigger_event", "trigger_nested", "callback"}
    | {"_change_state", "_eval_conditions", "_process", "_trigger", "set_state", "callbacks"}
)


def read_machine(machine: Any, diagnostics: Diagnostics) -> SourceMachine:
    """Return the definition of `machine`, and report what cannot be read to `diagnostics`."""
    source = SourceMachine(queued=machine.has_queue, models=list(machine.models))
    # The library appends ": " to a name. A machine that is its own model may have replaced it.
    if (name := str(machine.name)).endswith(": "):
        source.name = name.removesuffix(": ")
    reader = MachineReader(machine, source, diagnostics)
    reader.read_scope(source.root, machine)
    source.root.on_final = reader.read_callbacks(machine.on_final)
    for kind in MACHINE_CALLBACKS:
        source.callbacks[kind] = reader.read_callbacks(getattr(machine, kind))
    source.initial_states = reader.resolve_initial(source.root, machine.initial)

    if machine.auto_transitions:
        states_by_path = source.root.index_descendants(reader.separator)
        source.automatic_triggers = _name_triggers_of(machine, states_by_path)
    triggers = {transition.trigger for transition in source.transitions}
    source.overridden_triggers = {
        trigger
        for model in machine.models
        for trigger in triggers | source.automatic_triggers.keys()
        if not isinstance(getattr_static(model, trigger, None), partial | FunctionWrapper | None)
    }
    return source


def unpack_partial(function: object) -> list[Any]:
    """Return a partial's function and arguments. A locked machine's method is an argument."""
    return [function.func, *function.args] if isinstance(function, partial) else []


def get_state_name(state: Any) -> str:
    """Return the name of a state given as text, as an Enum member or as a `State` object."""
    return str(state.name if isinstance(state, Enum) else getattr(state, "name", state))


def _name_triggers_of(machine: Any, states: Mapping[str, SourceState]) -> dict[str, SourceState]:
    is_hierarchical = hasattr(machine, "scoped")
    return name_automatic_triggers(states, "state" if is_hierarchical else machine.model_attribute)


def _flatten_states(states: Any) -> Iterator[Any]:
    """Yield the leaves of a state value, which is a nested list in nested parallel states."""
    for item in listify(states):
        if isinstance(item, list | tuple):
            yield from _flatten_states(item)
        else:
            yield item


class MachineReader:
    """Adds the states and transitions of a machine, or of a state object, to a `SourceMachine`."""

    def __init__(self, machine: Any, source: SourceMachine, diagnostics: Diagnostics) -> None:
        self.machine, self.source, self.diagnostics = machine, source, diagnostics
        self.separator = getattr(getattr(machine, "state_cls", machine), "separator", "_")
        self._inspected_classes: set[type] = set()
        self._report_overrides(machine)

    def read_scope(self, scope: SourceState, container: Any) -> None:
        """Read the children and transitions of `container`, a machine or state, into `scope`."""
        for name, library_state in getattr(container, "states", {}).items():
            self.read_state(scope.add_child(get_state_name(name)), library_state)
        events = getattr(container, "events", {})
        if not events:
            return
        states_by_path = scope.index_descendants(self.separator)
        triggers_by_owner: dict[int, dict[str, SourceState]] = {}
        automatic_triggers: dict[str, SourceState] = {}
        transitions: list[SourceTransition] = []
        for trigger, event in events.items():
            self._report_overrides(event)
            # An event of a nested machine keeps that machine as its owner.
            owner = event.machine
            is_generated_here = owner is not self.machine or container is self.machine
            if owner.auto_transitions and is_generated_here:
                if id(owner) not in triggers_by_owner:
                    triggers_by_owner[id(owner)] = _name_triggers_of(owner, states_by_path)
                if dest := triggers_by_owner[id(owner)].get(trigger):
                    automatic_triggers[trigger] = dest
                elif self._is_remapped_automatic_event(event, states_by_path):
                    continue
            for group in event.transitions.values():
                for library_transition in group:
                    transitions += self._read_transition(
                        str(trigger), scope, states_by_path, library_transition
                    )
        self.source.transitions += remove_automatic_transitions(
            transitions, automatic_triggers, self.diagnostics
        )

    def _is_remapped_automatic_event(self, event: Any, valid_paths: Mapping[str, Any]) -> bool:
        """Return whether `event` is a nested machine's `to_<state>` for a state `remap` removed."""
        dests = {item.dest for group in event.transitions.values() for item in group}
        return event.machine is not self.machine and all(
            event.name == f"to_{dest}" and dest not in valid_paths for dest in dests
        )

    def read_state(self, state: SourceState, library_state: Any) -> None:
        """Copy the settings, children and transitions of `library_state` into `state`."""
        self._report_overrides(library_state)
        self.read_scope(state, library_state)
        state.initial = self.resolve_initial(state, getattr(library_state, "initial", None))
        state.final = bool(library_state.final)
        state.timeout = getattr(library_state, "timeout", 0) or 0
        state.has_retries = bool(getattr(library_state, "retries", 0))
        state.label = str(getattr(library_state, "label", None) or "")
        state.tags = [get_state_name(tag) for tag in listify(getattr(library_state, "tags", None))]
        for kind in STATE_CALLBACKS:
            setattr(state, kind, self.read_callbacks(getattr(library_state, kind, None)))
        if isinstance(library_state, Volatile):
            message = "volatile objects are not created. Keep such values in the object's data."
            self.diagnostics.add_warning(state, message)
        if isinstance(library_state, Error):
            message = "entering one that has no outgoing transition raises no MachineError."
            self.diagnostics.add_warning("Error states", message)

    def resolve_initial(self, scope: SourceState, initial: Any) -> list[SourceState]:
        """Return the states inside `scope` that the library's `initial` value names."""
        if initial is False or initial == "":
            return []
        states_by_path = scope.children if scope.parent else scope.index_descendants(self.separator)
        states = []
        for name in map(get_state_name, _flatten_states(initial)):
            if name in states_by_path:
                states.append(states_by_path[name])
            else:
                self.diagnostics.add_error(scope, f"its initial state {name!r} is not in it.")
        return states

    def _read_transition(
        self,
        trigger: str,
        scope: SourceState,
        states_by_path: Mapping[str, SourceState],
        library_transition: Any,
    ) -> Iterator[SourceTransition]:
        """Yield the transition, or nothing after reporting why it cannot be read."""
        source_path = str(library_transition.source)
        dest_path = str(library_transition.dest or "")
        location = f"{trigger} from {source_path}" + (f" in {scope}" if scope.parent else "")
        if not trigger:
            self.diagnostics.add_error(f"the transition{location}", "its trigger needs a name.")
            return
        if source_path not in states_by_path:
            message = "there is no such state, so the original never fires this."
            self.diagnostics.add_warning(location, message)
            return
        if dest_path and dest_path not in states_by_path:
            self.diagnostics.add_unknown_state_error(
                location, dest_path, states_by_path, scope.parent and scope
            )
            return
        for part in (library_transition, *library_transition.conditions):
            self._report_overrides(part)
        if getattr(library_transition, "label", None):
            self.diagnostics.add_warning(trigger, "a transition's label is left out.")
        yield SourceTransition(
            trigger,
            scope,
            source=states_by_path[source_path],
            dest=states_by_path.get(dest_path),
            conditions=[
                SourceCondition(self._normalize_callback(item.func), not item.target, item)
                for item in library_transition.conditions
            ],
            prepare=self.read_callbacks(library_transition.prepare),
            before=self.read_callbacks(library_transition.before),
            after=self.read_callbacks(library_transition.after),
        )

    def read_callbacks(self, callbacks: Iterable[Callback] | None) -> list[Callback]:
        return [self._normalize_callback(callback) for callback in listify(callbacks)]

    def _normalize_callback(self, callback: Callback) -> Callback:
        """Return the name of a model's method or trigger, or else `callback` itself."""
        models = getattr(self.machine, "models", ())
        if any(getattr(callback, "__self__", None) is model for model in models):
            return getattr(callback, "__name__", callback)
        parts = unpack_partial(callback)
        for part in parts:
            owner = getattr(part, "__self__", None)
            if isinstance(owner, Event) and owner.machine is self.machine:
                return owner.name
            if owner is self.machine and part.__name__ in ("trigger_event", "_get_trigger"):
                return next((name for name in parts if isinstance(name, str)), callback)
        return callback

    def _report_overrides(self, library_object: object) -> None:
        """Warn about each behaviour method that a user's subclass overrides."""
        if type(library_object) in self._inspected_classes:
            return
        self._inspected_classes.add(type(library_object))
        for cls in type(library_object).__mro__:
            if cls.__module__.partition(".")[0] != "transitions":
                for method in sorted(BEHAVIOUR_METHODS.intersection(vars(cls))):
                    message = "code that overrides the library's is not run."
                    self.diagnostics.add_warning(f"{cls.__name__}.{method}", message)
