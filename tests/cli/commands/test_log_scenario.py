from pathlib import Path
from random import Random

import pytest
from support.delivery import place_order
from support.shop import SHOP, build_order_chart, run_random_history

from phaseline.cli.loading import load_chart
from phaseline.cli.scenario_files import load_scenarios
from phaseline.machines import Receipt
from phaseline.machines.conversation import Form, conversation_chart
from phaseline.persistence import Handler, Store
from phaseline.persistence.simulation.simulation import Simulation

pytestmark = pytest.mark.usefixtures("db")

FIELDS = {"category": "pump", "need": "repair", "organization": "007", "contact": "no"}
SCENARIOS = load_scenarios(Path(__file__).parents[2] / "scenarios/lifecycles.yaml")


def succeed(effect):
    return Receipt.success()


def test_a_conversation_is_exported_as_turns_with_what_each_led_to(db, export_and_run):
    with Store(db, handlers={"reply": succeed, "service_request": succeed}) as store:
        chat = store.create("conversation", "wx-42")
        store.create("conversation", "other")
        turn = {"text": "水泵: 坏了", "intent": True, "fields": FIELDS}
        chat.send("user_spoke", turn, deliver=True)
        chat.send("user_spoke", {"fields": {"phone": "13800138000"}}, deliver=True)

    text = export_and_run("conversation/wx-42")

    assert 'say: "水泵: 坏了"' in text and "summaries: 1" in text and "requests: [create]" in text
    assert "receipt" not in text and "other" not in text


def test_a_reply_that_was_under_way_when_a_person_took_over_is_exported_so(db, export_and_run):
    def reply(effect):
        assert store.get("conversation/c").send("handoff_completed")
        return Receipt.success()

    with Store(db, handlers={"reply": reply}) as store:
        store.create("conversation", "c").send("user_spoke", {"intent": True}, deliver=True)

    text = export_and_run("conversation/c")

    assert text.index("deliver:") < text.index("handoff_completed") < text.index("receipt: success")


def test_the_objects_that_guards_read_are_exported_too(db, export_and_run):
    with Store(db, charts=SHOP) as store:
        store.create("customer", "c").send("barred")
        store.create("order", "barred").send("placed")
        place_order(store, "unrelated")

    text = export_and_run("order/barred")

    assert "send: barred" in text and "guard_failed" in text and "unrelated" not in text


@pytest.mark.parametrize("seed", range(4))
def test_any_history_of_timers_halts_errors_and_receipts_passes(
    db, clock, advance_clock, export_and_run, seed
):
    random = Random(seed)

    def answer(effect):
        advance_clock(microseconds=random.randrange(10**6))
        return random.choice([Receipt.success(), Receipt.failure("no"), None])

    handlers = dict.fromkeys(["charge", "mail"], Handler(answer, idempotent=seed == 2))
    with Store(db, charts=SHOP, handlers=handlers, clock=clock) as store:
        run_random_history(store, advance_clock, seed)
        ref = max(store.find("order"), key=lambda order: len(order.history())).ref

    assert "rejected:" in export_and_run(ref)


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.title[:30])
def test_the_history_of_a_lifecycle_object_passes(db, export_and_run, scenario):
    with Simulation(scenario.chart, scenario.header.data, db=db, namespace="") as simulation:
        for step in scenario.steps:
            simulation.apply_step(step)
        ref = [entry.ref for entry in simulation.store.log() if entry.accepted][-1]

    assert "expect:" in export_and_run(ref)


def test_a_file_names_its_form_from_its_own_directory_and_is_never_overwritten(cli, db):
    Path("form.yaml").write_text("name: f\nfields: {town: {change: key}}\nrequired: [town]\n")
    Path("cases").mkdir()
    with Store(db, charts=[conversation_chart(Form.load("form.yaml"))]) as store:
        store.create("conversation", "c").send("user_spoke", {"intent": True})
    command = "log", "conversation/c", "--scenario", "--form", "form.yaml", "-o", "cases/c.yaml"

    cli.check(*command)

    assert '"../form.yaml"' in Path("cases/c.yaml").read_text()
    assert "1 passed" in cli.check("simulate", "cases/c.yaml").stdout
    assert "exists" in cli.check(*command, exit_code=2).stderr


def test_a_history_that_todays_chart_would_not_give_is_refused_with_the_entry(cli, db):
    with Store(db, charts=[build_order_chart(guards=[]), SHOP[1]]) as store:
        assert store.create("order", "a").send("placed")

    assert "order/a#2 (placed)" in cli.check("log", "order/a", "--scenario", exit_code=2).stderr


def test_the_objects_that_a_guard_found_by_a_search_are_exported_too(db, export_and_run):
    Path("seats.py").write_text(
        "from phaseline.machines import Chart, Rule\n"
        "def is_alone(seat, event): return not event.find('seat', 'TAKEN')\n"
        "SEAT = Chart('seat', ['FREE', 'TAKEN'], [Rule('FREE', 'sat', 'TAKEN', guard=is_alone)])"
    )
    with Store(db, charts=[load_chart("seats.py:SEAT")]) as store:
        store.create("seat", "empty")
        assert store.create("seat", "a").send("sat") and not store.create("seat", "b").send("sat")

    text = export_and_run("seat/b", "--chart", "seats.py:SEAT")

    assert "id: a" in text and "guard_failed" in text and "empty" not in text
