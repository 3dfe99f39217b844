import subprocess
import sys
from pathlib import Path

import pytest
from support.cli import write_file
from support.pictures import Picture

from phaseline.machines import BUILT_IN
from phaseline.persistence import Store

SCENARIO = """\
title: A handoff
chart: conversation
steps:
  - means: {intent: true}
  - send: handoff_completed
    expect: {state: HUMAN_HANDOFF}
"""
FORM = "{name: paint, fields: {colour: {change: key}}, required: [colour]}"
TURNSTILE = """\
states: [locked, free]
initial: locked
transitions:
  - {trigger: coin, source: locked, dest: free, conditions: is_real}
"""


@pytest.fixture
def run_command(cli):
    """Runs a command line beside a database and three files, and returns all that it printed."""
    write_file("run.yaml", SCENARIO)
    write_file("turnstile.yaml", TURNSTILE)
    write_file("form.yaml", FORM)
    with Store("a.db") as store:
        store.create("conversation", "c").send("user_spoke", {"intent": True})
        store.create("task_group", "g", {"main": "a", "tasks": {"a": {"uses": ["b"]}, "b": {}}})

    def run_command(line, exit_code=0):
        result = cli.check(*line.split(), exit_code=exit_code)
        return result.stdout + result.stderr

    return run_command


@pytest.mark.parametrize(
    ("line", "expected_texts", "active"),
    [
        ("conversation --lang zh", {"phase", "control_mode", "收集中"}, set()),
        ("turnstile.yaml", {"coin", "[is_real]"}, set()),
        ("conversation --focus control_mode --depth 1", {"2 states inside"}, set()),
        ("conversation/c --db a.db", {"conversation/c"}, {"UNRESTRICTED"}),
        ("conversation/c --db a.db --trace", {"1", "1×"}, {"UNRESTRICTED"}),
        ("conversation --db a.db --view counts", {"1 object", "0 objects"}, set()),
        ("conversation --view matrix --regions status,control", {"status ↓"}, set()),
        ("task_group/g --db a.db --view dependencies", {"used by"}, set()),
        ("form.yaml", {"paint", "colour", "Submit"}, set()),
        ("conversation --form form.yaml --view assistant", {"colour"}, set()),
        ("form.yaml --view statechart", {"phase", "control_mode"}, set()),
        ("--view map", set(BUILT_IN), set()),
        ("run.yaml", {"A handoff"}, {"HUMAN_HANDOFF"}),
    ],
)
def test_each_view_goes_to_standard_output_as_svg(run_command, line, expected_texts, active):
    picture = Picture(run_command(f"diagram {line}"))

    assert expected_texts <= set(picture.strings)
    assert active <= set(picture.get_names("active"))


def test_the_format_comes_from_the_extension_or_the_option(run_command):
    assert run_command("diagram task -o deep/task.MMD") == f"wrote {Path('deep/task.MMD')}\n"
    assert Path("deep/task.MMD").read_text("utf-8") == run_command("diagram task --format mermaid")
    assert run_command("diagram task --view table").startswith("### task")


def test_all_draws_each_built_in_chart_and_the_users_own(run_command):
    run_command("diagram --all --chart turnstile.yaml -o pictures")

    assert {file.stem for file in Path("pictures").iterdir()} == {*BUILT_IN, "turnstile"}


@pytest.mark.parametrize(
    "line",
    ["diagram run.yaml -o", "diagram conversation/c --db a.db -o", "simulate run.yaml --diagram"],
)
def test_a_scenario_or_a_stored_history_becomes_a_player(run_command, line):
    run_command(f"{line} run.html")

    assert '"event":"intent_detected"' in Path("run.html").read_text("utf-8")


def test_a_scenario_that_fails_is_still_drawn(run_command):
    Path("run.yaml").write_text(SCENARIO.replace("HUMAN_HANDOFF", "PAUSED"))

    assert "run.yaml:6" in run_command("diagram run.yaml -o run.svg", exit_code=1)
    assert "HUMAN_HANDOFF" in Picture(Path("run.svg").read_text("utf-8")).get_names("active")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "name a chart"),
        ("convresation", "conversation"),
        ("task -o task.jpg", "svg, png, pdf"),
        ("task -o .", "is a directory"),
        ("task --view assistant", "needs an assistant or form file"),
        ("task --trace", "needs a stored object"),
        ("task --focus EXECUTNG", "EXECUTING"),
        ("task --view matrix", "two parallel regions"),
        ("task --view table -o task.svg", "Markdown"),
        ("conversation/c", "--db"),
        ("conversation/nobody --db a.db -o out.svg", "no conversation/nobody"),
        ("conversation/c --db typo.db", "/typo.db. Check its name"),
        ("conversation/c --db a.db --view dependencies", "only a task_group"),
        ("missing.yaml", "missing.yaml"),
    ],
)
def test_an_error_is_explained_and_writes_nothing(run_command, line, message):
    before = set(Path().iterdir())

    assert message in " ".join(run_command(f"diagram {line}", exit_code=2).split())
    assert set(Path().iterdir()) == before


def test_drawing_a_chart_imports_no_database_library():
    command = [sys.executable, "-X", "importtime", "-m", "phaseline.cli", "diagram", "conversation"]

    imported = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stderr

    assert "pygraphviz" in imported
    assert "sqlalchemy" not in imported


def test_a_stored_object_is_found_through_the_environment_and_its_namespace(
    run_command, monkeypatch
):
    Path("gate.yaml").write_text(TURNSTILE.replace(", conditions: is_real", ""))
    monkeypatch.setenv("PHASELINE_CHARTS", "gate.yaml")
    monkeypatch.setenv("PHASELINE_FORM", "form.yaml")
    for ref in ("gate/g", "conversation/mine"):
        run_command(f"create {ref} --db a.db --namespace shop")

        assert ref in Picture(run_command(f"diagram {ref} --db a.db --namespace shop")).strings
    assert run_command("diagram task --view table").startswith("### task")


def test_a_map_says_how_to_connect_a_chart_that_has_no_relations(run_command):
    assert "`sends_to`" in run_command("diagram turnstile.yaml --view map -o map.svg")
    assert "`sends_to`" not in run_command("diagram --view map -o all.svg")
