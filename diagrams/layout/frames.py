"""The result of the layout: a frame for each box, and a label and two segments for each link."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..model.scene import Box, Link
from .geometry import LayoutNode, Point, Side
from .text_layout import TextBlock

PADDING = 14
STACK_GAP = 12
DIVIDER_HEIGHT = 7
INITIAL_MARKER_SIZE = 12


class EdgeSegment(NamedTuple):
    """The part of a link from its label to `end`. It enters boxes through their `side`."""

    link: Link
    end: Box
    side: Side
    is_head: bool


@dataclass
class Label:
    """A link's text. The line runs along its bottom edge, or around it in a U-turn."""

    link: Link
    text: TextBlock
    node: LayoutNode
    is_u_turn: bool
    is_transposed: bool


@dataclass
class Frame:
    """A box with its contents, positioned relative to its top left corner.

    Attributes:
        is_transposed: Whether x and y are swapped, which makes links run downwards.
        origin: The offset of the children, labels and routes.
        routes: The points of each segment at this level, in the direction of its end.
        ports: The y coordinate at which each segment from outside crosses the border.
    """

    box: Box
    title: TextBlock
    rows: TextBlock
    node: LayoutNode
    is_transposed: bool
    origin: Point = (0, 0)
    children: list[Frame] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    routes: list[tuple[EdgeSegment, list[Point]]] = field(default_factory=list)
    ports: dict[EdgeSegment, float] = field(default_factory=dict)

    @property
    def has_divider(self) -> bool:
        return bool(self.title.texts and self.rows.texts)

    @property
    def header_height(self) -> float:
        return self.title.height + self.rows.height + (DIVIDER_HEIGHT if self.has_divider else 0)


def get_padding(box: Box) -> Point:
    """Return the horizontal and vertical space between the border of `box` and its contents."""
    if box.kind == "group":
        return 0, 0
    if box.kind == "history":
        return 0, 7
    if box.children:
        return PADDING, 10
    return (PADDING + 2, 11) if box.kind == "final" else (PADDING - 2, 7)
