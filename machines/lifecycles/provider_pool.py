"""The `provider_pool` chart: providers in tiers, whose state is the first usable tier."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict

from ..engine import (
    Chart,
    Context,
    Create,
    Data,
    EffectType,
    Emit,
    EventType,
    Guard,
    Outcome,
    Rule,
    Send,
    State,
    Update,
)
from .chart_helpers import (
    add_data_fields,
    build_labels,
    get_extra_field_names,
    get_worlds,
    validate_extra_keys,
)
from .field_types import ONE_OR_MORE, Id
from .provider import ProviderConfig
from .provider_probes import Provider
from .references import get_existing
from .senders import INTERNAL, OPERATOR

TIER_LABELS = {
    "PRIMARY": build_labels("Primary", "主数据源"),
    "BACKUP": build_labels("Backup", "备用数据源"),
    "CACHE": build_labels("Cache", "缓存"),
    "EXPLANATION_ONLY": build_labels("Explanation only", "仅作说明"),
}


class ProviderPool(Data):
    """The data of a `provider_pool`."""

    tiers: dict[str, list[str]] = {}  # the providers of each tier, in order of preference


class NewProvider(ProviderConfig):
    """A provider's id and creation data. Other keys are the application's extra data fields."""

    model_config = ConfigDict(extra="allow")

    id: Id


Members = Annotated[list[Id | NewProvider], ONE_OR_MORE]


class Membership(Data):
    """A bare id names a provider that exists. With `{id: …}` it is created if it does not."""

    primary: Members
    backup: Members = []
    cache: Members = []


def iter_usable_providers(pool: ProviderPool, event: Context[Any]) -> Iterator[tuple[str, str]]:
    """Yield `(tier, provider id)` by tier, and within a tier READY ones before DEGRADED ones."""
    for tier in TIER_LABELS:
        providers = [event.get(f"provider/{member}") for member in pool.tiers.get(tier, ())]
        for state in ("READY", "DEGRADED"):
            for provider in providers:
                if provider and state in provider.state and not provider.erased:
                    yield tier, provider.id


def _find_best_tier(pool: ProviderPool, event: Context[Any]) -> tuple[str, str | None]:
    """Return the first tier with a usable provider, and its preferred provider's id."""
    return next(iter_usable_providers(pool, event), ("EXPLANATION_ONLY", None))


def _build_tier_guard(tier: str) -> Guard:
    def is_best_tier(pool: ProviderPool, event: Context[Any]) -> bool:
        best_tier, _ = _find_best_tier(pool, event)
        return best_tier == tier

    is_best_tier.__name__ = f"is_{tier.lower()}_best"
    is_best_tier.__doc__ = f"{TIER_LABELS[tier]['en']} is the first tier that can serve."
    return is_best_tier


def set_members(pool: ProviderPool, event: Context[Membership]) -> Iterator[Outcome]:
    extra_names = get_extra_field_names(event.chart("provider"), Provider)
    tiers: dict[str, list[str]] = {}
    for tier in Membership.model_fields:
        member_ids = tiers[tier.upper()] = []
        for index, member in enumerate(getattr(event.data, tier)):
            if isinstance(member, str):
                member_ids.append(get_existing(f"provider/{member}", event).id)
                continue
            validate_extra_keys(member, extra_names, f"{tier}.{index}.")
            member_ids.append(member.id)
            if event.get(f"provider/{member.id}") is None:
                config = member.model_dump(exclude={"id"}, exclude_none=True)
                yield Create(f"provider/{member.id}", config, if_missing=True)
    yield Update(tiers=tiers)
    yield Send(event.ref, "readiness_changed")


def emit_tier_change(pool: ProviderPool, event: Context[Any]) -> Emit:
    tier, provider_id = _find_best_tier(pool, event)
    change = {"pool": event.id, "before": str(event.state), "after": tier, "provider": provider_id}
    return Emit("tier_changed", change)


def state_is_best_tier(pool: ProviderPool, event: Context[Any]) -> bool:
    """A pool's tier is the first that has a ready or degraded provider."""
    best_tier, _ = _find_best_tier(pool, event)
    return best_tier in event.state


RULES = [
    *(
        Rule([source for source in TIER_LABELS if source != tier], "readiness_changed", tier,
             guard=_build_tier_guard(tier), actions=emit_tier_change)
        for tier in TIER_LABELS
    ),
    Rule("*", "readiness_changed"),
    Rule("*", "members_changed", actions=set_members),
]  # fmt: skip

_EXAMPLE = {"primary": [{"id": "live"}], "backup": [{"id": "spare"}], "cache": [{"id": "cached"}]}


def provider_pool_chart(
    *, data: type[BaseModel] | None = None, version: int = 1
) -> Chart[ProviderPool]:
    """Build the `provider_pool` chart.

    Args:
        data: A model with extra data fields.
        version: The application's version of this chart.

    Raises:
        BadInput: `data` is not a model.
    """
    chart = Chart(
        "provider_pool",
        [State(tier, labels=labels) for tier, labels in TIER_LABELS.items()],
        RULES,
        initial="EXPLANATION_ONLY",
        description="Providers in tiers: primary, backup and cache, or else only an explanation.",
        labels=build_labels("Provider pool", "数据源池"),
        data=ProviderPool,
        creation=Membership,
        example=_EXAMPLE,
        on_create=[set_members],
        events=[
            EventType("members_changed", Membership, senders=OPERATOR, examples=[_EXAMPLE]),
            EventType("readiness_changed", senders=INTERNAL),
        ],
        effects=[EffectType("tier_changed")],
        invariants=[state_is_best_tier],
        indexes={"provider": lambda pool, _: [id for ids in pool.tiers.values() for id in ids]},
        version=version,
        worlds=get_worlds,
        refers_to=["provider"],
        creates=["provider"],
    )
    return add_data_fields(chart, data)


PROVIDER_POOL = provider_pool_chart()
