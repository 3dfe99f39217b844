"""The run-time information drawn over a chart: active states, the path, rejections and counts."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from phaseline.machines import BadInput, Chart, Configuration, Entry, Snapshot
from phaseline.machines.engine import Edge, Node

from .chart_lookup import RuleIndex, find_rejecting_state, get_chart_name, resolve_nodes

MAX_STEP_NUMBERS = 5

type ObjectState = Configuration | Snapshot[Any]


class RejectionKind(NamedTuple):
    event: str
    code: str


@dataclass
class Overlay:
    """The overlay of one chart, for one of its objects or, with `counts`, for all of them.

    Attributes:
        candidate_count: The number of objects from which `ref` was chosen.
        transition_steps: The step numbers at which each rule with a target was applied.
        internal_counts: How often each rule without a target was applied.
        rejection_steps: The step numbers of the rejections that are shown in each state.
        counts: The number of objects in each state, by state id.
    """

    ref: str = ""
    candidate_count: int = 1
    is_halted: bool = False
    active_nodes: set[Node] = field(default_factory=set)
    transition_steps: dict[Edge, list[int]] = field(default_factory=dict)
    internal_counts: Counter[Edge] = field(default_factory=Counter)
    rejection_steps: dict[Node, dict[RejectionKind, list[int]]] = field(default_factory=dict)
    counts: Mapping[str, int] | None = None


def build_overlays(
    charts: Sequence[Chart[Any]], trail: Sequence[Entry], ref: str | None
) -> dict[Chart[Any], Overlay]:
    """Return an overlay per chart, for `ref` or else the chart's last object in `trail`.

    Transitions and rejections share one sequence of step numbers across the charts. Internal
    rules are counted instead, since they would hide the few transitions of a long history.
    """
    overlays = {chart: _select_object(chart, trail, ref) for chart in charts}
    charts_by_ref = {overlay.ref: chart for chart, overlay in overlays.items()}
    rule_indexes = {chart: RuleIndex(chart) for chart in charts}
    step_number = 1
    for entry in trail:
        if chart := charts_by_ref.get(entry.ref):
            edges = rule_indexes[chart].find_edges(entry.rules)
            if _record_entry(chart, overlays[chart], entry, edges, step_number):
                step_number += 1
    return overlays


def _select_object(chart: Chart[Any], trail: Sequence[Entry], ref: str | None) -> Overlay:
    if ref and get_chart_name(ref) == chart.name:
        return Overlay(ref)
    refs = [entry.ref for entry in trail if get_chart_name(entry.ref) == chart.name]
    return Overlay(refs[-1], len(set(refs))) if refs else Overlay()


def _record_entry(
    chart: Chart[Any], overlay: Overlay, entry: Entry, edges: Sequence[Edge], step_number: int
) -> bool:
    """Add `entry`, which applied `edges`, to `overlay`. Return whether it used `step_number`."""
    overlay.active_nodes = set(resolve_nodes(chart, entry.after))
    if entry.kind in ("halted", "released"):
        overlay.is_halted = entry.kind == "halted"
    if entry.kind == "transition_rejected":
        steps_by_kind = overlay.rejection_steps.setdefault(find_rejecting_state(chart, entry), {})
        steps_by_kind.setdefault(RejectionKind(entry.event, entry.code), []).append(step_number)
        return True
    for edge in edges:
        if edge.target:
            overlay.transition_steps.setdefault(edge, []).append(step_number)
        else:
            overlay.internal_counts[edge] += 1
    return any(edge.target for edge in edges)


def mark_active_states(
    overlays: Mapping[Chart[Any], Overlay], state: ObjectState | Sequence[ObjectState]
) -> None:
    """Mark `state` as active in its chart's overlay. Of several for one chart, the last wins.

    Raises:
        BadInput: If `state` is not a `Configuration`, a `Snapshot` or a list of them.
    """
    states = [state] if isinstance(state, Configuration | Snapshot) else list(state)
    if not all(isinstance(item, Configuration | Snapshot) for item in states):
        raise BadInput("`state` takes an object's `.state` or `.snapshot`, or a list of them.")
    for chart, overlay in overlays.items():
        for item in states:
            configuration = item.state if isinstance(item, Snapshot) else item
            if configuration.tree.root.name == chart.name:
                overlay.active_nodes = set(resolve_nodes(chart, configuration.names))
                if isinstance(item, Snapshot):
                    overlay.ref, overlay.is_halted = item.ref, bool(item.halted)


def format_step_numbers(step_numbers: Iterable[int]) -> str:
    """Return `1, 4, 9`, or for a long list its first three numbers and its last."""
    texts = [str(number) for number in sorted(set(step_numbers))]
    if len(texts) <= MAX_STEP_NUMBERS:
        return ", ".join(texts)
    return f"{', '.join(texts[:3])} … {texts[-1]}"
