import pytest

from phaseline.machines import Rejected
from phaseline.machines.lifecycles import evidence_packets


@pytest.fixture
def task(store):
    task = store.create("task", "t", {"input": {"question": "Will margins recover?"}})
    task.send("started")
    task.send("evidence_recorded", {"id": "10-K", "page": 3, "provider_call": "call-1"})
    return task


def test_a_task_holds_its_input_and_its_evidence_graph(store, task):
    task.send("evidence_recorded", {"id": "margin", "depends_on": ["10-K"], "value": 0.3})
    task.send("evidence_recorded", {"depends_on": ["margin", "10-K"]})
    task.send("cancelled")

    assert task.data.input == {"question": "Will margins recover?"}
    assert [(p.id, p.depends_on, p.content) for p in task.ask(evidence_packets)] == [
        ("10-K", [], {"page": 3}),
        ("margin", ["10-K"], {"value": 0.3}),
        (None, ["margin", "10-K"], {}),
    ]
    assert store.verify().differences == []


def test_a_cycle_a_dangling_link_and_a_reused_id_are_rejected(store, task):
    other_task = store.create("task", "other")
    other_task.send("started")
    other_task.send("evidence_recorded", {"id": "foreign"})
    task.send("evidence_recorded", {"id": "margin", "depends_on": "10-K"})

    for packet, cause in [
        ({"id": "a", "depends_on": "a"}, "cycle: a depends on a"),
        ({"id": "a", "depends_on": ["10-K", "later"]}, "no evidence packet 'later'"),
        ({"id": "a", "depends_on": "foreign"}, "no evidence packet 'foreign'"),
        ({"id": "10-K", "depends_on": "margin"}, "already has another"),
    ]:
        verdict = task.send("evidence_recorded", packet)
        assert verdict.code == "invalid_data" and cause in verdict.reason

    assert task.data.evidence_count == 2


def test_an_exact_repeat_of_a_packet_changes_nothing(task):
    assert task.send("evidence_recorded", {"id": "10-K", "page": 3})

    assert len(task.ask(evidence_packets)) == 1


def test_a_packet_id_may_be_a_long_url(task):
    url = f"https://filings.example/acme#{'x' * 300}"

    assert task.send("evidence_recorded", {"id": url})
    assert task.send("evidence_recorded", {"depends_on": url})


def test_only_its_task_creates_a_packet(store, task):
    with pytest.raises(Rejected, match="task/t"):
        store.create("evidence_packet", "forged", {"task": "t"})
