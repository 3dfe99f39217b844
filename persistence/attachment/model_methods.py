"""Gives a mapped class the methods that `Machine.add_model` gives one instance."""

import inspect
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

type RowAcquirer = Callable[[Any], None]


def build_model_methods(
    model_class: type, machine: Any, acquire_row: RowAcquirer
) -> dict[str, Callable[..., Any]]:
    """Return the triggers and the `may_*` and `is_*` methods for instances of `model_class`.

    The library binds them to a prototype that has the attributes of `model_class`. Its own rules
    therefore decide the names, skip those in use, and register `on_enter_<state>` methods.
    """
    namespace = {}
    for name in {*dir(model_class), *getattr(model_class, "model_fields", ())}:
        if not name.startswith("__") and name != machine.model_attribute:
            value = inspect.getattr_static(model_class, name, None)
            namespace[name] = value if inspect.isfunction(value) else True
    prototype = type(model_class.__name__, (), namespace)()
    machine.add_model(prototype, initial=next(iter(machine.states)))
    machine.remove_model(prototype)
    return {
        name: _build_method(name, bound_method, prototype, machine, acquire_row)
        for name, bound_method in vars(prototype).items()
        if isinstance(bound_method, partial) and name != "get_graph"
    }


def _build_method(
    name: str, bound_method: partial[Any], prototype: object, machine: Any, acquire_row: RowAcquirer
) -> Callable[..., Any]:
    parts = (bound_method.func, *bound_method.args)
    function_names = {getattr(part, "__name__", None) for part in parts}
    is_query = not function_names.isdisjoint({"is_state", "_can_trigger"})

    def call_machine(row: Any, /, *args: Any, **kwargs: Any) -> Any:
        bound_args = [row if argument is prototype else argument for argument in bound_method.args]
        call = partial(bound_method.func, *bound_args, *args, **kwargs)
        if is_query:
            with machine._process.lock_machine():
                return call()
        # Waiting for the row inside a locked machine would deadlock with the row's holder.
        acquire_row(row)
        graphs = vars(machine).get("model_graphs", {})  # A graph machine needs one for each model.
        lends_graph = id(prototype) in graphs and id(row) not in graphs
        if lends_graph:
            graphs[id(row)] = graphs[id(prototype)]
        try:
            return machine._locked_method(call) if "machine_context" in vars(machine) else call()
        finally:
            if lends_graph:
                del graphs[id(row)]

    call_machine.__name__ = call_machine.__qualname__ = name
    return call_machine


def skip_instance_binding(machine: Any, model_class: type, names: Collection[str]) -> None:
    """Stop `machine.add_model(row)` from logging a warning for each method that the class has."""
    assign = machine._checked_assignment

    def assign_unless_installed(model: object, name: str, function: object) -> None:
        if not (isinstance(model, model_class) and name in names):
            assign(model, name, function)

    vars(machine)["_checked_assignment"] = assign_unless_installed
