"""Validates and stores a task's result, and publishes the candidates that come with it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from ..engine import Context, Create, Outcomes, Refuse, Update, serialize_data, validate_payload
from .candidate_kinds import Candidate, Proposal, validate_candidate
from .chart_helpers import get_extra_field_names, validate_extra_keys
from .dependencies import get_task_name
from .references import MAX_BASE_ID_LENGTH
from .task_payloads import Result, Task


def apply_schema(schema: type[BaseModel] | None, key: str, value: Any) -> Any:
    """Return `value`, the payload's `key`, validated by `schema` and with its defaults.

    Raises:
        Refuse: It does not match `schema`.
    """
    if schema is None:
        return value
    if not isinstance(value, Mapping):
        raise Refuse(f"{key}: it must be a mapping with the fields of {schema.__name__}.")
    try:
        return serialize_data(validate_payload(schema, value))
    except Refuse as refusal:
        raise Refuse(f"{key}: {refusal.reason}") from None


def parse_result(task: Task, payload: Result, event: Context[Any]) -> Any:
    """Return the result to store. Raises `Refuse` if it or one of its candidates is invalid.

    A group's candidates are validated now too, because at the merge they cannot be corrected.
    """
    _validate_proposals(task, payload.candidates, event)
    schema = event.settings["result_schema"]
    if isinstance(schema, Mapping):
        schema = schema.get(get_task_name(task.group, event.id))
    return apply_schema(schema, "result", payload.result)


def _validate_proposals(task: Task, proposals: Sequence[Proposal], event: Context[Any]) -> None:
    if not proposals:
        return
    if len(f"{event.id}.c{len(proposals)}") > MAX_BASE_ID_LENGTH:
        raise Refuse("this task's id is too long to derive its candidates' ids from.")
    chart = event.chart("candidate")
    extra_names = get_extra_field_names(chart, Candidate)
    for index, proposal in enumerate(proposals):
        try:
            validate_extra_keys(proposal, extra_names)
            if extra_names:
                validate_payload(chart.creation, serialize_data(proposal))
            validate_candidate(proposal, task.session, event)
        except Refuse as refusal:
            raise Refuse(f"candidates.{index}: {refusal.reason}") from None


def store_result(task: Task, event: Context[Result]) -> Update:
    return Update(result=parse_result(task, event.data, event))


def publish_candidates(task: Task, event: Context[Result]) -> Outcomes:
    """Create the candidates of a task with no group. Those in a group wait for its merge."""
    if task.group:
        return Update(candidates=event.data.candidates)
    return create_candidates(event.id, task.session, event.data.candidates, optional=False)


def create_candidates(
    task_id: str, session_id: str | None, proposals: Sequence[Proposal], *, optional: bool
) -> Iterator[Create]:
    """Yield a `Create` of `candidate/<task_id>.c<number>` for each of `proposals`."""
    for number, proposal in enumerate(proposals, 1):
        fields = {name: value for name, value in proposal if value is not None}
        creation_data = {**fields, "session": session_id, "task": task_id}
        yield Create(f"candidate/{task_id}.c{number}", creation_data, optional=optional)
