from datetime import timedelta

import pytest

from phaseline.machines import Chart, Data, Old, Outdated, Rule, State, Timer
from phaseline.machines.conversation import Form, conversation_chart


class Door(Data):
    colour: str = "red"


class Painted(Door):
    coats: int = 1


class Shaded(Data):
    shade: str


def build_door_chart(closed_state="CLOSED_V1", timers=(), **options):
    states = ["OPEN", State(closed_state, timers=timers)]
    rules = [Rule("OPEN", "closed", closed_state), Rule(closed_state, "opened", "OPEN")]
    return Chart("door", states, rules, **{"data": Door, **options})


@pytest.fixture
def closed_door(open_store):
    stored = open_store(build_door_chart()).create("door", "d", {"colour": "blue"})
    stored.send("closed")
    return stored


def test_a_compatible_object_opens_and_gains_fields_timers_and_index_keys(
    closed_door, open_store, advance_clock
):
    indexes = {"colour": lambda data, _: data.colour}
    timers = [Timer("opened", timedelta(hours=1))]
    store = open_store(build_door_chart(data=Painted, timers=timers, indexes=indexes))
    assert store.get("door/d").data == Painted(colour="blue")

    store.get("door/d").send("closed")
    advance_clock(hours=1)

    assert store.drain().timers == 1
    assert [handle.id for handle in store.find("door", "OPEN", colour="blue")] == ["d"]


@pytest.mark.parametrize("change", [{"closed_state": "CLOSED"}, {"data": Shaded}])
def test_an_incompatible_object_raises_outdated_and_is_unchanged(closed_door, open_store, change):
    store = open_store(build_door_chart(**change))
    with pytest.raises(Outdated, match=r"Nothing was changed.*`upgrade`"):
        store.get("door/d").send("opened")

    assert len(closed_door.history()) == 2 and closed_door.send("opened")


def test_an_upgrade_is_applied_once_and_recorded_in_the_trail(closed_door, open_store):
    def upgrade(old):
        return Old(old.version, ["CLOSED"], {"shade": old.data["colour"]})

    store = open_store(build_door_chart("CLOSED", data=Shaded, version=2, upgrade=upgrade))
    upgraded = store.get("door/d")

    assert upgraded.send("opened") and upgraded.send("closed")

    assert upgraded.data == Shaded(shade="blue")
    assert [entry.kind for entry in upgraded.history()].count("upgraded") == 1
    assert store.verify().differences == []
    with pytest.raises(Outdated, match="Use the newer chart"):
        closed_door.send("opened")


def test_a_search_finds_old_objects_by_new_states_and_keys(closed_door, open_store):
    def upgrade(old):
        return Old(old.version, ["CLOSED"], old.data)

    def has_a_blue_door(house, event):
        return bool(event.find("door", colour="blue"))

    indexes = {"colour": lambda data, _: data.colour}
    house = Chart("house", ["UP"], [Rule("UP", "sold", guard=has_a_blue_door)])
    renamed = open_store(build_door_chart("CLOSED", version=2, upgrade=upgrade))
    indexed = open_store(build_door_chart(indexes=indexes), house)

    assert [handle.id for handle in renamed.find("door", "CLOSED")] == ["d"]
    assert renamed.counts("door") == {"OPEN": 0, "CLOSED": 1}
    assert [handle.id for handle in indexed.find("door", colour="blue")] == ["d"]
    assert len(closed_door.history()) == 2
    assert indexed.open(house, "h").send("sold")
    assert closed_door.history()[-1].kind == "upgraded"


def test_upgrading_a_store_starts_new_timers_and_reports_incompatible_objects(
    closed_door, open_store, advance_clock
):
    assert list(open_store(build_door_chart("CLOSED")).upgrade().failed) == ["door/d"]
    store = open_store(build_door_chart(timers=[Timer("opened", timedelta(hours=1))]))
    assert store.verify().outdated == 1

    assert (store.upgrade().objects, store.upgrade().objects) == (1, 0)

    advance_clock(hours=1)
    assert store.drain().timers == 1 and store.verify().outdated == 0


def test_an_upgrade_that_fails_loses_nothing(closed_door, open_store):
    store = open_store(build_door_chart(version=2, upgrade=lambda old: old.data["missing"]))
    with pytest.raises(Outdated, match="`upgrade` has to handle it"):
        store.get("door/d").send("opened")
    assert closed_door.data.colour == "blue" and closed_door.send("opened")


def test_an_upgrade_need_not_handle_the_data_of_an_erased_object(closed_door, open_store):
    def upgrade(old):
        return Old(old.version, old.states, {"shade": old.data["missing"]})

    closed_door.store.erase("door/d")
    store = open_store(build_door_chart(data=Shaded, version=2, upgrade=upgrade))

    assert [handle.id for handle in store.find("door", "CLOSED_V1")] == ["d"]
    assert store.upgrade().objects == 1 and store.get("door/d").snapshot.erased


def test_a_failed_upgrade_of_an_erased_object_suggests_old_erased(closed_door, open_store):
    def handle_erased(old):
        return Old(old.version, ["CLOSED"], old.data if old.erased else old.data["missing"])

    closed_door.store.erase("door/d")
    failing_store = open_store(
        build_door_chart("CLOSED", version=2, upgrade=lambda old: old.data["missing"])
    )

    assert "old.erased" in failing_store.upgrade().failed["door/d"]
    assert (
        open_store(build_door_chart("CLOSED", version=2, upgrade=handle_erased)).upgrade().objects
        == 1
    )


def test_upgrades_neither_delay_nor_repeat_pruning(open_store, advance_clock):
    def open_version(version):
        states, rules = ["UP", State("SOLD", final=True)], [Rule("UP", "sold", "SOLD")]
        return open_store(Chart("house", states, rules, version=version))

    open_version(1).create("house", "h").send("sold")
    advance_clock(days=100)
    assert [open_version(version).upgrade().objects for version in (2, 3)] == [1, 1]

    assert open_version(3).prune(timedelta(days=90)) == ["house/h"]
    assert open_version(4).upgrade().objects == 1 and open_version(4).prune(timedelta(0)) == []


def test_a_conversation_continues_after_a_field_is_added_to_its_form(open_store):
    def open_conversation(*names):
        fields = {name: {"change": "key"} for name in names}
        form = Form.parse({"name": "f", "fields": fields, "required": list(names)})
        return open_store(conversation_chart(form)).open("conversation", "c")

    assert open_conversation("a", "b").send("user_spoke", {"intent": True, "fields": {"a": "1"}})
    extended = open_conversation("a", "b", "c")
    assert extended.send("user_spoke", {"fields": {"b": "2", "c": "3"}})

    [request] = extended.store.effects(name="service_request")
    assert request.data["fields"] == {"a": "1", "b": "2", "c": "3"}
