"""Server crashes, full disks, read-only databases and altered rows."""

import os
import resource
import signal
import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from threading import Event

import pytest
from sqlalchemy import create_engine, event
from support import postgres
from support.charts import COUNTER, run_in_subprocess

from phaseline.machines import BadInput, Receipt, StoreError
from phaseline.persistence import Store


@pytest.fixture(scope="module")
def server():
    """A server of this module's own, which its tests stop."""
    if not postgres.find_binary_directory():
        pytest.skip(postgres.MISSING)
    with postgres.Server() as server:
        yield server


def test_a_server_crash_in_mid_run_is_a_clear_error_and_loses_nothing(server):
    busy = Event()

    def send_until_it_fails(sender):
        with pytest.raises(StoreError) as caught:
            for n in count():
                assert counter.send("added", event_id=f"{sender}.{n}")
                if n == 20:
                    busy.set()
        return n, str(caught.value)

    with Store(server.create_schema(), charts=[COUNTER]) as store, ThreadPoolExecutor(4) as threads:
        counter = store.create("counter", "a")
        running = threads.map(send_until_it_fails, range(4))
        assert busy.wait(30)
        server.stop()
        failures = list(running)
        server.start()

        for sender, (n, message) in enumerate(failures):
            assert "cannot be reached" in message or "same event id" in message
            assert server.password not in message
            assert counter.send("added", event_id=f"{sender}.{n}")
        assert counter.data["n"] == sum(n + 1 for n, _ in failures)
        assert store.verify()


def test_a_receipt_during_an_outage_is_stored_afterwards(server):
    calls = []

    def send_mail(effect):
        calls.append(effect.id)
        server.stop()
        return Receipt.success()

    url = server.create_schema()
    with Store(url, charts=[COUNTER], handlers={"mail": send_mail}) as store, Store(url) as idle:
        store.create("counter", "a").send("mailed", {})
        with pytest.raises(StoreError, match="cannot be reached"):
            store.drain()
        server.start()

        store.drain()

        assert [(e.id, e.status) for e in idle.effects()] == [(*calls, "succeeded")]


def fill_the_disk(path):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Store(path, charts=[COUNTER]) as store:
        counter, stored = store.create("counter", "a"), 0
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
        with pytest.raises(StoreError, match="full"):
            while counter.send("added", {"text": "x" * 5000}):
                stored += 1
        assert counter.data["n"] == stored > 0
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert counter.send("added") and counter.data["n"] == stored + 1
        return bool(store.verify())


def test_a_file_that_the_system_will_not_let_grow_loses_nothing(tmp_path):
    assert run_in_subprocess(fill_the_disk, tmp_path / "store.db")


def test_a_full_database_loses_nothing(tmp_path):
    engine, pages = create_engine(f"sqlite:///{tmp_path}/store.db"), [80]
    event.listen(engine, "connect", lambda c, _: c.execute(f"PRAGMA max_page_count = {pages[0]}"))
    with Store(engine, charts=[COUNTER]) as store:
        counter = store.create("counter", "a")
        with pytest.raises(StoreError, match=r"the disk is full\. Nothing was stored"):
            counter.send("added", {"text": "x" * 500_000}, event_id="e")
        pages[0] = 1000

        assert not counter.send("added", event_id="e").duplicate
        assert counter.data["n"] == 1 and store.verify()


def write_while_read_only():
    Store().open("conversation", "a")  # runs the lazy imports before the user id changes
    with tempfile.TemporaryDirectory() as directory:
        Store(f"{directory}/store.db").verify()
    if os.geteuid() == 0:  # root may write anything
        os.setuid(65534)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "store.db")
        with Store(path, charts=[COUNTER]) as store:
            store.create("counter", "a").send("added")
        path.chmod(0o444)
        with Store(path, charts=[COUNTER]) as store:
            counter = store.get("counter/a")
            with pytest.raises(StoreError, match=r"store\.db is read-only\. Nothing was stored"):
                counter.send("added")
            assert counter.data["n"] == 1
            for file in Path(directory).iterdir():
                file.chmod(0o644)
            with suppress(StoreError):  # its connection was opened for reading
                counter.send("added", event_id="e")
            assert counter.send("added", event_id="e") and counter.data["n"] == 2
            return bool(store.verify())


