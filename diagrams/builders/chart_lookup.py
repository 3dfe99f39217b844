"""Finds the charts, states and rules that names in a trail or on a command line refer to."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from phaseline.machines import Chart, Entry, NotFound
from phaseline.machines.engine import Edge, Node, format_suggestion

_GUARD_LIST = re.compile(r" \[.*\]")


def get_chart_name(ref: str) -> str:
    """Return the `chart` of a `chart/id` reference."""
    return ref.partition("/")[0]


def include_parts(charts: Iterable[Chart[Any]]) -> list[Chart[Any]]:
    """Return `charts`, each followed by its parts. Of charts with one name, the first is kept."""
    charts_by_name: dict[str, Chart[Any]] = {}
    for chart in charts:
        for member in (chart, *include_parts(chart.parts)):
            charts_by_name.setdefault(member.name, member)
    return list(charts_by_name.values())


def find_state(charts: Sequence[Chart[Any]], name: str) -> tuple[Chart[Any], Node]:
    """Return the first state or region called `name`, else the root of the chart of that name.

    Raises:
        NotFound: If `charts` have neither.
    """
    for chart in charts:
        if name in chart.names:
            return chart, chart.node(name)
    for chart in charts:
        if name == chart.name:
            return chart, chart.root
    valid_names = [node.id for chart in charts for node in chart.root.walk() if node.parent]
    suggestion = format_suggestion(name, valid_names)
    raise NotFound(f"{charts[0].name} has no state {name!r}. {suggestion}")


def resolve_nodes(chart: Chart[Any], names: Iterable[str]) -> list[Node]:
    """Return the nodes called `names`, skipping any that this version of `chart` lacks."""
    return [nodes[0] for name in names if len(nodes := chart.names.get(name, [])) == 1]


def find_rejecting_state(chart: Chart[Any], entry: Entry) -> Node:
    """Return the active leaf at which to show a rejection: the nearest to a rule for its event."""
    leaves = [node for node in resolve_nodes(chart, entry.before) if not node.children]
    source_paths = [
        set(edge.source.path_from_root) for edge in chart.edges if edge.event == entry.event
    ]

    def compute_relevance(leaf: Node) -> tuple[bool, int]:
        common_depths = (len(path.intersection(leaf.path_from_root)) for path in source_paths)
        return leaf.ends_chart, max(common_depths, default=0)

    return max(leaves, key=compute_relevance, default=chart.root)


class RuleIndex:
    """Finds a chart's rules by their ids in the trail, also after a guard has been renamed."""

    def __init__(self, chart: Chart[Any]) -> None:
        self._by_id = {edge.id: edge for edge in reversed(chart.edges)}
        self._by_id_without_guards: dict[str, list[Edge]] = {}
        for edge in chart.edges:
            self._by_id_without_guards.setdefault(_GUARD_LIST.sub("", edge.id), []).append(edge)

    def find_edges(self, rule_ids: Iterable[str]) -> list[Edge]:
        """Return the rules that `rule_ids` name, skipping any that is missing or ambiguous."""
        edges = []
        for rule_id in rule_ids:
            if edge := self._by_id.get(rule_id):
                edges.append(edge)
            elif (
                len(similar := self._by_id_without_guards.get(_GUARD_LIST.sub("", rule_id), []))
                == 1
            ):
                edges += similar
        return edges


def assign_css_classes(chart: Chart[Any]) -> dict[Edge | Node, str]:
    """Return the CSS class by which the player finds each state and rule in the chart's SVG."""
    css_classes: dict[Edge | Node, str] = {node: f"s{node.order}" for node in chart.root.walk()}
    for index, edge in enumerate(chart.edges):
        css_classes[edge] = f"r{index}"
    return css_classes
