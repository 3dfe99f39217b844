"""An imported chart and its original agree on random machines, events and guard results."""

import copy
import re
from collections import Counter
from random import Random

import pytest
from support.imported import list_effect_names
from transitions import Machine
from transitions.extensions import HierarchicalMachine
from transitions.extensions.nesting import NestedState

from phaseline.machines import Chart, DefinitionError
from phaseline.persistence import Store

pytestmark = pytest.mark.filterwarnings("ignore::phaseline.machines.importing.NotCarriedOver")

EVENTS, GUARDS = ["e0", "e1", "e2", "e3", "e4"], ["g0", "g1", "g2"]
MAX_CHAINED_TRIGGERS = 20


class NestedMachine(HierarchicalMachine):
    def _check_event_result(self, result, model, trigger):
        return bool(result)  # The library crashes on an event that nested regions do not handle.


class DottedMachine(NestedMachine):
    state_cls = type("DottedState", (NestedState,), {"separator": "."})


class Model:
    """Logs every callback, and answers every condition from `guard_results`."""

    def __init__(self, guard_results):
        self.log, self.guard_results = [], guard_results

    def __getattr__(self, name):
        if name in GUARDS:
            return lambda: self.guard_results[name]
        if ":" in name:
            return lambda: self.log.append(name)
        raise AttributeError(name)


