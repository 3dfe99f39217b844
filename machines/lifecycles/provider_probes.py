"""A provider's data, and the `probe_provider` effect of one that has a `probe_interval`.

The interval runs from a probe's receipt to the next probe. So at most one is outstanding, and a
worker that restarts after an outage sends one probe, not one for each interval that it missed.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from ..engine import Context, Data, EffectResult, Emit, Outcome, Raise, Restart, Update


class Provider(Data):
    """The data of a `provider`."""

    credential_name: str | None = None
    probe_interval: timedelta | None = None
    probe_number: int = 0  # of the latest probe
    is_probing: bool = False  # the latest probe has no receipt yet
    failures: int = 0  # consecutive
    successes: int = 0  # consecutive, counted up to the number that restores it
    auth_rejected: bool = False
    configured_at: datetime | None = None


def get_probe_delay(provider: Provider) -> timedelta | None:
    """Return the time until the next probe, or None if none is to be scheduled."""
    return None if provider.is_probing else provider.probe_interval


def is_current_probe(provider: Provider, event: Context[Mapping[str, Any]]) -> bool:
    """A probe counts only if it is the latest, and the provider is still enabled and configured."""
    return _is_current(provider, event.data, event)


def _is_current(provider: Provider, probe: Mapping[str, Any], event: Context[Any]) -> bool:
    is_latest = provider.is_probing and probe["number"] == provider.probe_number
    return is_latest and "CONFIGURED" in event.state


def emit_probe(provider: Provider, event: Context[Any]) -> Iterator[Outcome]:
    """Emit `probe_provider` if the provider has a `probe_interval`, replacing any earlier probe."""
    yield Restart("probe_due")
    if provider.probe_interval is None:
        if provider.is_probing:
            yield Update(is_probing=False)
        return
    number = provider.probe_number + 1
    yield Update(probe_number=number, is_probing=True)
    probe = {"provider": event.id, "credential_name": provider.credential_name, "number": number}
    yield Emit("probe_provider", probe)


def schedule_next_probe(provider: Provider, event: Context[EffectResult]) -> Iterator[Outcome]:
    """Start the `probe_interval` if the settled effect was the current probe."""
    if _is_current(provider, event.data.data, event):
        yield Update(is_probing=False)
        yield Restart("probe_due")


def apply_probe_receipt(provider: Provider, event: Context[EffectResult]) -> Iterator[Outcome]:
    """Raise the finding that the receipt of the current probe stands for, and schedule the next."""
    if not _is_current(provider, event.data.data, event):
        return
    result = event.data.result or {}
    if result.get("auth_rejected"):
        finding = "auth_rejected"
    elif event.name == "probe_errored":
        finding = "probe_failed"
    else:
        finding = "probe_impaired" if result.get("impaired") else "probe_succeeded"
    yield from schedule_next_probe(provider, event)
    yield Raise(finding, {"detail": event.data.reason} if event.data.reason.strip() else None)
