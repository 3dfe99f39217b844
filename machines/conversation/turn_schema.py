"""Builds the JSON Schema of a turn: self-contained, and with no open mappings."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

from .field_specs import Channel, FieldSpec

type Schema = dict[str, Any]

_DESCRIPTIONS = {
    "text": "The user's words.",
    "lang": "The BCP 47 tag of the language to reply in from now on, such as en or zh.",
    "requirement": "The number of the requirement meant, only if the user names one.",
    "form": "The form that the user wants or talks about.",
    "permissions": "Ways of being contacted that are allowed or forbidden.",
    "cancel": "The user cancels the requirement itself.",
    "new_requirement": "The user raises a further requirement. For their first, use `intent`.",
    "intent": "The user wants follow-up, such as a quote or visit.",
    "fields": "Values given or changed.",
    "refused": "Fields that the user declines to give.",
    "retracted": "Fields whose value is taken back.",
    "confirmed": "The user's answer to a request to confirm the values.",
    "digression": "The user asks a side question.",
    "resume": "The user wants to go on after a pause.",
    "defer": "`this`: leave this requirement for now. `all`: do not rush me.",
    "wants_human": "The user asks for a person.",
}


def build_turn_schema(forms: Mapping[str, Mapping[str, FieldSpec]], *, strict: bool) -> Schema:
    """Return the schema of a turn.

    Args:
        forms: The fields of each form, by the form's name.
        strict: Whether every key is required and may be null.
    """

    def build_object(properties: dict[str, Schema]) -> Schema:
        schema: Schema = {"type": "object", "properties": properties}
        if strict:
            schema["properties"] = {key: _allow_null(part) for key, part in properties.items()}
            schema["required"] = list(properties)
        return schema | {"additionalProperties": False}

    field_schemas = _build_field_schemas(forms.values())
    field_names = {"type": "array", "items": _build_enum(field_schemas)}
    channels = (*get_args(Channel.__value__), "ALL")
    shapes: dict[str, Schema] = {
        "text": {"type": "string"},
        "lang": {"type": "string"},
        "requirement": {"type": "integer"},
        "form": _build_enum(forms),
        "permissions": build_object({key: _build_enum(["GRANTED", "DENIED"]) for key in channels}),
        "fields": build_object(field_schemas),
        "refused": field_names,
        "retracted": field_names,
        "defer": _build_enum(["this", "all"]),
    }
    properties = {
        key: shapes.get(key, {"type": "boolean"}) | {"description": description}
        for key, description in _DESCRIPTIONS.items()
        if key != "form" or len(forms) > 1
    }
    description = "What the user's message means. Leave out whatever it does not say."
    return {"title": "turn", "description": description} | build_object(properties)


def _build_field_schemas(forms: Iterable[Mapping[str, FieldSpec]]) -> dict[str, Schema]:
    """Return a schema for each field name. Where forms declare it differently, it is text."""
    schemas: dict[str, Schema] = {}
    for fields in forms:
        for name, spec in fields.items():
            schema = {"description": name.replace("_", " ")} | spec.build_json_schema()
            earlier = schemas.setdefault(name, schema)
            if any(earlier.get(key) != schema.get(key) for key in ("type", "enum", "items")):
                schemas[name] = {"type": "string", "description": earlier["description"]}
    return schemas


def _build_enum(options: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(options)}


def _allow_null(schema: Schema) -> Schema:
    options = {"enum": [*schema["enum"], None]} if "enum" in schema else {}
    return schema | {"type": [schema["type"], "null"]} | options
