"""Caches the answers of `transitions` as a decision tree for each configuration and event.

Guards are pure, so the same configuration, event, history and guard results always give the same
answer. The guards themselves are evaluated for every event, each at most once.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from .configuration import Configuration
from .declarations import Action, ConstantAction, Guard
from .outcomes import Raise
from .state_tree import Edge, Node, StateTree, format_done_trigger, list_entered_nodes, sort_nodes
lazy from . import transitions_adapter  # drawing or describing a chart needs no machine

CACHE_SIZE = 20_000  # branches, plans and configurations of one chart

type StateHistory = Mapping[str, tuple[str, ...]]  # state id: its leaves when it was last exited


class TransitionPlan(Struct, frozen=True):
    """What an event does once its guards are known. With no `edges`, it is rejected."""

    after: Configuration
    edges: tuple[Edge, ...]
    rules: tuple[str, ...]  # the edges' ids
    actions: tuple[Action, ...]  # of exits, rules and entries, in order
    exited: tuple[Node, ...]
    entered: tuple[Node, ...]  # and still active
    failed_guards: tuple[Guard, ...]
    timed: tuple[Node, ...]  # entered, with timers
    invoking: tuple[Node, ...]  # entered, with an `Invoke`
    completions: tuple[str, ...]  # the triggers of the DONE rules whose sources completed
    history: StateHistory  # what its exits record
    has_bookkeeping: bool  # whether any of the last four is not empty


class GuardBranch(Struct):
    """A point where the answer depends on `guard`. Branches are filled as they are needed."""

    guard: Guard
    results: dict[Guard, bool]
    history: StateHistory
    branches: dict[bool, GuardBranch | TransitionPlan]


class TransitionCache:
    def __init__(self, tree: StateTree, document_order: bool) -> None:
        self._tree = tree
        self._document_order = document_order
        self._size = 0
        self._configurations: dict[tuple[Node, ...], Configuration] = {}
        self.legal_configurations: dict[tuple[str, ...], Configuration] = {}

    @cached_property
    def _adapter(self) -> transitions_adapter.TransitionsAdapter:
        return transitions_adapter.TransitionsAdapter(self._tree, self._document_order)

    def plan_entry(self, targets: Collection[Node]) -> TransitionPlan:
        """Return the plan that brings a new object into `targets`."""
        entered = list_entered_nodes(self._tree.root, targets)
        leaves = sort_nodes(node for node in entered if not node.children)
        return self._build_plan((), leaves, [("enter", node) for node in entered], ())

    def get_configuration(self, leaves: tuple[Node, ...]) -> Configuration:
        if (configuration := self._configurations.get(leaves)) is None:
            self._count_item()
            configuration = self._configurations[leaves] = Configuration(self._tree, leaves)
        return configuration

    def get_tree(
        self, state: Configuration, trigger: str, history: StateHistory | None = None
    ) -> GuardBranch | TransitionPlan:
        """Return the root of the decision tree for `trigger`, which `state` must be a chart's."""
        key = (trigger, *history.items()) if history else trigger
        root: GuardBranch | TransitionPlan | None = state.decision_trees.get(key)
        if root is None:
            root = state.decision_trees[key] = self._ask_machine(state, trigger, {}, history or {})
        return root

    def follow_branch(
        self, state: Configuration, trigger: str, branch: GuardBranch, result: bool
    ) -> GuardBranch | TransitionPlan:
        """Return what follows when the guard of `branch` gives `result`."""
        if (child := branch.branches.get(result)) is None:
            results = {**branch.results, branch.guard: result}
            child = self._ask_machine(state, trigger, results, branch.history)
            branch.branches[result] = child
        return child

    def _count_item(self) -> None:
        self._size += 1
        if self._size > CACHE_SIZE:
            self._size = 0
            for configuration in list(self._configurations.values()):
                configuration.decision_trees.clear()
            self.legal_configurations.clear()
            self._configurations.clear()

    def _ask_machine(
        self, state: Configuration, trigger: str, results: dict[Guard, bool], history: StateHistory
    ) -> GuardBranch | TransitionPlan:
        self._count_item()
        try:
            run = self._adapter.run_event(state.leaves, trigger, results, history)
        except transitions_adapter.GuardResultNeeded as needed:
            return GuardBranch(needed.guard, results, history, {})
        return self._build_plan(state.leaves, run.leaves, run.steps, run.failed_guards)

    def _build_plan(
        self,
        old_leaves: Sequence[Node],
        new_leaves: tuple[Node, ...],
        steps: Sequence[tuple[str, Node | Edge]],
        failed_guards: Sequence[Guard],
    ) -> TransitionPlan:
        if self._document_order:
            steps = sorted(steps, key=_get_document_order)
        after = self.get_configuration(new_leaves)
        actions: list[Action] = []
        edges, exited = [], []
        entries = dict.fromkeys(subject for kind, subject in steps if kind == "enter")
        entered = [node for node in entries if isinstance(node, Node) and node in after.nodes]
        triggers_by_node = _find_completions(entered, after, self._document_order)
        for kind, subject in steps:
            if isinstance(subject, Edge):
                edges.append(subject)
                actions += subject.actions
            elif kind == "exit":
                exited.append(subject)
                actions += subject.state.on_exit
            else:
                actions += subject.state.on_entry
                if self._document_order:  # a completion is queued before later states' events
                    actions += [ConstantAction(Raise(t)) for t in triggers_by_node.get(subject, ())]
        timed = tuple(node for node in entered if node.state.timers)
        invoking = tuple(node for node in entered if node.state.invoke)
        completions = tuple(trigger for group in triggers_by_node.values() for trigger in group)
        history = {
            node.id: leaf_ids
            for node in exited
            if node in self._tree.history_nodes
            and (leaf_ids := tuple(leaf.id for leaf in old_leaves if node.contains(leaf)))
        }
        return TransitionPlan(
            after=after,
            edges=tuple(edges),
            rules=tuple(edge.id for edge in edges),
            actions=tuple(actions),
            exited=tuple(exited),
            entered=tuple(entered),
            failed_guards=tuple(dict.fromkeys(failed_guards)),
            timed=timed,
            invoking=invoking,
            completions=completions,
            history=history,
            has_bookkeeping=bool(timed or invoking or completions or history),
        )


