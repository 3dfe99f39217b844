"""What a store answers, and what it refuses, is the same on every back end."""

from datetime import UTC, datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest
from support.charts import COUNTER
from support.shop import SHOP

from phaseline.machines import BadInput, Chart, Emit, Event, NotFound, Receipt, Rule, State, Timer
from phaseline.persistence import ManualClock, Store
from phaseline.persistence.sql.postgres import PostgresDialect
from phaseline.persistence.sql.sqlite import SqliteDialect
from phaseline.persistence.sql.tables import POSITION_STRIDE

IDS = ["a", "B", "a.b", "a/b", "a#1", "10", "9", "é", "客户", "😀", "it's", "100%", "_", "x y"]


def send_random_events(store, advance_clock, random):
    for n in range(150):
        id, customer = random.choice(IDS), random.choice("cde")
        name = random.choice(["added", "placed", "mailed", "oops"])
        events = [
            Event(f"customer/{customer}", "created"),
            Event(f"order/{id}", "created", {"customer": customer}),
            Event(f"order/{id}", name, None, f"e{n % 40}", random.choice(["user", "market", None])),
        ]
        store.send_many(random.sample(events, 2))
        if n % 10 == 0:
            advance_clock(hours=3)
            store.drain()


def run_random_queries(store, start, random):
    entries, effects = store.log(), store.effects()

    def choose_options(**choices):
        return {
            name: random.choice(values) for name, values in choices.items() if random.random() < 0.3
        }

    times = [start + timedelta(hours=hours) for hours in range(0, 50, 3)]
    yield from (entries, effects, store.counts("order"), store.next_due())
    for _ in range(120):
        yield store.log(
            **choose_options(
                ref=[e.ref for e in entries], root=[e.root for e in entries if e.root]
            ),
            **choose_options(
                source=["user", "system", "market"], since=times, until=times, customer="cdx"
            ),
            **choose_options(after=[e.id for e in entries], rejected=[True], newest_first=[True]),
            limit=random.choice([0, 1, 7, None]),
        )
        states = ["OPEN", "PAID", ["PLACED", "GONE"]]
        options = choose_options(state=states, customer="cdx", after=IDS, limit=[0, 1, 3])
        yield [handle.id for handle in store.find("order", **options)]
        yield store.effects(
            **choose_options(
                owner=[e.owner for e in effects], after=[e.id for e in effects], limit=[0, 2]
            ),
            **choose_options(name=["mail", "charge"], status=["succeeded", ["pending", "unknown"]]),
        )


def test_every_query_has_the_result_that_memory_gives(url, monkeypatch):
    monkeypatch.setattr(SqliteDialect, "block_size", 16)  # so that the trail has many blocks
    monkeypatch.setattr(PostgresDialect, "block_size", 8 * POSITION_STRIDE)

    def get_results(database):
        clock, random = ManualClock(), Random(1)
        handlers = {"charge": lambda e: Receipt.success() if len(e.id) % 2 else Receipt.unknown()}
        with Store(database, charts=SHOP, handlers=handlers, clock=clock) as store:
            start = clock()
            send_random_events(store, lambda **delay: clock.advance(timedelta(**delay)), random)
            return list(run_random_queries(store, start, random))

    expected = get_results(None)
    assert sum(map(bool, expected)) > len(expected) / 2
    for actual_result, expected_result in zip(get_results(url), expected, strict=True):
        assert actual_result == expected_result


def test_searches_among_many_objects_give_the_same_result_by_every_index(open_store):
    store = open_store(COUNTER)
    ids = [f"{n:04}" for n in range(1500)]
    store.send_many(Event(f"counter/{id}", "created", {"tag": ["all", id[-1]]}) for id in ids)
    store.send_many(Event(f"counter/{id}", "stopped") for id in ids[::7])

    def find_ids(*states, **options):
        return [handle.id for handle in store.find("counter", states, **options)]

    assert find_ids("OFF", tag="all") == ids[::7]
    assert find_ids("OFF", tag="0", after="0700", limit=3) == ["0770", "0840", "0910"]
    assert find_ids("ON", "OFF", tag="all", after="1400") == ids[1401:]


def test_every_event_id_of_a_batch_is_remembered(open_store):
    store = open_store(COUNTER)
    store.create("counter", "a")
    events = [Event("counter/a", "added", None, f"e{n}") for n in range(3)]
    store.send_many(events)

    assert [verdict.duplicate for verdict in store.send_many(events)] == [True] * 3


