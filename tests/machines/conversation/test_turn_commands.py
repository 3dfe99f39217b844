"""The command schema fits the providers' documented limits, and its instances become turns."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from support.llm_server import set_field

from phaseline.machines import BadInput
from phaseline.machines.conversation import (
    DEFAULT_FORM,
    Assistant,
    build_command_schema,
    parse_commands,
)

AFTER_SALES = Assistant.load(Path(__file__).parents[3] / "docs/examples/after_sales.yaml")
FIELD_TYPES = ["text", "email", "number", "integer", "boolean", "date", "time", "datetime"]
# The keywords that all three providers list as supported. docs/llm.md links their pages.
PORTABLE_KEYWORDS = {
    "type",
    "title",
    "description",
    "enum",
    "items",
    "anyOf",
    "properties",
    "required",
    "additionalProperties",
}


def walk_schema(schema, depth=1):
    yield schema, depth
    for child in schema.get("properties", {}).values():
        yield from walk_schema(child, depth + 1)
    if "items" in schema:
        yield from walk_schema(schema["items"], depth + 1)
    for variant in schema.get("anyOf", ()):
        yield from walk_schema(variant, depth)


def assert_within_provider_limits(schema):
    Draft202012Validator.check_schema(schema)
    nodes = [node for node, _ in walk_schema(schema)]
    objects = [node for node in nodes if node.get("type") == "object"]
    property_names = [name for node in objects for name in node["properties"]]
    enums = [node["enum"] for node in nodes if "enum" in node]
    enum_values = [value for enum in enums for value in enum]
    unions = [node for node in nodes if "anyOf" in node or isinstance(node.get("type"), list)]

    assert {keyword for node in nodes for keyword in node} <= PORTABLE_KEYWORDS
    # OpenAI
    assert schema["type"] == "object"
    assert all(node["additionalProperties"] is False for node in objects)
    assert all(node["required"] == list(node["properties"]) for node in objects)
    assert len(property_names) <= 5000
    assert max(depth for _, depth in walk_schema(schema)) <= 10
    assert len(enum_values) <= 1000
    assert max(map(len, enums)) <= 250
    assert sum(map(len, [*property_names, *enum_values])) <= 120_000
    # Anthropic. The assertion about `required` above also covers its 24 optional parameters.
    assert len(unions) <= 16
    assert all(node.keys() <= {"anyOf", "title", "description"} for node in unions)
    # Gemini takes only strings and numbers in an enum, and publishes no size limit.
    assert all(isinstance(value, str) for value in enum_values)
    assert len(json.dumps(schema)) < 6000


def build_assistant(form_count, field_count, name_length, choice_count):
    fields = {
        f"f{index}".ljust(name_length, "x"): {
            "change": "key",
            "type": FIELD_TYPES[index % len(FIELD_TYPES)],
            "multiple": index % 8 == 2,
        }
        for index in range(field_count)
    }
    choices = [f"option{index}" for index in range(choice_count)]
    fields["kind"] = {"change": "key", "type": "choice", "choices": choices}
    form = {"fields": fields, "required": ["kind"]}
    return Assistant.parse({"name": "a", "forms": {f"form{n}": form for n in range(form_count)}})


@settings(max_examples=20)
@given(st.integers(1, 6), st.integers(0, 30), st.integers(3, 40), st.integers(1, 20))
def test_the_schema_of_a_generated_assistant_is_within_every_providers_limits(
    form_count, field_count, name_length, choice_count
):
    assistant = build_assistant(form_count, field_count, name_length, choice_count)

    assert_within_provider_limits(build_command_schema(assistant))


@pytest.mark.parametrize("size", [(200, 1, 3, 1), (6, 199, 40, 1), (1, 1, 3, 1100)])
def test_very_many_forms_fields_or_choices_do_not_enlarge_the_schema(size):
    assert_within_provider_limits(build_command_schema(build_assistant(*size)))


@pytest.mark.parametrize("assistant", [DEFAULT_FORM, AFTER_SALES], ids=["form", "assistant"])
def test_the_schema_of_a_small_assistant_restricts_field_names(assistant):
    schema = build_command_schema(assistant)
    validator = Draft202012Validator(schema)

    assert_within_provider_limits(schema)
    assert validator.is_valid({"commands": [set_field("phone", "020 7946 0958")]})
    assert not validator.is_valid({"commands": [set_field("fone", "020 7946 0958")]})


def build_command(name, **parameters):
    return {"command": name, **parameters}


@pytest.mark.parametrize(
    ("commands", "expected_turn"),
    [
        ([], {}),
        (
            [build_command("select_form", form="repair"), build_command("new_requirement")],
            {"form": "repair", "new_requirement": True},
        ),
        (
            [
                set_field("warranty", False),
                set_field("quantity", 0),
                set_field("fault", ["a", "b"]),
            ],
            {"fields": {"warranty": False, "quantity": 0, "fault": ["a", "b"]}},
        ),
        ([set_field("quantity", 1), set_field("quantity", 2)], {"fields": {"quantity": 2}}),
        (
            [set_field("phone", "1"), build_command("refuse_field", field="phone")],
            {"refused": ["phone"]},
        ),
        (
            [build_command("retract_field", field="day"), set_field("day", "2027-03-10")],
            {"fields": {"day": "2027-03-10"}},
        ),
        (
            [
                build_command("set_permission", channel="SMS", permission="GRANTED"),
                build_command("set_permission", channel="ALL", permission="DENIED"),
                build_command("set_permission", channel="EMAIL", permission="GRANTED"),
            ],
            {"permissions": {"ALL": "DENIED", "EMAIL": "GRANTED"}},
        ),
        (
            [build_command("select_requirement", number=2), build_command("cancel")],
            {"requirement": 2, "cancel": True},
        ),
        ([build_command("answer_confirmation", confirmed=False)], {"confirmed": False}),
        (
            [build_command("defer", scope="all"), build_command("set_language", language="zh")],
            {"defer": "all", "lang": "zh"},
        ),
        ([build_command("defer", scope="all"), build_command("resume")], {"resume": True}),
        ([build_command("resume"), build_command("defer", scope="this")], {"defer": "this"}),
    ],
)
def test_commands_become_a_turn_and_a_later_one_overrides_an_earlier_one(commands, expected_turn):
    output = {"commands": commands}
    Draft202012Validator(build_command_schema(AFTER_SALES)).validate(output)

    assert json.dumps(parse_commands(output)) == json.dumps(expected_turn)
    assert parse_commands(json.dumps(output)) == expected_turn


@pytest.mark.parametrize(
    "output",
    [
        "private words",
        {"commands": "private words"},
        {"commands": [{"command": "private words"}]},
        {"commands": [{"command": "set_field", "field": "private words"}]},
        {"commands": [build_command("answer_confirmation", confirmed="private words")]},
        {"commands": [build_command("select_form", form=name) for name in ("a", "private words")]},
    ],
)
def test_malformed_output_is_bad_input_and_is_not_quoted(output):
    with pytest.raises(BadInput) as raised:
        parse_commands(output)

    assert "private" not in str(raised.value)
