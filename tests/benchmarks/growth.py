"""Whether costs stay constant as a store, a trail or a conversation grows."""

import os
import tracemalloc
from functools import partial
from hashlib import file_digest
from itertools import batched, count
from random import Random

import workloads
from measurement import format_ratios, format_samples, print_table
from server import get_database_size

from phaseline.machines import Event
from phaseline.persistence import Store

CALLS_PER_ROUND = 60
PAGE_SIZE = 20


def create_filled_store(path, object_count, trail_length):
    """Return a store of `object_count` cases, where `case/0` has `trail_length` entries."""
    with Store(path, charts=[workloads.CASE]) as store:
        for indexes in batched(range(object_count), 10_000, strict=False):
            store.send_many(Event(f"case/{i}", "created", {"summaries": 0}) for i in indexes)
        store.send_many(Event("case/0", name) for name in workloads.generate_events(trail_length))
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        file_digest(file, "md5")  # loads the file into the operating system's cache
    return Store(path, charts=[workloads.CASE])  # with an empty row cache


def get_store_calls(store, object_count, trail_length):
    random_index = partial(Random(1).randrange, object_count // 2)
    case, event_ids = store.get("case/0"), map(str, count())
    middle_id = f"case/0#{trail_length // 2}"
    [middle_entry] = store.log("case/0", after=middle_id, limit=1)
    return {
        "`send`, any object": lambda: store.get(f"case/{random_index()}").send("defer"),
        "`send`, the long trail": lambda: case.send("change", event_id=next(event_ids)),
        "`get`": lambda: store.get(f"case/{random_index()}").state,
        "A page of `find`": lambda: store.find(
            "case", "active", after=str(random_index()), limit=PAGE_SIZE
        ),
        "A page of `log(ref)`": lambda: store.log("case/0", after=middle_id, limit=PAGE_SIZE),
        "A page of `log()`": lambda: store.log(after=middle_id, limit=PAGE_SIZE),
        "A page of `log(since=)`": lambda: store.log(since=middle_entry.at, limit=PAGE_SIZE),
        "`verify(ref)`": lambda: store.verify(f"case/{1 + random_index()}"),
        "An idle `drain`": store.drain,
    }


def repeat_call(function, call_count):
    for _ in range(call_count):
        function()


def measure_stores(environment):
    object_counts = environment.choose_size((10_000, 1_000_000), (100, 200))
    call_count, functions = environment.choose_size(CALLS_PER_ROUND, 2), {}
    for object_count in object_counts:
        sizes = object_count, object_count // 10
        store = create_filled_store(environment.create_path(), *sizes)
        calls = get_store_calls(store, *sizes)
        for name, function in calls.items():
            functions[name, object_count] = partial(repeat_call, function, call_count)
    samples, rows = environment.measure_seconds(functions), []
    for name in calls:
        small, large = (samples[name, object_count] for object_count in object_counts)
        microseconds = [format_samples(seconds, 1e6 / call_count) for seconds in (small, large)]
        rows.append([name, *microseconds, format_ratios(large, small)])
    headings = [f"{size:,} objects, one trail of {size // 10:,}" for size in object_counts]
    print_table(["SQLite, µs", *headings, "Ratio"], rows)


def change_contact(conversation, contact_numbers):
    turn = {"fields": {"contact": f"desk {next(contact_numbers):06}"}}
    conversation.send("user_spoke", turn, deliver=True)


def measure_conversation(environment):
    """Every turn changes the contact, so each costs an amendment and a correction."""
    functions, turn_bytes, contact_numbers = {}, {}, count()
    for turn_count in environment.choose_size((20, 2000), (10, 20)):
        path = environment.create_path()
        store = Store(path, handlers=workloads.Dialogues().handlers)
        conversation = store.open("conversation", "long")
        for turn in workloads.DIALOGUE:
            conversation.send("user_spoke", turn, deliver=True)
        initial_size, added_count = get_database_size(path), turn_count - len(workloads.DIALOGUE)
        functions[turn_count] = partial(change_contact, conversation, contact_numbers)
        repeat_call(functions[turn_count], added_count)
        turn_bytes[turn_count] = (get_database_size(path) - initial_size) / added_count
    rows = [
        [f"{turn_count:,}", format_samples(samples, 1e6), f"{turn_bytes[turn_count]:,.0f}"]
        for turn_count, samples in environment.measure_seconds(functions, 15).items()
    ]
    print_table(["Turn of one conversation", "µs", "Bytes stored for each turn"], rows)


def measure_peak_megabytes(function):
    tracemalloc.start()
    function()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak_bytes / 1e6


def measure_scans(environment):
    rows = []
    for entry_count in environment.choose_size((5000, 50_000), (60, 120)):
        store = create_filled_store(environment.create_path(), entry_count // 2, entry_count // 2)
        [samples] = environment.measure_seconds({"verify": store.verify}, 3).values()
        microseconds = format_samples(samples, 1e6 / entry_count)
        peak_megabytes = measure_peak_megabytes(store.verify)
        rows.append([f"{entry_count:,}", microseconds, f"{peak_megabytes:.1f}"])
    print_table(["Entries that `verify` replays", "µs for each entry", "Peak MB"], rows)
