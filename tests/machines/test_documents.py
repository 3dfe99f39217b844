import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from phaseline.machines import BadInput, documents
from phaseline.machines.conversation import Form
from phaseline.machines.scenarios.yaml_writer import format_flow

TYPED = ["007", "no", "1.50", "11:30", "+8613800138000", "2027-01-04", "true", "12", "1e3", "0x1F"]

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63) + 1, 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=12)
    | st.sampled_from([*TYPED, "Null", "a: b", "a #b", "<<", "7d", "王工", "- x", "a\x85b"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner),
    max_leaves=8,
)


def parse_document(text, source="f.yaml"):
    (document,) = documents.parse_documents(text, source)
    return document


@pytest.mark.parametrize("typed", TYPED)
def test_a_value_declared_as_text_arrives_as_typed(typed):
    schema = {"properties": {"a": {"anyOf": [{"$ref": "#/$defs/A"}]}}}
    schema["$defs"] = {"A": {"items": {"type": ["string", "null"]}}}

    assert parse_document(f"a: [{typed}]").get_typed_value(schema=schema) == {"a": [typed]}


def test_a_duration_can_be_a_number_of_seconds():
    schema = {"items": {"type": "string", "format": "duration"}}

    assert parse_document("[60, 1.5, PT1M]").get_typed_value(schema=schema) == [60, 1.5, "PT1M"]


def test_a_free_payload_has_numbers_but_keeps_codes_and_phone_numbers():
    document = parse_document(
        "{price: 1.50, on: False, code: 007, phone: +86138, quoted: '1.50', no: no}"
    )

    assert document.get_typed_value() == {
        "price": 1.5,
        "on": False,
        "code": "007",
        "phone": "+86138",
        "quoted": "1.50",
        "no": "no",
    }


def test_every_value_has_its_line_and_a_missing_one_the_line_around_it():
    first, second = documents.parse_documents(
        "a: 1\n---\n# note\nb:\n  - x: 1\n\n  - y:\n      z: 2\n---\n"
    )

    assert (first.get_line("a"), second.get_line(), second.get_line("b", 1, "y", "z")) == (1, 4, 8)
    assert second.get_line("b", 1, "absent") == 7


@given(VALUES)
def test_what_is_written_as_yaml_or_json_reads_back_exactly(value):
    expected = json.dumps({"v": value})

    assert json.dumps(parse_document(format_flow({"v": value})).get_typed_value()) == expected
    for escaped in (True, False):
        written = json.dumps({"v": value}, indent="\t", ensure_ascii=escaped)
        assert json.dumps(parse_document(written, "f.json").get_typed_value()) == expected


@pytest.mark.parametrize(
    "text",
    [
        '{"a"\n:\n1}',
        '{"' + "k" * 2000 + '": 1}',
        '\t{\t"a":\t[1E2, -0.0, "\\/"]}',
        '{"a": "\uffff \ufeff \x7f \\ud83d\\ude00", "b": "x \u2028 #1"}',
    ],
    ids=["line break before a colon", "long key", "tabs", "unprintable characters"],
)
@pytest.mark.parametrize("source", ["f.json", "f.yaml"])
def test_valid_json_that_yaml_refuses_is_read(text, source):
    assert parse_document(text, source).get_typed_value() == json.loads(text)