class ConfigGenerator:
    """Generates a random configuration. State names repeat under different parents."""

    def __init__(self, random, max_depth, has_parallel, separator, has_chains):
        self.random, self.max_depth, self.has_parallel = random, max_depth, has_parallel
        self.separator, self.has_chains = separator, has_chains
        self.callback_count, self.transition_lists = 0, []

    def draw_boolean(self, probability):
        return self.random.random() < probability

    def generate_callback(self, kind):
        self.callback_count += 1
        return f"{kind}:{self.callback_count}"

    def generate_machine(self):
        states = [self.generate_state(name, 0) for name in "ABCD"[: self.random.randint(2, 4)]]
        config = {"states": states, "transitions": self.generate_transitions(states, 10)}
        config["initial"] = self.random.choice(states)["name"]
        for kind in ("before_state_change", "after_state_change"):
            if self.draw_boolean(0.2):
                config[kind] = self.generate_callback("rule")
        if not self.has_parallel:
            config["on_final"] = self.generate_callback("state")
        config["auto_transitions"] = self.draw_boolean(0.2)
        config["queued"] = self.draw_boolean(0.3)
        return config

    def generate_state(self, name, depth):
        state = {"name": name}
        if self.draw_boolean(0.5 if self.has_parallel else 0.9):
            for kind in ("on_enter", "on_exit"):
                state[kind] = [self.generate_callback("state")]
        if self.has_chains and self.draw_boolean(0.1):
            state.setdefault("on_enter", []).append("follow")
        if depth >= self.max_depth or self.draw_boolean(0.25 + 0.1 * depth):
            # The library crashes when only the last of several regions is final.
            return state | {"final": self.draw_boolean(0.2) and not self.has_parallel}
        child_names = "xyz"[: self.random.randint(2, 3)]
        children = [self.generate_state(child_name, depth + 1) for child_name in child_names]
        if self.has_parallel and self.draw_boolean(0.4):
            state["parallel"] = children
        else:
            state["children"] = children
            if self.draw_boolean(0.8):
                state["initial"] = self.random.choice(children)["name"]
        if self.draw_boolean(0.4):
            state["transitions"] = self.generate_transitions(children, 3)
        return state

    def iter_paths(self, states, include_regions=True):
        for state in states:
            yield (state["name"],)
            children = state.get("children") or (include_regions and state.get("parallel")) or ()
            for path in self.iter_paths(children, include_regions):
                yield (state["name"], *path)

    def generate_transitions(self, states, max_count):
        choice, transitions = self.random.choice, []
        paths = list(self.iter_paths(states))
        paths_outside_regions = list(self.iter_paths(states, include_regions=False))
        for _ in range(self.random.randint(max_count // 2, max_count)):
            source_path = choice(paths)
            siblings = [path for path in paths if path[:-1] == source_path[:-1]]
            dest = self.separator.join(choice(choice([siblings, paths_outside_regions])))
            source = self.separator.join(source_path)
            source_list = [source, self.separator.join(choice(paths))]
            is_chained = self.has_chains and self.draw_boolean(0.2)
            transition = {
                "trigger": "follow" if is_chained else choice(EVENTS),
                "source": choice([source] * 6 + ["*", source_list]),
                "dest": choice([dest] * 6 + ["=", None]),
            }
            for kind in ("conditions", "unless"):
                if self.draw_boolean(0.25):
                    transition[kind] = self.random.sample(GUARDS, choice([1, 1, 2]))
            for kind in ("before", "after"):
                if self.draw_boolean(0.5):
                    transition[kind] = self.generate_callback("rule")
            transitions.append(transition)
        self.transition_lists.append(transitions)
        return transitions

    def import_after_pruning(self, config):
        """Remove refused transitions one by one, so the result is close to a refused machine."""
        while True:
            try:
                return Chart.from_transitions(config, "dict")
            except DefinitionError as error:
                refused_triggers = set(re.findall(r"\be\d\b|follow", error.mistakes[0]))
            candidates = [
                (transitions, transition)
                for transitions in self.transition_lists
                for transition in transitions
                if transition["trigger"] in refused_triggers and transition["source"] != "Z"
            ]
            transitions, transition = self.random.choice(candidates)
            transitions.remove(transition)


def flatten_state(state):
    if isinstance(state, str):
        return [state]
    return [leaf for item in state for leaf in flatten_state(item)]


def list_leaf_names(state, separator):
    """Return the chart's leaf states under the original's names. Generated names have a space."""
    return sorted(
        separator.join(node.name for node in leaf.path_from_root if " " not in node.name)
        for leaf in state.leaves
    )


def filter_by_prefix(prefix, names):
    return [name for name in names if name.startswith(prefix)]


def trigger_with_limit(model, event):
    """Fire `event`, and raise `RecursionError` if the `follow` callbacks form a cycle."""
    follow, call_count = model.follow, 0

    def follow_with_limit():
        nonlocal call_count
        call_count += 1
        if call_count > MAX_CHAINED_TRIGGERS:
            raise RecursionError
        return follow()

    model.follow = follow_with_limit
    try:
        model.trigger(event)
    finally:
        model.follow = follow


def compare_runs(seed, max_depth, has_parallel=False, has_chains=False):
    """Send the same events to a machine and its charts. Return the number that were applied."""
    random = Random(seed)
    separator = random.choice("_.")
    generator = ConfigGenerator(random, max_depth, has_parallel, separator, has_chains)
    config = generator.generate_machine()
    if has_chains:
        config["states"].append("Z")
        config["transitions"].append({"trigger": "follow", "source": "Z", "dest": None})
    is_order_exact = not (has_parallel or has_chains)
    if is_order_exact:
        config_chart = Chart.from_transitions(config, "dict")
    else:
        config_chart = generator.import_after_pruning(config)
    machine_class = {".": DottedMachine, "_": NestedMachine}[separator] if max_depth else Machine
    guard_results = dict.fromkeys(GUARDS, True)
    model = Model(guard_results)
    machine = machine_class(model, ignore_invalid_triggers=True, **copy.deepcopy(config))
    guards = {name: lambda data, event, name=name: guard_results[name] for name in GUARDS}
    store = Store()
    handles = [
        store.open(chart.bind({name: guards[name] for name in chart.unbound}), "1")
        for chart in (Chart.from_transitions(machine, "live"), config_chart)
    ]
    assert not store.effects()
    applied_count = 0
    for _ in range(25):
        event = random.choice(EVENTS)
        guard_results.update({name: random.random() < 0.6 for name in GUARDS})
        model.log.clear()
        try:
            trigger_with_limit(model, event) if has_chains else model.trigger(event)
        except RecursionError:
            break
        for handle in handles:
            verdict = handle.send(event)
            effect_names = list_effect_names(verdict)
            expected_leaves = sorted(flatten_state(model.state))
            assert list_leaf_names(handle.state, separator) == expected_leaves, seed
            assert Counter(effect_names) == Counter(model.log), seed
            for kind in ("state", "rule") if is_order_exact else ():
                expected_order = filter_by_prefix(kind, model.log)
                assert filter_by_prefix(kind, effect_names) == expected_order, seed
        applied_count += verdict.accepted
    return applied_count


def test_flat_machines_agree_on_states_and_on_the_order_of_callbacks():
    assert sum(compare_runs(seed, 0) for seed in range(60)) > 300


def test_nested_machines_agree_on_states_and_on_the_order_of_callbacks():
    assert sum(compare_runs(seed, 3) for seed in range(80)) > 400


def test_accepted_parallel_machines_agree_on_states_and_callbacks():
    assert sum(compare_runs(seed, 2 + seed % 2, has_parallel=True) for seed in range(90)) > 300


def test_accepted_machines_whose_callbacks_fire_triggers_agree():
    assert sum(compare_runs(seed, seed % 3, has_chains=True) for seed in range(60)) > 300
