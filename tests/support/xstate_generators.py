"""Generates random XState configurations, random charts, and steps to run them with."""

from dataclasses import dataclass, field
from datetime import timedelta

from phaseline.machines import (
    ALWAYS,
    DONE,
    Chart,
    EffectType,
    Emit,
    History,
    Invoke,
    Raise,
    Region,
    Rule,
    State,
    Timer,
)
from phaseline.machines.engine import Unbound

EVENTS, GUARDS = ["e0", "e1", "e2", "e3"], ["g0", "g1", "g2"]
# Guards model stored data, so their results change only with this event, which is never rejected.
GUARD_EVENT = "set_guards"


@dataclass(eq=False)
class TreeNode:
    name: str
    type: str
    parent: TreeNode | None
    children: list[TreeNode] = field(default_factory=list)

    def iter_subtree(self):
        yield self
        for child in self.children:
            yield from child.iter_subtree()

    @property
    def ancestors(self):
        return [self.parent, *self.parent.ancestors] if self.parent else []


class TreeGenerator:
    """Generates a state tree with unique names, and the names of actions and jobs."""

    def __init__(self, random):
        self.random, self.node_count, self.actions, self.jobs = random, 0, [], []
        self.root = self.generate_node(None, "parallel" if self.draw_boolean(0.2) else "compound")
        self.nodes = list(self.root.iter_subtree())[1:]

    def draw_boolean(self, probability):
        return self.random.random() < probability

    def generate_node(self, parent, node_type):
        self.node_count += 1
        node = TreeNode(f"s{self.node_count}", node_type, parent)
        if node_type in ("compound", "parallel"):
            for index in range(self.random.randint(2, 3 if len(node.ancestors) < 2 else 2)):
                node.children.append(self.generate_node(node, self.choose_type(node, index)))
        return node

    def choose_type(self, parent, index):
        depth = len(parent.ancestors)
        weights = {
            "atomic": 3,
            "final": (0.3 if depth == 0 else 2) * bool(index),
            "compound": 2.5 * (depth < 3),
            "parallel": 1.5 * (depth < 2),
        }
        if parent.type == "parallel":
            weights |= {"compound": 12, "final": 0.3}
        return self.random.choices(list(weights), list(weights.values()))[0]

    def choose_target(self, source, candidates):
        siblings = [node for node in candidates if node.parent is source.parent]
        others = [node for node in siblings if node is not source]
        return self.random.choice(others if others and self.draw_boolean(0.55) else candidates)

    def generate_name(self, names, prefix):
        names.append(f"{prefix}{len(names)}")
        return names[-1]

    def generate_delay(self):
        return self.random.randrange(1_000, 1_000_000)  # Two timers are never due together.

    def generate_steps(self, step_count):
        guard_results, steps = dict.fromkeys(GUARDS, False), []
        for _ in range(step_count):
            kind = self.random.choices(["event", "guards", "outcome", "timer"], [12, 3, 3, 2])[0]
            step = {}
            if kind == "event":
                step["event"] = self.random.choice(EVENTS)
            elif kind == "guards":
                guard_results = {name: self.draw_boolean(0.5) for name in GUARDS}
                step["event"] = GUARD_EVENT
            elif kind == "outcome":
                step["outcome"] = self.random.choice(["success", "failure"])
            steps.append(step | {"guards": guard_results})
        return steps


