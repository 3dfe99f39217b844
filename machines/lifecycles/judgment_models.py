"""A judgment's data, and the payloads that state and review it."""

from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict

from ..engine import Context, Data, validate_payload
from .chart_helpers import get_extra_field_names, validate_extra_keys
from .conditions import Condition, Conditions, validate_kinds
from .field_types import Id, StrippedText, Text
from .observations import Reading


class Judgment(Data):
    """The data of a `judgment`. A condition's key is its list and index, as in `invalid_if.0`."""

    user: str | None = None
    session: str | None = None
    candidate: str | None = None
    fin_object: str | None = None
    thesis: str | None = None
    holds_while: list[Condition] = []
    invalid_if: list[Condition] = []
    chain: str | None = None  # the id of the first version
    version: int = 1
    previous: str | None = None
    successor: str | None = None
    note: str | None = None  # of the latest review
    readings: dict[str, Reading] = {}  # by metric: those newer than its Fin Object's
    touched: list[str] = []  # the keys of the conditions that are not armed
    unsignalled: list[str] = []  # the touched keys that no signal has reported yet
    signalled: list[str] = []  # the keys that were signalled since the last review
    invalidated: bool = False  # an `invalid_if` condition was signalled since the last review


class NewJudgment(Data):
    user: Id | None = None
    session: Id | None = None
    fin_object: Id | None = None
    thesis: Text | None = None
    holds_while: Conditions = []
    invalid_if: Conditions = []


class Statement(Data):
    """The content of a judgment. Other keys are the application's extra data fields."""

    model_config = ConfigDict(extra="allow")

    fin_object: Id
    thesis: Text
    holds_while: Conditions = []
    invalid_if: Conditions = []


class EditedStatement(Data):
    payload: Statement


class Review(Data):
    note: StrippedText | None = None


class Revision(Review):
    """A new thesis. Omitted conditions and extra data fields carry over to the successor."""

    model_config = ConfigDict(extra="allow")

    thesis: Text
    fin_object: Id | None = None
    holds_while: Conditions | None = None
    invalid_if: Conditions | None = None


def parse_statement(payload: Mapping[str, Any], event: Context[Any]) -> dict[str, Any]:
    """Return `payload`, a `Statement` that the store's judgment chart accepts, with its defaults.

    Raises:
        Refuse: It has an unknown key, an invalid extra field or an unknown kind of condition.
    """
    chart = event.chart("judgment")
    statement: Statement = validate_payload(Statement, payload)
    if statement.model_extra:
        validate_extra_keys(statement, get_extra_field_names(chart, Judgment))
        validate_payload(chart.creation, payload)
    conditions = [*statement.holds_while, *statement.invalid_if]
    validate_kinds(conditions, chart.settings["condition_kinds"])
    return statement.model_dump(mode="json")
