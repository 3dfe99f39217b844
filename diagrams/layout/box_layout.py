"""Lays out a scene, from the innermost boxes outwards.

Graphviz's clusters cannot keep regions in order, start an edge at their own border or keep edges
off their titles. So the inside of each box is laid out separately, and the box is then one
rectangle among its siblings. A label is a rectangle too, so no line can cross it. From the label,
one segment of its link leads to the source and one to the target, through a port in each border
that it crosses.

Links always run from left to right here. A chart that runs downwards is laid out transposed, with
x and y swapped, and `shapes` swaps them back.
"""

from collections import Counter
from collections.abc import Sequence

from ..model.scene import Box, Link, Scene
from .column_assignment import SiblingLink, assign_columns
from .dot_layout import MAX_REFINED_LINES, position_nodes
from .frames import INITIAL_MARKER_SIZE, PADDING, STACK_GAP, EdgeSegment, Frame, Label, get_padding
from .geometry import (
    LayoutNode,
    Line,
    Point,
    Port,
    Side,
    get_opposite_side,
    round_up_to_even,
    transpose_if,
)
from .line_routing import ENDPOINT_SPACING, refine_lines
from .shared_ports import get_merged_ports, separate_ports
from .text_layout import TextBlock, wrap_columns, wrap_rows

LABEL_WIDTH, STATE_WIDTH, HEADER_WIDTH = 160, 250, 640
MIN_CONTENT_WIDTH = 30
MAX_STATE_SIDE = 450
MAX_LINKS_FOR_BOTH_DIRECTIONS = 120  # A larger chart is laid out only once.
MAX_SEPARATE_PORTS = 24  # With more segments through one border, those to one state merge.
_PORT_OFFSET = 2  # from the top of a border node to its line


def lay_out_scene(scene: Scene) -> Frame:
    """Return the frame of the scene's root, which contains all other frames."""
    return _BoxLayout(scene, is_transposed=False).build_frame(scene.root, scene.links, [])


def _lay_out_chart(scene: Scene, box: Box, links: Sequence[Link]) -> Frame:
    """Lay out across, unless that exceeds the page width and down needs less scaling to fit."""
    page_width, page_height = scene.page_size
    candidates = []
    if scene.direction != "down":
        across = _BoxLayout(scene, is_transposed=False).build_frame(box, links, [])
        may_transpose = 0 < len(links) <= MAX_LINKS_FOR_BOTH_DIRECTIONS
        if scene.direction or across.node.width <= page_width or not may_transpose:
            return across
        candidates.append(across)
    down = _BoxLayout(scene, is_transposed=True).build_frame(box, links, [])
    down.node = LayoutNode(down.node.height, down.node.width)  # The parent is not transposed.
    return min(
        [*candidates, down],
        key=lambda frame: max(frame.node.width / page_width, frame.node.height / page_height),
    )


