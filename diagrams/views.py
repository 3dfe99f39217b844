"""The views other than a statechart: assistant, region matrix, object map and task dependencies."""

from collections.abc import Iterable, Sequence
from typing import Any

from phaseline.machines import BadInput, Chart, Snapshot
lazy from phaseline.machines.conversation import Assistant, Form

from .builders.chart_lookup import include_parts
from .builders.matrix import build_matrix, select_regions
from .builders.object_graphs import build_dependency_graph, build_object_map
from .builders.overlay import ObjectState, Overlay, mark_active_states
from .diagram import Diagram
lazy from .builders.assistant import build_assistant_scene


def draw_assistant(assistant: Assistant | Form, *, lang: str | None = "en") -> Diagram:
    """Return each form of `assistant` with its fields, their conditions, and its steps.

    Raises:
        BadInput: If `assistant` is neither an `Assistant` nor a `Form`.
    """
    if not isinstance(assistant, Assistant | Form):
        raise BadInput(f"assistant must come from Assistant.load or Form.load, got {assistant!r}.")
    return Diagram(build_assistant_scene(Assistant.from_form(assistant), lang or "en"))


def matrix(
    chart: Chart[Any],
    *regions: str,
    lang: str | None = "en",
    state: ObjectState | Sequence[ObjectState] = (),
) -> Diagram:
    """Return a table of one region by another, with the rules that leave each cell.

    Args:
        chart: The chart that has the regions, itself or in one of its parts.
        regions: The names of the row region and the column region. By default, the largest pair.
        lang: The language of labels.
        state: A `Configuration` or `Snapshot`, or a list of them, whose cell is highlighted.

    Raises:
        BadInput: If there is no such pair of parallel regions.
    """
    region_pair, overlay = select_regions(include_parts([chart]), regions), Overlay()
    mark_active_states({region_pair.chart: overlay}, state)
    return Diagram(build_matrix(region_pair, overlay, lang or "en"))


def object_map(charts: Iterable[Chart[Any]], *, lang: str | None = "en") -> Diagram:
    """Return a graph of the `refers_to`, `creates` and `sends_to` of `charts` and their parts."""
    return Diagram(build_object_map(include_parts(charts), lang or "en"))


def dependencies(
    group: Snapshot[Any], tasks: Iterable[Snapshot[Any]], *, lang: str | None = "en"
) -> Diagram:
    """Return a graph of the `tasks` of `group`, coloured by state, with arrows to their dependents.

    Raises:
        BadInput: If `group` is not a `task_group`.
    """
    if group.chart.name != "task_group":
        raise BadInput(f"only a task_group has dependencies, and {group.ref} is not one.")
    return Diagram(build_dependency_graph(group, tasks, lang or "en"))
