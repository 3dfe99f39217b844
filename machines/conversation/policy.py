"""The decisions that a policy can make, and the built-in policy."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from .gate import Situation


@dataclass(frozen=True)
class Submit:
    """Submit the requirement of this number. Its summary follows the service's SUCCESS."""

    requirement: int


@dataclass(frozen=True)
class Ask:
    """Ask for a `field` of a requirement, with the form's question or with `text`."""

    requirement: int
    field: str
    text: str | None = None


@dataclass(frozen=True)
class Confirm:
    """Ask the user to confirm the values of a requirement, or after a "no" what to change."""

    requirement: int


@dataclass(frozen=True)
class Say:
    """Send the user `text`."""

    text: str


type Decision = Submit | Ask | Confirm | Say
type Policy = Callable[[Situation], Iterable[Decision]]


def submit_or_ask(situation: Situation) -> Iterator[Decision]:
    """Submit whatever the gate allows. Otherwise ask one question, focused requirement first.

    No question is asked while a submission or the focused lookup starts: its outcome comes first.
    """
    requirements = situation.requirements
    ready = [
        requirement.number
        for requirement in requirements
        if not any(requirement.find_summary_reasons())
    ]
    yield from map(Submit, ready)
    focus = situation.focus
    is_looking_up = focus.is_lookup_due or ("LOOKING_UP" in focus.state and not focus.state.final)
    if ready or is_looking_up or not situation.can_ask:
        return
    for requirement in requirements:
        if not any(requirement.find_confirmation_reasons()):
            yield Confirm(requirement.number)
            return
        if requirement.next_field and not any(requirement.find_control_reasons()):
            yield Ask(requirement.number, requirement.next_field)
            return
