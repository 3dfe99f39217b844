"""What was committed loads unchanged, and validators run once."""

import os
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property
from pathlib import PurePosixPath
from types import MappingProxyType
from typing import Annotated, Any, Literal
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    FutureDatetime,
    PlainSerializer,
    SecretStr,
    create_model,
    field_validator,
    model_validator,
)

from phaseline.machines import Chart, Data, DefinitionError, EventType, Rule, Update
from phaseline.persistence import Store
from phaseline.persistence.memory import Memory


class Colour(Enum):
    RED = 1
    BLUE = 2


class Money(Data):
    cents: Annotated[int, AfterValidator(lambda value: value * 100)] = Field(alias="amount")
    note: str = Field("", exclude=True)


@dataclass(frozen=True)
class Point:
    x: int


class Tree(Data):
    children: tuple[Tree, ...] = ()


COUNTS = st.integers(0, 99)
WORDS = st.text("abc密", max_size=3)
LEAF_TYPES = [
    (int, COUNTS),
    (str, WORDS),
    (float, st.floats(-9, 9)),
    (Decimal, st.sampled_from(["1.10", "1.1", "0"]).map(Decimal)),
    (date, st.dates()),
    (datetime, st.datetimes(timezones=st.just(UTC))),
    (timedelta, COUNTS.map(lambda count: timedelta(seconds=count))),
    (UUID, st.uuids()),
    (Colour, st.sampled_from(Colour)),
    (PurePosixPath, WORDS),
    (SecretStr, WORDS),
    (frozenset[str], st.frozensets(WORDS)),
    (Point, COUNTS.map(lambda count: {"x": count})),
    (Tree, st.just({"children": [{"children": [{}]}]})),
    (Money, COUNTS.map(lambda count: {"amount": count, "note": "kept"})),
    (Annotated[int, Field(lt=100), AfterValidator(lambda value: value + 100)], COUNTS),
    (Annotated[str, BeforeValidator(lambda value: f"<{value}>")], WORDS),
    (Annotated[float, PlainSerializer(round)], st.floats(-9, 9)),
]


def wrap_type(pair):
    annotation, values = pair
    return st.sampled_from(
        [
            (annotation | None, values | st.none()),
            (list[annotation], st.lists(values, max_size=2)),
            (tuple[annotation, int], st.tuples(values, COUNTS)),
            (dict[str, annotation], st.dictionaries(WORDS, values, max_size=2)),
        ]
    )


FIELD_TYPES = st.recursive(
    st.sampled_from(LEAF_TYPES), lambda inner: inner.flatmap(wrap_type), max_leaves=3
)
FIELD_OPTIONS = st.sampled_from([{}, {"exclude": True}, {"serialization_alias": "Other"}])


def build_chart(model, changes=None, **options):
    actions = [Update(**changes)] if changes else []
    return Chart("item", ["A"], [Rule("A", "set", actions=actions)], data=model, **options)


def load_again(backend, model, changes=None):
    """Another chart object makes the store parse the stored form, as another process does."""
    return Store(backend, charts=[build_chart(model, changes)]).get("item/1")


@settings(max_examples=60)
@given(st.lists(st.tuples(FIELD_TYPES, FIELD_OPTIONS), min_size=1, max_size=3), st.data())
def test_generated_models_load_as_they_were_committed(fields, draws):
    definitions = {
        f"f{index}": (pair[0], Field(**options)) for index, (pair, options) in enumerate(fields)
    }
    model = create_model("Generated", __base__=Data, **definitions)
    values = {f"f{index}": draws.draw(pair[1]) for index, (pair, _) in enumerate(fields)}
    changes, backend = {"f0": draws.draw(fields[0][0][1])}, Memory()

    obj = Store(backend, charts=[build_chart(model, changes)]).create("item", "1", values)
    assert obj.data == model(**values) == load_again(backend, model, changes).data
    assert obj.send("set")

    loaded = load_again(backend, model, changes)
    assert obj.data == model(**values | changes) == loaded.data
    report = loaded.store.verify()
    assert report and not report.unchecked


class Price(Data):
    cents: int
    note: str = ""

    @field_validator("cents")
    @classmethod
    def convert_to_cents(cls, value):
        return value * 100


class Total(Data):
    count: int
    cents: int
    doubled: int = 0

    @model_validator(mode="before")
    @classmethod
    def derive_fields(cls, values):
        return {**values, "cents": values["cents"] * 100, "doubled": values["count"] * 2}


def test_a_validator_does_not_run_again_on_an_update_a_load_or_an_upgrade(open_store):
    open_store(build_chart(Price, {"note": "x"})).create("item", "1", {"cents": 1}).send("set")

    upgraded = open_store(build_chart(Price, {"note": "y"}, version=2)).get("item/1")

    assert upgraded.send("set") and upgraded.data.cents == 100


def test_a_model_validator_derives_fields_but_converts_none_twice(store):
    obj = store.create(build_chart(Total, {"count": 5}), "1", {"count": 1, "cents": 1})
    assert obj.send("set") and (obj.data.cents, obj.data.doubled) == (100, 10)


