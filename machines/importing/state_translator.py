"""Builds a chart's states and regions from the states of a source machine."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

from ..engine import Action, Region, Rule, State, Timer
from .callbacks import TIMEOUTS_ENABLED_KEY, CallbackAction, CallbackRegistry, enable_timeouts
from .diagnostics import Diagnostics
from .final_callbacks import (
    CompletionAction,
    RaiseCompletionCheck,
    is_final_leaf,
    split_final_scopes,
)
from .source_model import SourceMachine, SourceState

# Diagrams draw no initial marker for a state with this `meta`.
IMPLICIT_INITIAL = frozendict(implicit_initial=True)


class StateTranslator:
    """Translates the state tree.

    Attributes:
        paths: The dotted path in the chart of each translated state.
        initially_active: The states that are active when an object is created.
        timeout_events: The generated event of each state whose timeout has a rule of its own.
        completion_events: The generated event of each final state inside a parallel state.
    """

    def __init__(
        self, source: SourceMachine, registry: CallbackRegistry, diagnostics: Diagnostics
    ) -> None:
        self.source, self.registry, self.diagnostics = source, registry, diagnostics
        self.paths: dict[SourceState, str] = {}
        self.timeout_events: dict[SourceState, str] = {}
        self.completion_events: dict[SourceState, str] = {}
        self._triggers = {transition.trigger for transition in source.transitions}
        self._sources = {transition.source for transition in source.transitions}
        self._dests = {transition.dest for transition in source.transitions}

        # The library uses a list of initial states as is, without entering their children.
        is_list = len(source.initial_states) > 1
        self._listed_parents = {s for s in source.initial_states if is_list and s.children}
        self.initially_active: set[SourceState] = set()
        for state in source.initial_states:
            self.initially_active.update(state.path_from_root)
            if not is_list:
                self.initially_active.update(state.iter_default_entry())
        for state in self._listed_parents:
            if state.is_parallel:
                message = (
                    "`initial` lists it, so the library enters none of its regions. List them."
                )
                diagnostics.add_error(state, message)

    def get_initial_paths(self) -> list[str]:
        return [
            f"{self.paths[state]}.{_name_self_state(state)}"
            if state in self._listed_parents
            else self.paths[state]
            for state in self.source.initial_states
        ]

    def build_state(self, state: SourceState, prefix: str = "") -> State:
        """Return the chart's state for `state`, whose parent has the dotted path `prefix`."""
        path = self.paths[state] = prefix + state.name
        regions = self.build_regions(state, f"{path}.") if state.is_parallel else []
        children = [] if regions else self._build_children(state)
        on_entry: list[Action] = [*self.build_entry_actions(state)]
        on_entry += self._build_final_actions(state)
        timers = []
        if state.timeout > 0 and state.on_timeout:
            delay = timedelta(seconds=state.timeout)
            if state in self.initially_active:
                on_entry.append(enable_timeouts)
                timers.append(Timer(self._name_timeout_event(state), _delay_once_enabled(delay)))
            else:
                timers.append(Timer(self._name_timeout_event(state), delay))
        elif state.on_timeout:
            message = "`on_timeout` never runs without a `timeout` above 0."
            self.diagnostics.add_warning(state, message)
        return State(
            state.name,
            children,
            regions=regions,
            initial=None if regions else _get_initial_name(state),
            final=self._is_final(state),
            labels=_build_labels(state),
            tags=state.tags,
            timers=timers,
            on_entry=on_entry,
            on_exit=self.build_exit_actions(state),
        )

    def build_entry_actions(self, state: SourceState) -> list[CallbackAction]:
        return self.registry.build_actions(state.on_enter, f"on_enter_{state.name}")

    def build_exit_actions(self, state: SourceState) -> list[CallbackAction]:
        return self.registry.build_actions(state.on_exit, f"on_exit_{state.name}")

    def _build_children(self, state: SourceState) -> list[State]:
        prefix = f"{self.paths[state]}."
        children = [self.build_state(child, prefix) for child in state.children.values()]
        if not children:
            return []
        is_default_child = state.parent is not None and state in state.parent.initial
        is_entered = is_default_child or state in self._dests or state in self.source.initial_states
        # The library can stay in a parent with no active child. A chart needs a child for that.
        if state in self._listed_parents or (is_entered and not state.initial):
            children.insert(0, State(_name_self_state(state)))
        elif not state.initial:
            children[0] = mark_implicit_initial(children[0])
        return children

    def build_regions(self, parallel: SourceState, prefix: str = "") -> list[Region]:
        """Return the regions of `parallel`. Children with behaviour get wrapper regions."""
        regions = []
        needs_wrappers = not all(map(self._is_plain_container, parallel.initial))
        for child in parallel.initial:
            if needs_wrappers:
                name = f"{child.name} region"
                regions.append(Region(name, [self.build_state(child, f"{prefix}{name}.")]))
                continue
            self.paths[child] = prefix + child.name
            states, initial = self._build_children(child), _get_initial_name(child)
            regions.append(Region(child.name, states, initial=initial, labels=_build_labels(child)))
        return regions

    def _is_plain_container(self, state: SourceState) -> bool:
        """Return whether a `Region`, which has only a name and states, can represent `state`."""
        has_behaviour = state.on_enter or state.on_exit or state.on_timeout or state.final
        needs_state = has_behaviour or state.tags or state.is_parallel or state in self._dests
        return bool(state.children) and not needs_state

    def _is_final(self, state: SourceState) -> bool:
        """A chart's final state has no outgoing rule, and at the top level it ends the object."""
        if not state.final:
            return False
        ends_other_regions = self.source.root.is_parallel and state.depth <= 2
        if state.children or state.on_timeout or state in self._sources or ends_other_regions:
            message = "it is not marked final, since events still apply in it."
            self.diagnostics.add_warning(state, message)
            return False
        return True

    def _build_final_actions(self, state: SourceState) -> list[Action]:
        unconditional_scopes, conditional_scopes = split_final_scopes(state)
        actions: list[Action] = []
        for scope in unconditional_scopes:
            actions += self.registry.build_actions(scope.on_final, "on_final")
        if any(scope.on_final for scope in conditional_scopes):
            self.completion_events[state] = self._generate_event_name(f"{state}_reached")
            actions.append(RaiseCompletionCheck(self.completion_events[state]))
        return actions

    def _name_timeout_event(self, state: SourceState) -> str:
        """Return the trigger that the timeout fires, if it does nothing else, or a new event."""
        first_callback, *other_callbacks = state.on_timeout
        if self.registry.is_trigger(first_callback) and not other_callbacks and not state.children:
            return str(first_callback)
        self._build_timeout_actions(state)  # Lambda names are numbered in order of first use.
        self.timeout_events[state] = self._generate_event_name(f"{state}_timed_out")
        return self.timeout_events[state]

    def _build_timeout_actions(self, state: SourceState) -> list[CallbackAction]:
        return self.registry.build_actions(state.on_timeout, f"on_timeout_{state.name}")

    def _generate_event_name(self, name: str) -> str:
        while name in self._triggers:
            name += "_"
        return name

    def build_generated_rules(self) -> list[Rule]:
        """Return the rules of the timeout and completion events. Call it after `build_state`."""
        rules = [
            Rule(self.paths[state], event, actions=self._build_timeout_actions(state))
            for state, event in self.timeout_events.items()
        ]
        final_paths = frozenset(path for state, path in self.paths.items() if is_final_leaf(state))
        for state, event in self.completion_events.items():
            _, conditional_scopes = split_final_scopes(state)
            actions = [
                CompletionAction(action, self.paths.get(scope, ""), final_paths, self.paths[state])
                for scope in conditional_scopes
                for action in self.registry.build_actions(scope.on_final, "on_final")
            ]
            rules.append(Rule(self.paths[state], event, actions=actions))
        return rules


def mark_implicit_initial(state: State) -> State:
    """Return `state`, marked as the default only because it is declared first."""
    return replace(state, meta=dict(IMPLICIT_INITIAL))


def _delay_once_enabled(delay: timedelta) -> Callable[[Mapping[str, Any]], timedelta | None]:
    def get_delay(data: Mapping[str, Any]) -> timedelta | None:
        return delay if data.get(TIMEOUTS_ENABLED_KEY) else None

    get_delay.__name__ = f"{delay.total_seconds():g}s on return"
    return get_delay


def _name_self_state(state: SourceState) -> str:
    return f"{state.name} (itself)"


def _get_initial_name(state: SourceState) -> str | None:
    return state.initial[0].name if state.initial else None


def _build_labels(state: SourceState) -> dict[str, str]:
    return dict.fromkeys(("en", "zh"), state.label) if state.label else {}
