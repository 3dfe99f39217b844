"""Converts between charts and the JSON configuration of XState 5."""

from .exporter import export_xstate
from .reader import is_xstate_config
from .translator import translate_xstate

__all__ = ["export_xstate", "is_xstate_config", "translate_xstate"]
