"""Sources of time. A clock is any function that returns a datetime with a time zone."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial

from phaseline.machines import BadInput

type Clock = Callable[[], datetime]


class ManualClock:
    """A clock for tests and simulations. It moves only when `advance` is called."""

    def __init__(self, now: datetime = datetime(2027, 1, 1, tzinfo=UTC)) -> None:
        self.now = now

    def __call__(self) -> datetime:
        return self.now

    def advance(self, by: timedelta) -> None:
        self.now += by


def build_utc_clock(clock: Clock | None) -> Clock:
    """Return `clock` converted to UTC, or the system's clock for None."""
    if clock is None:
        return partial(datetime.now, UTC)
    now = clock()
    if not isinstance(now, datetime) or now.tzinfo is None:
        raise BadInput(
            "a clock must return a datetime with a time zone, as datetime.now(UTC) does, "
            f"got {now!r}."
        )
    return lambda: clock().astimezone(UTC)
