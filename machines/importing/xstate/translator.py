"""Builds the chart that behaves as an XState machine does."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...engine import (
    DONE,
    Chart,
    EffectType,
    Guard,
    History,
    Region,
    Rule,
    State,
)
from ..config_value import ConfigValue
from .behaviour import ApplyContext, InStateGuard, IsRunning, NamedAction
from .model import NATIVE_FINAL_STATES, StateNode, Transition, XStateMachine
from .reader import read_xstate
from .unsupported_features import can_complete, iter_completed_states, report_unsupported_features


def translate_xstate(config: ConfigValue, name: str | None, default_name: str) -> Chart[Any]:
    """Return the chart of an XState configuration, named `name`, by its `id`, or `default_name`.

    Raises:
        DefinitionError: The machine is invalid, or a chart would run it differently.
    """
    name = name or str(config["id"].value or default_name or "machine").replace("/", "-")
    machine = read_xstate(config)
    config.diagnostics.raise_errors(name)
    report_unsupported_features(machine)
    config.diagnostics.raise_errors(name)
    return _Translator(machine).build_chart(name)


class _Translator:
    def __init__(self, machine: XStateMachine) -> None:
        self.machine, self.root = machine, machine.root
        root = self.root
        self.paths: dict[StateNode, str] = {root: "*"}
        self.region_nodes: set[StateNode] = set()
        self.has_native_finals = bool(root.meta.get(NATIVE_FINAL_STATES))
        # One final region ends a chart's object, but XState waits for all. In a state, it does not.
        self.defers_completion = (
            root.type == "parallel"
            and not self.has_native_finals
            and any(node.type == "final" for node in iter_completed_states(root))
        )
        # A chart's root has no timers and no invocations.
        self.wraps_root = self.defers_completion or bool(root.timers or root.invoke)
        self.top_level_finals = [
            node for node in root.substates if node.type == "final" and root.type == "compound"
        ]

    def build_chart(self, name: str) -> Chart[Any]:
        root = self.root
        states, regions = self._build_top_level()
        rules = list(self._iter_rules())
        on_create = [ApplyContext(self.machine.context)] if self.machine.context else []
        return Chart(
            name,
            states,
            rules,
            regions=regions,
            initial=self.paths[root.initial] if root.initial else None,
            on_create=[*on_create, *root.entry],
            effects=list(self._iter_effect_types()),
            description=str(root.config["description"].value or ""),
            document_order=True,
        )

    def _build_top_level(self) -> tuple[list[State], list[Region]]:
        root = self.root
        if not self.wraps_root:
            return self._build_children(root, "")
        name = "(machine)"
        self.paths[root] = name
        children, regions = self._build_children(root, f"{name}.")
        finals = [self._build_state(node, "") for node in self.top_level_finals]
        children = [child for child in children if not child.final]
        has_initial = root.initial and root.initial not in self.top_level_finals
        wrapper = State(
            name,
            children,
            regions=regions,
            initial=root.initial.key if root.initial and has_initial else None,
            timers=root.timers,
            invoke=root.invoke,
        )
        return [wrapper, *finals], []

    def _build_children(self, node: StateNode, prefix: str) -> tuple[list[State], list[Region]]:
        if node.type == "parallel":
            return [], [self._build_region(child, prefix) for child in node.substates]
        return [self._build_state(child, prefix) for child in node.substates], []

    def _build_region(self, node: StateNode, prefix: str) -> Region:
        """A `Region` has only a name and states. Any other node is wrapped in one."""
        has_behaviour = node.entry or node.exit or node.timers or node.invoke
        # In document order, a region with a single state stands for that state.
        if (
            len(node.substates) < 2
            or node.initial is None
            or has_behaviour
            or node.tags
            or node.meta
        ):
            name = f"{node.key} region"
            return Region(name, [self._build_state(node, f"{prefix}{name}.")])
        self.paths[node] = prefix + node.key
        self.region_nodes.add(node)
        states, _ = self._build_children(node, f"{self.paths[node]}.")
        return Region(node.key, states, initial=node.initial.key)

    def _build_state(self, node: StateNode, prefix: str) -> State:
        path = self.paths[node] = prefix + node.key
        children, regions = self._build_children(node, f"{path}.")
        # XState exits the remaining states when the machine is done.
        is_last_state = node in self.top_level_finals and not self.has_native_finals
        closing_actions = [*node.exit, *self.root.exit] if is_last_state else []
        # A chart's root has no tags, so its outermost states carry them.
        is_outermost = self.region_nodes.issuperset(node.ancestors[:-1])
        return State(
            node.key,
            children,
            regions=regions,
            initial=node.initial.key if node.initial else None,
            final=node.type == "final",
            tags=[*node.tags, *self.root.tags] if is_outermost else node.tags,
            meta=node.meta,
            timers=node.timers,
            invoke=node.invoke,
            on_entry=[*node.entry, *closing_actions],
            on_exit=[] if is_last_state else node.exit,
        )

    def _iter_rules(self) -> Iterator[Rule]:
        root = self.root
        stopped_states: set[StateNode] = set()
        if self.defers_completion and can_complete(root):
            stopped_states.update(iter_completed_states(root))
        is_running = IsRunning(tuple(self._iter_final_paths(root))) if stopped_states else None
        for transition in self.machine.transitions:
            if self._is_unreachable(transition):
                message = "XState never takes this transition, so it is left out."
                transition.config.diagnostics.add_warning(transition.config, message)
                continue
            guards: list[Guard] = [
                replace(guard, state=self.paths[guard.state])
                if isinstance(guard, InStateGuard)
                else guard
                for guard in transition.guards
            ]
            if is_running and transition.source in stopped_states:
                guards.insert(0, is_running)
            target, within = self._resolve_target(transition)
            yield Rule(
                self.paths[transition.source],
                transition.event,
                target,
                guard=guards,
                actions=transition.actions,
                within=within,
            )

    def _is_unreachable(self, transition: Transition) -> bool:
        source = transition.source
        if transition.event == DONE:
            return source is self.root or not source.substates or not can_complete(source)
        return source in self.top_level_finals and not self.has_native_finals

    def _iter_final_paths(self, node: StateNode) -> Iterator[tuple[str, ...]]:
        """Yield the final states of each region that must finish for `node` to be done."""
        if node.type == "parallel":
            for child in node.substates:
                yield from self._iter_final_paths(child)
        else:
            states = (node, *node.substates)
            yield tuple(self.paths[state] for state in states if state.type == "final")

    def _resolve_target(self, transition: Transition) -> tuple[Any, str | None]:
        """Return a rule's `target` and `within`."""
        source, targets, domain = transition.source, transition.targets, transition.domain
        if not targets or not domain.substates:  # An atomic state's self-transition is internal.
            return None, None
        within = self.paths[domain]
        if (history := targets[0]).type == "history" and history.parent:
            defaults = [self._get_state_path(node) for node in history.default_targets]
            return History(
                self.paths[history.parent], deep=history.is_deep, default=defaults
            ), within
        if targets[0] in self.top_level_finals:
            return self.paths[targets[0]], None
        paths = [self._get_state_path(target, domain) for target in targets]
        if len(paths) > 1:
            return paths, within
        target = targets[0]
        # By default a rule keeps the active ancestors of its target, and XState may exit them.
        has_active_ancestors = source.contains_node(target) and target.parent is not domain
        has_default_domain = domain.type == "compound" and not has_active_ancestors
        return paths[0], None if has_default_domain else within

    def _get_state_path(self, target: StateNode, domain: StateNode | None = None) -> str:
        """Return the path of `target`, or of its default child if a rule cannot enter `target`."""
        while target is domain or target is self.root or target in self.region_nodes:
            target = target.initial or target.substates[0]
        return self.paths[target]

    def _iter_effect_types(self) -> Iterator[EffectType]:
        nodes = list(self.root.iter_subtree())
        invoked_names = {node.invoke.name: None for node in nodes if node.invoke}
        actions = [action for node in nodes for action in (*node.entry, *node.exit)]
        actions += [action for item in self.machine.transitions for action in item.actions]
        action_names = {action.name: None for action in actions if isinstance(action, NamedAction)}
        for name in invoked_names.keys() & action_names.keys():
            self.root.config.add_error(f"{name} names both an actor and an action. Rename one.")
        self.root.config.diagnostics.raise_errors(self.root.id)
        # XState reports an actor's first failure, and runs actions in order.
        yield from (EffectType(name, retries=0) for name in invoked_names)
        yield from (EffectType(n, ordered=True) for n in action_names)
