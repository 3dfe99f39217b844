"""Conversations that release 0.1.0 stored with a plain form continue as a form of an assistant."""

from datetime import timedelta

import pytest
from support import released
from support.conversation import Driver

from phaseline.machines.conversation import DEFAULT_FORM, Assistant, conversation_chart
from phaseline.persistence import ManualClock, Store

ORDER_STATUS = {"kind": "lookup", "fields": {"order": {"change": "key"}}, "required": ["order"]}


def get_form_source(form):
    return {key: value for key, value in form.items() if key not in ("name", "phone_region")}


@pytest.fixture
def open_driver(tmp_path):
    url, stores = released.copy_sqlite_fixture(tmp_path), []

    def open_driver(conversation_id, assistant, namespace=""):
        def open_store(**options):
            charts = [conversation_chart(Assistant.parse(assistant))]
            stores.append(Store(url, charts=charts, clock=clock, namespace=namespace, **options))
            return stores[-1]

        clock = ManualClock(released.WRITTEN_AT + timedelta(seconds=1))
        driver = Driver(open_store, clock)
        driver.chat = driver.store.get("conversation", conversation_id)
        return driver

    yield open_driver
    for store in stores:
        assert (
            store.verify(*(f"conversation/{id}" for id in ("question", "summarized"))).differences
            == []
        )
        store.close()


@pytest.fixture(params=["distinct fields", "the same fields as another form"])
def repair_assistant(request):
    repair = get_form_source(released.REPAIR_FORM)
    first_form = ORDER_STATUS if request.param == "distinct fields" else repair | {"confirm": True}
    return {"name": "shop", "phone_region": "GB", "forms": {"other": first_form, "repair": repair}}


def test_an_open_question_is_answered_and_submitted(open_driver, repair_assistant):
    driver = open_driver("question", repair_assistant, released.REPAIR_NAMESPACE)
    driver.send_turn(**released.REPAIR_TURNS[1])

    assert (driver.operations, driver.last_call["form"]) == (["create"], "repair")
    assert driver.last_call["fields"]["device"] == "laptop"

    driver.send_turn(form="other")
    assert (driver.situation.focus.number, driver.situation.form.name) == (2, "other")


def test_a_summarized_request_is_corrected(open_driver, repair_assistant):
    driver = open_driver("summarized", repair_assistant, released.REPAIR_NAMESPACE)
    driver.send_turn(form="repair", fields={"contact": "IT office"})

    assert (driver.operations, driver.last_call["form"]) == (["amend"], "repair")
    assert driver.new_kinds == ["correction"]


def test_a_cancel_behind_a_stored_unknown_request_reaches_an_agent(open_driver):
    forms = {
        "order_status": ORDER_STATUS,
        "service_request": get_form_source(DEFAULT_FORM.to_mapping()),
    }
    driver = open_driver("unknown", {"name": "shop", "phone_region": "CN", "forms": forms})
    assert driver.chat.send("user_spoke", {"cancel": True}, deliver=True)
    assert driver.reasons == ["cancel_blocked"]


@pytest.mark.parametrize(("idle_days", "expected_count"), [(0, 1), (30, 2)])
def test_the_session_timeout_counts_from_before_the_upgrade(tmp_path, idle_days, expected_count):
    clock = ManualClock(released.WRITTEN_AT + timedelta(days=idle_days, seconds=1))
    with Store(released.copy_sqlite_fixture(tmp_path), clock=clock) as store:
        turn = {"intent": True, "fields": {"category": "valve"}}
        assert store.get("conversation/summarized").send("user_spoke", turn)
        assert len(store.find("requirement", conversation="summarized")) == expected_count
