"""Runs a whole check, or replays one path through a world."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from math import inf
from typing import Any, NamedTuple

from ..builtin import BUILT_IN
from ..engine import BadInput, Chart, Event, format_suggestion, to_tuple
from ..scenarios.steps import Step
from ..worlds import World
from .instrumentation import InstrumentedCharts
from .liveness import check_liveness
from .report import Coverage, Finding, Report
from .search import STATES_AFTER_ERROR, Search
from .static_analysis import StaticAnalysis
from .static_findings import find_idle_rules, find_static_defects
from .step_generator import build_step

LIMIT = 20_000  # states in one world
DEFAULT_WORLD = World("every event")
PARALLEL_STEP_THRESHOLD = 1_000  # steps after which further worlds are worth a parallel map


class _WorldResult(NamedTuple):
    """What a report needs of one world's exploration. It can be pickled."""

    coverage: Coverage
    findings: list[Finding]
    gaps: list[str]
    fired_rules: set[tuple[str, str]]
    has_error: bool


type ParallelMap = Callable[[Callable[[int], Any], Sequence[int]], Generator[Any]]


def check(
    chart: Chart[Any] | str,
    *,
    worlds: Sequence[World] | None = None,
    charts: Iterable[Chart[Any]] = (),
    limit: int = LIMIT,
    parallel_map: ParallelMap | None = None,
) -> Report:
    """Check a chart and its parts by static analysis, and by exploring its worlds.

    Args:
        chart: A chart, or the name of a built-in one.
        worlds: The worlds to explore instead of those that the chart declares.
        charts: Other charts that `chart` reaches. They add to the built-in ones, or replace them.
        limit: The maximum number of states in one world. Exceeding it is inconclusive.
        parallel_map: An ordered `map` that may use other processes, for the worlds of a large
            check. It does not change the report.

    Returns:
        The report, which is true only for a conclusive pass.

    Raises:
        BadInput: There is no such built-in chart, a world is invalid, or its function raised.
    """
    chart = resolve_chart(chart)
    explored_worlds = _resolve_worlds(chart, worlds)
    report = Report(chart.name, limit)
    analyses = [StaticAnalysis(part, limit) for part in (chart, *chart.parts)]
    ordered_events = {event for world in explored_worlds for event in world.ordered}
    for analysis in analyses:
        report.table_builders.append(analysis.build_table)
        if analysis.is_complete:
            report.findings += find_static_defects(analysis, ordered_events)
        else:
            name = analysis.chart.name
            report.gaps.append(f"the decision table of {name} is too large. Raise the limit.")

    instrumented_charts = InstrumentedCharts([*charts, chart])

    def explore_world(index: int, state_limit: int) -> _WorldResult:
        search = Search(chart, explored_worlds[index], instrumented_charts)
        _run_search(search, analyses, state_limit)
        if search.coverage.states > limit and not search.coverage.complete:
            search.add_gap(_describe_exceeded_limit(search, limit))
        findings, gaps = list(search.findings.values()), list(search.gaps)
        return _WorldResult(search.coverage, findings, gaps, search.fired_rules, search.has_error)

    fired_rules: set[tuple[str, str]] = set()
    findings: dict[tuple[str, str], Finding] = {}
    has_error = False
    for result in _explore_worlds(explore_world, len(explored_worlds), limit, parallel_map):
        for finding in result.findings:
            previous = findings.get(finding.key, finding)
            findings[finding.key] = min(previous, finding, key=_get_finding_rank)
        report.gaps += [gap for gap in result.gaps if gap not in report.gaps]
        report.worlds.append(result.coverage)
        fired_rules |= result.fired_rules
        has_error |= result.has_error

    static_keys = {finding.key for finding in report.findings}
    report.findings += [finding for key, finding in findings.items() if key not in static_keys]
    if worlds is None and not report.gaps and not has_error:
        optional_rules = {rule for world in explored_worlds for rule in world.spare}
        for analysis in analyses:
            report.findings += find_idle_rules(analysis, fired_rules, optional_rules)
    report.findings.sort(key=lambda finding: finding.severity)
    return report


def follow(
    chart: Chart[Any],
    world: str,
    steps: Iterable[Step | Mapping[str, Any]],
    *,
    charts: Iterable[Chart[Any]] = (),
) -> list[Finding]:
    """Replay one path through a world of `chart`.

    Args:
        world: The world's name.
        steps: The steps after the creation of the first object, the world's setup included.
        charts: Other charts that `chart` reaches.

    Returns:
        The findings on the path, or else the `stuck` findings of its last state.

    Raises:
        BadInput: There is no such world, or a step cannot be executed.
    """
    chart = chart.machine_chart or chart
    worlds = {other.name: other for other in (DEFAULT_WORLD, *_resolve_worlds(chart, None))}
    if world not in worlds:
        raise BadInput(f"{chart.name} has no world {world!r}. {format_suggestion(world, worlds)}")
    search = Search(chart, worlds[world], InstrumentedCharts([*charts, chart]))
    path = [step if isinstance(step, Step) else build_step(**step) for step in steps]
    last_node = search.run_setup([search.generator.list_setup_steps()[0], *path])
    has_requirements = search.world.goals or search.world.inputs is None
    if search.findings or last_node is None or not has_requirements:
        return list(search.findings.values())
    search.explore_from(last_node, LIMIT)
    check_liveness(search, [StaticAnalysis(part, LIMIT) for part in (chart, *chart.parts)])
    return [
        finding
        for finding in search.findings.values()
        if finding.code == "stuck" and _count_steps(finding) <= len(path)
    ]


