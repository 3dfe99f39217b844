"""`phaseline simulate`: runs events through a chart, or runs scenario files."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from phaseline.machines import BUILT_IN, BadInput, Chart
from phaseline.machines.engine import serialize_data
from phaseline.machines.scenarios.parser import Scenario, list_unbound_guards, validate_guard_names
from phaseline.machines.scenarios.payloads import index_charts, is_conversation, parse_payload
from phaseline.persistence import Store
from phaseline.persistence.simulation.coverage import RuleCoverage
from phaseline.persistence.simulation.expectations import find_mismatches, list_state_targets
from phaseline.persistence.simulation.runner import ScenarioRun, run_scenario
from phaseline.persistence.simulation.simulation import Simulation, StepResult
lazy from phaseline.diagrams import resolve_format
lazy from phaseline.persistence.simulation.evaluation import ReaderEvaluation

from .. import options
from ..console import create_console, escape_text, print_blocks, print_json, print_line
from ..event_syntax import group_arguments, parse_step
from ..loading import is_document_path, load_chart, load_user_charts
from ..output.coverage import format_coverage
from ..output.scenario_report import ScenarioReport, serialize_step
from ..output.transcript import format_step
from ..readers import build_reader_arguments
from ..scenario_files import ChartFileError, load_scenarios, select_scenarios
from ..streams import is_stdin_terminal
lazy from ..output.evaluation import print_evaluation, serialize_evaluation
lazy from ..output.run_diagram import draw_run
lazy from ..terminal.repl import run_event_repl
lazy from ..terminal.session import ChartSources

MAX_VERBOSE_SCENARIOS = 20


@dataclass(frozen=True)
class _OutputOptions:
    lang: str | None
    json: bool
    verbose: bool | None
    diagram: Path | None
    coverage: RuleCoverage | None


def run_simulate(
    arguments: Annotated[
        list[str], Argument(metavar="CHART [EVENT]... | FILE_OR_DIRECTORY...", show_default=False)
    ],
    data: Annotated[
        str | None, Option("--data", metavar="DATA", help="Creation data for CHART's object.")
    ] = None,
    guard: Annotated[
        list[str] | None,
        Option(metavar="NAME=true|false", help="The result of an imported chart's guard."),
    ] = None,
    coverage: Annotated[bool, Option("--coverage", help="List the rules never fired.")] = False,
    evaluate: Annotated[
        bool, Option("--evaluate", help="Score the reader: compare each `say` with its `means`.")
    ] = False,
    diagram: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the run; .html gives a player.")
    ] = None,
    match: Annotated[
        str | None, Option("--match", "-k", metavar="TEXT", help="Only titles that contain TEXT.")
    ] = None,
    verbose: Annotated[
        bool | None,
        Option(
            "--verbose/--quiet",
            "-v/-q",
            help=f"Show or hide passing scenarios. Up to {MAX_VERBOSE_SCENARIOS} are shown.",
        ),
    ] = None,
    reader: options.ReaderName = None,
    model: options.ModelName = None,
    form: options.FormFile = None,
    chart_names: options.Charts = None,
    db: options.Db = None,
    lang: options.Lang = None,
    json: options.Json = False,
) -> None:
    """Run events through a chart, or run scenario files, on a simulated clock.

    \b
      phaseline simulate task started result_produced
      phaseline simulate session message_added tokens=900 +7d archived
      phaseline simulate task_group started@task/main.quotes
      phaseline simulate task          (prompts for events)
      phaseline simulate scenarios/ --coverage

    A payload follows its event, as key=value pairs or a {mapping}. +7d moves the clock. With --db,
    each run has a namespace of its own, so nothing else in the database is touched.
    """
    if diagram:
        resolve_format(diagram)
    user_charts = load_user_charts(chart_names, form)
    guards = _parse_guard_options(guard or ())
    settings: dict[str, Any] = {"db": db or None, "lang": lang, "guards": guards}
    output = _OutputOptions(lang, json, verbose, diagram, RuleCoverage() if coverage else None)

    if scenarios := _load_scenario_arguments(arguments, user_charts):
        if data is not None:
            raise BadInput("--data goes with a CHART. In a scenario, write `data:`.")
        scenarios = select_scenarios(scenarios, match, only_one=diagram is not None)
        charts = {chart for item in scenarios for chart in (item.chart, *item.charts) if chart}
        validate_guard_names(guards, list_unbound_guards(charts))
        settings |= build_reader_arguments(reader, model)
        run_all = _evaluate_reader if evaluate else _run_scenarios
        raise typer.Exit(0 if run_all(scenarios, settings, output) else 1)
    if evaluate:
        raise BadInput("--evaluate takes scenario files, whose steps have `say` and `means`.")

    name, *event_arguments = arguments
    chart = index_charts(user_charts).get(name) or load_chart(name, form)
    chart = chart.machine_chart or chart
    validate_guard_names(guards, list_unbound_guards([chart, *user_charts]))
    creation_data = None if data is None else parse_payload(data, chart, None)
    if is_conversation(chart):
        settings |= build_reader_arguments(reader, model)
    if is_stdin_terminal() and not json:
        settings["guard_prompt"] = _prompt_for_guard
    with Simulation(chart, creation_data, charts=user_charts, **settings) as simulation:
        events = group_arguments(event_arguments)
        if events or json:
            succeeded = _apply_events(simulation, events, output)
        else:
            sources = ChartSources(name, chart_names or (), form)
            succeeded = _report_step(simulation, simulation.history[0], output) and run_event_repl(
                simulation, sources, lang or "en"
            )
        _print_event_summary(simulation, succeeded, output)
        if diagram:
            draw_run(simulation, lang=lang).save(diagram)
    raise typer.Exit(0 if succeeded else 1)


def _load_scenario_arguments(
    arguments: Sequence[str], user_charts: list[Chart[Any]]
) -> list[Scenario]:
    """Return the scenarios in the paths `arguments`, or none if the first argument is a chart."""
    first = arguments[0]
    if first in BUILT_IN or first in index_charts(user_charts) or first.endswith(".py"):
        return []
    has_directory = first.endswith("/") or ("/" in first and ":" not in first)
    if not (is_document_path(first) or has_directory or Path(first).exists()):
        return []
    try:
        return load_scenarios(*arguments, charts=user_charts)
    except ChartFileError as error:
        if error.path != Path(first):
            raise
        return []


def _parse_guard_options(values: Sequence[str]) -> dict[str, bool]:
    results = {}
    for value in values:
        name, _, result = value.partition("=")
        if result.lower() not in ("true", "false"):
            raise BadInput(f"--guard {value}: write {name}=true or {name}=false.")
        results[name] = result.lower() == "true"
    return results


def _prompt_for_guard(name: str) -> bool:
    return typer.confirm(f"Does {escape_text(name)} hold?", default=None)


def _run_scenarios(
    scenarios: Sequence[Scenario], settings: dict[str, Any], output: _OutputOptions
) -> bool:
    """Run and report `scenarios`, and return whether all passed."""
    verbose = len(scenarios) <= MAX_VERBOSE_SCENARIOS if output.verbose is None else output.verbose
    report = ScenarioReport(output.lang or "en", verbose, output.json)
    _add_runs(report, scenarios, settings, output)
    report.print_summary(output.coverage)
    return not report.failures


def _evaluate_reader(
    scenarios: Sequence[Scenario], settings: dict[str, Any], output: _OutputOptions
) -> bool:
    """Print the reader's scores. Return False if a scenario failed or the reader raised."""
    evaluation, report = ReaderEvaluation(), ScenarioReport(output.lang or "en", False, output.json)
    _add_runs(report, scenarios, settings | {"before_step": evaluation.score_step}, output)
    if not (evaluation.turn_count or report.failures):
        raise BadInput("--evaluate found no step that has both `say` and `means`.")
    if output.json:
        print_json(serialize_evaluation(evaluation) | {"failed": len(report.failures)})
    else:
        if report.failures or output.coverage:
            report.print_summary(output.coverage)
        print_evaluation(evaluation, output.verbose)
    return not (report.failures or evaluation.exceptions)


