"""Revision 0002 replaces the table `phaseline_trail` by a view that reads the same."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from sqlalchemy import NullPool, create_engine
from support import released
from support.charts import COUNTER

from phaseline.persistence import ManualClock, Store

TRAIL_COLUMNS = """position, namespace, source, held_id, ref, seq, at, kind, event, code, actor,
    "before", "after", chart_version, data, changes, rules, reason, origin, event_id, cause, root,
    related, effects, removed, erased"""
SELECT_TRAIL = f"SELECT {TRAIL_COLUMNS} FROM phaseline_trail ORDER BY position"


def execute_sql(url, *statements):
    with create_engine(url, poolclass=NullPool).begin() as connection:
        results = [connection.exec_driver_sql(statement) for statement in statements]
        return results[-1].all() if results[-1].returns_rows else None


def test_users_queries_and_views_give_the_same_rows_afterwards(released_url):
    execute_sql(released_url, f"CREATE VIEW report AS {SELECT_TRAIL}")
    queries = SELECT_TRAIL, "SELECT * FROM report", "SELECT * FROM watchlist_objects"
    expected_results = [execute_sql(released_url, query) for query in queries]

    Store(released_url).close()

    assert [execute_sql(released_url, query) for query in queries] == expected_results
    assert all(expected_results)


def test_the_view_shows_new_entries_as_the_store_reads_them(url):
    time = datetime(1969, 12, 31, 23, 59, 58, 250, tzinfo=UTC)
    with Store(url, charts=[COUNTER], clock=ManualClock(time)) as store:
        store.create("counter", "b", {"team": "north"})
        counter = store.create("counter", "a")
        counter.send("passed", {"to": "a"}, event_id="e")
        counter.send("passed", {"to": "b"})
        counter.send("misspelt", event_id="e")
        entries = store.log()

    rows = execute_sql(url, SELECT_TRAIL)
    for name in ("ref", "seq", "event", "code", "source", "event_id", "cause", "root"):
        assert [getattr(row, name) for row in rows] == [getattr(entry, name) for entry in entries]
    assert [json.loads(row.related or "null") for row in rows] == [e.related for e in entries]
    assert entries[0].related == {"team": "north"}
    assert [row.held_id for row in rows] == [None, None, "e", None, None, None, None]
    assert {row.at for row in rows} <= {time, "1969-12-31 23:59:58.000250"}


def test_postgres_privileges_on_the_trail_carry_over(postgres_server):
    url = released.restore_postgres_fixture(postgres_server)
    postgres_server.execute(
        """CREATE ROLE analyst; GRANT SELECT ON phaseline_trail TO analyst;
        CREATE ROLE application; GRANT ALL ON ALL TABLES IN SCHEMA public TO application;
        GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO application""",
        url,
    )

    Store(url).close()

    assert execute_sql(url, "SET ROLE analyst", SELECT_TRAIL)
    with Store(f"{url}?options=-crole%3Dapplication", charts=[COUNTER]) as store:
        assert store.create("counter", "a").send("added")


def test_a_long_namespace_and_index_name_are_still_found(released_url):
    namespace, index_name = "空间" * 100, "customer_" * 10
    execute_sql(
        released_url,
        *(
            f"UPDATE phaseline_{table} SET namespace = '{namespace}' WHERE namespace = ''"
            for table in ("objects", "keys", "trail", "related", "effects")
        ),
        f"UPDATE phaseline_related SET name = '{index_name}' WHERE name = 'customer'",
    )

    with Store(released_url, namespace=namespace, charts=[released.PARCEL]) as store:
        assert [parcel.id for parcel in store.find("parcel", "OPEN", customer="c1")] == ["open"]
        assert "parcel/open" in {entry.ref for entry in store.log(**{index_name: "c1"})}
        assert len(store.effects("parcel/packed")) == 1


@pytest.mark.parametrize("change", ["at = 'junk'", "rules = 'junk'"])
def test_a_damaged_entry_does_not_stop_the_migration(tmp_path, change):
    url = released.copy_sqlite_fixture(tmp_path)
    execute_sql(url, f"UPDATE phaseline_trail SET {change} WHERE ref = 'parcel/booked' AND seq = 2")

    with Store(url, charts=[released.PARCEL]) as store:
        assert [entry.id for entry in store.log() if entry.code == "damaged"] == ["parcel/booked#2"]


def test_content_erased_after_the_migration_leaves_no_copy(tmp_path):
    with Store(released.copy_sqlite_fixture(tmp_path), charts=[released.PARCEL]) as store:
        for parcel in store.find("parcel"):
            store.erase(parcel.ref, compact=False)
        store.compact()

        assert not [path for path in tmp_path.iterdir() if b"fragile" in path.read_bytes()]
    with closing(sqlite3.connect(tmp_path / released.SQLITE_FIXTURE.name)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
