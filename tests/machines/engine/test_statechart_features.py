"""Eventless rules, completion, raised events, history, tags, enums, adoption and extension."""

from datetime import UTC, datetime, timedelta
from enum import Enum, StrEnum, auto

import pytest

from phaseline.machines import (
    ALWAYS,
    BUILT_IN,
    DONE,
    Chart,
    Data,
    DefinitionError,
    Emit,
    EventType,
    History,
    NotFound,
    Raise,
    Region,
    Relate,
    Rule,
    RunawayCascade,
    Send,
    State,
    Timer,
    Update,
)


def is_large(data, event):
    return data["amount"] > 100


def store_payload(data, event):
    return Update(**event.data)


def log_name(data, event):
    return Update(log=[*data.get("log", ()), event.name])


CHOICE = Chart(
    "choice",
    ["NEW", "CHOICE", "REVIEW", "PAID"],
    [
        Rule("NEW", "submitted", "CHOICE", actions=store_payload),
        Rule("CHOICE", ALWAYS, "REVIEW", guard=is_large),
        Rule("CHOICE", ALWAYS, "PAID"),
    ],
)


@pytest.mark.parametrize(("amount", "expected"), [(500, "REVIEW"), (5, "PAID")])
def test_an_eventless_rule_sees_the_new_data_and_has_its_own_entry(store, amount, expected):
    obj = store.create(CHOICE, "1")

    verdict = obj.send("submitted", {"amount": amount})

    assert obj.state == expected
    assert [entry.event for entry in verdict.entries] == ["submitted", ALWAYS]
    report = store.verify()
    assert report and not report.unchecked


def test_an_eventless_rule_waits_until_its_guard_holds_and_cannot_be_sent(store):
    rules = [Rule("LOW", "set", actions=store_payload), Rule("LOW", ALWAYS, "HIGH", guard=is_large)]
    obj = store.create(Chart("level", ["LOW", "HIGH"], rules), "1", {"amount": 1})

    assert len(obj.send("set", {"amount": 2}).entries) == 1 and obj.allowed() == ["set"]
    assert obj.send(ALWAYS).code == "unknown_event"
    assert obj.send("set", {"amount": 200}) and obj.state == "HIGH"
    assert store.create("level", "2", {"amount": 200}).state == "HIGH"


def test_an_endless_eventless_loop_is_an_error_that_changes_nothing(store):
    rules = [Rule("IDLE", "go", "A"), Rule("A", ALWAYS, "B"), Rule("B", ALWAYS, "A")]
    obj = store.create(Chart("loop", ["IDLE", "A", "B"], rules), "1")

    with pytest.raises(RunawayCascade, match="1,000 steps"):
        obj.send("go")

    assert obj.state == "IDLE" and [entry.code for entry in obj.history()] == ["applied", "error"]


def test_done_fires_once_every_region_is_final(open_store):
    regions = [Region(name, [f"{name}1", State(f"{name}2", final=True)]) for name in "ab"]
    rules = [Rule("a1", "a", "a2"), Rule("b1", "b", "b2"), Rule("OPEN", DONE, "CLOSED")]
    chart = Chart("order", [State("OPEN", regions=regions), "CLOSED"], rules)

    assert open_store(chart).create("order", "1").send("b")
    obj = open_store(chart).get("order/1")
    assert obj.state == "a1, b2"
    assert obj.send("a") and obj.state == "CLOSED" and obj.store.verify()


def test_done_concerns_only_the_state_whose_own_child_is_final():
    inner = State("INNER", ["WORKING", State("FINISHED", final=True)])
    rules = [
        Rule("WORKING", "finish", "FINISHED"),
        Rule("INNER", DONE, "NEXT"),
        Rule("OUTER", DONE, "OVER"),
    ]
    chart = Chart("c", [State("OUTER", [inner, "NEXT", State("END", final=True)]), "OVER"], rules)

    assert chart.transition(None, "finish").state == "NEXT"


def test_rules_that_could_never_fire_or_stop_are_definition_errors():
    with pytest.raises(DefinitionError) as caught:
        Chart(
            "c", ["A", "B"], [Rule("A", DONE, "B"), Rule("A", ALWAYS), Rule("A", "e", History("B"))]
        )
    assert len(caught.value.mistakes) == 3


def test_raised_events_precede_sends_and_an_unhandled_one_is_only_recorded(store):
    def start(data, event):
        return Send(event.ref, "sent"), Raise("raised"), Raise("elsewhere")

    rules = [
        Rule("A", "start", actions=start),
        Rule("A", ["sent", "raised"], actions=log_name),
        Rule("B", "elsewhere"),
    ]
    obj = store.create(Chart("c", ["A", "B"], rules), "1")

    verdict = obj.send("start")

    assert verdict and obj.data["log"] == ["raised", "sent"]
    assert [entry.event for entry in verdict.rejections] == ["elsewhere"]


def build_player(deep):
    on = State("ON", ["STOPPED", State("PLAYING", ["INTRO", "SONG"])])
    rules = [
        Rule("OFF", "on", History("ON", deep=deep)),
        Rule("ON", "off", "OFF"),
        Rule("STOPPED", "play", "SONG"),
    ]
    return Chart("player", ["OFF", on], rules)


@pytest.mark.parametrize(("deep", "expected"), [(False, "INTRO"), (True, "SONG")])
def test_history_is_stored_and_replayed(open_store, deep, expected):
    obj = open_store(build_player(deep)).create("player", "1")
    assert obj.send("on") and obj.state == "STOPPED"
    assert obj.send("play") and obj.send("off")

    reopened = open_store(build_player(deep)).get("player/1")

    assert reopened.send("on") and reopened.state == expected
    report = reopened.store.verify()
    assert report and not report.unchecked


