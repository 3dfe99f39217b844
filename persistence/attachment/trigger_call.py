"""What one trigger has done so far, while `transitions` runs it."""

from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from phaseline.machines import BadInput
from phaseline.machines.engine import to_frozen_json

MAX_ARGUMENT_LENGTH = 10_000


@dataclass
class TriggerCall:
    """One event of one row.

    Attributes:
        event_data: The library's `EventData`, which it updates as the event runs.
        results: Whether each evaluated condition passed, by its label.
        last_checked: The last evaluated `Condition` object, and whether it passed.
        recorded_error: The exception that had been raised when the verdict was recorded.
    """

    trigger: str
    event_data: Any
    results: dict[str, bool] = field(default_factory=dict)
    last_checked: tuple[Any, bool] = (None, True)
    is_recorded: bool = False
    recorded_error: BaseException | None = None

    @property
    def row(self) -> Any:
        return self.event_data.model

    @property
    def has_selected_transition(self) -> bool:
        """Whether all conditions of the transition that the library is trying have passed."""
        transition = self.event_data.transition
        if transition is None:
            return False
        return not transition.conditions or self.last_checked == (transition.conditions[-1], True)

    @property
    def keeps_state(self) -> bool:
        """Whether the event is already known to leave the row's state unchanged."""
        transition = self.event_data.transition
        if self.event_data.error is not None:
            return True
        if self.has_selected_transition:
            return not transition.dest
        condition, has_passed = self.last_checked
        return transition is not None and condition in transition.conditions and not has_passed

    def build_payload(self) -> dict[str, Any]:
        """Return the event's data for the trail, in the form that the recording chart reads."""
        # Labels are values, not keys, so that `has_token` is not redacted as a credential.
        payload: dict[str, Any] = {
            "passed": [label for label, has_passed in self.results.items() if has_passed],
            "failed": [label for label, has_passed in self.results.items() if not has_passed],
        }
        if arguments := self._collect_arguments():
            payload["arguments"] = arguments
        if self.event_data.error is not None:
            payload["error"] = type(self.event_data.error).__name__
        elif not self.has_selected_transition:
            payload["ignored"] = True
        return payload

    def _collect_arguments(self) -> dict[str, Any]:
        """Return the scalar keyword arguments. A positional one has no name to redact it by."""
        arguments = {}
        for name, value in self.event_data.kwargs.items():
            is_short_text = isinstance(value, str) and len(value) <= MAX_ARGUMENT_LENGTH
            if is_short_text or isinstance(value, int | float | Enum | None):
                with suppress(BadInput):  # NaN, NUL and the like cannot be stored.
                    arguments[name] = to_frozen_json(value)
        return arguments
