"""The `deliver` and `receipt` steps, which claim and settle one effect without a handler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from phaseline.machines import BadInput, Effect, EffectType
from phaseline.machines.durations import MAX_DURATION
from phaseline.machines.engine import (
    OPEN_STATUSES,
    ClaimEffect,
    RequeueEffect,
    SettleEffect,
    Status,
)
from phaseline.machines.scenarios.steps import Step

from ..store import Store
from .fake_handler import FakeHandler

# A lease must not expire when a later step advances the clock.
_LEASE = MAX_DURATION


@dataclass
class ManualDelivery:
    """Delivers and settles effects one at a time.

    Attributes:
        entry_indexes: The position of each trail entry in the run, by entry id.
        advance_to: Moves the simulation's clock to a time.
    """

    store: Store
    handler: FakeHandler
    entry_indexes: dict[str, int]
    advance_to: Callable[[datetime], None]

    def apply_deliver_step(self, step: Step) -> None:
        """Pass the effect that `step.deliver` names to the handler, which does not answer yet."""
        self._claim_effect(self._find_effect(step.deliver, ("pending",), step.to))

    def apply_receipt_step(self, step: Step) -> None:
        """Settle `step.effect` as its handler, or else the oldest UNKNOWN effect as an operator."""
        if step.effect:
            effect, actor = self._find_effect(step.effect, OPEN_STATUSES, step.to), step.actor
        else:
            effect, actor = self._find_effect(None, ("unknown",), step.to), step.actor or "operator"
        if effect.status == "pending" and not actor:
            if not (claimed := self._claim_effect(effect)):
                return
            effect = claimed
        if step.exhausted:
            self._exhaust_retries(effect)
        receipt = step.build_receipt()
        attempt = None if actor or step.exhausted else effect.attempts
        self.store.executor.execute(
            SettleEffect(effect.id, receipt, attempt, actor=actor or "system")
        )
        self.handler.record_outcome(effect, receipt.outcome)

    def _find_effect(
        self, name: str | None, statuses: Sequence[Status], owner: str | None
    ) -> Effect:
        """Return the effect whose id is `name`, or else the oldest of that name and status."""
        if name and "#" in name:
            effect = self.store.queries.get_effect(name)
            matches = [effect] if effect else []
        else:
            matches = self.store.effects(owner, name=name, status=statuses)
        if matches:
            return min(matches, key=self._get_emission_order)
        hint = "An effect stays open after `service: unknown`, or when it is listed in `late`."
        if open_effects := self.store.effects(status=OPEN_STATUSES, limit=5):
            hint = f"Open: {', '.join(f'{item.id} ({item.status})' for item in open_effects)}."
        expected = f"open effect {name}" if name else "UNKNOWN effect to settle"
        raise BadInput(f"there is no {expected}. {hint}")

    def _get_emission_order(self, effect: Effect) -> tuple[int, int]:
        return self.entry_indexes.get(effect.cause, -1), effect.number

    def _claim_effect(self, effect: Effect) -> Effect | None:
        """Claim `effect` once it is due. Return None if its chart dropped it instead."""
        if effect.status == "unknown" and effect.due is None:  # as for an idempotent handler
            effect = self.store.executor.execute(RequeueEffect(effect.id))
        if effect.status not in ("pending", "unknown"):
            raise BadInput(f"{effect.id} cannot be delivered: it is {effect.status}.")
        if effect.due is None:
            raise BadInput(f"{effect.id} cannot be delivered: it waits for an earlier one.")
        if effect.due > self.store.clock():
            self.advance_to(effect.due)
        claimed: Effect | None = self.store.executor.execute(ClaimEffect(effect.id, _LEASE))
        if claimed:
            self.handler.record_call(claimed)
        return claimed

    def _exhaust_retries(self, effect: Effect) -> None:
        """Count every retry of `effect` as used, so that its next failure is the last."""
        effect_type = self.store.get(effect.owner).chart.effects.get(effect.name)
        retries = (effect_type or EffectType(effect.name)).retries
        # It is not claimed again, because a claim would evaluate its `condition` anew.
        self.store.executor.execute(RequeueEffect(effect.id, max(effect.attempts, retries + 1)))
