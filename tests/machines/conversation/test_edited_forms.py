"""Stored conversations under a form that has been edited since."""

from random import Random

import pytest
from support.conversation import Driver

from phaseline.machines import Outdated, Receipt
from phaseline.machines.conversation import Form, conversation_chart
from phaseline.persistence import Handler, ManualClock, Store
from phaseline.persistence.memory import Memory

KEY, MINOR = {"change": "key"}, {"change": "minor"}
BEFORE, AFTER = {"a": KEY, "b": MINOR}, {"a": KEY, "z": MINOR}
RENAMED = {"version": 2, "renamed": {"b": "z"}}
BOTH = {"intent": True, "fields": {"a": "1", "b": "2"}}


def test_a_stored_conversation_opens_under_a_form_with_a_new_field(create_driver):
    create_driver({"a": KEY, "b": KEY}).send_turn(intent=True, fields={"a": "1"})
    driver = create_driver({"a": KEY, "b": KEY, "c": KEY})
    driver.give_fields(b="2")
    assert (driver.asked_field, driver.get_value("a")) == ("c", "1")


def test_a_renamed_field_needs_an_upgrade_and_loses_nothing(create_driver, open_store, clock):
    create_driver({"a": KEY, "b": KEY}).send_turn(intent=True, fields={"a": "1"})
    with pytest.raises(Outdated, match="no field 'a'"):
        create_driver({"z": KEY, "b": KEY}).give_fields(b="2")

    driver = create_driver({"z": KEY, "b": KEY}, version=2, renamed={"a": "z"})
    driver.give_fields(b="2")
    assert driver.last_call["fields"] == {"z": "1", "b": "2"}


def test_renaming_or_dropping_a_field_is_no_change_to_a_summary(create_driver):
    minor = {"change": "minor"}
    create_driver({"a": KEY, "b": minor, "c": minor}).send_turn(
        intent=True, fields=dict.fromkeys("abc", "1")
    )
    driver = create_driver({"a": KEY, "z": minor}, version=2, renamed={"b": "z", "c": None})

    driver.send_turn(text="thanks")
    assert (driver.service_calls, driver.replies) == ([], [])
    driver.give_fields(z="2")
    assert (driver.new_kinds, driver.last_call["fields"]) == (["correction"], {"a": "1", "z": "2"})


def test_a_request_with_an_unknown_outcome_is_settled_after_a_rename(create_driver):
    old = create_driver(BEFORE)
    old.outcomes["service_request"] = "unknown"
    old.send_turn(**BOTH)
    driver = create_driver(AFTER, **RENAMED)

    driver.resolve_request("success")

    assert (driver.new_kinds, driver.new_replies[0]["fields"]) == (
        ["summary"],
        {"a": "1", "z": "2"},
    )
    assert driver.service_calls == [] and driver.store.verify().differences == []


def test_an_idempotent_handler_gets_it_again_as_it_was_sent(open_store, advance_clock):
    sent = []

    def open_renamed_store(fields, outcome, **more):
        form = Form.parse({"name": "f", "fields": fields, "required": [*fields], **more})
        service = Handler(lambda e: sent.append(e.data) or Receipt(outcome), idempotent=True)
        return open_store(conversation_chart(form), handlers={"service_request": service})

    open_renamed_store(BEFORE, "unknown").open("conversation", "c").send(
        "user_spoke", BOTH, deliver=True
    )
    advance_clock(hours=1)
    renamed = open_renamed_store(AFTER, "success", **RENAMED)
    renamed.drain()

    assert [data["fields"] for data in sent] == [BOTH["fields"]] * 2
    assert "SUMMARIZED" in renamed.get("requirement/c.1").state


def test_a_request_that_has_not_gone_out_takes_the_new_names(create_driver):
    create_driver(BEFORE).chat.send("user_spoke", BOTH)
    driver = create_driver(AFTER, **RENAMED)
    driver.drain_store()
    assert (driver.operations, driver.last_call["fields"]) == (["create"], {"a": "1", "z": "2"})


def test_a_correction_that_was_withheld_is_told_by_the_new_name(create_driver, open_store):
    old = create_driver(BEFORE)
    old.send_turn(**BOTH)
    old.chat.send("user_spoke", {"fields": {"b": "3"}})
    open_store(*old.charts, handlers={"service_request": lambda _: Receipt.success()}).drain()
    driver = create_driver(AFTER, **RENAMED)

    driver.send_event("handoff_completed")
    driver.send_event("handed_back")

    assert (driver.new_kinds, driver.new_replies[0]["fields"]) == (["correction"], {"z": "3"})


def test_a_dead_end_is_not_told_again(create_driver):
    old = create_driver(BEFORE)
    old.send_turn(intent=True, fields={"a": "1"}, refused=["b"])
    driver = create_driver(AFTER, **RENAMED)
    driver.send_turn(text="hello")
    assert (old.new_kinds, driver.replies, driver.notifications) == (["no_alternative"], [], [])


