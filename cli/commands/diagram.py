"""`phaseline diagram`: a chart, assistant, stored object or scenario, as a picture or a player."""

import re
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from phaseline.diagrams import (
    Diagram,
    dependencies,
    draw,
    draw_assistant,
    draw_object,
    matrix,
    object_map,
    resolve_format,
)
from phaseline.diagrams.builders.chart_lookup import get_chart_name, include_parts
from phaseline.diagrams.model.scene import Direction, to_printable_line
from phaseline.diagrams.stored_object import load_with_parts
from phaseline.machines import BUILT_IN, BadInput, Chart
from phaseline.machines.documents import load_documents
lazy from phaseline.machines.conversation import Assistant, Form
lazy from phaseline.persistence import Store
lazy from phaseline.persistence.simulation.runner import ScenarioRun, run_scenario

from .. import options
from ..loading import (
    is_document_path,
    is_form_mapping,
    load_chart,
    load_form_chart,
    load_user_charts,
)
from ..streams import get_stdout
lazy from ..console import print_blocks
lazy from ..output.run_diagram import draw_run
lazy from ..output.scenario_report import format_failure
lazy from ..scenario_files import ChartFileError, load_scenarios, select_scenarios

View = Literal["statechart", "assistant", "counts", "matrix", "map", "dependencies", "table"]

_TERMINAL_FORMATS = ("dot", "mmd", "md", "xstate")  # Any other format goes to a file instead.
_STANDARD_OUTPUT = Path("-")
_DEFAULT_OUTPUT_DIRECTORY = Path("phaseline-diagrams")


@dataclass(frozen=True)
class _Subject:
    """What the command's argument names: a chart, and any object of it, scenario or form file."""

    chart: Chart[Any]
    ref: str | None = None
    run: ScenarioRun | None = None
    is_form_file: bool = False