class _BoxLayout:
    def __init__(self, scene: Scene, is_transposed: bool) -> None:
        self.scene = scene
        self.paths = scene.compute_paths()
        self.is_transposed = is_transposed

    def build_frame(
        self, box: Box, links: Sequence[Link], incoming: Sequence[EdgeSegment]
    ) -> Frame:
        """Lay out `box`, with the `links` inside it and the `incoming` segments from outside."""
        title_width = HEADER_WIDTH if box.children else STATE_WIDTH
        title = wrap_rows(box.title, title_width, centered=not box.children)
        frame = Frame(box, title, self._wrap_body(box), LayoutNode(0, 0), self.is_transposed)
        padding_x, padding_y = get_padding(box)
        header_height = frame.header_height
        content_width = content_height = 0.0
        if box.children:
            if header_height:
                header_height += 8
            frame.origin = transpose_if((padding_x, padding_y + header_height), self.is_transposed)
            add_children = self._add_linked if box.flow == "linked" else self._add_stacked
            content_size = add_children(frame, links, incoming)
            content_width, content_height = transpose_if(content_size, self.is_transposed)
            if self.is_transposed:
                content_width += _shift_past_header(frame)
            if padding_y:
                content_height += 4
        width = max(title.width, frame.rows.width, content_width, MIN_CONTENT_WIDTH)
        size = (width + 2 * padding_x, header_height + content_height + 2 * padding_y)
        frame.node.width, frame.node.height = map(
            round_up_to_even, transpose_if(size, self.is_transposed)
        )
        return frame

    def _find_child(self, box: Box, descendant: Box | None) -> Box | None:
        """Return the child of `box` that is or contains `descendant`, if any."""
        path = self.paths[descendant] if descendant else ()
        depth = len(self.paths[box])
        return path[depth] if len(path) > depth and path[depth - 1] is box else None

    def _resolve_link(self, box: Box, link: Link) -> SiblingLink:
        tail = self._find_child(box, link.source or link.container)
        return SiblingLink(link, tail, self._find_child(box, link.target))

    def _wrap_body(self, box: Box) -> TextBlock:
        if self.is_transposed or box.kind == "cell" or box.row_width:
            return wrap_rows(box.rows, box.row_width or STATE_WIDTH)
        column_width, max_single_column_rows = (
            (HEADER_WIDTH, 3) if box.children else (STATE_WIDTH, 8)
        )
        column_count = 2 if len(box.rows) > max_single_column_rows else 1
        return wrap_columns(box.rows, column_width, column_count)

    def _add_stacked(
        self, frame: Frame, links: Sequence[Link], incoming: Sequence[EdgeSegment]
    ) -> Point:
        """Add the children in one column or row, and return their total size."""
        box, y = frame.box, 0.0
        sibling_links = [self._resolve_link(box, link) for link in links]
        for child in box.children:
            child_links = [link for link, tail, head in sibling_links if child in (tail, head)]
            if child.kind == "chart":
                child_frame = _lay_out_chart(self.scene, child, child_links)
            else:
                segments = [item for item in incoming if self._find_child(box, item.end) is child]
                child_frame = self.build_frame(child, child_links, segments)
            frame.children.append(child_frame)
            node = child_frame.node
            if box.flow == "down":
                node.y = y
                y += node.height + STACK_GAP
            top = node.y + frame.origin[1]
            frame.ports |= {segment: top + port for segment, port in child_frame.ports.items()}
            frame.node.attachments += [(side, top + offset) for side, offset in node.attachments]
        if box.flow == "down":
            return max(child.node.width for child in frame.children), y - STACK_GAP
        share_width = max(
            (child.node.width + STACK_GAP) / child.box.width_share for child in frame.children
        )
        total_shares = sum(child.width_share for child in box.children)
        height = max(child.node.height for child in frame.children)
        return share_width * total_shares - STACK_GAP, height

    def _add_linked(
        self, frame: Frame, links: Sequence[Link], incoming: Sequence[EdgeSegment]
    ) -> Point:
        """Add the children as a graph of their links, and return its size."""
        box = frame.box
        inner_links: dict[Box, list[Link]] = {child: [] for child in box.children}
        sibling_links: list[SiblingLink] = []
        for link in links:
            _, tail, head = sibling_link = self._resolve_link(box, link)
            is_self_loop = link.source is link.target is head
            if head and tail is head and not is_self_loop:
                inner_links[head].append(link)
            else:
                sibling_links.append(sibling_link)
        columns = assign_columns(box.children, sibling_links)

        start_ports: dict[EdgeSegment, Port] = {}
        for link, tail, head in sibling_links:
            column_delta = columns[head] - columns[tail] if tail and head else 1
            label = _build_label(link, column_delta == 0, self.is_transposed)
            frame.labels.append(label)
            start_ports |= _build_label_ports(label, column_delta)
        border_ports = _build_border_ports(incoming)
        start_ports |= border_ports

        child_segments: dict[Box, list[EdgeSegment]] = {child: [] for child in box.children}
        for segment in start_ports:
            child = self._find_child(box, segment.end)
            if child and child is not segment.end:
                child_segments[child].append(segment)
        frame.children = [
            self.build_frame(child, inner_links[child], child_segments[child])
            for child in box.children
        ]
        size = self._route_segments(frame, start_ports, incoming, max(columns.values()) + 1)
        frame.ports = {
            segment: port.node.y + _PORT_OFFSET + frame.origin[1]
            for segment, port in border_ports.items()
        }
        return size

    def _route_segments(
        self,
        frame: Frame,
        start_ports: dict[EdgeSegment, Port],
        incoming: Sequence[EdgeSegment],
        column_count: int,
    ) -> Point:
        """Position the frame's children and labels, route each segment, and return the size."""
        child_frames = {child.box: child for child in frame.children}
        child_ports = {child.box: get_merged_ports(child) for child in frame.children}
        border_nodes = list(dict.fromkeys(start_ports[segment].node for segment in incoming))
        lines: dict[tuple[Port, Side], Line] = {}
        lines_by_segment: dict[EdgeSegment, Line] = {}
        for segment, start in start_ports.items():
            if child := self._find_child(frame.box, segment.end):
                end = Port(child_frames[child].node, child_ports[child].get(segment))
            elif segment in incoming:  # It ends at this box's own border.
                continue
            else:  # It joins a child to an ancestor.
                border_nodes.append(_build_border_node(get_opposite_side(segment.side)))
                end = Port(border_nodes[-1], _PORT_OFFSET)
            line = _build_line(segment, start, end, segment.is_head and segment.end is child)
            lines_by_segment[segment] = lines.setdefault((start, segment.side), line)
        size = self._position_contents(frame, border_nodes, lines_by_segment, column_count)
        frame.routes = [
            (segment, line.points if segment.side == "w" else line.points[::-1])
            for segment, line in lines_by_segment.items()
        ]
        frame.node.attachments = [
            (node.side or "w", node.y + _PORT_OFFSET + frame.origin[1]) for node in border_nodes
        ]
        return size

    def _position_contents(
        self,
        frame: Frame,
        border_nodes: Sequence[LayoutNode],
        lines_by_segment: dict[EdgeSegment, Line],
        column_count: int,
    ) -> Point:
        lines = list(dict.fromkeys(lines_by_segment.values()))
        self._enlarge_states(frame.children, lines)
        # Of unconnected nodes, dot puts the last declared on top, or on the left if transposed.
        nodes = [child.node for child in reversed(frame.children)]
        nodes += [*(label.node for label in frame.labels), *border_nodes]
        size = position_nodes(nodes, lines, column_count)
        for child in frame.children:
            separate_ports(child, lines_by_segment)
        if len(lines) <= MAX_REFINED_LINES:
            refine_lines(nodes, lines)
        return size

    def _enlarge_states(self, frames: Sequence[Frame], lines: Sequence[Line]) -> None:
        """Make the sides of each leaf state long enough for the lines that end there."""
        outgoing_counts = Counter(line.left.node for line in lines)
        incoming_counts = Counter(line.right.node for line in lines)
        length_per_line = 56 if self.is_transposed else 18
        for frame in frames:
            line_count = max(outgoing_counts[frame.node], incoming_counts[frame.node])
            if not frame.children and frame.box.kind != "history":
                length = max(
                    min(8, line_count) * length_per_line, line_count * ENDPOINT_SPACING + 18
                )
                frame.node.height = max(frame.node.height, min(length, MAX_STATE_SIDE))


