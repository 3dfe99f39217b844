"""Merges a chart's rules for drawing, and finds the actions that all of them share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from phaseline.machines import DONE, Chart
from phaseline.machines.engine import Edge, Node, get_function_name


@dataclass(eq=False)
class RuleGroup:
    """Rules that differ only in their source, drawn once from `source`.

    Attributes:
        priority: The 1-based order in which the rule is tried among those of `source` for its
            event, or None if it has no competitor.
    """

    source: Node
    edges: list[Edge]
    priority: int | None = None

    @property
    def rule(self) -> Edge:
        return self.edges[0]


@dataclass(frozen=True)
class CommonActions:
    """The actions that every rule runs, such as the machine-wide callbacks of an imported chart.

    Attributes:
        sequence: The actions in order, with "…" where a rule's own actions run.
        edges: The rules that run them: all, or all but the internal rules of timers.
    """

    sequence: Sequence[object] = ()
    edges: frozenset[Edge] = frozenset()

    def get_own_actions(self, edge: Edge) -> list[object]:
        """Return the actions of `edge` that are not common to every rule."""
        common_names = set(map(get_function_name, self.sequence)) if edge in self.edges else set()
        return [action for action in edge.actions if get_function_name(action) not in common_names]


def group_rules(chart: Chart[Any]) -> list[RuleGroup]:
    """Return the chart's rules, with any that all children of a state have moved to that state."""
    groups_by_source: dict[Node, list[RuleGroup]] = {node: [] for node in chart.root.walk()}
    for edge in chart.edges:
        groups_by_source[edge.source].append(RuleGroup(edge.source, [edge]))
    for node in reversed(groups_by_source):
        if node.parent and not node.is_parallel and len(node.children) > 1:
            _hoist_shared_rules(node, groups_by_source)
    for groups in groups_by_source.values():
        _assign_priorities(groups)
    return [group for groups in groups_by_source.values() for group in groups]


def _hoist_shared_rules(parent: Node, groups_by_source: dict[Node, list[RuleGroup]]) -> None:
    # Only a child's last rule for an event keeps its priority when it moves to the parent.
    last_groups = [
        {group.rule.event: group for group in groups_by_source[child]} for child in parent.children
    ]
    parent_events = {group.rule.event for group in groups_by_source[parent]}
    for event, first_group in last_groups[0].items():
        groups = [by_event[event] for by_event in last_groups if event in by_event]
        target = first_group.rule.target
        is_shared = len(groups) == len(parent.children) and all(
            _get_behavior(group.rule) == _get_behavior(first_group.rule) for group in groups
        )
        stays_in_parent = target and parent in target.path_from_root
        # The parent's `DONE` is another condition than that of its children.
        if is_shared and not stays_in_parent and event not in (DONE, *parent_events):
            for group in groups:
                groups_by_source[group.source].remove(group)
            edges = [edge for group in groups for edge in group.edges]
            groups_by_source[parent].append(RuleGroup(parent, edges))


def _get_behavior(edge: Edge) -> tuple[object, ...]:
    return edge.target, edge.targets, edge.history, edge.within, edge.guards, edge.actions


def _assign_priorities(groups: Sequence[RuleGroup]) -> None:
    groups_by_event: dict[str, list[RuleGroup]] = {}
    for group in groups:
        groups_by_event.setdefault(group.rule.event, []).append(group)
    for competitors in groups_by_event.values():
        if len(competitors) > 1:
            for priority, group in enumerate(competitors, 1):
                group.priority = priority


def find_common_actions(chart: Chart[Any]) -> CommonActions:
    """Return the actions, compared by name, that at least two rules have and none lacks."""
    timer_events = {timer.event for node in chart.states for timer in node.state.timers}
    rules_except_timeouts = [
        edge for edge in chart.edges if edge.target or edge.event not in timer_events
    ]
    for edges in (chart.edges, rules_except_timeouts):
        name_sets = [set(map(get_function_name, edge.actions)) for edge in edges]
        if len(edges) > 1 and (common_names := set.intersection(*name_sets)):
            longest = max((edge.actions for edge in edges), key=len)
            sequence: list[object] = []
            for is_common, actions in groupby(
                longest, key=lambda action: get_function_name(action) in common_names
            ):
                sequence += actions if is_common else ["…"]
            return CommonActions(sequence, frozenset(edges))
    return CommonActions()
