"""Creating and migrating the tables."""

import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import NullPool, create_engine
from support.charts import COUNTER, PROCESSES

from phaseline.machines import StoreError
from phaseline.persistence import Store
from phaseline.persistence.sql import migrations, schema

# A version table with no row is the schema before the first revision, so Alembic has to run.
CREATE_VERSION_TABLE = (
    "CREATE TABLE phaseline_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"
)
LAYOUT_QUERIES = {
    "sqlite": [
        """SELECT m.name, c.name, c.type, c."notnull", c.pk, m.sql LIKE '%WITHOUT ROWID%'
        FROM sqlite_master m, pragma_table_info(m.name) c ORDER BY m.name, c.cid""",
        """SELECT replace(sql, '"', '') FROM sqlite_master
        WHERE type = 'index' AND sql IS NOT NULL ORDER BY name""",
    ],
    "postgresql": [
        """SELECT table_name, column_name, data_type, is_nullable, collation_name, column_default
        FROM information_schema.columns WHERE table_schema = current_schema()
        ORDER BY table_name, ordinal_position""",
        """SELECT replace(indexdef, schemaname, '') FROM pg_indexes
        WHERE schemaname = current_schema() ORDER BY indexname""",
        """SELECT sequencename, start_value, increment_by FROM pg_sequences
        WHERE schemaname = current_schema() ORDER BY sequencename""",
        "SELECT definition FROM pg_views WHERE schemaname = current_schema() ORDER BY viewname",
    ],
}


def execute_sql(url, statement):
    with create_engine(url, poolclass=NullPool).begin() as connection:
        result = connection.exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


def get_layout(url):
    return [execute_sql(url, query) for query in LAYOUT_QUERIES[url.partition(":")[0]]]


def test_the_migrations_create_the_tables_that_a_new_database_gets(url, request, tmp_path):
    new = f"sqlite:///{tmp_path}/new.db"
    if url.startswith("postgresql"):
        new = request.getfixturevalue("postgres_server").create_schema()
    execute_sql(url, CREATE_VERSION_TABLE)

    Store(url).close()
    Store(new).close()

    assert get_layout(url) == get_layout(new) and all(get_layout(new))
    scripts = ScriptDirectory(migrations.__path__[0]).walk_revisions()
    assert tuple(script.revision for script in scripts)[::-1] == schema.REVISIONS


def open_and_send(url, barrier):
    barrier.wait(20)
    Store(url, charts=[COUNTER]).open("counter", "a").send("added")


@pytest.mark.parametrize("is_outdated", [False, True])
def test_processes_that_start_together_all_get_the_schema(url, is_outdated):
    if is_outdated:
        execute_sql(url, CREATE_VERSION_TABLE)
    barrier = PROCESSES.Barrier(4)
    processes = [PROCESSES.Process(target=open_and_send, args=(url, barrier)) for _ in range(4)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()

    with Store(url, charts=[COUNTER]) as store:
        assert store.get("counter/a").data == {"n": 4}
    assert execute_sql(url, "SELECT * FROM phaseline_version") == [(schema.HEAD,)]


def test_a_migration_that_fails_changes_nothing(url):
    execute_sql(url, CREATE_VERSION_TABLE)
    execute_sql(url, "CREATE TABLE phaseline_effects (taken INTEGER)")
    before = get_layout(url)

    with pytest.raises(StoreError, match="already exists"):
        Store(url)
    assert get_layout(url) == before


def test_a_newer_schema_is_refused_untouched(url, tmp_path):
    execute_sql(url, CREATE_VERSION_TABLE)
    execute_sql(url, "INSERT INTO phaseline_version VALUES ('9999')")
    before = get_layout(url), [file.read_bytes() for file in tmp_path.iterdir()]

    with pytest.raises(StoreError, match="newer Phaseline"):
        Store(url)
    assert (get_layout(url), [file.read_bytes() for file in tmp_path.iterdir()]) == before
