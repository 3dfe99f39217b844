"""docs/api.md lists every public name, and no name or parameter that does not exist."""

import inspect
import re
from annotationlib import Format
from functools import cached_property
from importlib import import_module
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/api.md").read_text(encoding="utf-8")
CLASSES_BY_MODULE = {
    "phaseline.machines": ["Chart", "Context"],
    "phaseline.machines.checker": [],
    "phaseline.machines.conversation": ["Assistant", "Form"],
    "phaseline.machines.importing": [],
    "phaseline.machines.lifecycles": [],
    "phaseline.persistence": ["Store", "Handle", "AsyncStore", "Worker"],
    "phaseline.persistence.attachment": [],
    "phaseline.persistence.llm": [],
    "phaseline.diagrams": [],
    "phaseline.cli.testing": [],
}
CLASSES = [(module, name) for module, names in CLASSES_BY_MODULE.items() for name in names]


def get_section(heading):
    """Return the text below `heading`, up to the next heading that names a module or class."""
    return re.search(rf"^#+ `{re.escape(heading)}`\n(.*?)(?=^#+ `|\Z)", PAGE, re.M | re.S)[1]


def find_names(text):
    return set(re.findall(r"`(\w+)[`(]", text))


def find_rows(text):
    """Return the name and the parameter list, if any, in the first cell of each table row."""
    return re.findall(r"^\| `(\w+)(\(.*?\))?` \|", text, re.M)


def get_exported_names(module):
    if hasattr(module, "__all__"):
        return set(module.__all__)
    return {
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
    }


def get_public_methods(cls):
    """Return the names of the public methods and properties that Phaseline defines on `cls`."""
    return {
        name
        for base in cls.__mro__
        if base.__module__.startswith("phaseline.")
        for name, value in vars(base).items()
        if not name.startswith(("_", "model_"))
        and (
            inspect.isfunction(value) or isinstance(value, classmethod | property | cached_property)
        )
    }


def assert_rows_exist(section, owner):
    rows = find_rows(section)
    assert rows
    for name, parameter_list in rows:
        assert hasattr(owner, name), name
        if parameter_list:
            signature = inspect.signature(getattr(owner, name), annotation_format=Format.STRING)
            documented_parameters = set(re.findall(r"[( ]\**(\w+)", parameter_list))
            assert documented_parameters <= set(signature.parameters), name


@pytest.mark.parametrize("module_name", CLASSES_BY_MODULE)
def test_module_section_matches_its_exports(module_name):
    module, section = import_module(module_name), get_section(module_name)
    documented_names = find_names(section) | set(CLASSES_BY_MODULE[module_name])

    assert get_exported_names(module) - documented_names == set()
    assert_rows_exist(section, module)


@pytest.mark.parametrize(("module_name", "class_name"), CLASSES)
def test_class_section_matches_its_methods(module_name, class_name):
    cls, section = getattr(import_module(module_name), class_name), get_section(class_name)

    assert get_public_methods(cls) - find_names(section) == set()
    assert_rows_exist(section, cls)
