"""Upgrades objects stored by revision 1 of the charts, or under an earlier form or assistant.

Each function is idempotent, and raises `ValueError` where an object would lose a value.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any

from ..engine import Old, format_suggestion
from .assistant import Assistant
from .fields import UNKNOWN, Field, find_changed_fields, get_effective_values, revalidate_field
from .form import Form
from .form_migration import Renames, apply_renames, rename_keys

REVISION = 2

_STATUS_PRECEDENCE = ("VALID", "STALE", "REFUSED", "WITHDRAWN", "UNKNOWN")
_CONTROL_STATES = ("AI_ACTIVE", "UNRESTRICTED", "RESTRICTED", "PAUSED", "HUMAN_HANDOFF")


def build_definition_arguments(
    assistant: Assistant, upgrade: Callable[[Assistant, Old], Old]
) -> dict[str, Any]:
    """Return the `Chart` arguments that identify the definition, and upgrade earlier ones."""
    return {
        "version": assistant.version,
        "revision": REVISION,
        "settings": assistant,
        "upgrade": partial(upgrade, assistant),
    }


def upgrade_conversation(assistant: Assistant, old: Old) -> Old:
    """Check that the conversation belongs to `assistant`, and rename the fields that it names."""
    data = old.data
    stored_name = data.get("form_name")
    if stored_name not in (None, assistant.name, *assistant.forms, *assistant.renamed):
        raise ValueError(f"it uses the form {stored_name}, not {assistant.name}")
    if "questions" in data:
        data["reply_count"] = data.pop("questions")
    if old.erased:
        return old
    if old.revision == 1:  # it did not store the time of its last turn
        data.setdefault("turn_at", old.written_at)

    renames = _collect_field_renames(assistant)
    if (question := data.get("question")) and (old_name := question["field"]):
        name = renames.get(old_name, old_name)
        data["question"] = name and question | {"field": name}
    told = data.get("told", {})
    data["told"] = {key: apply_renames(renames, values) for key, values in told.items()}
    data["early_values"] = apply_renames(renames, data.get("early_values", {}))
    for index, key in enumerate(data.get("dead_ends", ())):
        number, _, group = key.partition(":")
        data["dead_ends"][index] = f"{number}:{'|'.join(_rename_all(renames, group.split('|')))}"
    return old


def upgrade_requirement(assistant: Assistant, old: Old) -> Old:
    """Rename and revalidate the requirement's fields. One of a removed form is terminated."""
    data = old.data
    form = _resolve_form(assistant, data, data.get("fields") or (), has_every_field=True)
    control_states = [name for name in old.states if name in _CONTROL_STATES]
    if form is None:
        old.states = ["TERMINATED", *control_states]
        return old
    is_review_void = False if old.erased else _upgrade_fields(form, data)
    if "COLLECTING" in old.states and (old.revision == 1 or is_review_void):
        old.states = ["LIVE", "COLLECTING", "GATHERING", *control_states]
        data |= {"reviewed": None, "is_presented": False, "result": None}
    return old


def upgrade_request(assistant: Assistant, old: Old) -> Old:
    """Rename the fields that the service holds."""
    data = old.data
    form = _resolve_form(assistant, data, data.get("held") or (), has_every_field=False)
    if form and data.get("held"):
        data["held"] = rename_keys(form, data["held"])
    return old


def _collect_field_renames(assistant: Assistant) -> Renames:
    """Return the renames of all forms, except of names that some form still uses."""
    forms = assistant.forms.values()
    current_names = {name for form in forms for name in form.fields}
    renames = (item for form in forms for item in form.renamed.items())
    return {old: new for old, new in renames if old not in current_names}


def _rename_all(renames: Renames, names: Iterable[str]) -> list[str]:
    return list(apply_renames(renames, dict.fromkeys(names)))


def _resolve_form(
    assistant: Assistant, data: dict[str, Any], field_names: Collection[str], has_every_field: bool
) -> Form | None:
    """Return the form of a requirement or request, or None if removed, and update `form_name`.

    Revision 1 stored no form name, so the form with the closest fields is taken. The name is
    stored only where that is unambiguous. Otherwise `get_form` reads it from the conversation.
    """
    if stored_name := data.get("form_name"):
        name = assistant.renamed.get(stored_name, stored_name)
        if name is None:
            return None
        if name not in assistant.forms:
            raise ValueError(f"it uses the form {name}, which {assistant.name} does not have")
        data["form_name"] = name
        return assistant.forms[name]

    def count_differences(form: Form) -> tuple[int, int]:
        names = set(_rename_all(form.renamed, field_names))
        return len(names - form.fields.keys()), len(form.fields.keys() - names)

    closest, *others = sorted(assistant.forms.values(), key=count_differences)
    if not others or (
        has_every_field
        and field_names
        and count_differences(closest) < count_differences(others[0])
    ):
        data["form_name"] = closest.name
    return closest


def _upgrade_fields(form: Form, data: dict[str, Any]) -> bool:
    """Rewrite `data` for `form`, and return whether the values under review have changed."""
    fields = _merge_renamed_fields(form, data["fields"])
    for key in ("unanswered", "summarized", "reviewed", "field_errors", "sent_at"):
        if data.get(key):
            data[key] = rename_keys(form, data[key])
    if exhausted := data.get("exhausted"):
        data["exhausted"] = form.renamed.get(exhausted, exhausted)
    data["old_fields"] = _rename_all(form.renamed, data.get("old_fields", ()))

    has_summary = data.get("summarized") is not None and not data.get("regenerating")
    for name, field in fields.items():
        if field.status == "VALID" and field.value is not None and not has_summary:
            fields[name] = revalidate_field(form, name, field.value)
    if has_summary:
        fields |= _pin_former_defaults(form, fields, data["summarized"])
    data["fields"] = {name: field.model_dump(mode="json") for name, field in fields.items()}
    reviewed, values = data.get("reviewed"), get_effective_values(form, fields)
    return reviewed is not None and bool(find_changed_fields(form, reviewed, values))


def _merge_renamed_fields(form: Form, stored: Mapping[str, Any]) -> dict[str, Field]:
    """Return every field of `form`. Of stored fields that merge, the most definite is kept."""
    fields = {name: Field.model_validate(field) for name, field in stored.items()}
    ranked_names = sorted(fields, key=lambda name: _STATUS_PRECEDENCE.index(fields[name].status))
    merged = rename_keys(form, {name: fields[name] for name in ranked_names})
    for old_name, field in fields.items():
        name = form.renamed.get(old_name, old_name)
        if name and field.value not in (None, merged[name].value):
            raise ValueError(f"`renamed` would give {name} two different values")
        if name and name not in form.fields and field.status != "UNKNOWN":
            raise ValueError(
                f"the form has no field {name!r}. {format_suggestion(name, form.fields)} "
                "To rename or remove it, raise the form's `version` and list it in `renamed`"
            )
    return {name: merged.get(name, UNKNOWN) for name in form.fields}


def _pin_former_defaults(
    form: Form, fields: Mapping[str, Field], summarized: Mapping[str, Any]
) -> dict[str, Field]:
    """An edited `default` must not change a request that was submitted with the former one."""
    changed = find_changed_fields(form, summarized, get_effective_values(form, fields))
    return {
        name: Field.model_validate({"status": "VALID", "value": summarized[name]})
        for name in changed
        if name in summarized and fields[name].status == "UNKNOWN"
    }
