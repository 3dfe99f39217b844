"""Rules between objects hold when their events come at once, through separate connections."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from phaseline.machines import Event


@pytest.fixture
def send_concurrently(open_store):
    """Return a function that sends up to four events at once, and tells which were accepted."""
    stores = [open_store() for _ in range(4)]

    def send_concurrently(*events):
        barrier = Barrier(len(events))

        def send_event(store, event):
            barrier.wait()
            return store.send_many([event])[0].accepted

        with ThreadPoolExecutor(len(events)) as threads:
            return list(threads.map(send_event, stores, events))

    return send_concurrently


def test_racing_tasks_take_no_more_than_the_free_slots(store, send_concurrently):
    for id in "ghi":
        plan = {"main": "a", "tasks": {name: {} for name in "abcd"}, "max_concurrency": 2}
        store.create("task_group", id, plan)

        assert (
            sum(send_concurrently(*(Event(f"task/{id}.{name}", "started") for name in "abcd"))) == 2
        )


@pytest.mark.parametrize("closing", ["archived", "deleted"])
def test_no_task_is_created_in_a_session_that_is_being_closed(closing, store, send_concurrently):
    for id in "stuvwxyz":
        store.create("session", id)

        closed, _ = send_concurrently(
            Event(f"session/{id}", closing), Event(f"task/{id}", "created", {"session": id})
        )

        assert closed != bool(store.find("task", "LIVE", session=id))


def test_racing_reviews_make_one_successor(store, send_concurrently, judgment):
    reviews = (Event(judgment.ref, "reviewed_updated", {"thesis": thesis}) for thesis in "ABCD")

    accepted = send_concurrently(*reviews)

    assert sum(accepted) == 1
    assert store.get("judgment/j.v2").data.thesis == "ABCD"[accepted.index(True)]


def test_a_pool_ends_on_its_best_tier_when_providers_change_at_once(store, send_concurrently):
    pool = store.create("provider_pool", "p", {"primary": {"id": "a"}, "backup": {"id": "b"}})

    for event, tier in [("probe_succeeded", "PRIMARY"), ("config_changed", "EXPLANATION_ONLY")] * 3:
        assert all(send_concurrently(Event("provider/a", event), Event("provider/b", event)))
        assert tier in pool.state
