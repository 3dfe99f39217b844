import sqlite3
import threading
from contextlib import closing
from datetime import timedelta
from random import Random

import pytest
from support.shop import (
    CUSTOMER,
    ORDER,
    SHOP,
    Order,
    build_order_chart,
    is_customer_allowed,
    run_random_history,
)

from phaseline.machines import BadInput, Event, NotFound, Receipt
from phaseline.persistence import Store


def return_success(effect):
    return Receipt.success({"paid": True})


def populate_shop(store):
    """Create one paid order, one whose `placed` is rejected, and one that stays open."""
    customer = store.create("customer", "c")
    paid, rejected, waiting = (store.create("order", id) for id in ("paid", "refused", "open"))
    paid.send("added", {"count": 3})
    paid.send("placed")
    store.drain()
    customer.send("barred")
    rejected.send("placed")
    waiting.send("added", {"note": "blue"})
    customer.send("pardoned")


@pytest.fixture
def shop(open_store):
    store = open_store(*SHOP, handlers={"charge": return_success})
    populate_shop(store)
    return store


@pytest.fixture
def sqlite_shop(tmp_path, clock):
    """A populated SQLite store, and a function that modifies its file directly."""
    path = tmp_path / "shop.db"

    def execute_sql(statements):
        with closing(sqlite3.connect(path)) as connection, connection:
            for statement in statements.split(";"):
                assert connection.execute(statement).rowcount

    with Store(path, charts=SHOP, handlers={"charge": return_success}, clock=clock) as store:
        populate_shop(store)
        yield store, execute_sql


def test_an_unmodified_store_verifies_with_every_entry_replayed(shop):
    result = shop.verify()

    assert result
    assert (result.objects, result.entries, result.unchecked) == (4, len(shop.log()), 0)


def test_verify_calls_no_handler_and_writes_nothing(open_store, advance_clock):
    calls = []
    store = open_store(*SHOP, handlers={"charge": calls.append})
    store.create("customer", "c")
    store.create("order", "a").send("placed")
    store.create("order", "b")
    advance_clock(days=2)
    before = store.log(), store.effects()

    assert store.verify() and store.verify(against=[ORDER])
    assert (store.log(), store.effects(), calls) == (*before, [])


def test_verifying_an_unknown_ref_raises_not_found(shop):
    with pytest.raises(NotFound, match="order/typo"):
        shop.verify("order/typo")


@pytest.mark.parametrize("seed", range(4))
def test_random_halts_errors_receipts_and_erasures_cause_no_difference(
    open_store, advance_clock, seed
):
    random = Random(seed)

    def return_random_receipt(effect):
        return random.choice([Receipt.success(), Receipt.failure("no"), None])

    store = open_store(
        *SHOP, handlers={"charge": return_random_receipt, "mail": return_random_receipt}
    )
    run_random_history(store, advance_clock, seed, with_erasure=seed % 2)

    result = store.verify()
    assert result.differences == []
    assert result.unchecked < result.entries
    assert store.verify(against=[build_order_chart()]).differences == []


OPEN_ROW, PAID_ROW = "where id = 'open'", "where id = 'paid'"
CHANGE_NOTE = f"update phaseline_objects set data = replace(data, 'blue', 'red') {OPEN_ROW}"
ENTRY_2 = "where ref = 'order/paid' and seq = 2"
# Entries share their type's row, so the altered entry gets a modified copy of it.
TYPE_COLUMNS = 'kind, event, code, origin, source, "before", rules, related_prefix, chart_version'
CHANGE_TARGET_STATE = f"""
    insert into phaseline_entry_types (id, "after", {TYPE_COLUMNS})
    select 9999, '["GONE"]', {TYPE_COLUMNS} from phaseline_entry_types
    where id = (select type_id from phaseline_entries {ENTRY_2});
    update phaseline_entries set type_id = 9999 {ENTRY_2}
"""