def run_diagram(
    context: typer.Context,
    name: Annotated[
        str | None, Argument(metavar="CHART | ASSISTANT | REF | SCENARIO", show_default=False)
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="With --all, a directory.")
    ] = None,
    format: Annotated[
        str | None,
        Option(
            "--format", "-f", metavar="FORMAT", help="svg, png, pdf, dot, mmd, md, html or xstate."
        ),
    ] = None,
    view: Annotated[
        View | None, Option(help="What to show. By default a statechart, or a file's assistant.")
    ] = None,
    trace: Annotated[
        bool, Option("--trace", help="Number REF's path, and mark its rejections.")
    ] = False,
    depth: Annotated[
        int | None, Option(metavar="N", help="Expand only N levels of nested states.")
    ] = None,
    focus: Annotated[
        str | None, Option(metavar="STATE", help="Only this state, and the rules that touch it.")
    ] = None,
    direction: Annotated[
        Direction | None, Option(help="How arrows run. By default, whichever fits a page.")
    ] = None,
    regions: Annotated[
        str | None, Option(metavar="ROWS,COLUMNS", help="The two regions of a matrix.")
    ] = None,
    parts: Annotated[bool, Option(help="Draw the charts that belong with this one.")] = True,
    draws_all: Annotated[
        bool, Option("--all", help="Draw every built-in chart, and any --chart.")
    ] = False,
    match: Annotated[
        str | None, Option("--match", "-k", metavar="TEXT", help="Pick a scenario by its title.")
    ] = None,
    lang: options.Lang = None,
    *,
    store_options: options.StoreOptions,
) -> None:
    """Draw a chart, an assistant, or the path of a stored object or a scenario.

    \b
      phaseline diagram conversation -o conversation.svg
      phaseline diagram assistant.yaml -o assistant.svg
      phaseline diagram requirement --view matrix -o matrix.png
      phaseline diagram conversation/wx-42 --db agent.db --trace -o path.svg
      phaseline diagram conversation --db agent.db --view counts -o stuck.svg
      phaseline diagram scenario.yaml -o run.html
      phaseline diagram --all -o pictures/

    Without -o it goes to standard output. On a terminal, a picture goes to a new file instead.
    """
    has_statechart_options = depth is not None or bool(focus or direction)
    _validate_view_options(view or "statechart", has_statechart_options, trace, regions)
    if draws_all and (name or focus or view not in (None, "statechart", "table")):
        raise BadInput("--all draws every statechart or table, so it takes no CHART or other view.")
    format = _select_format(None if draws_all else output, format, view)
    draw_options: dict[str, Any] = {
        "lang": lang,
        "depth": depth,
        "focus": focus,
        "direction": direction,
        "parts": parts,
    }

    chart_names, explicit_form = store_options.chart, store_options.form
    if _is_from_environment(context, "form"):
        explicit_form = None
    if _is_ref(name) or view == "counts":
        form = store_options.form
    else:  # The environment describes a database, and none is read.
        form = explicit_form
        chart_names = None if _is_from_environment(context, "chart") else chart_names
    user_charts = {
        chart.name: chart for chart in include_parts(load_user_charts(chart_names, form))
    }
    all_charts = list({**BUILT_IN, **user_charts}.values()) if name is None else []

    if draws_all:
        extension = "json" if format == "xstate" else format
        for chart in all_charts:
            path = (
                output or _DEFAULT_OUTPUT_DIRECTORY
            ) / f"{_to_file_stem(chart.name)}.{extension}"
            _write_diagram(draw(chart, **draw_options), path, format, chart.name)
        return
    if name is None:
        if view != "map":
            raise BadInput("name a chart, such as conversation, or a stored object, or pass --all.")
        _write_diagram(_draw_map(all_charts, lang), output, format, "objects")
        return

    subject = _load_subject(name, user_charts, explicit_form, match, lang)
    if view is None:
        shows_rules = has_statechart_options or format in ("md", "xstate")
        view = "assistant" if subject.is_form_file and not shows_rules else "statechart"
    if not subject.ref and (trace or view == "dependencies"):
        option = "--trace" if trace else "--view dependencies"
        example = subject.chart.name if trace else "task_group"
        raise BadInput(f"{option} needs a stored object, such as {example}/ID with --db.")
    with ExitStack() as stack:
        chart, store = subject.chart, subject.run.simulation.store if subject.run else None
        if not store and (subject.ref or view == "counts"):
            store = stack.enter_context(store_options.open_store())
            # The store has loaded its own copy of a user's chart. Any other chart is added to it.
            chart = store.charts[chart.name if chart.name in user_charts else chart]
        if view == "assistant":
            diagram = draw_assistant(_get_assistant(chart), lang=lang)
        elif view == "map":
            diagram = _draw_map(include_parts([chart, *user_charts.values()]), lang)
        elif view == "matrix":
            region_names = [item.strip() for item in regions.split(",")] if regions else []
            snapshots = load_with_parts(store.get(subject.ref)) if store and subject.ref else []
            diagram = matrix(chart, *region_names, lang=lang, state=snapshots)
        elif store:
            includes_trail = trace or format == "html"
            diagram = _draw_from_store(store, chart, subject, view, includes_trail, draw_options)
        else:
            diagram = draw(chart, **draw_options)
        _write_diagram(diagram, output, format, subject.ref or chart.name)
    if subject.run and not subject.run.passed:
        for failure in subject.run.failures:
            print_blocks(*format_failure(failure), stderr=True)
        raise typer.Exit(1)


def _validate_view_options(
    view: View, has_statechart_options: bool, trace: bool, regions: str | None
) -> None:
    if has_statechart_options and view not in ("statechart", "counts"):
        raise BadInput(f"--depth, --focus and --direction go with a statechart, not the {view}.")
    if trace and view != "statechart":
        raise BadInput(f"--trace goes with a statechart, not with the {view}.")
    if regions and view != "matrix":
        raise BadInput("--regions goes with --view matrix.")


def _select_format(output: Path | None, format: str | None, view: View | None) -> str:
    """Return `format`, else the format of the `output` file, else the default for `view`."""
    if output is None or output == _STANDARD_OUTPUT:
        format = format or ("md" if view == "table" else "svg")
    elif output.is_dir():
        raise BadInput(f"{output} is a directory. Name a file, such as {output / 'chart.svg'}.")
    format = resolve_format(output, format)
    if view == "table" and format != "md":
        raise BadInput(f"the table is Markdown, not {format}. Give it a file that ends in .md.")
    return format


def _is_from_environment(context: typer.Context, option_name: str) -> bool:
    source = context.get_parameter_source(option_name)
    return source is not None and source.name == "ENVIRONMENT"


def _is_ref(name: str | None) -> bool:
    """Return whether `name` has the form `chart/id` and is not the path of a file."""
    return name is not None and "/" in name and not Path(name.partition(":")[0]).is_file()


