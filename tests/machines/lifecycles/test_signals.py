"""No touched condition goes unreported, and no signal outlives its judgment."""

import pytest

from phaseline.machines import Receipt

CONDITIONS = {
    "holds_while": [{"metric": "margin", "above": 0.3}, {"metric": "growth", "above": 0.1}],
    "invalid_if": {"metric": "price", "below": 100},
}


@pytest.fixture
def database():
    return None  # these rules do not depend on the back end


@pytest.fixture
def receipts():
    """The receipts to return, by metric. A signal about other metrics succeeds."""
    return {}


@pytest.fixture
def delivered_metrics():
    return []


@pytest.fixture
def store(open_store, receipts, delivered_metrics):
    def send_signal(effect):
        for metric in effect.data["metrics"].keys() & receipts:
            return receipts[metric]
        delivered_metrics.append(effect.data["metrics"])
        return Receipt.success()

    store = open_store(handlers={"judgment_signal": send_signal})
    yield store
    assert store.verify().differences == []


@pytest.fixture
def judgment(store):
    judgment = store.create("judgment", "j", {"thesis": "Margins recover", **CONDITIONS})
    judgment.send("confirmed")
    return judgment


def send_metrics(judgment, **metrics):
    judgment.send("market_observed", {"metrics": metrics}).raise_if_rejected()


def test_a_condition_touched_while_triggered_is_signalled_by_the_review(
    store, judgment, delivered_metrics
):
    send_metrics(judgment, margin=0.2)
    send_metrics(judgment, growth=-0.5)

    judgment.send("reviewed_unchanged")
    assert "TRIGGERED" in judgment.state
    send_metrics(judgment, growth=-0.9)
    judgment.send("reviewed_unchanged")
    store.drain()

    assert delivered_metrics == [{"margin": 0.2}, {"growth": -0.5}]
    assert "ACTIVE" in judgment.state


def test_a_condition_that_clears_before_the_review_is_not_signalled(judgment):
    for metrics in ({"margin": 0.2}, {"growth": -0.5}, {"growth": 0.2}):
        send_metrics(judgment, **metrics)

    judgment.send("reviewed_unchanged")

    assert "ACTIVE" in judgment.state


@pytest.mark.parametrize(
    "receipt", [Receipt.failure("push is down"), Receipt.unknown(), Receipt.dropped("obsolete")]
)
def test_an_undelivered_signal_arms_its_condition_again(
    receipt, store, judgment, receipts, delivered_metrics, advance_clock
):
    receipts["price"] = receipt
    send_metrics(judgment, price=90)
    for _ in range(6):
        store.drain()
        advance_clock(hours=1)
    assert "ACTIVE" in judgment.state
    receipts.clear()

    send_metrics(judgment, price=89)
    store.drain()

    assert delivered_metrics == [{"price": 89}] and "TRIGGERED" in judgment.state


def test_an_undelivered_invalidation_is_signalled_again_while_triggered(
    store, judgment, receipts, delivered_metrics
):
    receipts["price"] = Receipt.failure("push is down", final=True)
    send_metrics(judgment, margin=0.2)
    send_metrics(judgment, price=90)
    store.drain()
    assert "TRIGGERED" in judgment.state
    receipts.clear()

    send_metrics(judgment, price=89)
    store.drain()

    assert delivered_metrics == [{"margin": 0.2}, {"price": 89}]


@pytest.mark.parametrize(
    ("review", "data"), [("superseded", None), ("reviewed_updated", {"thesis": "U"})]
)
def test_a_queued_signal_is_dropped_when_monitoring_ends(
    review, data, store, judgment, delivered_metrics
):
    send_metrics(judgment, price=90)

    judgment.send(review, data)
    store.drain()

    assert delivered_metrics == [] and store.effects()[0].status == "dropped"


@pytest.mark.parametrize("review", ["reviewed_unchanged", "reviewed_updated", "superseded"])
def test_a_review_takes_a_note(review, judgment):
    revision = {"thesis": "U"} if review == "reviewed_updated" else {}

    verdict = judgment.send(review, {"note": "Read the 10-Q", **revision})

    assert verdict.entry.data["note"] == judgment.data.note == "Read the 10-Q"
