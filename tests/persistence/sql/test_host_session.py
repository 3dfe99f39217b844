"""A store inside the host application's session."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import StaticPool, event, inspect
from sqlalchemy.orm import registry
from sqlmodel import Field, Session, SQLModel, create_engine, select
from support.charts import COUNTER

from phaseline.machines import BadInput, Receipt, StoreError
from phaseline.persistence import Store


class Host(SQLModel, registry=registry()):
    pass


class Note(Host, table=True):
    id: int | None = Field(None, primary_key=True)


@pytest.fixture
def engine(url):
    engine = create_engine(url)
    Host.metadata.create_all(engine)
    yield engine
    engine.dispose()


@pytest.fixture
def store(engine):
    with Store(engine, charts=[COUNTER], handlers={"mail": lambda e: Receipt.success()}) as store:
        store.create("counter", "a")
        yield store


@pytest.mark.parametrize("host_first", [False, True])
@pytest.mark.parametrize(
    ("method_name", "stored_count"), [("commit", 1), ("rollback", 0), ("close", 0)]
)
def test_the_event_and_its_effects_commit_or_roll_back_with_the_session(
    engine, store, method_name, stored_count, host_first
):
    with Session(engine) as session:
        session.add(Note())
        if host_first:
            session.flush()
        counter = store.within(session).get("counter/a")
        assert counter.send("added", event_id="e") and counter.send("mailed", {})
        assert (counter.data, store.get("counter/a").data) == ({"n": 1}, {})
        assert store.drain().delivered == 0

        getattr(session, method_name)()

        assert len(session.exec(select(Note)).all()) == stored_count
    assert store.drain().delivered == stored_count
    assert store.get("counter/a").send("added", event_id="e").duplicate == bool(stored_count)
    assert store.get("counter/a").data == {"n": 1} and store.verify()


def test_the_host_s_savepoint_undoes_only_what_is_inside_it(engine, store):
    with Session(engine) as session:
        counter = store.within(session).get("counter/a")
        counter.send("added")
        inner = session.begin_nested()
        counter.send("added")
        inner.rollback()
        with pytest.raises(KeyError):
            counter.send("passed", {})
        session.commit()
        counter.send("added")
        session.commit()
    assert store.get("counter/a").data == {"n": 2} and store.verify()


def test_sessions_that_race_lose_nothing(engine, store):
    def send_added(_):
        with Session(engine) as session:
            assert store.within(session).get("counter/a").send("added")
            session.commit()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(send_added, range(40)))
    assert store.get("counter/a").data == {"n": 40}


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_of_two_sessions_that_wait_for_each_other_one_is_told_to_retry(engine, store):
    store.create("counter", "b")
    barrier = Barrier(2)

    def send_added(ids):
        with Session(engine) as session:
            try:
                for id in ids:
                    store.within(session).get("counter", id).send("added")
                    if id == ids[0]:
                        barrier.wait(10)
            except StoreError as error:
                return str(error)
            session.commit()
        return ""

    with ThreadPoolExecutor(2) as threads:
        no_error, error = sorted(threads.map(send_added, ["ab", "ba"]))
    assert no_error == "" and "Roll the session back" in error
    assert [counter.data for counter in store.find("counter")] == [{"n": 1}] * 2


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
@pytest.mark.parametrize("level", ["REPEATABLE READ", "AUTOCOMMIT"])
def test_a_session_that_could_miss_another_s_commit_is_refused(engine, store, level):
    session = Session(engine.execution_options(isolation_level=level))
    with session, pytest.raises(StoreError, match="READ COMMITTED"):
        store.within(session).open("counter", "a").send("added")


def test_nothing_is_delivered_from_inside_a_session(engine, store):
    with Session(engine) as session, pytest.raises(BadInput, match="after the session commits"):
        store.within(session).drain()


def test_a_session_on_another_database_is_refused(store, tmp_path):
    with Session(create_engine(f"sqlite:///{tmp_path}/other.db")) as session:
        with pytest.raises(BadInput, match="not connected to"):
            store.within(session)
        with pytest.raises(BadInput, match="in memory"):
            Store().within(session)


def test_a_host_that_begins_its_own_sqlite_transactions_can_hold_a_store(tmp_path):
    engine = create_engine(f"sqlite:///{tmp_path}/host.db")
    event.listen(engine, "connect", lambda driver, _: setattr(driver, "isolation_level", None))
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    with Store(engine, charts=[COUNTER]) as store, Session(engine) as session:
        outside = store.create("counter", "a")
        inside = store.within(session).get("counter/a")
        outside.send("added")
        with pytest.raises(StoreError, match="Roll the session back"):
            inside.send("added")
        session.rollback()
        inside.send("added")
        session.commit()
        assert outside.data == {"n": 2}


def test_a_host_s_database_in_memory_is_shared():
    options = {"poolclass": StaticPool, "connect_args": {"check_same_thread": False}}
    engine = create_engine("sqlite://", **options)
    with Store(engine, charts=[COUNTER]) as store, Session(engine) as session:
        store.create("counter", "a")
        store.within(session).get("counter/a").send("added")
        session.commit()
    assert Store(engine, charts=[COUNTER]).get("counter/a").data == {"n": 1}


def test_the_host_s_registry_and_migrations_do_not_include_the_store_s_tables(engine, store):
    def include_name(name, kind, _):
        return not (kind == "table" and name.startswith("phaseline_"))

    assert not [name for name in SQLModel.metadata.tables if name.startswith("phaseline")]
    assert [t for t in inspect(engine).get_table_names() if t[:10] != "phaseline_"] == ["note"]
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": include_name})
        assert compare_metadata(context, Host.metadata) == []


@pytest.mark.parametrize("has_default_bind", [False, True])
def test_a_session_with_several_binds_uses_the_store_s(engine, store, tmp_path, has_default_bind):
    default_bind = create_engine(f"sqlite:///{tmp_path}/other.db") if has_default_bind else None
    with Session(default_bind, binds={Note: engine}) as session:
        for method in (session.rollback, session.commit):
            session.add(Note())
            assert store.within(session).get("counter/a").send("added")
            method()
        assert len(session.exec(select(Note)).all()) == 1
    assert store.get("counter/a").data == {"n": 1}


def test_a_session_with_no_bind_is_refused(store):
    with pytest.raises(BadInput, match="not connected to"):
        store.within(Session())


def test_a_rolled_back_session_leaves_nothing_that_later_commits_rely_on(engine, store):
    with Session(engine) as session:
        assert store.within(session).get("counter/a").send("stopped")
    assert store.get("counter/a").send("stopped")

    assert [entry.event for entry in store.log()] == ["created", "stopped"]
