"""The store for asyncio callers. Sends wait for the writer thread, and hold none of their own.

Cancelling an `await` does not cancel its commit: send again with the same event id to find out.
"""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from copy import copy
from functools import partial, wraps
from operator import attrgetter, methodcaller
from typing import Any, Concatenate, NamedTuple, Self, TypedDict, Unpack
from weakref import WeakKeyDictionary

lazy from sqlalchemy.ext.asyncio import AsyncSession

from phaseline.machines import BadInput, Chart, Configuration, Snapshot, Verdict
from phaseline.machines.engine import Command, Name, SendEvent, build_external_message

from .clock import Clock
from .delivery.drain import Drain, Drained
from .delivery.handlers import HandlerFunction
from .delivery.pipeline import DeliveryPipeline
from .delivery.runtimes import AsyncRuntime
from .handle import Handle, Payload, build_creation, check_creation
from .store import Location, Store
from .worker import Worker
lazy from .tools import AsyncTool, build_tools

MAX_DELIVERING_SENDS = 512  # on one loop. Later ones wait before their event is stored
MAX_HANDLER_THREADS = 24  # for plain handlers, on one loop

_is_delivering = ContextVar("is_delivering", default=False)


class _Limits(NamedTuple):
    delivering_sends: asyncio.Semaphore
    handler_threads: asyncio.Semaphore


