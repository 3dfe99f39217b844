import subprocess
import sys
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phaseline.machines.conversation import Form, InvalidValue
from phaseline.machines.conversation.values import Comparison

NOW = datetime(2027, 1, 7, 10, tzinfo=UTC)  # a Thursday
LONDON = {"locale": "en_GB", "timezone": "Europe/London", "phone_region": "GB"}
TYPES = ["text", "phone", "email", "number", "integer", "boolean", "date", "time", "datetime"]


def build_form(spec, **form_settings):
    spec = {"type": spec} if isinstance(spec, str) else spec
    fields = {"a": {"change": "key", **spec}}
    return Form.parse({"name": "f", "fields": fields, "required": ["a"], **form_settings})


def parse_or_describe(form, raw, now=NOW):
    """Return the stored value, or `[code, limit or candidates…]` for an invalid one."""
    try:
        return form.parse_value("a", raw, now)
    except InvalidValue as error:
        return [error.code, *(error.candidates or [error.limit] * (error.code in ("min", "max")))]


def assert_parsed(form, expected_by_raw, now=NOW):
    actual = {raw: parse_or_describe(form, raw, now) for raw in expected_by_raw}
    assert repr(actual) == repr(expected_by_raw)  # repr tells 1 from 1.0 and True


def assert_invalid(form, *raw_values):
    assert_parsed(form, dict.fromkeys(raw_values, ["type"]))  # noqa: RUF024


def test_numbers_are_read_in_digits_words_and_currency():
    form = build_form("number")
    assert_parsed(form, {0: 0, 2.5: 2.5, "1,200": 1200, "1.50": 1.5, "-3": -3, "１２": 12})
    assert_parsed(form, {"$84": 84, "84 dollars": 84, "£1,250.50": 1250.5, "-$5": -5, "5k": 5000})
    assert_parsed(form, {"five": 5, "Twenty-one": 21, "a hundred": 100, "1.5 million": 1500000})
    assert_parsed(form, {"3万": 30000, "1.2万": 12000, "三万五": 35000, "两台": 2, "200元": 200})
    assert_invalid(form, "10²", "½", "5 kg", "3-5", "三四", "十几", "1e5", "nan", "1_0", True, "o")
    assert_invalid(
        form, "hundreds", "5$10", "5%", "1 2", "9" * 16, float("inf"), "$", "万", "3点", "50¢"
    )


@pytest.mark.parametrize(
    ("form_settings", "expected"),
    [
        ({}, {"2,750": 2750, "1.500": 1.5, "1,5": ["ambiguous", 15, 1.5]}),
        ({"phone_region": "NL"}, {"2,750": 2.75, "1.500": 1500, "1.5": ["ambiguous", 15, 1.5]}),
        ({"phone_region": "NL", "locale": "en"}, {"2,750": 2750}),
        ({"phone_region": "AU"}, {"2,750": 2750}),
        ({"locale": "de-DE"}, {"1.500,50 €": 1500.5, "fünf": 5, 1.5: 1.5}),
        ({"locale": "fr_FR"}, {"1 500,5": 1500.5, "trois": 3}),
    ],
)
def test_numbers_follow_the_locale_or_the_phone_region(form_settings, expected):
    assert_parsed(build_form("number", **form_settings), expected)


def test_limits_in_a_file_have_a_decimal_point_in_every_locale():
    form = build_form({"type": "number", "min": "0.50", "max": "1.500"}, locale="nl_NL")
    assert_parsed(form, {"0,4": ["min", 0.5], "2": ["max", 1.5], "1,125": 1.125})
    assert form.format_value("a", 1.125) == "1,125"


def test_an_integer_has_no_fraction_and_names_the_limit_that_it_misses():
    form = build_form({"type": "integer", "min": 0, "max": 20})
    assert_parsed(form, {0: 0, 5.0: 5, "20": 20, 21: ["max", 20], "-1": ["min", 0]})
    assert_invalid(form, 2.5, "2.5")


def test_booleans_are_read_in_words():
    form = build_form("boolean")
    assert_parsed(form, {False: False, "True": True, "Yes.": True, "是的": True, "没有": False})
    assert_invalid(form, "maybe", 2, "yes no")


