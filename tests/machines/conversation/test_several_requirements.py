import pytest
from support.conversation import COMPLETE, get_rejection_codes


@pytest.fixture
def two_requirements(driver):
    driver.start_request()
    driver.send_turn(new_requirement=True)
    return driver


def test_a_new_requirement_inherits_shared_values_and_refusals_only(driver):
    driver.send_turn(intent=True, fields=COMPLETE, refused=["email", "region"])
    driver.send_turn(new_requirement=True)
    statuses = [driver.get_status(name, 2) for name in ("category", "region", "phone", "email")]
    assert statuses == ["UNKNOWN", "UNKNOWN", "VALID", "REFUSED"]
    assert (driver.get_state(1)[0], driver.get_state(2)[0]) == ("SUMMARIZED", "COLLECTING")


def test_a_refusal_made_after_a_cancel_is_inherited_too(two_requirements):
    two_requirements.send_turn(requirement=2, cancel=True)
    two_requirements.send_turn(refused=["email"])
    two_requirements.send_turn(new_requirement=True)
    assert two_requirements.get_status("email", 3) == "REFUSED"


def test_a_new_requirement_inherits_a_handoff(driver):
    driver.send_event("handoff_completed")
    driver.send_turn(new_requirement=True)
    assert (driver.get_state(2), driver.replies) == (("COLLECTING", "HUMAN_HANDOFF"), [])


def test_a_shared_value_goes_to_every_live_requirement(two_requirements):
    two_requirements.give_fields(contact="Ms Wang", category="valve")
    assert [two_requirements.get_value("contact", n) for n in (1, 2)] == ["Ms Wang", "Ms Wang"]
    assert [two_requirements.get_value("category", n) for n in (1, 2)] == ["pump", "valve"]


@pytest.mark.parametrize(
    ("turn", "number"), [({"requirement": 2}, 2), ({"new_requirement": True}, 3)]
)
def test_a_shared_value_stays_with_a_requirement_that_is_named_or_opened(
    two_requirements, turn, number
):
    two_requirements.send_turn(fields={"contact": "Ms Wang"}, **turn)
    assert (
        two_requirements.get_value("contact", 1),
        two_requirements.get_value("contact", number),
    ) == ("Li Ming", "Ms Wang")


def test_the_focus_is_on_the_one_last_opened_named_or_asked_about(two_requirements):
    assert two_requirements.chat.data.focus == 2
    two_requirements.send_turn(requirement=1, fields={"contact": "Ms Wang"})
    assert (two_requirements.chat.data.focus, two_requirements.asked_field) == (2, "category")
    two_requirements.send_turn(requirement=1, retracted=["need"])
    assert (two_requirements.chat.data.focus, two_requirements.asked_field) == (1, "need")


def test_a_new_requirement_replaces_the_open_question_at_no_cost(driver):
    driver.send_turn(intent=True)
    driver.send_turn()
    driver.send_turn(new_requirement=True)
    assert (driver.get_state(1)[1], driver.new_replies[0]["requirement"]) == ("AI_ACTIVE", 2)


def test_an_unclear_cancel_is_rejected_and_asked_about_while_the_rest_applies(two_requirements):
    verdict = two_requirements.send_turn(cancel=True, fields={"category": "valve"})
    assert (verdict.code, get_rejection_codes(verdict)) == ("applied", ["guard_failed"])
    assert (two_requirements.new_kinds, two_requirements.get_value("category", 2)) == (
        ["which_requirement"],
        "valve",
    )
    two_requirements.send_turn(cancel=True, requirement=1)
    assert (two_requirements.get_state(1)[0], two_requirements.get_state(2)[0]) == (
        "TERMINATED",
        "COLLECTING",
    )


