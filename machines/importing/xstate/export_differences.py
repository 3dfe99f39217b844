"""Reports the parts of a chart that XState would run differently."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

from ...engine import ALWAYS, DONE, Action, Chart, Edge, Node
from ..diagnostics import Diagnostics
from .export_behaviour import get_raised_event


def are_orthogonal(first: Node, second: Node) -> bool:
    """Return whether the nodes are in different regions of one parallel state."""
    for first_step, second_step in zip(first.path_from_root, second.path_from_root, strict=False):
        if first_step is not second_step:
            return first_step.is_region
    return False


def needs_native_final_states(chart: Chart[Any]) -> bool:
    """Return whether a final state of `chart` ends other regions or has rules of its own."""
    has_final_region = chart.root.is_parallel and any(node.ends_chart for node in chart.states)
    return has_final_region or any(edge.source.ends_chart for edge in chart.edges)


def report_differences(chart: Chart[Any], diagnostics: Diagnostics) -> None:
    """Add a warning to `diagnostics` for each difference in behaviour."""
    sources = {edge.source for edge in chart.edges}
    for node in chart.states:
        if node.ends_chart and chart.root.is_parallel:
            diagnostics.add_warning(node.id, "it ends the object. XState waits for every region.")
        if node.ends_chart and node in sources:
            diagnostics.add_warning(node.id, "XState runs no rule after a top-level final state.")
    edges_by_event: dict[str, list[Edge]] = {}
    for edge in chart.edges:
        edges_by_event.setdefault(edge.event, []).append(edge)
        if edge.event == "*" or edge.event.endswith(".*"):
            diagnostics.add_warning(edge.event, "XState reads this event name as a wildcard.")
        if edge.history and edge.target and edge.target.contains(edge.source):
            is_exited = edge.within is not None or edge.source is edge.target
            if not is_exited:
                message = "XState does not exit a state when going to its history from inside."
                diagnostics.add_warning(edge.id, message)
    if chart.document_order:
        return
    for edge in edges_by_event.get(ALWAYS, ()):
        if not edge.target or _can_be_active_together(edge.source, edge.target):
            message = "its source may stay active, and XState then takes it after every event."
            diagnostics.add_warning(edge.id, message)
    for event, edges in edges_by_event.items():
        edges_in_regions = [edge for edge in edges if _is_in_region(edge.source)]
        for first, second in combinations(edges_in_regions if event != DONE else (), 2):
            if are_orthogonal(first.source, second.source):
                _report_conflict(first, second, diagnostics)
    _report_raise_order(chart, diagnostics)


def _can_be_active_together(first: Node, second: Node) -> bool:
    return first.contains(second) or second.contains(first) or are_orthogonal(first, second)


def _is_in_region(node: Node) -> bool:
    return any(ancestor.is_region for ancestor in node.path_from_root)


def _report_conflict(first: Edge, second: Edge, diagnostics: Diagnostics) -> None:
    for edge, other in ((first, second), (second, first)):
        region = next(n for n in edge.source.path_from_root if not n.contains(other.source))
        if edge.target and not region.contains(edge.target):
            message = "one rule leaves a region while another region has one too. XState takes the "
            diagnostics.add_warning(edge.event, message + "first in document order.")
    if first.event == ALWAYS and first.actions and second.actions:
        diagnostics.add_warning(ALWAYS, "XState runs the actions of two regions in order of entry.")


def _raises_event(actions: Iterable[Action]) -> bool:
    return any(map(get_raised_event, actions))


def _report_raise_order(chart: Chart[Any], diagnostics: Diagnostics) -> None:
    """The order of actions differs between regions, and decides the order of internal events."""
    nodes = [edge.source for edge in chart.edges if _raises_event(edge.actions)]
    nodes += [n for n in chart.states if _raises_event((*n.state.on_entry, *n.state.on_exit))]
    done_sources = {edge.source for edge in chart.edges if edge.event == DONE}
    nodes += [node for node in chart.states if node.state.final and node.parent in done_sources]
    for first, second in combinations(filter(_is_in_region, dict.fromkeys(nodes)), 2):
        if are_orthogonal(first, second):
            message = "XState may queue its raised or done event in another order among regions."
            diagnostics.add_warning(first.id, message)
