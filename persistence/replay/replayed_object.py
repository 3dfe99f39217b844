"""An object as its trail describes it, rebuilt entry by entry with no chart code."""

from typing import Any

from msgspec import Struct

from phaseline.machines import Entry, Snapshot
from phaseline.machines.engine import ScheduledTimer, parse_effect_id

STATE_CHANGING_KINDS = ("created", "transition", "upgraded", "restored")
DEFECT_CODES = ("error", "halted")


class ReplayedObject(Struct, array_like=True):
    ref: str
    seq: int = 0
    state: tuple[str, ...] = ()
    data: dict[str, Any] = {}
    version: int = 0
    effect_queues: dict[str, tuple[int, int]] = {}
    closed_early: set[tuple[str, int]] = set()  # effects that left a queue before its head did
    halted: str | None = None
    halted_at: int = 0
    has_erasure_entry: bool = False
    has_lost_content: bool = False  # an entry was erased, so the data cannot be known
    # Entries hold no timers, history or invocations: these are learnt by running commits again.
    # After a commit that could not be run, the object may have more than is known here.
    timers: tuple[ScheduledTimer, ...] = ()
    history: dict[str, tuple[str, ...]] = {}
    invocations: dict[str, str] = {}
    is_complete: bool = True
    has_difference: bool = False
    unshared_fields: tuple[str, ...] = ()  # data fields that only one of two definitions has
    defined_since: int | None = None  # the first seq under today's definition, once looked up
    index_keys: frozenset[str] = frozenset()  # under which the `ReplayRepository` has indexed it

    @property
    def chart(self) -> str:
        return self.ref.partition("/")[0]

    def find_discontinuity(self, entry: Entry) -> str | None:
        """Return why `entry` cannot be the next in this trail, if it cannot."""
        if entry.code == "damaged":
            return entry.reason
        if entry.kind == "pruned" and not self.seq:
            return None
        if entry.seq != self.seq + 1:
            return f"entry {self.seq + 1} is missing from its trail."
        changes_state = entry.kind in STATE_CHANGING_KINDS
        if not changes_state and entry.before != entry.after:
            return f"a {entry.kind} entry changes its state to {format_states(entry.after)}."
        # An entry about a damaged row shows the state that was found in the row.
        is_halted = self.halted or entry.code == "halted"
        may_show_damage = entry.kind in ("restored", "erased") or (not changes_state and is_halted)
        if entry.before != self.state and not may_show_damage:
            expected, actual = format_states(self.state), format_states(entry.before)
            return f"it was {expected}, but {entry.event} found it {actual}."
        return None

    def apply_entry(self, entry: Entry) -> None:
        self.seq, self.version = entry.seq, entry.chart_version
        match entry.kind:
            case "transition":
                self.state = entry.after
                self.data.update(entry.changes or ())
            case "created" | "upgraded" | "restored":
                self.state, self.data = entry.after, dict(entry.changes or ())
                if entry.kind == "created":
                    self.has_erasure_entry = self.has_lost_content = False
            case "halted":
                self.halted, self.halted_at = entry.reason or "erased", entry.seq
            case "released":
                self.halted, self.halted_at = None, 0
            case "erased":
                self.has_erasure_entry = True
            case "pruned":
                self.state, self.has_erasure_entry = entry.after, True
        self.has_lost_content = self.has_lost_content or entry.erased
        for effect_id in entry.effects:
            _, name, number = parse_effect_id(effect_id)
            head, _ = self.effect_queues.get(name, (1, 0))
            self.effect_queues[name] = (head, number)
        if (receipt := parse_receipt(entry)) and not (entry.data or {}).get("queued"):
            self._leave_queue(receipt[0])

    def _leave_queue(self, effect_id: str) -> None:
        _, name, number = parse_effect_id(effect_id)
        head, last = self.effect_queues.get(name, (1, 0))
        if number >= head:
            self.closed_early.add((name, number))
        while (name, head) in self.closed_early:
            self.closed_early.remove((name, head))
            head += 1
        self.effect_queues[name] = (head, last)

    def copy_runtime_state(self, snapshot: Snapshot) -> None:
        """Take what entries do not hold from a commit that was run again."""
        self.timers = tuple(timer for timer in snapshot.timers if timer.state)
        self.history = dict(snapshot.history or {})
        self.invocations = dict(snapshot.invocations or {})

    def forget_runtime_state(self, entry: Entry) -> None:
        """Allow for whatever `entry`, which was not run again, may have done to the timers."""
        has_fired_timer = entry.origin == "timer" and entry.code not in DEFECT_CODES
        if has_fired_timer or (entry.kind in STATE_CHANGING_KINDS and entry.kind != "restored"):
            self.timers, self.is_complete = (), False


def parse_receipt(entry: Entry) -> tuple[str, str] | None:
    """Return the effect id and the outcome that a receipt entry records."""
    if entry.kind == "receipt" and entry.data:
        return str(entry.data.get("effect")), str(entry.data.get("outcome"))
    return None


def format_states(states: tuple[str, ...]) -> str:
    return ", ".join(states) or "not there"
