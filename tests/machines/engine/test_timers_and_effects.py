from datetime import timedelta

import pytest

from phaseline.machines import (
    BadInput,
    Chart,
    EffectType,
    Emit,
    Receipt,
    Restart,
    Rule,
    Send,
    State,
    Timer,
    Update,
)
from phaseline.persistence import Handler

HOUR = timedelta(hours=1)


def raise_if_broken(data, event):
    if data.get("broken"):
        raise KeyError("broken")


OFFER = Chart(
    "offer",
    [
        State("OPEN", timers=[Timer("lapsed", HOUR)]),
        "HELD",
        State("LAPSED", timers=[Timer("purged", HOUR)]),
        State("GONE", final=True),
    ],
    [
        Rule(
            "OPEN",
            "lapsed",
            "LAPSED",
            guard=lambda data, event: not data.get("firm"),
            actions=raise_if_broken,
        ),
        Rule("OPEN", "held", "HELD"),
        Rule("HELD", "reopened", "OPEN"),
        Rule("OPEN", "viewed"),
        Rule("OPEN", "extended", actions=lambda data, event: Restart("lapsed")),
        Rule("HELD", "passed", actions=lambda data, event: Send(event.data["to"], "held")),
        Rule("LAPSED", "purged", "GONE"),
    ],
)


def test_overdue_timers_fire_first_with_their_due_time_as_timestamp(store, clock, advance_clock):
    offer, start_time = store.create(OFFER, "o"), clock.now
    advance_clock(hours=5)
    assert (offer.explain("held").code, offer.allowed(), offer.state) == ("final_state", [], "OPEN")
    assert offer.send("held").code == "final_state"
    assert [(entry.event, (entry.at - start_time) / HOUR) for entry in offer.history()] == [
        ("created", 0), ("lapsed", 1), ("purged", 2), ("held", 5),
    ]  # fmt: skip


def test_overdue_timers_fire_before_a_cascade_reaches_their_object(store, advance_clock):
    first, second = store.create(OFFER, "1"), store.create(OFFER, "2")
    first.send("held")
    advance_clock(minutes=90)
    assert first.send("passed", {"to": "offer/2"}).code == "wrong_state"
    assert second.state == "LAPSED"


@pytest.mark.parametrize(
    ("events", "state"),
    [(["viewed"], "LAPSED"), (["held", "reopened"], "OPEN"), (["extended"], "OPEN")],
)
def test_a_timer_belongs_to_one_state_activation_and_survives_a_restart(
    open_store, advance_clock, events, state
):
    offer = open_store(OFFER).create(OFFER, "o")
    advance_clock(minutes=40)
    for event in events:
        offer.send(event)
    advance_clock(minutes=40)
    assert open_store(OFFER).drain().timers == (state == "LAPSED")
    assert offer.state == state


def test_a_timer_event_cannot_be_sent_and_a_rejected_timer_is_removed(store, advance_clock):
    offer = store.create(OFFER, "o", {"firm": True})
    assert offer.send("lapsed").code == "not_permitted"
    advance_clock(hours=3)
    assert (store.drain().timers, store.drain().timers) == (1, 0)
    assert offer.history()[-1].code == "guard_failed"


def test_a_timer_whose_action_raises_halts_its_object_and_is_kept(store, advance_clock):
    broken, healthy = store.create(OFFER, "1", {"broken": True}), store.create(OFFER, "2")
    advance_clock(hours=1)
    store.drain()
    assert ("KeyError" in broken.snapshot.halted, len(broken.snapshot.timers)) == (True, 1)
    assert healthy.state == "LAPSED"


def emit_effects(data, event):
    return [Emit(name, {"n": n}) for n, name in enumerate(event.data["names"])]


def build_order_chart(on_paid=()):
    return Chart(
        "order",
        ["OPEN", "PAID", "UNPAID"],
        [
            Rule("*", "placed", actions=emit_effects),
            Rule("*", "muted", actions=lambda data, event: Update(muted=True)),
            Rule("OPEN", "paid", "PAID", actions=on_paid),
            Rule("OPEN", "declined", "UNPAID"),
        ],
        effects=[
            EffectType("charge", on_success="paid", on_failure="declined", strict=True, retries=1),
            EffectType("mail", condition=lambda data, event: not data.get("muted")),
        ],
    )