@pytest.mark.parametrize(
    ("statement", "ref", "expected_reason"),
    [
        (f"""update phaseline_objects set state = '["PLACED"]' {OPEN_ROW}""", "open", "PLACED"),
        (CHANGE_NOTE, "open", "note"),
        (f"update phaseline_objects set data = 'junk' {OPEN_ROW}", "open", "JSON"),
        (f"update phaseline_objects set timers = null, due = null {OPEN_ROW}", "open", "no timer"),
        (f"update phaseline_objects set halted = 'x', due = null {OPEN_ROW}", "open", "halted"),
        (f"update phaseline_objects set erased = 1 {OPEN_ROW}", "open", "erased"),
        (f"update phaseline_objects set keys = null {OPEN_ROW}", "open", "index"),
        (f"update phaseline_objects set lanes = null {PAID_ROW}", "paid", "charge"),
        (f"delete from phaseline_objects {OPEN_ROW}", "open", "row is gone"),
        ("delete from phaseline_entries where ref = 'order/open'", "open", "no trail"),
        ("delete from phaseline_entries where ref = 'order/open' and seq = 2", "open", "ends with"),
        (f"delete from phaseline_entries {ENTRY_2}", "paid", "entry 2 is missing"),
        (f"""update phaseline_entries set data = '{{"count": 4}}' {ENTRY_2}""", "paid", "items"),
        (f"""update phaseline_entries set changes = '{{"items": 9}}' {ENTRY_2}""", "paid", "items"),
        (CHANGE_TARGET_STATE, "paid", "GONE"),
        (f"update phaseline_entries set erased = 1 {ENTRY_2}", "paid", "erased"),
        ("update phaseline_entries set data = replace(data, 'success', 'failure')", "paid", "decl"),
        ("update phaseline_effects set status = 'pending'", "paid", "after a receipt of success"),
        ("""update phaseline_effects set data = '{"items": 0}'""", "paid", "charge.1"),
        ("delete from phaseline_effects", "paid", "charge.1 is gone"),
    ],
)  # fmt: skip
def test_one_alteration_is_one_difference(sqlite_shop, statement, ref, expected_reason):
    store, execute_sql = sqlite_shop
    execute_sql(statement)

    [difference] = store.verify().differences

    assert difference.ref == f"order/{ref}" and expected_reason in difference.reason
    assert store.verify(difference.ref).differences == [difference]
    assert store.verify("order/refused")


def test_an_altered_entry_is_not_reported_for_the_objects_that_read_it(sqlite_shop):
    store, execute_sql = sqlite_shop
    execute_sql(
        """update phaseline_entry_types set "after" = '["WELCOME"]' where event = 'barred'"""
    )

    assert [difference.entry for difference in store.verify().differences] == ["customer/c#3"]


def test_a_removed_timer_is_detected_after_a_later_transition(sqlite_shop, advance_clock):
    store, execute_sql = sqlite_shop
    execute_sql(f"update phaseline_objects set timers = null, due = null {OPEN_ROW}")
    advance_clock(days=2)
    assert store.get("order/open").send("placed")

    [difference] = store.verify().differences

    assert difference.ref == "order/open" and "timer for expired" in difference.reason


def test_verify_against_a_changed_chart_reports_different_verdicts(shop):
    result = shop.verify(against=[build_order_chart(guards=[])])

    assert [str(difference) for difference in result.differences] == [
        "order/refused#2: placed was rejected (guard_failed), and in the replay it is applied."
    ]


def test_a_shorter_timer_is_a_difference_only_where_it_would_have_fired(shop, advance_clock):
    advance_clock(hours=2)
    shop.get("order/open").send("added")

    result = shop.verify(against=[build_order_chart(expires_after=timedelta(hours=1))])

    assert [difference.ref for difference in result.differences] == ["order/open"]


class Gift(Order):
    wrapped: bool = False


def test_a_new_field_or_removing_a_guard_that_never_failed_is_no_difference(shop):
    assert shop.verify(
        against=[build_order_chart(data=Gift, guards=[is_customer_allowed], version=2)]
    )


@pytest.mark.parametrize("change", [{"version": 2}, {"data": Gift}])
def test_entries_of_an_older_definition_cause_no_difference(
    shop, open_store, advance_clock, change
):
    newer = open_store(
        build_order_chart(guards=[], expires_after=timedelta(days=9), **change), CUSTOMER
    )
    assert newer.verify().differences == []

    newer.get("order/refused").send("added")
    newer.get("order/open").send("placed")
    advance_clock(days=3)
    newer.drain()

    assert newer.verify().differences == []


