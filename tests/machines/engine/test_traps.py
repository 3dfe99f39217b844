"""Each known pitfall of `transitions` 0.9.3 is impossible, or refused when a chart is defined."""

import enum
import json
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import pytest
from transitions.extensions.nesting import NestedState

from phaseline.machines import (
    Chart,
    DefinitionError,
    Emit,
    Region,
    Rule,
    Send,
    State,
    Update,
)
from phaseline.persistence import Store


def always_false(data, event):
    return False


def raise_error(data, event):
    raise RuntimeError("callback failed")


def build_log_action(name):
    return lambda data, event: Update(log=[*data.get("log", ()), name])


def build_logged_state(name, **options):
    return State(
        name,
        on_entry=[build_log_action(f"+{name}")],
        on_exit=[build_log_action(f"-{name}")],
        **options,
    )


def build_chart(*rules, initial=None):
    a = Region("A", [*map(build_logged_state, ["a1", "a2", "a3"]), State("af", final=True)])
    b = Region("B", [*map(build_logged_state, ["b1", "b2"]), State("bf", final=True)])
    states = [
        build_logged_state("P", regions=[a, b]),
        build_logged_state("X"),
        build_logged_state("Y"),
        State("F", final=True),
    ]
    return Chart("sample", states, rules, initial=initial)


def create_object(*rules, initial=None):
    return Store().open(build_chart(*rules, initial=initial), "1")


def send_and_get_log(obj, event):
    """Send `event`, and return the exits, actions and entries that it adds to the log."""
    log_length = len(obj.data.get("log", ()))
    obj.send(event).raise_if_rejected()
    return " ".join(obj.data["log"][log_length:])


def get_definition_error(*rules, initial=None):
    with pytest.raises(DefinitionError) as error_info:
        build_chart(*rules, initial=initial)
    return str(error_info.value)


@pytest.mark.parametrize(
    ("guards", "after"),
    [(((), always_false), "a2, b1"), ((always_false, ()), "a1, b2")],
    ids=["last", "first"],
)
def test_a1_a_transition_is_stored_although_another_regions_guard_fails(open_store, guards, after):
    chart = build_chart(
        Rule("a1", "e", "a2", guard=guards[0]), Rule("b1", "e", "b2", guard=guards[1])
    )
    assert open_store().open(chart, "1").send("e").accepted
    assert open_store().get(chart, "1").state == after


@pytest.mark.parametrize("target", ["b2", "Y", None])
def test_a2_a_region_does_not_fire_once_its_state_was_exited(target):
    obj = create_object(
        Rule("a1", "e", "X"), Rule("b1", "e", target, actions=build_log_action("late"))
    )
    assert send_and_get_log(obj, "e") == "-a1 -b1 -P +X"
    assert obj.state == "X"


def test_a2_a_region_does_not_fire_after_its_state_was_reentered():
    obj = create_object(Rule("a1", "e", "P"), Rule("b1", "e", "b2"))
    assert obj.send("e").entry.rules == ("a1: e -> P",)
    assert obj.state == "a1, b1"


def test_a3_a_target_inside_one_region_enters_the_other_regions_too():
    assert (
        send_and_get_log(create_object(Rule("X", "e", "a2"), initial="X"), "e") == "-X +P +a2 +b1"
    )
    assert (
        send_and_get_log(create_object(Rule("*", "e", "a2"), initial="X"), "e") == "-X +P +a2 +b1"
    )
    assert (
        send_and_get_log(create_object(Rule("X", "e", ["a2", "b2"]), initial="X"), "e")
        == "-X +P +a2 +b2"
    )
    assert create_object(initial="a2").state == "a2, b1"
    assert "not a region" in get_definition_error(Rule("X", "e", "A"))
    assert "cannot be active together" in get_definition_error(Rule("X", "e", ["a2", "a3"]))


def test_a4_one_event_takes_one_step():
    obj = create_object(Rule("a1", "e", "a2"), Rule("a2", "e", "a3"))
    assert send_and_get_log(obj, "e") == "-a1 +a2"


def build_nested_chart(*rules):
    inner = State("Q", regions=[Region("Z", ["z1", "z2"]), Region("D", ["d1", "d2"])])
    outer = State("P", regions=[Region("M", [inner]), Region("B", ["b1", "b2"])])
    return Chart("nested", [outer, "X"], rules)


def test_a5_nested_regions_reject_an_event_that_they_do_not_handle(store):
    obj = store.open(build_nested_chart(Rule("X", "z", "P"), Rule("d1", "e", "d2")), "1")
    assert obj.send("z").code == "wrong_state"
    assert obj.send("e") and obj.send("z").code == "wrong_state"
    assert list(obj.state) == ["P", "Q", "z1", "d2", "b1"]


def test_a5_regions_fire_in_declared_order_after_a_restart(open_store):
    chart = build_nested_chart(*(Rule(f"{r}1", "e", f"{r}2") for r in "bdz"))
    open_store().open(chart, "1")
    fired = open_store().get(chart, "1").send("e").entry.rules
    assert fired == ("z1: e -> z2", "d1: e -> d2", "b1: e -> b2")


