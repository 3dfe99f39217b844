"""What someone who has the database's files or tables can read in them."""

import pytest
from sqlalchemy import NullPool, create_engine, inspect

from phaseline.machines import Receipt, Rejected
from phaseline.machines.lifecycles import CandidateKind, candidate_chart
from phaseline.machines.lifecycles.session import Title
from phaseline.persistence import Store

TOKEN = "sk-" + "LEAK0" * 6
CREDENTIALS = {
    "api_key": "LEAK1",
    "headers": [{"Authorization": "LEAK2"}, {"name": "X-Api-Key", "value": "LEAK3"}],
    "deep": {"er": [{"still": {"password": "LEAK4"}}]},
    "url": "postgresql://app:LEAK5@db.example/quotes",
    "link": "https://quotes.example/v1?symbol=ACME&api_key=LEAK6",
    "note": f"the key {TOKEN} was refused, and 密钥：LEAK7",
}
TEXT = " ".join(CREDENTIALS[key] for key in ("url", "link", "note"))
LOOK_ALIKES = {
    "tokens": 4321987,
    "idempotency_key": "order-77",
    "key": "gross-margin",
    "page": "https://news.example:8443/a?author=ann@example.com",
    "remark": "task-oriented-risk-assessment-of-bearer bonds needs no password",
}


@pytest.fixture
def database(url):
    return url


@pytest.fixture
def read_raw_content(url, tmp_path):
    """Every byte of SQLite's files, or every row of every PostgreSQL table."""

    def read_files():
        return b"".join(file.read_bytes() for file in tmp_path.iterdir())

    def read_tables():
        with create_engine(url, poolclass=NullPool).connect() as connection:
            names = inspect(connection).get_table_names()
            rows = [connection.exec_driver_sql(f"SELECT * FROM {name}") for name in names]
            return " ".join(str(value) for table in rows for row in table for value in row).encode()

    return read_files if url.startswith("sqlite") else read_tables


def raise_connection_error(*_):
    raise ConnectionError(f"could not reach {TEXT}")


def test_no_credential_reaches_the_files_by_any_route(open_store, read_raw_content):
    receipts = iter([Receipt.success(CREDENTIALS), Receipt.failure(TEXT)])
    store = open_store(
        candidate_chart(kinds=[CandidateKind("faulty", Title, raise_connection_error)]),
        handlers={
            "cancel_task": lambda effect: next(receipts),
            "compress_context": raise_connection_error,
        },
    )

    def create_candidate(id, kind, payload):
        return store.create("candidate", id, {"kind": kind, "session": "s", "payload": payload})

    session = store.create("session", "s", {"user": "ann", "title": TEXT, "budget": 1})
    create_candidate("p", "profile_signal", {"field": "broker", "value": CREDENTIALS}).send(
        "confirmed"
    )
    create_candidate("j", "judgment", {"fin_object": "ACME", "thesis": TEXT}).send("confirmed")
    with pytest.raises(Rejected):
        store.create("provider", "p", CREDENTIALS)
    with pytest.raises(ConnectionError):
        create_candidate("f", "faulty", {"title": "Banks"}).send("confirmed")
    for id in "ab":
        task = store.create("task", id)
        assert task.send("evidence_recorded", CREDENTIALS).code == "wrong_state"
        assert task.send(TOKEN, CREDENTIALS).code == "unknown_event"
        assert task.send("started", CREDENTIALS).code == "invalid_data"
        assert task.send("started", actor=TOKEN).code == "not_permitted"
        assert task.send("started", {"provider_call": TOKEN}, event_id=TOKEN)
        verdict = task.send("evidence_recorded", CREDENTIALS | LOOK_ALIKES)
        assert verdict and len(verdict.removed) == 7
        assert verdict.entry.data.items() >= LOOK_ALIKES.items()
        task.send("cancelled")
    for _ in "ab":
        session.send("message_added", {"tokens": 1})
    store.drain()
    [unknown] = store.effects(status="unknown")
    assert "could not reach" in unknown.reason
    assert store.resolve(unknown.id, Receipt.success(CREDENTIALS))
    assert next(receipts, None) is None

    for _ in ("while it is open", "once it is closed"):
        content = read_raw_content()
        assert b"LEAK" not in content
        for harmless in (*LOOK_ALIKES.values(), "db.example/quotes", "symbol=ACME"):
            assert str(harmless).encode() in content
        store.close()


