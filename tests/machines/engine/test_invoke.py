"""An invoked effect belongs to one activation of its state."""

import pytest

from phaseline.machines import Chart, EffectType, Invoke, Receipt, Rule, State, Update

FETCH = Invoke(
    "fetch",
    data=lambda data, event: {"url": event.data.get("url")},
    on_success="loaded",
    on_failure="failed",
    on_cancel="abort",
)
LOADER = Chart(
    "loader",
    ["IDLE", State("LOADING", invoke=FETCH), "READY", "FAILED"],
    [
        Rule("IDLE", "load", "LOADING"),
        Rule("LOADING", "cancel", "IDLE"),
        Rule("LOADING", "loaded", "READY", actions=lambda data, event: Update(**event.data.result)),
        Rule("LOADING", "failed", "FAILED"),
    ],
    effects=[EffectType("fetch", retries=1)],
)


@pytest.fixture
def open_loader(open_store):
    """Returns a loader whose `fetch` handler is the argument, and the calls of both handlers."""

    def open_loader(fetch):
        calls = []

        def handle_effect(effect):
            calls.append((effect.id.rpartition("#")[2], dict(effect.data)))
            return fetch(effect) if effect.name == "fetch" else Receipt.success()

        store = open_store(LOADER, handlers={"fetch": handle_effect, "abort": handle_effect})
        stores.append(store)
        return store.open("loader", "1"), calls

    stores = []
    yield open_loader
    report = stores[-1].verify()
    assert report and not report.unchecked


def test_the_receipt_completes_the_activation(open_loader):
    loader, calls = open_loader(lambda effect: Receipt.success({"size": 3}))

    loader.send("load", {"url": "a"}, deliver=True)

    assert (loader.state, loader.data, calls) == ("READY", {"size": 3}, [("fetch.1", {"url": "a"})])
    assert loader.send("loaded").code == "not_permitted"


def test_a_failure_is_reported_after_its_retries(open_loader, advance_clock):
    loader, calls = open_loader(lambda effect: Receipt.failure("busy"))
    loader.send("load", deliver=True)
    assert loader.state == "LOADING"

    advance_clock(minutes=1)
    loader.store.drain()

    assert loader.state == "FAILED" and len(calls) == 2


def test_exit_drops_an_effect_that_has_not_started(open_loader):
    loader, calls = open_loader(lambda effect: Receipt.success({"size": 1}))
    for event in ("load", "cancel"):
        loader.send(event)
    assert [effect.status for effect in loader.store.effects()] == ["dropped"]

    loader.send("load", {"url": "b"}, deliver=True)

    assert calls == [("fetch.2", {"url": "b"})]


def test_a_late_receipt_is_recorded_and_completes_no_later_activation(open_loader):
    loader, calls = open_loader(lambda effect: Receipt.unknown())
    loader.send("load", {"url": "a"}, deliver=True)
    loader.send("cancel", deliver=True)
    loader.send("load", {"url": "b"}, deliver=True)
    assert calls[1] == ("abort.1", {"url": "a", "effect": "loader/1#fetch.1"})

    verdict = loader.store.resolve("loader/1#fetch.1", Receipt.success({"size": 1}))
    assert [entry.kind for entry in verdict.entries] == ["receipt"] and loader.state == "LOADING"

    loader.store.resolve("loader/1#fetch.2", Receipt.success({"size": 2}))
    assert (loader.state, loader.data) == ("READY", {"size": 2})


def test_activations_that_end_during_a_call_leave_the_queue_working(open_loader):
    def fetch(effect):
        for event in ("cancel", "load", "cancel", "load") if effect.number == 1 else ():
            loader.send(event)
        return Receipt.failure("busy") if effect.number == 1 else Receipt.success({"size": 3})

    loader, calls = open_loader(fetch)
    loader.send("load")
    loader.store.drain()

    assert sorted(name for name, _ in calls) == ["abort.1", "fetch.1", "fetch.3"]
    assert loader.state == "READY"
