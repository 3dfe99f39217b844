import pytest
from support.conversation import COMPLETE, Driver, get_rejection_codes

from phaseline.machines import BadInput
from phaseline.machines.conversation import DEFAULT_FORM, Form, Turn

KEY, MINOR = {"change": "key"}, {"change": "minor"}
CHOICE = KEY | {"type": "choice"}
CHAIN = {"a": KEY, "b": KEY | {"depends_on": ["a"]}, "c": MINOR | {"depends_on": "b"}}


def test_a_change_makes_dependents_stale_transitively_and_they_are_not_submitted(create_driver):
    driver = create_driver(CHAIN, required=["a"])
    driver.send_turn(intent=True, fields={"a": 1, "b": 1, "c": 1})
    driver.give_fields(a=2)
    assert (driver.get_status("b"), driver.get_status("c")) == ("STALE", "STALE")
    assert driver.last_call["fields"] == {"a": "2"}


def test_a_dependent_given_in_the_same_turn_or_before_any_value_stays_valid(create_driver):
    driver = create_driver(CHAIN)
    driver.give_fields(b=1)
    driver.give_fields(a=1)
    assert driver.get_status("b") == "VALID"
    driver.give_fields(a=2, b=1)
    assert driver.get_status("b") == "VALID"


def test_the_data_and_the_phase_change_in_one_entry(driver):
    driver.start_request()
    [entry] = [
        e for e in driver.give_fields(category="valve").entries if e.event == "fields_changed"
    ]
    assert "COLLECTING" in entry.after
    assert entry.changes["fields"]["need"]["status"] == "STALE"
    assert "STALE_FIELD" in driver.situation.gate()


@pytest.mark.parametrize(
    "again",
    [{"phone": "+86 138-0013-8000"}, {"phone": "１３８００１３８０００"}, {"contact": " Li  Ming"}],
)
def test_the_same_value_again_changes_nothing(driver, again):
    driver.start_request()
    seq = driver.get_requirement().snapshot.seq
    driver.give_fields(**again)
    assert (driver.get_requirement().snapshot.seq, driver.new_replies, driver.operations) == (
        seq,
        [],
        ["create"],
    )


def test_an_invalid_value_is_recorded_and_answered_and_replaces_nothing(driver):
    driver.start_request()
    verdict = driver.give_fields(phone="12345", contact="Ms Wang")
    assert (verdict.code, get_rejection_codes(verdict)) == ("applied", ["invalid_data"])
    assert verdict.rejections[0].data["fields"] == {"phone": "12345"}
    assert (driver.new_kinds, driver.get_value("phone")) == (
        ["invalid_value", "correction"],
        "13800138000",
    )


@pytest.mark.parametrize(
    ("spec", "given", "kept"),
    [
        ({}, "007", "007"),
        ({"type": "number"}, "1,200", 1200),
        ({"type": "number"}, "1.50", 1.5),
        ({"type": "number"}, 0, 0),
        ({"type": "number"}, "1,5", None),
        ({"type": "date"}, "2027年1月4日", "2027-01-04"),
        ({"type": "date"}, "01/02/2027", None),
        ({"type": "date"}, "2027-02-30", None),
        ({"type": "email"}, "li@Example.com", "li@example.com"),
        ({"type": "email"}, "li@", None),
        ({"type": "phone"}, "+44 20 7946 0958", "+44 20 7946 0958"),
        ({"type": "choice", "choices": ["Red", True]}, "red", "Red"),
        ({"type": "choice", "choices": ["Red", True]}, True, "true"),
        ({"type": "choice", "choices": ["Red"]}, "blue", None),
        ({}, "sk-abcdefghij0123456789ABCD", None),
    ],
)
def test_values_are_read_by_their_type(create_driver, spec, given, kept):
    driver = create_driver({"a": KEY | spec}, phone_region="CN")
    driver.give_fields(a=given)
    assert driver.get_value("a") == kept


def test_a_refused_field_gives_way_to_its_alternative_but_is_taken_if_volunteered(driver):
    driver.start_request(without=["phone"])
    driver.send_turn(refused=["phone"])
    assert (driver.asked_field, driver.get_state()[1]) == ("email", "AI_ACTIVE")
    driver.give_fields(phone="13800138000")
    assert (driver.get_status("phone"), driver.count_replies("summary")) == ("VALID", 1)


def test_with_no_alternative_the_user_and_an_agent_are_told_once(driver):
    driver.start_request(without=["phone"])
    driver.send_turn(refused=["phone", "email"])
    driver.send_turn(text="So?")
    driver.send_turn(new_requirement=True)
    assert driver.count_replies("no_alternative") == 1
    assert [note["reason"] for note in driver.notifications] == ["no_alternative"]
    assert "NO_ALTERNATIVE" in driver.situation.gate()


