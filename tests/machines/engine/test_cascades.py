import pytest

from phaseline.machines import (
    Chart,
    Create,
    Emit,
    Erase,
    EventType,
    Receipt,
    Rejected,
    Rule,
    RunawayCascade,
    Send,
    State,
    Update,
)


def run_script(data, event):
    """Yield one outcome for each `[kind, *arguments]` item of the payload's `do` list."""
    for kind, *arguments in event.data.get("do", ()):
        if kind == "create":
            yield Create(*arguments)
        elif kind == "set":
            yield Update(**arguments[0])
        elif kind == "emit":
            yield Emit("letter", *arguments)
        elif kind == "erase":
            yield Erase(*arguments)
        else:
            yield Send(*arguments, optional=kind == "optional", last=kind == "last")


def find_red_nodes(data, event):
    return Update(red=[snapshot.id for snapshot in event.find("node", "ON", colour="red")])


def is_not_negative(data, event):
    """The level never drops below zero."""
    return data.get("level", 0) >= 0


NODE = Chart(
    "node",
    ["ON", State("OFF", final=True)],
    [
        Rule("ON", "ran", actions=run_script),
        Rule("ON", "stopped", "OFF"),
        Rule("ON", "signed"),
        Rule("ON", "counted", actions=find_red_nodes),
        Rule("ON", "echoed", actions=lambda data, event: Send(event.ref, "echoed")),
    ],
    events=[EventType("signed", direct=True)],
    invariants=[is_not_negative],
    indexes={"colour": lambda data, state: data.get("colour")},
    related=["node", "job"],
    kept=["level"],
)


@pytest.fixture
def nodes(store):
    return [store.create(NODE, name) for name in "abc"]


def send_script(node, *script, **options):
    return node.send("ran", {"do": script}, **options)


def test_a_cascade_runs_first_in_first_out_and_last_sends_wait(nodes):
    nested = {"do": [["send", "node/c", "stopped"]]}
    verdict = send_script(
        nodes[0],
        ["last", "node/a", "stopped"],
        ["send", "node/b", "ran", nested],
        ["send", "node/c", "ran"],
    )
    assert [(entry.id, entry.event, entry.cause) for entry in verdict.entries] == [
        ("node/a#2", "ran", None),
        ("node/b#2", "ran", "node/a#2"),
        ("node/c#2", "ran", "node/a#2"),
        ("node/c#3", "stopped", "node/b#2"),
        ("node/a#3", "stopped", "node/a#2"),
    ]


def test_a_rejected_required_send_aborts_the_commit_and_stores_the_rejection(nodes, store):
    nodes[2].send("stopped")
    entry_count = len(store.log())
    script = [["set", {"x": 1}], ["emit"], ["create", "node/d"], ["send", "node/c", "stopped"]]
    verdict = send_script(nodes[0], *script)
    assert (verdict.code, "node/c rejected stopped" in verdict.reason) == ("final_state", True)
    assert (store.log()[entry_count:], store.effects(), nodes[0].data) == ([verdict.entry], [], {})
    assert store.find(NODE) == nodes


def test_a_rejected_optional_send_is_recorded_and_the_cascade_continues(nodes):
    verdict = send_script(nodes[0], ["optional", "node/c", "signed"], ["send", "node/b", "stopped"])
    assert (verdict.code, [entry.code for entry in verdict.rejections]) == (
        "applied",
        ["not_permitted"],
    )
    assert "OFF" in nodes[1].state


def test_a_query_sees_the_changes_of_its_own_commit(store):
    a, *_ = (store.create(NODE, name, {"colour": "red"}) for name in "abc")
    script = [["send", "node/b", "stopped"], ["create", "node/d", {"colour": "red"}]]
    send_script(a, *script, ["send", "node/a", "counted"])
    assert a.data["red"] == ["a", "c", "d"]


def test_related_values_propagate_through_a_cascade(nodes, store):
    nodes[0].send("ran", {"job": "j1", "do": [["send", "node/b", "stopped"]]}, actor="market")
    assert [(entry.ref, entry.source) for entry in store.log(job="j1")] == [
        ("node/a", "market"),
        ("node/b", "market"),
    ]


def test_a_cycle_is_stopped_but_a_wide_fan_out_is_not(nodes):
    with pytest.raises(RunawayCascade, match="circle"):
        nodes[0].send("echoed")
    assert [entry.code for entry in nodes[0].history()] == ["applied", "error"]
    assert len(send_script(nodes[0], *(["create", f"node/{n}"] for n in range(500))).entries) == 501


def test_a_violated_invariant_applies_nothing_and_halts_the_object(nodes, open_store):
    a, b, _ = nodes
    send_script(b, ["emit"])
    verdict = send_script(
        a, ["set", {"x": 1}], ["send", "node/b", "ran", {"do": [["set", {"level": -1}]]}]
    )
    assert (verdict.code, a.data, b.data, a.snapshot.halted) == ("halted", {}, {}, None)
    assert "never drops below zero" in b.history()[-1].reason
    store = open_store(NODE, handlers={"letter": lambda effect: Receipt.success()})
    assert store.drain().delivered == 0
    assert (b.send("signed", event_id="s").code, b.allowed()) == ("halted", [])

    store.release("node/b", "looked at it")

    assert store.drain().delivered == 1
    assert b.send("signed", event_id="s").code == "applied"


def test_an_event_sent_to_a_halted_object_is_applied_on_release(nodes, store):
    a, b, _ = nodes
    send_script(b, ["set", {"level": -1}])
    send_script(a, ["optional", "node/b", "stopped"])
    store.release("node/b")
    assert "OFF" in b.state


def test_creation_data_that_violates_an_invariant_halts_nothing(store):
    with pytest.raises(Rejected, match="invalid_data"):
        store.create(NODE, "a", {"level": -1})
    assert store.create(NODE, "a").send("signed")


def test_erasure_covers_data_trail_effects_and_later_rejections(nodes, store):
    a = nodes[0]
    send_script(
        a, ["set", {"level": 3, "colour": "private"}], ["emit", {"text": "private"}], event_id="e"
    )
    a.send("stopped")
    store.erase("node/a")
    assert send_script(a, ["set", {"x": "private"}]).code == "final_state"
    assert send_script(a, ["anything"], event_id="e").duplicate
    assert "private" not in repr([store.log(), store.effects(), a.snapshot])
    assert (a.data, store.find(NODE, colour="private")) == ({"level": 3}, [])
    assert [entry.event for entry in a.history()] == ["created", "ran", "stopped", "erased", "ran"]


def test_one_event_can_be_erased_from_an_active_object(nodes):
    a, b, _ = nodes
    send_script(b, ["set", {"note": "private"}])
    send_script(a, ["erase", "node/b", "ran", ["note"]])
    assert "private" not in repr([b.history(), b.data])
    assert b.send("signed")
