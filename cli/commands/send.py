"""`phaseline send`: sends one event to a stored object."""

from typing import Annotated

from typer import Argument, Option

from phaseline.machines import Event

from .. import arguments, options
from ..console import print_line
from ..output.trail import exit_with_verdict


def run_send(
    ref: arguments.Ref,
    event: Annotated[str, Argument(metavar="EVENT", help="The event's name.")],
    pairs: arguments.Pairs = None,
    data: arguments.DataText = None,
    actor: arguments.Actor = None,
    event_id: arguments.EventId = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what would happen, and store nothing.")
    ] = False,
    lang: options.Lang = None,
    json: options.Json = False,
    *,
    store_options: options.StoreOptions,
) -> None:
    """Send an event, and show all that it caused. Its effects are left for a worker.

    \b
    phaseline send task/t1 started --db agent.db
    phaseline send conversation/c1 user_spoke intent=true fields.category=pump
    """
    with store_options.open_store() as store:
        chart = arguments.get_chart_for_ref(store, ref)
        payload = arguments.parse_data_arguments(pairs, data, chart, event)
        target = store.get(ref)
        if dry_run:
            print_line("A dry run: nothing is stored.", style="dim", stderr=True)
            verdict = target.explain(event, payload, actor=actor)
        else:  # Unlike `send`, this returns a verdict when a guard or an action raises.
            [verdict] = store.send_many([Event(ref, event, payload, event_id, actor)])
        exit_with_verdict(store, verdict, json, lang)