def build_nested_value(depth):
    return {"in": build_nested_value(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("a\0b", "NUL"),
        ({"a\0": 1}, "NUL"),
        ("\ud800", "surrogate"),
        (float("nan"), "NaN"),
        (float("inf"), "infinity"),
        (2**63, "64 bits"),
        (build_nested_value(32), "32 levels"),
        (["x" * 1000] * 1000, "1,000,000"),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_data_past_a_limit_is_rejected_and_recorded(open_store, value, cause):
    counter = open_store(COUNTER).create("counter", "a")

    verdict = counter.send("noted", {"value": value})

    assert verdict.code == "invalid_data" and cause in verdict.reason
    assert (counter.data, counter.history()[-1].reason) == ({}, verdict.entries[0].reason)


def test_data_within_the_limits_comes_back_exactly(open_store):
    data = {
        "z": 1e22,
        "a": -0.0,
        "one": 1.0,
        "big": 2**63 - 1,
        "yes": True,
        "deep": build_nested_value(31),
    }
    data |= {"text": "'; -- \\u0000 %s $1 客户😀\n", "long": "x" * 990_000, "tag": "客" * 3000}
    assert open_store(COUNTER).create("counter", "a").send("noted", data)

    store = open_store(COUNTER)
    [counter] = store.find("counter", tag=data["tag"])
    assert repr(dict(counter.data)) == repr(dict(counter.history()[-1].data)) == repr(data)


def test_the_longest_ids_and_names_fit_every_index(open_store):
    random = Random(0)

    def generate_name():
        return "".join(chr(random.randrange(0x20000, 0x2A000)) for _ in range(200))

    state, event, index, effect, value = (generate_name() for _ in range(5))
    chart = Chart(
        generate_name(),
        [State(generate_name(), [State(state, timers=[Timer("expired", timedelta(days=1))])])],
        [Rule(state, event, actions=lambda *_: Emit(effect)), Rule(state, "expired")],
        indexes={index: lambda data, _: data[index]},
        related=[index],
    )
    store = open_store(chart, namespace=generate_name())
    handle = store.create(chart, generate_name(), {index: value})

    assert handle.send(event, event_id=generate_name())
    assert store.find(chart, state, **{index: value}) == [handle]
    assert store.log(**{index: value}) == handle.history()
    assert [pending.name for pending in store.effects(status="pending")] == [effect]
    assert store.verify()


def test_a_timer_at_the_largest_datetime_does_not_stop_other_work(open_store):
    """The tests' PostgreSQL server is east of UTC, where that time is in the year 10000."""
    latest = datetime.max.replace(tzinfo=UTC)
    timer = Timer("expired", lambda data: latest)
    lease = Chart(
        "lease", [State("HELD", timers=[timer]), "FREE"], [Rule("HELD", "expired", "FREE")]
    )
    store = open_store(lease, COUNTER, handlers={"mail": lambda effect: Receipt.success()})
    store.create(lease, "a")
    store.create("counter", "a").send("mailed", {})

    assert store.drain().delivered == 1
    assert open_store(lease).next_due() == latest
    assert len(store.log(since=datetime.min.replace(tzinfo=UTC), until=latest)) == 4
    assert store.verify()


def test_the_entries_of_a_commit_are_found_after_its_first_is_pruned(open_store):
    store = open_store(COUNTER)
    first, second = store.create("counter", "a"), store.create("counter", "b")
    root, follower = first.send("passed", {"to": "b"}).entries
    first.send("stopped")
    second.send("added")

    assert store.prune(timedelta()) == [first.ref]
    assert store.log(root=root.id) == [follower]
    assert store.log(root="counter/a#99") == store.log(root="nonsense") == []


@pytest.mark.parametrize("text", ["", "x" * 201, "a\0", "\ud800"], ids=ascii)
def test_an_unstorable_name_is_refused_or_matches_nothing(open_store, text):
    store = open_store(COUNTER)
    counter = store.create("counter", "a")
    with pytest.raises(BadInput, match="1 to 200 characters"):
        store.create("counter", text)
    with pytest.raises(BadInput, match="1 to 200 characters"):
        counter.send("added", event_id=text)
    with pytest.raises(NotFound):
        store.resolve(f"counter/{text}#mail.1", Receipt.success())

    assert counter.send(text).code == "unknown_event"
    assert counter.send("added", actor=text).code == "not_permitted"
    assert store.find("counter", tag=text) == store.log(team=text) == store.log(text) == []
    assert store.verify()


@pytest.mark.parametrize("limit", [-1, 1.5, "3"])
def test_a_page_size_that_is_not_a_count_is_refused(store, limit):
    for run_query in (store.log, store.effects, lambda limit: store.find("task", limit=limit)):
        with pytest.raises(BadInput, match="limit"):
            run_query(limit=limit)


def test_namespaces_do_not_see_each_other(url):
    options = {"charts": [COUNTER], "handlers": {"mail": lambda effect: Receipt.success()}}
    with Store(url, **options) as store, Store(url, namespace="other", **options) as other_store:
        store.create("counter", "a", {"tag": "t"}).send("mailed", {}, event_id="e")
        assert (
            other_store.log() == other_store.effects() == other_store.find("counter", tag="t") == []
        )
        assert other_store.drain().delivered == 0

        assert not other_store.create("counter", "a").send("added", event_id="e").duplicate
        other_store.erase("counter/a")

        assert store.get("counter/a").data == {"tag": "t"} and store.drain().delivered == 1


def test_a_notebook_draws_an_object(store):
    assert store.open("conversation", "a")._repr_svg_().startswith("<svg")


def test_each_chart_with_objects_is_listed_once(store):
    for chart, id in ("task", "a"), ("task", "b"), ("fin_object", "c"):
        store.create(chart, id, store.charts[chart].example)

    assert sorted(store.backend.run_read(lambda transaction: transaction.get_chart_names())) == [
        "fin_object",
        "task",
    ]


def test_the_two_passes_of_a_repeated_hour_are_different_times(open_store, clock):
    clock.now = datetime(2026, 11, 1, 6, tzinfo=UTC)
    store = open_store(COUNTER)
    store.create("counter", "a")
    first = datetime(2026, 11, 1, 1, 30, tzinfo=ZoneInfo("America/New_York"))

    assert len(store.log(since=first, until=first.replace(fold=1))) == 1
