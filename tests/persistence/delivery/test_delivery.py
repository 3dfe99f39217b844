import sqlite3
from contextlib import closing
from datetime import timedelta
from threading import current_thread

import pytest
from sqlmodel import Session, create_engine
from support.delivery import (
    SHORT_DELAY,
    TIMEOUT_SECONDS,
    BlockingHandler,
    get_effect_statuses,
    place_order,
)
from support.shop import CUSTOMER, ORDER, build_order_chart

from phaseline.machines import BadInput, Receipt, StoreError
from phaseline.persistence import Handler, Store
from phaseline.persistence.memory import Memory


class CommitCountingMemory(Memory):
    commit_count = 0

    def run_transaction(self, work, wait=True):
        self.commit_count += 1
        return super().run_transaction(work, wait)


@pytest.fixture
def open_shop(open_store):
    return lambda **handlers: open_store(ORDER, CUSTOMER, handlers=handlers)


def test_a_plain_function_runs_in_the_callers_thread_unless_it_has_a_timeout(open_shop):
    threads = {}

    def record_thread(effect):
        threads[effect.name] = current_thread()
        return Receipt.success()

    store = open_shop(
        mail=record_thread,
        charge=Handler(record_thread, timeout=timedelta(seconds=TIMEOUT_SECONDS)),
    )
    store.open("order", "m").send("mailed")
    place_order(store)

    assert store.drain().delivered == 2
    assert threads["mail"] is current_thread() and threads["charge"] is not current_thread()


def test_only_the_effect_whose_handler_is_running_is_marked_as_delivering(open_shop):
    observed = []

    def record_delivering(effect):
        observed.append(
            (effect.id, [other.id for other in open_shop().effects(status="delivering")])
        )
        return Receipt.success()

    store = open_shop(mail=record_delivering)
    for id in "aaabb":
        store.open("order", id).send("mailed")
    store.drain()

    assert len(observed) == 5 and all(delivering == [id] for id, delivering in observed)
    assert [id for id, _ in observed if "/a" in id] == [f"order/a#mail.{n}" for n in (1, 2, 3)]


def test_a_receipt_shares_its_commit_with_the_claim_of_its_owners_next_effect():
    store = Store(
        CommitCountingMemory(), charts=[ORDER], handlers={"mail": lambda _: Receipt.success()}
    )
    for _ in range(5):
        store.open("order", "a").send("mailed")
    before = store.backend.commit_count

    assert store.drain().delivered == 5
    assert store.backend.commit_count - before == 6


@pytest.mark.parametrize("handler", [lambda _: None, lambda _: "ok", lambda _: 1 / 0])
def test_anything_but_a_receipt_is_unknown_and_is_not_sent_again(open_shop, advance_clock, handler):
    store = open_shop(charge=handler)
    order = place_order(store)

    assert store.drain().delivered == 1
    advance_clock(days=30)
    assert store.drain().delivered == 0
    assert get_effect_statuses(store) == ["unknown"] and "PLACED" in order.state


def test_keyboard_interrupt_in_a_handler_is_recorded_immediately(open_shop):
    def raise_interrupt(effect):
        raise KeyboardInterrupt

    store = open_shop(charge=raise_interrupt)
    place_order(store)

    with pytest.raises(KeyboardInterrupt):
        store.drain()
    assert get_effect_statuses(store) == ["unknown"]


def test_an_idempotent_handler_gets_the_same_key_again_after_the_backoff(open_shop, advance_clock):
    keys = []

    def fail_once(effect):
        keys.append(effect.id)
        return Receipt.success() if len(keys) > 1 else Receipt.unknown("lost")

    store = open_shop(charge=Handler(fail_once, idempotent=True))
    order = place_order(store)
    assert (store.drain().delivered, store.drain().delivered) == (1, 0)
    advance_clock(seconds=30)
    store.drain()

    assert keys == ["order/a#charge.1"] * 2 and "PAID" in order.state


