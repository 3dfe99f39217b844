"""Reminders, the wait for an agent, the end of a session, and the order of late turns."""

import pytest
from support.conversation import COMPLETE

KEY = {"change": "key"}
EARLY, LATE, LATEST = (f"2027-01-01T10:0{minute}:00Z" for minute in range(3))


@pytest.fixture
def reminding(create_driver):
    driver = create_driver({"a": KEY}, timeouts={"reminder": "5m"})
    driver.send_turn(intent=True)
    return driver


def test_an_open_question_gets_one_reminder(reminding):
    reminding.advance_clock(minutes=4)
    reminding.send_turn(text="Hm")
    reminding.advance_clock(minutes=4)
    assert reminding.count_replies("reminder") == 0
    reminding.advance_clock(hours=5)
    assert [reply["kind"] for reply in reminding.replies[2:]] == ["reminder"]
    assert reminding.new_texts == ["Are you still there? Could you tell me the a?"]


@pytest.mark.parametrize(
    "events",
    [
        [("user_spoke", {"defer": "all"})],
        [("user_spoke", {"fields": {"a": "1"}})],
        [("user_spoke", {"permissions": {"ALL": "DENIED"}}), ("user_spoke", {"resume": True})],
        [("handoff_completed", None)],
    ],
)
def test_no_reminder_follows_an_answer_pause_denial_or_handoff(reminding, events):
    for event, data in events:
        reminding.send_event(event, data)
    reminding.advance_clock(hours=1)
    assert reminding.count_replies("reminder") == 0


def test_agents_are_notified_again_if_none_takes_over(driver):
    driver.send_turn(wants_human=True)
    driver.advance_clock(seconds=599)
    assert driver.reasons == ["wants_human"]
    driver.advance_clock(hours=1)
    assert (driver.reasons[1:], driver.new_kinds) == (["handoff_overdue"], ["handoff_delayed"])


def test_control_never_returns_to_the_ai_by_itself(driver):
    driver.send_turn(wants_human=True)
    driver.send_event("handoff_completed")
    driver.advance_clock(days=30)
    assert "HUMAN_HANDOFF" in driver.chat.state and driver.reasons == ["wants_human"]


@pytest.mark.parametrize(("hours", "operation"), [(23, "amend"), (25, "create")])
@pytest.mark.parametrize("greetings", [0, 1])
def test_intent_in_a_new_session_opens_a_new_requirement(driver, hours, operation, greetings):
    driver.start_request()
    driver.advance_clock(hours=hours)
    for _ in range(greetings):
        driver.send_turn(text="Hello again")

    driver.send_turn(intent=True, fields={"category": "valve", "need": "one"})

    assert driver.operations == ["create", operation]


def test_a_requirement_of_an_earlier_session_is_left_alone_unless_it_is_meant(driver):
    driver.start_request()
    driver.advance_clock(days=30)
    driver.send_turn(intent=True)
    driver.give_fields(organization="Other")
    driver.send_turn(cancel=True)
    assert (driver.operations, driver.chat.data.live) == (["create"], (1,))


@pytest.mark.parametrize("is_handed_back", [False, True])
def test_unsubmitted_values_of_an_earlier_session_are_confirmed(driver, is_handed_back):
    driver.start_request(without=["phone"])
    if is_handed_back:
        driver.send_event("handoff_completed")
        driver.give_fields(phone=COMPLETE["phone"])
    driver.advance_clock(days=2)
    if is_handed_back:
        driver.send_event("handed_back")
    else:
        driver.give_fields(phone=COMPLETE["phone"])

    assert (driver.new_kinds, driver.operations) == (["confirmation"], [])
    driver.send_turn(confirmed=True)
    assert driver.last_call["fields"] == COMPLETE


def test_old_values_that_are_all_stated_again_need_no_confirmation(driver):
    driver.start_request(without=["phone"])
    driver.advance_clock(days=2)
    driver.start_request()
    assert driver.new_kinds == ["summary"]


def test_a_value_or_permission_never_replaces_one_that_was_sent_later(driver):
    driver.send_turn(fields={"need": "two"}, sent_at=EARLY)
    driver.send_turn(fields={"need": "two"}, permissions={"SMS": "DENIED"}, sent_at=LATEST)

    late_values = {"need": "three", "region": "north"}
    driver.send_turn(fields=late_values, permissions={"ALL": "GRANTED"}, sent_at=LATE)

    assert driver.situation.focus.values == {"need": "two", "region": "north"}
    assert driver.chat.data.permissions["SMS"] == "DENIED"


def test_a_yes_that_was_sent_before_the_values_confirms_nothing(shop):
    shop.send_turn(form="refund", fields={"amount": 20}, sent_at=LATE)
    shop.send_turn(confirmed=True, sent_at=EARLY)
    assert shop.situation.confirming
