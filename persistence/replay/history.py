"""An object's history, with that of every object that it depends on."""

from contextlib import closing
from datetime import timedelta

from phaseline.machines import Entry

from ..backend import ReadTransaction
from ..executor import Executor
from .trail_reader import group_commits, read_linked_commits, read_trail
from .verification import Replay


def read_history(executor: Executor, ref: str, thorough: bool = False) -> list[list[Entry]]:
    """Return the commits of `ref`, and of every object that it shares a commit with or reads.

    Entries do not record what was read, so they are run again. What a search found is known only
    with `thorough`, which replays the whole trail.
    """

    def collect_commits(transaction: ReadTransaction) -> list[list[Entry]]:
        refs, new_refs, has_reads = set[str](), {ref}, False
        while new_refs:
            has_reads = bool(refs)
            refs |= new_refs
            commits = read_linked_commits(transaction, refs)
            if has_reads:
                commits = _reread_in_stored_order(transaction, commits, refs)
            with closing(Replay(executor.registry, transaction, refs)) as replay:
                replay.replay_commits(
                    group_commits(read_trail(transaction)) if thorough else commits
                )
                new_refs = set(filter(transaction.load_object, replay.read_refs - refs))
        return commits if has_reads else _reread_in_stored_order(transaction, commits, refs)

    return executor.backend.run_read(collect_commits)


def _reread_in_stored_order(
    transaction: ReadTransaction, commits: list[list[Entry]], refs: set[str]
) -> list[list[Entry]]:
    """Only the trail as a whole has the order of commits that share no object and no time."""
    if not commits:
        return commits
    times = [commit[0].at for commit in commits]
    period = read_trail(transaction, since=min(times), until=max(times) + timedelta(microseconds=1))
    return list(group_commits(entry for entry in period if entry.ref in refs))
