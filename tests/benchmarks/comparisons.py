"""Phaseline's rates beside those of its peers: in memory, on SQLite and on PostgreSQL."""

from functools import partial
from multiprocessing import get_context

import durable_peers
import memory_peers
import workloads
from measurement import format_samples, print_rates, print_table

THREAD_COUNT = 32
STORED_TRANSITIONS = "`transitions` with SQLModel sessions"
PROCESS_TIMEOUT_SECONDS = 120


def measure_memory(environment):
    unit = environment.choose_size(1200, 6)
    rates = environment.measure_rates(
        {
            "`send`": (workloads.build_send_workload(), 20 * unit),
            "`xstate-statemachine`": (memory_peers.build_xstate_workload(), 10 * unit),
            "`transitions`": (memory_peers.build_transitions_workload(), 2 * unit),
            "sismic": (memory_peers.build_sismic_workload(), 2 * unit),
            "python-statemachine": (memory_peers.build_python_statemachine_workload(), unit),
        }
    )
    print_rates("Events in memory", rates, "`xstate-statemachine`")


def get_send_workloads(environment, create_database):
    """Return Phaseline's three ways to send, each on a database from `create_database()`."""
    cycle_length = len(workloads.EVENT_CYCLE)
    batch_size = cycle_length * workloads.BATCH_OBJECT_COUNT * environment.choose_size(10, 1)
    return {
        "`send`": (
            workloads.build_send_workload(create_database()),
            cycle_length * environment.choose_size(100, 1),
        ),
        f"`send`, {THREAD_COUNT} threads": (
            workloads.build_threaded_send_workload(create_database(), THREAD_COUNT),
            cycle_length * THREAD_COUNT * environment.choose_size(20, 1),
        ),
        "`send_many`": (workloads.build_send_many_workload(create_database()), batch_size),
    }


def measure_sqlite(environment):
    create_path, size = environment.create_path, environment.choose_size(300, 6)
    url = f"sqlite:///{create_path()}"
    peer_workloads = {
        "Bare `sqlite3`": (durable_peers.build_bare_sqlite_workload(create_path()), 2 * size),
        "Burr": (durable_peers.build_burr_workload(create_path()), 2 * size),
        "`xstate-statemachine`": (durable_peers.build_stored_xstate_workload(create_path()), size),
        STORED_TRANSITIONS: (durable_peers.build_stored_transitions_workload(url), size),
    }
    rates = environment.measure_rates(get_send_workloads(environment, create_path) | peer_workloads)
    print_rates("Events on SQLite", rates, "Burr")


def measure_turns(environment):
    create_path, size = environment.create_path, environment.choose_size(180, 6)
    rates = environment.measure_rates(
        {
            "`send(deliver=True)`": (workloads.build_turn_workload(create_path()), size),
            "`send`, then `drain`": (workloads.build_turn_workload(create_path(), False), size),
            "`AsyncStore`, 100 conversations at once": (
                workloads.build_async_turn_workload(create_path()),
                len(workloads.DIALOGUE) * environment.choose_size(100, 2),
            ),
            "LangGraph": (durable_peers.build_langgraph_workload(create_path()), size),
        }
    )
    print_rates("Turns on SQLite", rates, "LangGraph")


def measure_postgresql(environment):
    create_database = environment.postgres_server.create_database
    peer_workload = durable_peers.build_stored_transitions_workload(create_database())
    rates = environment.measure_rates(
        get_send_workloads(environment, create_database)
        | {STORED_TRANSITIONS: (peer_workload, environment.choose_size(150, 6))}
    )
    print_rates("Events on PostgreSQL", rates, STORED_TRANSITIONS)


def measure_steps(environment):
    create_database = environment.postgres_server.create_database
    with durable_peers.launch_dbos(create_database()) as build_dbos_workload:
        for title, caller_count, size in (
            ("1 caller", 1, environment.choose_size(100, 2)),
            (f"{THREAD_COUNT} callers", THREAD_COUNT, THREAD_COUNT * environment.choose_size(8, 1)),
        ):
            step_workload = workloads.build_step_workload(create_database(), caller_count)
            rates = environment.measure_rates(
                {
                    "`send(deliver=True)`": (step_workload, 2 * size),
                    "DBOS": (build_dbos_workload(caller_count), size),
                }
            )
            print_rates(f"Durable steps on PostgreSQL, {title}", rates, "DBOS")


def send_in_rounds(url, object_id, event_count, barrier):
    """Run in a child process: send `event_count` events between each two passes of `barrier`."""
    workload = workloads.build_send_workload(url, object_id)
    while True:
        barrier.wait()
        workload.run(event_count)
        barrier.wait()


def run_round(barrier):
    barrier.wait(PROCESS_TIMEOUT_SECONDS)
    barrier.wait(PROCESS_TIMEOUT_SECONDS)


def measure_process_rates(environment, url, object_ids):
    """Return the total rate of one process for each of `object_ids`, in each round."""
    context = get_context("forkserver")
    context.set_forkserver_preload(["phaseline.persistence.sql.postgres"])
    barrier, event_count = context.Barrier(len(object_ids) + 1), environment.choose_size(180, 6)
    processes = [
        context.Process(target=send_in_rounds, args=(url, object_id, event_count, barrier))
        for object_id in object_ids
    ]
    for process in processes:
        process.start()
    try:
        [samples] = environment.measure_seconds({"round": partial(run_round, barrier)}).values()
    finally:
        for process in processes:
            process.terminate()
            process.join()
    return [event_count * len(processes) / seconds for seconds in samples]


def measure_processes(environment):
    url, rows = environment.postgres_server.create_database(), []
    for process_count in environment.choose_size((1, 2, 4), (2,)):
        separate_ids = [str(index) for index in range(process_count)]
        separate_rates = measure_process_rates(environment, url, separate_ids)
        shared_rates = measure_process_rates(environment, url, ["shared"] * process_count)
        rows.append([str(process_count), *map(format_samples, (separate_rates, shared_rates))])
    headings = ["Processes on PostgreSQL", "Per second, separate objects", "Per second, one object"]
    print_table(headings, rows)
