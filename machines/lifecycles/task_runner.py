"""The `run_task` effect of a task with `auto_start`: its payload, and what its receipt does."""

from collections.abc import Iterator
from typing import Any

from ..engine import (
    Context,
    EffectResult,
    Outcome,
    Raise,
    Refuse,
    validate_payload,
)
from .chart_helpers import get_extra_field_names, serialize_fields
from .dependencies import get_task_name
from .evidence_packet import record_packets
from .jobs import build_invalid_result
from .references import get_existing
from .task_payloads import FailureReport, Result, RunReport, Task
from .task_results import parse_result


def is_automatic(task: Task, event: Context[Any]) -> bool:
    """It was created with `auto_start`."""
    return task.auto_start


def build_run_payload(task: Task, event: Context[Any]) -> dict[str, Any]:
    """Return the data of `run_task`. A task with no `input` of its own gets its group's."""
    task_input, results = task.input, {}
    if task.group:
        if task_input is None:
            task_input = get_existing(f"task_group/{task.group}", event).data.input
        for predecessor in event.find("task", "COMPLETED", feeds=event.id):
            results[get_task_name(task.group, predecessor.id)] = predecessor.data.result
    return {
        "task": event.id,
        "name": get_task_name(task.group, event.id),
        "group": task.group,
        "session": task.session,
        "fin_object": task.fin_object,
        "lang": task.lang or "en",
        "input": task_input,
        "results": results,
        "gaps": task.gaps,
        "due": task.due,
        "extra": serialize_fields(task, get_extra_field_names(event.chart("task"), Task)),
    }


def record_failure_evidence(task: Task, event: Context[EffectResult]) -> list[Outcome]:
    """Record the `evidence` of the receipt that fails the task.

    Invalid evidence stays only in the trail: a rejected event would leave the task unfinished.
    """
    try:
        report: FailureReport = validate_payload(FailureReport, event.data.result or {})
        return list(record_packets(task, report.evidence, event))
    except Refuse:
        return []


def apply_run_report(task: Task, event: Context[EffectResult]) -> Iterator[Outcome]:
    """Turn a successful receipt into the events that a host would send, or fail the task.

    The report is validated first: a rejected event would leave the task with no job to end it.
    """
    report_data = event.data.result or {}
    try:
        report: RunReport = validate_payload(RunReport, report_data)
        parse_result(task, report, event)
        evidence_outcomes = list(record_packets(task, report.evidence, event))
    except Refuse as refusal:
        yield Raise("run_failed", build_invalid_result(event.data, refusal, task.lang))
        return
    yield from evidence_outcomes
    if report.gaps:
        yield Raise("evidence_missing", {"gap": report.gaps})
    result_data = {key: report_data[key] for key in Result.model_fields if key in report_data}
    yield Raise("result_produced", result_data)
