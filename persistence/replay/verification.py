"""Replays the trail commit by commit, and keeps each object's first difference.

The replayed objects always follow what was stored, whatever a rerun gave, so one difference does
not cause others. A commit that comes out differently counts as a difference only if everything
that it depended on is still known; otherwise it is `unchecked`.
"""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from graphlib import CycleError
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from phaseline.machines import BadInput, Chart, Entry, NotFound, StoreError
from phaseline.machines.engine import (
    Commit,
    EffectQuery,
    ObjectQuery,
    Registry,
    TrailQuery,
    get_codec,
    to_tuple,
)

from ..backend import ReadTransaction
from ..executor import Executor
from .commit_comparison import Divergence, find_divergence, find_unshared_fields, rerun_commit
from .replayed_object import DEFECT_CODES, ReplayedObject
from .repository import NotReplayable, ReplayRepository
from .row_comparison import (
    compare_effect,
    compare_row,
    find_upgrade_error,
    is_current_row,
    load_row,
)
from .trail_reader import PAGE_SIZE, group_commits, iterate_pages, read_linked_commits, read_trail


@dataclass(frozen=True)
class Difference:
    """An object's first difference: at the `entry` of that id, or with None in its row."""

    ref: str
    entry: str | None
    reason: str

    def __str__(self) -> str:
        return f"{self.entry or self.ref}: {self.reason}"


@dataclass
class Verification:
    """What `verify` found. It is true when there are no `differences`.

    `unchecked` entries were followed but could not be run again: they or what they read are
    erased, pruned, or of another version of a chart or of one of the `missing_charts`.
    `outdated` counts the objects that are stored under another definition than the one here.
    """

    differences: list[Difference] = field(default_factory=list)
    objects: int = 0
    entries: int = 0
    unchecked: int = 0
    outdated: int = 0
    missing_charts: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return not self.differences


def verify_objects(
    executor: Executor, refs: Collection[str], against: Iterable[Chart[Any]]
) -> Verification:
    """Verify the objects at `refs`, or all, as they are at one moment."""
    changed_charts = to_tuple(against)

    def run_replay(
        transaction: ReadTransaction, commits: Iterable[Sequence[Entry]]
    ) -> Verification:
        with closing(Replay(executor.registry, transaction, refs, changed_charts)) as replay:
            replay.replay_commits(commits)
            replay.compare_rows()
            return replay.report

    def verify_in_transaction(transaction: ReadTransaction) -> Verification:
        for ref in refs:
            if not transaction.find_entries(
                TrailQuery(ref, limit=1)
            ) and not transaction.load_object(ref):
                raise NotFound(f"there is no {ref}.")
        # Most objects read only those that they share commits with. If that part of the trail
        # explains everything, the rest is not needed.
        with suppress(CycleError, IndexError):  # an edited trail
            if refs and (
                report := run_replay(transaction, read_linked_commits(transaction, set(refs)))
            ):
                return report
        return run_replay(transaction, group_commits(read_trail(transaction)))

    return executor.backend.run_read(verify_in_transaction)


