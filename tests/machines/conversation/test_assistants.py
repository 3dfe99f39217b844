"""Several forms, confirmations, approvals and lookups."""

import pytest
from support.conversation import Driver, get_rejection_codes

from phaseline.machines import Outdated, Receipt
from phaseline.machines.conversation import DEFAULT_FORM, Say, conversation_chart

PHONE = "13800138000"
REPAIR = {"fault": "leak", "phone": PHONE}


@pytest.fixture
def confirming(shop):
    shop.send_turn(form="repair", fields=REPAIR)
    return shop


@pytest.fixture
def awaiting_approval(shop):
    shop.send_turn(form="refund", fields={"amount": 20})
    shop.send_turn(confirmed=True)
    return shop


def report_status(effect):
    return Receipt.success({"status": f"shipment {effect.data['fields']['order']}"})


def test_intent_alone_asks_which_form_and_keeps_the_values(shop):
    shop.send_turn(intent=True, fields={"phone": PHONE, "day": "tomorrow"})
    assert shop.new_kinds == ["which_form"] and "Book a repair" in shop.new_texts[0]

    shop.advance_clock(hours=2)
    shop.send_turn(form="repair")

    assert (shop.asked_field, shop.new_replies[0]["form"], shop.chat.data.count) == (
        "fault",
        "repair",
        1,
    )
    assert shop.situation.focus.values.keys() == {"day", "units", "phone"}


def test_form_focuses_the_latest_live_requirement_and_new_requirement_opens_another(shop):
    for turn in ({"form": "quote"}, {"form": "repair"}, {"form": "quote"}):
        shop.send_turn(**turn)
    assert (shop.chat.data.focus, shop.chat.data.count) == (1, 2)

    shop.send_turn(new_requirement=True)
    assert shop.new_kinds == ["which_form"]
    shop.send_turn(form="quote")
    assert (shop.chat.data.focus, shop.situation.find_requirement("quote").number) == (3, 3)


def test_an_unknown_form_asks_which_and_its_values_reach_no_other(shop):
    shop.send_turn(form="quote")
    verdict = shop.send_turn(form="repare", fields={"fault": "leak"}, cancel=True)
    assert (get_rejection_codes(verdict), shop.new_kinds) == (["invalid_data"], ["which_form"])
    shop.send_turn(form="repair")
    assert (shop.get_value("fault", 2), shop.chat.data.live) == ("leak", (1, 2))


def test_a_shared_field_passes_between_the_forms_that_declare_it(shop):
    shop.send_turn(form="quote", fields={"product": "pump", "phone": PHONE})
    shop.send_turn(form="order_status")
    shop.send_turn(form="repair")
    assert shop.get_value("phone", 3) == PHONE

    shop.send_turn(form="order_status", fields={"order": "1"})
    shop.give_fields(phone="13900139000")
    assert [shop.get_value("phone", number) for number in (1, 3)] == ["13900139000"] * 2


def test_a_cancel_with_a_form_cancels_that_form_and_opens_nothing(shop):
    shop.send_turn(form="quote")
    shop.send_turn(form="repair")
    shop.send_turn(form="quote", cancel=True)
    shop.send_turn(form="refund", cancel=True)
    assert (shop.chat.data.live, shop.new_kinds[0]) == ((2,), "no_such_requirement")


def test_the_policy_returns_to_the_requirement_that_was_interrupted_and_says_so(shop):
    shop.outcomes["lookup"] = report_status
    for name in ("quote", "refund", "repair", "refund"):
        shop.send_turn(form=name)

    shop.send_turn(form="order_status", fields={"order": "7"})

    assert (shop.new_kinds, shop.asked_field) == (["result", "question"], "amount")
    assert shop.new_texts[1].startswith("Back to your earlier request (refund).")


def test_the_policy_sees_the_turn(open_store, clock):
    def echo_text(situation):
        return [Say(situation.turn.text)] if situation.turn else []

    driver = Driver(open_store, clock, conversation_chart(DEFAULT_FORM, echo_text))
    driver.send_turn(text="Hello")
    assert driver.new_texts == ["Hello"]


def test_a_complete_requirement_is_submitted_only_once_confirmed(confirming):
    values = REPAIR | {"units": 1}
    assert [(r["kind"], r["fields"]) for r in confirming.replies] == [("confirmation", values)]
    assert (confirming.get_state()[0], confirming.situation.gate()) == (
        "COLLECTING",
        ["NOT_CONFIRMED"],
    )

    confirming.outcomes["service_request"] = Receipt.success({"ticket": "T-7"})
    confirming.send_turn(confirmed=True)

    assert (confirming.last_call["fields"], confirming.last_call["form"]) == (values, "repair")
    assert confirming.new_texts[0].startswith("Booked as T-7. Fault: leak")


