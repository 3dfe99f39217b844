"""A value in a configuration, with typed accessors that report errors at its source location."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from enum import Enum, EnumMeta
from typing import Any

from .diagnostics import Diagnostics
from .source_model import Callback
lazy from ..documents import Document

# Most of these files were written for YAML 1.1 parsers, which accept all these spellings.
TRUE_SPELLINGS = ("true", "yes", "on", "1")
FALSE_SPELLINGS = ("false", "no", "off", "0")
TYPE_DESCRIPTIONS = {dict: "a mapping", list: "a list", type(None): "nothing"}


@dataclass(frozen=True)
class ConfigValue:
    """A value, and the `path` of keys and list indexes that leads to it."""

    value: Any
    diagnostics: Diagnostics
    document: Document | None = None
    path: tuple[Any, ...] = ()

    @classmethod
    def from_document(cls, document: Document, diagnostics: Diagnostics) -> ConfigValue:
        return cls(_apply_nulls(document.value, document.get_typed_value()), diagnostics, document)

    def __getitem__(self, key: Any) -> ConfigValue:
        """Return the item at a key or index. Its `value` is None if there is no such item."""
        if isinstance(self.value, Mapping):
            return self._build_child(key, self.value.get(key))
        is_valid_index = isinstance(self.value, list | tuple) and key in range(len(self.value))
        return self._build_child(key, self.value[key] if is_valid_index else None)

    def __iter__(self) -> Iterator[ConfigValue]:
        """Yield the items of a list, a single value once, and nothing for None."""
        if isinstance(self.value, list | tuple | EnumMeta):
            items: Any = self.value
            yield from (self._build_child(index, item) for index, item in enumerate(items))
        elif self.value is not None:
            yield self

    def __str__(self) -> str:
        if self.document:
            return self.document.get_location(*self.path)
        return "".join(f"[{key!r}]" for key in self.path) or "the configuration"

    def _build_child(self, key: Any, value: Any) -> ConfigValue:
        return ConfigValue(value, self.diagnostics, self.document, (*self.path, key))

    def with_value(self, value: Any) -> ConfigValue:
        """Return another value at the same source location."""
        return ConfigValue(value, self.diagnostics, self.document, self.path)

    def add_error(self, message: str) -> None:
        self.diagnostics.add_error(self, message)

    def add_type_error(self, expected: str) -> None:
        actual = TYPE_DESCRIPTIONS.get(type(self.value)) or repr(self.value)[:60]
        self.add_error(f"expected {expected}, and found {actual}.")

    def read_name(self, subject: str) -> str | None:
        """Return the value as the name of `subject`, or None after reporting an error."""
        value = self.value
        if isinstance(value, Enum):
            return value.name
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, str | int | float) and str(value).strip() == str(value) != "":
            return str(value)
        if isinstance(state_object_name := getattr(value, "name", None), str):
            return state_object_name
        hint = " with no spaces around it" if isinstance(value, str) and value else ""
        self.add_type_error(f"the name of {subject}{hint}")
        return None

    def read_names(self, subject: str) -> list[str]:
        return [name for item in self if (name := item.read_name(subject))]

    def read_flag(self, default: bool = False) -> bool:
        text = str(default if self.value is None else self.value).lower()
        if text not in (*TRUE_SPELLINGS, *FALSE_SPELLINGS):
            self.add_type_error("true or false")
        return text in TRUE_SPELLINGS

    def read_callbacks(self) -> list[Callback]:
        callbacks = []
        for item in self:
            if callable(item.value) or _is_function_name(item.value):
                callbacks.append(item.value)
            elif item.value != "":
                item.add_type_error("the name of a function, a list of them in brackets, or null")
        return callbacks

    def find_unknown_keys(self, valid_keys: Collection[str]) -> Iterator[tuple[str, str | None]]:
        """Yield each key that is not in `valid_keys`, with the closest unused valid key."""
        for key in self.value:
            if key not in valid_keys:
                unused_keys = [name for name in valid_keys if name not in self.value]
                matches = get_close_matches(str(key)[:50].lower(), unused_keys, n=1, cutoff=0.75)
                yield key, next(iter(matches), None)

    def report_unknown_key(self, key: str, closest_key: str | None, owner: object) -> None:
        """Warn that `key` is ignored. A variant of a valid key's case or separators is an error."""
        hint = f" Did you mean {closest_key}?" if closest_key else ""
        if re.sub("[- ]", "_", str(key).strip().lower()) == closest_key:
            self[key].add_error(f"unknown key {key!r}.{hint}")
        else:
            self.diagnostics.add_warning(owner, f"the key {key!r} is left out.{hint}")


def _is_function_name(value: Any) -> bool:
    """Accept a name or a call such as `say(1, 2)`. Any other comma indicates a mistyped list."""
    if not isinstance(value, str) or value in ("", "None") or value != value.strip():
        return False
    return value.isprintable() and not re.search("[,;，、]", value.partition("(")[0])


def _apply_nulls(literal: Any, inferred: Any) -> Any:
    """Return `literal`, which keeps `1.50` as text, with None wherever `inferred` has None."""
    if isinstance(literal, dict):
        return {key: _apply_nulls(value, inferred[key]) for key, value in literal.items()}
    if isinstance(literal, list):
        return list(map(_apply_nulls, literal, inferred, strict=True))
    return None if inferred is None else literal
