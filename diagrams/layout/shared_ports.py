"""Separates lines that enter one nested state, so that each has its own arrowhead.

A box is laid out before its parent, so it cannot know in which order such lines will arrive. The
parent therefore routes them all to one port, and then assigns the ports in the order of arrival.
"""

from collections.abc import Mapping

from .frames import EdgeSegment, Frame
from .geometry import Line, Port


def group_equivalent_segments(frame: Frame) -> list[list[EdgeSegment]]:
    """Return the segments that cross the border of `frame` towards one state, top to bottom."""
    groups: dict[object, list[EdgeSegment]] = {}
    for segment in sorted(frame.ports, key=frame.ports.__getitem__):
        groups.setdefault((segment.end, segment.side, segment.is_head), []).append(segment)
    return list(groups.values())


def get_merged_ports(frame: Frame) -> dict[EdgeSegment, float]:
    """Return the ports of `frame`, with equivalent segments at the middle one of their ports."""
    return {
        segment: frame.ports[group[len(group) // 2]]
        for group in group_equivalent_segments(frame)
        for segment in group
    }


def separate_ports(frame: Frame, lines: Mapping[EdgeSegment, Line]) -> None:
    """Move the `lines` that were routed to the merged ports of `frame` to their own ports."""
    for group in group_equivalent_segments(frame):
        if frame.ports[group[0]] == frame.ports[group[-1]]:
            continue
        arrival_order = sorted(group, key=lambda segment: _get_arrival_y(segment, lines[segment]))
        _replace_segments(frame, dict(zip(group, arrival_order, strict=True)))
        for segment in group:
            _move_line_end(segment, lines[segment], Port(frame.node, frame.ports[segment]))


def _get_arrival_y(segment: EdgeSegment, line: Line) -> list[float]:
    """Return the y coordinates of the line's curve ends, starting next to the port."""
    points_from_port = line.points[::-1] if segment.side == "w" else line.points
    return [y for _, y in points_from_port[3::3]]


def _replace_segments(frame: Frame, replacements: Mapping[EdgeSegment, EdgeSegment]) -> None:
    frame.ports = {replacements.get(segment, segment): y for segment, y in frame.ports.items()}
    frame.routes = [
        (replacements.get(segment, segment), points) for segment, points in frame.routes
    ]
    for child in frame.children:
        _replace_segments(child, replacements)


def _move_line_end(segment: EdgeSegment, line: Line, port: Port) -> None:
    if segment.side == "w":
        line.right, indexes = port, (-1, -2)
    else:
        line.left, indexes = port, (0, 1)
    for index in indexes:  # the end point and its control point
        x, _ = line.points[index]
        line.points[index] = (x, port.node.y + (port.y or 0))
