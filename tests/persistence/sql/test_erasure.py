"""Erasure and pruning."""

from datetime import timedelta

import pytest
from sqlalchemy import NullPool
from sqlmodel import Session, create_engine
from support.charts import COUNTER, DIALOGUE

from phaseline.machines import BadInput, Receipt
from phaseline.persistence import Store

PRIVATE_TEXTS = [b"Example Works", b"138 0013 8000", b"cooling loop"]
HANDLERS = dict.fromkeys(["reply", "service_request", "mail"], lambda effect: Receipt.success())
MONTH = timedelta(days=30)


def send_dialogue(store, id="a"):
    chat = store.open("conversation", id)
    for n, turn in enumerate(DIALOGUE):
        chat.send("user_spoke", turn, event_id=f"m{n}")
        store.drain()
    chat.send("user_spoke", {"text": "cooling loop " * 2000, "unknown": True})
    return chat


def find_private_texts(files):
    content = b"".join(file.read_bytes() for file in files)
    return [text for text in PRIVATE_TEXTS if text in content]


@pytest.mark.parametrize("operation", ["erase", "erase in a session", "prune"])
def test_nothing_is_left_in_sqlite_s_files_even_while_they_are_open(tmp_path, operation):
    engine = create_engine(f"sqlite:///{tmp_path}/store.db")
    with Store(engine, handlers=HANDLERS) as store, Store(engine) as other:
        chat = send_dialogue(store)
        assert other.log() and find_private_texts(tmp_path.iterdir()) == PRIVATE_TEXTS

        if operation == "prune":
            assert chat.send("conversation_ended") and store.drain() and store.prune(timedelta())
        elif operation == "erase":
            store.erase(chat.ref)
        else:
            with Session(engine) as session, session.begin():
                store.within(session).erase(chat.ref)

        assert find_private_texts(tmp_path.iterdir()) == []
        assert store.verify()


def test_no_stale_copy_survives_among_many_objects_that_share_pages(tmp_path):
    with Store(tmp_path / "store.db", charts=[COUNTER], handlers=HANDLERS) as store:
        counters = [store.create("counter", str(n * 37 % 101)) for n in range(101)]
        for size in (1, 9, 30, 4):
            for n, counter in enumerate(counters):
                marker = f"<{counter.id}>"
                counter.send("noted", {"tag": marker * 45, "text": marker * (size * (n % 7))})
                counter.send("mailed", {"text": marker * size})
            store.drain()
        for counter in counters[::2]:
            store.erase(counter.ref, compact=counter is counters[-1])

        content = b"".join(file.read_bytes() for file in tmp_path.iterdir())
        assert [c for c in counters if f"<{c.id}>".encode() in content] == counters[1::2]


def test_nothing_is_left_in_postgresql_s_tables_once_they_are_rewritten(postgres_server):
    url = postgres_server.create_database()
    [(database_oid,)] = postgres_server.execute(
        "SELECT oid FROM pg_database WHERE datname = current_database()", url
    )

    def find_remaining_texts():
        tables = "SELECT string_agg(tablename, ',') FROM pg_tables WHERE schemaname = 'public'"
        postgres_server.execute(f"VACUUM FULL {postgres_server.execute(tables, url)[0][0]}", url)
        postgres_server.execute("CHECKPOINT")
        return find_private_texts(
            (postgres_server.directory / "data" / "base" / str(database_oid)).iterdir()
        )

    with Store(url, handlers=HANDLERS) as store:
        chat = send_dialogue(store)
        assert find_remaining_texts() == PRIVATE_TEXTS
        store.erase(chat.ref)
        assert find_remaining_texts() == []


def test_pruning_takes_an_ended_conversation_with_its_parts_and_no_other(open_store, advance_clock):
    store = open_store(handlers=HANDLERS)
    old, recent, live = (send_dialogue(store, id) for id in ("old", "recent", "live"))
    old.send("conversation_ended")
    store.drain()
    advance_clock(days=31)
    store.drain()
    recent.send("conversation_ended")
    before = store.log()
    planned = store.prune(MONTH, dry_run=True)
    assert store.log() == before

    pruned = store.prune(MONTH)

    assert pruned == planned and len(pruned) == 3 and all("/old" in ref for ref in pruned)
    assert [e for e in store.log() if e.kind != "pruned"] == [
        e for e in before if e.ref not in pruned
    ]
    assert not [effect for effect in store.effects() if effect.owner in pruned]
    assert store.prune(MONTH) == [] and store.verify().differences == []
    assert live.send("user_spoke", {"text": "Hello again"})


def test_a_message_delivered_again_after_pruning_starts_nothing(open_store, advance_clock):
    store = open_store(handlers=HANDLERS)
    send_dialogue(store).send("conversation_ended")
    store.drain()
    advance_clock(days=31)
    store.prune(MONTH, "conversation")

    chat = send_dialogue(store)

    assert store.effects() == []
    first, *later = chat.history()
    assert first.kind == "pruned" and not any(entry.accepted or entry.data for entry in later)
    assert chat.history(after=first.id) == later


def test_nothing_of_a_conversation_is_pruned_while_its_request_is_unknown(
    open_store, advance_clock
):
    store = open_store(handlers=HANDLERS | {"service_request": lambda e: Receipt.unknown()})
    send_dialogue(store).send("conversation_ended")
    store.drain()
    advance_clock(days=31)
    store.drain()
    advance_clock(days=31)

    assert store.prune(MONTH) == []


def test_pruning_leaves_no_index_row_behind(url):
    with Store(url, charts=[COUNTER], handlers=HANDLERS) as store:
        counter = store.create("counter", "a", {"tag": "t", "team": "t"})
        assert counter.send("mailed", {}) and counter.send("stopped")
        assert store.prune(timedelta()) == []  # its effect is pending
        store.drain()
        assert store.prune(timedelta(), "task") == []
        assert store.prune(timedelta()) == ["counter/a"]
    with create_engine(url, poolclass=NullPool).connect() as connection:
        tables = ("objects", "trail", "keys", "related", "effects")
        rows = (connection.exec_driver_sql(f"SELECT 1 FROM phaseline_{t}").all() for t in tables)
        assert list(map(len, rows)) == [1, 1, 0, 0, 0]


@pytest.mark.parametrize("age", [30, timedelta(days=-1), timedelta.max])
def test_an_invalid_age_is_refused(age):
    with pytest.raises(BadInput, match="timedelta"):
        Store().prune(age)
