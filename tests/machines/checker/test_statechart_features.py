"""Eventless rules, completion, raised events, history, invocations and regions in the checker."""

import pytest
from support.checker import (
    FINISHED,
    Counter,
    get_only_finding,
    increment_counter,
    is_small,
    summarize_findings,
    summarize_path,
)

from phaseline.machines import (
    ALWAYS,
    DONE,
    Chart,
    History,
    Invoke,
    Raise,
    Region,
    Rule,
    State,
)
from phaseline.machines.checker import World, check
from phaseline.machines.engine import Unbound


def is_not_lost(data, event):
    return "LOST" not in event.state


def test_a_state_that_is_only_passed_through_is_reached_and_is_no_dead_end():
    rules = [
        Rule("IDLE", "tried", "CHOICE", actions=increment_counter),
        Rule("CHOICE", ALWAYS, "IDLE", guard=is_small),
        Rule("CHOICE", ALWAYS, "DONE"),
    ]

    report = check(Chart("c", ["IDLE", "CHOICE", FINISHED], rules, data=Counter))

    assert (report.findings, report.states) == ([], 4)
    assert [(row.event, row.when, row.after) for row in report.table if row.state == "CHOICE"] == [
        (ALWAYS, "is_small", "IDLE"),
        (ALWAYS, "not is_small", "DONE"),
    ]


def test_an_event_rule_in_a_state_that_is_always_left_at_once_is_dead():
    rules = [Rule("NEW", ALWAYS, "DONE"), Rule("NEW", "lost", "LOST")]

    report = check(Chart("c", ["NEW", FINISHED, State("LOST", final=True)], rules))

    assert summarize_findings(report) == [
        ("error", "unreachable_state", "LOST"),
        ("error", "dead_rule", "NEW: lost -> LOST"),
    ]


def test_an_endless_eventless_loop_is_a_runaway_cascade():
    rules = [
        Rule("NEW", "started", "A"),
        Rule("A", ALWAYS, "B", guard=is_small),
        Rule("B", ALWAYS, "A"),
    ]

    finding = get_only_finding(check(Chart("c", ["NEW", "A", "B"], rules, data=Counter)))

    assert (finding.code, summarize_path(finding)) == ("runaway_cascade", ["started"])


@pytest.mark.parametrize(
    "rule",
    [
        Rule("LOADING", ALWAYS, "IDLE"),
        Rule("LOADING", "loaded", "IDLE"),
    ],
)
def test_a_state_that_one_commit_leaves_and_enters_again_is_not_stuck(rule):
    actions = [] if rule.event == ALWAYS else [lambda data, event: Raise("loaded")]
    rules = [Rule("IDLE", "refreshed", "LOADING", actions=actions), rule]

    report = check(Chart("c", ["IDLE", "LOADING"], rules))

    assert (report.findings, report.states) == ([], 1)


def test_an_imported_callback_that_returns_to_the_source_state_is_not_stuck():
    transitions = [
        {"trigger": "refresh", "source": "idle", "dest": "loading", "after": "finish"},
        {"trigger": "finish", "source": "loading", "dest": "idle"},
    ]
    config = {"states": ["idle", "loading"], "initial": "idle", "transitions": transitions}

    assert check(Chart.from_transitions(config)).findings == []


def build_job_chart(*rules):
    regions = [
        Region("upload", ["UPLOADING", State("UPLOADED", final=True)]),
        Region("scan", ["SCANNING", State("SCANNED", final=True)]),
    ]
    rules = [Rule("UPLOADING", "uploaded", "UPLOADED"), *rules]
    return Chart("c", [State("OPEN", regions=regions), FINISHED], rules)


def test_a_completion_rule_fires_once_every_region_is_final():
    report = check(
        build_job_chart(Rule("SCANNING", "scanned", "SCANNED"), Rule("OPEN", DONE, "DONE"))
    )

    assert (report.findings, report.states) == ([], 4)


def test_a_completion_rule_is_dead_if_one_region_never_finishes():
    findings = summarize_findings(check(build_job_chart(Rule("OPEN", DONE, "DONE"))))

    assert ("error", "unreachable_state", "DONE") in findings
    assert ("error", "dead_rule", "OPEN: (done) -> DONE") in findings


@pytest.mark.parametrize(("deep", "expected_findings"), [(True, 1), (False, 0)])
def test_history_distinguishes_states_and_is_restored(deep, expected_findings):
    def is_not_resumed_loud(moment):
        resumed = any(entry.event == "resumed" for entry in moment.entries)
        return not (resumed and "LOUD" in moment.objects["c/main"].state)

    states = [State("ON", [State("PLAYING", ["QUIET", "LOUD"])]), "OFF"]
    rules = [
        Rule("QUIET", "raised", "LOUD"),
        Rule("ON", "stopped", "OFF"),
        Rule("OFF", "resumed", History("ON", deep=deep)),
    ]

    report = check(Chart("c", states, rules, worlds=[World("w", promises=is_not_resumed_loud)]))

    paths = [summarize_path(finding) for finding in report.findings]
    assert paths == [["raised", "stopped", "resumed"]] * expected_findings


