"""The keys that an assistant and a plain form have in common."""

from datetime import timedelta
from functools import cache
from typing import Annotated, Any
lazy import zoneinfo

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints
lazy import babel
lazy import phonenumbers

from ..durations import parse_duration
from ..engine import Data, format_suggestion
from .field_specs import Names, NonEmptyText, ReplyText
from .languages import parse_language_tag
from .values.context import COMMON_LOCALES

# A form inside an assistant inherits these keys, and cannot have its own.
TOP_LEVEL_KEYS = ("version", "locale", "timezone", "phone_region", "timeouts")


def _validate_locale(name: str) -> str:
    identifier = (parse_language_tag(name) or "").replace("-", "_")
    if identifier in COMMON_LOCALES:
        return identifier
    try:
        babel.Locale.parse(identifier)
    except ValueError, babel.UnknownLocaleError:
        hint = "Write a language and a country, such as en_GB, de_DE or zh_CN"
        raise ValueError(f"there is no locale {name}. {hint}") from None
    return identifier


def _validate_timezone(name: str) -> str:
    try:
        return zoneinfo.ZoneInfo(name).key
    except ValueError, OSError, zoneinfo.ZoneInfoNotFoundError:
        zones = _list_timezones()
    cities = {zone.rpartition("/")[2].casefold(): zone for zone in zones}
    zone = cities.get(name.rpartition("/")[2].replace(" ", "_").casefold())
    suggestion = f"Did you mean {zone}?" if zone else format_suggestion(name, zones)
    if not suggestion.startswith("Did you mean"):
        suggestion = "Write an IANA name, such as Europe/London or Asia/Shanghai"
    raise ValueError(f"there is no time zone {name}. {suggestion}")


@cache
def _list_timezones() -> list[str]:
    # The zones under Etc/ are omitted because their signs are inverted: Etc/GMT+8 is UTC-8.
    return sorted(zone for zone in zoneinfo.available_timezones() if not zone.startswith("Etc/"))


def _validate_phone_region(region: str) -> str:
    # The common regions are known to be valid, and importing phonenumbers is slow.
    if region not in ("CN", "GB", "US") and region not in phonenumbers.SUPPORTED_REGIONS:
        raise ValueError(f"{region} is not a country code. Write one such as CN, GB or US")
    return region


def _parse_timeout(value: Any) -> timedelta:
    if not (duration := parse_duration(value)):
        raise ValueError("a timeout must be longer than 0s")
    return duration


def _wrap_intent_phrases(phrases: Any) -> Any:
    return {"intent": phrases} if isinstance(phrases, str | list | tuple) else phrases


_Timeout = Annotated[timedelta, BeforeValidator(_parse_timeout)]
_Region = Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True)]


class Budgets(Data):
    """How many questions for one field may go unanswered before the requirement pauses."""

    asks: int = Field(default=2, ge=1)
    asks_after_resume: int = Field(default=1, ge=1)


class Timeouts(Data):
    """How long the conversation waits for an answer, a turn, an agent, and an UNKNOWN outcome."""

    reminder: _Timeout | None = None
    session: _Timeout = timedelta(hours=24)
    handoff: _Timeout = timedelta(minutes=10)
    unknown: _Timeout = timedelta(minutes=5)


class Settings(Data):
    """The base of `Form` and `Assistant`. `docs/assistants.md` describes each key."""

    name: NonEmptyText
    description: NonEmptyText | None = None
    version: int = Field(default=1, ge=1, lt=2**31)
    renamed: dict[str, str | None] = {}  # a name in a lower version: its current name, or None
    locale: Annotated[NonEmptyText, AfterValidator(_validate_locale)] | None = None
    timezone: Annotated[NonEmptyText, AfterValidator(_validate_timezone)] | None = None
    phone_region: Annotated[_Region, AfterValidator(_validate_phone_region)] | None = None
    timeouts: Timeouts = Timeouts()
    budgets: Budgets = Budgets()
    replies: dict[str, ReplyText] = {}
    phrases: Annotated[dict[str, Names], BeforeValidator(_wrap_intent_phrases)] = {}
