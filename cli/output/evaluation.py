"""Prints the scores of `simulate --evaluate`."""

from collections import Counter
from typing import Any

from phaseline.persistence.simulation.evaluation import Outcome, ReaderEvaluation

from ..console import build_table, build_text, format_count, print_blocks, print_error
from .formatting import abbreviate_value

MAX_LISTED_ERRORS = 20

_OUTCOMES: tuple[Outcome, ...] = ("right", "missed", "wrong")


def _sum_counts(evaluation: ReaderEvaluation) -> Counter[Outcome]:
    return sum(evaluation.counts.values(), Counter())


def serialize_evaluation(evaluation: ReaderEvaluation) -> dict[str, Any]:
    """Return the JSON form of `evaluation`."""
    total = _sum_counts(evaluation)
    return {
        "turns": evaluation.turn_count,
        **{outcome: total[outcome] for outcome in _OUTCOMES},
        "keys": {
            key: {outcome: counts[outcome] for outcome in _OUTCOMES}
            for key, counts in sorted(evaluation.counts.items())
        },
        "errors": evaluation.errors,
        "exceptions": evaluation.exceptions,
    }


def print_evaluation(evaluation: ReaderEvaluation, verbose: bool | None) -> None:
    """Print the errors, the scores by key and their totals.

    Args:
        evaluation: The scores.
        verbose: True lists every error, False none, and None the first few, wrong values first.
    """
    errors = sorted(evaluation.errors, key=lambda error: error.outcome != "wrong")
    listed_errors = {True: errors, False: [], None: errors[:MAX_LISTED_ERRORS]}[verbose]
    for error in listed_errors:
        style = "red" if error.outcome == "wrong" else "yellow"
        expected, actual = (
            "nothing" if value is None else abbreviate_value(value)
            for value in (error.expected, error.actual)
        )
        print_blocks(
            build_text((f"{error.location}: ", "bold"), error.text),
            build_text((f"  {error.outcome} ", style), f"{error.key}: {actual}, not {expected}"),
        )
    if verbose is None and len(errors) > MAX_LISTED_ERRORS:
        print_blocks(build_text(f"{len(errors) - MAX_LISTED_ERRORS:,} more with -v", style="dim"))
    for message in evaluation.exceptions[:MAX_LISTED_ERRORS]:
        print_error(message)

    rows = [
        [key, *(counts[outcome] for outcome in _OUTCOMES)]
        for key, counts in sorted(evaluation.counts.items())
    ]
    total = _sum_counts(evaluation)
    scores = ", ".join(
        f"{total[outcome]:,} {outcome} ({total[outcome] / (total.total() or 1):.1%})"
        for outcome in _OUTCOMES
    )
    summary = build_text(f"{format_count(evaluation.turn_count, 'turn')}: {scores}", style="bold")
    table = build_table(["Key", "Right", "Missed", "Wrong"], rows)
    print_blocks(*([""] if listed_errors else []), table, "", summary)
