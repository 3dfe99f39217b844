"""Configurations as dicts and files: their syntax and their errors."""

import json
import sys
import warnings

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
    run_events,
)
from transitions.extensions.markup import HierarchicalMarkupMachine
from transitions.extensions.states import Timeout

from phaseline.machines import BadInput, Chart, DefinitionError
from phaseline.persistence import Store

pytestmark = pytest.mark.filterwarnings("error::phaseline.machines.importing.NotCarriedOver")


def test_states_may_be_a_mapping_whose_unknown_keys_are_reported():
    states = {"shut": None, "open": {"on_enter": "chime", "prompt": "Come in", "on_exti": "x"}}
    chart, text = import_with_warning(DOOR | {"states": states})
    assert list_effect_names(Store().open(chart, "1").send("push")) == ["chime"]
    assert "open: the key 'prompt' is left out." in text
    assert "Did you mean on_exit?" in text


def test_an_undeclared_initial_state_is_created_only_if_a_transition_leaves_it():
    transitions = [["install", "boxed", "shut"], ["reset", "*", "shut"]]
    assert run_events(DOOR | {"transitions": transitions, "initial": "boxed"}, "install") == "shut"
    assert "Did you mean shut?" in get_import_error(
        DOOR | {"transitions": transitions[1:], "initial": "shutt"}
    )


def test_without_an_initial_state_the_first_is_used_with_a_warning():
    chart, text = import_with_warning(DOOR | {"initial": None})
    assert chart.initial == "shut"
    assert "it has no `initial`, so it starts in shut" in text


def test_a_configuration_is_not_changed():
    config = build_parallel_config(["e", "P_A_1", "P_A_2"])
    Chart.from_transitions(config)
    assert config == build_parallel_config(["e", "P_A_1", "P_A_2"])


def test_a_file_gives_the_same_chart_as_yaml_and_as_json(tmp_path):
    (tmp_path / "door.json").write_text(json.dumps(DOOR))
    (tmp_path / "door.yml").write_text(
        "initial: shut\nauto_transitions: False\nqueued: no\nstates: [shut, open]\ntransitions:\n"
        "  - [push, shut, open]\n  - {trigger: pull, source: open, dest: shut}\n"
    )
    assert (
        list_rule_ids(tmp_path / "door.json")
        == list_rule_ids(str(tmp_path / "door.yml"))
        == DOOR_RULES
    )
    assert Chart.from_transitions(tmp_path / "door.yml").name == "door"


def test_names_in_a_file_stay_as_they_were_typed(tmp_path):
    path = tmp_path / "switch.yaml"
    path.write_text("initial: off\nstates: [off, on, 007, 1.50, 2]\ntransitions: [[no, 2, Null]]")
    chart = Chart.from_transitions(path)
    assert [node.id for node in chart.states] == ["off", "on", "007", "1.50", "2"]
    assert [edge.id for edge in chart.edges] == ["2: no"]


def test_the_librarys_own_markup_is_read(tmp_path):
    config = build_parallel_config(["e", "P_A_1", "P_A_2"], ["ping", "P", None])
    config["states"][1] = {"name": "X", "timeout": 5, "on_timeout": "ring"}
    machine = add_features(Timeout, cls=HierarchicalMarkupMachine)(**config)
    (tmp_path / "m.json").write_text(json.dumps(machine.markup))
    chart, text = import_with_warning(tmp_path / "m.json")
    assert [edge.id for edge in chart.edges] == list_rule_ids(machine)
    assert chart.node("X").state.timers[0].after.total_seconds() == 5
    assert "'models' is left out" in text


