"""Builds the scene of a chart: states as boxes, and rules as links or as rows inside a state."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from phaseline.machines import Chart
from phaseline.machines.engine import Edge, Node

from ..model.notation import (
    build_behavior_rows,
    build_state_title,
    build_tag_row,
    build_title,
    get_targets,
)
from ..model.scene import Box, Link, Row, Scene, Span
from ..model.translations import translate_text
from .chart_lookup import assign_css_classes
from .overlay import Overlay
from .rule_groups import RuleGroup, group_rules
from .rule_rows import RuleRowBuilder

_COUNT_HIGHLIGHTS = ("few", "some", "most")


@dataclass(frozen=True)
class StatechartOptions:
    """How much of a chart to draw.

    Attributes:
        depth: The number of state levels to expand, counted from `focus` if there is one.
        focus: The only state to draw in detail, with the rules that touch it and their other ends.
        is_compact: Whether to draw only states and the events of transitions.
    """

    lang: str = "en"
    depth: int | None = None
    focus: Node | None = None
    is_compact: bool = False


def build_statechart(chart: Chart[Any], overlay: Overlay, options: StatechartOptions) -> Scene:
    """Return the scene of `chart` with `overlay` drawn over it."""
    return _StatechartBuilder(chart, overlay, options).build_scene()


def build_chart_title(chart: Chart[Any], overlay: Overlay, lang: str) -> list[Row]:
    """Return the name of the chart, or of the overlay's object, with its label and status."""
    [row] = build_title(overlay.ref or chart.name, chart.labels.get(lang), "chart", inline=True)
    if overlay.candidate_count > 1:
        note = translate_text(lang, "latest of {}", overlay.candidate_count)
        row.append(Span(f"({note})", "note"))
    if overlay.is_halted:
        row.append(Span(translate_text(lang, "halted"), "rejected_step"))
    return [row]


