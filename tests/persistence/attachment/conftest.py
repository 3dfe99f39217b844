import pytest
from sqlalchemy import create_engine
from sqlalchemy.orm import registry
from sqlmodel import Field, Session, SQLModel
from support.attached import build_machine, insert_row

from phaseline.persistence import Store


@pytest.fixture
def engine(url):
    engine = create_engine(url, connect_args={"timeout": 60} if url.startswith("sqlite") else {})
    yield engine
    engine.dispose()


@pytest.fixture
def store(engine):
    with Store(engine) as store:
        yield store


@pytest.fixture
def base():
    """A SQLModel base class with metadata of its own."""

    class Base(SQLModel, registry=registry()):
        pass

    return Base


@pytest.fixture
def log():
    """The names of the conditions and callbacks that `order_class` has run."""
    return []


@pytest.fixture
def order_class(base, engine, log):
    class Order(base, table=True):
        __tablename__ = "orders"
        id: int | None = Field(None, primary_key=True)
        status: str = "new"
        stock: int = 1
        charge_count: int = 0

        def has_stock(self, *args, **kwargs):
            """An order needs stock."""
            log.append("has_stock")
            return self.stock > 0

        def charge(self, *args, **kwargs):
            log.append("charge")
            self.charge_count += 1

        def on_enter_paid(self, *args, **kwargs):
            log.append("on_enter_paid")

    base.metadata.create_all(engine)
    return Order


@pytest.fixture
def open_order(engine, store, order_class):
    """Return a function that attaches a machine, and gives a session and its order."""
    with Session(engine) as session:

        def attach_and_load(machine=None, options=None, **columns):
            insert_row(engine, order_class(id=1, **columns))
            store.attach(order_class, machine or build_machine(), **options or {})
            return session, session.get(order_class, 1)

        yield attach_and_load
