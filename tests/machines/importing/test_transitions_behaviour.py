"""What conditions, callbacks, timeouts and regions become, and what is refused or reported."""

from functools import partial

import pytest
from support.imported import (
    DOOR,
    add_features,
    build_parallel_config,
    fail_if_called,
    get_import_error,
    import_with_warning,
    list_effect_names,
    list_rule_ids,
    open_object,
    run_events,
)
from transitions import Machine, State
from transitions.extensions import (
    AsyncMachine,
    HierarchicalMachine,
    LockedMachine,
)
from transitions.extensions.asyncio import AsyncTimeout
from transitions.extensions.states import Error, Retry, Timeout, Volatile

from phaseline.machines import BadInput, Chart, Receipt
from phaseline.persistence import Store

pytestmark = pytest.mark.filterwarnings("error::phaseline.machines.importing.NotCarriedOver")


def test_conditions_must_be_supplied_before_a_store_runs_the_chart(build_source):
    edge = {"trigger": "push", "source": "shut", "dest": "open"}
    edge |= {"conditions": "has_key", "unless": fail_if_called}
    source = build_source(**DOOR | {"transitions": [edge]})
    assert list_rule_ids(source) == ["shut: push [has_key, not fail_if_called] -> open"]
    with pytest.raises(BadInput, match="without its guards: has_key, fail_if_called"):
        open_object(source)
    door = open_object(
        source, has_key=lambda _, e: e.data.get("key"), fail_if_called=lambda _, e: None
    )
    assert door.send("push").code == "guard_failed"
    assert door.send("push", {"key": "brass"})
    assert "Did you mean has_key?" in get_import_error(source, guards={"haskey": fail_if_called})


def test_different_functions_never_share_a_name():
    checks = [
        lambda: True,
        lambda: False,
        partial(fail_if_called, 1),
        partial(fail_if_called, 2),
        "fail_if_called",
    ]
    transitions = [["push", "shut", "open", checks], ["pull", "open", "shut", checks[0]]]
    chart = Chart.from_transitions(Machine(**DOOR | {"transitions": transitions}))
    assert chart.unbound == [
        "push_condition",
        "push_condition_2",
        "fail_if_called_2",
        "fail_if_called_3",
        "fail_if_called",
    ]


def test_callbacks_become_effects_with_the_events_data_and_are_never_called(open_store):
    class Door:
        on_enter_open = on_enter_shut = chime = fail_if_called

    door = Door()
    edge = {
        "trigger": "push",
        "source": "shut",
        "dest": "open",
        "before": "chime",
        "after": fail_if_called,
    }
    chart = Chart.from_transitions(Machine(door, **DOOR | {"transitions": [edge]}))
    payloads = []

    def chime(effect):
        payloads.append(effect.data)
        return Receipt.success()

    store = open_store(chart, handlers={"chime": chime})
    handle = store.open(chart, "1")
    assert store.effects() == []
    assert list_effect_names(handle.send("push", {"by": "post"})) == [
        "chime",
        "fail_if_called",
        "on_enter_open",
    ]
    store.drain()
    assert payloads == [{"by": "post"}]


@pytest.mark.parametrize("cls", [Machine, LockedMachine, HierarchicalMachine])
def test_a_callback_that_is_a_trigger_sends_its_event(cls):
    machine = cls(states=["a", "b", "c", {"name": "d"}], initial="a")
    machine.add_transition("last", "c", "d")
    machine.add_transition("on", "b", "c", after=machine.last)
    machine.add_transition("go", "a", "b", after="on")
    assert run_events(machine, "go") == "d"
    machine.go()
    assert machine.state == "d"


def test_a_models_own_method_is_not_mistaken_for_the_trigger_of_its_name():
    model = type("Model", (), {"pull": fail_if_called})()
    states = ["shut", {"name": "open", "on_enter": "pull"}]
    door = open_object(Machine(model, **DOOR | {"states": states}))
    assert list_effect_names(door.send("push")) == ["pull"]
    assert door.state == "open"


def test_a_trigger_fired_before_the_state_changes_is_refused(build_source):
    states = [{"name": "shut", "on_exit": "pull"}, "open"]
    assert "fires pull before it has changed" in get_import_error(
        build_source(**DOOR | {"states": states})
    )


@pytest.mark.parametrize("callbacks", ["pull", "to_shut", ["beep", "pull"]])
@pytest.mark.parametrize(
    "cls", [add_features(Timeout), add_features(AsyncTimeout, cls=AsyncMachine)]
)
def test_a_timeout_becomes_a_timer(build_source, cls, callbacks, clock, advance_clock):
    states = ["shut", {"name": "open", "timeout": 1.5, "on_timeout": callbacks}]
    store = Store(clock=clock)
    door = store.open(Chart.from_transitions(build_source(cls, **DOOR | {"states": states})), "1")
    door.send("push")
    assert not door.send("to_shut")
    for expected in ("open", "shut"):
        advance_clock(seconds=1)
        store.drain()
        assert door.state == expected
    assert [effect.name for effect in store.effects()] == ["beep"] * ("beep" in callbacks)


