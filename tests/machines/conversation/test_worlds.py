"""The checker's worlds pass the example assistant, and find faults planted in its charts."""

from copy import copy
from dataclasses import replace
from pathlib import Path

import pytest

from phaseline.machines.checker import check
from phaseline.machines.conversation import (
    Assistant,
    Form,
    Progress,
    conversation_chart,
    turn_actions,
)

EXAMPLE = Path(__file__).parents[3] / "docs" / "examples" / "after_sales.yaml"


@pytest.fixture(scope="module")
def chart():
    return conversation_chart(Assistant.load(EXAMPLE))


def edit_part(chart, part_name, edit_edge):
    """Return `chart` with `edit_edge` applied to every rule of one part."""
    edited = copy(chart)
    edited.parts = tuple(
        part.replace_edges(map(edit_edge, part.edges)) if part.name == part_name else part
        for part in chart.parts
    )
    return edited


def remove_function(name):
    def edit_edge(edge):
        guards, actions = (
            tuple(function for function in functions if function.__name__ != name)
            for functions in (edge.guards, edge.actions)
        )
        return replace(edge, guards=guards, actions=actions)

    return edit_edge


def submit_without_confirmation(chart, monkeypatch):
    monkeypatch.setattr(Progress, "needs_confirmation", False)
    return chart


def keep_confirmation_after_change(chart, monkeypatch):
    def remain_in_state(edge):
        is_reset = (edge.source.id, edge.event) == ("COLLECTING", "fields_changed")
        return replace(edge, target=None) if is_reset else edge

    return edit_part(chart, "requirement", remain_in_state)


def let_ai_approve(chart, monkeypatch):
    return chart.extend(events=[replace(chart.events["approved"], senders=("human", "ai"))])


def send_ai_text_under_handoff(chart, monkeypatch):
    return chart.extend(effects=[replace(chart.effects["reply"], condition=None)])


def accept_outdated_result(chart, monkeypatch):
    return edit_part(chart, "requirement", remove_function("is_result_current"))


def charge_undelivered_question_silently(chart, monkeypatch):
    """The behaviour of release 0.1.0."""
    monkeypatch.setattr(turn_actions, "is_question_delivered", lambda situation: True)
    monkeypatch.setattr(turn_actions.Draft, "queue_notice", lambda draft, notice: None)
    return chart


def report_no_unknown_operation(chart, monkeypatch):
    """The behaviour of release 0.1.0."""
    return edit_part(chart, "request", remove_function("report_delay"))


def report_no_blocked_cancel(chart, monkeypatch):
    return edit_part(chart, "request", remove_function("report_blocked_cancel"))


@pytest.mark.parametrize(
    ("plant_fault", "world_name", "assertion"),
    [
        (submit_without_confirmation, "confirmations (repair)", "submission_is_confirmed"),
        (
            keep_confirmation_after_change,
            "changes around a confirmation (repair)",
            "submission_is_confirmed",
        ),
        (let_ai_approve, "approvals (refund)", "submission_is_approved"),
        (send_ai_text_under_handoff, "free text", "ai_is_silent_under_handoff"),
        (accept_outdated_result, "changes during a lookup (order_status)", "result_is_current"),
        (charge_undelivered_question_silently, "turns before delivery", "nobody_waits_untold"),
        (report_no_unknown_operation, "every receipt", "nobody_waits_untold"),
        (report_no_blocked_cancel, "permissions", "denial_or_cancel_arrives"),
    ],
)
def test_a_planted_fault_is_found(chart, monkeypatch, plant_fault, world_name, assertion):
    faulty_chart = plant_fault(chart, monkeypatch)
    worlds = [world for world in chart.worlds(chart) if world.name == world_name]

    report = check(faulty_chart, worlds=worlds, limit=150)

    assert assertion in [finding.subject for finding in report.errors]


@pytest.mark.parametrize("review", [{"confirm": True}, {"approval": "human"}])
def test_key_changes_under_a_human_agent_are_submitted_only_after_review(review):
    source = {"name": "visit", "fields": {"site": {"change": "key"}}, "required": ["site"]}
    chart = conversation_chart(Form.parse(source | review))
    worlds = [
        replace(world, depth=14, goals=())
        for world in chart.worlds(chart)
        if world.name == "key changes under a human agent"
    ]

    report = check(chart, worlds=worlds)

    assert report.errors == []
    assert [world.complete for world in report.worlds] == [True]


def test_the_steps_of_every_form_of_the_example_pass_conclusively(chart):
    """The remaining worlds do not depend on the form, and run for the built-in charts."""
    worlds = [
        world
        for world in chart.worlds(chart)
        if any(name in world.name for name in chart.settings.forms)
    ]

    report = check(chart, worlds=worlds)

    assert (report.findings, report.gaps) == ([], [])
    assert len(report.worlds) > 15 and all(world.complete for world in report.worlds)
