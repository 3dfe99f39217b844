"""Text from the AI and from agents, side questions, and the language of replies."""

import pytest

from phaseline.machines import Receipt

KEY = {"change": "key"}


def test_text_from_the_ai_becomes_a_reply(driver):
    driver.send_event("user_spoke", {"text": "Hi"}, event_id="m1")
    assert driver.send_event("ai_spoke", {"text": "Hello!", "reply_to": "m1"}).entry.actor == "ai"
    assert (driver.new_kinds, driver.new_texts) == (["ai"], ["Hello!"])


@pytest.mark.parametrize(
    ("event", "code"), [("handoff_completed", "wrong_state"), ("conversation_ended", "final_state")]
)
def test_text_from_the_ai_is_rejected_under_a_handoff_or_after_the_end(driver, event, code):
    driver.send_event(event)
    assert (driver.send_event("ai_spoke", {"text": "Hello!"}).code, driver.replies) == (code, [])


@pytest.mark.parametrize(
    "events",
    [
        [("user_spoke", {"text": "Never mind"})],
        [("message_received", {"text": "Never mind"})],
        [("handoff_completed", None), ("handed_back", None)],
    ],
)
def test_queued_text_from_the_ai_is_dropped_once_overtaken(driver, events):
    driver.chat.send("ai_spoke", {"text": "Hello!"})
    for event, data in events:
        driver.chat.send(event, data)
    driver.drain_store()
    assert driver.replies == []


def test_text_that_answers_an_earlier_message_is_dropped(driver):
    for event_id in ("m1", "m2"):
        driver.send_event("user_spoke", {"text": event_id}, event_id=event_id)
    driver.send_event("ai_spoke", {"text": "Too late", "reply_to": "m1"})
    driver.send_event("ai_spoke", {"text": "In time", "reply_to": "m2"})
    assert [reply["text"] for reply in driver.replies] == ["In time"]


def test_only_an_agent_in_control_can_speak_as_one(driver):
    text = {"text": "How can I help?", "agent": "desk 4"}
    assert driver.send_event("agent_spoke", text).code == "wrong_state"
    driver.send_event("handoff_completed", {"agent": "desk 4"})
    assert driver.send_event("agent_spoke", text, actor="ai").code == "not_permitted"
    driver.send_event("agent_spoke", text)
    assert driver.replies == [{"kind": "agent", "lang": "en", **text}]


def test_the_open_question_follows_the_answer_to_a_side_question_at_no_cost(driver):
    driver.outcomes["answer_question"] = Receipt.success({"text": "Until six."})
    driver.send_turn(intent=True)
    for _ in range(3):
        driver.send_turn(text="When are you open?", digression=True)

    assert (driver.new_kinds, driver.new_texts[0]) == (["answer", "question"], "Until six.")
    assert driver.get_delivered("answer_question")[0]["text"] == "When are you open?"
    assert driver.situation.focus.get_budget("category") == 2


def test_a_side_question_that_cannot_be_answered_goes_to_an_agent(driver):
    driver.outcomes["answer_question"] = Receipt.failure("refused", final=True)
    driver.send_turn(intent=True, text="Why?", digression=True)
    assert (driver.new_kinds, driver.notifications[0]["text"]) == (
        ["no_answer", "question"],
        "Why?",
    )


@pytest.mark.parametrize(
    ("turns", "expected_language", "expected_text"),
    [
        ([{"lang": "zh-CN"}], "zh", "请问a是什么？"),
        ([{"lang": "pt-BR"}, {"text": "eu quero uma bomba"}], "pt-BR", "Qual é o a?"),
        ([{"lang": "pt-PT"}], "pt", "Qual é o a?"),
        ([{"text": "修理をお願いします"}, {"text": "東京都"}], "ja", "aは何ですか？"),
        ([{"text": "수리를 원합니다"}], "en", "Could you tell me the a?"),
    ],
)
def test_replies_use_the_template_of_the_users_language(
    create_driver, turns, expected_language, expected_text
):
    templates = {"pt-BR": "Qual é o $label?", "ja": "$labelは何ですか？"}
    driver = create_driver({"a": KEY}, replies={"question": templates})
    for turn in turns:
        driver.send_turn(intent=True, **turn)
    assert (driver.new_replies[0]["lang"], driver.new_texts) == (expected_language, [expected_text])


def test_an_empty_list_means_not_said(driver):
    driver.give_fields(category="pump")
    verdict = driver.send_turn(fields={"category": []}, refused=[], permissions=[], cancel=None)
    assert (verdict.rejections, driver.get_value("category")) == ([], "pump")
