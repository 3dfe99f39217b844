"""Charts agree with the real XState on random machines, in both directions of conversion."""

import json
import os
import re
import subprocess
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random

import pytest
import support
from support.imported import list_effect_names
from support.xstate_generators import GUARDS, ChartGenerator, ConfigGenerator

from phaseline.machines import Chart, DefinitionError, Receipt, RunawayCascade
from phaseline.machines.importing import NotCarriedOver, export_xstate
from phaseline.persistence import ManualClock, Store

pytestmark = pytest.mark.filterwarnings("ignore::phaseline.machines.importing.NotCarriedOver")

CASE_COUNT = int(os.environ.get("PHASELINE_XSTATE_CASES", "60"))
STEP_COUNT = 20
RUNNER = Path(support.__path__[0]) / "xstate_runner.cjs"
LOOP = {"error": "loop"}


@pytest.fixture(autouse=True)
def lower_step_limit(monkeypatch):
    """Many random machines loop endlessly. Detect that after as many steps as the runner does."""
    monkeypatch.setattr("phaseline.machines.engine.execution.dispatcher.MAX_INTERNAL_STEPS", 100)


@dataclass
class Case:
    seed: int
    generator: object
    chart: Chart
    config: dict
    steps: list


def generate_imported_case(seed):
    """Generate a configuration, and remove the parts that the importer refuses."""
    generator = ConfigGenerator(Random(seed))
    config = generator.generate_config()
    while True:
        try:
            chart = Chart.from_xstate(config)
            return Case(seed, generator, chart, config, generator.generate_steps(STEP_COUNT))
        except DefinitionError as error:
            location = error.mistakes[0].partition(": ")[0]
            if "`exit`" in error.mistakes[0]:
                return generate_imported_case(seed + 1_000_000)
            *keys, index = re.findall(r"\['?(.+?)'?\]", location)
            assert index.isdigit(), error
            transitions = config
            for key in keys:
                transitions = transitions[key]
            del transitions[int(index)]


def generate_exported_case(seed):
    """Generate a chart whose export has no warning."""
    random = Random(seed)
    while True:
        generator = ChartGenerator(random)
        chart = generator.generate_chart()
        with warnings.catch_warnings(
            record=True, action="always", category=NotCarriedOver
        ) as caught:
            config = json.loads(json.dumps(export_xstate(chart)))
        if not caught:
            return Case(seed, generator, chart, config, generator.generate_steps(STEP_COUNT))


@pytest.fixture(scope="module")
def imported_cases():
    return [generate_imported_case(seed) for seed in range(CASE_COUNT)]


@pytest.fixture(scope="module")
def exported_cases():
    return [generate_exported_case(seed) for seed in range(CASE_COUNT)]


