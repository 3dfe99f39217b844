"""The declaration of one field, and the types that form files share."""

from collections.abc import Iterator, Mapping
from datetime import date, time
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, StringConstraints
lazy from babel import localedata

from ..engine import Data
from .languages import ANY_LANGUAGE, normalize_text, parse_language_tag

type Channel = Literal["PHONE_CALL", "SMS", "EMAIL"]
type Scalar = str | int | float | bool
type Value = Scalar | tuple[Scalar, ...]
type Values = Mapping[str, Value]

ORDERED_TYPES = ("number", "integer", "date", "time", "datetime")  # they take `min` and `max`
TEXTUAL_TYPES = ("text", "phone", "email")  # they take `pattern`

_FORMAT_HINTS = {
    "date": "as YYYY-MM-DD",
    "time": "as HH:MM",
    "datetime": "as YYYY-MM-DDTHH:MM",
    "phone": "as typed",
}
_LANGUAGES_BY_COUNTRY = {"cn": "zh", "jp": "ja", "kr": "ko", "gb": "en-GB", "us": "en-US"}


def format_boolean(value: Any) -> Any:
    """Return a boolean as the word that a file has for it, and any other `value` unchanged."""
    return str(value).lower() if isinstance(value, bool) else value


def wrap_in_list(value: Any) -> Any:
    """Return a single scalar as a list of one, None as an empty list, and any other unchanged."""
    if value is None:
        return []
    return [value] if isinstance(value, str | int | float) else value


def _wrap_in_languages(text: Any) -> Any:
    return text if isinstance(text, Mapping) else {ANY_LANGUAGE: text}


def _validate_language(key: str) -> str:
    if key in (ANY_LANGUAGE, "en", "zh"):
        return key
    tag = parse_language_tag(key)
    if tag is None or not localedata.exists(tag.partition("-")[0]):
        example = _LANGUAGES_BY_COUNTRY.get(key.lower(), "en, zh or pt-BR")
        raise ValueError(f"{key} is not a language tag. Write a tag such as {example}")
    return tag


def _add_choice_labels(choices: Any) -> Any:
    if isinstance(choices, Mapping):
        return choices
    names = wrap_in_list(choices)
    if not isinstance(names, list | tuple) or any(isinstance(n, Mapping | list) for n in names):
        raise ValueError("write a list such as [a, b], or a mapping such as {a: {zh: 甲}}")
    return {name: {} for name in names}


def _validate_scalar(value: Any) -> Any:
    if isinstance(value, date | time):
        return value.isoformat()
    if value == "" or not isinstance(value, str | int | float):
        raise ValueError("write one text, number, true or false")
    return value


def _validate_default(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_validate_scalar, value))
    return None if value is None else _validate_scalar(value)


NonEmptyText = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(format_boolean)
]
_Language = Annotated[str, AfterValidator(_validate_language)]
Text = Annotated[dict[_Language, NonEmptyText], BeforeValidator(_wrap_in_languages)]
# A reply keeps its outer spaces, which are part of a fragment such as ` or `.
_Template = Annotated[str, AfterValidator(lambda text: text.strip("\n"))]
ReplyText = Annotated[dict[_Language, _Template], BeforeValidator(_wrap_in_languages)]
Names = Annotated[tuple[NonEmptyText, ...], BeforeValidator(wrap_in_list)]
_FileScalar = Annotated[Scalar, BeforeValidator(_validate_scalar)]


class FieldSpec(Data):
    """One field of a form. `docs/assistants.md` describes each key.

    In a loaded form, `default` and the values in `required_if` are parsed. `min` and `max` are
    as written, because a limit such as `today` depends on the time of the turn.
    """

    change: Literal["key", "minor"]
    type: Literal[
        "text",
        "phone",
        "email",
        "number",
        "integer",
        "boolean",
        "date",
        "time",
        "datetime",
        "choice",
    ] = "text"
    choices: Annotated[dict[NonEmptyText, Text], BeforeValidator(_add_choice_labels)] = {}
    multiple: bool = False
    default: Annotated[Value | None, BeforeValidator(_validate_default)] = None
    description: NonEmptyText | None = None
    min: _FileScalar | None = None
    max: _FileScalar | None = None
    pattern: NonEmptyText | None = None
    required_if: dict[str, Annotated[tuple[_FileScalar, ...], BeforeValidator(wrap_in_list)]] = {}
    depends_on: Names = ()
    shared: bool = False
    channels: Annotated[tuple[Channel, ...], BeforeValidator(wrap_in_list)] = ()
    label: Text = {}
    question: Text = {}
    aliases: Names = ()  # for the reader: other names for the field
    phrases: Names = ()  # for the reader: clauses that give a {value} without a label
    answers: Names = ()  # for the reader: clauses that give it only in answer to its question

    def iterate_choice_labels(self) -> Iterator[tuple[str, str]]:
        """Yield `(label, choice)` for each choice's name and labels, normalized and casefolded."""
        for choice, labels in self.choices.items():
            for label in (choice, *labels.values()):
                yield normalize_text(label).casefold(), choice

    def build_json_schema(self) -> dict[str, Any]:
        """Return the JSON Schema of a value, with its format in the description.

        The limits are not schema keywords: a model that is forced to satisfy them would replace
        the user's out-of-range value with another.
        """
        is_json_type = self.type in ("number", "integer", "boolean")
        schema: dict[str, Any] = {"type": self.type if is_json_type else "string"}
        if self.choices:
            schema["enum"] = list(self.choices)
        if self.multiple:
            schema = {"type": "array", "items": schema}
        labels = " / ".join(dict.fromkeys(self.label.values()))
        hints = [self.description or labels, _FORMAT_HINTS.get(self.type)]
        if description := ", ".join(filter(None, hints)):
            schema["description"] = description
        return schema
