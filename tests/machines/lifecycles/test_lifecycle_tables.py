"""Every pair of state and outside event, against tables written independently of the charts."""

import pytest

from phaseline.cli.main import main
from phaseline.machines import BUILT_IN
from phaseline.machines.engine import ACTORS
from phaseline.persistence import ManualClock, Store

OVER_BUDGET = "message_added message_added"
ALL_TASKS_DONE = " ".join(
    f"{event}@task/x.{name}"
    for name in ("quotes", "news", "report")
    for event in ("started", "result_produced")
)
FAILING = "failed:FAILED cancelled:CANCELLED"
WORKING = f"evidence_recorded evidence_missing:DEGRADED result_produced:COMPLETED {FAILING}"
KEPT = "renamed deleted:DELETED"
LISTED = f"message_added budget_changed {KEPT}"
REVIEWABLE = "reviewed_updated:UPDATED superseded:SUPERSEDED deleted:DELETED"
DECISIONS = "confirmed:{} confirmed_with_edits:{} rejected:REJECTED"
SETTINGS = "auth_rejected:MISCONFIGURED config_changed:UNKNOWN disabled:DISABLED"

# chart, state, the events that lead there, and what it accepts as event:target. No target: stays.
TABLE = [
    ("session", "ACTIVE", "", f"{LISTED} focus_changed archived:ARCHIVED"),
    ("session", "ACTIVE", OVER_BUDGET,
     f"{LISTED} focus_changed snapshot_committed:SNAPSHOTTED archived:ARCHIVED"),
    ("session", "SNAPSHOTTED", f"{OVER_BUDGET} snapshot_committed",
     f"{LISTED} resumed:ACTIVE"),
    ("session", "ARCHIVED", f"{OVER_BUDGET} archived", f"resumed:ACTIVE {KEPT}"),
    ("session", "DELETED", "deleted", ""),
    ("task", "CREATED", "", f"started:EXECUTING {FAILING}"),
    ("task", "EXECUTING", "started", WORKING),
    ("task", "DEGRADED", "started evidence_missing", WORKING),
    ("task", "COMPLETED", "started result_produced", ""),
    ("task", "FAILED", "failed", ""),
    ("task", "CANCELLED", "cancelled", ""),
    ("task_group", "PLANNED", "", "cancelled:CANCELLED"),
    ("task_group", "RUNNING", "started@task/x.news", "cancelled:CANCELLED"),
    ("task_group", "PARTIALLY_DEGRADED", "failed@task/x.news", "cancelled:CANCELLED"),
    ("task_group", "ALL_COMPLETED", ALL_TASKS_DONE, "merge_committed:MERGED cancelled:CANCELLED"),
    ("task_group", "MERGED", f"{ALL_TASKS_DONE} merge_committed", ""),
    ("task_group", "CANCELLED", "cancelled", ""),
    ("candidate", "PENDING", "", DECISIONS.format("CONFIRMED", "CONFIRMED_EDITED")),
    ("candidate", "CONFIRMED", "confirmed", ""),
    ("candidate", "CONFIRMED_EDITED", "confirmed_with_edits", ""),
    ("candidate", "REJECTED", "rejected", ""),
    ("judgment", "CANDIDATE", "", DECISIONS.format("ACTIVE", "ACTIVE")),
    ("judgment", "ACTIVE", "confirmed",
     f"market_observed:TRIGGERED reviewed_unchanged {REVIEWABLE}"),
    ("judgment", "TRIGGERED", "confirmed market_observed",
     f"market_observed reviewed_unchanged:ACTIVE {REVIEWABLE}"),
    ("judgment", "UPDATED", "confirmed reviewed_updated", "deleted:DELETED"),
    ("judgment", "SUPERSEDED", "confirmed superseded", "deleted:DELETED"),
    ("judgment", "REJECTED", "rejected", ""),
    ("judgment", "DELETED", "confirmed deleted", ""),
    ("provider", "UNKNOWN", "",
     "probe_succeeded:READY probe_impaired:DEGRADED probe_failed:UNAVAILABLE "
     f"call_succeeded:READY call_failed {SETTINGS}"),
    ("provider", "READY", "probe_succeeded",
     "probe_succeeded probe_impaired:DEGRADED probe_failed:DEGRADED "
     f"call_succeeded call_failed:DEGRADED {SETTINGS}"),
    ("provider", "DEGRADED", "probe_impaired",
     f"probe_succeeded probe_impaired probe_failed call_succeeded call_failed {SETTINGS}"),
    ("provider", "UNAVAILABLE", "probe_failed",
     "probe_succeeded:DEGRADED probe_impaired probe_failed call_succeeded:DEGRADED "
     f"call_failed {SETTINGS}"),
    ("provider", "MISCONFIGURED", "auth_rejected", "config_changed:UNKNOWN disabled:DISABLED"),
    ("provider", "DISABLED", "disabled", "config_changed enabled:UNKNOWN"),
    ("provider_pool", "EXPLANATION_ONLY", "", "members_changed"),
    ("watchlist", "KEPT", "", "cleared"),
    ("profile", "KEPT", "", "cleared"),
    ("fin_object", "CREATED", "", "market_observed archived:ARCHIVED"),
    ("fin_object", "ARCHIVED", "archived", "market_observed"),
]  # fmt: skip
EVERY_ROW = pytest.mark.parametrize(
    ("chart", "state", "path", "accepts"), TABLE, ids=[f"{row[0]}-{row[1]}" for row in TABLE]
)
USER_ONLY_EVENTS = (
    "confirmed",
    "rejected",
    "reviewed",
    "superseded",
    "archived",
    "deleted",
    "cleared",
)


def send_example(target, event, actor=None):
    examples = target.chart.events[event].examples
    return target.send(event, examples[0] if examples else None, actor=actor)


def create_in_state(chart, path):
    store = Store(clock=ManualClock())
    subject = store.create(chart, "x", BUILT_IN[chart].example)
    for step in path.split():
        event, _, ref = step.partition("@")
        send_example(store.get(ref or subject.ref), event).raise_if_rejected()
    return subject


@EVERY_ROW
def test_listed_events_are_applied_and_all_others_rejected(chart, state, path, accepts):
    outcomes = {}
    for event in BUILT_IN[chart].events:
        subject = create_in_state(chart, path)
        before = subject.snapshot
        assert state in before.state
        if send_example(subject, event):
            outcomes[event] = subject.state.leaves[0].id
        else:
            assert (subject.state, subject.data) == (before.state, before.data)
            assert subject.history()[-1].kind == "transition_rejected"

    listed = (item.partition(":") for item in accepts.split())
    assert outcomes == {event: target or state for event, _, target in listed}


@EVERY_ROW
def test_only_the_user_confirms_rejects_reviews_archives_or_deletes(chart, state, path, accepts):
    subject = create_in_state(chart, path)
    for event in subject.chart.events:
        for actor in set(ACTORS) - {"user"} if event.startswith(USER_ONLY_EVENTS) else ():
            assert send_example(subject, event, actor).code == "not_permitted"
    assert state in subject.state


@EVERY_ROW
def test_every_state_can_be_simulated_with_no_set_up(chart, state, path, accepts, capsys):
    events = (path or accepts.split()[0]).replace("/x.", "/main.").split()
    event, _, target = events.pop().partition(":")

    with pytest.raises(SystemExit) as ended:
        main(["simulate", chart, *events, event])

    assert not ended.value.code
    assert f"{chart}/main is {target or state}" in capsys.readouterr().out
