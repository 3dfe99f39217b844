"""`Diagram`, and the formats that it can be rendered in."""

from collections.abc import Callable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path

from phaseline.machines import BadInput

from .layout.shapes import Picture, build_picture
from .model.scene import Scene
from .renderers.svg import render_svg
lazy from .renderers.cairo import render_with_cairo
lazy from .renderers.dot import render_dot
lazy from .renderers.mermaid import render_mermaid

FORMATS = ("svg", "png", "pdf", "dot", "mmd", "md", "html", "xstate")
_BINARY_FORMATS = ("png", "pdf")
_FORMAT_ALIASES = {"gv": "dot", "mermaid": "mmd", "markdown": "md", "htm": "html", "json": "xstate"}
_UNSUPPORTED_FORMAT_ERRORS = {
    "md": "Markdown holds a chart's table of rules, which this view does not have.",
    "xstate": "an XState configuration describes a chart, and this view is not one.",
    "html": "an HTML player steps through a run, and there is none here. Give it a scenario or a "
    "stored object (in Python, a `trail`).",
}


def resolve_format(path: str | PathLike[str] | None, format: str | None = None) -> str:
    """Return the name in `FORMATS` for `format`, or for the extension of `path` if it is None.

    Raises:
        BadInput: If the format or extension is unknown.
    """
    name = (format or Path(path or "").suffix).lower().lstrip(".")
    name = _FORMAT_ALIASES.get(name, name)
    if name not in FORMATS:
        cause = f"{format!r} is not a format" if format else f"{path} has no known extension"
        raise BadInput(f"{cause}. A diagram can be written as {', '.join(FORMATS)}.")
    return name


class Diagram:
    """The result of `draw` and the other views. The same input always gives the same bytes.

    Args:
        scene: What the picture formats show.
        text_renderers: A function for each further format that this view supports.
    """

    def __init__(
        self, scene: Scene, text_renderers: Mapping[str, Callable[[], str]] | None = None
    ) -> None:
        self._scene = scene
        self._text_renderers = text_renderers or {}

    @cached_property
    def _picture(self) -> Picture:
        return build_picture(self._scene)

    def text(self, format: str = "svg") -> str:
        """Return the diagram in a text format: any of `FORMATS` but `png` and `pdf`.

        Raises:
            BadInput: If `format` is unknown, binary, or not supported by this view.
        """
        match format := resolve_format(None, format):
            case "svg":
                return render_svg(self._picture)
            case "dot":
                return render_dot(self._scene)
            case "mmd":
                return render_mermaid(self._scene)
        if format in _BINARY_FORMATS:
            raise BadInput(f"{format} is not text. Use `render` or `save`.")
        if format not in self._text_renderers:
            raise BadInput(_UNSUPPORTED_FORMAT_ERRORS[format])
        return self._text_renderers[format]()

    def render(self, format: str = "svg") -> bytes:
        """Return the content of a file in any of `FORMATS`.

        Raises:
            BadInput: If this view does not support `format`, or a PNG or PDF lacks a font.
        """
        format = resolve_format(None, format)
        if format in _BINARY_FORMATS:
            return render_with_cairo(self._picture, format)
        return self.text(format).encode()

    def save(self, path: str | PathLike[str], format: str | None = None) -> Path:
        """Write the diagram to `path`, creating missing directories, and return that path.

        The format defaults to that of the extension. If rendering fails, an existing file is kept.
        """
        content = self.render(resolve_format(path, format))
        output_path = Path(path).expanduser()
        output_path.parent.mkdir(parents=True, exist_ok=True)
        output_path.write_bytes(content)
        return output_path

    def _repr_svg_(self) -> str:
        return self.text("svg")

    def __repr__(self) -> str:
        return f"<Diagram of {self._scene.name}>"
