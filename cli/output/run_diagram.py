"""Draws a simulation: its path as a statechart, and its steps as a player."""

from collections.abc import Iterable, Mapping
from typing import Any

from phaseline.diagrams import Diagram, StepAnnotation, StepFailure, draw
from phaseline.machines import BadInput
from phaseline.persistence.simulation.runner import Failure
from phaseline.persistence.simulation.simulation import Simulation


def draw_run(
    simulation: Simulation,
    *,
    headings: Mapping[int, str] | None = None,
    captions: Mapping[int, str] | None = None,
    failures: Iterable[Failure] = (),
    **options: Any,
) -> Diagram:
    """Return the path that `simulation` has taken, through every chart that it used.

    Args:
        simulation: A simulation whose store can still be read.
        headings: The player's section headings, by the index in `simulation.history` of the
            section's first step.
        captions: The player's descriptions of steps, by their index in `simulation.history`.
        failures: The scenario's failures. A run stops at a failure, so they go on its last step.
        options: Passed to `draw`.

    Raises:
        BadInput: If the simulation's trail is empty.
    """
    store = simulation.store
    trail = store.log()
    if not trail:
        raise BadInput("nothing happened, so there is nothing to draw.")
    ref = simulation.ref or trail[0].ref
    refs = [ref, *(entry.ref for entry in trail)]
    chart, *other_charts = dict.fromkeys(map(simulation.get_chart, refs))
    headings, captions = headings or {}, captions or {}
    annotations = {
        result.entries[0].id: StepAnnotation(headings.get(index, ""), captions.get(index, ""))
        for index, result in enumerate(simulation.history)
        if result.entries
    }
    step_failures = [
        StepFailure(
            f"{failure.file}:{failure.line}", failure.what, failure.expected, failure.actual
        )
        for failure in failures
    ]
    return draw(
        chart,
        others=other_charts if options.get("parts", True) else [],
        related=other_charts,
        trail=trail,
        effects=store.effects(),
        ref=ref,
        annotations=annotations,
        failures=step_failures,
        **options,
    )
