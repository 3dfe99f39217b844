"""A turn: the meaning of one user message, and the payload of `user_spoke`."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    AwareDatetime,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from ..engine import Data, format_suggestion, format_validation_error
from .field_specs import Channel
from .languages import parse_language_tag

CHANNELS: tuple[Channel, ...] = get_args(Channel.__value__)
MAX_REJECTIONS = 20  # recorded by one action. The turn's own entry still has every part.
NO_REQUIREMENT = 0  # a requirement number that is never opened

type Permission = Literal["GRANTED", "DENIED"]


def validate_language_tag(text: str) -> str:
    """Return `text` as a normalized BCP 47 tag. Raises `ValueError` if it is not one."""
    if tag := parse_language_tag(text):
        return tag
    raise ValueError("it must be a language tag such as en or zh-CN")


type LanguageTag = Annotated[str, AfterValidator(validate_language_tag)]


class InvalidPart(Data):
    """A part of a turn that failed validation, and why."""

    part: dict[str, Any]
    error: str


class Turn(Data):
    """What the user's message means. Leave out whatever it does not say."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: str = Field("", description="The user's words.")
    lang: LanguageTag | None = Field(None, description="The language to reply in from now on.")
    sent_at: AwareDatetime | None = Field(None, description="The channel's timestamp.")
    requirement: int | None = Field(
        None, description="The number of the requirement meant, only if the user names one."
    )
    permissions: dict[Channel | Literal["ALL"], Permission] = Field(
        default_factory=dict, description="Ways of being contacted that are allowed or forbidden."
    )
    cancel: bool = Field(False, description="The user cancels the requirement itself.")
    form: str | None = Field(None, description="The form that the user wants or talks about.")
    new_requirement: bool = Field(
        False, description="The user raises a further requirement. For their first, use `intent`."
    )
    intent: bool = Field(False, description="The user wants follow-up, such as a quote or visit.")
    fields: dict[str, Any] = Field(default_factory=dict, description="Values given or changed.")
    refused: tuple[str, ...] = Field((), description="Fields that the user declines to give.")
    retracted: tuple[str, ...] = Field((), description="Fields whose value is taken back.")
    resume: bool = Field(False, description="The user wants to go on after a pause.")
    confirmed: bool | None = Field(None, description="The user's answer to a confirmation.")
    defer: Literal["this", "all"] | None = Field(
        None, description="`this`: leave this requirement for now. `all`: do not rush me."
    )
    wants_human: bool = Field(False, description="The user asks for a person.")
    digression: bool = Field(False, description="The user asks a side question.")
    invalid_parts: SkipJsonSchema[tuple[InvalidPart, ...]] = ()  # set by validation alone

    @field_validator("refused", "retracted", mode="before")
    @classmethod
    def _wrap_single_name(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @model_validator(mode="wrap")
    @classmethod
    def _isolate_invalid_parts(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Validate each part alone, so that one invalid part cannot lose a denial or a cancel."""
        if not isinstance(data, Mapping):
            return validate(data)
        parts: dict[str, Any] = {}
        invalid_parts: list[InvalidPart] = []
        for key, value in data.items():
            if key in cls.__pydantic_fields__ and _is_blank(value):
                continue
            if key in TURN_KEYS:
                parts[key] = _remove_blanks(value) if isinstance(value, Mapping) else value
            elif len(invalid_parts) < MAX_REJECTIONS:
                error = f"a turn has no key {key!r}. {format_suggestion(key, TURN_KEYS)}"
                invalid_parts.append(InvalidPart(part={key: value}, error=error))
        try:
            return validate(parts | {"invalid_parts": invalid_parts} if invalid_parts else parts)
        except ValidationError:
            pass

        valid_parts: dict[str, Any] = {}
        for key, value in _split_parts(parts):
            try:
                validate({key: value})
            except ValidationError as validation_error:
                error = format_validation_error(validation_error)
                invalid_parts.append(InvalidPart(part={key: value}, error=error))
                if key == "requirement":  # the other parts must not reach another requirement
                    valid_parts[key] = NO_REQUIREMENT
            else:
                _add_part(valid_parts, key, value)
        return validate(valid_parts | {"invalid_parts": invalid_parts})

    @property
    def channel_permissions(self) -> dict[Channel, Permission]:
        """`permissions` by channel, with `ALL` applied to the channels that are not named."""
        default = self.permissions.get("ALL")
        return {
            channel: permission
            for channel in CHANNELS
            if (permission := self.permissions.get(channel) or default)
        }

    def to_mapping(self) -> dict[str, Any]:
        """Return the valid parts that the turn states, as JSON values."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"invalid_parts"})


TURN_KEYS = tuple(key for key in Turn.model_fields if key != "invalid_parts")


def _is_blank(value: Any) -> bool:
    """Structured output spells "not said" as null, or as an empty text, list or object."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, list | tuple | Mapping) and not value)


def _remove_blanks(mapping: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if not _is_blank(value)}


def _split_parts(parts: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield each part, with one part for each channel permission and each listed field name."""
    for key, value in parts.items():
        if key == "permissions" and isinstance(value, Mapping):
            yield from ((key, {channel: value[channel]}) for channel in value)
        elif key in ("refused", "retracted") and isinstance(value, list | tuple):
            yield from ((key, [name]) for name in value)
        else:
            yield key, value


def _add_part(parts: dict[str, Any], key: str, value: Any) -> None:
    """Undo `_split_parts` for one part."""
    if key not in parts:
        parts[key] = value
    elif isinstance(value, dict):
        parts[key].update(value)
    else:
        parts[key].extend(value)
