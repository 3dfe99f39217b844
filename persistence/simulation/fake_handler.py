"""The effect handler of a simulation: it returns configured outcomes and records every call."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from phaseline.machines import Effect, Receipt
from phaseline.machines.scenarios.steps import (
    ALL_EFFECTS,
    SIMULATED_REASON,
    HandlerOutcome,
    HandlerResults,
)

MAX_CALLS_PER_DRAIN = 20_000

type Delegate = Callable[[Effect], Receipt]


class EffectLoopError(BaseException):
    """Effects keep causing each other. A store would record an `Exception` as UNKNOWN."""


@dataclass
class HandlerCall:
    """One delivery of `effect`, with its latest known `outcome`."""

    effect: Effect
    outcome: str

    @property
    def is_accepted(self) -> bool:
        """Whether the effect may have taken place."""
        return self.outcome in ("success", "unknown")


class FakeHandler:
    """Handles effects of every name. It is not idempotent: a second delivery counts twice.

    Args:
        outcomes: The outcome for each effect name, or for `*`. The default is success.
        results: The receipt data for each effect name.
        deferred_effects: The effect names, or `*`, that wait for a `deliver` or `receipt` step.

    Attributes:
        delegates: By effect name, the function that is called instead of returning a plain success.
    """

    def __init__(
        self,
        outcomes: Mapping[str, HandlerOutcome],
        results: HandlerResults,
        deferred_effects: Iterable[str],
    ) -> None:
        self.outcomes = dict(outcomes)
        self.results = dict(results)
        self.delegates: dict[str, Delegate] = {}
        self.calls: list[HandlerCall] = []
        self._deferred_effects = frozenset(deferred_effects)
        self._call_limit = MAX_CALLS_PER_DRAIN
        # These indexes keep the cost of a step independent of the length of the run.
        self._calls_by_name: defaultdict[str, list[HandlerCall]] = defaultdict(list)
        self._last_calls: defaultdict[str, dict[str, HandlerCall]] = defaultdict(dict)
        self._accepted_counts: Counter[tuple[str, str, str]] = Counter()

    def __call__(self, effect: Effect) -> Receipt:
        if len(self.calls) >= self._call_limit:
            raise EffectLoopError(
                f"effects and their receipts keep causing each other, up to {effect.id}."
            )
        self.record_call(effect)
        receipt = self._build_receipt(effect)
        self.record_outcome(effect, receipt.outcome)
        return receipt

    def _build_receipt(self, effect: Effect) -> Receipt:
        outcome = self.outcomes.get(effect.name) or self.outcomes.get(ALL_EFFECTS, "success")
        result = self.results.get(effect.name)
        if outcome == "rejected":
            return Receipt("failure", result, SIMULATED_REASON, final=True)
        if outcome != "success":
            return Receipt(outcome, None, SIMULATED_REASON)
        if result is None and effect.name in self.delegates:
            return self.delegates[effect.name](effect)
        return Receipt.success(result)

    def reset_call_limit(self) -> None:
        """Allow another `MAX_CALLS_PER_DRAIN` calls."""
        self._call_limit = len(self.calls) + MAX_CALLS_PER_DRAIN

    def is_deferred(self, name: str) -> bool:
        """Return whether effects called `name` wait for a step that delivers them."""
        return name in self._deferred_effects or ALL_EFFECTS in self._deferred_effects

    def record_call(self, effect: Effect) -> None:
        """Record that `effect` reached the handler, with an unknown outcome so far."""
        call = HandlerCall(effect, "unknown")
        self.calls.append(call)
        self._calls_by_name[effect.name].append(call)
        self._last_calls[effect.name][effect.id] = call
        self._accepted_counts[_build_count_key(effect)] += 1

    def record_outcome(self, effect: Effect, outcome: str) -> None:
        """Record how the last call with `effect` ended. A recorded success is final."""
        call = self._last_calls[effect.name].get(effect.id)
        if call is None or call.outcome == "success":
            return
        was_accepted = call.is_accepted
        call.outcome = outcome
        self._accepted_counts[_build_count_key(effect)] += call.is_accepted - was_accepted

    def list_accepted(self, name: str) -> list[Effect]:
        """Return the effects called `name` that were delivered and did not fail, oldest first."""
        return [call.effect for call in self._calls_by_name[name] if call.is_accepted]

    def count_accepted(self, owner: str, name: str, kind: str) -> int:
        """Return how many of `list_accepted(name)` belong to `owner` and have that `kind`."""
        return self._accepted_counts[owner, name, kind]

    def count_delivered(self, name: str) -> int:
        """Return how many effects called `name` were delivered. Retries are not counted."""
        return len(self._last_calls[name])


def _build_count_key(effect: Effect) -> tuple[str, str, str]:
    return effect.owner, effect.name, str(effect.data.get("kind"))