def _get_document_order(step: tuple[str, Node | Edge]) -> tuple[int, int]:
    """Sort all exits in reverse declaration order, then the rules, then all entries."""
    kind, subject = step
    if isinstance(subject, Edge):
        return 1, 0
    return (0, -subject.order) if kind == "exit" else (2, subject.order)


def _find_completions(
    entered: Sequence[Node], after: Configuration, document_order: bool
) -> dict[Node, list[str]]:
    """Return the handled DONE triggers that each final state causes, given the order of entry."""
    final_nodes = [node for node in entered if node.state.final]
    if not final_nodes:
        return {}
    active = set(after.nodes.difference(final_nodes))

    def is_wrapper(node: Node) -> bool:
        # SCXML's regions are states. A region that has a single state stands for that state.
        return document_order and node.is_region and len(node.children) == 1

    def is_complete(node: Node) -> bool:
        if node.is_parallel:
            return all(map(is_complete, node.children))
        if is_wrapper(node):  # as in XState, a final region counts before it is entered
            return node.children[0].state.final or is_complete(node.children[0])
        return any(child.state.final and child in active for child in node.children)

    completions = {}
    completed: set[Node] = set()
    for final_node in final_nodes:
        active.add(final_node)
        triggers, ancestor = [], final_node.parent
        while ancestor and ancestor not in completed and is_complete(ancestor):
            completed.add(ancestor)
            triggers.append(format_done_trigger(ancestor))
            ancestor = ancestor.parent
        completions[final_node] = [trigger for trigger in triggers if trigger in after.handled]
    return completions
