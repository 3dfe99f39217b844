"""Reads XState's actions and guards. JSON has their names, and never their code."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from ...engine import Action, ConstantAction, Context, Emit, Guard, Raise, Unbound, Update
from ..config_value import ConfigValue

MAX_GUARD_DEPTH = 16


@dataclass(frozen=True)
class NamedAction:
    """Emits the effect `name`, with the event's data overlaid by the action's `params`."""

    name: str
    params: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @property
    def __name__(self) -> str:
        return self.name

    def __call__(self, data: Any, event: Context[Any]) -> Emit:
        payload = event.data.model_dump() if isinstance(event.data, BaseModel) else event.data
        return Emit(self.name, {**(payload or {}), **self.params})


@dataclass(frozen=True)
class StaticInput:
    """Returns the `input` of an invocation, as the data of its effect."""

    payload: Mapping[str, Any] = field(hash=False)

    def __call__(self, *_: object) -> Mapping[str, Any]:
        return self.payload


@dataclass(frozen=True)
class ApplyContext:
    """Gives a new object the keys of XState's `context` that its creation data lacks."""

    context: Mapping[str, Any] = field(hash=False)
    __name__ = "apply_context"

    def __call__(self, data: Any, event: Context[Any]) -> Update:
        return Update(**{key: value for key, value in self.context.items() if key not in data})


@dataclass(frozen=True)
class InStateGuard:
    """XState's `stateIn`. `state` is a state node until the translator makes it a chart path."""

    state: Any
    negated: bool = False

    @property
    def __name__(self) -> str:
        return f"{'not ' if self.negated else ''}in {self.state}"

    def __call__(self, data: Any, event: Context[Any]) -> bool:
        return (self.state in event.state) != self.negated


@dataclass(frozen=True)
class IsRunning:
    """The machine is done once every region is in a final state."""

    final_paths_by_region: tuple[tuple[str, ...], ...]
    __name__ = "is_running"

    def __call__(self, data: Any, event: Context[Any]) -> bool:
        return not all(
            any(path in event.state for path in paths) for paths in self.final_paths_by_region
        )


def read_actions(config: ConfigValue) -> list[Action]:
    """Return the chart's actions for one XState action or a list of them."""
    actions: list[Action] = []
    for item in config:
        is_mapping = isinstance(item.value, Mapping)
        name = (item["type"] if is_mapping else item).read_name("an action")
        if name == "xstate.raise":
            actions += _read_raise(item)
        elif name and name.startswith("xstate."):
            item.add_error(f"{name} has no equivalent in a chart. Use a named action instead.")
        elif name:
            params = item["params"].value
            if not isinstance(params, Mapping):
                params = {} if params is None else {"params": params}
            actions.append(NamedAction(name, params))
    return actions


def _read_raise(action: ConfigValue) -> list[Action]:
    arguments = action if action["event"].value is not None else action["params"]
    if action["delay"].value is not None or arguments["delay"].value is not None:
        action.add_error("a delayed raise outlives its state, and a timer does not. Use `after`.")
    event = arguments["event"]
    if not isinstance(event.value, Mapping):
        name, data = event.read_name("the raised event"), {}
    else:
        name = event["type"].read_name("the raised event")
        data = {key: value for key, value in event.value.items() if key != "type"}
    return [ConstantAction(Raise(name, data or None))] if name else []


def read_guards(
    config: ConfigValue,
    resolve_state: Callable[[ConfigValue], Any],
    negated: bool = False,
    depth: int = 0,
) -> list[Guard]:
    """Return guards whose conjunction is the XState guard `config`, or its negation."""
    if not isinstance(config.value, Mapping):
        name = config.read_name("a guard")
        return [Unbound(name, negated)] if name else []
    name = config["type"].read_name("a guard") or ""
    arguments = config["params"] if "params" in config.value else config
    operator = name.removeprefix("xstate.")
    if depth > MAX_GUARD_DEPTH:
        config.add_error(f"guards are nested deeper than the limit of {MAX_GUARD_DEPTH} levels.")
    elif operator == "not" and arguments["guard"].value is not None:
        return read_guards(arguments["guard"], resolve_state, not negated, depth + 1)
    elif operator == ("or" if negated else "and") and arguments["guards"].value is not None:
        return [
            guard
            for operand in arguments["guards"]
            for guard in read_guards(operand, resolve_state, negated, depth + 1)
        ]
    elif operator == "stateIn" and arguments["stateValue"].value is not None:
        state = resolve_state(arguments["stateValue"])
        return [InStateGuard(state, negated)] if state else []
    elif name.startswith("xstate.") or operator in ("and", "or"):
        config.add_error(
            "a rule's guards must all hold. Write one transition for each alternative."
        )
    elif name:
        if (params := config["params"].value) is not None:
            name += f"({json.dumps(params, ensure_ascii=False, default=str)})"
        return [Unbound(name, negated)]
    return []
