"""Names the functions of a source machine, and builds the guards and actions that replace them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from inspect import getattr_static, isroutine
from typing import Any

from ..engine import Context, Emit, Outcomes, Restart, Send, Unbound, Update
from .source_model import Callback, SourceCondition, SourceMachine, SourceTransition

TIMEOUTS_ENABLED_KEY = "left_start"  # Stored in an object's data, so the spelling is fixed.
MISSING = sentinel("MISSING")


@dataclass(frozen=True)
class CallbackAction:
    """The action that replaces a callback: it emits, sends or restarts `name`.

    With `required_state`, it does so only if that state was active before the event.
    """

    name: str
    kind: type[Emit] | type[Send] | type[Restart] = Emit
    required_state: str | None = None

    @property
    def __name__(self) -> str:
        return self.name if self.kind is Emit else f"{self.kind.__name__.lower()} {self.name}"

    def __call__(self, data: Any, event: Context[Any]) -> Outcomes:
        if not event.state.names:  # The library runs no callback for the initial state.
            return None
        if self.required_state and self.required_state not in event.state:
            return None
        return self.build_outcome(event.ref, event.data)

    def build_outcome(self, ref: str, payload: Any) -> Send | Emit | Restart:
        if self.kind is Send:
            return Send(ref, self.name, payload, optional=True)
        return Emit(self.name, payload) if self.kind is Emit else Restart(self.name)


@dataclass(frozen=True)
class UndefinedCondition(Unbound):
    """A condition that a live model lacks. The checker reports it until the guard is bound."""

    undefined_reason: str = field(default="", compare=False)
    is_misspelled: bool = field(default=False, compare=False)


def enable_timeouts(data: Any, event: Context[Any]) -> Outcomes:
    """The library starts the initial state's timeout only when a transition enters that state."""
    return Update(**{TIMEOUTS_ENABLED_KEY: True}) if event.state.names else None


class CallbackRegistry:
    """Gives each function one name, and lambdas and functions of the same name distinct ones.

    Attributes:
        effect_names: The names of the effects that the built actions emit, in order.
    """

    def __init__(self, source: SourceMachine) -> None:
        triggers = {transition.trigger for transition in source.transitions}
        self._triggers = (triggers | source.automatic_triggers.keys()) - source.overridden_triggers
        self._used_names = {item for item in source.iter_callbacks() if isinstance(item, str)}
        self._names_by_identity: dict[tuple[int, int], str] = {}
        self._name_counts: dict[str, int] = {}
        self._models = source.models
        self._undefined_conditions: dict[str, tuple[str, bool] | None] = {}
        self.effect_names: dict[str, None] = {}

    def is_trigger(self, callback: Callback) -> bool:
        """Return whether `callback` names the model's method that fires a trigger."""
        return isinstance(callback, str) and callback in self._triggers

    def build_guards(self, transition: SourceTransition) -> tuple[Unbound, ...]:
        lambda_name = f"{transition.trigger}_condition"
        return tuple(self._build_guard(item, lambda_name) for item in transition.conditions)

    def _build_guard(self, condition: SourceCondition, lambda_name: str) -> Unbound:
        """Keep the condition's docstring, which declares a rejection to the checker."""
        function = condition.function
        name = self.assign_name(function, lambda_name)
        if isinstance(function, str) and self._models:
            if name not in self._undefined_conditions:
                self._undefined_conditions[name] = self.diagnose_undefined_name(name)
            if diagnosis := self._undefined_conditions[name]:
                return UndefinedCondition(name, condition.negated, None, *diagnosis)
            function = getattr_static(self._models[0], function, None)
        has_docstring = isroutine(function) or isinstance(function, property)
        return Unbound(name, condition.negated, function.__doc__ if has_docstring else None)

    def diagnose_undefined_name(self, name: str) -> tuple[str, bool] | None:
        """If a model lacks `name`, return a message and whether the model has a similar name."""
        if "." in name:  # The library imports a dotted name.
            return None
        for model in self._models:
            if not _is_attribute_missing(model, name):
                continue
            reason = (
                f"{type(model).__name__} does not define {name}, so the original raises "
                "AttributeError."
            )
            own_names = [
                attribute
                for attribute in dir(model)
                if not isinstance(getattr_static(model, attribute, None), partial)
            ]
            if matches := get_close_matches(name, own_names, n=1, cutoff=0.8):
                return f"{reason} Did you mean {matches[0]}?", True
            return reason, False
        return None

    def build_actions(
        self, callbacks: Iterable[Callback], lambda_name: str
    ) -> list[CallbackAction]:
        actions = []
        for callback in callbacks:
            if self.is_trigger(callback):
                actions.append(CallbackAction(callback, Send))
            else:
                name = self.assign_name(callback, lambda_name)
                self.effect_names[name] = None
                actions.append(CallbackAction(name))
        return actions

    def assign_name(self, callback: Callback, lambda_name: str) -> str:
        """Return the unique name of `callback`. A lambda's is derived from `lambda_name`."""
        if isinstance(callback, str):
            return str(callback)
        # Each attribute lookup creates a new bound method object.
        function = getattr(callback, "__func__", callback)
        identity = id(function), id(getattr(callback, "__self__", None))
        if identity not in self._names_by_identity:
            unwrapped = callback.func if isinstance(callback, partial) else callback
            base_name = str(getattr(unwrapped, "__name__", type(unwrapped).__name__))
            if base_name == "<lambda>":
                base_name = lambda_name
            name = base_name
            while name in self._used_names:
                self._name_counts[base_name] = self._name_counts.get(base_name, 1) + 1
                name = f"{base_name}_{self._name_counts[base_name]}"
            self._used_names.add(name)
            self._names_by_identity[identity] = name
        return self._names_by_identity[identity]


def _is_attribute_missing(model: object, name: str) -> bool:
    """Return whether `model` certainly lacks `name`, without running any of the user's code."""
    model_class = type(model)
    if model_class.__module__.partition(".")[0] == "transitions":
        return False  # A plain machine is only its own default model, not the application's.
    lookup_hook = getattr(model_class, "__getattr__", None)
    if lookup_hook and lookup_hook.__module__.partition(".")[0] not in ("transitions", "pydantic"):
        return False
    is_declared = any(name in getattr(cls, "__annotations__", ()) for cls in model_class.__mro__)
    return not is_declared and getattr_static(model, name, MISSING) is MISSING
