"""Checks a chart by static analysis, and by exploring small worlds through the engine."""

from ..worlds import EVERY_RECEIPT, Moment, World
from .report import Case, Coverage, Decision, Finding, Report
from .runner import LIMIT, check, follow, resolve_chart
from .step_analysis import find_closest_name

__all__ = [
    "EVERY_RECEIPT",
    "LIMIT",
    "Case",
    "Coverage",
    "Decision",
    "Finding",
    "Moment",
    "Report",
    "World",
    "check",
    "find_closest_name",
    "follow",
    "resolve_chart",
]
