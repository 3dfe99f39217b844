"""Copying a store from SQLite to PostgreSQL."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from support import released
from support.charts import COUNTER

from phaseline.machines import BadInput, Event, Receipt, StoreError
from phaseline.persistence import ManualClock, Store, copy_store


@pytest.fixture
def source(tmp_path):
    with Store(tmp_path / "a.db", charts=[COUNTER]) as store:
        store.create("counter", "a", {"tag": "t"}).send("mailed", {})
    return str(tmp_path / "a.db")


@pytest.fixture
def destination(postgres_server):
    return postgres_server.create_schema()


def read_store(store):
    refs = sorted({entry.ref for entry in store.log()})
    snapshots = [store.get(ref).snapshot for ref in refs]
    return (
        [(s.ref, s.state.names, s.data, s.timers, s.keys, s.erased) for s in snapshots],
        store.log(),
        store.log(source="user", since=released.WRITTEN_AT, newest_first=True, limit=30),
        store.log(conversation="question"),
        store.effects(),
        store.next_due(),
    )


def test_a_released_store_continues_on_postgres_with_all_its_namespaces(tmp_path, destination):
    source = released.copy_sqlite_fixture(tmp_path)
    clock = ManualClock(released.WRITTEN_AT + timedelta(seconds=1))
    handlers = dict.fromkeys(["reply", "service_request"], lambda effect: Receipt.success())

    report = copy_store(source, destination)

    entry_count = 0
    for namespace, chart, turn in (
        ("", released.PARCEL, released.TURNS[2]),
        (released.REPAIR_NAMESPACE, released.build_repair_chart(), released.REPAIR_TURNS[1]),
    ):
        options = {"namespace": namespace, "charts": [chart], "clock": clock, "handlers": handlers}
        with Store(source, **options) as original, Store(destination, **options) as copy:
            assert read_store(copy) == read_store(original)
            entry_count += len(copy.log())
            conversation = copy.get("conversation/question")
            assert conversation.send("user_spoke", turn, deliver=True)
            assert "SUMMARIZED" in copy.get("requirement/question.1").state
            assert copy.log()[: len(original.log())] == original.log()
            assert copy.verify().differences == []
    assert report.entries == entry_count


def test_a_trail_of_several_blocks_keeps_its_pages(source, destination):
    with Store(source, charts=[COUNTER]) as original:
        original.send_many(Event("counter/a", "added") for _ in range(2100))
        copy_store(source, destination)
        with Store(destination, charts=[COUNTER]) as copy:
            page = {"after": "counter/a#1000", "limit": 1050}

            assert copy.log(**page) == original.log(**page)


def test_the_command_reports_what_it_copied_and_refuses_a_second_copy(cli, source, destination):
    result = cli.check("copy", source, destination)

    assert "Copied 1 object, 2 entries and 1 effect: no differences" in result.stdout
    assert "already holds objects" in cli.check("copy", source, destination, exit_code=2).stderr


@pytest.mark.parametrize("change", ["attempts = 'many'", "due = '2027-01-01'"])
def test_a_row_that_cannot_be_copied_exactly_stops_the_whole_copy(source, destination, change):
    with closing(sqlite3.connect(source)) as connection, connection:
        connection.execute(f"UPDATE phaseline_effects SET {change}")

    with pytest.raises(StoreError):
        copy_store(source, destination)
    with Store(destination) as copy:
        assert copy.log() == copy.effects() == []


def test_databases_of_the_wrong_kind_are_refused_and_none_is_created(source, tmp_path):
    with pytest.raises(BadInput, match="the destination"):
        copy_store(source, tmp_path / "b.db")
    with pytest.raises(StoreError, match="there is no database"):
        copy_store(tmp_path / "b.db", source)
    assert not (tmp_path / "b.db").exists()
