"""Threads and processes that write the same objects at once."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from random import Random
from threading import Barrier, BrokenBarrierError

import pytest
from sqlmodel import Session, create_engine
from support.charts import COUNTER, PROCESSES, build_seat_chart

from phaseline.machines import Event, Receipt
from phaseline.persistence import Store

COUNTER_IDS, SENDER_COUNT, EVENTS_PER_SENDER = "abc", 16, 20


def generate_events(sender):
    """Cascades go both ways between the counters, which could deadlock."""
    random = Random(sender)
    for n in range(EVENTS_PER_SENDER):
        first, second = random.sample(COUNTER_IDS, 2)
        name = random.choice(["added", "passed", "mailed"])
        yield Event(f"counter/{first}", name, {"to": second}, f"{sender}.{n}")


def send_with_duplicates(store, sender):
    """Sends its own events and its neighbour's, so that each is delivered twice."""
    for event, neighbour_event in zip(
        generate_events(sender), generate_events((sender + 1) % SENDER_COUNT), strict=True
    ):
        counter = store.open("counter", event.ref[-1])
        assert counter.send(event.name, event.data, event_id=event.event_id)
        store.open("counter", neighbour_event.ref[-1])
        assert all(store.send_many([neighbour_event]))
    store.drain()


def open_counter_store(url, mail_log):
    def send_mail(effect):
        with open(mail_log, "a") as file:
            print(effect.id, file=file)
        return Receipt.success()

    store = Store(url, charts=[COUNTER], handlers={"mail": send_mail})
    for id in COUNTER_IDS:
        store.open("counter", id)
    return store


def send_in_child_process(url, mail_log, sender, start):
    start.wait(20)
    send_with_duplicates(open_counter_store(url, mail_log), sender)


def test_eight_processes_and_eight_threads_lose_and_duplicate_nothing(url, tmp_path):
    mail_log, start = tmp_path / "mailed", PROCESSES.Barrier(9)
    processes = [
        PROCESSES.Process(target=send_in_child_process, args=(url, mail_log, n, start))
        for n in range(8)
    ]
    for process in processes:
        process.start()
    start.wait(20)  # they also race to create the tables
    with open_counter_store(url, mail_log) as store:
        with ThreadPoolExecutor(8) as threads:
            list(
                threads.map(
                    lambda sender: send_with_duplicates(store, sender), range(8, SENDER_COUNT)
                )
            )
        for process in processes:
            process.join()
        store.drain()

        sent = [event for sender in range(SENDER_COUNT) for event in generate_events(sender)]
        reached = [e.ref[-1] for e in sent if e.name != "mailed"]
        reached += [e.data["to"] for e in sent if e.name == "passed"]
        assert [process.exitcode for process in processes] == [0] * 8
        assert [store.get("counter", id).data["n"] for id in COUNTER_IDS] == [
            reached.count(id) for id in COUNTER_IDS
        ]
        event_ids = [entry.event_id for entry in store.log() if entry.event_id]
        assert sorted(event_ids) == sorted(event.event_id for event in sent)
        assert sorted(mail_log.read_text().split()) == sorted(e.id for e in store.effects())
        assert len(store.effects()) == sum(event.name == "mailed" for event in sent)
        result = store.verify()
        assert (result.differences, result.unchecked) == ([], 0)


def run_concurrently(*calls):
    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(lambda call: call(), calls))


def test_overlapping_batches_apply_every_event_once(open_store):
    store, ids = open_store(COUNTER), [f"counter/{n}" for n in range(12)]
    store.send_many(Event(ref, "created") for ref in ids[:6])

    def send_batches(seed):
        random = Random(seed)
        for n in range(5):
            refs = random.sample(ids, len(ids))
            created = [Event(ref, "created", event_id="new") for ref in refs if ref in ids[6:]]
            passed = [Event(ref, "passed", {"to": "0"}, f"{seed % 2}.{n}") for ref in refs]
            assert all(store.send_many([*created, *passed]))

    run_concurrently(*(lambda seed=seed: send_batches(seed) for seed in range(4)))

    assert [store.get(ref).data["n"] for ref in ids] == [130, *[10] * 11]
    assert store.verify()


def create_rendezvous():
    """Return a function that holds each of two transactions until the other calls it too."""
    barrier = Barrier(2)

    def wait_for_other():
        with suppress(BrokenBarrierError):
            barrier.wait(0.2)

    return wait_for_other


@pytest.mark.parametrize("event_name", ["room", "anywhere", "other"])
def test_what_a_guard_has_read_holds_until_its_commit(open_store, event_name):
    store = open_store(build_seat_chart(create_rendezvous()))
    a, b = (store.create("seat", id, {"room": "r"}) for id in "ab")

    verdicts = run_concurrently(
        lambda: a.send(event_name, {"other": "b"}), lambda: b.send(event_name, {"other": "a"})
    )

    assert sorted(verdict.code for verdict in verdicts) == ["applied", "guard_failed"]
    assert store.verify()


