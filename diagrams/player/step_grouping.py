"""Groups a trail into the player's steps: an event, its cascade, and the deliveries that follow."""

from collections.abc import Container, Sequence
from datetime import timedelta

from phaseline.machines import Entry

from .effect_history import get_settled_effect_id
from .recording import get_commit_id

MAX_DELIVERY_DELAY = timedelta(minutes=1)  # A slower receipt is a step of its own.


def group_steps(trail: Sequence[Entry], step_start_ids: Container[str]) -> list[list[Entry]]:
    """Return the entries of each step.

    Every commit starts a step, except a handler's prompt first receipt: that joins the current
    step if the step emitted its effect, or if it is a success or a drop. A commit whose first entry
    is in `step_start_ids` always starts a step.
    """
    commits: dict[str, list[Entry]] = {}
    for entry in trail:
        commits.setdefault(get_commit_id(entry), []).append(entry)
    steps: list[list[Entry]] = []
    settled_effect_ids: set[str | None] = set()
    for commit in commits.values():
        first_entry = commit[0]
        effect_id = get_settled_effect_id(first_entry)
        may_join = first_entry.id not in step_start_ids and effect_id not in settled_effect_ids
        if steps and may_join and _is_routine_receipt(first_entry, steps[-1]):
            steps[-1] += commit
        else:
            steps.append(commit)
        if effect_id:
            settled_effect_ids.add(effect_id)
    return steps


def _is_routine_receipt(entry: Entry, step: Sequence[Entry]) -> bool:
    is_from_handler = entry.kind == "receipt" and entry.actor == "system"
    if not is_from_handler or entry.at - step[-1].at > MAX_DELIVERY_DELAY:
        return False
    if entry.erased or (entry.data or {}).get("outcome") in ("success", "dropped"):
        return True
    effect_id = get_settled_effect_id(entry)
    return any(effect_id in step_entry.effects for step_entry in step)