def test_a_field_is_not_wanted_once_all_its_channels_are_denied(driver):
    driver.start_request(without=["phone"])
    driver.send_turn(permissions={"PHONE_CALL": "DENIED"})
    assert driver.situation.focus.wanted == ["phone", "email"]
    driver.send_turn(permissions={"SMS": "DENIED"})
    assert (driver.situation.focus.wanted, driver.asked_field) == (["email"], "email")


def test_fields_are_asked_one_at_a_time_in_form_order_and_optional_ones_never(driver):
    asked = []
    driver.send_turn(intent=True)
    while driver.asked_field:
        assert driver.new_kinds == ["question"]
        asked.append(driver.asked_field)
        driver.give_fields(**{driver.asked_field: COMPLETE[driver.asked_field]})
    assert asked == list(COMPLETE)


def test_a_permission_keeps_the_number_and_amends_with_no_word_of_correction(driver):
    driver.start_request()
    driver.send_turn(permissions={"ALL": "DENIED", "EMAIL": "GRANTED"})
    expected = {"PHONE_CALL": "DENIED", "SMS": "DENIED", "EMAIL": "GRANTED"}
    assert (driver.last_call["permissions"], driver.get_status("phone")) == (expected, "VALID")
    driver.send_turn(permissions={"SMS": "DENIED"})
    assert (driver.operations, driver.count_replies("correction")) == (["create", "amend"], 0)


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        ({"fields": {"phon": "1"}}, "Did you mean phone?"),
        ({"refused": ["mail"]}, "Did you mean email?"),
        ({"feilds": {}}, "Did you mean fields?"),
        ({"fields": {"need": ["a", "b"]}}, "one"),
        ({"refused": [["phone"]]}, "refused"),
        ({"lang": "not a language"}, "language tag"),
        ({"sent_at": "yesterday"}, "sent_at"),
        ({"form": "service_reqest"}, "Did you mean service_request?"),
        ({"invalid_parts": [1]}, "no key"),
        ({"defer": "later"}, "'this' or 'all'"),
        ({"permissions": {"FAX": "DENIED"}}, "PHONE_CALL"),
    ],
)
def test_an_invalid_part_is_rejected_alone_with_the_fix(driver, turn, cause):
    turn = {"intent": True, "wants_human": True, "permissions": {}} | turn
    verdict = driver.send_turn(**turn | {"permissions": turn["permissions"] | {"SMS": "DENIED"}})

    assert (verdict.code, get_rejection_codes(verdict)) == ("applied", ["invalid_data"])
    assert cause in verdict.rejections[0].reason
    assert (driver.get_state()[0], driver.reasons) == ("COLLECTING", ["wants_human"])
    assert driver.chat.data.permissions == {"SMS": "DENIED"}


def test_a_turn_that_follows_the_strict_schema_with_nulls_is_taken(driver):
    properties = DEFAULT_FORM.turn_schema(strict=True)["properties"]
    turn = {
        k: dict.fromkeys(p["properties"]) if "properties" in p else None
        for k, p in properties.items()
    }
    turn["fields"]["category"] = "pump"
    assert driver.send_turn(**turn)
    assert driver.get_requirement().data.values == {"category": "pump"}
    assert properties["refused"]["items"]["enum"] == list(DEFAULT_FORM.fields)


def test_the_parts_of_a_turn_apply_in_order_in_one_commit(driver):
    driver.start_request()
    verdict = driver.send_turn(
        text="All at once", wants_human=True, defer="this", resume=True, fields={"need": "x"},
        new_requirement=True, cancel=True, permissions={"SMS": "DENIED"}, requirement=1,
    )  # fmt: skip
    [entry] = (entry for entry in verdict.entries if entry.ref == "conversation/c")
    assert [rule.split()[1] for rule in entry.rules] == [
        "user_spoke", "requirement_named", "permissions_given", "cancel_requested",
        "requirement_opened", "fields_given", "resume_requested", "deferral_requested",
        "human_requested", "turn_ended",
    ]  # fmt: skip
    assert verdict.entry.data["text"] == "All at once"
    assert (driver.get_state(1)[0], driver.get_state(2)) == ("TERMINATED", ("COLLECTING", "PAUSED"))


def test_replies_follow_the_language_of_the_user_but_not_of_a_name(driver):
    driver.send_turn(text="我想买两台水泵", intent=True)
    assert driver.new_replies[0]["text"] == "请问您需要哪一类产品？"
    driver.send_turn(text="DN50 Valve", fields={"category": "DN50 Valve"})
    assert driver.new_replies[0]["lang"] == "zh"
    driver.send_turn(text="Please make 王工 the contact", fields={"contact": "王工"})
    assert driver.new_replies[0]["lang"] == "en"


