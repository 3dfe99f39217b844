import asyncio
from threading import current_thread, main_thread

import pytest
from support.delivery import SHORT_DELAY, TIMEOUT_SECONDS, get_effect_statuses, place_order
from support.shop import ORDER, SHOP

from phaseline.machines import NotFound, Receipt
from phaseline.persistence import AsyncStore, Handler, Store


def run_with_timeout(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, TIMEOUT_SECONDS))


def test_concurrent_callers_get_one_verdict_each_and_nothing_is_lost(database):
    async def main():
        async with AsyncStore(database, charts=SHOP) as store:
            order = await store.open(ORDER, "a")
            sends = (order.send("added", {"count": 12}, event_id=str(n // 2)) for n in range(20))
            verdicts = await asyncio.gather(*sends)

            assert all(verdicts) and sum(verdict.duplicate for verdict in verdicts) == 10
            assert (await order.data()).items == 10 and "OPEN" in await order.state()
            assert [handle.ref for handle in await store.find("order", "OPEN")] == ["order/a"]
            assert await store.verify()
            with pytest.raises(NotFound):
                await store.get("order/b")

    run_with_timeout(main())


def test_async_handlers_run_on_the_callers_loop_and_plain_ones_in_a_thread(open_store):
    execution_contexts = {}

    async def handle_charge(effect):
        execution_contexts["charge"] = asyncio.get_running_loop()
        await (await store.get(effect.owner)).send("mailed")
        return Receipt.success()

    def handle_mail(effect):
        execution_contexts["mail"] = current_thread()
        return Receipt.success()

    store = AsyncStore(open_store(*SHOP, handlers={"charge": handle_charge, "mail": handle_mail}))
    order = place_order(store.sync)

    async def main():
        assert (await store.drain()).delivered == 2
        assert execution_contexts["charge"] is asyncio.get_running_loop()

    run_with_timeout(main())
    assert "PAID" in order.state and execution_contexts["mail"] is not main_thread()


def test_a_synchronous_drain_reuses_one_loop_for_async_handlers(open_store):
    loops = []

    async def handle_charge(effect):
        loops.append(asyncio.get_running_loop())
        return Receipt.success()

    store = open_store(*SHOP, handlers={"charge": handle_charge})
    for id in "ab":
        place_order(store, id)
        store.drain()

    assert get_effect_statuses(store) == ["succeeded"] * 2 and loops[0] is loops[1]


def test_an_async_handler_that_times_out_is_cancelled_and_unknown(open_store):
    async def main():
        cancelled = asyncio.Event()

        async def handle_charge(effect):
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        store = open_store(
            *SHOP, handlers={"charge": Handler(handle_charge, timeout=10 * SHORT_DELAY)}
        )
        place_order(store)
        await AsyncStore(store).drain()
        await cancelled.wait()
        assert get_effect_statuses(store) == ["unknown"]

    run_with_timeout(main())


@pytest.mark.parametrize("method", ["drain", "work"])
def test_cancelling_lets_the_running_handler_finish_and_calls_no_other(open_store, method):
    async def main():
        called, released = asyncio.Event(), asyncio.Event()

        async def handle_mail(effect):
            called.set()
            await released.wait()
            return Receipt.success()

        store = open_store(*SHOP, handlers={"mail": handle_mail})
        for _ in range(2):
            store.open("order", "a").send("mailed")
        task = asyncio.create_task(getattr(AsyncStore(store), method)())
        await called.wait()
        task.cancel()
        await asyncio.sleep(0)  # one loop iteration, in which the task receives the cancellation
        released.set()

        with pytest.raises(asyncio.CancelledError):
            await task
        assert get_effect_statuses(store) == ["succeeded", "pending"]

    run_with_timeout(main())


def test_many_drains_whose_handlers_use_the_store_do_not_wait_for_each_other():
    async def main():
        barrier = asyncio.Barrier(40)

        async def handle_mail(effect):
            await barrier.wait()
            await store.log(effect.owner)
            return Receipt.success()

        store = AsyncStore(Store(charts=SHOP, handlers={"mail": handle_mail}))
        for n in range(40):
            await (await store.create("order", str(n))).send("mailed")
        drained = await asyncio.gather(*(store.drain() for _ in range(40)))
        assert sum(report.delivered for report in drained) == 40

    run_with_timeout(main())


def test_a_delivering_send_runs_async_handlers_on_the_callers_loop(open_store):
    loops = []

    async def handle_mail(effect):
        loops.append(asyncio.get_running_loop())
        return Receipt.success()

    async def main():
        store = AsyncStore(open_store(*SHOP, handlers={"mail": handle_mail}))
        assert await (await store.open("order", "a")).send("mailed", deliver=True)
        assert loops == [asyncio.get_running_loop()] and get_effect_statuses(store.sync) == [
            "succeeded"
        ]

    run_with_timeout(main())
