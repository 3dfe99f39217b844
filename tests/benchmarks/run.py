"""Runs the benchmark, or the named parts of it, and prints Markdown tables."""

import logging
import os
import sys
from argparse import ArgumentParser
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).parents[1]))  # for `support.postgres`
os.environ |= {"BURR_TELEMETRY_ENABLED": "false", "LANGSMITH_TRACING": "false"}

import comparisons
import growth
from commands import measure_commands
from features import measure_features
from measurement import Environment, time_call
from server import measure_server

PARTS = {
    "memory": comparisons.measure_memory,
    "sqlite": comparisons.measure_sqlite,
    "turns": comparisons.measure_turns,
    "postgresql": comparisons.measure_postgresql,
    "steps": comparisons.measure_steps,
    "processes": comparisons.measure_processes,
    "server": measure_server,
    "stores": growth.measure_stores,
    "conversation": growth.measure_conversation,
    "scans": growth.measure_scans,
    "features": measure_features,
    "commands": measure_commands,
}


def run_parts(part_names, is_quick):
    # The system's temporary directory may be in memory, where an fsync costs nothing.
    with (
        TemporaryDirectory(dir=".", prefix="benchmark-") as directory,
        closing(Environment(Path(directory).resolve(), is_quick)) as environment,
    ):
        for name in part_names:
            seconds = time_call(partial(PARTS[name], environment))
            print(f"{name}: {seconds:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PARTS), help="all by default")
    parser.add_argument("--quick", action="store_true", help="only check that every part runs")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    run_parts(options.parts or PARTS, options.quick)
