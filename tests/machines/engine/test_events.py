from datetime import timedelta

import pytest
from pydantic import BaseModel

from phaseline.machines import (
    BadInput,
    Chart,
    Data,
    DefinitionError,
    Emit,
    Event,
    EventType,
    NotFound,
    Refuse,
    Region,
    Rejected,
    Rule,
    State,
    Timer,
    Update,
)


class Account(Data):
    balance: int = 0
    notes: list[str] = []


class Amount(BaseModel):
    amount: int


def is_covered(account, event):
    """An account is never overdrawn."""
    return account.balance >= event.data.amount


def deposit_amount(account, event):
    if event.data.amount == 13:
        yield Emit("letter")
        raise ZeroDivisionError("amount is 13")
    if event.data.amount < 0:
        raise Refuse("a deposit is not negative.")
    yield Update(balance=account.balance + event.data.amount)


ACCOUNT = Chart(
    "account",
    data=Account,
    regions=[
        Region("life", [State("OPEN", ["NEW", "USED"]), State("CLOSED", final=True)]),
        Region("watch", ["NORMAL", "FLAGGED"]),
    ],
    events=[
        EventType("deposited", Amount),
        EventType("withdrawn", Amount, senders=["user"]),
        EventType("audited", senders=()),
        EventType("closed"),
    ],
    rules=[
        Rule("OPEN", "deposited", "USED", actions=deposit_amount),
        Rule("USED", "withdrawn", guard=is_covered),
        Rule("OPEN", "audited"),
        Rule("OPEN", "mutated", actions=lambda account, event: account.notes.append("x")),
        Rule("OPEN", "mistyped", actions=lambda account, event: Update(balance="much")),
        Rule("OPEN", "closed", "CLOSED", guard=lambda account, event: not account.balance),
        Rule("CLOSED", "enquired"),
        Rule("NORMAL", "flagged", "FLAGGED"),
    ],
)


@pytest.fixture
def account(store):
    return store.create(ACCOUNT, "a")


def test_the_smallest_chart_is_a_name_states_and_rules(store):
    door = store.open(Chart("door", ["CLOSED", "OPEN"], [Rule("CLOSED", "opened", "OPEN")]), "d")
    assert door.send("opened", {"by": "wind"})
    assert door.state == "OPEN"


def test_state_is_read_by_name_and_by_region(account):
    account.send("deposited", {"amount": 5})
    assert list(account.state) == ["OPEN", "USED", "NORMAL"]
    assert (account.state["life"], "OPEN.USED" in account.state) == ("USED", True)
    with pytest.raises(NotFound, match="Did you mean watch"):
        account.state["wacth"]


@pytest.mark.parametrize(
    ("event", "data", "actor", "code", "expected_reason"),
    [
        ("depositd", None, None, "unknown_event", "Did you mean deposited?"),
        ("deposited", {"amount": "lots"}, None, "invalid_data", "amount: Input should be"),
        ("deposited", {"amount": 1, "amont": 2}, None, "invalid_data", "Did you mean amount?"),
        ("deposited", {"amount": -1}, None, "invalid_data", "not negative"),
        ("deposited", [1], None, "invalid_data", "must be a mapping"),
        ("deposited", {"amount": float("nan")}, None, "invalid_data", "NaN"),
        ("deposited", {"amount": object()}, None, "invalid_data", "JSON cannot hold"),
        ("closed", {"why": "x"}, None, "invalid_data", "takes no data"),
        ("withdrawn", {"amount": 1}, None, "wrong_state", "needs USED. Possible now: deposited"),
        ("withdrawn", {"amount": 1}, "ai", "not_permitted", "only user"),
        ("deposited", {"amount": 1}, "usr", "not_permitted", "Did you mean user?"),
        ("audited", None, None, "not_permitted", "receipt, timer or cascade"),
    ],
)
def test_a_rejection_is_explained_stored_and_changes_nothing(
    account, event, data, actor, code, expected_reason
):
    verdict = account.send(event, data, actor=actor)
    assert (bool(verdict), verdict.code) == (False, code)
    assert expected_reason in verdict.reason
    assert account.history()[-1] == verdict.entry
    assert verdict.entry.kind == "transition_rejected"
    assert (str(account.state), account.data) == ("NEW, NORMAL", Account())
    with pytest.raises(Rejected, match=code):
        verdict.raise_if_rejected()


def test_a_failed_guards_docstring_is_the_rejection_reason(account):
    account.send("deposited", {"amount": 5})
    verdict = account.send("withdrawn", {"amount": 6})
    assert (verdict.code, verdict.entry.data) == ("guard_failed", {"amount": 6})
    assert "An account is never overdrawn." in verdict.reason


def test_an_entry_records_states_changes_rules_and_time(account, clock):
    account.send("deposited", Amount(amount=5), actor="user")
    entry = account.history()[-1]
    assert (entry.before, entry.after) == (("OPEN", "NEW", "NORMAL"), ("OPEN", "USED", "NORMAL"))
    assert (entry.changes, entry.rules) == ({"balance": 5}, ("OPEN: deposited -> USED",))
    assert (entry.source, entry.at, entry.chart_version) == ("user", clock.now, 1)


def test_a_final_state_freezes_every_region_but_keeps_its_own_rules(account):
    account.send("closed")
    assert account.send("flagged").code == "final_state"
    assert (account.allowed(), bool(account.send("enquired"))) == (["enquired"], True)
    assert str(account.state) == "CLOSED, NORMAL"


