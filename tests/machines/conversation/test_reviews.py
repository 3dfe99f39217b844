"""What is submitted is what was confirmed and approved, and is still valid."""

import pytest

KEY = {"change": "key"}
PHONE = "13800138000"
REPAIR = {"fault": "leak", "phone": PHONE}


def test_a_return_to_the_summarized_values_is_confirmed_and_approved_before_it_amends(shop):
    shop.send_turn(form="refund", fields={"amount": 20})
    shop.send_turn(confirmed=True)
    shop.send_event("approved")
    shop.give_fields(amount=10)
    shop.send_turn(confirmed=True)
    shop.outcomes["service_request"] = "unknown"
    shop.send_event("approved")
    shop.give_fields(amount=20)
    del shop.outcomes["service_request"]

    shop.resolve_request("success")
    assert (shop.new_kinds, shop.last_call["fields"]) == (["confirmation"], {"amount": 10})
    shop.send_turn(confirmed=True)
    assert (shop.new_kinds, shop.last_call["fields"]) == (["awaiting_approval"], {"amount": 10})
    shop.send_event("approved")
    assert (shop.new_kinds, shop.last_call["fields"]) == (["unchanged"], {"amount": 20})
    assert shop.get_state()[0] == "SUMMARIZED"


@pytest.mark.parametrize(
    "correction",
    [{"fields": {"units": 21}}, {"fields": {"unist": 2}}, {"fields": "two"}, {"retracted": [[1]]}],
)
def test_a_rejected_correction_voids_the_confirmation_in_its_turn(shop, correction):
    shop.send_turn(form="repair", fields=REPAIR)

    shop.send_turn(confirmed=True, **correction)
    assert (shop.operations, shop.new_kinds[-1]) == ([], "confirmation")

    shop.send_turn(confirmed=True)
    assert shop.operations == ["create"]


def test_a_value_that_has_passed_its_relative_limit_is_asked_for_again(shop):
    shop.send_turn(form="repair", fields=REPAIR | {"day": "today"})
    shop.advance_clock(days=5)

    shop.send_turn(confirmed=True)
    assert (shop.operations, shop.get_status("day")) == ([], "STALE")
    assert shop.new_texts == [
        "The day, 2027-01-01, is no longer possible. Could you tell me the day?"
    ]

    shop.give_fields(day="tomorrow")
    shop.send_turn(confirmed=True)
    assert shop.last_call["fields"]["day"] == "2027-01-07"


@pytest.mark.parametrize("event", ["approved", "handed_back"])
def test_a_value_that_expires_while_it_waits_for_an_agent_is_not_submitted(create_driver, event):
    settings = {"approval": "human"} if event == "approved" else {}
    driver = create_driver(
        {"day": KEY | {"type": "date", "min": "today"}}, timezone="UTC", **settings
    )
    if event == "handed_back":
        driver.send_event("handoff_completed")
    driver.send_turn(intent=True, fields={"day": "tomorrow"})
    driver.advance_clock(days=5)

    driver.send_event(event)
    assert (driver.operations, driver.asked_field) == ([], "day")


def test_a_value_that_the_service_holds_does_not_expire(shop):
    shop.send_turn(form="repair", fields=REPAIR | {"day": "today"})
    shop.send_turn(confirmed=True)
    shop.advance_clock(days=5)
    shop.give_fields(phone="13900139000")
    assert (shop.new_kinds, shop.get_status("day")) == (["correction"], "VALID")


@pytest.fixture
def insurance(create_driver):
    fields = {
        "insured": KEY | {"type": "boolean"},
        "insurer": KEY | {"required_if": {"insured": True}},
        "policy": KEY | {"required_if": {"insurer": "Acme"}},
    }
    driver = create_driver(fields, ["insured"], confirm=True)
    driver.send_turn(intent=True, fields={"insured": True, "insurer": "Acme", "policy": "P1"})
    return driver


def test_a_value_whose_condition_turns_false_is_omitted_and_the_user_is_told(insurance):
    insurance.give_fields(insured=False)
    assert insurance.new_texts[0] == "I am leaving out what no longer applies: insurer; policy."
    insurance.send_turn(confirmed=True)
    assert insurance.last_call["fields"] == {"insured": False}

    insurance.give_fields(insured=True)
    assert insurance.asked_field == "insurer"


def test_a_value_volunteered_while_its_condition_is_false_is_submitted(insurance):
    insurance.give_fields(insured=False, policy="P1")
    insurance.give_fields(insurer="Other")
    insurance.send_turn(confirmed=True)
    assert insurance.last_call["fields"] == {"insured": False, "insurer": "Other", "policy": "P1"}


@pytest.mark.parametrize("is_approved", [False, True])
def test_an_agent_is_told_of_an_approval_that_the_end_leaves_unsubmitted(shop, is_approved):
    shop.send_turn(form="refund", fields={"amount": 20})
    shop.send_turn(confirmed=True)
    if is_approved:
        shop.send_event("handoff_completed")
        shop.send_event("approved")

    shop.send_event("conversation_ended")

    notification = shop.notifications[-1]
    assert (shop.operations, shop.reasons) == ([], ["approval_requested", "approval_abandoned"])
    assert (notification["fields"], notification["approved"]) == ({"amount": 20}, is_approved)
