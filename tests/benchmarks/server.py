"""A server's costs other than throughput: storage, threads, and a worker's latency and rate."""

import asyncio
import sqlite3
import threading
from contextlib import closing, contextmanager, suppress
from math import prod
from queue import SimpleQueue
from random import Random
from time import perf_counter, sleep

import workloads
from measurement import format_samples, print_table

from phaseline.machines import Event, Receipt
from phaseline.persistence import AsyncStore, Store, Worker

HANDLER_SECONDS = 0.2
TIMEOUT_SECONDS = 120


def get_database_size(path):
    with closing(sqlite3.connect(path)) as connection:
        return prod(
            connection.execute("SELECT * FROM pragma_page_count, pragma_page_size").fetchone()
        )


def measure_turn_bytes(environment):
    """Return the growth of a SQLite file for each turn, indexes and free space included."""
    path, turn_count = environment.create_path(), environment.choose_size(600, 6)
    workload = workloads.build_turn_workload(path)
    initial_size = get_database_size(path)
    workload.run(turn_count)
    return (get_database_size(path) - initial_size) / turn_count


def create_jobs(path, job_count):
    refs = [f"job/{index}" for index in range(job_count)]
    with Store(path, charts=[workloads.JOB]) as store:
        store.send_many(Event(ref, "created") for ref in refs)
    return refs


async def measure_peak_threads(environment):
    """Return the most threads that concurrent sends to a slow async handler add."""
    path, thread_counts = environment.create_path(), []
    refs = create_jobs(path, environment.choose_size(2000, 20))
    initial_count = threading.active_count()

    async def call_service(effect):
        thread_counts.append(threading.active_count())
        await asyncio.sleep(HANDLER_SECONDS)
        thread_counts.append(threading.active_count())
        return Receipt.success()

    async with AsyncStore(path, charts=[workloads.JOB], handlers={"call": call_service}) as store:
        jobs = [await store.get(ref) for ref in refs]
        await asyncio.gather(*(job.send("started", deliver=True) for job in jobs))
    assert len(thread_counts) == 2 * len(refs)
    return 1 + max(thread_counts) - initial_count


async def measure_worker_rate(environment):
    """Return receipts stored a second by a default worker whose async handler is slow."""
    path = environment.create_path()
    refs = create_jobs(path, environment.choose_size(2000, 10))

    async def call_service(effect):
        await asyncio.sleep(HANDLER_SECONDS)
        return Receipt.success()

    async with AsyncStore(path, charts=[workloads.JOB], handlers={"call": call_service}) as store:
        await store.send_many([Event(ref, "started") for ref in refs])
        start = perf_counter()
        worker = asyncio.create_task(store.work())
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while await store.find("job", "CALLING", limit=1):
                await asyncio.sleep(0.02)
        rate = len(refs) / (perf_counter() - start)
        worker.cancel()
        with suppress(asyncio.CancelledError):
            await worker
    return rate


@contextmanager
def run_worker(store):
    worker = Worker(store)
    thread = threading.Thread(target=worker.run)
    thread.start()
    try:
        yield
    finally:
        worker.stop()
        thread.join()


def measure_wake_seconds(environment, database, is_same_store):
    """Return the seconds from each call of `send` to the start of an idle worker's handler."""
    start_times, random, samples = SimpleQueue(), Random(0), []

    def record_start(effect):
        start_times.put(perf_counter())
        return Receipt.success()

    options = {"charts": [workloads.JOB], "handlers": {"call": record_start}}
    with Store(database, **options) as store, Store(database, **options) as other_store:
        sending_store = store if is_same_store else other_store
        with run_worker(store):
            for index in range(1 + environment.choose_size(21, 1)):
                job = sending_store.create("job", str(index))
                sleep(random.uniform(0.05, 0.15))  # a random phase of the worker's polling
                sent_at = perf_counter()
                job.send("started")
                samples.append(start_times.get(timeout=TIMEOUT_SECONDS) - sent_at)
    return samples[1:]


def measure_server(environment):
    rounds = range(environment.choose_size(3, 1))
    turn_bytes = measure_turn_bytes(environment)
    thread_counts = [asyncio.run(measure_peak_threads(environment)) for _ in rounds]
    worker_rates = [asyncio.run(measure_worker_rate(environment)) for _ in rounds]
    rows = [
        ["Bytes stored for each turn", f"{turn_bytes:,.0f}"],
        ["Threads for 2,000 concurrent async sends", format_samples(thread_counts)],
        ["Effects per second, worker with 200 ms async handlers", format_samples(worker_rates)],
    ]
    for title, database, is_same_store in (
        ("same store on SQLite", environment.create_path(), True),
        ("another store on SQLite", environment.create_path(), False),
        ("another store on PostgreSQL", environment.postgres_server.create_database(), False),
    ):
        samples = measure_wake_seconds(environment, database, is_same_store)
        label = f"ms from `send` to an idle worker's handler, {title}"
        rows.append([label, format_samples(samples, 1e3, decimals=1)])
    print_table(["Server", "Value"], rows)
