"""Databases that release 0.1.0 wrote with work in flight, and the application that wrote them.

`fixtures/write_in_flight.py` lists every stored object. Nothing here may change in a way that
the application's author would not have to make on upgrading.
"""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

from phaseline.machines import (
    Chart,
    Data,
    EffectType,
    Emit,
    EventType,
    Rule,
    State,
    Timer,
    Update,
)
from phaseline.machines.conversation import Form, conversation_chart

FIXTURE_DIRECTORY = Path(__file__).parent.parent / "persistence" / "fixtures"
SQLITE_FIXTURE = FIXTURE_DIRECTORY / "0001-in-flight.sqlite"
POSTGRES_FIXTURE = FIXTURE_DIRECTORY / "0001-in-flight.sql"
WRITTEN_AT = datetime(2027, 1, 1, tzinfo=UTC)
REPAIR_NAMESPACE = "repairs"
ERASED_TEXT = "Erasable Holdings"

TURNS = [
    {"intent": True, "fields": {"category": "pump", "need": "two, for a cooling loop"}},
    {"fields": {"organization": "Example Works", "contact": "front desk"}},
    {"text": "Ring 138 0013 8000", "fields": {"phone": "138 0013 8000"}},
]
REPAIR_TURNS = [
    {"text": "My laptop needs fixing", "intent": True, "fields": {"device": "laptop"}},
    {"fields": {"fault": "no display", "contact": "front desk", "phone": "020 7946 0018"}},
]
REPAIR_FORM = {
    "name": "repair",
    "phone_region": "GB",
    "fields": {
        "device": {"change": "key", "type": "choice", "choices": ["laptop", "phone"]},
        "fault": {"change": "key", "depends_on": ["device"], "question": "What is wrong with it?"},
        "quantity": {"change": "key", "type": "number"},
        "needed_by": {"change": "minor", "type": "date"},
        "contact": {"change": "minor", "shared": True},
        "email": {"change": "minor", "shared": True, "type": "email", "channels": ["EMAIL"]},
        "phone": {"change": "minor", "shared": True, "type": "phone", "channels": ["PHONE_CALL"]},
    },
    "required": ["device", "fault", "contact", ["email", "phone"]],
}


class Parcel(Data):
    """A parcel and its recipient."""

    customer: str
    grams: int = 0
    labels: list[str] = []
    promised_at: datetime | None = None


class Packed(Data):
    grams: int


def is_light(parcel, event):
    """A parcel weighs at most 5 kg."""
    return event.data.grams <= 5000


def book_courier(parcel, event):
    yield Update(grams=event.data.grams)
    yield Emit("booking", {"grams": event.data.grams})


PARCEL = Chart(
    "parcel",
    [
        State("OPEN", timers=[Timer("expired", timedelta(days=2))]),
        State("ACTIVE", children=["PACKED", "BOOKED"]),
        State("DELIVERED", final=True),
        State("EXPIRED", final=True),
    ],
    [
        Rule("OPEN", "packed", "PACKED", guard=is_light, actions=book_courier),
        Rule("OPEN", "expired", "EXPIRED"),
        Rule("PACKED", "booked", "BOOKED"),
        Rule("BOOKED", "delivered", "DELIVERED"),
    ],
    data=Parcel,
    events=[EventType("packed", Packed)],
    effects=[EffectType("booking", on_success="booked", retries=3)],
    indexes={"customer": lambda parcel, state: parcel.customer},
    related=["customer"],
)


def build_repair_chart():
    """Return the conversation chart of the namespace `REPAIR_NAMESPACE`."""
    return conversation_chart(Form.parse(REPAIR_FORM))


def copy_sqlite_fixture(directory):
    """Return the URL of a new copy of the SQLite fixture in `directory`."""
    return f"sqlite:///{shutil.copy(SQLITE_FIXTURE, directory)}"


def restore_postgres_fixture(server):
    """Return the URL of a new database on `server` that holds the PostgreSQL fixture."""
    url = server.create_database()
    server.execute(POSTGRES_FIXTURE.read_text(encoding="utf-8"), url)
    return url
