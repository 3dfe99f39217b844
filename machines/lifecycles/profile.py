"""The `profile` chart: what a user has confirmed about themselves. Its id is the user's."""

from typing import Any

from pydantic import BaseModel

from ..engine import Chart, Context, Data, EventType, Outcomes, Rule, State, Update
from .chart_helpers import add_data_fields, build_labels, get_worlds
from .field_types import NoData, NonNull, Text
from .references import erase_candidates
from .senders import INTERNAL, USER


class Profile(Data):
    """The data of a `profile`."""

    fields: dict[str, Any] = {}
    revision: int = 0
    set_in: dict[str, int] = {}  # the revision in which each field got its value
    cleared_in: int = 0

    def has_changed_since(self, revision: int, field: str) -> bool:
        """Return whether `field` was set or cleared after `revision`."""
        return self.set_in.get(field, self.cleared_in) > revision


class ProfileField(Data):
    field: Text
    value: NonNull


def set_field(profile: Profile, event: Context[ProfileField]) -> Update | None:
    field, value = event.data.field, event.data.value
    if repr(profile.fields.get(field)) == repr(value):  # == would equate 1 and True
        return None
    revision = profile.revision + 1
    return Update(
        fields={**profile.fields, field: value},
        revision=revision,
        set_in={**profile.set_in, field: revision},
    )


def clear_fields(profile: Profile, event: Context[Any]) -> Update:
    revision = profile.revision + 1
    return Update(fields={}, revision=revision, set_in={}, cleared_in=revision)


def erase_profile_candidates(profile: Profile, event: Context[Any]) -> Outcomes:
    return erase_candidates(event, user=event.id, kind="profile_signal")


def profile_chart(*, data: type[BaseModel] | None = None, version: int = 1) -> Chart[Profile]:
    """Build the `profile` chart.

    Args:
        data: A model with extra data fields, each with a default.
        version: The application's version of this chart.

    Raises:
        BadInput: `data` is invalid.
    """
    chart = Chart(
        "profile",
        [State("KEPT", labels=build_labels("Kept", "保留中"))],
        [
            Rule("KEPT", "field_set", actions=set_field),
            Rule("KEPT", "cleared", actions=clear_fields),
        ],
        description="What a user has confirmed about themselves. A record, with no lifecycle.",
        labels=build_labels("Profile", "动态画像"),
        data=Profile,
        creation=NoData,
        events=[
            EventType("field_set", ProfileField, senders=INTERNAL),
            EventType("cleared", senders=USER),
        ],
        on_erase=[erase_profile_candidates],
        version=version,
        worlds=get_worlds,
    )
    return add_data_fields(chart, data, requires_defaults=True)


PROFILE = profile_chart()