def test_dates_are_read_relative_to_the_turn():
    form = build_form("date", **LONDON)
    march_10 = ["2027-03-10", "March 10th", "the 10th of March", "10 Mar 2027", "3月10号"]
    march_10 += ["三月十日", "Wednesday, March 10", "10/03/2027", "10/3", "march tenth"]
    assert_parsed(form, dict.fromkeys(march_10, "2027-03-10"))
    tuesday = ["next Tuesday", "Tuesday", "Tuesday next week", "下周二", "下个星期二", "the 12th"]
    tuesday += ["in five days", "五天后", "12号", "12th of this month"]
    assert_parsed(form, dict.fromkeys(tuesday, "2027-01-12"))
    assert_parsed(form, {"today": "2027-01-07", "后天": "2027-01-09", "下个月5号": "2027-02-05"})
    assert_parsed(form, {"last Friday": "2027-01-01", "10-Mar-2027": "2027-03-10"})
    assert_parsed(form, {"in 2 months": "2027-03-07", "18 years ago": "2009-01-07"})
    assert_invalid(form, "yesterday 5", "next month")
    assert_invalid(form, "2027-02-30", "March", "March 40", "5", "next week", "Monday, March 10")
    assert_invalid(form, "March 10-12", "not tomorrow", "6 pm", "3-5", "10 or 11 March", "soon")


def test_an_ambiguous_date_lists_its_readings():
    assert_parsed(
        build_form("date", timezone="Europe/London"),
        {
            "01/02/2027": ["ambiguous", "2027-01-02", "2027-02-01"],
            "13/02/2027": "2027-02-13",
            "Thursday": ["ambiguous", "2027-01-07", "2027-01-14"],
            "next Saturday": ["ambiguous", "2027-01-09", "2027-01-16"],
            "December 28": ["ambiguous", "2026-12-28", "2027-12-28"],
        },
    )
    assert_parsed(build_form("date", locale="en_US"), {"01/02/2027": "2027-01-02"})


def test_the_limits_decide_whether_a_partial_date_is_past_or_future():
    booking = build_form({"type": "date", "min": "today", "max": "in 90 days"}, **LONDON)
    purchase = build_form({"type": "date", "max": "today"}, **LONDON)
    too_early, too_late = ["min", "2027-01-07"], ["max", "2027-04-07"]

    assert_parsed(booking, {"yesterday": too_early, "January 5": too_early, "June 1": too_late})
    assert_parsed(purchase, {"Tuesday": "2027-01-05", "June 1": "2026-06-01", "28号": "2026-12-28"})
    assert booking.parse_value("a", "2020-01-01") == "2020-01-01"  # no time, so no `today`


def test_today_is_the_date_in_the_forms_timezone_and_needs_one():
    evening = datetime(2027, 1, 7, 20, tzinfo=UTC)
    assert_parsed(build_form("date", timezone="Asia/Shanghai"), {"今天": "2027-01-08"}, evening)
    assert_parsed(build_form("date"), {"tomorrow": ["relative"], "March 10": "2027-03-10"})


def test_dates_in_the_language_of_the_locale():
    form = build_form("date", locale="de_DE", timezone="Europe/Berlin")
    expected = {"10. März": "2027-03-10", "übermorgen": "2027-01-09", "Dienstag": "2027-01-12"}
    assert_parsed(form, expected | {"10.03.2027": "2027-03-10", "März": ["type"]})


def test_times_are_read_and_an_hour_without_a_period_is_ambiguous():
    form = build_form("time")
    half_past = ["18:30", "6:30 pm", "6.30PM", "half past six in the evening", "晚上六点半"]
    assert_parsed(form, dict.fromkeys([*half_past, "six thirty p.m.", "evening 6:30"], "18:30"))
    assert_parsed(form, {"noon": "12:00", "12 am": "00:00", "quarter to 1 pm": "12:45"})
    assert_parsed(form, {"06:30": "06:30", "half past six": ["ambiguous", "06:30", "18:30"]})
    assert_invalid(form, "25:00", "13 am", "6:75", "evening", "6 to 7 pm")
    opening_hours = build_form({"type": "time", "min": "09:00", "max": "19:00"})
    assert_parsed(opening_hours, {"half past six": "18:30", "8 pm": ["max", "19:00"]})


def test_datetimes_are_stored_in_the_forms_timezone():
    form = build_form({"type": "datetime", "min": "now"}, **LONDON)
    tomorrow = ["tomorrow at 3pm", "3 pm tomorrow", "明天下午3点", "2027-01-08T16:00+01:00"]
    tomorrow += ["Jan 8, 15:00", "at 3 tomorrow afternoon", "2027-01-08 15:00"]
    assert_parsed(form, dict.fromkeys(tomorrow, "2027-01-08T15:00:00+00:00"))
    assert_parsed(form, dict.fromkeys(["tonight at 8", "今晚8点"], "2027-01-07T20:00:00+00:00"))
    assert_parsed(form, {"today 9 am": ["min", "2027-01-07T10:00:00+00:00"]})
    repeated_hour = ["ambiguous", "2027-10-31T01:30:00+01:00", "2027-10-31T01:30:00+00:00"]
    assert_parsed(form, {"2027-10-31 01:30": repeated_hour})
    assert_invalid(form, "2027-03-28 01:30", "tomorrow", "March 10", "3 pm", "tomorrow at midnight")
    assert form.format_value("a", "2027-01-08T15:00:00+00:00") == "2027-01-08 15:00"


