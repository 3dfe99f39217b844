"""The `task_group` chart: a plan of tasks, whose results are merged into one answer."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from pydantic import BaseModel

from ..engine import (
    ALWAYS,
    Chart,
    Context,
    Create,
    EffectType,
    Erase,
    EventType,
    Invoke,
    Outcome,
    Outcomes,
    Restart,
    Rule,
    Send,
    State,
    Timer,
    Update,
)
from . import group_merge as merge
from . import jobs
from .chart_helpers import (
    DurationArgument,
    add_data_fields,
    build_labels,
    get_extra_field_names,
    get_worlds,
    parse_duration_argument,
    relate_provider_call,
    validate_extra_keys,
    validate_model_class,
)
from .dependencies import build_graph, find_ready_tasks
from .group_payloads import MergedOutput, Plan, TaskEndReport, TaskGroup, TaskReport
from .references import RELATED, accepts_events, get_open_session, send_before_erasure
from .senders import CANCELLERS, HOST, INTERNAL
from .task_payloads import Task


def is_last_task(group: TaskGroup, event: Context[TaskEndReport]) -> bool:
    """No other task is unfinished."""
    return group.unfinished == 1


def has_other_unfinished_task(group: TaskGroup, event: Context[TaskEndReport]) -> bool:
    """Another task is still unfinished."""
    return group.unfinished > 1


def is_incomplete(group: TaskGroup, event: Context[TaskEndReport]) -> bool:
    """The task failed or was cancelled."""
    return not event.data.completed


def inherit_language(group: TaskGroup, event: Context[Plan]) -> Update | None:
    """Check that the session accepts new work, and take its language unless the plan has one."""
    if group.session is None:
        return None
    session = get_open_session(group.session, event)
    return Update(lang=group.lang or session.data.lang)


def create_tasks(group: TaskGroup, event: Context[Plan]) -> Iterator[Outcome]:
    """Create the plan's tasks. With `auto_start`, start those that have no predecessor."""
    plan = event.data.tasks
    extra_names = get_extra_field_names(event.chart("task"), Task)
    for name, task in plan.items():
        validate_extra_keys(task, extra_names, f"tasks.{name}.")
    graph = build_graph(event.id, group.main, plan)
    due_times = [due for task in plan.values() if (due := task.get_due_time(event.at))]
    yield Update(unfinished=len(plan), next_deadline=min(due_times, default=None))
    inherited = {"session": group.session, "lang": group.lang, "auto_start": group.auto_start}
    inherited = {key: value for key, value in inherited.items() if value}
    for name, graph_node in graph.items():
        assignment = plan[name].model_dump(exclude={"requires", "uses"}, exclude_unset=True)
        yield Create(f"task/{event.id}.{name}", {**assignment, **inherited, "place": graph_node})
    if group.auto_start:
        ready_names = sorted(name for name, graph_node in graph.items() if not graph_node.waits_for)
        for name in ready_names[: group.max_concurrency]:
            yield Send(f"task/{event.id}.{name}", "started")


def start_ready_tasks(group: TaskGroup, event: Context[TaskEndReport]) -> Iterator[Send]:
    if event.data.starts_tasks:
        for task in find_ready_tasks(group, event):
            yield Send(task.ref, "started", optional=True)


def enforce_deadlines(group: TaskGroup, event: Context[Any]) -> Iterator[Outcome]:
    """Fail the overdue tasks. With no worker, their own timers fire only when they are read."""
    later_due_times = []
    for task in event.find("task", "LIVE", group=event.id):
        if task.data.due and task.data.due <= event.at:
            yield Send(task.ref, "deadline_passed", optional=True)
        elif task.data.due:
            later_due_times.append(task.data.due)
    yield Update(next_deadline=min(later_due_times, default=None))
    yield Restart("deadline_reached")


def count_start(group: TaskGroup, event: Context[TaskReport]) -> Update:
    return Update(running=group.running + 1)


def record_degradation(group: TaskGroup, event: Context[TaskReport]) -> Update:
    return Update(impaired=True)


