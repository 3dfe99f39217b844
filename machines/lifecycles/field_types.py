"""The validated field types that the lifecycle payloads share."""

import re
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, StringConstraints

from ..engine import MAX_ID_LENGTH, Data

_REF_PREFIXES = ("session/", "task/", "judgment/", "fin_object/", "provider/")


def _validate_bare_id(value: str) -> str:
    if not value.isprintable():
        raise ValueError("an id must be printable text")
    if value.startswith(_REF_PREFIXES):
        raise ValueError(f"give the bare id, without {value.partition('/')[0]}/")
    return value


def _reject_null(value: Any) -> Any:
    if value is None:
        raise ValueError("it cannot be null")
    return value


def _reject_blank_text(value: Any) -> Any:
    if isinstance(value, str) and not value.strip():
        raise ValueError("it cannot be empty text")
    return value


def _reject_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a number is needed, not true or false")
    return value


def _wrap_in_list(value: Any) -> Any:
    if value is None:
        return []
    return [value] if isinstance(value, str | dict) else value


def _remove_duplicates(values: list[str]) -> list[str]:
    return list(dict.fromkeys(values))


def _validate_year(timestamp: datetime) -> datetime:
    if not 2000 <= timestamp.year < 9999:
        raise ValueError("give a time from the year 2000 on, or a duration above zero")
    return timestamp


def _get_primary_subtag(language_tag: Any) -> Any:
    """Reduce a language tag such as `zh-CN` or `en_US` to its language."""
    if isinstance(language_tag, str):
        return re.split("[-_]", language_tag.strip().lower())[0]
    return language_tag


ONE_OR_MORE = BeforeValidator(_wrap_in_list)  # a single item stands for a list of one
_NOT_BOOLEAN = BeforeValidator(_reject_boolean)

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
StrippedText = Annotated[str, StringConstraints(strip_whitespace=True)]
Id = Annotated[Text, StringConstraints(max_length=MAX_ID_LENGTH), AfterValidator(_validate_bare_id)]
Ids = Annotated[list[Id], ONE_OR_MORE, AfterValidator(_remove_duplicates)]
NonNull = Annotated[Any, AfterValidator(_reject_null)]
NonBlank = Annotated[NonNull, AfterValidator(_reject_blank_text)]
Number = Annotated[float, Field(allow_inf_nan=False), _NOT_BOOLEAN]
Count = Annotated[int, Field(ge=0, lt=2**53), _NOT_BOOLEAN]
PositiveCount = Annotated[int, Field(gt=0, lt=2**53), _NOT_BOOLEAN]
Duration = Annotated[timedelta, Field(gt=timedelta(), le=timedelta(days=3650)), _NOT_BOOLEAN]
Timestamp = Annotated[AwareDatetime, AfterValidator(_validate_year)]
Deadline = Annotated[Duration | Timestamp, Field(union_mode="left_to_right")]
Language = Annotated[Literal["en", "zh"], BeforeValidator(_get_primary_subtag)]


class NoData(Data):
    """The creation data of a record that starts empty."""


class ProviderCall(Data):
    """A payload that may name the provider call behind its event, for searches of the trail."""

    provider_call: Id | None = None