def test_words_for_a_requirement_that_does_not_exist_land_on_no_other(two_requirements):
    verdict = two_requirements.send_turn(
        requirement=7, cancel=True, fields={"need": "x"}, permissions={"SMS": "DENIED"}
    )
    assert (get_rejection_codes(verdict), two_requirements.new_kinds[0]) == (
        ["guard_failed"],
        "no_such_requirement",
    )
    assert (two_requirements.chat.data.live, two_requirements.get_status("need", 2)) == (
        (1, 2),
        "UNKNOWN",
    )
    assert two_requirements.chat.data.permissions == {"SMS": "DENIED"}


def test_intent_with_none_live_opens_a_new_one(driver):
    driver.start_request()
    driver.send_turn(cancel=True, intent=True)
    assert (driver.get_state(1)[0], driver.get_state(2)[0], driver.asked_field) == (
        "TERMINATED",
        "COLLECTING",
        "category",
    )


def test_control_events_reach_every_live_requirement_in_one_commit(two_requirements):
    for event in ("handoff_completed", "handed_back", "conversation_ended"):
        reached = [
            entry.ref
            for entry in two_requirements.send_event(event).entries
            if entry.event == event
        ]
        assert reached == ["conversation/c", "requirement/c.1", "requirement/c.2"]


def test_a_shelved_requirement_is_not_resumed_by_a_turn_about_another(driver):
    driver.send_turn(intent=True, defer="this")
    driver.send_turn(new_requirement=True)
    driver.send_turn(fields={"organization": "Acme"}, resume=True)
    assert (driver.get_state(1)[1], driver.get_value("organization", 1)) == ("PAUSED", "Acme")
    driver.send_turn(requirement=1, resume=True)
    assert driver.get_state(1)[1] == "AI_ACTIVE"


def test_do_not_rush_me_pauses_all_and_going_on_resumes_all(two_requirements):
    two_requirements.send_turn(defer="all")
    assert [two_requirements.get_state(n)[1] for n in (1, 2)] == ["PAUSED", "PAUSED"]
    two_requirements.send_turn(resume=True)
    assert [two_requirements.get_state(n)[1] for n in (1, 2)] == ["AI_ACTIVE", "AI_ACTIVE"]


def test_a_shared_field_has_one_budget_however_many_requirements_want_it(driver):
    driver.start_request(without=["organization"])
    driver.send_turn(new_requirement=True, fields={"category": "valve", "need": "one"})
    driver.calls["reply"].clear()

    for _ in range(5):
        driver.send_turn(text="hm")

    assert driver.count_replies("question") == 1
    assert driver.get_state(1)[1] == driver.get_state(2)[1] == "PAUSED"


def test_a_shared_field_that_one_requirement_refused_is_not_asked_for_another(driver):
    driver.start_request(without=["phone"])
    driver.send_turn(new_requirement=True, fields={"category": "valve", "need": "one"})
    driver.send_turn(requirement=2, refused=["phone"])
    assert [driver.get_status("phone", number) for number in (1, 2)] == ["REFUSED", "REFUSED"]


def test_a_new_requirement_inherits_the_exhausted_budget_of_a_shared_field(driver):
    driver.start_request(without=["organization"])
    driver.send_turn(text="Hm")
    driver.send_turn(text="Hm")

    driver.send_turn(new_requirement=True, fields={"category": "valve", "need": "one"})
    assert (driver.new_kinds, driver.get_state(2)[1]) == (["still_needed"], "PAUSED")

    driver.give_fields(organization="Acme")
    assert driver.operations == ["create", "create"]


def test_a_change_to_a_shared_value_does_not_resume_a_shelved_requirement(two_requirements):
    two_requirements.send_turn(defer="this")
    two_requirements.give_fields(organization="Acme Group")
    assert two_requirements.get_state(2)[1] == "PAUSED"
    assert two_requirements.get_value("organization", 2) == "Acme Group"


def test_an_invalid_requirement_number_sends_the_other_parts_nowhere(two_requirements):
    two_requirements.send_turn(requirement="the first", cancel=True, fields={"need": "x"})
    assert two_requirements.chat.data.live == (1, 2)
    assert two_requirements.get_status("need", 2) == "UNKNOWN"
