"""The operator's commands: release, erase, upgrade, prune and restore."""

from msgspec.structs import replace

from ..commands import (
    EraseObject,
    PromoteDefinition,
    PruneObject,
    ReleaseObject,
    RestoreObject,
    UpgradeObject,
)
from ..data_validation import serialize_stored_data
from ..errors import BadInput
from ..message import Message
from ..outcomes import Erase
from ..queries import EffectQuery, TrailQuery
from ..records import OPEN_STATUSES, ScheduledTimer, Snapshot, format_effect_id
from ..values import EMPTY, to_frozen_json
from ..verdict import Verdict
from . import erasure
from .timers import schedule_timers
from .trail_writer import append_entry, record_entry
from .transition import compute_index_keys
from .unit_of_work import CommitAborted, UnitOfWork


def release_object(work: UnitOfWork, command: ReleaseObject) -> Verdict:
    """Make the object's effects due, and resend what cascades sent it while it was halted."""
    ref, snapshot = command.ref, work.load_existing(command.ref)
    if not snapshot.halted:
        raise BadInput(f"{ref} is not halted.")
    if not snapshot.state.leaves:
        raise BadInput(f"{ref} cannot be released while {snapshot.halted} Add --restore.")
    released = replace(snapshot, halted=None, halted_at=0)
    message = Message(ref, "released", None, "operator")
    entry = record_entry(work, released, "released", message, reason=command.reason)
    for effect in work.repository.find_effects(EffectQuery(owner=ref, statuses=OPEN_STATUSES)):
        head, _ = (snapshot.effect_queues or EMPTY)[effect.name]
        is_ready = effect.receipt or (effect.status != "unknown" and effect.number <= head)
        if is_ready and effect.due is None:
            work.stage_effect(replace(effect, due=work.now))
    before_halt = f"{ref}#{snapshot.halted_at - 1}" if snapshot.halted_at > 1 else None
    query = TrailQuery(ref=ref, after=before_halt, rejected=True)
    for missed in work.repository.find_entries(query) if snapshot.halted_at else ():
        if (missed.kind, missed.code, missed.origin) == (
            "transition_rejected",
            "halted",
            "cascade",
        ):
            resent = Message(ref, missed.event, missed.data, missed.actor, "cascade", cause=entry)
            resent.optional = True
            work.get_queue().last_messages.append(resent)
    return Verdict(work.commit.trail)


def refuse_release(work: UnitOfWork, command: ReleaseObject, failure: CommitAborted) -> None:
    release_object(work, command)  # raises the errors that concern the command itself
    missed = ", ".join(dict.fromkeys(message.name for message in work.get_queue().last_messages))
    raise BadInput(
        f"{command.ref} cannot be released, because the missed event {missed} still fails: "
        f"{failure.refusal.reason}"
    )


def erase_object(work: UnitOfWork, command: EraseObject) -> Verdict:
    work.loads_outdated = True
    snapshot = work.load_snapshot(command.ref)
    owner = replace(snapshot, data=erasure.get_readable_data(snapshot) or EMPTY).owner
    if owner and not snapshot.erased:
        raise BadInput(
            f"{command.ref} belongs to {owner}, which holds its content too. Erase that."
        )
    erasure.request_erasure(work, Erase(command.ref), None, command.actor)
    return Verdict(work.commit.trail)


def erase_without_sends(work: UnitOfWork, command: EraseObject, failure: CommitAborted) -> Verdict:
    """A send of `on_erase` has failed, which must not prevent the erasure."""
    work.skips_erasure_sends = True
    return erase_object(work, command)


def upgrade_object(work: UnitOfWork, command: UpgradeObject) -> bool:
    """Store the object anew, with its new timers and index keys, if its chart has changed."""
    snapshot = work.registry.load_snapshot(work.repository, command.ref)
    chart, record, state, data = snapshot.chart, snapshot.raw_record, snapshot.state, snapshot.data
    if record is None or not snapshot.upgraded:
        return False
    work.record_definition(chart, snapshot.ref)
    is_live = not (state.final or snapshot.erased)
    after = replace(
        snapshot,
        seq=snapshot.seq + 1,
        timers=_upgrade_timers(work, snapshot) if is_live else (),
        invocations=_upgrade_invocations(work, snapshot) if is_live else None,
        keys=snapshot.keys if snapshot.erased else compute_index_keys(chart, data, state),
        raw_record=None,
    )
    changes = None if snapshot.erased else to_frozen_json(serialize_stored_data(data))
    message = Message(snapshot.ref, "upgraded", None, "system")
    reason = f"from version {record.chart_version}"
    if record.chart_version == chart.version:
        reason = f"from another definition of version {chart.version}"
    append_entry(work, "upgraded", message, record.state, after, changes, reason=reason)
    return True


def _upgrade_timers(work: UnitOfWork, snapshot: Snapshot) -> tuple[ScheduledTimer, ...]:
    """Running timers keep their time, and new ones start. One that has fired does not restart."""
    definitions = work.repository.load_definitions(snapshot.chart.name)
    previous = [item for item in definitions if item.fingerprint == snapshot.fingerprint]
    old_states = snapshot.raw_record.state if snapshot.raw_record else ()
    declared_before = {
        timer for item in previous for timer in item.timers if timer[0] in old_states
    }
    running = {(timer.state, timer.event): timer for timer in snapshot.timers}
    timers = []
    for timer in schedule_timers(snapshot.state.nodes, snapshot.data, work.now):
        key = timer.state, timer.event
        if key in running or key not in declared_before:
            timers.append(running.get(key, timer))
    return tuple(sorted(timers))


def _upgrade_invocations(work: UnitOfWork, snapshot: Snapshot) -> dict[str, str] | None:
    """An active state with an `Invoke` takes over the latest effect of that name, if it is open."""
    invocations = {}
    for state_id, invoke in snapshot.chart.invokes.items():
        _, last = (snapshot.effect_queues or EMPTY).get(invoke.name, (1, 0))
        if last and state_id in snapshot.state:
            latest_id = format_effect_id(snapshot.ref, invoke.name, last)
            effect = work.get_effect((snapshot.invocations or EMPTY).get(state_id, latest_id))
            if effect and effect.status in OPEN_STATUSES and effect.name == invoke.name:
                invocations[state_id] = effect.id
    return invocations or None


def promote_definition(work: UnitOfWork, command: PromoteDefinition) -> None:
    own = work.registry.get_definition(work.registry[command.chart])
    recorded = work.repository.load_definitions(command.chart)
    if others := [item.introduced_at for item in recorded if item.fingerprint != own.fingerprint]:
        introduced_at = max(own.introduced_at, max(others) + 1)
        work.commit.definitions += (replace(own, introduced_at=introduced_at),)


def prune_object(work: UnitOfWork, command: PruneObject) -> None:
    ref = command.ref
    entry = record_entry(
        work, work.load_snapshot(ref), "pruned", Message(ref, "pruned", None, "operator")
    )
    work.commit.trail[0] = replace(entry, related=None)
    work.commit.pruned = (ref,)
    work.erasures = {(ref, None): Erase(ref)}


def restore_object(work: UnitOfWork, command: RestoreObject) -> Verdict:
    snapshot = command.snapshot
    message = Message(snapshot.ref, "restored", None, "operator")
    after = replace(snapshot, seq=snapshot.seq + 1)
    changes = to_frozen_json(serialize_stored_data(snapshot.data))
    append_entry(
        work, "restored", message, command.stored_states, after, changes, reason=command.reason
    )
    return Verdict(work.commit.trail)
