"""Cost is measured in function calls, which do not depend on the machine's speed."""

from cProfile import Profile
from pstats import Stats

import pytest

from phaseline.machines import Event, Receipt
from phaseline.machines.lifecycles import evidence_packets, startable_tasks
from phaseline.persistence import Store

SHAPES = {
    "all into one": lambda index, size: (
        {"uses": [f"t{k}" for k in range(index)]} if index == size - 1 else {}
    ),
    "one into all": lambda index, size: {"requires": ["t0"] if index else []},
    "chain": lambda index, size: {"requires": [f"t{index - 1}"] if index else []},
}
PROPOSAL = {"kind": "watchlist", "user": "ann", "payload": {"fin_object": "ACME"}}
HANDLERS = {
    "run_task": lambda effect: Receipt.success({"result": 1}),
    "merge_results": lambda effect: Receipt.success({"output": len(effect.data["results"])}),
}


def count_calls(function, *arguments):
    profile = Profile()
    profile.runcall(function, *arguments)
    return Stats(profile).total_calls


def create_group(store, group_id, shape, size, **options):
    tasks = {f"t{index}": SHAPES[shape](index, size) for index in range(size)}
    plan = {"main": f"t{size - 1}", "tasks": tasks, "max_concurrency": 8}
    return store.create("task_group", group_id, plan | options)


def run_by_host(store, group_id, shape, size):
    group = create_group(store, group_id, shape, size)
    steps = (("started", None), ("result_produced", {"result": 1, "candidates": [PROPOSAL]}))
    while ids := group.ask(startable_tasks):
        assert all(store.send_many(Event(f"task/{id}", *step) for step in steps for id in ids))
    assert len(group.send("merge_committed", {"output": "merged"}).entries) > size
    assert "MERGED" in group.state and group.data.outcome == "full"


def run_by_handlers(store, group_id, shape, size):
    max_concurrency = None if shape == "one into all" else 8  # None starts all in one commit
    options = {"auto_start": True, "max_concurrency": max_concurrency}
    group = create_group(store, group_id, shape, size, **options)
    store.drain()
    assert group.data.output == size


def fail_first_task(store, group_id, shape, size):
    group = create_group(store, group_id, shape, size)
    store.get("task", f"{group_id}.t0").send("failed")
    assert "ALL_COMPLETED" in group.state


@pytest.mark.parametrize(
    ("run_group", "shape", "file_name"),
    [
        (run_by_host, "all into one", "store.db"),
        (run_by_host, "one into all", None),
        (run_by_host, "chain", None),
        (run_by_handlers, "all into one", None),
        (run_by_handlers, "one into all", None),
        (fail_first_task, "chain", None),
    ],
)
def test_a_task_in_a_group_of_1000_costs_no_more_than_in_one_of_100(
    run_group, shape, file_name, tmp_path
):
    with Store(file_name and tmp_path / file_name, handlers=HANDLERS) as store:
        run_group(store, "warm-up", shape, 3)

        small, large = (
            count_calls(run_group, store, f"g{size}", shape, size) / size for size in (100, 1000)
        )

    assert large < small * 1.1


def create_judgments(store, fin_object, count):
    data = {"fin_object": fin_object, "thesis": "T", "invalid_if": [{"metric": "p", "below": 1}]}
    steps = (("created", data), ("confirmed", None))
    refs = [f"judgment/{fin_object}{index}" for index in range(count)]
    store.send_many(Event(ref, *step) for ref in refs for step in steps)


def send_observation(store, fin_object, count):
    verdict = store.get("fin_object", fin_object).send("market_observed", {"metrics": {"p": 0}})
    assert sum(len(entry.effects) for entry in verdict.entries) == count


@pytest.mark.parametrize("file_name", [None, "store.db"])
def test_one_observation_reaches_10000_judgments_at_the_same_cost_each(file_name, tmp_path):
    costs = []
    with Store(file_name and tmp_path / file_name) as store:
        for fin_object, count in {"WARM": 1, "FEW": 100, "MANY": 10_000, "AGAIN": 100}.items():
            create_judgments(store, fin_object, count)
            store.find("judgment", limit=1)  # the memory back end indexes at the first query
            costs.append(count_calls(send_observation, store, fin_object, count) / count)

        assert store.counts("judgment")["TRIGGERED"] == 10_201
    assert max(costs[2:]) < costs[1] * 1.1


def test_the_500th_evidence_packet_costs_no_more_than_the_10th(tmp_path):
    with Store(tmp_path / "store.db") as store:
        task = store.create("task", "t")
        task.send("started")
        packets = [{"id": f"p{index}", "depends_on": [f"p{index - 1}"]} for index in range(501)]
        packets[0]["depends_on"] = []

        costs = []
        for start, end in ((0, 10), (11, 500)):
            store.send_many(Event(task.ref, "evidence_recorded", p) for p in packets[start:end])
            costs.append(count_calls(task.send, "evidence_recorded", packets[end]))

        assert len(task.ask(evidence_packets)) == 501
    assert costs[1] < costs[0] * 1.1