def test_a_read_only_file_can_be_read_and_is_written_once_it_may_be():
    assert run_in_subprocess(write_while_read_only)


def test_a_read_only_server_is_named_as_the_cause(postgres_server):
    url = postgres_server.create_schema()
    with Store(url, charts=[COUNTER]) as store:
        store.create("counter", "a")
    with Store(f"{url}%20-cdefault_transaction_read_only%3Don", charts=[COUNTER]) as store:
        with pytest.raises(StoreError, match="is read-only"):
            store.get("counter/a").send("added")
        assert store.verify()


def alter_rows(url, statement):
    engine = create_engine(url)
    with engine.begin() as connection:
        assert connection.exec_driver_sql(statement).rowcount
    engine.dispose()


@pytest.mark.parametrize(
    ("change", "halts"),
    [
        ("""state = '["NOWHERE"]'""", True),
        ("data = 'junk'", True),
        ("timers = 'junk'", True),
        ("due = '2000-01-01 00:00:00.000000'", True),
        ("""data = '{"n": 99}'""", False),
        ("""state = '["OFF"]'""", False),
    ],
)
def test_an_altered_row_halts_its_object_or_is_found_by_verify(url, change, halts):
    with Store(url, charts=[COUNTER]) as store:
        counter, other = store.create("counter", "a"), store.create("counter", "b")
        counter.send("added")
        alter_rows(url, f"UPDATE phaseline_objects SET {change} WHERE id = 'a'")

        assert [difference.ref for difference in store.verify().differences] == ["counter/a"]
        if halts:
            assert counter.send("added").code == "halted"
        assert other.send("added")
        if not store.verify():  # halting has cleared a wrong `due` already
            store.restore(counter.ref)
        if halts:
            store.release(counter.ref)
        assert counter.send("added") and counter.data["n"] == 2


def test_a_row_with_an_old_seq_cannot_overwrite_the_trail(url):
    with Store(url, charts=[COUNTER]) as store:
        counter = store.create("counter", "a")
        counter.send("added")
        alter_rows(url, "UPDATE phaseline_objects SET seq = 1")

        with pytest.raises(StoreError, match="disagrees with its trail"):
            counter.send("added")
        assert len(counter.history()) == 2


@pytest.mark.parametrize("content", [b"x", b"name,phone\n" * 50])
def test_a_file_that_is_no_database_is_left_as_it_was(tmp_path, content):
    (tmp_path / "notes").write_bytes(content)
    with pytest.raises(StoreError, match="not a SQLite database"):
        Store(tmp_path / "notes")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [content]


def test_a_write_waits_for_another_connection_s_lock(tmp_path):
    path = tmp_path / "store.db"
    with Store(path, charts=[COUNTER]) as store, closing(sqlite3.connect(path)) as other:
        counter = store.create("counter", "a")
        other.execute("BEGIN IMMEDIATE")
        with ThreadPoolExecutor(1) as thread:
            sending = thread.submit(counter.send, "added")
            with pytest.raises(TimeoutError):
                sending.result(0.3)
            other.commit()
            assert sending.result()


@pytest.mark.parametrize("location", ["", "mysql://u:hush@127.0.0.1/x", "sqlite://x.db", 7])
def test_an_invalid_location_is_explained_without_its_password(location):
    with pytest.raises(BadInput) as caught:
        Store(location)
    assert "hush" not in str(caught.value)


def test_a_wrong_password_database_or_encoding_is_explained(postgres_server):
    latin = postgres_server.create_database("ENCODING 'LATIN1' TEMPLATE template0")
    for url, cause in [
        (postgres_server.get_url().replace(postgres_server.password, "hush"), "password"),
        (postgres_server.get_url("absent"), "does not exist"),
        (latin, "UTF8"),
    ]:
        with pytest.raises(StoreError, match=cause) as caught:
            Store(url)
        assert "hush" not in str(caught.value) and postgres_server.password not in str(caught.value)
