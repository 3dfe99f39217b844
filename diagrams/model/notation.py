"""The text notation of states, rules and timers: `event [guard] / action`."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Any

from phaseline.machines import ALWAYS, DONE, Chart, Timer
from phaseline.machines.engine import Edge, Node, get_function_name

from .scene import Row, Span
from .translations import translate_text

_SECONDS_BY_UNIT = {"{} d": 86400, "{} h": 3600, "{} min": 60, "{} s": 1}


def build_title(name: str, label: str | None, style: str, inline: bool = False) -> list[Row]:
    """Return `name`, then `label` unless it repeats the name. `inline` puts both in one row."""
    name_span = Span(name, style)
    if not label or _normalize_name(label) == _normalize_name(name):
        return [[name_span]]
    label_span = Span(label, "label")
    return [[name_span, label_span]] if inline else [[name_span], [label_span]]


def _normalize_name(name: str) -> str:
    return name.casefold().replace("_", " ")


def build_state_title(node: Node, lang: str, inline: bool = False) -> list[Row]:
    """Return the name of a state or region with its label in `lang`."""
    style = "region" if node.is_region else "name"
    return build_title(node.name, node.state.labels.get(lang), style, inline)


def get_state_label(chart: Chart[Any], name: str, lang: str) -> str:
    """Return a state's label in `lang`. English uses the name itself, as code and logs do."""
    nodes = chart.names.get(name)
    return nodes[0].state.labels.get(lang, name) if nodes and lang != "en" else name


def join_row(row: Row) -> str:
    """Return the text of `row` without its styles. Table cells are separated by dots."""
    separator = " · " if any(span.min_width for span in row) else " "
    return separator.join(span.text for span in row)


def _build_function_list(
    functions: Sequence[object], style: str, prefix: str, suffix: str = ""
) -> Row:
    row = []
    for index, function in enumerate(functions):
        opening = prefix if index == 0 else ""
        closing = suffix if index == len(functions) - 1 else ","
        name = function if isinstance(function, str) else get_function_name(function)
        docstring = "" if isinstance(function, str) else function.__doc__ or ""
        row.append(Span(f"{opening}{name}{closing}", style, tooltip=docstring.split("\n\n")[0]))
    return row


def build_guard_spans(guards: Sequence[object]) -> Row:
    """Return `[guard, guard]`, with each guard's docstring as its tooltip."""
    return _build_function_list(guards, "guard", "[", "]")


def build_action_spans(actions: Sequence[object]) -> Row:
    """Return `/ action, action`, with each action's docstring as its tooltip."""
    return _build_function_list(actions, "action", "/ ")


def format_event(edge: Edge, lang: str) -> str:
    """Return the rule's event, or `(always)` or `(done)` in `lang`."""
    return translate_text(lang, str(edge.event)) if edge.event in (ALWAYS, DONE) else edge.event


def format_target_notes(edge: Edge, lang: str) -> list[str]:
    """Return how the rule enters its target, such as `(deep history)`, unless that is plain."""
    notes = []
    if edge.history:
        notes.append(
            translate_text(lang, "(deep history)" if edge.history == "deep" else "(history)")
        )
    if edge.within and edge.within.parent:
        notes.append(translate_text(lang, "(within {})", edge.within.id))
    return notes


def get_targets(edge: Edge) -> Sequence[Node]:
    """Return the states that the rule names as targets, without the defaults of a history."""
    return [edge.target] if edge.target and edge.history else edge.targets


def build_invoke_rows(node: Node, lang: str) -> list[Row]:
    """Return a row for the job that `node` invokes, if any, and one for each of its outcomes."""
    invoke = node.state.invoke
    if invoke is None:
        return []
    row = [Span(translate_text(lang, "invoke"), "note")]
    row += build_guard_spans([invoke.guard] if invoke.guard else [])
    row += build_action_spans([invoke.name])
    names_by_outcome = {
        "on success": invoke.on_success,
        "on failure": invoke.on_failure,
        "on cancel": invoke.on_cancel,
    }
    outcome_rows = [
        [Span(f"{translate_text(lang, outcome)}: {name}", "timer")]
        for outcome, name in names_by_outcome.items()
        if name
    ]
    return [row, *outcome_rows]


def build_tag_row(node: Node) -> Row:
    """Return `#tag` for each tag of `node`."""
    return [Span(f"#{tag}", "tag") for tag in sorted(node.state.tags)]


def format_duration(duration: timedelta, lang: str) -> str:
    """Return `duration` in the largest unit that divides it, such as `2 h`."""
    seconds = duration.total_seconds()
    exact_units = (unit for unit, size in _SECONDS_BY_UNIT.items() if seconds % size == 0)
    unit = next(exact_units, "{} s")
    return translate_text(lang, unit, f"{seconds / _SECONDS_BY_UNIT[unit]:.10g}")


def format_delay(timer: Timer, lang: str) -> str:
    """Return when `timer` fires, such as `after 2 h`."""
    if isinstance(timer.after, timedelta):
        delay = format_duration(timer.after, lang)
    elif (delay := get_function_name(timer.after)) == "<lambda>":
        delay = translate_text(lang, "a computed time")
    return translate_text(lang, "after {}", delay)


def build_behavior_rows(node: Node, on_create: Iterable[object], lang: str) -> Iterator[Row]:
    """Yield a row each for the creation, entry and exit actions, job and timers of `node`."""
    state = node.state
    actions_by_trigger = {"on creation": on_create, "entry": state.on_entry, "exit": state.on_exit}
    for trigger, actions in actions_by_trigger.items():
        if action_spans := build_action_spans(list(actions)):
            yield [Span(translate_text(lang, trigger), "note"), *action_spans]
    yield from build_invoke_rows(node, lang)
    for timer in state.timers:
        yield [Span(f"{format_delay(timer, lang)}:", "timer"), Span(timer.event, "timer")]
