"""Every scenario in this folder passes, on every back end."""

from pathlib import Path

import pytest

from phaseline.cli.output.scenario_report import format_run
from phaseline.cli.scenario_files import load_scenarios
from phaseline.persistence.simulation.runner import run_scenario

SCENARIOS = load_scenarios(Path(__file__).parent)


@pytest.mark.parametrize("scenario", SCENARIOS, ids=[each.title for each in SCENARIOS])
def test_the_scenario_passes(scenario, database):
    run = run_scenario(scenario, db=database)

    assert run.passed, format_run(run)
