"""`phaseline list`: lists stored objects by state and by index."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Annotated, Any

import msgspec
from typer import Argument, Option

from phaseline.machines import BadInput, Chart, Snapshot
from phaseline.machines.engine import SerializedSnapshot, deserialize_snapshot, serialize_snapshot
from phaseline.persistence import Store

from .. import arguments, options
from ..console import build_table, print_blocks, print_json, print_line
from ..loading import is_document_path
from ..output import pagination
from ..output.formatting import format_state


def run_list(
    name: Annotated[str | None, Argument(metavar="CHART", help="A chart, or its name.")] = None,
    state: Annotated[
        list[str] | None,
        Option("--state", metavar="STATE", help="In this state. If repeated, in any of them."),
    ] = None,
    where: Annotated[
        list[str] | None,
        Option("--where", metavar="INDEX=VALUE", help="With this index value. May be repeated."),
    ] = None,
    halted: Annotated[bool, Option("--halted", help="Only those that are halted.")] = False,
    after: pagination.After = None,
    limit: pagination.Limit = None,
    lang: options.Lang = None,
    json: options.Json = False,
    *,
    store_options: options.StoreOptions,
) -> None:
    """List a chart's objects in the order of their ids; with no CHART, count each chart's.

    \b
    phaseline list task --state RUNNING --where session=s1
    """
    if name and (":" in name or is_document_path(name)):
        other_charts = [other for other in store_options.chart or () if other != name]
        store_options = replace(store_options, chart=[*other_charts, name])
        name = store_options.user_charts[-1].name
    with store_options.open_store() as store:
        if name is None:
            if state or where or halted or after or limit:
                raise BadInput("name the chart whose objects to list, such as: phaseline list task")
            _print_totals(store, json)
            return
        chart = arguments.get_chart(store, name)
        index_values = dict(map(arguments.parse_pair, where or ()))
        if len(index_values) < len(where or ()):
            raise BadInput("--where names an index twice. Give each index one value.")

        def fetch_page(after: str | None, limit: int) -> Sequence[SerializedSnapshot]:
            query = store.charts.build_query(chart, state or (), index_values, after, limit)
            rows = store.queries.find_objects(query)
            return [_serialize_row(chart, row) for row in rows]

        after_id = after and after.removeprefix(f"{name}/")
        predicate = attrgetter("halted") if halted else None
        listing = pagination.Listing(fetch_page, _get_id, after_id, limit, predicate)
        if json:
            listing.print_json(partial(map, _convert_to_json))
        else:
            format_row = partial(_format_row, chart, lang)
            listing.print_table(["Object", "State"], format_row, f"No {name} found.")


def _serialize_row(chart: Chart[Any], row: Snapshot | SerializedSnapshot) -> SerializedSnapshot:
    """Return the stored form of `row`. A damaged row is reported as halted."""
    if isinstance(row, Snapshot):
        return serialize_snapshot(row)
    if row.fingerprint != chart.fingerprint:
        return row
    return msgspec.structs.replace(row, halted=deserialize_snapshot(chart, row).halted)


def _get_id(row: SerializedSnapshot) -> str:
    return row.ref.partition("/")[2]


def _format_row(chart: Chart[Any], lang: str | None, row: SerializedSnapshot) -> list[str]:
    state = chart.configuration(row.state)
    state_text = ", ".join(row.state) if state is None else format_state(chart, state, lang)
    if row.halted:
        state_text += f" (halted: {row.halted})"
    elif row.erased:
        state_text += " (erased)"
    return [row.ref, state_text]


def _convert_to_json(row: SerializedSnapshot) -> dict[str, Any]:
    data = None
    with suppress(msgspec.DecodeError):  # A damaged row is listed too.
        data = msgspec.json.decode(row.data)
    return {
        "ref": row.ref,
        "id": _get_id(row),
        "state": row.state,
        "data": data,
        "halted": row.halted,
        "erased": row.erased,
    }


def _print_totals(store: Store, json: bool) -> None:
    totals = {name: total for name, total in store.queries.count_stored_objects().items() if total}
    if json:
        print_json(totals)
    elif totals:
        print_blocks(build_table(["Chart", "Objects"], totals.items()))
    else:
        print_line("No object found.", stderr=True)
    if missing_names := ", ".join(name for name in totals if name not in store.charts.names):
        hint = f"To list or show {missing_names}, pass each one's chart by --chart."
        print_line(hint, stderr=True)