@pytest.fixture
def place_order(open_store):
    """A function that emits the effects `names`. Handlers return `results`, then succeed."""

    def place_order(names, *results, chart=None, **options):
        calls, remaining_results = [], list(results)

        def handle_effect(effect):
            calls.append(effect.id.partition("#")[2])
            result = remaining_results.pop(0) if remaining_results else Receipt.success()
            if isinstance(result, BaseException):
                raise result
            return result

        handlers = dict.fromkeys(["charge", "mail"], Handler(handle_effect, **options))
        store = open_store(chart or build_order_chart(), handlers=handlers)
        order = store.open("order", "o")
        order.send("placed", {"names": names})
        return store, order, calls

    return place_order


def test_only_a_success_receipt_leads_to_the_state_that_claims_it(place_order):
    store, order, _ = place_order(["charge"], Receipt.success({"slip": 7}))
    assert (order.send("paid").code, order.state) == ("not_permitted", "OPEN")
    store.drain()
    assert (order.state, order.history()[-1].data["result"]) == ("PAID", {"slip": 7})


def test_a_failure_blocks_its_queue_and_is_retried_with_the_same_key(place_order, advance_clock):
    store, _, calls = place_order(
        ["charge", "mail", "mail"], Receipt.success(), Receipt.failure("busy")
    )
    store.drain()
    assert calls == ["charge.1", "mail.1"]
    advance_clock(seconds=30)
    store.drain()
    assert calls[2:] == ["mail.1", "mail.2"]


@pytest.mark.parametrize("results", [[Receipt.failure()] * 2, [Receipt.failure("400", final=True)]])
def test_a_final_failure_sends_on_failure_to_the_owner(place_order, advance_clock, results):
    store, order, calls = place_order(["charge"], *results)
    for _ in range(3):
        store.drain()
        advance_clock(hours=1)
    assert (order.state, len(calls)) == ("UNPAID", len(results))


@pytest.mark.parametrize("result", [Receipt.unknown("timeout"), OSError("reset"), None, True])
def test_an_ambiguous_handler_result_is_unknown_and_never_resent(
    place_order, advance_clock, result
):
    store, order, calls = place_order(["charge", "charge"], result)
    store.drain()
    advance_clock(days=1)
    store.drain()
    assert (calls, order.state) == (["charge.1"], "OPEN")
    with pytest.raises(BadInput, match="waits for an earlier"):
        store.resolve("order/o#charge.2", Receipt.success())
    store.resolve("order/o#charge.1", Receipt.success())
    store.drain()
    assert (calls, order.state) == (["charge.1", "charge.2"], "PAID")
    with pytest.raises(BadInput, match="settled already"):
        store.resolve("order/o#charge.1", Receipt.failure())


def test_unknown_blocks_no_later_effect_unless_strict_and_is_resent_if_idempotent(
    place_order, advance_clock
):
    store, _, calls = place_order(["mail", "mail"], Receipt.unknown(), idempotent=True)
    store.drain()
    advance_clock(seconds=30)
    store.drain()
    assert calls == ["mail.1", "mail.2", "mail.1"]


def test_an_expired_lease_makes_the_effect_unknown(place_order, advance_clock):
    store, _, calls = place_order(["charge"], KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        store.drain()
    advance_clock(hours=1)
    store.drain()
    assert (calls, store.effects()[0].status) == (["charge.1"], "unknown")


def test_a_condition_is_checked_again_at_delivery(place_order):
    store, order, calls = place_order(["mail"])
    order.send("muted")
    store.drain()
    assert (calls, store.effects()[0].status) == ([], "dropped")


def test_an_effect_that_may_have_happened_is_never_counted_as_dropped(place_order, advance_clock):
    store, order, calls = place_order(["mail"], Receipt.unknown(), idempotent=True)
    store.drain()
    order.send("muted")
    advance_clock(hours=1)
    store.drain()
    assert (calls, store.effects()[0].status) == (["mail.1"], "unknown")


def test_an_effect_with_no_handler_stays_pending_and_is_reported(place_order):
    store, _, _ = place_order(["fax"])
    assert (store.drain().unhandled, store.effects()[0].status) == (["fax"], "pending")


def test_a_receipt_that_cannot_be_applied_is_kept_until_the_chart_is_fixed(place_order):
    store, order, calls = place_order(
        ["charge"], chart=build_order_chart(lambda data, event: 1 / 0)
    )
    store.drain()
    assert (order.state, "ZeroDivisionError" in order.snapshot.halted) == ("OPEN", True)
    fixed_store, order, later_calls = place_order([])
    fixed_store.release("order/o")
    fixed_store.drain()
    assert (order.state, calls + later_calls) == ("PAID", ["charge.1"])
