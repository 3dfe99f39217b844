"""The transcript, and the live conversation of a returning customer."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.conversation import Driver

from phaseline.machines import BadInput, NotFound, Receipt
from phaseline.machines.conversation import Form, conversation_chart

DENIAL = {"permissions": {"SMS": "DENIED"}}


@pytest.fixture
def driver(open_store, clock):
    return Driver(open_store, clock)


def list_lines(messages):
    return [(message.speaker, message.text) for message in messages]


def test_the_transcript_has_what_was_received_and_delivered_in_order(driver):
    driver.queue_turn(text="I need a quote", intent=True)  # its question is dropped
    driver.outcomes["extract_turn"] = Receipt.success({"fields": {"category": "pump"}})
    driver.send_event("message_received", {"text": "For a pump"})
    driver.send_event("agent_spoke", {"text": "Rejected: no handoff"})
    driver.send_event("handoff_completed")
    driver.send_event("agent_spoke", {"text": "Hello", "agent": "desk 4"})

    messages = driver.store.get_transcript("conversation/c")

    assert list_lines(messages) == [
        ("user", "I need a quote"),
        ("user", "For a pump"),
        ("assistant", "What exactly do you need?"),
        ("agent", "Hello"),
    ]
    assert (messages[2].kind, messages[3].agent) == ("question", "desk 4")


def test_an_unknown_reply_appears_once_it_is_proven_and_only_once(driver):
    driver.outcomes["reply"] = "unknown"
    driver.send_turn(intent=True)
    assert driver.store.get_transcript("conversation/c") == []
    for _ in range(2):
        driver.store.resolve("conversation/c#reply.1", Receipt.success())
    assert len(driver.store.get_transcript("conversation/c")) == 1


@pytest.mark.parametrize("newest_first", [False, True])
def test_pages_cover_the_transcript_once(driver, newest_first, monkeypatch):
    monkeypatch.setattr("phaseline.persistence.conversations.PAGE_SIZE", 4)
    for number in range(4):
        driver.send_turn(text=f"Message {number}", intent=True, resume=True)
    messages, after = [], None
    options = {"limit": 3, "newest_first": newest_first}
    while page := driver.store.get_transcript("conversation/c", after=after, **options):
        messages += page
        after = page[-1].id

    expected = driver.store.get_transcript("conversation/c")
    assert len(expected) == 8 and messages == (expected[::-1] if newest_first else expected)


def test_erasure_covers_the_transcript_and_the_inbox(driver):
    driver.send_turn(text="My private words", intent=True)
    driver.chat.send("message_received", {"text": "More private words"})
    driver.store.erase("conversation/c")

    assert driver.store.get_transcript("conversation/c") == []
    assert "private" not in repr((driver.store.log(), driver.store.effects(), driver.chat.data))


def test_the_transcript_is_read_without_the_form(open_store, clock):
    form = Form.parse({"name": "own", "fields": {"a": {"change": "key"}}, "required": ["a"]})
    Driver(open_store, clock, conversation_chart(form)).send_turn(text="Hello", intent=True)
    assert len(open_store().get_transcript("conversation/c")) == 2


def test_only_an_existing_conversation_has_a_transcript(driver):
    with pytest.raises(NotFound, match="conversation/other"):
        driver.store.get_transcript("conversation/other")
    with pytest.raises(BadInput, match="not a conversation"):
        driver.store.get_transcript("requirement/c.1")


def test_a_customer_gets_the_live_conversation_or_a_successor_with_the_permissions(driver):
    store = driver.store
    assert store.open_conversation("c") == driver.chat
    driver.send_turn(lang="zh", **DENIAL)

    for expected_id in ("c~2", "c~3"):
        store.open_conversation("c").send("conversation_ended")
        successor = store.open_conversation("c")
        assert (successor.id, successor.data.language) == (expected_id, "zh")
        assert successor.data.permissions == DENIAL["permissions"]


def test_a_denial_reaches_the_requests_of_earlier_conversations_and_the_successor(driver):
    driver.start_request()
    driver.send_event("conversation_ended")
    successor = driver.store.open_conversation("c")

    successor.send("user_spoke", DENIAL, deliver=True)
    assert driver.last_call["permissions"] == DENIAL["permissions"]

    driver.send_turn(permissions={"EMAIL": "DENIED"})
    assert successor.data.permissions == {"SMS": "DENIED", "EMAIL": "DENIED"}


def test_an_erased_conversation_gets_a_successor(driver):
    driver.store.erase("conversation/c")
    assert driver.store.open_conversation("c").send("user_spoke", {"intent": True})


@pytest.mark.parametrize("customers", [("c", "c~2"), ("c~2", "c")])
def test_a_customer_whose_id_looks_like_a_successor_never_shares_a_conversation(driver, customers):
    driver.send_event("conversation_ended")
    first_refs = [driver.store.open_conversation(customer).ref for customer in customers]
    assert len(set(first_refs)) == 2
    assert [driver.store.open_conversation(customer).ref for customer in customers] == first_refs


def test_concurrent_calls_open_one_successor(driver):
    driver.send_event("conversation_ended")
    with ThreadPoolExecutor(4) as pool:
        handles = list(pool.map(driver.store.open_conversation, ["c"] * 8))
    assert {handle.id for handle in handles} == {"c~2"}
