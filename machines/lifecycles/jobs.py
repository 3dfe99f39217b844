"""What `run_task` and `merge_results` share: retries, and the timeout on an UNKNOWN outcome."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from ..engine import (
    BadInput,
    Context,
    EffectResult,
    EffectType,
    Outcome,
    Refuse,
    Restart,
    Timer,
    Update,
)
from .explanations import format_text

DEFAULT_RETRIES = 3
DEFAULT_BACKOFF = timedelta(seconds=2)  # short, because a user is waiting for the answer
DEFAULT_UNKNOWN_TIMEOUT = timedelta(minutes=5)

UNSETTLED_EVENT = "attempt_unsettled"
TIMEOUT_EVENT = "unknown_timed_out"


def build_job_settings(
    retries: int, backoff: timedelta, unknown_timeout: timedelta
) -> dict[str, Any]:
    """Return a factory's job arguments as settings. Raises `BadInput` for invalid `retries`."""
    if type(retries) is not int or retries < 0:
        raise BadInput(f"retries must be a whole number from 0 up, not {retries!r}.")
    return {"retries": retries, "backoff": backoff, "unknown_timeout": unknown_timeout}


def build_job_type(name: str, failure_event: str, retries: int, backoff: timedelta) -> EffectType:
    """Return the delivery rules of the invoked effect `name`, which fails if it is dropped."""
    return EffectType(
        name,
        on_unknown=UNSETTLED_EVENT,
        on_retry=UNSETTLED_EVENT,
        on_dropped=failure_event,
        retries=retries,
        backoff=backoff,
    )


def build_unknown_timer(unknown_timeout: timedelta) -> Timer:
    """Return the timer that runs while the owner's `is_outcome_unknown` is true."""
    return Timer(TIMEOUT_EVENT, lambda data: unknown_timeout if data.is_outcome_unknown else None)


def build_invalid_result(success: EffectResult, refusal: Refuse, lang: str | None) -> EffectResult:
    """Return the failure that stands for a `success` whose data was rejected with `refusal`."""
    # If the data could not be stored at all, it is absent and the receipt's reason says why.
    error = refusal.reason if success.result else success.reason or refusal.reason
    reason = format_text("invalid_result", lang, error=error)
    provider_call = (success.result or {}).get("provider_call")
    result = {"provider_call": provider_call} if provider_call else None
    return EffectResult(
        effect=success.effect, name=success.name, data={}, result=result, reason=reason
    )


def track_unknown_outcome(data: Any, event: Context[EffectResult]) -> Iterator[Outcome]:
    """Start the timeout if the job is UNKNOWN with no retry scheduled, and stop it otherwise."""
    if data.is_outcome_unknown != event.data.final:
        yield Update(is_outcome_unknown=event.data.final)
        yield Restart(TIMEOUT_EVENT)
