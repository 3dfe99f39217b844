"""Converts `transitions` machines and XState configurations to charts, and charts to XState."""

from .diagnostics import NotCarriedOver
from .loader import import_chart, import_xstate, is_chart_config
from .xstate import export_xstate

__all__ = ["NotCarriedOver", "export_xstate", "import_chart", "import_xstate", "is_chart_config"]
