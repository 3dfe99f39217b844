"""The states of one object that are active together."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from .declarations import ALWAYS, Name
from .errors import NotFound, format_suggestion
from .state_tree import Node, StateTree, sort_nodes


class Configuration:
    """The active states: `"PAUSED" in state`, `state["phase"]`.

    Iterating gives their ids, parents included, in declaration order. One with `names` and no
    `leaves` stands for stored states that the chart does not allow.
    """

    def __init__(self, tree: StateTree, leaves: Sequence[Node], names: Iterable[str] = ()) -> None:
        self.tree = tree
        self.leaves = tuple(leaves)
        self.nodes = frozenset([tree.root]).union(*(leaf.path_from_root for leaf in leaves))
        self._states = [node for node in sort_nodes(self.nodes)[1:] if not node.is_region]
        self.names = tuple(names) or tuple(node.id for node in self._states)
        self.final = any(leaf.ends_chart for leaf in leaves)
        self._name_set = frozenset(self.names)
        # The triggers of the active states' rules. After the end, only the final state's.
        sources = [leaf for leaf in leaves if leaf.ends_chart] or self.nodes
        edges = (edge for source in sources for edge in tree.edges_by_source.get(source, ()))
        self.handled = frozenset(edge.trigger for edge in edges)
        self.has_eventless_rules = ALWAYS in self.handled
        self.decision_trees: dict[Any, Any] = {}  # filled by the chart's `TransitionCache`

    @property
    def is_legal(self) -> bool:
        """Whether every region of an active state is active, and one child of any other."""
        active_children = dict.fromkeys(self.nodes, 0)
        for node in self.nodes:
            if node.parent:
                active_children[node.parent] += 1
        return all(
            count == (len(node.children) if node.is_parallel else 1)
            for node, count in active_children.items()
            if node.children
        )

    @cached_property
    def events(self) -> tuple[str, ...]:
        """The handled events that may come from outside."""
        external_events = self.tree.external_events
        return tuple(sorted(self.handled & external_events.keys(), key=external_events.__getitem__))

    @cached_property
    def tags(self) -> frozenset[str]:
        """The tags of all active states."""
        return frozenset(tag for node in self._states for tag in node.state.tags)

    @property
    def meta(self) -> dict[str, Any]:
        """The `meta` of each active state that has any, by the state's id."""
        return {node.id: node.state.meta for node in self._states if node.state.meta}

    def _get_display_names(self, node: Node) -> list[str]:
        active_children = [child for child in sort_nodes(self.nodes) if child.parent is node]
        if node.state.headline or not active_children:
            return [node.id]
        return [name for child in active_children for name in self._get_display_names(child)]

    def __contains__(self, name: object) -> bool:
        if name in self._name_set:
            return True
        if type(name) is not str:
            name = self.tree.resolve_name(name)
        return isinstance(name, str) and not self.nodes.isdisjoint(self.tree.names.get(name, ()))

    def __getitem__(self, region: Name) -> str:
        node = self.tree.get_node(region)
        if node not in self.nodes:
            active_regions = sorted(active.id for active in self.nodes if active.is_region)
            hint = format_suggestion(region, active_regions)
            raise NotFound(f"{region} is not active now. {hint}")
        return ", ".join(self._get_display_names(node))

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Configuration):
            return self.names == other.names
        return bool(str(self) == self.tree.resolve_name(other))

    def __hash__(self) -> int:
        return hash(self.names)

    def __str__(self) -> str:
        return ", ".join(self._get_display_names(self.tree.root) if self.leaves else self.names)

    def __repr__(self) -> str:
        return f"<{self}>"
