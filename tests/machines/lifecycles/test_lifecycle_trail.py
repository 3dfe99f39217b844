from datetime import timedelta

import pytest

from phaseline.machines import Receipt


@pytest.fixture
def recorded_run(store, session, judgment, advance_clock):
    """A task whose provider call fails, and then a drop in the price."""
    advance_clock(minutes=1)
    store.create("task_group", "g", {"session": "s", "main": "a", "tasks": {"a": {}}})
    task = store.get("task/g.a")
    task.send("started")
    call = {"provider_call": "call-1"}
    store.create("provider", "p").send("call_failed", {**call, "session": "s", "task": "g.a"})
    task.send("evidence_missing", {**call, "gap": "no quotes"})
    task.send("started")
    advance_clock(minutes=1)
    observation = {"metrics": {"price": 95}, "provider_call": "call-2"}
    store.get("fin_object/ACME").send("market_observed", observation)


def format_entries(entries):
    return [f"{entry.ref} {entry.event}" for entry in entries]


def test_an_entry_records_the_change_time_actor_rule_and_cause(
    store, recorded_run, judgment, clock
):
    entry, cause = judgment.history()[-1], store.log("fin_object/ACME")[-1]

    assert (entry.before[-1], entry.after[-1]) == ("ACTIVE", "TRIGGERED")
    assert (entry.event, entry.data["metrics"]) == ("market_observed", {"price": 95})
    assert (entry.source, entry.actor, entry.chart_version) == ("market", "market", 1)
    assert (entry.at, entry.at.utcoffset()) == (clock(), timedelta())
    assert "touches_armed_condition" in entry.rules[0]
    assert entry.cause == cause.id
    assert entry.related == {"session": "s", "provider_call": "call-2"}


def test_the_trail_is_queried_by_session_task_call_source_time_and_rejection(
    store, recorded_run, clock
):
    price_drop = ["fin_object/ACME market_observed", "judgment/j market_observed"]
    call = ["provider/p call_failed", "task/g.a evidence_missing", "task_group/g task_degraded"]
    start = ["task/g.a created", "task/g.a started", "task_group/g task_started"]

    assert format_entries(store.log(provider_call="call-1")) == call
    assert format_entries(store.log(task="g.a")) == [*start, *call, "task/g.a started"]
    assert (
        format_entries(store.log(source="market"))
        == format_entries(store.log(since=clock()))
        == price_drop
    )
    assert format_entries(store.log(source="user"))[0] == "candidate/j confirmed"
    assert [entry.code for entry in store.log(rejected=True)] == ["wrong_state"]
    unrelated = set(format_entries(store.log())) - set(format_entries(store.log(session="s")))
    assert unrelated == {"session/ann.default created", "provider/p created", price_drop[0]}


def test_every_object_has_an_unbroken_trail_from_its_creation(store, recorded_run):
    states = {}
    for entry in store.log():
        assert entry.before == states.get(entry.ref, ())
        states[entry.ref] = entry.after

    assert states == {ref: store.get(ref).state.names for ref in states}
    assert store.verify().differences == []


def test_erasure_is_the_only_change_to_an_entry_and_keeps_states_events_and_times(
    open_store, recorded_run, judgment
):
    store = open_store(handlers={"judgment_signal": lambda effect: Receipt.success()})
    before = store.log()

    store.drain()
    judgment.send("deleted")

    erased_refs = ("judgment/j", "candidate/j")
    expected = [entry.without_content() if entry.ref in erased_refs else entry for entry in before]
    assert store.log()[: len(before)] == expected