def test_a_pinned_language_holds(open_store, clock):
    driver = Driver(open_store, clock, data={"lang": "zh"})
    driver.send_turn(text="I would like a quote", intent=True)
    assert driver.new_replies[0]["lang"] == "zh"


def test_a_form_can_reword_replies_and_values_stay_text(create_driver):
    driver = create_driver({"a": KEY | {"label": "size"}}, replies={"summary": "Booked: $fields"})
    driver.send_turn(intent=True, fields={"a": "$label {0}"})
    assert driver.new_replies[0]["text"] == "Booked: Size: $label {0}"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"fields": {"a": {}}}, "a needs `change: key` or `change: minor`"),
        ({"fields": {"a": None}}, "a needs `change: key` or `change: minor`"),
        ({"fields": {"a": KEY | {"shard": True}}}, "Did you mean shared?"),
        ({"fields": {"a": KEY | {"depends_on": "a"}}}, "depends on itself"),
        ({"fields": {"a": KEY | {"type": "choice"}}}, "go together"),
        ({"fields": {"a": CHOICE | {"choices": {"x": "y", "y": "z"}}}}, "'y' would mean x and y"),
        ({"fields": {"a": CHOICE | {"choices": {"x": "Same", "y": "same"}}}}, "would mean x and y"),
        ({"fields": {"a": KEY, "password": KEY}}, "names a credential"),
        ({"required": ["aa"]}, "there is no field aa"),
        ({"budgets": {"asks": 0}}, "budgets.asks"),
        ({"phone_region": "China"}, "country code"),
        ({"replies": {"sumary": "x"}}, "Did you mean summary?"),
    ],
)
def test_a_broken_form_does_not_load(change, cause):
    with pytest.raises(BadInput) as refusal:
        Form.parse({"name": "f", "fields": {"a": KEY}, "required": ["a"]} | change)
    assert cause in str(refusal.value)


def test_a_mistake_in_a_form_file_names_its_line(tmp_path):
    path = tmp_path / "form.yaml"
    path.write_text("name: f\nfields:\n  a: {change: key}\n  b: {change: big}\nrequired: [a]\n")
    with pytest.raises(BadInput, match=r"form\.yaml:4: b needs"):
        Form.load(path)


def test_choices_are_offered_taken_and_told_in_the_users_language(create_driver):
    choices = {"home": {"zh": "家庭"}, "piano": {"zh": "钢琴"}}
    driver = create_driver({"kind": {**KEY, "type": "choice", "choices": choices}})

    driver.send_turn(intent=True, lang="zh")
    assert "家庭或钢琴" in driver.new_replies[0]["text"]
    driver.give_fields(kind="钢琴")
    assert "钢琴" in driver.new_replies[0]["text"] and driver.last_call["fields"] == {
        "kind": "piano"
    }
    driver.send_turn(new_requirement=True, fields={"kind": "home"})
    driver.send_turn(cancel=True)
    assert "1：钢琴；2：家庭" in driver.new_replies[0]["text"]


def test_erasing_a_conversation_leaves_no_personal_content(driver):
    driver.start_request()
    driver.send_turn(new_requirement=True)
    with pytest.raises(BadInput, match="belongs to conversation/c"):
        driver.store.erase("requirement/c.1")
    assert len(driver.store.erase("conversation/c")) == 4
    left = [driver.store.log(), driver.store.effects(), driver.get_requirement(2).data]
    assert not [value for value in COMPLETE.values() if value in repr(left)]
    assert driver.send_turn(intent=True).code == "final_state"


def test_a_value_that_returns_to_its_default_is_in_the_trail_and_loads(driver):
    driver.send_turn(intent=True)
    driver.send_turn(new_requirement=True)

    verdict = driver.send_turn(requirement=1, defer="all")

    assert (verdict.entry.changes["focus"], verdict.entry.changes["question"]) == (1, None)
    driver.restart_store()
    assert (driver.chat.data.focus, driver.store.verify().differences) == (1, [])


def test_a_turn_with_thousands_of_invalid_parts_still_applies_its_denial(driver):
    names = [f"name{number}" for number in range(3000)]
    turn = dict.fromkeys(names, 1) | {"fields": dict.fromkeys(names, 1), "refused": [*names, [1]]}

    verdict = driver.send_turn(**turn, permissions={"SMS": "DENIED"})

    assert (verdict.code, set(get_rejection_codes(verdict))) == ("applied", {"invalid_data"})
    assert driver.chat.data.permissions == {"SMS": "DENIED"}


def test_a_turn_model_is_a_payload(driver):
    verdict = driver.send_event("user_spoke", Turn(intent=True, fields={"category": "pump"}))
    assert (verdict.rejections, driver.asked_field) == ([], "need")
