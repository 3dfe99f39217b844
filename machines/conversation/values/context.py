"""The settings and the reference time by which a value is parsed."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache
from typing import Literal
lazy from zoneinfo import ZoneInfo

lazy from babel import localedata
lazy from babel.core import get_global

from .errors import InvalidValue

# Values in these locales are parsed without Babel where they are plain.
COMMON_LOCALES = ("en", "zh", "en_US", "en_GB", "zh_CN")
_LOCALES_BY_REGION = {None: "en", "US": "en_US", "GB": "en_GB", "CN": "zh_CN"}

type Direction = Literal["past", "future"]


@dataclass(frozen=True, slots=True)
class ValueContext:
    """What a value means besides its text.

    Attributes:
        locale: The form's `locale`, if it has one.
        timezone: The form's IANA time zone, if it has one.
        phone_region: The region of phone numbers that have no country code.
        now: The time of the turn. Without it, no relative value can be parsed.
        direction: Where the field's limits put a date such as `Tuesday`, relative to today.
        use_dateparser: Whether a date that the built-in grammar lacks is passed to dateparser.
    """

    locale: str | None = None
    timezone: str | None = None
    phone_region: str | None = None
    now: datetime | None = None
    direction: Direction | None = None
    use_dateparser: bool = True

    def get_locale(self) -> str:
        """Return `locale`, or else that of `phone_region`, or else English."""
        region = self.phone_region
        return self.locale or _LOCALES_BY_REGION.get(region) or _find_region_locale(region)

    def get_language(self) -> str:
        """Return the language subtag of the locale."""
        return self.get_locale().partition("_")[0]

    def get_local_now(self) -> datetime:
        """Return `now` in `timezone`. Raises `InvalidValue` if either is missing."""
        if self.now is None or self.timezone is None:
            raise InvalidValue("relative")
        return self.now.astimezone(ZoneInfo(self.timezone))

    def get_approximate_date(self) -> date:
        """Return the local date, or without `timezone` the UTC date: enough to infer a year."""
        if self.now is not None and self.timezone is None:
            return self.now.astimezone(UTC).date()
        return self.get_local_now().date()


@cache
def _find_region_locale(region: str) -> str:
    # CLDR omits the regions whose likely language is English.
    language = get_global("likely_subtags").get(f"und_{region}", "en").partition("_")[0]
    candidates = (f"{language}_{region}", language)
    return next((name for name in candidates if localedata.exists(name)), "en")
