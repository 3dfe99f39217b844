"""Replies state what has happened, in terms that a customer understands."""

from pathlib import Path

import pytest
from support.conversation import Driver

from phaseline.machines import Receipt
from phaseline.machines.conversation import Assistant, conversation_chart

EXAMPLE = Path(__file__).parents[3] / "docs" / "examples" / "after_sales.yaml"
QUOTE = {"product": "pump", "phone": "13800138000"}
REJECTION = Receipt.failure("blocked", final=True)


def open_successor(driver):
    driver.send_event("conversation_ended")
    driver.chat = driver.store.open_conversation("c")


@pytest.mark.parametrize("turn", [{}, {"form": "quote"}])
def test_a_cancel_of_an_earlier_conversations_request_goes_to_an_agent(shop, turn):
    shop.send_turn(form="quote", fields=QUOTE)
    open_successor(shop)
    open_successor(shop)

    shop.send_turn(cancel=True, **turn)

    assert (shop.new_kinds, shop.reasons) == (["cancel_forwarded"], ["cancel_forwarded"])
    assert (shop.notifications[0]["requests"], shop.operations) == (["c.1"], ["create"])


def test_a_successor_cancels_its_own_requirement_first(shop):
    shop.send_turn(form="quote", fields=QUOTE)
    open_successor(shop)
    shop.send_turn(form="repair")
    shop.send_turn(cancel=True)
    assert (shop.new_kinds, shop.reasons) == (["cancelled"], [])


@pytest.mark.parametrize("receipt", [REJECTION, "failure"])
@pytest.mark.parametrize("is_under_human", [False, True])
def test_the_user_is_told_that_a_withdrawal_failed(shop, receipt, is_under_human):
    shop.send_turn(form="quote", fields=QUOTE)
    shop.outcomes["service_request"] = receipt
    if is_under_human:
        shop.send_event("handoff_completed")
    shop.send_turn(cancel=True)
    shop.advance_clock(hours=1)
    if is_under_human:
        shop.send_event("handed_back")
    assert (shop.replies[-1]["kind"], shop.count_replies("cancel_failed")) == ("cancel_failed", 1)


def test_a_rejected_amendment_says_that_the_earlier_request_stands(shop):
    shop.outcomes["service_request"] = REJECTION
    shop.send_turn(form="quote", fields=QUOTE)
    assert shop.new_texts == ["Sorry, our service declined that."]
    del shop.outcomes["service_request"]
    shop.send_turn(resume=True)

    shop.outcomes["service_request"] = REJECTION
    shop.give_fields(product="valve")
    assert shop.new_texts == ["Sorry, our service declined that. Your earlier request stands."]


@pytest.mark.parametrize("is_paused", [False, True])
def test_naming_a_lookup_repeats_a_recent_result_and_looks_up_an_old_one(shop, is_paused):
    shop.outcomes["lookup"] = Receipt.success({"status": "pending"})
    shop.send_turn(form="order_status", fields={"order": "7"})
    shop.outcomes["lookup"] = Receipt.success({"status": "cancelled"})
    shop.send_turn(form="order_status")
    assert shop.new_texts == ["Order 7 is pending."]
    if is_paused:
        shop.send_turn(defer="all")

    shop.advance_clock(hours=3)
    shop.send_turn(form="order_status")
    assert (shop.new_texts, len(shop.calls["lookup"])) == (["Order 7 is cancelled."], 2)


@pytest.mark.parametrize("is_submitted", [False, True])
def test_a_value_for_a_lookup_changes_no_other_requirement(open_store, clock, is_submitted):
    driver = Driver(open_store, clock, conversation_chart(Assistant.load(EXAMPLE)))
    driver.send_turn(form="refund", fields={"order": "111111", "amount": 5, "reason": "late"})
    driver.send_turn(confirmed=True)
    if is_submitted:
        driver.send_event("approved")
    driver.send_turn(form="order_status")

    driver.give_fields(order="222222")

    assert [driver.get_value("order", number) for number in (1, 2)] == ["111111", "222222"]
    assert driver.new_kinds == ["result"]


def test_a_reply_does_not_show_a_pattern(create_driver):
    driver = create_driver({"serial": {"change": "key", "pattern": "[A-Z]{2}"}})
    driver.send_turn(intent=True, fields={"serial": "1"})
    assert driver.new_texts[0].endswith("not taken it. It is not in the expected format.")


def test_one_of_several_requirements_is_identified_by_a_value(shop):
    shop.send_turn(form="quote", fields=QUOTE)
    shop.send_turn(form="quote", new_requirement=True)
    assert shop.new_texts == ["(Your latest request) Could you tell me the product?"]
    shop.give_fields(product="valve")
    assert shop.new_texts[0].startswith("(Product: valve) Your request has been submitted.")