def test_a_configuration_that_only_history_leads_to_is_in_the_table():
    regions = [
        Region("player", [State("ON", ["RADIO", "DISC"]), "OFF"]),
        Region("lock", ["UNLOCKED", "LOCKED"]),
    ]
    rules = [
        Rule("RADIO", "switched", "DISC"),
        Rule("ON", "stopped", "OFF"),
        Rule("OFF", "resumed", History("ON")),
        Rule("UNLOCKED", "locked", "LOCKED"),
    ]

    report = check(Chart("c", regions=regions, rules=rules))

    assert report.findings == []
    assert {
        row.after for row in report.table if (row.state, row.event) == ("OFF, LOCKED", "resumed")
    } == {"RADIO, LOCKED", "DISC, LOCKED"}


def build_invoking_chart(**options):
    loading = State("LOADING", invoke=Invoke("fetch", on_success="loaded", on_failure="failed"))
    rules = [
        Rule("IDLE", "started", "LOADING"),
        Rule("LOADING", ["cancelled", "failed"], "IDLE"),
        Rule("LOADING", "loaded", "DONE"),
    ]
    return Chart("c", ["IDLE", loading, FINISHED], rules, **options)


def test_an_invocation_is_explored_with_every_receipt_in_finitely_many_states():
    report = check(build_invoking_chart(), limit=500)

    assert (report.outcome, report.findings) == ("passed", [])


def test_the_late_receipt_of_an_exited_invocation_is_explored_and_completes_nothing():
    late_receipts = []

    def is_completed_by_own_receipt(moment):
        before = moment.before.get("c/main")
        for effect, outcome in moment.receipts:
            is_current = effect.number == max(
                other.number for other in (effect, *moment.outbox.values())
            )
            if outcome == "success" and "LOADING" in before.state and not is_current:
                late_receipts.append(effect.id)
                return "LOADING" in moment.objects["c/main"].state
        return True

    assert check(build_invoking_chart(worlds=[World("w", promises=is_completed_by_own_receipt)]))
    assert late_receipts


def test_a_final_region_that_ends_the_object_before_another_finishes_is_a_warning():
    regions = [
        Region("payment", ["UNPAID", State("PAID", final=True)]),
        Region("shipping", ["PACKING", State("SHIPPED", final=True)]),
    ]
    separate = [Rule("UNPAID", "paid", "PAID"), Rule("PACKING", "shipped", "SHIPPED")]
    together = [Rule("UNPAID", "settled", "PAID"), Rule("PACKING", "settled", "SHIPPED")]

    report = check(Chart("order", regions=regions, rules=separate))

    assert summarize_findings(report) == [
        ("warning", "unfinished_region", "order: PAID / shipping"),
        ("warning", "unfinished_region", "order: SHIPPED / payment"),
    ]
    assert "its region shipping is in PACKING" in report.findings[0].message
    assert check(Chart("order", regions=regions, rules=together)).findings == []


LEAVE_FROM_A, LEAVE_FROM_B = Rule("A1", "go", "OUT"), Rule("B1", "go", "OUT")
MOVE_IN_A, MOVE_IN_B = Rule("A1", "go", "A2"), Rule("B1", "go", "B2")


def find_conflicts(rules, **options):
    regions = [Region("a", ["A1", "A2"]), Region("b", ["B1", "B2"])]
    chart = Chart("c", [State("BOTH", regions=regions), "OUT"], rules, **options)
    return [f.subject for f in check(chart).warnings if f.code == "conflicting_rules"]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([LEAVE_FROM_A, MOVE_IN_B], ["A1: go -> OUT / B1: go -> B2"]),
        ([MOVE_IN_A, LEAVE_FROM_B], ["A1: go -> A2 / B1: go -> OUT"]),
        ([MOVE_IN_A, MOVE_IN_B], []),
        ([LEAVE_FROM_A, LEAVE_FROM_B], []),
        ([MOVE_IN_A, Rule("BOTH", "go", "OUT")], []),
        (
            [
                Rule("A1", "go", "OUT", guard=Unbound("is_late")),
                Rule("B1", "go", "B2", guard=Unbound("is_late", negated=True)),
            ],
            [],
        ),
    ],
)
def test_a_rule_that_exits_the_source_of_a_rule_in_another_region_is_a_warning(rules, expected):
    assert find_conflicts(rules) == expected


def test_a_world_can_declare_that_the_order_of_regions_is_intended():
    assert find_conflicts([LEAVE_FROM_A, MOVE_IN_B], worlds=[World("w", ordered="go")]) == []
