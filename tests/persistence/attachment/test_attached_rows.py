"""A row's triggers run in `transitions`, and commit or roll back with their trail."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from sqlalchemy import text
from sqlmodel import Session
from support.attached import (
    PAY,
    STATES,
    TRANSITIONS,
    build_machine,
    insert_row,
    list_verdicts,
    read_status,
    sqlite_only,
)
from transitions import Machine, MachineError
from transitions.extensions import (
    GraphMachine,
    HierarchicalMachine,
    LockedHierarchicalMachine,
    LockedMachine,
)

from phaseline.machines import BadInput, StoreError


def test_the_status_and_the_trail_commit_or_roll_back_together(engine, store, open_order):
    session, order = open_order()
    assert order.pay() is True
    session.rollback()
    assert (read_status(engine), store.log("order/1")) == ("new", [])

    order.pay()
    savepoint = session.begin_nested()
    order.cancel()
    savepoint.rollback()
    order.ship()
    session.commit()
    assert read_status(engine) == "shipped"
    assert list_verdicts(store) == [
        ("created", "applied", "new"),
        ("pay", "applied", "paid"),
        ("ship", "applied", "shipped"),
    ]


def test_an_existing_row_is_adopted_in_its_state(store, open_order):
    session, order = open_order(status="paid")
    order.ship()
    session.commit()
    assert list_verdicts(store) == [("created", "applied", "paid"), ("ship", "applied", "shipped")]


@pytest.mark.parametrize("cls", [Machine, LockedMachine])
def test_exactly_one_of_several_racing_sessions_pays(engine, store, order_class, cls):
    insert_row(engine, order_class(id=1))
    store.attach(order_class, build_machine(cls, ignore_invalid_triggers=True))
    barrier = Barrier(4)

    def pay_and_ship(_):
        with Session(engine) as session:
            order = session.get(order_class, 1)
            barrier.wait()
            has_paid = order.pay()
            order.ship()
            session.commit()
            return has_paid

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(pay_and_ship, range(4))) == [False, False, False, True]
    with Session(engine) as session:
        assert session.get(order_class, 1).charge_count == 1
    codes = [code for name, code, _ in list_verdicts(store) if name == "pay"]
    assert codes == ["applied", "wrong_state", "wrong_state", "wrong_state"]


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
@pytest.mark.parametrize(("cls", "queued"), [(Machine, True), (HierarchicalMachine, False)])
def test_threads_may_share_a_stateful_machine(engine, store, order_class, cls, queued):
    paid = {"name": "paid", "children": ["packing", "packed"], "initial": "packing"}
    paid["transitions"] = [["ship", "packing", "packed"]]
    options = {} if queued else {"states": ["new", paid], "transitions": [PAY]}
    store.attach(order_class, build_machine(cls, queued=queued, **options))
    for order_id in range(12):
        insert_row(engine, order_class(id=order_id))

    def pay_and_ship(order_id):
        with Session(engine) as session:
            order = session.get(order_class, order_id)
            order.pay()
            order.ship()
            session.commit()
            return order.status

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(pay_and_ship, range(12))) == {"shipped" if queued else "paid_packed"}
    assert len(store.log()) == 12 * 3
    assert store.verify()


def test_conditions_see_what_another_session_committed_and_this_one_edited(engine, open_order):
    session, order = open_order()
    with engine.begin() as connection:
        connection.execute(text("update orders set stock = 0"))
    assert order.pay() is False
    session.commit()
    order.stock = 5
    assert order.pay() is True


@sqlite_only
@pytest.mark.parametrize("queued", [False, True])
@pytest.mark.parametrize(
    "cls", [Machine, HierarchicalMachine, LockedHierarchicalMachine, GraphMachine]
)
def test_callbacks_run_in_the_librarys_order(store, open_order, order_class, log, cls, queued):
    def build_logging_machine():
        def log_as(name):
            return lambda *args, **kwargs: log.append(name)

        pay = PAY | {"prepare": log_as("prepare"), "after": ["ship", log_as("after")]}
        states = [{"name": "new", "on_exit": log_as("on_exit")}, *STATES[1:]]
        kinds = ("prepare_event", "before_state_change", "after_state_change", "finalize_event")
        options = {kind: log_as(kind) for kind in kinds}
        return build_machine(
            cls, states=states, transitions=[pay, *TRANSITIONS[1:]], queued=queued, **options
        )

    methods = {name: vars(order_class)[name] for name in ("has_stock", "charge", "on_enter_paid")}
    plain_order = type("PlainOrder", (), methods | {"stock": 1, "charge_count": 0})()
    build_logging_machine().add_model(plain_order)
    plain_order.pay()
    expected_log = log.copy()
    log.clear()

    session, order = open_order(build_logging_machine())
    order.pay()
    session.commit()
    assert log == expected_log
    assert "on_enter_paid" in log
    assert [name for name, _, _ in list_verdicts(store)] == ["created", "pay", "ship"]


@sqlite_only
def test_rejections_keep_the_librarys_results_and_are_recorded(store, open_order):
    session, order = open_order(stock=0)
    assert not order.may_pay()
    assert order.pay() is False
    with pytest.raises(MachineError):
        order.trigger("ship")
    assert order.is_status_new()
    session.commit()
    assert list_verdicts(store)[1:] == [
        ("pay", "guard_failed", "new"),
        ("ship", "wrong_state", "new"),
    ]
    rejection = store.log("order/1")[1]
    assert (rejection.data["passed"], rejection.data["failed"]) == ([], ["has_stock"])
    assert "An order needs stock." in rejection.reason


@sqlite_only
def test_a_condition_that_is_evaluated_twice_has_two_results(store, open_order):
    results = iter([False, True])

    def has_token():
        return next(results)

    transitions = [["pay", "new", "cancelled", has_token], ["pay", "new", "paid", has_token]]
    session, order = open_order(build_machine(transitions=transitions))
    order.pay()
    session.commit()
    assert list_verdicts(store)[1:] == [("pay", "applied", "paid")]


@sqlite_only
@pytest.mark.parametrize(
    ("kind", "code", "status"),
    [
        ("conditions", "guard_failed", "new"),
        ("before", "guard_failed", "new"),
        ("after", "applied", "paid"),
    ],
)
def test_the_trail_follows_the_column_when_a_callback_raises(
    engine, store, open_order, kind, code, status
):
    session, order = open_order(build_machine(transitions=[PAY | {kind: lambda: 1 / 0}]))
    with pytest.raises(ZeroDivisionError):
        order.pay()
    session.commit()
    assert read_status(engine) == status
    failures = [("callback_failed", "applied", "paid")] if kind == "after" else []
    assert list_verdicts(store)[1:] == [("pay", code, status), *failures]
    assert (
        store.log("order/1")[-1].data["exception" if failures else "error"] == "ZeroDivisionError"
    )


@sqlite_only
def test_an_exception_that_the_machine_handles_is_recorded(store, open_order):
    transitions = [PAY | {"after": lambda: 1 / 0}]
    session, order = open_order(build_machine(transitions=transitions, on_exception=lambda: None))
    order.pay()
    session.commit()
    entry = store.log("order/1")[-1]
    assert (entry.event, entry.data["trigger"]) == ("callback_failed", "pay")


@sqlite_only
def test_a_row_with_an_unknown_status_is_not_inserted(engine, store, order_class):
    store.attach(order_class, build_machine())
    with pytest.raises(BadInput, match="Did you mean paid"):
        insert_row(engine, order_class(status="payed"))
    assert read_status(engine) is None


@pytest.mark.parametrize("kind", ["before_state_change", "after_state_change", "finalize_event"])
def test_a_callback_may_commit(engine, store, open_order, kind):
    transitions = [*TRANSITIONS, ["remind", "new", None]]
    machine = build_machine(transitions=transitions, **{kind: lambda: session.commit()})
    session, order = open_order(machine)
    order.remind()
    order.pay()
    session.rollback()
    is_pay_committed = kind != "before_state_change"
    assert read_status(engine) == ("paid" if is_pay_committed else "new")
    expected = [("remind", "applied", "new"), ("pay", "applied", "paid")]
    assert list_verdicts(store)[1:] == expected[: 1 + is_pay_committed]


def test_a_race_after_a_callback_has_committed_is_an_error(engine, store, open_order, order_class):
    def commit_and_lose_race():
        session.commit()
        with Session(engine) as other_session:
            other_session.get(order_class, 1).cancel()
            other_session.commit()

    session, order = open_order(
        build_machine(transitions=[PAY | {"before": commit_and_lose_race}, TRANSITIONS[2]])
    )
    with pytest.raises(StoreError, match="changed from new to cancelled"):
        order.pay()
    session.commit()
    assert read_status(engine) == "cancelled"
    assert list_verdicts(store)[-1][2] == "cancelled"


def test_changes_outside_the_declared_transitions_are_recorded(engine, store, open_order):
    session, order = open_order()
    order.status = "cancelled"
    session.commit()
    order.to_status_new()
    session.commit()
    with engine.begin() as connection:
        connection.execute(text("update orders set status = 'paid'"))
    order.ship()
    session.commit()
    assert list_verdicts(store) == [
        ("created", "applied", "new"),
        ("state_assigned", "applied", "cancelled"),
        ("state_assigned", "applied", "new"),
        ("state_assigned", "applied", "paid"),
        ("ship", "applied", "shipped"),
    ]
    assert store.log("order/1")[2].data["trigger"] == "to_status_new"


def test_the_triggers_of_a_new_row_are_recorded_with_its_insert(engine, store, order_class):
    store.attach(order_class, build_machine())
    order = order_class()
    order.pay()
    with Session(engine) as session:
        session.add(order)
        order.ship()
        session.commit()
    assert [name for name, _, _ in list_verdicts(store)] == ["created", "pay", "ship"]


@sqlite_only
def test_an_event_sent_to_the_store_cannot_move_the_trail_without_the_row(store, open_order):
    session, order = open_order()
    order.pay()
    session.commit()
    verdict = store.get("order/1").send("ship")
    assert verdict.code == "not_permitted"
    assert "Call the trigger on that row" in verdict.reason
    assert store.get("order/1").allowed() == ["ship", "cancel"]


@sqlite_only
def test_keyword_arguments_and_the_actor_are_recorded_without_credentials(store, open_order):
    session, order = open_order(options={"actor": lambda row: "user"})
    order.pay("positional secret", method="card", api_key="k-123", cart=object())
    session.commit()
    entry = store.log("order/1")[-1]
    assert (entry.actor, entry.data["arguments"]["method"]) == ("user", "card")
    assert not any(secret in str(entry.data) for secret in ("positional", "k-123", "cart"))
    assert store.verify()


@sqlite_only
def test_a_row_that_cannot_be_recorded_runs_no_callback(store, open_order, log):
    session, order = open_order(status="payed")
    with pytest.raises(BadInput, match="Did you mean paid"):
        order.pay()
    order.status = "new"
    session.commit()
    store.erase("order/1")
    with pytest.raises(StoreError, match="erased"):
        order.pay()
    session.close()
    with pytest.raises(BadInput, match="detached"):
        order.pay()
    assert log == []
