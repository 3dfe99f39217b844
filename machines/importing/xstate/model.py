"""The state nodes and transitions of an XState machine, with every target resolved."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...engine import Action, Guard, Invoke, Timer
from ..config_value import ConfigValue

# An exported chart has this in its `meta` if it needs a chart's rules for final states.
NATIVE_FINAL_STATES = "phaselineFinalStates"


@dataclass(eq=False, repr=False)
class StateNode:
    """A state node. `type` is atomic, compound, parallel, final or history."""

    key: str
    parent: StateNode | None
    config: ConfigValue
    type: str = "atomic"
    id: str = ""
    children: dict[str, StateNode] = field(default_factory=dict)
    initial: StateNode | None = None
    entry: list[Action] = field(default_factory=list)
    exit: list[Action] = field(default_factory=list)
    timers: list[Timer] = field(default_factory=list)
    invoke: Invoke | None = None
    tags: list[str] = field(default_factory=list)
    meta: dict[str, Any] = field(default_factory=dict)
    is_deep: bool = False
    default_targets: list[StateNode] = field(default_factory=list)  # Of a history node.

    @cached_property
    def ancestors(self) -> tuple[StateNode, ...]:
        """The proper ancestors, from the parent to the root."""
        return (self.parent, *self.parent.ancestors) if self.parent else ()

    @property
    def substates(self) -> list[StateNode]:
        """The children that can be active, which excludes history nodes."""
        return [child for child in self.children.values() if child.type != "history"]

    def contains_node(self, other: StateNode) -> bool:
        """Return whether `other` is this node or one of its descendants."""
        return other is self or self in other.ancestors

    def is_orthogonal_to(self, other: StateNode) -> bool:
        """Return whether the two nodes are in different regions of one parallel state."""
        if self.contains_node(other) or other.contains_node(self):
            return False
        common_ancestor = next(node for node in self.ancestors if node.contains_node(other))
        return common_ancestor.type == "parallel"

    def iter_subtree(self) -> Iterator[StateNode]:
        yield self
        for child in self.children.values():
            yield from child.iter_subtree()

    def __str__(self) -> str:
        keys = [node.key for node in (self, *self.ancestors) if node.parent]
        return ".".join(reversed(keys)) or "the machine"


@dataclass(eq=False)
class Transition:
    """A transition. `event` is the chart's event name, which may be `ALWAYS` or `DONE`."""

    source: StateNode
    event: str
    config: ConfigValue
    targets: list[StateNode]
    guards: list[Guard]
    actions: list[Action]
    reenter: bool

    @cached_property
    def domain(self) -> StateNode:
        """The node whose active descendants XState exits, if there are `targets`."""
        source = self.source
        if not self.reenter and all(map(source.contains_node, self.targets)):
            return source
        for ancestor in source.ancestors:
            if all(ancestor in target.ancestors for target in self.targets):
                return ancestor
        return source.ancestors[-1] if source.parent else source


@dataclass
class XStateMachine:
    root: StateNode
    transitions: list[Transition]
    context: dict[str, Any]
