"""Interleaved timing rounds, and Markdown tables of their medians and ranges."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import NamedTuple

from support.postgres import Server

ROUND_COUNT = 7


@dataclass
class Environment:
    """What the parts of one run share. With `is_quick`, sizes are too small to measure."""

    directory: Path
    is_quick: bool
    _file_numbers: count = field(default_factory=count)

    def choose_size(self, full_size, quick_size):
        return quick_size if self.is_quick else full_size

    def create_path(self, suffix=".db"):
        return str(self.directory / f"{next(self._file_numbers)}{suffix}")

    @cached_property
    def postgres_server(self):
        return Server(fsync=True)

    def close(self):
        if "postgres_server" in vars(self):
            self.postgres_server.remove()

    def measure_seconds(self, functions, round_count=ROUND_COUNT):
        """Return the seconds of each function in each round, after one warm-up round.

        Every round calls every function, so a slow period of the machine affects all alike.
        """
        samples = {name: [] for name in functions}
        for _ in range(1 + self.choose_size(round_count, 1)):
            for name, function in functions.items():
                samples[name].append(time_call(function))
        return {name: seconds[1:] for name, seconds in samples.items()}

    def measure_rates(self, workloads):
        """Return operations a second for each `name: (workload, operations in a round)`."""
        functions = {
            name: partial(workload.run, size) for name, (workload, size) in workloads.items()
        }
        rates = {}
        for name, samples in self.measure_seconds(functions).items():
            workload, size = workloads[name]
            expected_count = size * (len(samples) + 1)
            assert workload.count_completed() == expected_count, f"{name} lost operations"
            rates[name] = [size / seconds for seconds in samples]
        return rates


class Workload(NamedTuple):
    """`run(operation_count)` is timed. `count_completed()` proves that it did the work."""

    run: Callable[[int], object]
    count_completed: Callable[[], int]


def time_call(function):
    start = perf_counter()
    function()
    return perf_counter() - start


def format_samples(samples, scale=1, decimals=0):
    """Return `median (minimum–maximum)` of `samples`, each multiplied by `scale`."""
    middle, low, high = (
        f"{statistic(samples) * scale:,.{decimals}f}" for statistic in (median, min, max)
    )
    return f"{middle} ({low}–{high})"


def format_ratios(numerators, denominators):
    """Return the median and range of the ratios within each round."""
    ratios = [top / bottom for top, bottom in zip(numerators, denominators, strict=True)]
    return format_samples(ratios, decimals=2)


def print_table(headings, rows):
    print(f"\n| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def print_rates(title, rates, baseline):
    """Print each rate of `rates`, and its ratio to that of the row named `baseline`."""
    rows = [
        [name, format_samples(samples), format_ratios(samples, rates[baseline])]
        for name, samples in rates.items()
    ]
    print_table([title, "Per second", f"Ratio to {baseline}"], rows)
