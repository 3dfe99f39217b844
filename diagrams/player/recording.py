"""The input of the player: a trail, its effects, and a scenario's annotations and failures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from phaseline.machines import Chart, Effect, Entry


@dataclass(frozen=True)
class StepAnnotation:
    """Text for one step of the player. An annotated commit always starts a step.

    Attributes:
        heading: A section heading above the step.
        caption: A description of what happens in the step.
    """

    heading: str = ""
    caption: str = ""


@dataclass(frozen=True)
class StepFailure:
    """An expectation of a scenario that was not met. The run stops there, at its last step.

    Attributes:
        location: Where the expectation is written, such as `handoff.yaml:6`.
    """

    location: str
    message: str
    expected: str | None = None
    actual: str | None = None


@dataclass(frozen=True)
class Recording:
    """Everything that one player shows. `annotations` are keyed by entry id."""

    title: str
    charts: Sequence[Chart[Any]]
    trail: Sequence[Entry]
    effects: Sequence[Effect]
    subject_ref: str | None
    annotations: Mapping[str, StepAnnotation]
    failures: Sequence[StepFailure]


def get_commit_id(entry: Entry) -> str:
    """Return the id of the first entry in the commit of `entry`."""
    return entry.root or entry.id
