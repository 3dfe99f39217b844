import os
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, settings
from support import postgres
from support.cli import cli as cli
from support.llm_server import llm_server as llm_server

from phaseline.persistence import ManualClock, Store
from phaseline.persistence.memory import Memory

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With PHASELINE_NO_SKIP=1, as in CI, a test that would be skipped fails."""
    report = yield
    is_expected_failure = hasattr(report, "wasxfail")
    if report.skipped and not is_expected_failure and os.environ.get("PHASELINE_NO_SKIP") == "1":
        report.outcome = "failed"
        report.longrepr = f"PHASELINE_NO_SKIP is set. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return (yield from pytest_runtest_makereport())


@pytest.fixture(scope="session")
def postgres_server():
    if not postgres.find_binary_directory():
        pytest.skip(postgres.MISSING)
    with postgres.Server() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """The URL of an empty PostgreSQL database."""
    return postgres_server.create_database()


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def database(request, tmp_path):
    """An empty database of each kind, as `Store` takes it."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres_server").clear_database()
    return Memory() if request.param == "memory" else str(tmp_path / "store.db")


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    """The URL of an empty database of each kind that processes can share."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres_server").create_schema()
    return f"sqlite:///{tmp_path}/store.db"


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def open_store(database, clock):
    """A function that opens a store on the test's database and clock, like another process."""
    stores = []

    def open_store(*charts, **options):
        stores.append(Store(database, charts=charts, **{"clock": clock, **options}))
        return stores[-1]

    yield open_store
    for store in stores:
        store.close()


@pytest.fixture
def store(open_store):
    return open_store()


@pytest.fixture
def advance_clock(clock):
    """A function that advances `clock` by a timedelta's arguments: `advance_clock(days=7)`."""
    return lambda **delay: clock.advance(timedelta(**delay))