def _shift_past_header(frame: Frame) -> int:
    """Shift transposed contents so that lines from above miss the header. Return the shift."""
    header_end = PADDING + max(frame.title.width, frame.rows.width) + 10
    attachments = frame.node.attachments
    overlaps = [header_end - offset for side, offset in attachments if side == "w"]
    shift = round_up_to_even(max([0, *overlaps]))
    frame.origin = (frame.origin[0], frame.origin[1] + shift)
    frame.ports = {segment: port + shift for segment, port in frame.ports.items()}
    frame.node.attachments = [(side, offset + shift) for side, offset in attachments]
    return shift


def _build_border_node(side: Side) -> LayoutNode:
    return LayoutNode(2, 2 * _PORT_OFFSET, side)


def _build_border_ports(incoming: Sequence[EdgeSegment]) -> dict[EdgeSegment, Port]:
    """Give each arrowhead its own port. Segments that leave the same state share one."""
    nodes: dict[object, LayoutNode] = {}
    ports = {}
    for segment in incoming:
        is_separate = segment.is_head and len(incoming) <= MAX_SEPARATE_PORTS
        key = segment if is_separate else (segment.end, segment.side, segment.is_head)
        node = nodes.setdefault(key, _build_border_node(segment.side))
        ports[segment] = Port(node, _PORT_OFFSET)
    return ports


def _build_line(segment: EdgeSegment, start: Port, end: Port, has_arrow: bool) -> Line:
    weight = 1 if end.y is None else 2
    if segment.link.source is None:
        weight = 8  # keeps an initial marker next to its state
    if segment.side == "w":
        return Line(start, end, "forward" if has_arrow else "none", weight)
    return Line(end, start, "back" if has_arrow else "none", weight)


def _build_label(link: Link, is_u_turn: bool, is_transposed: bool) -> Label:
    text = wrap_rows(link.rows, LABEL_WIDTH)
    if link.source is None:
        marker_node = LayoutNode(INITIAL_MARKER_SIZE, INITIAL_MARKER_SIZE, side="w")
        return Label(link, text, marker_node, False, is_transposed)
    width, height = transpose_if((text.width, text.height), is_transposed)
    extra_width, extra_height = (14, 10) if is_u_turn else (4, 6)
    if is_transposed:
        extra_height += 4
    node = LayoutNode(
        round_up_to_even(width + extra_width), round_up_to_even(height + extra_height)
    )
    return Label(link, text, node, is_u_turn, is_transposed)


def _build_label_ports(label: Label, column_delta: int) -> dict[EdgeSegment, Port]:
    """Return the ports at which the segments of a link leave its `label`."""
    link, node = label.link, label.node
    head = EdgeSegment(link, link.target, "w" if column_delta > 0 else "e", is_head=True)
    if link.source is None:
        return {head: Port(node, node.height // 2)}
    tail = EdgeSegment(link, link.source, "e" if column_delta >= 0 else "w", is_head=False)
    top, bottom = Port(node, _PORT_OFFSET), Port(node, node.height - _PORT_OFFSET)
    if label.is_u_turn:
        return {head: bottom, tail: top}
    port = top if label.is_transposed else bottom
    return {head: port, tail: port}
