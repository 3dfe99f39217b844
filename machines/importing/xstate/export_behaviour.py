"""Writes a chart's guards and actions in the JSON forms that `behaviour.py` reads."""

from collections.abc import Callable, Iterable
from typing import Any

from pydantic_core import to_jsonable_python

from ...engine import Action, Emit, Guard, Raise, Send, get_function_name
from ..callbacks import CallbackAction
from .behaviour import ApplyContext, InStateGuard, IsRunning, NamedAction


def to_json(value: Any) -> Any:
    """Return `value` as JSON data, with text for any object that JSON cannot hold."""
    return to_jsonable_python(value, fallback=str, inf_nan_mode="strings")


def build_raise(event: str, data: Any = None) -> dict[str, Any]:
    return {"type": "xstate.raise", "event": {**to_json(data or {}), "type": event}}


def get_raised_event(action: Action) -> dict[str, Any] | None:
    """Return the JSON form of `action` if it is declared to raise an event."""
    outcome = getattr(action, "outcome", None)
    if isinstance(outcome, Raise):
        return build_raise(str(getattr(outcome.name, "name", outcome.name)), outcome.data)
    if isinstance(action, CallbackAction) and action.kind is Send:
        return build_raise(action.name)
    return None


class BehaviourWriter:
    """Names guards and actions. Each lambda gets a name of its own."""

    def __init__(self, format_state_reference: Callable[[str], str]) -> None:
        self._format_state_reference = format_state_reference
        self._lambda_names: dict[int, str] = {}

    def _get_name(self, function: object, kind: str) -> str:
        name = get_function_name(function)
        if name != "<lambda>":
            return name
        return self._lambda_names.setdefault(id(function), f"{kind}_{len(self._lambda_names) + 1}")

    def write_actions(self, actions: Iterable[Action]) -> list[Any]:
        return [self._write_action(item) for item in actions if not isinstance(item, ApplyContext)]

    def _write_action(self, action: Action) -> Any:
        if raised_event := get_raised_event(action):
            return raised_event
        outcome = getattr(action, "outcome", None)
        if isinstance(outcome, Emit):
            name, params = outcome.name, outcome.data
        else:
            name = self._get_name(action, "action")
            params = action.params if isinstance(action, NamedAction) else None
        return {"type": name, "params": to_json(params)} if params else name

    def write_guard(self, guards: Iterable[Guard]) -> Any:
        """Return the conjunction of `guards`, or None if there are none."""
        operands = [self._write_operand(item) for item in guards if not isinstance(item, IsRunning)]
        if len(operands) > 1:
            return {"type": "and", "params": {"guards": operands}}
        return operands[0] if operands else None

    def _write_operand(self, guard: Guard) -> Any:
        name = self._get_name(guard, "guard")
        operand: Any = name.removeprefix("not ")
        if isinstance(guard, InStateGuard):
            reference = self._format_state_reference(guard.state)
            operand = {"type": "stateIn", "params": {"stateValue": reference}}
        return {"type": "not", "params": {"guard": operand}} if name.startswith("not ") else operand