def _add_runs(
    report: ScenarioReport,
    scenarios: Sequence[Scenario],
    settings: dict[str, Any],
    output: _OutputOptions,
) -> None:
    def finish_run(run: ScenarioRun) -> None:
        if output.coverage:
            output.coverage.add_simulation(run.simulation)
        if output.diagram:
            title = run.scenario.header.title
            draw_run(run.simulation, lang=output.lang, title=title, failures=run.failures).save(
                output.diagram
            )

    # SQLite checkpoints its log whenever the last connection closes, so one is kept open.
    with Store(settings["db"]), _track_progress(report, len(scenarios)) as report_run:
        for scenario in scenarios:
            report_run(run_scenario(scenario, on_finish=finish_run, **settings))


@contextmanager
def _track_progress(report: ScenarioReport, total: int) -> Iterator[Callable[[ScenarioRun], None]]:
    """Yield the function that reports a run. On a terminal, a long run has a progress bar."""
    console = create_console(stderr=True)
    if total <= MAX_VERBOSE_SCENARIOS or not console.is_terminal:
        yield report.add_run
        return
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=total)

        def report_run(run: ScenarioRun) -> None:
            if report.shows_steps(run):
                progress.stop()  # Otherwise the bar stays in the middle of the transcript.
            report.add_run(run)
            progress.advance(task)
            progress.start()

        yield report_run


def _report_step(simulation: Simulation, step_result: StepResult, output: _OutputOptions) -> bool:
    """Print `step_result` unless the output is JSON, and return whether it was applied."""
    if not output.json:
        print_blocks(*format_step(step_result, simulation.store.charts, output.lang or "en"))
    return not find_mismatches(simulation, step_result)


def _apply_events(simulation: Simulation, events: Sequence[str], output: _OutputOptions) -> bool:
    """Apply `events`, or else the lines of a pipe. Return whether none was rejected."""
    if not events and sys.stdin and not is_stdin_terminal():
        events = [line for line in sys.stdin if line.strip()]
    steps = [parse_step(event, simulation) for event in events]
    creation_result = simulation.history[0]
    if not _report_step(simulation, creation_result, output):
        return False
    outcomes = [_report_step(simulation, simulation.apply_step(step), output) for step in steps]
    if not output.json:
        for target in list_state_targets(simulation, creation_result):
            print_line(f"{target.ref} is ", (str(target.state), "bold"))
    return all(outcomes)


def _print_event_summary(simulation: Simulation, succeeded: bool, output: _OutputOptions) -> None:
    if output.coverage:
        output.coverage.add_simulation(simulation)
    if not output.json:
        if output.coverage:
            print_blocks(*format_coverage(output.coverage))
        return
    result: dict[str, Any] = {"ref": simulation.ref, "accepted": succeeded}
    if not find_mismatches(simulation, simulation.history[0]):
        snapshot = simulation.target_object.snapshot
        result |= {"state": snapshot.state.names, "data": serialize_data(snapshot.data)}
    result["steps"] = list(map(serialize_step, simulation.history))
    if output.coverage:
        result["coverage"] = output.coverage.build_report()
    print_json(result)
