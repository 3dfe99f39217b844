"""Describes a chart or an assistant as JSON data, from which `describe` builds its tables."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from phaseline.machines import Chart, Invoke, Timer
from phaseline.machines.durations import format_duration
from phaseline.machines.engine import (
    Edge,
    EffectType,
    EventType,
    Node,
    Unbound,
    format_guard_failure,
    get_function_name,
)
from phaseline.machines.scenarios.payloads import get_assistant, get_payload_schema
lazy from phaseline.machines.conversation import Assistant, Form

type Description = dict[str, Any]

_OMITTED_FIELD_KEYS = {"label", "question", "aliases", "phrases", "answers"}


def describe_chart(chart: Chart[Any], lang: str) -> Description:
    """Return the states, events, rules, effects and invariants of `chart`, labelled in `lang`."""
    assistant = get_assistant(chart)
    return {
        "name": chart.name,
        "label": chart.labels.get(lang, chart.name),
        "description": chart.description,
        "version": chart.version,
        "creation": get_payload_schema(chart, None) or None,
        "example": chart.example,
        "assistant": assistant and describe_assistant(assistant, lang),
        "states": [_describe_state(chart, node, lang) for node in chart.root.walk() if node.parent],
        "events": [_describe_event(chart, event_type) for event_type in chart.events.values()],
        "rules": list(map(_describe_rule, chart.edges)),
        "guards": _describe_predicates(guard for edge in chart.edges for guard in edge.guards),
        "effects": list(map(_describe_effect, chart.effects.values())),
        "invariants": _describe_predicates(chart.invariants),
    }


def describe_assistant(assistant: Assistant, lang: str) -> Description:
    """Return the settings and the forms of `assistant`, labelled in `lang`."""
    settings = ("name", "description", "version", "locale", "timezone", "phone_region")
    return {
        **{key: getattr(assistant, key) for key in settings},
        "timeouts": {
            name: timeout and format_duration(timeout) for name, timeout in assistant.timeouts
        },
        "forms": [_describe_form(form, lang) for form in assistant.forms.values()],
    }


def _describe_form(form: Form, lang: str) -> Description:
    fields = [
        {
            "name": name,
            "label": form.get_label(name, lang),
            "required": [list(group) for group in form.required if name in group],
            **spec.model_dump(exclude=_OMITTED_FIELD_KEYS),
        }
        for name, spec in form.fields.items()
    ]
    return {
        "name": form.name,
        "label": form.get_title(lang),
        "description": form.description,
        "kind": form.kind,
        "confirm": form.confirm,
        "approval": form.approval,
        "fields": fields,
    }


def _describe_state(chart: Chart[Any], node: Node, lang: str) -> Description:
    state, parent, initial_nodes = node.state, node.parent, chart.initial.nodes
    assert parent
    is_initial = node in initial_nodes if parent in initial_nodes else node is parent.initial
    depth = len(node.path_from_root) - 1
    return {
        "name": node.id,
        "label": state.labels.get(lang, ""),
        "parent": parent.id if depth else None,
        "depth": depth,
        "region": node.is_region,
        "initial": is_initial and not node.is_region,
        "final": state.final,
        "timers": list(map(_describe_timer, state.timers)),
        "on_entry": _list_function_names(state.on_entry),
        "on_exit": _list_function_names(state.on_exit),
        "invoke": state.invoke and _describe_invoke(state.invoke),
        "tags": list(state.tags),
        "meta": dict(state.meta),
    }


def _describe_invoke(invoke: Invoke) -> Description:
    return {
        "name": invoke.name,
        "guard": invoke.guard and get_function_name(invoke.guard),
        "on_success": invoke.on_success,
        "on_failure": invoke.on_failure,
        "on_cancel": invoke.on_cancel,
    }


def _describe_timer(timer: Timer) -> Description:
    if isinstance(timer.after, timedelta):
        return {"event": timer.event, "after": format_duration(timer.after)}
    return {"event": timer.event, "after": get_function_name(timer.after)}


def _describe_event(chart: Chart[Any], event_type: EventType) -> Description:
    schema = get_payload_schema(chart, event_type.name) or None
    return {
        "name": event_type.name,
        "senders": list(event_type.senders),
        "payload": {"type": "object"} if event_type.payload is dict else schema,
        "examples": event_type.examples,
    }


def _describe_rule(edge: Edge) -> Description:
    return {
        "source": edge.source.id,
        "event": edge.event,
        "guards": _list_function_names(edge.guards),
        "target": edge.target and edge.target.id,
        "targets": [node.id for node in edge.targets],
        "history": edge.history,
        "actions": _list_function_names(edge.actions),
    }


def _describe_effect(effect_type: EffectType) -> Description:
    return {
        "name": effect_type.name,
        "events": effect_type.events,
        "retries": effect_type.retries,
        "backoff": format_duration(effect_type.backoff),
        "strict": effect_type.strict,
        "idempotent": effect_type.idempotent,
        "ordered": effect_type.ordered,
        "condition": effect_type.condition and get_function_name(effect_type.condition),
    }


def _describe_predicates(predicates: Iterable[object]) -> list[Description]:
    """Return the name of each distinct guard or invariant, with its docstring as `meaning`."""
    meanings = {}
    for predicate in predicates:
        docstring = format_guard_failure(predicate).partition(": ")[2]
        meanings[get_function_name(predicate)] = "" if isinstance(predicate, Unbound) else docstring
    return [{"name": name, "meaning": meaning} for name, meaning in meanings.items()]


def _list_function_names(functions: Iterable[object]) -> list[str]:
    return list(map(get_function_name, functions))