def count_end(group: TaskGroup, event: Context[TaskEndReport]) -> Update:
    return Update(
        unfinished=group.unfinished - 1,
        running=group.running - event.data.had_started,
        impaired=group.impaired or not event.data.completed,
    )


def cancel_unfinished_tasks(group: TaskGroup, event: Context[Any]) -> Iterator[Outcome]:
    yield Update(unfinished=0, running=0)
    for task in event.find("task", "LIVE", group=event.id):
        yield Send(task.ref, "cancelled", optional=True)


def erase_tasks(group: TaskGroup, event: Context[Any]) -> Outcomes:
    return [Erase(task.ref) for task in event.find("task", group=event.id)]


def concurrency_is_within_bounds(group: TaskGroup, event: Context[Any]) -> bool:
    """No more tasks run than `max_concurrency`, or than are unfinished."""
    return 0 <= group.running <= min(group.unfinished, group.max_concurrency or group.unfinished)


def state_matches_tasks(group: TaskGroup, event: Context[Any]) -> bool:
    """A group is under way exactly while one of its tasks is unfinished."""
    if "UNDER_WAY" in event.state:
        return group.unfinished > 0
    live_tasks = event.find("task", "LIVE", group=event.id)
    return group.unfinished == 0 and not any(map(accepts_events, live_tasks))


def state_shows_degradation(group: TaskGroup, event: Context[Any]) -> bool:
    """While under way, a group is partially degraded exactly if it is impaired."""
    return "UNDER_WAY" not in event.state or group.impaired == ("PARTIALLY_DEGRADED" in event.state)


def only_merge_has_outcome(group: TaskGroup, event: Context[Any]) -> bool:
    """A group has an outcome exactly when it is merged, and then an output unless it failed."""
    if "MERGED" not in event.state:
        return group.outcome is None and group.output is None
    return group.outcome == "failed" or (group.outcome is not None and group.output is not None)


def _build_states(unknown_timeout: timedelta) -> list[State]:
    deadline_timer = Timer("deadline_reached", lambda group: group.next_deadline)
    merge_results = Invoke(
        "merge_results",
        guard=merge.needs_merge_job,
        data=merge.build_merge_payload,
        on_success="merge_succeeded",
        on_failure="merge_failed",
    )
    return [
        State("OPEN", labels=build_labels("Open", "未结束"), children=[
            State("UNDER_WAY", labels=build_labels("Under way", "进行中"), timers=[deadline_timer],
                  children=[
                State("PLANNED", labels=build_labels("Planned", "已规划")),
                State("RUNNING", labels=build_labels("Running", "运行中")),
                State("PARTIALLY_DEGRADED", labels=build_labels("Partially degraded", "部分降级")),
            ]),
            State("ALL_COMPLETED", labels=build_labels("All completed", "全部完成"),
                  invoke=merge_results, timers=[jobs.build_unknown_timer(unknown_timeout)]),
        ]),
        State("MERGED", final=True, labels=build_labels("Merged", "已合并"),
              on_entry=[merge.emit_output]),
        State("CANCELLED", final=True, labels=build_labels("Cancelled", "已取消")),
    ]  # fmt: skip