def test_json_values_have_their_lines():
    document = parse_document('\n{"a": [\n"x\\n",\n{"b":\n1}],\n"c": null}', "f.json")

    assert [document.get_line(*path) for path in [(), ("a", 1, "b"), ("c",)]] == [2, 4, 6]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding, newline):
    path = tmp_path / "f.yaml"
    path.write_text("a: 王工\nb: |\n  x\n  y\n", encoding, newline=newline)

    assert documents.load_document(path).value == {"a": "王工", "b": "x\ny\n"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("f.yaml", b"a: 1\nb: 2\na: 3\n", "f.yaml:3: a is given twice, first on line 1"),
        ("f.json", b'{"a": 1,\n"a": 2}', "f.json:2: a is given twice"),
        ("f.json", b'{"a":\nNone}', "f.json:2: this is not JSON"),
        ("f.yaml", b"a:\n\tb: 1\n", "f.yaml:2: .*not tabs"),
        ("f.yaml", b"a: 1\nb: [1,\nc: 2\nd: 3\n", "f.yaml:2: .*Close the bracket"),
        ("f.yaml", b"a: 1\nb: note: this\n", "f.yaml:2: .*quote text"),
        ("f.yaml", b"a: 1\nb: \x1b[1m\n", "f.yaml:2: .*control character"),
        ("f.yaml", "a: 1\nb: 王工\n".encode("gbk"), "f.yaml:2: .*UTF-8"),
        ("f.yaml", b"a: !!python/name:os.getcwd\n", "f.yaml:1: tags are not read"),
        ("f.yaml", b"a: &x [*x]\n", "f.yaml:1: no &x ends before"),
        ("f.yaml", b"a: 1\n---\nb: 1\n", "f.yaml:3: a second document"),
        ("f.yaml", b"a: {price: 1,250}", "f.yaml:1: 250 is read as a key with no value"),
        ("f.yaml", "a: {contact：王工}".encode(), "f.yaml:1: contact：王工 is read as a key"),
        ("f.yaml", "a: 1 # one\nb: 阀门 #3\n".encode(), "f.yaml:2: what follows 阀门"),
        ("f.yaml", "a:\n\u3000b: 1\n".encode(), "f.yaml:2: .*full-width space"),
        ("f.yaml", "a:\xa01\nb: 1\n".encode(), "f.yaml:1: .*no-break"),
        ("f.yaml", b"```yaml\na: 1\n```\n", "f.yaml:1: .*Markdown fence"),
        ("f.yaml", b"# nothing\n", "f.yaml is empty"),
        pytest.param("f.yaml", b"[" * 200_000, "deeper than the limit", id="deep"),
        pytest.param("f.json", b"[" * 200_000, "deeper than the limit", id="deep JSON"),
        pytest.param("f.yaml", b"#" * 20_000_001, "larger than the limit", id="large"),
    ],
)
def test_a_broken_file_is_refused_with_its_line_and_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)

    with pytest.raises(BadInput, match=message):
        documents.load_document(tmp_path / name)


def test_aliases_repeat_values_but_only_up_to_a_limit():
    lines = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]

    assert parse_document("a: &x {p: 1.50}\nb: *x").get_typed_value("b") == {"p": 1.5}
    with pytest.raises(BadInput, match="aliases repeat more than"):
        parse_document("\n".join(["k0: &k0 x", *lines]))


def test_aliases_cannot_nest_a_value_beyond_the_limit():
    lines = [f"k{n}: &k{n} {'[' * 50}*k{n - 1}{']' * 50}" for n in range(1, 40)]

    with pytest.raises(BadInput, match="deeper than the limit"):
        parse_document("\n".join(["k0: &k0 x", *lines]))


def read_form(field="", more=""):
    return Form.read(
        parse_document(f"name: f\nrequired: a\nfields:\n  a: {{change: key, {field}}}\n{more}")
    )


def test_a_form_keeps_its_words_as_typed():
    replies = "replies: {summary: '${fields} for $5, in $$USD'}"

    form = read_form("type: choice, choices: [007, 1.50, no, true]", f"phone_region: no\n{replies}")

    assert tuple(form.fields["a"].choices) == ("007", "1.50", "no", "true")
    assert form.phone_region == "NO"


@pytest.mark.parametrize(
    ("field", "more", "message"),
    [
        ("type: choice, choices: [大，小]", "", "f.yaml:4: a.choices is one text"),
        ("aliases: 'tel, mobile'", "", "f.yaml:4: a.aliases is one text"),
        ("label: ''", "", "f.yaml:4: fields.a.label: this has no value"),
        ("", "  'b ': {change: key}", "f.yaml:5: 'b ' is no name"),
        ("", "budgets:", "f.yaml:5: budgets: this has no value"),
        ("", "replies: {summary: 'Sent: $feilds'}", r"f.yaml:5: .*Did you mean \$fields"),
        ("", "replies: {summary: 'Sent: {fields}'}", r"f.yaml:5: .*Did you mean \$fields"),
    ],
)
def test_a_form_that_would_be_misread_is_refused(field, more, message):
    with pytest.raises(BadInput, match=message):
        read_form(field, more)
