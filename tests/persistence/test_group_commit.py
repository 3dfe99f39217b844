"""Concurrent commands share transactions, and stay independent of each other."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlmodel import Session, create_engine

from phaseline.machines import Chart, Emit, NotFound, Receipt, Rule, Update
from phaseline.persistence import AsyncStore, Handler, Store
from phaseline.persistence.executor import OBSERVERS

TIMEOUT_SECONDS = 20


def add_one(data, event):
    return Update(count=data.get("count", 0) + 1 // event.data.get("divisor", 1))


COUNTER = Chart(
    "counter",
    ["ON"],
    [Rule("ON", "add", actions=add_one), Rule("ON", "mail", actions=Emit("mail"))],
)


@pytest.fixture
def commits():
    observed = []
    OBSERVERS.append(observed.append)
    yield observed
    OBSERVERS.remove(observed.append)


def test_concurrent_sends_share_transactions_and_a_failing_one_fails_alone(url, commits):
    async def send_all(store):
        counters = [await store.create("counter", str(index)) for index in range(5)]
        commits.clear()
        return await asyncio.gather(
            *(
                counter.send("add", event_id=str(index // 2))
                for counter in counters
                for index in range(20)
            ),
            counters[0].send("add", {"divisor": 0}),
            store.resolve("counter/1#mail.9", Receipt.success()),
            return_exceptions=True,
        )

    with Store(url, charts=[COUNTER]) as store:
        *verdicts, action_error, command_error = asyncio.run(send_all(AsyncStore(store)))

        assert all(verdicts) and sum(verdict.duplicate for verdict in verdicts) == 50
        assert (type(action_error), type(command_error)) == (ZeroDivisionError, NotFound)
        assert [counter.data["count"] for counter in store.find("counter")] == [10] * 5
        assert len(commits) < 51 and store.verify()


def test_a_send_from_a_thread_returns_only_once_another_store_can_read_it(url):
    def send_and_read(index):
        counter = store.create("counter", str(index))
        return [counter.send("add") and reader.get(counter.ref).data["count"] for _ in range(10)]

    with (
        Store(url, charts=[COUNTER]) as store,
        Store(url, charts=[COUNTER]) as reader,
        ThreadPoolExecutor(8) as pool,
    ):
        assert list(pool.map(send_and_read, range(8))) == [list(range(1, 11))] * 8


def test_an_object_that_a_session_holds_does_not_stall_its_group(postgres_url):
    async def send_both(store, session):
        locked, free = await store.get("counter/locked"), await store.get("counter/free")
        blocked_send = asyncio.create_task(locked.send("add"))
        assert all(await asyncio.gather(*(free.send("add") for _ in range(5))))
        assert not blocked_send.done()
        session.commit()
        assert await blocked_send and (await locked.data())["count"] == 2

    engine = create_engine(postgres_url)
    with Store(engine, charts=[COUNTER]) as store, Session(engine) as session:
        for id in ("locked", "free"):
            store.create("counter", id)
        store.within(session).get("counter/locked").send("add")
        asyncio.run(asyncio.wait_for(send_both(AsyncStore(store), session), TIMEOUT_SECONDS))
    engine.dispose()


@pytest.mark.parametrize("is_async", [True, False])
def test_a_burst_of_delivering_sends_takes_few_threads_and_leaves_nothing_unknown(
    tmp_path, is_async
):
    thread_counts = []

    def mail(effect):
        thread_counts.append(threading.active_count())
        return Receipt.success()

    async def mail_later(effect):
        await asyncio.sleep(0.01)
        return mail(effect)

    async def send_all(store):
        counters = await asyncio.gather(
            *(store.create("counter", str(index)) for index in range(600))
        )
        await asyncio.gather(*(counter.send("mail", deliver=True) for counter in counters))

    handler = Handler(mail_later if is_async else mail, timeout=timedelta(seconds=TIMEOUT_SECONDS))
    idle_count = threading.active_count()
    with Store(tmp_path / "store.db", charts=[COUNTER], handlers={"mail": handler}) as store:
        asyncio.run(send_all(AsyncStore(store)))

        assert [effect.status for effect in store.effects()] == ["succeeded"] * 600
        assert max(thread_counts) - idle_count < 50
