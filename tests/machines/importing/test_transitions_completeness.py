"""Second machines, automatic triggers, `initial`, undefined names, `on_final` and factories."""

import types

import pytest
from support.imported import (
    DOOR,
    DOOR_RULES,
    add_features,
    build_parallel_config,
    get_import_error,
    import_with_warning,
    list_effect_names,
    list_rule_ids,
    open_object,
    run_events,
)
from transitions import Machine
from transitions.extensions import HierarchicalMachine, LockedMachine
from transitions.extensions.markup import HierarchicalMarkupMachine, MarkupMachine
from transitions.extensions.states import Tags

from phaseline.machines import Chart, Receipt
from phaseline.machines.checker import check
from phaseline.persistence import Store

pytestmark = pytest.mark.filterwarnings("error::phaseline.machines.importing.NotCarriedOver")

NESTED = {
    "states": ["a", {"name": "b", "children": ["x", "y"], "initial": "x"}],
    "transitions": [["go", "a", "b"]],
    "initial": "a",
}


@pytest.mark.parametrize("cls", [Machine, LockedMachine, HierarchicalMachine])
@pytest.mark.parametrize("keeps_first", [False, True])
def test_a_model_with_two_machines_is_refused_and_each_machine_is_imported(cls, keeps_first):
    model = types.SimpleNamespace()
    door = cls(model, model_attribute="position", **DOOR)
    lock = cls(
        model, ["free", "locked"], "free", [["lock", "free", "locked"]], model_attribute="bolt"
    )
    if keeps_first:
        model.door = door
    assert "several machines" in get_import_error(model)
    assert "the machine of `bolt`" in get_import_error(lambda: model)
    assert list_rule_ids(door) == DOOR_RULES
    assert list_rule_ids(lock) == ["free: lock -> locked"]


@pytest.mark.parametrize("states", [["shut", "open", "shut"], ["shut", "open", "open"] * 2])
def test_a_state_that_is_added_twice_leaks_no_automatic_trigger(states):
    assert list_rule_ids(Machine(**DOOR | {"states": states})) == DOOR_RULES


@pytest.mark.parametrize(
    "options", [{"model_attribute": "phase"}, {"auto_transitions_markup": True}]
)
def test_markup_leaks_no_automatic_trigger(options):
    markup = MarkupMachine(**DOOR, **options).markup
    del markup["models"]
    assert list_rule_ids(markup) == DOOR_RULES
    markup = HierarchicalMarkupMachine(**NESTED, **options).markup
    assert [edge.id for edge in import_with_warning(markup)[0].edges] == ["a: go -> b"]


@pytest.mark.parametrize("auto_transitions", [True, False])
def test_a_reused_machine_leaks_no_automatic_trigger(build_source, auto_transitions):
    options = {"initial": "idle", "auto_transitions": auto_transitions}
    merged = build_source(states=[HierarchicalMachine(**NESTED), "idle"], **options)
    assert list_rule_ids(merged) == ["a: go -> b"]
    child = {"name": "job", "children": HierarchicalMachine(**NESTED), "remap": {"b": "idle"}}
    assert list_rule_ids(build_source(states=["idle", child], **options)) == ["a: go -> idle"]


def test_declared_to_triggers_from_every_state_are_kept():
    transitions = [["to_shut", "*", "shut"], ["to_open", "*", "open"]]
    machine = Machine(auto_transitions=False, **DOOR | {"transitions": transitions})
    assert run_events(machine, "to_open", "to_shut") == "shut"


def test_initial_may_be_the_state_of_another_model(build_source):
    config = build_parallel_config(
        ["e", "P_A_1", "P_A_2"], ["leave", "P", "X"], ["enter", "X", "P"]
    )
    other = HierarchicalMachine(**config)
    other.e()
    source = build_source(**config | {"initial": other.state})
    assert run_events(source) == "A.2, B.1"
    assert run_events(source, "leave", "enter") == "A.1, B.1"


def test_initial_may_be_a_nested_list(build_source):
    inner = {"name": "Q", "parallel": ["c", {"name": "d", "children": ["e", "f"], "initial": "e"}]}
    states = [{"name": "P", "parallel": [inner, "b"]}]
    initial = [["P_Q_c", "P_Q_d_f"], "P_b"]
    source = build_source(states=states, transitions=[["ping", "P", None]], initial=initial)
    assert run_events(source) == "c, f, b"


def test_a_list_of_initial_parents_is_used_without_their_children(build_source):
    states = [{"name": name, "children": ["1", "2"], "initial": "1"} for name in "AB"]
    config = {"states": states, "transitions": [["e", "A_1", "A_2"]], "initial": ["A", "B"]}
    assert HierarchicalMachine(**config).state == ["A", "B"]
    assert run_events(build_source(**config)) == "A (itself), B (itself)"
    assert open_object(build_source(**config)).send("e").code == "wrong_state"


def test_a_state_that_an_initial_list_never_enters_is_left_out(build_source):
    config = {"states": ["A", "B", "C"], "initial": ["A", "B"], "auto_transitions": False}
    chart, text = import_with_warning(build_source(**config))
    assert chart.initial == "A, B"
    assert "C: no `initial` or transition enters it" in text
    assert "not listed" in get_import_error(config | {"transitions": [["e", "A", "C"]]})


def test_an_initial_list_must_be_a_legal_configuration():
    config = build_parallel_config(["e", "P", "X"])
    assert "List one child" in get_import_error(config | {"initial": ["P_A_1", "P_A_2", "P_B_1"]})


def test_initial_false_stays_in_the_parent_of_a_reused_machine(build_source):
    child = {"name": "job", "children": HierarchicalMachine(**NESTED), "initial": False}
    source = build_source(
        states=["idle", child], transitions=[["run", "idle", "job"]], initial="idle"
    )
    assert run_events(source, "run") == "job (itself)"


