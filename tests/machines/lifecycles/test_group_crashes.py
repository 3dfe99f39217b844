"""A real worker process is killed with SIGKILL while it runs a group."""

import os
import signal
from collections import Counter
from datetime import UTC, datetime, timedelta
from multiprocessing import get_context
from threading import Barrier

import pytest

from phaseline.machines import Receipt
from phaseline.machines.lifecycles import visible_output
from phaseline.persistence import Handler, ManualClock, Store, Worker

TASKS = {
    "first": {},
    **{name: {"requires": "first"} for name in ("b", "c", "d", "e")},
    "report": {"uses": ["b", "c", "d", "e"]},
}
INTERRUPTED = ("b", "c")


def build_handlers(log_path, idempotent, before_receipt=lambda name: None):
    def run_task(effect):
        with log_path.open("a") as log:
            log.write(f"{effect.data['name']}\n")
        before_receipt(effect.data["name"])
        return Receipt.success({"result": 1})

    return {
        "run_task": Handler(run_task, idempotent=idempotent),
        "merge_results": lambda effect: Receipt.success({"output": sorted(effect.data["results"])}),
        "cancel_task": lambda effect: Receipt.success(),
    }


def run_worker_until_killed(url, log_path, idempotent):
    barrier = Barrier(len(INTERRUPTED))

    def kill_process(name):
        if name in INTERRUPTED:
            barrier.wait(timeout=60)  # both handlers are running
            os.kill(os.getpid(), signal.SIGKILL)

    with Store(url, handlers=build_handlers(log_path, idempotent, kill_process)) as store:
        Worker(store).run()


@pytest.mark.parametrize("idempotent", [False, True])
def test_a_sigkill_loses_no_task_and_repeats_only_idempotent_ones(idempotent, url, tmp_path):
    log_path = tmp_path / "calls.log"
    with Store(url) as store:
        plan = {"main": "report", "tasks": TASKS, "auto_start": True, "max_concurrency": 2}
        store.create("task_group", "g", plan)
    process = get_context("fork").Process(
        target=run_worker_until_killed, args=(url, log_path, idempotent), daemon=True
    )
    process.start()
    process.join(timeout=120)
    assert process.exitcode == -signal.SIGKILL

    clock = ManualClock(datetime.now(UTC))
    with Store(url, handlers=build_handlers(log_path, idempotent), clock=clock) as store:
        for _ in range(2):  # the leases end; then the backoff or the timeout does
            clock.advance(timedelta(minutes=6))
            store.drain()
        output = store.get("task_group/g").ask(visible_output)
        failed_ids = [task.id for task in store.find("task", "FAILED")]
        assert store.verify().differences == []

    call_counts = Counter(log_path.read_text().split())
    if idempotent:
        assert call_counts == Counter([*TASKS, *INTERRUPTED])
        assert (output.outcome, output.result, failed_ids) == ("full", sorted(TASKS), [])
    else:
        assert call_counts == Counter(list(TASKS))
        assert (output.outcome, failed_ids) == ("partial", ["g.b", "g.c"])
        assert output.gaps == ["b did not complete", "c did not complete"]