def test_a_file_causes_no_import_and_no_call(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("def run(*_): pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    edge = {"trigger": "push", "source": "shut", "dest": "open", "after": "planted.run"}
    config = DOOR | {"transitions": [edge], "models": [{"class-name": "planted.run"}]}
    (tmp_path / "door.json").write_text(json.dumps(config | {"markup": config}))
    store = Store()
    store.open(import_with_warning(tmp_path / "door.json")[0], "1").send("push")
    assert store.drain().unhandled == ["planted.run"]
    assert "planted" not in sys.modules


def test_all_errors_in_a_file_are_reported_with_their_lines(tmp_path):
    path = tmp_path / "door.yaml"
    path.write_text(
        "initial: shut\nstates:\n  - shut\n  - open\n  - open\ntransitions:\n"
        "  - [push, shtu, open]\n"
        "  - {trigger: pull, source: open, dest: shut, condition: is_free}\n"
        "  - {trigger: kick, source: shut}\n"
        "  - [slam, open]\n"
    )
    with pytest.raises(DefinitionError) as caught:
        Chart.from_transitions(path)
    errors_by_line = dict(m.removeprefix(f"{path}:").split(": ", 1) for m in caught.value.mistakes)
    assert "declared twice" in errors_by_line["5"]
    assert "Did you mean shut?" in errors_by_line["7"]
    assert "Did you mean conditions?" in errors_by_line["8"]
    assert "dest: null" in errors_by_line["9"]
    assert "expected [trigger, source, dest]" in errors_by_line["10"]


def test_infinitely_nested_states_are_refused():
    state = {"name": "a"}
    state["children"] = [state]
    assert "deeper than the limit" in get_import_error({"states": [state], "initial": "a"})


def iter_mutations(value):
    """Copies of `value`, each with one part replaced by something of another type."""
    yield from (None, 7, -1.5, True, "", "*", "a\0", [], [[]], {}, {"k": {}}, [None], {"name": []})
    if isinstance(value, dict):
        for key, item in value.items():
            yield from (value | {key: other} for other in iter_mutations(item))
    elif isinstance(value, list):
        for n, item in enumerate(value):
            yield from ([*value[:n], other, *value[n + 1 :]] for other in iter_mutations(item))


def test_a_wrong_value_anywhere_gives_a_chart_or_a_message():
    config = build_parallel_config(
        ["e", "P_A_1", "P_A_2", "g"], local_transitions=[["f", "B_1", "B_2"]]
    )
    config["states"][1] = {"name": "X", "timeout": 5, "on_timeout": "e", "final": False}
    config["states"][1] |= {"children": ["a", "b"], "remap": {"b": "P"}, "label": "x"}
    config |= {"name": "m", "queued": True, "separator": "_", "on_final": ["z"]}
    outcomes = set()
    for mutation in iter_mutations(config):
        try:
            with warnings.catch_warnings(action="ignore"):
                outcomes.add(bool(Chart.from_transitions({"machine": mutation}).initial.leaves))
        except BadInput:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize(
    ("clean", "typed", "cause"),
    [
        ("[a, b]", "a, b", "b is read as a key with no value"),
        ("[a, b]", "'a, b'", "a list of them in brackets"),
        ("[a, b]", "[a\uff0cb]", "a list of them in brackets"),
        ("[a, b]", "None", "or null"),
        ("[a, b]", '"a\\tb"', "the name of a function"),
        ("push", "'push '", "no spaces around it"),
        ("initial", "intial", "Did you mean initial?"),
        ("on_enter", "On-Enter", "Did you mean on_enter?"),
    ],
)
def test_a_typo_that_would_change_the_chart_is_refused(tmp_path, clean, typed, cause):
    path = tmp_path / "door.yaml"
    text = (
        "initial: shut\nstates: [{name: open, on_enter: 'say(1, 2)'}, shut]\ntransitions:\n"
        "  - {trigger: push, source: shut, dest: open, conditions: [a, b]}\n"
    )
    path.write_text(text)
    assert list_rule_ids(path) == ["shut: push [a, b] -> open"]
    path.write_text(text.replace(clean, typed), encoding="utf-8")
    assert cause in get_import_error(path)
