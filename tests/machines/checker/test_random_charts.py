"""On generated charts, static analysis never contradicts what the engine does."""

from random import Random

import pytest

from phaseline.machines import ALWAYS, DONE, Chart, History, Raise, Region, Rule, State
from phaseline.machines.checker import World, check
from phaseline.machines.engine import Unbound

LEAVES = ["A1", "A2", "B1", "B2", "C1", "C2", "IDLE"]
STATES = [
    "IDLE",
    State("SERIAL", ["C1", "C2", State("C_END", final=True)]),
    State(
        "PARALLEL",
        regions=[
            Region("a", ["A1", "A2", State("A_END", final=True)]),
            Region("b", ["B1", "B2", State("B_END", final=True)]),
        ],
    ),
]
TARGETS = [
    *LEAVES,
    *("A_END", "B_END", "C_END", "SERIAL", "PARALLEL", None),
    *(History("SERIAL"), History("PARALLEL", deep=True)),
]


def raise_event(data, event):
    return Raise("x")


def build_random_rule(random):
    source, event = random.choice(LEAVES), random.choice(["x", "y", "y", "z", "z", ALWAYS])
    if random.random() < 0.2:
        source, event = random.choice(["SERIAL", "PARALLEL"]), random.choice([DONE, DONE, "z"])
    targets = TARGETS
    if source[0] in "AB":  # a rule may not lead from one region into its sibling
        sibling = "B" if source[0] == "A" else "A"
        targets = [target for target in TARGETS if not str(target).startswith(sibling)]
    is_guarded = event == ALWAYS or random.random() < 0.5
    guards = [Unbound(random.choice("pq"), random.random() < 0.5)] if is_guarded else []
    actions = [raise_event] if event == "y" and random.random() < 0.3 else []
    return Rule(source, event, random.choice(targets), guard=guards, actions=actions)


@pytest.mark.parametrize("seed", range(40))
def test_no_state_or_rule_that_exploration_reaches_is_reported_as_unreachable_or_dead(seed):
    random = Random(seed)
    rules = [Rule("IDLE", "x", "PARALLEL"), Rule("IDLE", "z", "SERIAL")]
    rules += [build_random_rule(random) for _ in range(14)]
    chart = Chart("c", STATES, rules)
    reached_names = set()

    def record_entries(moment):
        reached_names.update(name for e in moment.entries for name in (*e.after, *e.rules))
        return True

    report = check(chart, worlds=[World("w", promises=record_entries)])

    static_codes = ("unreachable_state", "dead_rule")
    reported = {finding.subject for finding in report.errors if finding.code in static_codes}
    rule_ids = [edge.id for edge in chart.edges]
    duplicate_ids = {rule_id for rule_id in rule_ids if rule_ids.count(rule_id) > 1}
    assert reached_names
    assert reported & reached_names <= duplicate_ids
