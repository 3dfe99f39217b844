import pytest
from support import released


@pytest.fixture(params=["sqlite", "postgres"])
def released_url(request, tmp_path):
    """The URL of a copy of each database that release 0.1.0 wrote."""
    if request.param == "postgres":
        return released.restore_postgres_fixture(request.getfixturevalue("postgres_server"))
    return released.copy_sqlite_fixture(tmp_path)
