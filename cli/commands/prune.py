"""`phaseline prune`: deletes the records of objects that ended long ago."""

from typing import Annotated

from typer import Argument, Option

from .. import arguments, options
from ..console import escape_text, format_count, print_blocks, print_json, print_line


def run_prune(
    older_than: Annotated[
        str, Option(metavar="DURATION", help="The minimum time since they ended, such as 90d.")
    ],
    names: Annotated[
        list[str] | None, Argument(metavar="CHART", help="Only these charts and their parts.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the objects, and delete nothing.")
    ] = False,
    yes: arguments.Yes = False,
    json: options.Json = False,
    *,
    store_options: options.StoreOptions,
) -> None:
    """Delete the trail, effects and content of objects that have reached a final state.

    Each keeps its id, its state and one entry, so that a late event cannot start it again.
    """
    age = arguments.parse_duration_option("--older-than", older_than)
    with store_options.open_store() as store:
        charts = [arguments.get_chart(store, name) for name in names or ()]
        if not dry_run:
            scope = escape_text(", ".join(names or ["every chart"]))
            question = f"Prune what ended over {older_than} ago, of {scope}?"
            arguments.require_confirmation(question, yes)
        refs = store.prune(age, *charts, dry_run=dry_run)
    if json:
        print_json({"pruned": refs, "dry_run": dry_run})
    elif dry_run:
        print_blocks(*refs, f"Would prune {format_count(len(refs), 'object')}.")
    else:
        print_line(f"Pruned {format_count(len(refs), 'object')}.")
