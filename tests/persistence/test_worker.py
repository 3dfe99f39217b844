import sqlite3
from collections import Counter
from contextlib import ExitStack, closing
from datetime import timedelta
from queue import Queue
from threading import Event, Thread

import pytest
from support.delivery import (
    SHORT_DELAY,
    TIMEOUT_SECONDS,
    BlockingHandler,
    get_effect_statuses,
    place_order,
)
from support.shop import SHOP

from phaseline.machines import Receipt
from phaseline.persistence import Handler, Store, Worker


class WorkerThread:
    def __init__(self, store, **options):
        self.worker = Worker(store, poll=SHORT_DELAY, **options)
        self.thread = Thread(target=self.worker.run)
        self.thread.start()

    def stop(self):
        self.worker.stop()
        self.thread.join(TIMEOUT_SECONDS)
        assert not self.thread.is_alive()


@pytest.fixture
def start_worker(open_store):
    with ExitStack() as stack:

        def start_worker(store, **options):
            worker_thread = WorkerThread(store, **options)
            stack.callback(worker_thread.stop)
            return worker_thread

        yield start_worker


@pytest.fixture
def wait_for_log(caplog):
    """A function that waits until the worker has logged `count` messages containing `text`."""
    messages = Queue()
    caplog.set_level("INFO", "phaseline.worker")

    def record_message(record):
        messages.put(record.getMessage())
        return True

    caplog.handler.addFilter(record_message)

    def wait_for_log(text, count=1):
        while count:
            count -= text in messages.get(timeout=TIMEOUT_SECONDS)

    yield wait_for_log
    caplog.handler.removeFilter(record_message)


def test_a_worker_fires_timers_and_delivers_effects_when_due(
    open_store, start_worker, advance_clock, wait_for_log
):
    store = open_store(*SHOP, handlers={"charge": lambda _: Receipt.success()})
    start_worker(store)

    paid, expired = place_order(store), store.create("order", "b")
    wait_for_log("order/a#charge.1: success")
    advance_clock(days=1)
    wait_for_log("order/b: 1 timer fired")

    assert "PAID" in paid.state and "GONE" in expired.state


def test_workers_that_share_a_database_deliver_each_effect_once_and_in_order(
    open_store, start_worker, wait_for_log
):
    calls = []

    def handle_mail(effect):
        calls.append((effect.owner, effect.number))
        return Receipt.success()

    stores = [open_store(*SHOP, handlers={"mail": handle_mail}) for _ in range(3)]
    workers = [start_worker(store, concurrency=3) for store in stores]
    for n in range(60):
        stores[n % 3].open("order", str(n % 12)).send("mailed")
    wait_for_log("success", 60)
    for worker_thread in workers:
        worker_thread.stop()

    assert set(Counter(calls).values()) == {1}
    assert sorted(calls, key=lambda call: call[0]) == sorted(calls)
    assert stores[0].verify()


def test_a_slow_or_failing_handler_blocks_no_other_object(open_store, start_worker, wait_for_log):
    blocking_handler = BlockingHandler()

    def handle_mail(effect):
        if effect.owner == "order/slow":
            return blocking_handler(effect)
        return Receipt.success({"n": 1 / (effect.owner != "order/failing")})

    store = open_store(*SHOP, handlers={"charge": blocking_handler, "mail": handle_mail})
    for id in "abc":  # more than `concurrency`
        place_order(store, id)
    for id in ("slow", "failing"):
        store.create("order", id).send("mailed")
    start_worker(store, concurrency=2)
    wait_for_log("order/failing#mail.1: unknown")

    store.create("order", "quick").send("mailed")
    wait_for_log("order/quick#mail.1: success")

    blocking_handler.released.set()


def test_a_handler_that_times_out_releases_its_concurrency_slot(
    open_store, start_worker, wait_for_log
):
    blocking_handler = BlockingHandler()
    store = open_store(*SHOP, handlers={"charge": Handler(blocking_handler, timeout=SHORT_DELAY)})
    orders = [place_order(store, id) for id in "abc"]
    worker_thread = start_worker(store, concurrency=1)
    wait_for_log("did not answer in time", 3)

    blocking_handler.finish()
    worker_thread.stop()

    assert all("PAID" in order.state for order in orders)


def test_a_worker_calls_the_reconcile_hook_until_the_effect_is_settled(
    open_store, start_worker, wait_for_log
):
    receipts = iter([Receipt.unknown(), Receipt.unknown(), Receipt.success()])
    handler = Handler(lambda _: None, reconcile=lambda _: next(receipts))
    store = open_store(*SHOP, handlers={"charge": handler})
    order = place_order(store)
    start_worker(store, reconcile_every=SHORT_DELAY)

    wait_for_log("reconciled as success")

    assert "PAID" in order.state


def test_a_stop_lets_the_running_handler_finish_and_starts_no_other(open_store, start_worker):
    called, released = Event(), Event()

    def handle_mail(effect):
        called.set()
        released.wait(TIMEOUT_SECONDS)
        return Receipt.success()

    store = open_store(*SHOP, handlers={"mail": handle_mail})
    for _ in range(2):
        store.open("order", "a").send("mailed")
    worker_thread = start_worker(store)
    assert called.wait(TIMEOUT_SECONDS)

    worker_thread.worker.stop()
    released.set()
    worker_thread.thread.join(TIMEOUT_SECONDS)

    assert get_effect_statuses(store) == ["succeeded", "pending"]


def test_a_handler_that_exceeds_the_grace_period_leaves_its_effect_unknown(
    open_store, start_worker
):
    called, blocking_handler = Event(), BlockingHandler()
    store = open_store(
        *SHOP, handlers={"charge": lambda effect: called.set() or blocking_handler(effect)}
    )
    place_order(store)
    worker_thread = start_worker(store, grace=timedelta(0))
    assert called.wait(TIMEOUT_SECONDS)

    worker_thread.stop()

    assert get_effect_statuses(store) == ["unknown"]
    blocking_handler.finish()


def test_a_worker_logs_effects_that_have_no_handler(open_store, start_worker, wait_for_log):
    store = open_store(*SHOP)
    place_order(store)
    start_worker(store)

    wait_for_log("charge effects are waiting")

    assert get_effect_statuses(store) == ["pending"]


def test_a_worker_recovers_from_an_outage_and_loses_no_receipt(tmp_path, wait_for_log):
    calls = []

    def rename_table(old, new):
        with closing(sqlite3.connect(tmp_path / "x.db")) as connection:
            connection.execute(f"alter table {old} rename to {new}")

    def handle_charge(effect):
        calls.append(effect.id)
        if len(calls) == 1:
            rename_table("phaseline_effects", "renamed_table")
        return Receipt.success()

    with Store(tmp_path / "x.db", charts=SHOP, handlers={"charge": handle_charge}) as store:
        first, worker_thread = place_order(store), WorkerThread(store)
        try:
            wait_for_log("keeps trying")
            rename_table("renamed_table", "phaseline_effects")
            wait_for_log("is back")
            second = place_order(store, "b")
            wait_for_log("order/b#charge.1: success")
        finally:
            worker_thread.stop()

        assert "PAID" in first.state and "PAID" in second.state and len(calls) == 2
