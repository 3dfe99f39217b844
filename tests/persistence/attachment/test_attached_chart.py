"""The chart that `Store.attach` returns is checked, drawn and queried as the machine is."""

import enum

from sqlmodel import Field, Session
from support.attached import PAY, STATES, build_machine, insert_row, sqlite_only

from phaseline.diagrams import draw
from phaseline.machines import Chart
from phaseline.machines.checker import check


class Status(enum.StrEnum):
    DRAFT = "draft"
    PAID = "paid"


@sqlite_only
def test_findings_and_diagrams_are_those_of_the_machine(store, order_class):
    machine = build_machine(states=[*STATES, "orphan"])
    attached = store.attach(order_class, machine)
    machine.add_model(type("Order", (), {"has_stock": order_class.has_stock})())
    imported = Chart.from_transitions(machine, "order")
    findings = [finding.key for finding in check(attached).findings]
    assert findings == [finding.key for finding in check(imported).findings]
    assert "unreachable_state" in dict(findings)
    assert draw(attached).text("mermaid") == draw(imported).text("mermaid")


@sqlite_only
def test_a_machine_whose_callbacks_cannot_be_imported_is_checked_without_them(store, order_class):
    transitions = [PAY | {"before": "remind"}, ["remind", "new", None]]
    chart = store.attach(order_class, build_machine(transitions=transitions))
    assert "unreachable_state" in [finding.code for finding in check(chart).findings]


@sqlite_only
def test_a_trail_with_assignments_and_a_deletion_is_drawn(store, open_order):
    session, order = open_order()
    order.pay()
    order.to_status_new()
    session.delete(order)
    session.commit()
    chart = store.charts["order"]
    diagram = draw(chart, trail=store.log(), counts=store.counts(chart))
    assert "state_assigned" not in diagram.text("svg")
    assert "row_deleted" in diagram.text("html")


@sqlite_only
def test_a_string_enum_member_matches_the_state_of_its_name(engine, store, base):
    class Expense(base, table=True):
        id: int = Field(primary_key=True)
        status: Status = Status.DRAFT

    base.metadata.create_all(engine)
    transitions = [["pay", Status.DRAFT, Status.PAID]]
    machine = build_machine(states=Status, initial=Status.DRAFT, transitions=transitions)
    chart = store.attach(Expense, machine)
    insert_row(engine, Expense(id=1, status="draft"))
    with Session(engine) as session:
        session.get(Expense, 1).pay()
        session.commit()
    state = store.get("expense/1").state
    assert (Status.PAID in state, Status.DRAFT in state) == (True, False)
    assert state == Status.PAID
    assert store.create(chart, "2", state=Status.PAID).state == "PAID"
    assert [handle.id for handle in store.find(chart, Status.PAID)] == ["1", "2"]


def test_a_string_enum_member_matches_by_value_first():
    assert Chart("expense", ["PAID", "paid"]).node(Status.PAID).id == "paid"
