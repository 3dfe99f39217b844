"""Reads dates in digits, English and Chinese. Other wordings and languages go to dateparser.

dateparser does not come first because it fills in whatever a text omits (`March 40` becomes
7 March 2040), cannot report that a date is ambiguous, and lacks common Chinese forms (下周二).
"""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from functools import cache

lazy from babel import Locale
lazy from dateparser.data.languages_info import language_order
lazy from dateparser.date import DateDataParser

from .context import ValueContext
from .numbers import CHINESE_DIGITS, read_whole_number
from .partial_dates import (
    add_months,
    build_date,
    build_date_in_month,
    get_weekday_in_week,
    infer_month,
    infer_week,
    infer_year,
)

type _Reader = Callable[[re.Match[str], ValueContext], list[date]]

_MONTH_NAMES = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_MONTH_PREFIXES = [name[:3] for name in _MONTH_NAMES.split("|")]
_WEEKDAY_NAMES = (
    "mon(?:day)?|tue(?:s|sday)?|wed(?:nesday)?|thu(?:rs?|rsday)?|fri(?:day)?|sat(?:urday)?"
    "|sun(?:day)?"
)
_ORDINAL_WORDS = (  # noqa: SIM905
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
).split()
_ORDINALS = {word: day for day, word in enumerate(_ORDINAL_WORDS, 1)}
_ORDINALS |= {f"twenty {word}": day for day, word in enumerate(_ORDINAL_WORDS[:9], 21)}
_ORDINALS |= {"thirtieth": 30, "thirty first": 31}

_DAY_OFFSETS = {
    -3: "大前天",
    -2: "(?:the )?day before yesterday|前天",
    -1: "yesterday|昨[天日]",
    0: "(?:later |earlier )?today|今[天日]",
    1: "tomorrow|明[天日]",
    2: "(?:the )?day after tomorrow|后天",
    3: "大后天",
}
_PERIOD_OFFSETS = {"this": 0, "next": 1, "last": -1, "这": 0, "本": 0, "下": 1, "上": -1}
_PERIOD_OFFSETS |= {"下下": 2, "上上": -2, "今": 0, "明": 1, "去": -1}
_MONTHS_PER_UNIT = {"month": 1, "月": 1, "year": 12, "年": 12}

_MONTH = rf"(?P<month>{_MONTH_NAMES})\.?"
_ORDINAL = rf"[0-9]{{1,2}} ?(?:st|nd|rd|th)|{'|'.join(_ORDINALS).replace(' ', '[ -]')}"
_DAY = rf"(?:the )?(?P<day>{_ORDINAL}|[0-9]{{1,2}})"
_YEAR = r"(?:,? (?P<year>[0-9]{4})|,? (?:of )?(?P<year_offset>this|next|last) year)?"
_WEEKDAY = rf"(?P<weekday>{_WEEKDAY_NAMES})"
_NUMERAL = rf"[0-9{CHINESE_DIGITS}十]{{1,3}}"
_CHINESE_WEEKDAY = "(?:周|星期|礼拜)(?P<weekday>[一二三四五六日天1-7])"
_CHINESE_OFFSET = "(?P<offset>下下|上上|[这本下上])个?"
_UNIT = "(?P<unit>day|week|month|year)s?"
_COUNT = r"(?P<count>[0-9]{1,4}|[a-z]+(?:[ -][a-z]+)?)"

_YEAR_FIRST = re.compile(
    r"([0-9]{4}) ?[-/.年] ?([0-9]{1,2}) ?[-/.月] ?([0-9]{1,2}) ?[日号]?(?:t00:00(?::00)?)?"
)
_WITH_WEEKDAY = (
    rf"(?:this |next )?{_WEEKDAY}\.?,? (?P<date>.*[0-9].*)",
    rf"(?P<date>.+[日号0-9]) ?\(?{_CHINESE_WEEKDAY}\)?",
)


def read_dates(text: str, context: ValueContext) -> list[date]:
    """Return each date that the normalized, lowercase `text` can denote.

    Raises:
        InvalidValue: `text` is relative, and `context` has no time or no time zone.
    """
    if match := _YEAR_FIRST.fullmatch(text):
        return build_date(*map(int, match.groups()))
    text = text.replace(" ", "") if _has_chinese(text) else text.removeprefix("on ")
    for pattern, read_match in _compile_grammar():
        if match := pattern.fullmatch(text):
            return read_match(match, context)
    return _read_with_dateparser(text, context) if context.use_dateparser else []