def test_an_exception_is_recorded_and_raised_without_consuming_the_event_id(account, store):
    with pytest.raises(ZeroDivisionError):
        account.send("deposited", {"amount": 13}, event_id="e")
    assert (account.history()[-1].code, store.effects(), "NEW" in account.state) == (
        "error",
        [],
        True,
    )
    assert account.send("deposited", {"amount": 1}, event_id="e")


def test_data_is_read_only_and_always_valid(account):
    with pytest.raises(TypeError, match="read-only"):
        account.data.notes.append("x")
    with pytest.raises(TypeError, match="read-only"):
        account.send("mutated")
    with pytest.raises(ValueError, match="balance"):
        account.send("mistyped")
    assert account.data == Account()


def test_a_payload_changed_after_sending_does_not_change_the_trail(account):
    payload = {"tags": ["a"]}
    account.send("flagged", payload)
    payload["tags"].append("b")
    assert account.history()[-1].data == {"tags": ["a"]}


def test_a_repeated_id_gets_the_first_verdict_and_other_content_is_rejected(account, store):
    rejected = account.send("withdrawn", {"amount": 1}, event_id="w")
    account.send("deposited", {"amount": 5}, event_id="d")
    repeated = account.send("withdrawn", {"amount": 1}, event_id="w")
    assert (repeated.duplicate, repeated.entry) == (True, rejected.entry)
    assert account.send("deposited", {"amount": 6}, event_id="d").code == "event_id_reused"
    assert account.send("deposited", {"amount": 5}, event_id="d").duplicate
    assert not store.create(ACCOUNT, "b").send("deposited", {"amount": 5}, event_id="d").duplicate
    assert account.data.balance == 5


def test_explain_and_allowed_store_nothing(account):
    account.send("deposited", {"amount": 5})
    assert account.explain("withdrawn", {"amount": 9}).code == "guard_failed"
    assert account.explain("flagged").entry.after[-1] == "FLAGGED"
    assert account.allowed() == ["deposited", "withdrawn", "mutated", "mistyped", "flagged"]
    assert len(account.history()) == 2


def test_send_many_gives_each_event_its_own_verdict(account, store):
    deposit = Event("account/b", "deposited", {"amount": 2}, event_id="d")
    events = [
        deposit,
        Event("account/b", "created"),
        Event("account/b", "deposited", {"amount": 13}),
    ]
    repeated = Event("account/b", "deposited", {"amount": 3}, event_id="e")
    verdicts = store.send_many([*events, repeated, repeated])
    assert [verdict.code for verdict in verdicts] == [
        "invalid_data",
        "applied",
        "error",
        "applied",
        "applied",
    ]
    assert (verdicts[-1].duplicate, store.get("account/b").data.balance) == (True, 3)


def test_a_rejected_creation_stores_only_its_rejection(store):
    with pytest.raises(Rejected, match="balance"):
        store.create(ACCOUNT, "a", {"balance": "x"})
    with pytest.raises(NotFound):
        store.get(ACCOUNT, "a")
    assert store.find(ACCOUNT) == []
    assert [entry.code for entry in store.create(ACCOUNT, "a").history()] == [
        "invalid_data",
        "applied",
    ]
    with pytest.raises(Rejected, match="exists already"):
        store.create(ACCOUNT, "a")


@pytest.mark.parametrize("id", ["", "a\nb", "x" * 201, 7, "ghp_" + "a" * 36])
def test_an_invalid_id_raises_bad_input(store, id):
    with pytest.raises(BadInput):
        store.open(ACCOUNT, id)


def test_all_definition_errors_are_reported_together_with_suggestions():
    class MutableData(BaseModel):
        n: int = 0

    with pytest.raises(DefinitionError) as error:
        Chart(
            "broken",
            [
                "OPEN",
                "OPEN",
                State("DONE", final=True),
                State("W", timers=[Timer("lat", timedelta())]),
            ],
            [Rule("W", "late", "DOEN"), Rule("DONE", "again", "W", guard="is_ok")],
            data=MutableData,
            events=[EventType("again", senders=["usr"])],
        )
    expected = [
        "Did you mean DONE?", "two states have this name", "above zero", "Did you mean late?",
        "can only stay put", "not a function", "Did you mean user?", "frozen",
    ]  # fmt: skip
    assert [text for text in expected if text not in str(error.value)] == []


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"rules": [("A", "go")]}, "something like Rule("),
        ({"events": ["go"]}, "something like EventType("),
        ({"effects": ["mail"]}, "something like EffectType("),
        ({"invariants": [lambda data: True]}, "must take (data, event)"),
        ({"indexes": {"n": lambda data: "x"}}, "must take (data, state)"),
        ({"upgrade": lambda old: old}, "raise its `version`"),
    ],
)
def test_a_declaration_of_the_wrong_type_is_reported(options, expected_message):
    with pytest.raises(DefinitionError) as error:
        Chart("c", ["A"], **{"rules": [Rule("A", "go")], **options})

    assert expected_message in str(error.value)


def test_a_single_item_is_accepted_in_place_of_a_list(store):
    def set_count(data, event):
        return Update(n=7)

    state = State("A", on_entry=set_count, timers=Timer("go", timedelta(days=1)))
    go = EventType("go", dict, senders="user", examples={"n": 1})
    chart = Chart("c", [state], Rule("A", "go"), events=go, indexes={"n": lambda d, _: d["n"]})

    obj = store.open(chart, "1")

    assert (obj.send("go").entry.actor, store.find(chart, n="7")) == ("user", [obj])