def test_a_timeout_is_unknown_until_the_late_receipt_arrives(open_shop):
    blocking_handler = BlockingHandler()
    store = open_shop(charge=Handler(blocking_handler, timeout=SHORT_DELAY))
    order = place_order(store)
    store.drain()
    assert get_effect_statuses(store) == ["unknown"] and "PLACED" in order.state

    blocking_handler.finish()
    store.drain()

    assert get_effect_statuses(store) == ["succeeded"] and "PAID" in order.state
    assert len(blocking_handler.threads) == 1


@pytest.mark.parametrize(
    ("reconcile", "status"),
    [
        (lambda _: Receipt.success(), "succeeded"),
        (lambda _: Receipt.failure("not there"), "pending"),
        (lambda _: Receipt.unknown("cannot tell"), "unknown"),
        (lambda _: 1 / 0, "unknown"),
    ],
)
def test_the_reconcile_hook_settles_an_effect_with_a_known_outcome(open_shop, reconcile, status):
    store = open_shop(charge=Handler(lambda _: None, reconcile=reconcile))
    order = place_order(store)

    assert store.drain().reconciled == (status != "unknown")
    store.drain()

    assert get_effect_statuses(store) == [status]
    receipts = [entry for entry in order.history() if entry.kind == "receipt"]
    assert len(receipts) == (1 if status == "unknown" else 2)


def test_reconciling_causes_no_retry_while_the_handler_may_be_running(open_shop, advance_clock):
    blocking_handler = BlockingHandler()
    handler = Handler(
        blocking_handler, timeout=SHORT_DELAY, reconcile=lambda _: Receipt.failure("not there")
    )
    first_store, second_store = open_shop(charge=handler), open_shop(charge=handler)
    place_order(first_store)

    assert (first_store.drain().reconciled, second_store.drain().reconciled) == (0, 0)
    advance_clock(minutes=6)
    assert (first_store.drain().reconciled, second_store.drain().reconciled) == (0, 1)
    blocking_handler.finish()


def test_an_effect_whose_lease_expires_is_unknown_and_not_resent(open_shop, advance_clock):
    other = open_shop(charge=lambda _: pytest.fail("sent twice"))
    observed = []

    def exceed_lease(effect):
        advance_clock(minutes=6)
        other.drain()
        observed.extend(get_effect_statuses(other))
        return Receipt.success()

    store = open_shop(charge=exceed_lease)
    order = place_order(store)
    store.drain()

    assert observed == ["unknown"] and "PAID" in order.state


def test_an_outdated_object_blocks_no_other(open_store, open_shop):
    open_store(build_order_chart(version=2)).create("order", "newer").send("mailed")
    store = open_shop(mail=lambda _: Receipt.success())
    store.create("order", "ours").send("mailed")

    drained = store.drain()

    assert drained.delivered == 1 and list(drained.skipped) == ["order/newer#mail.1"]


def test_drain_terminates_despite_a_corrupt_row_with_a_due_timer(tmp_path, clock, advance_clock):
    with Store(tmp_path / "x.db", charts=[ORDER], clock=clock) as store:
        damaged, healthy = store.create("order", "a"), store.create("order", "b")
        with closing(sqlite3.connect(tmp_path / "x.db")) as connection, connection:
            connection.execute("update phaseline_objects set data = 'junk' where id = 'a'")
        advance_clock(days=2)

        store.drain()

        assert damaged.snapshot.halted and "GONE" in healthy.state


def test_a_receipt_returned_during_an_outage_is_stored_by_the_next_drain(tmp_path):
    def rename_table(old, new):
        with closing(sqlite3.connect(tmp_path / "x.db")) as connection:
            connection.execute(f"alter table {old} rename to {new}")

    def handle_charge(effect):
        rename_table("phaseline_entries", "renamed_table")
        return Receipt.success()

    with Store(
        tmp_path / "x.db", charts=[ORDER, CUSTOMER], handlers={"charge": handle_charge}
    ) as store:
        order = place_order(store)
        with pytest.raises(StoreError):
            store.drain()
        rename_table("renamed_table", "phaseline_entries")

        assert store.drain().delivered == 0
        assert "PAID" in order.state