RULES = [
    Rule("PLANNED", "task_started", "RUNNING", actions=count_start),
    Rule("UNDER_WAY", "task_started", actions=count_start),
    Rule("RUNNING", "task_degraded", "PARTIALLY_DEGRADED", actions=record_degradation),
    Rule("PARTIALLY_DEGRADED", "task_degraded"),
    Rule(["PLANNED", "RUNNING"], "task_ended", "PARTIALLY_DEGRADED",
         guard=[has_other_unfinished_task, is_incomplete], actions=[count_end, start_ready_tasks]),
    Rule("UNDER_WAY", "task_ended", "ALL_COMPLETED", guard=is_last_task, actions=count_end),
    Rule("UNDER_WAY", "task_ended", actions=[count_end, start_ready_tasks]),
    Rule("UNDER_WAY", "deadline_reached", actions=enforce_deadlines),
    Rule("ALL_COMPLETED", "merge_committed", "MERGED", guard=merge.is_session_not_archived,
         actions=[merge.store_output, merge.publish_candidates]),
    Rule("ALL_COMPLETED", ALWAYS, "MERGED", guard=merge.has_nothing_to_merge,
         actions=[merge.record_failed_outcome, merge.publish_candidates]),
    Rule("ALL_COMPLETED", "merge_succeeded", actions=merge.apply_merge_receipt),
    Rule("ALL_COMPLETED", "merge_failed", "MERGED",
         actions=[relate_provider_call, merge.explain_merge_failure]),
    Rule("ALL_COMPLETED", jobs.UNSETTLED_EVENT,
         actions=[relate_provider_call, jobs.track_unknown_outcome]),
    Rule("ALL_COMPLETED", jobs.TIMEOUT_EVENT, "MERGED", actions=merge.explain_interruption),
    Rule("OPEN", "cancelled", "CANCELLED", actions=cancel_unfinished_tasks),
]  # fmt: skip

EVENTS = [
    EventType("task_started", TaskReport, senders=INTERNAL),
    EventType("task_degraded", TaskReport, senders=INTERNAL),
    EventType("task_ended", TaskEndReport, senders=INTERNAL),
    EventType("merge_committed", MergedOutput, senders=HOST,
              examples=[{"output": "Margins recover"}]),
    EventType("cancelled", senders=CANCELLERS),
]  # fmt: skip


def task_group_chart(
    *,
    output_schema: type[BaseModel] | None = None,
    retries: int = jobs.DEFAULT_RETRIES,
    backoff: DurationArgument = jobs.DEFAULT_BACKOFF,
    unknown_timeout: DurationArgument = jobs.DEFAULT_UNKNOWN_TIMEOUT,
    data: type[BaseModel] | None = None,
    version: int = 1,
) -> Chart[TaskGroup]:
    """Build the `task_group` chart.

    Args:
        output_schema: The model of the merged output. With none, any value is accepted.
        retries: How many times `merge_results` is attempted again after a failure that is not
            final.
        backoff: The delay before the first retry. It doubles for each further one.
        unknown_timeout: How long `merge_results` may stay UNKNOWN before the merge fails.
        data: A model with extra data fields.
        version: The application's version of this chart.

    Raises:
        BadInput: An argument is invalid.
    """
    if output_schema is not None:
        validate_model_class("output_schema", output_schema)
    backoff = parse_duration_argument("backoff", backoff)
    unknown_timeout = parse_duration_argument("unknown_timeout", unknown_timeout)
    job_settings = jobs.build_job_settings(retries, backoff, unknown_timeout)
    settings = {"output_schema": output_schema, **job_settings}
    example_tasks = {"quotes": {}, "news": {}, "report": {"requires": ["quotes"], "uses": ["news"]}}
    chart = Chart(
        "task_group",
        _build_states(unknown_timeout),
        RULES,
        description="A plan of tasks that depend on each other, merged into one answer.",
        labels=build_labels("Task group", "任务组"),
        data=TaskGroup,
        creation=Plan,
        example={"main": "report", "tasks": example_tasks},
        on_create=[inherit_language, create_tasks],
        events=EVENTS,
        effects=[
            jobs.build_job_type("merge_results", "merge_failed", retries, backoff),
            EffectType("show_output"),
        ],
        invariants=[
            concurrency_is_within_bounds,
            state_matches_tasks,
            state_shows_degradation,
            only_merge_has_outcome,
        ],
        indexes={"session": lambda group, _: group.session},
        related=RELATED,
        kept=["session", "outcome"],
        on_erase=[send_before_erasure("OPEN", "cancelled"), erase_tasks],
        version=version,
        revision=3,
        settings=settings,
        worlds=get_worlds,
        refers_to=["session"],
        creates=["task", "candidate"],
        sends_to=["task"],
    )
    return add_data_fields(chart, data)


TASK_GROUP = task_group_chart()
