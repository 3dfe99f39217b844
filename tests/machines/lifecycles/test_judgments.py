import pytest

from phaseline.machines import Chart, Rejected, Rule, Send
from phaseline.machines.lifecycles import confirmed_store, review_chain


def send_prices(store, *prices):
    """Send `prices` to ACME, and return whether each signal so far was an invalidation."""
    for price in prices:
        verdict = store.get("fin_object/ACME").send(
            "market_observed", {"metrics": {"price": price}}
        )
        assert verdict and not verdict.rejections
    return [effect.data["invalidated"] for effect in store.effects(name="judgment_signal")]


def find_monitored_ids(store):
    return [judgment.id for judgment in store.find("judgment", monitored_on="ACME")]


def test_confirmation_starts_monitoring_in_the_same_commit(judgment):
    steps = [(entry.after[-1], entry.root) for entry in judgment.history()[1:]]

    assert steps == [("CONFIRMED", "candidate/j#2"), ("ACTIVE", "candidate/j#2")]


@pytest.mark.parametrize("review", ["superseded", "reviewed_updated", "deleted"])
def test_a_judgment_with_no_condition_is_unmonitored_and_can_be_reviewed(review, store):
    judgment = store.create("judgment", "j", {"fin_object": "ACME", "thesis": "Margins recover"})
    judgment.send("confirmed")
    assert "CONFIRMED" in judgment.state and find_monitored_ids(store) == []
    assert judgment.send("reviewed_unchanged") and "REVIEWED_UNCHANGED" in judgment.state

    assert judgment.send(review, {"thesis": "Later"} if review == "reviewed_updated" else None)


@pytest.mark.parametrize(
    ("prices", "signals"),
    [
        ([111], []),
        ([110], [False]),  # `above` is strict, so it no longer holds
        ([100], [False]),  # `below` is strict, so it is not yet invalid
        ([99], [True]),
        ([105, 104, 120, 105], [False]),
        ([105, 95, 120, 90], [False, True]),
        ([95, 120, 95], [True]),
    ],
)
def test_a_judgment_signals_once_and_again_only_for_its_first_invalidation(
    prices, signals, store, judgment
):
    assert send_prices(store, *prices) == signals
    assert ("TRIGGERED" in judgment.state) == bool(signals)
    assert [entry.data["metrics"]["price"] for entry in judgment.history()[3:]] == prices


def test_a_signal_lists_the_touched_conditions(store, judgment):
    judgment.send("market_observed", {"metrics": {"price": 105, "volume": 7}})

    assert store.effects()[0].data == {
        "judgment": "j",
        "user": "ann",
        "fin_object": "ACME",
        "invalidated": False,
        "conditions": [{"metric": "price", "above": 110}],
        "metrics": {"price": 105},
    }


def test_a_condition_is_armed_again_only_after_it_has_cleared(store, judgment):
    send_prices(store, 95)
    judgment.send("reviewed_unchanged")
    assert [entry.after[-1] for entry in judgment.history()[-2:]] == [
        "REVIEWED_UNCHANGED",
        "ACTIVE",
    ]

    assert send_prices(store, 94, None, 93, 105) == [True]
    assert send_prices(store, 95) == [True, True]


def test_a_metric_that_is_absent_touches_nothing(judgment):
    assert judgment.send("market_observed", {"metrics": {"volume": 0}})
    assert "ACTIVE" in judgment.state


@pytest.mark.parametrize("price", [True, "cheap", float("nan")])
def test_a_metric_is_a_number(price, judgment):
    assert judgment.send("market_observed", {"metrics": {"price": price}}).code == "invalid_data"


@pytest.mark.parametrize("bounds", [{}, {"below": 1, "above": 2}, {"under": 1}])
def test_a_condition_needs_bounds_that_some_value_satisfies(bounds, create_candidate):
    with pytest.raises(Rejected, match="invalid_if"):
        create_candidate(
            "c", "judgment", fin_object="A", thesis="T", invalid_if=[{"metric": "p", **bounds}]
        )


def test_an_observation_reaches_the_monitored_judgments_on_its_object_and_no_others(store):
    data = {"thesis": "T", "invalid_if": [{"metric": "price", "below": 100}]}
    for id in ("a", "b", "superseded", "updated", "deleted", "unconfirmed", "elsewhere"):
        fin_object = "BANK" if id == "elsewhere" else "ACME"
        judgment = store.create("judgment", id, {**data, "fin_object": fin_object})
        if id != "unconfirmed":
            judgment.send("confirmed")
    store.get("judgment/superseded").send("superseded")
    store.get("judgment/updated").send("reviewed_updated", {"thesis": "U"})
    store.get("judgment/deleted").send("deleted")

    verdict = store.get("fin_object/ACME").send("market_observed", {"metrics": {"price": 95}})

    reached = [entry.ref.removeprefix("judgment/") for entry in verdict.entries[1:]]
    assert reached == find_monitored_ids(store) == ["a", "b", "updated.v2"]


def test_old_versions_stay_readable_in_a_chain_from_first_to_latest(store, session, judgment):
    latest = judgment
    for version in range(2, 12):
        assert latest.send("reviewed_updated", {"thesis": f"Thesis {version}"})
        assert not latest.send("reviewed_updated", {"thesis": "A second successor"})
        latest = store.get("judgment", f"j.v{version}")
    assert "ACTIVE" in latest.state and latest.data.invalid_if == judgment.data.invalid_if
    latest.send("superseded")

    theses = ["Margins recover", *(f"Thesis {version}" for version in range(2, 12))]
    for start in (judgment, latest):
        assert [version.data.thesis for version in start.ask(review_chain)] == theses
    assert len(session.ask(confirmed_store).judgments) == 11


def test_deleting_a_version_erases_it_and_keeps_the_links(store, session, judgment):
    judgment.send("reviewed_updated", {"thesis": "Second"})
    second = store.get("judgment/j.v2")
    second.send("reviewed_updated", {"thesis": "Third"})

    second.send("deleted")

    chain = [version.data.thesis for version in second.ask(review_chain)]
    assert chain == ["Margins recover", None, "Third"]
    assert (second.data.previous, second.data.successor) == ("j", "j.v3")
    assert [snapshot.id for snapshot in session.ask(confirmed_store).judgments] == ["j", "j.v3"]


def test_a_successors_id_cannot_be_taken_in_advance(store):
    with pytest.raises(Rejected, match="kept for a judgment's next version"):
        store.create("judgment", "j.v2", {"thesis": "T"})


def test_no_cascade_can_delete_a_judgment_even_in_the_users_name(open_store, judgment):
    rule = Rule("ON", "cleanup_due", actions=lambda data, event: Send("judgment/j", "deleted"))
    cleaner = open_store(Chart("cleaner", ["ON"], [rule])).create("cleaner", "b")

    assert cleaner.send("cleanup_due", actor="user").code == "not_permitted"
    assert "ACTIVE" in judgment.state
