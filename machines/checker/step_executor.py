"""Executes one step of a world as engine commands."""

from datetime import timedelta
from typing import Any, NamedTuple

from msgspec.structs import replace

from ..engine import (
    BadInput,
    ClaimEffect,
    Command,
    Effect,
    FireTimers,
    Receipt,
    Registry,
    RunawayCascade,
    SendEvent,
    SettleEffect,
    build_commits,
    build_external_message,
)
from ..scenarios.steps import Step
from ..worlds import Moment, World
from .instrumentation import InstrumentedCharts, StepTrace
from .step_generator import StepGenerator
from .world_state import WorldState

LEASE = timedelta(days=36_500)  # never expires: an expired lease equals an UNKNOWN receipt step
MAX_DRAIN_ROUNDS = 200


class SearchNode(NamedTuple):
    """A state of a world, and the step that led to it."""

    step: Step
    state: WorldState
    moment: Moment
    trace: StepTrace


class StepExecutor:
    """Applies steps to copies of world states.

    Attributes:
        emitted_effects: The names of the effects that any step has emitted.
    """

    def __init__(
        self,
        world: World,
        charts: InstrumentedCharts,
        registry: Registry,
        generator: StepGenerator,
    ) -> None:
        self._world, self._charts = world, charts
        self._registry, self._generator = registry, generator
        self.emitted_effects: set[str] = set()

    def execute_step(self, before: WorldState, step: Step) -> SearchNode:
        """Apply `step` to a copy of `before`, then run the timers and effects that are due.

        Raises:
            BadInput: The checker does not support `step`, or its effect is not in the outbox.
            RunawayCascade: Timers and effects keep becoming due.
        """
        trace = self._charts.trace = StepTrace(dict(step.guards or ()))
        state = before.copy()
        moment = Moment(
            state.objects, before.objects, state.outbox, before.memory, state.trail, state.emitted
        )
        if step.send or step.create:
            self._send_event(state, step)
        elif step.advance is not None:
            state.now += step.advance
        elif effect := state.outbox.get(step.deliver or ""):
            state.now = max(state.now, effect.due or state.now)
            self._claim_effect(state, effect, moment)
        elif step.receipt and (effect := state.outbox.get(step.effect or "")):
            if step.exhausted:
                attempts = max(effect.attempts, state.get_effect_type(effect).retries + 1)
                effect = state.outbox[effect.id] = replace(effect, attempts=attempts)
            self._settle_effect(state, effect, step.build_receipt(), moment)
        else:
            raise BadInput(f"the checker cannot execute the step {step.to_mapping()}.")
        self._drain_due_work(state, moment)
        moment.now, moment.timer_events = state.now, self._world.timers
        for effect in state.emitted:
            self.emitted_effects.add(effect.name)
        if trace.guard_results:
            step = step.model_copy(update={"guards": trace.guard_results})
        return SearchNode(step, state, moment, trace)

    def _send_event(self, state: WorldState, step: Step) -> None:
        ref = step.create or step.to or self._generator.main_ref
        chart = self._registry[ref.partition("/")[0]]
        name = step.send or "created"
        message = build_external_message(chart, ref, name, step.data, None, step.actor)
        message.creating = bool(step.create)
        self._execute_command(state, SendEvent(message))

    def _execute_command(self, state: WorldState, command: Command) -> Any:
        result = build_commits(self._registry, state, state.now, command)
        for commit in result.commits:
            state.apply_commit(commit)
        return result.value

    def _claim_effect(self, state: WorldState, effect: Effect, moment: Moment) -> Effect | None:
        claimed: Effect | None = self._execute_command(state, ClaimEffect(effect.id, LEASE))
        if claimed:
            moment.delivered.append(claimed)
        return claimed

    def _settle_effect(
        self, state: WorldState, effect: Effect, receipt: Receipt, moment: Moment
    ) -> None:
        moment.receipts.append((effect, receipt.outcome))
        self._execute_command(state, SettleEffect(effect.id, receipt, effect.attempts))

    def _drain_due_work(self, state: WorldState, moment: Moment) -> None:
        """Fire the due timers, and deliver the effects that are not late with a success receipt."""
        for _ in range(MAX_DRAIN_ROUNDS):
            overdue_objects = sorted(
                (due, ref)
                for ref, snapshot in state.objects.items()
                if snapshot.timers and (due := snapshot.due) and due <= state.now
            )
            due_effects = [
                effect
                for effect in state.outbox.values()
                if effect.due and not self._generator.is_late(state, effect)
            ]
            if not overdue_objects and not due_effects:
                return
            for _, ref in overdue_objects:
                self._execute_command(state, FireTimers(ref))
            for effect in due_effects:
                if effect.id in state.outbox and (
                    claimed := self._claim_effect(state, effect, moment)
                ):
                    self._settle_effect(state, claimed, Receipt.success(), moment)
        raise RunawayCascade(
            f"effects, receipts and timers still cause each other after {MAX_DRAIN_ROUNDS} rounds."
        )