@pytest.mark.parametrize("event_name", ["room", "other"])
@pytest.mark.parametrize("extra_count", [0, 300])
def test_an_object_that_is_being_created_is_not_overlooked(open_store, event_name, extra_count):
    store = open_store(build_seat_chart(create_rendezvous()))

    def create_and_take(id, other):
        events = [
            Event(f"seat/{id}{n}", "created", {"room": f"{id}{n}"}) for n in range(extra_count)
        ]
        events += [Event(f"seat/{id}", "created", {"room": "r"})]
        return store.send_many([*events, Event(f"seat/{id}", event_name, {"other": other})])[
            -1
        ].code

    codes = run_concurrently(lambda: create_and_take("a", "b"), lambda: create_and_take("b", "a"))

    assert sorted(codes) == ["applied", "guard_failed"]
    assert store.verify()


def test_the_last_tasks_finishing_together_close_their_group(store):
    for n in range(10):
        group = store.create("task_group", f"g{n}", {"main": "a", "tasks": {"a": {}, "b": {}}})
        tasks = [store.get("task", f"g{n}.{name}") for name in "ab"]
        assert all(task.send("started") for task in tasks)

        assert all(
            run_concurrently(
                *(lambda t=t: t.send("result_produced", {"result": {}}) for t in tasks)
            )
        )

        assert group.history()[-1].accepted
        if n == 0:
            single_task_group = store.create("task_group", "one", {"main": "a", "tasks": {"a": {}}})
            store.get("task/one.a").send("started")
            store.get("task/one.a").send("result_produced", {"result": {}})
        assert group.state.names == single_task_group.state.names != group.history()[0].after
    assert store.verify()


def test_unrelated_objects_do_not_wait_for_an_open_transaction(postgres_server):
    engine = create_engine(postgres_server.create_schema())
    with Store(engine, charts=[COUNTER, build_seat_chart()]) as store, Session(engine) as session:
        for id in ("a", "b", "shared"):
            store.create("counter", id)
        hosted = store.within(session)
        assert hosted.get("counter/a").send("looked", {"other": "shared"})
        assert hosted.create("seat", "a", {"room": "a"}).send("room")
        assert hosted.get("counter/a").send("stopped")

        assert store.get("counter/b").send("looked", {"other": "shared"})
        assert store.create("seat", "b", {"room": "b"}).send("room")
        assert store.get("counter/b").send("stopped")
        assert "ON" in store.get("counter/a").state

        session.commit()
        assert store.verify()
    engine.dispose()


def test_a_store_that_was_opened_before_a_fork_works_on_both_sides(url):
    process = PROCESSES.Process(target=fork_and_send, args=(url,))
    process.start()
    process.join()

    with Store(url, charts=[COUNTER]) as store:
        assert (process.exitcode, store.get("counter/a").data["n"]) == (0, 60)


def fork_and_send(url):
    counter = Store(url, charts=[COUNTER]).create("counter", "a")

    def send_events():
        for _ in range(30):
            counter.send("added")

    child = get_context("fork").Process(target=send_events)
    child.start()
    send_events()
    child.join()


def count_deadlocks(server):
    return (server.directory / "log").read_text().count("deadlock detected")


def test_groups_of_commits_from_several_stores_never_deadlock(postgres_server):
    url, initial_deadlock_count = postgres_server.create_schema(), count_deadlocks(postgres_server)
    ids, handlers = [str(n) for n in range(12)], {"mail": lambda effect: Receipt.success()}
    stores = [Store(url, charts=[COUNTER], handlers=handlers) for _ in range(3)]

    def send_events(sender):
        random, store = Random(sender), stores[sender % len(stores)]
        for n in range(5):
            counter, target = (store.open("counter", id) for id in random.sample(ids, 2))
            assert counter.send("passed", {"to": target.id}, event_id=f"{sender}.{n}")
            assert counter.send("mailed", {}, deliver=True)

    run_concurrently(*(partial(send_events, sender) for sender in range(18)))

    stores[0].drain()
    assert sum(counter.data["n"] for counter in stores[0].find("counter")) == 2 * 18 * 5
    assert [effect.attempts for effect in stores[0].effects(status="succeeded")] == [1] * 18 * 5
    assert count_deadlocks(postgres_server) == initial_deadlock_count
    assert stores[0].verify()
    for store in stores:
        store.close()


def test_concurrent_sends_do_not_wait_for_one_that_meets_a_locked_object(postgres_server):
    engine = create_engine(postgres_server.create_schema())
    with Store(engine, charts=[COUNTER]) as store, ThreadPoolExecutor(9) as threads:
        locked, *others = (store.create("counter", str(n)) for n in range(9))
        with Session(engine) as session:
            store.within(session).get(locked.ref).send("added")
            blocked_send = threads.submit(locked.send, "added")

            # The timeout is below the 5 seconds after which a waiting statement is retried.
            assert all(threads.map(lambda counter: counter.send("added"), others * 3, timeout=4))
            assert not blocked_send.done()
            session.commit()
        assert blocked_send.result() and locked.data == {"n": 2}
    engine.dispose()
