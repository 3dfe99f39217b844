"""Converts a scene into the outlines and positioned texts that SVG, PNG and PDF all render."""

from dataclasses import dataclass, field
from math import dist
from typing import NamedTuple

from ..model.scene import Box, Link, Scene
from ..model.theme import (
    ACTIVE_COLOR,
    BOX_STYLES,
    INITIAL_MARKER_COLOR,
    LINE_COLOR,
    BoxStyle,
    get_box_style,
)
from .box_layout import lay_out_scene
from .frames import (
    DIVIDER_HEIGHT,
    INITIAL_MARKER_SIZE,
    STACK_GAP,
    EdgeSegment,
    Frame,
    Label,
    get_padding,
)
from .geometry import (
    Point,
    Side,
    build_polyline,
    build_rounded_rectangle,
    build_straight_curve,
    get_opposite_side,
    transpose_if,
)
from .text_layout import PositionedText

MARGIN = 12
_CORNER_RADIUS = 9


@dataclass
class Outline:
    """A path of consecutive cubic Bézier curves. `role` names its part of a figure."""

    role: str
    points: list[Point]
    style: BoxStyle


@dataclass
class Figure:
    """Everything that is rendered for one box or link."""

    subject: Box | Link
    outlines: list[Outline] = field(default_factory=list)
    texts: list[PositionedText] = field(default_factory=list)


@dataclass
class Picture:
    """A diagram in absolute coordinates, with its figures in painting order."""

    name: str
    width: int
    height: int
    figures: list[Figure]


def build_picture(scene: Scene) -> Picture:
    """Lay out `scene` and return its figures."""
    frame = lay_out_scene(scene)
    width, height = frame.node.width, frame.node.height
    builder = _FigureBuilder()
    builder.add_frame(frame, (MARGIN, MARGIN), (width, height))
    figures = [*builder.box_figures, *builder.build_link_figures()]
    return Picture(scene.name, width + 2 * MARGIN, height + 2 * MARGIN, figures)


class _PositionedLabel(NamedTuple):
    label: Label
    corner: Point


class _FigureBuilder:
    def __init__(self) -> None:
        self.box_figures: list[Figure] = []
        self._labels: list[_PositionedLabel] = []
        self._border_x: dict[Box, dict[Side, float]] = {}
        self._routes: dict[tuple[Link, bool], list[Point]] = {}  # keyed by (link, is_head)

    def add_frame(self, frame: Frame, corner: Point, size: Point) -> None:
        """Add a box and its contents. A region or cell may get a larger `size` than it needs."""
        box, (x, y), (width, height) = frame.box, corner, size
        left, top = x + frame.origin[0], y + frame.origin[1]
        self._border_x[box] = {"w": x, "e": x + width}
        self.box_figures.append(_build_box_figure(frame, corner, size))
        for label in frame.labels:
            self._labels.append(_PositionedLabel(label, (left + label.node.x, top + label.node.y)))
        for segment in frame.ports:
            if segment.end is box:
                self._extend_to_border(segment, segment.side)
        for segment, points in frame.routes:
            self._extend_route(segment, [(left + px, top + py) for px, py in points])
            if segment.end in self._border_x:  # Only ancestors have been added so far.
                self._extend_to_border(segment, get_opposite_side(segment.side))

        available_width = width - frame.origin[0] - get_padding(box)[0]
        total_shares = sum(child.width_share for child in box.children)
        for child in frame.children:
            if box.flow == "across":
                cell_width = (available_width + STACK_GAP) / total_shares * child.box.width_share
                self.add_frame(child, (left, top), (cell_width - STACK_GAP, height))
                left += cell_width
                continue
            node = child.node
            child_width = available_width if box.flow == "down" else node.width
            changes_axes = child.is_transposed != frame.is_transposed
            self.add_frame(
                child,
                transpose_if((left + node.x, top + node.y), changes_axes),
                transpose_if((child_width, node.height), changes_axes),
            )

    def build_link_figures(self) -> list[Figure]:
        """Return the figures of all links, with the taken ones last so that they are on top."""
        labels = sorted(self._labels, key=lambda item: item.label.link.is_taken)
        return [self._build_link_figure(label, corner) for label, corner in labels]

    def _extend_route(self, segment: EdgeSegment, points: list[Point]) -> None:
        route = self._routes.setdefault((segment.link, segment.is_head), [])
        if route:
            (start_x, _), (_, route_y) = points[0], route[-1]
            route += [*build_straight_curve(route[-1], (start_x, route_y)), *points[1:]]
        else:
            route += points

    def _extend_to_border(self, segment: EdgeSegment, side: Side) -> None:
        route = self._routes[segment.link, segment.is_head]
        _, route_y = route[-1]
        route += build_straight_curve(route[-1], (self._border_x[segment.end][side], route_y))

    def _join_segments(self, label: Label, label_x: float) -> list[Point]:
        """Return the whole route of a link, from its source past its `label` to its target."""
        head = self._routes[label.link, True]
        if label.link.source is None:
            return head
        route = self._routes[label.link, False][::-1]
        if label.is_u_turn:
            (_, top), (_, bottom) = route[-1], head[0]
            right = label_x + label.node.width
            route += build_straight_curve(route[-1], (right - 8, top))
            route += [(right + 3, top), (right + 3, bottom), (right - 8, bottom)]
        return [*route, *build_straight_curve(route[-1], head[0]), *head[1:]]

    def _build_link_figure(self, label: Label, corner: Point) -> Figure:
        link = label.link
        route = self._join_segments(label, corner[0])
        line, arrowhead = _split_arrowhead([transpose_if(p, label.is_transposed) for p in route])
        color, stroke_width = (ACTIVE_COLOR, 2) if link.is_taken else (LINE_COLOR, 1.1)
        outlines = [
            Outline("line", line, BoxStyle(None, color, stroke_width, link.is_dashed)),
            Outline("arrow", arrowhead, BoxStyle(color, color)),
        ]
        x, y = transpose_if(corner, label.is_transposed)
        if link.source is None:
            size = INITIAL_MARKER_SIZE
            circle = build_rounded_rectangle((x, y), (size, size), size / 2)
            style = BoxStyle(INITIAL_MARKER_COLOR, INITIAL_MARKER_COLOR)
            outlines.append(Outline("start", circle, style))
        if label.is_transposed:
            return Figure(link, outlines, label.text.offset_texts(x + 8, y + 2))
        return Figure(link, outlines, label.text.offset_texts(x + 2, y + 4 * label.is_u_turn))


