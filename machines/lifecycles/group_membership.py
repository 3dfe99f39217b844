"""The guards and actions of a task that concern its group: when it may start, and its reports."""

from collections.abc import Iterator
from typing import Any

from ..engine import Context, Send, Update
from .chart_helpers import build_guard_failure
from .dependencies import count_free_slots, get_task_name, notify_successors
from .explanations import format_text
from .references import accepts_events
from .task_payloads import MAX_GAPS, PredecessorProgress, Task

_MAX_LISTED_PREDECESSORS = 5


def has_no_live_predecessor(task: Task, event: Context[Any]) -> bool:
    """A task starts once all the tasks that it requires or uses have ended."""
    if not task.waits_for:
        return True
    live_tasks = event.find("task", "LIVE", limit=_MAX_LISTED_PREDECESSORS, feeds=event.id)
    names = ", ".join(get_task_name(task.group, live_task.id) for live_task in live_tasks)
    ending = ", …" if task.waits_for > len(live_tasks) else "."
    raise build_guard_failure(has_no_live_predecessor, f"It waits for {names}{ending}")


def has_free_slot(task: Task, event: Context[Any]) -> bool:
    """A group runs at most `max_concurrency` tasks at once, and starts none while it is halted."""
    group = event.get(f"task_group/{task.group}") if task.group else None
    return group is None or (accepts_events(group) and count_free_slots(group.data) != 0)


def has_all_inputs(task: Task, event: Context[Any]) -> bool:
    """Every task that it uses has completed."""
    return not task.degraded


def lacks_input(task: Task, event: Context[Any]) -> bool:
    """A task that it uses has failed or was cancelled."""
    return task.degraded


def count_ended_predecessors(task: Task, event: Context[PredecessorProgress]) -> Update:
    progress = event.data
    waits_for = task.waits_for - progress.ended
    return Update(waits_for=waits_for, degraded=task.degraded or progress.lost)


def record_missing_inputs(task: Task, event: Context[Any]) -> Update:
    incomplete_tasks = event.find("task", ["FAILED", "CANCELLED"], limit=MAX_GAPS, feeds=event.id)
    names = [get_task_name(task.group, predecessor.id) for predecessor in incomplete_tasks]
    gaps = [format_text("incomplete_task", task.lang, task=name) for name in names]
    return Update(gaps=gaps or [format_text("incomplete_input", task.lang)])


def _get_open_group_ref(task: Task, event: Context[Any]) -> str | None:
    group = event.get(f"task_group/{task.group}") if task.group else None
    return group.ref if group and not group.state.final else None


def report_start(task: Task, event: Context[Any]) -> Iterator[Send]:
    if group_ref := _get_open_group_ref(task, event):
        yield Send(group_ref, "task_started", {"task": event.id}, optional=True)


def report_degradation(task: Task, event: Context[Any]) -> Iterator[Send]:
    if group_ref := _get_open_group_ref(task, event):
        yield Send(group_ref, "task_degraded", {"task": event.id}, optional=True)


def report_end(task: Task, event: Context[Any]) -> Iterator[Send]:
    """Tell the group and the task's successors that it has ended."""
    group_ref = _get_open_group_ref(task, event)
    if group_ref is None:
        return
    completed = event.name == "result_produced"
    report = {"task": event.id, "completed": completed, "had_started": "STARTED" in event.state}
    if event.name == "prerequisite_lost":  # the task that failed first has told all successors
        yield Send(group_ref, "task_ended", report, optional=True)
        return
    # A group that starts tasks must get this report last, when the successors are up to date.
    scheduling = {"starts_tasks": True} if task.auto_start else {}
    yield Send(group_ref, "task_ended", report | scheduling, optional=True, last=task.auto_start)
    yield from notify_successors(task, completed, event)
