"""A chart's cached transitions equal those that `transitions` computes for every event."""

from collections import Counter
from functools import partial
from random import Random

import pytest
from transitions.extensions.nesting import HierarchicalMachine, NestedState, NestedTransition

from phaseline.machines import Chart, DefinitionError, Region, Rule, State
from phaseline.persistence import Store

EVENTS, GUARDS = ["e0", "e1", "e2"], ["g0", "g1", "g2", "g3"]


class ExitAwareTransition(NestedTransition):
    """Corrects the library: a transition does not fire if this event has exited its source."""

    def execute(self, event_data):
        is_exited = ("exit", self.source.rpartition(".")[2]) in event_data.model.log
        return not is_exited and super().execute(event_data)


class UncachedMachine(HierarchicalMachine):
    state_cls = type("Dotted", (NestedState,), {"separator": "."})
    transition_cls = ExitAwareTransition

    def _check_event_result(self, result, model, trigger):
        return bool(result)  # the library crashes on an event that nested regions do not handle


class ChartAndMachine:
    """One random statechart, as a chart and as a plain machine. Both write to `log`."""

    def __init__(self, seed, parallel_probability):
        self.random, self.parallel_probability = Random(seed), parallel_probability
        self.log, self.results, self.paths = [], {}, {"*": "top"}
        self.guards = {name: partial(self.evaluate_guard, name) for name in GUARDS}
        is_parallel = self.random.random() < parallel_probability
        parts, config = self.build_children("top", 0, is_parallel)
        self.build_chart = partial(
            Chart, "random", **{"regions" if is_parallel else "states": parts}
        )
        self.machine = UncachedMachine(
            None, [{"name": "top", **config}], "top", auto_transitions=False
        )
        self.rules = [rule for _ in range(len(self.paths) * 2) if (rule := self.add_random_rule())]
        self.chart = self.build_chart(rules=self.rules)

    def evaluate_guard(self, name, *_):
        return self.results[name]

    def build_log_callback(self, *step):
        return lambda *_: self.log.append(step)

    def build_children(self, path, depth, is_parallel):
        count = self.random.randint(2, 3)
        parts, configs = zip(
            *(self.build_node(path, depth, is_parallel) for _ in range(count)), strict=True
        )
        if is_parallel:
            return parts, {"parallel": list(configs)}
        return parts, {"children": list(configs), "initial": parts[0].name}

    def build_node(self, parent_path, depth, is_region):
        name = f"{'r' if is_region else 's'}{len(self.paths)}"
        path = self.paths[name] = f"{parent_path}.{name}"
        on_enter, on_exit = (
            self.build_log_callback("enter", name),
            self.build_log_callback("exit", name),
        )
        config = {"name": name, "on_enter": on_enter, "on_exit": on_exit}
        if is_region:
            states, children_config = self.build_children(path, depth + 1, False)
            return Region(name, states), config | children_config
        parts, children_config, is_parallel = (
            (),
            {},
            self.random.random() < self.parallel_probability,
        )
        if depth < 3 and len(self.paths) < 20 and self.random.random() < 0.5:
            parts, children_config = self.build_children(path, depth + 1, is_parallel)
        children_option = {"regions" if is_parallel else "children": parts}
        return State(
            name, **children_option, on_entry=[on_enter], on_exit=[on_exit]
        ), config | children_config

    def add_random_rule(self):
        """Add a random rule to the machine and return it, or None if it is not valid in both."""
        choice, paths = self.random.choice, self.paths
        source, event = choice(list(paths)), choice(EVENTS)
        nearby_names = [n for n in paths if paths[n].startswith(paths[source].rpartition(".")[0])]
        target = choice([None, choice(list(paths)), choice(nearby_names), choice(nearby_names)])
        guards = [self.guards[name] for name in self.random.sample(GUARDS, choice([0, 1, 1, 2]))]
        action = self.build_log_callback("fire", source, event, target, self.random.random())
        rule = Rule(source, event, target, guard=guards, actions=action)
        try:
            [edge] = self.build_chart(rules=[rule]).edges
        except DefinitionError:
            return None
        regions = [node for node in edge.target.path_from_root if node.is_region] if target else []
        if any(
            not node.contains(edge.source) and edge.source is not node.parent for node in regions
        ):
            return None  # the library would drop a region; test_statechart_features.py covers it
        self.machine.add_transition(event, paths[source], paths.get(target), guards, before=action)
        return rule

    def call_with_log(self, function, *arguments):
        self.log.clear()
        return function(*arguments), list(self.log)

    def trigger_machine(self, before, event):
        self.state = self.get_leaf_paths(before)
        _, log = self.call_with_log(self.machine.trigger_event, self, event)
        return sorted(flatten_states(self.state)), [
            s for s in log if s[0] == "fire" or s[1][0] == "s"
        ]

    def get_leaf_paths(self, state):
        return [self.paths[leaf.name] for leaf in state.leaves]


