"""Builds graphs of objects: the relations between charts, and the dependencies of tasks."""

from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from phaseline.machines import Chart, Snapshot

from ..model.notation import build_state_title, build_title
from ..model.scene import Box, Link, Row, Scene, Span, stack_scenes
from ..model.translations import translate_text

_HIGHLIGHTS_BY_TASK_STATE = {
    "EXECUTING": "active",
    "DEGRADED": "warning",
    "COMPLETED": "good",
    "FAILED": "error",
    "CANCELLED": "inactive",
}


class _Dependency(NamedTuple):
    prerequisite_id: str
    dependent_id: str
    is_optional: bool


def build_object_map(charts: Sequence[Chart[Any]], lang: str) -> Scene:
    """Return a box per chart, linked by the charts' `creates`, `sends_to` and `refers_to`."""
    boxes = {
        chart.name: Box("state", build_title(chart.name, chart.labels.get(lang), "name"))
        for chart in charts
    }
    links: dict[tuple[str, str], Link] = {}
    for chart in charts:
        source = boxes[chart.name]
        for relation, style, target_names in (
            ("creates", "action", chart.creates),
            ("sends to", "taken", chart.sends_to),
            ("refers to", "note", chart.refers_to),
        ):
            relation_span = Span(translate_text(lang, relation), style)
            for name in target_names:
                if name == chart.name:
                    source.rows.append([relation_span, Span(name, style)])
                    continue
                target = boxes.setdefault(name, Box("heading", [[Span(name, "name")]]))
                new_link = Link(source, target, is_dashed=relation == "refers to")
                links.setdefault((chart.name, name), new_link).rows.append([relation_span])
    title = translate_text(lang, "Objects")
    root = Box("chart", [[Span(title, "chart")]], children=list(boxes.values()))
    return stack_scenes([Scene(title, root, list(links.values()))])


def build_dependency_graph(
    group: Snapshot[Any], tasks: Iterable[Snapshot[Any]], lang: str
) -> Scene:
    """Return a box per task in topological order, linked to the tasks that wait for it."""
    tasks_by_id = {task.id: task for task in tasks}
    dependencies = [
        _Dependency(task.id, dependent_id, is_optional)
        for task in tasks_by_id.values()
        for is_optional, ids in ((False, task.data.required_by), (True, task.data.used_by))
        for dependent_id in ids
        if dependent_id in tasks_by_id
    ]
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(tasks_by_id, ()))
    for dependency in dependencies:
        sorter.add(dependency.dependent_id, dependency.prerequisite_id)
    boxes = {id: _build_task_box(group, tasks_by_id[id], lang) for id in sorter.static_order()}
    links = []
    for prerequisite_id, dependent_id, is_optional in dependencies:
        label = Span(translate_text(lang, "used by" if is_optional else "required by"), "note")
        source, target = boxes[prerequisite_id], boxes[dependent_id]
        links.append(Link(source, target, [[label]], is_dashed=is_optional))
    title = [[Span(group.ref, "chart"), *_build_state_row(group, lang)]]
    root = Box("chart", title, children=list(boxes.values()))
    return stack_scenes([Scene(group.ref, root, links)])


def _build_task_box(group: Snapshot[Any], task: Snapshot[Any], lang: str) -> Box:
    name = task.id.removeprefix(f"{group.id}.")
    name_row = [Span(name, "name")]
    if name == getattr(group.data, "main", None):  # Erasure removes the group's `main`.
        name_row.append(Span(f"({translate_text(lang, 'main')})", "note"))
    highlights = (
        value for state, value in _HIGHLIGHTS_BY_TASK_STATE.items() if state in task.state
    )
    return Box("state", [name_row, _build_state_row(task, lang)], highlight=next(highlights, ""))


def _build_state_row(snapshot: Snapshot[Any], lang: str) -> Row:
    return [
        Span(span.text, "label")
        for leaf in snapshot.state.leaves
        for row in build_state_title(leaf, lang)
        for span in row
    ]
