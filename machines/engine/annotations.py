"""Walks type annotations through unions, `type` aliases, `Annotated` and nested record types."""

from annotationlib import Format, get_annotations
from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any, NamedTuple, TypeAliasType, TypeIs, get_args, get_origin, is_typeddict

from pydantic import BaseModel
from pydantic.fields import FieldInfo


class RecordField(NamedTuple):
    """A field of a pydantic model, dataclass, TypedDict or NamedTuple."""

    name: str
    annotation: Any
    info: FieldInfo | None = None  # only a pydantic model has it

    @property
    def parts(self) -> tuple[Any, ...]:
        """The annotation, and the `Annotated` metadata that pydantic has separated from it."""
        return (self.annotation, *self.info.metadata) if self.info else (self.annotation,)


def is_model(value: object) -> TypeIs[type[BaseModel]]:
    return isinstance(value, type) and issubclass(value, BaseModel)


def get_record_fields(annotation: Any) -> list[RecordField]:
    """Return the fields of a record type, or an empty list for any other annotation."""
    if is_model(annotation):
        annotation.model_rebuild(raise_errors=False)  # resolves forward references
        fields = annotation.model_fields.items()
        return [RecordField(name, info.annotation, info) for name, info in fields]
    if not isinstance(annotation, type):
        return []
    if is_dataclass(annotation) or is_typeddict(annotation) or hasattr(annotation, "_fields"):
        hints: dict[str, Any] = {}
        for base in reversed(annotation.__mro__):
            hints |= get_annotations(base, format=Format.FORWARDREF)
        return [RecordField(name, hint) for name, hint in hints.items()]
    return []


def walk_annotation(*annotations: Any) -> Iterator[Any]:
    """Yield each type and metadata item in `annotations`, without entering record types."""
    pending, visited_aliases = list(annotations), set()
    while pending:
        yield (annotation := pending.pop())
        alias = get_origin(annotation) or annotation
        if isinstance(alias, TypeAliasType) and alias not in visited_aliases:
            visited_aliases.add(alias)
            pending.append(alias.__value__)
        if isinstance(annotation, FieldInfo):
            pending += annotation.metadata
        pending += get_args(annotation)


def walk_fields(root: Any) -> Iterator[tuple[type, RecordField]]:
    """Yield each field of `root` and of every record type inside it, with its record type."""
    pending, visited = [root], set()
    while pending:
        record_type = pending.pop()
        if isinstance(record_type, type) and record_type not in visited:
            visited.add(record_type)
            for field in get_record_fields(record_type):
                yield record_type, field
                pending += walk_annotation(*field.parts)
