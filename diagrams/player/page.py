"""Assembles the player's page from its template, styles, scripts, diagrams and timeline."""

import json
import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from html import escape
from importlib.resources import files
from typing import Any

from phaseline.machines import Chart

from ..builders.chart_lookup import get_chart_name
from ..builders.overlay import Overlay
from ..builders.statechart import StatechartOptions, build_statechart
from ..layout.shapes import build_picture
from ..model.scene import Direction, stack_scenes, to_printable_line
from ..renderers.svg import render_svg
from .recording import Recording
from .texts import get_texts
from .timeline import build_timeline

# These are concatenated into one module. Each uses only the declarations of those before it.
_SCRIPT_FILES = (
    "elements.js",
    "run.js",
    "timeline_panel.js",
    "state_strip.js",
    "viewport.js",
    "diagram_panel.js",
    "details_panel.js",
    "main.js",
)
_STYLE_FILES = (
    "page.css",
    "state_strip.css",
    "timeline_panel.css",
    "diagram_panel.css",
    "details_panel.css",
    "narrow_screen.css",
)
_DIAGRAM_PANEL_SIZE = (760, 900)


def render_player(
    recording: Recording,
    charts: Sequence[Chart[Any]],
    options: StatechartOptions,
    direction: Direction | None,
) -> str:
    """Return the player of `recording` as one HTML document, with diagrams of `charts`."""
    texts = get_texts(options.lang)
    script = "\n".join(map(_read_asset, _SCRIPT_FILES))
    recorded_chart_names = {get_chart_name(entry.ref) for entry in recording.trail}
    document = {"texts": texts, **build_timeline(recording, options.lang)}
    placeholders = {
        **{key: escape(text) for key, text in texts.items()},
        "lang": escape(options.lang),
        "title": escape(to_printable_line(recording.title)),
        "style": "\n".join(map(_read_asset, _STYLE_FILES)),
        "script": script,
        "script_digest": b64encode(sha256(script.encode()).digest()).decode(),
        "diagram_templates": "".join(
            _render_template(chart, replace(options, is_compact=is_compact), direction)
            for chart in charts
            if chart.name in recorded_chart_names
            for is_compact in (True, False)
        ),
        # An unescaped "</script>" in a user's text would end the element.
        "document": json.dumps(document, separators=(",", ":")).replace("<", "\\u003c"),
    }
    return re.sub(
        r"\{\{(\w+)\}\}", lambda match: placeholders[match[1]], _read_asset("player.html")
    )


def _read_asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")


def _render_template(
    chart: Chart[Any], options: StatechartOptions, direction: Direction | None
) -> str:
    """Return a `<template>` with the chart's SVG, which the script clones for each object."""
    scene = stack_scenes([build_statechart(chart, Overlay(), options)], direction=direction)
    scene.page_size = _DIAGRAM_PANEL_SIZE
    variant = "compact" if options.is_compact else "full"
    svg = render_svg(build_picture(scene))
    return f'<template data-chart="{escape(chart.name)}" data-variant="{variant}">{svg}</template>'
