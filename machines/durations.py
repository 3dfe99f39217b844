"""Parses and formats durations such as `90s`, `1h30m` and `7d`."""

import re
from datetime import timedelta

MAX_DURATION = timedelta(days=36_500)

# `ms` precedes `m`, so that the pattern tries the longer unit first.
_UNITS = {
    "w": timedelta(weeks=1),
    "d": timedelta(days=1),
    "h": timedelta(hours=1),
    "ms": timedelta(milliseconds=1),
    "m": timedelta(minutes=1),
    "s": timedelta(seconds=1),
}
_COMPONENT_PATTERN = rf"([0-9]{{1,12}}(?:\.[0-9]+)?) *({'|'.join(_UNITS)}) *"


def parse_duration(value: object) -> timedelta:
    """Return the duration that `value` denotes.

    Args:
        value: A `timedelta`, or text made of numbers with units, such as `7d` or `1h30m`.

    Raises:
        ValueError: `value` has no unit, is negative, or exceeds `MAX_DURATION`.
    """
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, str) and re.fullmatch(f"(?:{_COMPONENT_PATTERN})+", value.strip()):
        components = re.findall(_COMPONENT_PATTERN, value)
        seconds = sum(float(count) * _UNITS[unit].total_seconds() for count, unit in components)
    else:
        raise ValueError("write a number and a unit (ms, s, m, h, d or w), such as 7d or 1h30m")
    if not 0 <= seconds <= MAX_DURATION.total_seconds():
        raise ValueError(f"a duration must be from 0s to {MAX_DURATION.days}d")
    return value if isinstance(value, timedelta) else timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    """Return the text that `parse_duration` parses back to `duration`."""
    text, remainder = "", duration
    for unit in "dhm":
        count, remainder = divmod(remainder, _UNITS[unit])
        if count:
            text += f"{count}{unit}"
    if remainder or not text:
        text += f"{remainder.total_seconds():f}".rstrip("0").rstrip(".") + "s"
    return text
