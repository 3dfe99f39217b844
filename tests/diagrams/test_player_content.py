"""What the player shows in Chromium for each step."""

import re
from datetime import timedelta
from pathlib import Path

import pytest
from support.cli import write_file
from support.player import (
    FIND_LOW_CONTRAST_TEXTS,
    IS_IN_VIEW,
    ORDER,
    create_conversation,
    draw_history,
    get_current_step,
    get_strip_states,
)

from phaseline.machines import Receipt
from phaseline.persistence import ManualClock, Store


def test_an_effect_has_the_status_that_it_had_at_each_step(open_player):
    store = Store(charts=[ORDER], handlers={"charge": lambda effect: Receipt.unknown("timed out")})
    order = store.create(ORDER, "o")
    order.send("ordered")
    store.drain()
    order.send("noted", {"note": "still waiting"})
    store.resolve("order/o#charge.1", Receipt.success())
    page = open_player(draw_history(order), "#step=2")

    assert page.locator("#steps .effect .badge").all_text_contents() == [
        "outcome unknown",
        "succeeded",
    ]
    assert "outcome unknown" in page.inner_text("#details .effects")
    page.keyboard.press("ArrowRight")
    assert re.search("outcome unknown.*since step 2", page.inner_text("#details .effects"))
    page.keyboard.press("ArrowRight")
    assert "succeeded" in page.inner_text("#details .effects")


def test_a_failed_attempt_is_final_only_when_no_retry_follows(open_player):
    clock = ManualClock()
    store = Store(charts=[ORDER], clock=clock, handlers={"charge": lambda _: Receipt.failure("no")})
    order = store.create(ORDER, "o")
    order.send("ordered")
    store.drain()
    clock.now += timedelta(hours=1)
    store.drain()

    page = open_player(draw_history(order))

    assert page.locator("#steps .badge").all_text_contents() == ["failed, will retry", "failed"]


def test_the_demo_shows_its_timeout_as_unknown_although_it_succeeds_later(open_player, demo_paths):
    page = open_player(demo_paths["en"])

    page.click("[data-jump=undelivered]")

    assert re.search("service_request.*outcome unknown", get_current_step(page).inner_text())


def test_a_changed_value_comes_first_with_its_old_and_new_value(open_player):
    conversation = create_conversation(
        {"intent": True, "fields": {"category": "pump", "contact": "Buyer"}},
        {"fields": {"contact": "Manager"}},
    )

    page = open_player(draw_history(conversation), "#step=3")

    change = page.locator("#details .change").first
    assert change.locator("code, del, ins").all_text_contents() == [
        "fields.contact.value",
        '"Buyer"',
        '"Manager"',
    ]
    assert change.evaluate(IS_IN_VIEW)
    assert "pump" not in page.inner_text("#details")
    page.click("summary[data-key=data]")
    page.wait_for_selector("#details dd:text('pump')")


def test_an_old_value_is_exact_where_the_trail_omits_a_default(open_player):
    conversation = create_conversation({"intent": True, "fields": {"category": "pump"}})

    page = open_player(draw_history(conversation), "#step=2")

    change = page.locator("#details .change", has_text="fields.category.status")
    assert change.locator("del, ins").all_text_contents() == ['"UNKNOWN"', '"VALID"']


def test_a_large_integer_is_not_rounded(open_player):
    order = Store(charts=[ORDER]).create(ORDER, "o")
    order.send("noted", {"note": 2**53 + 1})

    page = open_player(draw_history(order), "#step=2")

    assert page.inner_text("#details ins") == str(2**53 + 1)


@pytest.mark.parametrize("command", [("diagram", "-o"), ("simulate", "--diagram")])
def test_a_failed_scenario_opens_at_its_step_with_expected_and_actual(open_player, cli, command):
    scenario = """
        chart: conversation
        steps:
          - means: {intent: true}
          - send: handoff_completed
            expect: {state: PAUSED}
          - send: handed_back
    """
    cli.check(command[0], write_file("s.yaml", scenario), command[1], "run.html", exit_code=1)

    page = open_player(Path("run.html"))

    assert page.inner_text("#failure-link") == "Scenario failed at step 3"
    failure = get_current_step(page).locator(".failure")
    expected, actual = failure.locator("dd").all_text_contents()
    assert expected == "PAUSED" and "HUMAN_HANDOFF" in actual
    assert "s.yaml:5" in failure.inner_text() and failure.evaluate(IS_IN_VIEW)
    assert page.evaluate(FIND_LOW_CONTRAST_TEXTS) == []


