"""Rewrites an object's row from its trail."""

from contextlib import closing
from functools import partial

from msgspec.structs import replace

from phaseline.machines import BadInput, NotFound, Snapshot, Verdict
from phaseline.machines.engine import (
    OPEN_STATUSES,
    Registry,
    Repository,
    RestoreObject,
    SerializedSnapshot,
    TrailQuery,
    format_effect_id,
)

from ..backend import ReadTransaction
from ..executor import Batch, Executor
from ..replay.replayed_object import ReplayedObject
from ..replay.repository import NotReplayable
from ..replay.row_comparison import (
    compare_row,
    has_consistent_timers,
    is_consistent_queue,
    load_row,
)
from ..replay.trail_reader import group_commits, read_trail
from ..replay.verification import Replay


def restore_object(executor: Executor, ref: str, reason: str) -> Verdict:
    """Make the row what the trail says, with an entry that records it. A halt stays in place."""
    replayed, snapshot = executor.backend.run_read(partial(_rebuild_object, executor.registry, ref))

    def write_row(batch: Batch) -> Verdict:
        transaction = batch.transaction
        row = load_row(transaction, ref)
        if transaction.find_entries(TrailQuery(ref, after=f"{ref}#{replayed.seq}", limit=1)):
            raise BadInput(f"{ref} was written to in the meantime. Try again.")
        queues = {
            name: _rebuild_queue(transaction, snapshot, replayed, name, row)
            for name in replayed.effect_queues
        }
        restored = replace(snapshot, effect_queues=queues or None)
        if row and has_consistent_timers(replayed, row.timers):
            restored = replace(restored, timers=row.timers)
        if row and not replayed.is_complete:
            restored = replace(restored, history=row.history, invocations=row.invocations)
        verdict: Verdict = batch.execute(RestoreObject(restored, row.state if row else (), reason))
        return verdict

    return executor.run_script(write_row)


def _rebuild_object(
    registry: Registry, ref: str, transaction: ReadTransaction
) -> tuple[ReplayedObject, Snapshot]:
    with closing(Replay(registry, transaction, [ref])) as replay:
        replay.replay_commits(group_commits(read_trail(transaction)))
        replayed = replay.repository.get_replayed(ref)
        if not replayed.seq:
            raise NotFound(f"there is no trail of {ref}.")
        if not replay.report:
            difference = replay.report.differences[0]
            raise BadInput(f"{ref} cannot be restored from a trail that is in doubt. {difference}")
        if not compare_row(replay.repository, replayed):
            raise BadInput(f"{ref} needs no restoring: its row agrees with its trail.")
        try:
            if replayed.version == registry[replayed.chart].version:
                return replayed, replay.repository.build_snapshot(replayed)
        except NotReplayable:
            if replayed.has_lost_content:
                raise BadInput(f"{ref} cannot be restored, because its trail is erased.") from None
        raise BadInput(
            f"{ref} cannot be restored, because its trail was written under another definition of "
            "its chart."
        )


def _rebuild_queue(
    repository: Repository,
    snapshot: Snapshot,
    replayed: ReplayedObject,
    name: str,
    row: SerializedSnapshot | None,
) -> tuple[int, int]:
    row_queue = (row.effect_queues or {}).get(name) if row else None
    if row_queue and is_consistent_queue(replayed, name, row_queue):
        return row_queue
    head, last = replayed.effect_queues[name]
    previous = repository.get_effect(format_effect_id(replayed.ref, name, head - 1))
    is_strict = name in snapshot.chart.effects and snapshot.chart.effects[name].strict
    if (
        previous
        and previous.status in OPEN_STATUSES
        and (is_strict or previous.status != "unknown")
    ):
        return head - 1, last
    return head, last