def test_deep_history_restores_every_region_and_each_object_has_its_own(store):
    regions = [Region(name, [f"{name}1", f"{name}2"]) for name in "ab"]
    rules = [
        Rule("ON", "off", "OFF"),
        Rule("OFF", "on", History("ON", deep=True)),
        *(Rule(f"{name}1", name, f"{name}2") for name in "ab"),
    ]
    chart = Chart("c", [State("ON", regions=regions), "OFF"], rules)
    objects = {name: store.create(chart, name) for name in "ab"}
    for name, obj in objects.items():
        assert all(obj.send(event) for event in (name, "off", "on"))

    assert [str(obj.state) for obj in objects.values()] == ["a2, b1", "a1, b2"]


def test_tags_and_meta_are_those_of_the_active_states():
    busy = State("BUSY", [State("SAVING", tags="writes", meta={"hint": "wait"})], tags=["loading"])
    state = Chart("c", [busy, State("IDLE", tags="ready")]).initial

    assert state.tags == {"loading", "writes"} and state.meta == {"SAVING": {"hint": "wait"}}


@pytest.mark.parametrize("base", [Enum, StrEnum])
def test_enum_members_are_states_and_events(store, clock, base):
    light, signal = base("Light", {"RED": auto(), "GREEN": auto()}), base("Signal", ["GO", "STOP"])
    states = [light.RED, State(light.GREEN, timers=[Timer(signal.STOP, timedelta(minutes=1))])]
    rules = [Rule(light.RED, signal.GO, light.GREEN), Rule(light.GREEN, signal.STOP, light.RED)]
    chart = Chart("light", states, rules, events=[EventType(signal.GO)])
    obj = store.create(chart, "1")

    assert obj.send(signal.GO) and light.GREEN in obj.state and obj.state == light.GREEN
    assert store.find(chart, light.GREEN) == [obj]
    clock.advance(timedelta(minutes=1))
    assert store.drain().timers == 1 and obj.state == light.RED and store.verify()


def test_an_adopted_object_starts_its_timers_but_runs_no_entry_action(store, clock):
    paid = State("PAID", on_entry=[Emit("receipt")], timers=[Timer("late", timedelta(days=1))])
    chart = Chart("order", ["NEW", paid, "LATE"], [Rule("PAID", "late", "LATE")])

    obj = store.create(chart, "1", state="PAID")

    assert obj.state == "PAID" and store.effects() == [] and obj.history()[0].reason == "adopted"
    clock.advance(timedelta(days=1))
    assert store.drain().timers == 1
    report = store.verify()
    assert report and not report.unchecked
    with pytest.raises(NotFound, match="Did you mean PAID"):
        store.create(chart, "2", state="PAYD")


def test_transition_is_a_pure_step():
    chart = CHOICE.extend(rules=[Rule("REVIEW", "approved", "PAID", actions=Emit("pay", {"n": 1}))])
    review = chart.transition(None, "submitted", {"amount": 500})

    paid = chart.transition(review, "approved", at=datetime(2030, 1, 1, tzinfo=UTC))

    assert (review.state, paid.state, paid.data) == ("REVIEW", "PAID", {"amount": 500})
    assert [(effect.name, effect.data) for effect in paid.effects] == [("pay", {"n": 1})]
    assert chart.transition("REVIEW", "approved", data={"amount": 1}).state == "PAID"
    rejected = chart.transition(paid, "approved")
    assert not rejected and rejected.verdict.code == "wrong_state" and rejected.state == "PAID"


def test_a_built_in_chart_takes_more_states_rules_and_data(open_store):
    class Priority(Data):
        priority: int = 0

    task = BUILT_IN["task"]
    parent = task.node("EXECUTING").parent.id
    rules = [Rule("EXECUTING", "parked", "PARKED"), Rule("PARKED", "unparked", "EXECUTING")]
    extended = task.extend(states={parent: ["PARKED"]}, rules=rules, data=Priority)

    obj = open_store(extended).create("task", "t", {"priority": 3})

    assert obj.send("started") and obj.send("parked") and "PARKED" in obj.state
    assert obj.data.priority == 3 and obj.send("cancelled") and obj.store.verify()
    assert "parked" not in task.events


def test_an_added_rule_takes_precedence_over_the_charts_own():
    blocked = CHOICE.extend(
        states=["BLOCKED"], rules=[Rule("CHOICE", ALWAYS, "BLOCKED", guard=is_large)]
    )

    assert blocked.transition(None, "submitted", {"amount": 500}).state == "BLOCKED"
    assert blocked.transition(None, "submitted", {"amount": 5}).state == "PAID"


def test_a_merged_send_adds_to_the_objects_latest_entry(store):
    def start(data, event):
        return Update(a=1), Send(event.ref, "finished", last=True, merge=True), Relate(job="j1")

    rules = [
        Rule("A", "start", actions=start),
        Rule("A", "finished", "B", actions=[Update(b=2), Emit("x")]),
    ]
    obj = store.create(Chart("c", ["A", "B"], rules), "1")

    [entry] = obj.send("start").entries

    assert (entry.after, entry.changes, entry.effects) == (("B",), {"a": 1, "b": 2}, ("c/1#x.1",))
    assert store.log(job="j1") == [entry] and store.verify()
