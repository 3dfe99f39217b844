"""`phaseline copy`: copies a store from SQLite to PostgreSQL, and verifies the copy."""

from typing import Annotated

from typer import Argument

from phaseline.persistence import copy_store

from .. import options
from ..console import format_count, print_json, print_line


def run_copy(
    source: Annotated[str, Argument(metavar="SOURCE", help="The SQLite file.")],
    destination: Annotated[
        str,
        Argument(metavar="DESTINATION", help="The URL of a PostgreSQL database with no objects."),
    ],
    json: options.Json = False,
) -> None:
    """Copy every namespace of a SQLite store to PostgreSQL, and compare every row.

    Stop the application and its workers first. If anything fails, nothing is copied.
    """
    report = copy_store(source, destination)
    if json:
        print_json(report)
        return
    object_count = format_count(report.objects, "object")
    entry_count = format_count(report.entries, "entry", "entries")
    effect_count = format_count(report.effects, "effect")
    print_line(
        f"Copied {object_count}, {entry_count} and {effect_count}: ", ("no differences", "green")
    )
    print_line("Use only the copy from now on: each store would deliver the pending effects.")
