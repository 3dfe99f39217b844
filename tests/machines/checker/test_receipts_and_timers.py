"""The checker tries receipts and timers in every order."""

from datetime import timedelta

import pytest
from support.checker import (
    FINISHED,
    get_only_finding,
    summarize_path,
)

from phaseline.machines import (
    BadInput,
    Chart,
    EffectType,
    Emit,
    Receipt,
    Rule,
    State,
    Timer,
)
from phaseline.machines.checker import World, check


def build_order_chart(*rules, **options):
    charge = EffectType("charge", on_success="charged", on_failure="declined")
    rules = [
        Rule("NEW", "placed", "PAYING", actions=lambda data, event: Emit("charge")),
        Rule("PAYING", "charged", "DONE"),
        Rule("PAYING", "declined", "NEW"),
        *rules,
    ]
    return Chart("order", ["NEW", "PAYING", FINISHED], rules, effects=[charge], **options)


def has_paid(moment):
    return moment.memory or any(outcome == "success" for _, outcome in moment.receipts)


def is_charged_once(moment):
    """Nothing is charged after a success."""
    return not (moment.memory and moment.delivered)


PAYMENTS = World("payments", promises=[is_charged_once], remember=has_paid)


def test_every_receipt_is_tried():
    report = check(build_order_chart(worlds=[PAYMENTS]))

    assert (report.outcome, report.findings) == ("passed", [])
    assert report.worlds[0].bounds == ["late charge, backlog 2"]


def test_an_event_between_commit_and_receipt_is_explored():
    report = check(build_order_chart(Rule("PAYING", "edited", "NEW"), worlds=[PAYMENTS]))

    (broken,) = report.errors
    assert (broken.code, broken.subject) == ("broken_promise", "is_charged_once")
    assert len(summarize_path(broken)) == 6
    assert {(w.code, w.subject) for w in report.warnings} == {
        ("unhandled_event", "order: charged"),
        ("unhandled_event", "order: declined"),
    }


def test_a_world_chooses_the_receipts():
    def find_idle_rules(*receipts):
        world = World("w", late={"charge": receipts})
        return {finding.subject for finding in check(build_order_chart(worlds=[world])).warnings}

    assert find_idle_rules(Receipt.success()) == {"order: PAYING: declined -> NEW"}
    assert find_idle_rules(Receipt.failure()) == {"order: PAYING: charged -> DONE"}


def test_a_short_timer_that_starts_late_can_fire_after_a_long_one():
    def is_not_cut_short(data, event):
        return "CUT" not in event.state

    asking = State("ASKING", timers=[Timer("nudged", timedelta(minutes=1))])
    live = State("LIVE", ["IDLE", asking], timers=[Timer("expired", timedelta(hours=1))])
    rules = [
        Rule("IDLE", "asked", "ASKING"),
        Rule("ASKING", "nudged", "DONE"),
        Rule("ASKING", "expired", "CUT"),
        Rule("IDLE", "expired", "DONE"),
    ]
    states = [live, FINISHED, State("CUT", final=True)]

    finding = get_only_finding(check(Chart("c", states, rules, invariants=[is_not_cut_short])))

    assert summarize_path(finding) == ["59m59.999s", "asked", "0.001s"]


def collect_results(late, **effect_options):
    """Return (event, result, reason, final) for each receipt event that the checker tries."""
    results = set()

    def record_result(data, event):
        result = event.data
        results.add((event.name, tuple(result.result or ()), result.reason, result.final))

    outcomes = ["success", "failure", "retry", "unknown", "dropped"]
    effect_type = EffectType("job", **{f"on_{name}": name for name in outcomes}, **effect_options)
    rules = [
        Rule("NEW", "started", "RUNNING", actions=lambda data, event: Emit("job", {"key": 1})),
        Rule("RUNNING", ["success", "failure", "dropped"], "DONE", actions=record_result),
        Rule("RUNNING", ["retry", "unknown"], actions=record_result),
    ]
    chart = Chart("c", ["NEW", "RUNNING", FINISHED], rules, effects=[effect_type])
    assert check(chart, worlds=[World("w", inputs="c", late={"job": late})])
    return results


