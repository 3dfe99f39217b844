"""The kinds of source, state and transition that the importer accepts."""

import enum
import types
from functools import partial

import pytest
from support.imported import (
    DOOR,
    DOOR_RULES,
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
    GraphMachine,
    HierarchicalAsyncMachine,
    HierarchicalGraphMachine,
    HierarchicalMachine,
    LockedHierarchicalMachine,
    LockedMachine,
)
from transitions.extensions.markup import HierarchicalMarkupMachine, MarkupMachine
from transitions.extensions.nesting import NestedState

from phaseline.machines import Chart

pytestmark = pytest.mark.filterwarnings("error::phaseline.machines.importing.NotCarriedOver")

FLAT = [Machine, LockedMachine, AsyncMachine, MarkupMachine, GraphMachine]
NESTED = [
    HierarchicalMachine,
    LockedHierarchicalMachine,
    HierarchicalAsyncMachine,
    HierarchicalMarkupMachine,
    HierarchicalGraphMachine,
]


@pytest.mark.parametrize("cls", FLAT + NESTED)
def test_every_class_of_machine_is_imported_without_its_automatic_triggers(cls):
    assert list_rule_ids(cls(**DOOR)) == DOOR_RULES


@pytest.mark.parametrize("cls", NESTED)
def test_every_hierarchical_class_keeps_transitions_declared_in_a_child(cls):
    on = {"name": "on", "children": ["low", "high"], "initial": "low"}
    on["transitions"] = [["up", "low", "high"]]
    machine = cls(states=["off", on], transitions=[["start", "off", "on"]], initial="off")
    assert list(run_events(machine, "start", "up")) == ["on", "high"]


class FrontDoor:
    def __init__(self):
        self._fsm = Machine(self, **DOOR)

    @property
    def expensive_property(self):
        fail_if_called()


class Slotted:
    __slots__ = ("machine",)

    def __init__(self):
        self.machine = Machine(**DOOR)


class Shared:
    machine = Machine(None, **DOOR)

    def __init__(self, needed):
        fail_if_called()


class Subclass(Machine):
    def __init__(self):
        super().__init__(**DOOR)


def build_door():
    return FrontDoor()


def build_bare_model(cls):
    model = types.SimpleNamespace()
    cls(model, **DOOR)
    return model


@pytest.mark.parametrize(
    "source",
    [
        *(FrontDoor(), FrontDoor, Slotted(), Shared, Subclass, build_door, DOOR, {"door": DOOR}),
        *(
            lambda: DOOR,
            partial(Machine, **DOOR),
            build_bare_model(Machine),
            build_bare_model(LockedMachine),
        ),
    ],
)
def test_containers_models_classes_factories_and_dicts_are_imported(source):
    assert list_rule_ids(source) == DOOR_RULES


def test_the_name_is_the_given_one_then_the_machines_then_its_containers():
    assert Chart.from_transitions(Machine(name="gate", **DOOR), name="mine").name == "mine"
    assert Chart.from_transitions(Machine(name="gate", **DOOR)).name == "gate"
    assert Chart.from_transitions(FrontDoor()).name == "front_door"
    assert Chart.from_transitions(Machine(**DOOR)).name == "machine"


def test_a_source_without_exactly_one_machine_is_refused_with_the_cause():
    two = types.SimpleNamespace(front=Machine(**DOOR), back=Machine(**DOOR))
    assert "several machines: back, front" in get_import_error(two)
    assert "this int is not a machine" in get_import_error(3)
    assert "None, which a factory returned," in get_import_error(lambda: None)
    assert "with no arguments" in get_import_error(lambda name: DOOR)
    assert "raised KeyError" in get_import_error(lambda: {}["settings"])


def test_a_running_machine_is_imported_in_its_initial_state_and_is_not_changed():
    door = FrontDoor()
    door.push()
    assert run_events(door) == "shut"
    assert door.state == "open"


class Step(enum.Enum):
    NOT_STARTED = 1
    DONE = 2


class Speed(enum.Enum):
    LOW = 1
    HIGH = 2


def test_enum_states_are_named_by_their_member_names(build_source):
    transitions = [["finish", Step.NOT_STARTED, Step.DONE]]
    source = build_source(Machine, states=Step, transitions=transitions, initial=Step.NOT_STARTED)
    assert list_rule_ids(source) == ["NOT_STARTED: finish -> DONE"]


def test_enum_states_may_be_nested(build_source):
    states = ["off", {"name": "on", "children": Speed, "initial": Speed.LOW}]
    transitions = [["start", "off", "on"], ["up", Speed.LOW, Speed.HIGH]]
    assert (
        run_events(
            build_source(states=states, transitions=transitions, initial="off"), "start", "up"
        )
        == "HIGH"
    )


def test_flat_names_keep_their_underscores_hyphens_and_dots(build_source):
    names = ["AI", "AI_ACTIVE", "on-hold", "v1.2", "等待 中"]
    source = build_source(Machine, states=names, initial="AI", ordered_transitions=True)
    assert [str(run_events(source, *["next_state"] * n)) for n in range(6)] == [*names, "AI"]


