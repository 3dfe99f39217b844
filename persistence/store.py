"""The store: the public entry point to objects, their trail and their effects."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from datetime import datetime, timedelta
from functools import cache
from os import PathLike
from time import time_ns
from typing import Any, Self

lazy from sqlalchemy import Engine
lazy from sqlalchemy.ext.asyncio import AsyncEngine
lazy from sqlalchemy.orm import Session

from phaseline.machines import (
    BUILT_IN,
    BadInput,
    Chart,
    Effect,
    Entry,
    Event,
    NotFound,
    Old,
    Receipt,
    Verdict,
)
from phaseline.machines.engine import (
    SOURCES,
    STATUSES,
    EffectQuery,
    EraseObject,
    Name,
    Registry,
    ReleaseObject,
    SendEvent,
    SettleEffect,
    Status,
    TrailQuery,
    build_external_message,
    format_suggestion,
    sanitize_event_id,
    sanitize_text,
    to_tuple,
    validate_ref,
)

from .backend import Backend
from .clock import Clock, build_utc_clock
from .conversations import ConversationMethods
from .delivery.dispatcher import EffectDispatcher
from .delivery.drain import Drain, Drained
from .delivery.handlers import HandlerFunction, HandlerMap
from .delivery.runtimes import run_blocking
from .executor import Executor
from .handle import Handle, Payload, build_creation, check_creation
from .maintenance.upgrade import Upgraded, upgrade_objects
from .memory import Memory
from .queries import Queries, validate_limit
lazy from .attachment.model_class import attach_model_class
lazy from .maintenance.prune import Pruner
lazy from .maintenance.restore import restore_object
lazy from .replay.verification import Verification, verify_objects
lazy from .sql import open_backend  # SQLAlchemy takes most of a second to import
lazy from .sql.host_session import HostSessionBackend

type Location = str | PathLike[str] | Engine | AsyncEngine | Backend | None

MAX_AGE = timedelta(days=365_000)


class Store(ConversationMethods):
    """Keeps objects in memory, in a SQLite file, at a database URL or through a host's engine.

    Args:
        charts: The application's charts. They add to the built-in ones, or replace them by name.
        handlers: For each effect name, the function or `Handler` that carries it out.
        clock: A function that returns the time, with a time zone.
        namespace: Stores on one database see only the objects of their own namespace.
        create: If false, a database that has no store yet is an error, and is left as it is.
    """

    def __init__(
        self,
        database: Location = None,
        *,
        charts: Iterable[Chart[Any]] = (),
        handlers: Mapping[str, HandlerFunction] | None = None,
        clock: Clock | None = None,
        namespace: str = "",
        create: bool = True,
    ) -> None:
        self.charts = Registry(charts, BUILT_IN, started_at=time_ns() // 1000)
        self.clock = build_utc_clock(clock)
        self.handlers = HandlerMap(handlers or {})
        if database is None or isinstance(database, Backend):
            self._attach_backend(database or Memory())
        else:
            self._attach_backend(open_backend(database, namespace, create))
        # None inside a host's session, whose effects go out only after it commits.
        self.dispatcher: EffectDispatcher | None
        self.dispatcher = EffectDispatcher(self.executor, self.queries, self.handlers)

    def _attach_backend(self, backend: Backend) -> None:
        self.backend = backend
        self.executor = Executor(backend, self.charts, self.clock)
        self.queries = Queries(backend, self.charts, self.clock)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the idle connections. A later call opens new ones."""
        self.backend.close()

    def within(self, session: Session) -> Self:
        """Return this store inside `session`: what is sent commits or rolls back with it."""
        view = copy(self)
        view._attach_backend(HostSessionBackend(self.backend, session))
        view.dispatcher = None
        return view

    def attach(
        self,
        model_class: type,
        machine: object = None,
        *,
        name: str | None = None,
        column: str | None = None,
        actor: str | Callable[[Any], str] | None = None,
        version: int = 1,
        upgrade: Callable[[Old], Old] | None = None,
    ) -> Chart[Any]:
        """Record the `transitions` triggers of ORM rows in their sessions, and return the chart.

        Args:
            model_class: A SQLModel table or mapped class. Attaching it again replaces this call.
            machine: The `Machine` that the rows share. If each builds its own: None, or a row.
            name: The chart's name. It defaults to the class name in snake case.
            column: The status column, if the machine's `model_attribute` is a property for it.
            actor: The actor of the entries, or a function of the row that returns it.
            version, upgrade: As for `Chart`.

        Raises:
            BadInput: The class is not mapped, or the machine is missing, async or parallel.
        """
        return attach_model_class(self, model_class, machine, name, column, actor, version, upgrade)

    def get_dispatcher(self) -> EffectDispatcher:
        """Return what delivers this store's effects. Raises `BadInput` inside a session."""
        if self.dispatcher is None:
            raise BadInput("effects go out after the session commits. Drain the store itself then.")
        return self.dispatcher

    def build_handle[D = Any](self, chart: str | Chart[D], id: str | None = None) -> Handle[D]:
        """Return a handle, by chart and id or by `chart/id`, whether or not the object exists."""
        if id is None:
            name, separator, id = str(chart).partition("/")
            if not separator:
                raise BadInput(f"{chart!r} is not a reference. Write chart/id, such as task/t1.")
            chart = name
        if not isinstance(id, str):
            raise BadInput(f"an object's id must be text, not {type(id).__name__}.")
        handle = Handle(self, self.charts[chart], id)
        validate_ref(handle.ref)
        return handle

    def get[D = Any](self, chart: str | Chart[D], id: str | None = None) -> Handle[D]:
        """Return an object, by chart and id or by `chart/id`. Raises `NotFound`."""
        handle = self.build_handle(chart, id)
        if not handle.exists:
            raise NotFound(f"there is no {handle.ref}.")
        return handle

    def open[D = Any](self, chart: str | Chart[D], id: str, data: Payload = None) -> Handle[D]:
        """Return the object, which is created with `data` if it does not exist."""
        handle = self.build_handle(chart, id)
        if not handle.exists:
            check_creation(self.executor.execute(build_creation(handle, data, if_missing=True)))
        return handle

    def create[D = Any](
        self,
        chart: str | Chart[D],
        id: str,
        data: Payload = None,
        *,
        state: Name | Iterable[Name] = (),
        event_id: str | None = None,
        actor: str | None = None,
    ) -> Handle[D]:
        """Create an object. Raises `Rejected`, on the record, if it exists or `data` is invalid.

        With `state`, it is adopted in that state: timers start, but no entry action runs.
        """
        handle = self.build_handle(chart, id)
        command = build_creation(handle, data, state=state, event_id=event_id, actor=actor)
        check_creation(self.executor.execute(command))
        return handle

    def send_many(self, events: Iterable[Event]) -> list[Verdict]:
        """Send events in order, sharing transactions, and return one verdict for each.

        An event called `created` creates its object, unless the chart has its own of that name.
        An exception in a guard or action is the `error` of that event's verdict.
        """
        get_handle, commands = cache(self.build_handle), []
        for event in events:  # every reference is checked before anything is stored
            chart = get_handle(event.ref).chart
            message = build_external_message(
                chart, event.ref, event.name, event.data, event.event_id, event.actor
            )
            message.creating = message.name == "created" and "created" not in chart.events
            commands.append(SendEvent(message))
        return self.executor.execute_batch(commands)

    def find[D = Any](
        self,
        chart: str | Chart[D],
        state: Name | Iterable[Name] = (),
        *,
        after: str | None = None,
        limit: int | None = None,
        **keys: str,
    ) -> list[Handle[D]]:
        """Return the objects in any of the states that have those values in the chart's indexes.

        They come in the order of their ids. For the next page, pass the last id as `after`.
        """
        chart = self.charts[chart]
        query = self.charts.build_query(chart, state, keys, after, validate_limit(limit))
        return [Handle(self, chart, id) for id in self.queries.find_ids(query)]

    def counts(self, chart: str | Chart[Any]) -> dict[str, int]:
        """Return how many objects are in each state of the chart."""
        return self.queries.count_states(self.charts[chart])

    def log(
        self,
        ref: str | None = None,
        *,
        root: str | None = None,
        source: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        rejected: bool = False,
        after: str | None = None,
        newest_first: bool = False,
        limit: int | None = None,
        **related: str,
    ) -> list[Entry]:
        """Return trail entries, of one object or all. Other keywords match `related` names.

        For the next page, pass the last entry's id as `after`.
        """
        if source not in (None, *SOURCES):
            raise BadInput(f"a source is user, system or market, not {source!r}.")
        if any(timestamp and timestamp.tzinfo is None for timestamp in (since, until)):
            raise BadInput("`since` and `until` need a time zone.")
        query = TrailQuery(
            ref=ref,
            root=root,
            related=related,
            source=source,
            since=since,
            until=until,
            rejected=rejected,
            after=after,
            newest_first=newest_first,
            limit=validate_limit(limit),
        )
        return self.queries.find_entries(query)

    def effects(
        self,
        owner: str | None = None,
        *,
        name: str | None = None,
        status: Status | Iterable[Status] = (),
        after: str | None = None,
        limit: int | None = None,
    ) -> list[Effect]:
        """Return effects by owner, name and age. For the next page, pass the last id as `after`."""
        statuses: Any = tuple(str(item).lower() for item in to_tuple(status))
        for unknown in set(statuses) - set(STATUSES):
            raise BadInput(
                f"there is no status {unknown!r}. {format_suggestion(unknown, STATUSES)}"
            )
        return self.queries.find_effects(
            EffectQuery(owner, name, statuses, after, validate_limit(limit))
        )

    def drain(self) -> Drained:
        """Fire due timers and deliver due effects, until nothing more is due."""
        dispatcher = self.get_dispatcher()
        return run_blocking(Drain(dispatcher, dispatcher.blocking_runtime).run_until_idle())

    def next_due(self) -> datetime | None:
        """Return when `drain` next has something to do, if ever."""
        return self.queries.get_next_due(self.handlers)

    def resolve(
        self,
        effect_id: str,
        receipt: Receipt,
        *,
        event_id: str | None = None,
        actor: str = "operator",
    ) -> Verdict:
        """Settle an effect with the outcome that an operator or a callback has learnt.

        Give a callback's id as `event_id`, or its repeat may be taken for the next attempt's.
        Raises `BadInput` for a receipt that contradicts a settled effect.
        """
        if not isinstance(receipt, Receipt):
            raise BadInput("an effect is resolved with Receipt.success() or Receipt.failure().")
        event_id = None if event_id is None else sanitize_event_id(event_id)
        verdict: Verdict = self.executor.execute(
            SettleEffect(effect_id, receipt, actor=actor, event_id=event_id)
        )
        return verdict

    def verify(self, *refs: str, against: Iterable[Chart[Any]] = ()) -> Verification:
        """Replay the trail, and compare with what is stored or with what `against` would do."""
        return verify_objects(self.executor, refs, against)

    def release(self, ref: str, reason: str = "") -> Verdict:
        """Let a halted object continue, once the cause is fixed."""
        verdict: Verdict = self.executor.execute(
            ReleaseObject(self.build_handle(ref).ref, sanitize_text(reason))
        )
        return verdict

    def restore(self, ref: str, reason: str = "") -> Verdict:
        """Rewrite an object's damaged or altered row from its trail, on the record."""
        return restore_object(self.executor, self.build_handle(ref).ref, sanitize_text(reason))

    def upgrade(self, *, force: bool = False) -> Upgraded:
        """Store every object under its current chart, with its new timers and index keys.

        With `force`, this store's charts replace newer ones, or ones with more options.
        """
        return upgrade_objects(self.executor, force)

    def prune(
        self, older_than: timedelta, *charts: str | Chart[Any], dry_run: bool = False
    ) -> list[str]:
        """Delete the trail, effects and content of objects that ended so long ago.

        It covers the `charts` with their parts, or else every chart, and returns the refs.
        """
        if not isinstance(older_than, timedelta) or not timedelta() <= older_than < MAX_AGE:
            raise BadInput(
                f"older_than must be a timedelta from 0 to 1,000 years, got {older_than!r}."
            )
        selected = [self.charts[chart] for chart in charts or self.charts.names]
        refs = Pruner(self.executor, self.clock() - older_than).prune_charts(selected, dry_run)
        if not dry_run:
            self.compact()
        return refs

    def erase(self, ref: str, *, actor: str = "operator", compact: bool = True) -> list[str]:
        """Erase an object's content for good, and return the refs of all that were erased.

        To erase many, pass `compact=False` and call `compact` once at the end.
        """
        verdict: Verdict = self.executor.execute(EraseObject(self.build_handle(ref).ref, actor))
        if not verdict.entries and not self.log(ref, limit=1):
            raise NotFound(f"there is no {ref}.")
        if compact:
            self.compact()
        return [entry.ref for entry in verdict.entries]

    def compact(self) -> None:
        """Rewrite a SQLite file, so that no copy of erased content is left. Writers wait."""
        self.backend.compact()
