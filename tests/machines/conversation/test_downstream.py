import pytest
from support.conversation import COMPLETE, get_rejection_codes

from phaseline.machines import Receipt


@pytest.fixture
def unresolved(driver):
    driver.outcomes["service_request"] = "unknown"
    driver.start_request()
    driver.outcomes["service_request"] = "success"
    return driver


def test_the_effect_carries_the_operation_and_all_that_the_service_needs(driver):
    driver.send_turn(permissions={"SMS": "DENIED"})
    driver.start_request()
    assert driver.last_call == {
        "operation": "create",
        "request": "c.1",
        "form": "service_request",
        "revision": 1,
        "fields": COMPLETE,
        "permissions": {"SMS": "DENIED"},
    }


def test_success_commits_the_phase_and_the_summary_together(unresolved):
    entries = unresolved.resolve_request("success").entries
    assert any(entry.event == "summary_committed" and entry.accepted for entry in entries)
    assert [effect for entry in entries for effect in entry.effects] == ["conversation/c#reply.1"]


def test_unknown_moves_nothing_and_nothing_is_submitted_until_it_is_settled(unresolved):
    unresolved.restart_store()
    unresolved.advance_clock(days=1)
    unresolved.send_turn(fields={"need": "three"}, permissions={"SMS": "DENIED"}, resume=True)
    assert (unresolved.get_state()[0], unresolved.operations) == ("COLLECTING", ["create"])
    assert unresolved.situation.gate() == ["REQUEST_UNRESOLVED"]


def test_failure_is_retried_five_times_from_30_seconds_doubling_and_then_told(driver):
    driver.outcomes["service_request"] = "failure"
    driver.start_request()
    for delay in (30, 60, 120, 240, 480):
        calls = len(driver.service_calls)
        driver.advance_clock(seconds=delay - 1)
        assert (len(driver.service_calls), driver.replies) == (calls, [])
        driver.advance_clock(seconds=1)
        assert len(driver.service_calls) == calls + 1
    assert len({effect.id for _, effect in driver.service_calls}) == 1
    assert (driver.new_kinds, driver.notifications[0]["reason"]) == (
        ["request_failed"],
        "request_failed",
    )
    driver.advance_clock(days=1)
    driver.send_turn(text="Well?")
    assert (driver.situation.gate(), len(driver.service_calls)) == (["REQUEST_FAILED"], 6)


@pytest.mark.parametrize("turn", [{"resume": True}, {"fields": {"contact": "Ms Wang"}}])
def test_a_change_or_a_resume_tries_a_failed_request_again(driver, turn):
    driver.outcomes["service_request"] = "failure"
    driver.start_request()
    driver.advance_clock(hours=1)
    driver.outcomes["service_request"] = "success"
    driver.send_turn(**turn)
    assert (driver.operations, driver.new_kinds) == (["create"], ["summary"])


@pytest.mark.parametrize("turn", [{"cancel": True}, {"retracted": ["phone"]}])
def test_a_retry_is_dropped_after_a_cancel_or_when_a_value_is_taken_back(driver, turn):
    driver.outcomes["service_request"] = "failure"
    driver.start_request()
    driver.outcomes["service_request"] = "success"
    driver.send_turn(**turn)
    driver.advance_clock(hours=1)
    assert driver.operations == []


def test_a_key_change_meanwhile_sends_no_summary_and_the_next_submission_amends(unresolved):
    unresolved.give_fields(category="valve")
    assert get_rejection_codes(unresolved.resolve_request("success")) == ["guard_failed"]
    assert (unresolved.get_state()[0], unresolved.count_replies("summary")) == ("COLLECTING", 0)
    unresolved.give_fields(need="ten")
    assert (unresolved.operations, unresolved.count_replies("summary")) == (["create", "amend"], 1)


def test_minor_changes_meanwhile_give_the_summary_and_one_correction(unresolved):
    unresolved.give_fields(contact="Ms Wang")
    unresolved.give_fields(contact="Mr Zhao")
    unresolved.resolve_request("success")
    assert unresolved.new_kinds == ["summary", "correction"]
    assert [reply["fields"]["contact"] for reply in unresolved.new_replies] == [
        "Li Ming",
        "Mr Zhao",
    ]


def test_a_permission_given_meanwhile_follows_as_soon_as_the_request_exists(unresolved):
    unresolved.send_turn(permissions={"SMS": "DENIED"})
    unresolved.resolve_request("success")
    assert unresolved.last_call["permissions"] == {"SMS": "DENIED"}


def test_a_cancel_after_the_receipt_withdraws_once(driver):
    driver.start_request()
    driver.send_turn(cancel=True)
    driver.send_turn(cancel=True, permissions={"SMS": "DENIED"})
    assert driver.operations == ["create", "withdraw"]


def test_a_cancel_before_the_receipt_withdraws_once_the_request_is_known(unresolved):
    unresolved.send_turn(cancel=True)
    assert unresolved.operations == ["create"]
    assert get_rejection_codes(unresolved.resolve_request("success")) == ["final_state"]
    assert (unresolved.operations, unresolved.new_replies) == (["create", "withdraw"], [])


def test_a_request_that_never_came_to_exist_is_not_withdrawn(unresolved):
    unresolved.send_turn(cancel=True)
    unresolved.resolve_request("failure")
    unresolved.advance_clock(hours=1)
    assert len(unresolved.service_calls) == 1


