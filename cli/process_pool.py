"""Runs CPU-bound calls in forked processes, which inherit the function instead of pickling it."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from threading import Thread
from typing import Any

_worker_function: Callable[[int], Any]  # set in each worker process


def map_in_processes[T](
    function: Callable[[int], T], indexes: Sequence[int], *, process_count: int
) -> Generator[T]:
    """Yield `function(index)` for each of `indexes`, in order. Closing it stops the processes.

    The calls run in this process if `process_count` is 1, or off Linux, where fork is unsafe.
    """
    process_count = min(process_count, len(indexes))
    if process_count < 2 or sys.platform != "linux":
        yield from map(function, indexes)
        return
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(process_count, context, _initialize_worker, (function,))
    try:
        futures = [pool.submit(_call_worker_function, index) for index in indexes]
        for future in futures:
            yield future.result()
    finally:
        pool.kill_workers()


def _initialize_worker(function: Callable[[int], Any]) -> None:
    global _worker_function
    _worker_function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles it, and kills the workers
    Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call_worker_function(index: int) -> Any:
    return _worker_function(index)
