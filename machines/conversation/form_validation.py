"""Checks that the parts of a form agree, and parses the values that its file contains."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from pydantic_core import SchemaError

from ..engine import format_suggestion, is_credential
from .field_specs import ORDERED_TYPES, TEXTUAL_TYPES, FieldSpec, Value
from .file_errors import FileError, KeyPath
from .form_settings import Settings
from .phrase_syntax import VALUE_GROUPS, find_phrase_error, load_built_in_phrases
from .reply_templates import PLACEHOLDERS, ReplyTemplate
from .values import (
    InvalidValue,
    ValueContext,
    get_file_context,
    is_before,
    matches_pattern,
    parse_value,
    resolve_limit,
)

type FieldSpecs = Mapping[str, FieldSpec]

# Relative limits are checked at a fixed time, so that a file loads on every day or on none.
_VALIDATION_TIME = datetime(2027, 1, 1, 12, tzinfo=UTC)
_BRACES_WITHOUT_DOLLAR = re.compile(r"(?<!\$)\{([^\W\d][\w.]*)\}")
_VALUE_EXAMPLES = {
    "boolean": "true or false",
    "number": "a number such as 2.5",
    "integer": "a whole number",
    "date": "a date such as 2027-03-10",
    "time": "a time such as 09:30",
    "datetime": "a date and time such as 2027-03-10T09:30",
}


def find_unknown_fields(
    names: Iterable[str], fields: FieldSpecs, path: KeyPath, subject: str
) -> Iterator[FileError]:
    """Yield an error at `path` for each of `names` that is not in `fields`."""
    for name in names:
        if name not in fields:
            suggestion = format_suggestion(name, fields)
            yield FileError(path, f"{subject}: there is no field {name}. {suggestion}")


def find_rename_errors(
    settings: Settings, current_names: Collection[str], noun: str
) -> Iterator[FileError]:
    """Yield the errors in `settings.renamed`, whose names are those of each `noun`."""
    if settings.renamed and settings.version == 1:
        message = "`renamed` needs a `version` above that of the stored conversations."
        yield FileError(("renamed",), message)
    for old_name, new_name in settings.renamed.items():
        path = ("renamed", old_name)
        if new_name and new_name not in current_names:
            suggestion = format_suggestion(new_name, current_names)
            yield FileError(
                path, f"renamed.{old_name}: there is no {noun} {new_name}. {suggestion}"
            )
        if old_name in current_names:
            yield FileError(path, f"renamed: {old_name} is still a {noun}. Write old: new.")


def find_text_errors(settings: Settings, field_names: Collection[str]) -> Iterator[FileError]:
    """Yield the errors in `settings.replies`, which may name `field_names`, and in its phrases."""
    for kind, texts in settings.replies.items():
        if kind != "space" and not all(map(str.strip, texts.values())):
            yield FileError(("replies", kind), f"replies.{kind} is empty. Write it, or remove it.")
        for message in _find_reply_errors(kind, texts.values(), field_names):
            yield FileError(("replies", kind), message)
    for group, phrases in settings.phrases.items():
        if group not in load_built_in_phrases():
            suggestion = format_suggestion(group, load_built_in_phrases())
            yield FileError(("phrases", group), f"there is no phrase {group}. {suggestion}")
        yield from _find_phrase_errors(phrases, ("phrases", group), group in VALUE_GROUPS)


def find_field_errors(name: str, fields: FieldSpecs, context: ValueContext) -> Iterator[FileError]:
    """Yield the errors in the declaration of the field `name`."""
    spec, path = fields[name], ("fields", name)
    if name != name.strip() or not name:
        yield FileError(path, f"{name!r} is no name for a field: it is empty or has outer spaces.")
    if is_credential(name):
        yield FileError(path, f"{name} names a credential, whose value is never stored. Rename it.")
    for key in ("depends_on", "required_if"):
        yield from find_unknown_fields(getattr(spec, key), fields, (*path, key), f"{name}.{key}")
    yield from _find_phrase_errors(spec.phrases, (*path, "phrases"), needs_value=True)
    yield from _find_phrase_errors(spec.answers, (*path, "answers"), needs_value=True)
    for key, message in (*_find_type_errors(spec, context), *_find_limit_errors(spec, context)):
        yield FileError((*path, key), f"{name}.{key} {message}")


def parse_declared_values(
    name: str, fields: FieldSpecs, context: ValueContext
) -> tuple[FieldSpec, list[FileError]]:
    """Return the field `name` with its `default` and `required_if` parsed, and any errors."""
    spec, errors = fields[name], []

    def parse_declared_value(target: FieldSpec, raw: object, *keys: str) -> Value | None:
        try:
            return parse_value(target, raw, get_file_context(target, context))
        except InvalidValue as error:
            message = f"{name}.{'.'.join(keys)}: {_explain_invalid_value(error, target, raw)}"
            errors.append(FileError(("fields", name, *keys), message))
            return None

    default = None if spec.default is None else parse_declared_value(spec, spec.default, "default")
    conditions = {}
    for other_name, raw_values in spec.required_if.items():
        item_spec = fields[other_name].model_copy(update={"multiple": False})
        conditions[other_name] = tuple(
            parse_declared_value(item_spec, raw, "required_if", other_name) for raw in raw_values
        )
        if other_name == name or not raw_values:
            message = (
                f"{name}.required_if: write another field and its value, as in {{paid: true}}."
            )
            errors.append(FileError(("fields", name, "required_if", other_name), message))
    if default is None and not conditions:
        return spec, errors
    return spec.model_copy(update={"default": default, "required_if": conditions}), errors


def _explain_invalid_value(error: InvalidValue, spec: FieldSpec, raw: object) -> str:
    if error.code == "choice":
        return f"{raw} is not a choice. {format_suggestion(str(raw), spec.choices)}"
    if error.code == "multiple":
        return "a list needs `multiple: true`."
    cause = "the value depends on the current date" if error.code == "relative" else str(error)
    example = _VALUE_EXAMPLES.get(spec.type) if error.code not in ("min", "max") else None
    return f"{cause}. Write {example}." if example else f"{cause}."


def _find_type_errors(spec: FieldSpec, context: ValueContext) -> Iterator[tuple[str, str]]:
    """Yield `(key, message)` for each key that does not suit the field's type."""
    if (spec.type == "choice") != bool(spec.choices):
        yield "choices", "and `type: choice` go together. Add the missing one."
    choices_by_label: dict[str, str] = {}
    for label, choice in spec.iterate_choice_labels():
        if (other_choice := choices_by_label.setdefault(label, choice)) != choice:
            yield "choices", f"is ambiguous: {label!r} would mean {other_choice} and {choice}."
    for key, names in (("choices", [*spec.choices]), ("aliases", spec.aliases)):
        if len(names) == 1 and re.search("[,，、;；|]", names[0]):
            yield key, "is one text. Write a list, such as [a, b]."
    if spec.type == "phone" and context.phone_region is None:
        hint = "Add it at the top level, as in `phone_region: US`."
        yield "type", f"is phone, so numbers with no country code need `phone_region`. {hint}"
    if spec.pattern and spec.type not in TEXTUAL_TYPES:
        yield "pattern", f"does not apply to the type {spec.type}. Use min, max or choices."
    elif spec.pattern:
        try:
            matches_pattern(spec.pattern, "")
        except SchemaError as error:
            cause = str(error).strip().splitlines()[-1].strip().removeprefix("error: ")
            yield "pattern", f"is not a supported regular expression: {cause}."