@pytest.mark.parametrize("given", [{"b": "2"}, {"z": "2"}, {"b": "2", "z": "2"}])
def test_fields_that_are_merged_keep_the_value_that_one_has(create_driver, given):
    create_driver(BEFORE | AFTER, ["a"]).send_turn(intent=True, fields={"a": "1", **given})
    driver = create_driver(AFTER, ["a"], **RENAMED)
    driver.send_turn(text="hello")
    assert (driver.get_value("z"), driver.service_calls, driver.replies) == ("2", [], [])


def test_fields_with_two_values_are_not_merged(create_driver):
    old = create_driver(BEFORE | AFTER)
    old.send_turn(intent=True, fields={"a": "1", "b": "2", "z": "3"})
    with pytest.raises(Outdated, match="give z two different values"):
        create_driver(AFTER, **RENAMED).send_turn(text="hello")
    assert (old.get_value("b"), old.get_value("z")) == ("2", "3") and old.send_turn(text="hello")


def test_a_value_that_the_form_no_longer_takes_is_asked_for_again(create_driver):
    loose = {"a": KEY, "mail": MINOR, "count": MINOR, "last": KEY}
    create_driver(loose).send_turn(intent=True, fields={"a": "x", "mail": "none", "count": "3"})
    strict = {
        "a": KEY | {"type": "choice", "choices": ["y", "z"]},
        "mail": MINOR | {"type": "email"},
        "count": MINOR | {"type": "number"},
    }
    driver = create_driver(loose | strict, ["a", "last"])

    driver.give_fields(last="1")
    assert (driver.service_calls, driver.asked_field, driver.get_status("mail")) == (
        [],
        "a",
        "STALE",
    )
    driver.give_fields(a="y")
    assert driver.last_call["fields"] == {"a": "y", "count": 3, "last": "1"}
    assert driver.store.verify().differences == []


def test_a_summary_stands_though_its_choice_is_no_longer_offered(create_driver):
    create_driver({"a": KEY}).send_turn(intent=True, fields={"a": "x"})
    driver = create_driver({"a": KEY | {"type": "choice", "choices": ["y", "z"]}})
    driver.send_turn(text="hello")
    assert (driver.get_status("a"), driver.service_calls, driver.replies) == ("VALID", [], [])


def build_labelled_chart(names, **more):
    specs = [KEY, MINOR | {"shared": True}, MINOR | {"depends_on": names[0]}]
    fields = {n: s | {"label": label} for n, s, label in zip(names, specs, "ABC", strict=True)}
    form = {"name": "f", "fields": fields, "required": list(names[:2]), **more}
    return conversation_chart(Form.parse(form))


def run_random_conversation(seed, rename_at=None):
    """What the user, the service and the agent were told."""
    random, clock, memory, names = Random(seed), ManualClock(), Memory(), "abc"
    driver = Driver(
        lambda *c, **k: Store(memory, charts=c, clock=clock, **k),
        clock,
        build_labelled_chart(names),
    )
    driver.send_turn(intent=True)
    for n in range(20):
        if n == rename_at:
            names, renamed = "xyz", {"a": "x", "b": "y", "c": "z"}
            driver.charts = [build_labelled_chart(names, version=2, renamed=renamed)]
            driver.restart_store()
        driver.outcomes["service_request"] = random.choice(["success"] * 3 + ["unknown"])
        driver.outcomes["reply"] = random.choice(["success"] * 5 + ["unknown", "failure"])
        name, roll = random.choice(names), random.random()
        turns = [{"fields": {name: random.choice("12")}}] * 8
        turns += [{"refused": [name]}, {"retracted": [name]}, {"permissions": {"SMS": "DENIED"}}]
        turns += [{"resume": True}, {"new_requirement": True}, {"cancel": True}]
        unknown_effects = driver.store.effects(name="service_request", status="unknown")
        if roll < 0.1:
            driver.send_event(random.choice(["handoff_completed", "handed_back"]))
        elif roll < 0.3 and unknown_effects:
            driver.store.resolve(unknown_effects[0].id, Receipt.success())
            driver.advance_clock(minutes=5)
        else:
            driver.send_turn(**random.choice(turns))
    assert driver.store.verify().differences == []
    calls = [
        (call.id, call.data["operation"], [*call.data["fields"].values()])
        for _, call in driver.service_calls
    ]
    return (
        [reply["text"] for reply in driver.replies],
        calls,
        [note["reason"] for note in driver.notifications],
    )


@pytest.mark.parametrize("seed", range(30))
def test_renaming_every_field_at_any_moment_changes_nothing_that_is_told(seed):
    assert run_random_conversation(seed, rename_at=1 + seed % 15) == run_random_conversation(seed)
