"""`phaseline check`: checks charts, and prints or saves a scenario for each finding."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from rich.live import Live
from typer import Argument, Exit, Option

from phaseline.machines import BUILT_IN, BadInput, Chart, checker
from phaseline.machines.checker import LIMIT, Finding, Report
from phaseline.machines.scenarios.payloads import index_charts
from phaseline.machines.scenarios.yaml_writer import format_scenario

from ..console import build_text, create_console, format_count, print_json, print_line
from ..loading import is_form_file, load_chart, load_user_charts, make_relative
from ..options import Charts, FormFile, Json
from ..output.check_report import print_report, print_tables
lazy from ..process_pool import map_in_processes

MAX_FILE_STEM_LENGTH = 80


def run_check(
    names: Annotated[
        list[str] | None,
        Argument(metavar="[CHART]...", help="Charts, or a form. By default, the built-in ones."),
    ] = None,
    form: FormFile = None,
    charts: Charts = None,
    table: Annotated[bool, Option("--table", help="Print the decision table too.")] = False,
    limit: Annotated[int, Option(min=1, help="The most states to explore in one world.")] = LIMIT,
    strict: Annotated[bool, Option("--strict", help="Fail on warnings too.")] = False,
    output_directory: Annotated[
        Path | None,
        Option(
            "--save",
            metavar="DIRECTORY",
            file_okay=False,
            help="Write each finding's scenario there.",
        ),
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, help="The most processes to use. By default, one per CPU.")
    ] = None,
    json: Json = False,
) -> None:
    """Explore charts exhaustively: every event, example payload, timer and receipt order.

    Exits with 0 only if every chart passes. A check that reaches its limit is inconclusive.
    """
    names, form = _extract_form(names or [], form)
    chart_options = charts or []
    user_charts = load_user_charts(chart_options, form)
    user_sources = ["conversation", *chart_options] if form else chart_options
    sources = _select_charts(names, dict(zip(user_charts, user_sources, strict=True)))
    form_chart = user_charts[0] if form else None
    if form_chart and form_chart not in sources:
        raise BadInput("a form goes with the conversation chart, which is not being checked.")

    parallel_map = partial(map_in_processes, process_count=jobs or os.process_cpu_count() or 1)
    reports, outcomes = [], []
    for chart, source in sources.items():
        with _show_status(f"Checking {chart.name}…"):
            report = checker.check(
                chart, charts=user_charts, limit=limit, parallel_map=parallel_map
            )
        header: dict[str, Any] = {"chart": source}
        if chart is form_chart:
            header["form"] = str(form)
        if other_sources := [other for other in chart_options if other != source]:
            header["charts"] = other_sources
        report.findings = [_add_scenario_header(finding, header) for finding in report.findings]
        reports.append(report)
        outcomes.append("failed" if strict and report.warnings else report.outcome)
        if not json:
            print_report(report, outcomes[-1])
            if table:
                print_tables(report)

    saved_paths = list(_save_scenarios(reports, output_directory)) if output_directory else []
    has_passed = set(outcomes) == {"passed"}
    if json:
        print_json({"passed": has_passed, "charts": [report.as_json(table) for report in reports]})
    else:
        for path in saved_paths:
            print_line(f"Wrote {path}")
        counts = [f"{outcomes.count(name)} {name}" for name in ("passed", "failed", "inconclusive")]
        warning_count = sum(len(report.warnings) for report in reports)
        print_line(f"{', '.join(counts)}; {format_count(warning_count, 'warning')}", style="bold")
    raise Exit(0 if has_passed else 1)


def _show_status(text: str) -> Live:
    """Return a transient status line. It has no refresh thread, because the check may fork."""
    console = create_console(stderr=True)
    return Live(build_text(text), console=console, auto_refresh=False, transient=True)


def _extract_form(names: list[str], form: Path | None) -> tuple[list[str], Path | None]:
    """Return `names` with a form file replaced by `conversation`, and the form to use."""
    form_names = [name for name in names if is_form_file(name)]
    if not form_names:
        return names, form
    if form or len(form_names) > 1:
        raise BadInput("one form is checked at a time.")
    return ["conversation" if name in form_names else name for name in names], Path(form_names[0])


def _select_charts(
    names: Sequence[str], user_sources: Mapping[Chart[Any], str]
) -> dict[Chart[Any], str]:
    """Return the charts to check, each with the command-line name that loads it."""
    user_charts = {name: chart for chart in user_sources for name in index_charts([chart])}
    sources = {}
    for name in names or user_sources.values() or BUILT_IN:
        chart = checker.resolve_chart(user_charts.get(name) or load_chart(name))
        sources[chart] = user_sources.get(chart, chart.name if name in BUILT_IN else name)
    return sources


def _add_scenario_header(finding: Finding, header: Mapping[str, Any]) -> Finding:
    """Return `finding` with `header` in its scenario, directly after the title."""
    if finding.scenario is None:
        return finding
    body = {key: value for key, value in finding.scenario.items() if key not in header}
    return replace(finding, scenario={"title": body["title"], **header, **body})


def _save_scenarios(reports: Sequence[Report], output_directory: Path) -> Iterator[Path]:
    for report in reports:
        for finding in report.findings:
            if finding.scenario:
                stem = re.sub(r"\W+", "-", f"{report.chart} {finding.code}")[:MAX_FILE_STEM_LENGTH]
                text = format_scenario(**_relocate_paths(finding.scenario, output_directory))
                output_directory.mkdir(parents=True, exist_ok=True)
                yield _write_new_file(output_directory, stem, text.encode())


def _relocate_paths(scenario: Mapping[str, Any], directory: Path) -> dict[str, Any]:
    """Return `scenario` with its file paths relative to `directory`, where it will be stored."""
    result = dict(scenario)
    for key in result.keys() & {"chart", "form"}:
        result[key] = make_relative(directory, result[key])
    if "charts" in result:
        result["charts"] = [make_relative(directory, source) for source in result["charts"]]
    return result


def _write_new_file(directory: Path, stem: str, content: bytes) -> Path:
    """Write `content` under the first free number: an existing file may be a user's edited test."""
    number = 1
    while (path := directory / f"{stem}-{number}.yaml").exists():
        if path.read_bytes() == content:
            return path
        number += 1
    path.write_bytes(content)
    return path
