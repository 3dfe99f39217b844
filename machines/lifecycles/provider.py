"""The `provider` chart: the readiness of a data source, as probes and calls have shown it."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, BaseModel

from ..engine import (
    REMOVED,
    Chart,
    Context,
    Data,
    EffectType,
    EventType,
    Guard,
    Outcome,
    Relate,
    Restart,
    Rule,
    Send,
    State,
    Timer,
    Update,
)
from .chart_helpers import (
    DurationArgument,
    add_data_fields,
    build_labels,
    get_worlds,
    parse_duration_argument,
    relate_provider_call,
    validate_positive_integers,
)
from .field_types import Duration, Id, ProviderCall, Text
from .provider_probes import (
    Provider,
    apply_probe_receipt,
    emit_probe,
    get_probe_delay,
    is_current_probe,
    schedule_next_probe,
)
from .references import RELATED, get_existing, send_before_erasure
from .senders import HOST, OPERATOR

_SUCCESSES = ("probe_succeeded", "call_succeeded")
_FAILURES = ("probe_failed", "call_failed")
_FINDINGS = (*_SUCCESSES, "probe_impaired", *_FAILURES)


def _reject_credential(name: str) -> str:
    if REMOVED in name:
        raise ValueError("this is a credential. Give its name, such as QUOTES_API_KEY")
    return name


class ProviderConfig(Data):
    credential_name: Annotated[Id, AfterValidator(_reject_credential)] | None = None
    probe_interval: Duration | None = None


class Finding(ProviderCall):
    """What a probe or a call showed. `observed_at` is when it began, if that was not just now."""

    observed_at: AwareDatetime | None = None
    detail: Text | None = None
    session: Id | None = None
    task: Id | None = None


def is_current_finding(provider: Provider, event: Context[Finding]) -> bool:
    """A finding from before the last configuration change does not apply to this configuration."""
    observed_at, configured_at = event.data.observed_at, provider.configured_at
    return observed_at is None or configured_at is None or observed_at >= configured_at


def reaches_failure_limit(provider: Provider, event: Context[Any]) -> bool:
    """With this one, there are enough consecutive failures to make the provider unavailable."""
    return bool(provider.failures + 1 >= event.settings["failures"])


def reaches_success_limit(provider: Provider, event: Context[Any]) -> bool:
    """With this one, there are enough consecutive successes to make the provider ready."""
    return bool(provider.successes + 1 >= event.settings["successes"])


def was_misconfigured(provider: Provider, event: Context[Any]) -> bool:
    """Its credential was rejected, and the configuration has not changed since."""
    return provider.auth_rejected


def record_finding(provider: Provider, event: Context[Finding]) -> Iterator[Outcome]:
    """Count consecutive failures and successes, and relate the entry to its task's session."""
    finding, limits = event.data, event.settings
    if finding.session:
        get_existing(f"session/{finding.session}", event)
    if finding.task:
        task = get_existing(f"task/{finding.task}", event)
        if task.data.session and not finding.session:
            yield Relate(session=task.data.session)
    failures = provider.failures + 1 if event.name in _FAILURES else 0
    successes = provider.successes + 1 if event.name in _SUCCESSES else 0
    yield Update(
        failures=min(failures, limits["failures"]),
        successes=min(successes, limits["successes"]),
        auth_rejected=event.name == "auth_rejected",
    )
    if event.name not in ("call_failed", "auth_rejected"):
        yield Restart("probe_overdue")


def reset_counts(provider: Provider, event: Context[Any]) -> Update:
    return Update(failures=0, successes=0)


def apply_config(provider: Provider, event: Context[ProviderConfig]) -> Update:
    """Apply the keys that the payload has. An explicit `probe_interval: null` stops the probes."""
    config = event.data
    has_interval = "probe_interval" in config.model_fields_set
    return Update(
        credential_name=config.credential_name or provider.credential_name,
        probe_interval=config.probe_interval if has_interval else provider.probe_interval,
        auth_rejected=False,
        configured_at=event.at,
    )


def notify_pools(provider: Provider, event: Context[Any]) -> Iterator[Send]:
    for pool in event.find("provider_pool", provider=event.id):
        yield Send(pool.ref, "readiness_changed", optional=True)


def usable_is_below_failure_limit(provider: Provider, event: Context[Any]) -> bool:
    """A usable provider has fewer consecutive failures than make it unavailable."""
    return "USABLE" not in event.state or provider.failures < event.settings["failures"]


def rejected_credential_is_unused(provider: Provider, event: Context[Any]) -> bool:
    """After `auth_rejected`, only a change of configuration restores a provider."""
    return not (provider.auth_rejected and "CONFIGURED" in event.state)


def _build_finding_rule(
    source: str, events: str | Sequence[str], target: str | None = None, *guards: Guard
) -> Rule:
    return Rule(source, events, target, guard=[is_current_finding, *guards], actions=record_finding)


