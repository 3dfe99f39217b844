"""On a SQLite with the WAL-reset race, no checkpoint may overlap another connection's write."""

import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import create_engine
from sqlalchemy.event import listen
from support.charts import COUNTER

from phaseline.persistence import Store
from phaseline.persistence.sql.sqlite import MAX_WAL_SIZE, has_wal_reset_race


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        *((version, True) for version in [(3, 40, 1), (3, 45, 0), (3, 50, 6), (3, 51, 2)]),
        *((version, False) for version in [(3, 44, 6), (3, 50, 7), (3, 51, 3), (3, 54, 1)]),
    ],
)
def test_the_affected_versions_are_recognized(version, expected):
    assert has_wal_reset_race(version) == expected


def is_write_locked(path):
    with closing(sqlite3.connect(path, timeout=0)) as connection:
        try:
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    return False


def test_checkpoints_hold_the_write_lock_and_keep_the_wal_small(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 40, 1))
    path, lock_states, wal_sizes = tmp_path / "a.db", [], []

    def record_checkpoint(sql):
        if "wal_checkpoint" in sql:
            lock_states.append(is_write_locked(path))

    engine = create_engine(f"sqlite:///{path}")
    listen(engine, "connect", lambda driver, _: driver.set_trace_callback(record_checkpoint))
    with Store(engine, charts=[COUNTER]) as store:
        counter = store.create("counter", "a")
        for _ in range(40):
            counter.send("added", {"text": "x" * 500_000})
            wal_sizes.append((tmp_path / "a.db-wal").stat().st_size)

        assert lock_states == [True] * 2
        assert max(wal_sizes) < MAX_WAL_SIZE + 600_000
        assert counter.data == {"n": 40} and store.verify()
