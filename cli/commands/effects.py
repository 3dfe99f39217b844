"""`phaseline effects`: lists effects, and what each open one is waiting for."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Annotated, cast

from typer import Argument, Option

from phaseline.machines import Effect, NotFound
from phaseline.machines.engine import OPEN_STATUSES, STATUSES, Status

from .. import options
from ..output import pagination
from ..output.formatting import abbreviate_value, describe_effect_progress


def run_effects(
    ref: Annotated[str | None, Argument(metavar="REF", help="Only this object's.")] = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Only of this name.")] = None,
    status: Annotated[
        list[str] | None,
        Option("--status", metavar="STATUS", help=f"{', '.join(STATUSES)}. May be repeated."),
    ] = None,
    include_settled: Annotated[bool, Option("--all", help="Settled effects too.")] = False,
    after: pagination.After = None,
    limit: pagination.Limit = None,
    json: options.Json = False,
    *,
    store_options: options.StoreOptions,
) -> None:
    """List the effects that are not settled, and what each waits for.

    \b
    phaseline effects --status unknown
    phaseline effects conversation/c1 --all
    """
    statuses = cast(Sequence[Status], status or (() if include_settled else OPEN_STATUSES))
    with store_options.open_store() as store:
        if ref and not store.log(ref, limit=1):
            raise NotFound(f"there is no {ref}.")
        now = store.clock()

        def fetch_page(after: str | None, limit: int) -> list[Effect]:
            return store.effects(ref, name=name, status=statuses, after=after, limit=limit)

        def format_row(effect: Effect) -> list[str]:
            details = f"{describe_effect_progress(effect, now)} {abbreviate_value(effect.data)}"
            return [effect.id, effect.status, str(effect.attempts), details.strip()]

        listing = pagination.Listing(fetch_page, attrgetter("id"), after, limit)
        if json:
            listing.print_json(iter)
        else:
            empty_message = (
                "No effect found." if status or include_settled else "No effect is open."
            )
            listing.print_table(["Effect", "Status", "Tries", "Details"], format_row, empty_message)
