"""`phaseline check` on a user's own files."""

import os
import subprocess
from pathlib import Path

import pytest
from support.cli import COMMAND

STOCK = '''
from phaseline.machines import Chart, Data, Rule, State, Update

class Stock(Data):
    left: int = 2

def remove_item(stock, event):
    return Update(left=stock.left - 1)

def is_in_stock(stock, event):
    """The stock is not empty."""
    return stock.left > {minimum}

def is_not_negative(stock, event):
    return stock.left >= 0

STOCK = Chart("stock", ["OPEN"], [Rule("OPEN", "sold", guard=is_in_stock, actions=remove_item)],
              data=Stock, invariants=[is_not_negative])
'''

TURNSTILE = """
states: [locked, free, jammed]
initial: locked
transitions:
  - {trigger: coin, source: locked, dest: free, conditions: is_real}
  - {trigger: coin, source: locked, dest: jammed}
  - {trigger: push, source: free, dest: locked}
"""


def test_a_saved_scenario_fails_until_the_fault_is_fixed(cli):
    Path("faulty_stock.py").write_text(STOCK.format(minimum=-1))
    Path("fixed_stock.py").write_text(STOCK.format(minimum=0))
    saved = Path("found/stock-broken_invariant-1.yaml")

    result = cli.check("check", "faulty_stock.py:STOCK", "--save", "found", exit_code=1)

    assert result.last_line == "0 passed, 1 failed, 0 inconclusive; 0 warnings"
    assert "is_not_negative does not hold" in cli.check("simulate", "found", exit_code=1).stdout
    saved.write_text(saved.read_text().replace("faulty_stock", "fixed_stock"))
    cli.check("simulate", "found")


def test_saving_overwrites_no_scenario_that_was_edited(cli):
    Path("edited_stock.py").write_text(STOCK.format(minimum=-1))
    for _ in range(2):
        cli.run("check", "edited_stock.py:STOCK", "--save", "found")
    (saved,) = Path("found").iterdir()
    saved.write_text("mine")

    cli.run("check", "edited_stock.py:STOCK", "--save", "found")

    assert (saved.read_text(), len(list(Path("found").iterdir()))) == ("mine", 2)


@pytest.mark.parametrize(
    ("options", "code", "outcome"),
    [((), 0, "passed"), (("--strict",), 1, "passed"), (("--limit", "2"), 1, "inconclusive")],
)
def test_the_exit_code_distinguishes_warnings_and_limits_from_a_pass(cli, options, code, outcome):
    Path("turnstile.yaml").write_text(TURNSTILE)

    result = cli.check("check", "turnstile.yaml", "--json", *options, exit_code=code).json

    assert (result["passed"], result["charts"][0]["outcome"]) == (not code, outcome)


def test_the_table_tries_an_imported_guard_both_ways(cli):
    Path("turnstile.yaml").write_text(TURNSTILE)

    lines = [
        " ".join(line.split())
        for line in cli.run("check", "turnstile.yaml", "--table").stdout.splitlines()
    ]

    assert {"locked coin is_real -> free", "locked coin not is_real -> jammed"} <= set(lines)


@pytest.mark.parametrize("name", ["sesion", "missing.yaml", "missing.py:CHART"])
def test_a_chart_that_does_not_exist_is_bad_usage(cli, name):
    assert name.partition(":")[0] in cli.check("check", name, exit_code=2).stderr


FAULTY = """
from datetime import timedelta
from phaseline.machines import *

DONE = State("DONE", final=True)

def is_true(data, event): return True
def is_false(data, event): return False
def is_also_true(data, event): return True
def is_not_cut(data, event): return "CUT" not in event.state
def build_chart(*rules, **options): return Chart("c", ["NEW", DONE], rules, **options)

exception = build_chart(Rule("NEW", "go", "DONE", actions=lambda data, event: 1 / 0))
stuck = build_chart(Rule("NEW", "go", "DONE", guard=is_false))
fall_through = build_chart(Rule("NEW", "go", guard=is_false), Rule("NEW", "end", "DONE"))
overlapping_guards = build_chart(
    Rule("NEW", "go", "DONE", guard=is_true), Rule("NEW", "go", guard=is_also_true)
)
runaway_cascade = build_chart(
    Rule("NEW", "go", actions=lambda data, event: Send(event.ref, "go")), Rule("NEW", "end", "DONE")
)
ASKING = State("ASKING", timers=[Timer("nudged", timedelta(minutes=1))])
broken_invariant = Chart(
    "c",
    [State("LIVE", ["IDLE", ASKING], timers=[Timer("expired", timedelta(hours=1))]),
     DONE, State("CUT", final=True)],
    [Rule("IDLE", "asked", "ASKING"), Rule("ASKING", "nudged", "DONE"),
     Rule("ASKING", "expired", "CUT"), Rule("IDLE", "expired", "DONE")],
    invariants=[is_not_cut],
)
"""


@pytest.mark.parametrize(
    "code",
    [
        "exception",
        "stuck",
        "fall_through",
        "overlapping_guards",
        "runaway_cascade",
        "broken_invariant",
    ],
)
def test_each_kind_of_finding_is_reproduced_by_its_scenario(cli, code):
    Path("faulty.py").write_text(FAULTY)
    cli.run("check", f"faulty.py:{code}", "--save", "found")

    result = cli.check("simulate", f"found/c-{code}-1.yaml", exit_code=1)

    assert f"({code}):" in result.stdout


VISIT = """
from transitions import Machine

class Visit:
    def __init__(self):
        rule = dict(trigger="arrive", source="booked", dest="here", unless="is_late")
        states = ["booked", dict(name="here", final=True)]
        self.machine = Machine(self, states, "booked", [rule], auto_transitions=False)

    @property
    def is_late(self):
        DOC
        return False
"""


@pytest.mark.parametrize(
    ("doc", "code", "summary"),
    [('"It is past the hour."', 0, "1 passed, 0 failed"), ("pass", 1, "0 passed, 1 failed")],
)
def test_strict_uses_an_imported_docstring_and_counts_a_warning_as_a_failure(
    cli, doc, code, summary
):
    Path("visit.py").write_text(VISIT.replace("DOC", doc))

    assert summary in cli.check("check", "visit.py:Visit", "--strict", exit_code=code).stdout


SEVERAL_WORLDS = """
from support.checker import build_counter_chart
from phaseline.machines.checker import World

def is_below_fifty(moment):
    return moment.objects["c/main"].data.n < 50

def build_chart(**options):
    return build_counter_chart(worlds=[
        World("large", depth=600),
        World("small", depth=5),
        World("variable", depth=60, **options),
        World("last", depth=400),
    ])

PASSING = build_chart()
FAILING = build_chart(promises=is_below_fifty)
RAISING = build_chart(promises=lambda moment: 1 / 0)
"""


@pytest.mark.parametrize(("name", "exit_code"), [("PASSING", 0), ("FAILING", 1), ("RAISING", 2)])
def test_the_result_does_not_depend_on_the_number_of_processes(tmp_path, name, exit_code):
    (tmp_path / "charts.py").write_text(SEVERAL_WORLDS)
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}

    serial, parallel = (
        subprocess.run(
            [*COMMAND, "check", f"charts.py:{name}", "--jobs", jobs],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            timeout=120,
        )
        for jobs in ("1", "3")
    )

    assert (serial.returncode, parallel.returncode) == (exit_code, exit_code), parallel.stderr
    assert (parallel.stdout, parallel.stderr) == (serial.stdout, serial.stderr)
