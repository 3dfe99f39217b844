"""Prints any number of records while holding one page of them in memory."""

import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, islice
from typing import Annotated, Any

from typer import Option
lazy from rich.cells import cell_len
lazy from rich.text import Text

from ..console import escape_text, format_json, print_blocks, print_line
from ..streams import get_stdout

PAGE_SIZE = 500
DEFAULT_TERMINAL_LIMIT = 50

After = Annotated[
    str | None, Option("--after", metavar="ID", help="Start after the record with this id.")
]
Limit = Annotated[
    int | None,
    Option(
        "--limit",
        "-n",
        min=1,
        metavar="N",
        show_default=False,
        help=f"At most N records. By default {DEFAULT_TERMINAL_LIMIT} on a terminal, and all in "
        "a pipe or JSON.",
    ),
]


@dataclass
class Listing[T]:
    """A paged query, with the options `--after` and `--limit`.

    Attributes:
        fetch_page: Returns up to a number of records that follow an id.
        get_id: Returns a record's id.
        predicate: If set, only the records that satisfy it are listed.
    """

    fetch_page: Callable[[str | None, int], Sequence[T]]
    get_id: Callable[[T], str]
    after: str | None
    limit: int | None
    predicate: Callable[[T], object] | None = None

    def print_json(self, serialize_page: Callable[[Sequence[T]], Iterable[Any]]) -> None:
        """Print one JSON array, with one record on each line."""
        stdout, is_empty = get_stdout(), True
        for page in self._iterate_pages(self.limit):
            for value in serialize_page(page):
                stdout.write(("[\n" if is_empty else ",\n") + format_json(value))
                is_empty = False
        stdout.write("[]\n" if is_empty else "\n]\n")

    def print_lines(
        self, format_page: Callable[[Sequence[T]], Iterable[Text]], empty_message: str
    ) -> None:
        """Print the lines of each page, or `empty_message` to standard error."""
        default_limit = DEFAULT_TERMINAL_LIMIT if get_stdout().isatty() else None
        is_empty = True
        for page in self._iterate_pages(self.limit or default_limit):
            print_blocks(*format_page(page))
            is_empty = False
        if is_empty:
            print_line(empty_message, style="dim", stderr=True)

    def print_table(
        self, headings: Sequence[str], format_row: Callable[[T], Sequence[str]], empty_message: str
    ) -> None:
        """Print a table whose columns widen as pages arrive. The last column is not padded."""
        widths: list[int] = []

        def format_page(page: Sequence[T]) -> Iterator[Text]:
            is_first_page = not widths
            rows = [[escape_text(cell) for cell in format_row(record)] for record in page]
            columns = zip(widths or map(len, headings), zip(*rows, strict=True), strict=True)
            widths[:] = [max(width, *map(cell_len, cells)) for width, cells in columns]
            if is_first_page:
                yield Text(_pad_cells(headings, widths), "bold")
            for cells in rows:
                yield Text(_pad_cells(cells, widths))

        self.print_lines(format_page, empty_message)

    def _iterate_records(self, page_size: int) -> Iterator[T]:
        after = self.after
        while page := self.fetch_page(after, page_size):
            yield from filter(self.predicate, page) if self.predicate else page
            after = self.get_id(page[-1])

    def _iterate_pages(self, limit: int | None) -> Iterator[Sequence[T]]:
        """Yield up to `limit` records in pages, then print how to continue if there are more."""
        fetch_size = min(limit + 1, PAGE_SIZE) if limit and not self.predicate else PAGE_SIZE
        records = self._iterate_records(fetch_size)
        selected_records = islice(records, limit and min(limit, sys.maxsize))
        page: Sequence[T] = ()
        for page in batched(selected_records, PAGE_SIZE, strict=False):
            yield page
        if next(records, None) is not None:
            get_stdout().flush()
            last_id = shlex.quote(self.get_id(page[-1]))
            print_line(f"There are more. Go on with --after {last_id}", style="dim", stderr=True)


def _pad_cells(cells: Sequence[str], widths: Sequence[int]) -> str:
    pairs = zip(cells, widths, strict=True)
    return "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in pairs).rstrip()
