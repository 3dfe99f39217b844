"""A chart's fingerprint: a digest of its structure that is equal in every process.

Docstrings, labels and the names of classes and functions are not part of it.
"""

import re
from collections.abc import Collection, Mapping
from collections.abc import Set as AbstractSet
from dataclasses import fields, is_dataclass
from enum import Enum
from hashlib import sha256
from typing import Any, NamedTuple, TypeAliasType, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from .annotations import get_record_fields
from .state_tree import StateTree
from .values import SCALARS

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class Fingerprint(NamedTuple):
    """The parts of `version.revision:digest:indexes`. Schema 0001 stored no `.revision`."""

    version: int
    revision: int
    digest: str
    indexes: tuple[str, ...]
    has_revision: bool = True

    def __str__(self) -> str:
        return f"{self.version}.{self.revision}:{self.digest}:{','.join(self.indexes)}"


def parse_fingerprint(text: str) -> Fingerprint | None:
    """Return the parts of a stored fingerprint, or None if it is damaged."""
    match = re.fullmatch(r"(\d{1,18})(?:\.(\d{1,18}))?:(\w+):(.*)", text, re.DOTALL)
    if match is None:
        return None
    version, revision, digest, indexes = match.groups()
    index_names = tuple(filter(None, indexes.split(",")))
    return Fingerprint(int(version), int(revision or 1), digest, index_names, bool(revision))


def compute_digest(tree: StateTree, *parts: Any) -> str:
    """Return the digest of the states, rules and timers of `tree`, and of `parts`."""
    states = [
        (
            (node.id, len(node.children), node.is_region, node.state.final),
            [(timer.event, timer.after) for timer in node.state.timers],
            node.state.invoke and node.state.invoke.name,
        )
        for node in tree.root.walk()
    ]
    rules = [
        (
            edge.source.id,
            edge.event,
            repr((edge.target, edge.targets)),
            edge.history,
            bool(edge.guards),
        )
        for edge in tree.edges
    ]
    return sha256(_describe_value((states, rules, parts), ()).encode()).hexdigest()[:16]


def compute_schema_0001_digest(tree: StateTree, model: Any, settings: Any) -> str:
    """Return the digest that schema 0001 stored for this definition, to recognize its objects."""
    states = [
        (node.id, len(node.children), node.is_region, [timer.event for timer in node.state.timers])
        for node in tree.root.walk()
    ]
    schema = model and model.model_json_schema()
    return sha256(repr((states, schema, settings)).encode()).hexdigest()[:12]


def _describe_value(value: Any, ancestors: tuple[int, ...]) -> str:
    if type(value) in SCALARS:
        return repr(value)
    if isinstance(value, Enum):
        return _describe_value(value.value, ancestors)
    if id(value) in ancestors:
        return "cycle"
    items, is_ordered = _get_items(value)
    descriptions = [_describe_value(item, (*ancestors, id(value))) for item in items]
    return f"({','.join(descriptions if is_ordered else sorted(descriptions))})"


def _get_items(value: Any) -> tuple[Collection[Any], bool]:
    """Return the parts that identify `value`, and whether their order matters."""
    if isinstance(value, list | tuple):
        return value, True
    if isinstance(value, AbstractSet):
        return value, False
    if isinstance(value, Mapping):
        return list(value.items()), False
    if isinstance(value, BaseModel):
        return [(name, getattr(value, name)) for name in type(value).model_fields], False
    if isinstance(value, FieldInfo):
        return [value.metadata, value.is_required() or value.default], True
    if isinstance(value, TypeAliasType):
        return [value.__value__], True
    if origin := get_origin(value):
        return [origin, *get_args(value)], True
    if isinstance(value, type):
        return _get_class_items(value), False
    if is_dataclass(value):
        return [(field.name, getattr(value, field.name)) for field in fields(value)], False
    if callable(value):
        return ["function"], True
    return [_ADDRESS.sub("", repr(value))], True


def _get_class_items(cls: type) -> Collection[Any]:
    if issubclass(cls, Enum):
        return list(cls)
    if issubclass(cls, BaseModel) or get_record_fields(cls):
        return get_record_fields(cls)
    return [cls.__name__]
