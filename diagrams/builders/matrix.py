"""Builds a table of two parallel regions, with the rules that leave each combination of states."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from phaseline.machines import BadInput, Chart
from phaseline.machines.engine import Edge, Node

from ..model.notation import build_guard_spans, build_state_title, format_event
from ..model.scene import Box, Row, Scene, Span
from ..model.translations import translate_text
from .chart_lookup import find_state
from .overlay import Overlay
from .statechart import build_chart_title


class RegionPair(NamedTuple):
    chart: Chart[Any]
    row_region: Node
    column_region: Node


def select_regions(charts: Sequence[Chart[Any]], names: Sequence[str]) -> RegionPair:
    """Return the regions called `names`, or the largest pair, preferring the first chart.

    Raises:
        BadInput: If `names` are not two sibling regions, or no chart has two regions.
    """
    if names:
        if len(names) != 2:
            raise BadInput("a matrix takes two regions: one for the rows, one for the columns.")
        row_name, column_name = names
        chart, row_region = find_state(charts, row_name)
        column_region = chart.node(column_name)
        are_siblings = row_region is not column_region and row_region.parent is column_region.parent
        if not (row_region.is_region and are_siblings):
            raise BadInput(f"{row_name} and {column_name} are not two regions of the same state.")
        return RegionPair(chart, row_region, column_region)
    pairs = [
        RegionPair(chart, *node.children[:2])
        for chart in charts
        for node in chart.root.walk()
        if node.is_parallel and len(node.children) > 1
    ]
    if not pairs:
        raise BadInput(f"a matrix needs two parallel regions, and {charts[0].name} has none.")
    return max(pairs, key=lambda pair: (pair.chart is charts[0], _count_cells(pair)))


def build_matrix(regions: RegionPair, overlay: Overlay, lang: str) -> Scene:
    """Return the matrix of `regions`, with the cell of the overlay's active states highlighted."""
    chart, row_region, column_region = regions
    column_states = list(_walk_headline_states(column_region))

    def build_cell(*states: Node) -> Box:
        cell = Box("cell", highlight="active" if overlay.active_nodes.issuperset(states) else "")
        if any(state.ends_chart for state in states):  # The other region no longer changes.
            other_region = column_region if states[0].ends_chart else row_region
            text = translate_text(lang, "absorbing, whatever the {}", other_region.name)
            cell.kind, cell.title = "final", [[Span(text, "note")]]
        else:
            cell.rows = _build_exit_rows(chart, states, lang)
        return cell

    def build_table_row(heading: list[Row], cells: list[Box]) -> Box:
        for cell in cells:
            cell.width_share = 2 * len(column_states) // len(cells)
        return Box("group", children=[Box("heading", heading), *cells], flow="across")

    corner = [[Span(f"{row_region.name} ↓", "region")], [Span(f"{column_region.name} →", "region")]]
    headings = [Box("heading", build_state_title(state, lang)) for state in column_states]
    table_rows = [build_table_row(corner, headings)]
    for state in _walk_headline_states(row_region):
        if state.ends_chart:
            cells = [build_cell(state)]
        else:
            cells = [build_cell(state, column_state) for column_state in column_states]
        table_rows.append(build_table_row(build_state_title(state, lang), cells))
    root = Box("chart", build_chart_title(chart, overlay, lang), children=table_rows, flow="down")
    return Scene(chart.name, root)


def _count_cells(pair: RegionPair) -> int:
    row_count = len(list(_walk_headline_states(pair.row_region)))
    return row_count * len(list(_walk_headline_states(pair.column_region)))


def _walk_headline_states(node: Node) -> Iterator[Node]:
    """Yield the states under `node` that `state[region]` can return."""
    for child in node.children:
        if child.children and not (child.state.headline or child.is_parallel):
            yield from _walk_headline_states(child)
        else:
            yield child


def _find_exit_target(chart: Chart[Any], edge: Edge, state: Node) -> Node | None:
    """Return the headline state that `edge` enters, if it leaves `state` within its region."""
    source, target = edge.source, edge.target
    applies = source in (chart.root, *state.path_from_root) or state in source.path_from_root
    if not applies or target is None or state in target.path_from_root:
        return None
    if any(node.is_region and node not in state.path_from_root for node in target.path_from_root):
        return None
    return next((node for node in target.path_from_root if node.state.headline), target)


def _build_exit_rows(chart: Chart[Any], states: Sequence[Node], lang: str) -> list[Row]:
    """Return the rules that leave a cell's row or column. One that leaves both is listed once."""
    rows: dict[object, Row] = {}
    for state, arrow in zip(states, "↓→", strict=True):
        for edge in chart.edges:
            if target := _find_exit_target(chart, edge, state):
                row = [Span(format_event(edge, lang), "event"), *build_guard_spans(edge.guards)]
                key = (target, *(span.text for span in row))
                rows.setdefault(key, [*row, Span(f"{arrow} {target.name}", "taken")])
    return list(rows.values())
