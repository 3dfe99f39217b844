"""The dependency graph of a group: validates a plan, and propagates the end of a task.

A task stores its outgoing edges and only a count of the incoming ones, so the cost of an event
does not depend on how many predecessors the task has.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ..engine import Context, Refuse, Send, Snapshot, format_suggestion
from .explanations import format_text
from .references import accepts_events
from .task_payloads import GraphNode, PlannedTask, Task


def build_graph(group_id: str, main: str, plan: Mapping[str, PlannedTask]) -> dict[str, GraphNode]:
    """Return the node of each task in `plan`, by name.

    Raises:
        Refuse: `main` or a dependency is not in the plan, or the plan has a cycle.
    """
    if main not in plan:
        raise Refuse(f"main: the plan has no task {main!r}. {format_suggestion(main, plan)}")
    predecessors = {
        name: dict.fromkeys([*task.requires, *task.uses]) for name, task in plan.items()
    }
    required_by: dict[str, list[str]] = {name: [] for name in plan}
    used_by: dict[str, list[str]] = {name: [] for name in plan}
    for name, task in plan.items():
        required_names = set(task.requires)
        for predecessor in predecessors[name]:
            if predecessor not in plan:
                suggestion = format_suggestion(predecessor, plan)
                raise Refuse(f"tasks.{name}: the plan has no task {predecessor!r}. {suggestion}")
            edges = required_by if predecessor in required_names else used_by
            edges[predecessor].append(f"{group_id}.{name}")
    try:
        TopologicalSorter(predecessors).prepare()
    except CycleError as error:
        cycle = " waits for ".join(reversed(error.args[1]))
        raise Refuse(f"tasks: the plan has a cycle: {cycle}.") from None
    return {
        name: GraphNode(
            group=group_id,
            waits_for=len(predecessors[name]),
            required_by=required_by[name],
            used_by=used_by[name],
        )
        for name in plan
    }


def notify_successors(task: Task, completed: bool, event: Context[Any]) -> Iterator[Send]:
    """Yield one event for each task that the end of `task` affects, directly or transitively.

    All transitive failures are computed here. Passed from task to task, they would cost one event
    for each edge, most of them to a task that has already failed.
    """
    ended_counts: Counter[str] = Counter()
    failing_ids: set[str] = set()
    ended_tasks = [(event.id, task)]
    for ended_id, ended_task in ended_tasks:
        ended_counts.update([*ended_task.required_by, *ended_task.used_by])
        if completed:
            break
        for successor_id in ended_task.required_by:
            if successor_id in failing_ids or not (successor := _get_waiting(successor_id, event)):
                continue
            failing_ids.add(successor_id)
            name = get_task_name(task.group, ended_id)
            failure = {"cause": format_text("prerequisite_lost", task.lang, task=name)}
            if successor.halted:  # it propagates the failure itself, once it is released
                yield Send(successor.ref, "failed", failure, optional=True)
            else:
                yield Send(successor.ref, "prerequisite_lost", failure, optional=True)
                ended_tasks.append((successor_id, successor.data))
    for successor_id, ended_count in ended_counts.items():
        if successor_id in failing_ids or not (successor := _get_waiting(successor_id, event)):
            continue
        progress = {"ended": ended_count, "lost": not completed}
        yield Send(successor.ref, "predecessors_ended", progress, optional=True)
        if successor.halted and task.auto_start:  # both events are sent again on its release
            yield Send(successor.ref, "started", optional=True)


def count_free_slots(group: Any) -> int | None:
    """Return how many more tasks may run under a `group`'s data, or None if there is no limit."""
    max_concurrency: int | None = group.max_concurrency
    return max_concurrency and max_concurrency - group.running


def find_ready_tasks(group: Any, event: Context[Any]) -> list[Snapshot[Task]]:
    """Return the tasks of the group at `event.ref` that wait for no other, in order of id.

    The result holds as many as there are free slots, and the halted ones among or before them,
    which take no slot.
    """
    slot_count = count_free_slots(group)
    if slot_count == 0:
        return []
    tasks = event.find("task", limit=slot_count, ready_in=event.id)
    if slot_count is None or all(map(accepts_events, tasks)):
        return tasks
    tasks = event.find("task", ready_in=event.id)
    startable_ids = [task.id for task in tasks if accepts_events(task)]
    excess_ids = set(startable_ids[slot_count:])
    return [task for task in tasks if task.id not in excess_ids]


def get_task_name(group_id: str | None, task_id: str) -> str:
    """Return a task's name in its group's plan, or its id if it has no group."""
    return task_id.removeprefix(f"{group_id}.") if group_id else task_id


def _get_waiting(task_id: str, event: Context[Any]) -> Snapshot[Task] | None:
    task = event.get(f"task/{task_id}")
    return task if task and "CREATED" in task.state and not task.erased else None
