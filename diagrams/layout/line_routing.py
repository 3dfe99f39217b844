"""Improves dot's lines: dot aims them at a node's centre, where arrowheads overlap."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from .geometry import LayoutNode, Line, Point, build_straight_curve, sample_path

ENDPOINT_SPACING = 12  # between two line ends on one side of a node
_CORNER_MARGIN = 9  # keeps line ends off the rounded corners
_ARROW_LENGTH = 9
_CLEARANCE = 4  # between a rerouted line and the nodes above and below it
_MAX_ATTEMPTS = 8  # offsets that are tried for one line end, at each spacing
_MIN_ENDPOINT_SPACING = 8  # on a crowded side, which still keeps arrowheads apart


def refine_lines(nodes: Sequence[LayoutNode], lines: Sequence[Line]) -> None:
    """Straighten `lines` where no node is in the way, and spread their ends along the borders."""
    free_ends: list[tuple[Line, LayoutNode, Point]] = []
    for line in lines:
        left, right = line.left, line.right
        if left.y is None:
            free_ends.append((line, left.node, line.points[-1]))
        elif right.y is None:
            free_ends.append((line, right.node, line.points[0]))
        else:
            start = (left.node.x + left.node.width, left.node.y + left.y)
            _route_directly(line, start, (right.node.x, right.node.y + right.y), nodes)
    free_ends.sort(key=lambda free_end: _measure_vertical_offset(*free_end[1:]))
    curved_ends = [
        (line, node)
        for line, node, far_end in free_ends
        if not _route_horizontally(line, node, far_end, nodes)
    ]
    for line, node in curved_ends:
        _move_endpoint(line, node, nodes)


def _measure_vertical_offset(node: LayoutNode, point: Point) -> float:
    return abs(point[1] - node.y - node.height / 2)


def _overlaps_area(node: LayoutNode, left: float, top: float, right: float, bottom: float) -> bool:
    overlaps_x = left < node.x + node.width and node.x < right
    return overlaps_x and top < node.y + node.height and node.y < bottom


def _route_directly(line: Line, start: Point, end: Point, nodes: Sequence[LayoutNode]) -> bool:
    """Replace `line` with one S-curve, and return True, unless a node is in the way."""
    (start_x, start_y), (end_x, end_y) = start, end
    top, bottom = min(start_y, end_y) - _CLEARANCE, max(start_y, end_y) + _CLEARANCE
    other_nodes = (node for node in nodes if node not in (line.left.node, line.right.node))
    if any(_overlaps_area(node, start_x, top, end_x, bottom) for node in other_nodes):
        return False
    if line.arrow == "back":
        start_x += _ARROW_LENGTH
    elif line.arrow == "forward":
        end_x -= _ARROW_LENGTH
    middle_x = (start_x + end_x) / 2
    line.points = [
        start,
        *build_straight_curve(start, (start_x, start_y)),
        *[(middle_x, start_y), (middle_x, end_y), (end_x, end_y)],
        *build_straight_curve((end_x, end_y), end),
    ]
    return True


def _find_free_offsets(
    node: LayoutNode, side: str, preferred: float, is_crowded: bool = False
) -> Iterator[float]:
    """Yield the free offsets on `side` that are near `preferred`, the nearest first.

    If `is_crowded`, they may be further away, closer to other lines, or beyond them.
    """
    side_length = node.height if side in "we" else node.width
    spacing = _MIN_ENDPOINT_SPACING if is_crowded else ENDPOINT_SPACING
    max_shift = 2 * side_length if is_crowded else 2 * ENDPOINT_SPACING
    used_offsets = [offset for used_side, offset in node.attachments if used_side == side]
    for shift in sorted(range(-max_shift, max_shift + 1, 2), key=abs):
        offset = preferred + shift
        if not _CORNER_MARGIN <= offset <= side_length - _CORNER_MARGIN:
            continue
        is_spaced = all(abs(offset - used) >= spacing for used in used_offsets)
        crosses = any((offset - used) * (preferred - used) < 0 for used in used_offsets)
        if is_spaced and (is_crowded or not crosses):
            yield offset


def _route_horizontally(
    line: Line, node: LayoutNode, far_end: Point, nodes: Sequence[LayoutNode]
) -> bool:
    """Route `line` from `far_end` directly into the facing side of `node`, if that is free."""
    side = "w" if node is line.right.node else "e"
    offset = next(_find_free_offsets(node, side, far_end[1] - node.y), None)
    if offset is None:
        return False
    border_x = node.x if side == "w" else node.x + node.width
    start, end = sorted([far_end, (border_x, node.y + offset)])
    is_routed = _route_directly(line, start, end, nodes)
    if is_routed:
        node.attachments.append((side, offset))
    return is_routed


def _move_endpoint(line: Line, node: LayoutNode, nodes: Sequence[LayoutNode]) -> None:
    """Move the end of `line` along the border of `node`, away from corners and other lines."""
    starts_at_node = node is line.left.node
    points = line.points if starts_at_node else line.points[::-1]
    end_x, end_y = points[0]
    x, y = end_x - node.x, end_y - node.y
    distances = {"w": x, "e": node.width - x, "n": y, "s": node.height - y}
    side = min(distances, key=distances.__getitem__)
    offset = y if side in "we" else x
    moved_count = 2 if line.arrow == "none" else 5  # An arrow's straight end moves as a whole.
    candidates = chain(
        islice(_find_free_offsets(node, side, offset), _MAX_ATTEMPTS),
        islice(_find_free_offsets(node, side, offset, is_crowded=True), _MAX_ATTEMPTS),
    )
    for candidate in candidates:
        dx, dy = (0, candidate - offset) if side in "we" else (candidate - offset, 0)
        moved = [(px + dx, py + dy) for px, py in points[:moved_count]] + points[moved_count:]
        if not _crosses_node(moved[: moved_count + 2], nodes):
            points, offset = moved, candidate
            break
    node.attachments.append((side, offset))
    line.points = points if starts_at_node else points[::-1]


def _crosses_node(points: Sequence[Point], nodes: Sequence[LayoutNode]) -> bool:
    """Whether the path through `points` passes through the interior of one of `nodes`."""
    xs, ys = zip(*points, strict=True)
    nearby_nodes = [
        node for node in nodes if _overlaps_area(node, min(xs), min(ys), max(xs), max(ys))
    ]
    return any(
        node.x + 2 < x < node.x + node.width - 2 and node.y + 2 < y < node.y + node.height - 2
        for x, y in sample_path(points, spacing=4)
        for node in nearby_nodes
    )
