"""The explored states of a world, numbered in discovery order, and the steps between them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field

from ..engine import Configuration
from ..scenarios.steps import Step
from .world_state import WorldState

ERROR_STATE = -1  # the successor for a step that ends in an error; nothing is known beyond it


@dataclass(slots=True)
class StateLabel:
    """What the liveness analysis needs to know about one state.

    Attributes:
        goals: Whether each of the world's goals holds.
        configurations: The active states of each object, by reference.
        exited_refs: The objects whose active states some step from here changes, if only within
            that step.
    """

    goals: tuple[bool, ...]
    configurations: Mapping[str, Configuration]
    exited_refs: set[str] = field(default_factory=set)


@dataclass
class StateGraph:
    """A breadth-first search tree, with every explored edge.

    Attributes:
        indexes: The index of each state, by its key.
        labels: The label of each state, by index.
        parents: For each state, the index of the state that it was found from, and the step.
        successors: The indexes that one step leads to, for each state that was expanded.
        boundary: The states that the world's `within` or `depth` left unexpanded.
    """

    indexes: dict[Hashable, int] = field(default_factory=dict)
    labels: list[StateLabel] = field(default_factory=list)
    parents: list[tuple[int, Step]] = field(default_factory=list)
    successors: dict[int, set[int]] = field(default_factory=dict)
    boundary: dict[int, WorldState] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    def get_path(self, index: int) -> list[Step]:
        """Return a shortest list of steps from the first state to the state at `index`."""
        steps = []
        while index:
            index, step = self.parents[index]
            steps.append(step)
        return steps[::-1]

    def build_predecessors(self) -> dict[int, list[int]]:
        """Return the inverse of `successors`."""
        predecessors: dict[int, list[int]] = {}
        for index, successors in self.successors.items():
            for successor in successors:
                predecessors.setdefault(successor, []).append(index)
        return predecessors


def collect_reachable(
    edges: Mapping[int, Iterable[int]], starts: Iterable[int], visited: set[int]
) -> set[int]:
    """Add `starts`, and every index that `edges` lead to from them, to `visited` and return it."""
    stack = list(starts)
    while stack:
        if (index := stack.pop()) not in visited:
            visited.add(index)
            stack += edges.get(index, ())
    return visited
