"""The findings of exploration, and the cases in which it is inconclusive."""

import pytest
from support.checker import (
    FINISHED,
    Counter,
    build_counter_chart,
    get_only_finding,
    increment_counter,
    is_small,
    summarize_path,
)

from phaseline.machines import (
    BadInput,
    Chart,
    Data,
    EffectType,
    Emit,
    Event,
    EventType,
    Receipt,
    Rule,
    Send,
    State,
    Update,
)
from phaseline.machines.checker import World, check
from phaseline.machines.engine import Unbound


class Score(Data):
    points: int


def test_a_broken_invariant_comes_with_its_shortest_path():
    finding = get_only_finding(check(build_counter_chart(invariants=[is_small])))

    assert (finding.severity, finding.code, finding.subject) == (
        "error",
        "broken_invariant",
        "is_small",
    )
    assert summarize_path(finding) == ["added"] * 3


def test_unbounded_data_is_inconclusive_and_the_growing_field_is_named():
    report = check(build_counter_chart(), limit=200)

    assert not report
    assert report.outcome == "inconclusive"
    assert "more than 200 states" in report.gaps[0]
    assert "c.n" in report.gaps[0]


@pytest.mark.parametrize(
    ("bound", "states", "expected_text"),
    [
        ({"ignore": ["n"]}, 2, "ignoring n"),
        ({"depth": 3}, 7, "stopped at depth 3"),
        ({"within": lambda moment: moment.objects["c/main"].data.n < 2}, 5, "within <lambda>"),
    ],
)
def test_a_declared_bound_makes_it_conclusive_and_is_reported(bound, states, expected_text):
    report = check(build_counter_chart(worlds=[World("w", **bound)]))

    assert (report.outcome, report.states, report.worlds[0].bounds) == (
        "passed",
        states,
        [expected_text],
    )


def test_ignoring_data_that_decides_something_is_not_a_pass():
    chart = build_counter_chart(invariants=[is_small], worlds=[World("w", ignore=["n"])])

    report = check(chart)

    assert report.outcome == "inconclusive"
    assert "ignores data that decides" in report.gaps[0]


def test_a_runaway_cascade_is_found():
    echo = Rule("OPEN", "pinged", actions=lambda data, event: Send(event.ref, "pinged"))

    finding = get_only_finding(check(Chart("c", ["OPEN"], [echo])))

    assert (finding.code, summarize_path(finding)) == ("runaway_cascade", ["pinged"])


