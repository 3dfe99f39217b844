"""Eventless rules, `DONE`, history, targets inside regions, jobs and tags, in every format."""

import json

import pytest
from pygraphviz import AGraph
from support.pictures import Picture, make_function
from support.player import draw_history, get_current_step

from phaseline.diagrams import draw
from phaseline.machines import ALWAYS, DONE, Chart, History, Invoke, Region, Rule, State
from phaseline.persistence import Store

UPLOAD = Invoke("upload", on_success="uploaded", on_failure="upload_failed")
JOB = Chart(
    "job",
    [
        "CHOICE",
        State(
            "ON",
            ["DRAFT", State("SENDING", invoke=UPLOAD, tags=["busy"]), State("SENT", final=True)],
        ),
        "OFF",
        State(
            "REVIEW", regions=[Region("text", ["UNREAD", "READ"]), Region("fee", ["DUE", "PAID"])]
        ),
        State("CLOSED", final=True),
    ],
    [
        Rule("CHOICE", ALWAYS, "ON", guard=make_function("is_enabled")),
        Rule("CHOICE", ALWAYS, "OFF"),
        Rule("DRAFT", "sent", "SENDING"),
        Rule("SENDING", "uploaded", "SENT"),
        Rule("SENDING", "upload_failed", "DRAFT"),
        Rule("ON", "paused", "OFF"),
        Rule("OFF", "resumed", History("ON")),
        Rule("OFF", "restored", History("ON", deep=True)),
        Rule("OFF", "prepaid", "PAID"),
        Rule("OFF", "reopened", History("REVIEW", deep=True)),
        Rule("ON", DONE, "REVIEW"),
        Rule("UNREAD", "read", "READ"),
        Rule("REVIEW", "closed", "CLOSED"),
    ],
)


@pytest.mark.parametrize("direction", ["across", "down"])
def test_a_picture_shows_each_feature(direction):
    picture = Picture(draw(JOB, direction=direction))

    expected_arrows = {
        ("CHOICE", "ON"): ["(always)", "(try 1)", "[is_enabled]"],
        ("CHOICE", "OFF"): ["(always)", "(else)"],
        ("ON", "REVIEW"): ["(done)"],
        ("OFF", "H"): ["resumed", "(history)"],
        ("OFF", "H*"): ["restored", "(deep history)"],
        ("OFF", "REVIEW"): ["reopened", "(deep history)"],
        ("OFF", "PAID"): ["prepaid"],
    }
    assert {ends: picture.get_arrows()[ends] for ends in expected_arrows} == expected_arrows
    assert picture.get_box("ON").bounds.contains_point(*picture.get_box("H*").bounds[:2])
    assert picture.get_box("SENDING").strings[1:] == [
        *("#busy", "invoke", "/ upload"),
        *("on success: uploaded", "on failure: upload_failed"),
    ]
    assert picture.find_defects() == set()


@pytest.mark.parametrize("format", ["dot", "mmd", "md"])
def test_each_source_format_shows_each_feature(format):
    text = draw(JOB).text(format)
    if format == "dot":
        text = AGraph(string=text).draw(format="svg", prog="dot").decode()

    for part in ("always", "done", "deep history", "prepaid", "busy", "upload", "on failure"):
        assert part in text.replace("\N{NO-BREAK SPACE}", " ")


def test_the_table_names_history_targets_tags_and_jobs():
    lines = draw(JOB).text("md").splitlines()

    assert "| OFF | restored |  | ON (deep history) |  |" in lines
    job = "invoke / upload, on success: uploaded, on failure: upload_failed"
    assert f"| SENDING | busy | {job} |" in lines


def test_a_collapsed_history_target_is_named_on_its_arrow():
    arrows = Picture(draw(JOB, depth=1, lang="zh")).get_arrows()

    assert arrows["OFF", "ON"] == ["resumed", "(历史)", "restored", "(深层历史)"]


def test_done_rules_of_all_children_are_not_drawn_as_the_parents():
    children = [State(name, [State(f"{name}_END", final=True)]) for name in ("A", "B")]
    rules = [Rule(["A", "B"], DONE, "OUT"), Rule("A", "switched", "B"), Rule("OUT", "entered", "P")]

    arrows = Picture(draw(Chart("c", ["OUT", State("P", children)], rules))).get_arrows()

    assert arrows["A", "OUT"] == arrows["B", "OUT"] == ["(done)"]


def test_a_trace_and_the_player_show_eventless_and_history_transitions(open_player):
    job = Store(charts=[JOB]).create(JOB, "j")
    for event in ("sent", "paused", "resumed"):
        job.send(event)
    diagram = draw_history(job)

    assert Picture(diagram).get_arrows()["CHOICE", "ON"][:2] == ["1", "(always)"]
    page = open_player(diagram, "#step=4")
    assert page.locator(".link.applied text").all_text_contents() == ["resumed"]
    assert "SENDING" in get_current_step(page).inner_text()
    assert page.locator("#details .effects .badge").all_text_contents() == ["pending"]


def test_an_imported_machine_has_an_initial_marker_only_where_it_declares_one():
    states = ["idle", {"name": "busy", "children": ["reading", "writing"]}]
    transitions = [["read", "idle", "busy_reading"], ["write", "idle", "busy_writing"]]
    config = {"states": states, "initial": "idle", "transitions": transitions}

    picture = Picture(draw(Chart.from_transitions(config, "disk")))

    assert [picture.get_target(marker) for marker in picture.initial_markers] == ["idle"]


def test_the_xstate_format_imports_as_the_same_chart(cli):
    config = cli.check("diagram", "candidate", "--format", "xstate").json
    cli.check("diagram", "candidate", "-o", "candidate.json")

    with open("candidate.json", encoding="utf-8") as file:
        assert json.load(file) == config
    original, imported = (
        cli.check("diagram", name).stdout for name in ("candidate", "candidate.json")
    )
    assert Picture(original).get_arrows().keys() <= Picture(imported).get_arrows().keys()


def test_several_targets_a_history_default_and_a_rule_between_regions_are_drawn():
    regions = [Region("text", ["UNREAD", "READ"]), Region("fee", ["DUE", "PAID"])]
    states = ["OFF", State("ON", ["LOW", "HIGH"]), State("REVIEW", regions=regions)]
    rules = [
        Rule("OFF", "skipped", ["READ", "PAID"]),
        Rule("OFF", "resumed", History("ON", default="HIGH")),
        Rule("UNREAD", "waived", "PAID"),
    ]
    diagram = draw(Chart("c", states, rules))

    picture = Picture(diagram)

    assert picture.get_arrows() == {
        ("OFF", "READ"): ["skipped"],
        ("OFF", "PAID"): ["skipped"],
        ("OFF", "H"): ["resumed", "(history)"],
        ("H", "HIGH"): ["default"],
    }
    assert picture.get_box("UNREAD").strings == ["UNREAD", "waived", "→ PAID"]
    assert "| READ, PAID |" in diagram.text("md")
    assert "| ON (history) default HIGH |" in diagram.text("md")
