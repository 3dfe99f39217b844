"""Renders a picture as PNG or PDF, as xdot drawing operations for Graphviz's Cairo plugin."""

import json
import re
from collections.abc import Iterator, Sequence
from math import dist, sqrt

from phaseline.machines import BadInput

from ..layout.dot_layout import POINTS_PER_INCH
from ..layout.geometry import Point, sample_path
from ..layout.graphviz_runtime import run_graphviz
from ..layout.shapes import Outline, Picture
from ..layout.text_layout import PositionedText
from ..model.theme import CHINESE_FONTS, LATIN_FONTS, TEXT_STYLES

MAX_SIDE_PIXELS = 32_000  # Cairo's limit
MAX_TOTAL_PIXELS = 40_000_000  # 160 MB
_FONT_FAMILIES = ",".join([*LATIN_FONTS, *CHINESE_FONTS, "sans-serif"])
_UNASSIGNED_CHARACTERS = "\u0378\U000e0080"  # No font has glyphs for these.
_MEASURING_FONT_SIZE = 100
_OVERSAMPLING = 8  # Pango rounds glyph widths to whole pixels, so we draw large and scale down.


def render_with_cairo(picture: Picture, format: str) -> bytes:
    """Return `picture` as `png` or `pdf`.

    Raises:
        BadInput: If no installed font has a glyph for one of the picture's characters.
    """
    width, height = picture.width, picture.height
    texts = [text for figure in picture.figures for text in figure.texts if text.span.text]
    _require_fonts(texts, format)
    operations: list[str] = []
    for figure in picture.figures:
        for outline in figure.outlines:
            operations += _build_outline_operations(outline, height)
    operations += _build_text_operations(texts, height)

    scale = 1.0
    if format == "png":
        side_limit = MAX_SIDE_PIXELS / max(width, height)
        scale = min(2, side_limit, sqrt(MAX_TOTAL_PIXELS / (width * height)))
    dpi = POINTS_PER_INCH / _OVERSAMPLING * scale
    far_corner = f"{width * _OVERSAMPLING},{height * _OVERSAMPLING}"
    corner_nodes = f'node[shape=point,style=invis,width=0] a[pos="0,0"] b[pos="{far_corner}"]'
    source = f"graph{{pad=0 dpi={dpi:.4f} {corner_nodes}}}"
    content = run_graphviz(source, format, "nop2", _background=" ".join(operations))
    if format == "pdf":  # The date would make each file differ. Spaces preserve the byte offsets.
        return re.sub(rb"/CreationDate \(D:[^)]*\)", lambda match: b" " * len(match[0]), content)
    return content


def _get_font_name(is_bold: bool) -> str:
    return f"{_FONT_FAMILIES} Bold" if is_bold else _FONT_FAMILIES


def _encode_string(text: str) -> str:
    """Return `text` as an xdot string, which starts with its length in bytes."""
    return f"{len(text.encode())} -{text}"


def _measure_texts(texts: Sequence[tuple[str, bool]]) -> list[Point]:
    """Return the width and height of each (text, is_bold) pair in the installed fonts."""
    statements = []
    for index, (text, is_bold) in enumerate(texts):
        label = text.replace("&", "&amp;").replace("\\", "\\\\").replace('"', '\\"')
        statements.append(f'{index}[label="{label}",fontname="{_get_font_name(is_bold)}"]')
    source = f"graph{{node[shape=plain,fontsize={_MEASURING_FONT_SIZE}]{' '.join(statements)}}}"
    return [
        (float(node["width"]) * POINTS_PER_INCH, float(node["height"]) * POINTS_PER_INCH)
        for node in json.loads(run_graphviz(source, "json0")).get("objects", ())
    ]


def _require_fonts(texts: Sequence[PositionedText], format: str) -> None:
    """Detect missing glyphs: Pango draws each as a placeholder box of a fixed size."""
    characters = sorted({character for text in texts for character in text.span.text} - {" "})
    sizes = _measure_texts([(char, False) for char in (*_UNASSIGNED_CHARACTERS, *characters)])
    placeholder_count = len(_UNASSIGNED_CHARACTERS)
    placeholder_sizes = sizes[:placeholder_count]
    sizes_by_character = dict(zip(characters, sizes[placeholder_count:], strict=True))
    missing = "".join(char for char in characters if sizes_by_character[char] in placeholder_sizes)
    if not missing:
        return
    if missing[0].isascii():
        font, package = "a font", "fonts-liberation"
    elif re.search("[\u3400-\u9fff]", missing):
        font, package = "a Chinese font", "fonts-noto-cjk"
    else:
        font, package = "a font", "fonts-noto"
    raise BadInput(
        f"a {format.upper()} of this diagram needs {font} that has {missing[:8]}, and none is "
        f"installed. Install one (on Debian or Ubuntu: {package}), or write SVG, which is "
        "shown in the reader's fonts."
    )


def _split_into_dashes(points: Sequence[Point]) -> list[Sequence[Point]]:
    """Graphviz's own dashes have a fixed length, which is invisible after scaling down."""
    samples = [points[0]]
    for point in sample_path(points, spacing=0.5):
        if dist(samples[-1], point) > 1.7:
            samples.append(point)
    return [samples[start : start + 4] for start in range(0, len(samples) - 3, 5)]


def _build_outline_operations(outline: Outline, picture_height: int) -> Iterator[str]:
    style = outline.style
    yield f"S {_encode_string(f'setlinewidth({style.stroke_width * _OVERSAMPLING})')}"
    yield f"c {_encode_string(str(style.stroke))}"
    for points in _split_into_dashes(outline.points) if style.is_dashed else [outline.points]:
        operation = f"C {_encode_string(style.fill)} b" if style.fill else "B"
        yield f"{operation} {len(points)}"
        for x, y in points:
            yield f"{x * _OVERSAMPLING:.0f} {(picture_height - y) * _OVERSAMPLING:.0f}"


def _build_text_operations(texts: Sequence[PositionedText], picture_height: int) -> Iterator[str]:
    """Reduce the font size of any text that the installed font renders wider than its layout."""
    keys = list({(text.span.text, TEXT_STYLES[text.span.style].is_bold): None for text in texts})
    sizes = dict(zip(keys, _measure_texts(keys), strict=True))
    for text in texts:
        style = TEXT_STYLES[text.span.style]
        measured_width, _ = sizes[text.span.text, style.is_bold]
        font_size: float = style.size
        if measured_width:
            font_size = min(font_size, text.width * _MEASURING_FONT_SIZE / measured_width)
        yield f"c {_encode_string(style.color)}"
        yield f"F {font_size * _OVERSAMPLING:.2f} {_encode_string(_get_font_name(style.is_bold))}"
        geometry = (text.x, picture_height - text.y, text.width)
        x, y, width = (round(value * _OVERSAMPLING) for value in geometry)
        yield f"T {x} {y} -1 {width} {_encode_string(text.span.text)}"
