"""Reads times of day, and dates with a time, in digits, English and Chinese."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from functools import cache
lazy from zoneinfo import ZoneInfo

from .context import ValueContext
from .dates import read_dates
from .numbers import CHINESE_DIGITS, read_whole_number

# Each period of the day, with the hours that it can contain on the 24-hour clock.
_PERIODS = {
    r"a\.? ?m\.?": range(12),
    r"p\.? ?m\.?": range(12, 24),
    "morning|早上|早晨|清晨|上午|早": range(1, 12),
    "凌晨|半夜": range(7),
    "noon|midday|中午": range(11, 15),
    "afternoon|下午": range(12, 20),
    "evening|傍晚": range(16, 24),
    # After midnight, the date would be ambiguous as well.
    "night|晚上|夜里|晚": range(17, 24),
}
_PERIOD = "|".join(_PERIODS)
_WITH_PERIOD = (
    rf"(?:in the |at |this )?(?P<period>{_PERIOD}),? ?(?:at |的)?(?P<clock>.+)",
    rf"(?P<clock>.+?) ?(?:in the |at |this )?(?P<period>{_PERIOD})",
)
_HOUR = r"(?P<hour>[0-9]{1,2}|[a-z]{3,6})"
_MINUTE_WORDS = r"[a-z]{3,9}(?:[ -][a-z]{3,5})?"
_NUMERAL = rf"[0-9{CHINESE_DIGITS}十]{{1,3}}"
_CLOCKS = (
    r"(?P<hour>[0-9]{1,2})[:.h](?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}))?(?: ?(?:h|uhr|uur))?",
    rf"{_HOUR}(?: ?(?:o[\"'’ ]? ?clock|h|uhr|uur))?",
    rf"(?:a )?(?P<minute>[0-9]{{1,2}}|{_MINUTE_WORDS}) (?:minutes? )?"
    rf"(?:past|after|(?P<before>to|till|before)) {_HOUR}",
    rf"(?P<hour>[a-z]{{3,6}})[ -](?P<minute>(?:oh )?{_MINUTE_WORDS})",
    rf"(?P<hour>{_NUMERAL})[点时時](?:钟|整|(?P<minute>半|[一三]刻|{_NUMERAL})分?)?",
    rf"(?P<before>差)(?P<minute>一刻|{_NUMERAL})分?(?P<hour>{_NUMERAL})点",
)
_NAMED_MINUTES = {"half": 30, "半": 30, "quarter": 15, "一刻": 15, "三刻": 45}
_NAMED_TIMES = {"noon": 12, "midday": 12, "正午": 12, "midnight": 0, "午夜": 0}
_CONTRACTIONS = {
    r"\btonight\b": "today night",
    r"\bthis (?=morning|afternoon|evening)": "today ",
    "([今明昨])(?=[早晚])": r"\1天",
}
_ISO_TIME = re.compile(r"(?!24)[0-9]{2}:[0-9]{2}(?::[0-9]{2})?")
_ISO_DATETIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[t ][0-9]{2}:[0-9]{2}[-+:.0-9z]*")
_INTERVAL = re.compile(
    r"in (?P<count>[0-9]{1,4}|[a-z]+) (?P<unit>hour|minute)s?"
    rf"|(?P<chinese_count>{_NUMERAL})个?(?P<chinese_unit>小时|分钟)[以之]?后"
)


def read_times(text: str, context: ValueContext) -> list[time]:
    """Return each time of day that the normalized, lowercase `text` can denote.

    An hour from 1 to 12 has two readings, unless it has a period such as `pm`, is written as in
    ISO 8601, or the locale's language uses the 24-hour clock.
    """
    text = re.sub(r"^at |(?<=[\u4e00-\u9fff]) | (?=[\u4e00-\u9fff])", "", text)
    if _ISO_TIME.fullmatch(text):
        with suppress(ValueError):
            return [time.fromisoformat(text)]
    text = re.sub(r"\btonight\b", "night", text)
    if (name := text.removeprefix("12 ")) in _NAMED_TIMES:
        return [time(_NAMED_TIMES[name])]
    for pattern in _WITH_PERIOD:
        if (match := re.fullmatch(pattern, text)) and (times := _read_in_period(match, context)):
            return times
    return _read_clock(text, use_12_hours=context.get_language() in ("en", "zh"))


def read_datetimes(text: str, context: ValueContext) -> list[datetime]:
    """Return each instant that the normalized, lowercase `text` can denote.

    The results are in the form's time zone, if it has one.

    Raises:
        InvalidValue: `text` is relative, and `context` has no time or no time zone.
    """
    if _ISO_DATETIME.fullmatch(text):
        try:
            return _localize_datetime(datetime.fromisoformat(text.upper()), context)
        except ValueError, OverflowError:
            return []
    if (interval := _read_interval(text)) is not None:
        utc_now = context.get_local_now().astimezone(UTC)
        return _localize_datetime(utc_now + interval, context)
    if re.search("midnight|午夜", text):
        return []  # it can be the start or the end of the day
    for contraction, expansion in _CONTRACTIONS.items():
        text = re.sub(contraction, expansion, text)
    # dateparser gets a second pass, so that it is not loaded for a text that the grammar covers.
    for use_dateparser in sorted({False, context.use_dateparser}):
        date_context = replace(context, use_dateparser=use_dateparser)
        for date_text, time_text in _list_splits(text):
            times = read_times(time_text, context)
            dates = read_dates(date_text, date_context) if times else []
            wall_times = [datetime.combine(day, clock) for day in dates for clock in times]
            if wall_times:
                return [local for wall in wall_times for local in _localize_datetime(wall, context)]
    return []


def _list_splits(text: str) -> list[tuple[str, str]]:
    """Return each way to divide `text` into a date and a time, the longest date first."""
    splits = []
    for gap in re.finditer(r",? (?:um |à |om )?|(?<=[\u4e00-\u9fff])的?", text):
        left, right = text[: gap.start()], text[gap.end() :]
        splits += [(left, right), (right, left)]
    # A bare number after a month is its day or year, so an hour needs a marker such as `at`.
    marked_splits = [split for split in splits if all(split) and not split[1].isdecimal()]
    if match := re.fullmatch(r"(.+) (today|tomorrow) (morning|afternoon|evening|night)", text):
        marked_splits.append((match[2], f"{match[1]} {match[3]}"))
    return sorted(marked_splits, key=lambda split: -len(split[0]))


def _read_interval(text: str) -> timedelta | None:
    if text in ("now", "right now", "现在"):
        return timedelta()
    if not (match := _INTERVAL.fullmatch(text)):
        return None
    count_text = match["count"] or match["chinese_count"]
    count = 1 if count_text in ("a", "an") else read_whole_number(count_text)
    if count is None or count > 9999:
        return None
    is_hours = (match["unit"] or match["chinese_unit"]) in ("hour", "小时")
    return timedelta(hours=count) if is_hours else timedelta(minutes=count)


def _localize_datetime(value: datetime, context: ValueContext) -> list[datetime]:
    """Return `value` in the form's zone: twice or not at all where the clocks change."""
    value = value.replace(microsecond=0)
    if context.timezone is None:
        return [value]
    zone = ZoneInfo(context.timezone)
    if value.tzinfo is not None:
        return [value.astimezone(zone)]
    instants = sorted({value.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)})
    local_times = [instant.astimezone(zone) for instant in instants]
    return [local for local in local_times if local.replace(tzinfo=None) == value]


