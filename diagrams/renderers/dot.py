"""Renders a scene as DOT with clusters, for users who edit it or run Graphviz themselves."""

from collections.abc import Sequence
from html import escape
from typing import Any

from graphviz import Digraph

from ..layout.text_layout import wrap_rows
from ..model.scene import Box, Link, Row, Scene, Span
from ..model.theme import (
    ACTIVE_COLOR,
    INITIAL_MARKER_COLOR,
    LINE_COLOR,
    TEXT_STYLES,
    get_box_style,
)


def render_dot(scene: Scene) -> str:
    """Return `scene` as DOT source."""
    font = {"fontname": "Helvetica"}
    rankdir = "TB" if scene.direction == "down" else "LR"
    graph = Digraph(
        graph_attr={**font, "rankdir": rankdir, "compound": "true", "labeljust": "l", "pad": "0.2"},
        node_attr={**font, "shape": "box", "style": "rounded,filled", "margin": "0.1,0.04"},
        edge_attr={**font, "color": LINE_COLOR, "arrowsize": "0.7"},
    )
    writer = _DotWriter(scene)
    writer.add_box(graph, scene.root)
    for link in scene.links:
        writer.add_link(graph, link)
    return str(graph.source)


def _format_span(span: Span) -> str:
    style = TEXT_STYLES[span.style]
    # Graphviz expands \N and \G even in HTML labels, and its parser fails on a bare "]".
    text = escape(span.text).replace("\\", "\\\\").replace("]", "&#93;") or " "
    if style.is_bold:
        text = f"<b>{text}</b>"
    return f'<font point-size="{style.size}" color="{style.color}">{text}</font>'


def _format_rows(rows: Sequence[Row], max_width: int, align: str) -> str:
    spans_by_baseline: dict[float, list[str]] = {}
    for text in wrap_rows(rows, max_width).texts:
        spans_by_baseline.setdefault(text.y, []).append(_format_span(text.span))
    return "".join(f'{" ".join(line)}<br align="{align}"/>' for line in spans_by_baseline.values())


def _format_box_label(box: Box) -> str:
    max_width, title_align = (500, "left") if box.children else (box.row_width or 200, "center")
    cells = [
        f'<tr><td align="{align}">{text}</td></tr>'
        for rows, align in ((box.title, title_align), (box.rows, "left"))
        if (text := _format_rows(rows, max_width, align))
    ]
    return f'<<table border="0" cellspacing="2">{"<hr/>".join(cells)}</table>>' if cells else ""


class _DotWriter:
    def __init__(self, scene: Scene) -> None:
        self._links = scene.links
        self._paths = scene.compute_paths()
        self._names = {box: f"n{index}" for index, box in enumerate(self._paths)}
        self._order = {box: index for index, box in enumerate(scene.root.walk())}

    def add_box(self, graph: Any, box: Box) -> None:
        style, name = get_box_style(box), self._names[box]
        attributes = {
            "label": _format_box_label(box),
            "style": "rounded,dashed" if style.is_dashed else "rounded,filled",
            "fillcolor": style.fill or "none",
            "color": style.stroke or "none",
            "penwidth": str(style.stroke_width),
        }
        if box.kind == "history":
            attributes |= {"shape": "circle", "margin": "0"}
        if not box.children:
            graph.node(name, peripheries="2" if box.kind == "final" else "1", **attributes)
            return
        cluster = Digraph(f"cluster_{name}", graph_attr={**attributes, "margin": "14"})
        for link in self._links:
            ends = (link.source, link.target)
            if box in ends and all(self._is_cluster_of(box, end) for end in ends):
                # dot cannot clip an edge at a cluster that contains both ends: use a proxy node.
                cluster.node(name, shape="point", style="invis")
            if link.container is box:
                cluster.node(
                    f"{name}_start", shape="point", width="0.13", fillcolor=INITIAL_MARKER_COLOR
                )
        # dot stacks clusters from the bottom upwards.
        for child in reversed(box.children) if box.flow == "down" else box.children:
            self.add_box(cluster, child)
        graph.subgraph(cluster)

    def add_link(self, graph: Any, link: Link) -> None:
        attributes = {"color": ACTIVE_COLOR, "penwidth": "1.8"} if link.is_taken else {}
        if link.is_dashed:
            attributes["style"] = "dashed"
        tail, head, rows = link.source, link.target, list(link.rows)
        if tail and self._order[head] < self._order[tail]:
            tail, head = head, tail  # dot would route a backward edge through the titles.
            attributes["dir"] = "back"
        node_names = []
        for clip_attribute, box, other_end in (("ltail", tail, head), ("lhead", head, tail)):
            if box is None:
                node_names.append(f"{self._names[link.container or head]}_start")
            elif self._is_cluster_of(box, other_end):
                node_names.append(self._names[box])
                template = "{} →" if box is link.source else "→ {}"
                rows.append([Span(template.format(_get_box_name(box)), "note")])
            else:
                child_index = -1 if clip_attribute == "ltail" else 0
                node_names.append(self._get_leaf_name(box, child_index))
                if box.children:
                    attributes |= {clip_attribute: f"cluster_{self._names[box]}", "minlen": "2"}
        if rows:
            attributes["label"] = f"<{_format_rows(rows, 150, 'left')}>"
        graph.edge(*node_names, **attributes)

    def _is_cluster_of(self, box: Box, end: Box | None) -> bool:
        """Whether `box` has children and is or contains `end`."""
        return bool(box.children and end and box in self._paths[end])

    def _get_leaf_name(self, box: Box, child_index: int) -> str:
        """An edge needs a node, even if it is clipped at a cluster's border."""
        while box.children:
            box = [child for child in box.children if child.kind != "history"][child_index]
        return self._names[box]


def _get_box_name(box: Box) -> str:
    name_span, *_ = box.title[0]
    return name_span.text
