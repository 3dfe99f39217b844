"""Renders the rules of charts as Markdown tables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from phaseline.machines import Chart
from phaseline.machines.engine import Edge, Node, get_function_name

from ..model.notation import (
    build_invoke_rows,
    build_title,
    format_delay,
    format_event,
    format_target_notes,
    get_targets,
    join_row,
)
from ..model.scene import to_printable_line
from ..model.translations import translate_text

_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$!]|(?<![^\W_])_|_(?![^\W_])")


def render_markdown(charts: Sequence[Chart[Any]], lang: str) -> str:
    """Return for each chart a table of its rules, and one of its states with tags or a job."""
    return "\n\n".join("\n".join(_format_chart(chart, lang)) for chart in charts) + "\n"


def _escape_text(text: str) -> str:
    return _MARKUP.sub(lambda match: f"\\{match[0]}", to_printable_line(text))


def _format_name(name: str, label: str | None) -> str:
    [row] = build_title(name, label, "name", inline=True)
    return join_row(row)


def _format_state(node: Node, lang: str) -> str:
    if node.parent is None:
        return translate_text(lang, "any")
    return _format_name(node.id, node.state.labels.get(lang))


def _format_table(
    columns: Sequence[str], rows: Iterable[Sequence[str]], lang: str
) -> Iterator[str]:
    yield f"| {' | '.join(translate_text(lang, column) for column in columns)} |"
    yield f"|{'---|' * len(columns)}"
    for row in rows:
        yield f"| {' | '.join(map(_escape_text, row))} |"


def _format_event(chart: Chart[Any], edge: Edge, lang: str) -> str:
    """Return the rule's event, with the delay of each timer that can send it in that state."""
    delays = [
        f" ({format_delay(timer, lang)})"
        for node in chart.states
        for timer in node.state.timers
        if timer.event == edge.event
        if node in edge.source.path_from_root or edge.source in (chart.root, *node.path_from_root)
    ]
    return format_event(edge, lang) + "".join(dict.fromkeys(delays))


def _format_target(edge: Edge, lang: str) -> str:
    if edge.target is None:
        return translate_text(lang, "stays")
    parts = [", ".join(_format_state(node, lang) for node in get_targets(edge))]
    parts += format_target_notes(edge, lang)
    if edge.history and edge.targets:
        parts.append(
            translate_text(lang, "default {}", ", ".join(node.id for node in edge.targets))
        )
    return " ".join(parts)


def _format_invoke(node: Node, lang: str) -> str:
    return ", ".join(map(join_row, build_invoke_rows(node, lang)))


def _format_chart(chart: Chart[Any], lang: str) -> Iterator[str]:
    yield f"### {_escape_text(_format_name(chart.name, chart.labels.get(lang)))}\n"
    rule_rows = [
        [
            _format_state(edge.source, lang),
            _format_event(chart, edge, lang),
            ", ".join(map(get_function_name, edge.guards)),
            _format_target(edge, lang),
            ", ".join(map(get_function_name, edge.actions)),
        ]
        for edge in chart.edges
    ]
    yield from _format_table(("From", "Event", "Guard", "To", "Actions"), rule_rows, lang)
    state_rows = [
        [_format_state(node, lang), ", ".join(sorted(node.state.tags)), _format_invoke(node, lang)]
        for node in chart.states
        if node.state.tags or node.state.invoke
    ]
    if state_rows:
        yield ""
        yield from _format_table(("State", "Tags", "Job"), state_rows, lang)
