"""Handlers, and how one is called: whatever it does, the call ends in a receipt."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from functools import cached_property
lazy import asyncio

from phaseline.machines import BadInput, Effect, Receipt

type HandlerFunction = Callable[[Effect], Receipt | Awaitable[Receipt]]

TIMED_OUT = Receipt.unknown("the handler did not answer in time")
LEASE_MARGIN = timedelta(seconds=30)  # between a timeout and the lease's end, to store a receipt


@dataclass(frozen=True)
class Handler:
    """A function, plain or async, that carries out an effect, with its delivery options.

    Args:
        idempotent: It may be given an effect again when the outcome is UNKNOWN.
        timeout: A call that lasts longer is UNKNOWN. In a worker, the default is the lease.
        lease: How long other processes wait for a receipt before the effect is UNKNOWN.
        reconcile: Looks up the outcome of an UNKNOWN effect. Its `Receipt.failure` must mean that
            the effect has not happened and no longer can, since it is then sent again.
    """

    function: HandlerFunction
    _: KW_ONLY
    idempotent: bool = False
    timeout: timedelta | None = None
    lease: timedelta = timedelta(minutes=5)
    reconcile: HandlerFunction | None = None

    def __post_init__(self) -> None:
        for function in (self.function, self.reconcile or self.function):
            if not callable(function):
                raise BadInput(f"a handler must be a function, not {type(function).__name__}.")
        for duration in (self.lease, self.lease if self.timeout is None else self.timeout):
            if not isinstance(duration, timedelta) or duration <= timedelta(0):
                raise BadInput(
                    "a handler's timeout and lease must be positive, as timedelta(seconds=30) is, "
                    f"got {duration!r}."
                )
        if self.timeout:
            object.__setattr__(self, "lease", max(self.lease, self.timeout + LEASE_MARGIN))

    def __call__(self, effect: Effect) -> Receipt | Awaitable[Receipt]:
        return self.function(effect)

    @cached_property
    def is_async(self) -> bool:
        return is_async_function(self.function)


class HandlerMap(dict[str, Handler]):
    """Handlers by effect name. A plain function that is added becomes a `Handler`."""

    def __init__(self, handlers: Mapping[str, HandlerFunction]) -> None:
        self.update(handlers)

    def __setitem__(self, name: str, handler: HandlerFunction) -> None:
        super().__setitem__(name, handler if isinstance(handler, Handler) else Handler(handler))

    def update(self, handlers: Mapping[str, HandlerFunction]) -> None:  # type: ignore[override]
        for name, handler in handlers.items():
            self[name] = handler


def is_async_function(function: object) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def build_exception_receipt(error: BaseException) -> Receipt:
    return Receipt.unknown(f"the handler raised {type(error).__name__}: {error}")


def to_receipt(result: object) -> Receipt:
    if isinstance(result, Receipt):
        return result
    return Receipt.unknown(f"the handler returned {type(result).__name__}, not a Receipt")


def call_function(function: HandlerFunction, effect: Effect) -> object:
    """Return the function's result, which may be awaitable, or the receipt of its exception."""
    try:
        return function(effect)
    except Exception as error:
        return build_exception_receipt(error)


async def await_result(result: Awaitable[object], timeout: float | None) -> Receipt:
    """Return the receipt of an async handler. `timeout` counts from when it starts on the loop."""
    deadline = asyncio.timeout(timeout)
    try:
        async with deadline:
            return to_receipt(await result)
    except (Exception, SystemExit) as error:  # SystemExit would end every call on the loop
        return TIMED_OUT if deadline.expired() else build_exception_receipt(error)
