"""Each feature at a small size and at a large one, usually ten times as large.

A `prepare_…` function takes the environment and a size, and returns the function to time.
"""

import assistant_features
import chart_features
import lifecycle_features
from measurement import format_ratios, format_samples, print_table


def measure_feature(environment, prepare_function, *full_sizes):
    """Return the cells of one feature's row: its sizes, their times and the ratio."""
    sizes = environment.choose_size(full_sizes, (2, 3))
    functions = {size: prepare_function(environment, size) for size in sizes}
    small, large = environment.measure_seconds(functions, 3).values()
    milliseconds = [format_samples(seconds, 1e3, decimals=1) for seconds in (small, large)]
    return [" and ".join(f"{size:,}" for size in sizes), *milliseconds, format_ratios(large, small)]


def measure_features(environment):
    for title, features in (
        ("Assistants", assistant_features.FEATURES),
        ("Charts", chart_features.FEATURES),
        ("Lifecycles", lifecycle_features.FEATURES),
    ):
        rows = (
            [name, *measure_feature(environment, *feature)] for name, feature in features.items()
        )
        print_table([title, "Sizes", "Small, ms", "Large, ms", "Ratio"], rows)
