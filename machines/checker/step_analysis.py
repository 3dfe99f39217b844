"""Finds the safety violations in one executed step, and inputs that the world could not supply."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from ..engine import Chart, Entry, EventType, Registry, format_guard_failure, get_function_name
from ..worlds import World, call_world_function
from .instrumentation import GuardOverlap
from .report import Finding, Severity
from .step_executor import SearchNode

type Gap = str  # a reason why a check is not exhaustive

_INVARIANT_PATTERN = re.compile(r"would break an invariant: (.+?) does not hold")


def analyze_step(node: SearchNode, world: World, charts: Registry) -> Iterator[Finding | Gap]:
    """Yield the findings and gaps of the step that led to `node`."""
    moment, trace = node.moment, node.trace
    for entry in moment.entries:
        if entry.kind == "transition_rejected":
            yield from _analyze_rejection(entry, charts[entry.ref.partition("/")[0]], world)
    for effect in moment.emitted:
        yield from _check_effect_name(charts[effect.owner.partition("/")[0]], effect.name)
    for chart, name in trace.unknown_states:
        yield _report_unknown_state(chart, name)
    for edge in trace.missing_payload_reads:
        yield _describe_missing_example(edge.event, f"the rule {edge.id!r} reads it")
    for overlap in trace.overlaps:
        if overlap.selected.event not in world.ordered:
            yield _report_overlap(overlap)
    for assertion in world.promises:
        if not call_world_function(assertion, moment):
            name = get_function_name(assertion)
            yield Finding("error", "broken_promise", name, format_guard_failure(assertion))


@lru_cache(maxsize=1024)
def find_closest_name(name: str, valid_names: tuple[str, ...]) -> str | None:
    """Return the item of `valid_names` that `name` is probably a misspelling of, or None."""
    letters = sorted(name.lower())
    anagrams = [other for other in valid_names if sorted(other.lower()) == letters]
    matches = anagrams or get_close_matches(name, valid_names, cutoff=0.8)
    return matches[0] if matches else None


def _check_effect_name(chart: Chart[Any], name: str) -> Iterator[Finding]:
    """Report an undeclared effect only if it resembles a declared one: declaring is optional."""
    if name not in chart.effects and (closest := find_closest_name(name, tuple(chart.effects))):
        message = (
            f"{chart.name} emits {name}, which it does not declare. Did you mean {closest}? If "
            f"not, add EffectType({name!r})."
        )
        yield Finding("error", "unknown_name", f"{chart.name}: {name}", message)


def _report_unknown_state(chart: Chart[Any], name: str) -> Finding:
    """Report an error only if `name` resembles a state: charts may share a guard."""
    subject = f"{chart.name}: {name}"
    message = f"{chart.name} has no state {name!r}, so `{name!r} in state` is never true."
    if closest := find_closest_name(name, tuple(chart.names)):
        return Finding("error", "unknown_name", subject, f"{message} Did you mean {closest}?")
    return Finding("warning", "unknown_name", subject, message)


def _report_overlap(overlap: GuardOverlap) -> Finding:
    ref, selected, shadowed = overlap
    message = (
        f"two guards are true at once for {ref}: {selected.id!r} is selected over {shadowed.id!r} "
        "only because it is declared first. Make them exclusive, leave the last rule unguarded, or "
        "list the event in the world's `ordered`."
    )
    severity: Severity = "warning" if selected.target is shadowed.target else "error"
    return Finding(severity, "overlapping_guards", f"{selected.id} / {shadowed.id}", message)


def _analyze_rejection(entry: Entry, chart: Chart[Any], world: World) -> Iterator[Finding | Gap]:
    ref, event, reason = entry.ref, entry.event, entry.reason
    subject = f"{chart.name}: {event}"
    if match := _INVARIANT_PATTERN.search(reason):
        yield Finding("error", "broken_invariant", match[1], f"on {event}, {reason}")
    elif reason.startswith("RunawayCascade: "):
        message = f"on {event}, {reason.removeprefix('RunawayCascade: ')}"
        yield Finding("error", "runaway_cascade", subject, message)
    elif payload_use := _find_missing_payload_use(entry, chart.events.get(event)):
        yield _describe_missing_example(event, payload_use)
    elif entry.code in ("error", "halted"):
        yield Finding("error", "exception", subject, f"{event} to {ref} raises {reason}")
    elif entry.code == "unknown_event":
        yield Finding("error", "unhandled_event", subject, f"on {event} to {ref}: {reason}")
    elif event in world.refusable:
        return
    elif entry.code == "wrong_state" and entry.origin in ("receipt", "timer"):
        message = (
            f"{event} can come from a {entry.origin} when no rule handles it: {reason} Add a "
            "rule, or list the event in the world's `refusable`."
        )
        yield Finding("warning", "unhandled_event", subject, message)
    elif entry.code == "guard_failed":
        yield from _check_fall_through(entry, chart)


def _find_missing_payload_use(entry: Entry, event_type: EventType | None) -> str | None:
    """Describe what needed a payload, if `entry` was rejected because there is no example."""
    if event_type is None or event_type.examples or entry.origin != "outside" or entry.data:
        return None
    if event_type.payload is dict and entry.reason.startswith("KeyError"):
        return f"a rule reads it ({entry.reason})"
    fields = getattr(event_type.payload, "model_fields", {})
    if entry.code == "invalid_data" and any(field.is_required() for field in fields.values()):
        return "it has required keys"
    return None


def _check_fall_through(entry: Entry, chart: Chart[Any]) -> Iterator[Finding]:
    """Report a rejection by guards, unless a guard's docstring declares it as a precondition."""
    configuration = chart.configuration(entry.before)
    active_nodes = configuration.nodes if configuration else frozenset()
    edges = [
        edge
        for node in sorted(active_nodes, key=lambda node: node.order)
        for edge in chart.tree.edges_by_source.get(node, ())
        if edge.event == entry.event
    ]
    failed_guards = [
        guard
        for edge in edges
        for guard in edge.guards
        if format_guard_failure(guard) in entry.reason
    ]
    other_reason = entry.reason
    for guard in failed_guards:
        other_reason = other_reason.replace(format_guard_failure(guard), "")
    if other_reason.strip():
        return  # a guard raised `Refuse`, or another object rejected a required send
    names = [get_function_name(guard) for guard in failed_guards]
    for guard, name in zip(failed_guards, names, strict=True):
        if guard.__doc__ and names.count(name) == len(edges):
            return  # a documented precondition that every rule shares
    sources = list(dict.fromkeys(edge.source.id for edge in edges))
    if len(sources) < len(edges):
        remedy = "Add an unguarded last rule, or list the event in the world's `refusable`."
    elif not all(guard.__doc__ for guard in failed_guards):
        remedy = "Add an unguarded last rule, or give the guard a docstring that says why."
    else:
        return
    source_names, guard_names = " or ".join(sources), ", ".join(dict.fromkeys(names))
    message = (
        f"{entry.event} in {source_names} falls through {guard_names} with no declared outcome. "
        f"{remedy}"
    )
    subject = f"{chart.name}: {source_names}: {entry.event}"
    yield Finding("warning", "fall_through", subject, message)


def _describe_missing_example(event: str, payload_use: str) -> Gap:
    return (
        f"there is no example of the data of {event}, and {payload_use}. Declare "
        f"EventType({event!r}, …, examples=[{{…}}])."
    )