class Replay:
    """Reports on `refs`, or on every object. `changed_charts` replace those of the same names."""

    def __init__(
        self,
        registry: Registry,
        transaction: ReadTransaction,
        refs: Collection[str],
        changed_charts: Sequence[Chart[Any]] = (),
    ) -> None:
        self._transaction, self._refs = transaction, set(refs)
        self._changed_names = set(Registry(changed_charts).names)
        self._reported_refs: set[str] = set()
        self.repository = ReplayRepository(
            Registry(changed_charts, _ChartsByName(registry)), transaction
        )
        self.report = Verification()
        self.read_refs: set[str] = set()  # the objects that the commits of `refs` have read

    def close(self) -> None:
        self.repository.close()

    def replay_commits(self, commits: Iterable[Sequence[Entry]]) -> None:
        repository = self.repository
        for stored in commits:
            selected_count = self._count_selected(stored)
            commit = self._check_commit(stored) if selected_count else None
            self.report.entries += selected_count
            if selected_count and self._refs:
                self.read_refs |= repository.read_refs
            for old, new in zip(stored, commit.trail if commit else stored, strict=True):
                self._apply_entry(old, new if commit else None)
            for ref, snapshot in commit.snapshots.items() if commit else ():
                repository.get_replayed(ref).copy_runtime_state(snapshot)
                repository.mark_changed(ref, snapshot)
            repository.limit_memory()

    def _apply_entry(self, stored: Entry, rerun: Entry | None) -> None:
        replayed = self.repository.get_replayed(stored.ref)
        self._check_continuity(stored)
        if rerun is None:
            replayed.forget_runtime_state(stored)
        elif self._changed_names:  # the changed chart's new fields stay with the object
            replayed.unshared_fields += find_unshared_fields(stored, rerun)
            stored = replace(stored, changes=rerun.changes)
        self.repository.apply_entry(stored)

    def _check_continuity(self, entry: Entry) -> None:
        discontinuity = self.repository.get_replayed(entry.ref).find_discontinuity(entry)
        if discontinuity and not self._changed_names:
            self._record_divergence(Divergence(entry, discontinuity))

    def _check_commit(self, stored: Sequence[Entry]) -> Commit | None:
        """Return the commit, run again, if it comes out as it was stored."""
        repository, root = self.repository, stored[0]
        self._check_continuity(root)
        try:
            commit = rerun_commit(repository, stored)
            divergence = find_divergence(repository, stored, commit, bool(self._changed_names))
        except BadInput as error:
            commit, divergence = (
                Commit(),
                Divergence(root, f"in the replay {root.event} fails: {error}"),
            )
        except NotReplayable:
            self.report.unchecked += self._count_selected(stored)
            return None
        if divergence is None:
            return commit
        if self._is_in_doubt(stored) or self._has_generated_values(stored, commit):
            self.report.unchecked += self._count_selected(stored)
        else:
            self._record_divergence(divergence)
        entry = divergence.entry
        if entry.origin == "timer":  # or it would be found overdue again and again
            repository.get_replayed(entry.ref).forget_runtime_state(entry)
        for ref in (entry.ref, root.ref):
            repository.mark_changed(ref)
        return None

    def _is_in_doubt(self, stored: Sequence[Entry]) -> bool:
        """Return whether something that the trail does not hold may explain another outcome."""
        repository, root = self.repository, stored[0]
        was_refused_on_entry = (
            root.code == "event_id_reused"
            or (root.code == "invalid_data" and root.data is None)
            or (root.code == "wrong_state" and root.event == "created")
        )
        refs = {*repository.read_refs, *(entry.ref for entry in stored)}
        return (
            was_refused_on_entry
            or any(entry.code in DEFECT_CODES for entry in stored)
            or repository.may_have_missed_objects(root.at)
            or any(self._is_uncertain(repository.get_replayed(ref)) for ref in refs)
        )

    def _is_uncertain(self, replayed: ReplayedObject) -> bool:
        chart = self.repository.get_chart(replayed.chart)
        lacks_activation_state = (
            not replayed.is_complete and chart and (chart.invokes or chart.tree.history_nodes)
        )
        return bool(
            replayed.has_difference
            or lacks_activation_state
            or replayed.seq < self._get_defined_since(replayed)
        )

    def _has_generated_values(self, stored: Sequence[Entry], commit: Commit) -> bool:
        """Return whether a default factory, such as `uuid4`, explains the other values."""
        models = (
            model for snapshot in commit.snapshots.values() for model in snapshot.chart.models
        )
        if not any(get_codec(model).has_generated_defaults for model in models):
            return False
        if [entry.after for entry in stored] != [entry.after for entry in commit.trail]:
            return False
        has_creation = any(entry.kind == "created" for entry in stored)
        return has_creation or rerun_commit(self.repository, stored) != commit

    def _get_defined_since(self, replayed: ReplayedObject) -> int:
        """Return the seq from which the object has had the definition that is being replayed."""
        if replayed.defined_since is None:
            trail = read_trail(self._transaction, ref=replayed.ref)
            last_upgrade = max(
                (entry.seq for entry in trail if entry.kind == "upgraded"), default=0
            )
            replayed.defined_since = sys.maxsize if self._is_outdated(replayed) else last_upgrade
        return replayed.defined_since

    def _is_outdated(self, replayed: ReplayedObject) -> bool:
        chart = self.repository.get_chart(replayed.chart)
        if chart is None or replayed.chart in self._changed_names:
            return False
        try:
            row = load_row(self._transaction, replayed.ref)
        except StoreError:
            return False
        return bool(row and row.state and not is_current_row(chart, row))

    def compare_rows(self) -> None:
        repository, chart_names = self.repository, set(self.repository.registry.names)
        for replayed in repository.iterate_replayed():
            if self._is_selected(replayed.ref):
                self.report.objects += 1
                self.report.outdated += self._is_outdated(replayed)
                if replayed.chart not in chart_names:
                    chart_names.add(replayed.chart)
                    self.report.missing_charts.append(replayed.chart)
                self._compare_row(replayed)
                repository.limit_memory()
        if not self._changed_names:
            self._compare_effects()
            for ref in self._refs or self._iterate_stored_refs(chart_names):
                if not repository.get_replayed(ref).seq:
                    self._report_difference(ref, None, "it has a row, but no trail.")
                repository.limit_memory()

    def _compare_row(self, replayed: ReplayedObject) -> None:
        reason = None
        if not self._changed_names:
            reason = compare_row(self.repository, replayed)
        elif replayed.chart in self._changed_names and (
            reason := find_upgrade_error(self.repository, replayed)
        ):
            self._reported_refs.discard(replayed.ref)  # it matters whatever its history would be
        if reason:
            self._report_difference(replayed.ref, None, reason)

    def _iterate_stored_refs(self, chart_names: Iterable[str]) -> Iterator[str]:
        for name in sorted(chart_names):
            ids = iterate_pages(self._transaction.find_ids, ObjectQuery(name, limit=PAGE_SIZE), str)
            yield from (f"{name}/{id}" for id in ids)

    def _compare_effects(self) -> None:
        repository = self.repository
        owners: Sequence[str | None] = sorted(self._refs) or [None]
        for owner in owners:
            query = EffectQuery(owner, limit=PAGE_SIZE)
            for effect in iterate_pages(self._transaction.find_effects, query, attrgetter("id")):
                outcomes = repository.pop_outcomes(effect.id)
                if reason := compare_effect(
                    effect, outcomes, repository.get_replayed(effect.owner)
                ):
                    self._report_difference(effect.owner, None, reason)
                repository.limit_memory()
        for effect_id in repository.iterate_remaining_effect_ids():
            self._report_difference(
                effect_id.rpartition("#")[0], None, f"the effect {effect_id} is gone."
            )

    def _is_selected(self, ref: str) -> bool:
        return not self._refs or ref in self._refs

    def _count_selected(self, entries: Iterable[Entry]) -> int:
        return sum(self._is_selected(entry.ref) for entry in entries)

    def _record_divergence(self, divergence: Divergence) -> None:
        entry = divergence.entry
        # Under a changed chart what is stored is still true, so others can go on relying on it.
        self.repository.get_replayed(entry.ref).has_difference = not self._changed_names
        self._report_difference(entry.ref, entry.id, divergence.description)

    def _report_difference(self, ref: str, entry_id: str | None, reason: str) -> None:
        if self._is_selected(ref) and ref not in self._reported_refs:
            self._reported_refs.add(ref)
            self.report.differences.append(Difference(ref, entry_id, reason))


class _ChartsByName(Mapping[str, Chart[Any]]):
    """A registry as the defaults of another. Charts are still loaded only when they are used."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def __getitem__(self, name: str) -> Chart[Any]:
        return self._registry[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._registry.names)

    def __len__(self) -> int:
        return len(self._registry.names)
