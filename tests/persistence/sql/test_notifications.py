"""On PostgreSQL, a commit that makes an effect due wakes the workers of other stores."""

from contextlib import contextmanager
from datetime import timedelta
from queue import SimpleQueue
from threading import Thread

import pytest
from sqlalchemy import NullPool, create_engine
from sqlalchemy.orm import Session
from support.charts import COUNTER

from phaseline.machines import Receipt
from phaseline.persistence import Store, Worker

TIMEOUT_SECONDS = 20
TERMINATE_LISTENERS = (
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query LIKE 'LISTEN phaseline%'"
)


@pytest.fixture
def url(postgres_server):
    return postgres_server.create_schema()


@contextmanager
def run_worker_without_polling(url):
    """Yield a queue of the effects that the worker delivers."""
    effects = SimpleQueue()

    def send_mail(effect):
        effects.put(effect)
        return Receipt.success()

    with Store(url, charts=[COUNTER], handlers={"mail": send_mail}) as store:
        worker = Worker(store, poll=timedelta(hours=1), reconcile_every=timedelta(hours=1))
        thread = Thread(target=worker.run)
        thread.start()
        try:
            yield effects
        finally:
            worker.stop()
            thread.join()


def test_commits_of_a_store_and_of_a_session_wake_a_worker(url):
    engine = create_engine(url, poolclass=NullPool)
    with Store(engine, charts=[COUNTER]) as store, run_worker_without_polling(url) as effects:
        for index in range(6):
            if index % 2:
                with Session(engine) as session, session.begin():
                    store.within(session).create("counter", str(index)).send("mailed", {})
            else:
                store.create("counter", str(index)).send("mailed", {})

            assert effects.get(timeout=TIMEOUT_SECONDS).owner == f"counter/{index}"


def test_a_worker_listens_again_after_losing_its_connection(postgres_server, url):
    with Store(url, charts=[COUNTER]) as store, run_worker_without_polling(url) as effects:
        while not postgres_server.execute(TERMINATE_LISTENERS):
            pass
        for index in range(2):
            store.create("counter", str(index)).send("mailed", {})

            assert effects.get(timeout=TIMEOUT_SECONDS).owner == f"counter/{index}"
