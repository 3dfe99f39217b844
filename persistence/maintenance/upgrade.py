"""Stores every object under its chart's current definition, without an event."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import methodcaller, ne

from phaseline.machines import Outdated
from phaseline.machines.engine import PromoteDefinition, Registry, UpgradeObject

from ..executor import Batch, Executor

PAGE_SIZE = 200  # objects that share a transaction


@dataclass
class Upgraded:
    """How many `objects` were rewritten, and why each of the `failed` refs could not be."""

    objects: int = 0
    failed: dict[str, str] = field(default_factory=dict)


def upgrade_objects(executor: Executor, force: bool) -> Upgraded:
    """With `force`, this process's definitions first become the newest."""
    report, registry = Upgraded(), executor.registry
    stored_names = executor.backend.run_read(methodcaller("get_chart_names"))
    names = [name for name in registry.names if name in stored_names]
    if force:
        executor.execute_batch(map(PromoteDefinition, names))
    for name in names:
        is_other, after = partial(ne, registry[name].fingerprint), ""
        while refs := executor.backend.run_read(
            methodcaller("find_by_fingerprint", name, is_other, after, PAGE_SIZE)
        ):
            page_report = executor.run_script(partial(_upgrade_page, registry, refs))
            report.objects += page_report.objects
            report.failed |= page_report.failed
            after = refs[-1].partition("/")[2]
    return report


def _upgrade_page(registry: Registry, refs: Sequence[str], batch: Batch) -> Upgraded:
    report = Upgraded()
    for ref in refs:
        try:
            if owner := registry.load_snapshot(batch.buffer, ref).owner:
                registry.load_snapshot(batch.buffer, owner)  # a part goes only where its owner can
            report.objects += batch.execute(UpgradeObject(ref))
        except Outdated as error:
            report.failed[ref] = str(error)
    return report
