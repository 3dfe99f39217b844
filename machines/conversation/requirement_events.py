"""The payloads of the requirement chart's events."""

from datetime import datetime

from pydantic import Field as ModelField

from ..engine import (
    Data,
)
from .field_specs import Value
from .fields import (
    Field,
)


class FormChoice(Data):
    """The form that the user chose, for a requirement that had none."""

    form: str | None = None


class Changes(Data):
    """New statuses and values of fields."""

    fields: dict[str, Field]
    meant: bool = True  # false where a shared value comes from a turn about another requirement
    stated: tuple[str, ...] = ()  # what the turn mentions, changed or not, where its time matters
    sent_at: datetime | None = None
    errors: dict[str, str] = ModelField(default_factory=dict)  # the service's, by field


class AskedField(Data):
    """The field that a question was about."""

    field: str


class Shelving(Data):
    """With `shelved`, only a turn about this requirement ends its pause."""

    shelved: bool = False


class OldFields(Data):
    """The fields whose values were never submitted in the session that has expired."""

    names: tuple[str, ...] = ()


class Review(Data):
    """An agent's decision on a request. With `fields`, it applies only to exactly those values."""

    requirement: int | None = None
    agent: str | None = None
    reason: str = ""
    fields: dict[str, Value] | None = None
