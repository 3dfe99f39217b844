"""How long commands take, from process start to exit."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from measurement import format_ratios, format_samples, print_table

BASELINE = 'python -c "import typer"'
COMMAND_LINES = [
    "--help",
    "simulate task started evidence_missing result_produced",
    "simulate conversation user_spoke handoff_completed",
    "diagram task -o task.svg",
    "diagram conversation -o conversation.svg",
    "demo",
    "simulate task started --db store.db",
]


def run_program(environment, program, *arguments):
    command = [Path(sys.executable).with_name(program), *arguments]
    return subprocess.run(command, cwd=environment.directory, check=True, capture_output=True)


def measure_commands(environment):
    functions = {BASELINE: partial(run_program, environment, "python", "-c", "import typer")}
    for line in environment.choose_size(COMMAND_LINES, COMMAND_LINES[:2]):
        functions[f"phaseline {line}"] = partial(
            run_program, environment, "phaseline", *line.split()
        )
    samples = environment.measure_seconds(functions, 5)
    rows = [
        [f"`{name}`", format_samples(seconds, 1e3), format_ratios(seconds, samples[BASELINE])]
        for name, seconds in samples.items()
    ]
    print_table(["Command", "ms", "Ratio"], rows)