def test_a_future_time_is_judged_when_it_is_sent(open_store, clock, advance_clock):
    class Booking(Data):
        starts: FutureDatetime
        note: str = ""

    chart = build_chart(Booking, {"note": "x"})
    open_store(chart).create("item", "1", {"starts": clock() + timedelta(hours=1)})
    advance_clock(days=1)

    store = open_store(build_chart(Booking, {"note": "x"}))
    assert store.get("item/1").send("set") and store.verify()
    with pytest.raises(Exception, match="should be in the future"):
        store.create("item", "2", {"starts": clock() - timedelta(seconds=1)})


class Strict(Data):
    model_config = ConfigDict(strict=True)
    at: datetime


class Aliased(Data):
    user_name: str = Field(validation_alias="userName", serialization_alias="USER")


class Account(Data):
    iban: SecretStr


@pytest.mark.parametrize(
    "payload",
    [
        Strict(at=datetime(2027, 1, 1, tzinfo=UTC)),
        Aliased(userName="a"),
        Price(cents=1),
        Account(iban="DE89"),
    ],
)
def test_a_model_instance_reaches_the_action_as_it_was_sent(store, payload):
    received = []
    rule = Rule("A", "set", actions=lambda data, event: received.append(event.data))
    obj = store.create(Chart("item", ["A"], [rule], events=[EventType("set", type(payload))]), "1")

    assert obj.send("set", payload) and store.verify()
    assert received == [payload, payload]


def test_any_mapping_is_a_payload_but_none_can_skip_validation():
    chart = Chart("item", ["A"], [Rule("A", "set")], events=[EventType("set", Price)])
    obj = Store().create(chart, "1")

    assert obj.send("set", MappingProxyType({"cents": 1})) and obj.send("set", frozendict(cents=1))
    assert obj.send("set", {"cents": 1, "$validated": True}).code == "invalid_data"


class Varied(Data):
    model_config = ConfigDict(extra="allow")
    amount: Decimal = Decimal("1.10")
    key: UUID = Field(default_factory=uuid4)
    anything: Any = None

    @cached_property
    def doubled(self):
        return self.amount * 2


@pytest.mark.parametrize(
    "changes", [{"amount": Decimal("1.1")}, {"extra": 1}, {"anything": (1, {2})}]
)
def test_verify_finds_no_difference_in_an_untouched_store(open_store, changes):
    obj = open_store(build_chart(Varied, changes)).create("item", "1")
    assert obj.data.doubled and obj.send("set").entry.changes.keys() == changes.keys()

    store = open_store(build_chart(Varied, changes))

    assert store.verify().differences == [] and store.get("item/1").data == obj.data


class Cat(Data):
    name: str = ""


class Dog(Data):
    name: str = ""


class Kitten(Cat):
    age: int = 0


class Basket(Data):
    cat: Cat
    extras: dict[str, Any] = {}


Size = Enum("Size", {"SMALL": (1, 2)})


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Cat | Dog, Dog()),
        (Cat, Kitten(age=1)),
        (Basket, Basket(cat=Kitten(age=1))),
        (Size, Size.SMALL),
        (dict[Literal[1, 2], str], {1: "a"}),
        (dict[str, Any], {"a": float("inf")}),
        (Annotated[str, AfterValidator(str.split)], "a b"),
    ],
)
def test_a_value_that_would_load_differently_is_refused(annotation, value):
    model = create_model("Owner", __base__=Data, pet=(annotation | None, None))
    obj = Store().create(build_chart(model, {"pet": value}), "1")

    with pytest.raises(DefinitionError, match="pet would not load"):
        obj.send("set")
    assert obj.data.pet is None


def test_a_zoned_time_is_committed_as_it_loads():
    model = create_model("Meeting", __base__=Data, at=(datetime | None, None))
    changes, backend = (
        {"at": datetime(2027, 3, 13, 9, tzinfo=ZoneInfo("America/New_York"))},
        Memory(),
    )
    obj = Store(backend).create(build_chart(model, changes), "1")
    obj.send("set")

    day = timedelta(days=1)
    assert obj.data.at + day == load_again(backend, model, changes).data.at + day


def test_an_instance_that_breaks_the_events_constraints_is_rejected():
    class Payment(Price):
        cents: int = Field(gt=0)

    chart = Chart("item", ["A"], [Rule("A", "set")], events=[EventType("set", Payment)])
    obj = Store().create(chart, "1")

    assert obj.send("set", Payment(cents=1).model_copy(update={"cents": -5})).code == "invalid_data"
    assert obj.send("set", Price(cents=-5)).code == "invalid_data"


SEND_A_SET = """
import sys
from phaseline.machines import Chart, Data, EventType, Rule
from phaseline.persistence import Store
class Tags(Data):
    tags: set[str] = set()
settings = {"tags": set("abcdefgh"), "function": lambda: None, "object": object()}
rules, events = [Rule("A", ["typed", "free"])], [EventType("typed", Tags)]
chart = Chart("item", ["A"], rules, events=events, settings=settings)
item = Store(sys.argv[1]).open(chart, "1")
tags = set("abcdefgh")
verdicts = [item.send("typed", Tags(tags=tags), event_id="1")]
verdicts += [item.send("free", {"tags": tags}, event_id="2")]
print(chart.fingerprint, [verdict.code for verdict in verdicts])
"""


def test_sets_and_fingerprints_do_not_depend_on_the_process(tmp_path):
    command = [sys.executable, "-c", SEND_A_SET, tmp_path / "store.db"]
    first, second = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}, text=True)
        for seed in "12"
    )
    assert first == second and "['applied', 'applied']" in first
