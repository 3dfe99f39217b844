"""A task's data, its creation data, and the payloads of its events."""

from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import ConfigDict

from ..engine import Data
from .candidate_kinds import Proposal
from .field_types import (
    ONE_OR_MORE,
    Deadline,
    Id,
    Ids,
    Language,
    NonBlank,
    ProviderCall,
    StrippedText,
    Text,
)

MAX_GAPS = 100  # in a task's data; the trail has all of them


class Task(Data):
    """The data of a `task`."""

    session: str | None = None
    fin_object: str | None = None
    input: Any = None
    lang: str | None = None
    auto_start: bool = False
    due: datetime | None = None
    group: str | None = None
    waits_for: int = 0  # the number of predecessors that have not ended
    required_by: list[str] = []
    used_by: list[str] = []
    is_outcome_unknown: bool = False  # `run_task` is UNKNOWN, with no retry scheduled
    evidence_count: int = 0
    degraded: bool = False
    gaps: list[str] = []
    result: Any = None
    explanation: str | None = None
    cause: str | None = None  # set if `explanation` was generated from it
    candidates: list[Proposal] = []  # those that wait for the group's merge


class GraphNode(Data):
    """A task's edges in its group's dependency graph. The lists hold the ids of its successors."""

    group: str
    waits_for: int = 0
    required_by: list[str] = []
    used_by: list[str] = []


class Assignment(Data):
    """What a task is to do, alone or in a plan."""

    input: Any = None
    fin_object: Id | None = None
    deadline: Deadline | None = None

    def get_due_time(self, now: datetime) -> datetime | None:
        return now + self.deadline if isinstance(self.deadline, timedelta) else self.deadline


class PlannedTask(Assignment):
    """A task in a group's plan. Other keys are the application's extra data fields."""

    model_config = ConfigDict(extra="allow")

    requires: Ids = []
    uses: Ids = []


class NewTask(Assignment):
    session: Id | None = None
    lang: Language | None = None
    auto_start: bool = False
    place: GraphNode | None = None  # only its group may give this


class PredecessorProgress(Data):
    ended: int
    lost: bool  # they failed or were cancelled


class Evidence(ProviderCall):
    """An evidence packet. Other keys are its content."""

    model_config = ConfigDict(extra="allow")

    id: Text | None = None
    depends_on: Annotated[list[Text], ONE_OR_MORE] = []


class MissingEvidence(ProviderCall):
    """One or more gaps. Other keys are recorded in the trail."""

    model_config = ConfigDict(extra="allow")

    gap: Annotated[list[Text], ONE_OR_MORE] = []


class Result(ProviderCall):
    result: NonBlank
    candidates: Annotated[list[Proposal], ONE_OR_MORE] = []


class RunReport(Result):
    """The data of a successful `run_task` receipt."""

    gaps: Annotated[list[Text], ONE_OR_MORE] = []
    evidence: Annotated[list[Evidence], ONE_OR_MORE] = []


class FailureReport(Data):
    """The data of a failed `run_task` receipt. Other keys are recorded in the trail."""

    model_config = ConfigDict(extra="allow")

    evidence: Annotated[list[Evidence], ONE_OR_MORE] = []


class Failure(ProviderCall):
    explanation: StrippedText | None = None
    cause: StrippedText | None = None
