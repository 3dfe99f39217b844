"""Checks the invariants of the objects that a commit has changed."""

from collections.abc import Mapping

from ..declarations import evaluate_guard, format_guard_failure
from ..outcomes import Refuse
from ..records import Entry
from .read_view import build_system_context
from .unit_of_work import CommitAborted, UnitOfWork


def check_invariants(work: UnitOfWork, first_entries: Mapping[str, Entry]) -> None:
    """Raise `CommitAborted` for the first invariant that does not hold."""
    for ref, first_entry in first_entries.items():
        snapshot = work.commit.snapshots[ref]
        context = build_system_context(work, snapshot, "checked")
        for invariant in snapshot.chart.invariants:
            if not evaluate_guard(invariant, snapshot.data, context):
                reason = f"{ref} would break an invariant: {format_guard_failure(invariant)}"
                if first_entry.kind == "created":  # bad input must not be able to halt anything
                    raise CommitAborted(Refuse(reason))
                raise CommitAborted(Refuse(reason, "halted"), ref)
