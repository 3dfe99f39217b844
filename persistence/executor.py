"""The only write path: runs commands in transactions, and writes the commits that they build."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import batched
from operator import methodcaller
from sys import modules
from typing import Any
lazy import asyncio

from phaseline.machines import StoreError
from phaseline.machines.engine import (
    ClaimEffect,
    Command,
    Commit,
    FireTimers,
    Outdated,
    Registry,
    SendEvent,
    SettleEffect,
    WriteBuffer,
    build_commits,
)

from . import telemetry
from .backend import Backend, Conflict, WriteTransaction
from .clock import Clock
from .group_commit import GroupCommitter, Job

BATCH_SIZE = 1000  # commands of `execute_batch` that share a transaction

# Called with each commit of any store in this process, once it is durable. They must be quick.
OBSERVERS: list[Callable[[Commit], None]] = []


class Batch:
    """Commands that share a transaction. Each sees what the earlier ones changed."""

    __slots__ = ("_clock", "_registry", "buffer", "commits", "trace", "transaction")

    def __init__(self, registry: Registry, clock: Clock, transaction: WriteTransaction) -> None:
        self._registry, self._clock = registry, clock
        self.transaction = transaction
        self.buffer = WriteBuffer(transaction)
        self.commits: list[Commit] = []  # of the running script
        self.trace: telemetry.CommandTrace | None = None

    def execute(self, command: Command) -> Any:
        """Stage what `command` causes, and return its value. If it raises, nothing is staged."""
        result = build_commits(self._registry, self.buffer, self._clock(), command)
        for commit in result.commits:
            if self.trace:
                self.trace.link_effects(commit)
            self.buffer.stage_commit(commit)
        self.commits += result.commits
        if self.trace and type(command) is SendEvent:
            self.trace.record_verdict(result.value)
        return result.value


class _GroupAborted(Exception):
    """A group's transaction was rolled back because of one of its jobs."""


class Executor:
    """A script is a function of a `Batch`. It may be run again after a conflict."""

    def __init__(self, backend: Backend, registry: Registry, clock: Clock) -> None:
        self.backend, self.registry, self.clock = backend, registry, clock
        self._committer = None
        if backend.shares_commits:
            self._committer = GroupCommitter(self._run_group, self._run_alone)

    def execute(self, command: Command) -> Any:
        """Apply `command` and return its value, once its commits are durable."""
        if self._committer or OBSERVERS or telemetry.SDK_MODULE in modules:
            return self.run_script(methodcaller("execute", command), command)
        return self.backend.run_transaction(
            lambda transaction: self._write_unbuffered(command, transaction)
        )

    def _write_unbuffered(self, command: Command, transaction: WriteTransaction) -> Any:
        """`execute` without a buffer, a job or observers, which would double its cost in memory."""
        result = build_commits(self.registry, transaction, self.clock(), command)
        if len(result.commits) == 1:
            transaction.write_commit(result.commits[0])
        elif result.commits:
            buffer = WriteBuffer(transaction)
            for commit in result.commits:
                buffer.stage_commit(commit)
            transaction.write_commit(buffer.commit)
        return result.value

    def execute_batch(self, commands: Iterable[Command]) -> list[Any]:
        """Apply `commands` in order, `BATCH_SIZE` to a transaction, and return their values."""
        values = []
        for chunk in batched(commands, BATCH_SIZE, strict=False):
            values += self.run_script(partial(_execute_all, chunk))
        return values

    def dry_run(self, command: Command) -> Any:
        """Return the value that `command` would have now. Nothing is stored."""
        return self.backend.run_read(
            lambda repository: build_commits(self.registry, repository, self.clock(), command).value
        )

    def run_script[T](self, script: Callable[[Batch], T], command: Command | None = None) -> T:
        """Run `script` in a transaction and return its value, once that is durable.

        With `command`, the first one that it will execute, it may share its transaction.
        """
        run_job = self._committer.run_job if self._committer and command else self._run_alone
        value: T
        if not telemetry.is_enabled():
            value = run_job(Job(script, command, None))
            return value
        with telemetry.trace_command(*_describe_command(command)) as trace:
            value = run_job(Job(script, command, trace))
            return value

    async def await_script[T](self, script: Callable[[Batch], T], command: Command | None) -> T:
        """`run_script` for an event loop. A script that shares a transaction holds no thread."""
        if not (self._committer and command):
            return await asyncio.to_thread(self.run_script, script, command)
        value: T
        if not telemetry.is_enabled():
            value = await self._committer.await_job(Job(script, command, None))
            return value
        with telemetry.trace_command(*_describe_command(command)) as trace:
            value = await self._committer.await_job(Job(script, command, trace))
            return value

    def _run_alone(self, job: Job) -> Any:
        def run_job(transaction: WriteTransaction) -> Commit:
            batch = self._begin_batch(transaction, [job])
            batch.trace = job.trace
            job.value = job.script(batch)
            return _write_batch(batch)

        self._notify_observers(self.backend.run_transaction(run_job))
        return job.value

    def _run_group(self, jobs: Sequence[Job]) -> None:
        """A failure while committing is every job's error: none may be repeated after that."""

        def run_jobs(transaction: WriteTransaction) -> Commit:
            try:
                batch = self._begin_batch(transaction, jobs)
                for job in jobs:
                    _run_grouped_job(batch, job)
                return _write_batch(batch)
            except Exception as error:
                raise _GroupAborted from error

        try:
            commit = self.backend.run_transaction(run_jobs, wait=False)
        except _GroupAborted, Conflict:
            for job in jobs:
                job.needs_retry = True
        else:
            self._notify_observers(commit)

    def _begin_batch(self, transaction: WriteTransaction, jobs: Sequence[Job]) -> Batch:
        _prefetch_rows(transaction, [job.prefetch_command for job in jobs])
        return Batch(self.registry, self.clock, transaction)

    def _notify_observers(self, commit: Commit) -> None:
        if commit.snapshots and (OBSERVERS or telemetry.is_enabled()):
            self.backend.call_after_commit(partial(_call_observers, commit))


