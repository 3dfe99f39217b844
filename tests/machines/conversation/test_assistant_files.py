from datetime import timedelta
from pathlib import Path
from textwrap import indent

import pytest

from phaseline.machines import BadInput
from phaseline.machines.conversation import Assistant, Form
from phaseline.machines.conversation.fields import (
    REFUSED,
    UNKNOWN,
    Field,
    find_wanted_fields,
    get_effective_values,
    has_key_change,
    merge_fields,
)

EXAMPLE_PATH = Path(__file__).parents[3] / "docs/examples/after_sales.yaml"
KEY = {"change": "key"}


def build_valid_field(value):
    return Field(status="VALID", value=value)


@pytest.fixture
def load_assistant(tmp_path):
    """Load a file in which `field` is on line 5, `form` on line 7 and `top` on line 9."""

    def load_assistant(field="", form="", top=""):
        path = tmp_path / "a.yaml"
        path.write_text(
            "name: a\nforms:\n  repair:\n    fields:\n"
            f"      x: {{change: key, {field}}}\n"
            "      paid: {change: key, type: boolean}\n"
            f"{indent(form or 'confirm: false', '    ')}\n"
            + ("" if "required" in form else "    required: [paid]\n")
            + f"{top}\n",
            encoding="utf-8",
        )
        return Assistant.load(path)

    return load_assistant


def test_a_form_inherits_the_assistants_settings_and_its_own_take_precedence():
    assistant = Assistant.parse(
        {
            "name": "a",
            "version": 3,
            "locale": "de-de",
            "timeouts": {"reminder": "90s"},
            "budgets": {"asks": 5, "asks_after_resume": 4},
            "replies": {"summary": "Done.", "deferred": "Later."},
            "phrases": {"cancel": "scrap it"},
            "forms": {
                "f": {
                    "fields": {"x": KEY},
                    "required": [],
                    "budgets": {"asks": 1},
                    "replies": {"summary": {"ja": "完了"}},
                    "phrases": {"cancel": "bin it"},
                }
            },
        }
    )
    form = assistant.forms["f"]

    assert (form.name, form.version, form.locale) == ("f", 3, "de_DE")
    assert (form.timeouts.reminder, form.timeouts.session) == (timedelta(seconds=90), timedelta(1))
    assert (form.budgets.asks, form.budgets.asks_after_resume) == (1, 4)
    assert (form.replies["summary"], *form.replies["deferred"].values()) == (
        {"ja": "完了"},
        "Later.",
    )
    assert form.phrases["cancel"] == ("bin it", "scrap it")


def test_a_plain_form_is_an_assistant_with_one_form():
    source = {"name": "f", "fields": {"x": KEY}, "required": ["x"]}
    assistant = Assistant.parse(source)

    assert assistant == Assistant.from_form(Form.parse(source))
    assert (assistant.name, list(assistant.forms), assistant.is_plain) == ("f", ["f"], True)
    assert assistant.to_mapping() == source


def test_an_assistant_is_rebuilt_from_its_mapping_and_is_not_a_form():
    assistant = Assistant.load(EXAMPLE_PATH)

    assert Assistant.parse(assistant.to_mapping()) == assistant
    assert assistant.turn_schema()["properties"]["form"]["enum"] == list(assistant.forms)
    with pytest.raises(BadInput, match=r"after_sales.yaml:\d+: this is an assistant"):
        Form.load(EXAMPLE_PATH)


def test_labels_are_selected_by_language_tag():
    labels = {"en": "city", "pt-br": "cidade", "zh": "城市", "zh-Hant": "縣市"}
    form = Form.parse({"name": "f", "fields": {"x": KEY | {"label": labels}}, "required": []})

    selected = [form.get_label("x", tag) for tag in ("pt", "zh-CN", "zh-Hant-TW", "ja")]
    assert selected == ["cidade", "城市", "縣市", "city"]


@pytest.mark.parametrize(
    ("paid", "expected"), [(None, ["paid"]), (False, []), (True, ["x"])], ids=str
)
def test_required_if_makes_a_field_wanted_only_while_its_condition_is_true(
    load_assistant, paid, expected
):
    form = load_assistant("required_if: {paid: yes}").first_form
    fields = {"x": UNKNOWN, "paid": UNKNOWN if paid is None else build_valid_field(paid)}

    assert find_wanted_fields(form, fields, {}) == expected


def test_a_default_stands_in_for_a_missing_value_but_not_for_a_stale_one(load_assistant):
    form = load_assistant("type: integer, default: '0', depends_on: paid").first_form

    def get_value(field):
        return get_effective_values(form, {"x": field, "paid": UNKNOWN}).get("x")

    fields = [UNKNOWN, REFUSED, build_valid_field(3), Field(status="STALE", value=3)]
    assert list(map(get_value, fields)) == [0, 0, 3, None]


