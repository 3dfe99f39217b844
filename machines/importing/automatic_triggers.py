"""Separates the `to_<state>` transitions that `transitions` generates from declared ones."""

from collections.abc import Collection, Mapping

from .diagnostics import Diagnostics
from .source_model import SourceState, SourceTransition

type StatePair = tuple[SourceState, SourceState]


def name_automatic_triggers(
    states_by_path: Mapping[str, SourceState], model_attribute: str = "state"
) -> dict[str, SourceState]:
    """Return each automatic trigger's dest. A flat machine's include `model_attribute`."""
    prefix = "to_" if model_attribute == "state" else f"to_{model_attribute}_"
    return {prefix + path: state for path, state in states_by_path.items()}


def remove_automatic_transitions(
    transitions: list[SourceTransition],
    automatic_triggers: Mapping[str, SourceState],
    diagnostics: Diagnostics,
) -> list[SourceTransition]:
    """Return `transitions` without the generated ones of `automatic_triggers`.

    The library generates one bare transition from each top-level state. A further one is the
    user's, unless it is a duplicate that the library is known to generate.
    """
    candidates: dict[StatePair, list[SourceTransition]] = {}
    for transition in transitions:
        dest = automatic_triggers.get(transition.trigger)
        is_top_level = transition.source.parent is transition.scope
        if dest and transition.dest is dest and is_top_level and transition.is_bare:
            candidates.setdefault((transition.source, dest), []).append(transition)

    duplicated_pairs = {pair for pair, group in candidates.items() if len(group) > 1}
    has_other_triggers = any(item.trigger not in automatic_triggers for item in transitions)
    generated: set[SourceTransition] = set()
    for (source, dest), group in candidates.items():
        is_own_descendant = dest is not source and source.contains_state(dest)
        is_redeclared = has_other_triggers and _is_redeclared(source, dest, duplicated_pairs)
        generated.update(group if is_own_descendant or is_redeclared else group[:1])

    shadowed_sources: set[tuple[str, SourceState]] = set()
    for transition in transitions:
        if transition in generated:
            shadowed_sources.add((transition.trigger, transition.source))
        elif (transition.trigger, transition.source) in shadowed_sources:
            diagnostics.add_warning(
                transition.trigger,
                "the automatic trigger of this name, which shadows yours in the original, is left "
                "out. Pass auto_transitions=False to make the two agree.",
            )
    return [transition for transition in transitions if transition not in generated]


def _is_redeclared(
    source: SourceState, dest: SourceState, duplicated_pairs: Collection[StatePair]
) -> bool:
    """Return whether the duplicates match a state added twice, which doubles both directions."""
    if source is dest:
        others = source.parent.children.values() if source.parent else ()
        return any(
            _is_redeclared(source, other, duplicated_pairs)
            for other in others
            if other is not source
        )
    is_mirrored = (source, dest) in duplicated_pairs and (dest, source) in duplicated_pairs
    has_self_loop = (source, source) in duplicated_pairs or (dest, dest) in duplicated_pairs
    return is_mirrored and has_self_loop
