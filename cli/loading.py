"""Loads the charts and Python objects that a command line or a scenario names."""

import os
import sys
import traceback
from collections.abc import Iterable, Mapping
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from phaseline.machines import BUILT_IN, BadInput, Chart, NotFound, PhaselineError
from phaseline.machines.documents import SUFFIXES, load_document
from phaseline.machines.engine import format_suggestion
lazy from phaseline.machines.conversation import Assistant, conversation_chart
lazy from phaseline.machines.scenarios.payloads import index_charts

from .streams import redirect_stdout_descriptor

WORKING_DIRECTORY = Path()


def load_chart(
    name: str, form: Path | None = None, *, directory: Path = WORKING_DIRECTORY
) -> Chart[Any]:
    """Return the chart that a CHART argument names.

    Args:
        name: A built-in name, `module:attribute`, `file.py:attribute`, a `.py` file with `states`
            and `transitions` lists, or a YAML or JSON file.
        form: A form or assistant file, from which the conversation's charts are built.
        directory: The base of relative paths in `name`.

    Raises:
        NotFound: `name` names nothing.
        BadInput: The file or module cannot be loaded, or `form` does not apply to `name`.
    """
    if form is not None:
        if chart := index_charts([load_form_chart(form)]).get(name):
            return chart
        raise BadInput(f"a form goes with the conversation chart, not with {name}.")
    if name in BUILT_IN:
        return BUILT_IN[name]
    if is_document_path(name):
        return Chart.from_transitions(directory / name)
    if name.endswith(".py"):
        module = _load_module(name, directory)
        if names := [key for key, value in vars(module).items() if isinstance(value, Chart)]:
            raise BadInput(f"{name} names no attribute. Write {name}:{names[-1]}.")
        return Chart.from_transitions(module)
    if ":" in name:
        definition = load_object(name, directory=directory)
        return definition if isinstance(definition, Chart) else Chart.from_transitions(definition)
    raise NotFound(
        f"there is no chart {name!r}. {format_suggestion(name, BUILT_IN)} Your own is written "
        "module:attribute or file.py:attribute, or is a YAML or JSON file."
    )


def load_user_charts(names: Iterable[str] | None, form: Path | None = None) -> list[Chart[Any]]:
    """Return the charts that the options `--chart` (`names`) and `--form` specify."""
    form_charts = [load_form_chart(form)] if form else []
    return [*form_charts, *(chart for name in names or () for chart in _load_charts(name))]


def _load_charts(name: str) -> list[Chart[Any]]:
    """Return the chart that `name` names, or the charts of the list or tuple that it names."""
    if ":" in name and not is_document_path(name):
        value = load_object(name)
        if isinstance(value, list | tuple) and any(isinstance(item, Chart) for item in value):
            return [v if isinstance(v, Chart) else Chart.from_transitions(v) for v in value]
    return [load_chart(name)]


def load_form_chart(path: Path) -> Chart[Any]:
    """Return the conversation chart for the form or assistant file at `path`."""
    return conversation_chart(Assistant.load(path))


def is_document_path(name: str) -> bool:
    """Return whether `name` has the extension of a YAML or JSON file."""
    return name.lower().endswith(SUFFIXES)


def is_form_mapping(value: object) -> bool:
    """Return whether a parsed document is a form or an assistant, not a chart or a scenario."""
    if not isinstance(value, Mapping):
        return False
    return bool(value.keys() & {"fields", "forms"}) and not value.keys() & {"states", "steps"}


def is_form_file(name: str) -> bool:
    """Return whether the CHART argument `name` is a form or assistant file."""
    return is_document_path(name) and is_form_mapping(load_document(name).value)


def make_relative(directory: Path | None, name: str | Path) -> str:
    """Return the CHART or form `name` relative to `directory`, or absolute if that is None."""
    name = str(name)
    file_name = name.rpartition(":")[0] if ".py:" in name else name
    if name in BUILT_IN or not Path(file_name).is_file():
        return name
    path = Path(file_name).resolve()
    if directory:
        path = Path(os.path.relpath(path, directory.resolve()))
    return path.as_posix() + name.removeprefix(file_name)


def load_object(name: str, *, directory: Path = WORKING_DIRECTORY) -> Any:
    """Return the object `module:attribute` or `file.py:attribute`. The attribute may be dotted.

    Raises:
        NotFound: The file or the attribute does not exist.
        BadInput: `name` has no attribute, or importing the module raised an exception.
    """
    module_name, _, attribute = name.rpartition(":")
    if not (module_name and attribute) or attribute.endswith(".py"):
        raise BadInput(f"{name} names no attribute. Write module:attribute or file.py:attribute.")
    value: Any = _load_module(module_name, directory)
    for part in attribute.split("."):
        if not hasattr(value, part):
            public_names = [member for member in dir(value) if not member.startswith("_")]
            suggestion = format_suggestion(part, public_names)
            raise NotFound(f"{module_name} has no {attribute}. {suggestion}")
        value = getattr(value, part)
    return value


def describe_error(error: BaseException) -> str:
    """Return one line with the type, message and source location of a user's exception."""
    description = f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    file_frames = [frame for frame in frames if not frame.filename.startswith("<")]
    if not file_frames:
        return description
    frame = file_frames[-1]
    if frame.filename == __file__ or "importlib" in frame.filename:
        return description
    return f"{description} ({frame.filename}, line {frame.lineno})"


def _load_module(name: str, directory: Path) -> ModuleType:
    """Import the module or `.py` file `name`."""
    try:
        with redirect_stdout_descriptor():
            if name.endswith(".py"):
                return _import_file(directory / name)
            _add_import_path(directory)
            _add_import_path(WORKING_DIRECTORY)
            return import_module(name)
    except PhaselineError, OSError:
        raise
    except (Exception, SystemExit) as error:
        raise BadInput(f"{name} could not be imported: {describe_error(error)}") from error


def _add_import_path(directory: Path) -> None:
    if (entry := str(directory.resolve())) not in sys.path:
        sys.path.insert(0, entry)


def _import_file(path: Path) -> ModuleType:
    """Execute `path` once, under the module name that its sibling files would import."""
    if not path.is_file():
        raise NotFound(f"there is no file {path}.")
    file_name = str(path.resolve())
    for name in (path.stem, f"{path.stem}_{os.fsencode(file_name).hex()}"):
        if name not in sys.modules:
            break
        if getattr(sys.modules[name], "__file__", None) == file_name:
            return sys.modules[name]
    _add_import_path(path.parent)
    spec = spec_from_file_location(name, file_name)
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