def test_an_exception_in_an_action_is_found():
    split = Rule("OPEN", "closed", "DONE", actions=lambda data, event: Update(n=6 // (2 - data.n)))

    finding = check(build_counter_chart(split)).errors[0]

    assert (finding.code, summarize_path(finding)) == ("exception", ["added", "added", "closed"])
    assert "ZeroDivisionError" in finding.message


def is_high(data, event):
    """It is over 90."""
    return event.data.points > 90


def is_fair(data, event):
    """It is over 50."""
    return event.data.points > 50


def build_exam_chart(*rules, points=(95, 60), **options):
    scored = EventType("scored", Score, examples=[{"points": n} for n in points])
    ends = [State("TOP", final=True), State("PASS", final=True)]
    rules = [Rule("NEW", "scored", "TOP", guard=is_high), *rules]
    return Chart("exam", ["NEW", *ends], rules, events=[scored], **options)


def test_two_guards_true_at_once_are_an_error_unless_the_order_is_declared():
    second = Rule("NEW", "scored", "PASS", guard=is_fair)

    finding = get_only_finding(check(build_exam_chart(second)))

    assert (finding.severity, finding.code) == ("error", "overlapping_guards")
    assert finding.scenario["steps"] == [{"send": "scored", "data": {"points": 95}}]
    assert check(build_exam_chart(second, worlds=[World("w", ordered=["scored"])])).findings == []


def test_an_unguarded_last_rule_is_an_else():
    assert check(build_exam_chart(Rule("NEW", "scored", "PASS"))).findings == []


def test_a_gap_between_guarded_cases_falls_through():
    def is_middling(data, event):
        """It is between 50 and 90."""
        return 50 < event.data.points <= 90

    second = Rule("NEW", "scored", "PASS", guard=is_middling)

    finding = get_only_finding(check(build_exam_chart(second, points=(95, 60, 10))))

    assert (finding.severity, finding.code) == ("warning", "fall_through")
    assert finding.scenario["steps"] == [{"send": "scored", "data": {"points": 10}}]


def test_a_lone_guard_declares_its_rejection_with_a_docstring():
    def build_chart(guard):
        rules = [
            Rule("OPEN", "added", guard=guard, actions=increment_counter),
            Rule("OPEN", "closed", "DONE"),
        ]
        return Chart("c", ["OPEN", FINISHED], rules, data=Counter)

    assert check(build_chart(is_small)).findings == []
    assert (
        get_only_finding(check(build_chart(lambda data, event: data.n < 3))).code == "fall_through"
    )


def test_a_rule_that_no_input_fires_is_a_warning():
    finding = get_only_finding(check(build_exam_chart(Rule("NEW", "scored", "PASS"), points=[60])))

    assert (finding.severity, finding.code) == ("warning", "idle_rule")
    assert "is_high" in finding.subject


@pytest.mark.parametrize(
    ("rule", "events"),
    [
        (Rule("OPEN", "paid", "DONE"), [EventType("paid", Score)]),
        (Rule("OPEN", "paid", "DONE", guard=lambda data, event: event.data.get("ok")), []),
        (Rule("OPEN", "paid", "DONE", actions=lambda data, event: Update(n=event.data["n"])), []),
    ],
)
def test_a_payload_with_no_example_is_inconclusive(rule, events):
    report = check(Chart("c", ["OPEN", FINISHED], [rule], events=events))

    assert (report.outcome, report.errors) == ("inconclusive", [])
    assert "no example of the data of paid" in report.gaps[0]


def test_a_chart_that_cannot_be_created_is_inconclusive():
    report = check(Chart("c", ["OPEN", FINISHED], [Rule("OPEN", "closed", "DONE")], data=Score))

    assert report.outcome == "inconclusive"
    assert "`example`" in report.gaps[0]


@pytest.mark.parametrize(
    ("world", "expected_text"),
    [
        (World("w", inputs=[Event("c/mian", "closed")]), "Did you mean c/main?"),
        (World("w", setup=[Event("c/main", "closed"), Event("c/main", "added")]), "setup"),
        (World("w", timers=["expried"], depth=1), "lists the timer expried"),
        (World("w", late={"ping": [Receipt.success()]}, depth=1), "never emitted"),
    ],
)
def test_a_typo_in_a_world_is_inconclusive(world, expected_text):
    report = check(build_counter_chart(worlds=[world]))

    assert report.outcome == "inconclusive"
    assert expected_text in report.gaps[0]


@pytest.mark.parametrize(
    ("world", "expected_text"),
    [
        (World("w", inputs=[Event("c/main", "cloesd")]), "Did you mean closed?"),
        (World("w", promises=[lambda moment: moment.objects["c/x"]]), "raised KeyError"),
        (World("w", remember=lambda moment: []), "hashable"),
        ("w", "not a World"),
    ],
)
def test_a_world_that_cannot_run_is_bad_input(world, expected_text):
    with pytest.raises(BadInput, match=expected_text):
        check(build_counter_chart(worlds=[world]))


def test_a_world_takes_one_name_for_a_list_and_refuses_what_is_no_input():
    assert check(build_counter_chart(worlds=World("w", inputs="c", ignore="c.n")))
    with pytest.raises(BadInput, match="`setup` of the world 'w' must be a list of Events"):
        World("w", setup=["closed"])


def test_unbound_guards_are_tried_both_ways_and_the_scenario_records_their_results():
    def is_not_lost(data, event):
        return "LOST" not in event.state

    rules = [
        Rule(
            "NEW", "sent", "DONE", guard=[Unbound("is_paid"), Unbound("is_blocked", negated=True)]
        ),
        Rule("NEW", "sent", "LOST", guard=Unbound("is_paid")),
        Rule("NEW", "sent"),
    ]
    chart = Chart("c", ["NEW", FINISHED, State("LOST", final=True)], rules)

    assert (check(chart).states, check(chart).findings) == (3, [])
    chart.invariants = (is_not_lost,)
    assert get_only_finding(check(chart)).scenario["steps"] == [
        {"send": "sent", "guards": {"is_paid": True, "is_blocked": True}}
    ]


def test_misspelt_states_and_effects_are_errors_and_other_undeclared_effects_are_not():
    rule = Rule(
        "OPEN",
        "closed",
        "DONE",
        guard=lambda data, event: "DOME" not in event.state and "OPNE" not in event.state,
        actions=lambda data, event: [Emit("chrage"), Emit("mail")],
    )

    report = check(Chart("c", ["OPEN", FINISHED], [rule], effects=[EffectType("charge")]))

    assert {finding.code for finding in report.findings} == {"unknown_name"}
    assert {finding.subject for finding in report.errors} == {"c: chrage", "c: OPNE"}
    assert [finding.subject for finding in report.warnings] == ["c: DOME"]


def test_a_defect_in_every_state_is_reported_each_time_with_a_bounded_number_of_scenarios():
    names = [f"S{index}" for index in range(120)]
    rules = [
        Rule(name, "next", names[(index + 1) % 120], guard=Unbound("is_ready"))
        for index, name in enumerate(names)
    ]

    findings = check(Chart("ring", names, rules)).findings

    assert [finding.code for finding in findings] == ["fall_through"] * 120
    assert [finding.scenario is not None for finding in findings] == [True] * 100 + [False] * 20
