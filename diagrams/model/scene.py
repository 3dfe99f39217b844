"""The content of a diagram before layout: boxes, the links between them, and styled text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

MAX_TEXT_LENGTH = 300
DEFAULT_PAGE_SIZE = (1200, 1600)

type Direction = Literal["across", "down"]


def to_printable_line(text: object) -> str:
    """Return `text` as one line of bounded length, with control characters escaped."""
    line = " ".join(str(text).split())
    if len(line) > MAX_TEXT_LENGTH:
        line = f"{line[:MAX_TEXT_LENGTH]}…"
    return line if line.isprintable() else "".join(map(_escape_character, line))


def _escape_character(character: str) -> str:
    return character if character.isprintable() else ascii(character)[1:-1]


@dataclass
class Span:
    """Text in one of `theme.TEXT_STYLES`.

    Attributes:
        css_classes: The classes of the rules that the text represents.
        min_width: The width to reserve for the text, which aligns it as a table cell.
    """

    text: str
    style: str
    css_classes: Sequence[str] = ()
    tooltip: str = ""
    min_width: float = 0

    def __post_init__(self) -> None:
        self.text = to_printable_line(self.text)
        self.tooltip = to_printable_line(self.tooltip)


type Row = list[Span]


@dataclass(eq=False)
class Box:
    """A state, region, chart or table cell.

    Attributes:
        kind: A key of `theme.BOX_STYLES`.
        flow: Whether children are positioned by their links, or stacked `down` or `across`.
        highlight: A key of `theme.HIGHLIGHT_STYLES`, which overrides the style of `kind`.
        width_share: The box's relative width, in a parent whose `flow` is `across`.
        row_width: The width at which `rows` wrap, in one column, if not the default.
    """

    kind: str
    title: list[Row] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    children: list[Box] = field(default_factory=list)
    flow: Literal["linked", "down", "across"] = "linked"
    highlight: str = ""
    css_class: str = ""
    width_share: int = 1
    row_width: int | None = None

    def walk(self) -> Iterator[Box]:
        """Yield this box and its descendants in pre-order."""
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(eq=False)
class Link:
    """An arrow. With no `source` it is an initial marker, which starts at a dot in `container`."""

    source: Box | None
    target: Box
    rows: list[Row] = field(default_factory=list)
    container: Box | None = None
    is_taken: bool = False
    is_dashed: bool = False


@dataclass
class Scene:
    """A whole diagram. With no `direction`, links run in the one that fits `page_size` better."""

    name: str
    root: Box
    links: list[Link] = field(default_factory=list)
    direction: Direction | None = None
    page_size: tuple[int, int] = DEFAULT_PAGE_SIZE

    def compute_paths(self) -> dict[Box, tuple[Box, ...]]:
        """Map each box to the boxes from the root down to it, inclusive."""
        paths: dict[Box, tuple[Box, ...]] = {self.root: (self.root,)}
        for box in self.root.walk():
            paths |= {child: (*paths[box], child) for child in box.children}
        return paths


def stack_scenes(
    scenes: Sequence[Scene], title: str | None = None, direction: Direction | None = None
) -> Scene:
    """Return one scene that shows `scenes` from top to bottom, under an optional `title`."""
    title_rows = [[Span(title, "chart")]] if title else []
    root = Box("group", title_rows, children=[scene.root for scene in scenes], flow="down")
    links = [link for scene in scenes for link in scene.links]
    return Scene(title or scenes[0].name, root, links, direction)
