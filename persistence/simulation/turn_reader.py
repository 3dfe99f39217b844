"""Converts a user's text to a turn, with the offline reader or a supplied one."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from phaseline.machines import BadInput, PhaselineError
lazy from phaseline.machines.conversation import Situation, situation
lazy from phaseline.machines.conversation.reader import read

from ..handle import Handle

type Reader = Callable[[str, Situation], Mapping[str, Any] | BaseModel]


def read_turn(reader: Reader | None, text: str, conversation: Handle) -> dict[str, Any]:
    """Return the turn that `text` means in the current state of `conversation`.

    Args:
        reader: A function of the text and the situation, or None for the offline reader.
        text: The user's message.
        conversation: The conversation that receives the message.

    Raises:
        BadInput: `reader` raised a `PhaselineError`, or returned neither a mapping nor a model.
    """
    current_situation = conversation.ask(situation)
    try:
        turn: object = (reader or read)(text, current_situation)
    except PhaselineError as error:
        raise BadInput(str(error)) from error
    if isinstance(turn, BaseModel):
        return turn.model_dump(mode="json", exclude_unset=True)
    if not isinstance(turn, Mapping):
        raise BadInput(f"the reader returned {type(turn).__name__}, not the turn as a mapping.")
    return dict(turn)
