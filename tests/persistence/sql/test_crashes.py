"""Real processes, killed at random. PHASELINE_KILLS=200 makes the long run."""

import os
import signal
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random

from support.charts import ALARM, DIALOGUE, PROCESSES

from phaseline.machines import Receipt
from phaseline.persistence import Handler, Store

KILL_COUNT = int(os.environ.get("PHASELINE_KILLS", 24))
LEASE = timedelta(seconds=30)


def append_line(path, *fields):
    with open(path, "a") as file:
        file.write(" ".join(fields) + "\n")


def read_lines(path):
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def open_generation(url, directory, generation, kill_stage=None):
    """Open a store whose clock is past the leases of every earlier `generation`."""

    def submit_request(effect):
        for stage in ("before", "after"):
            time.sleep(0.002)
            if kill_stage == stage:
                os.kill(os.getpid(), signal.SIGKILL)
            if stage == "before":
                append_line(directory / "service", effect.owner, effect.id)
        return Receipt.success()

    def reconcile_request(effect):
        was_received = [effect.owner, effect.id] in read_lines(directory / "service")
        return Receipt.success() if was_received else Receipt.failure("it never came")

    handlers = {
        "service_request": Handler(submit_request, lease=LEASE, reconcile=reconcile_request),
        "reply": Handler(lambda effect: Receipt.success(), lease=LEASE, idempotent=True),
    }
    clock_offset = 2 * LEASE * generation
    return Store(
        url, charts=[ALARM], handlers=handlers, clock=lambda: datetime.now(UTC) + clock_offset
    )


def send_dialogue(store, directory, id):
    store.open("alarm", id)
    chat = store.open("conversation", id)
    for n, turn in enumerate(DIALOGUE):
        assert chat.send("user_spoke", turn, event_id=f"m{n}")
        append_line(directory / "acknowledged", id, f"m{n}")
        store.drain()


def get_last_started_id(directory):
    return max((int(id) for id, _ in read_lines(directory / "acknowledged")), default=0)


def run_until_killed(url, directory, generation, kill_stage, ready_barrier):
    store = open_generation(url, directory, generation, kill_stage)
    ready_barrier.wait(20)
    for id in count(get_last_started_id(directory)):  # the interrupted dialogue is sent again
        send_dialogue(store, directory, str(id))


def assert_invariants(store, directory):
    """Assert what must hold at any time, before any recovery."""
    trail = store.log()
    event_id_counts = Counter((e.ref, e.event_id) for e in trail if e.event_id)
    assert all(
        event_id_counts[f"conversation/{id}", m] == 1
        for id, m in read_lines(directory / "acknowledged")
    )
    received = Counter(owner for owner, _ in read_lines(directory / "service"))
    assert set(received.values()) <= {1}
    succeeded = store.effects(name="service_request", status="succeeded")
    assert all(received[effect.owner] for effect in succeeded)
    confirmed = {effect.owner.partition("/")[2] for effect in succeeded}
    assert {handle.id for handle in store.find("requirement", "SUMMARIZED")} <= confirmed
    assert set(Counter(e.ref for e in trail if e.event == "rang").values()) <= {1}


def test_sigkill_at_any_time_loses_and_duplicates_nothing(url, tmp_path):
    random, generation_count = Random(4), KILL_COUNT // 2
    for generation in range(generation_count):
        kill_stage, ready_barrier = (
            {1: "before", 3: "after"}.get(generation % 6),
            PROCESSES.Barrier(3),
        )
        arguments = url, tmp_path, generation, kill_stage, ready_barrier
        processes = [PROCESSES.Process(target=run_until_killed, args=arguments) for _ in range(2)]
        for process in processes:
            process.start()
        ready_barrier.wait(20)
        for process in processes:
            process.join(10 if kill_stage else random.uniform(0.02, 0.15))
            process.kill()
            process.join()
            assert process.exitcode == -signal.SIGKILL
        with open_generation(url, tmp_path, generation) as store:
            assert_invariants(store, tmp_path)

    dialogue_count = get_last_started_id(tmp_path) + 2
    for generation in range(
        generation_count, generation_count + 100, 25
    ):  # long enough for every back-off
        with open_generation(url, tmp_path, generation) as store:
            for id in (dialogue_count - 2, dialogue_count - 1):
                send_dialogue(store, tmp_path, str(id))
    with open_generation(url, tmp_path, generation_count + 100) as store:
        assert_invariants(store, tmp_path)
        assert len(read_lines(tmp_path / "service")) == dialogue_count
        assert (
            store.counts("requirement")["SUMMARIZED"]
            == store.counts("alarm")["RUNG"]
            == dialogue_count
        )
        assert any(e.kind == "receipt" and e.data["outcome"] == "unknown" for e in store.log())
        assert store.verify().differences == []
