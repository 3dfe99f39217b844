"""`phaseline log`: prints the trail, or exports one object's history as a scenario."""

import re
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from typer import Argument, Option

from phaseline.machines import BadInput, Entry, NotFound
from phaseline.machines.engine import TrailQuery
from phaseline.machines.scenarios.yaml_writer import format_scenario
from phaseline.persistence import Store
lazy from phaseline.persistence.simulation.export import export_scenario

from .. import arguments, options
from ..console import print_blocks, print_json, print_line, print_warning
from ..loading import make_relative
from ..output import pagination
from ..output.trail import TrailFormatter, find_entry, load_commit, serialize_entry
from ..streams import get_stdout

Timestamp = Annotated[
    str | None, Option(metavar="TIME", help="ISO 8601, in UTC by default; or an age, such as 2h.")
]
RelatedId = Annotated[str | None, Option(metavar="ID", help="Only the entries related to it.")]

_ENTRY_ID = re.compile(".+#[0-9]{1,18}")


def run_log(
    ref: Annotated[
        str | None,
        Argument(metavar="REF", help="An object; or an entry, as task/t1#3, for its commit."),
    ] = None,
    session: RelatedId = None,
    task: RelatedId = None,
    provider_call: RelatedId = None,
    conversation: RelatedId = None,
    related: Annotated[
        list[str] | None,
        Option(metavar="NAME=ID", help="The same for any of a chart's related names."),
    ] = None,
    source: Annotated[
        Literal["user", "system", "market"] | None, Option(help="Only from this source.")
    ] = None,
    since: Timestamp = None,
    until: Timestamp = None,
    rejected: Annotated[bool, Option("--rejected", help="Only rejections and halts.")] = False,
    causes: Annotated[
        bool, Option("--causes", help="With each entry, its whole commit as a tree of causes.")
    ] = False,
    newest_first: Annotated[
        bool, Option("--newest-first", "-r", help="Reverse the order.")
    ] = False,
    after: pagination.After = None,
    limit: pagination.Limit = None,
    scenario: Annotated[
        bool, Option("--scenario", help="Write the history of REF as a scenario that passes.")
    ] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The file for the scenario.")
    ] = None,
    lang: options.Lang = None,
    json: options.Json = False,
    *,
    store_options: options.StoreOptions,
) -> None:
    """Show the trail, oldest first. Times are UTC, ← names a cause and ⇒ an effect.

    \b
    phaseline log task/t1 --causes
    phaseline log --session s1 --rejected --since 2h
    phaseline log conversation/c1 --scenario -o incident.yaml
    """
    id_options = {
        "session": session,
        "task": task,
        "provider_call": provider_call,
        "conversation": conversation,
    }
    related_ids = {
        name: id.removeprefix(f"{name}/") for name, id in id_options.items() if id is not None
    }
    related_ids.update(map(arguments.parse_pair, related or ()))
    query = TrailQuery(
        ref=ref,
        related=related_ids,
        source=source,
        since=arguments.parse_timestamp_option("--since", since),
        until=arguments.parse_timestamp_option("--until", until),
        rejected=rejected,
        after=after,
        newest_first=newest_first,
        limit=limit,
    )
    if output and not scenario:
        raise BadInput("--output goes with --scenario.")
    if scenario and (not ref or json or causes or query != TrailQuery(ref, related={})):
        raise BadInput("--scenario takes one REF and no filter: it writes a whole history as YAML.")

    with store_options.open_store() as store:
        if ref and (effect := store.queries.get_effect(ref)):
            ref = effect.cause
        if ref and not store.log(ref, limit=1):
            entry = find_entry(store, ref) if _ENTRY_ID.fullmatch(ref) and not scenario else None
            if entry is None:
                raise NotFound(f"there is no {ref}. Name an object as chart/id, such as task/t1.")
            _print_commit(store, entry, lang, json)
        elif ref and scenario:
            _write_scenario(store, ref, store_options, output)
        else:
            _print_entries(store, query, causes, lang, json)


def _print_commit(store: Store, entry: Entry, lang: str | None, json: bool) -> None:
    commit = load_commit(store, entry)
    if json:
        print_json(list(map(serialize_entry, commit)))
    else:
        print_blocks(*TrailFormatter(store, lang).format_tree(commit))


def _print_entries(
    store: Store, query: TrailQuery, causes: bool, lang: str | None, json: bool
) -> None:
    last_root_id = None

    def fetch_page(after: str | None, limit: int) -> Sequence[Entry]:
        page_query = msgspec.structs.replace(query, after=after, limit=limit)
        return store.queries.find_entries(page_query)

    def load_commits(page: Sequence[Entry]) -> Iterator[list[Entry]]:
        nonlocal last_root_id
        for entry in page:
            if (root_id := entry.root or entry.id) != last_root_id:
                last_root_id = root_id
                yield load_commit(store, entry)

    def serialize_page(page: Sequence[Entry]) -> Iterator[object]:
        for entries in load_commits(page) if causes else [page]:
            yield from map(serialize_entry, entries)

    listing = pagination.Listing(fetch_page, attrgetter("id"), query.after, query.limit)
    formatter, empty_message = TrailFormatter(store, lang), "No entry found."
    if json:
        listing.print_json(serialize_page)
    elif causes:
        listing.print_lines(
            lambda page: (*formatter.format_tree(commit) for commit in load_commits(page)),
            empty_message,
        )
    else:
        listing.print_lines(formatter.format_lines, empty_message)


def _write_scenario(
    store: Store, ref: str, store_options: options.StoreOptions, output: Path | None
) -> None:
    """Write the history of `ref` to the new file `output`, or else to standard output."""
    scenario = export_scenario(store, ref, store_options.user_charts)
    if scenario.has_erased_data:
        print_warning("some of this history is erased. Examples stand in for its data.")
    directory = output.parent if output else None
    text = format_scenario(
        scenario.steps,
        **scenario.header,
        form=store_options.form and make_relative(directory, store_options.form),
        charts=[make_relative(directory, name) for name in store_options.chart or ()] or None,
    )
    if output is None:
        get_stdout().write(text)
        return
    with output.open("x", encoding="utf-8") as file:
        file.write(text)
    print_line(f"Wrote {output}. Run it with: phaseline simulate {output}")
