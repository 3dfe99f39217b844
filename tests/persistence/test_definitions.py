"""A process with an older or a lesser definition changes nothing."""

from datetime import timedelta

import pytest

from phaseline.machines import (
    BadInput,
    Chart,
    Data,
    EffectType,
    Emit,
    Erase,
    Old,
    Outdated,
    Receipt,
    Rule,
    State,
    Timer,
)
from phaseline.persistence import Store


def build_ticket(*timers, **options):
    states = [State("OPEN", timers=timers), State("CLOSED", final=True)]
    rules = [
        Rule("OPEN", "noted"),
        Rule("OPEN", "reminded"),
        Rule("OPEN", "mailed", actions=Emit("mail")),
        Rule("OPEN", ["lapsed", "sent"], "CLOSED"),
    ]
    return Chart(
        "ticket", states, rules, effects=[EffectType("mail", on_success="sent")], **options
    )


LAPSE = Timer("lapsed", timedelta(days=1))


@pytest.mark.parametrize("old_wrote_first", [False, True])
def test_an_old_process_does_not_touch_what_a_new_one_has_stored(open_store, old_wrote_first):
    old, new = open_store(build_ticket()), open_store(build_ticket(LAPSE))
    if old_wrote_first:
        old.create("ticket", "t")
    new.open("ticket", "t").send("noted")
    expected = new.log(), new.next_due()

    for store in (old, open_store(build_ticket())) if old_wrote_first else (old,):
        with pytest.raises(Outdated, match="newer definition"):
            store.build_handle("ticket/t").send("noted")

    assert (new.log(), new.next_due()) == expected and expected[1]


def test_a_rollback_is_forced_once(open_store):
    open_store(build_ticket()).create("ticket", "t")
    open_store(build_ticket(LAPSE)).upgrade()
    rolled_back = open_store(build_ticket())
    assert "upgrade --force" in rolled_back.upgrade().failed["ticket/t"]

    assert rolled_back.upgrade(force=True).objects == 1

    assert open_store(build_ticket()).get("ticket/t").send("noted") and not rolled_back.next_due()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"form": "order"}, "the policy 'strict'.*--chart"),
        ({"form": "other", "policy": "strict"}, "the form 'order'"),
    ],
)
def test_a_process_without_the_applications_option_is_told_which(open_store, options, expected):
    application = open_store(build_ticket(options={"form": "order", "policy": "strict"}))
    application.create("ticket", "t").send("mailed")
    worker = open_store(build_ticket(options=options), handlers={"mail": pytest.fail})
    entries = application.log()

    assert list(worker.drain().skipped) == ["ticket/t#mail.1"]
    with pytest.raises(Outdated, match=expected):
        worker.create("ticket", "new")
    assert application.log() == entries


def test_a_built_in_chart_does_not_replace_the_applications_own(open_store):
    open_store(Chart("task", ["CREATED"], [Rule("CREATED", "started")])).create("task", "t")

    with pytest.raises(Outdated, match=r"its own chart.*--chart"):
        open_store().build_handle("task/t").send("started")


def test_a_receipt_of_an_old_process_is_kept_for_a_new_one(open_store):
    def mail(effect):
        new.upgrade()
        return Receipt.success()

    old = open_store(build_ticket(), handlers={"mail": mail})
    new = open_store(build_ticket(LAPSE), handlers={"mail": pytest.fail})
    old.create("ticket", "t").send("mailed", deliver=True)

    new.drain()

    assert new.get("ticket/t").state == "CLOSED" and new.verify()


def test_an_upgrade_does_not_repeat_a_timer_that_has_fired(open_store, advance_clock):
    reminder = Timer("reminded", timedelta(hours=1))
    store = open_store(build_ticket(reminder))
    store.create("ticket", "t")
    advance_clock(hours=1)
    assert store.drain().timers == 1

    upgraded = open_store(build_ticket(reminder, LAPSE))
    upgraded.upgrade()

    assert [timer.event for timer in upgraded.get("ticket/t").snapshot.timers] == ["lapsed"]


def test_names_and_docstrings_are_not_part_of_a_definition(open_store):
    class Before(Data):
        """One text."""

        count: int = 0

    class After(Data):
        """Another text."""

        count: int = 0

    def is_open(data, event):
        return True

    def is_still_open(data, event):
        return True

    def build_chart(model, guard):
        return Chart(
            "c", ["A"], [Rule("A", "e", guard=guard)], data=model, settings={"hook": guard}
        )

    open_store(build_chart(Before, is_open)).create("c", "1").send("e")
    store = open_store(build_chart(After, is_still_open))
    store.get("c/1").send("e")

    report = store.verify()
    assert report and not report.unchecked and "upgraded" not in [e.kind for e in store.log()]


def test_two_charts_of_one_name_are_refused():
    chart = build_ticket()
    assert Store(charts=[chart, chart]).create("ticket", "t")
    with pytest.raises(BadInput, match="two different charts called ticket"):
        Store(charts=[chart, build_ticket(LAPSE)])


def test_an_object_that_fits_no_upgrade_affects_only_itself_and_can_be_erased(open_store):
    def upgrade(old):
        return Old(
            old.version, old.states, {"size": int(old.data["size"]), "note": old.data["note"]}
        )

    def erase_note(data, event):
        return Erase(f"note/{data['note']}")

    def has_tickets(data, event):
        return bool(event.find("ticket", "OPEN"))

    note = Chart("note", ["A"], [Rule("A", "checked", guard=has_tickets)])
    before = open_store(build_ticket(on_erase=[erase_note]), note)
    for id, size in {"good": "1", "bad": "private"}.items():
        before.create("note", id, {"text": size})
        before.create("ticket", id, {"size": size, "note": id})
    store = open_store(build_ticket(on_erase=[erase_note], version=2, upgrade=upgrade), note)

    assert store.counts("ticket")["OPEN"] == len(store.find("ticket", "OPEN")) == 2
    assert store.get("note/good").send("checked")
    assert store.erase("ticket/bad") == ["ticket/bad", "note/bad"]
    assert "private" not in repr(store.log()) and store.get("ticket/bad").data == {}
    assert store.upgrade().failed == {} and store.verify()
