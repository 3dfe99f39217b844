"""`get_tools` offers an agent the events that it may send, and nothing else."""

import asyncio
import json
import re

import pytest
from jsonschema import Draft202012Validator

from phaseline.machines import BadInput, Chart, Data, EventType, Rule, Send, State, Update
from phaseline.persistence import AsyncStore, Store


class Proposal(Data):
    """Propose a refund."""

    amount: int


def is_within_limit(ticket, event):
    """The amount is at most 100."""
    return event.data.amount <= 100


def is_flagged(ticket, event):
    return ticket.get("flagged")


def record_note(ticket, event):
    return Update(**event.data, last_actor=event.actor)


def request_approval(ticket, event):
    return Send(event.ref, "approved", optional=True)


TICKET = Chart(
    "ticket",
    ["OPEN", "REVIEW", State("CLOSED", final=True)],
    [
        Rule("OPEN", "proposed", "REVIEW", guard=is_within_limit),
        Rule("OPEN", "escalated", "REVIEW", guard=is_flagged),
        Rule("OPEN", "hurried", actions=request_approval),
        Rule("REVIEW", "approved", "CLOSED"),
        Rule(["OPEN", "REVIEW"], "noted", actions=record_note),
    ],
    events=[
        EventType("proposed", Proposal, senders=["ai"]),
        EventType("escalated", senders=["human", "ai"]),
        EventType("hurried", senders=["user"]),
        EventType("approved", senders=["human"]),
    ],
)


@pytest.fixture
def ticket(open_store):
    return open_store(TICKET).create(TICKET, "t1")


def index_tools(handle, actor="ai"):
    return {tool.name: tool for tool in handle.get_tools(actor=actor)}


def test_the_tools_follow_the_actor_the_state_and_the_guards(ticket):
    assert set(index_tools(ticket)) == {"proposed", "noted"}
    ticket.send("noted", {"flagged": True})
    assert set(index_tools(ticket)) == {"proposed", "escalated", "noted"}

    result = index_tools(ticket)["escalated"]()

    assert result == {
        "accepted": True,
        "code": "applied",
        "reason": "",
        "state": "REVIEW",
        "tools": ["noted"],
    }
    assert set(index_tools(ticket, "human")) == {"approved", "noted"}
    ticket.send("approved")
    assert ticket.get_tools(actor="ai") == []


def test_a_tool_has_the_schema_and_the_conditions_of_its_event(ticket):
    tool = index_tools(ticket)["proposed"]

    validator = Draft202012Validator(tool.parameters)
    assert validator.is_valid({"amount": 5})
    assert not validator.is_valid({"amount": "five"})
    assert tool.description == (
        "Send the event proposed to the ticket. Propose a refund. "
        "It leads to REVIEW, subject to: The amount is at most 100."
    )


@pytest.mark.parametrize(
    ("arguments", "expected_code"),
    [
        ({"amount": 500}, "guard_failed"),
        ({"amount": "all of it"}, "invalid_data"),
        ({"amount": 5, "actor": "human"}, "invalid_data"),
        ({}, "invalid_data"),
        ("not an object", "invalid_data"),
    ],
)
def test_a_rejected_call_returns_its_reason_and_is_in_the_trail(ticket, arguments, expected_code):
    result = json.loads(json.dumps(index_tools(ticket)["proposed"].call(arguments)))

    entry = ticket.history()[-1]
    assert (result["accepted"], result["code"], result["state"]) == (False, expected_code, "OPEN")
    assert (entry.actor, entry.code, entry.reason) == ("ai", expected_code, result["reason"])


def test_no_argument_changes_the_actor_or_the_event(ticket):
    arguments = {"actor": "human", "event": "approved", "event_id": "e1", "self": 1}

    index_tools(ticket)["noted"](**arguments)

    entry = ticket.history()[-1]
    assert (entry.event, entry.actor, entry.event_id) == ("noted", "ai", None)
    assert ticket.data == {**arguments, "last_actor": "ai"}


def test_an_outdated_tool_is_rejected_and_a_repeated_call_changes_nothing(ticket):
    tool = index_tools(ticket)["proposed"]
    first_result = tool.call({"amount": 5}, event_id="call1")

    assert tool.call({"amount": 5}, event_id="call1") == first_result
    assert tool.call({"amount": 5}, event_id="call2")["code"] == "wrong_state"
    assert [entry.accepted for entry in ticket.history()] == [True, True, False]


def test_a_rejected_optional_part_is_reported(ticket):
    result = index_tools(ticket, "user")["hurried"]()

    assert result["accepted"]
    assert [(part["event"], part["code"]) for part in result["rejected_parts"]] == [
        ("approved", "wrong_state")
    ]


@pytest.mark.parametrize("actor", ["AI", None])
def test_an_unknown_actor_is_bad_input(ticket, actor):
    with pytest.raises(BadInput, match="actor"):
        ticket.get_tools(actor=actor)


def test_an_object_that_belongs_to_another_has_no_tools():
    store = Store()
    store.open("conversation", "c1")

    assert store.get("requirement/c1.1").get_tools(actor="user") == []


def test_every_event_name_becomes_a_distinct_name_that_providers_accept():
    events = ["付款", "退款", "order.paid", "order_paid", "3d", "x" * 100, "x" * 101]
    handle = Store().create(Chart("c", ["OPEN"], [Rule("OPEN", events)]), "1")

    tools = index_tools(handle)

    assert [tool.event for tool in tools.values()] == events
    assert all(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII) for name in tools)
    assert all(tool()["tools"] == list(tools) for tool in tools.values())


def test_the_tools_of_an_async_handle_are_awaited():
    async def propose_refund():
        async with AsyncStore() as store:
            handle = await store.create(TICKET, "t1")
            tools = {tool.name: tool for tool in await handle.get_tools(actor="ai")}
            return await tools["proposed"](amount=5)

    assert asyncio.run(propose_refund())["state"] == "REVIEW"