def _build_box_figure(frame: Frame, corner: Point, size: Point) -> Figure:
    box, style = frame.box, get_box_style(frame.box)
    x, y = transpose_if(corner, frame.is_transposed)
    width, height = transpose_if(size, frame.is_transposed)
    figure = Figure(box)
    if style.stroke:
        radius = min(width, height) / 2 if box.kind == "history" else _CORNER_RADIUS
        border = build_rounded_rectangle((x, y), (width, height), radius)
        figure.outlines.append(Outline("border", border, style))
    if box.kind == "final":
        ring = build_rounded_rectangle((x + 4, y + 4), (width - 8, height - 8), 6)
        figure.outlines.append(Outline("ring", ring, BoxStyle(None, style.stroke)))

    padding_x, padding_y = get_padding(box)
    left, top = x + padding_x, y + padding_y
    title_left = left
    if box.title and not box.children:  # A leaf state's text is centred.
        title_left = x + (width - frame.title.width) / 2
        top = y + (height - frame.header_height) / 2
    figure.texts = frame.title.offset_texts(title_left, top)
    top += frame.title.height
    if frame.has_divider:
        divider_width = width - 2 * padding_x
        if box.children and frame.is_transposed:  # Lines from above pass beside the header.
            divider_width = max(frame.title.width, frame.rows.width)
        divider = build_polyline((left, top + 3), (left + divider_width, top + 3))
        divider_style = BoxStyle(None, BOX_STYLES["chart"].stroke)
        figure.outlines.append(Outline("divider", divider, divider_style))
        top += DIVIDER_HEIGHT
    figure.texts += frame.rows.offset_texts(left, top)
    return figure


def _split_arrowhead(route: list[Point]) -> tuple[list[Point], list[Point]]:
    """Return `route`, whose last curve is straight, shortened for an arrowhead, and that head."""
    start, end = route[-4], route[-1]
    length = dist(start, end) or 1
    (start_x, start_y), (end_x, end_y) = start, end
    dx, dy = (end_x - start_x) / length, (end_y - start_y) / length
    tip = (end_x - dx, end_y - dy)
    base_x, base_y = end_x - 8.5 * dx, end_y - 8.5 * dy
    corners = [(base_x + offset * dy, base_y - offset * dx) for offset in (3, -3)]
    line = [*route[:-3], *build_straight_curve(start, (base_x, base_y))]
    return line, build_polyline(tip, *corners, tip)
