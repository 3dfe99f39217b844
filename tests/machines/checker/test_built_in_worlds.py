"""The built-in charts pass, and what the checker explores is what a store does."""

from pathlib import Path
from random import Random

import pytest

from phaseline.machines import BUILT_IN
from phaseline.machines.checker import check
from phaseline.machines.checker.instrumentation import InstrumentedCharts
from phaseline.machines.checker.search import Search
from phaseline.machines.checker.world_state import WorldState
from phaseline.machines.conversation import DEFAULT_FORM, Form, conversation_chart
from phaseline.persistence.simulation.simulation import Simulation

WORLDS = [
    pytest.param(chart, world, id=f"{chart.name}: {world.name}")
    for chart in BUILT_IN.values()
    if chart.worlds
    for world in chart.worlds(chart)
]


def test_every_built_in_chart_passes_conclusively_with_no_warning(cli):
    result = cli.run("check", "--strict", "--json", "--table")

    reports = result.json["charts"]
    assert [item for report in reports for item in report["findings"] + report["gaps"]] == []
    assert result.exit_code == 0
    assert all(world["complete"] for report in reports for world in report["worlds"])
    charts_with_events = {name for name, chart in BUILT_IN.items() if chart.events}
    assert set(BUILT_IN) - charts_with_events == {"evidence_packet"}
    assert {row["chart"] for report in reports for row in report["table"]} == charts_with_events


@pytest.mark.parametrize(("chart", "world"), WORLDS)
def test_a_path_through_a_world_does_the_same_in_a_store(chart, world):
    for seed in range(3):
        random, search = Random(seed), Search(chart, world, InstrumentedCharts([chart]))
        generator = search.generator
        generator.has_timer_races = True
        path, state, states = generator.list_setup_steps(), WorldState(), []
        for step in path:
            state = search.executor.execute_step(state, step).state
            states.append(state)
            if len(states) == len(path) < 15 and (enabled := list(generator.list_steps(state))):
                path.append(random.choice(enabled))

        with Simulation(chart, path[0].data, late=generator.late_effects) as simulation:
            for step, expected in zip(path[1:], states[1:], strict=True):
                simulation.apply_step(step)
                stored = {ref: simulation.store.get(ref) for ref in expected.objects}
                assert {ref: (obj.state, obj.data) for ref, obj in stored.items()} == {
                    ref: (obj.state, obj.data) for ref, obj in expected.objects.items()
                }, path


def test_the_table_gives_the_outcome_of_changing_each_field_after_the_summary():
    chart = BUILT_IN["conversation"]

    (world,) = check(chart, worlds=[w for w in chart.worlds(chart) if w.tabulate]).worlds

    changes = [case for case in world.cases if "fields" in case.step["data"]]
    resubmitted = "SUMMARIZED -> COLLECTING -> SUMMARIZED; amend; summary"
    assert {next(iter(case.step["data"]["fields"])): case.outcome for case in changes} == {
        "category": "SUMMARIZED -> COLLECTING; need stale; asks for need",
        **dict.fromkeys(["need", "region", "organization"], resubmitted),
        **dict.fromkeys(["contact", "phone", "email"], "SUMMARIZED; amend; correction"),
    }


def test_a_form_file_is_checked_in_worlds_of_its_own_fields(cli):
    Path("form.yaml").write_text(
        "name: visit\n"
        "fields:\n"
        "  number: {change: minor, type: number}\n"
        "  revision: {change: minor, type: date}\n"
        "  size: {change: key, type: choice, choices: [only]}\n"
        "required: [number, revision]\n"
    )

    output = cli.check("check", "form.yaml", "--table", "--strict").stdout

    assert "{fields: {number: 2}} SUMMARIZED; amend; correction" in " ".join(output.split())


def test_a_policy_that_never_submits_or_asks_leaves_the_user_waiting():
    chart = conversation_chart(DEFAULT_FORM, lambda situation: ())

    report = check(chart, worlds=chart.worlds(chart)[:1])

    assert [finding.subject for finding in report.errors] == ["nobody_waits_untold"]


@pytest.mark.parametrize("seed", range(3))
def test_no_form_has_a_fault_close_to_the_start(seed):
    random = Random(seed)
    names = list("abcd")[: random.randint(1, 4)]
    fields = {
        name: {
            "change": random.choice(["key", "minor"]),
            "type": random.choice(["text", "phone", "email", "number", "date"]),
            "shared": random.random() < 0.5,
            "channels": random.choice([[], ["SMS"]]),
            "depends_on": [other for other in names[:index] if random.random() < 0.3],
        }
        for index, name in enumerate(names)
    }
    required = [random.sample(names, random.randint(1, len(names))) for _ in range(seed % 3)]
    form = Form.parse({"name": "f", "fields": fields, "required": required})

    report = check(conversation_chart(form), limit=30)

    assert report.findings == []
    assert all(gap.lower().endswith("raise the limit.") for gap in report.gaps)