def test_a6_an_unknown_state_name_is_refused():
    assert "no state 'NOPE'" in get_definition_error(Rule("P", "e", "NOPE"))
    assert "no state 'NOPE'" in get_definition_error(Rule("NOPE", "e", "X"))
    assert "no state 'NOPE'" in get_definition_error(initial="NOPE")
    assert "no state ''" in get_definition_error(Rule("P", "e", ""))


def test_a6_a_callback_given_as_text_is_refused():
    assert "'os.getcwd' is not a function" in get_definition_error(
        Rule("P", "e", actions="os.getcwd")
    )
    assert "'ready' is not a function" in get_definition_error(Rule("P", "e", guard="ready"))


def test_a6_the_initial_states_are_entered_down_to_a_leaf():
    assert list(create_object().data["log"]) == ["+P", "+a1", "+b1"]
    assert Chart("c", [State("on", ["low", "high"])]).initial == "low"


@pytest.mark.parametrize("illegal", [["P", "a1", "a2"], ["X", "Y"], ["P"], ["P", "a1"]])
def test_a6_an_illegal_stored_configuration_halts_the_object(tmp_path, illegal):
    chart, path = build_chart(Rule("*", "e", "X")), str(tmp_path / "store.db")
    with Store(path) as store:
        store.open(chart, "1")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE phaseline_objects SET state = ?", [json.dumps(illegal)])
    with Store(path) as store:
        verdict = store.get(chart, "1").send("e")
    assert verdict.code == "halted"
    assert f"does not allow the state {', '.join(illegal)}" in verdict.reason


def test_a7_one_finished_region_does_not_finish_the_others():
    obj = create_object(Rule("b1", "b", "bf"), Rule("a1", "a", "a2"))
    assert obj.send("b") and not obj.state.final
    assert obj.send("a") and obj.state == "a2, bf"


def test_a7_a_final_state_has_no_outgoing_transition():
    obj = create_object(Rule("P", "end", "F"), Rule("*", "e", "X"))
    obj.send("end")
    assert obj.send("e").code == "final_state"
    assert obj.state == "F"
    assert "F is final" in get_definition_error(Rule("F", "e", "X"))


@pytest.mark.parametrize("result", ["13800000000", [0], 2, None, "", []])
def test_a8_a_guard_passes_when_its_result_is_truthy(result):
    obj = create_object(Rule("P", "e", "X", guard=lambda data, event: result))
    assert obj.send("e").accepted == bool(result)


def test_a8_an_async_guard_is_refused():
    async def async_guard(data, event):
        return False

    assert "async_guard is async" in get_definition_error(Rule("P", "e", "X", guard=async_guard))


def test_a8_a_guard_that_returns_an_awaitable_raises():
    pending = type("Pending", (), {"__await__": iter})()
    obj = create_object(Rule("P", "e", "X", guard=lambda data, event: pending))
    with pytest.raises(TypeError, match="is async"):
        obj.send("e")
    assert obj.state == "a1, b1"


def test_a9_a_child_rule_has_priority_and_a_failed_guard_falls_back_to_the_parent():
    assert (
        send_and_get_log(create_object(Rule("P", "e", "X"), Rule("a1", "e", "a2")), "e")
        == "-a1 +a2"
    )
    obj = create_object(Rule("a1", "e", "a2", guard=always_false), Rule("P", "e", "X"))
    assert obj.send("e") and obj.state == "X"


def test_a9_a_target_in_another_region_exits_the_source_too():
    obj = create_object(Rule("a1", "go", "a2"), Rule("a2", "e", "b2"))
    obj.send("go")
    assert send_and_get_log(obj, "e") == "-a2 -b1 +a1 +b2"


def test_a9_every_regions_guard_sees_the_state_and_data_from_before_the_event():
    def sees_previous_state(data, event):
        return "a1" in event.state and "+a2" not in data["log"]

    obj = create_object(Rule("a1", "e", "a2"), Rule("b1", "e", "b2", guard=sees_previous_state))
    assert send_and_get_log(obj, "e") == "-a1 +a2 -b1 +b2"


def test_a9_exits_come_first_then_the_rules_actions_then_entries():
    obj = create_object(
        Rule("P", "again", "P", actions=build_log_action("rule")), Rule("P", "jump", "a3")
    )
    assert send_and_get_log(obj, "jump") == "-a1 +a3"
    assert send_and_get_log(obj, "again") == "-a3 -b1 -P rule +P +a1 +b1"


@pytest.mark.parametrize("source", ["*", "P"])
def test_a9_a_targetless_rule_of_a_parallel_state_fires_once_and_resets_nothing(source):
    obj = create_object(Rule("a1", "go", "a2"), Rule(source, "e", actions=build_log_action("rule")))
    obj.send("go")
    assert send_and_get_log(obj, "e") == "rule"
    assert obj.state == "a2, b1"


