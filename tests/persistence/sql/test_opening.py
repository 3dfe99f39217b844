"""The forms in which a database is named, and the files that opening it creates."""

import os
from stat import S_IMODE

import pytest
from sqlalchemy import create_engine
from support.charts import COUNTER

from phaseline.machines import BadInput, PhaselineError, StoreError
from phaseline.persistence import Store


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


def get_file_modes(directory):
    return {path.name: S_IMODE(path.stat().st_mode) for path in directory.glob("a.db*")}


@pytest.mark.parametrize(
    "get_location",
    [
        lambda path: path,
        lambda path: f"sqlite:///{path}",
        lambda path: f"sqlite:///file:{path}?uri=true",
        lambda path: create_engine(f"sqlite:///{path}"),
        lambda path: os.symlink(path, "link") or "link",
    ],
    ids=["path", "url", "uri", "engine", "symlink"],
)
def test_a_new_sqlite_file_and_its_wal_are_private(tmp_path, get_location):
    with Store(get_location(tmp_path / "a.db"), charts=[COUNTER]) as store:
        store.create("counter", "a")

        assert get_file_modes(tmp_path) == dict.fromkeys(["a.db", "a.db-wal", "a.db-shm"], 0o600)


def test_an_existing_file_keeps_its_mode(tmp_path):
    (tmp_path / "a.db").touch(0o640)
    with Store("a.db", charts=[COUNTER]) as store:
        store.create("counter", "a")

        assert set(get_file_modes(tmp_path).values()) == {0o640}


def test_a_missing_file_is_not_created_without_create(tmp_path):
    with pytest.raises(StoreError, match="there is no database"):
        Store("a.db", create=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "template",
    [
        "host=127.0.0.1 port={port} user=test password={password} dbname=postgres",
        " user = test  password='{password}' hostaddr=127.0.0.1 port={port} dbname=postgres",
        "postgresql://test:{password}@127.0.0.1:{port},127.0.0.1:{port}/postgres",
        "postgres://test:{password}@127.0.0.1:{port}/postgres?prepare_threshold=0",
        "postgresql://test:{password}@127.0.0.1:{port}/postgres?prepare_threshold=None",
        "postgresql://test:{password}@127.0.0.1:{port}/postgres?options=-cdatestyle%3DGerman",
    ],
)
def test_each_form_of_a_postgres_name_reaches_the_server(postgres_server, tmp_path, template):
    url = postgres_server.clear_database()
    location = template.format(port=postgres_server.port, password=postgres_server.password)

    with Store(location, charts=[COUNTER]) as store, Store(url) as other_store:
        assert store.create("counter", "a").send("mailed", {})
        assert store.effects() == other_store.effects() != []
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "location",
    [
        "Host=127.0.0.1;Username=test;Password=hush",
        "host=127.0.0.1 password=hush colour=red",
        "host=127.0.0.1 password=hush port=many",
        "postgresql://test:hush@127.0.0.1/postgres?prepare_threshold=often",
    ],
)
def test_an_invalid_connection_string_creates_no_file(tmp_path, location):
    with pytest.raises(BadInput) as error_info:
        Store(location)

    assert "hush" not in str(error_info.value)
    assert not list(tmp_path.iterdir())


def test_an_unknown_url_option_is_named(postgres_server):
    with pytest.raises(PhaselineError, match="colour"):
        Store(f"{postgres_server.get_url()}?colour=red")