@pytest.mark.parametrize("separator", [".", "↦", "/", "::", "__"])
def test_a_custom_separator_is_followed_and_names_may_repeat(build_source, separator):
    state_cls = type("Joined", (NestedState,), {"separator": separator})
    cls = type("Custom", (HierarchicalMachine,), {"state_cls": state_cls})
    states = [{"name": name, "children": ["not_yet", "done"]} for name in ("pay_in", "ship")]
    first, second = f"pay_in{separator}not_yet", f"ship{separator}not_yet"
    source = build_source(cls, states=states, transitions=[["skip", first, second]], initial=first)
    assert run_events(source, "skip") == "ship.not_yet"


def test_a_joined_name_declares_a_child_as_it_does_in_the_library(build_source):
    states = [{"name": "idle", "children": ["x"]}, "wait", "wait_long"]
    transitions = [["sleep", "idle", "wait_long"], ["wake", "wait", "idle_x"]]
    assert (
        run_events(
            build_source(states=states, transitions=transitions, initial="idle"), "sleep", "wake"
        )
        == "x"
    )


def test_a_parent_without_an_initial_child_can_be_the_active_state(build_source):
    states = ["off", {"name": "on", "children": ["busy"]}]
    transitions = [["start", "off", "on"], ["work", "on", "on_busy"], ["pause", "on_busy", "on"]]
    source = build_source(states=states, transitions=transitions, initial="off")
    assert "on" in run_events(source, "start") and "busy" not in run_events(source, "start")
    assert run_events(source, "start", "work", "pause") == "on (itself)"


def test_several_sources_wildcards_self_and_internal_transitions(build_source):
    states = [{"name": name, "on_exit": f"left_{name}"} for name in "abc"]
    transitions = [
        ["go", ["a", "b"], "c"],
        ["reset", "*", "a"],
        ["redo", "*", "="],
        ["ping", "a", None],
    ]
    source = build_source(Machine, states=states, transitions=transitions, initial="a")
    assert list_rule_ids(source) == [
        *("a: go -> c", "b: go -> c", "*: reset -> a"),
        *("a: redo -> a", "b: redo -> b", "c: redo -> c", "a: ping"),
    ]
    handle = open_object(source)
    assert [list_effect_names(handle.send(e)) for e in ("ping", "redo", "reset")] == [
        [],
        ["left_a"],
        ["left_a"],
    ]


def test_a_users_own_to_trigger_stays_even_beside_an_automatic_one():
    transitions = [["to_offline", "online", "offline"], ["to_bed", "online", "offline"]]
    config = {
        "states": ["online", "away", "offline"],
        "transitions": transitions,
        "initial": "online",
    }
    expected = ["online: to_offline -> offline", "online: to_bed -> offline"]
    assert (
        list_rule_ids(config)
        == list_rule_ids(Machine(auto_transitions=False, **config))
        == expected
    )
    chart, text = import_with_warning(Machine(**config))
    assert [edge.id for edge in chart.edges] == expected
    assert "to_offline: the automatic trigger of this name" in text


def test_automatic_triggers_are_left_out_under_another_model_attribute():
    assert list_rule_ids(Machine(model_attribute="phase", **DOOR)) == DOOR_RULES


def test_a_nested_machine_is_remapped_as_in_the_library(build_source):
    counter = HierarchicalMachine(
        states=["one", {"name": "two", "children": ["a"], "initial": "a"}, "done"],
        transitions=[["more", "one", "two"], ["finish", "two", "done"]],
        initial="one",
    )
    states = ["idle", {"name": "count", "children": counter, "remap": {"done": "idle"}}]
    source = build_source(states=states, transitions=[["begin", "idle", "count"]], initial="idle")
    assert run_events(source, "begin", "more", "finish") == "idle"
    assert set(Chart.from_transitions(source).events) == {"begin", "more", "finish"}


def test_a_configuration_may_hold_state_objects():
    states = [State("shut", on_exit="unlatch"), State("open")]
    assert list_effect_names(open_object(DOOR | {"states": states}).send("push")) == ["unlatch"]


def test_a_subclass_that_only_contains_its_machine_is_imported():
    class Bot(GraphMachine):
        def __init__(self):
            self.machine = GraphMachine(model=self, **DOOR)

    assert list_rule_ids(Bot()) == DOOR_RULES


def test_a_machine_that_is_its_own_model_is_not_named_after_its_data():
    door = Subclass()
    door.name = "back of the house"
    assert Chart.from_transitions(door).name == "subclass"


def test_equal_members_of_two_text_enums_are_two_states():
    pay, ship = (enum.Enum(name, {"DONE": "done"}, type=str) for name in ("Pay", "Ship"))
    config = {"states": [pay.DONE, {"name": "ship", "children": ship}], "initial": pay.DONE}
    chart = Chart.from_transitions(config | {"transitions": [["go", pay.DONE, ship.DONE]]})
    assert [node.id for node in chart.states] == ["DONE", "ship", "ship.DONE"]
    assert run_events(chart, "go") == "ship.DONE"


def test_a_machine_with_only_automatic_triggers_gets_a_warning(build_source):
    chart, text = import_with_warning(build_source(states=["a", "b"], initial="a"))
    assert not chart.events
    assert "the machine has no others" in text


def test_a_trigger_without_a_name_is_refused(build_source):
    assert "trigger" in get_import_error(
        build_source(**DOOR | {"transitions": [["", "shut", "open"]]})
    )
