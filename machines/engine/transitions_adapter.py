"""The only adapter to `transitions`, which selects the rules and orders exits and entries.

The machine never runs a user's code: it is given the guards' results, and its callbacks record
steps. Its faults are avoided here. States get synthetic names under one root, every rule is
declared at that root, fired rules are recorded instead of read from `trigger`'s result, a rule
whose source was exited is skipped, and targets that it would enter incompletely are completed.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import Any, Literal, NamedTuple

from transitions.core import EventData
from transitions.extensions.nesting import HierarchicalMachine, NestedState, NestedTransition

from .declarations import Guard
from .state_tree import Edge, Node, StateTree, list_entered_nodes, sort_nodes


class GuardResultNeeded(Exception):
    """The machine needs the result of a guard that it was not given."""

    def __init__(self, guard: Guard) -> None:
        self.guard = guard


class MachineStep(NamedTuple):
    kind: Literal["exit", "fire", "enter"]
    subject: Any  # the `Edge` that fired, or else a `Node`


@dataclass
class MachineRun:
    """The model that the machine drives through one event, and the record of what it did."""

    state: Any  # a path, or nested lists of paths
    nodes_by_path: Mapping[str, Node]
    guard_results: Mapping[Guard, bool]
    history: Mapping[str, Sequence[str]]
    initial_leaves: Sequence[Node]
    selected: list[_Transition] | None = None  # in document order, collected before any is applied
    steps: list[MachineStep] = field(default_factory=list)
    failed_guards: list[Guard] = field(default_factory=list)

    @property
    def leaves(self) -> tuple[Node, ...]:
        return sort_nodes(self.nodes_by_path[path] for path in _flatten_paths(self.state))

    def has_exited(self, node: Node) -> bool:
        return ("exit", node) in self.steps


class _State(NestedState):
    separator = "."


class _Transition(NestedTransition):
    edge: Edge
    tree: StateTree

    def execute(self, event_data: EventData) -> bool:
        run: Any = event_data.model
        source = self.edge.source
        has_ended = any(leaf.ends_chart for leaf in run.initial_leaves)
        if run.has_exited(source) or (has_ended and not source.ends_chart):
            return False
        for guard in self.edge.guards:
            if guard not in run.guard_results:
                raise GuardResultNeeded(guard)
            if not run.guard_results[guard]:
                run.failed_guards.append(guard)
                return False
        if run.selected is not None:
            run.selected.append(self)
            return True
        first_index = len(run.steps)
        if self.edge.target and _needs_completion(self.edge, self.edge.target):
            self._enter_completed_targets(run, self.edge.target)
        else:
            super().execute(event_data)
        exit_count = sum(step.kind == "exit" for step in run.steps[first_index:])
        run.steps.insert(first_index + exit_count, MachineStep("fire", self.edge))
        return True

    def apply_unless_preempted(self, run: MachineRun) -> None:
        """Apply a selected rule, unless an earlier one has exited a state that it would exit."""
        if target := self.edge.target:
            active = [node for leaf in run.initial_leaves for node in leaf.path_from_root]
            domain = self.edge.within or _find_domain(self.edge, target, active)
            if any(run.has_exited(leaf) for leaf in run.initial_leaves if domain.contains(leaf)):
                return
            self._enter_completed_targets(run, target)
        run.steps.append(MachineStep("fire", self.edge))

    def _enter_completed_targets(self, run: MachineRun, target: Node) -> None:
        """Exit and enter in the library's order, for a target that it cannot express."""
        active = sort_nodes({node for leaf in run.leaves for node in leaf.path_from_root})
        domain = self.edge.within or _find_domain(self.edge, target, active)
        exited = [node for node in active if node is not domain and domain.contains(node)]
        exited.sort(key=lambda node: -len(node.path_from_root))
        run.steps += [MachineStep("exit", node) for node in exited]
        entered = list_entered_nodes(domain, [target, *self._resolve_targets(run, target)])
        run.steps += [MachineStep("enter", node) for node in entered]
        remaining = [node for node in active if node not in exited]
        leaves = sort_nodes(node for node in (*remaining, *entered) if not node.children)
        run.state = [_get_path(leaf) for leaf in leaves]

    def _resolve_targets(self, run: MachineRun, target: Node) -> Sequence[Node]:
        if not self.edge.history:
            return self.edge.targets
        if run.has_exited(target):
            leaves = [leaf for leaf in run.initial_leaves if target.contains(leaf)]
        else:  # an upgrade may have removed a recorded state
            names = run.history.get(target.id, ())
            nodes = (node for name in names for node in self.tree.names.get(name, ()))
            leaves = [node for node in nodes if node is not target and target.contains(node)]
        if self.edge.history == "shallow":
            leaves = [leaf.path_from_root[len(target.path_from_root)] for leaf in leaves]
        return leaves or self.edge.targets


