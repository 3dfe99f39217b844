"""The steps of delivery: claim an effect, call its handler, store the receipt, reconcile."""

from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial
from operator import methodcaller
lazy from concurrent.futures import Future

from msgspec.structs import replace

from phaseline.machines import BadInput, Effect, NotFound, Outdated, Receipt, StoreError
from phaseline.machines.engine import ClaimEffect, EffectQuery, SettleEffect, TrailQuery

from .. import telemetry
from ..executor import Batch, Executor
from ..queries import Queries
from .handlers import TIMED_OUT, Handler, HandlerFunction
from .runtimes import BlockingRuntime, NotStarted, Runtime

PAGE_SIZE = 100
OBJECT_ERRORS = (Outdated, NotFound, BadInput)  # they concern one object, and hold up no other


class EffectDispatcher:
    """One store's handlers, and the receipts that it has yet to store."""

    def __init__(
        self, executor: Executor, queries: Queries, handlers: Mapping[str, Handler]
    ) -> None:
        self.executor, self.queries, self.handlers = executor, queries, handlers
        self.blocking_runtime = BlockingRuntime(executor)
        self.late_calls: dict[Future[object], Effect] = {}  # timed out, and may yet answer
        self.unsaved_receipts: deque[tuple[Effect, Receipt]] = deque()  # they met an outage

    def build_claim(self, effect: Effect) -> ClaimEffect:
        handler = self.handlers[effect.name]
        return ClaimEffect(effect.id, handler.lease, handler.idempotent, self.handlers)

    async def call_handler(
        self,
        runtime: Runtime,
        effect: Effect,
        always_timed: bool,
        hook: HandlerFunction | None = None,
    ) -> Receipt:
        """Call the effect's handler, or its reconcile `hook`, outside any transaction.

        With `always_timed`, a handler that has no timeout is limited by its lease.
        """
        handler = self.handlers[effect.name]
        limit = handler.timeout or (handler.lease if always_timed else None)
        timeout = limit.total_seconds() if limit else None
        on_late = partial(self._record_late_call, None if hook else effect)
        call = runtime.call_handler(hook or handler.function, effect, timeout, on_late)
        if not telemetry.is_enabled():
            return await call
        with telemetry.trace_handler(effect) as receipts:
            receipts.append(await call)
        return receipts[0]

    def _record_late_call(self, effect: Effect | None, call: Future[object]) -> None:
        if effect:
            self.late_calls[call] = effect

    async def settle_effect(
        self,
        runtime: Runtime,
        effect: Effect,
        receipt: Receipt,
        run_command: Callable[[SettleEffect], Awaitable[object]] | None = None,
    ) -> None:
        """Store a receipt, through the coroutine function `run_command` if given.

        If the database is unavailable, the receipt is kept for `save_receipts`.
        """
        idempotent = self.handlers[effect.name].idempotent
        command = SettleEffect(effect.id, receipt, effect.attempts, idempotent)
        try:
            if run_command:
                await run_command(command)
            else:
                script: Callable[[Batch], object] = methodcaller("execute", command)
                await runtime.run_script(script, command)
        except StoreError as error:
            if not isinstance(error, Outdated):
                self.unsaved_receipts.append((effect, receipt))
            raise

    async def save_receipts(self, runtime: Runtime) -> StoreError | None:
        """Store the receipts that came late or met an outage. Return what still prevents it."""
        for call in list(self.late_calls):
            if call.done() and (effect := self.late_calls.pop(call, None)):
                receipt = call.result()
                if isinstance(receipt, Receipt) and receipt.outcome != "unknown":
                    self.unsaved_receipts.append((effect, receipt))
        for _ in range(len(self.unsaved_receipts)):
            try:
                await self.settle_effect(runtime, *self.unsaved_receipts.popleft())
            except (IndexError, *OBJECT_ERRORS):  # another thread took it, or its effect is gone
                continue
            except StoreError as error:
                return error
        return None

    def find_reconcilable_effects(self) -> list[Effect]:
        """Return the UNKNOWN effects that wait to be settled and have a reconcile hook."""
        running_ids = {effect.id for effect in list(self.late_calls.values())}
        names = [name for name, handler in self.handlers.items() if handler.reconcile]
        return [
            effect
            for name in names
            for effect in self._iterate_unknown_effects(name)
            if not (effect.due or effect.receipt or effect.id in running_ids)
        ]

    def _iterate_unknown_effects(self, name: str) -> Iterator[Effect]:
        query = EffectQuery(name=name, statuses=("unknown",), limit=PAGE_SIZE)
        while page := self.queries.find_effects(query):
            yield from page
            query = replace(query, after=page[-1].id)

    async def reconcile_effect(
        self, runtime: Runtime, effect: Effect, always_timed: bool
    ) -> Receipt | None:
        """Ask the hook about an UNKNOWN effect, and store its answer if that settles it."""
        hook = self.handlers[effect.name].reconcile
        if hook is None or runtime.is_stopping:
            return None
        has_timed_out = effect.reason == TIMED_OUT.reason
        may_be_running = has_timed_out and await runtime.run_read(partial(self._is_recent, effect))
        try:
            receipt = await self.call_handler(runtime, effect, always_timed, hook)
        except NotStarted:
            return None
        if receipt.outcome == "unknown" or (receipt.outcome != "success" and may_be_running):
            return None
        await self.settle_effect(runtime, effect, receipt)
        return receipt

    def _is_recent(self, effect: Effect) -> bool:
        """A call that timed out in another process gets one more lease to finish."""
        since = self.executor.clock() - self.handlers[effect.name].lease
        entries = self.queries.find_entries(TrailQuery(effect.owner, since=since))
        receipts = (entry.data or {} for entry in entries if entry.kind == "receipt")
        return any(receipt.get("effect") == effect.id for receipt in receipts)
