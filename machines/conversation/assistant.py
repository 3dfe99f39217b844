"""An assistant: the forms that one conversation can collect, and their common settings."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Self

from pydantic import Field, ValidationError

from ..documents import Document, Key
from ..engine import freeze_value
from .file_errors import FileError, explain_validation_error
from .form import Definition, Form, copy_source
from .form_settings import TOP_LEVEL_KEYS, Settings
from .form_validation import find_rename_errors, find_text_errors
from .turn_schema import build_turn_schema

MAX_FORMS = 200


class _AssistantFile(Settings):
    """The top level of an assistant's file, before its forms are validated."""

    forms: dict[str, Any] = Field(min_length=1, max_length=MAX_FORMS)


class Assistant(Definition):
    """An assistant. Build one with `Assistant.load` or `Assistant.parse`.

    Both also accept a plain form, which is an assistant with one form. `renamed` maps the names
    of forms; each form's own `renamed` maps its fields. `docs/assistants.md` has the other keys.
    """

    forms: dict[str, Form]

    @classmethod
    def from_form(cls, form: Form | Self) -> Self:
        """Return the assistant whose only form is `form`. An assistant is returned unchanged."""
        if not isinstance(form, Form):
            return form
        settings = _get_settings(form)
        settings["renamed"] = {}  # the form's own entries are about fields
        assistant = cls.model_construct(forms={form.name: form}, **settings)
        assistant._source = form.to_mapping()
        frozen_assistant: Self = freeze_value(assistant)
        return frozen_assistant

    @classmethod
    def read(cls, document: Document, *path: Key) -> Self:
        """As `Definition.read`. A mapping that has `fields` and no `forms` is a plain form."""
        source = document.get_value(*path)
        if isinstance(source, Mapping) and "forms" not in source and "fields" in source:
            return cls.from_form(Form.read(document, *path))
        return super().read(document, *path)

    @classmethod
    def build(cls, source: Any) -> tuple[Self | None, list[FileError]]:
        """As `Definition.build`."""
        if not isinstance(source, Mapping):
            return None, [FileError((), "an assistant is a mapping with `name` and `forms`.")]
        try:
            file = _AssistantFile.model_validate(copy_source(source))
        except ValidationError as error:
            return None, explain_validation_error(error, _AssistantFile)
        forms, errors = {}, list(find_rename_errors(file, file.forms, "form"))
        for name, form_source in file.forms.items():
            form, form_errors = _build_form(name, form_source, file)
            errors += [
                FileError(("forms", name, *path), f"form {name}: {message}")
                for path, message in form_errors
            ]
            if form is not None:
                forms[name] = form
        if len(forms) == len(file.forms):
            field_names = dict.fromkeys(name for form in forms.values() for name in form.fields)
            errors += [*find_text_errors(file, field_names), *_find_sharing_errors(forms)]
        assistant = cls.model_construct(forms=forms, **_get_settings(file))
        assistant._source = copy_source(source)
        return freeze_value(assistant), errors

    @property
    def first_form(self) -> Form:
        """The first form of the file."""
        return next(iter(self.forms.values()))

    @property
    def is_plain(self) -> bool:
        """Whether it was built from a plain form."""
        return "forms" not in self._source

    @cached_property
    def shared_fields(self) -> frozenset[str]:
        """The names of the fields that any form declares as `shared`."""
        fields = (item for form in self.forms.values() for item in form.fields.items())
        return frozenset(name for name, spec in fields if spec.shared)

    def turn_schema(self, *, strict: bool = False) -> dict[str, Any]:
        """Return the JSON Schema of a turn. With `strict`, every key is required and nullable."""
        fields_by_form = {name: form.fields for name, form in self.forms.items()}
        return build_turn_schema(fields_by_form, strict=strict)

    def __hash__(self) -> int:
        return hash((self.name, self.version, len(self.forms)))


def _get_settings(settings: Settings) -> dict[str, Any]:
    return {key: getattr(settings, key) for key in Settings.model_fields}


def _build_form(name: str, source: Any, parent: Settings) -> tuple[Form | None, list[FileError]]:
    if not name or name != name.strip():
        return None, [FileError((), "its name is empty or has outer spaces.")]
    if not isinstance(source, Mapping):
        return None, [FileError((), "a form is a mapping with `fields` and `required`.")]
    errors = [
        FileError((key,), f"{key} applies to all forms. Move it to the top level.")
        for key in TOP_LEVEL_KEYS
        if key in source
    ]
    if source.get("name", name) != name:
        errors.append(FileError(("name",), "a form is named by its key. Remove `name`."))
    return (None, errors) if errors else Form.build({**source, "name": name}, parent)


def _find_sharing_errors(forms: Mapping[str, Form]) -> Iterator[FileError]:
    """Yield an error for each shared field whose type differs from its first declaration."""
    first_forms: dict[str, Form] = {}
    for form in forms.values():
        for name, spec in form.fields.items():
            if not spec.shared:
                continue
            first_form = first_forms.setdefault(name, form)
            first_spec = first_form.fields[name]
            if (spec.type, spec.multiple) != (first_spec.type, first_spec.multiple):
                yield FileError(
                    ("forms", form.name, "fields", name),
                    f"form {form.name}: {name} is shared with the form {first_form.name}, so it "
                    f"needs the same `type` ({first_spec.type}) and `multiple`.",
                )
