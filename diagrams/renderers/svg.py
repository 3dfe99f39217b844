"""Renders a picture as SVG. `textLength` holds each text to its measured width in any font."""

from collections.abc import Iterator
from html import escape

from ..layout.shapes import Figure, Outline, Picture
from ..layout.text_layout import PositionedText
from ..model.scene import Box, to_printable_line
from ..model.theme import CHINESE_FONTS, LATIN_FONTS, TEXT_STYLES


def _format_number(value: float) -> str:
    return f"{round(value, 1):g}"


def _render_outline(outline: Outline) -> str:
    coordinates = " ".join([f"{x:.1f},{y:.1f}" for x, y in outline.points])
    start, _, curves = coordinates.replace(".0", "").partition(" ")
    style = outline.style
    dashes = ' stroke-dasharray="6 4"' if style.is_dashed else ""
    return (
        f'<path class="{outline.role}" d="M{start} C{curves}" '
        f'fill="{style.fill or "none"}" stroke="{style.stroke}" '
        f'stroke-width="{style.stroke_width}"{dashes}/>'
    )


def _render_text(text: PositionedText) -> str:
    span, style = text.span, TEXT_STYLES[text.span.style]
    weight = ' font-weight="bold"' if style.is_bold else ""
    element = (
        f'<text class="{" ".join([span.style, *span.css_classes])}" '
        f'x="{_format_number(text.x)}" y="{_format_number(text.y)}" '
        f'textLength="{_format_number(text.width)}" lengthAdjust="spacingAndGlyphs" '
        f'font-size="{style.size}" fill="{style.color}"{weight}>{escape(span.text)}</text>'
    )
    return f"<g><title>{escape(span.tooltip)}</title>{element}</g>" if span.tooltip else element


def _render_figure(figure: Figure) -> Iterator[str]:
    subject = figure.subject
    css_classes = ["link"]
    if isinstance(subject, Box):
        css_classes = ["box", subject.kind, subject.highlight, subject.css_class]
    yield f'<g class="{" ".join(filter(None, css_classes))}">'
    yield from map(_render_outline, figure.outlines)
    yield from map(_render_text, figure.texts)
    yield "</g>"


def render_svg(picture: Picture) -> str:
    """Return `picture` as an SVG document."""
    width, height = picture.width, picture.height
    fonts = ", ".join(f"'{font}'" for font in (*LATIN_FONTS, *CHINESE_FONTS))
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{fonts}, sans-serif" role="img" '
        f'aria-label="{escape(to_printable_line(picture.name))}" stroke-linejoin="round">',
        f'<rect width="{width}" height="{height}" fill="#ffffff"/>',
        *(line for figure in picture.figures for line in _render_figure(figure)),
        "</svg>\n",
    ]
    return "\n".join(lines)
