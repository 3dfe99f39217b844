from hypothesis import given, settings
from hypothesis import strategies as st

from phaseline.cli.scenario_files import load_scenarios
from phaseline.machines import BUILT_IN, BadInput
from phaseline.machines.scenarios.steps import Step
from phaseline.machines.scenarios.yaml_writer import format_scenario
from phaseline.persistence.simulation.expectations import build_expectations
from phaseline.persistence.simulation.runner import run_scenario
from phaseline.persistence.simulation.simulation import Simulation

COMPLETE = {"category": "pump", "need": "two", "organization": "Acme", "contact": "Li"}


STEPS = [
    Step(means={"intent": True, "fields": {**COMPLETE, "phone": "13800138000"}}),
    Step(say="[b] 王工\n#1", means={"fields": {"contact": "007"}}, event_id="m1"),
    Step(means={"fields": {"category": "true", "phone": "12"}}),
    Step(means={"fields": {"colour": "red"}}),
    Step(means={"refused": ["phone"], "permissions": {"ALL": "DENIED"}}),
    Step(means={"new_requirement": True}),
    Step(means={"cancel": True}),
    *(Step(send=name) for name in ("handoff_completed", "handed_back", "conversation_ended")),
    *(Step(service=outcome) for outcome in ("success", "failure", "unknown")),
    Step(receipt="success"),
    Step(advance="45.5s"),
    Step(restart=True),
]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(STEPS), max_size=12))
def test_a_run_saved_with_what_was_observed_passes_as_a_scenario(tmp_path, steps):
    saved = []
    with Simulation(BUILT_IN["conversation"]) as simulation:
        for step in [Step(means={}), *steps]:
            try:
                step_result = simulation.apply_step(step)
            except BadInput:
                assert step.receipt
                continue
            saved.append(
                step_result.step.to_mapping()
                | {"expect": build_expectations(simulation, step_result)}
            )
    (tmp_path / "s.yaml").write_text(format_scenario(saved, chart="conversation"), "utf-8")

    run = run_scenario(*load_scenarios(tmp_path / "s.yaml"))

    assert run.passed, run.failures
    assert run.simulation.store.log() == simulation.store.log()
