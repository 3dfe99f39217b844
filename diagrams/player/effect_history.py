"""Reconstructs from the trail the status that each effect had after each entry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from phaseline.machines import Effect, Entry

_STATUSES_BY_OUTCOME = {"success": "succeeded", "unknown": "unknown", "dropped": "dropped"}
_CLOSED_STATUSES = ("succeeded", "failed", "dropped")


@dataclass(frozen=True)
class EffectUpdate:
    """An effect's new status. A failure that will be retried has the status `retrying`."""

    effect: Effect
    status: str
    reason: str = ""


def get_settled_effect_id(entry: Entry) -> str | None:
    """Return the id of the effect that `entry` is a receipt for, if it is an unerased receipt."""
    return entry.data.get("effect") if entry.kind == "receipt" and entry.data else None


class EffectHistory:
    """Replays receipts, since a stored effect has only its latest status."""

    def __init__(self, trail: Sequence[Entry], effects: Sequence[Effect]) -> None:
        self._effects = {effect.id: effect for effect in effects}
        self._statuses: dict[str, str] = {}
        self._last_receipt_ids = {get_settled_effect_id(entry): entry.id for entry in trail}

    def apply_entry(self, entry: Entry) -> Iterator[EffectUpdate]:
        """Yield an update for each effect that `entry` settles or emits. Call it in trail order."""
        if effect := self._effects.get(get_settled_effect_id(entry) or ""):
            self._statuses[effect.id] = self._get_status_after_receipt(effect, entry)
            yield EffectUpdate(effect, self._statuses[effect.id], entry.reason)
        for effect_id in entry.effects:
            if effect := self._effects.get(effect_id):
                # Erasure removes the effect's id from its receipts, so only the result is known.
                self._statuses[effect_id] = effect.status if entry.erased else "pending"
                yield EffectUpdate(effect, self._statuses[effect_id])

    def _get_status_after_receipt(self, effect: Effect, entry: Entry) -> str:
        previous_status = self._statuses.get(effect.id, "pending")
        if previous_status == effect.status and previous_status in _CLOSED_STATUSES:
            return previous_status  # The receipt came late and changed nothing.
        receipt = entry.data or {}
        if status := _STATUSES_BY_OUTCOME.get(receipt.get("outcome", "")):
            return status
        is_last_attempt = (
            effect.status == "failed" and self._last_receipt_ids[effect.id] == entry.id
        )
        return "failed" if receipt.get("final") or is_last_attempt else "retrying"
