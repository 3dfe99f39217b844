from datetime import timedelta

import pytest

from phaseline.machines import Rejected
from phaseline.machines.lifecycles import fallback_providers, provider_chart, serving_provider

EVENTS = {"+": "probe_succeeded", "~": "probe_impaired", "-": "probe_failed", "x": "call_failed"}
EVENTS["o"] = "call_succeeded"


@pytest.fixture
def provider(store):
    return store.create("provider", "p", {"credential_name": "QUOTES_API_KEY"})


@pytest.fixture
def pool(store, provider):
    tiers = {"primary": ["p"], "backup": [{"id": "b"}], "cache": [{"id": "c"}]}
    return store.create("provider_pool", "quotes", tiers)


def send_findings(provider, findings):
    """Send the event of each symbol in `findings`, and return the innermost state after each."""
    return [provider.send(EVENTS[symbol]).entry.after[-1] for symbol in findings]


@pytest.mark.parametrize(
    ("findings", "states"),
    [
        ("+x-x++", "READY DEGRADED DEGRADED UNAVAILABLE DEGRADED READY"),
        ("+xx+xx", "READY DEGRADED DEGRADED DEGRADED DEGRADED DEGRADED"),
        ("-+~++", "UNAVAILABLE DEGRADED DEGRADED DEGRADED READY"),
        ("xxx", "UNKNOWN UNKNOWN UNAVAILABLE"),
        ("oxxoxxxoo", "READY" + " DEGRADED" * 5 + " UNAVAILABLE DEGRADED READY"),
    ],
)
def test_three_failures_in_a_row_make_it_unavailable_and_two_successes_restore_it(
    findings, states, provider
):
    assert send_findings(provider, findings) == states.split()


def test_five_minutes_with_no_probe_make_it_unknown_despite_failed_calls(
    store, provider, advance_clock
):
    for findings in "++x":
        send_findings(provider, findings)
        advance_clock(minutes=2)
    store.drain()
    assert "DEGRADED" in provider.state

    advance_clock(minutes=1)
    store.drain()

    assert "UNKNOWN" in provider.state


def test_only_a_new_configuration_undoes_a_rejected_credential(provider):
    for event in ("auth_rejected", "disabled", "enabled"):
        assert provider.send(event)
    assert "MISCONFIGURED" in provider.state

    provider.send("config_changed", {"credential_name": "NEW_KEY"})

    assert (send_findings(provider, "+"), provider.data.credential_name) == (["READY"], "NEW_KEY")


def test_disabling_and_enabling_need_the_operator(provider):
    for event in ("disabled", "enabled"):
        assert provider.send(event, actor="system").code == "not_permitted"
        assert provider.send(event).entry.actor == "operator"


@pytest.mark.parametrize("event", [*EVENTS.values(), "auth_rejected"])
def test_an_observation_from_before_the_last_change_is_rejected(
    event, provider, clock, advance_clock
):
    started_at = clock()
    advance_clock(seconds=1)
    provider.send("config_changed")

    assert provider.send(event, {"observed_at": started_at}).code == "guard_failed"
    assert provider.send(event, {"observed_at": clock()})


@pytest.mark.parametrize("setup", [{"api_key": "hunter2"}, {"credential_name": "sk-" + "A1" * 15}])
def test_a_provider_holds_only_a_credentials_name(setup, store):
    with pytest.raises(Rejected):
        store.create("provider", "p", setup)


def test_a_pool_serves_from_its_first_usable_tier_and_announces_each_change(store, pool):
    def send_and_query(id, event):
        verdict = store.get("provider", id).send(event)
        assert verdict.entries[1].ref == pool.ref
        return str(pool.state), pool.ask(serving_provider)

    assert send_and_query("c", "probe_succeeded") == ("CACHE", "c")
    assert send_and_query("p", "probe_impaired") == ("PRIMARY", "p")
    assert send_and_query("b", "probe_succeeded") == ("PRIMARY", "p")
    assert send_and_query("p", "auth_rejected") == ("BACKUP", "b")
    assert send_and_query("b", "disabled") == ("CACHE", "c")
    assert send_and_query("c", "config_changed") == ("EXPLANATION_ONLY", None)

    tiers = ["CACHE", "PRIMARY", "BACKUP", "CACHE", "EXPLANATION_ONLY"]
    assert [effect.data["after"] for effect in store.effects(name="tier_changed")] == tiers
    assert [e.after[-1] for e in pool.history()[1:] if e.before != e.after] == tiers


def test_a_stale_provider_is_not_served_even_with_no_worker(pool, provider, advance_clock):
    send_findings(provider, "+")

    advance_clock(minutes=5)

    assert pool.ask(serving_provider) is None


def test_a_pool_follows_a_change_of_members(pool, provider):
    send_findings(provider, "+")

    assert pool.send("members_changed").code == "invalid_data"
    assert "no provider/x" in pool.send("members_changed", {"primary": ["x"]}).reason
    assert pool.send("members_changed", {"primary": ["b"], "backup": ["p"]})
    assert "BACKUP" in pool.state


def test_a_pool_stops_relying_on_an_erased_provider(store, pool, provider):
    send_findings(provider, "+")

    store.erase(provider.ref)

    assert "EXPLANATION_ONLY" in pool.state


def test_the_factory_sets_the_thresholds(open_store, advance_clock):
    store = open_store(provider_chart(failures=1, successes=3, stale_after=timedelta(seconds=9)))
    provider = store.create("provider", "p")

    assert send_findings(provider, "+x+++") == [
        "READY",
        "UNAVAILABLE",
        "DEGRADED",
        "DEGRADED",
        "READY",
    ]
    advance_clock(seconds=9)
    store.drain()
    assert "UNKNOWN" in provider.state


def test_the_fallback_order_is_by_tier_and_then_ready_before_degraded(store):
    findings = {"slow": "~", "down": "-", "fast": "+", "spare": "+", "cached": "~"}
    for provider_id, finding in findings.items():
        send_findings(store.create("provider", provider_id), finding)
    tiers = {"primary": ["slow", "down", "fast"], "backup": ["spare", "slow"], "cache": "cached"}

    pool = store.create("provider_pool", "quotes", tiers)

    assert pool.ask(fallback_providers) == ["fast", "slow", "spare", "cached"]
    assert pool.ask(serving_provider) == "fast"


def test_a_finding_that_names_a_task_is_found_under_that_tasks_session(store, session, provider):
    store.create("task", "t", {"session": "s"})

    provider.send("call_failed", {"task": "t", "provider_call": "call-1"})
    provider.send("call_failed")

    entries = [entry for entry in store.log(session="s") if entry.ref == provider.ref]
    assert [entry.data["provider_call"] for entry in entries] == ["call-1"]
    assert store.verify().differences == []
