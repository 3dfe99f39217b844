"""Builds the chart that behaves as a `transitions` machine does."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..engine import Action, Chart, EffectType, EventType, Restart, Rule
from .callbacks import CallbackAction, CallbackRegistry, enable_timeouts
from .diagnostics import Diagnostics
from .initial_states import normalize_initial_states
from .source_model import SourceMachine, SourceState, SourceTransition
from .state_translator import StateTranslator, mark_implicit_initial
from .unsupported_features import report_unsupported_features

type TransitionsBySource = dict[SourceState, list[SourceTransition]]


class Translator:
    """Translates one source machine, which it normalizes in place.

    Raises:
        DefinitionError: `diagnostics` has errors, or the machine has an unsupported feature.
    """

    def __init__(self, source: SourceMachine, name: str, diagnostics: Diagnostics) -> None:
        diagnostics.raise_errors(name)
        self.source, self.name, self.diagnostics = source, name, diagnostics
        self.root = source.root
        self.registry = CallbackRegistry(source)
        has_declared_initial = bool(source.initial_states)
        normalize_initial_states(source, diagnostics)
        self._internal_events = self._restore_fired_automatic_triggers()
        report_unsupported_features(source, self.registry, diagnostics)
        self.state_translator = StateTranslator(source, self.registry, diagnostics)
        diagnostics.raise_errors(name)

        self._report_omissions()
        self.paths = self.state_translator.paths
        self.regions, self.states = [], []
        if self.root.is_parallel:
            self.regions = self.state_translator.build_regions(self.root)
        else:
            self.states = list(map(self.state_translator.build_state, self.root.children.values()))
        if self.states and not has_declared_initial:
            self.states[0] = mark_implicit_initial(self.states[0])
        self.initial_paths = self.state_translator.get_initial_paths()

    def build_chart(self) -> Chart[Any]:
        """Return the chart. Its conditions are `Unbound` guards and its callbacks are effects."""
        rules = [*self.iter_rules(), *self.state_translator.build_generated_rules()]
        triggers = dict.fromkeys(transition.trigger for transition in self.source.transitions)
        internal_events = {
            *self._internal_events,
            *self.state_translator.completion_events.values(),
        }
        events = [
            EventType(name, dict, senders=()) if name in internal_events else EventType(name, dict)
            for name in [*triggers, *self.state_translator.completion_events.values()]
        ]
        return Chart(
            self.name,
            self.states,
            rules,
            regions=self.regions,
            initial=self.initial_paths,
            events=events,
            effects=[EffectType(name, ordered=True) for name in self.registry.effect_names],
        )

    def _restore_fired_automatic_triggers(self) -> set[str]:
        """Add the `to_*` transitions that callbacks fire. Return the triggers that are new."""
        source = self.source
        fired_triggers = dict.fromkeys(filter(self.registry.is_trigger, source.iter_callbacks()))
        restored_triggers = [name for name in fired_triggers if name in source.automatic_triggers]
        declared_triggers = {transition.trigger for transition in source.transitions}
        source.transitions[:0] = [
            SourceTransition(name, self.root, top_state, source.automatic_triggers[name])
            for name in restored_triggers
            for top_state in self.root.children.values()
        ]
        return set(restored_triggers) - declared_triggers

    def _report_omissions(self) -> None:
        source, add_warning = self.source, self.diagnostics.add_warning
        assign_name = self.registry.assign_name
        if source.automatic_triggers and not source.transitions:
            add_warning("to_*", "automatic triggers are left out, and the machine has no others.")
        for callback in (*source.callbacks["prepare_event"], *source.callbacks["finalize_event"]):
            message = "it is an effect of each rule that fires, and of no rejected event."
            add_warning(assign_name(callback, "on_event"), message)
        for transition in source.transitions:
            for callback in transition.prepare if transition.conditions else ():
                message = "it is an effect of the rule that fires, so it no longer precedes guards."
                add_warning(assign_name(callback, f"prepare_{transition.trigger}"), message)
        for callback in source.callbacks["on_exception"]:
            message = "`on_exception` is left out. A failure is recorded in the trail."
            add_warning(assign_name(callback, "on_exception"), message)

    def iter_rules(self) -> Iterator[Rule]:
        """Yield the rules of the machine's transitions, trigger by trigger."""
        by_trigger: dict[str, TransitionsBySource] = {}
        for transition in self.source.transitions:
            by_source = by_trigger.setdefault(transition.trigger, {})
            by_source.setdefault(transition.source, []).append(transition)
        for by_source in by_trigger.values():
            rules_by_source = {
                state: [
                    self._build_rule(item, state) for item in _sort_by_priority(state, by_source)
                ]
                for state in by_source
            }
            wildcard_rules = self._extract_wildcard_rules(rules_by_source)
            for rules in rules_by_source.values():
                yield from rules
            yield from wildcard_rules

    def _extract_wildcard_rules(self, rules_by_source: dict[SourceState, list[Rule]]) -> list[Rule]:
        """Remove the trailing rules that all top-level states share, and return them from "*"."""
        top_states = self.root.children.values()
        if self.root.is_parallel or not 2 < len(top_states) <= len(rules_by_source):
            return []
        rule_lists = [rules_by_source.get(state, []) for state in top_states]
        wildcard_rules: list[Rule] = []
        while all(rule_lists):
            last_rules = [rules[-1] for rules in rule_lists]
            if len({(rule.target, rule.guard, rule.actions) for rule in last_rules}) > 1:
                break
            for rules in rule_lists:
                rules.pop()
            wildcard_rules.insert(0, replace(last_rules[0], source="*"))
        return wildcard_rules

    def _build_rule(self, transition: SourceTransition, source_state: SourceState) -> Rule:
        shared, trigger = self.source.callbacks, transition.trigger
        actions = self._build_reentry_exit_actions(transition)
        for callbacks, lambda_name in (
            (shared["prepare_event"], "on_event"),
            (transition.prepare, f"prepare_{trigger}"),
            (shared["before_state_change"], "before_state_change"),
            (transition.before, f"before_{trigger}"),
            (transition.after, f"after_{trigger}"),
            (shared["after_state_change"], "after_state_change"),
            (shared["finalize_event"], "on_event"),
        ):
            actions += self.registry.build_actions(callbacks, lambda_name)
        actions += self._build_reentry_actions(transition)
        return Rule(
            self.paths[source_state],
            trigger,
            self.paths[transition.dest] if transition.dest else None,
            guard=self.registry.build_guards(transition),
            actions=tuple(actions),
        )

    def _build_reentry_exit_actions(self, transition: SourceTransition) -> list[Action]:
        """Return the exit actions of the ancestors that only the library exits and re-enters."""
        return [
            replace(action, required_state=self.paths[state])
            for state in reversed(transition.reentered_ancestors)
            for action in self.state_translator.build_exit_actions(state)
        ]

    def _build_reentry_actions(self, transition: SourceTransition) -> list[Action]:
        """Return the entry actions and timer restarts of those ancestors."""
        actions: list[Action] = []
        for state in transition.reentered_ancestors:
            entry_actions = self.state_translator.build_entry_actions(state)
            if timeout_event := self.state_translator.timeout_events.get(state):
                entry_actions.append(CallbackAction(timeout_event, Restart))
                if state in self.state_translator.initially_active:
                    actions.append(enable_timeouts)
            actions += [replace(item, required_state=self.paths[state]) for item in entry_actions]
        return actions


def _sort_by_priority(
    state: SourceState, by_source: Mapping[SourceState, list[SourceTransition]]
) -> list[SourceTransition]:
    """Return the transitions of `state`, and those of its ancestors that precede one of them.

    The library orders transitions by `scope` first and by `source` second. The exited states
    depend on neither, so an ancestor's transition can be repeated on `state`.
    """
    outermost_depth = min(transition.scope.depth for transition in by_source[state])
    inherited = [
        transition
        for ancestor in reversed(state.path_from_root[:-1])
        for transition in by_source.get(ancestor, ())
        if transition.scope.depth > outermost_depth
    ]
    return sorted([*by_source[state], *inherited], key=lambda transition: -transition.scope.depth)
