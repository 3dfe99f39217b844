"""A deletion ends a row's trail, and `reconcile_rows` records what SQL has changed."""

from datetime import timedelta

import pytest
from sqlalchemy import delete, text
from sqlalchemy.orm import with_loader_criteria
from sqlmodel import Session
from support.attached import PAY, build_machine, insert_row, list_verdicts, sqlite_only

from phaseline.machines import BUILT_IN, BadInput
from phaseline.persistence.attachment import Reconciliation, get_row_ref, reconcile_rows
from phaseline.persistence.attachment.row_objects import format_object_id

DELETION = ("row_deleted", "applied", "(deleted)")
DELETE_FUNCTIONS = {
    "flushed": lambda session, row: (session.delete(row), session.commit()),
    "in the flush of the insert": lambda session, row: session.delete(row),
    "bulk": lambda session, row: session.exec(delete(type(row)).where(type(row).id == 1)),
    "sql": lambda session, row: (session.expunge(row), session.exec(text("delete from orders"))),
}


@pytest.mark.parametrize("method", DELETE_FUNCTIONS)
def test_a_row_that_reuses_a_key_has_its_own_trail(store, open_order, order_class, method):
    session, order = open_order()
    order.pay()
    session.commit()
    DELETE_FUNCTIONS[method](session, order)
    successor = order_class(id=1)
    session.add(successor)
    successor.cancel()
    session.commit()
    assert list_verdicts(store)[1:] == [("pay", "applied", "paid"), DELETION]
    assert get_row_ref(store.charts["order"], successor) == "order/1#2"
    assert list_verdicts(store, "order/1#2") == [
        ("created", "applied", "new"),
        ("cancel", "applied", "cancelled"),
    ]


def test_a_deletion_commits_or_rolls_back_with_the_session(store, open_order):
    session, order = open_order(status="paid")
    session.delete(order)
    session.flush()
    session.rollback()
    assert store.log() == []
    session.delete(order)
    session.commit()
    assert list_verdicts(store) == [("created", "applied", "paid"), DELETION]
    assert store.find("order", "paid") == []


@sqlite_only
def test_a_bulk_delete_records_only_the_rows_that_it_deleted(store, open_order, order_class):
    session, _ = open_order(status="not a state")
    session.add(order_class(id=2))
    criteria = with_loader_criteria(order_class, order_class.id == 1)
    assert session.exec(delete(order_class).options(criteria)).rowcount == 1
    session.commit()
    assert [handle.id for handle in store.find("order", "(deleted)")] == ["1"]


@sqlite_only
@pytest.mark.parametrize("dest", ["paid", None])
def test_a_callback_may_delete_its_row(store, open_order, dest):
    def delete_order():
        session.delete(order)
        session.flush()

    machine = build_machine(transitions=[PAY | {"dest": dest, "after": delete_order}])
    session, order = open_order(machine)
    order.pay()
    session.commit()
    assert list_verdicts(store)[1:] == [("pay", "applied", dest or "new"), DELETION]


@sqlite_only
def test_a_key_is_reusable_after_erasure_and_pruning(engine, store, order_class):
    orders = store.attach(order_class, build_machine())
    refs = []
    for index in range(6):
        with Session(engine) as session:
            session.add(order := order_class())
            session.commit()
            order.pay()
            refs.append(get_row_ref(orders, order))
            session.commit()
            if index == 0:
                store.erase(refs[0])
            session.delete(order)
            session.commit()
        if index == 2:
            assert store.prune(timedelta(), orders) == refs[1:]
    assert refs == ["order/1", *(f"order/1#{generation}" for generation in range(2, 7))]
    assert reconcile_rows(orders, engine) == Reconciliation()


def test_a_text_key_does_not_collide_with_a_reused_key():
    keys = ["a", "a#", "a#2", "a##2"]
    assert len({format_object_id([key], number) for key in keys for number in (1, 2)}) == 8


def test_reconciliation_adopts_rows_and_records_sql_edits(engine, store, order_class):
    insert_row(engine, order_class(id=1, status="paid"))
    insert_row(engine, order_class(id=2, status="payed"))
    orders = store.attach(order_class, build_machine())
    for order_id in (3, 4, 5):
        insert_row(engine, order_class(id=order_id))
    with engine.begin() as connection:
        connection.execute(text("update orders set status = 'paid' where id = 3"))
        connection.execute(text("delete from orders where id = 4"))

    result = reconcile_rows(orders, engine)
    assert result == Reconciliation(["order/1"], ["order/3"], ["order/4"], result.skipped)
    assert "Did you mean paid" in result.skipped["order/2"]
    assert store.counts(orders) == {
        "new": 1,
        "paid": 2,
        "shipped": 0,
        "cancelled": 0,
        "(deleted)": 1,
    }
    assert list_verdicts(store, "order/3")[-1] == ("state_assigned", "applied", "paid")
    assert reconcile_rows(orders, engine) == Reconciliation(skipped=result.skipped)
    with pytest.raises(BadInput, match=r"Store\.attach"):
        reconcile_rows(BUILT_IN["task"], engine)