@cache
def _compile_grammar() -> list[tuple[re.Pattern[str], _Reader]]:
    offset_days = "|".join(_DAY_OFFSETS.values())
    rules: list[tuple[str, _Reader]] = [
        (offset_days, _read_day_word),
        (r"([0-9]{1,2})([-/.])([0-9]{1,2})(?:\2([0-9]{4}|[0-9]{2}))?", _read_numeric_date),
        (rf"{_MONTH},? ?{_DAY}{_YEAR}", _read_month_and_day),
        (rf"{_DAY},? ?(?:day )?(?:of )?{_MONTH}{_YEAR}", _read_month_and_day),
        (
            rf"(?:(?P<year>[0-9{CHINESE_DIGITS}]{{4}})年|(?P<year_offset>[今明去])年)?"
            rf"(?P<month>{_NUMERAL})月份?(?P<day>{_NUMERAL})[日号]?",
            _read_month_and_day,
        ),
        (rf"{_DAY},? (?:of )?(?P<offset>this|next|last) month", _read_day_of_month),
        (rf"(?P<offset>this|next|last) month,? (?:on )?{_DAY}", _read_day_of_month),
        (r"(?:the )?(?P<day>[0-9]{1,2}(?:st|nd|rd|th))", _read_day_of_month),
        (rf"(?:{_CHINESE_OFFSET}月的?)?(?P<day>{_NUMERAL})[日号]", _read_day_of_month),
        (rf"{_WEEKDAY},? (?:of )?(?P<offset>this|next|last) week", _read_weekday_of_week),
        (rf"(?P<offset>this|next|last) week,? (?:on )?{_WEEKDAY}", _read_weekday_of_week),
        (rf"{_CHINESE_OFFSET}(?:周的?)?{_CHINESE_WEEKDAY}", _read_weekday_of_week),
        (rf"(?:(?P<qualifier>this|next|last) )?(?:(?:the )?coming )?{_WEEKDAY}", _read_weekday),
        (_CHINESE_WEEKDAY, _read_weekday),
        (rf"in {_COUNT} {_UNIT}(?:'? time)?", _read_interval),
        (rf"{_COUNT} {_UNIT} (?:from (?:now|today)|(?P<ago>ago))", _read_interval),
        (
            rf"(?P<count>{_NUMERAL})个?(?P<unit>天|周|星期|(?<=个)月|年)[以之]?(?:后|(?P<ago>前))",
            _read_interval,
        ),
        *((pattern, _read_date_with_weekday) for pattern in _WITH_WEEKDAY),
    ]
    return [(re.compile(pattern), read_match) for pattern, read_match in rules]


def _has_chinese(text: str) -> bool:
    return bool(re.search("[\u4e00-\u9fff]", text))


def _read_day_word(match: re.Match[str], context: ValueContext) -> list[date]:
    offset = next(days for days, words in _DAY_OFFSETS.items() if re.fullmatch(words, match[0]))
    return [context.get_local_now().date() + timedelta(days=offset)]


def _read_numeric_date(match: re.Match[str], context: ValueContext) -> list[date]:
    """Read `01/02/2027` or `1/2` in the locale's order. Without one, both orders are readings."""
    first, second, year_text = int(match[1]), int(match[3]), match[4]
    order = _get_date_order(context.get_locale())
    if year_text is None:
        if match[2] != "/":
            return []  # 3-5 is as likely a range, and 3.5 a number
        order = order.replace("y", "")
    elif len(year_text) == 2 and order not in ("dMy", "Mdy"):
        return []  # any of the three numbers could be the year

    def build_dates(month: int, day: int) -> list[date]:
        if year_text is None:
            return infer_year(month, day, context)
        return build_date(int(year_text) + (2000 if len(year_text) == 2 else 0), month, day)

    month_first, day_first = build_dates(first, second), build_dates(second, first)
    if order.startswith("Md"):
        return month_first or day_first
    if order.startswith("dM"):
        return day_first or month_first
    return sorted({*month_first, *day_first})


@cache
def _get_date_order(locale: str) -> str:
    """Return the order of d, M and y in the locale's short dates. Plain English has none."""
    if locale == "en":
        return ""
    pattern = Locale.parse(locale).date_formats["short"].pattern
    return "".join(dict.fromkeys(re.findall("[dMy]", pattern)))


