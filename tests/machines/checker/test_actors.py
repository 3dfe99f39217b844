"""The checker tries other actors exactly when a step reads `event.actor`."""

import sys
from importlib import import_module
from operator import attrgetter

import pytest
from support.checker import FINISHED, get_only_finding

from phaseline.machines import Chart, Create, Event, EventType, Rule, Send, State, Update
from phaseline.machines.checker import World, check
from phaseline.machines.engine import Unbound


def is_not_refunded(data, event):
    return "REFUNDED" not in event.state and data.get("by") != "operator"


def build_order_chart(*rules, first_state="OPEN", **options):
    states = [first_state, State("REFUNDED", final=True), FINISHED]
    rules = [*rules, Rule("OPEN", "closed", "DONE")]
    return Chart("order", states, rules, invariants=[is_not_refunded], **options)


def get_failing_step(report):
    (finding,) = (other for other in report.errors if other.code == "broken_invariant")
    return finding.scenario["steps"][-1]


@pytest.mark.parametrize(
    "source",
    [
        "from actor_helpers import is_operator",
        "lazy from actor_helpers import is_operator",
        "import actor_helpers\nis_operator = lambda event: actor_helpers.is_operator(event)",
        "is_operator = lambda event: getattr(event, 'act' + 'or') == 'operator'",
    ],
)
def test_a_guard_that_reads_the_actor_indirectly_meets_every_actor(tmp_path, monkeypatch, source):
    (tmp_path / "actor_helpers.py").write_text("is_operator = lambda e: e.actor == 'operator'")
    (tmp_path / "actor_guards.py").write_text(f"{source}\ndef guard(_, e): return is_operator(e)")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("actor_helpers", "actor_guards"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    rule = Rule("OPEN", "closed", "REFUNDED", guard=import_module("actor_guards").guard)

    report = check(build_order_chart(rule))

    assert get_failing_step(report) == {"send": "closed", "actor": "operator"}


def record_actor(data, event):
    return Update(by=attrgetter("actor")(event))


def test_an_exit_action_that_reads_the_actor_meets_every_actor():
    chart = build_order_chart(first_state=State("OPEN", on_exit=record_actor))

    report = check(chart, worlds=[World("w", inputs=[Event("order/main", "closed")])])

    assert get_failing_step(report) == {"send": "closed", "actor": "operator"}


def test_a_read_by_another_chart_in_the_cascade_counts():
    ledger = build_order_chart(Rule("OPEN", "noted", actions=record_actor))
    actions = [lambda data, event: [Create("order/1"), Send("order/1", "noted")]]
    chart = Chart("c", ["NEW", FINISHED], [Rule("NEW", "sent", "DONE", actions=actions)])

    report = check(chart, charts=[ledger], worlds=[World("w", inputs="c")])

    assert get_failing_step(report) == {"send": "sent", "actor": "operator"}


def test_actors_combine_with_the_results_of_unbound_guards():
    guards = [Unbound("is_shipped", negated=True), lambda data, event: event.actor == "human"]

    report = check(build_order_chart(Rule("OPEN", "closed", "REFUNDED", guard=guards)))

    expected_step = {"send": "closed", "actor": "human", "guards": {"is_shipped": False}}
    assert get_failing_step(report) == expected_step


def test_only_permitted_senders_are_tried_and_only_for_the_step_that_reads():
    def is_from_human(data, event):
        """Only an agent approves."""
        return event.actor == "human"

    rules = [Rule("OPEN", "approved", "DONE", guard=is_from_human), Rule("OPEN", "viewed")]
    events = [EventType("approved", senders=["user", "human"])]

    report = check(Chart("c", ["OPEN", FINISHED], rules, events=events))

    assert (report.findings, report.states, report.worlds[0].steps) == ([], 2, 3)


def test_an_input_that_names_its_actor_is_sent_by_no_other():
    world = World("w", inputs=[Event("c/main", "noted", actor="user")], goals=lambda moment: False)
    chart = Chart("c", ["OPEN"], [Rule("OPEN", "noted", actions=record_actor)])

    report = check(chart, worlds=[world])

    assert (report.states, get_only_finding(report).code) == (2, "stuck")
