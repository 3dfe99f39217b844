"""Async handlers that misbehave, and plain ones that wait for a thread."""

import asyncio
from datetime import timedelta
from threading import Event

from phaseline.machines import Chart, Emit, Receipt, Rule
from phaseline.persistence import AsyncStore, Store
from phaseline.persistence.async_store import MAX_HANDLER_THREADS

TIMEOUT_SECONDS = 20
SENDER = Chart(
    "sender", ["A"], [Rule("A", name, actions=Emit(name)) for name in ("outer", "inner")]
)


def test_an_async_handler_may_make_a_blocking_send_to_another_async_handler():
    async def handle_effect(effect):
        if effect.name == "outer":
            store.open(SENDER, "2").send("inner", deliver=True)
        return Receipt.success()

    store = Store(handlers=dict.fromkeys(["outer", "inner"], handle_effect))
    store.open(SENDER, "1").send("outer", deliver=True)

    assert [effect.status for effect in store.effects()] == ["succeeded"] * 2


def test_a_handlers_own_cancellation_is_unknown_and_the_verdict_is_returned():
    async def await_cancelled_future(effect):
        future = asyncio.get_running_loop().create_future()
        future.cancel()
        await future

    async def send_event():
        return await (await store.open(SENDER, "1")).send("outer", deliver=True)

    store = AsyncStore(handlers={"outer": await_cancelled_future})

    assert asyncio.run(send_event())
    assert [effect.status for effect in store.sync.effects()] == ["unknown"]


def test_a_claim_whose_lease_ends_while_it_waits_for_a_thread_is_claimed_anew(clock):
    released, lease_ends = Event(), []

    def handle_effect(effect):
        if effect.name == "inner":
            lease_ends.append(effect.due)
        released.wait(TIMEOUT_SECONDS)
        return Receipt.success()

    async def send_events():
        tasks = []
        for index, event in enumerate(["outer"] * MAX_HANDLER_THREADS + ["inner"]):
            sender = await store.open(SENDER, str(index))
            tasks.append(asyncio.create_task(sender.send(event, deliver=True)))
            while not await store.effects(sender.ref):
                await asyncio.sleep(0)
        clock.advance(timedelta(minutes=6))
        released.set()
        await asyncio.gather(*tasks)

    store = AsyncStore(clock=clock, handlers=dict.fromkeys(["outer", "inner"], handle_effect))
    asyncio.run(send_events())

    [effect] = store.sync.effects(name="inner")
    assert (effect.status, effect.attempts) == ("succeeded", 1) and lease_ends[0] > clock()
