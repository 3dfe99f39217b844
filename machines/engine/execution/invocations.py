"""Starts and stops the effects that belong to one activation of a state."""

from collections.abc import Mapping
from typing import NamedTuple

from ..context import Context
from ..declarations import evaluate_guard
from ..outcomes import Emit
from ..records import Effect, Snapshot
from ..values import EMPTY
from .transition import Transition
from .unit_of_work import UnitOfWork


class InvocationChanges(NamedTuple):
    running: dict[str, str]  # those that continue
    unstarted: list[Effect]  # of exited states: to be dropped
    cancellations: list[Emit]  # for those of exited states that may have started
    starts: dict[str, Emit]  # by state id


def plan_invocations(
    work: UnitOfWork, snapshot: Snapshot, transition: Transition, context: Context, may_start: bool
) -> InvocationChanges:
    """Return what `transition` does to the invocations of `snapshot`."""
    plan, invokes = transition.plan, snapshot.chart.invokes
    changes = InvocationChanges({}, [], [], {})
    exited_ids = {node.id for node in plan.exited}
    for state_id, effect_id in (snapshot.invocations or EMPTY).items():
        if state_id not in exited_ids and not plan.after.final:
            changes.running[state_id] = effect_id
        elif effect := work.get_effect(effect_id):
            if effect.status == "pending" and effect.receipt is None:
                changes.unstarted.append(effect)
            elif on_cancel := invokes[state_id].on_cancel:
                changes.cancellations.append(Emit(on_cancel, {**effect.data, "effect": effect_id}))
    for node in plan.invoking if may_start and not plan.after.final else ():
        invoke = invokes[node.id]
        if invoke.guard is None or evaluate_guard(invoke.guard, transition.data, context):
            data = invoke.data(transition.data, context) if invoke.data else None
            changes.starts[node.id] = Emit(invoke.name, data)
    return changes


def find_invoking_state(invocations: Mapping[str, str] | None, effect_id: str) -> str | None:
    """Return the id of the active state that is running the effect, if any."""
    running = (invocations or EMPTY).items()
    return next((state_id for state_id, running_id in running if running_id == effect_id), None)
