"""Renders a chart as the JSON of an XState configuration."""

import json
from typing import Any

from phaseline.machines import Chart
from phaseline.machines.importing import export_xstate


def render_xstate(chart: Chart[Any]) -> str:
    """Return `chart`, without its parts, as indented JSON."""
    return json.dumps(export_xstate(chart), indent=2, ensure_ascii=False) + "\n"
