"""A session's compression requests, snapshots and changes of budget."""

import pytest

from phaseline.machines import Receipt
from phaseline.machines.lifecycles import ContextSnapshot


class FakeCompressor:
    """Records each request, and answers with `respond(request)`."""

    def __init__(self):
        self.requests = []
        self.respond = lambda request: Receipt.success({**request, "tokens": 100})

    def __call__(self, effect):
        self.requests.append(effect.data)
        return self.respond(effect.data)


@pytest.fixture
def database():
    return None  # these rules do not depend on the back end


@pytest.fixture
def compressor():
    return FakeCompressor()


@pytest.fixture
def store(open_store, compressor):
    store = open_store(handlers={"compress_context": compressor})
    yield store
    assert store.verify().differences == []


def add_messages(session, *token_counts):
    for tokens in token_counts:
        session.send("message_added", {"tokens": tokens}).raise_if_rejected()


def test_a_receipt_with_a_snapshot_commits_it_and_resumes(store, session, clock):
    session.send("focus_changed", {"fin_objects": "ACME"})
    add_messages(session, 900, 600, 600)

    store.drain()

    assert "ACTIVE" in session.state and (session.data.tokens, session.data.held) == (700, [])
    assert session.data.snapshots == [
        ContextSnapshot(id=snapshot_id, tokens=100, anchors=["ACME"], committed_at=clock())
        for snapshot_id in ("s.s1", "s.s2")
    ]


def test_a_session_refers_to_its_latest_snapshots_by_the_hosts_ids(session):
    for number in range(25):
        add_messages(session, *[1000] * (1 if number else 2))
        session.send("snapshot_committed", {"tokens": 0, "id": f"blob-{number}"})
        session.send("resumed")

    assert [snapshot.id for snapshot in session.data.snapshots] == [
        f"blob-{number}" for number in range(5, 25)
    ]


@pytest.mark.parametrize(
    "receipt",
    [
        Receipt.failure("the model is down"),
        Receipt.unknown(),
        Receipt.success(),  # and the host never sends the snapshot
        Receipt.success({"tokens": 999, "anchors": []}),
        Receipt.success({"tokens": "few", "anchors": []}),
    ],
)
def test_the_next_message_repeats_a_request_that_gave_no_snapshot(
    receipt, store, session, compressor, advance_clock
):
    respond_normally, compressor.respond = compressor.respond, lambda request: receipt
    add_messages(session, 900, 300)
    for _ in range(7):
        store.drain()
        advance_clock(hours=1)
    assert session.data.held == [300]
    compressor.respond = respond_normally

    add_messages(session, 5)
    store.drain()

    assert (session.data.tokens, session.data.held) == (405, [])


def test_a_request_is_not_repeated_while_the_host_works_on_it(
    store, session, compressor, advance_clock
):
    compressor.respond = lambda request: Receipt.success()
    add_messages(session, 900, 300)
    store.drain()

    advance_clock(minutes=4)
    add_messages(session, 5)
    store.drain()

    assert len(compressor.requests) == 1


@pytest.mark.parametrize("next_messages", [[], [5]])
def test_a_request_with_stale_anchors_is_replaced(
    next_messages, store, session, compressor, create_candidate
):
    add_messages(session, 900, 300)
    create_candidate("j", "judgment", fin_object="ACME", thesis="T").send("confirmed")

    add_messages(session, *next_messages)
    store.drain()

    anchors = [request["anchors"] for request in compressor.requests]
    assert anchors == ([["j"]] if next_messages else [[], ["j"]])
    assert session.data.held == []


def test_a_higher_budget_admits_held_messages_and_drops_the_request(store, session, compressor):
    add_messages(session, 900, 300)

    session.send("budget_changed", {"budget": 1200})
    store.drain()

    assert (session.data.tokens, session.data.held, compressor.requests) == (1200, [], [])


def test_a_budget_below_the_context_applies_once_that_is_compressed(store, session, compressor):
    add_messages(session, 900)

    session.send("budget_changed", {"budget": 500})
    add_messages(session, 50)
    assert (session.data.budget, session.data.held) == (1000, [50])
    assert not session.send("message_added", {"tokens": 501})
    assert "at least 50 tokens" in session.send("budget_changed", {"budget": 49}).reason
    store.drain()

    assert [request["max_tokens"] for request in compressor.requests] == [450]
    assert (session.data.budget, session.data.tokens) == (500, 150)


def test_the_next_message_repeats_a_dropped_request(store, session, compressor):
    compressor.respond = lambda request: Receipt.dropped("obsolete")
    add_messages(session, 800, 300)
    store.drain()

    add_messages(session, 5)
    store.drain()

    assert len(compressor.requests) == 2
