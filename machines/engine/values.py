"""Read-only JSON values: the form in which content is stored, identical on every back end."""

import re
from collections.abc import Callable, Iterable, Mapping
from collections.abc import Set as AbstractSet
from datetime import UTC, datetime, timezone
from enum import Enum
from functools import partial
from math import isfinite
from typing import Any, NoReturn

import msgspec
from pydantic import BaseModel, ConfigDict
from pydantic_core import PydanticSerializationError, to_jsonable_python

from .errors import BadInput

MAX_DEPTH = 32
MAX_SIZE = 1_000_000  # characters of text, with every value counted as at least one
MAX_ID_LENGTH = 200

SCALARS = frozenset({str, int, float, bool, type(None)})
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

type Json = Mapping[str, Any]

encode_json = msgspec.json.Encoder().encode
convert_object: Callable[[Any], Any] = partial(to_jsonable_python, round_trip=True)


class Data(BaseModel):
    """A base for a chart's data and payloads: frozen, and strict about unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True
    )


def _refuse_mutation(*_: object, **__: object) -> NoReturn:
    raise TypeError("this data is read-only: an action changes it by returning Update(...)")


class FrozenDict(dict[Any, Any]):
    """A read-only dict. Unlike `frozendict`, it passes `isinstance(value, dict)`."""

    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = _refuse_mutation
    clear = pop = popitem = setdefault = update = _refuse_mutation

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # a copy is mutable


class FrozenList(list[Any]):
    """A read-only list."""

    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse_mutation
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse_mutation

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


EMPTY = FrozenDict()


def freeze_value(value: Any) -> Any:
    """Return `value` with read-only containers. A model is frozen in place."""
    value_type = type(value)
    if value_type is dict:
        return FrozenDict(
            {
                key: item if type(item) in SCALARS else freeze_value(item)
                for key, item in value.items()
            }
        )
    if value_type is list or value_type is tuple:
        items = [item if type(item) in SCALARS else freeze_value(item) for item in value]
        return FrozenList(items) if value_type is list else tuple(items)
    if value_type is set:
        return frozenset(value)
    if value_type is datetime:  # JSON keeps its offset, but not its zone's rules
        offset = None if value.tzinfo is UTC else value.utcoffset()
        return value if offset is None else value.replace(tzinfo=timezone(offset))
    if value_type is not FrozenDict and value_type is not FrozenList:
        for fields in _get_field_dicts(value):
            for name, item in fields.items():
                if type(item) not in SCALARS:
                    fields[name] = freeze_value(item)
    return value


def _get_field_dicts(value: Any) -> tuple[dict[str, Any], ...]:
    if not hasattr(value, "__pydantic_fields_set__"):  # quicker than isinstance with an ABC
        is_dataclass = hasattr(value, "__dataclass_fields__") and not isinstance(value, type)
        return (vars(value),) if is_dataclass and hasattr(value, "__dict__") else ()
    extra = value.__pydantic_extra__
    return (value.__dict__, extra) if extra else (value.__dict__,)


class _JsonConverter(msgspec.Struct):
    remaining_size: float
    convert_object: Callable[[Any], Any]

    def convert_value(self, value: Any, depth: int) -> Any:
        value_type = type(value)
        self.remaining_size -= (len(value) or 1) if value_type is str else 1
        if self.remaining_size < 0:
            raise BadInput(f"it is larger than the limit of {MAX_SIZE:,} characters")
        if value_type is str:
            if not value.isprintable() and UNSTORABLE.search(value):
                raise BadInput("it has text with a NUL character or a lone surrogate")
        elif value_type is int:
            if value.bit_length() > 63:
                raise BadInput("it has a whole number beyond 64 bits; send that as text")
        elif value_type is float:
            if not isfinite(value):
                raise BadInput("it has NaN or an infinity")
        elif value_type not in SCALARS:
            return self._convert_container(value, depth + 1)
        return value

    def _convert_container(self, value: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise BadInput(f"it is nested deeper than the limit of {MAX_DEPTH} levels")
        if isinstance(value, (list, tuple)):
            return FrozenList([self.convert_value(item, depth) for item in value])
        if isinstance(value, (dict, Mapping)):
            return self._convert_mapping(value, depth)
        if isinstance(value, AbstractSet):  # its order depends on the process's hash seed
            return FrozenList(sort_json(self.convert_value(item, depth) for item in value))
        try:
            converted = self.convert_object(value)
        except PydanticSerializationError, ValueError:
            raise BadInput(f"it has a {type(value).__name__}, which JSON cannot hold") from None
        return self.convert_value(converted, depth - 1)

    def _convert_mapping(self, mapping: Mapping[Any, Any], depth: int) -> FrozenDict:
        items = {}
        for key, item in mapping.items():
            if type(key) is str and key.isprintable():
                self.remaining_size -= len(key)
            elif type(key := self.convert_value(key, depth)) is not str:
                raise BadInput(f"it has a key that is {type(key).__name__}, not text")
            if type(item) is str and item.isprintable() and len(item) < self.remaining_size:
                self.remaining_size -= len(item) or 1  # the commonest case, without a call
                items[key] = item
            else:
                items[key] = self.convert_value(item, depth)
        return FrozenDict(items)


def to_frozen_json(
    value: Any, max_size: float = float("inf"), convert: Callable[[Any], Any] = convert_object
) -> Any:
    """Return `value` as read-only JSON. `convert` handles objects that are not JSON types.

    Raises `BadInput` if it exceeds `max_size` or `MAX_DEPTH`, or a database could not store it.
    """
    return _JsonConverter(max_size, convert).convert_value(value, 0)


def sort_json(items: Iterable[Any]) -> list[Any]:
    """Return JSON values in an order that is the same in every process."""
    return sorted(items, key=encode_json)


def to_tuple(value: Any) -> tuple[Any, ...]:
    """Return the items of an iterable, a single value as one item, or no items for None."""
    if type(value) is list or type(value) is tuple:  # the commonest cases, before the slower checks
        return tuple(value)
    if value is None:
        return ()
    if isinstance(value, Iterable) and not isinstance(value, str | Enum | Mapping | BaseModel):
        return tuple(value)
    return (value,)


def to_name(value: Any) -> Any:
    """Return the name that an Enum member stands for. Any other value is returned unchanged.

    A member of a string enum equals its value, so it stands for the value.
    """
    if isinstance(value, Enum):
        return value.value if isinstance(value, str) else value.name
    return value


def validate_id(description: str, value: object) -> None:
    """Raise `BadInput` unless `value` is printable text that fits an id column."""
    if not isinstance(value, str) or not 0 < len(value) <= MAX_ID_LENGTH or not value.isprintable():
        actual = ascii(value[:40]) if isinstance(value, str) else type(value).__name__
        raise BadInput(
            f"{description} must be printable text of 1 to {MAX_ID_LENGTH} characters, not {actual}"
        )
