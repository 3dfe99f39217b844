import pytest
from support.conversation import COMPLETE, get_rejection_codes


def test_a_conversation_starts_with_one_untriggered_requirement(driver):
    assert driver.get_state() == ("UNTRIGGERED", "AI_ACTIVE")
    assert {field.status for field in driver.get_requirement().data.fields.values()} == {"UNKNOWN"}
    assert "NOT_TRIGGERED" in driver.situation.gate()


def test_values_before_any_intent_are_kept_but_start_nothing(driver):
    driver.give_fields(**COMPLETE)
    assert (driver.get_state()[0], driver.new_replies, driver.operations) == ("UNTRIGGERED", [], [])
    driver.send_turn(intent=True)
    assert (driver.get_state()[0], driver.last_call["fields"]) == ("SUMMARIZED", COMPLETE)


def test_intent_starts_collecting_and_is_harmless_when_repeated(driver):
    driver.send_turn(intent=True)
    assert (driver.get_state()[0], driver.asked_field) == ("COLLECTING", "category")
    assert (
        get_rejection_codes(driver.start_request())
        == get_rejection_codes(driver.send_turn(intent=True))
        == []
    )
    assert (driver.chat.data.count, driver.count_replies("summary"), driver.operations) == (
        1,
        1,
        ["create"],
    )


def test_a_minor_change_sends_one_correction_and_no_second_summary(driver):
    driver.start_request()
    driver.give_fields(contact="Ms Wang")
    assert driver.get_state()[0] == "SUMMARIZED"
    assert [(r["kind"], r["fields"]) for r in driver.new_replies] == [
        ("correction", {"contact": "Ms Wang"})
    ]
    assert driver.operations == ["create", "amend"]


@pytest.mark.parametrize(
    "change", [{"region": "Suzhou"}, {"need": "three"}, {"need": "three", "contact": "Ms Wang"}]
)
def test_a_key_change_regenerates_the_summary_and_amends_the_same_request(driver, change):
    driver.start_request()
    driver.chat.send("user_spoke", {"fields": change})
    assert driver.get_state()[0] == "COLLECTING"
    assert driver.get_requirement().data.regenerating
    driver.drain_store()
    assert (driver.new_kinds, driver.get_state()[0]) == (["summary"], "SUMMARIZED")
    sent = [
        (c.data["operation"], c.data["request"], c.data["revision"])
        for _, c in driver.service_calls
    ]
    assert sent == [("create", "c.1", 1), ("amend", "c.1", 2)]


def test_losing_a_required_minor_value_returns_to_collecting(driver):
    driver.start_request()
    driver.send_turn(retracted=["contact"])
    assert (driver.get_state()[0], driver.asked_field) == ("COLLECTING", "contact")
    assert driver.get_status("contact") == "WITHDRAWN"


def test_losing_one_of_two_alternatives_is_a_correction(driver):
    driver.start_request(email="li@example.com")
    driver.send_turn(retracted=["phone"])
    assert (driver.get_state()[0], driver.new_kinds) == ("SUMMARIZED", ["correction"])
    assert "phone" not in driver.last_call["fields"]


def test_regeneration_that_ends_where_it_began_restores_the_summary(driver):
    driver.start_request()
    driver.give_fields(category="valve")
    driver.give_fields(category="pump", need="two units")
    assert (driver.get_state()[0], driver.count_replies("summary"), driver.operations) == (
        "SUMMARIZED",
        1,
        ["create"],
    )
    assert "summary_restored" in [entry.event for entry in driver.get_requirement().history()]


def test_restoring_amends_first_when_the_service_holds_other_fields(driver):
    driver.start_request()
    driver.outcomes["service_request"] = "unknown"
    driver.give_fields(need="three")
    driver.give_fields(need="two units")
    driver.resolve_request("success")
    assert (driver.get_state()[0], driver.last_call["fields"]) == ("COLLECTING", COMPLETE)
    driver.resolve_request("success")
    assert (
        driver.get_state()[0],
        driver.count_replies("summary"),
        driver.count_replies("correction"),
    ) == (
        "SUMMARIZED",
        1,
        0,
    )
    assert driver.operations == ["create", "amend", "amend"]


@pytest.mark.parametrize("turn", [{}, {"intent": True}, {"intent": True, "fields": COMPLETE}])
def test_a_cancel_terminates_any_live_phase_and_withdraws_unshared_fields(driver, turn):
    driver.send_turn(fields={"category": "pump", "contact": "Li Ming"})
    driver.send_turn(**turn)
    driver.send_turn(cancel=True)
    assert (driver.get_state()[0], driver.new_kinds) == ("TERMINATED", ["cancelled"])
    assert (driver.get_status("category"), driver.get_value("category")) == ("WITHDRAWN", None)
    assert driver.get_status("contact") == "VALID"


@pytest.mark.parametrize("turn", [{}, {"intent": True}, {"intent": True, "fields": COMPLETE}])
def test_the_end_terminates_any_live_phase_and_lets_the_request_stand(driver, turn):
    driver.send_turn(**turn)
    before = driver.operations
    driver.send_event("conversation_ended")
    assert (driver.get_state()[0], driver.new_replies, driver.operations) == (
        "TERMINATED",
        [],
        before,
    )


def test_terminated_absorbs_and_keeps_the_last_control_mode(driver):
    driver.send_turn(intent=True, defer="this")
    driver.send_turn(cancel=True)
    assert (
        get_rejection_codes(driver.send_turn(fields={"need": "x"}, resume=True))
        == ["final_state"] * 2
    )
    assert driver.new_kinds == ["requirement_ended"]
    driver.send_event("handoff_completed")
    assert driver.get_state() == ("TERMINATED", "PAUSED")
    assert "TERMINATED" in driver.situation.gate()


def test_after_the_end_only_permissions_apply_and_the_user_is_told(driver):
    driver.start_request()
    driver.send_event("conversation_ended")
    verdict = driver.send_turn(
        new_requirement=True, fields={"need": "x"}, permissions={"SMS": "DENIED"}
    )
    assert (verdict.code, get_rejection_codes(verdict)) == ("applied", ["final_state"] * 2)
    assert (driver.new_kinds, driver.chat.data.count) == (["conversation_ended"], 1)
    assert (driver.last_call["permissions"], driver.last_call["fields"]) == (
        {"SMS": "DENIED"},
        COMPLETE,
    )
    assert driver.send_event("handoff_completed").code == "final_state"
    assert driver.situation.gate("speak") == ["TERMINATED"]


@pytest.mark.parametrize("event", ["summary_committed", "handoff_completed", "intent_detected"])
def test_a_requirement_is_moved_only_through_its_conversation(driver, event):
    assert driver.get_requirement().send(event).code == "not_permitted"


def test_a_requirement_on_its_own_can_be_simulated(store):
    alone = store.create("requirement", "r")
    assert alone.send("intent_detected")
    assert alone.send("handoff_completed")
    assert str(alone.state) == "COLLECTING, HUMAN_HANDOFF"