def _is_foreign_region(node: Node, source: Node) -> bool:
    return node.is_region and not node.contains(source) and source is not node.parent


def _needs_completion(edge: Edge, target: Node) -> bool:
    """Return whether `transitions` would drop a region or has no notation for the target."""
    if edge.history or edge.within or len(edge.targets) > 1:
        return True
    return any(_is_foreign_region(node, edge.source) for node in target.path_from_root)


def _find_domain(edge: Edge, target: Node, active: Sequence[Node]) -> Node:
    """Return the innermost node that stays active while everything inside it is exited."""
    named_nodes = [target] if edge.history else edge.targets
    for node in target.path_from_root:
        leads_to_all = all(node.contains(named_node) for named_node in named_nodes)
        if node not in active or _is_foreign_region(node, edge.source) or not leads_to_all:
            return node.parent or node
    is_source_inside = edge.source is not target and target.contains(edge.source)
    if target.is_region or (edge.history and is_source_inside):
        return target
    return target.parent or target


class _Machine(HierarchicalMachine):
    state_cls = _State
    transition_cls = _Transition

    def _check_event_result(self, res: bool | None, model: object, trigger: str) -> bool:
        return bool(res)  # the original raises or logs, and misreads nested parallel states


def _record_step(step: MachineStep, event_data: EventData) -> None:
    run: Any = event_data.model
    run.steps.append(step)


def _build_state_config(node: Node) -> dict[str, Any]:
    config: dict[str, Any] = {
        "name": f"s{node.order}",
        "on_enter": partial(_record_step, MachineStep("enter", node)),
        "on_exit": partial(_record_step, MachineStep("exit", node)),
    }
    children = [_build_state_config(child) for child in node.children]
    if node.is_parallel:
        config["parallel"] = children
    elif children:
        config.update(children=children, initial=f"s{(node.initial or node.children[0]).order}")
    return config


def _get_path(node: Node) -> str:
    return ".".join(["s0", *(f"s{ancestor.order}" for ancestor in node.path_from_root)])


def _flatten_paths(state: str | list[Any]) -> Iterator[str]:
    if isinstance(state, str):
        yield state
    else:
        for item in state:
            yield from _flatten_paths(item)


class TransitionsAdapter:
    """A `StateTree` built into a `HierarchicalMachine`."""

    def __init__(self, tree: StateTree, document_order: bool = False) -> None:
        self._document_order = document_order
        self._nodes_by_path = {_get_path(node): node for node in tree.root.walk()}
        self._lock = Lock()  # the machine keeps its current scope in itself
        self._machine = _Machine(
            model=None,
            states=[_build_state_config(tree.root)],
            initial="s0",
            auto_transitions=False,
            send_event=True,
        )
        for edge in tree.edges:
            trigger, source = f"on {edge.trigger}", _get_path(edge.source)
            target = None if edge.target is None else _get_path(edge.target)
            self._machine.add_transition(trigger, source, target)
            transition: Any = self._machine.events[trigger].transitions[source][-1]
            transition.edge, transition.tree = edge, tree

    def run_event(
        self,
        leaves: Sequence[Node],
        trigger: str,
        guard_results: Mapping[Guard, bool],
        history: Mapping[str, Sequence[str]],
    ) -> MachineRun:
        """Return what `trigger` does in `leaves`. Raises `GuardResultNeeded`."""
        paths = [_get_path(leaf) for leaf in leaves]
        run = MachineRun(paths, self._nodes_by_path, guard_results, history, leaves)
        run.selected = [] if self._document_order else None
        with self._lock:
            self._machine.trigger_event(run, f"on {trigger}")
        for transition in sorted(run.selected or (), key=lambda item: item.edge.source.order):
            transition.apply_unless_preempted(run)
        return run
