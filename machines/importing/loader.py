"""The entry points: import a chart from a machine, model, factory, module, mapping or path."""

import inspect
import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

from ..engine import BadInput, Chart, Guard, get_function_name
from .callbacks import UndefinedCondition
from .config_reader import (
    INITIAL_KEYS,
    find_machine_sections,
    read_config,
    select_machine_section,
)
from .config_value import ConfigValue
from .diagnostics import Diagnostics
from .source_model import SourceMachine
from .translator import Translator
from .xstate import is_xstate_config, translate_xstate
lazy from ..documents import load_document
lazy from .machine_discovery import (
    PlaceholderAttribute,
    PlaceholderModel,
    call_factory,
    find_machine,
)
lazy from .machine_reader import read_machine

MAX_FACTORY_CALLS = 3  # A factory may return a class, which is a factory too.


def import_chart(
    source: object, name: str | None = None, guards: Mapping[str, Guard] | None = None
) -> Chart[Any]:
    """Return the chart of a `transitions` machine, or of a configuration in either format.

    What is left out is reported in one `NotCarriedOver` warning.

    Args:
        source: A machine, or a model, container, module, factory, mapping or file that has one.
        name: The chart's name. It defaults to the name of the machine or of `source`.
        guards: The functions that replace the conditions, by name.

    Raises:
        BadInput: `source` has no machine, or several.
        DefinitionError: The machine is invalid, or a chart would run it differently.
    """
    diagnostics = Diagnostics()
    definition, default_name = _resolve_source(source, diagnostics)
    if isinstance(definition, Chart):
        chart = definition
    elif isinstance(definition, ConfigValue) and is_xstate_config(definition.value):
        chart = translate_xstate(definition, name, default_name)
    else:
        machine = read_config(definition) if isinstance(definition, ConfigValue) else definition
        name = name or (machine.name or default_name or "machine").replace("/", "-")
        translator = Translator(machine, name, diagnostics)
        chart = translator.build_chart()
        _report_undefined_names(chart, translator, guards or {})
    return _finish_import(chart, guards, diagnostics)


def import_xstate(
    config: Mapping[str, Any] | str | PathLike[str],
    name: str | None = None,
    guards: Mapping[str, Guard] | None = None,
) -> Chart[Any]:
    """Return the chart of an XState 5 machine. What is left out is a `NotCarriedOver` warning.

    Args:
        config: The argument of XState's `createMachine`, or the path of a JSON or YAML file.
        name: The chart's name. It defaults to the machine's `id`, then to the file's name.
        guards: The functions that implement the named guards.

    Raises:
        BadInput: `config` is not a mapping or a readable file.
        DefinitionError: The machine is invalid, or a chart would run it differently.
    """
    diagnostics = Diagnostics()
    if not isinstance(config, Mapping | str | PathLike):
        raise BadInput(f"config must be a mapping or a path, got {type(config).__name__}.")
    if isinstance(config, str) and config.lstrip().startswith("{"):
        raise BadInput("config must be a mapping or a path. Parse JSON text with json.loads first.")
    config_value, default_name = _load_config(config, diagnostics)
    return _finish_import(translate_xstate(config_value, name, default_name), guards, diagnostics)


def is_chart_config(value: object) -> bool:
    """Return whether `value`, or one of its sections, is a mapping that declares states."""
    return isinstance(value, Mapping) and bool("states" in value or find_machine_sections(value))


def _finish_import(
    chart: Chart[Any], guards: Mapping[str, Guard] | None, diagnostics: Diagnostics
) -> Chart[Any]:
    chart = chart.bind(guards) if guards else chart
    diagnostics.emit_warnings(chart.name)
    return chart


