"""The worker: fires timers and delivers effects concurrently, until it is stopped."""

import asyncio
import logging
import signal
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from operator import methodcaller
from threading import current_thread, main_thread
from time import monotonic
from typing import Any

from phaseline.machines import BadInput, Effect, Outdated, PhaselineError, Receipt, StoreError
from phaseline.machines.engine import Commit, FireTimers, sanitize_text

from .backend import ReadTransaction
from .delivery.dispatcher import OBJECT_ERRORS
from .delivery.pipeline import DeliveryPipeline
from .delivery.runtimes import AsyncRuntime, get_shared_loop
from .delivery.work_queue import ClaimedPage, WorkQueue
from .executor import OBSERVERS, Batch
from .store import Store

log = logging.getLogger("phaseline.worker")

PLAIN_CONCURRENCY = 16
ASYNC_CONCURRENCY = 256
MAX_OUTAGE_DELAY_SECONDS = 10.0
# A claim skips objects that another transaction has locked, and no wake-up follows their release.
CLAIM_RETRY_SECONDS = 0.02


class Worker:
    """Fires timers and delivers effects as they fall due. Any number may share a database.

    A commit in this process, or in any on PostgreSQL, wakes it at once.

    Args:
        concurrency: How many calls of each handler may run at once. The default is 16 for a plain
            handler, which takes a thread, and 256 for an async one.
        poll: How often an idle worker looks for work that it was not told of.
        reconcile_every: How often the hooks are asked about UNKNOWN effects.
        grace: How long a stop waits for running handlers, before their effects are UNKNOWN.
        hung_after: When a handler that is still running is reported in the log.
        loop: Where async handlers run, if not on a loop of Phaseline's own.
    """

    def __init__(
        self,
        store: Store,
        *,
        concurrency: int | None = None,
        poll: timedelta = timedelta(milliseconds=100),
        reconcile_every: timedelta = timedelta(seconds=30),
        grace: timedelta = timedelta(seconds=25),
        hung_after: timedelta = timedelta(seconds=60),
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        if (concurrency is not None and concurrency < 1) or min(poll, reconcile_every) <= timedelta(
            0
        ):
            raise BadInput("a worker's concurrency, poll and reconcile_every must be positive.")
        self._store, self._dispatcher, self._loop = store, store.get_dispatcher(), loop
        self._runtime = AsyncRuntime(store.executor, hung_after=hung_after.total_seconds())
        self._poll, self._grace = poll.total_seconds(), grace.total_seconds()
        self._reconcile_every, self._next_review = reconcile_every.total_seconds(), 0.0
        self._effect_queues = {
            name: WorkQueue(
                concurrency or (ASYNC_CONCURRENCY if handler.is_async else PLAIN_CONCURRENCY)
            )
            for name, handler in store.handlers.items()
        }
        self._timer_queue = WorkQueue(ASYNC_CONCURRENCY)
        self._hook_queue = WorkQueue(concurrency or PLAIN_CONCURRENCY)
        self._hook_slots = asyncio.Semaphore(self._hook_queue.capacity)
        self._tasks: set[asyncio.Task[None]] = set()
        self._wake_event = asyncio.Event()
        self._outage: StoreError | None = None  # the last that a task has met
        self._grace_deadline = float("inf")
        self._unhandled_names: set[str] = set()

    def run(self) -> None:
        """Work until `stop` is called, or in the main thread until SIGINT or SIGTERM."""
        with self._handle_signals():
            loop = self._loop or get_shared_loop()
            asyncio.run_coroutine_threadsafe(self.serve_until_stopped(), loop).result()

    def stop(self) -> None:
        """Start nothing more, and let running handlers finish. A second call ends that wait."""
        self._grace_deadline = monotonic() + (0 if self._runtime.is_stopping else self._grace)
        self._runtime.is_stopping = True
        self._wake_threadsafe()

    async def serve_until_stopped(self) -> None:
        """`run`, on the current event loop."""
        self._loop = asyncio.get_running_loop()
        log.info("started, with handlers for %s.", ", ".join(self._effect_queues) or "nothing")
        OBSERVERS.append(self._observe_commit)
        try:
            with self._store.backend.listen(self._wake_threadsafe):
                await self._dispatch_until_stopped()
        finally:
            OBSERVERS.remove(self._observe_commit)
            log.info("stopping, once the running handlers have finished.")
            await self._finish_running_work()
        log.info("stopped.")

    @contextmanager
    def _handle_signals(self) -> Iterator[None]:
        numbers = (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()
        previous = {number: signal.signal(number, lambda *_: self.stop()) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _wake_threadsafe(self) -> None:
        if self._loop and not self._wake_event.is_set():
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._wake_event.set)

    def _observe_commit(self, commit: Commit) -> None:
        for effect in commit.outbox.values():
            if effect.status == "pending" and effect.due and effect.name in self._effect_queues:
                self._wake_threadsafe()
                return

    async def _wait_for_wake(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._wake_event.wait()
        self._wake_event.clear()

    async def _dispatch_until_stopped(self) -> None:
        outage_delay, reported = 0.0, ""
        while not self._runtime.is_stopping:
            outage, self._outage = self._outage, None
            delay = self._poll
            try:
                outage = await self._dispatcher.save_receipts(self._runtime) or outage
                if await self._start_due_work():
                    delay = min(delay, CLAIM_RETRY_SECONDS)
                if monotonic() >= self._next_review:
                    await self._review_waiting_effects()
            except StoreError as error:
                outage = error
            if outage and str(outage) != reported:
                log.error("%s The worker keeps trying.", outage)
            elif outage_delay and not outage:
                log.warning("the database is back.")
            reported = str(outage)
            outage_delay = (
                min(max(2 * outage_delay, self._poll), MAX_OUTAGE_DELAY_SECONDS) if outage else 0.0
            )
            await self._wait_for_wake(outage_delay or delay)

    def _start_task(self, queue: WorkQueue, key: str, work: Coroutine[Any, Any, None]) -> None:
        async def run_task() -> None:
            try:
                await work
            except Exception as error:
                self._report_error(key, error)
                queue.pause_key(key)
            finally:
                queue.running.discard(key)
                if queue.has_backlog:
                    self._wake_event.set()

        queue.running.add(key)
        task = asyncio.create_task(run_task())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _start_due_work(self) -> bool:
        """Start due timers and claims, and return whether any claim was started.

        An idle worker only reads. It opens a write transaction only for work that it sees.
        """
        timer_queue = self._timer_queue
        excluded_refs = timer_queue.get_excluded_keys()
        names = [name for name, queue in self._effect_queues.items() if queue.may_claim()]
        paused_ids = {name: self._effect_queues[name].get_paused_keys() for name in names}

        def find_work(transaction: ReadTransaction) -> tuple[list[str], list[str]]:
            now, chart_names = self._store.clock(), self._store.charts.names
            refs = transaction.find_due_timers(
                now, chart_names, timer_queue.capacity + len(excluded_refs)
            )
            due_names = [
                name
                for name, paused in paused_ids.items()
                if any(
                    e.id not in paused
                    for e in transaction.find_due_effects(now, [name], len(paused) + 1)
                )
            ]
            return [ref for ref in refs if ref not in excluded_refs], due_names

        refs, due_names = await self._runtime.run_read(
            partial(self._store.backend.run_read, find_work)
        )
        timer_queue.has_backlog = len(refs) >= timer_queue.free_count
        for ref in refs[: timer_queue.free_count]:
            self._start_task(timer_queue, ref, self._fire_timers(ref))
        for name in due_names:
            self._start_task(
                self._effect_queues[name], WorkQueue.CLAIM_KEY, self._claim_effects(name)
            )
        return bool(due_names)

    async def _fire_timers(self, ref: str) -> None:
        command = FireTimers(ref)
        if count := await self._runtime.run_script(methodcaller("execute", command), command):
            log.info("%s: %d timer%s fired", ref, count, "s" * (count > 1))
        else:
            self._timer_queue.pause_key(ref)

    async def _claim_effects(self, name: str) -> None:
        """Claim as many effects as can start. The store skips those that other workers hold."""
        queue = self._effect_queues[name]
        free_count = queue.free_count
        script = partial(self._claim_page, name, free_count, queue.get_paused_keys())
        page = await self._runtime.run_script(script, None)
        queue.has_backlog = queue.has_backlog or page.examined_count == free_count
        for effect in page.claimed:
            self._start_task(queue, effect.id, self._deliver_queue(effect))
        for effect_id, error in page.stuck.items():
            if error:
                self._report_error(effect_id, error)
            queue.pause_key(effect_id)

    def _claim_page(self, name: str, size: int, paused_ids: set[str], batch: Batch) -> ClaimedPage:
        due = batch.transaction.find_due_effects(
            self._store.clock(), [name], size + len(paused_ids)
        )
        effects = [effect for effect in due if effect.id not in paused_ids][:size]
        page = ClaimedPage(len(effects), [], {})
        for effect in () if self._runtime.is_stopping else effects:
            commit_count = len(batch.commits)
            try:
                if claimed := batch.execute(self._dispatcher.build_claim(effect)):
                    page.claimed.append(claimed)
                elif len(batch.commits) == commit_count:
                    page.stuck[effect.id] = None
            except OBJECT_ERRORS as error:
                page.stuck[effect.id] = error
        return page

    async def _deliver_queue(self, first: Effect) -> None:
        """Deliver `first`, and the owner's following effects of that name."""
        pipeline = DeliveryPipeline(
            self._dispatcher,
            self._runtime,
            accepts=lambda effect: (effect.owner, effect.name) == (first.owner, first.name),
            on_receipt=_log_receipt,
            always_timed=True,
        )
        await pipeline.deliver_effects(first)
        for effect_id, reason in pipeline.skipped.items():
            log.warning("%s has to wait: %s", effect_id, reason)

    async def _review_waiting_effects(self) -> None:
        """Report the effects that have no handler here, and ask the reconcile hooks."""
        run_read = self._runtime.run_read
        waiting_names = set(await run_read(self._store.queries.get_waiting_effect_names))
        for name in sorted(waiting_names - self._unhandled_names - set(self._effect_queues)):
            log.warning("%s effects are waiting, and this worker has no handler for them.", name)
        self._unhandled_names = waiting_names
        already_running = set(self._hook_queue.running)
        for effect in await run_read(self._dispatcher.find_reconcilable_effects):
            if effect.id not in already_running:
                self._start_task(self._hook_queue, effect.id, self._reconcile_effect(effect))
        self._next_review = monotonic() + self._reconcile_every

    async def _reconcile_effect(self, effect: Effect) -> None:
        async with self._hook_slots:
            receipt = await self._dispatcher.reconcile_effect(
                self._runtime, effect, always_timed=True
            )
        if receipt:
            _log_receipt(effect, receipt, "reconciled as ")

    def _report_error(self, key: str, error: Exception) -> None:
        if isinstance(error, StoreError) and not isinstance(error, Outdated):
            self._outage = error
        elif isinstance(error, PhaselineError):
            log.warning("%s has to wait: %s", key, error)
        else:  # no traceback, whose text has not been cleared of credentials
            log.error("%s has to wait: %s", key, sanitize_text(repr(error)))

    async def _finish_running_work(self) -> None:
        if not self._runtime.is_stopping:
            self.stop()
        while self._tasks:
            if monotonic() >= self._grace_deadline:
                self._runtime.interrupt_handlers()
            await asyncio.wait(self._tasks, timeout=self._poll)
        dispatcher = self._dispatcher
        while (
            outage := await dispatcher.save_receipts(self._runtime)
        ) and monotonic() < self._grace_deadline:
            await self._wait_for_wake(self._poll)
        if outage:
            unsaved = [
                f"{effect.id} ({receipt.outcome})"
                for effect, receipt in dispatcher.unsaved_receipts
            ]
            raise StoreError(f"{outage} These receipts are not stored: {', '.join(unsaved)}.")


def _log_receipt(effect: Effect, receipt: Receipt, prefix: str = "") -> None:
    level = logging.INFO if receipt.outcome in ("success", "dropped") else logging.WARNING
    reason = f": {sanitize_text(receipt.reason)}" if receipt.reason else ""
    log.log(level, "%s: %s%s%s", effect.id, prefix, receipt.outcome, reason)