def test_a_pattern_matches_the_whole_text_without_backtracking():
    form = build_form({"pattern": "[A-Z]{2}[0-9]{2}|X"})
    assert_parsed(
        form, {"AB12": "AB12", "ＡＢ１２": "AB12", "AB123": ["pattern"], "XX": ["pattern"]}
    )
    assert parse_or_describe(build_form({"pattern": "(a+)+b"}), "a" * 5000) == ["pattern"]


def test_a_multiple_field_takes_a_list_and_a_single_field_does_not():
    colors = build_form({"type": "choice", "choices": ["red", "blue"], "multiple": True})
    both = ("red", "blue")
    assert_parsed(colors, {("Red", "blue", "red"): both, "red and blue": both, "red": ("red",)})
    assert_parsed(colors, {("red", "green"): ["choice"]})
    assert_parsed(build_form({"multiple": True}), {"salt and pepper": ("salt and pepper",)})
    assert_parsed(build_form("text"), {("a", "b"): ["multiple"], ("a",): "a", "007": "007"})


def test_phone_numbers_are_kept_as_typed_and_masked_ones_are_invalid():
    form = build_form("phone", phone_region="CN")
    valid = ["0512-66881234转803", "138 0013 8000", "\u202a+44 20 7946 0958\u202c"]
    assert_parsed(form, {number: number for number in valid})
    assert_invalid(form, "138 0013 xxxx", "138****8000", "138 0013 abcd", "12345", "138001380²0")


@pytest.mark.parametrize(
    ("spec", "left", "right", "expected"),
    [
        ("text", "5 mW", "5 MW", "CASE_ONLY"),
        ("text", "ＤＮ５０  valve", "DN50 valve", "SAME"),
        ("text", "10²", "102", "DIFFERENT"),
        ("text", "Maße", "Masse", "DIFFERENT"),
        ("phone", "+39 0331 1234567", "+39 331 1234567", "DIFFERENT"),
        ("phone", "020 7946 0958", "+442079460958", "SAME"),
        ("phone", "020 7946 0958 x12", "020 7946 0958 ext. 12", "SAME"),
        ("phone", "020 7946 0958 x12", "020 7946 0958 x13", "DIFFERENT"),
        ("phone", "invalid", "also invalid", "DIFFERENT"),
        ("number", 1, 1.0, "SAME"),
        ("number", 0, None, "DIFFERENT"),
        ("boolean", False, None, "DIFFERENT"),
        ({"multiple": True}, ("a", "b"), ["b", "a"], "SAME"),
    ],
)
def test_values_are_compared_by_type(spec, left, right, expected):
    assert build_form(spec, **LONDON).compare_values("a", left, right) is Comparison[expected]


@pytest.mark.parametrize(
    "spec",
    [
        *TYPES,
        {"pattern": r"(?:INV|ORD)-\d{4,}[^a-z]?"},
        {"type": "integer", "min": 100, "max": 101},
        {"type": "date", "max": "yesterday"},
        {"type": "time", "min": "14:00", "multiple": True},
        {"type": "datetime", "min": "in 90 days"},
    ],
)
def test_sample_values_are_valid_and_distinct(spec):
    form = build_form(spec, **LONDON)
    first, second = (form.parse_value("a", raw, NOW) for raw in form.get_sample_values("a", NOW))
    assert first != second


FORMS = [build_form(type_name, **LONDON) for type_name in TYPES if type_name != "email"]
FRAGMENTS = "1 12 0 30 2027 9999 - / . , : $ k march next tuesday at pm past to in days ago 万 点"
FRAGMENTS += " 月 号 下 周 十 三 零 半 负 a the of"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*FRAGMENTS.split(), " ", " ", " "]), max_size=7).map("".join))
def test_any_text_is_invalid_or_parses_to_a_value_that_parses_to_itself(text):
    for form in FORMS:
        if not isinstance(value := parse_or_describe(form, text), list):
            assert form.parse_value("a", value) == value


def test_plain_values_load_neither_babel_nor_dateparser():
    script = f"""
import sys
from datetime import *
from phaseline.machines.conversation import Form
values = dict(number="1.50", integer="7", boolean="yes", date="2027-03-10", time="09:30",
              datetime="2027-03-10T09:30")
fields = {{name: dict(change="key", type=name) for name in values}}
fields["date"]["min"] = "today"
form = Form.parse(dict(name="f", fields=fields, required=[], **{LONDON}))
for name, value in values.items():
    form.format_value(name, form.parse_value(name, value, datetime(2027, 1, 7, tzinfo=UTC)))
print([name for name in ("babel", "dateparser", "cn2an") if name in sys.modules])
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "[]\n", result.stderr
