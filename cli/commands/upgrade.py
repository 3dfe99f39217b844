"""`phaseline upgrade`: stores every object under the current definition of its chart."""

from typing import Annotated

import typer
from typer import Option

from .. import arguments, options
from ..console import build_text, format_count, print_blocks, print_json, print_line


def run_upgrade(
    force: Annotated[
        bool,
        Option(
            "--force", help="Make this definition current, even if it is older or lacks an option."
        ),
    ] = False,
    json: options.Json = False,
    *,
    store_options: options.StoreOptions,
) -> None:
    """Store every object under the changed chart or form, with its new timers and index keys.

    Run it once the old processes have stopped. `verify --against` shows first what would not fit.
    """
    with store_options.open_store() as store:
        result = store.upgrade(force=force)
        for name in arguments.list_missing_charts(store):
            message = f"the objects of {name} were left as they are. Give it by --chart."
            result.failed[name] = message
    if json:
        print_json(result)
    else:
        print_blocks(*(build_text(("✗ ", "red"), reason) for reason in result.failed.values()))
        print_line(f"Upgraded {format_count(result.objects, 'object')}.")
    raise typer.Exit(1 if result.failed else 0)
