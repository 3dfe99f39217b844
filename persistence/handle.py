"""A handle on one stored object. It holds no state: every read and send goes to the store."""

from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import Any

from pydantic import BaseModel

from phaseline.machines import (
    BadInput,
    Chart,
    Configuration,
    Context,
    Entry,
    NotFound,
    Snapshot,
    Verdict,
)
from phaseline.machines.engine import (
    ACTORS,
    CallFunction,
    Name,
    SendEvent,
    TrailQuery,
    build_external_message,
    format_suggestion,
    to_tuple,
)

from .delivery.dispatcher import EffectDispatcher
from .delivery.pipeline import DeliveryPipeline
from .delivery.runtimes import run_blocking
from .executor import Executor
from .queries import Queries, validate_limit
lazy from .tools import Tool, build_tools

type Payload = Mapping[str, Any] | BaseModel | None


class Handle[D = Any]:
    """One object, by its chart and id. `store` is the store that made the handle."""

    def __init__(self, store: Any, chart: Chart[D], id: str) -> None:
        self.store, self.chart, self.id = store, chart, id
        self.ref = f"{chart.name}/{id}"
        self._executor: Executor = store.executor
        self._queries: Queries = store.queries
        self._dispatcher: EffectDispatcher | None = store.dispatcher

    def send(
        self,
        event: Name,
        data: Payload = None,
        *,
        event_id: str | None = None,
        actor: str | None = None,
        deliver: bool = False,
    ) -> Verdict:
        """Send an event and return its verdict, once that is stored.

        Args:
            event_id: Makes a repeat return the first verdict and change nothing.
            actor: Who sends it. The default is the event's first sender.
            deliver: Deliver the effects that it leads to before returning.

        A rejection is returned. An exception in a guard or action is recorded, then raised.
        """
        command = SendEvent(
            build_external_message(self.chart, self.ref, event, data, event_id, actor)
        )
        verdict: Verdict
        if not deliver:
            verdict = self._executor.execute(command)
        elif self._dispatcher is None:
            raise BadInput("effects go out after the session commits, so leave out `deliver`.")
        else:
            pipeline = DeliveryPipeline(self._dispatcher, self._dispatcher.blocking_runtime)
            verdict = run_blocking(pipeline.send_and_deliver(command))
        if verdict.error:
            raise verdict.error
        return verdict

    def explain(self, event: Name, data: Payload = None, *, actor: str | None = None) -> Verdict:
        """Return the verdict that `send` would give now. Nothing is stored."""
        message = build_external_message(self.chart, self.ref, event, data, None, actor)
        verdict: Verdict = self._executor.dry_run(SendEvent(message))
        return verdict

    def ask[T](self, question: Callable[[D, Context[Any]], T]) -> T:
        """Call `question` as a guard is called, with the object's data and a view of the store."""
        answer: T = self._executor.dry_run(CallFunction(self.ref, question))
        return answer

    def allowed(self, actor: str | None = None) -> list[str]:
        """Return the events that could be sent now, by `actor` or else by their usual senders.

        Guards are evaluated for the events that have no payload model.
        """
        if actor is not None and actor not in ACTORS:
            raise BadInput(f"{actor!r} is not an actor. {format_suggestion(actor, ACTORS)}")
        snapshot = self.snapshot
        if not snapshot.halted:  # as its overdue timers would leave it
            current = self.ask(lambda _, event: event.get(self.ref))
            snapshot = current or snapshot
        if snapshot.halted or snapshot.erased:
            return []
        return [name for name in snapshot.state.events if self._may_send(name, actor)]

    def get_tools(self, *, actor: str = "ai") -> list[Tool]:
        """Return the events that `actor` may send now, as tools for an LLM agent.

        Raises `BadInput` if `actor` is not an actor's name.
        """
        return build_tools(Tool, lambda operation: operation(self), actor, self)

    def _may_send(self, event: str, actor: str | None) -> bool:
        event_type = self.chart.events[event]
        if actor is not None and actor not in event_type.senders:
            return False
        has_model = event_type.payload not in (None, dict)
        return has_model or self.explain(event, actor=actor).code != "guard_failed"

    @property
    def snapshot(self) -> Snapshot[D]:
        """State, data, timers and `halted`, read at one moment."""
        snapshot = self._queries.load_snapshot(self.ref)
        if not snapshot.exists:
            raise NotFound(f"there is no {self.ref}.")
        return snapshot

    @property
    def exists(self) -> bool:
        return self._queries.load_snapshot(self.ref).exists

    @property
    def state(self) -> Configuration:
        return self.snapshot.state

    @property
    def data(self) -> D:
        return self.snapshot.data

    def history(self, *, after: str | None = None, limit: int | None = None) -> list[Entry]:
        """Return the object's trail, oldest first, after the entry whose id is `after`."""
        return self._queries.find_entries(
            TrailQuery(self.ref, after=after, limit=validate_limit(limit))
        )

    def _repr_svg_(self) -> str:
        """Jupyter's hook. Diagrams do not depend on stores, so they are looked up by name."""
        return str(import_module("phaseline.diagrams").draw_object(self).text("svg"))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handle) and (self.store, self.ref) == (other.store, other.ref)

    def __hash__(self) -> int:
        return hash(self.ref)

    def __repr__(self) -> str:
        return f"<Handle {self.ref}>"


def build_creation(
    handle: Handle[Any],
    data: Payload,
    *,
    state: Name | Iterable[Name] = (),
    event_id: str | None = None,
    actor: str | None = None,
    if_missing: bool = False,
) -> SendEvent:
    """Return the command that creates the handle's object. Raises `NotFound` for a `state`."""
    message = build_external_message(handle.chart, handle.ref, "created", data, event_id, actor)
    message.creating, message.if_missing = True, if_missing
    message.adopted_states = tuple(handle.chart.node(name).id for name in to_tuple(state))
    return SendEvent(message)


def check_creation(verdict: Verdict) -> None:
    """Raise if a creation was rejected. It has no entries if the object existed and could."""
    if verdict.entries:
        verdict.raise_if_rejected()