def resolve_chart(chart: Chart[Any] | str) -> Chart[Any]:
    """Return the chart to check for `chart`: a built-in part is checked with its parent chart.

    For the chart of an attached model, it is the chart of the model's machine.

    Raises:
        BadInput: `chart` is a name, and there is no such built-in chart.
    """
    if isinstance(chart, str):
        if chart not in BUILT_IN:
            suggestion = format_suggestion(chart, BUILT_IN)
            raise BadInput(f"there is no built-in chart {chart!r}. {suggestion}")
        chart = BUILT_IN[chart]
    chart = chart.machine_chart or chart
    if not chart.worlds and BUILT_IN.get(chart.name) is chart:
        return next((parent for parent in BUILT_IN.values() if chart in parent.parts), chart)
    return chart


def _resolve_worlds(chart: Chart[Any], override: Sequence[World] | None) -> Sequence[World]:
    source = override or chart.worlds
    worlds = to_tuple(source(chart) if callable(source) else source)
    for world in worlds:
        if not isinstance(world, World):
            raise BadInput(f"`worlds` of {chart.name} holds a {type(world).__name__}, not a World.")
    for name, count in Counter(world.name for world in worlds).items():
        if count > 1:
            raise BadInput(f"{count} worlds of {chart.name} are named {name!r}.")
    return worlds or [DEFAULT_WORLD]


def _explore_worlds(
    explore_world: Callable[[int, int], _WorldResult],
    world_count: int,
    limit: int,
    parallel_map: ParallelMap | None,
) -> list[_WorldResult]:
    """Return each world's result, in order. The worlds after an error get a low state limit."""
    results: list[_WorldResult] = []
    while (next_index := len(results)) < world_count:
        step_count = sum(result.coverage.steps for result in results)
        if any(result.has_error for result in results):
            results.append(explore_world(next_index, min(limit, STATES_AFTER_ERROR)))
        elif parallel_map is None or step_count < PARALLEL_STEP_THRESHOLD:
            results.append(explore_world(next_index, limit))
        else:
            indexes = range(next_index, world_count)
            with closing(parallel_map(lambda index: explore_world(index, limit), indexes)) as batch:
                for result in batch:
                    results.append(result)
                    if result.has_error:
                        break
    return results


def _run_search(search: Search, analyses: Sequence[StaticAnalysis], limit: int) -> None:
    start = search.run_setup(search.generator.list_setup_steps())
    if start is None:
        return
    for entry in search.setup_rejections:
        search.add_gap(
            f"the setup of the world {search.world.name!r} fails: {entry.ref} rejected "
            f"{entry.event} ({entry.code}): {entry.reason}"
        )
    search.explore_from(start, limit)
    check_liveness(search, analyses)
    if search.coverage.complete and not search.has_error:
        for gap in _find_unused_names(search):
            search.add_gap(gap)


def _find_unused_names(search: Search) -> Iterator[str]:
    """Describe each name in the world that matched nothing, so that a typo is not a pass."""
    world, parts = search.world, (search.chart, *search.chart.parts)
    targets = search.generator.input_targets
    for item in world.inputs or ():
        ref = item.ref if isinstance(item, Event) else item
        if isinstance(ref, str) and ref not in targets:
            suggestion = format_suggestion(ref, sorted(targets))
            yield f"the world {world.name!r} has inputs for {ref}, which never exists. {suggestion}"
    effect_names = search.executor.emitted_effects.union(*(part.effects for part in parts))
    for name in world.late or ():
        if name not in effect_names:
            yield (
                f"the world {world.name!r} has the late effect {name}, which is never emitted. "
                f"{format_suggestion(name, sorted(effect_names))}"
            )
    timer_events = {
        timer.event
        for chart in (*parts, *search.list_reached_charts())
        for node in chart.root.walk()
        for timer in node.state.timers
    }
    for event in world.timers or ():
        if event not in timer_events:
            yield (
                f"the world {world.name!r} lists the timer {event}, which no state has. "
                f"{format_suggestion(event, sorted(timer_events))}"
            )


def _count_steps(finding: Finding) -> float:
    return len(finding.scenario["steps"]) if finding.scenario else inf


def _get_finding_rank(finding: Finding) -> tuple[str, float]:
    """Sort an error before a warning, and then a shorter path before a longer one."""
    return finding.severity, _count_steps(finding)


def _describe_exceeded_limit(search: Search, limit: int) -> str:
    growing_fields = search.key_builder.find_growing_fields()
    cause = f" What keeps changing: {', '.join(growing_fields)}." if growing_fields else ""
    return (
        f"the world {search.world.name!r} has more than {limit:,} states.{cause} Declare a "
        "World with `ignore`, `within` or `depth`, or raise the limit."
    )
