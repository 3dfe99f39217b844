"""Turns that arrive before a reply is delivered, and effects that fail or stay UNKNOWN."""

import pytest
from support.conversation import COMPLETE

from phaseline.machines import Receipt

DENIAL = {"permissions": {"PHONE_CALL": "DENIED"}}


def test_only_a_delivered_question_consumes_budget(driver):
    driver.queue_turn(intent=True)
    driver.queue_turn(fields={"organization": "Acme"})
    driver.queue_turn(text="Hello?")
    driver.give_fields(contact="Li")

    assert (driver.get_state()[1], driver.new_kinds) == ("AI_ACTIVE", ["question"])
    assert driver.situation.focus.get_budget("category") == 2


def test_a_delivered_question_consumes_budget_though_a_later_reply_is_queued(driver):
    driver.send_turn(intent=True)
    driver.chat.send("ai_spoke", {"text": "By the way"})
    driver.send_turn(text="Hello?")
    assert driver.situation.focus.get_budget("category") == 1


def test_resume_consumes_no_budget_and_repeats_the_question(driver):
    driver.send_turn(intent=True)
    driver.send_turn(text="Nice weather")
    driver.send_turn(resume=True)
    assert (driver.get_state()[1], driver.asked_field) == ("AI_ACTIVE", "category")


def test_an_exhausted_budget_gets_one_statement_of_what_is_needed(driver):
    driver.start_request(without=["contact", "phone"])
    for _ in range(4):
        driver.send_turn(text="Hm")

    assert [reply["kind"] for reply in driver.replies] == ["question", "question", "still_needed"]
    text = driver.replies[-1]["text"]
    assert "contact; phone number or email" in text and "?" not in text


@pytest.mark.parametrize(
    ("first_turn", "second_turn", "expected_kinds"),
    [
        ({"fields": {"phone": "12"}}, {"fields": {"phone": "13800138000"}}, ["summary"]),
        ({"fields": {"phone": "12"}}, {"text": "Hm"}, ["invalid_value", "question"]),
        ({"defer": "all"}, {"resume": True}, ["question"]),
        ({"refused": ["phone", "email"]}, {"fields": {"phone": "13800138000"}}, ["summary"]),
        (DENIAL, {"permissions": {"PHONE_CALL": "GRANTED"}}, ["permissions", "question"]),
    ],
)
def test_a_reply_that_a_later_turn_made_untrue_is_dropped(
    driver, first_turn, second_turn, expected_kinds
):
    driver.start_request(without=["phone"])
    driver.queue_turn(**first_turn)
    driver.send_turn(**second_turn)
    assert driver.new_kinds == expected_kinds


def test_an_unknown_operation_is_reported_once_after_five_minutes(driver):
    driver.outcomes["service_request"] = "unknown"
    driver.start_request()
    driver.advance_clock(seconds=299)
    assert (driver.replies, driver.reasons) == ([], [])

    driver.advance_clock(days=30)

    assert (driver.new_kinds, driver.reasons) == (["request_delayed"], ["request_unknown"])
    assert driver.operations == ["create"]


@pytest.mark.parametrize("is_in_flight", [False, True])
@pytest.mark.parametrize(
    ("turn", "reason"), [(DENIAL, "denial_blocked"), ({"cancel": True}, "cancel_blocked")]
)
def test_a_denial_or_cancel_behind_an_unknown_operation_is_reported_at_once(
    driver, turn, reason, is_in_flight
):
    def time_out(effect):
        if is_in_flight:
            driver.queue_turn(**turn)
        return "unknown"

    driver.outcomes["service_request"] = time_out
    driver.start_request()
    if not is_in_flight:
        driver.send_turn(**turn)
    assert (driver.reasons, driver.operations) == ([reason], ["create"])


@pytest.mark.parametrize("outcome", ["unknown", Receipt.failure("blocked", final=True)])
def test_an_undelivered_question_is_reported_and_consumes_no_budget(driver, outcome):
    driver.outcomes["reply"] = outcome
    driver.send_turn(intent=True)
    assert driver.reasons == ["reply_undelivered"]

    driver.outcomes.clear()
    driver.send_turn(text="Hello?")
    assert (driver.asked_field, driver.situation.focus.get_budget("category")) == ("category", 2)


@pytest.mark.parametrize(
    "outcome", ["unknown", Receipt.failure("blocked", final=True), Receipt.dropped("overtaken")]
)
@pytest.mark.parametrize("change", [{}, {"contact": "Ms Wang"}])
def test_the_next_turn_sends_the_summary_that_is_owed(driver, outcome, change):
    driver.outcomes["reply"] = outcome
    driver.start_request()
    driver.outcomes.clear()

    driver.give_fields(**change)

    assert [(r["kind"], r["fields"]) for r in driver.replies] == [("summary", COMPLETE | change)]
    assert "submitted" in driver.replies[0]["text"]