def test_a_change_of_case_is_stored_but_is_minor_and_makes_nothing_stale():
    specs = {"power": KEY, "cable": KEY | {"depends_on": "power"}}
    form = Form.parse({"name": "f", "fields": specs, "required": []})
    fields = {"power": build_valid_field("5 mW"), "cable": build_valid_field("thin")}

    changes = merge_fields(form, fields, {"power": "5 MW"}, (), ())

    assert changes == {"power": build_valid_field("5 MW")}
    assert not has_key_change(form, {"power": "5 mW"}, {"power": "5 MW"})


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("type: int", "int is not allowed. Did you mean integer?"),
        ("type: list", "Write the type of one item, and `multiple: true`."),
        ("type: dtae", "Did you mean date?"),
        ("requried_if: {paid: true}", "unknown key. Did you mean required_if?"),
        ("required: true", "List the required fields in the form's `required`."),
        ("confirm: true", "It belongs to the form"),
        ("required_if: {payed: true}", "there is no field payed. Did you mean paid?"),
        ("required_if: {paid: sometimes}", "not a valid boolean. Write true or false."),
        ("required_if: paid", "this must be a mapping"),
        ("required_if: {x: a}", "write another field and its value"),
        ("type: choice, choices: [red, blue], default: bleu", "Did you mean blue?"),
        ("type: integer, max: 5, default: 9", "x.default: the value is above the maximum 5."),
        ("default: [a, b]", "a list needs `multiple: true`."),
        ("type: date, default: tomorrow", "depends on the current date. Write a date such as"),
        ("type: integer, min: 5, max: 1", "x.max is below min"),
        ("type: integer, min: few", "x.min is not one integer. Write a whole number."),
        ("type: date, min: 01/02/2027", "x.min is not one date. Write a date such as 2027-03-10."),
        ("type: date, min: today", "x.min is relative. Add a `timezone`"),
        ("min: 3", "x.min does not apply to the type text."),
        ("type: integer, pattern: a", "x.pattern does not apply to the type integer."),
        ("pattern: '[A-Z'", "is not a supported regular expression: unclosed character class."),
        ("pattern: '(?=a)b'", "look-around"),
        ("pattern: [A-Z]", "Quote it if it starts with [ or {"),
        (r'pattern: "\d+"', "in single quotes"),
        ("type: phone", "need `phone_region`"),
        ("multiple: several", "this must be true or false."),
        ("label: {cn: 城市}", "cn is not a language tag. Write a tag such as zh."),
        ("channels: [PHONE]", "Did you mean PHONE_CALL?"),
    ],
)
def test_an_error_in_a_field_has_its_line_cause_and_fix(load_assistant, field, message):
    with pytest.raises(BadInput) as raised:
        load_assistant(field)

    assert "a.yaml:5: " in str(raised.value)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("form", "top", "line", "message"),
    [
        ("kind: look_up", "", 7, "Did you mean lookup?"),
        ("approval: true", "", 7, "Did you mean human?"),
        ("confirm: true\nkind: lookup", "", 7, "a lookup only reads"),
        ("requierd: [x]\n#required", "", 7, "Did you mean required?"),
        ("required: [y]", "", 7, "form repair: required: there is no field y."),
        ("timezone: UTC", "", 7, "timezone applies to all forms. Move it to the top level."),
        ("name: other", "", 7, "a form is named by its key"),
        ("replies: {summary: $piad}", "", 7, "Did you mean $paid?"),
        ("replies: {summary: '${城市}'}", "", 7, "nothing fills in ${城市}."),
        ("replies: {question: $result.a}", "", 7, "nothing fills in $result.a."),
        ("replies: {summary: ''}", "", 7, "replies.summary is empty."),
        ("renamed: {y: x}", "", 7, "`renamed` needs a `version`"),
        ("", "locale: en_UKK", 9, "there is no locale en_UKK."),
        ("", "timezone: London", 9, "Did you mean Europe/London?"),
        ("", "timezone: GMT+8", 9, "there is no time zone GMT+8."),
        ("", "phone_region: UK", 9, "UK is not a country code."),
        ("", "timeouts: {reminder: 5}", 9, "write a number and a unit"),
        ("", "timeouts: {sesion: 1h}", 9, "Did you mean session?"),
        ("", "timeouts: {handoff: 0m}", 9, "longer than 0s"),
        ("", "confirm: true", 9, "it belongs to one of the `forms`."),
        ("", "renamed: {fix: repiar}\nversion: 2", 9, "no form repiar. Did you mean repair?"),
        ("", "  other:", 9, "form other: a form is a mapping"),
        ("", "  other: {fields: {y: {change: key}}}", 9, "or write `required: []`."),
    ],
)
def test_an_error_in_a_form_or_a_setting_has_its_line_cause_and_fix(
    load_assistant, form, top, line, message
):
    with pytest.raises(BadInput) as raised:
        load_assistant(form=form, top=top)

    (error,) = str(raised.value).splitlines()[1:]
    assert f"a.yaml:{line}: " in error
    assert message in error


def test_a_reply_keeps_its_spaces_and_needs_braces_around_a_chinese_field_name():
    source = {"name": "f", "fields": {"城市": KEY}, "required": []}
    replies = {"or": {"de": " oder "}, "space": {"ja": ""}, "summary": {"zh": "${城市}"}}

    assert Form.parse(source | {"replies": replies}).replies == replies
    with pytest.raises(BadInput, match=r"\$城市 needs braces"):
        Form.parse(source | {"replies": {"summary": "$城市已提交"}})


def test_a_shared_field_has_one_type_in_all_forms(load_assistant):
    other_form = "  other: {required: [], fields: {x: {change: key, shared: true, type: date}}}"

    with pytest.raises(BadInput, match=r"a.yaml:9: form other: x is shared with the form repair"):
        load_assistant("shared: true", top=other_form)


def test_the_errors_of_all_forms_are_reported_together(load_assistant):
    with pytest.raises(BadInput, match=r"(?s)a.yaml:5: form repair.*a.yaml:9: form other"):
        load_assistant("type: int", top="  other: {required: [z], fields: {y: {change: key}}}")