@pytest.fixture(scope="module")
def xstate_traces(imported_cases, exported_cases):
    """The traces of all cases in the real XState, from one Node.js process, by `id` of the case."""
    if not (package_directory := os.environ.get("PHASELINE_XSTATE")):
        pytest.skip("set PHASELINE_XSTATE to the directory of the xstate package")
    cases = [*imported_cases, *exported_cases]
    requests = [
        {
            "config": case.config,
            "steps": case.steps,
            "guards": GUARDS,
            "initial_guards": dict.fromkeys(GUARDS, False),
            "actions": case.generator.actions,
            "jobs": case.generator.jobs,
        }
        for case in cases
    ]
    command = ["node", RUNNER, Path(package_directory).resolve()]
    process = subprocess.run(command, input=json.dumps(requests), capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return dict(zip(map(id, cases), json.loads(process.stdout), strict=True))


class ChartRunner:
    """Runs steps on a chart in a store, and observes it as the Node.js runner observes XState."""

    def __init__(self, chart, jobs):
        self.guard_results, self.jobs = dict.fromkeys(GUARDS, False), jobs
        guards = {
            name: lambda data, event, name=name: self.guard_results[name] for name in chart.unbound
        }
        self.chart, self.clock, self.entry_count = chart.bind(guards), ManualClock(), 0
        self.store = Store(charts=[self.chart], clock=self.clock)

    def list_running_jobs(self):
        effects = [
            effect for effect in self.store.effects(status="pending") if effect.name in self.jobs
        ]
        return sorted(effects, key=lambda effect: effect.name)

    def apply_step(self, step):
        self.guard_results = step["guards"]
        if "event" in step:
            self.handle.send(step["event"])
        elif "outcome" in step:
            receipt = (
                Receipt.success() if step["outcome"] == "success" else Receipt.failure(final=True)
            )
            for effect in self.list_running_jobs()[:1]:
                self.store.resolve(effect.id, receipt)
        elif due := self.handle.snapshot.due:
            self.clock.advance(due - self.clock())
            self.store.drain()

    def observe_step(self):
        entries = self.handle.history()[self.entry_count :]
        self.entry_count += len(entries)
        if any(entry.code == "error" or entry.kind == "halted" for entry in entries):
            raise RunawayCascade
        state = self.handle.state
        return {
            "leaves": sorted(leaf.name for leaf in state.leaves),
            "actions": [name for name in list_effect_names(entries) if name not in self.jobs],
            "jobs": [effect.name for effect in self.list_running_jobs()],
            "tags": sorted(state.tags),
        }

    def record_trace(self, steps):
        trace = []
        try:
            self.handle = self.store.open(self.chart, "1")
            trace.append(self.observe_step())
            for step in steps:
                self.apply_step(step)
                trace.append(self.observe_step())
        except RunawayCascade:
            trace.append(LOOP)
        return trace


def run_chart(chart, case):
    return ChartRunner(chart, case.generator.jobs).record_trace(case.steps)


def assert_same_trace(case, actual_trace, expected_trace, *, compare_order):
    """Compare two traces up to an endless loop, and return the number of state changes."""
    change_count, previous_leaves = 0, None
    for index, (actual, expected) in enumerate(zip(actual_trace, expected_trace, strict=False)):
        context = f"seed {case.seed}, step {index}: {case.steps[index - 1]}"
        if "error" in expected:
            assert "loop" in expected["error"], context
            assert actual == LOOP, context
            break
        assert actual != LOOP, context
        for key in ("leaves", "tags"):
            assert actual[key] == expected[key], context
        assert expected.get("is_done") or actual["jobs"] == expected["jobs"], context
        normalize = list if compare_order else Counter
        assert normalize(actual["actions"]) == normalize(expected["actions"]), context
        change_count += previous_leaves not in (None, actual["leaves"])
        previous_leaves = actual["leaves"]
    return change_count


def test_an_imported_machine_runs_as_it_does_in_xstate(imported_cases, xstate_traces):
    change_count = sum(
        assert_same_trace(
            case, run_chart(case.chart, case), xstate_traces[id(case)], compare_order=True
        )
        for case in imported_cases
    )
    assert change_count > 2 * CASE_COUNT


def test_an_exported_chart_runs_in_xstate_as_it_does_in_a_store(exported_cases, xstate_traces):
    change_count = sum(
        assert_same_trace(
            case, run_chart(case.chart, case), xstate_traces[id(case)], compare_order=False
        )
        for case in exported_cases
    )
    assert change_count > CASE_COUNT


@pytest.mark.parametrize("fixture_name", ["imported_cases", "exported_cases"])
def test_export_then_import_keeps_the_behaviour(request, fixture_name):
    change_count = 0
    for case in request.getfixturevalue(fixture_name):
        reimported = Chart.from_xstate(json.loads(json.dumps(export_xstate(case.chart))))
        change_count += assert_same_trace(
            case,
            run_chart(reimported, case),
            run_chart(case.chart, case),
            compare_order=case.chart.document_order,
        )
    assert change_count > CASE_COUNT


def test_the_trail_of_an_imported_machine_replays(imported_cases):
    entry_count = 0
    for case in imported_cases[: CASE_COUNT // 2]:
        runner = ChartRunner(case.chart, case.generator.jobs)
        # Replay needs pure guards, so their results stay as they are at creation.
        runner.record_trace([step | {"guards": runner.guard_results} for step in case.steps])
        verification = runner.store.verify()
        assert not verification.differences, case.seed
        entry_count += verification.entries
    assert entry_count > 5 * CASE_COUNT
