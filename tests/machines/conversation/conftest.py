import pytest
from support.conversation import Driver

from phaseline.machines.conversation import Assistant, Form, conversation_chart

KEY, MINOR = {"change": "key"}, {"change": "minor"}
PHONE = MINOR | {"type": "phone", "shared": True, "channels": ["PHONE_CALL", "SMS"]}
FORMS = {
    "quote": {
        "description": "Request a quote",
        "fields": {"product": KEY, "phone": PHONE},
        "required": ["product", "phone"],
    },
    "repair": {
        "description": "Book a repair",
        "confirm": True,
        "fields": {
            "fault": KEY,
            "day": KEY | {"type": "date", "min": "today"},
            "units": KEY | {"type": "integer", "min": 1, "max": 20, "default": 1},
            "phone": PHONE,
        },
        "required": ["fault", "phone"],
        "replies": {"summary": "Booked as $result.ticket. $fields."},
    },
    "order_status": {
        "kind": "lookup",
        "fields": {"order": KEY},
        "required": ["order"],
        "replies": {"result": "Order $order is $result.status."},
    },
    "refund": {
        "confirm": True,
        "approval": "human",
        "fields": {"amount": KEY | {"type": "number"}},
        "required": ["amount"],
    },
}


@pytest.fixture
def driver(open_store, clock):
    return Driver(open_store, clock)


@pytest.fixture
def create_driver(open_store, clock):
    """Returns a driver for a form of these fields, all of them required by default."""

    def create_driver(fields, required=None, **settings):
        required = list(fields) if required is None else required
        source = {"name": "own", "phone_region": "CN", "fields": fields, "required": required}
        return Driver(open_store, clock, conversation_chart(Form.parse(source | settings)))

    return create_driver


@pytest.fixture
def create_assistant_driver(open_store, clock):
    """Returns a driver for an assistant of `FORMS`. `edit` returns other forms, given those."""

    def create_assistant_driver(edit=dict, **settings):
        source = {"name": "shop", "phone_region": "CN", "timezone": "UTC", "forms": edit(FORMS)}
        return Driver(open_store, clock, conversation_chart(Assistant.parse(source | settings)))

    return create_assistant_driver


@pytest.fixture
def shop(create_assistant_driver):
    return create_assistant_driver()
