"""The forms of condition, and the order of observations."""

from datetime import timedelta

import pytest

from phaseline.machines import Data, Rejected
from phaseline.machines.lifecycles import ConditionKind, judgment_chart

LOW_PRICE = {"metric": "price", "below": 100}
HIGH_PE = {"metric": "pe", "above": 30}
SELL_RATING = {"metric": "rating", "equals": "sell"}
TEN_PERCENT_DROP = {"metric": "x", "percent_change_from": 1.1, "at_most": -10}


@pytest.fixture
def database():
    return None  # these rules do not depend on the back end


def create_judgment(store, condition, group="invalid_if"):
    data = {"fin_object": "ACME", "thesis": "T", group: condition}
    judgment = store.create("judgment", "j", data)
    judgment.send("confirmed").raise_if_rejected()
    return judgment


def send_metrics(store, observed_at=None, **metrics):
    observation = {"metrics": metrics, "observed_at": observed_at}
    verdict = store.get("fin_object/ACME").send("market_observed", observation)
    assert verdict and not verdict.rejections


@pytest.mark.parametrize(
    ("condition", "true_values", "false_values"),
    [
        ({"at_least": 5}, [5, "6"], [4.9]),
        ({"at_most": 0}, [0, -1], [0.1]),
        ({"between": [1, 2]}, [1, 2], [0.9, 2.1]),
        ({"above": 1, "at_most": 2}, [2], [1, 3]),
        ({"equals": "停牌"}, ["停牌", " 停牌 "], ["交易", 0]),
        ({"equals": "007"}, ["007"], ["7"]),
        ({"equals": 0}, [0, "0.0"], [1, "none"]),
        ({"not_equals": "buy"}, ["hold"], ["buy"]),
        (TEN_PERCENT_DROP, [0.99], [0.991, 2]),
        ({"percent_change_from": -2, "above": 50}, [-0.5], [-1, -4]),
    ],
)
def test_a_condition_is_true_for_exactly_its_values(condition, true_values, false_values, store):
    judgment = create_judgment(store, {**condition, "metric": "x"})

    for value in [*true_values, *false_values]:
        send_metrics(store, x=value)
        assert bool(judgment.data.touched) == (value in true_values), value
    assert store.verify().differences == []


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ({"below": 1}, "needs a `metric`"),
        ({"metric": "x", "between": [2, 1]}, "no value lies between"),
        ({"metric": "x", "above": 1, "at_least": 1}, "not both"),
        ({"metric": "x", "equals": "a", "below": 1}, "cannot be combined"),
        ({"metric": "x", "equals": True}, "equals"),
        ({"metric": "x", "percent_change_from": 0, "below": 1}, "cannot be 0"),
        ({"all": []}, "at least one"),
        ({"any": [{"metric": "x", "kind": "crosses"}]}, "no condition kind 'crosses'"),
    ],
)
def test_an_invalid_condition_is_rejected_with_the_cause(condition, cause, create_candidate):
    with pytest.raises(Rejected, match=cause):
        create_candidate("c", "judgment", fin_object="ACME", thesis="T", invalid_if=condition)


@pytest.mark.parametrize(
    ("group", "operator", "observations"),
    [
        ("invalid_if", "all", [{"price": 90}, {"rating": "buy"}, {"rating": "sell"}]),
        ("invalid_if", "any", [{"price": 120}, {"rating": "sell"}]),
        ("holds_while", "all", [{"price": 90}, {"rating": "buy"}]),
        ("holds_while", "any", [{"price": 120}, {"volume": 1}, {"rating": "buy"}]),
    ],
)
def test_all_and_any_combine_the_latest_value_of_each_metric(group, operator, observations, store):
    judgment = create_judgment(store, {operator: [LOW_PRICE, SELL_RATING]}, group)

    for metrics in observations:
        assert "ACTIVE" in judgment.state
        send_metrics(store, **metrics)

    [signal] = store.effects(name="judgment_signal")
    assert signal.data["conditions"] == [{operator: [LOW_PRICE, SELL_RATING]}]
    assert signal.data["metrics"].keys() == {"price", "rating"}


def test_an_older_observation_never_overrides_a_newer_one(store, clock):
    judgment = create_judgment(store, [LOW_PRICE, SELL_RATING])
    yesterday = clock() - timedelta(days=1)
    send_metrics(store, price=120)

    send_metrics(store, yesterday, price=90)
    assert "ACTIVE" in judgment.state
    send_metrics(store, yesterday, price=90, rating="sell")
    assert judgment.data.touched == ["invalid_if.1"]

    judgment.send("reviewed_updated", {"thesis": "U"})
    send_metrics(store, yesterday, price=90)
    assert "ACTIVE" in store.get("judgment/j.v2").state