def _read_in_period(match: re.Match[str], context: ValueContext) -> list[time]:
    hours = next(hours for names, hours in _PERIODS.items() if re.fullmatch(names, match["period"]))
    # The recursion reads a second period, as in `6 pm in the evening`.
    clock_text = match["clock"]
    times = _read_clock(clock_text, use_12_hours=True) or read_times(clock_text, context)
    return [candidate for candidate in times if candidate.hour in hours]


@cache
def _compile_clocks() -> list[re.Pattern[str]]:
    return [re.compile(pattern) for pattern in _CLOCKS]


def _read_clock(text: str, *, use_12_hours: bool) -> list[time]:
    match = next(filter(None, (clock.fullmatch(text) for clock in _compile_clocks())), None)
    if match is None:
        return []
    parts = match.groupdict()
    hour, minute = read_whole_number(match["hour"]), _parse_minute(parts.get("minute"))
    second = int(parts.get("second") or 0)
    if hour is None or minute is None or hour > 23 or minute > 59 or second > 59:
        return []
    if (
        text.endswith(f"{match['hour']} {parts.get('minute')}")
        and minute < 10
        and " oh " not in text
    ):
        return []  # `one four` is two numbers
    if " to " in text and minute < hour and "minute" not in text:
        return []  # `6 to 7` is as likely a range
    is_ambiguous = use_12_hours and 1 <= hour <= 12
    hours = (hour % 12, hour % 12 + 12) if is_ambiguous else (hour,)
    offset = -minute if parts.get("before") else minute
    return sorted(time(*divmod((h * 60 + offset) % (24 * 60), 60), second) for h in hours)


def _parse_minute(text: str | None) -> int | None:
    if text is None:
        return 0
    return _NAMED_MINUTES.get(text) or read_whole_number(text.removeprefix("oh "))