def _read_month_and_day(match: re.Match[str], context: ValueContext) -> list[date]:
    month, day = _parse_month(match["month"]), _parse_day(match["day"])
    if match["year"]:
        digits = match["year"].translate(str.maketrans(CHINESE_DIGITS, "001223456789"))
        return build_date(int(digits), month, day)
    if match["year_offset"]:
        year = context.get_local_now().year + _PERIOD_OFFSETS[match["year_offset"]]
        return build_date(year, month, day)
    return infer_year(month, day, context)


def _read_day_of_month(match: re.Match[str], context: ValueContext) -> list[date]:
    day = _parse_day(match["day"])
    if offset := match.groupdict().get("offset"):
        return build_date_in_month(context.get_local_now().date(), _PERIOD_OFFSETS[offset], day)
    return infer_month(day, context)


def _read_weekday_of_week(match: re.Match[str], context: ValueContext) -> list[date]:
    today, week_offset = context.get_local_now().date(), _PERIOD_OFFSETS[match["offset"]]
    return [get_weekday_in_week(today, week_offset, _parse_weekday(match["weekday"]))]


def _read_weekday(match: re.Match[str], context: ValueContext) -> list[date]:
    qualifier = match.groupdict().get("qualifier")
    return infer_week(_parse_weekday(match["weekday"]), qualifier, context)


def _read_interval(match: re.Match[str], context: ValueContext) -> list[date]:
    count = 1 if match["count"] == "a" else read_whole_number(match["count"])
    if count is None or count > 9999:
        return []
    today, offset = (
        context.get_local_now().date(),
        -count if match.groupdict().get("ago") else count,
    )
    if month_count := _MONTHS_PER_UNIT.get(match["unit"]):
        return add_months(today, offset * month_count)
    return [today + timedelta(days=offset if match["unit"] in ("day", "天") else offset * 7)]


def _read_date_with_weekday(match: re.Match[str], context: ValueContext) -> list[date]:
    """Read `Monday, March 10th`. If the two disagree, the text denotes no date."""
    weekday = _parse_weekday(match["weekday"])
    return [day for day in read_dates(match["date"], context) if day.weekday() == weekday]


def _parse_month(text: str) -> int:
    if text.isascii() and text.isalpha():
        return _MONTH_PREFIXES.index(text[:3]) + 1
    return read_whole_number(text) or 0


def _parse_day(text: str) -> int:
    cardinal = re.sub(r"(?<=[0-9]) ?(?:st|nd|rd|th)", "", text)
    return _ORDINALS.get(text.replace("-", " ")) or read_whole_number(cardinal) or 0


def _parse_weekday(text: str) -> int:
    if text.isdecimal():
        return int(text) - 1
    if text.isascii():
        return ("mon", "tue", "wed", "thu", "fri", "sat", "sun").index(text[:3])
    return min("一二三四五六日天".index(text), 6)


def _read_with_dateparser(text: str, context: ValueContext) -> list[date]:
    """Return dateparser's reading, if it names a day and accounts for every number in `text`."""
    language = context.get_language()
    if not re.search(r"[^\W\d_]", text):
        return []
    languages = [language, "en"] if language in language_order and language != "en" else ["en"]

    def parse_date(today: date, preference: str) -> date | None:
        settings = {
            "RELATIVE_BASE": datetime.combine(today, time(12)),
            "TIMEZONE": "UTC",  # otherwise the process's zone would affect the result
            "PREFER_DATES_FROM": preference,
            "RETURN_TIME_AS_PERIOD": True,
            "PARSERS": ["relative-time", "absolute-time"],
        }
        try:
            result = DateDataParser(languages, settings=settings).get_date_data(text)
        except ValueError, OverflowError:
            return None
        return result.date_obj.date() if result.date_obj and result.period == "day" else None

    # How the result follows the reference date shows which parts of the date `text` omits.
    first, second = parse_date(date(2000, 1, 1), "future"), parse_date(date(2012, 6, 20), "future")
    if first is None or second is None:
        return []
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    if (first.month, first.day) == (second.month, second.day):
        parts = (first.day, first.month, first.year) if first == second else (first.day,)
        if first.day not in numbers or not set(numbers) <= set(parts):
            return []
        return [first] if first == second else infer_year(first.month, first.day, context)
    if len(numbers) > 1:
        return []
    if not numbers and first.weekday() == second.weekday():
        return infer_week(first.weekday(), None, context)
    today = context.get_local_now().date()
    dates = sorted(filter(None, {parse_date(today, "past"), parse_date(today, "future")}))
    # A number has to be the count of days or weeks. dateparser ignores the 5 in `yesterday 5`.
    return [
        day for day in dates if not numbers or abs(day - today).days in (numbers[0], numbers[0] * 7)
    ]
