"""A task group's data, its plan, and the payloads of its events."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from ..engine import Data
from .field_types import Id, Language, NonBlank, PositiveCount, ProviderCall
from .task_payloads import PlannedTask

_NULL_AS_EMPTY = BeforeValidator(lambda task: {} if task is None else task)


class TaskGroup(Data):
    """The data of a `task_group`."""

    session: str | None = None
    main: str
    input: Any = None
    lang: str | None = None
    auto_start: bool = False
    notify: bool = False
    max_concurrency: int | None = None
    unfinished: int = 0
    running: int = 0
    next_deadline: datetime | None = None
    impaired: bool = False  # a task was degraded, failed or was cancelled
    is_outcome_unknown: bool = False  # `merge_results` is UNKNOWN, with no retry scheduled
    outcome: Literal["full", "partial", "failed"] | None = None
    output: Any = None
    explanation: str | None = None  # set if the merge itself failed


class Plan(Data):
    session: Id | None = None
    main: Id
    tasks: dict[Id, Annotated[PlannedTask, _NULL_AS_EMPTY]]
    input: Any = None
    lang: Language | None = None
    auto_start: bool = False
    notify: bool = False
    max_concurrency: PositiveCount | None = None


class TaskReport(Data):
    task: str


class TaskEndReport(TaskReport):
    completed: bool
    had_started: bool
    starts_tasks: bool = False  # the group is to start the tasks that are ready now


class MergedOutput(ProviderCall):
    output: NonBlank | None  # may be null only if the main task did not complete
