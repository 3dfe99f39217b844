"""Terminal output. Every value is printed as text, never interpreted as markup or escape codes."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic_core import to_jsonable_python
lazy from rich import box
lazy from rich.console import Console, RenderableType
lazy from rich.table import Table
lazy from rich.text import Text

from .streams import get_stdout

# Control characters, line separators, bidirectional overrides and lone surrogates.
_UNSAFE_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNLIMITED_WIDTH = 10_000

type TextPart = str | Text | tuple[str, str]


def escape_text(value: object) -> str:
    """Return `value` as one line of text, with each unsafe character as an escape sequence."""
    return _UNSAFE_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], str(value))


def format_count(count: int, singular: str, plural: str = "") -> str:
    """Return `count` and its noun. The default `plural` is `singular` with an s."""
    noun = singular if count == 1 else plural or f"{singular}s"
    return f"{count:,} {noun}"


def build_text(*parts: TextPart, style: str = "") -> Text:
    """Join strings, `(string, style)` pairs and earlier results into one escaped line."""
    line = Text(style=style)
    for part in parts:
        if isinstance(part, str):
            line.append(escape_text(part))
        elif isinstance(part, tuple):
            content, part_style = part
            line.append(escape_text(content), part_style)
        else:
            line.append_text(part)
    return line


def build_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Return a table whose long cells wrap. If every heading is empty, it has no header."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    table.show_header = any(headings)
    for heading in headings:
        table.add_column(build_text(heading), overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else build_text(str(cell)) for cell in row))
    return table


def create_console(*, stderr: bool = False) -> Console:
    """Return a console that honours NO_COLOR, and wraps lines only on a terminal."""
    stream = sys.stderr if stderr else get_stdout()
    console = Console(file=stream, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    return console


def print_line(*parts: TextPart, style: str = "", stderr: bool = False) -> None:
    """Print `build_text(*parts)` without wrapping it."""
    create_console(stderr=stderr).print(build_text(*parts, style=style), soft_wrap=True)


def print_blocks(*blocks: RenderableType, stderr: bool = False) -> None:
    """Print strings and the results of `build_text` and `build_table`, each on a new line."""
    console = create_console(stderr=stderr)
    for block in blocks:
        if isinstance(block, str):
            block = build_text(block)
        if console.is_terminal:
            console.print(_wrap_with_indent(block, console) if isinstance(block, Text) else block)
        elif isinstance(block, Text):
            print(block.plain, file=console.file)
        else:
            with console.capture() as capture:
                console.print(block)
            without_padding = re.sub(" +\n", "\n", capture.get())
            console.file.write(without_padding)


def _wrap_with_indent(line: Text, console: Console) -> Text:
    """Wrap `line` to the console's width, with a hanging indent."""
    if line.cell_len <= console.width:
        return line
    indent = len(line.plain) - len(line.plain.lstrip(" "))
    rows = line[indent:].wrap(console, max(console.width - indent - 2, 10), overflow="fold")
    return Text(" " * indent) + Text("\n" + " " * (indent + 2)).join(rows)


def print_error(message: object) -> None:
    """Print `message` to standard error, after `error:`."""
    _print_diagnostic(("error: ", "bold red"), message)


def print_warning(message: object) -> None:
    """Print `message` to standard error, after `warning:`."""
    _print_diagnostic(("warning: ", "yellow"), message)


def _print_diagnostic(prefix: tuple[str, str], message: object) -> None:
    escaped = "\n".join(map(escape_text, str(message).split("\n")))
    create_console(stderr=True).print(Text.assemble(prefix, escaped), soft_wrap=True)


def format_json(value: Any, *, indent: int | None = None) -> str:
    """Return JSON that is safe on a terminal. Models, records and timestamps are converted."""
    is_unicode = (get_stdout().encoding or "utf").lower().startswith("utf")
    text = json.dumps(value, ensure_ascii=not is_unicode, indent=indent, default=_convert_to_json)
    return _UNSAFE_CHARACTER.sub(_escape_json_character, text)


def print_json(value: Any) -> None:
    """Print `value` as indented JSON."""
    print(format_json(value, indent=2), file=get_stdout())


def _escape_json_character(match: re.Match[str]) -> str:
    character = match[0]
    return character if character == "\n" else f"\\u{ord(character):04x}"


def _convert_to_json(value: Any) -> Any:
    if field_names := getattr(value, "__struct_fields__", None):
        return {name: getattr(value, name) for name in field_names}
    return to_jsonable_python(value, fallback=str)