@pytest.mark.parametrize("separator", ["_", "."])
def test_a10_no_name_is_split_or_bound_whatever_the_librarys_separator(monkeypatch, separator):
    monkeypatch.setattr(NestedState, "separator", separator)
    names = ["AI_ACTIVE", "add", "active", "v1.2", "等待"]
    rules = [Rule(a, "next", b) for a, b in pairwise(names)]
    obj = Store().open(Chart("names", [State("run_mode", names)], rules), "1")
    for name in names:
        assert list(obj.state) == ["run_mode", name]
        obj.send("next")


def test_a10_an_enum_member_is_stored_as_its_name(store):
    mode = enum.Enum("Mode", "AI_ACTIVE OFF")
    assert store.create(Chart("c", list(mode)), "1").history()[0].after == ("AI_ACTIVE",)


def test_a11_each_rejection_has_its_code_and_there_are_no_auto_transitions():
    obj = create_object(Rule("P", "guarded", "X", guard=always_false), Rule("X", "elsewhere", "Y"))
    codes = [obj.send(event).code for event in ("guarded", "elsewhere", "typo", "to_Y", "start")]
    assert codes == ["guard_failed", "wrong_state", *["unknown_event"] * 3]
    assert obj.state == "a1, b1"


def test_a11_allowed_lists_each_event_once_and_runs_a_guard_once():
    calls = []
    counting_rule = Rule(["P", "a1", "b1"], "e", guard=lambda data, event: calls.append(1))
    obj = create_object(counting_rule, Rule(["a1", "b1"], "both"), Rule("X", "elsewhere"))
    assert obj.allowed() == ["both"]
    assert len(calls) == 1


def test_a11_a_payload_may_use_the_librarys_own_argument_names():
    obj = create_object(Rule("P", "trigger", actions=lambda data, event: Update(**event.data)))
    assert obj.send("trigger", {"model": 1, "trigger": 2})
    assert (obj.data["model"], obj.data["trigger"]) == (1, 2)


@pytest.mark.parametrize("argument_name", ["guard", "actions"])
def test_a12_an_exception_in_a_later_region_undoes_the_earlier_one(store, argument_name):
    first = Rule("a1", "e", "a2", actions=lambda data, event: Emit("letter"))
    obj = store.open(build_chart(first, Rule("b1", "e", "b2", **{argument_name: raise_error})), "1")
    data = obj.data
    with pytest.raises(RuntimeError, match="callback failed"):
        obj.send("e")
    assert (obj.state, obj.data, store.effects()) == ("a1, b1", data, [])
    assert obj.history()[-1].code == "error"


def test_a12_an_event_from_an_action_waits_for_the_step_to_end():
    actions = [lambda data, event: Send(event.ref, "next"), build_log_action("outer")]
    obj = create_object(Rule("X", "e", "Y", actions=actions), Rule("Y", "next", "P"), initial="X")
    assert send_and_get_log(obj, "e") == "-X outer +Y -Y +P +a1 +b1"


def test_a13_reopening_keeps_the_state_and_equal_objects_are_independent(open_store):
    chart = build_chart(Rule("a1", "e", "a2"))
    changed, unchanged = (open_store().open(chart, id) for id in "12")
    changed.send("e")
    assert (open_store().open(chart, "1").state, unchanged.state) == ("a2, b1", "a1, b1")


def test_a13_threads_share_one_chart():
    size = 40  # every step is a cache miss, so all threads use the shared machine
    rings = [Region(r, [f"{r}{n}" for n in range(size)]) for r in "abcd"]
    rules = [Rule(f"{r}{n}", r, f"{r}{n + 1}") for r in "abcd" for n in range(size - 1)]
    chart = Chart("rings", regions=rings, rules=rules)

    def send_all_events(region):
        obj = Store().open(chart, region)
        return all(obj.send(region) for _ in range(size - 1)) and obj.state[region]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(send_all_events, "abcd")) == ["a39", "b39", "c39", "d39"]
    finally:
        sys.setswitchinterval(interval)


def test_a14_a_pause_in_its_own_region_keeps_the_others_through_a_restart(open_store):
    def build_job_chart():
        regions = [Region("work", ["w1", "w2"]), Region("mode", ["ON", "PAUSED"])]
        rules = [
            Rule("w1", "e", "w2", guard=lambda data, event: "ON" in event.state),
            *(Rule("ON", "pause", "PAUSED"), Rule("PAUSED", "resume", "ON"), Rule("w2", "ping")),
        ]
        return Chart("job", regions=regions, rules=rules)

    obj = open_store().open(build_job_chart(), "1")
    assert obj.send("e") and obj.send("pause")
    obj = open_store().get(build_job_chart(), "1")
    assert obj.send("resume") and obj.send("ping")
    assert obj.state == "w2, ON"


def test_a14_history_is_a_target_and_not_an_option_of_a_state():
    with pytest.raises(TypeError, match="history"):
        State("P", ["a", "b"], history=True)
