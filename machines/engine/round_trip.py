"""Tells which of a model's fields may load from JSON with another value than they had."""

from collections.abc import Collection
from math import isfinite
from typing import Any

from pydantic import BaseModel

from . import storage_schema
from .storage_schema import Schema, walk_schema
from .values import EMPTY, SCALARS

# Schema types whose values always load from JSON as they were.
# fmt: off
_LOSSLESS_TYPES = frozenset({
    "str", "int", "float", "bool", "none", "literal", "enum", "list", "tuple", "dict", "nullable",
    "default", "model", "model-fields", "model-field", "definition-ref", "definitions", "datetime",
    "date",
})
# fmt: on
_JSON_SCALAR_TYPES = frozenset({"str", "int", "float", "bool", "none"})


def _collect_field_nodes(schema: Schema) -> dict[str, list[Schema]]:
    """Return, for each field of the outermost model, every node that its value can reach."""
    definitions = {node["ref"]: node for node in schema.get("definitions", ())}
    field_nodes: dict[str, list[Schema]] = {}

    def collect_nodes(name: str, field: Schema) -> Schema:
        nodes = field_nodes[name] = list(walk_schema(field))
        unvisited = dict(definitions)
        for node in nodes:
            if definition := unvisited.pop(node.get("schema_ref"), None):
                nodes += walk_schema(definition)
        return field

    storage_schema.map_root_fields(schema, collect_nodes)
    return field_nodes


def find_lossless_fields(schema: Schema, user_functions: Collection[Any]) -> dict[str, list[type]]:
    """Return the fields that always load as they were, each with the model classes inside it.

    A field with a validator of a value is not among them, since that may return any type.
    """

    def remove_model_validator(node: Schema) -> Schema:
        inner: Schema = node.get("schema", EMPTY)
        is_validator = storage_schema.is_validator_node(node, user_functions)
        if is_validator and inner.get("type") in ("model", "model-fields"):
            return inner | ({"ref": node["ref"]} if "ref" in node else {})
        return node

    field_nodes = _collect_field_nodes(storage_schema.map_schema(schema, remove_model_validator))
    return {
        name: [node["cls"] for node in nodes if node["type"] == "model"]
        for name, nodes in field_nodes.items()
        if all(_is_lossless(node, nodes) for node in nodes)
    }


def find_untyped_fields(schema: Schema) -> set[str]:
    """Return the fields with an `Any` inside, whose value there is committed in its JSON form."""
    field_nodes = _collect_field_nodes(schema).items()
    return {name for name, nodes in field_nodes if any(map(_is_untyped, nodes))}


def is_json_form(loaded: Any, value: Any) -> bool:
    """Return whether `loaded` is `value`, except that some objects have become plain JSON."""
    if isinstance(loaded, BaseModel):
        return type(loaded) is type(value) and is_json_form(dict(loaded), dict(value))
    if isinstance(loaded, dict) and isinstance(value, dict):
        return is_json_form(list(loaded.values()), list(value.values()))
    if isinstance(loaded, list | tuple) and isinstance(value, list | tuple):
        return len(loaded) == len(value) and all(map(is_json_form, loaded, value, strict=True))
    return not isinstance(value, float) or isfinite(value)


def _resolve_reference(node: Schema, nodes: list[Schema]) -> Schema:
    reference = node.get("schema_ref", "")
    return next((other for other in nodes if other.get("ref") == reference), node)


def _list_choices(node: Schema, nodes: list[Schema]) -> list[Schema]:
    """Return the members of a union, through nested unions and references into `nodes`."""
    if node["type"] == "definition-ref":
        node = next(other for other in nodes if other.get("ref") == node["schema_ref"])
    if node["type"] != "union":
        return [node]
    children = storage_schema.iterate_children(node)
    return [choice for child in children for choice in _list_choices(child, nodes)]


def _is_lossless(node: Schema, nodes: list[Schema]) -> bool:
    if node["type"] == "union":  # JSON tells scalars apart, and them from one kind of array
        types = [choice["type"] for choice in _list_choices(node, nodes)]
        return [name for name in types if name not in _JSON_SCALAR_TYPES] in ([], ["tuple"])
    if node["type"] == "enum":
        return SCALARS.issuperset(type(member.value) for member in node["members"])
    if node["type"] == "dict":
        keys = _resolve_reference(node.get("keys_schema", node), nodes)
        is_text_literal = keys["type"] == "literal" and {*map(type, keys["expected"])} == {str}
        return keys["type"] in ("str", "int") or is_text_literal
    if node["type"] == "literal":
        return SCALARS.issuperset(map(type, node["expected"]))
    return node["type"] in _LOSSLESS_TYPES and not _is_untyped(node) and not node.get("post_init")


def _is_untyped(node: Schema) -> bool:
    allows_extra = node.get("config", EMPTY).get("extra_fields_behavior") == "allow"
    return bool(node["type"] == "any" or allows_extra)
