"""A PostgreSQL server for the tests, on loopback, from the system's binaries."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

lazy import psycopg

MISSING = "PostgreSQL's server programs were not found. On Debian: apt-get install postgresql"
DELETE_ALL_ROWS = """DO $$ DECLARE name text; BEGIN
    FOR name IN SELECT tablename FROM pg_tables
        WHERE schemaname = 'public' AND tablename != 'phaseline_version'
    LOOP EXECUTE 'DELETE FROM ' || name; END LOOP;
END $$"""


def find_binary_directory():
    """Return the directory of the newest `initdb`, or None if there is none."""
    debian_paths = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    path = max(debian_paths, key=lambda path: float(path.parts[-3]), default=shutil.which("initdb"))
    return path and Path(path).resolve().parent


class Server:
    """A running server. Without `fsync`, commits survive its crash but not the system's."""

    def __init__(self, fsync=False):
        self.fsync, self._database_numbers = fsync, count()
        is_root = os.name == "posix" and os.geteuid() == 0
        self.user = "nobody" if is_root else None  # PostgreSQL refuses to run as root
        self.directory = Path(tempfile.mkdtemp(prefix="phaseline-postgres-"))
        if self.user:
            shutil.chown(self.directory, self.user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.password = os.urandom(12).hex()
        (self.directory / "password").write_text(self.password)
        options = "-U test -A password --pwfile password -E UTF8 --no-locale --no-sync"
        self._run_program("initdb", "-D", "data", *options.split())
        self.start()

    def _run_program(self, program, *arguments):
        command = [find_binary_directory() / program, *arguments]
        result = subprocess.run(command, cwd=self.directory, user=self.user, capture_output=True)
        assert result.returncode == 0, result.stderr.decode()

    def start(self):
        settings = (
            f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self.fsync} -c max_connections=200 "
            "-c timezone=Asia/Shanghai"
        )
        self._run_program("pg_ctl", "start", "-D", "data", "-l", "log", "-o", settings)

    def stop(self):
        """Stop as in a crash: connections are closed, and the next start has to recover."""
        self._run_program("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def remove(self):
        if (self.directory / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.directory)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.remove()

    def get_url(self, database="postgres"):
        return f"postgresql://test:{self.password}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement, url=None):
        with psycopg.connect(url or self.get_url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else cursor.rowcount

    def create_database(self, options=""):
        name = f"test{next(self._database_numbers)}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return self.get_url(name)

    def create_schema(self):
        """Return the URL of a new schema, which is much quicker to create than a database."""
        name = f"test{next(self._database_numbers)}"
        self.execute(f"CREATE SCHEMA {name}")
        return f"{self.get_url()}?options=-csearch_path%3D{name}"

    def clear_database(self):
        """Delete the default database's rows and return its URL, for tests that alter no table."""
        self.execute(DELETE_ALL_ROWS)
        return self.get_url()
