"""The order machine that the tests of `Store.attach` share, and functions that read its rows."""

import pytest
from sqlalchemy import text
from sqlmodel import Session
from transitions import Machine

STATES = ["new", "paid", "shipped", "cancelled"]
PAY = {
    "trigger": "pay",
    "source": "new",
    "dest": "paid",
    "conditions": "has_stock",
    "before": "charge",
}
TRANSITIONS = [PAY, ["ship", "paid", "shipped"], ["cancel", ["new", "paid"], "cancelled"]]
sqlite_only = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def build_machine(cls=Machine, **options):
    defaults = {"states": STATES, "transitions": TRANSITIONS, "initial": "new"}
    return cls(None, model_attribute="status", **defaults | options)


def insert_row(engine, row):
    with Session(engine) as session:
        session.add(row)
        session.commit()


def read_status(engine):
    with engine.connect() as connection:
        return connection.scalar(text("select status from orders"))


def list_verdicts(store, ref="order/1"):
    """Return the event, code and resulting leaf of each entry, after checking that it replays."""
    assert store.verify()
    return [(entry.event, entry.code, entry.after[-1]) for entry in store.log(ref)]
