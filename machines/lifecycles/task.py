"""The `task` chart: one piece of research, alone or in a group."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from typing import Any

from pydantic import BaseModel

from ..engine import (
    Chart,
    Context,
    EffectResult,
    EffectType,
    Emit,
    EventType,
    Invoke,
    Outcome,
    Outcomes,
    Raise,
    Refuse,
    Rule,
    State,
    Timer,
    Update,
)
from . import jobs
from .chart_helpers import (
    DurationArgument,
    add_data_fields,
    build_labels,
    get_worlds,
    parse_duration_argument,
    relate_provider_call,
    validate_model_class,
)
from .evidence_packet import EVIDENCE_PACKET, erase_packets, record_packets
from .examples import JUDGMENT_EXAMPLE
from .explanations import format_text
from .field_types import ProviderCall
from .group_membership import (
    count_ended_predecessors,
    has_all_inputs,
    has_free_slot,
    has_no_live_predecessor,
    lacks_input,
    record_missing_inputs,
    report_degradation,
    report_end,
    report_start,
)
from .references import RELATED, create_missing, get_open_session, send_before_erasure
from .senders import CANCELLERS, HOST, INTERNAL
from .task_payloads import (
    MAX_GAPS,
    Evidence,
    Failure,
    MissingEvidence,
    NewTask,
    PredecessorProgress,
    Result,
    Task,
)
from .task_results import publish_candidates, store_result
from .task_runner import apply_run_report, build_run_payload, is_automatic, record_failure_evidence

type ResultSchema = type[BaseModel] | Mapping[str, type[BaseModel]] | None


def initialize_task(task: Task, event: Context[NewTask]) -> Iterator[Outcome]:
    if graph_node := event.data.place:
        if event.sender != f"task_group/{graph_node.group}":
            raise Refuse("place: only a group may set it. Create a task_group.")
        yield Update(**dict(graph_node))
    elif task.session:
        session = get_open_session(task.session, event)
        yield Update(lang=task.lang or session.data.lang)
    if due := event.data.get_due_time(event.at):
        yield Update(due=due)
    yield from create_missing("fin_object", [task.fin_object], event)
    if task.auto_start and not graph_node:  # a group starts its own tasks
        yield Raise("started")


def record_evidence(task: Task, event: Context[Evidence]) -> Outcomes:
    return record_packets(task, [event.data], event)


def record_gaps(task: Task, event: Context[MissingEvidence]) -> Update:
    new_gaps = event.data.gap or [format_text("missing_evidence", task.lang)]
    return Update(degraded=True, gaps=list(dict.fromkeys([*task.gaps, *new_gaps]))[:MAX_GAPS])


def _explain_cause(task: Task, cause: str | None) -> Update:
    cause = cause or format_text("no_cause", task.lang)
    return Update(cause=cause, explanation=format_text("failure", task.lang, cause=cause))


def explain_failure(task: Task, event: Context[Failure]) -> Update:
    if event.data.explanation:
        return Update(explanation=event.data.explanation)
    return _explain_cause(task, event.data.cause)


def explain_run_failure(task: Task, event: Context[EffectResult]) -> Update:
    return _explain_cause(task, event.data.reason.strip())


def explain_deadline(task: Task, event: Context[Any]) -> Update:
    return _explain_cause(task, format_text("deadline", task.lang))


def explain_interruption(task: Task, event: Context[Any]) -> Update:
    return _explain_cause(task, format_text("interrupted", task.lang))


def signal_cancellation(task: Task, event: Context[Any]) -> Emit:
    return Emit("cancel_task", {"task": event.id})


def stop_job(task: Task, event: Context[Any]) -> Emit | None:
    """Signal the handler of a task that fails while its `run_task` may still be running."""
    has_open_job = task.auto_start and "STARTED" in event.state
    return signal_cancellation(task, event) if has_open_job else None


def failure_is_explained(task: Task, event: Context[Any]) -> bool:
    """A failed task has an explanation for the user."""
    return "FAILED" not in event.state or bool(task.explanation)


def only_completion_has_result(task: Task, event: Context[Any]) -> bool:
    """A task has a result exactly when it is completed."""
    return ("COMPLETED" in event.state) == (task.result is not None)


def degraded_task_has_gaps(task: Task, event: Context[Any]) -> bool:
    """A running or completed task lists gaps exactly when it is degraded."""
    has_run = "STARTED" in event.state or "COMPLETED" in event.state
    return not has_run or task.degraded == bool(task.gaps)


def running_task_is_ready(task: Task, event: Context[Any]) -> bool:
    """A running task waits for no other."""
    return "STARTED" not in event.state or task.waits_for == 0


def _get_group_if_ready(task: Task, state: Iterable[str]) -> str | None:
    return task.group if "CREATED" in state and not task.waits_for else None


def _build_states(unknown_timeout: timedelta) -> list[State]:
    run_task = Invoke(
        "run_task",
        guard=is_automatic,
        data=build_run_payload,
        on_success="run_succeeded",
        on_failure="run_failed",
    )
    return [
        State("LIVE", labels=build_labels("Live", "未结束"),
              timers=[Timer("deadline_passed", lambda task: task.due)], children=[
            State("CREATED", labels=build_labels("Created", "已创建")),
            State("STARTED", labels=build_labels("Started", "已开始"), on_entry=[report_start],
                  invoke=run_task, timers=[jobs.build_unknown_timer(unknown_timeout)], children=[
                State("EXECUTING", labels=build_labels("Executing", "执行中")),
                State("DEGRADED", labels=build_labels("Degraded", "已降级"),
                      on_entry=[report_degradation]),
            ]),
        ]),
        State("COMPLETED", final=True, labels=build_labels("Completed", "已完成"),
              on_entry=[report_end]),
        State("FAILED", final=True, labels=build_labels("Failed", "已失败"), on_entry=[report_end]),
        State("CANCELLED", final=True, labels=build_labels("Cancelled", "已取消"),
              on_entry=[report_end]),
    ]  # fmt: skip


RULES = [
    Rule("CREATED", "started", "EXECUTING",
         guard=[has_no_live_predecessor, has_free_slot, has_all_inputs]),
    Rule("CREATED", "started", "DEGRADED",
         guard=[has_no_live_predecessor, has_free_slot, lacks_input],
         actions=record_missing_inputs),
    Rule("CREATED", "predecessors_ended", actions=count_ended_predecessors),
    Rule("CREATED", "prerequisite_lost", "FAILED", actions=explain_failure),
    Rule("STARTED", "evidence_recorded", actions=record_evidence),
    Rule("EXECUTING", "evidence_missing", "DEGRADED", actions=record_gaps),
    Rule("DEGRADED", "evidence_missing", actions=record_gaps),
    Rule("STARTED", "result_produced", "COMPLETED", actions=[store_result, publish_candidates]),
    Rule("STARTED", "run_succeeded", actions=apply_run_report),
    Rule("STARTED", "run_failed", "FAILED",
         actions=[relate_provider_call, record_failure_evidence, explain_run_failure]),
    Rule("STARTED", jobs.UNSETTLED_EVENT,
         actions=[relate_provider_call, jobs.track_unknown_outcome]),
    Rule("STARTED", jobs.TIMEOUT_EVENT, "FAILED", actions=[explain_interruption, stop_job]),
    Rule("LIVE", "failed", "FAILED", actions=[explain_failure, stop_job]),
    Rule("LIVE", "deadline_passed", "FAILED", actions=[explain_deadline, stop_job]),
    Rule("CREATED", "cancelled", "CANCELLED"),
    Rule("STARTED", "cancelled", "CANCELLED", actions=signal_cancellation),
]  # fmt: skip

_RESULT: dict[str, Any] = {"result": {"answer": "Margins are recovering"}}
_PROPOSAL = {"kind": "judgment", "user": "ann", "payload": JUDGMENT_EXAMPLE}

EVENTS = [
    EventType("started", ProviderCall, senders=HOST),
    EventType("evidence_recorded", Evidence, senders=HOST,
              examples=[{"id": "10-K", "source": "filings"}]),
    EventType("evidence_missing", MissingEvidence, senders=HOST,
              examples=[{"gap": "no recent news"}]),
    EventType("result_produced", Result, senders=HOST,
              examples=[_RESULT, {**_RESULT, "candidates": [_PROPOSAL]}]),
    EventType("failed", Failure, senders=HOST, examples=[{"cause": "no quotes were available"}]),
    EventType("cancelled", senders=CANCELLERS),
    EventType("predecessors_ended", PredecessorProgress, senders=INTERNAL),
    EventType("prerequisite_lost", Failure, senders=INTERNAL),
]  # fmt: skip


def task_chart(
    *,
    result_schema: ResultSchema = None,
    retries: int = jobs.DEFAULT_RETRIES,
    backoff: DurationArgument = jobs.DEFAULT_BACKOFF,
    unknown_timeout: DurationArgument = jobs.DEFAULT_UNKNOWN_TIMEOUT,
    data: type[BaseModel] | None = None,
    version: int = 1,
) -> Chart[Task]:
    """Build the `task` chart.

    Args:
        result_schema: The model of every task's result, or a mapping from a task's name in its
            plan (for a task with no group, its id) to a model. With none, any value is accepted.
        retries: How many times `run_task` is attempted again after a failure that is not final.
        backoff: The delay before the first retry. It doubles for each further one.
        unknown_timeout: How long `run_task` may stay UNKNOWN before its task fails.
        data: A model with extra data fields.
        version: The application's version of this chart.

    Raises:
        BadInput: An argument is invalid.
    """
    if isinstance(result_schema, Mapping):
        result_schema = dict(result_schema)
        for name, schema in result_schema.items():
            validate_model_class(f"result_schema[{name!r}]", schema)
    elif result_schema is not None:
        validate_model_class("result_schema", result_schema)
    backoff = parse_duration_argument("backoff", backoff)
    unknown_timeout = parse_duration_argument("unknown_timeout", unknown_timeout)
    job_settings = jobs.build_job_settings(retries, backoff, unknown_timeout)
    settings = {"result_schema": result_schema, **job_settings}
    chart = Chart(
        "task",
        _build_states(unknown_timeout),
        RULES,
        description="A piece of research, which ends in a result, a failure or a cancellation.",
        labels=build_labels("Task", "任务"),
        data=Task,
        creation=NewTask,
        on_create=[initialize_task],
        events=EVENTS,
        effects=[
            jobs.build_job_type("run_task", "run_failed", retries, backoff),
            EffectType("cancel_task"),
        ],
        invariants=[
            failure_is_explained,
            only_completion_has_result,
            degraded_task_has_gaps,
            running_task_is_ready,
        ],
        indexes={
            "session": lambda task, _: task.session,
            "fin_object": lambda task, _: task.fin_object,
            "group": lambda task, _: task.group,
            "feeds": lambda task, _: [*task.required_by, *task.used_by],
            "ready_in": _get_group_if_ready,
        },
        related=RELATED,
        kept=["session", "group", "waits_for", "required_by", "used_by", "degraded", "feeds"],
        on_erase=[send_before_erasure("LIVE", "cancelled"), erase_packets],
        version=version,
        revision=3,
        settings=settings,
        parts=[EVIDENCE_PACKET],
        worlds=get_worlds,
        refers_to=["session", "task_group", "fin_object"],
        creates=["candidate", "evidence_packet", "fin_object"],
        sends_to=["task_group", "task"],
    )
    return add_data_fields(chart, data)


TASK = task_chart()