def _find_limit_errors(spec: FieldSpec, context: ValueContext) -> Iterator[tuple[str, str]]:
    """Yield `(key, message)` for each error in `min` and `max`."""
    keys = [key for key in ("min", "max") if getattr(spec, key) is not None]
    if spec.type not in ORDERED_TYPES:
        hint = "Give the field a type such as integer or date, or limit a text with `pattern`."
        yield from ((key, f"does not apply to the type {spec.type}. {hint}") for key in keys)
        return
    timed_context = replace(context, now=_VALIDATION_TIME)
    limits = []
    for key in keys:
        try:
            limits.append(resolve_limit(spec, key, timed_context))
        except InvalidValue as error:
            if error.code == "relative":
                yield key, "is relative. Add a `timezone` at the top level, such as Europe/London."
            else:
                yield key, f"is not one {spec.type}. Write {_VALUE_EXAMPLES[spec.type]}."
    if len(limits) == 2:
        # A relative limit and an absolute one are in order on some days only.
        are_relative = {resolve_limit(spec, key, context) is None for key in keys}
        if len(are_relative) == 1 and is_before(limits[1], limits[0]):
            yield "max", "is below min, so no value is valid. Swap them."


def _find_phrase_errors(
    phrases: Iterable[str], path: KeyPath, needs_value: bool
) -> Iterator[FileError]:
    for index, phrase in enumerate(phrases):
        if message := find_phrase_error(phrase, needs_value=needs_value):
            yield FileError((*path, index), f"the phrase {phrase!r} {message}")


def _find_reply_errors(
    kind: str, texts: Iterable[str], field_names: Collection[str]
) -> Iterator[str]:
    if kind not in PLACEHOLDERS:
        yield f"there is no reply {kind}. {format_suggestion(kind, PLACEHOLDERS)}"
        return
    names = [*sorted(PLACEHOLDERS[kind]), *(field_names if "fields" in PLACEHOLDERS[kind] else ())]
    placeholders = [_format_placeholder(name) for name in names]
    for text in texts:
        for name in ReplyTemplate(text).get_identifiers():
            if name not in names and not (name.startswith("result.") and "result" in names):
                suggestion = format_suggestion(_format_placeholder(name), placeholders)
                yield f"replies.{kind}: nothing fills in {_format_placeholder(name)}. {suggestion}"
        for match in _BRACES_WITHOUT_DOLLAR.finditer(text):
            suggestion = format_suggestion(_format_placeholder(match[1]), placeholders)
            yield f"replies.{kind}: nothing fills in {match[0]}. {suggestion}"
        for name in names:
            if not name.isascii() and f"${name}" in text:
                yield f"replies.{kind}: ${name} needs braces. Write {_format_placeholder(name)}."


def _format_placeholder(name: str) -> str:
    return f"${name}" if re.fullmatch(r"[\w.]+", name, re.ASCII) else f"${{{name}}}"
