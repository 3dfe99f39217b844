"""Goals that become unreachable, and objects that can no longer change state."""

import pytest
from support.checker import (
    FINISHED,
    Counter,
    build_counter_chart,
    get_only_finding,
    increment_counter,
    summarize_path,
)

from phaseline.machines import (
    Chart,
    Create,
    Rule,
    Send,
)
from phaseline.machines.checker import World, check, follow


def test_an_object_whose_guards_block_every_exit_is_stuck():
    def is_below_two(data, event):
        """It is not full."""
        return data.n < 2

    rules = [
        Rule("OPEN", "added", guard=is_below_two, actions=increment_counter),
        Rule("OPEN", "closed", "DONE", guard=is_below_two),
    ]
    chart = Chart("c", ["OPEN", FINISHED], rules, data=Counter)

    finding = get_only_finding(check(chart))

    assert (finding.code, finding.subject, summarize_path(finding)) == (
        "stuck",
        "OPEN",
        ["added"] * 2,
    )
    steps = finding.scenario["steps"]
    assert [other.code for other in follow(chart, finding.world, steps)] == ["stuck"]
    assert follow(chart, finding.world, steps[:1]) == []


def test_a_goal_must_remain_reachable():
    def is_done(moment):
        return "DONE" in moment.objects["c/main"].state

    rules = [
        Rule("A", "left", "B"),
        Rule("B", "spun", "C"),
        Rule("C", "spun", "B"),
        Rule("A", "closed", "DONE"),
    ]

    finding = get_only_finding(
        check(Chart("c", ["A", "B", "C", FINISHED], rules, worlds=[World("w", goals=[is_done])]))
    )

    assert (finding.code, finding.subject, summarize_path(finding)) == (
        "stuck",
        "is_done",
        ["left"],
    )


def is_unlocked(data, event):
    """The lock is open."""
    return False


def is_closed(moment):
    return "DONE" in moment.objects["c/main"].state


def is_below_three(moment):
    return moment.objects["c/main"].data.n < 3


BOUNDS = [
    {"within": is_below_three},
    {"depth": 3},
    {"within": is_below_three, "goals": is_closed, "inputs": "c"},
]


@pytest.mark.parametrize("bound", BOUNDS)
def test_a_counter_that_grows_past_the_bound_hides_no_stuck_state(bound):
    chart = build_counter_chart(
        Rule("OPEN", "closed", "DONE", guard=is_unlocked), worlds=[World("w", **bound)]
    )

    report = check(chart)

    assert (report.outcome, get_only_finding(report).code) == ("inconclusive", "stuck")
    assert (
        "rejects closed (guard_failed): is_unlocked does not hold"
        in get_only_finding(report).message
    )


@pytest.mark.parametrize("bound", BOUNDS)
def test_an_exit_beyond_the_bound_is_found(bound):
    def is_large(data, event):
        """There are ten."""
        return data.n > 9

    report = check(
        build_counter_chart(Rule("OPEN", "closed", "DONE", guard=is_large)),
        worlds=[World("w", **bound)],
    )

    assert (report.outcome, report.findings) == ("passed", [])


def test_a_stuck_part_is_found_with_the_rejected_send():
    rule = Rule("OUT", "returned", "DONE", actions=lambda data, event: Send("c/gone", "lent"))
    lend = Rule("NEW", "lent", "DONE", actions=lambda data, event: Create("loan/1"))

    report = check(
        Chart("c", ["NEW", FINISHED], [lend], parts=[Chart("loan", ["OUT", FINISHED], [rule])])
    )

    assert (get_only_finding(report).severity, get_only_finding(report).subject) == (
        "error",
        "loan: OUT",
    )
    assert "there is no c/gone" in get_only_finding(report).message
