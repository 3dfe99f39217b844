import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from phaseline.machines import Chart, Create, Data, Rejected
from phaseline.machines.lifecycles import (
    CandidateKind,
    ConfirmedStore,
    candidate_chart,
    confirmed_store,
    pending_candidates,
)
from phaseline.persistence import Store

EMPTY_STORE = ConfirmedStore([], [], {})

# kind: the payload's fixed part, the key that varies, and how to read that key's target
KINDS = {
    "judgment": ({"fin_object": "ACME"}, "thesis", lambda s: s.get("judgment/c").data.thesis),
    "watchlist": ({}, "fin_object", lambda s: s.get("watchlist/ann").data.objects[0]),
    "profile_signal": ({"field": "f"}, "value", lambda s: s.get("profile/ann").data.fields["f"]),
    "session_rename": ({}, "title", lambda s: s.get("session/s").data.title),
}
EVERY_KIND = pytest.mark.parametrize("kind", KINDS)


def build_payload(kind, value):
    fixed, key, _ = KINDS[kind]
    return {**fixed, key: value}


@EVERY_KIND
def test_the_target_is_written_by_the_confirmation_and_not_before(
    kind, store, session, create_candidate
):
    candidate = create_candidate("c", kind, **build_payload(kind, "A"))
    assert (session.ask(confirmed_store), session.data.title) == (EMPTY_STORE, None)
    assert [snapshot.id for snapshot in session.ask(pending_candidates)] == ["c"]

    verdict = candidate.send("confirmed")

    assert KINDS[kind][2](store) == "A"
    assert verdict.entries[1].root == verdict.entry.id
    assert session.ask(pending_candidates) == []


@EVERY_KIND
def test_an_edit_is_validated_and_is_what_gets_written(kind, store, create_candidate):
    candidate = create_candidate("c", kind, **build_payload(kind, "A"))

    refused = candidate.send("confirmed_with_edits", {"payload": build_payload(kind, None)})
    assert refused.code == "invalid_data" and KINDS[kind][1] in refused.reason
    assert candidate.send("confirmed_with_edits", {"payload": build_payload(kind, "B")})

    assert KINDS[kind][2](store) == "B"


@EVERY_KIND
def test_rejection_and_expiry_erase_the_payload_and_affect_nothing_else(
    kind, store, session, create_candidate, judgment, advance_clock
):
    assets = session.ask(confirmed_store)
    rejected, expired = (
        create_candidate(id, kind, **build_payload(kind, "A")) for id in ("c", "d")
    )

    rejected.send("rejected")
    advance_clock(days=7, seconds=-1)
    assert [snapshot.id for snapshot in session.ask(pending_candidates)] == ["d"]
    advance_clock(seconds=1)
    assert session.ask(pending_candidates) == []
    assert expired.send("confirmed").code == "final_state"

    assert "EXPIRED" in expired.state
    assert (rejected.data.payload, expired.data.payload) == (None, None)
    assert (session.ask(confirmed_store), session.data.title) == (assets, None)
    assert store.find("judgment", "CANDIDATE") == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"kind": "watchlst"}, "there is no 'watchlst'.*watchlist"),
        ({"payload": {"fin_object": "ACME", "operation": "sell"}}, "operation"),
        ({"payload": {"fin_object": "fin_object/ACME"}}, "give the bare id"),
        ({"user": None}, "needs a `user`"),
        ({"user": "bob", "session": "s"}, "belongs to ann, not to bob"),
        ({"task": "t"}, "there is no task/t"),
        ({"kind": "session_rename", "payload": {"title": "Banks"}}, "needs a `session`"),
    ],
)
def test_an_invalid_candidate_stores_nothing_but_its_rejection(data, cause, store, session):
    valid = {"kind": "watchlist", "user": "ann", "payload": {"fin_object": "ACME"}}

    with pytest.raises(Rejected, match=cause):
        store.create("candidate", "c", valid | data)

    assert [entry.kind for entry in store.log()[2:]] == ["transition_rejected"]


def test_a_placeholder_is_empty_and_only_its_candidate_moves_it(store, create_candidate):
    create_candidate("c", "judgment", fin_object="ACME", thesis="Margins recover")
    placeholder = store.get("judgment/c")
    edit = {"payload": {"fin_object": "ACME", "thesis": "Another"}}

    for event, data in (("confirmed", None), ("rejected", None), ("confirmed_with_edits", edit)):
        assert placeholder.send(event, data).code == "guard_failed"
    assert (placeholder.data.thesis, placeholder.data.fin_object) == (None, None)


def test_a_profile_signal_does_not_overwrite_a_later_change(store, create_candidate):
    first, stale = (create_candidate(id, "profile_signal", field="risk", value=id) for id in "ab")
    unrelated = create_candidate("c", "profile_signal", field="horizon", value="long")
    first.send("confirmed")

    assert stale.send("confirmed").code == "guard_failed" and "PENDING" in stale.state
    assert unrelated.send("confirmed")
    assert stale.send("confirmed_with_edits", {"payload": {"field": "risk", "value": "b"}})
    assert store.get("profile/ann").data.fields == {"risk": "b", "horizon": "long"}


def test_a_profile_signal_does_not_undo_a_clearing(store, create_candidate):
    before = create_candidate("a", "profile_signal", field="risk", value="low")
    store.get("profile/ann").send("cleared")
    after = create_candidate("b", "profile_signal", field="risk", value="low")

    assert before.send("confirmed").code == "guard_failed"
    assert after.send("confirmed")


