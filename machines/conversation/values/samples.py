"""Generates valid values of a field, for the checker's worlds and for example payloads."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Any

from ..field_specs import FieldSpec, Scalar, Value
from .context import ValueContext
from .errors import InvalidValue
from .parsing import parse_value, resolve_limit, serialize_reading

_SAMPLE_COUNT = 2
_FIXED_SAMPLES: dict[str, tuple[Scalar, ...]] = {
    "text": ("A", "B"),
    "phone": ("+8613800138000", "+8613900139000"),
    "email": ("a@example.com", "b@example.com"),
    "boolean": (True, False),
    "number": (1, 2),
    "integer": (1, 2),
    "date": ("2027-02-01", "2027-02-02"),
    "time": ("10:00", "11:00"),
    "datetime": ("2027-02-01T10:00", "2027-02-01T11:00"),
}


def generate_samples(spec: FieldSpec, context: ValueContext) -> list[Value]:
    """Return up to two distinct raw values that `spec` accepts at `context.now`."""
    samples: dict[Value, Value] = {}
    for candidate in _generate_candidates(spec, context):
        with suppress(InvalidValue):
            raw = (candidate,) if spec.multiple else candidate
            samples.setdefault(parse_value(spec, raw, context), raw)
        if len(samples) == _SAMPLE_COUNT:
            break
    return list(samples.values())


def _generate_candidates(spec: FieldSpec, context: ValueContext) -> Iterator[Scalar]:
    yield from spec.choices
    yield from _FIXED_SAMPLES.get(spec.type, ())
    for name, sign in (("min", 1), ("max", -1)):
        if (limit := resolve_limit(spec, name, context)) is not None:
            yield from (_shift_limit(limit, sign * steps) for steps in (1, 2, 0))
    if spec.pattern:
        yield from _generate_matches(spec.pattern)


def _shift_limit(limit: Any, steps: int) -> Scalar:
    if isinstance(limit, time):
        shifted = datetime.combine(date(2000, 1, 2), limit) + timedelta(minutes=steps)
        return serialize_reading(shifted.time())
    return serialize_reading(limit + (timedelta(days=steps) if isinstance(limit, date) else steps))


def _generate_matches(pattern: str) -> Iterator[str]:
    """Yield a few strings that are likely to match `pattern`, the same ones in every process."""
    with suppress(re.error):  # the pattern has syntax that only the Rust engine knows
        tree = re._parser.parse(pattern)  # type: ignore[attr-defined]
        yield from (_build_match(tree, variant) for variant in range(4))


def _build_match(nodes: Any, variant: int) -> str:
    """Return a match of the parsed pattern `nodes`. `variant` selects among the alternatives."""
    text = ""
    for operator, argument in nodes:
        match str(operator):
            case "LITERAL":
                text += chr(argument)
            case "BRANCH":
                branches = argument[-1]
                text += _build_match(branches[variant % len(branches)], variant)
            case "SUBPATTERN":
                text += _build_match(argument[-1], variant)
            case "MAX_REPEAT" | "MIN_REPEAT":
                minimum, maximum, repeated = argument
                count = min(max(minimum, 1) + variant // 2, maximum)
                text += _build_match(repeated, variant) * count
            case "IN" | "ANY" | "NOT_LITERAL":
                text += _select_character((operator, argument), nodes.state, variant)
    return text


def _select_character(node: Any, state: Any, variant: int) -> str:
    subpattern = re._parser.SubPattern(state, [node])  # type: ignore[attr-defined]
    character_class = re._compiler.compile(subpattern)  # type: ignore[attr-defined]
    code_points = (*range(ord("1"), 0x7F), *range(0x20, ord("1")), *range(0xA1, 0xA000))
    characters = list(islice(filter(character_class.fullmatch, map(chr, code_points)), 2))
    return characters[variant % len(characters)] if characters else ""
