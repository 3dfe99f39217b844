"""How delivery waits: by blocking the caller's thread, or on an event loop.

Delivery is written once, as coroutines over a `Runtime`. With a `BlockingRuntime` they never
suspend, so `run_blocking` can run them with no event loop.
"""

import os
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import nullcontext
from contextvars import copy_context
from functools import cache, partial
from threading import Lock, Thread, current_thread
from time import monotonic
from typing import Any, Protocol
lazy import asyncio
lazy from concurrent.futures import Future
lazy from logging import getLogger

from phaseline.machines import Effect, Receipt
from phaseline.machines.engine import Command

from ..executor import Batch, Executor
from ..threads import THREAD_POOL
from .handlers import (
    TIMED_OUT,
    HandlerFunction,
    await_result,
    build_exception_receipt,
    call_function,
    is_async_function,
    to_receipt,
)

LOOP_THREAD_NAME = "phaseline loop"
MAX_QUEUE_SECONDS = 15  # half of LEASE_MARGIN: a longer wait for a thread gives the lease back

type LateCallback = Callable[[Future[object]], None]  # given a call that outlasted its timeout


class NotStarted(Exception):
    """No thread became free for the handler in time, so it was not called."""


class Runtime(Protocol):
    is_stopping: bool  # once true, nothing more is claimed

    async def run_script[T](self, script: Callable[[Batch], T], command: Command | None) -> T: ...

    async def run_read[T](self, read: Callable[[], T]) -> T: ...

    async def call_handler(
        self,
        function: HandlerFunction,
        effect: Effect,
        timeout: float | None,
        on_late: LateCallback,
    ) -> Receipt: ...


def run_blocking[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Return the result of a coroutine that uses a `BlockingRuntime`."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        value: T = stop.value
        return value
    raise RuntimeError("a coroutine suspended under a BlockingRuntime")


def _start_in_thread(function: HandlerFunction, effect: Effect) -> Future[object]:
    future: Future[object] = Future()
    future.set_running_or_notify_cancel()  # a thread cannot be cancelled

    def run_call() -> None:
        try:
            future.set_result(function(effect))
        except BaseException as error:
            future.set_result(build_exception_receipt(error))

    THREAD_POOL.submit_task(partial(copy_context().run, run_call))
    return future


class BlockingRuntime:
    """A plain handler runs in the caller's thread, unless it has a timeout."""

    is_stopping = False

    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    async def run_script[T](self, script: Callable[[Batch], T], command: Command | None) -> T:
        return self._executor.run_script(script, command)

    async def run_read[T](self, read: Callable[[], T]) -> T:
        return read()

    async def call_handler(
        self,
        function: HandlerFunction,
        effect: Effect,
        timeout: float | None,
        on_late: LateCallback,
    ) -> Receipt:
        if timeout is None or is_async_function(function):
            result = call_function(function, effect)
        else:
            future = _start_in_thread(function, effect)
            try:
                result = future.result(timeout)
            except TimeoutError:
                on_late(future)
                return TIMED_OUT
        if type(result) is not Receipt and isinstance(result, Awaitable):
            call = await_result(result, timeout)
            try:
                if current_thread().name == LOOP_THREAD_NAME:  # which would wait for itself
                    return to_receipt(
                        _start_in_thread(lambda _: asyncio.run(call), effect).result()
                    )
                return asyncio.run_coroutine_threadsafe(call, get_shared_loop()).result()
            except Exception as error:  # the handler cancelled itself
                return build_exception_receipt(error)
        return to_receipt(result)


class AsyncRuntime:
    """An async handler runs on the current loop. A plain one takes one of `thread_slots`."""

    def __init__(
        self,
        executor: Executor,
        thread_slots: asyncio.Semaphore | None = None,
        hung_after: float = 60.0,
    ) -> None:
        self._executor = executor
        self._thread_slots = thread_slots or nullcontext()
        self._deadlines: set[asyncio.Timeout] = set()
        self._hung_after = hung_after
        self.is_stopping = False

    def stop_claiming(self) -> None:
        self.is_stopping = True

    async def run_script[T](self, script: Callable[[Batch], T], command: Command | None) -> T:
        return await self._executor.await_script(script, command)

    async def run_read[T](self, read: Callable[[], T]) -> T:
        return await asyncio.to_thread(read)

    async def call_handler(
        self,
        function: HandlerFunction,
        effect: Effect,
        timeout: float | None,
        on_late: LateCallback,
    ) -> Receipt:
        interruption = asyncio.timeout(None)
        report = asyncio.get_running_loop().call_later(
            self._hung_after, self._report_hung_handler, effect
        )
        try:
            async with interruption:
                self._deadlines.add(interruption)
                if is_async_function(function):
                    result = call_function(function, effect)
                else:
                    result = await self._call_in_thread(function, effect, timeout, on_late)
                if type(result) is not Receipt and isinstance(result, Awaitable):
                    return await await_result(result, timeout)
                return to_receipt(result)
        except TimeoutError:
            return TIMED_OUT
        except asyncio.CancelledError as error:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise
            return build_exception_receipt(error)  # the handler awaited something cancelled
        finally:
            report.cancel()
            self._deadlines.discard(interruption)

    def _report_hung_handler(self, effect: Effect) -> None:
        message = "%s: its handler has been running for over %g s, and may be hung."
        getLogger("phaseline.worker").warning(message, effect.id, self._hung_after)

    async def _call_in_thread(
        self,
        function: HandlerFunction,
        effect: Effect,
        timeout: float | None,
        on_late: LateCallback,
    ) -> object:
        queued_at = monotonic()
        async with self._thread_slots:
            lease_end = effect.due if effect.status == "delivering" else None
            has_lost_lease = lease_end is not None and self._executor.clock() >= lease_end
            if has_lost_lease or monotonic() - queued_at > MAX_QUEUE_SECONDS:
                raise NotStarted
            future = _start_in_thread(function, effect)
            try:
                async with asyncio.timeout(timeout):
                    return await asyncio.wrap_future(future)
            except TimeoutError, asyncio.CancelledError:
                on_late(future)
                raise

    def interrupt_handlers(self) -> None:
        """End the wait for every running handler, as if it had timed out."""
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(0)


_loop_lock = Lock()


def get_shared_loop() -> asyncio.AbstractEventLoop:
    """Return one loop for the life of the process, since clients stay bound to their first."""
    with _loop_lock:
        return _start_loop(os.getpid())


@cache
def _start_loop(process_id: int) -> asyncio.AbstractEventLoop:  # a fork inherits no thread
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name=LOOP_THREAD_NAME, daemon=True).start()
    return loop
