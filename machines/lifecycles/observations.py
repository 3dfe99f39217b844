"""Market observations, and the latest value of each metric.

A Fin Object stores the metrics that are sent to it, so an observation that touches no condition
changes none of its judgments. A judgment stores only the newer values that are sent to it directly.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta

from pydantic import AwareDatetime

from ..engine import Context, Data, EventType, Refuse
from .conditions import MetricValue
from .field_types import ProviderCall, Text
from .senders import MARKET

MAX_CLOCK_SKEW = timedelta(days=1)
MAX_READINGS = 1000  # of one object; the least recently observed are dropped


class Reading(Data):
    """The latest value of one metric."""

    value: float | str
    observed_at: datetime


class Observation(ProviderCall):
    metrics: dict[Text, MetricValue | None]
    observed_at: AwareDatetime | None = None

    def is_older_than(self, reading: Reading | None) -> bool:
        return bool(self.observed_at and reading and self.observed_at < reading.observed_at)


MARKET_OBSERVED = EventType(
    "market_observed",
    Observation,
    senders=MARKET,
    examples=[{"metrics": {"price": price}} for price in (95, 105, 120)],
)


def merge_readings(
    readings: Mapping[str, Reading], metrics: Mapping[str, float | str], event: Context[Observation]
) -> dict[str, Reading]:
    """Return `readings` with `metrics`, which are values of the event's observation.

    Raises:
        Refuse: `observed_at` is far in the future, so it would mask all later observations.
    """
    observed_at = event.data.observed_at or event.at
    if observed_at > event.at + MAX_CLOCK_SKEW:
        raise Refuse(f"observed_at: it is more than a day after now, {event.at:%F %T} UTC.")
    items = [(name, reading) for name, reading in readings.items() if name not in metrics]
    items += [(name, Reading(value=metrics[name], observed_at=observed_at)) for name in metrics]
    return dict(items[-MAX_READINGS:])