def test_the_first_state_has_no_timeout_until_it_is_entered_again(
    build_source, open_store, advance_clock
):
    states = [{"name": "shut", "timeout": 60, "on_timeout": "push"}, "open"]
    store = open_store()
    door = store.open(
        Chart.from_transitions(build_source(add_features(Timeout), **DOOR | {"states": states})),
        "1",
    )
    assert store.next_due() is None
    assert door.send("push") and door.send("pull")
    advance_clock(seconds=60)
    store.drain()
    assert door.state == "open"


def test_a_timeout_starts_again_where_the_library_enters_its_state_again(clock, advance_clock):
    inner = {
        "name": "a",
        "children": ["x", "y"],
        "initial": "x",
        "timeout": 9,
        "on_timeout": "ring",
    }
    outer = {
        "name": "p",
        "children": [inner],
        "initial": "a",
        "transitions": [["go", "a_x", "a_y"]],
    }
    config = {"states": ["off", outer], "transitions": [["on", "off", "p"]], "initial": "off"}
    store = Store(clock=clock)
    handle = store.open(Chart.from_transitions(config), "1")
    handle.send("on")
    advance_clock(seconds=5)
    handle.send("go")
    assert (store.next_due() - clock()).total_seconds() == 9


def test_a_final_state_stays_final_only_where_nothing_leaves_it(build_source):
    config = DOOR | {"states": ["shut", {"name": "open", "final": True}], "on_final": "report"}
    chart, text = import_with_warning(build_source(**config))
    door = Store().open(chart, "1")
    assert list_effect_names(door.send("push")) == ["report"]
    assert door.send("pull")
    assert "open: it is not marked final" in text
    assert run_events(
        build_source(**config | {"transitions": DOOR["transitions"][:1]}), "push"
    ).final


def test_parallel_states_become_regions(build_source):
    state = run_events(
        build_source(**build_parallel_config(["e", "P_A_1", "P_A_2"], ["f", "P", "X"])), "e"
    )
    assert (state["A"], state["B"]) == ("A.2", "B.1")


def test_a_list_of_initial_states_becomes_the_charts_regions(build_source):
    states = [{"name": name, "children": ["1", "2"]} for name in "AB"]
    source = build_source(states=states, transitions=[["e", "A_1", "A_2"]], initial=["A_1", "B_2"])
    assert run_events(source, "e") == "A.2, B.2"


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (
            build_parallel_config(["e", "P_A_1", "X"], ["e", "P_B_1", "P_B_2"]),
            "leaves the region A",
        ),
        (build_parallel_config(["e", "X", "P_A_2"]), "cannot be entered alone"),
        (build_parallel_config(["e", "P_A_1", "P_B_2"]), "from another region"),
        (
            build_parallel_config(local_transitions=[["e", "A_1", "A_2"], ["e", "A_2", "A_1"]]),
            "once for each region",
        ),
    ],
)
def test_transitions_that_the_library_runs_incorrectly_in_regions_are_refused(
    build_source, config, cause
):
    assert cause in get_import_error(build_source(**config))


def test_retry_states_are_refused(build_source):
    states = ["shut", {"name": "open", "retries": 2, "on_failure": "to_shut"}]
    assert "`retries`" in get_import_error(
        build_source(add_features(Retry), **DOOR | {"states": states})
    )


def test_all_omissions_are_listed_in_one_warning():
    class Loud(State):
        def enter(self, event_data):
            fail_if_called()

    cls = add_features(Error, Volatile, cls=type("Own", (Machine,), {"state_cls": Loud}))
    transitions = [
        ["push", "shut", "open", "fits", None, None, None, "measure"],
        ["x", "gone", "shut"],
    ]
    states = ["shut", {"name": "open", "tags": ["draughty"]}]
    machine = cls(None, states, "shut", transitions, on_exception="log", finalize_event="save")
    _, text = import_with_warning(machine)
    for part in ("Loud.enter", "volatile", "MachineError", "x from gone"):
        assert part in text
    for callback in ("measure", "log", "save"):
        assert f"- {callback}: " in text


def test_a_machine_with_an_unknown_dest_is_refused(build_source):
    source = build_source(**DOOR | {"transitions": [["push", "shut", "opne"]]})
    assert "no state 'opne'. Did you mean open?" in get_import_error(source)


def test_a_guard_that_is_async_or_no_function_is_refused():
    async def has_key(data, event):
        return False

    config = DOOR | {"transitions": [["push", "shut", "open", "has_key"]]}
    assert "has_key is async" in get_import_error(config, guards={"has_key": has_key})
    assert "True is not a function" in get_import_error(config, guards={"has_key": True})


@pytest.mark.parametrize("timeout", [None, 0, -1])
def test_a_timeout_that_never_runs_gets_a_warning(timeout):
    states = ["shut", {"name": "open", "timeout": timeout, "on_timeout": "pull"}]
    assert "open: `on_timeout` never runs" in import_with_warning(DOOR | {"states": states})[1]
