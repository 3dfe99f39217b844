"""Timed uses of statechart features, the importers, diagrams and the checker."""

from itertools import pairwise

from sqlalchemy.orm import registry
from sqlmodel import Field, Session, SQLModel, create_engine
from transitions import Machine
from workloads import succeed

from phaseline.diagrams import draw
from phaseline.machines import ALWAYS, DONE, Chart, History, Invoke, Region, Rule, State
from phaseline.machines.checker import check
from phaseline.persistence import Store


def prepare_eventless_chain(environment, state_count):
    states = [f"s{index}" for index in range(state_count)]
    rules = [Rule(source, ALWAYS, target) for source, target in pairwise(states)]
    rules += [Rule("IDLE", "started", states[0]), Rule(states[-1], ALWAYS, "IDLE")]
    chart = Chart("chain", ["IDLE", *states], rules)
    chain = Store(environment.create_path()).create(chart, "1")
    return lambda: chain.send("started").raise_if_rejected()


def prepare_history_and_completion(environment, region_count):
    """Leave a parallel state, return through its deep history, then finish every region."""
    indexes = range(region_count)
    regions = [
        Region(f"r{index}", [f"a{index}", f"b{index}", State(f"c{index}", final=True)])
        for index in indexes
    ]
    rules = [
        *(Rule(f"a{index}", "advanced", f"b{index}") for index in indexes),
        *(Rule(f"b{index}", "finished", f"c{index}") for index in indexes),
        Rule("ON", "paused", "OFF"),
        Rule("OFF", "resumed", History("ON", deep=True)),
        Rule("ON", DONE, "ON"),
    ]
    chart = Chart("work", [State("ON", regions=regions), "OFF"], rules)
    work = Store(environment.create_path()).create(chart, "1")

    def send_events():
        assert all(work.send(event) for event in ("advanced", "paused", "resumed", "finished"))

    return send_events


def prepare_invocations(environment, activation_count):
    states = ["IDLE", State("BUSY", invoke=Invoke("job", on_success="finished"))]
    rules = [Rule("IDLE", "started", "BUSY"), Rule("BUSY", "finished", "IDLE")]
    store = Store(environment.create_path(), handlers={"job": succeed})
    worker = store.create(Chart("worker", states, rules), "1")

    def invoke_jobs():
        assert all(worker.send("started", deliver=True) for _ in range(activation_count))

    return invoke_jobs


def prepare_attached_model(environment, call_count):
    class Table(SQLModel, registry=registry()):
        pass

    class Lamp(Table, table=True):
        id: int = Field(primary_key=True)
        status: str = "off"

    rules = [["toggle", "off", "on"], ["toggle", "on", "off"]]
    machine = Machine(None, ["off", "on"], "off", rules, model_attribute="status")
    engine = create_engine(f"sqlite:///{environment.create_path()}")
    Table.metadata.create_all(engine)
    Store(engine).attach(Lamp, machine)
    with Session(engine) as session, session.begin():
        session.add(Lamp(id=1))

    def toggle_lamp():
        for _ in range(call_count):
            with Session(engine) as session, session.begin():
                assert session.get(Lamp, 1).toggle()

    return toggle_lamp


def build_transitions_config(state_count):
    """Return a `transitions` configuration with three rules for each state."""
    offsets = {"next": 1, "skip": 3, "back": -2}
    states = [f"s{index}" for index in range(state_count)]
    rules = [
        [event, state, states[(index + offset) % state_count]]
        for index, state in enumerate(states)
        for event, offset in offsets.items()
    ]
    return {"states": states, "initial": "s0", "transitions": rules}


def prepare_import(environment, state_count):
    return lambda: Chart.from_transitions(build_transitions_config(state_count))


def prepare_diagram(environment, state_count):
    chart = Chart.from_transitions(build_transitions_config(state_count))
    return lambda: draw(chart).text("svg")


def prepare_check(environment, state_count):
    return lambda: check(Chart.from_transitions(build_transitions_config(state_count)))


def prepare_xstate_import(environment, state_count):
    states = {}
    for event, source, target in build_transitions_config(state_count)["transitions"]:
        states.setdefault(source, {"on": {}})["on"][event] = target
    return lambda: Chart.from_xstate({"id": "ring", "initial": "s0", "states": states})


def prepare_tools(environment, event_count):
    chart = Chart("panel", ["ON"], [Rule("ON", f"e{index}") for index in range(event_count)])
    panel = Store(environment.create_path()).create(chart, "1")

    def get_tools():
        assert len(panel.get_tools(actor="ai")) == event_count

    return get_tools


FEATURES = {
    "Eventless rules taken by one event": (prepare_eventless_chain, 5, 50),
    "Regions restored from history, then completed": (prepare_history_and_completion, 3, 30),
    "Invocations started and finished": (prepare_invocations, 50, 500),
    "Triggers of an attached model, one session each": (prepare_attached_model, 20, 200),
    "Events listed by `get_tools`": (prepare_tools, 20, 200),
    "States imported from `transitions`": (prepare_import, 20, 200),
    "States imported from XState": (prepare_xstate_import, 20, 200),
    "States drawn": (prepare_diagram, 20, 200),
    "States checked": (prepare_check, 20, 200),
}
