"""Builds the scene of an assistant: for each form, its fields and the steps to its result."""

from collections.abc import Iterator
from itertools import pairwise

from phaseline.machines.conversation import Assistant, Form
from phaseline.machines.conversation.field_specs import FieldSpec
from phaseline.machines.conversation.languages import select_text

from ..layout.text_layout import measure_width
from ..model.notation import format_duration
from ..model.scene import Box, Link, Row, Scene, Span, stack_scenes
from ..model.translations import translate_text

MAX_LISTED_CHOICES = 5
_MAX_COLUMN_WIDTH = 230
_COLUMN_GAP = 8
_FIELD_TABLE_WIDTH = 700


def build_assistant_scene(assistant: Assistant, lang: str) -> Scene:
    """Return one lane per form of `assistant`, under its name and timeouts."""
    forms = list(assistant.forms.values())
    field_tables = [[_build_field_row(form, name, lang) for name in form.fields] for form in forms]
    _align_columns([row for table in field_tables for row in table])
    title = [[Span(assistant.name, "chart"), *_build_description(assistant.description)]]
    root = Box("chart", title, [_build_timeout_row(assistant, lang)], flow="down")
    links: list[Link] = []
    for form, field_rows in zip(forms, field_tables, strict=True):
        lane, lane_links = _build_lane(form, field_rows, lang)
        root.children.append(lane)
        links += lane_links
    return stack_scenes([Scene(assistant.name, root, links)], direction="across")


def _build_description(description: str | None) -> Row:
    return [Span(description, "label")] if description else []


def _build_timeout_row(assistant: Assistant, lang: str) -> Row:
    timeouts = assistant.timeouts
    durations_by_template = {
        "reminder after {}": timeouts.reminder,
        "new session after {}": timeouts.session,
        "agents notified again after {}": timeouts.handoff,
        "unknown outcome escalated after {}": timeouts.unknown,
    }
    texts = [
        translate_text(lang, template, format_duration(duration, lang))
        for template, duration in durations_by_template.items()
        if duration
    ]
    return [Span(" · ".join(texts), "timer")]


def _build_lane(form: Form, field_rows: list[Row], lang: str) -> tuple[Box, list[Link]]:
    """Return the box of `form` with its steps as children, and the links between those."""

    def build_step(kind: str, name: str, *details: Span, highlight: str = "") -> Box:
        title = [[Span(translate_text(lang, name), "name")], list(details)]
        return Box(kind, title, highlight=highlight)

    def build_note(text: str) -> Span:
        return Span(translate_text(lang, text), "note")

    collect = build_step("state", "Collect")
    collect.rows, collect.row_width = field_rows, _FIELD_TABLE_WIDTH
    steps = [collect]
    if form.confirm:
        steps.append(build_step("state", "Confirm", build_note("by the user"), highlight="active"))
    if form.approval:
        steps.append(build_step("state", "Approve", build_note("by an agent"), highlight="warning"))
    last_name, effect = (
        ("Look up", "lookup") if form.kind == "lookup" else ("Submit", "service_request")
    )
    steps.append(build_step("final", last_name, Span(effect, "action"), highlight="good"))

    label = select_text(form.label, lang) if lang != "en" else None
    title = [[Span(form.name, "name"), *_build_description(label or form.description)]]
    lane = Box("parent", title, children=steps)
    return lane, [Link(source, target) for source, target in pairwise(steps)]


def _build_field_row(form: Form, name: str, lang: str) -> Row:
    """Return the three cells of a field: its name, the values it takes, and when it is needed."""
    spec = form.fields[name]
    label = select_text(spec.label, lang) if lang != "en" else None
    tooltip = spec.description or select_text(spec.question, lang) or ""
    is_always_required = (name,) in form.required
    return [
        Span(f"{name} {label}" if label else name, "field", tooltip=tooltip),
        Span(", ".join(_describe_values(form, name, spec, lang)), "event"),
        Span(
            ", ".join(_describe_need(form, name, spec, lang)),
            "note" if is_always_required else "guard",
        ),
    ]


def _describe_values(form: Form, name: str, spec: FieldSpec, lang: str) -> Iterator[str]:
    if spec.choices:
        choices = [form.format_value(name, choice, lang) for choice in spec.choices]
        ellipsis = ["…"] if len(choices) > MAX_LISTED_CHOICES else []
        yield " | ".join([*choices[:MAX_LISTED_CHOICES], *ellipsis])
    else:
        yield spec.pattern or translate_text(lang, spec.type)
    if spec.multiple:
        yield translate_text(lang, "multiple")
    if spec.min is not None and spec.max is not None:
        yield f"{spec.min} … {spec.max}"
    elif spec.min is not None:
        yield translate_text(lang, "min {}", spec.min)
    elif spec.max is not None:
        yield translate_text(lang, "max {}", spec.max)


def _describe_need(form: Form, name: str, spec: FieldSpec, lang: str) -> Iterator[str]:
    groups = [group for group in form.required if name in group]
    if spec.required_if:
        conditions = [
            f"{other} = {' | '.join(form.format_value(other, value, lang) for value in values)}"
            for other, values in spec.required_if.items()
        ]
        yield translate_text(lang, "required if {}", ", ".join(conditions))
    elif (name,) in groups:
        yield translate_text(lang, "required")
    elif groups:
        alternatives = dict.fromkeys(other for group in groups for other in group if other != name)
        yield translate_text(lang, "this or {}", " | ".join(alternatives))
    elif spec.default is None:
        yield translate_text(lang, "optional")
    if spec.default is not None:
        yield translate_text(lang, "default {}", form.format_value(name, spec.default, lang))
    if spec.depends_on:
        yield translate_text(lang, "depends on {}", ", ".join(spec.depends_on))
    if spec.shared:
        yield translate_text(lang, "shared")


def _align_columns(rows: list[Row]) -> None:
    """Give the cells of each column one width, so that the steps of all forms line up too."""
    for cells in zip(*rows, strict=True):
        width = max(measure_width(cell.text, cell.style) for cell in cells)
        for cell in cells:
            cell.min_width = min(width, _MAX_COLUMN_WIDTH) + _COLUMN_GAP
