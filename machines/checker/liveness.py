"""Finds explored states from which a goal is unreachable, or an object can never change state."""

from collections import deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..engine import get_function_name
from ..worlds import Condition
from .report import Finding
from .search import Search, list_exited_refs
from .state_graph import StateLabel, collect_reachable
from .static_analysis import StaticAnalysis

LOOKAHEAD_STATE_COUNT = 300  # states beyond a world's bound that are searched for progress
MAX_REPORTED_REJECTIONS = 3


class _Requirement(Protocol):
    """A condition that must remain reachable from every state."""

    def is_met(self, label: StateLabel) -> bool: ...

    def describe_violation(self, label: StateLabel) -> tuple[str, str]:
        """Return the subject and the message of the finding."""

    def concerns_object(self, ref: str) -> bool: ...


@dataclass(frozen=True)
class _GoalRequirement:
    """The goal at `position` in the world's `goals` holds."""

    goal: Condition
    position: int

    def is_met(self, label: StateLabel) -> bool:
        return label.goals[self.position]

    def describe_violation(self, label: StateLabel) -> tuple[str, str]:
        name, docstring = get_function_name(self.goal), " ".join((self.goal.__doc__ or "").split())
        return name, f"{name} can no longer be reached" + (f": {docstring}" if docstring else ".")

    def concerns_object(self, ref: str) -> bool:
        return True


@dataclass(frozen=True)
class _ExitRequirement:
    """The object at `ref` leaves its configuration, if its chart has a rule that does so."""

    ref: str
    is_main: bool
    analysis: StaticAnalysis

    def is_met(self, label: StateLabel) -> bool:
        configuration = label.configurations.get(self.ref)
        if configuration is None or self.ref in label.exited_refs:
            return True
        return not self.analysis.has_exit(configuration)

    def describe_violation(self, label: StateLabel) -> tuple[str, str]:
        state = str(label.configurations[self.ref])
        subject = state if self.is_main else f"{self.analysis.chart.name}: {state}"
        return subject, (
            f"{self.ref} can get stuck in {state}: whatever happens next, no rule that leaves it "
            "fires."
        )

    def concerns_object(self, ref: str) -> bool:
        return ref == self.ref


def check_liveness(search: Search, analyses: Sequence[StaticAnalysis]) -> None:
    """Add a `stuck` finding to `search` for each requirement that can become unreachable."""
    if requirements := list(_list_requirements(search, analyses)):
        predecessors = search.graph.build_predecessors()
        for requirement in requirements:
            _check_requirement(search, predecessors, requirement)


def _list_requirements(
    search: Search, analyses: Sequence[StaticAnalysis]
) -> Iterator[_Requirement]:
    for position, goal in enumerate(search.world.goals):
        yield _GoalRequirement(goal, position)
    if search.world.inputs is not None or search.gaps:
        return  # the event that leaves a state may not have been tried
    analyses_by_name = {analysis.chart.name: analysis for analysis in analyses}
    for ref in dict.fromkeys(ref for label in search.graph.labels for ref in label.configurations):
        if analysis := analyses_by_name.get(ref.partition("/")[0]):
            yield _ExitRequirement(ref, ref == search.generator.main_ref, analysis)


def _check_requirement(
    search: Search, predecessors: Mapping[int, Sequence[int]], requirement: _Requirement
) -> None:
    graph = search.graph
    satisfying = [index for index, label in enumerate(graph.labels) if requirement.is_met(label)]
    # Nothing is known beyond an error or the state limit, so those states count as live.
    unexplored = predecessors.keys() - graph.successors.keys() - graph.boundary.keys()
    live = collect_reachable(predecessors, [*satisfying, *unexplored], set())
    reaches_boundary = collect_reachable(predecessors, graph.boundary, set())
    candidates = graph.successors.keys() - live
    reported_subjects = set()
    for index in sorted(candidates, key=lambda index: (index in reaches_boundary, index)):
        if index in live:
            continue
        subject, _ = requirement.describe_violation(graph.labels[index])
        if subject in reported_subjects:
            continue
        if index in reaches_boundary:
            if not search.coverage.complete:
                break
            reachable = collect_reachable(graph.successors, [index], set())
            live_index = _search_beyond_boundary(
                search, sorted(reachable & graph.boundary.keys()), requirement
            )
            if live_index is not None:
                collect_reachable(predecessors, [live_index], live)
                continue
        reported_subjects.add(subject)
        _report_stuck_state(search, index, requirement, is_proved=index not in reaches_boundary)


def _search_beyond_boundary(
    search: Search, start_indexes: Sequence[int], requirement: _Requirement
) -> int | None:
    """Return one of the boundary states `start_indexes` from which `requirement` is reached."""
    graph = search.graph
    queue = deque((index, graph.boundary[index]) for index in start_indexes)
    visited_states: set[Hashable] = set()
    visited_labels = {_build_label_key(graph.labels[index]) for index in start_indexes}
    for _ in range(LOOKAHEAD_STATE_COUNT):
        if not queue:
            break
        start_index, state = queue.popleft()
        for node in filter(None, search.expand_state(state)):
            label = search.build_label(node)
            label.exited_refs.update(list_exited_refs(node))
            if requirement.is_met(label):
                return start_index
            if (state_key := search.build_key(node)) in visited_states:
                continue
            visited_states.add(state_key)
            if (label_key := _build_label_key(label)) in visited_labels:
                queue.append((start_index, node.state))
            else:  # a new configuration is more likely to be progress than a larger counter
                visited_labels.add(label_key)
                queue.appendleft((start_index, node.state))
    return None


def _build_label_key(label: StateLabel) -> Hashable:
    return label.goals, tuple(label.configurations.values())


def _report_stuck_state(
    search: Search, index: int, requirement: _Requirement, is_proved: bool
) -> None:
    subject, message = requirement.describe_violation(search.graph.labels[index])
    if not is_proved:
        message = f"as far as was explored, {message}"
        search.add_gap(
            f"the bound of the world {search.world.name!r} leaves a `stuck` finding unproved. Fix "
            "the chart, widen `within` or `depth`, or use `ignore` for data that only grows."
        )
    rejections = dict.fromkeys(
        f" {entry.ref} rejects {entry.event} ({entry.code}): {entry.reason}"
        for node in filter(None, search.expand_state(search.rebuild_state(index)))
        for entry in node.moment.entries
        if entry.kind == "transition_rejected" and requirement.concerns_object(entry.ref)
    )
    message += "".join(list(rejections)[:MAX_REPORTED_REJECTIONS])
    search.add_finding(
        Finding("error" if is_proved else "warning", "stuck", subject, message), index
    )
