"""A form: what one requirement collects, and what a change to each field means."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from os import PathLike
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, ValidationError

from ..documents import Document, Key, load_document
from ..engine import freeze_value
from . import values
from .field_specs import FieldSpec, Names, Scalar, Text, Value, Values, wrap_in_list
from .file_errors import FileError, build_file_error, explain_validation_error
from .form_settings import TOP_LEVEL_KEYS, Settings
from .form_validation import (
    find_field_errors,
    find_rename_errors,
    find_text_errors,
    find_unknown_fields,
    parse_declared_values,
)
from .languages import select_text
from .turn_schema import build_turn_schema
from .values import Comparison, ValueContext

MAX_FIELDS = 200

_BOOLEAN_TEXTS = {True: {"en": "yes", "zh": "是"}, False: {"en": "no", "zh": "否"}}
_LIST_SEPARATORS = {"zh": "、", "ja": "、"}
_UNDECLARED_FIELD = FieldSpec(change="key")  # for a value that an earlier version stored


class Definition(Settings):
    """The base of `Form` and `Assistant`, which loads them from a file or a mapping."""

    _source: Any = PrivateAttr(default=None)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Load the YAML or JSON file at `path`. Raises `BadInput` with each error and its line."""
        return cls.read(load_document(path))

    @classmethod
    def parse(cls, form: Mapping[str, Any]) -> Self:
        """Build one from a mapping with the keys of a file. Raises `BadInput` with each error."""
        return cls.read(Document("", form))

    @classmethod
    def read(cls, document: Document, *path: Key) -> Self:
        """Build one from the value at `path` in `document`. Raises `BadInput` as `load` does."""
        definition, errors = cls.build(document.get_value(*path))
        if definition is None or errors:
            raise build_file_error(cls.__name__.lower(), errors, document, path)
        return definition

    @classmethod
    def build(cls, source: Any) -> tuple[Self | None, list[FileError]]:
        """Return what `source` defines, if its structure is valid, and all of its errors."""
        raise NotImplementedError

    def to_mapping(self) -> dict[str, Any]:
        """Return a copy of the mapping that this was built from."""
        mapping: dict[str, Any] = copy_source(self._source)
        return mapping