@pytest.mark.parametrize("options", [{"timeout": 30}, {"lease": timedelta(0)}, {"reconcile": "x"}])
def test_invalid_handler_options_raise_bad_input(options):
    with pytest.raises(BadInput):
        Handler(print, **options)


def test_a_delivering_send_delivers_only_its_own_effects(open_shop):
    store = open_shop(charge=lambda _: Receipt.success())
    other, order = place_order(store, "other"), store.create("order", "a", {"customer": "other"})

    assert order.send("placed", deliver=True)

    assert "PAID" in order.state and "PLACED" in other.state


def test_a_delivering_send_follows_receipts_to_the_summary_in_one_commit_for_each_effect():
    calls = []

    def handler(effect):
        calls.append(
            (effect.name, [other.id for other in store.effects(status="delivering")] == [effect.id])
        )
        return Receipt.success()

    store = Store(CommitCountingMemory(), handlers={"reply": handler, "service_request": handler})
    chat = store.create("conversation", "c")
    fields = dict.fromkeys(["category", "need", "organization", "contact"], "x")
    turn = {"intent": True, "fields": {**fields, "phone": "13800138000"}}

    chat.send("user_spoke", turn, event_id="m1", deliver=True)
    commit_count = store.backend.commit_count
    assert chat.send("user_spoke", turn, event_id="m1", deliver=True).duplicate

    assert calls == [("service_request", True), ("reply", True)] and commit_count == 1 + 3
    assert "SUMMARIZED" in store.get("requirement/c.1").state and store.verify()


@pytest.mark.parametrize(
    ("handlers", "status"),
    [
        ({}, "pending"),
        ({"charge": lambda _: Receipt.failure("no")}, "pending"),
        ({"charge": lambda _: 1 / 0}, "unknown"),
    ],
)
def test_a_delivering_send_returns_its_verdict_for_any_effect_outcome(open_shop, handlers, status):
    store = open_shop(**handlers)
    store.create("customer", "c")

    assert store.create("order", "a").send("placed", deliver=True)

    assert get_effect_statuses(store) == [status]


def test_a_delivering_send_does_not_overtake_an_earlier_effect(open_shop):
    store = open_shop(mail=lambda _: Receipt.success())
    order = store.create("order", "a")
    order.send("mailed")

    order.send("mailed", deliver=True)

    assert get_effect_statuses(store) == ["pending", "pending"]


def test_nothing_is_delivered_from_inside_the_hosts_session(tmp_path):
    engine = create_engine(f"sqlite:///{tmp_path}/x.db")
    store = Store(engine, charts=[ORDER], handlers={"mail": lambda _: Receipt.success()})
    store.create("order", "a")

    with Session(engine) as session, pytest.raises(BadInput, match="after the session commits"):
        store.within(session).get("order/a").send("mailed", deliver=True)

    assert get_effect_statuses(store) == []
    engine.dispose()


def test_a_delivering_send_in_an_outage_returns_its_verdict_and_keeps_the_receipt(tmp_path):
    def rename_table(old, new):
        with closing(sqlite3.connect(tmp_path / "x.db")) as connection:
            connection.execute(f"alter table {old} rename to {new}")
        return Receipt.success()

    handlers = {"mail": lambda _: rename_table("phaseline_effects", "renamed_table")}
    with Store(tmp_path / "x.db", charts=[ORDER], handlers=handlers) as store:
        assert store.create("order", "a").send("mailed", deliver=True)
        rename_table("renamed_table", "phaseline_effects")

        assert store.drain().delivered == 0 and get_effect_statuses(store) == ["succeeded"]
