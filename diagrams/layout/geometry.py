"""The rectangles, lines and Bézier helpers of the layout. The y axis points down."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, starmap
from math import ceil, dist
from typing import Literal

type Point = tuple[float, float]
type Side = Literal["w", "e"]


@dataclass(eq=False)
class LayoutNode:
    """A rectangle to be positioned.

    Attributes:
        side: The side of the parent at which the node must stay, if any.
        attachments: The compass side and the offset along it of each line that ends at the node.
    """

    width: int
    height: int
    side: Side | None = None
    x: float = 0
    y: float = 0
    attachments: list[tuple[str, float]] = field(default_factory=list)


@dataclass(frozen=True)
class Port:
    """Where a line meets a node: `y` points below its top, or anywhere if `y` is None."""

    node: LayoutNode
    y: float | None = None


@dataclass(eq=False)
class Line:
    """A line from left to right. `points` are consecutive cubic Bézier curves."""

    left: Port
    right: Port
    arrow: Literal["none", "forward", "back"] = "none"
    weight: int = 1
    points: list[Point] = field(default_factory=list)


def round_up_to_even(length: float) -> int:
    return 2 * ceil(length / 2)


def transpose_if(point: Point, is_transposed: bool) -> Point:
    x, y = point
    return (y, x) if is_transposed else point


def get_opposite_side(side: Side) -> Side:
    return "e" if side == "w" else "w"


def build_straight_curve(start: Point, end: Point) -> list[Point]:
    """Return the three points that extend a path from `start` to `end` in a straight line."""
    return [start, end, end]


def build_polyline(*corners: Point) -> list[Point]:
    """Return a path of straight curves through `corners`."""
    points = [corners[0]]
    for start, end in pairwise(corners):
        points += build_straight_curve(start, end)
    return points


def sample_path(points: Sequence[Point], spacing: float) -> Iterator[Point]:
    """Yield points about `spacing` apart on the consecutive cubic Bézier curves in `points`."""
    for start in range(0, len(points) - 3, 3):
        controls = points[start : start + 4]
        (x0, y0), (x1, y1), (x2, y2), (x3, y3) = controls
        step_count = int(sum(starmap(dist, pairwise(controls))) / spacing) + 1
        for step in range(1, step_count + 1):
            t = step / step_count
            w0, w1, w2, w3 = (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3
            yield w0 * x0 + w1 * x1 + w2 * x2 + w3 * x3, w0 * y0 + w1 * y1 + w2 * y2 + w3 * y3


def build_rounded_rectangle(corner: Point, size: Point, radius: float) -> list[Point]:
    """Return the closed path of a rectangle with its top left at `corner`."""
    (left, top), (width, height) = corner, size
    right, bottom = left + width, top + height
    handle = radius * 0.45  # from a corner to the control points of its arc
    arcs = [
        [
            (right - radius, top),
            (right - handle, top),
            (right, top + handle),
            (right, top + radius),
        ],
        [
            (right, bottom - radius),
            (right, bottom - handle),
            (right - handle, bottom),
            (right - radius, bottom),
        ],
        [
            (left + radius, bottom),
            (left + handle, bottom),
            (left, bottom - handle),
            (left, bottom - radius),
        ],
        [(left, top + radius), (left, top + handle), (left + handle, top), (left + radius, top)],
    ]
    points = [(left + radius, top)]
    for arc_start, *arc in arcs:
        points += [*build_straight_curve(points[-1], arc_start), *arc]
    return points
