"""Writes a chart as the configuration of an XState 5 machine."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from ...engine import ALWAYS, DONE, Chart, Edge, Invoke, Node
from ..diagnostics import Diagnostics
from .behaviour import ApplyContext, IsRunning, StaticInput
from .export_behaviour import BehaviourWriter, build_raise, to_json
from .export_differences import (
    are_orthogonal,
    needs_native_final_states,
    report_differences,
)
from .model import NATIVE_FINAL_STATES

type Config = dict[str, Any]

START_KEY = "(start)"
TRANSITION_KEYS = {ALWAYS: "always", DONE: "onDone"}


def export_xstate(chart: Chart[Any]) -> Config:
    """Return `chart` as the JSON configuration that XState 5's `createMachine` takes.

    Guards and actions are exported by name. What XState would run differently is reported in one
    `NotCarriedOver` warning.
    """
    diagnostics = Diagnostics()
    report_differences(chart, diagnostics)
    config = _Exporter(chart, diagnostics).build_config()
    diagnostics.emit_warnings(chart.name)
    return config


def _remove_empty_values(config: Config) -> Config:
    return {key: value for key, value in config.items() if value}


def _iter_ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node


def _list_kept_states(edge: Edge, target: Node) -> list[Node]:
    """Return the states below the source of `edge` that stay active on the way to `target`."""
    states = []
    for node in target.path_from_root[len(edge.source.path_from_root) : -1]:
        resets_regions = node.is_region and node.parent is not edge.source
        if resets_regions or not all(map(node.contains, edge.targets)):
            break
        states.append(node)
    return states


class _Exporter:
    def __init__(self, chart: Chart[Any], diagnostics: Diagnostics) -> None:
        self.chart, self.diagnostics = chart, diagnostics
        self.writer = BehaviourWriter(lambda path: f"#{self.ids[chart.node(path)]}")
        # An imported machine that waits for all its regions has its root in a wrapper state.
        is_wrapped = any(isinstance(g, IsRunning) for edge in chart.edges for g in edge.guards)
        self.root = chart.root.children[0] if is_wrapped else chart.root
        self.ids: dict[Node, str] = {}
        self._used_ids: set[str] = set()
        for node in self.root.walk():
            self.ids[node] = self._generate_id(chart.name if node is self.root else node.id)
        self.history_configs: dict[Node, dict[str, Config]] = {}
        self.edges: dict[Node, dict[str, list[Edge]]] = {node: {} for node in chart.root.walk()}
        self.sources_by_event: dict[str, set[Node]] = {}
        for edge in chart.edges:
            self.edges[edge.source].setdefault(edge.event, []).append(edge)
            self.sources_by_event.setdefault(edge.event, set()).add(edge.source)
        # How many timers and invocations send each event.
        self.origin_counts = Counter(t.event for n in chart.root.walk() for t in n.state.timers)
        for invoke in chart.invokes.values():
            self.origin_counts.update([invoke.on_success, invoke.on_failure])
        self._copy_rules_to_descendants()

    def _generate_id(self, name: str) -> str:
        state_id = re.sub(r"[.\\#]", "/", name)  # These characters are syntax in a target.
        while state_id in self._used_ids:
            state_id += "_"
        self._used_ids.add(state_id)
        return state_id

    def build_config(self) -> Config:
        chart = self.chart
        configs = {node: self._build_state(node) for node in self.root.walk()}
        for node, config in configs.items():
            if node.children:
                states = [c.children[0] if self._is_wrapper(c) else c for c in node.children]
                children = {state.name: configs[state] for state in states}
                config["states"] = children | self.history_configs.get(node, {})
        context = next((a.context for a in chart.on_create if isinstance(a, ApplyContext)), None)
        header = {
            "id": self.ids[self.root],
            "description": chart.description,
            "meta": {NATIVE_FINAL_STATES: True} if needs_native_final_states(chart) else None,
            "context": to_json(context),
            "entry": self.writer.write_actions(chart.on_create),
        }
        config = _remove_empty_values(header) | configs[self.root]
        self._write_initial(config)
        return config

    def _is_wrapper(self, node: Node) -> bool:
        """Return whether `node` is a region that only stands for its single state."""
        is_single = self.chart.document_order and node.is_region and len(node.children) == 1
        return is_single and not self.edges[node] and node not in self.chart.tree.history_nodes

    def _write_initial(self, config: Config) -> None:
        """XState's `initial` names a child, so a deeper start needs a transient state."""
        starts = self.chart.initial_nodes
        ancestors = [node for start in starts for node in start.path_from_root]
        if not self.root.is_parallel and ancestors:
            config["initial"] = ancestors[0].name
        inner_nodes = [node for node in ancestors if node.parent and node.parent.parent]
        if all(node.parent and node.parent.initial in (None, node) for node in inner_nodes):
            return
        if self.root.is_parallel:
            message = "XState starts each region in its own initial state."
            self.diagnostics.add_warning("initial", message)
            return
        config["initial"] = START_KEY
        config["states"][START_KEY] = {"always": {"target": [f"#{self.ids[n]}" for n in starts]}}

    def _build_state(self, node: Node) -> Config:
        state, edges = node.state, dict(self.edges[node])
        node_type = "parallel" if node.is_parallel else None
        config: Config = {
            "id": self.ids[node],
            "type": "final" if state.final else node_type,
            "initial": node.initial and node.initial.name,
            "tags": sorted(state.tags),
            "meta": to_json(dict(state.meta)),
            "entry": self.writer.write_actions(state.on_entry),
            # A chart never exits its last state, and XState does when the machine is done.
            "exit": None if node.ends_chart else self.writer.write_actions(state.on_exit),
            "invoke": state.invoke and self._build_invocation(node, state.invoke, edges),
            "after": self._build_delays(node, edges),
        }
        for event, key in TRANSITION_KEYS.items():
            config[key] = self._build_transitions(node, edges.pop(event, []))
        config["on"] = {event: self._build_transitions(node, edges[event]) for event in edges}
        return _remove_empty_values(config)

    def _build_internal_transitions(
        self, node: Node, event: str, edges: dict[str, list[Edge]]
    ) -> list[Config]:
        """Move the rules of an internal `event` out of `edges`, or raise it if they are shared."""
        is_private = self.origin_counts[event] == 1 and not self.chart.events[event].senders
        if is_private and self.sources_by_event[event] == {node} and not self._is_copied(event):
            return self._build_transitions(node, edges.pop(event))
        return [{"actions": [build_raise(event)]}]

    def _is_copied(self, event: str) -> bool:
        return sum(event in edges for edges in self.edges.values()) > 1

    def _build_invocation(self, node: Node, invoke: Invoke, edges: dict[str, list[Edge]]) -> Config:
        config: Config = {"src": invoke.name}
        if invoke.guard:
            self.diagnostics.add_warning(node.id, "XState starts its invocation without the guard.")
        if isinstance(invoke.data, StaticInput):
            config["input"] = to_json(invoke.data.payload)
        for key, event in (("onDone", invoke.on_success), ("onError", invoke.on_failure)):
            config[key] = self._build_internal_transitions(node, event, edges) if event else []
        # XState stops the machine on an error that no transition takes.
        if all("guard" in transition for transition in config["onError"]):
            config["onError"].append({})
        return _remove_empty_values(config)

    def _build_delays(self, node: Node, edges: dict[str, list[Edge]]) -> Config:
        events_by_delay: dict[str, list[str]] = {}
        for timer in node.state.timers:
            if isinstance(timer.after, timedelta):
                key = f"{timer.after / timedelta(milliseconds=1):.15g}"
                events_by_delay.setdefault(key, []).append(timer.event)
            else:
                message = "its delay is computed, so it is exported as an event to send."
                self.diagnostics.add_warning(timer.event, message)
        return {
            key: self._build_internal_transitions(node, events[0], edges)
            if len(events) == 1
            else [{"actions": list(map(build_raise, events))}]
            for key, events in events_by_delay.items()
        }

    def _copy_rules_to_descendants(self) -> None:
        """Repeat a rule on the states between its source and its target.

        A chart keeps those states active. XState exits them unless they declare the transition.
        """
        copies: dict[tuple[Node, str], Node] = {}  # The outermost source whose rules are needed.
        for edge in self.chart.edges:
            if edge.within or not edge.target or not edge.source.contains(edge.target):
                continue
            between = _list_kept_states(edge, edge.target)
            if not edge.source.is_parallel and not any(map(self._is_reentry_visible, between)):
                continue
            for node in between:
                source = copies.setdefault((node, edge.event), edge.source)
                if edge.source.contains(source):
                    copies[node, edge.event] = edge.source
                other_sources = self.sources_by_event[edge.event]
                if edge.event == DONE or any(are_orthogonal(node, s) for s in other_sources):
                    message = "XState cannot keep the states between its source and target active."
                    self.diagnostics.add_warning(edge.id, message)
        own_edges = {node: dict(edges) for node, edges in self.edges.items()}
        for (node, event), outermost in copies.items():
            hosts = [node, *(n for n in _iter_ancestors(node) if outermost.contains(n))]
            if event != DONE:
                self.edges[node][event] = [e for h in hosts for e in own_edges[h].get(event, ())]

    def _is_reentry_visible(self, node: Node) -> bool:
        state = node.state
        has_behaviour = state.on_entry or state.on_exit or state.timers or state.invoke
        return bool(has_behaviour or node.is_parallel or node in self.chart.tree.history_nodes)

    def _build_transitions(self, host: Node, edges: list[Edge]) -> list[Config]:
        return [self._build_transition(host, edge) for edge in edges]

    def _build_transition(self, host: Node, edge: Edge) -> Config:
        """Return the transition of `edge` as the state `host` declares it."""
        config: Config = {}
        if edge.target:
            targets = [edge.target] if edge.history else list(edge.targets)
            targets, reenter = self._choose_targets(host, edge, targets)
            references = [f"#{self.ids[target]}" for target in targets]
            if edge.history:
                references = [f"#{self._get_history_id(edge, targets[0])}"]
            elif targets[0].parent is host.parent and re.fullmatch(r"[\w ]+", targets[0].name):
                references[0] = targets[0].name
            config["target"] = references if len(references) > 1 else references[0]
            config["reenter"] = reenter
        config["guard"] = self.writer.write_guard(edge.guards)
        config["actions"] = self.writer.write_actions(edge.actions)
        return _remove_empty_values(config)

    def _choose_targets(
        self, host: Node, edge: Edge, targets: list[Node]
    ) -> tuple[list[Node], bool]:
        """Return the `target` and `reenter` with which XState exits the states that `edge` does."""
        is_inside_host = all(host.contains(target) for target in targets)
        if edge.within is None:
            return targets, host in targets
        if edge.within is host:
            return targets, False
        # XState exits below the nearest common ancestor, so target a default child's ancestor.
        while len(targets) == 1 and self._find_domain(host, targets) is not edge.within:
            parent = targets[0].parent
            is_default_entry = parent and parent.initial in (None, targets[0]) and not edge.history
            if not parent or not is_default_entry:
                break
            targets = [parent]
        if self._find_domain(host, targets) is not edge.within:
            self.diagnostics.add_warning(edge.id, f"XState does not exit all of {edge.within.id}.")
        return targets, is_inside_host or host in targets

    def _find_domain(self, host: Node, targets: list[Node]) -> Node:
        for ancestor in _iter_ancestors(host):
            is_common = all(t is not ancestor and ancestor.contains(t) for t in targets)
            if is_common and not self._is_wrapper(ancestor):
                return ancestor
        return self.root

    def _get_history_id(self, edge: Edge, parent: Node) -> str:
        """Return the id of the history node of `edge`, which is added to `parent` if it is new."""
        config: Config = {"type": "history", "history": edge.history}
        if edge.targets:
            config["target"] = [f"#{self.ids[node]}" for node in edge.targets]
        configs = self.history_configs.setdefault(parent, {})
        for existing in configs.values():
            if existing == config | {"id": existing["id"]}:
                return str(existing["id"])
        key = f"({edge.history} history{f' {len(configs) + 1}' if configs else ''})"
        configs[key] = config | {"id": self._generate_id(f"{parent.id} {key}")}
        return str(configs[key]["id"])