def test_a_template_whose_result_is_missing_gives_way_to_the_built_in_text(confirming):
    confirming.send_turn(confirmed=True)
    assert confirming.new_texts[0].startswith("Your request has been submitted.")


@pytest.mark.parametrize(
    "turns",
    [
        [{"confirmed": True, "fields": {"units": 2}}],
        [{"fields": {"units": 2}}, {"confirmed": True}],
        [{"fields": {"phone": "13900139000"}}, {"fields": {"phone": PHONE}}, {"confirmed": True}],
    ],
)
def test_a_change_since_the_last_delivered_confirmation_is_confirmed_again(confirming, turns):
    for turn in turns:
        confirming.queue_turn(**turn)
    confirming.drain_store()
    assert (confirming.operations, confirming.new_kinds) == ([], ["confirmation"])


def test_a_delivered_confirmation_counts_though_its_repeat_is_still_queued(confirming):
    confirming.queue_turn(text="Hm")
    confirming.send_turn(confirmed=True)
    assert confirming.new_kinds == ["summary"]


def test_a_confirmation_whose_delivery_was_unknown_counts_once_it_is_proven(shop):
    shop.outcomes["reply"] = "unknown"
    shop.send_turn(form="repair", fields=REPAIR)
    shop.send_turn(confirmed=True)
    assert shop.operations == []
    shop.store.resolve("conversation/c#reply.2", Receipt.success())
    shop.send_turn(confirmed=True)
    assert shop.operations == ["create"]


def test_a_confirmed_submission_is_dropped_if_a_value_changes_before_it_is_sent(confirming):
    confirming.queue_turn(confirmed=True)
    confirming.give_fields(units=2)
    assert (confirming.operations, confirming.new_kinds) == ([], ["confirmation"])


def test_no_asks_what_to_change(confirming):
    confirming.send_turn(confirmed=False)
    assert confirming.new_kinds == ["what_to_change"]
    confirming.give_fields(units="three")
    assert confirming.new_replies[0]["fields"]["units"] == 3


@pytest.mark.parametrize("renewal", [{"form": "repair"}, {"fields": {"phone": PHONE}}])
def test_a_confirmation_has_a_budget_that_values_or_the_form_renew(confirming, renewal):
    confirming.send_turn(text="Hm")
    for _ in range(3):
        confirming.send_turn(**renewal)
        confirming.send_turn(text="Hm")
        assert confirming.new_kinds == ["confirmation"]
    confirming.send_turn(text="Hm")
    assert (confirming.new_kinds, confirming.get_state()[1]) == (["still_needed"], "PAUSED")

    confirming.send_turn(**renewal)
    assert confirming.new_kinds == ["confirmation"]


def test_a_confirmation_waits_under_a_handoff_or_a_pause(shop):
    shop.send_event("handoff_completed", {"agent": "desk 4"})
    shop.send_turn(form="repair", fields=REPAIR, confirmed=True)
    assert shop.replies == []
    shop.chat.send("handed_back")
    shop.send_turn(defer="all")
    assert shop.new_kinds == ["deferred"]
    shop.send_turn(resume=True)
    assert (shop.new_kinds, shop.operations) == (["confirmation"], [])


def test_after_the_summary_a_key_change_is_confirmed_and_a_minor_one_is_not(confirming):
    confirming.send_turn(confirmed=True)
    confirming.give_fields(phone="13900139000")
    assert confirming.new_kinds == ["correction"]
    confirming.give_fields(units=2)
    assert (confirming.new_kinds, confirming.operations) == (["confirmation"], ["create", "amend"])
    confirming.send_turn(confirmed=True)
    assert confirming.last_call["fields"]["units"] == 2


@pytest.mark.parametrize(
    ("fields", "hint"),
    [({"units": 21}, "maximum is 20."), ({"day": "2020-01-01"}, "earliest is 2027-01-01.")],
)
def test_the_reply_to_an_invalid_value_names_the_limit(shop, fields, hint):
    shop.send_turn(form="repair", fields=fields)
    assert shop.new_texts[0].endswith(hint)


def test_only_a_person_can_approve(awaiting_approval):
    shop = awaiting_approval
    assert (shop.new_kinds, shop.situation.gate()) == (["awaiting_approval"], ["NOT_APPROVED"])
    assert (shop.reasons, shop.notifications[0]["fields"]) == (
        ["approval_requested"],
        {"amount": 20},
    )
    for actor in ("ai", "user", "system"):
        assert shop.send_event("approved", actor=actor).code == "not_permitted"
    assert shop.operations == []

    assert shop.send_event("approved", {"agent": "desk 4"})
    assert (shop.operations, shop.new_kinds) == (["create"], ["summary"])
    assert shop.send_event("approved").code == "wrong_state"


