"""Raw messages: one extraction at a time, each message applied once and in order."""

import os
import signal
from datetime import timedelta

import pytest
from support.charts import PROCESSES
from support.conversation import Driver

from phaseline.machines import Receipt
from phaseline.persistence import ManualClock, Store


def extract_pairs(effect):
    """Read messages of the form `field=value`. A later one wins."""
    pairs = (message["text"].split("=") for message in effect.data["messages"])
    return Receipt.success({"intent": True, "fields": dict(pairs)})


def receive_messages(chat, *texts):
    return [chat.send("message_received", {"text": text}, event_id=text) for text in texts]


def list_batches(driver):
    calls = driver.calls["extract_turn"]
    return [[message["text"] for message in effect.data["messages"]] for _, effect in calls]


@pytest.fixture
def driver(driver):
    driver.outcomes["extract_turn"] = extract_pairs
    return driver


def test_a_burst_costs_one_extraction_and_gets_one_reply(driver):
    texts = ["category=pump", "category=valve", "need=two"]
    receive_messages(driver.chat, *texts, texts[0])
    driver.drain_store()

    assert (list_batches(driver), driver.new_kinds) == ([texts], ["question"])
    assert driver.situation.focus.values == {"category": "valve", "need": "two"}
    assert driver.store.verify().differences == []


def test_a_message_during_a_slow_extraction_is_applied_after_it(driver):
    def extract_slowly(effect):
        driver.outcomes["extract_turn"] = extract_pairs
        receive_messages(driver.chat, "category=valve", "need=two")
        return extract_pairs(effect)

    driver.outcomes["extract_turn"] = extract_slowly
    receive_messages(driver.chat, "category=pump")
    driver.drain_store()

    assert list_batches(driver) == [["category=pump"], ["category=valve", "need=two"]]
    assert (driver.get_value("category"), driver.new_kinds) == ("valve", ["question"])
    [known] = driver.get_delivered("extract_turn")[1]["requirements"]
    assert known["values"] == {"category": "pump"}


def test_the_handler_gets_the_open_question_and_messages_in_the_order_sent(driver):
    driver.send_turn(intent=True)
    driver.chat.send("message_received", {"text": "category=b", "sent_at": "2027-01-01T10:01:00Z"})
    driver.send_event("message_received", {"text": "category=a", "sent_at": "2027-01-01T10:00:00Z"})

    question = {"requirement": 1, "form": "service_request", "field": "category"}
    assert driver.get_delivered("extract_turn")[0]["question"] == question
    assert driver.get_value("category") == "b"


@pytest.mark.parametrize("outcome", ["failure", "unknown", Receipt.dropped("no")])
def test_an_agent_gets_the_text_if_extraction_finally_fails(driver, outcome):
    driver.outcomes["extract_turn"] = outcome
    driver.send_event("message_received", {"text": "need=two"})
    driver.advance_clock(minutes=1)

    assert (driver.reasons, driver.notifications[0]["text"]) == (["extraction_failed"], "need=two")
    assert driver.new_kinds == ["not_understood"]

    driver.outcomes["extract_turn"] = extract_pairs
    driver.send_event("message_received", {"text": "category=pump"})
    assert driver.situation.focus.values == {"category": "pump"}


def test_under_a_handoff_the_text_reaches_the_agent_once_without_waiting(driver):
    driver.outcomes["extract_turn"] = "failure"
    driver.send_event("message_received", {"text": "category=pump"})
    driver.send_event("handoff_completed")
    driver.send_event("message_received", {"text": "need=two"})
    expected_texts = ["category=pump", "need=two"]
    assert [notification["text"] for notification in driver.notifications] == expected_texts

    driver.outcomes["extract_turn"] = extract_pairs
    driver.advance_clock(minutes=1)
    assert (len(driver.notifications), driver.get_value("need"), driver.replies) == (2, "two", [])


def test_a_yes_that_arrived_before_the_confirmation_was_delivered_confirms_nothing(shop):
    shop.outcomes["extract_turn"] = Receipt.success({"confirmed": True})
    shop.queue_turn(form="refund", fields={"amount": 20})
    shop.send_event("message_received", {"text": "yes"})
    assert (shop.situation.confirming, shop.new_kinds) == (True, ["confirmation"])


def kill_during_extraction(url):
    def receive_and_die(effect):
        receive_messages(chat, "category=valve")
        os.kill(os.getpid(), signal.SIGKILL)

    store = Store(url, handlers={"extract_turn": receive_and_die}, clock=ManualClock())
    chat = store.open("conversation", "c")
    receive_messages(chat, "category=pump", "need=two")
    store.drain()


def test_a_burst_with_redelivery_and_a_sigkill_is_applied_once_and_gets_one_reply(url, clock):
    process = PROCESSES.Process(target=kill_during_extraction, args=(url,))
    process.start()
    process.join(60)
    assert process.exitcode == -signal.SIGKILL

    driver = Driver(lambda **options: Store(url, clock=clock, **options), clock)
    with driver.store:
        driver.outcomes["extract_turn"] = extract_pairs
        verdicts = receive_messages(driver.chat, "category=pump", "category=valve", "need=ten")
        assert [verdict.duplicate for verdict in verdicts] == [True, True, False]
        clock.advance(timedelta(hours=1))
        driver.advance_clock(hours=1)

        expected = [["category=pump", "need=two"], ["category=valve", "need=ten"]]
        assert list_batches(driver) == expected
        assert driver.situation.focus.values == {"category": "valve", "need": "ten"}
        assert ([reply["kind"] for reply in driver.replies], driver.reasons) == (["question"], [])
        assert driver.store.verify().differences == []