def test_chinese_covers_states_reasons_and_controls(open_player):
    conversation = create_conversation({"intent": True, "text": "我想询价"}, "handed_back")

    page = open_player(draw_history(conversation, lang="zh"), "#step=3")

    assert "收集中" in get_strip_states(page, "requirement/c.1")[0]
    assert "当前状态是" in get_current_step(page).inner_text()
    translated_selectors = ".chip, .state-change strong, .rejection p, .sender, footer button, h3"
    text = " ".join(page.locator(translated_selectors).all_text_contents())
    assert re.findall("[A-Za-z_]{3,}", text) == []


def test_the_demo_is_a_chat_with_headings_and_folded_delivery_details(open_player, demo_paths):
    page = open_player(demo_paths["en"], "#step=2")

    assert page.locator("#steps h2").count() >= 3
    assert get_current_step(page).locator(".bubble .sender").all_text_contents() == [
        "User",
        "Assistant",
    ]
    receipt_count = page.locator("#steps .trigger .event:text-is('receipt')").count()
    assert receipt_count <= 2  # only those that arrive late, which are part of the story
    assert "outcome:" not in page.inner_text("#details") and not page.locator(".entry").count()
    page.click("summary[data-key=entries]")
    page.wait_for_selector(".entry strong:text-is('receipt')")


def test_the_diagram_highlights_active_states_applied_rules_and_rejections(open_player):
    order = Store(charts=[ORDER]).create(ORDER, "o")
    order.send("ordered")
    order.send("escalated")
    page = open_player(draw_history(order))

    page.locator("#steps li").nth(1).click()
    assert page.locator(".state.active > .name").all_text_contents() == ["PAYING"]
    assert page.locator(".link.applied text").all_text_contents() == ["ordered"]
    page.click("#show-rules")
    assert page.locator(".link.applied text").all_text_contents() == ["ordered", "/ charge_card"]
    page.keyboard.press("End")
    assert page.locator(".rejecting > .name").all_text_contents() == ["PAYING"]
    assert "wrong_state" in get_current_step(page).inner_text()


def test_an_undelivered_reply_does_not_look_like_a_delivered_one(open_player):
    conversation = Store().create("conversation", "c")
    conversation.send("user_spoke", {"intent": True})

    page = open_player(draw_history(conversation))

    assert page.locator(".reply").count() == 0
    assert page.inner_text(".unsent .badge") == "pending"


def test_a_burst_of_raw_messages_reads_as_a_chat_with_no_receipt_steps(open_player):
    conversation = create_conversation(
        handlers={"extract_turn": lambda effect: Receipt.success({"intent": True})}
    )
    for text in ("hi", "I need a pump"):
        conversation.send("message_received", {"text": text})
    conversation.store.drain()

    page = open_player(draw_history(conversation))

    assert page.locator(".sender").all_text_contents() == ["User", "User", "Assistant"]
    assert page.inner_text("#position") == "1 / 3"


def test_an_erased_conversation_plays_without_its_content(open_player):
    conversation = create_conversation({"text": "a private wish", "intent": True})
    conversation.store.erase(conversation.ref)

    page = open_player(draw_history(conversation), "#step=2")

    assert "erased" in get_current_step(page).inner_text()
    assert "private wish" not in page.content()


def test_what_a_user_typed_stays_text(open_player):
    text = '</script><img src=x onerror="throw 1"><!-- {{document}} $& \\ "'
    conversation = create_conversation({"text": text, "intent": True, "fields": {"need": text}})

    page = open_player(draw_history(conversation, title=text), "#step=2")

    assert page.inner_text(".bubble.user p") == page.inner_text("h1") == text
    assert page.locator("img").count() == 0
