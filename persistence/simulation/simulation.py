"""Applies scenario steps to a store that has a manual clock and a fake handler."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from secrets import token_hex
from typing import Any, Self

from phaseline.machines import BadInput, Chart, Effect, Entry, Event, Receipt, Verdict
from phaseline.machines.scenarios.payloads import (
    add_language,
    get_chart_name,
    get_default_payload,
    index_charts,
)
from phaseline.machines.scenarios.steps import (
    ANSWER_EFFECT,
    EXTRACTION_EFFECT,
    LOOKUP_EFFECT,
    MESSAGE_EVENT,
    SERVICE_EFFECT,
    TURN_EVENT,
    HandlerOutcome,
    HandlerResults,
    Step,
)

from ..clock import ManualClock
from ..delivery.handlers import Handler
from ..handle import Handle, build_creation
from ..memory import Memory
from ..store import Store
from .effect_steps import ManualDelivery
from .fake_handler import EffectLoopError, FakeHandler
from .guard_stubs import GuardPrompt, GuardStubs
from .simulated_results import build_placeholder_result, build_simulated_answer
from .turn_reader import Reader, read_turn

MAX_STOPS_PER_ADVANCE = 20_000  # distinct due times within one `advance` step


@dataclass(frozen=True)
class StepResult:
    """What a step caused, including the work that fell due after it.

    Attributes:
        step: The step, with the payload that was sent.
        ref: The object that the step addressed.
        verdict: The verdict on the step's own event, if it had one.
        entries: The new trail entries of every object, oldest first.
        effects: The effects that reached the handler.
        first_call_index: The index in `FakeHandler.calls` of the step's first call.
    """

    step: Step
    ref: str | None
    verdict: Verdict | None
    entries: Sequence[Entry]
    effects: Sequence[Effect]
    first_call_index: int


class Simulation:
    """A store to which steps are applied one at a time.

    `creation_result` is the result of creating `chart`/`id`, or None if that object existed.

    Args:
        chart: The chart of the object that steps address by default, if any.
        data: The object's creation data. The default is the chart's example.
        id: The object's id.
        charts: Other charts. A later chart replaces an earlier one of the same name.
        db: A database, as `Store` takes it. The default is memory.
        namespace: The namespace in `db`. The default is a new, random one.
        start: The clock's initial time.
        service: The handler's outcome, by effect name or `*`. The default is success.
        results: The handler's receipt data, by effect name.
        late: The effect names, or `*`, that wait for a `deliver` or `receipt` step.
        guards: The results of unbound guards.
        guard_prompt: Supplies the result of any other unbound guard, once per step.
        reader: Converts text to a turn. The default is the offline reader.
        create_real_handlers: Returns, for a store, handlers that replace the fake one by name.
        lang: The language of replies, if the chart takes one and `data` gives none.
    """

    store_class = Store

    def __init__(
        self,
        chart: Chart[Any] | None,
        data: dict[str, Any] | None = None,
        *,
        id: str = "main",
        charts: Iterable[Chart[Any]] = (),
        db: Any = None,
        namespace: str | None = None,
        start: datetime | None = None,
        service: Mapping[str, HandlerOutcome] | None = None,
        results: HandlerResults | None = None,
        late: Iterable[str] = (),
        guards: Mapping[str, bool] | None = None,
        guard_prompt: GuardPrompt | None = None,
        reader: Reader | None = None,
        create_real_handlers: Callable[[Store], Mapping[str, Handler]] | None = None,
        lang: str | None = None,
    ) -> None:
        self.ref = f"{chart.name}/{id}" if chart else None
        self.namespace = f"simulation-{token_hex(6)}" if namespace is None else namespace
        self.clock = ManualClock(start) if start else ManualClock()
        self.reader = reader
        self.guards = GuardStubs(guards or {}, guard_prompt)
        self.charts = self._bind_charts([*charts, chart] if chart else charts)
        self.handler = FakeHandler(service or {}, results or {}, late)
        self.handler.delegates = {
            EXTRACTION_EFFECT: self._extract_turn,
            ANSWER_EFFECT: lambda effect: Receipt.success(build_simulated_answer(effect)),
            SERVICE_EFFECT: self._return_placeholders,
            LOOKUP_EFFECT: self._return_placeholders,
        }
        self.history: list[StepResult] = []
        self.creation_result: StepResult | None = None
        self._db, self._create_real_handlers = db, create_real_handlers
        self._entry_indexes: dict[str, int] = {}
        self._labelled_turn: dict[str, Any] | None = None
        self.store = self._open_store(db)
        try:
            is_shared = namespace is not None
            newest_entries = self.store.log(newest_first=True, limit=1) if is_shared else []
            self._last_entry_id = newest_entries[0].id if newest_entries else None
            if chart and not (newest_entries and self.store.log(self.ref, limit=1)):
                data = get_default_payload(chart, None) if data is None else data
                data = add_language(chart, data, lang)
                self.creation_result = self.apply_step(Step(create=self.ref, data=data))
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.close()

    @property
    def target_object(self) -> Handle:
        """The object that steps address by default."""
        return self.store.get(self.resolve_ref(None))

    def resolve_ref(self, ref: str | None) -> str:
        """Return `ref`, or else the default object's. Raise `BadInput` if there is neither."""
        if not (ref := ref or self.ref):
            raise BadInput("no object is addressed. Give the scenario a chart, or the step a `to`.")
        return ref

    def get_chart(self, ref: str) -> Chart[Any]:
        """Return the chart of the object `ref`."""
        return self.store.charts[get_chart_name(ref)]

    def apply_step(self, step: Step) -> StepResult:
        """Perform `step`, run all work that is then due, and append the result to `history`.

        Raises:
            BadInput: The step cannot be performed. A rejected event is a result, not an error.
        """
        ref = step.to or step.create or step.release or step.erase or self.ref
        first_call_index = len(self.handler.calls)
        step = self._add_payload(step, ref)
        self.handler.outcomes |= step.service or {}
        self.handler.results |= step.results or {}
        self._labelled_turn = step.means if step.messages else None
        with self.guards.use_results(step.guards or {}) as guard_results:
            verdict = self._perform_action(step, ref)
            self._drain_store()
        entries = self._read_new_entries()
        if guard_results:
            step = step.model_copy(update={"guards": guard_results})
        if step.messages and step.means is None:
            step = step.model_copy(update={"means": _find_extracted_turn(entries)})
        effects = [call.effect for call in self.handler.calls[first_call_index:]]
        result = StepResult(step, ref, verdict, entries, effects, first_call_index)
        self.history.append(result)
        return result

    def _bind_charts(self, charts: Iterable[Chart[Any]]) -> list[Chart[Any]]:
        last_of_each_name = {chart.name: chart for chart in charts}
        return [self.guards.bind_chart(chart) for chart in last_of_each_name.values()]

    def _open_store(self, db: Any) -> Store:
        effect_names = {
            name for chart in index_charts(self.charts).values() for name in chart.effects
        }
        handlers = {
            name: self.handler for name in effect_names if not self.handler.is_deferred(name)
        }
        store = self.store_class(
            db, charts=self.charts, handlers=handlers, clock=self.clock, namespace=self.namespace
        )
        if self._create_real_handlers:
            store.handlers.update(self._create_real_handlers(store))
        return store

    def _read_new_entries(self) -> list[Entry]:
        entries = self.store.log(after=self._last_entry_id)
        for entry in entries:
            self._entry_indexes[entry.id] = len(self._entry_indexes)
            self._last_entry_id = entry.id
        return entries

    def _add_payload(self, step: Step, ref: str | None) -> Step:
        """Return `step` with the turn that its text means, or with its event's default payload."""
        if step.say is not None and step.means is None:
            turn = read_turn(self.reader, step.say, self.store.get(self.resolve_ref(ref)))
            return step.model_copy(update={"means": turn})
        if step.data is None and step.action in ("send", "create"):
            chart = self.get_chart(self.resolve_ref(ref))
            return step.model_copy(update={"data": get_default_payload(chart, step.send)})
        return step

    def _perform_action(self, step: Step, ref: str | None) -> Verdict | None:
        delivery = ManualDelivery(self.store, self.handler, self._entry_indexes, self._advance_to)
        if step.messages:
            target = self.resolve_ref(ref)
            events = [Event(target, MESSAGE_EVENT, {"text": text}) for text in step.messages]
            return self.store.send_many(events)[-1]
        if step.means is not None:
            turn = step.means if step.say is None else {**step.means, "text": step.say}
            return self._send_event(step, self.resolve_ref(ref), TURN_EVENT, turn)
        if step.send is not None:
            return self._send_event(step, self.resolve_ref(ref), step.send, step.data)
        if step.create:
            return self._create_object(step, step.create)
        if step.release:
            return self.store.release(step.release)
        if step.deliver:
            delivery.apply_deliver_step(step)
        elif step.receipt:
            delivery.apply_receipt_step(step)
        elif step.advance is not None:
            self._advance_to(self.clock.now + step.advance)
        elif step.restart:
            self._reopen_store()
        elif step.erase:
            self.store.erase(step.erase, actor=step.actor or "operator")
        return None

    def _send_event(self, step: Step, ref: str, name: str, data: Any) -> Verdict:
        if self.guards.names:
            target = self.store.get(ref)
            self.guards.collect_results(partial(target.explain, name, data, actor=step.actor))
        return self.store.send_many([Event(ref, name, data, step.event_id, step.actor)])[0]

    def _create_object(self, step: Step, ref: str) -> Verdict:
        command = build_creation(
            self.store.build_handle(ref),
            step.data,
            state=step.initial_state or (),
            event_id=step.event_id,
            actor=step.actor,
        )
        verdict: Verdict = self.store.executor.execute(command)
        return verdict

    def _reopen_store(self) -> None:
        if isinstance(self.store.backend, Memory):
            self.store = self._open_store(self.store.backend)
        else:
            self.store.close()
            self.store = self._open_store(self._db)

    def _drain_store(self) -> None:
        """Run all due work. An undeclared effect name gets its handler when it first appears."""
        self.handler.reset_call_limit()
        try:
            while True:
                unhandled = self.store.drain().unhandled
                new_names = [name for name in unhandled if not self.handler.is_deferred(name)]
                if not new_names:
                    return
                self.store.handlers.update(dict.fromkeys(new_names, Handler(self.handler)))
        except EffectLoopError as error:
            raise BadInput(str(error)) from None

    def _advance_to(self, end: datetime) -> None:
        """Move the clock to `end`, stopping at each due time so that retries back off in turn."""
        for _ in range(MAX_STOPS_PER_ADVANCE):
            self._drain_store()
            due = self.store.next_due()
            if due is None or not self.clock.now < due < end:
                self.clock.now = end
                return
            self.clock.now = due
        raise BadInput(f"work fell due more than {MAX_STOPS_PER_ADVANCE:,} times. Advance by less.")

    def _extract_turn(self, effect: Effect) -> Receipt:
        """Handle `extract_turn` with the step's `means`, or else with the reader."""
        if self._labelled_turn is not None:
            return Receipt.success(self._labelled_turn)
        text = "\n".join(message["text"] for message in effect.data["messages"])
        try:
            return Receipt.success(read_turn(self.reader, text, self.store.get(effect.owner)))
        except BadInput as error:
            return Receipt.failure(str(error), final=True)

    def _return_placeholders(self, effect: Effect) -> Receipt:
        return Receipt.success(build_placeholder_result(self.get_chart(effect.owner), effect))


def _find_extracted_turn(entries: Iterable[Entry]) -> dict[str, Any] | None:
    for entry in entries:
        receipt = entry.data if entry.kind == "receipt" else None
        if receipt and receipt["name"] == EXTRACTION_EFFECT and receipt["outcome"] == "success":
            return dict(receipt["result"] or {})
    return None
