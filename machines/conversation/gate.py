"""The situation of a conversation, and the gate: every reason against an action in it."""

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, NoReturn, get_args

from msgspec.structs import replace

from ..engine import BadInput, Configuration, Context, NotFound, format_suggestion
from .assistant import Assistant
from .form import Form
from .models import Conversation
from .progress import Progress, Reason
from .turn import Turn

type GatedAction = Literal["summarize", "ask", "confirm", "speak"]


class Situation:
    """A conversation and its requirements at one moment: what the gate and the policy read.

    Attributes:
        data: The conversation's stored data.
        event: The event that is being handled.
    """

    def __init__(self, data: Conversation, event: Context[Any]) -> None:
        self.data, self.event = data, event
        self._loaded: dict[int, Progress] = {}

    @property
    def assistant(self) -> Assistant:
        """The definition of the conversation's forms."""
        return self.data.assistant

    @property
    def form(self) -> Form:
        """The form of the focused requirement."""
        return self.focus.form

    @property
    def state(self) -> Configuration:
        """The conversation's active states."""
        return self.event.state

    @property
    def now(self) -> datetime:
        """The time of the event, or of the read."""
        return self.event.at

    @cached_property
    def turn(self) -> Turn | None:
        """In a policy that runs after a turn, that turn."""
        turn = getattr(self.event.data, "turn", None)
        return None if turn is None else Turn.model_validate(turn)

    @property
    def under_human(self) -> bool:
        """Whether a human agent is in control."""
        return "HUMAN_HANDOFF" in self.event.state

    @cached_property
    def halted(self) -> bool:
        """Whether the conversation is halted or erased."""
        snapshot = self.event.get(self.event.ref)
        return bool(snapshot and (snapshot.halted or snapshot.erased))

    @property
    def confirming(self) -> bool:
        """Whether the focused requirement awaits the answer to a confirmation."""
        return self.focus.is_confirming

    @property
    def can_ask(self) -> bool:
        """Whether no question is open, and the last turn did not put questions on hold."""
        data = self.data
        return not (data.question or data.choosing or data.choosing_form or data.hold)

    @property
    def focus(self) -> Progress:
        """The requirement that was last opened, named or asked about."""
        return self.requirement(self.data.focus)

    @property
    def requirements(self) -> list[Progress]:
        """Those that are not cancelled: the focused one, then the most recently interrupted."""
        data = self.data
        numbers = dict.fromkeys((data.focus, *data.interrupted, *data.live))
        requirements = [self.requirement(number) for number in numbers if number in data.live]
        return [requirement for requirement in requirements if not requirement.is_form_removed]

    def requirement(self, number: int) -> Progress:
        """Return the requirement `number`. Raises `NotFound` if it was never opened."""
        if number not in self._loaded:
            snapshot = self.event.get(f"requirement/{self.event.id}.{number}")
            if snapshot is None:
                raise NotFound(f"{self.event.ref} has no requirement {number}.")
            self._loaded[number] = Progress(snapshot, self.data.permissions, self.event)
        return self._loaded[number]

    def find_requirement(self, form_name: str) -> Progress | None:
        """Return the latest live requirement of the form `form_name`, or None."""
        for requirement in map(self.requirement, reversed(self.data.live)):
            if requirement.form.name == form_name and not self.is_unassigned(requirement):
                return requirement
        return None

    def is_unassigned(self, requirement: Progress) -> bool:
        """Return whether `requirement` is the first of several forms, with none chosen yet."""
        return (
            len(self.assistant.forms) > 1
            and "UNTRIGGERED" in requirement.state
            and all(field.status == "UNKNOWN" for field in requirement.data.fields.values())
        )

    def build_model_context(self) -> dict[str, Any]:
        """Return the language, open question and known values, as an LLM's handler gets them."""
        data, question = self.data, None
        if data.question:
            form_name = self.requirement(data.question.requirement).form.name
            question = data.question.model_dump(exclude={"number"}) | {"form": form_name}
        requirements = [
            {
                "number": requirement.number,
                "form": requirement.form.name,
                "phase": requirement.state["phase"],
                "values": requirement.data.values,
            }
            for requirement in self.requirements
            if not self.is_unassigned(requirement)
        ]
        choosing = "cancel" if data.choosing else data.choosing_form and "form"
        context = {"lang": data.language, "question": question, "choosing": choosing}
        return context | {"requirements": requirements}

    def gate(
        self,
        action: GatedAction = "summarize",
        *,
        requirement: int | None = None,
        field: str | None = None,
    ) -> list[Reason]:
        """Return every reason against `action`. An empty list allows it.

        Args:
            action: `summarize`, `ask`, `confirm` or `speak`.
            requirement: The requirement's number. By default, the focused one.
            field: For `ask`, the field. By default, the next wanted one.

        Raises:
            BadInput: `action` is none of those.
            NotFound: There is no such requirement.
        """
        reasons: Iterable[Reason]
        number = requirement or self.data.focus
        match action:
            case "summarize":
                reasons = self.requirement(number).find_summary_reasons()
            case "ask":
                reasons = self.requirement(number).find_question_reasons(field)
            case "confirm":
                reasons = self.requirement(number).find_confirmation_reasons()
            case "speak":
                conditions = {
                    Reason.TERMINATED: self.state.final,
                    Reason.HUMAN_IN_CONTROL: self.under_human,
                    Reason.HALTED: self.halted,
                }
                reasons = (reason for reason, applies in conditions.items() if applies)
            case _:
                suggestion = format_suggestion(action, get_args(GatedAction.__value__))
                raise BadInput(f"the gate has no action {action!r}. {suggestion}")
        return list(dict.fromkeys(reasons))


def situation(conversation: Conversation, event: Context[Any]) -> Situation:
    """For `chat.ask(situation)`: read the conversation and its requirements at one moment."""
    result = Situation(conversation, event)
    for number in (*conversation.live, conversation.focus):
        _ = result.requirement(number).request, result.halted  # cached before the read ends
    result.event = replace(event, view=_ClosedView())
    return result


class _ClosedView:
    """Replaces the store's view once the read transaction has ended."""

    def __getattr__(self, name: str) -> NoReturn:
        raise NotFound("a situation holds the live requirements and the focused one, and no other.")
