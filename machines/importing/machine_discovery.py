"""Finds the `Machine` in a model or container object, and calls factories."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from transitions import Machine
from transitions.core import Event

from ..engine import BadInput, PhaselineError, get_function_name
from .machine_reader import unpack_partial

MAX_PLACEHOLDER_ATTRIBUTES = 200
FACTORY_ADVICE = (
    "Give a function with no arguments, or with only the model, that builds the machine."
)


class PlaceholderModel:
    """The model passed to a factory whose real model class is unknown."""


class PlaceholderAttribute(str):
    """The value of a `PlaceholderModel` attribute: its name, which is valid as a callback."""

    __slots__ = ()


def find_machine(source: object) -> Machine | None:
    """Return the machine that `source` is, holds as an attribute, or is a model of.

    Raises:
        BadInput: There are several.
    """
    if _is_initialized_machine(source):
        assert isinstance(source, Machine)
        return source
    labels_by_machine: dict[int, str] = {}
    machines: dict[int, Machine] = {}
    attributes = dict(_iter_attributes(source))
    for attribute, value in attributes.items():
        if _is_initialized_machine(value):
            machines.setdefault(id(value), value)
            labels_by_machine.setdefault(id(value), attribute)
    for value in attributes.values():
        machine = get_bound_machine(value)
        if machine is not None and any(model is source for model in machine.models):
            machines.setdefault(id(machine), machine)
            labels_by_machine.setdefault(id(machine), f"the machine of `{machine.model_attribute}`")
    if len(machines) > 1:
        labels = ", ".join(labels_by_machine.values())
        raise BadInput(f"it has several machines: {labels}. Pass one `Machine` object at a time.")
    return next(iter(machines.values()), None)


def get_bound_machine(method: object) -> Machine | None:
    """Return the machine that added `method`, such as `trigger` or `is_open`, to a model."""
    for part in unpack_partial(method):
        owner = getattr(part, "__self__", None)
        if isinstance(owner, Event):
            return owner.machine
        if isinstance(owner, Machine):
            return owner
    return None


def _is_initialized_machine(value: object) -> bool:
    # Many subclasses never call Machine.__init__, and keep the real machine in an attribute.
    return isinstance(value, Machine) and "events" in vars(value)


def _iter_attributes(source: object) -> Iterator[tuple[str, Any]]:
    """Yield the names and values of the attributes of `source`, without running a property."""
    for name in dir(source):
        value = inspect.getattr_static(source, name, None)
        if inspect.ismemberdescriptor(value) and not isinstance(source, type):
            value = getattr(source, name, None)
        yield name, value
        if name in ("__pydantic_extra__", "__pydantic_private__") and isinstance(value, dict):
            yield from value.items()


def call_factory(factory: Callable[..., object]) -> object:
    """Call a function or class that takes no argument, or only a model, and return its product.

    Raises:
        BadInput: `factory` is async, needs other arguments, or raises.
    """
    name = get_function_name(factory)
    if inspect.iscoroutinefunction(factory):
        raise BadInput(f"{name} is async. {FACTORY_ADVICE}")
    parameters = _get_required_parameters(factory)
    if len(parameters) > 1:
        names = ", ".join(parameter.name for parameter in parameters)
        raise BadInput(f"{name} requires the arguments {names}. {FACTORY_ADVICE}")
    try:
        return _call_with_model(factory, parameters[0]) if parameters else factory()
    except PhaselineError:
        raise
    except Exception as error:
        advice = f" {FACTORY_ADVICE}" if parameters else ""
        raise BadInput(f"{name}() raised {type(error).__name__}: {error}.{advice}") from error


def _get_required_parameters(factory: Callable[..., object]) -> list[inspect.Parameter]:
    try:
        signature = inspect.signature(factory, annotation_format=Format.FORWARDREF)
    except ValueError:  # A built-in has no signature.
        return []
    return [
        parameter
        for parameter in signature.parameters.values()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def _call_with_model(factory: Callable[..., object], parameter: inspect.Parameter) -> object:
    """Call `factory` with an instance of the parameter's annotation, or else with a placeholder."""
    annotation = parameter.annotation
    if inspect.isclass(annotation) and annotation is not parameter.empty:
        # The class may need arguments, or reject the attributes that the library assigns.
        with suppress(TypeError, ValueError, AttributeError):
            return _build_for_model(factory, parameter, annotation())

    attributes: dict[str, PlaceholderAttribute] = {}
    while True:
        model = PlaceholderModel()
        vars(model).update(attributes)
        try:
            return _build_for_model(factory, parameter, model)
        except AttributeError as error:
            is_model_attribute = error.obj is model and error.name not in attributes
            if not is_model_attribute or len(attributes) >= MAX_PLACEHOLDER_ATTRIBUTES:
                raise
            attributes[str(error.name)] = PlaceholderAttribute(error.name)


def _build_for_model(
    factory: Callable[..., object], parameter: inspect.Parameter, model: object
) -> Machine:
    is_keyword_only = parameter.kind is parameter.KEYWORD_ONLY
    product = factory(**{parameter.name: model}) if is_keyword_only else factory(model)
    machine = find_machine(model if product is None else product)
    if machine is not None:
        owners = [*machine.models, product]
        referents = [value for owner in owners for _, value in _iter_attributes(owner)]
        if any(candidate is model for candidate in (*machine.models, *referents)):
            return machine
    # The argument may select between definitions, so a placeholder could give the wrong one.
    raise BadInput(
        f"{get_function_name(factory)} requires `{parameter.name}`, which it does not use as the "
        f"model of a machine. {FACTORY_ADVICE}"
    )
