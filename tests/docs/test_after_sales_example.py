"""The FastAPI example, with its worker thread and a SQLite file."""

import importlib
import sys
import time
from itertools import count
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "docs/examples"
MESSAGE_IDS = map(str, count())


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES_DIRECTORY)
        patch.setenv("PHASELINE_DB", str(tmp_path_factory.mktemp("example") / "after_sales.db"))
        patch.delenv("PHASELINE_MODEL", raising=False)
        application = importlib.import_module("after_sales_app")
        with application.store, TestClient(application.app) as client:
            yield client
        del sys.modules["after_sales_app"]


def get_transcript(client, customer):
    return client.get(f"/conversations/{customer}/transcript").json()


def wait_until_replied(client, customer, expected_text, timeout=30):
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        last_message = get_transcript(client, customer)[-1]
        if last_message["speaker"] == "assistant" and expected_text in last_message["text"]:
            return last_message["text"]
        time.sleep(0.01)
    pytest.fail(f"expected {expected_text!r} at the end of {get_transcript(client, customer)}")


def run_dialogue(client, customer, expected_replies):
    """Send each message, and wait for the reply that contains its expected text."""
    for text, expected_text in expected_replies:
        message = {"id": next(MESSAGE_IDS), "text": text}
        assert client.post(f"/customers/{customer}/messages", json=message).status_code == 202
        wait_until_replied(client, customer, expected_text)


def test_a_repair_is_booked_around_a_lookup(client):
    dialogue = [
        ("Hello", "What can I help you with?"),
        ("My pump is leaking, can you fix it?", "Is it under warranty?"),
        ("Yes, the serial number is AB123456", "Which day"),
        ("Where is my order 100001?", "Back to your earlier request"),
        ("The day after tomorrow, please", "Which number"),
        ("020 7946 0958", "Is that correct?"),
        ("Yes, thanks", "Booked as T-c1.1."),
    ]
    run_dialogue(client, "c1", dialogue)

    lookup_reply = {"speaker": "assistant", "text": "Order 100001 is on its way."}
    assert lookup_reply in get_transcript(client, "c1")


def test_a_quote_is_requested_in_chinese(client):
    dialogue = [
        ("你好，想买二十个阀门", "哪个邮箱"),
        ("发到 buyer@example.com 吧", "产品：阀门；数量：20"),
    ]
    run_dialogue(client, "c2", dialogue)


def test_a_refund_waits_for_approval_and_a_rejected_amount_is_asked_for_again(client):
    def approve_refund():
        return client.post("/conversations/c3/approved", params={"agent": "desk"}).status_code

    run_dialogue(client, "c3", [("I want a refund for order 100002", "How much")])
    assert approve_refund() == 409
    confirmation = ("Yes", "A colleague has to approve")
    run_dialogue(client, "c3", [("£90", "reason"), ("It arrived broken", "correct?"), confirmation])
    assert approve_refund() == 200
    wait_until_replied(client, "c3", "more than the order's total")
    run_dialogue(client, "c3", [("Make it £85.50", "85.5"), confirmation])
    assert approve_refund() == 200
    wait_until_replied(client, "c3", "Your request has been submitted")


def test_a_redelivered_message_is_applied_once_and_bad_requests_are_refused(client):
    message = {"id": "same", "text": "I need a quote"}
    for _ in range(2):
        assert client.post("/customers/c4/messages", json=message).status_code == 202
    wait_until_replied(client, "c4", "a pump, a valve or a filter")

    assert [item["speaker"] for item in get_transcript(client, "c4")] == ["user", "assistant"]
    assert client.post("/customers/c4/messages", json=message | {"text": "x"}).status_code == 409
    assert client.get("/conversations/unknown/transcript").status_code == 404
