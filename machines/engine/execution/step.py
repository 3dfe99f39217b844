"""`build_commits`: from a repository, a command and the time, to the commits that it causes.

It writes nothing and reads no clock, so the store, dry runs, replay and the checker get the same
result from it with different repositories.

A command is first applied in full. If that commit is aborted (a required send was rejected, an
invariant broke, a guard or action raised), it is discarded, and the command's `record_failure`
builds one that records only the cause.
"""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any
lazy from traceback import extract_tb

from msgspec import Struct

from ..commands import Command, FireTimer, FireTimers, SettleEffect, UpgradeObject
from ..commit import Commit
from ..errors import BadInput, Outdated, StoreError
from ..outcomes import Refuse
from ..registry import Registry
from ..repository import Repository
from ..write_buffer import WriteBuffer
from .command_handlers import COMMAND_HANDLERS
from .dispatcher import finish_commit
from .effect_handlers import park_receipt
from .trail_writer import halt_object
from .unit_of_work import CommitAborted, UnitOfWork

_ENGINE_DIRECTORY = Path(__file__).parents[1]


class CommandResult(Struct, gc=False):
    """The commits to write, in order, and the command's value."""

    commits: Sequence[Commit]
    value: Any


def build_commits(
    registry: Registry, repository: Repository, now: datetime, command: Command
) -> CommandResult:
    """Return what `command` causes at `now`.

    The overdue timers and upgrades of the objects that it reads come first, each in its own commit.
    A timer's commit is dated when it fell due, so lateness changes no outcome.
    """
    try:
        work, value = _build_commit(registry, repository, now, command)
        if work.overdue_refs:
            return _CommitSequence(registry, repository).run_after_overdue(work, command)
    except Outdated:
        if type(command) is not SettleEffect or command.attempt is None:
            raise
        work = UnitOfWork(registry, repository, now, Commit())
        value = park_receipt(work, command)
    commit = work.commit
    if commit.snapshots or commit.definitions:
        return CommandResult((commit,), value)
    return CommandResult((), 0 if type(command) is FireTimers else value)


def _build_commit(
    registry: Registry, repository: Repository, now: datetime, command: Command
) -> tuple[UnitOfWork, Any]:
    """Build one commit. It is void if the returned work has `overdue_refs`."""
    handler, is_firing_timer = COMMAND_HANDLERS[type(command)], type(command) is FireTimer
    work = UnitOfWork(registry, repository, now, Commit(), is_firing_timer)
    try:
        value = handler.apply(work, command)
        if work.queue is not None or work.changed_objects or work.erasures:
            finish_commit(work)
        return work, value
    except CommitAborted as aborted:
        failure = aborted
    except Refuse as refusal:
        failure = CommitAborted(refusal)
    except StoreError:
        raise
    except Exception as error:
        failure = CommitAborted(Refuse(_describe_exception(error), "error"), error=error)
    if work.overdue_refs:
        return work, None
    work = UnitOfWork(registry, repository, now, Commit(), is_firing_timer)
    try:
        value = handler.record_failure(work, command, failure)
        finish_commit(work)
    except CommitAborted as aborted:
        raise BadInput(aborted.refusal.reason) from None
    except Refuse as refusal:
        raise BadInput(refusal.reason) from None
    if failure.halted_ref:
        halt_object(work, failure.halted_ref, failure.refusal.reason, work.commit.trail[0])
    return work, value


def _describe_exception(error: Exception) -> str:
    """Include the location in the chart's code, since a timer's error has no caller to see it."""
    text = f"{type(error).__name__}: {error}"
    for frame in extract_tb(error.__traceback__):
        path = Path(frame.filename)
        if not path.is_relative_to(_ENGINE_DIRECTORY):
            return f"{text} (in {frame.name}, {path.name}:{frame.lineno})"
    return text


class _CommitSequence:
    """Several commits, each built on top of the last."""

    def __init__(self, registry: Registry, repository: Repository) -> None:
        self._registry = registry
        self._buffer = WriteBuffer(repository)
        self._commits: list[Commit] = []
        self._fired_count = 0

    def run_after_overdue(self, void_work: UnitOfWork, command: Command) -> CommandResult:
        self._catch_up(void_work)
        value = self._run_command(void_work.now, command)
        return CommandResult(
            self._commits, self._fired_count if type(command) is FireTimers else value
        )

    def _run_command(self, now: datetime, command: Command) -> Any:
        work, value = _build_commit(self._registry, self._buffer, now, command)
        while work.overdue_refs:
            self._catch_up(work)
            work, value = _build_commit(self._registry, self._buffer, now, command)
        if work.commit.snapshots:
            self._buffer.stage_commit(work.commit)
            self._commits.append(work.commit)
        return value

    def _catch_up(self, work: UnitOfWork) -> None:
        for ref in work.overdue_refs or ():
            self._run_command(work.now, UpgradeObject(ref))
            self._fire_timers(ref, work.now, includes_now=not work.is_firing_timer)

    def _fire_timers(self, ref: str, now: datetime, includes_now: bool) -> None:
        previous_due, repeat_count = None, 0
        while due := self._registry.load_snapshot(self._buffer, ref).due:
            if due > now or (due == now and not includes_now):
                return
            repeat_count = repeat_count + 1 if due == previous_due else 1
            previous_due = due
            self._run_command(due, FireTimer(ref, repeat_count))
            self._fired_count += 1