def _forward_to_store[**P, T](
    method: Callable[Concatenate[Store, P], T],
) -> Callable[Concatenate[AsyncStore, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call_method(self: AsyncStore, /, *args: P.args, **options: P.kwargs) -> T:
        return await self.run_sync(lambda store: method(store, *args, **options))

    return call_method


def _forward_to_handle[**P, T](
    method: Callable[Concatenate[Any, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call_method(self: AsyncHandle, /, *args: P.args, **options: P.kwargs) -> T:
        return await self.run_sync(lambda handle: method(handle, *args, **options))

    return call_method


class AsyncHandle[D = Any]:
    """A `Handle` whose methods are awaited. `state`, `data` and `snapshot` are methods too."""

    def __init__(self, store: AsyncStore, handle: Handle[D]) -> None:
        self.store, self.chart, self.id, self.ref = store, handle.chart, handle.id, handle.ref
        self.sync = Handle(store.sync, handle.chart, handle.id)

    explain = _forward_to_handle(Handle.explain)
    ask = _forward_to_handle(Handle.ask)
    allowed = _forward_to_handle(Handle.allowed)
    history = _forward_to_handle(Handle.history)

    async def run_sync[T](self, function: Callable[[Handle[D]], T]) -> T:
        """Call `function` with the synchronous handle, without blocking the loop."""
        return await self.store.run_sync(lambda store: function(Handle(store, self.chart, self.id)))

    async def send(
        self,
        event: Name,
        data: Payload = None,
        *,
        event_id: str | None = None,
        actor: str | None = None,
        deliver: bool = False,
    ) -> Verdict:
        """See `Handle.send`."""
        command = SendEvent(
            build_external_message(self.chart, self.ref, event, data, event_id, actor)
        )
        run_command = self.store._send_and_deliver if deliver else self.store._execute_command
        verdict: Verdict = await run_command(command)
        if verdict.error:
            raise verdict.error
        return verdict

    async def get_tools(self, *, actor: str = "ai") -> list[AsyncTool]:
        """See `Handle.get_tools`. The tools' calls are awaited."""
        return await self.run_sync(partial(build_tools, AsyncTool, self.run_sync, actor))

    async def snapshot(self) -> Snapshot[D]:
        return await self.run_sync(lambda handle: handle.snapshot)

    async def state(self) -> Configuration:
        return (await self.snapshot()).state

    async def data(self) -> D:
        return (await self.snapshot()).data

    def __repr__(self) -> str:
        return f"<AsyncHandle {self.ref}>"


class _StoreOptions(TypedDict, total=False):
    charts: Iterable[Chart[Any]]
    handlers: Mapping[str, HandlerFunction] | None
    clock: Clock | None
    namespace: str
    create: bool


class AsyncStore:
    """A `Store` whose methods are awaited. It takes the arguments of `Store`, or a `Store`.

    Async handlers run on the loop that awaits `send`, `drain` or `work`, and plain ones off it.
    """

    def __init__(self, database: Location | Store = None, **options: Unpack[_StoreOptions]) -> None:
        if isinstance(database, Store) and options:
            raise BadInput("an AsyncStore takes either a Store or its options, not both.")
        self.sync = database if isinstance(database, Store) else Store(database, **options)
        self._session: AsyncSession | None = None
        self._limits: WeakKeyDictionary[asyncio.AbstractEventLoop, _Limits] = WeakKeyDictionary()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def within(self, session: AsyncSession) -> Self:
        """Return this store inside `session`: what is sent commits or rolls back with it."""
        if not hasattr(session, "run_sync"):
            raise BadInput(
                f"AsyncStore.within takes an AsyncSession, not {type(session).__name__}."
            )
        view = copy(self)
        view._session = session
        return view

    async def run_sync[T](self, function: Callable[[Store], T]) -> T:
        """Call `function` with the synchronous store, without blocking the loop."""
        if self._session is None:
            return await asyncio.to_thread(function, self.sync)
        return await self._session.run_sync(lambda session: function(self.sync.within(session)))

    close = _forward_to_store(Store.close)
    send_many = _forward_to_store(Store.send_many)
    counts = _forward_to_store(Store.counts)
    log = _forward_to_store(Store.log)  # type: ignore[arg-type]  # `self` is no related name
    effects = _forward_to_store(Store.effects)
    next_due = _forward_to_store(Store.next_due)
    resolve = _forward_to_store(Store.resolve)
    verify = _forward_to_store(Store.verify)
    release = _forward_to_store(Store.release)
    restore = _forward_to_store(Store.restore)
    erase = _forward_to_store(Store.erase)
    upgrade = _forward_to_store(Store.upgrade)
    compact = _forward_to_store(Store.compact)
    prune = _forward_to_store(Store.prune)
    get_transcript = _forward_to_store(Store.get_transcript)

    async def open_conversation(
        self, customer_id: str, data: Mapping[str, Any] | None = None
    ) -> AsyncHandle:
        """See `Store.open_conversation`."""
        handle = await self.run_sync(lambda store: store.open_conversation(customer_id, data))
        return AsyncHandle(self, handle)

    async def get[D = Any](self, chart: str | Chart[D], id: str | None = None) -> AsyncHandle[D]:
        """See `Store.get`."""
        return AsyncHandle(self, await self.run_sync(lambda store: store.get(chart, id)))

    async def open[D = Any](
        self, chart: str | Chart[D], id: str, data: Payload = None
    ) -> AsyncHandle[D]:
        """See `Store.open`."""
        handle = AsyncHandle(self, self.sync.build_handle(chart, id))
        if not await handle.run_sync(attrgetter("exists")):
            check_creation(
                await self._execute_command(build_creation(handle.sync, data, if_missing=True))
            )
        return handle

    async def create[D = Any](
        self, chart: str | Chart[D], id: str, data: Payload = None, **options: Any
    ) -> AsyncHandle[D]:
        """See `Store.create`."""
        handle = self.sync.build_handle(chart, id)
        check_creation(await self._execute_command(build_creation(handle, data, **options)))
        return AsyncHandle(self, handle)

    async def find[D = Any](
        self, chart: str | Chart[D], state: Name | Iterable[Name] = (), **options: Any
    ) -> list[AsyncHandle[D]]:
        """See `Store.find`."""
        handles = await self.run_sync(lambda store: store.find(chart, state, **options))
        return [AsyncHandle(self, handle) for handle in handles]

    async def drain(self) -> Drained:
        """See `Store.drain`. On cancellation, the running handler finishes and no other starts."""
        runtime = self._create_runtime()
        drain = Drain(self.sync.get_dispatcher(), runtime)
        return await _finish_despite_cancellation(drain.run_until_idle(), runtime.stop_claiming)

    async def work(self, **options: Any) -> None:
        """Run a `Worker` with those options until the task is cancelled, which stops it cleanly."""
        worker = Worker(self.sync, **options)
        await _finish_despite_cancellation(worker.serve_until_stopped(), worker.stop)

    async def _execute_command(self, command: Command) -> Any:
        if self._session is not None:
            return await self.run_sync(lambda store: store.executor.execute(command))
        return await self.sync.executor.await_script(methodcaller("execute", command), command)

    async def _send_and_deliver(self, command: SendEvent) -> Verdict:
        runtime = self._create_runtime()
        pipeline = DeliveryPipeline(self.sync.get_dispatcher(), runtime)

        async def deliver_marked() -> Verdict:
            _is_delivering.set(True)
            return await pipeline.send_and_deliver(command)

        # A handler's own send must not wait for the slot that its caller holds.
        async with nullcontext() if _is_delivering.get() else self._get_limits().delivering_sends:
            return await _finish_despite_cancellation(deliver_marked(), runtime.stop_claiming)

    def _create_runtime(self) -> AsyncRuntime:
        if self._session is not None:
            raise BadInput(
                "effects go out after the session commits. Deliver them from the store itself."
            )
        return AsyncRuntime(self.sync.executor, self._get_limits().handler_threads)

    def _get_limits(self) -> _Limits:
        loop = asyncio.get_running_loop()
        if loop not in self._limits:
            sends, threads = map(asyncio.Semaphore, (MAX_DELIVERING_SENDS, MAX_HANDLER_THREADS))
            self._limits[loop] = _Limits(sends, threads)
        return self._limits[loop]


async def _finish_despite_cancellation[T](
    work: Coroutine[Any, Any, T], stop: Callable[[], None]
) -> T:
    """Await `work`. On cancellation call `stop`, and wait for it, so that no receipt is lost."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            stop()
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        task.result()
        raise
