"""The result of an event."""

from collections.abc import Sequence

from msgspec import Struct

from .errors import PhaselineError
from .records import Entry


class Verdict(Struct, frozen=True):
    """The result of an event. It is true if the event was accepted.

    `entries` lists all that the event caused, its own entry first. A `duplicate` verdict repeats
    the first one. `error` is the exception of a guard or action, where the code is `error`.
    """

    entries: Sequence[Entry]
    duplicate: bool = False
    error: Exception | None = None

    @property
    def entry(self) -> Entry:
        return self.entries[0]

    @property
    def accepted(self) -> bool:
        return self.entries[0].code == "applied"

    @property
    def code(self) -> str:
        return self.entries[0].code

    @property
    def reason(self) -> str:
        return self.entries[0].reason

    @property
    def removed(self) -> tuple[str, ...]:
        """The paths in the event's data from which credentials were removed."""
        return self.entries[0].removed

    @property
    def rejections(self) -> list[Entry]:
        """Every rejection, also of optional parts of an accepted event."""
        return [entry for entry in self.entries if entry.kind == "transition_rejected"]

    def raise_if_rejected(self) -> None:
        if not self.accepted:
            raise self.error or Rejected(self)

    def __bool__(self) -> bool:
        return self.accepted

    def __str__(self) -> str:
        entry = self.entry
        if self.accepted:
            return f"{entry.ref} applied {entry.event}"
        return f"{entry.ref} rejected {entry.event} ({entry.code}): {entry.reason}"

    def __repr__(self) -> str:
        return f"<Verdict: {self}>"


class Rejected(PhaselineError):
    """A rejection, raised where no verdict can be returned or the caller asked for it."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(str(verdict))
        self.verdict = verdict