def test_an_unknown_summary_that_proves_delivered_is_not_sent_again(driver):
    driver.outcomes["reply"] = "unknown"
    driver.start_request()
    driver.outcomes.clear()
    driver.store.resolve("conversation/c#reply.1", Receipt.success())

    driver.send_turn(text="Thanks")

    assert len(driver.store.effects(name="reply")) == 1


def test_a_final_failure_is_a_rejection_whose_reason_goes_to_the_agent(driver):
    driver.outcomes["service_request"] = Receipt.failure("no such order", final=True)
    driver.start_request()

    assert (driver.get_state()[0], driver.new_kinds) == ("COLLECTING", ["request_rejected"])
    assert "declined" in driver.new_texts[0] and "no such order" not in driver.new_texts[0]
    assert (driver.reasons, driver.notifications[0]["detail"]) == (
        ["request_rejected"],
        "no such order",
    )

    driver.outcomes.clear()
    driver.send_turn(text="Oh")
    assert driver.operations == []
    driver.send_turn(resume=True)
    assert driver.operations == ["create"]


@pytest.mark.parametrize("name", ["need", "region"])
def test_a_rejected_field_is_asked_for_again_with_the_message(driver, name):
    errors = {"fields": {name: "We do not serve that.", "undeclared": "Ignored."}}
    driver.outcomes["service_request"] = Receipt.failure("invalid", final=True, data=errors)
    driver.start_request(region="Mars")

    assert (driver.get_status(name), driver.asked_field) == ("STALE", name)
    assert driver.new_texts[-1].startswith("We do not serve that. ")

    driver.outcomes.clear()
    driver.give_fields(**{name: "other"})
    assert (driver.new_kinds, driver.last_call["fields"][name]) == (["summary"], "other")


def test_a_rejected_correction_blocks_no_later_one(driver):
    driver.start_request(email="a@example.com")
    errors = {"fields": {"email": "That address bounces."}}
    driver.outcomes["service_request"] = Receipt.failure("invalid", final=True, data=errors)
    driver.give_fields(email="b@example.com")
    driver.outcomes.clear()

    driver.give_fields(contact="Ms Wang")

    assert driver.last_call["fields"] == COMPLETE | {"contact": "Ms Wang", "email": "a@example.com"}
    assert (driver.new_kinds, driver.asked_field) == (["question", "correction"], "email")


def test_a_rejection_of_values_that_were_corrected_meanwhile_blocks_nothing(driver):
    def reject_after_correction(effect):
        driver.outcomes.clear()
        driver.queue_turn(fields={"need": "three"})
        return Receipt.failure("invalid", final=True, data={"fields": {"need": "Too few."}})

    driver.outcomes["service_request"] = reject_after_correction
    driver.start_request()
    assert (driver.new_kinds, driver.last_call["fields"]["need"]) == (["summary"], "three")


def test_an_operation_that_its_handler_drops_is_reported_and_not_repeated(driver):
    driver.outcomes["service_request"] = Receipt.dropped("not today")
    driver.start_request()
    assert (len(driver.service_calls), driver.reasons) == (1, ["request_failed"])


@pytest.mark.parametrize(
    ("turn", "expected_reasons"),
    [
        ({"wants_human": True}, ["wants_human"]),
        ({"text": "One more thing"}, ["user_spoke"]),
        ({"cancel": True}, ["user_spoke"]),
        (DENIAL, []),
    ],
)
def test_a_turn_after_the_end_reaches_an_agent(driver, turn, expected_reasons):
    driver.send_event("conversation_ended")
    driver.send_turn(**turn)
    assert driver.reasons == expected_reasons


def test_an_alternative_with_no_denied_channel_is_asked_for_first(driver):
    driver.start_request(without=["phone"])
    driver.send_turn(**DENIAL)
    assert driver.asked_field == "email"
    driver.send_turn(refused=["email"])
    assert driver.asked_field == "phone"


@pytest.mark.parametrize("turn", [{"permissions": {"ALL": "DENIED"}}, {"wants_human": True}])
def test_a_denial_of_all_contact_or_a_call_for_a_person_gets_no_question(driver, turn):
    driver.send_turn(intent=True)
    driver.send_turn(**turn)
    assert driver.new_replies and driver.asked_field is None
    driver.send_turn(text="Anyway")
    assert driver.asked_field == "category"


def test_a_regenerated_summary_says_that_the_request_was_updated(driver):
    driver.start_request()
    driver.give_fields(need="three")
    assert driver.new_kinds == ["summary"]
    assert driver.new_texts[0].startswith("Your request has been updated.")


def test_a_change_of_case_is_sent_on_as_a_correction(driver):
    driver.start_request(need="5 mW")
    driver.give_fields(need="5 MW")
    assert (driver.new_kinds, driver.last_call["fields"]["need"]) == (["correction"], "5 MW")