SECRET = "CONFIDENTIAL"
LONG = f"{SECRET} " * 1000  # it spills over a page
STATEMENT = {"fin_object": "ACME", "thesis": LONG, "invalid_if": [{"metric": SECRET, "below": 1}]}
PROPOSAL = {"kind": "judgment", "payload": STATEMENT}


def delete_session(store, session):
    session.send("renamed", {"title": LONG})
    rename = {"kind": "session_rename", "session": "s", "payload": {"title": SECRET}}
    store.create("candidate", "confirmed", rename).send("confirmed")
    store.create("candidate", "pending", {**PROPOSAL, "session": "s"})
    session.send("renamed", {"titel": SECRET})
    yield
    session.send("deleted")
    session.send("renamed", {"title": SECRET})


def reject_candidate_of_task(store, session):
    task = store.create("task", "t", {"session": "s"})
    task.send("started")
    task.send("result_produced", {"result": "harmless", "candidates": [PROPOSAL]})
    yield
    store.get("candidate/t.c1").send("rejected")
    assert task.data.result == "harmless"


def delete_judgment_of_group(store, session):
    group = store.create("task_group", "g", {"session": "s", "main": "a", "tasks": {"a": {}}})
    store.get("task/g.a").send("started")
    store.get("task/g.a").send("result_produced", {"result": 1, "candidates": [PROPOSAL]})
    group.send("merge_committed", {"output": "harmless"})
    store.get("candidate/g.a.c1").send("confirmed_with_edits", {"payload": STATEMENT})
    judgment = store.get("judgment/g.a.c1")
    judgment.send("market_observed", {"metrics": {SECRET: 0}})
    assert store.effects(name="judgment_signal")
    yield
    judgment.send("deleted")


def reject_candidate_of_receipt(store, session):
    plan = {"session": "s", "main": "a", "tasks": {"a": {}}, "auto_start": True}
    store.create("task_group", "g", plan)
    [job] = store.effects(name="run_task")
    store.resolve(job.id, Receipt.success({"result": "harmless", "candidates": [PROPOSAL]}))
    [job] = store.effects(name="merge_results")
    store.resolve(job.id, Receipt.success({"output": "harmless"}))
    yield
    store.get("candidate/g.a.c1").send("rejected")
    assert store.get("task/g.a").data.result == "harmless"


def erase_evidence(store, session):
    task = store.create("task", "t", {"input": LONG, "auto_start": True})
    task.send("evidence_recorded", {"id": SECRET, "text": LONG})
    task.send("evidence_recorded", {"depends_on": SECRET})
    yield
    store.erase(task.ref)


def delete_later_version(store, session):
    first = store.create("judgment", "j", {"thesis": "harmless"})
    first.send("confirmed")
    first.send("reviewed_updated", {"thesis": LONG, "note": SECRET})
    yield
    store.get("judgment/j.v2").send("deleted")
    assert first.data.thesis == "harmless"


def erase_running_group(store, session):
    store.create("task_group", "g", {"main": "a", "tasks": {"a": {}}})
    store.get("task/g.a").send("started")
    store.get("task/g.a").send("evidence_missing", {"gap": LONG})
    yield
    store.erase("task_group/g")


def erase_profile(store, session):
    signal = {"kind": "profile_signal", "session": "s", "payload": {"field": SECRET, "value": LONG}}
    store.create("candidate", "c", signal).send("confirmed")
    yield
    store.erase("profile/ann")


@pytest.mark.parametrize(
    "scenario",
    [
        delete_session,
        reject_candidate_of_task,
        delete_judgment_of_group,
        delete_later_version,
        erase_running_group,
        erase_profile,
        reject_candidate_of_receipt,
        erase_evidence,
    ],
)
def test_erased_content_cannot_be_read_back(scenario, store, session, read_raw_content, database):
    """A scenario stores the secret, yields, and then does what should erase it."""
    for _ in scenario(store, session):
        assert SECRET.encode() in read_raw_content()

    assert SECRET.encode() not in read_raw_content()
    store.close()
    assert SECRET.encode() not in read_raw_content()
    with Store(database) as reopened:
        assert reopened.verify().differences == []