def _load_subject(
    name: str,
    user_charts: dict[str, Chart[Any]],
    form: Path | None,
    match: str | None,
    lang: str | None,
) -> _Subject:
    if is_document_path(name) and Path(name).is_file():
        return _load_file_subject(name, list(user_charts.values()), match, lang)
    chart_name, ref = name, None
    is_python_file = ".py:" in name or name.endswith(".py")
    if "/" in name and not is_python_file:
        prefix = get_chart_name(name)
        if prefix in user_charts or prefix in BUILT_IN:
            chart_name, ref = prefix, name
        elif not is_document_path(name):
            raise BadInput(f"there is no chart {prefix!r}. Name a chart of your own with --chart.")
    return _Subject(user_charts.get(chart_name) or load_chart(chart_name, form), ref)


def _load_file_subject(
    name: str, user_charts: Sequence[Chart[Any]], match: str | None, lang: str | None
) -> _Subject:
    """Load a chart or assistant file, or run the scenario in `name` that `match` selects."""
    if any(is_form_mapping(document.value) for document in load_documents(name)):
        return _Subject(load_form_chart(Path(name)), is_form_file=True)
    try:
        scenarios = load_scenarios(name, charts=user_charts)
    except ChartFileError:
        return _Subject(load_chart(name))
    [scenario] = select_scenarios(scenarios, match, only_one=True)
    run = run_scenario(scenario, lang=lang)
    store = run.simulation.store
    ref = run.simulation.ref or next((entry.ref for entry in store.log(limit=1)), None)
    if ref is None:
        raise BadInput(f"nothing happens in {name}, so there is nothing to draw.")
    return _Subject(store.charts[get_chart_name(ref)], ref, run)


def _get_assistant(chart: Chart[Any]) -> Assistant:
    if not isinstance(chart.settings, Assistant | Form):
        raise BadInput(f"--view assistant needs an assistant or form file, not {chart.name}.")
    return Assistant.from_form(chart.settings)


def _draw_from_store(
    store: Store,
    chart: Chart[Any],
    subject: _Subject,
    view: View,
    includes_trail: bool,
    draw_options: dict[str, Any],
) -> Diagram:
    if view == "counts" or subject.ref is None:
        counts = {member.name: store.counts(member) for member in include_parts([chart])}
        return draw(chart, counts=counts, **draw_options)
    handle = store.get(subject.ref)
    if view == "dependencies":
        tasks = [task.snapshot for task in store.find("task", group=handle.id)]
        return dependencies(handle.snapshot, tasks, lang=draw_options["lang"])
    if run := subject.run:
        title = run.scenario.header.title
        return draw_run(run.simulation, title=title, failures=run.failures, **draw_options)
    return draw_object(handle, trace=includes_trail, **draw_options)


def _draw_map(charts: Sequence[Chart[Any]], lang: str | None) -> Diagram:
    """Return the object map of `charts`, and warn about a user's chart that has no relation."""
    linked_names: set[str] = set()
    for chart in charts:
        if target_names := (*chart.creates, *chart.sends_to, *chart.refers_to):
            linked_names.update([chart.name, *target_names])
    isolated_names = [
        chart.name
        for chart in charts
        if chart.name not in linked_names and chart is not BUILT_IN.get(chart.name)
    ]
    if isolated_names:
        warnings.warn(
            f"no arrow touches {', '.join(isolated_names)}. The map shows what charts declare with "
            "`creates`, `sends_to` and `refers_to`.",
            stacklevel=1,
        )
    return object_map(charts, lang=lang)


def _to_file_stem(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[:60] or "chart"


def _find_unused_path(stem: str, format: str) -> Path:
    suffixes = ("" if number == 1 else f"-{number}" for number in count(1))
    paths = (Path(f"{stem}{suffix}.{format}") for suffix in suffixes)
    return next(path for path in paths if not path.exists())


def _write_diagram(diagram: Diagram, output: Path | None, format: str, name: str) -> None:
    stdout = get_stdout()
    if output is None and stdout.isatty() and format not in _TERMINAL_FORMATS:
        output = _find_unused_path(_to_file_stem(name), format)
    if output is None or output == _STANDARD_OUTPUT:
        stdout.buffer.write(diagram.render(format))
    else:  # Importing `console` takes longer than drawing a chart.
        print(f"wrote {to_printable_line(diagram.save(output, format))}", file=stdout)
