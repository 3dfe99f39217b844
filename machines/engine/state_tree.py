"""A chart's states and rules, with every name resolved to a node."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, Literal

from .declarations import (
    DONE,
    Action,
    Guard,
    History,
    Region,
    Rule,
    State,
    get_function_name,
    to_actions,
)
from .errors import NotFound, format_suggestion
from .values import to_name, to_tuple


@dataclass(eq=False, repr=False)
class Node:
    """A state or region in the tree. `id` is the shortest unique suffix of its dotted path."""

    state: State
    parent: Node | None
    is_region: bool = False
    children: list[Node] = field(default_factory=list)
    id: str = "*"
    order: int = 0  # in declaration order

    @property
    def name(self) -> str:
        name: str = self.state.name
        return name

    @property
    def is_parallel(self) -> bool:
        return bool(self.state.regions)

    @property
    def initial(self) -> Node | None:
        """The child that is entered by default, unless the children are regions."""
        if self.is_parallel:
            return None
        initial_name = self.state.initial
        return next((child for child in self.children if initial_name in (None, child.name)), None)

    @cached_property
    def path_from_root(self) -> tuple[Node, ...]:
        """The nodes from below the root down to this one."""
        return (*self.parent.path_from_root, self) if self.parent else ()

    @cached_property
    def ends_chart(self) -> bool:
        """Whether it is final at the top of the chart or of one of the chart's own regions."""
        return self.state.final and all(node.is_region for node in self.path_from_root[:-1])

    def contains(self, other: Node) -> bool:
        """Return whether `other` is this node or a descendant of it."""
        return self.parent is None or self in other.path_from_root

    def label(self, lang: str) -> str:
        return self.state.labels.get(lang, self.name)

    def walk(self) -> Iterator[Node]:
        """Yield this node and its descendants, in declaration order."""
        yield self
        for child in self.children:
            yield from child.walk()

    def __repr__(self) -> str:
        return self.id


def build_node(declaration: State | Region | str, parent: Node | None = None) -> Node:
    if isinstance(declaration, Region):
        name, states = declaration.name, declaration.states
        state = State(name, states, initial=declaration.initial, labels=declaration.labels)
    else:
        state = declaration if isinstance(declaration, State) else State(declaration)
    node = Node(state, parent, isinstance(declaration, Region))
    node.children = [build_node(child, node) for child in (*state.regions, *state.children)]
    return node


