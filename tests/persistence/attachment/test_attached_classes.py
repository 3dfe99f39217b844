"""The kinds of class and machine that can be attached, and those that are refused."""

import enum

import pytest
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, object_session, reconstructor
from sqlmodel import Field, Session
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
from transitions import Machine
from transitions.extensions import (
    AsyncMachine,
    HierarchicalMachine,
)

from phaseline.machines import BadInput


@sqlite_only
def test_nested_states_are_recorded(engine, store, open_order):
    states = ["new", {"name": "paid", "children": ["packing", "packed"], "initial": "packing"}]
    transitions = [PAY, ["pack", "paid_packing", "paid_packed"]]
    session, order = open_order(
        build_machine(HierarchicalMachine, states=states, transitions=transitions)
    )
    order.pay()
    order.pack()
    session.commit()
    assert read_status(engine) == "paid_packed"
    assert list_verdicts(store)[1:] == [
        ("pay", "applied", "packing"),
        ("pack", "applied", "packed"),
    ]


class Phase(enum.Enum):
    DRAFT = 1
    SENT = 2


@sqlite_only
def test_a_class_keeps_its_own_methods_enum_column_and_composite_key(engine, store, base):
    machine = Machine(
        None, Phase, Phase.DRAFT, [["send", Phase.DRAFT, Phase.SENT]], model_attribute="phase"
    )

    class SalesInvoice(base, table=True):
        tenant: str = Field(primary_key=True)
        number: int = Field(primary_key=True)
        phase: Phase = Phase.DRAFT

        def send(self):
            return "own method", machine.events["send"].trigger(self)

    base.metadata.create_all(engine)
    insert_row(engine, SalesInvoice(tenant="a,b", number=7))
    store.attach(SalesInvoice, machine)
    with Session(engine) as session:
        assert session.get(SalesInvoice, ("a,b", 7)).send() == ("own method", True)
        session.commit()
    assert list_verdicts(store, "sales_invoice/a%2Cb,7")[1:] == [("send", "applied", "SENT")]


@sqlite_only
def test_each_row_may_build_its_own_machine(engine, store):
    class Base(DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = "orders"
        id: Mapped[int] = mapped_column(primary_key=True)
        status: Mapped[str]
        state = property(
            lambda self: self.status, lambda self, value: setattr(self, "status", value)
        )

        def __init__(self, **columns):
            super().__init__(**columns)
            self.build_machine()

        @reconstructor
        def build_machine(self):
            transitions = [["pay", "new", "paid", lambda: self.id == 1], TRANSITIONS[1]]
            Machine(self, STATES, self.status or "new", transitions, after_state_change=self.save)

        def save(self):
            object_session(self).commit()

    Base.metadata.create_all(engine)
    store.attach(Order, column="status")
    insert_row(engine, Order(id=1))
    for trigger in ("pay", "ship"):
        with Session(engine) as session:
            assert session.get(Order, 1).trigger(trigger)
    assert list_verdicts(store)[1:] == [("pay", "applied", "paid"), ("ship", "applied", "shipped")]


@sqlite_only
def test_what_cannot_be_attached_is_refused_with_the_cause(store, order_class):
    parallel_states = ["new", {"name": "paid", "parallel": ["packing", "billing"]}]
    for arguments, cause in [
        ((object, build_machine()), "must be a SQLModel table"),
        ((order_class,), "no machine was found"),
        ((order_class, Machine(None, STATES, "new")), "model_attribute='status'"),
        ((order_class, build_machine(AsyncMachine)), "async machine"),
        (
            (
                order_class,
                build_machine(HierarchicalMachine, states=parallel_states, transitions=[PAY]),
            ),
            "parallel",
        ),
    ]:
        with pytest.raises(BadInput, match=cause):
            store.attach(*arguments)
    assert not hasattr(order_class, "pay")
