from pathlib import Path

import pytest
from rich.cells import cell_len
from support.cli import write_file

from phaseline.machines import BUILT_IN

pytestmark = pytest.mark.usefixtures("chart_files")

FORM = """
name: trip
fields: {city: {change: key}, nights: {change: minor, type: number}}
required: [city]
"""


@pytest.mark.parametrize(
    ("name", "states"),
    [
        ("door.py:DOOR", ["SHUT", "OPEN"]),
        ("door:DOOR", ["SHUT", "OPEN"]),
        ("turnstile.yaml", ["locked", "free"]),
        ("inner/json.py:Holder.machine", ["a", "b"]),
    ],
)
def test_a_chart_can_be_named_in_every_way(cli, name, states):
    machine = "Machine(states=['a', 'b'], initial='a', transitions=[['go', 'a', 'b']])"
    write_file(
        "inner/json.py", f"from transitions import Machine\nclass Holder: machine = {machine}"
    )

    described = cli.run("describe", name, "--json").json

    assert [state["name"] for state in described["states"]] == states


def test_charts_lists_the_built_in_ones_and_those_given(cli):
    listed = cli.run("charts", "--chart", "door.py:DOOR", "--json").json

    assert [row["name"] for row in listed] == [*BUILT_IN, "door"]
    assert (listed[-1]["states"], listed[-1]["rules"]) == (2, 5)


def test_describe_shows_rules_guards_timers_and_invariants(cli):
    rows = [" ".join(line.split()) for line in cli.run("describe", "door:DOOR").stdout.splitlines()]

    assert "SHUT opened [is_unlocked] OPEN" in rows
    assert "OPEN swung after 1m" in rows
    assert "is_unlocked The key has not been turned." in rows
    assert "is_whole Nobody has kicked it in." in rows


@pytest.mark.parametrize("name", BUILT_IN)
def test_describe_names_every_state_of_a_built_in_chart(cli, name):
    arguments = cli.run("describe", name).stdout.split()

    assert {state.id for state in BUILT_IN[name].states} <= set(arguments)


def test_columns_line_up_after_chinese_labels(cli):
    lines = cli.run("describe", "requirement", "--lang", "zh").stdout.splitlines()

    starts = {cell_len(line.removesuffix("initial")) for line in lines if line.endswith("initial")}
    assert len(starts) == 1
    assert any("未触发" in line for line in lines)


def test_describe_prints_the_schema_of_a_turn_for_the_form(cli):
    arguments = "describe", "conversation", "--form", write_file("form.yaml", FORM)

    fields = cli.run(*arguments, "--schema").json["properties"]["fields"]

    assert {k: v["type"] for k, v in fields["properties"].items()} == {
        "city": "string",
        "nights": "number",
    }
    assert "cancel" in cli.run(*arguments, "--strict").json["required"]


def test_describe_marks_the_initial_child_of_every_state(cli):
    states = "states: [booked, {name: here, children: [seen, waiting], initial: waiting}]"
    write_file("visit.yaml", f"{states}\ninitial: booked\ntransitions: [[arrive, booked, here]]")

    matches = cli.run("describe", "visit.yaml", "--json").json["states"]

    assert [state["name"] for state in matches if state["initial"]] == ["booked", "waiting"]


def test_describe_shows_an_assistants_forms_steps_and_constraints(cli):
    path = Path(__file__).parents[3] / "docs/examples/after_sales.yaml"

    rows = [" ".join(line.split()) for line in cli.check("describe", path).stdout.splitlines()]
    forms = cli.check("describe", path, "--json").json["forms"]

    assert "refund a refund: collect → confirm → approval by an agent → submit" in rows
    assert "quantity key integer required, min 1, max 500" in rows
    assert any("required if warranty is true" in row for row in rows)
    assert [form["kind"] for form in forms] == ["request", "request", "lookup", "request"]
    chart = cli.check("describe", "conversation", "--form", path, "--json").json
    assert chart["assistant"]["forms"] == forms
