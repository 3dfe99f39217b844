"""A parsed document, with source lines and schema-directed typing of unquoted scalars.

YAML infers a type for unquoted text, which can lose what was typed: `007`, `1.50`,
`+8613800138000`. So `Document.value` converts a scalar only if JSON would write it back unchanged,
and `Document.get_typed_value` converts the others according to the receiver's schema.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, NamedTuple

from ..engine import BadInput

MAX_DEPTH = 64
TOO_DEEP_MESSAGE = f"this is nested deeper than the limit of {MAX_DEPTH} levels."

type Key = str | int
type Schema = Mapping[str, Any]

_KEYWORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_CAPITALIZED_KEYWORDS = {
    change_case(keyword): _KEYWORDS[keyword]
    for keyword in ("null", "true", "false")
    for change_case in (str.title, str.upper)
}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_DECIMAL = re.compile(r"-?(?:(?:0|[1-9][0-9]*)?\.[0-9]+|[1-9][0-9]*(?=[eE]))(?:[eE][-+]?[0-9]+)?")
_SCHEMA_TYPES = {bool: {"boolean"}, int: {"integer", "number"}, float: {"number"}}


class ParsedValue(NamedTuple):
    """A value that loses nothing of what was typed, and the value that YAML would infer."""

    lossless: Any
    inferred: Any


@dataclass
class Document:
    """One document of a file. A path is the keys and list indexes that lead to a value."""

    source: str
    value: Any = None
    first_line: int = 1
    # Both are indexed by the `id` of the mapping or list that contains the value.
    _lines: dict[int, dict[Key, int]] = field(default_factory=dict, repr=False)
    _inferred_values: dict[tuple[int, Key], Any] = field(default_factory=dict, repr=False)

    def get_value(self, *path: Key) -> Any:
        """Return the value at `path`."""
        value = self.value
        for key in path:
            value = value[key]
        return value

    def get_line(self, *path: Key) -> int:
        """Return the line of the value at `path`, or of its nearest ancestor that exists."""
        value, line = self.value, self.first_line
        for key in path:
            lines = self._lines.get(id(value), {})
            if key not in lines:
                break
            value, line = value[key], lines[key]
        return line

    def get_location(self, *path: Key) -> str:
        """Return `file:line` for the value at `path`."""
        return f"{self.source}:{self.get_line(*path)}"

    def build_error(self, message: str, *path: Key) -> BadInput:
        """Return an error with `message` that names the file and the line of `path`."""
        return BadInput(f"{self.get_location(*path)}: {message}")

    def get_typed_value(self, *path: Key, schema: Schema | None = None) -> Any:
        """Return the value at `path`, with its unquoted scalars typed by the JSON `schema`.

        Where `schema` declares a string, even `12` and `true` are text. Elsewhere `1.50` is a
        number and `False` a boolean, while `007` and `+8613800138000` stay as they were typed.
        """
        root = schema or {}

        def convert_value(parent: Any, key: Key, value: Any, schemas: list[Schema]) -> Any:
            def convert_child(child_key: Key) -> Any:
                child_schemas = _find_child_schemas(schemas, child_key, root)
                return convert_value(value, child_key, value[child_key], child_schemas)

            if isinstance(value, dict):
                return {child_key: convert_child(child_key) for child_key in value}
            if isinstance(value, list):
                return [convert_child(index) for index in range(len(value))]
            declared_types = {name for option in schemas for name in _get_types(option)}
            if "string" not in declared_types:
                return self._inferred_values.get((id(parent), key), value)
            value_types = _SCHEMA_TYPES.get(type(value))
            return json.dumps(value) if value_types and not value_types & declared_types else value

        parent, key = (self.get_value(*path[:-1]), path[-1]) if path else (None, "")
        return convert_value(parent, key, self.get_value(*path), [*_expand_schema(root, root)])

    def record_line(self, parent: object, key: Key, line: int) -> None:
        """Record the `line` of `parent[key]`. Raises `BadInput` if `key` is a duplicate."""
        lines = self._lines.setdefault(id(parent), {})
        if key in lines:
            message = f"{key} is given twice, first on line {lines[key]}."
            raise BadInput(f"{self.source}:{line}: {message}")
        lines[key] = line

    def record_inferred_value(self, parent: object, key: Key, parsed: ParsedValue) -> None:
        """Record the inferred value of `parent[key]`, if it differs from the lossless one."""
        if parsed.inferred is not parsed.lossless:
            self._inferred_values[id(parent), key] = parsed.inferred


def parse_scalar(text: str) -> ParsedValue:
    """Return the values of the unquoted scalar `text`."""
    value: Any = text
    if text in _KEYWORDS:
        value = _KEYWORDS[text]
    elif text in _CAPITALIZED_KEYWORDS:
        return ParsedValue(text, _CAPITALIZED_KEYWORDS[text])
    elif _INTEGER.fullmatch(text) and int(text).bit_length() < 64:
        value = int(text)
    elif _DECIMAL.fullmatch(text) and isfinite(number := float(text)):
        return ParsedValue(number if repr(number) == text else text, number)
    return ParsedValue(value, value)


def infer_scalar(text: str) -> Any:
    """Return the value of `text` where it is unquoted and no type is declared."""
    return parse_scalar(text).inferred


def _get_types(schema: Schema) -> list[str]:
    if schema.get("format") == "duration":  # pydantic also accepts a number of seconds
        return ["string", "number"]
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)


def _expand_schema(schema: Any, root: Schema) -> Iterator[Schema]:
    """Yield `schema` and each alternative that it allows, following references into `root`."""
    if isinstance(schema, Mapping):
        yield schema
        if "$ref" in schema:
            name = schema["$ref"].split("/")[-1]
            yield from _expand_schema(root.get("$defs", {}).get(name), root)
        for option in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
            yield from _expand_schema(option, root)


def _find_child_schemas(schemas: list[Schema], key: Key, root: Schema) -> list[Schema]:
    child_schemas: list[Schema] = []
    for schema in schemas:
        if isinstance(key, int):
            prefix_items = schema.get("prefixItems", ())
            child = prefix_items[key] if key < len(prefix_items) else schema.get("items")
        else:
            child = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
        child_schemas += _expand_schema(child, root)
    return child_schemas