def test_a_late_callback_after_the_end_is_recorded_and_unanswered(unresolved):
    unresolved.send_event("conversation_ended")
    assert get_rejection_codes(unresolved.resolve_request("success")) == ["final_state"]
    assert (unresolved.replies, unresolved.operations) == ([], ["create"])
    assert "STANDING" in unresolved.store.get("request", "c.1").state


@pytest.mark.parametrize("outcome", ["failure", "unknown"])
def test_an_agent_is_told_when_a_summary_cannot_be_delivered(driver, outcome):
    driver.outcomes["reply"] = outcome
    driver.start_request()
    driver.advance_clock(hours=1)
    assert [note["reason"] for note in driver.notifications] == ["summary_undelivered"]
    assert (driver.get_state()[0], driver.situation.gate()) == ("SUMMARIZED", ["ALREADY_SENT"])


def test_a_redelivered_turn_changes_nothing(driver):
    turn = {"intent": True, "fields": COMPLETE | {"email": "bad"}}
    first = driver.send_event("user_spoke", turn, event_id="m1")
    again = driver.send_event("user_spoke", turn, event_id="m1")
    assert (again.duplicate, again.entries, driver.new_replies) == (True, list(first.entries), [])


def test_a_change_that_is_undone_before_the_user_hears_of_it_repeats_no_summary(driver):
    driver.start_request()
    driver.outcomes["service_request"] = "unknown"
    driver.give_fields(organization="Other")
    driver.send_event("handoff_completed")
    driver.outcomes["service_request"] = "success"
    driver.resolve_request("success")
    driver.give_fields(organization="Acme")

    driver.send_event("handed_back")

    assert (driver.count_replies("summary"), driver.last_call["fields"]["organization"]) == (
        1,
        "Acme",
    )
    assert driver.get_state()[0] == "SUMMARIZED"


def test_a_correction_that_may_have_arrived_is_corrected_again(driver):
    driver.start_request(contact="first")
    driver.outcomes["reply"] = "unknown"
    driver.give_fields(contact="second")
    driver.outcomes["reply"] = "success"

    driver.give_fields(contact="first")
    assert driver.new_replies[0]["fields"] == {"contact": "first"}

    [doubtful] = driver.store.effects(name="reply", status="unknown")
    driver.store.resolve(doubtful.id, Receipt.success())
    driver.give_fields(contact="second")
    assert driver.new_replies[0]["fields"] == {"contact": "second"}


def test_a_retry_never_carries_a_permission_that_was_taken_back(driver):
    driver.outcomes["service_request"] = "failure"
    driver.start_request()
    driver.send_turn(permissions={"PHONE_CALL": "DENIED"})
    driver.outcomes["service_request"] = "success"

    driver.advance_clock(hours=1)

    assert (driver.operations, driver.count_replies("summary")) == (["create"], 1)
    assert driver.last_call["permissions"] == {"PHONE_CALL": "DENIED"}


def test_a_hand_back_merges_a_waiting_summary_with_its_correction(driver):
    driver.outcomes["service_request"] = "unknown"
    driver.start_request()
    driver.send_event("handoff_completed")
    driver.outcomes["service_request"] = "success"
    driver.resolve_request("success")
    driver.give_fields(contact="front driver")

    driver.send_event("handed_back")

    assert (driver.new_kinds, driver.new_replies[0]["fields"]["contact"]) == (
        ["summary"],
        "front driver",
    )


def test_a_correction_that_is_owed_at_the_end_goes_without_an_unconfirmed_key_change(driver):
    driver.start_request()
    driver.send_event("handoff_completed")
    driver.give_fields(contact="front driver", category="valve")

    driver.send_event("conversation_ended")

    assert driver.last_call["fields"] == COMPLETE | {"contact": "front driver"}
    assert driver.operations == ["create", "amend"]
    driver.send_turn(text="hello?")
    [note] = (note for note in driver.notifications if note["reason"] == "changes_unsent")
    assert note["fields"] == {"category": "valve", "need": None}


def test_a_reply_that_has_been_overtaken_is_not_retried(driver):
    driver.outcomes["reply"] = "failure"
    driver.start_request()
    driver.send_turn(wants_human=True, cancel=True)
    driver.send_event("handoff_completed")
    driver.send_event("handed_back")
    driver.outcomes["reply"] = "success"

    driver.advance_clock(hours=1)

    assert [reply["kind"] for reply in driver.replies] == ["cancelled"]


def test_a_repeated_callback_is_not_taken_for_news_of_the_next_attempt(driver):
    driver.outcomes["service_request"] = "unknown"
    driver.start_request()
    id = driver.service_calls[0][1].id
    driver.store.resolve(id, Receipt.failure(), event_id="callback-1")
    driver.advance_clock(hours=1)

    assert driver.store.resolve(id, Receipt.failure(), event_id="callback-1").duplicate
    driver.advance_clock(hours=1)
    assert len(driver.service_calls) == 2

    assert driver.store.resolve(id, Receipt.success()) and driver.store.resolve(
        id, Receipt.success()
    )
    driver.drain_store()
    assert driver.count_replies("summary") == 1 and driver.store.verify()


def test_a_callback_may_overtake_its_handler(open_store):
    def slow(effect):
        store.resolve(effect.id, Receipt.success())
        return Receipt.unknown("timed out")

    store = open_store(handlers={"service_request": slow})
    store.open("conversation", "c").send("user_spoke", {"intent": True, "fields": COMPLETE})

    store.drain()

    assert "SUMMARIZED" in store.get("requirement/c.1").state
    assert (len(store.effects(name="reply")), store.effects(status="UNKNOWN")) == (1, [])
