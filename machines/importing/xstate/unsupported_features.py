"""Reports the parts of an XState machine that a chart would run differently."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from ...engine import ALWAYS
from .behaviour import InStateGuard
from .model import StateNode, Transition, XStateMachine


def report_unsupported_features(machine: XStateMachine) -> None:
    """Add an error at the source location of each node or transition that cannot be imported."""
    for node in machine.root.iter_subtree():
        for message in _check_node(node):
            node.config.add_error(message)
    for transition in machine.transitions:
        for message in _check_transition(transition, machine.root):
            transition.config.add_error(message)
    eventless = [item for item in machine.transitions if item.event == ALWAYS and item.targets]
    in_regions = [item for item in eventless if _has_parallel_ancestor(item.source)]
    for first, second in combinations(in_regions, 2):
        if conflict := _check_eventless_pair(first, second):
            second.config.add_error(conflict)


def can_complete(node: StateNode) -> bool:
    """Return whether `node` is final, has a final child, or has only regions that can complete."""
    if node.type == "parallel":
        return all(map(can_complete, node.substates))
    return any(state.type == "final" for state in (node, *node.substates))


def iter_completed_states(node: StateNode) -> Iterator[StateNode]:
    """Yield the states inside `node`, and `node` itself, that can be active when it is done."""
    yield node
    for child in node.substates:
        if node.type == "parallel" or child.type == "final":
            yield from iter_completed_states(child)


def _has_parallel_ancestor(node: StateNode) -> bool:
    return any(ancestor.type == "parallel" for ancestor in node.ancestors)


def _check_node(node: StateNode) -> Iterator[str]:
    if node.initial and node.initial.type == "history":
        yield f"the `initial` of {node} is a history state. Make that the target of transitions."
    if node.type == "history" and node.parent:
        if node.parent.parent is None:
            yield "the machine's root is never exited, so it has no history."
        for target in node.default_targets:
            if target.type == "history" or node.parent not in target.ancestors:
                yield f"the default target of {node} must be a state inside {node.parent}."
        yield from _check_targets(node.default_targets)
    if node.parent is None and node.type == "parallel" and can_complete(node):
        for state in iter_completed_states(node):
            if state.exit:
                yield f"XState runs the `exit` of {state} at the end, and a chart does not."


def _check_targets(targets: Sequence[StateNode]) -> Iterator[str]:
    if len(targets) > 1 and any(target.type == "history" for target in targets):
        yield "a history state must be the only target."
    for first, second in combinations(targets, 2):
        if not first.is_orthogonal_to(second):
            yield f"the targets {first} and {second} are not in different regions."


def _check_transition(transition: Transition, root: StateNode) -> Iterator[str]:
    source, targets = transition.source, transition.targets
    yield from _check_targets(targets)
    for target in targets:
        if target.type == "history" and (parent := target.parent):
            stays_inside = parent in source.ancestors or transition.domain is parent
            if stays_inside:
                yield f"it goes to the history of {parent} without exiting {parent}."
    reenters_root = root in targets or (source is root and transition.reenter and targets)
    if reenters_root and (root.entry or root.exit or root.timers or root.invoke):
        yield "it re-enters the machine's root, which has actions. A chart enters its root once."
    if transition.event == ALWAYS and _may_keep_source_active(transition):
        yield (
            f"this eventless transition leaves {source} active. XState takes it again after every "
            "event, also one that a chart rejects. Declare it on the states it leaves."
        )


def _may_keep_source_active(transition: Transition) -> bool:
    source = transition.source
    excluded_states = [
        guard.state
        for guard in transition.guards
        if isinstance(guard, InStateGuard) and guard.negated
    ]
    if any(target in excluded_states for target in transition.targets):
        return False
    return not any(_is_exclusive_of(source, target) for target in transition.targets) and (
        not transition.targets or _is_entered(source, transition)
    )


def _is_exclusive_of(state: StateNode, target: StateNode) -> bool:
    """Return whether `state` is inactive whenever `target` is active."""
    if target.type == "history" and target.parent:
        target = target.parent
    is_related = state.contains_node(target) or target.contains_node(state)
    return not is_related and not state.is_orthogonal_to(target)


def _is_entered(source: StateNode, transition: Transition) -> bool:
    """Return whether `source` is active again after `transition`, by default or by history."""
    if any(target.type == "history" for target in transition.targets):
        return True
    return all(
        state.parent is None
        or state.parent.initial in (None, state)
        or any(map(state.contains_node, transition.targets))
        for state in (source, *source.ancestors)
    )


def _check_eventless_pair(first: Transition, second: Transition) -> str | None:
    """XState orders simultaneous eventless transitions by when their sources were entered."""
    if not first.source.is_orthogonal_to(second.source):
        return None
    cause = (
        f"the eventless transitions of {first.source} and {second.source} can be enabled together"
    )
    if first.domain.contains_node(second.source) or second.domain.contains_node(first.source):
        return f"{cause}, and one exits the other's region. XState picks by the order of entry."
    if first.actions and second.actions and (first.guards or second.guards):
        return f"{cause}, and XState runs their actions in the order of entry. Use `entry` actions."
    return None
