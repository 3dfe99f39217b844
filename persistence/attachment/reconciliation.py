"""Brings the trail into agreement with rows that were written without the ORM's events."""

from dataclasses import dataclass, field
from itertools import batched
from typing import Any

from sqlalchemy import Engine
from sqlalchemy.orm import ORMExecuteState, Session

from phaseline.machines import BadInput, Rejected
from phaseline.machines.importing.recording_chart import DELETED_STATE

from .row_objects import RowObject
from .row_recorder import RowRecorder
from .status_table import PrimaryKey

BATCH_SIZE = 100  # Rows in one transaction, which holds their locks.
ACTOR = "system"


@dataclass
class Reconciliation:
    """The refs that `reconcile_rows` has changed or skipped.

    Attributes:
        adopted: Rows that had no trail.
        reassigned: Rows whose status differed from the trail's state.
        deleted: Objects whose row no longer exists.
        skipped: The reason for each ref that could not be reconciled.
    """

    adopted: list[str] = field(default_factory=list)
    reassigned: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)


def reconcile_table(recorder: RowRecorder, engine: Engine) -> Reconciliation:
    """Reconcile every row and object of `recorder`, and commit in batches."""
    result, chart = Reconciliation(), recorder.chart
    with Session(engine) as session:
        # Objects are listed before keys, so that a concurrent INSERT is not seen as a deletion.
        states = [node.id for node in chart.states if node.id != DELETED_STATE]
        orphan_ids = {handle.id for handle in recorder.store.within(session).find(chart, states)}
        keys = recorder.table.list_keys(session)
    for key_batch in batched(keys, BATCH_SIZE, strict=False):
        with Session(engine) as session, session.begin():
            for key in key_batch:
                orphan_ids.discard(_reconcile_row(recorder, session, key, result))
    for id_batch in batched(sorted(orphan_ids), BATCH_SIZE, strict=False):
        with Session(engine) as session, session.begin():
            for object_id in id_batch:
                orphan = RowObject(recorder.store.within(session), chart, object_id)
                try:
                    if orphan.record_deletion(ACTOR):
                        result.deleted.append(orphan.handle.ref)
                except Rejected as error:
                    result.skipped[orphan.handle.ref] = str(error)
    return result


def _reconcile_row(
    recorder: RowRecorder, session: Session, key: PrimaryKey, result: Reconciliation
) -> str | None:
    """Reconcile the row with `key`. Return its object's id, or None if the row is gone."""
    statuses = recorder.table.lock_row(session, key)
    if not statuses:
        return None
    row_object = recorder.find_objects(session, key).get_current()
    ref, snapshot = row_object.handle.ref, row_object.load_snapshot()
    try:
        leaf_id = recorder.get_leaf_id(statuses[key])
    except BadInput as error:
        result.skipped[ref] = str(error)
    else:
        if snapshot.halted or snapshot.erased:
            result.skipped[ref] = f"it is {'halted' if snapshot.halted else 'erased'}."
        elif not snapshot.exists:
            row_object.open_trail(leaf_id, ACTOR)
            result.adopted.append(ref)
        elif (trail_leaf_id := snapshot.state.leaves[0].id) != leaf_id:
            row_object.assign_state(trail_leaf_id, leaf_id, ACTOR)
            result.reassigned.append(ref)
    return str(row_object.handle.id)


def record_bulk_delete(recorder: RowRecorder, execution: ORMExecuteState) -> Any:
    """Run a `delete(Model)` statement, and record its rows. Call it in `do_orm_execute`."""
    mapper, table = execution.bind_mapper, recorder.table
    if not execution.is_delete or mapper is None or not mapper.common_parent(table.mapper):
        return None
    session = execution.session
    statement: Any = execution.statement
    if session.autoflush:
        session.flush()
    statuses = table.lock_rows(session, statement.whereclause, execution.parameters)
    result = execution.invoke_statement()
    actor = None if callable(recorder.actor) else recorder.actor
    for key, status in statuses.items():
        if not table.lock_row(session, key):  # Loader criteria can narrow the statement.
            recorder.record_deleted_key(session, key, status, actor)
    return result
