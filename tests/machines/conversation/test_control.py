import pytest
from support.conversation import COMPLETE, Driver, get_rejection_codes

from phaseline.machines.conversation import (
    DEFAULT_FORM,
    Ask,
    Say,
    Submit,
    conversation_chart,
)


@pytest.fixture
def paused(driver):
    driver.start_request(without=["organization", "contact", "phone"])
    driver.send_turn(text="What flow rate?")
    driver.send_turn(text="And the head?")
    return driver


def test_a_budget_runs_out_with_the_reply_to_its_last_ask(driver):
    driver.send_turn(intent=True)
    driver.send_turn(text="Hello?")
    assert (driver.get_state(), driver.asked_field) == (("COLLECTING", "AI_ACTIVE"), "category")
    driver.restart_store()
    driver.send_turn(text="Hello?")
    assert (driver.get_state(), driver.asked_field) == (("COLLECTING", "PAUSED"), None)
    assert driver.get_status("category") == "UNKNOWN"
    assert {"PAUSED", "BUDGET_EXHAUSTED", "MISSING_FIELD"} == set(driver.situation.gate())


def test_an_answer_to_the_last_ask_does_not_pause_and_budgets_are_per_field(driver):
    driver.send_turn(intent=True)
    driver.send_turn()
    driver.give_fields(category="pump")
    driver.send_turn()
    assert (driver.get_state()[1], driver.asked_field) == ("AI_ACTIVE", "need")


def test_budgets_come_from_the_form(create_driver):
    driver = create_driver({"a": {"change": "key"}}, budgets={"asks": 3, "asks_after_resume": 2})
    for turn in [{"intent": True}, {}, {}, {}, {}, {"resume": True}, {}, {}, {}]:
        driver.send_turn(**turn)
    assert (driver.count_replies("question"), driver.get_state()[1]) == (5, "PAUSED")


def test_a_field_that_turns_stale_gets_a_fresh_budget(driver):
    driver.send_turn(intent=True, fields={"category": "pump"})
    driver.send_turn()
    driver.give_fields(need="two")
    assert driver.situation.focus.get_budget("need") == 1
    driver.give_fields(category="valve")
    assert driver.situation.focus.get_budget("need") == 2


@pytest.mark.parametrize(
    "turn",
    [
        {"text": "Nice weather"},
        {"intent": True},
        {"fields": {"category": " PUMP "}},
        {"fields": {"phone": "12"}},
        {"refused": ["phone"]},
    ],
)
def test_small_talk_a_repeat_or_an_invalid_value_does_not_resume(paused, turn):
    paused.send_turn(**turn)
    assert (paused.get_state()[1], paused.asked_field) == ("PAUSED", None)


@pytest.mark.parametrize(
    "turn", [{"fields": {"email": "a@example.com"}}, {"fields": {"need": "9"}}, {"resume": True}]
)
def test_a_wanted_value_a_key_change_or_a_word_resumes_on_a_small_budget(paused, turn):
    paused.send_turn(**turn)
    assert (paused.get_state(), paused.asked_field) == (("COLLECTING", "AI_ACTIVE"), "organization")
    assert "RESTRICTED" in paused.get_requirement().state
    paused.send_turn()
    assert paused.get_state()[1] == "PAUSED"


def test_a_value_given_with_defer_is_kept_and_no_summary_goes_out_while_paused(driver):
    driver.send_turn(intent=True, fields=COMPLETE, defer="all")
    assert (driver.get_state(), driver.operations) == (("COLLECTING", "PAUSED"), [])
    assert driver.situation.gate() == ["PAUSED"]
    driver.send_turn(resume=True)
    assert driver.count_replies("summary") == 1


def test_receipts_and_corrections_go_through_a_pause(driver):
    driver.outcomes["service_request"] = "unknown"
    driver.start_request()
    driver.send_turn(defer="all")
    driver.outcomes["service_request"] = "success"
    driver.resolve_request("success")
    driver.give_fields(contact="Ms Wang")
    assert driver.get_state() == ("SUMMARIZED", "PAUSED")
    assert (driver.count_replies("summary"), driver.count_replies("correction")) == (1, 1)


def test_asking_for_a_person_notifies_an_agent_and_changes_no_control(driver):
    driver.send_turn(intent=True, wants_human=True)
    assert [note["reason"] for note in driver.notifications] == ["wants_human"]
    assert driver.get_state()[1] == "AI_ACTIVE"


def test_a_handoff_from_a_pause_leaves_the_phase_and_comes_back_restricted(paused):
    paused.send_event("handoff_completed")
    assert paused.get_state() == ("COLLECTING", "HUMAN_HANDOFF")
    assert paused.situation.gate("speak") == ["HUMAN_IN_CONTROL"]
    assert paused.send_event("handed_back", actor="ai").code == "not_permitted"
    paused.send_event("handed_back")
    assert (paused.get_state(), paused.asked_field) == (("COLLECTING", "AI_ACTIVE"), "organization")
    assert "RESTRICTED" in paused.get_requirement().state
    assert paused.situation.gate("speak") == []


