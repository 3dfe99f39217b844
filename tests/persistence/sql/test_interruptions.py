"""What a host process may do to a store in mid-commit: time it out, fork, or catch an error."""

import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from enum import StrEnum
from multiprocessing import get_context
from threading import Barrier, BrokenBarrierError, Event, Thread

import psycopg
import pytest
from sqlalchemy import StaticPool, create_engine, text
from sqlalchemy.orm import Session
from support.charts import COUNTER, PROCESSES, run_in_subprocess

from phaseline.machines import Chart, Rule, StoreError
from phaseline.persistence import Store

CREATE_SLOW_TRIGGER = """
    CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN PERFORM pg_sleep(.3); RETURN NEW; END $$;
    CREATE TRIGGER slow BEFORE UPDATE ON phaseline_objects
        FOR EACH ROW WHEN (NEW.id = 'slow') EXECUTE FUNCTION slow()
"""


def time_out_then_send(url):
    def raise_timeout(*_):
        raise TimeoutError

    store = Store(url, charts=[COUNTER])
    slow, other = store.create("counter", "slow"), store.create("counter", "other")
    with psycopg.connect(url) as connection:
        connection.execute(CREATE_SLOW_TRIGGER)
    signal.signal(signal.SIGALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    with pytest.raises(TimeoutError):
        slow.send("added")
    return other.send("added").code, slow.data, store.verify().differences


def test_a_commit_that_a_signal_interrupts_leaves_nothing_for_the_next(postgres_url):
    assert run_in_subprocess(time_out_then_send, postgres_url) == ("applied", {}, [])


def fork_during_a_read(path):
    store, reading, parent_closed = Store(path, charts=[COUNTER]), Event(), PROCESSES.Event()
    counter = store.create("counter", "a")

    def read_slowly(*_):
        reading.set()
        Event().wait(0.3)

    def send_twice():
        child_counter = Store(path, charts=[COUNTER]).get("counter/a")
        child_counter.send("added")
        parent_closed.wait(10)
        child_counter.send("added")

    reader = Thread(target=counter.ask, args=(read_slowly,))
    reader.start()
    reading.wait()
    child = get_context("fork").Process(target=send_twice)
    child.start()
    reader.join()
    Event().wait(0.3)
    store.close()
    parent_closed.set()
    child.join(20)
    return Store(path, charts=[COUNTER]).get("counter/a").data


def test_a_fork_while_a_thread_reads_sqlite_loses_no_event(tmp_path):
    assert run_in_subprocess(fork_during_a_read, tmp_path / "a.db") == {"n": 2}


def test_a_guard_that_catches_errors_cannot_bypass_a_lock(postgres_url):
    barrier, names = Barrier(2), StrEnum("Names", ["shop"])

    def none_is_on(data, event):
        lit_lamps = []
        with suppress(Exception):
            lit_lamps = event.find("lamp", "ON")
        with suppress(BrokenBarrierError):
            barrier.wait(0.4)
        return not lit_lamps

    lamp = Chart("lamp", ["OFF", "ON"], [Rule("OFF", "lit", "ON", guard=none_is_on)])
    with Store(postgres_url, namespace=names.shop) as store, ThreadPoolExecutor(2) as threads:
        lamps = [store.create(lamp, id) for id in "ab"]

        codes = sorted(threads.map(lambda handle: handle.send("lit").code, lamps))

    assert codes == ["applied", "guard_failed"]


def test_a_read_does_not_roll_back_a_session_on_the_same_connection():
    connection = sqlite3.connect(":memory:")
    engine = create_engine("sqlite://", creator=lambda: connection, poolclass=StaticPool)
    counter = Store(engine, charts=[COUNTER]).create("counter", "a")
    with Session(engine) as session:
        session.execute(text("CREATE TABLE notes (n)"))
        session.execute(text("INSERT INTO notes VALUES (1)"))

        with pytest.raises(StoreError, match="a session is using it"):
            _ = counter.state

        assert session.scalar(text("SELECT count(*) FROM notes")) == 1
