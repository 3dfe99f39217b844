"""XState configurations: what each part becomes, what is refused, and the export."""

import json
import warnings
from datetime import timedelta

import pytest
from support.imported import DOOR, get_import_error

from phaseline.machines import (
    BUILT_IN,
    BadInput,
    Chart,
    DefinitionError,
    Raise,
    Receipt,
    Region,
    Rule,
    State,
    Timer,
)
from phaseline.machines.importing import NotCarriedOver, export_xstate, is_chart_config
from phaseline.persistence import Store

pytestmark = pytest.mark.filterwarnings("error::phaseline.machines.importing.NotCarriedOver")

TOGGLE = {"id": "toggle", "initial": "off", "states": {"off": {"on": {"flip": "on"}}, "on": {}}}


def build_config(first_state, **other_states):
    return {"initial": "a", "states": {"a": first_state, "b": {}, **other_states}}


def build_parallel_state(**regions):
    return {"type": "parallel", "states": regions}


def build_region(**states):
    return {"initial": next(iter(states)), "states": states}


def open_machine(config, **guards):
    return Store().open(Chart.from_xstate(config, guards=guards), "1")


def test_xstate_json_is_accepted_wherever_a_chart_is(tmp_path):
    path = tmp_path / "switch.json"
    path.write_text(json.dumps(TOGGLE))
    for chart in (Chart.from_xstate(TOGGLE), Chart.from_xstate(path), Chart.from_transitions(path)):
        assert (chart.name, [edge.id for edge in chart.edges]) == ("toggle", ["off: flip -> on"])
    assert is_chart_config(TOGGLE) and is_chart_config({"door": DOOR})
    assert not is_chart_config({"fields": {}})


def test_guards_are_bound_by_name_and_read_the_context():
    guard = {"type": "above", "params": {"n": 3}}
    config = build_config({"on": {"go": {"target": "b", "guard": guard}}}) | {
        "context": {"count": 5}
    }
    chart = Chart.from_xstate(config, guards={'above({"n": 3})': lambda data, _: data["count"] > 3})
    store = Store()
    assert store.open(chart, "default").send("go")
    assert store.open(chart, "own", {"count": 0}).send("go").code == "guard_failed"


def test_actions_become_effects_with_the_events_data_and_their_params():
    action = {"type": "notify", "params": {"channel": "sms"}}
    store = Store()
    chart = Chart.from_xstate(build_config({"on": {"go": {"actions": action}}}))
    store.open(chart, "1").send("go", {"text": "hello"})
    assert [effect.data for effect in store.effects()] == [{"text": "hello", "channel": "sms"}]


def test_an_invocation_and_a_delay_run_in_a_store(open_store, clock):
    invoke = {"src": "fetch", "input": {"page": 1}, "onDone": "b", "onError": "waiting"}
    chart = Chart.from_xstate(build_config({"invoke": invoke}, waiting={"after": {"500": "a"}}))
    receipts, inputs = [Receipt.success(), Receipt.failure("timeout")], []

    def fetch_page(effect):
        inputs.append(effect.data)
        return receipts.pop()

    store = open_store(chart, handlers={"fetch": fetch_page})
    handle = store.open(chart, "1")
    store.drain()
    assert handle.state == "waiting"
    clock.advance(timedelta(milliseconds=500))
    store.drain()
    assert (handle.state, inputs) == ("b", [{"page": 1}] * 2)
    assert store.verify()


def test_the_first_region_in_document_order_wins_a_conflict():
    leaving = {"on": {"go": "#out"}}
    staying = build_region(busy={"on": {"go": "idle"}}, idle={})
    for regions, expected in [
        ({"x": leaving, "y": staying}, "out"),
        ({"y": staying, "x": leaving}, "idle, x"),
        ({"2": leaving, "1": staying}, "idle, 2"),  # JavaScript sorts integer keys.
    ]:
        handle = open_machine(build_config(build_parallel_state(**regions), out={"id": "out"}))
        handle.send("go")
        assert handle.state == expected


def test_a_parallel_machine_is_done_only_when_every_region_is_final():
    regions = {n: build_region(busy={"on": {n: "done"}}, done={"type": "final"}) for n in "xy"}
    handle = open_machine(build_parallel_state(**regions) | {"on": {"reset": ".x"}})
    assert [bool(handle.send(event)) for event in ("x", "reset", "x", "y", "reset")] == [
        *(True, True, True, True),
        False,
    ]


def test_final_regions_complete_their_parent_before_a_later_region_raises_an_event():
    raise_late = {"type": "xstate.raise", "event": {"type": "late"}}
    parallel = build_parallel_state(x={"type": "final"}, y={"type": "final", "entry": raise_late})
    assert (
        open_machine(build_config(parallel | {"onDone": "b", "on": {"late": "c"}}, c={})).state
        == "b"
    )


def test_a_null_transition_shadows_the_ancestors():
    handle = open_machine(build_config({"on": {"go": None}}) | {"on": {"go": ".b"}})
    handle.send("go")
    assert handle.state == "a"


