"""Runs a scenario to its end, or to its first failed step."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from phaseline.machines import BadInput, NotFound
from phaseline.machines.documents import Document, Key
from phaseline.machines.scenarios.parser import Scenario
from phaseline.machines.scenarios.payloads import index_charts
from phaseline.machines.scenarios.steps import ALL_EFFECTS, Step
lazy from phaseline.machines.checker import find_closest_name, follow

from .expectations import Mismatch, find_mismatches
from .simulation import Simulation

type StepHook = Callable[[Simulation, Step, str], None]


@dataclass(frozen=True)
class Failure:
    """Why a scenario failed. `what` is the failed `expect` key, or a message."""

    file: str
    line: int
    what: str
    expected: str | None = None
    actual: str | None = None


@dataclass(frozen=True)
class ScenarioRun:
    """A finished scenario. The simulation's `history` remains after its store is closed."""

    scenario: Scenario
    simulation: Simulation
    failures: list[Failure]

    @property
    def passed(self) -> bool:
        return not self.failures


def start_simulation(
    scenario: Scenario, *, guards: Mapping[str, bool] | None = None, **options: Any
) -> Simulation:
    """Return a simulation that is configured by the header of `scenario`.

    Args:
        scenario: The scenario, whose steps are not applied.
        guards: The results of unbound guards. The scenario's own take precedence.
        options: Other arguments of `Simulation`, such as `db`, `reader` and `lang`.

    Raises:
        BadInput: The header cannot be applied. The message names the file and line.
    """
    header = scenario.header
    try:
        return Simulation(
            scenario.chart,
            header.data,
            id=header.id,
            charts=scenario.charts,
            start=header.start,
            service=header.service,
            results=header.results,
            late=header.late,
            guards={**(guards or {}), **header.guards},
            **options,
        )
    except BadInput as error:
        raise scenario.document.build_error(str(error)) from None


def run_scenario(
    scenario: Scenario,
    *,
    before_step: StepHook | None = None,
    on_finish: Callable[[ScenarioRun], object] | None = None,
    **options: Any,
) -> ScenarioRun:
    """Run `scenario` in memory, or in a new namespace of the database `db`.

    Args:
        scenario: The scenario.
        before_step: Is called with the simulation, each step and its `file:line`.
        on_finish: Is called with the result while its store is still open.
        options: The keyword arguments of `start_simulation`.
    """
    with start_simulation(scenario, **options) as simulation:
        run = ScenarioRun(scenario, simulation, _apply_steps(scenario, simulation, before_step))
        if on_finish:
            on_finish(run)
    return run


def _apply_steps(
    scenario: Scenario, simulation: Simulation, before_step: StepHook | None
) -> list[Failure]:
    document, header = scenario.document, scenario.header
    creation = simulation.creation_result
    if creation and (mismatches := find_mismatches(simulation, creation)):
        header_key = "chart" if header.data is None else "data"
        return _convert_mismatches(document, [header_key], mismatches, "the creation was rejected")
    for index, step in enumerate(scenario.steps):
        path = ("steps", index)
        try:
            if before_step:
                before_step(simulation, step, document.get_location(*path))
            mismatches = find_mismatches(simulation, simulation.apply_step(step))
        except (BadInput, NotFound) as error:
            return [_build_failure(document, path, str(error))]
        # With `check`, the checker's findings decide whether a bare rejection is a failure.
        if mismatches and (step.expect or header.check is None):
            return _convert_mismatches(document, path, mismatches, "the step was rejected")
    return [*_find_misspelt_effects(scenario, simulation), *_run_checker(scenario)]


def _build_failure(document: Document, path: Sequence[Key], what: str, *values: str) -> Failure:
    return Failure(document.source, document.get_line(*path), what, *values)


def _convert_mismatches(
    document: Document, path: Sequence[Key], mismatches: Sequence[Mismatch], default_message: str
) -> list[Failure]:
    return [
        _build_failure(
            document,
            (*path, *mismatch.path),
            ".".join(mismatch.path[1:]) or default_message,
            mismatch.expected,
            mismatch.actual,
        )
        for mismatch in mismatches
    ]


def _find_misspelt_effects(scenario: Scenario, simulation: Simulation) -> Iterator[Failure]:
    """Report near misses only, after the run, because a chart need not declare its effects."""
    paths: dict[str, Sequence[Key]] = {}
    for key in ("service", "results", "late"):
        paths |= dict.fromkeys(getattr(scenario.header, key), (key,))
    for index, step in enumerate(scenario.steps):
        paths |= dict.fromkeys(step.service or (), ("steps", index, "service"))
        paths |= dict.fromkeys(step.results or (), ("steps", index, "results"))
        counted_names = step.expect.get("effects", ()) if step.expect else ()
        paths |= dict.fromkeys(counted_names, ("steps", index, "expect", "effects"))
    charts = index_charts(simulation.charts).values()
    valid_names = {name for chart in charts for name in chart.effects}
    if paths.keys() <= valid_names | {ALL_EFFECTS}:
        return
    valid_names |= {effect.name for effect in simulation.store.effects()}
    for name, path in paths.items():
        if name not in valid_names and (
            closest := find_closest_name(name, (*sorted(valid_names),))
        ):
            message = f"there is no effect {name}. Did you mean {closest}?"
            yield _build_failure(scenario.document, path, message)


def _run_checker(scenario: Scenario) -> list[Failure]:
    """Return the findings of the checker's world `header.check` on the scenario's path."""
    document, world_name = scenario.document, scenario.header.check
    if world_name is None:
        return []
    if scenario.chart is None:
        raise document.build_error("check needs a chart.", "check")
    steps = [step.to_mapping() for step in scenario.steps]
    try:
        findings = list(follow(scenario.chart, world_name, steps, charts=scenario.charts))
    except BadInput as error:
        raise document.build_error(str(error), "check") from None
    last_step_path = ("steps", len(steps) - 1)
    return [_build_failure(document, last_step_path, str(finding)) for finding in findings]
