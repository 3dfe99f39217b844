"""Derives, from a model's pydantic-core schema, the schemas that store and update its data.

A model's validators, serializers, aliases and exclusions describe its input and output. Stored
data is neither: it must load as it was committed, so the storage schema has none of them.
"""

from collections.abc import Callable, Collection, Iterator
from datetime import date, datetime
from functools import partial
from typing import Any

import pydantic
from pydantic import BaseModel
from pydantic_core import PydanticKnownError, core_schema

from .annotations import is_model, walk_annotation, walk_fields
from .values import sort_json

type Schema = dict[str, Any]

# fmt: off
_CHILD_KEYS = (
    "schema", "items_schema", "keys_schema", "values_schema", "choices", "steps", "fields",
    "lax_schema", "strict_schema", "json_schema", "python_schema", "definitions", "extras_schema",
)
_INPUT_AND_OUTPUT_KEYS = frozenset({
    "validation_alias", "serialization_alias", "serialization_exclude", "serialization_exclude_if",
    "now_op", "validate_default", "custom_init", "computed_fields", "to_lower", "to_upper",
    "strip_whitespace", "str_to_lower", "str_to_upper", "str_strip_whitespace",
})
_CONSTRAINT_KEYS = frozenset({
    "gt", "ge", "lt", "le", "multiple_of", "min_length", "max_length", "pattern", "max_digits",
    "decimal_places", "tz_constraint", "str_min_length", "str_max_length",
})
# fmt: on
_WRAPPER_TYPES = ("function-before", "function-after", "function-wrap")


def iterate_children(schema: Schema) -> Iterator[Schema]:
    """Yield the schemas directly inside `schema`."""
    children: list[Schema] = []

    def collect_child(child: Schema) -> Schema:
        children.append(child)
        return child

    _map_children(schema, collect_child)
    return iter(children)


def walk_schema(schema: Schema) -> Iterator[Schema]:
    yield schema
    for child in iterate_children(schema):
        yield from walk_schema(child)


def _map_children(schema: Schema, transform: Callable[[Schema], Schema]) -> Schema:
    def map_value(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(map_value, value))
        if not isinstance(value, dict):
            return value
        if isinstance(value.get("type"), str):
            return transform(value)
        return {key: map_value(item) for key, item in value.items()}

    return schema | {key: map_value(schema[key]) for key in _CHILD_KEYS if key in schema}


def map_schema(schema: Schema, transform: Callable[[Schema], Schema]) -> Schema:
    """Return a copy of `schema` with `transform` applied to every node, innermost first."""
    return transform(_map_children(schema, partial(map_schema, transform=transform)))


def find_user_functions(model: type[BaseModel]) -> list[Any]:
    """Return the validators and serializers that `model` and its nested types declare.

    Functions that a field's own type supplies, as `Path` does, are not among them.
    """
    markers = (
        *(pydantic.AfterValidator, pydantic.BeforeValidator, pydantic.WrapValidator),
        *(pydantic.PlainValidator, pydantic.PlainSerializer, pydantic.WrapSerializer),
    )
    functions, record_types = [], {model}
    for record_type, field in walk_fields(model):
        record_types.add(record_type)
        parts = walk_annotation(*field.parts)
        functions += [part.func for part in parts if isinstance(part, markers)]
    for record_type in record_types:
        if decorators := getattr(record_type, "__pydantic_decorators__", None):
            groups = (
                *(decorators.field_validators, decorators.model_validators),
                *(decorators.field_serializers, decorators.model_serializers),
            )
            functions += [decorator.func for group in groups for decorator in group.values()]
    return functions


def is_secret_schema(schema: Schema) -> bool:
    serializer = schema.get("serialization", {}).get("function")
    return getattr(serializer, "__name__", "").startswith("_serialize_secret")


