"""Reports the parts of a `transitions` machine that a chart would run differently.

The library tries the transitions that an inner state declares before those of an outer one. In a
parallel state it does so region by region, on states that earlier regions have already changed.
"""

from collections.abc import Iterator
from itertools import chain

from .callbacks import CallbackRegistry
from .diagnostics import Diagnostics
from .final_callbacks import list_final_callbacks
from .source_model import Callback, SourceMachine, SourceState, SourceTransition

type TransitionIndex = dict[tuple[SourceState, str], list[SourceTransition]]


def report_unsupported_features(
    source: SourceMachine, registry: CallbackRegistry, diagnostics: Diagnostics
) -> None:
    """Add an error to `diagnostics` for each state or transition that cannot be imported."""
    for state in source.root.iter_subtree():
        for message in _check_state(state, registry):
            diagnostics.add_error(state, message)

    by_parallel_ancestor: TransitionIndex = {}
    by_source: TransitionIndex = {}
    for transition in source.transitions:
        by_source.setdefault((transition.source, transition.trigger), []).append(transition)
        for state in transition.source.path_from_root:
            if state.parent and state.parent.is_parallel:
                key = state.parent, transition.trigger
                by_parallel_ancestor.setdefault(key, []).append(transition)
        for message in chain(
            _check_local_transition(transition),
            _check_region_entry(transition),
            _check_fired_triggers(transition, source, registry),
        ):
            diagnostics.add_error(transition, message)

    for (parallel, trigger), inner in by_parallel_ancestor.items():
        outer = [
            transition
            for ancestor in parallel.path_from_root
            for transition in by_source.get((ancestor, trigger), ())
        ]
        fires_unqueued_trigger = not source.queued and any(
            registry.is_trigger(callback)
            for transition in inner
            for callback in chain(*_split_callbacks(transition, source))
        )
        if conflict := _find_region_conflict(parallel, inner, outer, fires_unqueued_trigger):
            diagnostics.add_error(f"{trigger} in {parallel}", conflict)


def _check_state(state: SourceState, registry: CallbackRegistry) -> Iterator[str]:
    if state.is_parallel and set(state.initial) != set(state.children.values()):
        yield "its `initial` lists several children, and a transition enters one not listed."
    if sum(map(registry.is_trigger, state.on_timeout)) > 1:
        yield "its `on_timeout` fires several triggers. Keep one."
    if state.has_retries:
        yield "a chart does not count `retries`. Put a condition on the transition that retries."


def _check_region_entry(transition: SourceTransition) -> Iterator[str]:
    """Refuse a dest inside a region, where a chart would enter or reset the other regions."""
    source = transition.source
    for state in transition.dest.path_from_root if transition.dest else ():
        parallel = state.parent
        is_region = parallel and parallel.is_parallel
        if is_region and source is not parallel and not state.contains_state(source):
            yield (
                f"{transition.dest} is in the region {state.name}, which cannot be entered alone "
                "or from another region: the library drops or ignores the other regions. "
                f"Make {parallel} the dest."
            )
            return


def _check_local_transition(transition: SourceTransition) -> Iterator[str]:
    """Check a transition that a state declares in its own `transitions`."""
    scope, dest = transition.scope, transition.dest
    if dest and scope.parent:
        top_state, first_segment = dest.path_from_root[0], dest.path_from_root[scope.depth]
        root = top_state.parent
        active_top_states = root.initial if root and root.is_parallel else [top_state]
        if any(first_segment.name == state.name for state in active_top_states):
            yield (
                f"the library mistakes {first_segment} for the outer {first_segment.name} in a "
                f"transition that {scope} declares. Declare it at the top of the machine, with "
                "full paths."
            )
    for state in transition.reentered_ancestors:
        if state.is_parallel:
            yield (
                f"because {scope} declares it, the library drops the other regions of {state}. "
                "Declare it inside its region, or at the top of the machine."
            )