def _report_undefined_names(
    chart: Chart[Any], translator: Translator, guards: Mapping[str, Guard]
) -> None:
    """Warn about conditions that neither the model nor `guards` has, and misspelled callbacks."""
    add_warning = translator.diagnostics.add_warning
    for edge in chart.edges:
        for guard in edge.guards:
            if isinstance(guard, UndefinedCondition) and guard.name not in guards:
                add_warning(guard.name, guard.undefined_reason)
    callbacks = translator.source.iter_callbacks()
    for name in dict.fromkeys(callback for callback in callbacks if isinstance(callback, str)):
        if name in translator.registry.effect_names:
            reason, is_misspelled = translator.registry.diagnose_undefined_name(name) or ("", False)
            if is_misspelled:
                add_warning(name, reason)


def _load_config(
    source: Mapping[str, Any] | str | PathLike[str], diagnostics: Diagnostics
) -> tuple[ConfigValue, str]:
    """Return the machine's section of a mapping or file, and the file's name."""
    if isinstance(source, Mapping):
        return select_machine_section(ConfigValue(source, diagnostics)), ""
    config = ConfigValue.from_document(load_document(source), diagnostics)
    return select_machine_section(config), Path(source).stem


def _resolve_source(
    source: Any, diagnostics: Diagnostics, call_count: int = 0
) -> tuple[Chart[Any] | ConfigValue | SourceMachine, str]:
    """Return the definition that `source` has, and a default name for its chart."""
    if isinstance(source, Chart):
        return source, ""
    if isinstance(source, Mapping | str | PathLike):
        return _load_config(source, diagnostics)
    if (machine := find_machine(source)) is not None:
        return _read_live_machine(machine, diagnostics), _derive_name(source)
    if callable(source) and call_count < MAX_FACTORY_CALLS:
        product = call_factory(source)
        # A class with bare lists and no machine is read like a module, below.
        if not (_read_bare_lists(source) and find_machine(product) is None):
            definition, name = _resolve_source(product, diagnostics, call_count + 1)
            return definition, name or _derive_name(source)
    if config := _read_bare_lists(source):
        return ConfigValue(config, diagnostics), _derive_name(source)

    description = "None" if source is None else f"this {type(source).__name__}"
    if call_count:
        description += ", which a factory returned,"
    raise BadInput(
        f"{description} is not a machine and holds none. Give a `transitions` machine, an object "
        "that has one as an attribute, a function or class that builds one, a module with `states` "
        "and `transitions` lists, a configuration or a file."
    )


def _read_live_machine(machine: Any, diagnostics: Diagnostics) -> SourceMachine:
    """Read `machine`, without what it took from a placeholder for the factory's model."""
    source = read_machine(machine, diagnostics)
    source.models = [model for model in source.models if not isinstance(model, PlaceholderModel)]
    # With `initial=model.status`, the library has created a state from the placeholder.
    for name in machine.states:
        if isinstance(name, PlaceholderAttribute):
            state = source.root.children.pop(name)
            source.initial_states = [item for item in source.initial_states if item is not state]
            source.transitions = [item for item in source.transitions if item.source is not state]
    return source


def _read_bare_lists(namespace: object) -> dict[str, Any]:
    """Return the configuration in the attributes `states`, `transitions` and `initial`, if any."""
    config: dict[str, Any] = {}
    for key in ("states", "transitions", *INITIAL_KEYS):
        for attribute in (key, key.upper()):
            value = inspect.getattr_static(namespace, attribute, None)
            # A module that runs `import transitions` has the library under that name.
            if value is not None and not isinstance(value, ModuleType | property):
                config.setdefault(key, value)
    return config if config.keys() >= {"states", "transitions"} else {}


def _derive_name(source: object) -> str:
    """Return the snake_case name of the user's class, function or module, or else ""."""
    has_name = inspect.isclass(source) or inspect.isroutine(source) or inspect.ismodule(source)
    named_object = source if has_name else type(source)
    name = get_function_name(named_object).rpartition(".")[2]
    package = getattr(named_object, "__module__", "").partition(".")[0]
    if package in ("transitions", "functools") or not name.isidentifier():
        return ""
    return re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