class Validator:
    def is_valid(self):
        return True

    def notify(self):
        pass


def build_validator_machine(condition, after=None):
    transitions = [
        ["go", "a", "b", condition, None, None, after],
        ["go", "a", None],
        ["back", "b", "a"],
    ]
    return Machine(Validator(), ["a", "b"], "a", transitions)


def test_a_misspelled_condition_is_reported_and_fails_the_check():
    chart, text = import_with_warning(build_validator_machine("is_vaild"))
    assert "Validator does not define is_vaild" in text
    assert "Did you mean is_valid?" in text
    assert any("is_vaild" in str(finding) for finding in check(chart).errors)


def test_an_undefined_condition_is_a_warning_until_its_guard_is_supplied():
    machine = build_validator_machine("has_stock")
    report = check(import_with_warning(machine)[0])
    assert not report.errors
    assert any("has_stock" in str(finding) for finding in report.warnings)
    assert open_object(machine, has_stock=lambda data, event: True).send("go")


def test_a_misspelled_callback_is_reported():
    assert list_rule_ids(build_validator_machine("is_valid", after="notify"))
    machine = build_validator_machine("is_valid", after="notfiy")
    assert "Did you mean notify?" in import_with_warning(machine)[1]


def test_callbacks_are_delivered_in_declared_order_even_after_a_failure(open_store, clock):
    expected = ["unlock", "open_door", "announce"]
    transition = {"trigger": "push", "source": "shut", "dest": "open"}
    transition |= {"before": expected[:2], "after": expected[2]}
    chart = Chart.from_transitions(DOOR | {"transitions": [transition]})
    delivered = []

    def deliver_effect(effect):
        if effect.name == "unlock" and effect.attempts == 1:
            return Receipt.failure("the lock is busy")
        delivered.append(effect.name)
        return Receipt.success()

    store = open_store(chart, handlers=dict.fromkeys(expected, deliver_effect))
    store.open(chart, "1").send("push")
    store.drain()
    assert delivered == []
    clock.advance(store.next_due() - clock())
    store.drain()
    assert delivered == expected


@pytest.mark.parametrize("z_trigger", ["finish_z", "finish_y"])
def test_on_final_of_a_parallel_state_runs_once_when_all_regions_are_final(build_source, z_trigger):
    def build_region(name, trigger):
        children = ["busy", {"name": "done", "final": True}]
        region = {
            "name": name,
            "children": children,
            "initial": "busy",
            "on_final": f"{name}_final",
        }
        return region | {"transitions": [[trigger, "busy", "done"]]}

    regions = [{"name": "X", "final": True, "on_final": "X_final"}]
    regions += [build_region("Y", "finish_y"), build_region("Z", z_trigger)]
    states = ["A", {"name": "B", "parallel": regions, "on_final": "B_final"}]
    handle = open_object(
        build_source(
            states=states, transitions=[["go", "A", "B"]], initial="A", on_final="all_final"
        )
    )
    assert list_effect_names(handle.send("go")) == ["X_final"]
    effect_names = list_effect_names(handle.send("finish_y"))
    if z_trigger == "finish_z":
        assert effect_names == ["Y_final"]
        effect_names += list_effect_names(handle.send("finish_z"))
    assert effect_names == ["Y_final", "Z_final", "B_final", "all_final"]


def test_tags_are_imported(build_source):
    states = ["shut", {"name": "open", "tags": ["passable", "cold"]}]
    source = build_source(add_features(Tags), **DOOR | {"states": states})
    assert not run_events(source).tags
    assert run_events(source, "push").tags == {"passable", "cold"}


class Door:
    status = "shut"

    def on_enter_open(self):
        pass


def build_for_annotated_model(door: Door):
    return Machine(door, **DOOR | {"initial": door.status})


def add_machine_to_model(*, model):
    Machine(model, **DOOR)


class DoorWorkflow:
    def __init__(self, door):
        self.door = door
        self.machine = Machine(self, **DOOR)


@pytest.mark.parametrize(
    "factory",
    [
        lambda model: Machine(model, **DOOR),
        build_for_annotated_model,
        add_machine_to_model,
        DoorWorkflow,
    ],
)
def test_a_factory_may_take_the_model(factory):
    assert list_rule_ids(factory) == DOOR_RULES


def test_an_annotated_factory_gets_the_models_own_callbacks():
    handle = open_object(build_for_annotated_model)
    assert list_effect_names(handle.send("push")) == ["on_enter_open"]


def test_a_factory_may_read_attributes_of_an_unknown_model():
    def build_machine(model):
        transitions = [["push", "shut", "open", model.has_key], ["reset", "*", "shut"]]
        return Machine(model, DOOR["states"], model.status, transitions)

    chart, text = import_with_warning(build_machine)
    assert [node.id for node in chart.states] == ["shut", "open"]
    assert chart.unbound == ["has_key"]
    assert "so it starts in shut" in text


def test_a_factory_whose_argument_is_not_the_model_is_refused():
    def build_machine(is_strict):
        return Machine(**DOOR if is_strict else NESTED)

    assert "requires `is_strict`" in get_import_error(build_machine)
    assert "requires the arguments a, b" in get_import_error(lambda a, b: DOOR)


@pytest.mark.parametrize("convert_case", [str.lower, str.upper])
def test_a_module_or_class_may_have_bare_lists(convert_case):
    attributes = {convert_case(key): value for key, value in DOOR.items()}
    module = types.ModuleType("front_door")
    vars(module).update(attributes)
    assert list_rule_ids(module) == list_rule_ids(type("Door", (), attributes)) == DOOR_RULES
    assert Store().open(Chart.from_transitions(module), "1").ref == "front_door/1"
