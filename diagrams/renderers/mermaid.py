"""Renders a scene as a Mermaid state diagram."""

import re
from collections.abc import Iterator, Sequence

from ..model.notation import join_row
from ..model.scene import Box, Link, Row, Scene
from ..model.theme import HIGHLIGHT_STYLES

# Mermaid may read these as syntax, HTML or Markdown: any character but letters, digits and a few
# marks; an underscore at the edge of a word; and the space in "direction LR", anywhere in a line.
_SYNTAX = re.compile(r"[^\w ,/→…×]|(?<![^\W_])_|_(?![^\W_])|(?i:(?<=direction) )")


def render_mermaid(scene: Scene) -> str:
    """Return `scene` as the source of a `stateDiagram-v2`."""
    writer, root = _MermaidWriter(scene), scene.root
    top_boxes = root.children if root.kind == "group" else [root]
    lines = [line for box in top_boxes for line in writer.format_box(box)]
    lines += [writer.format_link(link.source, link) for link in scene.links if link.source]
    for highlight, style in HIGHLIGHT_STYLES.items():
        if names := [name for box, name in writer.names.items() if box.highlight == highlight]:
            lines.append(f"classDef {highlight} fill:{style.fill},stroke:{style.stroke}")
            lines.append(f"class {','.join(names)} {highlight}")
    return "".join(["stateDiagram-v2\n", *(f"  {line}\n" for line in lines)])


def _escape_text(text: str) -> str:
    text = text.replace("$$", "$\N{WORD JOINER}$")  # Even when escaped, $$ opens a formula.
    return _SYNTAX.sub(lambda match: f"#{ord(match[0])};", text)


def _format_rows(rows: Sequence[Row]) -> str:
    return "<br/>".join(_escape_text(join_row(row)) for row in rows)


class _MermaidWriter:
    def __init__(self, scene: Scene) -> None:
        self._paths = scene.compute_paths()
        self.names = {box: f"n{index}" for index, box in enumerate(self._paths)}
        self._direction = "TB" if scene.direction == "down" else "LR"
        self._initial_links = {link.container: link for link in scene.links if not link.source}

    def format_box(self, box: Box) -> Iterator[str]:
        name = self.names[box]
        title = _format_rows(box.title) or "#160;"
        if not box.children:
            yield f'state "{title}" as {name}'
            if box.rows:
                yield f"{name} : {_format_rows(box.rows)}"
            if box.kind == "final":
                yield f"{name} --> [*]"
            return
        yield f'state "{title}" as {name} {{'
        yield f"  direction {self._direction}"
        for index, child in enumerate(box.children):
            if index and child.kind == "region":
                yield "  --"
            yield from (f"  {line}" for line in self.format_box(child))
        if initial_link := self._initial_links.get(box):
            # Mermaid would move a deeper target to this level, so point at the child around it.
            initial_child = self._paths[initial_link.target][len(self._paths[box])]
            yield f"  [*] --> {self.names[initial_child]}"
        yield "}"
        if box.rows:
            yield f"note right of {name} : {_format_rows(box.rows)}"

    def format_link(self, source: Box, link: Link) -> str:
        label = f" : {_format_rows(link.rows)}" if link.rows else ""
        return f"{self.names[source]} --> {self.names[link.target]}{label}"