class ConfigGenerator(TreeGenerator):
    """Generates an XState configuration. `transition_lists` lets a caller remove transitions."""

    def generate_config(self):
        self.transition_lists = []
        containers = [node for node in self.nodes if node.children]
        self.history_parents = [node for node in containers if self.draw_boolean(0.4)]
        config = self.generate_state(self.root)
        config["on"][GUARD_EVENT] = {}
        return config

    def generate_actions(self, probability):
        actions = []
        if self.draw_boolean(probability):
            actions.append(self.generate_name(self.actions, "action"))
        if self.draw_boolean(0.05):
            actions.append({"type": "xstate.raise", "event": {"type": self.random.choice(EVENTS)}})
        return actions

    def generate_transitions(self, source, guard_probability=0.3):
        transitions = []
        for _ in range(self.random.choice([1, 1, 2])):
            transition = {"actions": self.generate_actions(0.4), "reenter": self.draw_boolean(0.4)}
            if self.history_parents and self.draw_boolean(0.25):
                transition["target"] = f"#{self.random.choice(self.history_parents).name}_history"
            elif self.draw_boolean(0.9):
                transition["target"] = self.generate_targets(source)
            if self.draw_boolean(guard_probability):
                transition["guard"] = self.random.choice(GUARDS)
            elif self.draw_boolean(0.05):
                state_id = f"#{self.random.choice(self.nodes).name}"
                transition["guard"] = {"type": "stateIn", "params": {"stateValue": state_id}}
            transitions.append(transition)
        self.transition_lists.append(transitions)
        return transitions

    def generate_exhaustive_transitions(self, source):
        """End with a targetless transition, so that an error or a timer is always handled."""
        transitions = self.generate_transitions(source)
        transitions.append({})
        return transitions

    def generate_targets(self, source):
        target = self.choose_target(source, self.nodes)
        targets = [target]
        if target.type == "parallel" and self.draw_boolean(0.4):
            targets = [self.random.choice(list(c.iter_subtree())) for c in target.children]
        return [f"#{node.name}" for node in targets]

    def generate_state(self, node):
        probability = 0.5 if node.parent else 0.1
        state = {"id": node.name, "type": node.type, "entry": self.generate_actions(probability)}
        if self.root.type == "compound" or self.draw_boolean(0.2):
            state["exit"] = self.generate_actions(probability)
        if self.draw_boolean(0.1):
            state["tags"] = [f"tag_{node.name}"]
        if node.type == "final":
            return state
        events = self.random.sample(EVENTS, self.random.randint(0, 2 if node.children else 3))
        state["on"] = {event: self.generate_transitions(node) for event in events}
        if self.draw_boolean(0.15):
            state["always"] = self.generate_transitions(node, guard_probability=0.8)
        if self.draw_boolean(0.1):
            state["after"] = {
                str(self.generate_delay()): self.generate_exhaustive_transitions(node)
            }
        if self.draw_boolean(0.15):
            on_error = self.generate_exhaustive_transitions(node)
            job = self.generate_name(self.jobs, "job")
            state["invoke"] = {
                "src": job,
                "onDone": self.generate_transitions(node),
                "onError": on_error,
            }
        if node.children:
            state["states"] = {child.name: self.generate_state(child) for child in node.children}
            if node.type == "compound":
                state["initial"] = node.children[0].name
            if node.parent and self.draw_boolean(0.7):
                state["onDone"] = self.generate_transitions(node)
        if node in self.history_parents:
            history = {"id": f"{node.name}_history", "type": "history"}
            history["history"] = self.random.choice(["shallow", "deep"])
            if self.draw_boolean(0.4):
                history["target"] = f"#{self.random.choice(list(node.iter_subtree())[1:]).name}"
            state["states"]["history"] = history
        return state


class ChartGenerator(TreeGenerator):
    """Generates a chart from the public declarations, with the default order of actions."""

    def choose_type(self, parent, index):
        return "compound" if parent.type == "parallel" else super().choose_type(parent, index)

    def generate_chart(self):
        self.rules = [Rule("*", GUARD_EVENT)]
        self.targets = [node for node in self.nodes if node.parent.type != "parallel"]
        children = [self.generate_state(child) for child in self.root.children]
        key = "regions" if self.root.type == "parallel" else "states"
        effects = [EffectType(job, retries=0) for job in self.jobs]
        return Chart("random", rules=self.rules, effects=effects, **{key: children})

    def generate_actions(self, probability):
        actions = []
        if self.draw_boolean(probability):
            actions.append(Emit(self.generate_name(self.actions, "action")))
        if self.draw_boolean(0.04):
            actions.append(Raise(self.random.choice(EVENTS)))
        return actions

    def add_rule(self, source, event, guard_probability=0.3):
        target_node = self.choose_target(source, self.targets)
        target = target_node.name
        is_related = target_node in (source, *source.ancestors) or source in target_node.ancestors
        if event == ALWAYS and is_related:
            return event
        if target_node.children and not is_related and self.draw_boolean(0.5):
            target = History(target, deep=self.draw_boolean(0.5))
        elif event != ALWAYS and self.draw_boolean(0.1):
            target = None
        guards = [
            Unbound(name, negated=self.draw_boolean(0.3))
            for name in self.random.sample(GUARDS, self.random.choice([1, 1, 2]))
        ]
        guard = guards if self.draw_boolean(guard_probability) else ()
        self.rules.append(
            Rule(source.name, event, target, guard=guard, actions=self.generate_actions(0.4))
        )
        return event

    def generate_state(self, node):
        children = [self.generate_state(child) for child in node.children]
        if node.type != "final":
            for event in self.random.sample(EVENTS, self.random.randint(0, 2)):
                self.add_rule(node, event)
        if node.parent.type == "parallel":
            return Region(node.name, children)
        options = {"on_entry": self.generate_actions(0.5), "tags": [f"tag_{node.name}"]}
        if node.type == "final":
            return State(node.name, final=True, **options)
        if self.draw_boolean(0.15):
            self.add_rule(node, ALWAYS, guard_probability=0.8)
        regions = node.children if node.type == "parallel" else [node]
        if all(any(child.type == "final" for child in region.children) for region in regions):
            self.add_rule(node, DONE)
        if self.draw_boolean(0.1):
            delay = timedelta(milliseconds=self.generate_delay())
            options["timers"] = [Timer(self.add_rule(node, f"{node.name}_timeout"), delay)]
        if self.draw_boolean(0.15):
            job = self.generate_name(self.jobs, "job")
            on_success, on_failure = (
                self.add_rule(node, f"{job}_{end}", 0) for end in ("done", "failed")
            )
            options["invoke"] = Invoke(job, on_success=on_success, on_failure=on_failure)
        options["regions" if node.type == "parallel" else "children"] = children
        return State(node.name, on_exit=self.generate_actions(0.5), **options)
