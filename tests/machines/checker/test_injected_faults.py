"""Faults injected into the built-in charts: `check` finds each, and `simulate` reproduces it."""

import sys
from copy import copy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from phaseline.machines import BUILT_IN, Chart, Rule, Send
from phaseline.machines.conversation import Situation
from phaseline.machines.conversation.progress import Progress

FAULTS = []


def register_fault(expected_subject, expected_step_count, world_name=None):
    """Register a function that returns a faulty chart. The step count includes the setup.

    With `world_name`, only that one of the chart's worlds is explored, to save time.
    """

    def append_case(inject_fault):
        case = inject_fault, world_name, expected_subject, expected_step_count
        FAULTS.append(pytest.param(*case, id=inject_fault.__name__))

    return append_case


def edit_edges(chart_name, edit_edge):
    chart = BUILT_IN[chart_name]
    return chart.replace_edges(map(edit_edge, chart.edges))


def remove_function(chart_name, function_name):
    """Return the chart without the guard or action named `function_name`."""

    def filter_functions(functions):
        return tuple(function for function in functions if function.__name__ != function_name)

    def edit_edge(edge):
        guards, actions = filter_functions(edge.guards), filter_functions(edge.actions)
        return replace(edge, guards=guards, actions=actions)

    return edit_edges(chart_name, edit_edge)


def append_action(chart_name, event, action):
    return edit_edges(
        chart_name,
        lambda edge: (
            replace(edge, actions=(*edge.actions, action)) if edge.event == event else edge
        ),
    )


def rebuild_chart(chart_name, **arguments):
    return Chart(**BUILT_IN[chart_name]._arguments | arguments)


def clear_final(states, name):
    return [replace(state, final=False) if state.name == name else state for state in states]


def replace_part(parent_name, new_part):
    chart = copy(BUILT_IN[parent_name])
    chart.parts = tuple(new_part if part.name == new_part.name else part for part in chart.parts)
    return chart


def suppress_gate_reason(monkeypatch, method_name, suppressed):
    find_reasons = getattr(Progress, method_name)
    monkeypatch.setattr(
        Progress,
        method_name,
        lambda progress: (reason for reason in find_reasons(progress) if reason != suppressed),
    )
    return BUILT_IN["conversation"]


@register_fault("no_request_is_repeated", 3, "changes while a request is under way")
def omit_already_sent_from_the_gate(monkeypatch):
    return suppress_gate_reason(monkeypatch, "find_summary_reasons", "ALREADY_SENT")


@register_fault("questions_are_wanted", 3, "questions, budgets and pauses")
def omit_paused_from_the_gate(monkeypatch):
    return suppress_gate_reason(monkeypatch, "find_control_reasons", "PAUSED")


@register_fault("summary_follows_success", 3, "every receipt")
def commit_the_summary_on_unknown(monkeypatch):
    def commit_summary(request, event):
        submission = {"fields": event.data.data["fields"]}
        return Send(f"requirement/{event.id}", "summary_committed", submission, optional=True)

    return replace_part(
        "conversation", append_action("request", "operation_unknown", commit_summary)
    )


@register_fault("asks_only_while_in_control", 3, "questions, budgets and pauses")
def ask_during_a_handoff(monkeypatch):
    monkeypatch.setattr(Situation, "under_human", False)
    return suppress_gate_reason(monkeypatch, "find_control_reasons", "HUMAN_IN_CONTROL")


@register_fault("ai_is_silent_under_handoff", 3, "late summaries")
def deliver_a_queued_reply_during_a_handoff(monkeypatch):
    chart = BUILT_IN["conversation"]
    return chart.extend(effects=[replace(chart.effects["reply"], condition=None)])


@register_fault("cancel_is_final", 3, "after a cancel")
def resume_a_cancelled_requirement(monkeypatch):
    phase, control = BUILT_IN["requirement"].root.state.regions
    regions = [replace(phase, states=clear_final(phase.states, "TERMINATED")), control]
    requirement = rebuild_chart("requirement", regions=regions)
    rule = Rule("TERMINATED", "user_resumed", "COLLECTING")
    return replace_part("conversation", requirement.extend(rules=[rule]))


@register_fault("minor_change_reopens_nothing", 2, "each field after the summary")
def reopen_the_summary_on_a_minor_change(monkeypatch):
    return replace_part("conversation", remove_function("requirement", "changes_summary"))


