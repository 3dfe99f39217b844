"""`phaseline verify`: replays the trail against the stored objects, or against a changed chart."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from phaseline.persistence import Verification

from .. import options
from ..console import build_text, format_count, print_blocks, print_json, print_line, print_warning
from ..loading import is_form_file, load_chart, load_form_chart


def run_verify(
    refs: Annotated[list[str] | None, Argument(metavar="REF", help="Only these objects.")] = None,
    against: Annotated[
        list[str] | None,
        Option(metavar="CHART", help="A changed chart, or a changed form file. May be repeated."),
    ] = None,
    json: options.Json = False,
    *,
    store_options: options.StoreOptions,
) -> None:
    """Rebuild objects from the trail, and report each one's first difference.

    With --against, report the histories that a changed chart would treat differently.
    Nothing is written, and no handler is called.
    """
    changed_charts = [
        load_form_chart(Path(name)) if is_form_file(name) else load_chart(name)
        for name in against or ()
    ]
    with store_options.open_store() as store:
        result = store.verify(*(refs or ()), against=changed_charts)
    passed = bool(result) and not (result.outdated or result.missing_charts)
    if json:
        print_json({"ok": passed, **asdict(result)})
    else:
        _print_verification(result, passed)
    raise typer.Exit(0 if passed else 1)


def _print_verification(result: Verification, passed: bool) -> None:
    print_blocks(*(build_text(("✗ ", "red"), str(difference)) for difference in result.differences))
    if result.missing_charts:
        print_warning(f"to replay {', '.join(result.missing_charts)} in full, pass it by --chart.")
    if result.outdated:
        print_warning(
            f"another definition stored {format_count(result.outdated, 'object')}. Pass that one "
            "by --chart or --form, or run `phaseline upgrade`."
        )
    if result.unchecked:
        print_line(
            f"{format_count(result.unchecked, 'entry', 'entries')} could not be run again: "
            "erased, pruned, of another definition, or with a default from a factory."
        )
    if passed:
        outcome = "no differences", "green"
    elif result:
        outcome = "inconclusive", "bold red"
    else:
        outcome = format_count(len(result.differences), "difference"), "bold red"
    object_count = format_count(result.objects, "object")
    entry_count = format_count(result.entries, "entry", "entries")
    print_line(f"{object_count}, {entry_count}: ", outcome)
