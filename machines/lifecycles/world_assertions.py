"""What must hold in every world of the lifecycle charts, and the goals and bounds of some."""

from collections.abc import Hashable

from ..worlds import Moment

_FINAL_STATES = {
    "session": ("DELETED",),
    "task": ("COMPLETED", "FAILED", "CANCELLED"),
    "task_group": ("MERGED", "CANCELLED"),
    "candidate": ("CONFIRMED", "CONFIRMED_EDITED", "REJECTED", "EXPIRED"),
    "judgment": ("REJECTED", "DELETED"),
}


def _has_scheduled_effect(moment: Moment, ref: str, name: str) -> bool:
    """Return whether an effect `name` of the object `ref` is queued or being delivered."""
    return any(
        (effect.owner, effect.name) == (ref, name) and (effect.due or effect.status == "pending")
        for effect in moment.outbox.values()
    )


def final_states_are_permanent(moment: Moment) -> bool:
    """An object that was completed, cancelled, confirmed, rejected or deleted stays so."""
    return all(
        state in moment.objects[ref].state
        for ref, old in moment.before.items()
        for state in _FINAL_STATES.get(old.chart.name, ())
        if state in old.state
    )


def session_deletion_keeps_assets(moment: Moment) -> bool:
    """Deleting a session changes no confirmed judgment, and no watchlist."""
    if not any("DELETED" in new.state for _, new in moment.changed("session")):
        return True
    changes_judgment = any("KEPT" in old.state for old, _ in moment.changed("judgment"))
    return not changes_judgment and not moment.changed("watchlist")


def session_deletion_ends_work(moment: Moment) -> bool:
    """A deleted session leaves no live task or group, and no pending candidate."""
    deleted_ids = {session.id for session in moment.all("session") if "DELETED" in session.state}
    if not deleted_ids:
        return True
    work = (*moment.all("task"), *moment.all("task_group"), *moment.all("candidate"))
    return all(snapshot.state.final for snapshot in work if snapshot.data.session in deleted_ids)


def archived_session_gains_no_output(moment: Moment) -> bool:
    """No task or group of an archived session changes."""
    archived_ids = {session.id for session in moment.all("session") if "ARCHIVED" in session.state}
    return not archived_ids or not any(
        old.state != new.state and new.data.session in archived_ids
        for old, new in (*moment.changed("task"), *moment.changed("task_group"))
    )


def compression_request_is_live(moment: Moment) -> bool:
    """An open compression request has an effect on its way, or a timer that will close it."""
    return all(
        session.timers or _has_scheduled_effect(moment, session.ref, "compress_context")
        for session in moment.all("session")
        if session.data.compression_request
    )


def only_confirmation_writes(moment: Moment) -> bool:
    """Nothing enters the confirmed store except in the commit in which the user confirms it."""
    judgments = moment.changed("judgment")
    has_written = (
        any("CANDIDATE" in old.state and "KEPT" in new.state for old, new in judgments)
        or any(new.data.objects for _, new in moment.changed("watchlist"))
        or any(new.data.fields for _, new in moment.changed("profile"))
    )
    return not has_written or any(
        entry.accepted and entry.actor == "user" and entry.event.startswith("confirmed")
        for entry in moment.entries
    )


def declined_payload_is_erased(moment: Moment) -> bool:
    """Nothing is kept of the payload of a candidate that was rejected or has expired."""
    return not any(
        candidate.data.payload
        for candidate in moment.all("candidate")
        if candidate.state in ("REJECTED", "EXPIRED")
    )


def group_can_progress(moment: Moment) -> bool:
    """A group under way has a running task or, without `auto_start`, one that may start."""
    progressing_ids = set()
    for task in moment.all("task"):
        is_ready = "CREATED" in task.state and not task.data.waits_for
        if "STARTED" in task.state or (is_ready and not task.data.auto_start):
            progressing_ids.add(task.data.group)
    groups = moment.all("task_group")
    return all(group.id in progressing_ids for group in groups if "UNDER_WAY" in group.state)


