import pytest
from support.pictures import Picture

from phaseline.diagrams import draw_assistant
from phaseline.machines import BUILT_IN, BadInput
from phaseline.machines.conversation import DEFAULT_FORM, Assistant

ASSISTANT = Assistant.parse(
    {
        "name": "shop",
        "phone_region": "GB",
        "timeouts": {"reminder": "5m"},
        "forms": {
            "refund": {
                "description": "Request a refund",
                "confirm": True,
                "approval": "human",
                "fields": {
                    "warranty": {"change": "key", "type": "boolean", "label": {"zh": "保修"}},
                    "serial": {
                        "change": "key",
                        "pattern": "[A-Z]+",
                        "required_if": {"warranty": True},
                    },
                    "units": {
                        "change": "key",
                        "type": "integer",
                        "min": 1,
                        "max": 20,
                        "default": 1,
                    },
                    "parts": {
                        "change": "key",
                        "type": "choice",
                        "choices": ["a", "b"],
                        "multiple": True,
                    },
                    "phone": {"change": "minor", "type": "phone", "shared": True},
                    "email": {"change": "minor", "type": "email", "depends_on": "phone"},
                },
                "required": ["warranty", ["phone", "email"]],
            },
            "status": {
                "kind": "lookup",
                "fields": {"order": {"change": "key"}},
                "required": ["order"],
            },
        },
    }
)


def test_each_field_is_listed_with_its_values_and_its_condition():
    picture = Picture(draw_assistant(ASSISTANT))

    assert picture.get_box("Collect").strings[1:] == [
        *("warranty", "boolean", "required"),
        *("serial", "[A-Z]+", "required if warranty = yes"),
        *("units", "integer, 1 … 20", "default 1"),
        *("parts", "a | b, multiple", "optional"),
        *("phone", "phone", "this or email, shared"),
        *("email", "email", "this or phone, depends on phone"),
    ]
    assert picture.get_box("shop").strings[1].startswith("reminder after 5 min")


def test_each_form_has_its_own_steps_in_order():
    picture = Picture(draw_assistant(ASSISTANT))

    assert picture.get_names("parent") == ["refund", "status"]
    assert list(picture.get_arrows()) == [
        ("Collect", "Confirm"),
        ("Confirm", "Approve"),
        ("Approve", "Submit"),
        ("Collect", "Look up"),
    ]


def test_chinese_uses_the_files_labels():
    assert {"warranty 保修", "确认", "审批"} <= set(
        Picture(draw_assistant(ASSISTANT, lang="zh")).strings
    )


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("source", [ASSISTANT, DEFAULT_FORM], ids=["assistant", "plain_form"])
def test_no_text_overlaps(source, lang):
    assert Picture(draw_assistant(source, lang=lang)).find_defects() == set()


def test_a_chart_is_not_an_assistant():
    with pytest.raises(BadInput, match=r"Assistant\.load"):
        draw_assistant(BUILT_IN["task"])