def test_direct_and_forwarded_observations_are_ordered_together(store, clock):
    judgment = create_judgment(store, LOW_PRICE)
    targets = {"direct": judgment, "forwarded": store.get("fin_object/ACME")}

    for route, age_in_hours, price, is_touched in [
        ("forwarded", 5, 120, False),
        ("direct", 6, 90, False),
        ("direct", 3, 90, True),
        ("forwarded", 4, 120, True),
        ("forwarded", 2, 120, False),
        ("direct", 3, 90, False),
    ]:
        observed_at = clock() - timedelta(hours=age_in_hours)
        observation = {"metrics": {"price": price}, "observed_at": observed_at}
        assert targets[route].send("market_observed", observation)
        assert bool(judgment.data.touched) == is_touched, (route, age_in_hours)


def test_a_signal_reports_a_number_that_was_sent_as_text_as_a_number(store):
    create_judgment(store, LOW_PRICE)

    send_metrics(store, price="95")

    assert store.effects()[0].data["metrics"] == {"price": 95}


def test_an_observation_from_the_far_future_is_rejected(store, clock):
    judgment = create_judgment(store, LOW_PRICE)
    observation = {"metrics": {"price": 120}, "observed_at": clock() + timedelta(days=365)}

    for target in (judgment, store.get("fin_object/ACME")):
        assert "observed_at" in target.send("market_observed", observation).reason


class Spread(Data):
    limit: float


def test_an_application_can_register_a_kind_of_condition(open_store):
    kind = ConditionKind("wide_spread", Spread, lambda spread, bid, ask: ask - bid > spread.limit)
    store = open_store(judgment_chart(condition_kinds=[kind]))
    condition = {"kind": "wide_spread", "metrics": ["bid", "ask"]}
    with pytest.raises(Rejected, match="parameters of wide_spread: limit"):
        create_judgment(store, condition)
    judgment = create_judgment(store, {**condition, "parameters": {"limit": 2}})

    for metrics in ({"bid": 10}, {"ask": 12}, {"bid": 9}):
        assert "ACTIVE" in judgment.state
        send_metrics(store, **metrics)

    assert "TRIGGERED" in judgment.state


@pytest.mark.parametrize(
    ("group", "condition", "touching_price", "clearing_price"),
    [
        ("invalid_if", {"any": [LOW_PRICE, SELL_RATING]}, 90, 120),
        ("invalid_if", {"all": [{"any": [LOW_PRICE, SELL_RATING]}]}, 90, 120),
        ("holds_while", {"all": [LOW_PRICE, SELL_RATING]}, 120, 90),
    ],
)
def test_a_compound_condition_is_rearmed_while_one_metric_has_no_value(
    group, condition, touching_price, clearing_price, store
):
    judgment = create_judgment(store, condition, group)
    send_metrics(store, price=touching_price)
    judgment.send("reviewed_unchanged")
    send_metrics(store, price=touching_price)
    assert "ACTIVE" in judgment.state

    send_metrics(store, price=clearing_price)
    send_metrics(store, price=touching_price)

    assert len(store.effects(name="judgment_signal")) == 2
    assert store.verify().differences == []


@pytest.mark.parametrize("condition", [[LOW_PRICE, HIGH_PE], {"any": [LOW_PRICE, HIGH_PE]}])
def test_a_forwarded_non_numeric_metric_does_not_suppress_the_others(condition, store):
    create_judgment(store, condition)

    send_metrics(store, price=50, pe="n/a")

    [signal] = store.effects(name="judgment_signal")
    assert signal.data["invalidated"] and signal.data["metrics"]["price"] == 50


@pytest.mark.parametrize("condition", [HIGH_PE, {"all": [LOW_PRICE, HIGH_PE]}])
def test_a_non_numeric_metric_does_not_rearm_its_condition(condition, store):
    judgment = create_judgment(store, condition)
    send_metrics(store, price=50, pe=40)

    send_metrics(store, price=50, pe="n/a")

    assert judgment.data.touched == ["invalid_if.0"]


def test_a_non_numeric_metric_sent_directly_is_rejected(store):
    judgment = create_judgment(store, [LOW_PRICE, HIGH_PE])

    verdict = judgment.send("market_observed", {"metrics": {"price": 50, "pe": "n/a"}})

    assert not verdict and "metrics.pe" in verdict.reason