@register_fault("summary_follows_success", 4, "changes while a request is under way")
def commit_an_outdated_summary(monkeypatch):
    return replace_part("conversation", remove_function("requirement", "matches_submission"))


@register_fault("nothing_stays_owed", 4, "every receipt")
def lose_a_cancel_during_a_submission(monkeypatch):
    return replace_part("conversation", remove_function("request", "mark_cancelled"))


@register_fault("final_states_are_permanent", 2)
def restart_a_cancelled_task(monkeypatch):
    states = clear_final(BUILT_IN["task"].root.state.children, "CANCELLED")
    return rebuild_chart("task", states=states).extend(
        rules=[Rule("CANCELLED", "started", "EXECUTING")]
    )


@register_fault("session_deletion_keeps_assets", 3)
def supersede_judgments_on_session_deletion(monkeypatch):
    def supersede_judgments(session, event):
        judgments = event.find("judgment", "CURRENT", session=event.id)
        return [Send(judgment.ref, "superseded") for judgment in judgments]

    return append_action("session", "deleted", supersede_judgments)


@register_fault("context_is_within_budget", 4)
def admit_held_messages_beyond_the_budget(monkeypatch):
    def admit_all_messages(session, event):
        return session.model_copy(update={"tokens": session.tokens + sum(session.held), "held": []})

    return append_action("session", "resumed", admit_all_messages)


@register_fault("group_can_progress", 1)
def ignore_a_lost_prerequisite(monkeypatch):
    task = edit_edges(
        "task",
        lambda edge: (
            replace(edge, target=None, targets=(), actions=())
            if edge.event == "prerequisite_lost"
            else edge
        ),
    )
    chart = copy(BUILT_IN["task_group"])
    chart.parts = (*chart.parts, task)
    return chart


@register_fault("is_merged", 1)
def block_the_merge_of_an_impaired_group(monkeypatch):
    def is_unimpaired(group, event):
        """No task failed or was degraded."""
        return not group.impaired

    return edit_edges(
        "task_group",
        lambda edge: (
            replace(edge, guards=(*edge.guards, is_unimpaired))
            if edge.target and edge.target.id == "MERGED"
            else edge
        ),
    )


@register_fault("declined_payload_is_erased", 3)
def keep_a_rejected_payload(monkeypatch):
    return remove_function("candidate", "erase_content")


@register_fault("only_confirmation_writes", 1)
def let_the_ai_confirm_a_candidate(monkeypatch):
    chart = BUILT_IN["candidate"]
    return chart.extend(events=[replace(chart.events["confirmed"], senders=("user", "ai"))])


@register_fault("signal_reports_new_condition", 2)
def signal_on_every_observation(monkeypatch):
    return remove_function("judgment", "touches_armed_condition")


@register_fault("rejected_credential_is_unused", 3)
def forget_a_rejected_credential_on_enabling(monkeypatch):
    return BUILT_IN["provider"].extend(rules=[Rule("DISABLED", "enabled", "UNKNOWN")])


@pytest.mark.parametrize(
    ("inject_fault", "world_name", "expected_subject", "expected_step_count"), FAULTS
)
def test_an_injected_fault_is_found_by_a_short_scenario_that_reproduces_it(
    cli, monkeypatch, inject_fault, world_name, expected_subject, expected_step_count
):
    chart = copy(inject_fault(monkeypatch))
    if world_name:
        chart.worlds = [world for world in chart.worlds(chart) if world.name == world_name]
    monkeypatch.setitem(sys.modules, "faulty", SimpleNamespace(CHART=chart))

    options = "--json", "--save", "found", "--limit", "100"
    (report,) = cli.check("check", "faulty:CHART", *options, exit_code=1).json["charts"]

    step_counts = {
        finding["subject"]: len(finding["scenario"]["steps"])
        for finding in report["findings"]
        if finding["scenario"]
    }
    assert report["outcome"] == "failed"
    assert step_counts.get(expected_subject) == expected_step_count, step_counts
    (path,) = (path for path in Path("found").iterdir() if expected_subject in path.read_text())
    output = " ".join(cli.check("simulate", path, exit_code=1).stdout.split())
    assert f"{expected_subject} does not hold" in output or f"{expected_subject} can no" in output
