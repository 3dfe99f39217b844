"""Group commit: jobs that arrive while a transaction is running share the next one.

A lone job runs in its caller's thread and waits for nothing. Others are queued for one writer
thread, which never waits for an object's lock. If a group cannot be committed together, each job
is run alone, so that a locked object or a failing job affects no other.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from threading import Lock, get_ident
from typing import Any
lazy import asyncio

from .threads import THREAD_POOL

MAX_GROUP_SIZE = 256


class Job:
    """A function to run in a transaction, the ids that it will read, and then its result."""

    __slots__ = (
        "done",
        "error",
        "future",
        "needs_retry",
        "prefetch_command",
        "script",
        "trace",
        "value",
    )

    def __init__(self, script: Callable[[Any], Any], prefetch_command: Any, trace: Any) -> None:
        self.script = script
        self.prefetch_command = prefetch_command
        self.trace = trace
        self.value: Any = None
        self.error: BaseException | None = None
        self.needs_retry = False  # its group was rolled back, so it has to run alone
        self.done: Lock | None = None  # released for a caller that waits in a thread
        self.future: asyncio.Future[None] | None = None  # resolved for one that awaits

    def get_value(self) -> Any:
        if self.error:
            raise self.error
        return self.value


class GroupCommitter:
    """`run_group` commits several jobs and sets their results. `run_alone` returns one's value."""

    def __init__(
        self, run_group: Callable[[Sequence[Job]], None], run_alone: Callable[[Job], Any]
    ) -> None:
        self._run_group, self._run_alone = run_group, run_alone
        self._reset_state()

    def _reset_state(self) -> None:
        self._process_id = os.getpid()
        self._lock = Lock()
        self._queue: list[Job] = []
        self._has_lone_job = False
        self._has_writer = False
        self._writer_thread_id: int | None = None

    def run_job(self, job: Job) -> Any:
        """Return the job's value once it is durable."""
        if self._process_id != os.getpid():  # a fork inherits the flags, but not their threads
            self._reset_state()
        with self._lock:
            is_alone = not (self._has_lone_job or self._has_writer)
            if is_alone:
                self._has_lone_job = True
        if is_alone:
            try:
                return self._run_alone(job)
            finally:
                self._has_lone_job = False
        if get_ident() != self._writer_thread_id:  # or it would wait for itself
            job.done = Lock()
            job.done.acquire()
            self._enqueue_job(job)
            job.done.acquire()
            if not job.needs_retry:
                return job.get_value()
        return self._run_alone(job)

    async def await_job(self, job: Job) -> Any:
        """Return the job's value once it is durable, holding no thread meanwhile."""
        if self._process_id != os.getpid():
            self._reset_state()
        job.future = asyncio.get_running_loop().create_future()
        self._enqueue_job(job)
        await job.future
        if job.needs_retry:
            return await asyncio.to_thread(self._run_alone, job)
        return job.get_value()

    def _enqueue_job(self, job: Job) -> None:
        with self._lock:
            self._queue.append(job)
            needs_writer, self._has_writer = not self._has_writer, True
        if needs_writer:
            try:
                THREAD_POOL.submit_task(self._write_groups)
            except RuntimeError:  # no thread can start, so this one writes
                self._write_groups()

    def _write_groups(self) -> None:
        self._writer_thread_id = get_ident()
        while jobs := self._take_group():
            try:
                self._run_group(jobs)
            except BaseException as error:
                for job in jobs:
                    job.error = error
            _notify_callers(jobs)

    def _take_group(self) -> list[Job]:
        with self._lock:
            jobs = self._queue[:MAX_GROUP_SIZE]
            del self._queue[:MAX_GROUP_SIZE]
            if not jobs:
                self._has_writer, self._writer_thread_id = False, None
            return jobs


def _notify_callers(jobs: Sequence[Job]) -> None:
    futures_by_loop = defaultdict(list)
    for job in jobs:
        if job.done:
            job.done.release()
        elif job.future:
            futures_by_loop[job.future.get_loop()].append(job.future)
    for loop, futures in futures_by_loop.items():
        try:
            loop.call_soon_threadsafe(_resolve_futures, futures)
        except RuntimeError:  # the loop has closed, so nobody is waiting
            continue


def _resolve_futures(futures: Sequence[asyncio.Future[None]]) -> None:
    for future in futures:
        if not future.done():
            future.set_result(None)
