"""The same work in other libraries, durably. Every SQLite file has WAL and a full fsync."""

import json
import sqlite3
from contextlib import contextmanager
from itertools import count
from typing import TypedDict

from measurement import Workload
from memory_peers import create_hierarchical_machine, create_xstate_machine
from workloads import DIALOGUE, EVENT_CYCLE, build_cycle_workload, run_in_threads
lazy from burr.core import ApplicationBuilder, action
lazy from burr.core.persistence import SQLitePersister
lazy from dbos import DBOS
lazy from langgraph.checkpoint.sqlite import SqliteSaver
lazy from langgraph.graph import StateGraph
lazy from sqlalchemy.event import listen
lazy from sqlalchemy.orm import registry
lazy from sqlmodel import Field, Session, SQLModel, create_engine
lazy from xstate_statemachine.persistence import SQLiteStore, persisted

# For peers with no regions: the fields of a flat record that each event sets.
EVENT_UPDATES = {
    "summarize": {"phase": "summarized"},
    "change": {"phase": "collecting"},
    "defer": {"control": "paused"},
    "resume": {"control": "active"},
    "handoff": {"control": "human"},
    "hand_back": {"control": "active"},
}
INITIAL_RECORD = {"phase": "collecting", "control": "active", "summaries": 0}


def get_updates(record, event):
    return {**EVENT_UPDATES[event], "summaries": record["summaries"] + (event == "summarize")}


def enable_fsync(connection):
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    return connection


def build_stored_xstate_workload(path):
    class DurableStore(SQLiteStore):  # SQLiteStore has no option for `synchronous`
        def _connect(self):
            return enable_fsync(super()._connect())

    store, machine = DurableStore(path), create_xstate_machine()

    def send_event(event):
        with persisted(store, "1", machine) as case:
            case.send(event)

    def count_summaries():
        with persisted(store, "1", machine) as case:
            return case.context["summaries"]

    return build_cycle_workload(send_event, count_summaries)


def build_stored_transitions_workload(url):
    """One session for each event: lock and load the row, trigger, save it with a history row."""

    class Table(SQLModel, registry=registry()):
        id: int | None = Field(None, primary_key=True)
        state: str

    class CaseRow(Table, table=True):
        summaries: int = 0

    class HistoryRow(Table, table=True):
        case_id: int
        event: str

    engine = create_engine(url)
    if engine.name == "sqlite":
        listen(engine, "connect", lambda connection, _: enable_fsync(connection))
    Table.metadata.create_all(engine)
    case, machine = create_hierarchical_machine()
    with Session(engine) as session, session.begin():
        session.add(CaseRow(id=1, state=json.dumps(case.state)))

    def send_event(event):
        with Session(engine) as session, session.begin():
            row = session.get(CaseRow, 1, with_for_update=True)
            machine.set_state(json.loads(row.state))
            case.summaries = row.summaries
            case.trigger(event)
            row.state, row.summaries = json.dumps(case.state), case.summaries
            session.add(HistoryRow(case_id=1, event=event, state=row.state))

    return build_cycle_workload(send_event, lambda: case.summaries)


def build_burr_workload(path):
    """Burr keeps the state in the process and appends a checkpoint, with no read or lock."""

    @action(reads=["summaries"], writes=["summaries", "phase", "control"])
    def apply_event(state, event):
        return state.update(**{**state.get_all(), **get_updates(state, event)})

    persister = SQLitePersister(path, connection=enable_fsync(sqlite3.connect(path)))
    persister.initialize()
    app = (
        ApplicationBuilder()
        .with_actions(apply_event)
        .with_transitions(("apply_event", "apply_event"))
        .with_state(**INITIAL_RECORD)
        .with_entrypoint("apply_event")
        .with_identifiers(app_id="1")
        .with_state_persister(persister)
        .build()
    )
    return build_cycle_workload(
        lambda event: app.step(inputs={"event": event}), lambda: app.state["summaries"]
    )


def build_langgraph_workload(path):
    """A checkpointed turn of one node. A LangGraph thread has as many turns as `DIALOGUE`."""

    class Record(TypedDict):
        phase: str
        control: str
        summaries: int
        event: str

    graph = StateGraph(Record)
    graph.add_node("apply_event", lambda record: get_updates(record, record["event"]))
    saver = SqliteSaver(enable_fsync(sqlite3.connect(path, check_same_thread=False)))
    app = graph.set_entry_point("apply_event").compile(saver)
    thread_ids, summary_counts = map(str, count()), []

    def send_turns(turn_count):
        for _ in range(turn_count // len(DIALOGUE)):
            config, inputs = {"configurable": {"thread_id": next(thread_ids)}}, INITIAL_RECORD
            for event in EVENT_CYCLE:
                record = app.invoke({**inputs, "event": event}, config, durability="sync")
                inputs = {}
            summary_counts.append(record["summaries"])

    return Workload(send_turns, lambda: sum(summary_counts) * len(DIALOGUE))


def build_bare_sqlite_workload(path):
    """The upper bound for one thread: one update and one insert in each commit, with no chart."""
    connection = enable_fsync(sqlite3.connect(path))
    connection.execute("CREATE TABLE cases AS SELECT 0 AS summaries")
    connection.execute("CREATE TABLE history (event)")

    def send_event(event):
        with connection:
            connection.execute("UPDATE cases SET summaries = summaries + ?", [event == "summarize"])
            connection.execute("INSERT INTO history VALUES (?)", [event])

    return build_cycle_workload(
        send_event, lambda: connection.execute("SELECT summaries FROM cases").fetchone()[0]
    )


@contextmanager
def launch_dbos(url):
    """Yield a function of `caller_count` that builds a workload of one-step workflows."""
    config = {"system_database_url": url, "enable_otlp": False, "log_level": "ERROR"}
    DBOS(config={"name": "benchmark", **config})

    @DBOS.step()
    def call_service():
        return 1

    @DBOS.workflow()
    def run_job():
        return call_service()

    def build_workload(caller_count):
        results = []

        def run_steps(step_count):
            steps = range(step_count // caller_count)
            run_in_threads(
                lambda _: [results.append(run_job()) for _ in steps], range(caller_count)
            )

        return Workload(run_steps, lambda: sum(results))

    DBOS.launch()
    try:
        yield build_workload
    finally:
        DBOS.destroy()