def _split_callbacks(
    transition: SourceTransition, source: SourceMachine
) -> tuple[list[Callback], list[Callback]]:
    """Return the callbacks that may run before `transition` changes the state, and those after."""
    shared = source.callbacks
    before = [*shared["prepare_event"], *transition.prepare]
    before += [*shared["before_state_change"], *transition.before]
    after = [*transition.after, *shared["after_state_change"], *shared["finalize_event"]]
    if not (dest := transition.dest):
        return before, after
    reentered, source_path = transition.reentered_ancestors, transition.source.path_from_root
    exited = [
        state
        for state in source_path
        if state is dest or state in reentered or not state.contains_state(dest)
    ]
    for state in (*exited, *transition.source.iter_descendants()):
        before += state.on_exit
    entered = [
        state
        for state in dest.path_from_root[:-1]
        if state in reentered or state not in source_path
    ]
    for state in (*entered, *dest.iter_default_entry()):
        after += state.on_enter + list_final_callbacks(state)
    return before, after


def _check_fired_triggers(
    transition: SourceTransition, source: SourceMachine, registry: CallbackRegistry
) -> Iterator[str]:
    """Check the callbacks that name a trigger. A chart can fire one, after the state changes."""
    before, after = _split_callbacks(transition, source)
    fired_before = list(filter(registry.is_trigger, before))
    fired = [*fired_before, *filter(registry.is_trigger, after)]
    unconditional = [
        *transition.prepare,
        *source.callbacks["prepare_event"],
        *source.callbacks["finalize_event"],
        *(condition.function for condition in transition.conditions),
    ]
    if trigger := next(filter(registry.is_trigger, unconditional), None):
        yield f"it fires {trigger} even when it is rejected, and a rejection changes nothing."
    elif fired_before and not source.queued:
        yield f"it fires {fired_before[0]} before it has changed the state. Move that to `after`."
    elif len(fired) > 1:
        yield f"its callbacks fire both {fired[0]} and {fired[1]}. Let one lead to the other."


def _find_region_conflict(
    parallel: SourceState,
    inner: list[SourceTransition],
    outer: list[SourceTransition],
    fires_unqueued_trigger: bool,
) -> str | None:
    """Return why one trigger's transitions inside `parallel` and around it cannot be imported."""
    regions = {item: item.source.path_from_root[parallel.depth] for item in inner}
    scopes = {item.scope for item in inner}
    if parallel in scopes and (len(scopes) > 1 or _is_chained(inner)):
        return (
            f"the library runs what {parallel} declares once for each region, so one event "
            "can take several steps. Declare it inside its region."
        )
    if len(set(regions.values())) == 1:
        return None
    for transition, region in regions.items():
        if transition.dest and not region.contains_state(transition.dest):
            return (
                f"it leaves the region {region.name} while another region handles it too, and the "
                "library then fires transitions of states that it has exited. Use two triggers, or "
                f"make {parallel} the source."
            )
    if fires_unqueued_trigger:
        return "a callback fires a trigger before the other regions have run. Pass queued=True."

    region_scopes = {(region, transition.scope) for transition, region in regions.items()}
    has_one_scope_per_region = len(region_scopes) == len(dict(region_scopes))
    is_declared_in_regions = all(region.contains_state(scope) for region, scope in region_scopes)
    if has_one_scope_per_region and is_declared_in_regions:
        return None
    if len(scopes) == 1:
        depth = inner[0].scope.depth
        is_guarded = any(item.conditions for item in inner)
        has_deeper_scope = any(item.scope.depth > depth for item in outer)
        has_shallower_scope = any(item.scope.depth < depth for item in outer)
        if not has_deeper_scope and not (is_guarded and has_shallower_scope):
            return None
    return (
        "its transitions are declared at several levels, which shadow each other. Declare them "
        "all at the top of the machine, with full paths."
    )


def _is_chained(transitions: list[SourceTransition]) -> bool:
    """Return whether one of `transitions` leaves the source of one of them active."""
    sources = {transition.source for transition in transitions}
    for transition in transitions:
        dest = transition.dest
        if not dest or not sources.isdisjoint([*dest.path_from_root, *dest.iter_default_entry()]):
            return True
    return False