def test_objects_of_an_unregistered_chart_are_still_rebuilt_and_compared(sqlite_shop, tmp_path):
    _, execute_sql = sqlite_shop
    with Store(tmp_path / "shop.db") as store_without_charts:
        assert store_without_charts.verify() and sorted(
            store_without_charts.verify().missing_charts
        ) == ["customer", "order"]
        execute_sql(CHANGE_NOTE)
        assert [difference.ref for difference in store_without_charts.verify().differences] == [
            "order/open"
        ]


def test_pruning_an_object_that_others_read_causes_no_difference(shop, advance_clock):
    shop.get("customer/c").send("left")
    advance_clock(hours=2)
    shop.prune(timedelta(hours=1))

    assert {entry.ref for entry in shop.log() if entry.kind == "pruned"} == {
        "customer/c",
        "order/paid",
    }
    assert shop.verify().differences == []
    assert shop.get("order/open").send("placed")
    assert shop.verify().differences == []


def test_concurrent_writes_cause_no_difference(shop):
    done = threading.Event()

    def write_orders():
        for n in range(150):
            shop.create("order", f"w{n}").send("placed")
            shop.drain()
        done.set()

    writer = threading.Thread(target=write_orders)
    writer.start()
    results = [shop.verify()]
    while not done.is_set() and len(results) < 8:
        results.append(shop.verify())
    writer.join()

    assert all(results)


def test_every_object_is_replayed_when_they_exceed_the_cache_size(clock):
    store = Store(charts=SHOP, clock=clock)
    store.send_many(Event(f"customer/{n}", "created") for n in range(300))
    store.send_many(Event(f"order/{n}", "created", {"customer": n % 300}) for n in range(1200))
    store.send_many(Event(f"order/{n}", "placed") for n in range(1200))

    result = store.verify()

    assert (result.differences, result.objects, result.unchecked) == ([], 1500, 0)


@pytest.mark.parametrize(
    "assignment", ["""state = '["LOST"]'""", "data = 'junk'", "timers = 'junk'", "state = 7"]
)
def test_a_damaged_row_is_restored_from_its_trail_and_then_released(
    sqlite_shop, advance_clock, assignment
):
    store, execute_sql = sqlite_shop
    order = store.get("order/open")
    before = order.snapshot
    execute_sql(f"update phaseline_objects set {assignment} {OPEN_ROW}")
    assert order.send("added").code == "halted"
    with pytest.raises(BadInput):
        store.release(order.ref)

    store.restore(order.ref, "a bad script")
    store.release(order.ref)

    after = order.snapshot
    assert (after.state, after.data, after.timers) == (before.state, before.data, before.timers)
    assert [entry.kind for entry in order.history()][-2:] == ["restored", "released"]
    advance_clock(days=2)
    store.drain()
    assert "GONE" in order.state
    assert store.verify().differences == []


def test_a_deleted_row_is_restored_without_sending_its_effects_again(sqlite_shop):
    store, execute_sql = sqlite_shop
    execute_sql(f"delete from phaseline_objects {PAID_ROW}")

    store.restore("order/paid")

    assert "PAID" in store.get("order/paid").state
    assert store.drain().delivered == 0
    assert store.verify().differences == []


def test_a_row_is_not_restored_from_an_altered_trail_or_without_need(sqlite_shop):
    store, execute_sql = sqlite_shop
    execute_sql(f"""update phaseline_entries set changes = '{{"items": 9}}' {ENTRY_2}""")

    with pytest.raises(BadInput, match="in doubt"):
        store.restore("order/paid")
    with pytest.raises(BadInput, match="needs no restoring"):
        store.restore("order/open")


def test_verify_against_a_changed_chart_reports_objects_that_it_cannot_load(open_store):
    open_store(build_order_chart(version=3), CUSTOMER).create("order", "a")

    differences = open_store(*SHOP).verify(against=[build_order_chart(version=2)]).differences

    assert [
        (difference.ref, "Use the newer chart" in difference.reason) for difference in differences
    ] == [("order/a", True)]
