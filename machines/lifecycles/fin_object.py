"""The `fin_object` chart: a stock, fund or index, which forwards observations to its judgments."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from ..engine import Chart, Context, Data, EventType, Rule, Send, State, Update, to_frozen_json
from .chart_helpers import add_data_fields, build_labels, get_worlds
from .field_types import Text
from .observations import MARKET_OBSERVED, Observation, Reading, merge_readings
from .references import RELATED
from .senders import INTERNAL, USER


class FinObject(Data):
    """The data of a `fin_object`."""

    name: str | None = None
    readings: dict[str, Reading] = {}  # by metric


class NewFinObject(Data):
    name: Text | None = None


def is_unwatched(fin_object: FinObject, event: Context[Any]) -> bool:
    """A Fin Object is archived only when it is on no watchlist."""
    return not event.find("watchlist", limit=1, fin_object=event.id)


def store_readings(fin_object: FinObject, event: Context[Observation]) -> Update:
    observation, readings = event.data, fin_object.readings
    new_metrics = {
        name: value
        for name, value in observation.metrics.items()
        if value is not None and not observation.is_older_than(readings.get(name))
    }
    return Update(readings=merge_readings(readings, new_metrics, event))


def forward_observation(fin_object: FinObject, event: Context[Observation]) -> Iterator[Send]:
    observation = to_frozen_json(event.data.model_dump(exclude_none=True))
    for judgment in event.find("judgment", monitored_on=event.id):
        yield Send(judgment.ref, "market_observed", observation, optional=True)


def archived_is_unwatched(fin_object: FinObject, event: Context[Any]) -> bool:
    """An archived Fin Object is on no watchlist."""
    return "ARCHIVED" not in event.state or is_unwatched(fin_object, event)


def fin_object_chart(*, data: type[BaseModel] | None = None, version: int = 1) -> Chart[FinObject]:
    """Build the `fin_object` chart.

    Args:
        data: A model with extra data fields, each with a default.
        version: The application's version of this chart.

    Raises:
        BadInput: `data` is invalid.
    """
    chart = Chart(
        "fin_object",
        [
            State("CREATED", labels=build_labels("Created", "已创建")),
            State("ARCHIVED", labels=build_labels("Archived", "已归档")),
        ],
        [
            Rule("CREATED", "archived", "ARCHIVED", guard=is_unwatched),
            Rule("ARCHIVED", "watched", "CREATED"),
            Rule("*", "market_observed", actions=[store_readings, forward_observation]),
        ],
        description="A stock, fund or index, which forwards market observations to its judgments.",
        labels=build_labels("Fin Object", "金融对象"),
        data=FinObject,
        creation=NewFinObject,
        events=[
            MARKET_OBSERVED,
            EventType("archived", senders=USER),
            EventType("watched", senders=INTERNAL),
        ],
        invariants=[archived_is_unwatched],
        related=RELATED,
        version=version,
        revision=2,
        worlds=get_worlds,
        sends_to=["judgment"],
    )
    return add_data_fields(chart, data, requires_defaults=True)


FIN_OBJECT = fin_object_chart()
