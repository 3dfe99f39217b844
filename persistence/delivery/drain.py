"""Processes everything that is due, sequentially. A worker does the same concurrently."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import methodcaller

from phaseline.machines import Effect, Receipt
from phaseline.machines.engine import FireTimers

from .dispatcher import OBJECT_ERRORS, PAGE_SIZE, EffectDispatcher
from .pipeline import DeliveryPipeline
from .runtimes import Runtime

NOT_DUE = "it is indexed as due, but is not. Run verify."


@dataclass
class Drained:
    """What one `drain` did. `unhandled` names the waiting effects that have no handler.

    `delivered` counts the calls of handlers, and `failed` and `unknown` those that ended so.
    """

    timers: int = 0
    delivered: int = 0
    reconciled: int = 0
    unhandled: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # a ref or an effect's id: the reason
    failed: int = 0
    unknown: int = 0


class Drain:
    def __init__(self, dispatcher: EffectDispatcher, runtime: Runtime) -> None:
        self._dispatcher, self._runtime = dispatcher, runtime
        self._report = Drained()
        self._fruitless_attempts: set[Hashable] = set()

    async def run_until_idle(self) -> Drained:
        dispatcher, runtime, report = self._dispatcher, self._runtime, self._report
        outage = await dispatcher.save_receipts(runtime)
        await self._process_due_work()
        for effect in await runtime.run_read(dispatcher.find_reconcilable_effects):
            try:
                report.reconciled += bool(await dispatcher.reconcile_effect(runtime, effect, False))
            except OBJECT_ERRORS as error:
                report.skipped[effect.id] = str(error)
        if report.reconciled:
            await self._process_due_work()
        if outage:
            raise outage
        waiting_names = await runtime.run_read(dispatcher.queries.get_waiting_effect_names)
        report.unhandled = sorted(set(waiting_names) - set(dispatcher.handlers))
        return report

    async def _process_due_work(self) -> None:
        dispatcher, skipped = self._dispatcher, self._report.skipped
        while not self._runtime.is_stopping:
            limit = PAGE_SIZE + len(skipped)
            find_work = partial(dispatcher.queries.find_due_work, dispatcher.handlers, limit)
            due_refs, due_effects = await self._runtime.run_read(find_work)
            refs = [ref for ref in due_refs if ref not in skipped]
            effects = [effect for effect in due_effects if effect.id not in skipped]
            if not refs and not effects:
                return
            for ref in refs:
                await self._fire_timers(ref)
            await self._deliver_effects(effects)

    async def _fire_timers(self, ref: str) -> None:
        command = FireTimers(ref)
        try:
            fired_count = await self._runtime.run_script(methodcaller("execute", command), command)
        except OBJECT_ERRORS as error:
            self._report.skipped[ref] = str(error)
            return
        self._report.timers += fired_count
        if not fired_count:
            self._record_fruitless_attempt(ref)

    async def _deliver_effects(self, effects: Sequence[Effect]) -> None:
        report, undelivered = self._report, {effect.id: effect for effect in effects}

        def count_receipt(effect: Effect, receipt: Receipt) -> None:
            undelivered.pop(effect.id, None)
            report.delivered += 1
            report.failed += receipt.outcome == "failure"
            report.unknown += receipt.outcome == "unknown"

        pipeline = DeliveryPipeline(
            self._dispatcher, self._runtime, effects, on_receipt=count_receipt
        )
        await pipeline.deliver_effects()
        report.skipped |= pipeline.skipped
        for effect in undelivered.values():
            self._record_fruitless_attempt(effect.id, effect.attempts, effect.status)

    def _record_fruitless_attempt(self, key: str, *progress: Hashable) -> None:
        """Skip what stays due with nothing to do, or the loop would never end."""
        if (key, *progress) in self._fruitless_attempts:
            self._report.skipped.setdefault(key, NOT_DUE)
        self._fruitless_attempts.add((key, *progress))
