"""Applies a form's `renamed` to values that were stored or emitted under earlier field names."""

from collections.abc import Mapping
from typing import Any

from .form import Form

type Renames = Mapping[str, str | None]  # each former name's current name, or None if removed


def rename_keys(form: Form, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values` by the current field names of `form`."""
    return apply_renames(form.renamed, values) if form.renamed else dict(values)


def apply_renames(renames: Renames, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values` with renamed keys. Of keys that merge, the first with a value is kept."""
    result: dict[str, Any] = {}
    for old_name, value in values.items():
        name = renames.get(old_name, old_name)
        if name and result.get(name) is None:
            result[name] = value
    return result
