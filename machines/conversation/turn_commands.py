"""A turn as a list of typed commands: the output format for a language model.

Unlike the turn's own schema, this one has no optional property and a constant number of unions, so
it fits the structured-output limits of OpenAI, Anthropic and Gemini for any assistant.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..engine import BadInput
from .assistant import Assistant
from .field_specs import Channel
from .form import Form

# A longer list of names is left out of the schema, because providers limit the size of enums.
MAX_ENUM_VALUES = 25
MAX_ENUM_CHARACTERS = 500


class _Command(BaseModel, ABC):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    @abstractmethod
    def apply_to(self, turn: dict[str, Any]) -> None:
        """Add the command's meaning to `turn`, replacing what an earlier command contradicts."""


class _SetFlag(_Command):
    """intent: the user wants the service, such as a quote or a booking.
    new_requirement: the user raises a further, separate requirement.
    cancel: the user cancels the requirement itself, not merely one value.
    resume: the user wants to continue after a pause.
    wants_human: the user asks for a person.
    digression: the user asks a side question that no form covers.
    """

    command: Literal["intent", "new_requirement", "cancel", "resume", "wants_human", "digression"]

    def apply_to(self, turn: dict[str, Any]) -> None:
        if self.command == "resume":
            turn.pop("defer", None)
        turn[self.command] = True


class _SelectForm(_Command):
    """The user asks for, or returns to, what this form does."""

    command: Literal["select_form"]
    form: str

    def apply_to(self, turn: dict[str, Any]) -> None:
        # The fields of two forms cannot be told apart in one turn.
        if turn.setdefault("form", self.form) != self.form:
            raise BadInput("select_form names two forms. Keep the commands of one form only.")


class _SelectRequirement(_Command):
    """The user refers to the requirement with this number."""

    command: Literal["select_requirement"]
    number: int

    def apply_to(self, turn: dict[str, Any]) -> None:
        turn["requirement"] = self.number


class _SetField(_Command):
    """The user gives or corrects the value of a field."""

    command: Literal["set_field"]
    field: str
    value: str | int | float | bool | list[str | int | float]

    def apply_to(self, turn: dict[str, Any]) -> None:
        _remove_field(turn, self.field)
        turn.setdefault("fields", {})[self.field] = self.value


class _ClearField(_Command):
    """refuse_field: the user declines to give a field.
    retract_field: the user takes a value back and gives no other.
    """

    command: Literal["refuse_field", "retract_field"]
    field: str

    def apply_to(self, turn: dict[str, Any]) -> None:
        _remove_field(turn, self.field)
        key = "refused" if self.command == "refuse_field" else "retracted"
        turn.setdefault(key, []).append(self.field)


class _SetPermission(_Command):
    """The user allows or forbids being contacted through a channel, or through ALL."""

    command: Literal["set_permission"]
    channel: Literal[*get_args(Channel.__value__), "ALL"]  # type: ignore[valid-type]
    permission: Literal["GRANTED", "DENIED"]

    def apply_to(self, turn: dict[str, Any]) -> None:
        if self.channel == "ALL":
            turn.pop("permissions", None)
        turn.setdefault("permissions", {})[self.channel] = self.permission


class _AnswerConfirmation(_Command):
    """The user accepts or rejects the values that the assistant asked them to confirm."""

    command: Literal["answer_confirmation"]
    confirmed: bool

    def apply_to(self, turn: dict[str, Any]) -> None:
        turn["confirmed"] = self.confirmed


class _Defer(_Command):
    """The user leaves `this` requirement for later, or wants no questions at `all` for now."""

    command: Literal["defer"]
    scope: Literal["this", "all"]

    def apply_to(self, turn: dict[str, Any]) -> None:
        turn.pop("resume", None)
        turn["defer"] = self.scope


class _SetLanguage(_Command):
    """The user asks for replies in, or switches to, the language with this BCP 47 tag."""

    command: Literal["set_language"]
    language: str

    def apply_to(self, turn: dict[str, Any]) -> None:
        turn["lang"] = self.language


type _AnyCommand = (
    _SetField
    | _ClearField
    | _SetFlag
    | _SelectForm
    | _SelectRequirement
    | _SetPermission
    | _AnswerConfirmation
    | _Defer
    | _SetLanguage
)


class _Output(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    commands: list[Annotated[_AnyCommand, Field(discriminator="command")]]


def build_command_schema(assistant: Assistant | Form) -> dict[str, Any]:
    """Return the JSON Schema of the output that `parse_commands` takes, for `assistant`.

    The schema has no references, every object is closed, and every property is required.
    """
    assistant = Assistant.from_form(assistant)
    field_names = dict.fromkeys(name for form in assistant.forms.values() for name in form.fields)
    valid_names: dict[str, Collection[str]] = {"field": field_names, "form": assistant.forms}
    variants = []
    for command_type in get_args(_AnyCommand.__value__):
        if command_type is _SelectForm and len(assistant.forms) == 1:
            continue
        schema = command_type.model_json_schema()
        properties = {
            name: _simplify_property(property_schema, valid_names.get(name, ()))
            for name, property_schema in schema["properties"].items()
        }
        variants.append(_build_object_schema(properties, schema["description"]))
    commands = {"type": "array", "items": {"anyOf": variants}}
    description = "What the user's new messages mean, as commands in the order of the messages."
    return {"title": "turn", **_build_object_schema({"commands": commands}, description)}


def parse_commands(output: Mapping[str, Any] | str) -> dict[str, Any]:
    """Return the turn that a model's `output` describes. A later command overrides an earlier one.

    Names and values are not checked here: the conversation rejects an invalid part of a turn
    alone, so that the other parts still apply.

    Args:
        output: An instance of `build_command_schema`, as a mapping or as JSON text.

    Raises:
        BadInput: `output` does not match the schema. The message quotes no value from it.
    """
    try:
        if isinstance(output, str):
            commands = _Output.model_validate_json(output).commands
        else:
            commands = _Output.model_validate(output).commands
    except ValidationError as error:
        details = "; ".join(
            f"{'.'.join(map(str, item['loc'])) or 'output'}: {item['type']}"
            for item in error.errors()
        )
        raise BadInput(f"the output does not match the command schema: {details}") from None
    turn: dict[str, Any] = {}
    for command in commands:
        command.apply_to(turn)
    return {key: value for key, value in turn.items() if value not in ([], {})}


def _remove_field(turn: dict[str, Any], field: str) -> None:
    turn.get("fields", {}).pop(field, None)
    for key in ("refused", "retracted"):
        if field in turn.get(key, ()):
            turn[key].remove(field)


def _build_object_schema(properties: Mapping[str, Any], description: str) -> dict[str, Any]:
    return {
        "type": "object",
        "description": description,
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _simplify_property(schema: Mapping[str, Any], valid_names: Collection[str]) -> dict[str, Any]:
    """Return `schema` without its title, with `enum` for `const`, which Gemini does not support."""
    result = {key: value for key, value in schema.items() if key not in ("title", "const")}
    if "const" in schema:
        result["enum"] = [schema["const"]]
    character_count = sum(map(len, valid_names))
    if 0 < len(valid_names) <= MAX_ENUM_VALUES and character_count <= MAX_ENUM_CHARACTERS:
        result["enum"] = list(valid_names)
    return result