def test_an_approval_does_not_survive_a_change(awaiting_approval):
    shop = awaiting_approval
    shop.give_fields(amount=2000)
    assert shop.send_event("approved").code == "wrong_state"
    shop.send_turn(confirmed=True)
    assert shop.send_event("approved", {"fields": {"amount": 20}}).code == "guard_failed"
    assert (shop.operations, shop.reasons) == ([], ["approval_requested"] * 2)


def test_a_declined_request_is_told_and_waits_for_a_change(awaiting_approval):
    shop = awaiting_approval
    shop.send_event("declined", {"reason": "too late"})
    assert shop.new_kinds == ["declined"]
    shop.send_turn(resume=True, confirmed=True)
    assert (shop.operations, shop.reasons) == ([], ["approval_requested"])
    shop.give_fields(amount=10)
    assert shop.new_kinds == ["confirmation"]


def test_a_lookup_runs_whenever_its_values_change_and_is_never_submitted(shop):
    shop.outcomes["lookup"] = report_status
    shop.send_turn(form="order_status", fields={"order": "7"})
    assert shop.new_texts == ["Order 7 is shipment 7."]
    shop.give_fields(order="7")
    shop.send_turn(form="order_status", fields={"order": "8"})
    assert shop.new_texts == ["Order 8 is shipment 8."]
    shop.send_turn(cancel=True)

    lookups = [{"form": "order_status", "fields": {"order": order}} for order in "78"]
    assert (shop.get_delivered("lookup"), shop.service_calls) == (lookups, [])


def test_a_result_for_outdated_values_is_dropped(shop):
    def change_order(effect):
        shop.outcomes["lookup"] = report_status
        shop.queue_turn(fields={"order": "8"})
        return report_status(effect)

    shop.outcomes["lookup"] = change_order
    shop.send_turn(form="order_status", fields={"order": "7"})
    assert shop.new_texts == ["Order 8 is shipment 8."]


@pytest.mark.parametrize("outcome", ["unknown", "failure"])
def test_a_lookup_is_repeated_and_its_final_failure_is_told(shop, outcome):
    shop.outcomes["lookup"] = outcome
    shop.send_turn(form="order_status", fields={"order": "7"})
    shop.advance_clock(minutes=1)
    assert (len(shop.calls["lookup"]), shop.new_kinds) == (4, ["lookup_failed"])
    assert shop.reasons == ["lookup_failed"]

    shop.outcomes["lookup"] = report_status
    shop.send_turn(resume=True)
    assert shop.new_kinds == ["result"]


def test_a_lookup_can_reject_a_field(shop):
    errors = {"fields": {"order": "No such order."}}
    shop.outcomes["lookup"] = Receipt.failure("404", final=True, data=errors)
    shop.send_turn(form="order_status", fields={"order": "7"})
    assert shop.new_texts == ["No such order. Could you tell me the order?"]


def test_a_renamed_form_continues(confirming, create_assistant_driver):
    def rename_repair(forms):
        return {"visit" if name == "repair" else name: form for name, form in forms.items()}

    with pytest.raises(Outdated, match="repair"):
        create_assistant_driver(rename_repair).send_turn(confirmed=True)
    shop = create_assistant_driver(rename_repair, version=2, renamed={"repair": "visit"})
    shop.send_turn(confirmed=True)
    assert shop.last_call["form"] == "visit"


def test_a_requirement_of_a_removed_form_is_terminated(confirming, create_assistant_driver):
    def remove_repair(forms):
        return {name: form for name, form in forms.items() if name != "repair"}

    shop = create_assistant_driver(remove_repair, version=2, renamed={"repair": None})
    shop.send_turn(confirmed=True)
    assert (shop.get_state()[0], shop.operations) == ("TERMINATED", [])
    shop.send_turn(form="quote")
    assert shop.asked_field == "product"


@pytest.mark.parametrize("is_submitted", [False, True])
def test_an_edited_default_is_neither_submitted_unconfirmed_nor_applied_afterwards(
    confirming, create_assistant_driver, is_submitted
):
    def raise_default(forms):
        fields = forms["repair"]["fields"]
        fields = fields | {"units": fields["units"] | {"default": 5}}
        return forms | {"repair": forms["repair"] | {"fields": fields}}

    if is_submitted:
        confirming.send_turn(confirmed=True)
    shop = create_assistant_driver(raise_default)
    shop.send_turn(confirmed=True)
    assert (shop.operations, shop.new_kinds) == ([], [] if is_submitted else ["confirmation"])
