"""Measures and wraps text with built-in font metrics, so that layout is equal on every machine."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import batched, groupby
from math import ceil
from unicodedata import combining, east_asian_width, normalize

from ..model.scene import Row, Span
from ..model.theme import TEXT_STYLES

# Helvetica's advance widths, in thousandths of the font size, with the characters that have them.
_REGULAR_ADVANCES = {
    191: "'",
    222: "ijl",
    260: "|",
    278: " !,./:;I[\\]ft",
    333: "()-`r",
    334: "{}",
    355: '"',
    389: "*",
    469: "^",
    500: "Jcksvxyz",
    556: "#$0123456789?L_abdeghnopqu",
    584: "+<=>~",
    611: "FTZ",
    667: "&ABEKPSVXY",
    722: "CDHNRUw",
    778: "GOQ",
    833: "Mm",
    889: "%",
    944: "W",
    1015: "@",
}
_BOLD_ADVANCES = {
    238: "'",
    278: " ,./I\\ijl",
    280: "|",
    333: "!()-:;[]`ft",
    389: "*r{}",
    474: '"',
    500: "z",
    556: "#$0123456789J_aceksvxy",
    584: "+<=>^~",
    611: "?FLTZbdghnopqu",
    667: "EPSVXY",
    722: "&ABCDHKNRU",
    778: "GOQw",
    833: "M",
    889: "%m",
    944: "W",
    975: "@",
}
_ADVANCES_BY_BOLDNESS = {
    is_bold: {character: advance for advance, group in table.items() for character in group}
    for is_bold, table in ((False, _REGULAR_ADVANCES), (True, _BOLD_ADVANCES))
}
_SAME_WIDTH_CHARACTERS = {"·": ".", "×": "+"}

CONTINUATION_INDENT = 10
COLUMN_GAP = 22
_SPACE_WIDTH = 0.36  # of the font size
_MAX_OVERFLOW = 1.5  # An identifier may exceed the line by this factor, so that it stays whole.
_STEP_NUMBER_STYLES = ("step", "rejected_step")


def _estimate_advance(character: str, is_bold: bool) -> int:
    if east_asian_width(character) in "WF" or character in "→…—":
        return 1000
    if combining(character):
        return 0
    base_character = _SAME_WIDTH_CHARACTERS.get(character) or normalize("NFD", character)[0]
    return _ADVANCES_BY_BOLDNESS[is_bold].get(base_character, 720 if character.isupper() else 600)


@lru_cache(maxsize=4096)
def measure_width(text: str, style: str) -> float:
    """Return the width in points of `text` in the named text `style`."""
    size, _, is_bold = TEXT_STYLES[style]
    advances = _ADVANCES_BY_BOLDNESS[is_bold]
    total = sum(advances.get(char) or _estimate_advance(char, is_bold) for char in text)
    return total * size / 1000


@dataclass
class PositionedText:
    """A span with its position. `y` is its baseline."""

    x: float
    y: float
    width: float
    span: Span


@dataclass
class TextBlock:
    """Wrapped rows, positioned relative to their top left corner."""

    texts: list[PositionedText] = field(default_factory=list)
    width: float = 0
    height: float = 0

    def offset_texts(self, x: float, y: float) -> list[PositionedText]:
        """Return copies of the texts for a block whose top left corner is at (`x`, `y`)."""
        return [
            PositionedText(text.x + x, text.y + y, text.width, text.span) for text in self.texts
        ]


def _split_span(span: Span, max_width: float) -> Iterator[Span]:
    """Split `span` into fragments of at most `max_width`, at spaces and underscores if possible."""
    if measure_width(span.text, span.style) <= max_width:
        yield span
        return
    fragment = ""
    for token in re.split(r"(?<=[ _])", span.text):
        parts = [token] if measure_width(token, span.style) <= max_width else list(token)
        for part in parts:
            if fragment and measure_width(fragment + part, span.style) > max_width:
                yield replace(span, text=fragment)
                fragment = ""
            fragment += part
    yield replace(span, text=fragment)


def _compute_reserved_widths(row: Row, max_width: float) -> Iterator[float]:
    """Yield a width per span. The first span of a same-style run reserves the run's width."""
    for style, spans in groupby(row, key=lambda span: span.style):
        widths = [measure_width(span.text, style) + 4 for span in spans]
        yield min(sum(widths) - 4, max_width)
        yield from [0] * (len(widths) - 1)


def _break_lines(row: Row, max_width: float, indent: float) -> list[list[PositionedText]]:
    lines: list[list[PositionedText]] = [[]]
    x = 0.0
    for span, reserved_width in zip(row, _compute_reserved_widths(row, max_width), strict=True):
        for fragment in _split_span(span, max_width * _MAX_OVERFLOW):
            width = measure_width(fragment.text, fragment.style)
            # An event stays on one line with its step number and its priority.
            follows_number = lines[-1] and lines[-1][-1].span.style in _STEP_NUMBER_STYLES
            can_break = lines[-1] and not follows_number and span.style != "priority"
            if can_break and x + max(width, reserved_width) > max_width:
                lines.append([])
                x = indent
            lines[-1].append(PositionedText(x, 0, width, fragment))
            x += max(width, span.min_width) + TEXT_STYLES[fragment.style].size * _SPACE_WIDTH
    return lines


def wrap_rows(rows: Sequence[Row], max_width: float, centered: bool = False) -> TextBlock:
    """Wrap `rows` at about `max_width` points. Continuation lines are indented or `centered`."""
    block = TextBlock()
    indent, row_gap = (0, 0) if centered else (CONTINUATION_INDENT, 2)
    for row in filter(None, rows):
        font_size = max(TEXT_STYLES[span.style].size for span in row)
        for line in _break_lines(row, max_width, indent):
            line_width = line[-1].x + max(line[-1].width, line[-1].span.min_width)
            for text in line:
                text.y = block.height + font_size
                if centered:
                    text.x -= line_width / 2
            block.texts += line
            block.width = max(block.width, line_width)
            block.height += font_size + 3
        block.height += row_gap
    if centered:
        block.texts = block.offset_texts(block.width / 2, 0)
    return block


def wrap_columns(rows: Sequence[Row], column_width: float, column_count: int) -> TextBlock:
    """Distribute `rows` over `column_count` columns of about `column_width` points."""
    block = TextBlock()
    for column_rows in batched(rows, ceil(len(rows) / column_count) or 1, strict=False):
        column = wrap_rows(column_rows, column_width)
        left = block.width + COLUMN_GAP if block.texts else 0
        block.texts += column.offset_texts(left, 0)
        block.width = left + column.width
        block.height = max(block.height, column.height)
    return block