def sort_nodes(nodes: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(sorted(nodes, key=lambda node: node.order))


def list_entered_nodes(domain: Node, targets: Collection[Node]) -> list[Node]:
    """Return the descendants of `domain` that are entered to reach `targets`, outermost first.

    Where no target decides, every region and each initial child is entered.
    """
    required = {node for target in targets for node in target.path_from_root}
    nodes = [domain]
    for node in nodes:
        if node.is_parallel:
            nodes += node.children
        elif node.children:
            chosen = next((child for child in node.children if child in required), node.initial)
            nodes.append(chosen or node.children[0])
    return nodes[1:]


@dataclass(frozen=True, eq=False)
class Edge:
    """A rule for one source and one event.

    With `history`, `target` is the state whose history is entered and `targets` are its defaults.
    Otherwise `target` is the first of `targets`.
    """

    source: Node
    event: str
    target: Node | None
    guards: tuple[Guard, ...]
    actions: tuple[Action, ...]
    targets: tuple[Node, ...] = ()
    history: Literal["shallow", "deep"] | None = None
    within: Node | None = None

    @property
    def trigger(self) -> str:
        """The event that selects it. Each state's completion is a separate event."""
        return format_done_trigger(self.source) if self.event == DONE else self.event

    @cached_property
    def id(self) -> str:
        """The rule's name in the trail: `SOURCE: event [guard] -> TARGET`."""
        text = f"{self.source.id}: {self.event}"
        if self.guards:
            text += f" [{', '.join(map(get_function_name, self.guards))}]"
        if self.target and self.history:
            return f"{text} -> {self.history} history of {self.target.id}"
        return f"{text} -> {', '.join(node.id for node in self.targets)}" if self.target else text


def format_done_trigger(node: Node) -> str:
    return f"{DONE} {node.id}"


class StateTree:
    """The nodes of one chart by name, and its edges by source."""

    def __init__(self, root: Node) -> None:
        self.root = root
        self.names = _assign_ids(root)
        self.edges: tuple[Edge, ...] = ()
        self.external_events: dict[str, int] = {}  # each with its declaration index

    @cached_property
    def edges_by_source(self) -> dict[Node, list[Edge]]:
        edges: dict[Node, list[Edge]] = {}
        for edge in self.edges:
            edges.setdefault(edge.source, []).append(edge)
        return edges

    @cached_property
    def history_nodes(self) -> frozenset[Node]:
        """The states whose active descendants are recorded on exit."""
        return frozenset(edge.target for edge in self.edges if edge.history and edge.target)

    def resolve_name(self, name: Any) -> Any:
        """Return the state name for an Enum member: its string value, or else its own name.

        Any other value is returned unchanged.
        """
        if isinstance(name, Enum) and to_name(name) not in self.names and name.name in self.names:
            return name.name
        return to_name(name)

    def get_node(self, name: Any) -> Node:
        """Return the node with that name or unique dotted suffix. Raises `NotFound`."""
        name = self.resolve_name(name)
        matches = self.names.get(name, []) if isinstance(name, str) else []
        if len(matches) > 1:
            raise NotFound(f"{name} could be {' or '.join(node.id for node in matches)}.")
        if not matches:
            hint = format_suggestion(name, [node.id for node in self.root.walk()][1:])
            raise NotFound(f"{self.root.name} has no state {name!r}. {hint}")
        return matches[0]

    def resolve_nodes(self, names: Any, location: str, errors: list[str]) -> tuple[Node, ...]:
        """Return the nodes of one or several `names`. Append an error for each unknown one."""
        nodes = []
        for name in to_tuple(names):
            try:
                nodes.append(self.get_node(name))
            except NotFound as error:
                errors.append(f"{location}: {error}")
        return tuple(nodes)

    def build_edges(self, rule: Rule, errors: list[str]) -> Sequence[Edge]:
        """Return an edge for each source and event of `rule`, appending what is invalid."""
        events = [to_name(event) for event in to_tuple(rule.event)]
        location = f"the rule for {' or '.join(map(str, events))}"
        if not to_tuple(rule.source) or not events:
            errors.append(f"{location}: a rule needs a source and an event.")
        history: Literal["shallow", "deep"] | None = None
        if isinstance(rule.target, History):
            history = "deep" if rule.target.deep else "shallow"
            named_nodes = self.resolve_nodes(rule.target.state, location, errors)
            targets = self.resolve_nodes(rule.target.default, location, errors)
        else:
            named_nodes = targets = self.resolve_nodes(rule.target, location, errors)
        target = next(iter(named_nodes), None)
        within = next(iter(self.resolve_nodes(rule.within, location, errors)), None)
        guards, actions = to_tuple(rule.guard), to_actions(rule.actions)
        return [
            Edge(source, event, target, guards, actions, targets, history, within)
            for source in self.resolve_nodes(rule.source, location, errors)
            for event in events
        ]


def _assign_ids(root: Node) -> dict[str, list[Node]]:
    """Set each node's id and order. Return the nodes that each dotted suffix can mean."""
    suffixes: dict[Node, list[str]] = {}  # shortest first
    names: dict[str, list[Node]] = {}
    for node in list(root.walk())[1:]:
        path = [str(ancestor.name) for ancestor in node.path_from_root]
        suffixes[node] = [".".join(path[index:]) for index in reversed(range(len(path)))]
        for suffix in suffixes[node]:
            names.setdefault(suffix, []).append(node)
    for order, (node, candidates) in enumerate(suffixes.items(), 1):
        node.order = order
        node.id = next((name for name in candidates if len(names[name]) == 1), candidates[-1])
    for name, matches in names.items():  # a full path is never ambiguous
        names[name] = [node for node in matches if suffixes[node][-1] == name] or matches
    return {**names, "*": [root]}
