"""Parses and compares field values. The results depend only on the arguments, so replay agrees."""

from .comparison import Comparison, compare_values
from .context import ValueContext
from .errors import InvalidValue
from .numbers import format_number
from .parsing import (
    find_readings,
    get_file_context,
    is_before,
    matches_pattern,
    parse_value,
    resolve_limit,
)
from .samples import generate_samples

__all__ = [
    "Comparison",
    "InvalidValue",
    "ValueContext",
    "compare_values",
    "find_readings",
    "format_number",
    "generate_samples",
    "get_file_context",
    "is_before",
    "matches_pattern",
    "parse_value",
    "resolve_limit",
]
