"""Helpers for the tests of `drain`, `Worker` and `AsyncStore`."""

from datetime import timedelta
from threading import Event, current_thread

from phaseline.machines import Receipt

SHORT_DELAY = timedelta(milliseconds=10)
TIMEOUT_SECONDS = 20


def place_order(store, id="a"):
    store.open("customer", id)
    order = store.create("order", id, {"customer": id})
    assert order.send("placed")
    return order


def get_effect_statuses(store):
    return [effect.status for effect in store.effects()]


class BlockingHandler:
    """A handler that blocks until `released` is set, and then returns a success receipt."""

    def __init__(self):
        self.released, self.threads = Event(), []

    def __call__(self, effect):
        self.threads.append(current_thread())
        self.released.wait(TIMEOUT_SECONDS)
        return Receipt.success()

    def finish(self):
        self.released.set()
        for thread in self.threads:
            thread.join()
