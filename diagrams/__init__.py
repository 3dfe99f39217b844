"""Diagrams, tables and a step-by-step player, all generated from the charts that run."""

from .diagram import FORMATS, Diagram, resolve_format
from .drawing import draw
from .player.recording import StepAnnotation, StepFailure
from .player.texts import explain_rejection
from .stored_object import draw_object
from .views import dependencies, draw_assistant, matrix, object_map

__all__ = [
    "FORMATS",
    "Diagram",
    "StepAnnotation",
    "StepFailure",
    "dependencies",
    "draw",
    "draw_assistant",
    "draw_object",
    "explain_rejection",
    "matrix",
    "object_map",
    "resolve_format",
]
