import subprocess
import sys
from pathlib import Path

import pytest
from support.cli import write_file

pytestmark = pytest.mark.usefixtures("chart_files")

DOOR = "chart: door.py:DOOR\nsteps:\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DOOR + "  - sned: opened", "s.yaml:3: unknown key sned. Did you mean send?"),
        (DOOR + "  - send: opened\n    expect: {stat: OPEN}", "s.yaml:4: unknown key stat. Did"),
        (DOOR + "  - send: opened\n    state: OPEN", "s.yaml:4: unknown key state. It belongs"),
        (DOOR + "  - send: opened\n    expect:", "s.yaml:4: expect has no value"),
        (DOOR + "  - send: opened\n    expect:\n      state:", "s.yaml:5: state has no value"),
        (DOOR + "  - expect: {state: []}", "s.yaml:3: expect.state"),
        (DOOR + "  - send: opened\n    advance: 1d", "s.yaml:3: a step does one thing"),
        (DOOR + "  - advance: 1d\n    data: {}", "s.yaml:3: data goes with"),
        (DOOR + "  - advance: 30", "s.yaml:3: advance: write a number and a unit"),
        (DOOR + "  - advance: 99999999d", "s.yaml:3: advance: a duration must be from 0s to"),
        (DOOR + "  - restart: false", "s.yaml:3: restart: write `restart: true`"),
        (DOOR + "  - service: down", "'success', 'failure', 'unknown' or 'rejected'"),
        (DOOR + "  - opened", "s.yaml:3: a step is a mapping"),
        (DOOR + "  - say: hello", "s.yaml:3: door takes no turns"),
        (
            DOOR + "  - {send: x, to: dor/1}",
            "s.yaml:3: there is no chart 'dor'. Did you mean door?",
        ),
        (DOOR + "  - {send: x, to: door}", "s.yaml:3: to: write a reference as chart/id"),
        (DOOR + "  - {send: x, guards: {a: true}}", "s.yaml:3: no guard called a"),
        ("chart: task\nstep: []", "s.yaml:2: unknown key step. Did you mean steps?"),
        ("chart: task\nsteps: []", "s.yaml:2: steps"),
        ("chart: tsk\nsteps: [restart: true]", "s.yaml:1: there is no chart 'tsk'"),
        ("steps: [send: started]", "s.yaml:1: this step addresses nothing"),
        (
            "chart: conversation\nform: f.yaml\nsteps: [means: {}]",
            "s.yaml:2: f.yaml cannot be read",
        ),
        (
            "chart: conversation\nsteps: [means: {}]\nform:\n  name: f\n  required: [a]\n"
            "  fields: {a: {}}",
            "s.yaml:6: a needs `change: key`",
        ),
        ("", "there is no scenario in s.yaml"),
    ],
)
def test_a_broken_scenario_names_its_line_and_nothing_is_run(cli, text, message):
    good = write_file("good.yaml", DOOR + "  - send: opened")

    result = cli.run("simulate", good, write_file("s.yaml", text), "--db", "a.db")

    assert (result.exit_code, result.stdout, Path("a.db").exists()) == (2, "", False)
    assert message in result.stderr


def test_a_directory_is_searched_and_paths_start_at_the_scenario(cli):
    write_file("all/in/form.yaml", "{name: f, fields: {city: {change: key}}, required: [city]}")
    steps = "steps: [{means: {intent: true}, expect: {asked: city}}]"
    write_file("all/in/a.yml", f"chart: conversation\nform: form.yaml\n{steps}")
    write_file("all/b.json", '{"chart": "../door.py:DOOR", "steps": [{"send": "opened"}]}')
    write_file("all/notes.txt", "not YAML: [")

    assert cli.run("simulate", "all").last_line == "2 passed, 0 failed"


def test_pytest_runs_each_scenario_as_a_test_from_any_directory():
    chart = "chart: door\nsteps:\n"
    write_file("t/s/a.yaml", f"title: opens\n{chart}  - send: opened\n---\n{chart}  - send: swung")
    test = """
        from door import DOOR
        from phaseline.cli.testing import scenario_tests
        test_door = scenario_tests("s", charts=[DOOR])
    """
    command = [sys.executable, "-m", "pytest", "-v", write_file("t/test_door.py", test)]

    out = subprocess.run(command, capture_output=True, text=True).stdout

    assert "test_door[opens] PASSED" in out
    assert "a.yaml:8: the step was rejected" in out
    assert "1 failed, 1 passed" in out


def test_a_chart_on_the_command_line_replaces_the_scenarios_own(cli, tmp_path):
    source = "from phaseline.machines import Chart\nBOX = Chart('box', ['%s'], [])"
    (tmp_path / "old_box.py").write_text(source % "OLD")
    (tmp_path / "new_box.py").write_text(source % "NEW")
    scenario = "charts: [old_box.py:BOX]\nchart: box\nsteps:\n  - expect: {state: NEW}"
    (tmp_path / "box.yaml").write_text(scenario)

    result = cli.run("simulate", f"{tmp_path}/box.yaml", "--chart", f"{tmp_path}/new_box.py:BOX")

    assert result.stdout.endswith("1 passed, 0 failed\n")
