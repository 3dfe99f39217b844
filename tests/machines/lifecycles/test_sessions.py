import pytest

from phaseline.machines import BadInput, Receipt, Rejected
from phaseline.machines.lifecycles import anchors, confirmed_store, session_chart


def add_messages(session, *sizes):
    for tokens in sizes:
        session.send("message_added", {"tokens": tokens}).raise_if_rejected()


def find_listed_ids(store, user="ann"):
    return [session.id for session in store.find("session", "LISTED", user=user)]


def test_a_message_that_fills_the_budget_exactly_fits(store, session):
    add_messages(session, 400, 600)

    assert (session.data.tokens, session.data.held, store.effects()) == (1000, [], [])


def test_messages_are_held_in_order_and_compression_is_requested_once(store, session):
    add_messages(session, 900, 300, 10)

    assert (session.data.tokens, session.data.held) == (900, [300, 10])
    [request] = store.effects(name="compress_context")
    assert request.data == {"session": "s", "tokens": 900, "max_tokens": 700, "anchors": []}


def test_a_message_that_can_never_fit_is_rejected(session):
    verdict = session.send("message_added", {"tokens": 1001})

    assert verdict.code == "guard_failed"
    assert "at most 1000 tokens" in verdict.reason
    assert session.data.held == []


@pytest.mark.parametrize("tokens", [-1, 1.5, True, "many", None])
def test_a_size_is_a_whole_number(tokens, session):
    assert session.send("message_added", {"tokens": tokens}).code == "invalid_data"


def test_a_snapshot_keeps_the_focus_and_the_sessions_judgments(session, judgment):
    session.send("focus_changed", {"fin_objects": ["BANK"]})
    add_messages(session, 900, 300)
    assert session.ask(anchors) == ["BANK", "j"]

    for retained, missing in (("BANK", "j"), ("j", "BANK")):
        verdict = session.send("snapshot_committed", {"tokens": 1, "anchors": [retained]})
        assert f"Missing: {missing}." in verdict.reason
    assert session.send("snapshot_committed", {"tokens": 1, "anchors": ["j", "BANK"]})


def test_a_judgment_from_another_session_is_an_anchor_while_in_focus(store, judgment):
    other = store.get("session/ann.default")

    assert not other.send("focus_changed", {"fin_objects": [], "judgments": ["nobody"]})
    assert other.send("focus_changed", {"fin_objects": [], "judgments": ["j"]})
    assert other.ask(anchors) == ["j"]


def test_a_snapshot_and_the_first_held_message_fit_the_budget(session):
    add_messages(session, 900, 300)

    assert session.send("snapshot_committed", {"tokens": 701}).code == "guard_failed"
    assert session.send("snapshot_committed", {"tokens": 700})


def test_resuming_admits_what_fits_and_requests_compression_for_the_rest(store, session):
    add_messages(session, 900, 300)
    session.send("snapshot_committed", {"tokens": 200})
    add_messages(session, 600, 10)
    assert (session.data.tokens, len(store.effects())) == (200, 1)

    session.send("resumed")

    assert (session.data.tokens, session.data.held) == (500, [600, 10])
    assert [effect.data["max_tokens"] for effect in store.effects()] == [700, 400]


def test_an_archived_session_is_not_compressed_until_it_resumes(open_store):
    calls = []
    store = open_store(
        handlers={"compress_context": lambda e: calls.append(e) or Receipt.success()}
    )
    session = store.create("session", "s", {"budget": 1000})
    add_messages(session, 900, 300)

    session.send("archived")
    store.drain()
    assert calls == []

    session.send("resumed")
    store.drain()
    assert len(calls) == 1


def test_archived_and_deleted_sessions_leave_the_default_list(store, session):
    store.create("session", "removed", {"user": "ann"}).send("deleted")
    store.create("session", "bobs", {"user": "bob"})
    add_messages(session, 900, 300)
    session.send("snapshot_committed", {"tokens": 1})
    assert find_listed_ids(store) == ["ann.default", "s"]
    session.send("resumed")
    content = session.data

    session.send("archived")

    assert find_listed_ids(store) == ["ann.default"]
    assert session.data == content


def test_the_default_session_comes_with_the_first_and_always_stays(store, session):
    default = store.get("session/ann.default")
    store.create("session", "second", {"user": "ann"})

    assert [entry.cause for entry in default.history()] == ["session/s#1"]
    assert [default.send(event).code for event in ("archived", "deleted")] == ["guard_failed"] * 2


def test_a_default_session_id_is_reserved_for_its_user(store):
    with pytest.raises(Rejected, match="kept for that user's default"):
        store.create("session", "bob.default", {"user": "ann"})


def test_a_session_with_a_live_task_cannot_be_archived(store, session):
    task = store.create("task", "t", {"session": "s"})

    assert session.send("archived").code == "guard_failed"
    task.send("failed")
    assert session.send("archived")


NEW_WORK = {
    "task": {},
    "task_group": {"main": "a", "tasks": {"a": {}}},
    "candidate": {"kind": "watchlist", "payload": {"fin_object": "ACME"}},
    "judgment": {"thesis": "Margins recover"},
}


@pytest.mark.parametrize("chart", NEW_WORK)
def test_new_work_needs_a_session_that_exists_and_is_open(chart, store, session):
    session.send("archived")
    store.create("session", "removed").send("deleted")
    start = store.log()[-1].id

    for id, cause in {"s": "archived", "removed": "deleted", "x": "there is no session/x"}.items():
        with pytest.raises(Rejected, match=cause):
            store.create(chart, "new", {**NEW_WORK[chart], "session": id})

    assert [entry.kind for entry in store.log(after=start)] == ["transition_rejected"] * 3
    assert store.find(chart) == []


def test_deleting_ends_live_work_in_one_commit_and_keeps_assets(
    store, session, create_candidate, judgment
):
    create_candidate("w", "watchlist", fin_object="ACME").send("confirmed")
    create_candidate("p", "judgment", fin_object="ACME", thesis="Not yet confirmed")
    store.create("task", "t", {"session": "s"}).send("started")
    store.create("task_group", "g", {"session": "s", "main": "a", "tasks": {"a": {}}})
    other_task = store.create("task", "other", {"session": "ann.default"})
    session.send("renamed", {"title": "Banks"})

    verdict = session.send("deleted")

    assert {entry.ref: entry.after[-1] for entry in verdict.entries} == {
        "session/s": "DELETED",
        "task/t": "CANCELLED",
        "task_group/g": "CANCELLED",
        "task/g.a": "CANCELLED",
        "candidate/p": "EXPIRED",
        "judgment/p": "REJECTED",
    }
    assert verdict.rejections == []
    assert session.data.title is None
    assert "CREATED" in other_task.state
    assets = store.get("session/ann.default").ask(confirmed_store)
    assert [snapshot.data.thesis for snapshot in assets.judgments] == ["Margins recover"]
    assert assets.watchlist == ["ACME"]
    assert judgment.send("reviewed_updated", {"thesis": "It can still be reviewed"})


def test_the_factory_sets_the_budget_and_the_held_message_limit(open_store):
    session = open_store(session_chart(budget=10, max_held=1)).create("session", "s")
    add_messages(session, 10, 10)

    assert "held already" in session.send("message_added", {"tokens": 1}).reason
    with pytest.raises(BadInput, match="budget must be"):
        session_chart(budget=0)
