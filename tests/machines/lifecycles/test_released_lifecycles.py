"""Objects that release 0.1.0 left unfinished get today's rules. See `fixtures/`."""

import shutil
from pathlib import Path

import pytest

from phaseline.machines import Receipt
from phaseline.machines.lifecycles import evidence_packets, visible_output

FIXTURE = Path(__file__).parent / "fixtures" / "0001-unfinished.sqlite"
HANDLERS = {
    "compress_context": lambda effect: Receipt.success({"tokens": 100, "anchors": []}),
    "judgment_signal": lambda effect: Receipt.failure("down", final=True),
}


@pytest.fixture
def database(tmp_path):
    return shutil.copy(FIXTURE, tmp_path)


@pytest.fixture
def store(open_store):
    store = open_store(handlers=HANDLERS)
    assert store.verify().differences == []
    yield store
    assert store.verify().differences == []


def test_a_group_merges_only_once_its_archived_session_is_resumed(store):
    group = store.get("task_group/g")
    assert group.send("merge_committed", {"output": None}).code == "guard_failed"

    store.get("session/archived").send("resumed")

    assert group.send("merge_committed", {"output": None})
    assert group.ask(visible_output).explanation.endswith("The feed timed out.")


def test_the_next_message_repeats_a_failed_compression(store):
    session = store.get("session/held")

    session.send("message_added", {"tokens": 5})
    store.drain()

    assert (session.data.tokens, session.data.held) == (405, [])


def test_a_queued_signal_that_fails_arms_its_condition_again(store):
    judgment = store.get("judgment/j")

    store.drain()

    assert "ACTIVE" in judgment.state and judgment.data.touched == []


def test_a_running_task_starts_its_evidence_graph(store):
    task = store.get("task/t")

    assert task.send("evidence_recorded", {"id": "10-K", "page": 3})

    assert [packet.content for packet in task.ask(evidence_packets)] == [{"page": 3}]
