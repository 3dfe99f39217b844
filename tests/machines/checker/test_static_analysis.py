"""The findings of static analysis, and the decision table."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from support.checker import (
    FINISHED,
    summarize_findings,
)
from transitions import Machine

from phaseline.machines import Chart, Region, Rule, State, Timer
from phaseline.machines.checker import check


def is_allowed(data, event):
    """It is always allowed."""
    return True


def test_the_smallest_chart_passes_with_no_world_declared():
    report = check(
        Chart(
            "door", ["SHUT", "OPEN"], [Rule("SHUT", "opened", "OPEN"), Rule("OPEN", "shut", "SHUT")]
        )
    )

    assert report
    assert (report.outcome, report.states, report.findings) == ("passed", 2, [])


def test_an_unreachable_state_is_reported_once_with_the_event_that_only_it_handles():
    lost = State("LOST", ["A", "B"])
    rules = [Rule("NEW", "closed", "DONE"), Rule("A", "found", "B")]

    report = check(Chart("c", ["NEW", lost, FINISHED], rules))

    assert not report
    assert summarize_findings(report) == [
        ("error", "unreachable_state", "LOST"),
        ("warning", "unhandled_event", "found"),
    ]


def test_a_state_with_no_exit_is_a_warning_unless_it_is_final():
    rules = [
        Rule("NEW", "closed", "DONE"),
        Rule("NEW", "parked", "PARKED"),
        Rule("PARKED", "noted"),
    ]

    report = check(Chart("c", ["NEW", "PARKED", FINISHED], rules))

    assert report.outcome == "passed"
    assert summarize_findings(report) == [("warning", "dead_end", "PARKED")]


def test_a_region_needs_no_exit_while_another_has_one():
    regions = [Region("a", ["UNSEEN", "SEEN"]), Region("b", ["OPEN", FINISHED])]
    rules = [Rule("UNSEEN", "seen", "SEEN"), Rule("OPEN", "closed", "DONE")]

    assert check(Chart("c", regions=regions, rules=rules)).findings == []


def test_a_rule_behind_an_unguarded_one_can_never_fire():
    rules = [Rule("NEW", "closed", "DONE"), Rule("NEW", "closed", "NEW", guard=is_allowed)]

    assert summarize_findings(check(Chart("c", ["NEW", FINISHED], rules))) == [
        ("error", "dead_rule", "NEW: closed [is_allowed] -> NEW")
    ]


def test_a_parent_rule_that_every_child_overrides_can_never_fire():
    rules = [Rule(["A", "B"], "closed", "DONE"), Rule("A", "moved", "B"), Rule("LIVE", "closed")]

    report = check(Chart("c", [State("LIVE", ["A", "B"]), FINISHED], rules))

    assert summarize_findings(report) == [("error", "dead_rule", "LIVE: closed")]


def test_a_timer_that_its_state_has_no_rule_for_is_an_error():
    waiting = State("WAITING", timers=[Timer("expired", timedelta(days=1))])
    rules = [
        Rule("WAITING", "paid", "PAID"),
        Rule("PAID", "closed", "DONE"),
        Rule("PAID", "expired"),
    ]

    report = check(Chart("c", [waiting, "PAID", FINISHED], rules))

    assert ("error", "unhandled_event", "expired") in summarize_findings(report)


def test_the_table_gives_the_rule_or_the_rejection_for_every_state_and_event():
    rules = [Rule("NEW", "opened", "OPEN", guard=is_allowed), Rule("OPEN", "closed", "DONE")]

    table = check(Chart("c", ["NEW", "OPEN", FINISHED], rules)).table

    assert [(row.state, row.event, row.when, row.code, row.after) for row in table] == [
        ("NEW", "opened", "is_allowed", "applied", "OPEN"),
        ("NEW", "opened", "not is_allowed", "guard_failed", ""),
        ("NEW", "closed", "", "wrong_state", ""),
        ("OPEN", "opened", "", "wrong_state", ""),
        ("OPEN", "closed", "", "applied", "DONE"),
        ("DONE", "opened", "", "final_state", ""),
        ("DONE", "closed", "", "final_state", ""),
    ]
    assert table[0].rules == ("NEW: opened [is_allowed] -> OPEN",)


def test_a_truncated_table_is_inconclusive_and_calls_nothing_unreachable():
    names = [f"S{n}" for n in range(30)]
    rules = [Rule(name, "next", names[(n + 1) % 30]) for n, name in enumerate(names)]

    report = check(Chart("c", names, rules), limit=10)

    assert (report.outcome, report.findings) == ("inconclusive", [])


@pytest.mark.parametrize(
    ("condition", "severity"), [("is_vaild", "error"), ("has_stock", "warning")]
)
@pytest.mark.filterwarnings("ignore:not everything in")
def test_a_condition_that_the_imported_model_lacks_is_reported(condition, severity):
    model = SimpleNamespace(is_valid=lambda: True)
    transitions = [["go", "a", "b", condition], ["go", "a", None], ["reset", "b", "a"]]
    machine = Machine(model, ["a", "b"], "a", transitions, auto_transitions=False)

    report = check(Chart.from_transitions(machine))

    assert summarize_findings(report) == [(severity, "undefined_condition", condition)]
