"""Timed uses of the lifecycles and the outbox."""

from itertools import count

from workloads import JOB, succeed

from phaseline.machines import Event, Receipt
from phaseline.machines.lifecycles import startable_tasks
from phaseline.persistence import Store

object_ids = map(str, count())


def build_task_chain(task_count):
    return {
        f"t{index}": {"requires": [f"t{index - 1}"] if index else []} for index in range(task_count)
    }


def prepare_task_group(environment, task_count):
    store = Store(environment.create_path())
    plan = {"main": "t0", "tasks": build_task_chain(task_count)}

    def run_group():
        group = store.create("task_group", next(object_ids), plan)
        while task_ids := group.ask(startable_tasks):
            task = store.get("task", task_ids[0])
            assert task.send("started") and task.send("result_produced", {"result": 1})
        assert group.send("merge_committed", {"output": 1})

    return run_group


def prepare_observation(environment, judgment_count):
    store = Store(environment.create_path())
    condition = {"metric": "price", "below": 100}
    data = {"thesis": "It recovers", "fin_object": "ACME", "invalid_if": [condition]}
    refs = [f"judgment/{index}" for index in range(judgment_count)]
    assert all(store.send_many(Event(ref, "created", data) for ref in refs))
    assert all(store.send_many(Event(ref, "confirmed") for ref in refs))

    def send_observation():
        verdict = store.get("fin_object/ACME").send("market_observed", {"metrics": {"price": 120}})
        assert len(verdict.entries) > judgment_count

    return send_observation


def prepare_delivery(environment, effect_count):
    store = Store(environment.create_path(), charts=[JOB], handlers={"call": succeed})
    refs = [f"job/{index}" for index in range(effect_count)]
    store.send_many(Event(ref, "created") for ref in refs)

    def emit_and_drain():
        store.send_many(Event(ref, "started") for ref in refs)
        assert store.drain().delivered == effect_count

    return emit_and_drain


def prepare_automatic_group(environment, task_count):
    handlers = {
        "run_task": lambda effect: Receipt.success({"result": 1}),
        "merge_results": lambda effect: Receipt.success({"output": 1}),
    }
    store = Store(environment.create_path(), handlers=handlers)
    plan = {"main": "t0", "tasks": build_task_chain(task_count), "auto_start": True}

    def run_group():
        group = store.create("task_group", next(object_ids), plan)
        store.drain()
        assert "MERGED" in group.state

    return run_group


def prepare_evidence(environment, packet_count):
    store = Store(environment.create_path())
    packets = [
        {"id": f"p{index}", "depends_on": [f"p{index - 1}"] if index else []}
        for index in range(packet_count)
    ]

    def record_evidence():
        task = store.create("task", next(object_ids))
        assert task.send("started")
        assert all(task.send("evidence_recorded", packet) for packet in packets)

    return record_evidence


def prepare_provider_failover(environment, provider_count):
    store = Store(environment.create_path())
    providers = [store.create("provider", str(index)) for index in range(provider_count)]
    store.create("provider_pool", "pool", {"primary": [provider.id for provider in providers]})

    def fail_and_recover():
        for event in ("call_succeeded", "call_succeeded", "call_failed"):
            assert all(provider.send(event) for provider in providers)

    return fail_and_recover


FEATURES = {
    "Tasks of a group, sent by hand to MERGED": (prepare_task_group, 50, 500),
    "Tasks of an `auto_start` group, to MERGED": (prepare_automatic_group, 100, 1000),
    "Evidence packets of one task": (prepare_evidence, 100, 1000),
    "Providers of a pool, each failing and recovering": (prepare_provider_failover, 5, 50),
    "Judgments that one observation reaches": (prepare_observation, 1000, 10_000),
    "Effects emitted and drained": (prepare_delivery, 100, 1000),
}
