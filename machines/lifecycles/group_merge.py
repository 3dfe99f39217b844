"""The merge of a group's results: the `merge_results` effect, the outcome, and what users see."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..engine import (
    Context,
    Create,
    EffectResult,
    Emit,
    Raise,
    Refuse,
    Snapshot,
    Update,
    validate_payload,
)
from .chart_helpers import get_extra_field_names, serialize_fields
from .dependencies import get_task_name
from .explanations import format_text
from .group_payloads import MergedOutput, TaskGroup
from .jobs import build_invalid_result
from .references import get_existing
from .task_payloads import Task
from .task_results import apply_schema, create_candidates

_MAX_ROOT_CAUSES = 5


@dataclass(frozen=True)
class Output:
    """What a user may be shown. `outcome` is `full`, `partial` or `failed`."""

    outcome: str
    result: Any
    gaps: list[str]
    explanation: str | None


def _is_main_completed(group: TaskGroup, event: Context[Any]) -> bool:
    return "COMPLETED" in get_existing(f"task/{event.id}.{group.main}", event).state


def needs_merge_job(group: TaskGroup, event: Context[Any]) -> bool:
    """The group was created with `auto_start`, and its main task has completed."""
    return group.auto_start and _is_main_completed(group, event)


def has_nothing_to_merge(group: TaskGroup, event: Context[Any]) -> bool:
    """The group was created with `auto_start`, and its main task did not complete."""
    return group.auto_start and not _is_main_completed(group, event)


def is_session_not_archived(group: TaskGroup, event: Context[Any]) -> bool:
    """An archived session gains no output. Resume it first."""
    session = event.get(f"session/{group.session}") if group.session else None
    return session is None or "ARCHIVED" not in session.state


def build_merge_payload(group: TaskGroup, event: Context[Any]) -> dict[str, Any]:
    """Return the data of `merge_results`."""
    tasks = event.find("task", group=event.id)
    extra_names = get_extra_field_names(event.chart("task_group"), TaskGroup)
    return {
        "group": event.id,
        "session": group.session,
        "lang": group.lang or "en",
        "input": group.input,
        "main": group.main,
        "results": {
            get_task_name(event.id, task.id): task.data.result
            for task in tasks
            if "COMPLETED" in task.state
        },
        "gaps": _collect_gaps(group, tasks, event),
        "extra": serialize_fields(group, extra_names),
    }


def _parse_output(group: TaskGroup, payload: MergedOutput, event: Context[Any]) -> Any:
    if payload.output is not None:
        return apply_schema(event.settings["output_schema"], "output", payload.output)
    if _is_main_completed(group, event):
        raise Refuse("output: it can be null only if the main task did not complete.")
    return None


def store_output(group: TaskGroup, event: Context[MergedOutput]) -> Update:
    output = _parse_output(group, event.data, event)
    if not _is_main_completed(group, event):
        return Update(output=output, outcome="failed")
    return Update(output=output, outcome="partial" if group.impaired else "full")


def record_failed_outcome(group: TaskGroup, event: Context[Any]) -> Update:
    return Update(outcome="failed")


def apply_merge_receipt(group: TaskGroup, event: Context[EffectResult]) -> Raise:
    """Commit the output in a successful receipt, or fail the merge if it is invalid."""
    try:
        _parse_output(group, validate_payload(MergedOutput, event.data.result), event)
    except Refuse as refusal:
        return Raise("merge_failed", build_invalid_result(event.data, refusal, group.lang))
    return Raise("merge_committed", event.data.result)


def _explain_cause(group: TaskGroup, cause: str) -> Update:
    merge_cause = format_text("merge_failed", group.lang, cause=cause)
    explanation = format_text("failure", group.lang, cause=merge_cause)
    return Update(outcome="failed", explanation=explanation)


def explain_merge_failure(group: TaskGroup, event: Context[EffectResult]) -> Update:
    return _explain_cause(group, event.data.reason.strip() or format_text("no_cause", group.lang))


def explain_interruption(group: TaskGroup, event: Context[Any]) -> Update:
    return _explain_cause(group, format_text("interrupted", group.lang))


def publish_candidates(group: TaskGroup, event: Context[Any]) -> Iterator[Create]:
    for task in event.find("task", "COMPLETED", group=event.id):
        yield from create_candidates(task.id, group.session, task.data.candidates, optional=True)


def emit_output(group: TaskGroup, event: Context[Any]) -> Emit | None:
    """Emit `show_output` if the group was created with `notify`."""
    output = build_output(group, event) if group.notify else None
    if output is None:
        return None
    return Emit("show_output", {"group": event.id, "session": group.session, **vars(output)})


def build_output(group: TaskGroup, event: Context[Any]) -> Output | None:
    """Return what the user may see of the group at `event.ref`, or None before its merge."""
    if group.outcome is None:
        return None
    tasks = event.find("task", group=event.id) if group.impaired else []
    explanation = group.explanation or _explain_main_task(group, tasks, event)
    return Output(group.outcome, group.output, _collect_gaps(group, tasks, event), explanation)


def _collect_gaps(
    group: TaskGroup, tasks: Sequence[Snapshot[Task]], event: Context[Any]
) -> list[str]:
    gaps: list[str] = []
    for task in tasks:
        if "COMPLETED" in task.state:
            gaps += task.data.gaps
        else:
            name = get_task_name(event.id, task.id)
            gaps.append(format_text("incomplete_task", group.lang, task=name))
    return list(dict.fromkeys(gaps))


def _explain_main_task(
    group: TaskGroup, tasks: Sequence[Snapshot[Task]], event: Context[Any]
) -> str | None:
    """Return why the main task did not complete, with the root causes, or None if it did."""
    incomplete_tasks = {task.id: task for task in tasks if "COMPLETED" not in task.state}
    main_task = incomplete_tasks.get(f"{event.id}.{group.main}")
    if main_task is None:
        return None
    cancelled = format_text("cancelled", group.lang)
    if "CANCELLED" in main_task.state:
        return format_text("failure", group.lang, cause=cancelled)
    no_cause = format_text("no_cause", group.lang)  # for a task that has been erased
    explanation = main_task.data.explanation or format_text("failure", group.lang, cause=no_cause)
    for root in _find_root_failures(main_task.id, incomplete_tasks)[:_MAX_ROOT_CAUSES]:
        default_cause = cancelled if "CANCELLED" in root.state else no_cause
        cause = root.data.cause or root.data.explanation or default_cause
        name = get_task_name(event.id, root.id)
        explanation += format_text("root_cause", group.lang, task=name, cause=cause)
    return explanation


def _find_root_failures(
    task_id: str, incomplete_tasks: dict[str, Snapshot[Task]]
) -> list[Snapshot[Task]]:
    """Return the tasks that `task_id` transitively requires and that failed by themselves."""
    prerequisite_ids = defaultdict(list)
    for task in incomplete_tasks.values():
        for successor_id in task.data.required_by:
            prerequisite_ids[successor_id].append(task.id)
    reached_ids: set[str] = set()
    pending_ids = [task_id]
    while pending_ids:
        new_ids = set(prerequisite_ids[pending_ids.pop()]) - reached_ids
        reached_ids |= new_ids
        pending_ids += new_ids
    return [incomplete_tasks[id] for id in sorted(reached_ids) if not prerequisite_ids[id]]
