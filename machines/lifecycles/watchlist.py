"""The `watchlist` chart: the Fin Objects that a user has confirmed. Its id is the user's."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from ..engine import Chart, Context, Data, EventType, Outcome, Outcomes, Rule, Send, State, Update
from .chart_helpers import add_data_fields, build_labels, get_worlds
from .field_types import Id, NoData
from .references import erase_candidates, get_existing
from .senders import INTERNAL, USER


class Watchlist(Data):
    """The data of a `watchlist`."""

    objects: list[str] = []
    archived: list[str] = []


class WatchlistItem(Data):
    fin_object: Id


def _exclude_item(fin_object_ids: list[str], item: WatchlistItem) -> list[str]:
    return [fin_object_id for fin_object_id in fin_object_ids if fin_object_id != item.fin_object]


def add_object(watchlist: Watchlist, event: Context[WatchlistItem]) -> Iterator[Outcome]:
    fin_object = get_existing(f"fin_object/{event.data.fin_object}", event)
    objects = list(dict.fromkeys([*watchlist.objects, fin_object.id]))
    yield Update(objects=objects, archived=_exclude_item(watchlist.archived, event.data))
    if "ARCHIVED" in fin_object.state:
        yield Send(fin_object.ref, "watched")


def remove_object(watchlist: Watchlist, event: Context[WatchlistItem]) -> Update:
    return Update(
        objects=_exclude_item(watchlist.objects, event.data),
        archived=_exclude_item(watchlist.archived, event.data),
    )


def archive_object(watchlist: Watchlist, event: Context[WatchlistItem]) -> Iterator[Outcome]:
    """Archive the item, and the Fin Object too if no other watchlist has it."""
    fin_object = get_existing(f"fin_object/{event.data.fin_object}", event)
    yield Update(archived=[*watchlist.archived, fin_object.id])
    watchlists = event.find("watchlist", limit=2, fin_object=fin_object.id)
    has_other_watcher = any(other.ref != event.ref for other in watchlists)
    if "CREATED" in fin_object.state and not has_other_watcher:
        yield Send(fin_object.ref, "archived", optional=True)


def clear_objects(watchlist: Watchlist, event: Context[Any]) -> Update:
    return Update(objects=[], archived=[])


def erase_watchlist_candidates(watchlist: Watchlist, event: Context[Any]) -> Outcomes:
    return erase_candidates(event, user=event.id, kind="watchlist")


def objects_are_unique(watchlist: Watchlist, event: Context[Any]) -> bool:
    """A Fin Object is on the list or in its archive, and only once."""
    fin_object_ids = [*watchlist.objects, *watchlist.archived]
    return len(set(fin_object_ids)) == len(fin_object_ids)


def watchlist_chart(*, data: type[BaseModel] | None = None, version: int = 1) -> Chart[Watchlist]:
    """Build the `watchlist` chart.

    Args:
        data: A model with extra data fields, each with a default.
        version: The application's version of this chart.

    Raises:
        BadInput: `data` is invalid.
    """
    chart = Chart(
        "watchlist",
        [State("KEPT", labels=build_labels("Kept", "保留中"))],
        [
            Rule("KEPT", "object_added", actions=add_object),
            Rule("KEPT", "object_removed", actions=remove_object),
            Rule("KEPT", "object_archived", actions=[remove_object, archive_object]),
            Rule("KEPT", "cleared", actions=clear_objects),
        ],
        description="The Fin Objects that a user has chosen to watch. A record, with no lifecycle.",
        labels=build_labels("Watchlist", "关注列表"),
        data=Watchlist,
        creation=NoData,
        events=[
            EventType("object_added", WatchlistItem, senders=INTERNAL),
            EventType("object_removed", WatchlistItem, senders=INTERNAL),
            EventType("object_archived", WatchlistItem, senders=INTERNAL),
            EventType("cleared", senders=USER),
        ],
        invariants=[objects_are_unique],
        # The SQL view `watchlist_objects` reads this index.
        indexes={"fin_object": lambda watchlist, _: watchlist.objects},
        on_erase=[erase_watchlist_candidates],
        version=version,
        worlds=get_worlds,
        refers_to=["fin_object"],
        sends_to=["fin_object"],
    )
    return add_data_fields(chart, data, requires_defaults=True)


WATCHLIST = watchlist_chart()
