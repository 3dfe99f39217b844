"""The fonts, colours and sizes that every format shares."""

from typing import NamedTuple

from .scene import Box

LATIN_FONTS = ("Helvetica", "Arial", "Liberation Sans")  # metrically identical
CHINESE_FONTS = ("PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC")

LINE_COLOR = "#64748b"
INITIAL_MARKER_COLOR = "#334155"
ACTIVE_COLOR = "#2563eb"


class TextStyle(NamedTuple):
    size: int
    color: str
    is_bold: bool = False


TEXT_STYLES = {
    "chart": TextStyle(18, "#0f172a", is_bold=True),
    "name": TextStyle(13, "#0f172a", is_bold=True),
    "region": TextStyle(13, "#475569", is_bold=True),
    "label": TextStyle(13, "#334155"),
    "note": TextStyle(11, "#526175"),
    "field": TextStyle(11, "#0f172a", is_bold=True),
    "event": TextStyle(11, "#0f172a"),
    "guard": TextStyle(11, "#a34a08"),
    "priority": TextStyle(11, "#a34a08", is_bold=True),
    "action": TextStyle(11, "#047857"),
    "timer": TextStyle(11, "#7c3aed"),
    "tag": TextStyle(11, "#0e7490"),
    "taken": TextStyle(11, "#1d4ed8"),
    "step": TextStyle(11, "#1d4ed8", is_bold=True),
    "rejected": TextStyle(11, "#b91c1c"),
    "rejected_step": TextStyle(11, "#b91c1c", is_bold=True),
    "count": TextStyle(13, "#9a3412", is_bold=True),
}


class BoxStyle(NamedTuple):
    fill: str | None
    stroke: str | None
    stroke_width: float = 1
    is_dashed: bool = False


BOX_STYLES = {
    "group": BoxStyle(None, None),
    "chart": BoxStyle("#ffffff", "#cbd5e1"),
    "region": BoxStyle(None, "#94a3b8", is_dashed=True),
    "parent": BoxStyle("#f1f5f9", "#b6c2d2"),
    "nested": BoxStyle("#e4eaf2", "#a5b3c6"),
    "state": BoxStyle("#ffffff", LINE_COLOR, 1.2),
    "final": BoxStyle("#ffffff", LINE_COLOR, 1.2),
    "history": BoxStyle("#ffffff", INITIAL_MARKER_COLOR, 1.2),
    "cell": BoxStyle("#ffffff", "#cbd5e1"),
    "heading": BoxStyle("#f1f5f9", "#cbd5e1"),
}

HIGHLIGHT_STYLES = {
    "active": BoxStyle("#dbeafe", ACTIVE_COLOR, 2.2),
    "ancestor": BoxStyle("#eff6ff", "#7ba7f5", 1.4),
    "few": BoxStyle("#fff7ed", "#fdba74", 1.4),
    "some": BoxStyle("#ffedd5", "#fb923c", 1.8),
    "most": BoxStyle("#fed7aa", "#ea580c", 2.2),
    "good": BoxStyle("#dcfce7", "#16a34a", 1.6),
    "warning": BoxStyle("#fef3c7", "#d97706", 1.6),
    "error": BoxStyle("#fee2e2", "#dc2626", 1.6),
    "inactive": BoxStyle("#e2e8f0", "#94a3b8", 1.2),
}


def get_box_style(box: Box) -> BoxStyle:
    """Return the style of the box's highlight, or of its kind if it has none."""
    return HIGHLIGHT_STYLES[box.highlight] if box.highlight else BOX_STYLES[box.kind]