def automatic_work_is_scheduled(moment: Moment) -> bool:
    """With `auto_start`, a running task or unmerged group has a job on its way, or a timeout."""
    jobs = (("task", "STARTED", "run_task"), ("task_group", "ALL_COMPLETED", "merge_results"))
    return all(
        snapshot.data.is_outcome_unknown or _has_scheduled_effect(moment, snapshot.ref, effect_name)
        for chart, state, effect_name in jobs
        for snapshot in moment.all(chart)
        if snapshot.data.auto_start and state in snapshot.state
    )


def task_runs_once(moment: Moment) -> bool:
    """A task has at most one `run_task` effect, which is delivered only while it is running."""
    return all(
        effect.number == 1 and "STARTED" in moment.objects[effect.owner].state
        for effect in (*moment.emitted, *moment.delivered)
        if effect.name == "run_task"
    )


def plan_is_followed(moment: Moment) -> bool:
    """A task runs only once those that it requires have completed, and those it uses have ended."""
    tasks = moment.all("task")
    running_ids = {task.id for task in tasks if "STARTED" in task.state}
    return all(
        ("COMPLETED" in task.state or running_ids.isdisjoint(task.data.required_by))
        and (task.state.final or running_ids.isdisjoint(task.data.used_by))
        for task in tasks
    )


def signal_reports_new_condition(moment: Moment) -> bool:
    """A judgment signals only for a touched condition that no signal has reported."""
    for effect in moment.emitted:
        if effect.name == "judgment_signal":
            old, new = moment.before[effect.owner].data, moment.objects[effect.owner].data
            reported_keys = set(old.touched) - set(old.unsignalled)
            if not set(new.touched) - reported_keys:
                return False
    return True


def touched_condition_is_signalled(moment: Moment) -> bool:
    """A judgment is triggered exactly if it has signalled since its last review."""
    return all(
        bool(judgment.data.signalled) == ("TRIGGERED" in judgment.state)
        and ("TRIGGERED" in judgment.state or not judgment.data.unsignalled)
        for judgment in moment.all("judgment")
        if "MONITORED" in judgment.state
    )


def probe_is_scheduled(moment: Moment) -> bool:
    """A configured provider with a `probe_interval` has a probe on its way, or a timer for one."""
    return all(
        _has_scheduled_effect(moment, provider.ref, "probe_provider")
        or any(timer.event == "probe_due" for timer in provider.timers)
        for provider in moment.all("provider")
        if provider.data.probe_interval and "CONFIGURED" in provider.state
    )


ASSERTIONS = (
    final_states_are_permanent,
    session_deletion_keeps_assets,
    session_deletion_ends_work,
    archived_session_gains_no_output,
    compression_request_is_live,
    only_confirmation_writes,
    declined_payload_is_erased,
    group_can_progress,
    automatic_work_is_scheduled,
    task_runs_once,
    plan_is_followed,
    signal_reports_new_condition,
    touched_condition_is_signalled,
    probe_is_scheduled,
)


def has_no_held_message(moment: Moment) -> bool:
    """Every message that is held can still join the context."""
    return not moment.objects["session/main"].data.held


def is_merged(moment: Moment) -> bool:
    """Whatever its tasks do, a group can give its answer."""
    return "MERGED" in moment.objects["task_group/main"].state


def is_ready(moment: Moment) -> bool:
    """A provider can always be restored."""
    return "READY" in moment.objects["provider/main"].state


def has_at_most_two_held_messages(moment: Moment) -> bool:
    return len(moment.objects["session/main"].data.held) <= 2


def has_at_most_two_versions(moment: Moment) -> bool:
    return len(moment.all("judgment")) <= 2


def has_at_most_three_revisions(moment: Moment) -> bool:
    return all(profile.data.revision <= 3 for profile in moment.all("profile"))


def was_reconfigured(moment: Moment) -> bool:
    return moment.objects["provider/main"].data.configured_at is not None


def list_current_probes(moment: Moment) -> Hashable:
    """Return, for each open probe in order, whether it is the provider's latest."""
    latest_number = moment.objects["provider/main"].data.probe_number
    return tuple(effect.data["number"] == latest_number for effect in moment.outbox.values())