def flatten_states(state):
    return (
        [state]
        if isinstance(state, str)
        else [leaf for build_node in state for leaf in flatten_states(build_node)]
    )


def filter_log(log, *kinds):
    return [step for step in log if step[0] in kinds]


def assert_statechart_semantics(pair, before, after, event, log):
    """Assert the properties of any statechart step, independently of the library."""
    assert after.is_legal
    active = set(before)
    for kind, name in filter_log(log, "enter", "exit"):
        assert (name in active) == (kind == "exit")
        active ^= {name}
    assert active == set(after)
    sources = [step[1] for step in filter_log(log, "fire")]
    assert len(set(sources)) == len(sources)
    enabled = [
        pair.paths[rule.source]
        for rule in pair.rules
        if rule.event == event and rule.source in before and all(g() for g in rule.guard)
    ]
    innermost = [p for p in enabled if not any(other.startswith(f"{p}.") for other in enabled)]
    fired = {pair.paths[source] for source in sources}
    assert fired <= set(innermost)
    assert all(
        path in fired or path.rpartition(".")[2] in get_exited_names(pair, log)
        for path in innermost
    )


def get_exited_names(pair, log):
    """Return the names of the exited states and of their parent regions."""
    paths = (pair.paths[name].split(".") for _, name in filter_log(log, "exit"))
    return {name for path in paths for name in path[-2:] if name == path[-1] or name[0] == "r"}


def compare_with_machine(seed, parallel_probability):
    """Compare 60 random events on two objects, and count them by the number of rules fired."""
    pair, store, counts = ChartAndMachine(seed, parallel_probability), Store(), Counter()
    random, objects = pair.random, [store.open(pair.chart, id) for id in "ab"]
    for _ in range(60):
        obj, event = random.choice(objects), random.choice(list(pair.chart.events))
        pair.results.update({name: random.random() < 0.5 for name in GUARDS})
        before = obj.state
        leaves, expected = pair.trigger_machine(before, event)
        verdict, log = pair.call_with_log(obj.send, event)
        assert sorted(pair.get_leaf_paths(obj.state)) == leaves, seed
        for kinds in (("exit", "enter"), ("fire",)):
            assert filter_log(log, *kinds) == filter_log(expected, *kinds), seed
        assert verdict.accepted == bool(filter_log(expected, "fire")), seed
        assert_statechart_semantics(pair, before, obj.state, event, log)
        counts[len(verdict.entry.rules)] += 1
    return counts


@pytest.mark.parametrize("seed", range(12))
def test_nested_charts_agree_with_the_uncached_machine(seed):
    assert set(compare_with_machine(seed, parallel_probability=0)) <= {0, 1}


def test_parallel_charts_agree_with_the_uncached_machine():
    counts = sum(
        (compare_with_machine(seed, parallel_probability=0.5) for seed in range(50)), Counter()
    )
    assert min(counts[0], counts[1], counts[2], counts[3]) > 30


def test_results_are_unchanged_by_frequent_cache_eviction(monkeypatch):
    monkeypatch.setattr("phaseline.machines.engine.transition_cache.CACHE_SIZE", 7)
    assert sum(compare_with_machine(seed, parallel_probability=0.5)[2] for seed in range(8)) > 10
