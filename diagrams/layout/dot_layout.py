"""Positions one nesting level of a diagram with `dot`: rectangles and the lines between them."""

import json
from collections.abc import Sequence
from itertools import pairwise

from .geometry import LayoutNode, Line, Point, Port, Side, build_straight_curve
from .graphviz_runtime import run_graphviz

POINTS_PER_INCH = 72
MAX_REFINED_LINES = 240  # With more lines, dot gets fewer iterations and lines are not refined.


def position_nodes(nodes: Sequence[LayoutNode], lines: Sequence[Line], column_count: int) -> Point:
    """Set the position of `nodes` and the points of `lines`. Return the total width and height."""
    result = json.loads(run_graphviz(_build_source(nodes, lines, column_count), "json0"))
    left, bottom, right, top = map(float, result["bb"].split(","))

    def parse_point(text: str) -> Point:
        x, y = text.split(",")[-2:]
        return float(x) - left, top - float(y)

    for dot_node in result["objects"]:
        if "pos" in dot_node:  # Subgraphs are listed too, with no position.
            node = nodes[int(dot_node["name"].removeprefix("n"))]
            center_x, center_y = parse_point(dot_node["pos"])
            node.x, node.y = center_x - node.width / 2, center_y - node.height / 2
    for dot_edge in result.get("edges", ()):
        line = lines[int(dot_edge["id"])]
        line.points = [parse_point(text) for text in dot_edge["pos"].split()]
        if line.arrow == "forward":  # dot lists the arrow's tip before the curve.
            tip = line.points.pop(0)
            line.points += build_straight_curve(line.points[-1], tip)
        elif line.arrow == "back":
            tip = line.points.pop(0)
            line.points[:0] = reversed(build_straight_curve(line.points[0], tip))
    return right - left, top - bottom


def _format_node_attributes(node: LayoutNode, port_offsets: set[int]) -> str:
    """A node with ports is an HTML table: no other shape takes ports at arbitrary heights."""
    if not port_offsets:
        width, height = node.width / POINTS_PER_INCH, node.height / POINTS_PER_INCH
        return f"shape=box,fixedsize=true,width={width:.4f},height={height:.4f}"
    port_borders = (offset + delta for offset in port_offsets for delta in (-1, 1))
    cells = "".join(
        f'<tr><td port="p{top + 1}" fixedsize="true" width="{node.width}" height="{bottom - top}">'
        "</td></tr>"
        for top, bottom in pairwise(sorted({0, node.height, *port_borders}))
    )
    return f'label=<<table border="0" cellspacing="0" cellpadding="0">{cells}</table>>'


def _build_source(nodes: Sequence[LayoutNode], lines: Sequence[Line], column_count: int) -> str:
    names = {node: f"n{index}" for index, node in enumerate(nodes)}
    port_offsets: dict[LayoutNode, set[int]] = {node: set() for node in nodes}

    def format_port(port: Port, side: Side) -> str:
        if port.y is None:
            return names[port.node]
        offset = 2 * round(port.y / 2)  # Each port is a table cell that is two points high.
        port_offsets[port.node].add(offset)
        return f"{names[port.node]}:p{offset}:{side}"

    edge_statements = [
        f"{format_port(line.left, 'e')}->{format_port(line.right, 'w')}"
        f"[id={index},dir={line.arrow},weight={line.weight}]"
        for index, line in enumerate(lines)
    ]
    node_statements = [
        f"{names[node]}[{_format_node_attributes(node, port_offsets[node])}]" for node in nodes
    ]
    rank_statements = [
        f"{{rank={rank};{';'.join(members)}}}"
        for side, rank in (("w", "source"), ("e", "sink"))
        if (members := [names[node] for node in nodes if node.side == side])
    ]
    iterations = "nslimit=1;mclimit=0.1" if len(lines) > MAX_REFINED_LINES else "mclimit=4"
    rank_gap_inches = min(2.5, max(0.36, len(lines) / column_count / 18))
    settings = [
        f"rankdir=LR;nodesep=0.17;ranksep={rank_gap_inches:.2f};{iterations}",
        'node[shape=plain,label=""]',
        "edge[arrowsize=0.8]",
    ]
    statements = [*settings, *node_statements, *rank_statements, *edge_statements]
    return "\n".join(["digraph{", *statements, "}"])
