"""A simulation of one conversation in a database that may also hold real objects.

Draining the whole store would let the fake handler mark other objects' effects as delivered,
so every query and delivery is limited to the conversation and its parts.
"""

from datetime import UTC, datetime
from typing import Any

from phaseline.machines import BadInput, Chart, Effect, Entry
from phaseline.machines.engine import OPEN_STATUSES, FireTimers
from phaseline.machines.scenarios.steps import Step

from ..delivery.drain import Drained
from ..delivery.pipeline import DeliveryPipeline
from ..delivery.runtimes import run_blocking
from ..store import Store
from .simulation import Simulation, StepResult

CREATION_EVENT_ID = "phaseline-chat"  # marks a conversation as simulated


class _ConversationStore(Store):
    """A store whose unfiltered queries and `drain` cover only `conversation_id`."""

    conversation_id: str

    def log(self, ref: str | None = None, **filters: Any) -> list[Entry]:
        if not ref:
            filters["conversation"] = self.conversation_id
        return super().log(ref, **filters)

    def effects(self, owner: str | None = None, **filters: Any) -> list[Effect]:
        if owner:
            return super().effects(owner, **filters)
        return [effect for ref in self._list_refs() for effect in self.effects(ref, **filters)]

    def next_due(self) -> datetime | None:
        due_times = [effect.due for effect in self.effects(status=OPEN_STATUSES)]
        due_times += [self.queries.load_snapshot(ref).due for ref in self._list_refs()]
        return min(filter(None, due_times), default=None)

    def drain(self) -> Drained:
        dispatcher = self.get_dispatcher()
        attempted: list[Effect] = []
        while True:
            self.executor.execute_batch(map(FireTimers, self._list_refs()))
            effects = [effect for effect in self._list_due_effects() if effect not in attempted]
            if not effects:
                return Drained()
            attempted.append(effects[0])
            pipeline = DeliveryPipeline(dispatcher, dispatcher.blocking_runtime, effects[:1])
            run_blocking(pipeline.deliver_effects())

    def _list_refs(self) -> list[str]:
        conversation = self.get("conversation", self.conversation_id)
        parts = [
            handle.ref
            for chart in conversation.chart.parts
            for handle in self.find(chart, conversation=self.conversation_id)
        ]
        return [conversation.ref, *parts]

    def _list_due_effects(self) -> list[Effect]:
        now = self.clock()
        open_effects = self.effects(status=OPEN_STATUSES)
        due_effects = [effect for effect in open_effects if effect.due and effect.due <= now]
        return sorted(due_effects, key=lambda effect: (effect.due, effect.id))


class StoredConversation(Simulation):
    """Creates or resumes the simulated conversation `id`. `options` are those of `Simulation`.

    Raises:
        BadInput: The conversation exists, and was not created by a simulation.
    """

    store_class = _ConversationStore

    def __init__(self, chart: Chart[Any], *, id: str, **options: Any) -> None:
        self._conversation_id = id
        super().__init__(chart, id=id, start=datetime.now(UTC), **options)
        first_entries = self.store.log(self.ref, limit=20)
        if not any(entry.event_id == CREATION_EVENT_ID for entry in first_entries):
            self.close()
            raise BadInput(
                f"{self.ref} was not begun by `phaseline chat`, and a simulated service must not "
                "answer for a real conversation. Choose another --id."
            )
        newest_entry = self.store.log(newest_first=True, limit=1)[0]
        self.clock.now = max(self.clock.now, newest_entry.at)

    def apply_step(self, step: Step) -> StepResult:
        if step.to:
            raise BadInput("with --db, events go to this conversation only.")
        if step.create:
            step = step.model_copy(update={"event_id": CREATION_EVENT_ID})
        return super().apply_step(step)

    def _open_store(self, db: Any) -> Store:
        store = super()._open_store(db)
        assert isinstance(store, _ConversationStore)
        store.conversation_id = self._conversation_id
        return store