class Form(Definition):
    """A form. Build one with `Form.load` or `Form.parse`; `docs/assistants.md` has the keys.

    A form of an assistant also holds the settings that it inherits from the assistant.
    """

    label: Text = {}
    kind: Literal["request", "lookup"] = "request"
    confirm: bool = False
    approval: Literal["human"] | None = None
    fields: dict[str, FieldSpec] = Field(min_length=1, max_length=MAX_FIELDS)
    required: Annotated[tuple[Names, ...], BeforeValidator(wrap_in_list)]  # any one of each group

    @classmethod
    def build(
        cls, source: Any, parent: Settings | None = None
    ) -> tuple[Self | None, list[FileError]]:
        """As `Definition.build`. The form inherits the settings of the assistant `parent`."""
        if parent is None and isinstance(source, Mapping) and "forms" in source:
            return None, [FileError(("forms",), "this is an assistant. Use `Assistant.load`.")]
        try:
            form = cls.model_validate(copy_source(source))
        except ValidationError as error:
            return None, explain_validation_error(error, cls)
        errors = list(find_text_errors(form, form.fields))
        if parent is not None:
            form = form._inherit_settings(parent)
        errors += form._find_errors()
        if errors:
            return None, errors
        parsed_fields = {}
        for name in form.fields:
            parsed_fields[name], value_errors = parse_declared_values(
                name, form.fields, form._value_context
            )
            errors += value_errors
        form = form.model_copy(update={"fields": parsed_fields})
        form._source = copy_source(source)
        return freeze_value(form), errors

    def _inherit_settings(self, parent: Settings) -> Self:
        phrases = {
            group: (*self.phrases.get(group, ()), *parent.phrases.get(group, ()))
            for group in (*self.phrases, *parent.phrases)
        }
        inherited = {key: getattr(parent, key) for key in TOP_LEVEL_KEYS}
        inherited["budgets"] = parent.budgets.model_copy(
            update=self.budgets.model_dump(exclude_unset=True)
        )
        inherited["replies"] = parent.replies | self.replies
        return self.model_copy(update=inherited | {"phrases": phrases})

    def _find_errors(self) -> Iterator[FileError]:
        for index, group in enumerate(self.required):
            path = ("required", index)
            if not group:
                yield FileError(path, "required: a list of alternatives cannot be empty.")
            yield from find_unknown_fields(group, self.fields, path, "required")
        for name, spec in self.fields.items():
            yield from find_field_errors(name, self.fields, self._value_context)
            if name in self.dependents[name]:
                message = f"{name} depends on itself. Remove the cycle in depends_on."
                yield FileError(("fields", name, "depends_on"), message)
            if spec.required_if and any(name in group for group in self.required):
                message = f"{name} is in `required`, so its required_if has no effect. Remove one."
                yield FileError(("fields", name, "required_if"), message)
        for key in ("confirm", "approval"):
            if self.kind == "lookup" and getattr(self, key):
                yield FileError((key,), f"{key}: a lookup only reads, so it takes none. Remove it.")
        yield from find_rename_errors(self, self.fields, "field")

    @cached_property
    def _value_context(self) -> ValueContext:
        return ValueContext(self.locale, self.timezone, self.phone_region)

    @cached_property
    def dependents(self) -> dict[str, list[str]]:
        """For each field, the fields that become STALE when it changes, directly or indirectly."""
        direct_dependents: dict[str, list[str]] = {name: [] for name in self.fields}
        for name, spec in self.fields.items():
            for dependency in spec.depends_on:
                direct_dependents.setdefault(dependency, []).append(name)
        dependents = {}
        for name in self.fields:
            reached = list(dict.fromkeys(direct_dependents[name]))
            for dependent in reached:  # the list grows during the loop
                reached += [other for other in direct_dependents[dependent] if other not in reached]
            dependents[name] = reached
        return dependents

    def get_value_context(self, now: datetime | None = None) -> ValueContext:
        """Return the locale, time zone and phone region of the form, with the time `now`."""
        return replace(self._value_context, now=now)

    def parse_value(self, name: str, raw: object, now: datetime | None = None) -> Value:
        """Return `raw` in the form in which the field `name` stores it.

        Args:
            name: A field of this form.
            raw: A number, a boolean, text as a person types it, or a list of those.
            now: The time of the turn. Without it, a relative value is invalid, and a relative
                limit such as `min: today` is not checked.

        Raises:
            InvalidValue: `raw` is not of the field's type, misses a limit, or is ambiguous.
        """
        return values.parse_value(self.fields[name], raw, self.get_value_context(now))

    def compare_values(self, name: str, left: Value | None, right: Value | None) -> Comparison:
        """Compare two stored values of the field `name`. None stands for no value."""
        spec = self.fields.get(name, _UNDECLARED_FIELD)
        return values.compare_values(spec, left, right, self._value_context)

    def format_value(self, name: str, value: Value, lang: str = "en") -> str:
        """Return the stored `value` of the field `name` as a reply in `lang` shows it."""
        items = value if isinstance(value, list | tuple) else [value]
        spec = self.fields.get(name, _UNDECLARED_FIELD)
        separator = select_text(_LIST_SEPARATORS, lang) or ", "
        return separator.join(self._format_scalar(spec, item, lang) for item in items)

    def _format_scalar(self, spec: FieldSpec, value: Scalar, lang: str) -> str:
        if isinstance(value, bool):
            return select_text(_BOOLEAN_TEXTS[value], lang) or _BOOLEAN_TEXTS[value]["en"]
        if not isinstance(value, str):
            return values.format_number(value, self._value_context)
        if spec.type == "datetime":
            return value[:19].replace("T", " ").removesuffix(":00")
        return select_text(spec.choices.get(value, {}), lang) or value

    def get_label(self, name: str, lang: str = "en") -> str:
        """Return the label of the field `name` in `lang`, or in another language, or its name."""
        labels = self.fields.get(name, _UNDECLARED_FIELD).label
        return select_text(labels, lang) or next(iter(labels.values()), name.replace("_", " "))

    def get_title(self, lang: str = "en") -> str:
        """Return the form's label in `lang`, or else its description, or else its name."""
        return select_text(self.label, lang) or self.description or self.name.replace("_", " ")

    def get_required_groups(self, current_values: Values) -> list[tuple[str, ...]]:
        """Return `required`, and each field whose `required_if` is true of `current_values`."""
        conditional_groups = [
            (name,)
            for name, spec in self.fields.items()
            if spec.required_if and self._is_condition_true(spec, current_values)
        ]
        return [*self.required, *conditional_groups]

    def _is_condition_true(self, spec: FieldSpec, current_values: Values) -> bool:
        return all(
            any(
                self.compare_values(name, item, expected) is not Comparison.DIFFERENT
                for item in wrap_in_list(current_values.get(name))
                for expected in expected_values
            )
            for name, expected_values in spec.required_if.items()
        )

    def get_sample_values(self, name: str, now: datetime | None = None) -> list[Value]:
        """Return up to two distinct values that the field `name` accepts at the time `now`."""
        return values.generate_samples(self.fields[name], self.get_value_context(now))

    def turn_schema(self, *, strict: bool = False) -> dict[str, Any]:
        """Return the JSON Schema of a turn. With `strict`, every key is required and nullable."""
        return build_turn_schema({self.name: self.fields}, strict=strict)

    def __hash__(self) -> int:
        return hash((self.name, *self.fields))


def copy_source(value: Any) -> Any:
    """Return a deep copy of `value` that consists of plain dictionaries and lists."""
    if isinstance(value, Mapping):
        return {key: copy_source(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [copy_source(item) for item in value]
    return value
