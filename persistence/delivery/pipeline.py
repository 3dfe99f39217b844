"""Delivers effects one after another, claiming each in the transaction of the receipt before."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from heapq import heapify, heappop, heappush
from typing import Any, NamedTuple

from msgspec import Struct

from phaseline.machines import Effect, Receipt, StoreError, Verdict
from phaseline.machines.engine import ClaimEffect, Command, RequeueEffect, SendEvent

from ..executor import Batch
from .dispatcher import OBJECT_ERRORS, EffectDispatcher
from .handlers import build_exception_receipt
from .runtimes import NotStarted, Runtime


class _QueuedEffect(Struct, frozen=True):
    effect: Effect

    def __lt__(self, other: _QueuedEffect) -> bool:
        first, second = self.effect, other.effect
        return (first.emission_order, first.id) < (second.emission_order, second.id)


class _StepResult(NamedTuple):
    value: Any
    claimed: Effect | None
    made_due: list[_QueuedEffect]


class DeliveryPipeline:
    """Delivers `waiting` effects in emission order, with those that its own commits make due.

    Args:
        accepts: Whether an effect that became due is delivered here.
        on_receipt: Called with each effect and its receipt, once that is stored.
        always_timed: Limit a handler that has no timeout by its lease.
    """

    def __init__(
        self,
        dispatcher: EffectDispatcher,
        runtime: Runtime,
        waiting: Iterable[Effect] = (),
        *,
        accepts: Callable[[Effect], bool] | None = None,
        on_receipt: Callable[[Effect, Receipt], None] | None = None,
        always_timed: bool = False,
    ) -> None:
        self._dispatcher, self._runtime = dispatcher, runtime
        self._accepts, self._on_receipt, self._always_timed = accepts, on_receipt, always_timed
        self._waiting = [_QueuedEffect(effect) for effect in waiting]
        heapify(self._waiting)
        self._claimed: Effect | None = None
        self.skipped: dict[str, str] = {}  # an effect's id: why it could not be delivered

    async def send_and_deliver(self, command: SendEvent) -> Verdict:
        """Once the event is stored its verdict is returned, whatever becomes of its effects."""
        dispatcher = self._dispatcher
        if dispatcher.late_calls or dispatcher.unsaved_receipts:
            await dispatcher.save_receipts(self._runtime)
        verdict: Verdict = await self._run_command(command)
        with suppress(StoreError):  # the rest stay in the outbox
            await self.deliver_effects(self._claimed)
        return verdict

    async def deliver_effects(self, claimed: Effect | None = None) -> None:
        """Deliver `claimed`, then everything that is waiting."""
        self._claimed = claimed
        while self._claimed or (self._waiting and not self._runtime.is_stopping):
            claimed, self._claimed = self._claimed, None
            effect = claimed or heappop(self._waiting).effect
            try:
                if claimed:
                    await self._deliver_claimed(claimed)
                else:
                    await self._run_command(self._dispatcher.build_claim(effect))
            except OBJECT_ERRORS as error:
                self.skipped[effect.id] = str(error)

    async def _deliver_claimed(self, effect: Effect) -> None:
        dispatcher, runtime = self._dispatcher, self._runtime
        try:
            receipt = await dispatcher.call_handler(runtime, effect, self._always_timed)
        except NotStarted:
            await self._run_command(RequeueEffect(effect.id, effect.attempts - 1, effect.attempts))
            return
        except BaseException as error:  # Ctrl-C, or a cancellation from inside the handler
            await dispatcher.settle_effect(runtime, effect, build_exception_receipt(error))
            raise
        await dispatcher.settle_effect(runtime, effect, receipt, self._run_command)
        if self._on_receipt:
            self._on_receipt(effect, receipt)

    async def _run_command(self, command: Command) -> Any:
        result = await self._runtime.run_script(partial(self._run_step, command), command)
        self._claimed = result.claimed
        if result.claimed and self._waiting and self._waiting[0].effect.id == result.claimed.id:
            heappop(self._waiting)
        for queued in result.made_due:
            heappush(self._waiting, queued)
        return result.value

    def _run_step(self, command: Command, batch: Batch) -> _StepResult:
        """Execute `command`, and claim the next effect if the batch already holds its owner."""
        value = batch.execute(command)
        if type(command) is ClaimEffect and value is not None:
            return _StepResult(value, value, self._list_made_due(batch))
        made_due, claimed = self._list_made_due(batch), None
        following = min([*self._waiting[:1], *made_due], default=None)
        is_locked = following and following.effect.owner in batch.buffer.commit.snapshots
        if following and is_locked and not self._runtime.is_stopping:
            with suppress(*OBJECT_ERRORS):  # it is reported when that effect's own turn comes
                claimed = batch.execute(self._dispatcher.build_claim(following.effect))
            made_due = self._list_made_due(batch)
        return _StepResult(value, claimed, made_due)

    def _list_made_due(self, batch: Batch) -> list[_QueuedEffect]:
        effects: dict[str, Effect] = {}
        for commit in batch.commits:
            effects |= commit.outbox
        if not effects:
            return []
        now, handlers = self._dispatcher.executor.clock(), self._dispatcher.handlers
        return [
            _QueuedEffect(effect)
            for effect in effects.values()
            if effect.is_due(now)
            and effect.name in handlers
            and (self._accepts is None or self._accepts(effect))
        ]
