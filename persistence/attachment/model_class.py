"""Connects a mapped class, its machine and a store."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from inspect import iscoroutinefunction
from typing import Any

from pydantic.alias_generators import to_snake
from sqlalchemy import Engine, event, inspect
from sqlalchemy.orm import Mapper, Session

from phaseline.machines import BadInput, Chart, Old
from phaseline.machines.engine import format_suggestion
from phaseline.machines.importing.machine_discovery import (
    call_factory,
    find_machine,
    get_bound_machine,
)
from phaseline.machines.importing.recording_chart import build_machine_chart, build_recording_chart

from .machine_hooks import install_hooks, record_decided_calls, record_status_change
from .model_methods import build_model_methods, skip_instance_binding
from .reconciliation import Reconciliation, reconcile_table, record_bulk_delete
from .row_recorder import RowRecorder, SessionStore


@dataclass(frozen=True)
class Attachment:
    """A recorder, and the callbacks that remove its listeners and methods from the class."""

    recorder: RowRecorder
    cleanup: ExitStack


_attachments: dict[tuple[type, str], Attachment] = {}  # By class and `model_attribute`.


def attach_model_class(
    store: SessionStore,
    model_class: type,
    source: object,
    name: str | None,
    column: str | None,
    actor: str | Callable[[Any], str] | None,
    version: int,
    upgrade: Callable[[Old], Old] | None,
) -> Chart[Any]:
    """Record the triggers of the rows of `model_class` in `store`. See `Store.attach`."""
    mapper: Any = inspect(model_class, raiseerr=False)
    if not isinstance(mapper, Mapper):
        raise BadInput(
            f"model_class must be a SQLModel table or a mapped class, got {model_class!r}."
        )
    mapper.registry.configure()
    machine, is_shared = _resolve_machine(model_class, source)
    column = _resolve_column(mapper, machine.model_attribute, column)
    name = name or to_snake(model_class.__name__)
    recording = build_recording_chart(machine, model_class, name, version, upgrade)
    store.charts[recording.chart]  # Registers it, and refuses another chart of its name.
    recorder = RowRecorder(store, recording, machine, mapper, column, actor)

    key = model_class, machine.model_attribute
    if previous := _attachments.get(key):
        previous.cleanup.close()
    attachment = _attachments[key] = Attachment(recorder, ExitStack())
    _add_listeners(model_class, attachment, is_shared)
    if is_shared:
        install_hooks(machine, _find_recorder)
        methods = build_model_methods(model_class, machine, recorder.acquire_row)
        skip_instance_binding(machine, model_class, methods)
        for method_name, method in methods.items():
            _install_method(model_class, method_name, method, attachment.cleanup)
    # Last, because building the methods registers the class's `on_enter_<state>` callbacks.
    recording.chart.machine_chart = build_machine_chart(machine, model_class, name)
    return recording.chart


def reconcile_rows(chart: Chart[Any], engine: Engine) -> Reconciliation:
    """Adopt the rows that have no trail, and record status changes and deletions made by SQL.

    It commits in batches, changes no row, and can run while the application does.

    Args:
        chart: The result of `Store.attach`.
        engine: The engine of the rows' database.

    Raises:
        BadInput: `chart` is not attached, or `engine` is not on the store's database.
    """
    return reconcile_table(_get_chart_recorder(chart), engine)


def get_row_ref(chart: Chart[Any], row: Any) -> str:
    """Return the ref of the trail of `row`, such as `order/7`, or `order/7#2` for a reused key.

    Raises:
        BadInput: `chart` is not attached, or `row` is not a stored row of its class in a session.
    """
    recorder = _get_chart_recorder(chart)
    model_class = recorder.table.mapper.class_
    state: Any = inspect(row, raiseerr=False)
    if not isinstance(row, model_class) or not state.persistent:
        raise BadInput(f"row must be a flushed {model_class.__name__} in a session.")
    return str(recorder.find_objects(state.session, state.identity).get_current().handle.ref)


def _get_chart_recorder(chart: Chart[Any]) -> RowRecorder:
    for attachment in _attachments.values():
        if attachment.recorder.chart is chart:
            return attachment.recorder
    raise BadInput(f"chart must be the result of `Store.attach`, got {chart!r}.")


def _find_recorder(machine: Any, model: object) -> RowRecorder | None:
    for cls in type(model).__mro__:
        if attachment := _attachments.get((cls, machine.model_attribute)):
            return attachment.recorder
    return None


def _resolve_machine(model_class: type, source: object) -> tuple[Any, bool]:
    """Return the machine, and whether all rows share it instead of building one each."""
    machine = None if isinstance(source, model_class) else find_machine(source or model_class)
    is_shared = machine is not None
    if machine is None:
        if source is None:
            source = call_factory(model_class)
        elif callable(source):
            source = call_factory(source)
        machine = find_machine(source)
    if machine is None:
        raise BadInput(
            f"no machine was found for {model_class.__name__}. Pass the `Machine` that its rows "
            "share, or a row that has built its own."
        )
    if iscoroutinefunction(machine.callback):
        raise BadInput(
            "an async machine cannot be attached: recording needs a synchronous Session."
        )
    return machine, is_shared or not machine.models or machine.models == [machine]


def _resolve_column(mapper: Mapper[Any], model_attribute: str, column: str | None) -> str:
    """Return the key of the status column, which `model_attribute` is or is a property for."""
    class_name, keys = mapper.class_.__name__, list(mapper.column_attrs.keys())
    if column is not None and column not in keys:
        raise BadInput(f"{class_name} has no column {column!r}. {format_suggestion(column, keys)}")
    if model_attribute in keys and column in (None, model_attribute):
        return model_attribute
    if column is not None and hasattr(getattr(mapper.class_, model_attribute, None), "fset"):
        return column
    raise BadInput(
        f"the machine keeps its state in {class_name}.{model_attribute}, which is not the status "
        f"column. Build it with model_attribute={column or 'status'!r}. If {model_attribute} is a "
        "property that sets the column, pass that column's name as `column`."
    )


def _add_listeners(model_class: type, attachment: Attachment, is_shared: bool) -> None:
    recorder = attachment.recorder

    def on_set(row: Any, status: Any, *_: object) -> None:
        # A row's own machine sets the status when it adds the row as its model.
        if not record_status_change(recorder, row, status) and not is_shared:
            attributes = vars(row) | (getattr(row, "__pydantic_extra__", None) or {})
            for machine in filter(None, map(get_bound_machine, attributes.values())):
                install_hooks(machine, _find_recorder)

    def on_delete(mapper: object, connection: object, row: Any) -> None:
        record_decided_calls()
        recorder.record_delete(row)

    on_execute = partial(record_bulk_delete, recorder)
    event.listen(Session, "do_orm_execute", on_execute)
    attachment.cleanup.callback(event.remove, Session, "do_orm_execute", on_execute)
    for target, identifier, listener in (
        (model_class, "before_delete", on_delete),
        (getattr(model_class, recorder.column), "set", on_set),
        (model_class, "after_insert", lambda mapper, connection, row: recorder.record_insert(row)),
        (model_class, "after_update", lambda mapper, connection, row: recorder.record_update(row)),
    ):
        event.listen(target, identifier, listener, propagate=True)
        attachment.cleanup.callback(event.remove, target, identifier, listener)


def _install_method(model_class: type, name: str, method: object, cleanup: ExitStack) -> None:
    if name in vars(model_class):  # A stub that a machine with `model_override` replaces.
        cleanup.callback(setattr, model_class, name, vars(model_class)[name])
    else:
        cleanup.callback(delattr, model_class, name)
    setattr(model_class, name, method)
