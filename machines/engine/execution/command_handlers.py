"""For each command: how to apply it, and what to record when that commit is aborted."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from msgspec.structs import replace

from .. import commands
from ..errors import BadInput, RunawayCascade
from ..message import Message
from ..verdict import Verdict
from . import effect_handlers, maintenance_handlers
from .dispatcher import dispatch_message
from .read_view import ReadView, build_system_context
from .trail_writer import halt_object, record_entry, record_rejection
from .unit_of_work import CommitAborted, UnitOfWork

MAX_FIRINGS = 1000  # of one object's timers at one instant


def send_event(work: UnitOfWork, command: commands.SendEvent) -> Verdict:
    message = command.message
    if (
        message.event_id is not None
        and (verdict := _check_event_id(work, message, message.event_id)) is not None
    ):
        return verdict
    snapshot = work.load_snapshot(message.ref)
    if not (message.if_missing and snapshot.exists):
        dispatch_message(work, message, snapshot)
    return Verdict(work.commit.trail)


def _check_event_id(work: UnitOfWork, message: Message, event_id: str) -> Verdict | None:
    """Return the verdict of an event whose id was used before, or None if it is new."""
    first = work.repository.find_entry_by_event_id(message.ref, event_id)
    if first is None:
        return None
    has_same_data = first.erased or first.data == message.data
    if (
        first.event == message.name
        and has_same_data
        and not (message.payload_error and first.accepted)
    ):
        return effect_handlers.build_duplicate_verdict(work.repository, first)
    reason = f"the event id was used for another event, in entry {first.id}."
    snapshot = work.load_snapshot(message.ref)
    record_entry(work, snapshot, "transition_rejected", message, "event_id_reused", reason)
    return Verdict(work.commit.trail)


def reject_event(work: UnitOfWork, command: commands.SendEvent, failure: CommitAborted) -> Verdict:
    message = command.message
    record_rejection(work, work.load_snapshot(message.ref), message, failure.refusal)
    return Verdict(work.commit.trail, error=failure.error)


def load_for_timers(work: UnitOfWork, command: commands.FireTimers) -> None:
    """Loading marks the object as overdue, and `build_commits` then fires its timers."""
    work.load_snapshot(command.ref)


def fire_timer(work: UnitOfWork, command: commands.FireTimer) -> None:
    snapshot = work.load_snapshot(command.ref)
    if snapshot.due != work.now:  # an earlier timer of another object has stopped this one
        return
    if command.repeat_count > MAX_FIRINGS:
        raise RunawayCascade(f"the timers of {command.ref} keep falling due at the same instant.")
    message = Message(command.ref, snapshot.timers[0].event, None, "system", "timer")
    dispatch_message(work, message, replace(snapshot, timers=snapshot.timers[1:]))


def reject_timer(work: UnitOfWork, command: commands.FireTimer, failure: CommitAborted) -> None:
    snapshot = work.load_snapshot(command.ref)
    message = Message(command.ref, snapshot.timers[0].event, None, "system", "timer")
    if failure.needs_operator:
        # No caller retries a timer event: keep it in `snapshot.timers` and halt until release.
        entry = record_rejection(work, snapshot, message, failure.refusal)
        halt_object(work, command.ref, failure.refusal.reason, entry)
    else:
        record_rejection(
            work, replace(snapshot, timers=snapshot.timers[1:]), message, failure.refusal
        )


def call_function(work: UnitOfWork, command: commands.CallFunction) -> Any:
    snapshot = work.load_existing(command.ref)
    ReadView(work).get_object(command.ref)  # refuses a damaged one
    return command.function(snapshot.data, build_system_context(work, snapshot, "asked"))


def raise_failure(work: UnitOfWork, command: commands.Command, failure: CommitAborted) -> NoReturn:
    raise failure.error or BadInput(failure.refusal.reason)


class CommandHandler(NamedTuple):
    apply: Callable[[UnitOfWork, Any], Any]
    record_failure: Callable[[UnitOfWork, Any, CommitAborted], Any] = raise_failure


COMMAND_HANDLERS: dict[type, CommandHandler] = {
    commands.SendEvent: CommandHandler(send_event, reject_event),
    commands.FireTimers: CommandHandler(load_for_timers),
    commands.FireTimer: CommandHandler(fire_timer, reject_timer),
    commands.CallFunction: CommandHandler(call_function),
    commands.ClaimEffect: CommandHandler(
        effect_handlers.claim_effect, effect_handlers.record_claim_failure
    ),
    commands.SettleEffect: CommandHandler(
        effect_handlers.settle_effect, effect_handlers.record_settlement_failure
    ),
    commands.RequeueEffect: CommandHandler(effect_handlers.requeue_effect),
    commands.ReplayReceipt: CommandHandler(
        effect_handlers.replay_receipt, effect_handlers.record_replay_failure
    ),
    commands.ReleaseObject: CommandHandler(
        maintenance_handlers.release_object, maintenance_handlers.refuse_release
    ),
    commands.EraseObject: CommandHandler(
        maintenance_handlers.erase_object, maintenance_handlers.erase_without_sends
    ),
    commands.UpgradeObject: CommandHandler(maintenance_handlers.upgrade_object),
    commands.PromoteDefinition: CommandHandler(maintenance_handlers.promote_definition),
    commands.PruneObject: CommandHandler(maintenance_handlers.prune_object),
    commands.RestoreObject: CommandHandler(maintenance_handlers.restore_object),
}
