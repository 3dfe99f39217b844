"""The benchmark's chart in other libraries, in memory, through their public APIs."""

from types import SimpleNamespace

from workloads import build_cycle_workload
lazy from sismic.interpreter import Interpreter
lazy from sismic.io import import_from_yaml
lazy from statemachine import State, StateChart
lazy from transitions.extensions import HierarchicalMachine
lazy from xstate_statemachine import MachineLogic, SyncInterpreter, create_machine


def create_xstate_machine():
    summarize = {"target": "summarized", "guard": "complete", "actions": "count"}
    live = {
        "collecting": {"on": {"summarize": summarize}},
        "summarized": {"on": {"change": "collecting"}},
    }
    phase = {
        "live": {"initial": "collecting", "states": live, "on": {"cancel": "ended"}},
        "ended": {"type": "final"},
    }
    control = {
        "active": {"on": {"defer": "paused", "handoff": "human"}},
        "paused": {"on": {"resume": "active"}},
        "human": {"on": {"hand_back": "active"}},
    }
    regions = {
        "phase": {"initial": "live", "states": phase},
        "control": {"initial": "active", "states": control},
    }
    logic = MachineLogic(
        guards={"complete": lambda data, event: data["summaries"] >= 0},
        actions={"count": lambda _, data, *__: data.update(summaries=data["summaries"] + 1)},
    )
    config = {"id": "case", "type": "parallel", "context": {"summaries": 0}, "states": regions}
    return create_machine(config, logic=logic)


def build_xstate_workload():
    case = SyncInterpreter(create_xstate_machine()).start()
    return build_cycle_workload(case.send, lambda: case.context["summaries"])


def create_hierarchical_machine():
    case = SimpleNamespace(summaries=0)
    live = {"name": "live", "initial": "collecting", "children": ["collecting", "summarized"]}
    regions = [
        {"name": "phase", "initial": "live", "children": [live, "ended"]},
        {"name": "control", "initial": "active", "children": ["active", "paused", "human"]},
    ]
    summarize = {
        "trigger": "summarize",
        "source": "case_phase_live_collecting",
        "dest": "case_phase_live_summarized",
        "conditions": lambda: case.summaries >= 0,
        "after": lambda: setattr(case, "summaries", case.summaries + 1),
    }
    rules = [
        ["change", "case_phase_live_summarized", "case_phase_live_collecting"],
        ["cancel", "case_phase_live", "case_phase_ended"],
        ["defer", "case_control_active", "case_control_paused"],
        ["resume", "case_control_paused", "case_control_active"],
        ["handoff", "case_control_active", "case_control_human"],
        ["hand_back", "case_control_human", "case_control_active"],
    ]
    return case, HierarchicalMachine(
        case,
        [{"name": "case", "parallel": regions}],
        initial="case",
        transitions=[summarize, *rules],
        auto_transitions=False,
    )


def build_transitions_workload():
    case, _ = create_hierarchical_machine()
    return build_cycle_workload(case.trigger, lambda: case.summaries)


SISMIC_CHART = """
statechart:
  name: case
  preamble: summaries = 0
  root state:
    name: case
    parallel states:
      - name: phase
        initial: live
        states:
          - name: live
            initial: collecting
            transitions: [{event: cancel, target: ended}]
            states:
              - name: collecting
                transitions:
                  - {event: summarize, target: summarized,
                     guard: summaries >= 0, action: summaries += 1}
              - {name: summarized, transitions: [{event: change, target: collecting}]}
          - {name: ended, type: final}
      - name: control
        initial: active
        states:
          - name: active
            transitions: [{event: defer, target: paused}, {event: handoff, target: human}]
          - {name: paused, transitions: [{event: resume, target: active}]}
          - {name: human, transitions: [{event: hand_back, target: active}]}
"""


def build_sismic_workload():
    case = Interpreter(import_from_yaml(SISMIC_CHART))
    case.execute_once()
    return build_cycle_workload(
        lambda event: case.queue(event).execute_once(), lambda: case.context["summaries"]
    )


def build_python_statemachine_workload():
    class Case(StateChart):
        summaries = 0

        class case(State.Parallel):
            class phase(State.Compound):
                class live(State.Compound):
                    collecting, summarized = State(initial=True), State()
                    summarize = collecting.to(summarized, cond="is_complete", on="count_summary")
                    change = summarized.to(collecting)

                ended = State(final=True)
                cancel = live.to(ended)

            class control(State.Compound):
                active, paused, human = State(initial=True), State(), State()
                defer, resume = active.to(paused), paused.to(active)
                handoff, hand_back = active.to(human), human.to(active)

        def is_complete(self):
            return self.summaries >= 0

        def count_summary(self):
            self.summaries += 1

    case = Case()
    return build_cycle_workload(case.send, lambda: case.summaries)
