"""What release 0.1.0 stored, with work in flight, opens, continues and verifies."""

import shutil
from datetime import timedelta

import pytest
from support import released
from support.released import REPAIR_TURNS, TURNS, WRITTEN_AT

from phaseline.machines import Receipt
from phaseline.machines.conversation import situation
from phaseline.machines.lifecycles import (
    confirmed_store,
    serving_provider,
    startable_tasks,
    visible_output,
)
from phaseline.persistence import ManualClock, Store

EFFECT_NAMES = [
    *("reply", "service_request", "notify_agent", "booking"),
    *("compress_context", "judgment_signal", "tier_changed", "cancel_task"),
]


class Application:
    """A store on a copy of a fixture, whose handlers succeed and record their effects."""

    def __init__(self, url, **options):
        self.clock = ManualClock(WRITTEN_AT + timedelta(seconds=1))
        self.delivered = []
        handlers = dict.fromkeys(EFFECT_NAMES, self.handle_effect)
        self.store = Store(url, handlers=handlers, clock=self.clock, **options)

    def handle_effect(self, effect):
        self.delivered.append(effect)
        return Receipt.success()

    def get_delivered(self, owner, key):
        return [effect.data.get(key) for effect in self.delivered if effect.owner == owner]

    def send_turn(self, conversation_id, turn):
        verdict = self.store.get("conversation", conversation_id).send("user_spoke", turn)
        self.store.drain()
        return verdict

    def get_focus(self, conversation_id):
        return self.store.get("conversation", conversation_id).ask(situation).focus


@pytest.fixture
def app(released_url):
    """The default namespace, which must verify before and after each test."""
    app = Application(released_url, charts=[released.PARCEL])
    with app.store as store:
        assert store.verify().differences == []
        yield app
        assert store.verify().differences == []


def test_every_object_opens_and_upgrades_with_its_trail_unchanged(app):
    store = app.store
    trail = store.log()
    refs = {entry.ref for entry in trail}
    states = {ref: store.get(ref).state.names for ref in refs}

    assert (len(trail), len(refs), len(store.effects())) == (403, 65, 55)
    assert (
        len({ref.partition("/")[0] for ref in refs}) == 14
    )  # `parcel` and the 13 charts built into 0.1.0
    assert not [ref for ref in refs if store.get(ref).snapshot.halted]
    assert store.upgrade().failed == {}
    assert store.log()[: len(trail)] == trail
    assert all(set(states[ref]) <= set(store.get(ref).state.names) for ref in refs)
    assert store.verify().outdated == 0


def test_queued_effects_are_delivered_once_and_unknown_ones_are_not_resent(app):
    app.store.drain()

    assert app.get_delivered("conversation/queued", "field") == ["organization"]
    assert app.get_delivered("parcel/packed", "grams") == [500]
    assert {"compress_context", "judgment_signal"} <= {effect.name for effect in app.delivered}

    app.clock.advance(timedelta(hours=1))
    app.store.drain()

    requests = [effect.id for effect in app.delivered if effect.name == "service_request"]
    assert requests == ["request/retrying.1#service_request.1"]
    unknown = app.store.effects(status="unknown")
    assert [effect.owner for effect in unknown] == ["request/crashed.1", "request/unknown.1"]

    for effect in unknown:
        app.store.resolve(effect.id, Receipt.success())
    app.store.drain()

    for conversation_id in ("crashed", "unknown", "retrying"):
        assert "SUMMARIZED" in app.get_focus(conversation_id).state
        assert app.get_delivered(f"conversation/{conversation_id}", "kind").count("summary") == 1


def test_conversations_continue_where_they_stopped(app):
    store = app.store
    assert store.get("conversation/question").send("user_spoke", TURNS[0], event_id="m0").duplicate

    assert app.send_turn("question", TURNS[2])
    assert app.get_delivered("request/question.1", "operation") == ["create"]
    assert app.get_delivered("conversation/question", "kind") == ["summary"]
    assert app.get_focus("question").values["organization"] == "Example Works"

    assert app.send_turn("summarized", {"fields": {"contact": "IT office"}})
    assert app.get_delivered("request/summarized.1", "operation") == ["amend"]
    assert app.get_delivered("conversation/summarized", "kind") == ["correction"]

    assert "PAUSED" in app.get_focus("paused").state
    assert app.send_turn("paused", {"resume": True})
    assert app.get_delivered("conversation/paused", "field") == ["organization"]

    assert app.send_turn("second", {"fields": {"category": "valve", "need": "ten"}})
    assert app.get_delivered("request/second.2", "operation") == ["create"]

    assert app.send_turn("denied", {"fields": {"contact": "IT office"}})
    [permissions] = app.get_delivered("request/denied.1", "permissions")
    assert permissions["PHONE_CALL"] == "DENIED"

    assert app.send_turn("corrected", {"cancel": True})
    assert app.get_delivered("request/corrected.1", "operation") == ["withdraw"]

    assert "HUMAN_HANDOFF" in app.get_focus("handoff").state
    assert app.get_delivered("conversation/handoff", "kind") == []
    assert store.get("conversation/handoff").send("handed_back", deliver=True)
    assert app.get_delivered("conversation/handoff", "kind") == ["summary"]

    assert store.get("conversation/erased").snapshot.erased
    assert not app.send_turn("erased", TURNS[2])
    assert released.ERASED_TEXT not in repr((store.log(), store.effects()))
    assert len(store.erase("conversation/ended")) == 3
    assert "Example Works" not in repr(store.log("requirement/ended.1"))


