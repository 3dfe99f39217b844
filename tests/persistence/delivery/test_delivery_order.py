"""Effects are delivered in emission order, and receipts other than success and failure."""

from datetime import timedelta
from queue import Empty, Queue
from threading import Thread

import pytest
from sqlalchemy import create_engine

from phaseline.machines import Chart, EffectType, Emit, Receipt, Rule, Update
from phaseline.persistence import Store, Worker

NAMES = ["unlock", "open_door", "unlock", "announce"]
TIMEOUT_SECONDS = 10


def build_door(**options):
    rules = [Rule("A", "go", actions=[Emit(name) for name in NAMES])]
    return Chart("door", ["A"], rules, effects=[EffectType(name, **options) for name in set(NAMES)])


def record_calls(record, names=NAMES):
    return dict.fromkeys(names, lambda effect: record(effect.name) or Receipt.success())


@pytest.mark.parametrize("deliver", [False, True])
def test_one_commits_effects_are_delivered_in_emission_order(open_store, deliver):
    calls = []
    store = open_store(build_door(), handlers=record_calls(calls.append))
    for _ in range(2):
        store.open("door", "1").send("go", deliver=deliver)

    store.drain()

    assert calls == NAMES * 2


@pytest.mark.parametrize("handled_names", [NAMES, ["unlock", "announce"]])
def test_a_worker_keeps_the_order_of_ordered_effects_that_it_can_handle(open_store, handled_names):
    calls = Queue()
    store = open_store(build_door(ordered=True), handlers=record_calls(calls.put, handled_names))
    worker = Worker(store, poll=timedelta(seconds=TIMEOUT_SECONDS * 2))  # so it has to be woken
    thread = Thread(target=worker.run)
    thread.start()
    try:
        store.open("door", "1").send("go")
        expected = [name for name in NAMES if name in handled_names]
        assert [calls.get(timeout=TIMEOUT_SECONDS) for _ in expected] == expected
    finally:
        worker.stop()
        thread.join()


def test_a_clock_that_goes_back_holds_no_first_attempt(open_store, advance_clock):
    calls = []
    store = open_store(build_door(), handlers=record_calls(calls.append))
    store.open("door", "1").send("go")
    advance_clock(hours=-1)

    store.drain()

    assert calls == NAMES


def record_result(data, event):
    return Update(
        event=event.name, result=event.data.result, final=event.data.final, sent=event.data.data
    )


@pytest.mark.parametrize(
    ("receipt", "idempotent", "status", "expected"),
    [
        (Receipt.dropped("overtaken"), False, "dropped", ("dropped", None, False)),
        (
            Receipt.failure("no", final=True, data={"why": 1}),
            False,
            "failed",
            ("failed", {"why": 1}, True),
        ),
        (Receipt.unknown(), False, "unknown", ("unknown", None, True)),
        (Receipt.unknown(), True, "failed", ("failed", None, False)),
    ],
)
def test_each_last_receipt_reaches_the_owner(
    open_store, advance_clock, receipt, idempotent, status, expected
):
    events = {"on_dropped": "dropped", "on_failure": "failed", "on_unknown": "unknown"}
    rules = [
        Rule("A", "go", actions=Emit("job", {"n": 1})),
        Rule("A", list(events.values()), actions=record_result),
    ]
    chart = Chart(
        "c", ["A"], rules, effects=[EffectType("job", retries=1, idempotent=idempotent, **events)]
    )
    store = open_store(chart, handlers={"job": lambda effect: receipt})
    obj = store.create("c", "1")
    obj.send("go", deliver=True)
    advance_clock(hours=1)
    store.drain()

    assert [(effect.status, effect.attempts) for effect in store.effects()] == [
        (status, 1 + idempotent)
    ]
    assert tuple(obj.data.values()) == (*expected, {"n": 1})
    report = store.verify()
    assert report and not report.unchecked


def test_a_worker_claims_an_effect_once_its_owner_is_unlocked(postgres_server):
    url, calls = postgres_server.create_schema(), Queue()
    engine = create_engine(url.replace("postgresql://", "postgresql+psycopg://"))
    with Store(url, charts=[build_door()], handlers=record_calls(calls.put)) as store:
        store.open("door", "1").send("go")
        worker = Worker(store, poll=timedelta(seconds=TIMEOUT_SECONDS * 2))
        thread = Thread(target=worker.run)
        try:
            with engine.connect() as connection:
                connection.exec_driver_sql("SELECT 1 FROM phaseline_objects FOR UPDATE")
                thread.start()
                with pytest.raises(Empty):
                    calls.get(timeout=0.5)

            assert sorted(calls.get(timeout=TIMEOUT_SECONDS) for _ in NAMES) == sorted(NAMES)
        finally:
            worker.stop()
            thread.join()
            engine.dispose()