def test_a_receipt_reaches_the_chart_with_its_data_and_reason():
    receipts = [
        Receipt.success({"ticket": "T1"}),
        Receipt.failure("no such order", final=True, data={"fields": {}}),
        Receipt.dropped("overtaken"),
        Receipt.unknown("timed out"),
    ]

    assert collect_results(receipts) == {
        ("success", ("ticket",), "", False),
        ("failure", ("fields",), "no such order", True),
        ("dropped", (), "overtaken", False),
        ("unknown", (), "timed out", True),
    }


def test_a_failure_that_is_not_final_is_both_retried_and_exhausted():
    assert collect_results([Receipt.failure("offline")]) == {
        ("retry", (), "offline", False),
        ("failure", (), "offline", False),
    }


def test_a_function_derives_the_receipts_from_the_effect():
    results = collect_results(lambda moment, effect: [Receipt.success(effect.data)])

    assert results == {("success", ("key",), "", False)}


@pytest.mark.parametrize("late", [["success"], lambda moment, effect: ["success"]])
def test_a_late_value_that_is_not_a_receipt_is_bad_input(late):
    with pytest.raises(BadInput, match="Receipts"):
        collect_results(late)


@pytest.mark.parametrize(("idempotent", "expected_attempts"), [(False, {1}), (True, {1, 2})])
def test_only_an_idempotent_effect_is_resent_after_unknown(idempotent, expected_attempts):
    attempts = set()

    def record_attempts(moment):
        attempts.update(effect.attempts for effect in moment.delivered)
        return True

    rule = Rule("NEW", "started", "SENT", actions=lambda data, event: Emit("job"))
    chart = Chart("c", ["NEW", "SENT"], [rule], effects=[EffectType("job", idempotent=idempotent)])

    check(chart, worlds=[World("w", late=["job"], promises=record_attempts)])

    assert attempts == expected_attempts


def is_never_abandoned(moment):
    """An order does not stay PAYING when nothing more will happen."""
    return not (moment.is_quiescent and "PAYING" in moment.objects["order/main"].state)


def test_quiescence_exposes_an_unknown_outcome_that_nothing_follows_up():
    world = World("w", promises=is_never_abandoned)
    paying = State("PAYING", timers=[Timer("timed_out", timedelta(minutes=5))])
    rules = [
        Rule("NEW", "placed", "PAYING", actions=lambda data, event: Emit("charge")),
        Rule("PAYING", ["charged", "timed_out"], "DONE"),
    ]
    charge = EffectType("charge", on_success="charged")
    with_timeout = Chart("order", ["NEW", paying, FINISHED], rules, effects=[charge])

    (finding,) = check(build_order_chart(), worlds=[world]).errors

    assert summarize_path(finding) == ["placed", "order/main#charge.1", "unknown"]
    assert check(with_timeout, worlds=[world])


def build_nested_timer_chart():
    polling = State("POLLING", timers=[Timer("polled", timedelta(minutes=10))])
    live = State("LIVE", [polling], timers=[Timer("expired", timedelta(hours=2))])
    rules = [Rule("POLLING", "polled", "POLLING"), Rule("LIVE", "expired", "DONE")]
    return Chart("c", [live, FINISHED], rules)


@pytest.mark.parametrize(
    ("options", "expected_states", "expected_bounds"),
    [
        ({}, 25, []),
        ({"timer_races": False}, 13, ["no timer races"]),
        ({"timers": "polled", "ignore": "unused"}, 1, ["timers polled", "ignoring unused"]),
        ({"timers": ()}, 1, ["no timers"]),
    ],
)
def test_a_world_bounds_its_timers_and_reports_it(options, expected_states, expected_bounds):
    report = check(build_nested_timer_chart(), worlds=[World("w", inputs=(), **options)])

    assert report
    assert (report.states, report.worlds[0].bounds) == (expected_states, expected_bounds)