def test_lifecycles_continue_where_they_stopped(app):
    store = app.store
    group, session = store.get("task_group/g"), store.get("session/s1")
    assert store.get("task/g.news").send("failed", {"cause": "the feed is down"})
    assert group.ask(startable_tasks) == ["g.report"]
    assert store.get("task/g.report").send("started")
    assert store.get("task/g.report").send("result_produced", {"result": "done"})
    assert group.send("merge_committed", {"output": "Margins recover"})
    assert group.ask(visible_output).outcome == "partial"
    assert [entry.ref for entry in store.log(provider_call="call-1")] == ["task/g.quotes"]

    snapshot = {"tokens": 200, "anchors": ["ACME", "active", "triggered"]}
    assert session.send("snapshot_committed", snapshot) and session.send("resumed")
    assert store.get("candidate/pending").send("confirmed")
    assert len(session.ask(confirmed_store).judgments) == 3
    assert store.get("judgment/triggered").send("reviewed_unchanged")
    assert store.get("fin_object/ACME").send("market_observed", {"metrics": {"price": 90}})
    assert [found.id for found in store.find("judgment", "TRIGGERED")] == ["active", "pending"]

    assert store.get("provider/main").send("auth_rejected")
    assert store.get("provider_pool/pool").ask(serving_provider) == "spare"


def test_stored_timers_fire(app):
    app.clock.advance(timedelta(days=8))
    app.store.drain()

    expected_states = {
        "parcel/open": "EXPIRED",
        "task/deadline": "FAILED",
        "candidate/expiring": "EXPIRED",
        "provider/spare": "UNKNOWN",
    }
    for ref, state in expected_states.items():
        assert state in app.store.get(ref).state


def test_an_unchanged_user_chart_continues_with_no_upgrade_entry(app):
    store = app.store
    parcel = store.get("parcel/booked")

    assert parcel.data.labels == ["fragile", "易碎"]
    assert parcel.data.promised_at == WRITTEN_AT + timedelta(days=3)
    assert store.get("parcel/packed").send("packed", {"grams": 500}, event_id="p1").duplicate
    assert not store.get("parcel/pruned").send("packed", {"grams": 1})
    assert parcel.send("delivered")
    assert [found.id for found in store.find("parcel", "ACTIVE", customer="c1")] == ["packed"]
    assert "upgraded" not in {entry.kind for entry in parcel.history()}
    assert store.verify(parcel.ref).unchecked == 0


def test_conversations_of_a_custom_form_continue(released_url):
    charts = [released.build_repair_chart()]
    app = Application(released_url, namespace=released.REPAIR_NAMESPACE, charts=charts)
    with app.store as store:
        assert store.verify().differences == []

        assert app.send_turn("question", REPAIR_TURNS[1])
        assert app.send_turn("summarized", {"fields": {"phone": "+44 20 7946 0018"}})
        assert app.send_turn("summarized", {"fields": {"quantity": "2"}})

        [fields] = app.get_delivered("request/question.1", "fields")
        assert (fields["device"], fields["fault"]) == ("laptop", "no display")
        assert app.get_delivered("request/summarized.1", "operation") == []
        assert app.get_focus("summarized").values["needed_by"] == "2027-02-01"
        assert store.verify().differences == []


def test_the_first_sqlite_fixture_opens_and_continues(tmp_path):
    app = Application(shutil.copy(released.FIXTURE_DIRECTORY / "0001.sqlite", tmp_path))
    with app.store as store:
        assert store.verify().differences == []
        assert store.get("conversation/done").send("user_spoke", TURNS[0], event_id="m0").duplicate
        assert store.get("conversation/erased").snapshot.erased
        assert store.get("task/g.a").send("started")

        assert store.get("conversation/open").send("user_spoke", TURNS[2])
        [unknown] = store.effects(status="unknown")
        store.resolve(unknown.id, Receipt.success())
        store.drain()

        assert store.counts("requirement")["SUMMARIZED"] == 3
        assert store.verify().differences == []
