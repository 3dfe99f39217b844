"""`draw`: the statechart of a chart and its parts, with an optional overlay of a run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from phaseline.machines import BadInput, Chart, Effect, Entry

from .builders.chart_lookup import find_state, include_parts
from .builders.overlay import ObjectState, build_overlays, mark_active_states
from .builders.statechart import StatechartOptions, build_statechart
from .diagram import Diagram
from .model.scene import Direction, stack_scenes
from .player.recording import Recording, StepAnnotation, StepFailure
lazy from .player.page import render_player
lazy from .renderers.markdown import render_markdown
lazy from .renderers.xstate import render_xstate


def draw(
    chart: Chart[Any],
    *,
    lang: str | None = "en",
    depth: int | None = None,
    focus: str | None = None,
    direction: Direction | None = None,
    parts: bool = True,
    others: Iterable[Chart[Any]] = (),
    state: ObjectState | Sequence[ObjectState] = (),
    trail: Iterable[Entry] = (),
    effects: Iterable[Effect] = (),
    ref: str | None = None,
    counts: Mapping[str, Any] | None = None,
    title: str | None = None,
    related: Iterable[Chart[Any]] = (),
    annotations: Mapping[str, StepAnnotation] | None = None,
    failures: Iterable[StepFailure] = (),
) -> Diagram:
    """Return the statechart of `chart`, with its parts and any `others` below it.

    Args:
        lang: The language of labels.
        depth: The number of state levels to expand, counted from `focus` if there is one.
        focus: A state or region to show alone, with the rules that touch it.
        direction: `across` or `down`. By default a chart runs down if it is too wide for a page.
        parts: Whether to draw the chart's parts.
        state: The active states: a `Configuration` or `Snapshot`, or a list of them.
        trail: Entries, oldest first. Each chart shows the path of its most recent object.
        effects: The effects of `trail`, whose data the player shows.
        ref: The object to follow instead of the most recent one.
        counts: The result of `store.counts(chart)`, or several of those by chart name.
        title: A heading above the charts, and the title of the player.
        related: The charts of further objects in `trail`, which only the player draws.
        annotations: The player's headings and captions, by the id of a step's first entry.
        failures: The unmet expectations of a scenario, which the player shows at its last step.

    Raises:
        BadInput: If an argument has the wrong type or is out of range.
        NotFound: If no chart has the state `focus`.
    """
    if not isinstance(chart, Chart):
        raise BadInput(f"chart must be a Chart, got {chart!r}. A built-in one is BUILT_IN[name].")
    if depth is not None and depth < 1:
        raise BadInput(f"depth must be 1 or more, got {depth}.")
    if direction not in (None, "across", "down"):
        raise BadInput(f"direction must be across or down, got {direction!r}.")
    language, entries = lang or "en", list(trail)
    named_charts = [named.machine_chart or named for named in (chart, *others)]
    charts = include_parts(named_charts) if parts else named_charts
    focus_node = None
    if focus is not None:
        focus_chart, focus_node = find_state(charts, focus)
        charts = [focus_chart]
    options = StatechartOptions(language, depth, focus_node)

    overlays = build_overlays(charts, entries, ref)
    mark_active_states(overlays, state)
    if counts is not None:
        is_nested = any(isinstance(value, Mapping) for value in counts.values())
        counts_by_chart = counts if is_nested else {chart.name: counts}
        for drawn_chart, overlay in overlays.items():
            overlay.counts = counts_by_chart.get(drawn_chart.name)
    scenes = [build_statechart(key, overlay, options) for key, overlay in overlays.items()]

    text_renderers: dict[str, Callable[[], str]] = {
        "md": lambda: render_markdown(charts, language),
        "xstate": lambda: render_xstate(charts[0]),
    }
    if entries:
        recording = Recording(
            title=title or overlays[charts[0]].ref or chart.name,
            charts=include_parts([*named_charts, *related]),
            trail=entries,
            effects=list(effects),
            subject_ref=ref,
            annotations=annotations or {},
            failures=list(failures),
        )
        player_charts = recording.charts if parts and not focus else charts
        text_renderers["html"] = lambda: render_player(recording, player_charts, options, direction)
    return Diagram(stack_scenes(scenes, title, direction), text_renderers)
