"""Normalizes the forms of `initial` that `transitions` accepts."""

from .diagnostics import Diagnostics
from .source_model import SourceMachine, SourceState


def normalize_initial_states(source: SourceMachine, diagnostics: Diagnostics) -> None:
    """Make `source.initial_states` a legal set of states, or report why it is not one.

    A machine with no `initial` starts in its first state. Several top-level initial states
    become the machine's regions.
    """
    root = source.root
    states = source.initial_states = list(dict.fromkeys(source.initial_states))
    if not states and root.children:
        states.append(next(iter(root.children.values())))
        diagnostics.add_warning(root, f"it has no `initial`, so it starts in {states[0]}.")
    top_states = list(dict.fromkeys(state.path_from_root[0] for state in states))
    if len(top_states) > 1:
        root.initial = top_states
        dests = {transition.dest for transition in source.transitions}
        for state in states:
            region = state.path_from_root[0]
            if state.depth == 2 and not region.initial and region not in dests:
                region.initial = [state]
    for state in list(root.iter_subtree()):
        if state.is_parallel:
            _remove_unlisted_children(state, source, diagnostics)
    if len(states) > 1:
        _check_parallel_ancestors(states, diagnostics)


def _remove_unlisted_children(
    parallel: SourceState, source: SourceMachine, diagnostics: Diagnostics
) -> None:
    """Remove each child that `parallel.initial` does not list and that nothing else enters."""
    for child in list(parallel.children.values()):
        if child in parallel.initial:
            continue
        entered_states = [*source.initial_states]
        entered_states += [
            transition.dest
            for transition in source.transitions
            if transition.dest and not child.contains_state(transition.source)
        ]
        if any(map(child.contains_state, entered_states)):
            continue
        diagnostics.add_warning(child, "no `initial` or transition enters it, so it is left out.")
        del parallel.children[child.name]
        source.transitions = [
            item for item in source.transitions if not child.contains_state(item.source)
        ]


def _check_parallel_ancestors(states: list[SourceState], diagnostics: Diagnostics) -> None:
    """Require that `states` cover one child of each ancestor, or every child of a parallel one."""
    active_children: dict[SourceState, dict[SourceState, None]] = {}
    for state in states:
        for ancestor in state.path_from_root:
            if ancestor.parent:
                active_children.setdefault(ancestor.parent, {})[ancestor] = None
    for parent, children in active_children.items():
        expected_count = len(parent.initial) if parent.is_parallel else 1
        if len(children) != expected_count:
            names = ", ".join(child.name for child in children)
            expected = "every region" if parent.is_parallel else "one child, as it is not parallel"
            diagnostics.add_error(parent, f"`initial` lists {names} in it. List {expected}.")
