"""`phaseline create`: creates a stored object."""

from typing import Annotated

from typer import Option

from phaseline.machines.scenarios.payloads import add_language
from phaseline.persistence.handle import build_creation

from .. import arguments, options
from ..output.trail import exit_with_verdict


def run_create(
    ref: arguments.Ref,
    pairs: arguments.Pairs = None,
    data: arguments.DataText = None,
    state: Annotated[
        list[str] | None,
        Option(metavar="STATE", help="Adopt it in this state. Repeat it for parallel regions."),
    ] = None,
    actor: arguments.Actor = None,
    event_id: arguments.EventId = None,
    lang: options.Lang = None,
    json: options.Json = False,
    *,
    store_options: options.StoreOptions,
) -> None:
    """Create an object, and the SQLite file if there is none yet.

    \b
    phaseline create session/s1 user=u1 --db agent.db
    phaseline create order/17 --state PAID --chart shop.py:ORDER --db shop.db
    """
    if "/" not in ref and pairs and "=" not in pairs[0]:  # CHART ID, as `Store.create` takes them
        ref, pairs = f"{ref}/{pairs[0]}", pairs[1:]
    with store_options.open_store(create=True) as store:
        chart = arguments.get_chart_for_ref(store, ref)
        handle = store.build_handle(ref)
        payload = add_language(
            chart, arguments.parse_data_arguments(pairs, data, chart, None), lang
        )
        command = build_creation(handle, payload, state=state or (), event_id=event_id, actor=actor)
        exit_with_verdict(store, store.executor.execute(command), json, lang)
