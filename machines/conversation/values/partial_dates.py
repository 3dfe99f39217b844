"""Calendar arithmetic for dates that omit a part, such as `March 10th`, `the 5th` or `Tuesday`."""

from collections.abc import Iterable
from datetime import date, timedelta

from .context import ValueContext

# A date without a year that lies this close to today is not taken for one a year away.
_NEARBY = timedelta(days=31)


def build_date(year: int, month: int, day: int) -> list[date]:
    """Return that date in a list, or an empty list if the calendar has no such day."""
    try:
        return [date(year, month, day)]
    except ValueError:
        return []


def build_date_in_month(today: date, month_offset: int, day: int) -> list[date]:
    """Return `day` of the month that is `month_offset` months from `today`, as `build_date`."""
    year, month_index = divmod(today.year * 12 + today.month - 1 + month_offset, 12)
    return build_date(year, month_index + 1, day)


def add_months(today: date, month_count: int) -> list[date]:
    """Return the same day `month_count` months away, or the last day of a shorter month."""
    days = range(today.day, min(today.day, 28) - 1, -1)
    return next(filter(None, (build_date_in_month(today, month_count, day) for day in days)), [])


def get_weekday_in_week(today: date, week_offset: int, weekday: int) -> date:
    """Return `weekday` (Monday is 0) of the week that is `week_offset` weeks from `today`."""
    return today + timedelta(weeks=week_offset, days=weekday - today.weekday())


def infer_year(month: int, day: int, context: ValueContext) -> list[date]:
    """Return the dates that `month` and `day` can denote: two if the year is ambiguous."""
    today = context.get_approximate_date()
    years = range(today.year - 4, today.year + 5)  # the range includes two February 29ths
    occurrences = [found for year in years for found in build_date(year, month, day)]
    if not occurrences or today in occurrences:
        return [today] if occurrences else []
    previous, following = _find_neighbors(occurrences, today)
    is_recent = today - previous <= _NEARBY
    if context.direction == "future":
        return [previous if is_recent else following]
    if context.direction == "past":
        return [following if following - today <= _NEARBY else previous]
    is_previous_nearer = today - previous < following - today
    if is_recent or (is_previous_nearer and previous.year == today.year):
        return [previous, following]
    return [following]


def infer_month(day: int, context: ValueContext) -> list[date]:
    """Return the next date with that `day` of the month, or the last for a field of past dates."""
    today = context.get_local_now().date()
    occurrences = [
        found for offset in range(-2, 3) for found in build_date_in_month(today, offset, day)
    ]
    if not occurrences or today in occurrences:
        return [today] if occurrences else []
    previous, following = _find_neighbors(occurrences, today)
    return [previous if context.direction == "past" else following]


def infer_week(weekday: int, qualifier: str | None, context: ValueContext) -> list[date]:
    """Return the dates that `weekday` can denote after `qualifier`: this, next, last or None."""
    today = context.get_local_now().date()
    last_week, this_week, next_week = (get_weekday_in_week(today, n, weekday) for n in (-1, 0, 1))
    previous, following = _find_neighbors([last_week, this_week, next_week], today)
    if qualifier == "last":
        return [previous]
    if qualifier == "next":
        # Speakers disagree on whether it is the coming one or that of next week, unless the
        # coming one is tomorrow, which has its own word.
        is_tomorrow = following - today == timedelta(days=1)
        return [following + timedelta(weeks=1)] if is_tomorrow else sorted({following, next_week})
    nearest = previous if context.direction == "past" else following
    if this_week == today:
        return [today] if qualifier == "this" else sorted([today, nearest])
    return [nearest]


def _find_neighbors(occurrences: Iterable[date], today: date) -> tuple[date, date]:
    """Return the latest of `occurrences` before `today` and the earliest after it."""
    ordered = sorted(occurrences)
    previous = max((day for day in ordered if day < today), default=ordered[0])
    following = min((day for day in ordered if day > today), default=ordered[-1])
    return previous, following
