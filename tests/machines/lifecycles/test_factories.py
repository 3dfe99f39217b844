"""Extra data fields and schemas, which an application gives the charts' factories."""

from datetime import timedelta

import pytest

from phaseline.machines import BUILT_IN, BadInput, Data, Outdated, Receipt, Rejected, lifecycles
from phaseline.machines.lifecycles import (
    candidate_chart,
    judgment_chart,
    provider_chart,
    session_chart,
    task_chart,
    task_group_chart,
    watchlist_chart,
)

CHART_NAMES = (
    *("session", "task", "task_group", "candidate", "judgment", "provider"),
    *("provider_pool", "watchlist", "profile", "fin_object"),
)


class Priority(Data):
    priority: int = 0


class Tenant(Data):
    tenant: str


class Quote(Data):
    price: float
    currency: str = "USD"


@pytest.fixture
def database(tmp_path):
    return tmp_path / "store.db"


@pytest.mark.parametrize("name", CHART_NAMES)
def test_every_factory_takes_extra_data_fields_and_upgrades_stored_objects(name, open_store):
    example = BUILT_IN[name].example
    open_store().create(name, "old", example)
    chart = getattr(lifecycles, f"{name}_chart")(data=Priority)

    open_store(chart).create(name, "new", {**example, "priority": "2"})

    store = open_store(chart)
    assert [store.get(name, id).data.priority for id in ("old", "new")] == [0, 2]
    with pytest.raises(Rejected, match="priority"):
        store.create(name, "invalid", {**example, "priority": "high"})
    assert store.verify().differences == []


def test_extra_fields_reach_the_objects_that_others_create(open_store):
    statement = {"fin_object": "ACME", "thesis": "T", "priority": 3}
    proposal = {"kind": "judgment", "payload": statement, "tenant": "t4"}
    jobs = []

    def run_task(effect):
        jobs.append(effect.data)
        return Receipt.success({"result": 1, "candidates": [proposal]})

    factories = (session_chart, task_chart, candidate_chart, provider_chart)
    store = open_store(
        *(factory(data=Tenant) for factory in factories),
        judgment_chart(data=Priority),
        handlers={"run_task": run_task, "merge_results": lambda _: Receipt.success({"output": 1})},
    )
    store.create("session", "s", {"user": "ann", "tenant": "t1"})
    store.create("provider_pool", "pool", {"primary": {"id": "p", "tenant": "t2"}})
    plan = {"session": "s", "main": "a", "tasks": {"a": {"tenant": "t3"}}, "auto_start": True}
    store.create("task_group", "g", plan)
    store.drain()
    store.get("candidate/g.a.c1").send("confirmed").raise_if_rejected()
    store.get("judgment/g.a.c1").send("reviewed_updated", {"thesis": "U"}).raise_if_rejected()

    refs = ("session/ann.default", "provider/p", "task/g.a", "candidate/g.a.c1")
    assert [store.get(ref).data.tenant for ref in refs] == ["t1", "t2", "t3", "t4"]
    assert jobs[0]["extra"] == {"tenant": "t3"}
    assert store.get("judgment/g.a.c1.v2").data.priority == 3


def test_the_extra_fields_may_be_declared_in_a_subclass_of_the_charts_data(open_store):
    class TenantSession(lifecycles.Session):
        tenant: str

    store = open_store(session_chart(data=TenantSession))

    assert store.create("session", "s", {"tenant": "t1"}).data.tenant == "t1"


def test_a_misspelt_key_is_not_taken_for_an_extra_field(store, create_candidate, judgment):
    with pytest.raises(Rejected, match=r"tasks\.a\.require: .*requires"):
        store.create("task_group", "g", {"main": "a", "tasks": {"a": {"require": []}}})
    with pytest.raises(Rejected, match="user: there is no such field"):
        create_candidate("c", "judgment", fin_object="ACME", thesis="T", user="bob")
    assert "invalid_if" in judgment.send("reviewed_updated", {"thesis": "U", "invalid": []}).reason


def test_results_and_outputs_are_validated_by_the_applications_schemas(open_store):
    charts = task_chart(result_schema={"quotes": Quote}), task_group_chart(output_schema=Quote)
    store = open_store(*charts)
    group = store.create("task_group", "g", {"main": "news", "tasks": {"quotes": {}, "news": {}}})
    quotes, news = store.get("task/g.quotes"), store.get("task/g.news")
    assert quotes.send("started") and news.send("started")

    assert "result: price" in quotes.send("result_produced", {"result": {"price": "n/a"}}).reason
    assert "fields of Quote" in quotes.send("result_produced", {"result": 120}).reason
    assert quotes.send("result_produced", {"result": Quote(price=120)})
    assert news.send("result_produced", {"result": "any value"})
    assert group.send("merge_committed", {"output": "text"}).code == "invalid_data"
    assert group.send("merge_committed", {"output": {"price": 120}})

    assert quotes.data.result == group.data.output == {"price": 120, "currency": "USD"}


@pytest.mark.parametrize("option", [{"result_schema": Quote}, {"data": Priority}, {"retries": 0}])
def test_a_process_that_lacks_a_factory_option_changes_nothing(option, open_store):
    task = open_store(task_chart(**option)).create("task", "t")

    with pytest.raises(Outdated, match="--chart"):
        open_store().get("task/t").send("started")

    assert "CREATED" in task.state


@pytest.mark.parametrize(
    ("factory", "arguments", "cause"),
    [
        (watchlist_chart, {"data": Tenant}, "tenant needs a default"),
        (session_chart, {"data": lifecycles.ContextSnapshot}, "already has a field"),
        (session_chart, {"data": {"tenant": str}}, "data must be a subclass"),
        (task_chart, {"result_schema": {"quotes": dict}}, r"result_schema\['quotes'\]"),
        (task_group_chart, {"retries": -1}, "retries"),
        (provider_chart, {"stale_after": 0}, "stale_after must be a duration"),
        (task_chart, {"backoff": True}, "backoff must be a duration"),
        (task_chart, {"unknown_timeout": "soon"}, "unknown_timeout must be a duration"),
        (judgment_chart, {"condition_kinds": [Quote]}, "condition_kinds"),
    ],
)
def test_an_invalid_factory_argument_is_named(factory, arguments, cause):
    with pytest.raises(BadInput, match=cause):
        factory(**arguments)


@pytest.mark.parametrize("duration", [0.2, "PT0.2S"])
@pytest.mark.parametrize(
    ("factory", "name"),
    [
        (task_chart, "backoff"),
        (task_chart, "unknown_timeout"),
        (task_group_chart, "backoff"),
        (task_group_chart, "unknown_timeout"),
        (session_chart, "snapshot_timeout"),
        (lifecycles.candidate_chart, "expires_after"),
        (provider_chart, "stale_after"),
    ],
)
def test_a_factory_accepts_seconds_and_iso_durations(factory, name, duration):
    expected = factory(**{name: timedelta(seconds=0.2)})

    assert factory(**{name: duration}).fingerprint == expected.fingerprint
