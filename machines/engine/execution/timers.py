"""Schedules timers. A timer lasts as long as one activation of its state."""

from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from ..records import ScheduledTimer
from ..state_tree import Node
from ..transition_cache import TransitionPlan


def schedule_timers(nodes: Iterable[Node], data: Any, now: datetime) -> Iterator[ScheduledTimer]:
    """Yield the timers that start at `now` in `nodes`."""
    for node in nodes:
        for timer in node.state.timers:
            delay = timer.after(data) if callable(timer.after) else timer.after
            due = now + delay if isinstance(delay, timedelta) else delay
            if isinstance(due, datetime) and due.tzinfo:
                yield ScheduledTimer(max(now, due).astimezone(UTC), node.id, timer.event)
            elif due is not None:
                expected = "a timedelta, a datetime with a time zone, or None"
                raise TypeError(f"the timer for {timer.event} must give {expected}, not {due!r}.")


def update_timers(
    timers: Iterable[ScheduledTimer],
    plan: TransitionPlan,
    data: Any,
    restarted_events: Collection[str],
    now: datetime,
) -> tuple[ScheduledTimer, ...]:
    """Return an object's timers after `plan`, soonest first."""
    if plan.after.final:
        return ()
    exited_ids = [node.id for node in plan.exited]
    running = [
        timer
        for timer in timers
        if timer.state not in exited_ids and timer.event not in restarted_events
    ]
    running += schedule_timers(plan.timed, data, now)
    if restarted_events:
        unchanged_nodes = plan.after.nodes.difference(plan.timed)
        restarted = schedule_timers(unchanged_nodes, data, now)
        running += [timer for timer in restarted if timer.event in restarted_events]
    return tuple(sorted(running))
