"""Reconstructs each object's data from the trail, and reports changes as old and new values."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import ValidationError

from phaseline.machines import Entry
from phaseline.machines.engine import get_codec

type FlatData = dict[str, str]

_EMPTY_VALUES = ("null", "{}", "[]")


class ValueChange(NamedTuple):
    """The JSON text at `path` before and after a step. None means that there was no value."""

    path: str
    old: str | None
    new: str | None


def flatten_data(value: Any, path: str = "") -> FlatData:
    """Map the path of each non-empty leaf of `value`, such as `fields.phone.value`, to its JSON.

    A list of scalars is one leaf. Values are JSON text because JavaScript rounds large integers.
    """
    if isinstance(value, Mapping):
        children = {f"{path}{_format_key(key)}": child for key, child in value.items()}
    elif isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
        children = {f"{path}[{index}]": child for index, child in enumerate(value)}
    else:
        text = json.dumps(value, ensure_ascii=False, default=dict)
        return {} if text in _EMPTY_VALUES else {path.removeprefix("."): text}
    leaves: FlatData = {}
    for child_path, child in children.items():
        leaves |= flatten_data(child, child_path)
    return leaves


def _format_key(key: str) -> str:
    return f".{key}" if key.isidentifier() else f"[{json.dumps(key, ensure_ascii=False)}]"


def _restore_defaults(model: Any, stored_data: dict[str, Any]) -> dict[str, Any]:
    """Add the default values that `model` omits from the trail, so that old values are exact."""
    if model and stored_data and (codec := get_codec(model)).omits_defaults:
        with suppress(ValidationError):  # The data is erased, or from an earlier model.
            return codec.dump_values(codec.load_json(json.dumps(stored_data, default=dict)))
    return stored_data


class DataHistory:
    """Holds every object's data as of the last step that was applied."""

    def __init__(self) -> None:
        self._stored_data_by_ref: dict[str, dict[str, Any]] = {}
        self._leaves_by_ref: dict[str, FlatData] = {}

    def apply_entries(self, model: Any, entries: Sequence[Entry]) -> list[ValueChange]:
        """Apply one object's `entries` of a step, and return their net changes.

        `model` is the data model of the object's chart, or None.
        """
        ref = entries[0].ref
        stored_data = self._stored_data_by_ref.setdefault(ref, {})
        for entry in entries:
            if entry.kind == "erased":
                stored_data.clear()
            stored_data |= entry.changes or {}
        old_leaves = self._leaves_by_ref.get(ref, {})
        new_leaves = self._leaves_by_ref[ref] = flatten_data(_restore_defaults(model, stored_data))
        return [
            ValueChange(path, old_leaves.get(path), new_leaves.get(path))
            for path in new_leaves | old_leaves
            if old_leaves.get(path) != new_leaves.get(path)
        ]
