"""Formats scenarios as compact YAML that parses back to the same values."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from .steps import Step

MAX_LINE_WIDTH = 100

_PLAIN_SCALAR = re.compile(r"[^\W\d][\w./@#-]*(?: [\w./@-]+)*|[0-9][0-9.]*(?:[dhms][0-9.]*)+")
_RESERVED_WORD = re.compile("(?i)true|false|null|yes|no|on|off")  # in YAML 1.1 or 1.2
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]")


def format_flow(value: Any) -> str:
    """Return `value` as one line of flow-style YAML. Ambiguous text is quoted."""
    if isinstance(value, Mapping):
        pairs = (f"{format_flow(str(key))}: {format_flow(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(format_flow, value)) + "]"
    if not isinstance(value, str | int | float | None):
        return format_flow(to_jsonable_python(value))
    if isinstance(value, str) and _is_plain_scalar(value):
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)


def _is_plain_scalar(text: str) -> bool:
    return bool(_PLAIN_SCALAR.fullmatch(text)) and not _RESERVED_WORD.fullmatch(text)


def format_scenario(steps: Iterable[Step | Mapping[str, Any]], **header: Any) -> str:
    """Return the text of a scenario file.

    Args:
        steps: The steps, as models or as mappings.
        header: The top-level keys. Those whose value is None are omitted.
    """
    lines = [f"{key}: {format_flow(value)}" for key, value in header.items() if value is not None]
    lines.append("steps:")
    for step in steps:
        lines += _format_step(step.to_mapping() if isinstance(step, Step) else step)
    return "\n".join(lines) + "\n"


def _format_step(step: Mapping[str, Any]) -> list[str]:
    single_line = f"  - {format_flow(step)}"
    if len(step) > 1 and len(single_line) <= MAX_LINE_WIDTH:
        return [single_line]
    first_pair, *other_pairs = (f"{key}: {format_flow(value)}" for key, value in step.items())
    return [f"  - {first_pair}", *(f"    {pair}" for pair in other_pairs)]