def test_history_has_a_default_target():
    history = {"type": "history", "target": "second"}
    parent = build_region(first={}, second={"on": {"next": "third"}}, third={}, last=history)
    handle = open_machine(build_config({"on": {"go": "p.last"}}, p=parent | {"on": {"back": "a"}}))
    states = [handle.send(event) and str(handle.state) for event in ("go", "next", "back", "go")]
    assert states == ["second", "third", "a", "third"]


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"on": {"*": "b"}}, "wildcard"),
        ({"on": {"go": "bb"}}, "Did you mean b?"),
        ({"on": {"go": {"target": "b", "cond": "ok"}}}, "Rename it to `guard`"),
        ({"on": {"go": {"target": "b", "gaurd": "ok"}}}, "Did you mean guard?"),
        (
            {"on": {"go": {"guard": {"type": "or", "params": {"guards": ["p"]}}}}},
            "each alternative",
        ),
        ({"on": {"go": {"target": ["a", "b"]}}}, "not in different regions"),
        ({"after": {"TIMEOUT": "b"}}, "number of milliseconds"),
        ({"entry": {"type": "xstate.sendTo"}}, "no equivalent"),
        ({"entry": {"type": "xstate.raise", "event": "x", "delay": 5}}, "delayed raise"),
        ({"always": {"actions": "log"}}, "leaves a active"),
        ({"invoke": {"src": "job", "onSnapshot": "b"}}, "only its result"),
        ({"states": {"x": {}}}, "needs `initial`"),
        (build_region(h={"type": "history"}, x={}), "is a history state"),
        (build_region(x={"on": {"go": "h"}}, h={"type": "history"}), "without exiting a"),
        (build_parallel_state(x={"always": "#m.b"}, y={"always": "#m.b"}), "order of entry"),
    ],
)
def test_a_machine_that_would_run_differently_is_refused_with_the_cause(state, cause):
    with pytest.raises(DefinitionError) as caught:
        Chart.from_xstate(build_config(state) | {"id": "m"})
    assert cause in str(caught.value)


def test_an_error_in_a_file_has_its_line(tmp_path):
    path = tmp_path / "toggle.json"
    path.write_text(json.dumps(TOGGLE, indent=2).replace('"flip": "on"', '"flip": "onn"'))
    assert f"{path}:7: there is no state 'onn'" in get_import_error(path)


def iter_mutations(value):
    """Yield copies of `value`, each with one part replaced by a value of another type."""
    yield from (None, 7, True, "", "#", ".", [], [[]], [None], {}, {"k": {}}, {"type": []})
    if isinstance(value, dict):
        for key, item in value.items():
            yield from (value | {key: mutation} for mutation in iter_mutations(item))


def test_a_wrong_value_anywhere_gives_a_chart_or_a_message():
    guard = {"type": "stateIn", "params": {"stateValue": "#m.a"}}
    transition = {
        "target": "p.h",
        "guard": guard,
        "actions": {"type": "xstate.raise", "event": "x"},
    }
    state = {"on": {"go": transition}, "after": {"5": "b"}, "tags": "t", "meta": {"k": 1}}
    state["invoke"] = {"src": "job", "input": {"k": 1}, "onDone": "b"}
    parent = build_region(x={"type": "final"}, h={"history": "deep", "target": "x"})
    config = build_config(state, p=parent | {"onDone": "a"}) | {"id": "m", "context": {"k": 1}}
    outcomes = set()
    for mutation in iter_mutations(config):
        try:
            with warnings.catch_warnings(action="ignore"):
                outcomes.add(bool(Chart.from_xstate(mutation).initial.leaves))
        except BadInput:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_the_export_names_guards_and_declares_raised_events():
    def is_ready(data, event):
        return True

    states = [
        State("idle", timers=[Timer("expired", timedelta(seconds=2))]),
        State("v1.2", final=True),
    ]
    rules = [
        Rule("idle", "expired", "v1.2", guard=is_ready),
        Rule("idle", "poke", actions=Raise("x")),
    ]
    idle = export_xstate(Chart("job", states, rules))["states"]["idle"]
    assert idle["after"] == {"2000": [{"target": "#v1/2", "guard": "is_ready"}]}
    assert idle["on"] == {"poke": [{"actions": [{"type": "xstate.raise", "event": {"type": "x"}}]}]}


def test_the_export_keeps_a_nested_initial_state():
    chart = Chart(
        "job", [State("on", ["low", "high"]), "off"], [Rule("on", "stop", "off")], initial="high"
    )
    assert open_machine(export_xstate(chart)).state == "high"


def test_the_export_warns_where_xstate_differs_and_the_import_restores_final_states():
    regions = [Region("x", ["busy", State("done", final=True)]), Region("y", ["low", "high"])]
    rules = [Rule("busy", "finish", "done"), Rule("low", "up", "high")]
    with pytest.warns(NotCarriedOver, match="done: it ends the object"):
        config = export_xstate(Chart("job", rules=rules, regions=regions))
    handle = open_machine(config)
    handle.send("finish")
    assert handle.send("up").code == "final_state"


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_chart_is_exported_and_imported_with_its_states(name):
    chart = BUILT_IN[name]
    with warnings.catch_warnings(action="ignore", category=NotCarriedOver):
        config = json.loads(json.dumps(export_xstate(chart)))
    reimported = Chart.from_xstate(config)
    assert [node.id for node in reimported.states] == [node.id for node in chart.states]
    expected_moves = {(edge.source.id, edge.target.id) for edge in chart.edges if edge.target}
    assert expected_moves <= {
        (edge.source.id, edge.target.id) for edge in reimported.edges if edge.target
    }
