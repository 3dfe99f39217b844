"""Payloads of events and creations: their defaults, schemas and command-line syntax."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from .. import documents
from ..engine import BadInput, Chart
from .steps import TURN_EVENT
from .yaml_writer import format_flow
lazy from ..conversation import Assistant

_KEY = re.compile(r"[\s,]*([\w.-]+)=")
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|.""", re.DOTALL)
_VALUE_END = re.compile(r"[\s,]+[\w.-]+=|$")
_BARE_VALUE = re.compile(r"[\w.+-]+")


def index_charts(charts: Iterable[Chart[Any]]) -> dict[str, Chart[Any]]:
    """Return `charts` and their parts by name. A later chart replaces an earlier one."""
    return {part.name: part for chart in charts for part in (*chart.parts, chart)}


def get_chart_name(ref: str) -> str:
    """Return the chart name in `ref`, which is written `chart/id`."""
    return ref.partition("/")[0]


def is_conversation(chart: Chart[Any]) -> bool:
    """Return whether `chart` is a conversation chart."""
    return TURN_EVENT in chart.events and hasattr(chart.settings, "turn_schema")


def get_assistant(chart: Chart[Any]) -> Assistant | None:
    """Return the assistant of a conversation chart, or None for any other chart."""
    return chart.settings if is_conversation(chart) else None


def _get_payload_model(chart: Chart[Any], event: str | None) -> Any:
    """Return the pydantic model of the payload, or None if it is absent or untyped."""
    if event is None:
        model = chart.creation
    else:
        model = chart.events[event].payload if event in chart.events else None
    return None if model is dict else model


def get_default_payload(chart: Chart[Any], event: str | None) -> dict[str, Any] | None:
    """Return the first example of `event` if it needs a payload, or else None.

    If `event` is None, return the chart's example creation data.
    """
    if event is None:
        return chart.example or None
    if event not in chart.events or not chart.events[event].examples:
        return None
    model = _get_payload_model(chart, event)
    if model is not None and _accepts_empty_payload(model):
        return None
    return dict(chart.events[event].examples[0])


def _accepts_empty_payload(model: Any) -> bool:
    try:
        model.model_validate({})
    except ValidationError:
        return False
    return True


def add_language(chart: Chart[Any], data: Any, lang: str | None) -> Any:
    """Return creation `data` with `lang` added, if `chart` accepts that key and `data` lacks it."""
    if lang and "lang" in getattr(chart.creation, "model_fields", ()):
        return {"lang": lang, **(data or {})}
    return data


@lru_cache(maxsize=1024)
def get_payload_schema(chart: Chart[Any], event: str | None) -> Mapping[str, Any]:
    """Return the JSON Schema of the payload of `event`, or of the creation data if it is None."""
    schema: Mapping[str, Any] = {}
    if event == TURN_EVENT and (assistant := get_assistant(chart)):
        schema = assistant.turn_schema()
    elif model := _get_payload_model(chart, event):
        schema = model.model_json_schema()
    return schema


def parse_payload(text: str, chart: Chart[Any], event: str | None) -> dict[str, Any]:
    """Parse a payload that was typed on a command line.

    Args:
        text: A YAML or JSON mapping, or pairs such as `tokens=900 fields.name=Li Ming`.
        chart: The chart whose schema decides the types of unquoted values.
        event: The event's name, or None for creation data.

    Raises:
        BadInput: `text` is neither a mapping nor a list of pairs.
    """
    text = text.strip()
    source = f"the data of {event or chart.name}"
    yaml_text = text if text.startswith("{") else _format_tree(_parse_pairs(text, source))
    parsed = documents.parse_documents(yaml_text, source)
    if len(parsed) != 1 or not isinstance(parsed[0].value, dict):
        raise BadInput(f"{source} must be key=value pairs or a mapping, such as {{key: value}}.")
    payload: dict[str, Any] = parsed[0].get_typed_value(schema=get_payload_schema(chart, event))
    return payload


def _parse_pairs(text: str, source: str) -> dict[str, Any]:
    """Return `key=value` pairs as a tree whose leaves are YAML text. Dotted keys nest."""
    tree: dict[str, Any] = {}
    while text:
        if not (key_match := _KEY.match(text)):
            raise BadInput(f"{source} is not key=value pairs or a {{mapping}} at {text[:40]!r}.")
        key = key_match[1]
        value, text = _split_first_value(text[key_match.end() :])
        *parent_keys, leaf_key = key.split(".")
        parent: Any = tree
        for parent_key in parent_keys:
            parent = parent.setdefault(parent_key, {}) if isinstance(parent, dict) else None
        is_duplicate = not isinstance(parent, dict) or leaf_key in parent
        if is_duplicate or len(parent_keys) > documents.MAX_DEPTH:
            raise BadInput(f"{source} gives {key[:40]} twice, or nests it too deeply.")
        parent[leaf_key] = value
    return tree


def _format_tree(node: dict[str, Any] | str) -> str:
    if isinstance(node, str):
        return node
    return "{" + ", ".join(f'"{key}": {_format_tree(child)}' for key, child in node.items()) + "}"


def _split_first_value(text: str) -> tuple[str, str]:
    """Return the YAML text of the value that `text` starts with, and the remaining text."""
    if text.startswith(("[", "{", '"', "'")):
        depth = 0
        for token in _TOKEN.finditer(text):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if depth == 0:
                return text[: token.end()], text[token.end() :]
        return text, ""
    end = next(_VALUE_END.finditer(text)).start()
    value, remainder = text[:end], text[end:]
    if _BARE_VALUE.fullmatch(value) and value != "-":
        return value, remainder
    return format_flow(value), remainder