def _run_grouped_job(batch: Batch, job: Job) -> None:
    """Keep a job's own error as its result. Raise any that may concern the whole transaction."""
    batch.commits, batch.trace, job.error = [], job.trace, None
    try:
        job.value = job.script(batch)
    except Exception as error:
        if batch.commits or (isinstance(error, StoreError) and not isinstance(error, Outdated)):
            raise
        job.error = error


def _write_batch(batch: Batch) -> Commit:
    commit = batch.buffer.commit
    if commit.snapshots or commit.definitions:
        batch.transaction.write_commit(commit)
    return commit


def _execute_all(commands: Sequence[Command], batch: Batch) -> list[Any]:
    _prefetch_rows(batch.transaction, commands)
    return [batch.execute(command) for command in commands]


def _get_ref(command: Command | None) -> str | None:
    if isinstance(command, SendEvent):
        return command.message.ref
    if isinstance(command, ClaimEffect | SettleEffect):
        return command.effect_id.rpartition("#")[0]
    return getattr(command, "ref", None)


def _prefetch_rows(transaction: WriteTransaction, commands: Iterable[Command | None]) -> None:
    refs, event_ids, effect_ids = set(), [], []
    for command in commands:
        if (ref := _get_ref(command)) and "/" in ref:
            refs.add(ref)
            if isinstance(command, SendEvent) and command.message.event_id:
                event_ids.append((ref, command.message.event_id))
            elif isinstance(command, ClaimEffect | SettleEffect):
                effect_ids.append(command.effect_id)
    if refs:
        transaction.prefetch(refs, event_ids, effect_ids)


def _describe_command(command: Command | None) -> tuple[str, str | None]:
    """Return a span's operation and ref."""
    names: dict[type, str] = {
        SendEvent: "send",
        ClaimEffect: "claim",
        SettleEffect: "settle",
        FireTimers: "timers",
    }
    operation = names.get(type(command), "transaction")
    return operation, _get_ref(command)


def _call_observers(commit: Commit) -> None:
    if telemetry.is_enabled():
        telemetry.count_commit(commit)
    for observer in tuple(OBSERVERS):
        observer(commit)