@pytest.mark.parametrize("record", ["watchlist", "profile"])
def test_clearing_a_record_touches_no_other_asset(
    record, store, session, create_candidate, judgment
):
    create_candidate("w", "watchlist", fin_object="ACME").send("confirmed")
    create_candidate("p", "profile_signal", field="risk", value="low").send("confirmed")
    assets = vars(session.ask(confirmed_store))

    assert len(store.get(record, "ann").send("cleared").entries) == 1

    assert vars(session.ask(confirmed_store)) == assets | {record: type(assets[record])()}
    store.get("fin_object/ACME").send("market_observed", {"metrics": {"price": 95}})
    assert "TRIGGERED" in judgment.state


def test_a_fin_object_is_archived_only_when_it_is_on_no_watchlist(store):
    def change_watchlist(user, operation):
        data = {"fin_object": "ACME", "operation": operation}
        id = f"c{len(store.find('candidate'))}"
        candidate = store.create(
            "candidate", id, {"kind": "watchlist", "user": user, "payload": data}
        )
        assert candidate.send("confirmed").rejections == []
        return str(store.get("fin_object/ACME").state), store.get("watchlist", user).data.objects

    assert change_watchlist("ann", "add") == change_watchlist("ann", "add") == ("CREATED", ["ACME"])
    assert change_watchlist("bob", "add") == ("CREATED", ["ACME"])
    assert change_watchlist("ann", "archive") == ("CREATED", [])
    assert change_watchlist("bob", "archive") == ("ARCHIVED", [])
    assert change_watchlist("ann", "add") == ("CREATED", ["ACME"])
    assert change_watchlist("ann", "remove") == ("CREATED", [])


def test_the_confirmed_watchlist_can_be_queried_in_sql(tmp_path):
    with Store(tmp_path / "x.db") as store:
        for id in ("ACME", "BANK"):
            data = {"kind": "watchlist", "user": "ann", "payload": {"fin_object": id}}
            store.create("candidate", id, data)
        store.get("candidate/ACME").send("confirmed")

    with closing(sqlite3.connect(tmp_path / "x.db")) as connection:
        rows = connection.execute("SELECT user_id, fin_object FROM watchlist_objects").fetchall()
    assert rows == [("ann", "ACME")]


class Note(Data):
    text: str


def write_note(candidate, event):
    return Create(f"note/{event.id}", candidate.payload)


def test_users_can_add_kinds_and_a_target_that_refuses_leaves_the_candidate_pending(
    open_store, advance_clock
):
    kinds = [CandidateKind("note", Note, write_note)]
    chart = candidate_chart(kinds=kinds, expires_after=timedelta(hours=1))
    store = open_store(chart, Chart("note", ["KEPT"], data=Note))
    data = {"kind": "note", "user": "ann", "payload": {"text": "Call back"}}
    free, taken = (store.create("candidate", id, data) for id in ("free", "taken"))
    store.create("note", "taken", {"text": "Here first"})

    assert free.send("confirmed") and store.get("note/free").data.text == "Call back"
    assert not taken.send("confirmed") and "PENDING" in taken.state
    advance_clock(hours=1)
    store.drain()
    assert "EXPIRED" in taken.state


def test_a_candidate_can_set_its_own_expiry(store, clock, advance_clock):
    data = {"kind": "watchlist", "user": "ann", "payload": {"fin_object": "ACME"}}
    expiries = {
        "minute": {"expires_after": 60},
        "month": {"expires_at": clock() + timedelta(days=30)},
        "default": {},
    }
    for candidate_id, expiry in expiries.items():
        store.create("candidate", candidate_id, data | expiry)
    with pytest.raises(Rejected, match="not both"):
        store.create("candidate", "both", data | expiries["minute"] | expiries["month"])

    pending_ids = []
    for delay in ({"seconds": 59}, {"seconds": 1}, {"days": 7}, {"days": 23}):
        advance_clock(**delay)
        store.drain()
        pending_ids.append([candidate.id for candidate in store.find("candidate", "PENDING")])

    assert pending_ids == [["default", "minute", "month"], ["default", "month"], ["month"], []]


def test_a_user_with_a_confirmed_asset_has_a_default_session(store):
    data = {"kind": "watchlist", "user": "bob", "payload": {"fin_object": "ACME"}}

    store.create("candidate", "c", data).send("confirmed")
    store.create("judgment", "j", {"user": "eve", "thesis": "T"}).send("confirmed")

    assert store.get("session/bob.default").ask(confirmed_store).watchlist == ["ACME"]
    assert len(store.get("session/eve.default").ask(confirmed_store).judgments) == 1


def test_expiry_removes_only_the_proposals_from_the_entry_of_their_task(
    store, session, advance_clock
):
    task = store.create("task", "t", {"session": "s"})
    task.send("started")
    proposal = {"kind": "watchlist", "payload": {"fin_object": "ACME"}}
    task.send("result_produced", {"result": "R", "candidates": [proposal], "provider_call": "c1"})

    advance_clock(days=8)
    store.drain()

    [entry] = [entry for entry in task.history() if entry.event == "result_produced"]
    assert entry.data == {"result": "R", "provider_call": "c1"}
    assert store.verify().differences == []
