"""A store inside an `AsyncSession`, with each async driver."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from sqlalchemy import make_url, text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from support.charts import COUNTER

from phaseline.machines import BadInput, Event, Receipt
from phaseline.persistence import AsyncStore, Store

HANDLERS = {"mail": lambda effect: Receipt.success()}


@pytest.fixture(params=["aiosqlite", "postgres-psycopg", "postgres-asyncpg"])
def async_url(request, tmp_path):
    if request.param == "aiosqlite":
        return f"sqlite+aiosqlite:///{tmp_path}/store.db"
    url = make_url(request.getfixturevalue("postgres_server").clear_database())
    return url.set(drivername=f"postgresql+{request.param.removeprefix('postgres-')}")


@asynccontextmanager
async def open_engine_and_store(async_url):
    engine = create_async_engine(async_url)
    with Store(engine, charts=[COUNTER], handlers=HANDLERS) as store:
        store.create("counter", "a")
        yield engine, store
    await engine.dispose()


def send_events(session, store):
    hosted = store.within(session)
    hosted.create("counter", "b", {"tag": "t", "team": "north"})
    events = [Event("counter/a", "passed", {"to": "b"}, "e"), Event("counter/a", "mailed", {}, "f")]
    assert all(hosted.send_many(events))
    assert hosted.get("counter/a").send("passed", {"to": "b"}, event_id="e").duplicate
    assert [counter.data["n"] for counter in hosted.find("counter", "ON", tag="t")] == [1]
    assert hosted.log(team="north") and hosted.next_due()


def test_events_commit_or_roll_back_with_the_session(async_url):
    async def run_sessions():
        async with open_engine_and_store(async_url) as (engine, store):
            for method_name, stored_count in ("rollback", 0), ("commit", 1):
                async with AsyncSession(engine) as session:
                    await session.execute(text("SELECT 1"))
                    await session.run_sync(send_events, store)
                    assert store.effects() == []
                    await getattr(session, method_name)()
                assert store.drain().delivered == stored_count
            assert store.get("counter/a").data == {"n": 1} and store.verify()

    asyncio.run(run_sessions())


def test_an_async_store_in_concurrent_sessions_stores_only_what_they_commit(async_url):
    async def send_added(engine, async_store, is_committed):
        async with AsyncSession(engine) as session:
            counter = await async_store.within(session).get("counter/a")
            assert await counter.send("added")
            await (session.commit() if is_committed else session.rollback())

    async def run_sessions():
        async with (
            open_engine_and_store(async_url) as (engine, store),
            AsyncStore(engine, charts=[COUNTER]) as async_store,
        ):
            await asyncio.gather(*(send_added(engine, async_store, n < 8) for n in range(12)))
            return store.get("counter/a").data

    assert asyncio.run(run_sessions()) == {"n": 8}


def test_a_synchronous_call_on_an_async_session_names_the_right_call(tmp_path):
    engine = create_async_engine(f"sqlite+aiosqlite:///{tmp_path}/store.db")
    with Store(engine) as store, pytest.raises(BadInput, match=r"AsyncStore\.within"):
        store.within(AsyncSession(engine))
