"""Runs scenario files as pytest tests."""

import sys
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pytest

from phaseline.machines import Chart
from phaseline.machines.scenarios.parser import Scenario
from phaseline.persistence.simulation.runner import run_scenario
from phaseline.persistence.simulation.turn_reader import Reader

from .output.scenario_report import format_run
from .scenario_files import load_scenarios


def scenario_tests(
    *paths: str | PathLike[str],
    charts: Iterable[Chart[Any]] = (),
    db: Any = None,
    reader: Reader | None = None,
    guards: Mapping[str, bool] | None = None,
) -> Callable[[Scenario], None]:
    """Return a test with one case per scenario. Assign it to a name that starts with `test_`.

    Args:
        paths: Scenario files and directories, relative to the calling file's directory.
        charts: Charts that the scenarios may address by name.
        db: A database, in which each scenario gets a new namespace. The default is memory.
        reader: Converts the text of a `say` step to a turn. The default is the offline reader.
        guards: The results of imported charts' unbound guards.

    Raises:
        BadInput: A path holds no scenario, or a scenario is invalid.
    """
    directory = Path(sys._getframe(1).f_globals.get("__file__", "")).parent
    scenarios = load_scenarios(*(directory / path for path in paths or ["."]), charts=charts)

    @pytest.mark.parametrize("scenario", scenarios, ids=[item.title for item in scenarios])
    def test_scenario(scenario: Scenario) -> None:
        run = run_scenario(scenario, db=db, reader=reader, guards=guards)
        if not run.passed:
            pytest.fail(format_run(run), pytrace=False)

    return test_scenario