def build_storage_schema(
    schema: Schema, user_functions: Collection[Any], keep_constraints: bool
) -> Schema:
    """Return `schema` without anything that could change, hide or refuse a committed value."""
    dropped_keys = _INPUT_AND_OUTPUT_KEYS
    if not keep_constraints:
        dropped_keys |= _CONSTRAINT_KEYS

    def transform(node: Schema) -> Schema:
        node = {key: value for key, value in node.items() if key not in dropped_keys}
        if "config" in node:
            node["config"] = {k: v for k, v in node["config"].items() if k not in dropped_keys}
        if _is_arbitrary_type(node):  # only the user's functions can convert it
            return node
        if node.get("serialization", {}).get("function") in user_functions:
            del node["serialization"]
        if is_validator_node(node, user_functions):
            return _remove_validator(node)
        if is_secret_schema(node):
            node["serialization"] = core_schema.plain_serializer_function_ser_schema(
                _reveal_secret, when_used="unless-none"
            )
        elif node["type"] in ("set", "frozenset"):
            set_type = set if node["type"] == "set" else frozenset
            node["serialization"] = core_schema.wrap_serializer_function_ser_schema(
                partial(_serialize_set, set_type)
            )
        return node

    return map_schema(schema, transform)


def _is_arbitrary_type(node: Schema) -> bool:
    if node["type"] == "function-plain":
        node = node.get("serialization", {}).get("schema", {"type": "is-instance"})
    while node["type"] in _WRAPPER_TYPES:
        node = node["schema"]
    return bool(node["type"] == "is-instance")


def is_validator_node(node: Schema, user_functions: Collection[Any]) -> bool:
    if not node["type"].startswith("function-"):
        return False
    function = node["function"]["function"]
    reads_file_system = getattr(function, "__qualname__", "").startswith("PathType.")
    return reads_file_system or function in user_functions


def _remove_validator(node: Schema) -> Schema:
    inner: Schema = node.get("schema") or node["serialization"]["schema"]
    return inner | {"ref": node["ref"]} if "ref" in node else inner


def _reveal_secret(secret: Any) -> Any:
    return secret.get_secret_value()


def _serialize_set(set_type: type, value: Any, serialize: Callable[[Any], Any]) -> Any:
    if isinstance(value, set | frozenset):
        return sort_json(serialize(set_type(value)))
    return serialize(value)  # another member of a union


def use_event_time(node: Schema) -> Schema:
    """Make a past or future constraint compare with the validation context, the event's time.

    With the system clock, replay would reject what was accepted.
    """
    if "now_op" not in node:
        return node
    inner: Any = {key: value for key, value in node.items() if key != "now_op"}
    validator = partial(_check_against_event_time, node["type"], node["now_op"])
    return dict(core_schema.with_info_after_validator_function(validator, inner))


def _check_against_event_time(type_name: str, direction: str, value: date, info: Any) -> date:
    now: datetime | None = info.context
    if now is None:
        return value
    actual, reference = value, now.date()
    if isinstance(value, datetime):
        actual, reference = value.astimezone(now.tzinfo), now
    if not (actual > reference if direction == "future" else actual < reference):
        error_type: Any = f"{type_name}_{direction}"
        raise PydanticKnownError(error_type)
    return value


def map_root_fields(schema: Schema, transform: Callable[[str, Schema], Schema]) -> Schema:
    """Return `schema` with `transform` applied to the fields of its outermost model only."""
    definitions = {node["ref"]: node for node in schema.get("definitions", ())}

    def descend(node: Schema) -> Schema:
        if node["type"] == "definition-ref":
            return descend(definitions[node["schema_ref"]])
        node = {key: value for key, value in node.items() if key != "ref"}
        if node["type"] == "model-fields":
            fields = {name: transform(name, field) for name, field in node["fields"].items()}
            return node | {"fields": fields}
        return node | {"schema": descend(node["schema"])} if "schema" in node else node

    return descend(schema)


def get_core_schema(model: Any) -> Schema:
    if is_model(model):
        model.model_rebuild()  # a deferred build happens here
    return dict(model.__pydantic_core_schema__)
