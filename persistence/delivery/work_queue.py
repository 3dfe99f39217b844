"""A worker's bookkeeping for one kind of work, so that a slow kind cannot starve another."""

from time import monotonic
from typing import NamedTuple

from phaseline.machines import Effect

FIRST_PAUSE_SECONDS = 0.1
MAX_PAUSE_SECONDS = 10.0


class ClaimedPage(NamedTuple):
    examined_count: int
    claimed: list[Effect]
    stuck: dict[str, Exception | None]  # by id: still due, with the error if there was one


class _Pause(NamedTuple):
    end: float
    seconds: float


class WorkQueue:
    """The keys (refs or effect ids) that are running, and those that are paused after a failure."""

    CLAIM_KEY = "a claim"  # runs while effects are being claimed, and takes no capacity

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.running: set[str] = set()
        self.has_backlog = False  # more may be due than could start, so look again when one ends
        self._pauses: dict[str, _Pause] = {}

    @property
    def free_count(self) -> int:
        return self.capacity - len(self.running) + (self.CLAIM_KEY in self.running)

    def may_claim(self) -> bool:
        """Return whether to look for work now. If not, the end of a task prompts another look."""
        self.has_backlog = self.CLAIM_KEY in self.running or not self.free_count
        return not self.has_backlog

    def pause_key(self, key: str) -> None:
        """Leave `key` aside, for twice as long each time, so that others get their turn."""
        previous = self._pauses.get(key)
        seconds = min(2 * previous.seconds, MAX_PAUSE_SECONDS) if previous else FIRST_PAUSE_SECONDS
        self._pauses[key] = _Pause(monotonic() + seconds, seconds)

    def get_paused_keys(self) -> set[str]:
        now = monotonic()
        pauses = self._pauses.items()
        self._pauses = {key: pause for key, pause in pauses if pause.end + MAX_PAUSE_SECONDS > now}
        return {key for key, pause in self._pauses.items() if pause.end > now}

    def get_excluded_keys(self) -> set[str]:
        return self.running | self.get_paused_keys()
