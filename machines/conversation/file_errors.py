"""Reports the errors in a form or assistant file, each with its line, cause and likely fix."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ..documents import Document, Key
from ..engine import BadInput, format_suggestion
from .field_specs import FieldSpec
from .form_settings import Budgets, Timeouts

type KeyPath = tuple[Key, ...]

_NESTED_MODELS: dict[Key, type[BaseModel]] = {"budgets": Budgets, "timeouts": Timeouts}
# Names that other formats use for a key or a value.
_SYNONYMS = {
    "string": "text",
    "str": "text",
    "int": "integer",
    "float": "number",
    "decimal": "number",
    "money": "number",
    "bool": "boolean",
    "enum": "choice",
    "select": "choice",
    "options": "choices",
    "values": "choices",
    "regex": "pattern",
    "minimum": "min",
    "maximum": "max",
    "prompt": "question",
    "slots": "fields",
    "title": "label",
    "language": "locale",
    "true": "human",
}
_EXPECTED_SHAPES = {
    "dict_type": "a mapping of `name: value` entries",
    "model_type": "a mapping of `name: value` entries",
    "tuple_type": "a list, such as [a, b]",
    "string_type": "one text. Quote it if it starts with [ or {",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
}
_MISSING_KEY_HINTS = {
    "required": "List the fields that must have a value, or write `required: []`.",
    "fields": "Write, for example, `fields: {city: {change: key}}`.",
    "name": "Write, for example, `name: support`.",
}


class FileError(NamedTuple):
    """One error, and the path of the value that causes it."""

    path: KeyPath
    message: str


def build_file_error(
    subject: str, errors: Iterable[FileError], document: Document, root: KeyPath
) -> BadInput:
    """Return one exception that lists `errors`, whose paths are relative to `root`, by line."""
    ordered_errors = sorted(errors, key=lambda error: document.get_line(*root, *error.path))
    lines = [
        f"{document.get_location(*root, *path)}: {message}" if document.source else message
        for path, message in ordered_errors
    ]
    return BadInput("\n  - ".join([f"the {subject} cannot be used:", *dict.fromkeys(lines)]))


def explain_validation_error(error: ValidationError, model: type[BaseModel]) -> list[FileError]:
    """Return the errors that pydantic found in a `model`, in the terms of the file."""
    all_details = error.errors()
    # A misspelled key is reported as unknown, with a suggestion, and not as missing too.
    suggestions = {
        (details["loc"][:-1], _explain_details(details, model).rpartition(" ")[2])
        for details in all_details
        if details["type"] == "extra_forbidden"
    }
    return [
        FileError(details["loc"], _explain_details(details, model))
        for details in all_details
        if details["type"] != "missing"
        or (details["loc"][:-1], f"{details['loc'][-1]}?") not in suggestions
    ]


def _explain_details(details: ErrorDetails, model: type[BaseModel]) -> str:
    path, kind, value = details["loc"], details["type"], details["input"]
    if not path:
        return "a form is a mapping with `name`, `fields` and `required`."
    is_in_field = path[0] == "fields" and len(path) > 1
    if is_in_field and (path[2:] == ("change",) or kind == "model_type"):
        return f"{path[1]} needs `change: key` or `change: minor`: a change has no default."
    if kind == "extra_forbidden":
        owner = FieldSpec if is_in_field else model if len(path) == 1 else _NESTED_MODELS[path[0]]
        cause = f"unknown key. {_suggest_key(str(path[-1]), owner, model)}"
    elif kind == "missing":
        cause = f"this key is missing. {_MISSING_KEY_HINTS.get(str(path[-1]), '')}"
    elif value in (None, ""):
        cause = "this has no value. Give it one, or remove it."
    elif kind == "literal_error":
        options = details["ctx"]["expected"].split("'")[1::2]
        cause = f"{_format_input(value)} is not allowed. {_suggest_name(str(value), options)}"
    elif kind in _EXPECTED_SHAPES:
        cause = f"this must be {_EXPECTED_SHAPES[kind]}."
    else:
        cause = details["msg"].removeprefix("Value error, ")
        cause += "" if cause.endswith(("?", ".")) else "."
    dotted_path = ".".join(str(key) for key in path if key not in ("[key]", "*"))
    return f"{dotted_path}: {cause}".rstrip()


def _format_input(value: Any) -> str:
    return "this value" if isinstance(value, Mapping | list) else str(value)[:40]


def _suggest_key(key: str, owner: type[BaseModel], model: type[BaseModel]) -> str:
    if owner is FieldSpec and key in ("required", "optional"):
        return "List the required fields in the form's `required`."
    if owner is not model and key in model.model_fields:
        return "It belongs to the form: indent it like `fields`."
    if key in ("fields", "required", "confirm", "approval", "kind") and owner is model:
        return "In an assistant, it belongs to one of the `forms`."
    return _suggest_name(key, owner.model_fields)


def _suggest_name(name: str, known_names: Iterable[str]) -> str:
    names = list(known_names)
    if (synonym := _SYNONYMS.get(name.lower())) in names:
        return f"Did you mean {synonym}?"
    if name.lower() in ("list", "array") and set(names) == set(_get_field_types()):
        return "Write the type of one item, and `multiple: true`."
    return format_suggestion(name, names)


def _get_field_types() -> tuple[str, ...]:
    return get_args(FieldSpec.model_fields["type"].annotation)
