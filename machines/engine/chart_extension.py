"""Combines a chart's declarations with additions, for `Chart.extend`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .annotations import is_model
from .declarations import Region, State
from .state_tree import Node, StateTree
from .values import to_tuple

_APPENDED = ("regions", "invariants", "on_create", "on_erase", "related", "kept")
_REPLACED_BY_NAME = ("events", "effects", "parts")
_MERGED = ("indexes", "labels", "example", "options")


def extend_arguments(
    tree: StateTree, base: Mapping[str, Any], additions: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the `Chart` arguments that combine `base` with `additions`."""
    arguments = {**base, **additions}
    for name in additions.keys() & _APPENDED:
        arguments[name] = (*to_tuple(base[name]), *to_tuple(additions[name]))
    for name in additions.keys() & _REPLACED_BY_NAME:
        items = (*to_tuple(base[name]), *to_tuple(additions[name]))
        arguments[name] = list({getattr(item, "name", id(item)): item for item in items}.values())
    for name in additions.keys() & _MERGED:
        arguments[name] = {**(base[name] or {}), **additions[name]}
    if "rules" in additions:  # among one state's rules, the first that holds wins
        arguments["rules"] = (*to_tuple(additions["rules"]), *to_tuple(base["rules"]))
    if "states" in additions:
        new_states = additions["states"]
        by_parent = new_states if isinstance(new_states, Mapping) else {"*": new_states}
        children = {tree.get_node(name): to_tuple(states) for name, states in by_parent.items()}
        root: Any = _add_children(tree.root, children)
        arguments["states"] = root.children
        arguments["regions"] = (*root.regions, *to_tuple(additions.get("regions")))
    if "data" in additions:
        arguments["data"] = combine_models(base["data"], additions["data"])
        if base["creation"] and "creation" not in additions:
            inherited = is_model(base["data"]) and issubclass(additions["data"], base["data"])
            if not inherited:
                arguments["creation"] = combine_models(base["creation"], additions["data"])
    return arguments


def combine_models(base: Any, extra: Any) -> Any:
    """Return a model with the fields of both. Either may be None."""
    if not is_model(base) or not is_model(extra) or issubclass(extra, base):
        return extra or base
    namespace = {"__module__": extra.__module__, "model_config": base.model_config}
    return type(base.__name__, (extra, base), namespace)


def _add_children(node: Node, additions: Mapping[Node, tuple[Any, ...]]) -> State | Region:
    state = node.state
    children = [_add_children(child, additions) for child in node.children]
    children += additions.get(node, ())
    if node.is_region:
        return Region(state.name, children, initial=state.initial, labels=state.labels)
    return replace(
        state,
        regions=[child for child in children if isinstance(child, Region)],
        children=[child for child in children if not isinstance(child, Region)],
    )
