"""Providers with a `probe_interval`, which a handler probes."""

import pytest

from phaseline.machines import Receipt


class FakeProber:
    """Records each probe, and returns `receipt`, or raises it if it is an exception."""

    def __init__(self):
        self.probes, self.receipt = [], Receipt.success()

    def __call__(self, effect):
        self.probes.append(effect.data)
        if isinstance(self.receipt, Exception):
            raise self.receipt
        return self.receipt


@pytest.fixture
def database():
    return None  # these rules do not depend on the back end


@pytest.fixture
def prober():
    return FakeProber()


@pytest.fixture
def store(open_store, prober):
    store = open_store(handlers={"probe_provider": prober})
    yield store
    assert store.verify().differences == []


@pytest.fixture
def provider(store):
    provider = store.create("provider", "p", {"credential_name": "KEY", "probe_interval": 60})
    store.drain()
    return provider


def test_a_provider_with_no_interval_is_not_probed_until_it_gets_one(store, prober, advance_clock):
    provider = store.create("provider", "p")
    advance_clock(hours=1)
    store.drain()
    assert store.effects() == []

    provider.send("config_changed", {"probe_interval": 3600})
    for _ in range(2):
        store.drain()
        assert "READY" in provider.state and len(prober.probes) == 1
        advance_clock(minutes=59)


@pytest.mark.parametrize("failure", [Receipt.failure("503"), ConnectionError()])
def test_probes_follow_an_outage_and_the_recovery(failure, store, provider, prober, advance_clock):
    states = []
    for prober.receipt in [*[failure] * 3, *[Receipt.success()] * 2]:
        advance_clock(seconds=60)
        store.drain()
        states.append(str(provider.state))

    assert states == ["DEGRADED", "DEGRADED", "UNAVAILABLE", "DEGRADED", "READY"]
    assert prober.probes[-1] == {"provider": "p", "credential_name": "KEY", "number": 6}
    assert store.effects(status="unknown") == []


def test_a_receipt_can_report_impairment_or_a_rejected_credential(
    store, provider, prober, advance_clock
):
    rejected = Receipt.failure("401", data={"auth_rejected": True})

    for prober.receipt, state in [
        (Receipt.success({"impaired": True}), "DEGRADED"),
        (rejected, "MISCONFIGURED"),
        (Receipt.success(), "MISCONFIGURED"),
    ]:
        advance_clock(seconds=60)
        store.drain()
        assert state in provider.state

    provider.send("config_changed", {"credential_name": "NEW_KEY"})
    store.drain()
    assert "READY" in provider.state


def test_a_worker_that_was_down_sends_one_probe(store, provider, prober, advance_clock):
    advance_clock(days=30)

    store.drain()

    assert len(prober.probes) == 2 and "READY" in provider.state


def test_only_the_probe_of_the_current_configuration_is_delivered(store, provider, prober):
    for name in ("SECOND", "THIRD"):
        provider.send("config_changed", {"credential_name": name})

    store.drain()

    assert [probe["credential_name"] for probe in prober.probes] == ["KEY", "THIRD"]


@pytest.mark.parametrize(
    ("event", "data"), [("disabled", None), ("config_changed", {"probe_interval": None})]
)
def test_probes_can_be_stopped(event, data, store, provider, prober, advance_clock):
    advance_clock(seconds=60)

    provider.send(event, data)
    advance_clock(hours=1)
    store.drain()

    assert len(prober.probes) == 1


def test_a_dropped_probe_is_no_finding_and_the_next_is_scheduled(store, prober, advance_clock):
    prober.receipt = Receipt.dropped("obsolete")
    provider = store.create("provider", "p", {"probe_interval": 60})
    store.drain()
    assert "UNKNOWN" in provider.state and provider.data.failures == 0
    prober.receipt = Receipt.success()

    advance_clock(seconds=61)
    store.drain()

    assert "READY" in provider.state


def test_a_failed_probe_is_found_by_its_provider_call(store, prober):
    prober.receipt = Receipt.failure("503", data={"provider_call": "c"})
    store.create("provider", "p", {"probe_interval": 60})

    store.drain()

    assert "probe_failed" in [entry.event for entry in store.log(provider_call="c")]
