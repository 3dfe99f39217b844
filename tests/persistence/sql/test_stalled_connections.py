"""A PostgreSQL connection that stays open but carries nothing."""

import signal
import socket
from contextlib import ExitStack, suppress
from threading import Thread

import pytest
from support.charts import COUNTER, run_in_subprocess

from phaseline.machines import StoreError
from phaseline.persistence import Store
from phaseline.persistence.sql import postgres_timeouts

CREATE_SLOW_TRIGGER = """
    CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN PERFORM pg_sleep(1); RETURN NEW; END $$;
    CREATE TRIGGER slow BEFORE UPDATE ON phaseline_objects FOR EACH ROW EXECUTE FUNCTION slow()
"""


class Proxy(ExitStack):
    """Forwards loopback connections to `server_port`, and discards the bytes of stalled ones."""

    def __init__(self, server_port):
        super().__init__()
        self.server_port, self.clients, self.stalled_clients = server_port, [], []
        self.stalls_at = None  # bytes that stall the connection which sends them
        self.listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        Thread(target=self.accept_connections, daemon=True).start()

    def get_url(self, server_url):
        return server_url.replace(f":{self.server_port}/", f":{self.listener.getsockname()[1]}/")

    def stall_open_connections(self):
        self.stalled_clients += self.clients

    def accept_connections(self):
        with suppress(OSError):
            while True:
                client = self.enter_context(self.listener.accept()[0])
                server = self.enter_context(
                    socket.create_connection(("127.0.0.1", self.server_port))
                )
                self.clients.append(client)
                for sockets in (client, client, server), (client, server, client):
                    Thread(target=self.forward_bytes, args=sockets, daemon=True).start()

    def forward_bytes(self, client, source, destination):
        with suppress(OSError):
            while chunk := source.recv(65536):
                if self.stalls_at and chunk.endswith(self.stalls_at):
                    self.stalled_clients.append(client)
                if client not in self.stalled_clients:
                    destination.sendall(chunk)
            destination.shutdown(socket.SHUT_RDWR)


@pytest.fixture(autouse=True)
def short_timeouts(monkeypatch):
    monkeypatch.setattr(postgres_timeouts, "RESPONSE_TIMEOUT_SECONDS", 0.3)
    monkeypatch.setattr(postgres_timeouts, "FINAL_TIMEOUT_SECONDS", 0.3)


@pytest.fixture
def proxy(postgres_server):
    with Proxy(postgres_server.port) as proxy:
        yield proxy


@pytest.fixture
def counter(postgres_server, proxy):
    with Store(proxy.get_url(postgres_server.create_schema()), charts=[COUNTER]) as store:
        yield store.create("counter", "a")


def test_a_send_on_a_stalled_connection_uses_a_new_one(proxy, counter):
    proxy.stall_open_connections()

    assert counter.send("added") and counter.data == {"n": 1}


def test_a_send_times_out_if_new_connections_stall_too(proxy, counter):
    proxy.stalls_at = b"'120s'\0"  # the end of the statements that begin a write

    with pytest.raises(StoreError, match=r"did not respond .* Nothing was stored"):
        counter.send("added")
    assert counter.data == {}


def test_a_stalled_commit_is_reported_as_uncertain_and_not_repeated(proxy, counter):
    proxy.stalls_at = b"COMMIT\0"

    with pytest.raises(StoreError, match="may or may not be stored"):
        counter.send("added", event_id="e")
    proxy.stalls_at = None
    assert counter.send("added", event_id="e") and counter.data == {"n": 1}


def test_a_statement_that_is_only_slow_does_not_time_out(postgres_server):
    url = postgres_server.create_schema()
    with Store(url, charts=[COUNTER]) as store:
        counter = store.create("counter", "a")
        postgres_server.execute(CREATE_SLOW_TRIGGER, url)

        assert counter.send("added") and counter.data == {"n": 1}


def interrupt_stalled_send(url, server_port):
    """Run in a child process, with the default timeouts, which are far longer than the alarm."""
    with Proxy(server_port) as proxy, Store(proxy.get_url(url), charts=[COUNTER]) as store:
        counter = store.create("counter", "a")
        proxy.stall_open_connections()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            counter.send("added")
        return counter.send("added").code, dict(counter.data)


def test_an_interrupt_ends_a_send_on_a_stalled_connection(postgres_server):
    url = postgres_server.create_schema()

    assert run_in_subprocess(interrupt_stalled_send, url, postgres_server.port) == (
        "applied",
        {"n": 1},
    )