class _StatechartBuilder:
    def __init__(self, chart: Chart[Any], overlay: Overlay, options: StatechartOptions) -> None:
        self.chart, self.overlay, self.lang = chart, overlay, options.lang
        self.is_compact = options.is_compact
        self.rows = RuleRowBuilder(chart, overlay, options.lang)
        self.css_classes = assign_css_classes(chart)
        self.boxes: dict[Node, Box] = {}
        self.nodes_by_box: dict[Box, Node] = {}
        self.history_markers: dict[object, Box] = {}
        self.links: list[Link] = []
        self.groups = group_rules(chart)
        focus = options.focus or chart.root
        self.focused_nodes = set(focus.walk())
        self.visible_nodes = set(_walk_to_depth(focus, options.depth))
        if options.focus:
            self._restrict_to_focus(options.focus)
        counts = overlay.counts or {}
        self.max_count = max(
            (counts.get(node.id, 0) for node in chart.states if self._can_hold_objects(node)),
            default=0,
        )

    def build_scene(self) -> Scene:
        root = self._build_box(self.chart.root)
        if not self.is_compact:
            root.rows += self.rows.build_common_action_rows()
        self.links += self._build_initial_links()
        for (source, target), groups in self._group_by_boxes().items():
            if target is None:
                source.rows += [] if self.is_compact else self.rows.build_rule_rows(groups)
            elif self._crosses_regions(source, target):
                arrow = Span(f"→ {self.nodes_by_box[target].id}", "taken")
                source.rows += [[*row, arrow] for row in self._build_link_rows(groups)]
            else:
                edges = (edge for group in groups for edge in group.edges)
                is_taken = any(edge in self.overlay.transition_steps for edge in edges)
                self.links.append(
                    Link(source, target, self._build_link_rows(groups), is_taken=is_taken)
                )
        for node, steps_by_kind in self.overlay.rejection_steps.items():
            if node in self.focused_nodes or node in self.visible_nodes:
                self._get_visible_box(node).rows += self.rows.build_rejection_rows(steps_by_kind)
        return Scene(self.chart.name, root, self.links)

    def _restrict_to_focus(self, focus: Node) -> None:
        ancestors = {self.chart.root, *focus.path_from_root}
        sources = self.focused_nodes | ancestors
        self.groups = [
            group
            for group in self.groups
            if group.source in sources or self.focused_nodes.intersection(get_targets(group.rule))
        ]
        self.visible_nodes |= ancestors
        for group in self.groups:
            for end in (group.source, *get_targets(group.rule)):
                if end not in self.focused_nodes:
                    self.visible_nodes.update(end.path_from_root)

    def _can_hold_objects(self, node: Node) -> bool:
        """Whether `node` is an innermost visible state in which objects can be stuck."""
        is_innermost = node in self.visible_nodes and self.visible_nodes.isdisjoint(node.children)
        return is_innermost and not node.state.final

    def _get_visible_box(self, node: Node) -> Box:
        """Return the box of `node`, or of the collapsed state that hides it."""
        while node not in self.boxes and node.parent:
            node = node.parent
        return self.boxes[node]

    def _get_target_box(self, edge: Edge, target: Node) -> Box:
        """Return the box at which `edge` ends. For a history target, add its marker if it fits."""
        box = self._get_visible_box(target)
        if not (edge.history and box.children and box.flow == "linked"):
            return box
        key = (target, edge.history, edge.targets)
        if key not in self.history_markers:
            marker = Box("history", [[Span("H*" if edge.history == "deep" else "H", "name")]])
            box.children.append(marker)
            self.history_markers[key] = marker
            self.nodes_by_box[marker] = target
            for default in edge.targets:
                label = [[Span(translate_text(self.lang, "default"), "note")]]
                self.links.append(
                    Link(marker, self._get_visible_box(default), label, is_dashed=True)
                )
        return self.history_markers[key]

    def _crosses_regions(self, source: Box, target: Box) -> bool:
        """Regions are stacked with no room for a link, so such a rule is written as a row."""
        source_path = self.nodes_by_box[source].path_from_root
        target_path = self.nodes_by_box[target].path_from_root
        for source_node, target_node in zip(source_path, target_path, strict=False):
            if source_node is not target_node:
                return source_node.is_region
        return False

    def _group_by_boxes(self) -> dict[tuple[Box, Box | None], list[RuleGroup]]:
        """Return the visible rules by their source box and their target box, if any."""
        groups_by_boxes: dict[tuple[Box, Box | None], list[RuleGroup]] = {}
        for group in self.groups:
            source_box = self._get_visible_box(group.source)
            targets: Sequence[Node | None] = get_targets(group.rule) or [None]
            for target in targets:
                target_box = self._get_target_box(group.rule, target) if target else None
                has_hidden_end = not {group.source, target or group.source} <= self.visible_nodes
                if has_hidden_end and target_box in (None, source_box):
                    continue  # The rule lies entirely inside a collapsed state.
                groups_by_boxes.setdefault((source_box, target_box), []).append(group)
        return groups_by_boxes

    def _build_link_rows(self, groups: Sequence[RuleGroup]) -> list[Row]:
        if self.is_compact:
            return self.rows.build_event_rows(groups)
        return self.rows.build_rule_rows(groups)

    def _get_initial_states(self, node: Node) -> list[Node]:
        """The chart's own `initial` overrides that of the root, or of the root's regions."""
        if node.is_parallel:
            return []
        if all(ancestor.is_region for ancestor in node.path_from_root):
            chart_initials = [
                initial
                for initial in self.chart.initial_nodes
                if initial is not node and node in (self.chart.root, *initial.path_from_root)
            ]
            if chart_initials:
                return chart_initials
        return [node.initial] if node.initial else []

    def _build_initial_links(self) -> Iterator[Link]:
        for node, box in self.boxes.items():
            if box.children and node in self.focused_nodes:
                targets = [
                    self._get_visible_box(initial)
                    for initial in self._get_initial_states(node)
                    # An importer sets this where the source machine declares no initial state.
                    if not initial.state.meta.get("implicit_initial")
                ]
                yield from (Link(None, target, container=box) for target in dict.fromkeys(targets))

    def _get_visible_children(self, node: Node) -> list[Node]:
        """Return the visible children of `node` in declared order, with the initial one first."""
        initials = self._get_initial_states(node)
        initial_path = {ancestor for initial in initials for ancestor in initial.path_from_root}
        children = [child for child in node.children if child in self.visible_nodes]
        return sorted(children, key=lambda child: child not in initial_path)

    def _build_box(self, node: Node) -> Box:
        children = [self._build_box(child) for child in self._get_visible_children(node)]
        is_expanded = bool(children)
        box = Box(
            _get_box_kind(node, is_expanded),
            self._build_title(node, is_expanded),
            children=children,
            flow="down" if node.is_parallel else "linked",
            css_class=self.css_classes[node],
        )
        if node in self.focused_nodes and not self.is_compact:
            on_create = () if node.parent else self.chart.on_create
            box.rows = list(build_behavior_rows(node, on_create, self.lang))
        if node in self.overlay.active_nodes:
            box.highlight = "ancestor" if is_expanded else "active"
        if self.overlay.counts is not None and node.parent and not node.is_region:
            self._add_count(node, box, self.overlay.counts.get(node.id, 0))
        self.boxes[node] = box
        self.nodes_by_box[box] = node
        return box

    def _build_title(self, node: Node, is_expanded: bool) -> list[Row]:
        if node.parent is None:
            return [] if self.is_compact else build_chart_title(self.chart, self.overlay, self.lang)
        title = build_state_title(node, self.lang, inline=is_expanded)
        if tag_row := build_tag_row(node):
            title.append(tag_row)
        if node.children and not is_expanded:
            hidden_count = sum(not inner.is_region for inner in node.walk() if inner is not node)
            template = "1 state inside" if hidden_count == 1 else "{} states inside"
            title.append([Span(translate_text(self.lang, template, hidden_count), "note")])
        return title

    def _add_count(self, node: Node, box: Box, count: int) -> None:
        text = translate_text(self.lang, "1 object" if count == 1 else "{} objects", f"{count:,}")
        if box.children:
            box.title[0].append(Span(text, "note"))
            return
        box.title.append([Span(text, "count" if count else "note")])
        if count and self._can_hold_objects(node):
            level_count = len(_COUNT_HIGHLIGHTS)
            level = min(level_count - 1, level_count * count // self.max_count)
            box.highlight = _COUNT_HIGHLIGHTS[level]


def _walk_to_depth(node: Node, depth: int | None) -> Iterator[Node]:
    """Yield `node` and its descendants down to `depth` levels. Regions do not count as a level."""
    yield node
    if depth is None or depth > 0:
        for child in node.children:
            child_depth = depth if depth is None or child.is_region else depth - 1
            yield from _walk_to_depth(child, child_depth)


def _get_box_kind(node: Node, is_expanded: bool) -> str:
    if node.parent is None:
        return "chart"
    if node.is_region:
        return "region"
    if is_expanded:  # The two shades alternate with the nesting level.
        level = sum(not ancestor.is_region for ancestor in node.path_from_root)
        return "parent" if level % 2 else "nested"
    return "final" if node.state.final else "state"