RULES = [
    _build_finding_rule("UNKNOWN", _SUCCESSES, "READY"),
    _build_finding_rule("UNKNOWN", "probe_impaired", "DEGRADED"),
    _build_finding_rule("UNKNOWN", "probe_failed", "UNAVAILABLE"),
    _build_finding_rule("UNKNOWN", "call_failed", "UNAVAILABLE", reaches_failure_limit),
    _build_finding_rule("READY", _FAILURES, "UNAVAILABLE", reaches_failure_limit),
    _build_finding_rule("READY", ("probe_impaired", *_FAILURES), "DEGRADED"),
    _build_finding_rule("DEGRADED", _FAILURES, "UNAVAILABLE", reaches_failure_limit),
    _build_finding_rule("DEGRADED", _SUCCESSES, "READY", reaches_success_limit),
    _build_finding_rule("UNAVAILABLE", _SUCCESSES, "DEGRADED"),
    _build_finding_rule("CONFIGURED", _FINDINGS),
    _build_finding_rule("CONFIGURED", "auth_rejected", "MISCONFIGURED"),
    Rule("USABLE", "probe_overdue", "UNKNOWN", actions=reset_counts),
    Rule("CONFIGURED", "probe_due", actions=emit_probe),
    Rule("*", ["probe_returned", "probe_errored"],
         actions=[relate_provider_call, apply_probe_receipt]),
    Rule("*", "probe_dropped", actions=schedule_next_probe),
    Rule("CONFIGURED", "config_changed", "UNKNOWN",
         actions=[apply_config, reset_counts, emit_probe]),
    Rule("MISCONFIGURED", "config_changed", "UNKNOWN", actions=[apply_config, reset_counts]),
    Rule("ENABLED", "disabled", "DISABLED", actions=reset_counts),
    Rule("DISABLED", "config_changed", actions=apply_config),
    Rule("DISABLED", "enabled", "MISCONFIGURED", guard=was_misconfigured),
    Rule("DISABLED", "enabled", "UNKNOWN"),
]  # fmt: skip

EVENTS = [
    *(EventType(name, Finding, senders=HOST) for name in (*_FINDINGS, "auth_rejected")),
    EventType("config_changed", ProviderConfig, senders=("operator", "system")),
    EventType("disabled", senders=OPERATOR),
    EventType("enabled", senders=OPERATOR),
]

# Not retried: the next probe is the retry. A probe that raises or times out has failed.
PROBE_PROVIDER = EffectType(
    "probe_provider",
    condition=is_current_probe,
    on_success="probe_returned",
    on_failure="probe_errored",
    on_dropped="probe_dropped",
    idempotent=True,
    retries=0,
)


def _build_states(stale_after: timedelta) -> list[State]:
    def get_stale_delay(provider: Provider) -> timedelta:
        """Return `stale_after`, extended so that a provider is not stale between two probes."""
        return max(stale_after, 2 * (provider.probe_interval or timedelta()))

    return [
        State("ENABLED", labels=build_labels("Enabled", "已启用"), children=[
            State("CONFIGURED", labels=build_labels("Configured", "已配置"), on_entry=[emit_probe],
                  timers=[Timer("probe_due", get_probe_delay)], children=[
                State("UNKNOWN", labels=build_labels("Unknown", "未知")),
                State("USABLE", labels=build_labels("Usable", "可用"),
                      timers=[Timer("probe_overdue", get_stale_delay)],
                      on_entry=[notify_pools], on_exit=[notify_pools], children=[
                    State("READY", labels=build_labels("Ready", "就绪")),
                    State("DEGRADED", labels=build_labels("Degraded", "已降级")),
                ]),
                State("UNAVAILABLE", labels=build_labels("Unavailable", "不可用")),
            ]),
            State("MISCONFIGURED", labels=build_labels("Misconfigured", "配置有误")),
        ]),
        State("DISABLED", labels=build_labels("Disabled", "已停用")),
    ]  # fmt: skip


def provider_chart(
    *,
    failures: int = 3,
    successes: int = 2,
    stale_after: DurationArgument = timedelta(minutes=5),
    data: type[BaseModel] | None = None,
    version: int = 1,
) -> Chart[Provider]:
    """Build the `provider` chart.

    Args:
        failures: How many consecutive failures make a provider UNAVAILABLE.
        successes: How many consecutive successes make it READY again.
        stale_after: How long it stays usable with no probe and no successful call.
        data: A model with extra data fields.
        version: The application's version of this chart.

    Raises:
        BadInput: An argument is invalid.
    """
    validate_positive_integers(failures=failures, successes=successes)
    stale_after = parse_duration_argument("stale_after", stale_after)
    settings = {"failures": failures, "successes": successes, "stale_after": stale_after}
    chart = Chart(
        "provider",
        _build_states(stale_after),
        RULES,
        description="Whether a source of data can be used, as probes and calls have shown.",
        labels=build_labels("Provider readiness", "数据源就绪状态"),
        data=Provider,
        creation=ProviderConfig,
        events=EVENTS,
        effects=[PROBE_PROVIDER],
        invariants=[usable_is_below_failure_limit, rejected_credential_is_unused],
        related=RELATED,
        on_erase=[send_before_erasure("ENABLED", "disabled")],
        version=version,
        revision=3,
        settings=settings,
        worlds=get_worlds,
        sends_to=["provider_pool"],
    )
    return add_data_fields(chart, data)


PROVIDER = provider_chart()
