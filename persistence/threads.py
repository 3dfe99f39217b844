"""Background threads that never keep the process alive, which `ThreadPoolExecutor`'s would."""

import os
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Lock, Thread

IDLE_TIMEOUT_SECONDS = 0.2


class DaemonThreadPool:
    """Runs each task on an idle thread, or on a new one. Callers bound their own concurrency."""

    def __init__(self) -> None:
        self._reset_state()

    def _reset_state(self) -> None:
        self._process_id = os.getpid()
        self._tasks: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._lock = Lock()
        self._idle_count = 0

    def submit_task(self, task: Callable[[], object]) -> None:
        if self._process_id != os.getpid():  # a fork inherits no threads
            self._reset_state()
        with self._lock:
            if self._idle_count:
                self._idle_count -= 1
                self._tasks.put(task)
                return
        Thread(target=self._run_tasks, args=(task,), name="phaseline", daemon=True).start()

    def _run_tasks(self, task: Callable[[], object] | None) -> None:
        while task:
            task()
            task = self._wait_for_task()

    def _wait_for_task(self) -> Callable[[], object] | None:
        with self._lock:
            self._idle_count += 1
        try:
            return self._tasks.get(timeout=IDLE_TIMEOUT_SECONDS)
        except Empty:
            with self._lock:
                with suppress(Empty):  # one may have been submitted just as the wait ended
                    return self._tasks.get_nowait()
                self._idle_count -= 1
                return None


THREAD_POOL = DaemonThreadPool()