def test_under_a_human_every_turn_is_recorded_and_forwarded_in_silence(driver):
    driver.send_event("handoff_completed")
    driver.send_turn(text="I need pumps", intent=True, fields=COMPLETE)
    driver.send_turn(text="wrong", fields={"email": "nope"}, wants_human=True, resume=True)
    assert (driver.get_state(), driver.get_status("phone")) == (
        ("COLLECTING", "HUMAN_HANDOFF"),
        "VALID",
    )
    assert (driver.replies, driver.operations) == ([], [])
    assert [note["text"] for note in driver.notifications] == ["I need pumps", "wrong"]
    driver.send_event("handed_back")
    assert (driver.new_kinds, driver.operations) == (["summary"], ["create"])


def test_a_question_still_queued_at_the_handoff_is_dropped(driver):
    driver.chat.send("user_spoke", {"intent": True})
    driver.chat.send("handoff_completed")
    driver.send_event("handed_back")
    assert driver.new_kinds == ["question"]
    assert [effect.status for effect in driver.store.effects()] == ["dropped", "succeeded"]


def test_a_summary_still_queued_at_the_handoff_waits_for_the_hand_back(driver):
    driver.outcomes["reply"] = "failure"
    driver.start_request()
    driver.outcomes["reply"] = "success"
    driver.send_event("handoff_completed")
    driver.advance_clock(hours=1)
    assert driver.replies == []
    driver.send_event("handed_back")
    assert driver.new_kinds == ["summary"]


def test_corrections_owed_under_a_human_go_out_once_merged(driver):
    driver.start_request()
    driver.send_event("handoff_completed")
    driver.give_fields(contact="Ms Wang")
    driver.give_fields(contact="Mr Zhao", email="z@example.com")
    assert driver.operations == ["create"]
    driver.send_event("handed_back")
    assert [r["fields"] for r in driver.new_replies] == [
        {"contact": "Mr Zhao", "email": "z@example.com"}
    ]
    assert driver.operations == ["create", "amend"]


def test_a_summary_proven_under_a_human_is_told_at_the_hand_back(driver):
    driver.outcomes["service_request"] = "unknown"
    driver.start_request()
    driver.send_event("handoff_completed")
    driver.resolve_request("success")
    assert (driver.get_state(), driver.replies) == (("SUMMARIZED", "HUMAN_HANDOFF"), [])
    driver.send_event("handed_back")
    assert driver.new_kinds == ["summary"]


def test_a_retry_waits_under_a_human(driver):
    driver.outcomes["service_request"] = "failure"
    driver.start_request()
    driver.send_event("handoff_completed")
    driver.outcomes["service_request"] = "success"
    driver.advance_clock(hours=1)
    assert driver.operations == []
    driver.send_event("handed_back")
    assert (driver.operations, driver.new_kinds) == (["create"], ["summary"])


def test_withdrawals_and_permissions_never_wait_for_a_human(driver):
    driver.start_request()
    driver.send_event("handoff_completed")
    driver.send_turn(permissions={"ALL": "DENIED"}, fields={"contact": "Ms Wang"})
    assert driver.last_call["fields"] == COMPLETE
    driver.send_turn(cancel=True)
    assert (driver.operations, driver.new_replies) == (["create", "amend", "withdraw"], [])


def test_an_owed_correction_reaches_the_service_if_the_conversation_ends_first(driver):
    driver.start_request()
    driver.send_event("handoff_completed")
    driver.give_fields(contact="Ms Wang")
    driver.send_event("conversation_ended")
    assert (driver.last_call["fields"]["contact"], driver.count_replies("correction")) == (
        "Ms Wang",
        0,
    )


def test_the_policy_can_be_replaced(open_store, clock):
    def backwards(situation):
        if wanted := situation.focus.wanted:
            return [Say("Gladly."), Ask(1, wanted[-1], "And this one?")]
        return []

    driver = Driver(open_store, clock, conversation_chart(DEFAULT_FORM, backwards))
    driver.send_turn(intent=True)
    assert ([r["text"] for r in driver.new_replies], driver.asked_field) == (
        ["Gladly.", "And this one?"],
        "email",
    )


def test_no_policy_gets_past_the_gate(open_store, clock):
    def reckless(situation):
        return [Submit(1), Submit(1), Ask(1, "region"), Ask(1, "phone"), Ask(1, "email")]

    driver = Driver(open_store, clock, conversation_chart(DEFAULT_FORM, reckless))
    driver.start_request(without=["phone"])
    assert (driver.new_kinds, driver.operations) == (["question"], [])
    driver.give_fields(phone="13800138000")
    verdict = driver.send_turn(text="again")
    assert (driver.operations, driver.count_replies("summary"), get_rejection_codes(verdict)) == (
        ["create"],
        1,
        [],
    )
    overruled = [e.data["reasons"] for e in verdict.entries if e.event == "policy_overruled"]
    assert overruled[0] == ["ALREADY_SENT"]
