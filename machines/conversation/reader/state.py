"""What the reader needs to know about a conversation."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple, Self

from ..assistant import Assistant
from ..field_specs import Values
from ..form import Form
from ..gate import Situation


class LiveRequirement(NamedTuple):
    """A requirement that the user can refer to."""

    number: int
    form: Form
    values: Values


@dataclass(frozen=True)
class ReaderState:
    """The state of a conversation when a message arrives.

    Attributes:
        assistant: The conversation's assistant.
        form: The form whose fields the message can fill.
        now: The reference time for dates.
        asked_field: The field of the open question.
        known_values: The values that the requirement already has.
        is_triggered: Whether the focused requirement has had an intent.
        needs_confirmation: Whether the values have been shown, and are not confirmed yet.
        is_asked_to_confirm: Whether the open question is that confirmation.
        is_asked_what_to_change: Whether the open question follows a declined confirmation.
        is_choosing_requirement: Whether the user has been asked which requirement to cancel.
        is_choosing_form: Whether the user has been asked which form they need.
        requirements: The live requirements, the focused one first.
    """

    assistant: Assistant
    form: Form
    now: datetime
    asked_field: str | None = None
    known_values: Values = field(default_factory=dict)
    is_triggered: bool = True
    needs_confirmation: bool = False
    is_asked_to_confirm: bool = False
    is_asked_what_to_change: bool = False
    is_choosing_requirement: bool = False
    is_choosing_form: bool = False
    requirements: tuple[LiveRequirement, ...] = ()

    @classmethod
    def from_situation(cls, situation: Situation) -> Self:
        """Return the state of the conversation that `situation` describes."""
        data, focus = situation.data, situation.focus
        is_confirmation_open = data.question is not None and data.question.field is None
        return cls(
            assistant=situation.assistant,
            form=situation.form,
            now=situation.now,
            asked_field=data.question.field if data.question else None,
            known_values={} if focus.state.final else focus.data.values,
            is_triggered="UNTRIGGERED" not in focus.state,
            needs_confirmation=situation.confirming,
            is_asked_to_confirm=is_confirmation_open and "CONFIRMING" in focus.state,
            is_asked_what_to_change=is_confirmation_open and "REVISING" in focus.state,
            is_choosing_requirement=bool(data.choosing),
            is_choosing_form=bool(data.choosing_form),
            requirements=tuple(
                LiveRequirement(progress.number, progress.form, progress.values)
                for progress in situation.requirements
                if situation.assistant.is_plain or "UNTRIGGERED" not in progress.state
            ),
        )

    def switch_requirement(self, form: Form, known_values: Values) -> Self:
        """Return the state for a message about another requirement, with no question open."""
        return replace(
            self,
            form=form,
            known_values=known_values,
            asked_field=None,
            needs_confirmation=False,
            is_asked_to_confirm=False,
            is_asked_what_to_change=False,
        )
