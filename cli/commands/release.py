"""`phaseline release`: releases a halted object."""

from typing import Annotated

from typer import Option

from phaseline.machines import Verdict

from .. import arguments, options
from ..output.trail import exit_with_verdict


def run_release(
    ref: arguments.Ref,
    reason: Annotated[str, Option(metavar="TEXT", help="What was fixed, for the trail.")] = "",
    restore: Annotated[
        bool, Option("--restore", help="First rewrite its damaged or altered row from its trail.")
    ] = False,
    json: options.Json = False,
    *,
    store_options: options.StoreOptions,
) -> None:
    """Release a halted object, once the cause has been fixed.

    Its held effects and timers run again. Events from outside that it rejected are not resent.
    """
    with store_options.open_store() as store:
        arguments.get_chart_for_ref(store, ref)
        entries = [*store.restore(ref, reason).entries] if restore else []
        if not restore or store.get(ref).snapshot.halted:
            entries += store.release(ref, reason).entries
        exit_with_verdict(store, Verdict(entries), json)
