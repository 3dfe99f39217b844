"""Reads an XState 5 configuration. No name is resolved to code."""

import re
from collections.abc import Collection, Iterator, Mapping
from datetime import timedelta
from typing import Any

from ...engine import ALWAYS, DONE, Invoke, Timer, format_suggestion
from ..config_states import MAX_DEPTH
from ..config_value import ConfigValue
from .behaviour import StaticInput, read_actions, read_guards
from .model import StateNode, Transition, XStateMachine

NODE_TYPES = ("atomic", "compound", "parallel", "final", "history")
# The keys that identify the format, because a `transitions` configuration has none of them.
DISTINCTIVE_KEYS = frozenset(
    {"id", "type", "on", "always", "after", "onDone", "invoke", "entry", "exit", "history"}
)
NODE_KEYS = (
    *sorted(DISTINCTIVE_KEYS),
    "states",
    "initial",
    "target",
    "tags",
    "meta",
    "description",
)
ROOT_KEYS = (*NODE_KEYS, "context", "version", "types", "schemas", "$schema")
TRANSITION_KEYS = ("target", "guard", "actions", "reenter", "meta", "description")
INVOKE_KEYS = ("src", "id", "input", "onDone", "onError", "systemId")
# Keys that change behaviour, with the reason for refusing each.
REFUSED_KEYS = {
    "cond": "it is XState 4 syntax. Rename it to `guard`.",
    "internal": "it is XState 4 syntax. Use `reenter`.",
    "in": "it is XState 4 syntax. Use a `stateIn` guard.",
    "onEntry": "it is XState 4 syntax. Rename it to `entry`.",
    "onExit": "it is XState 4 syntax. Rename it to `exit`.",
    "activities": "it is XState 4 syntax. Use `invoke`.",
    "parallel": 'it is XState 4 syntax. Use "type": "parallel".',
    "onSnapshot": "an invoked effect reports only its result.",
    "route": "a chart has no routes. Declare a transition for each.",
    "transitions": "XState declares them under `on`. Save `machine.config`, not the machine.",
}


def is_xstate_config(config: object) -> bool:
    """Return whether `config` is in XState's format and not in that of `transitions`."""
    if not isinstance(config, Mapping) or isinstance(config.get("states"), list | tuple):
        return False
    nodes: list[Mapping[Any, Any]] = [config]
    visited_ids = {id(config)}
    for node in nodes:
        children = node.get("states")
        for child in children.values() if isinstance(children, Mapping) else ():
            if isinstance(child, Mapping) and id(child) not in visited_ids:
                visited_ids.add(id(child))
                nodes.append(child)
    is_serialized_machine = config.keys() >= {"key", "order", "on"}
    has_transition_list = any("transitions" in node for node in nodes)
    has_xstate_key = any(not DISTINCTIVE_KEYS.isdisjoint(node) for node in nodes)
    return is_serialized_machine or (has_xstate_key and not has_transition_list)


def read_xstate(config: ConfigValue) -> XStateMachine:
    """Return the machine that `config` defines. Errors go to `config.diagnostics`."""
    reader = _Reader(config)
    for node in reader.root.iter_subtree():
        reader.read_behaviour(node)
    if not reader.root.substates:
        config.add_error("an XState machine is a mapping with `states`.")
    return XStateMachine(reader.root, reader.transitions, dict(_read_mapping(config["context"])))


def _read_mapping(config: ConfigValue) -> Mapping[Any, Any]:
    if isinstance(config.value, Mapping):
        return config.value
    if config.value is not None:
        config.add_type_error("a mapping")
    return {}


def _iter_entries(config: ConfigValue) -> Iterator[tuple[str, ConfigValue]]:
    """Yield a mapping's items in JavaScript's order, where integer keys come first, ascending."""
    keys = list(_read_mapping(config))
    integer_keys = {key for key in keys if re.fullmatch("0|[1-9][0-9]{0,8}", str(key))}
    for key in [*sorted(integer_keys, key=int), *(key for key in keys if key not in integer_keys)]:
        yield str(key), config[key]


def _check_keys(config: ConfigValue, valid_keys: Collection[str], owner: object) -> None:
    for key, closest_key in config.find_unknown_keys(valid_keys):
        if key in REFUSED_KEYS:
            config[key].add_error(f"`{key}` is not supported: {REFUSED_KEYS[key]}")
        elif closest_key:
            config[key].add_error(f"unknown key {key!r}. Did you mean {closest_key}?")
        else:
            config.report_unknown_key(key, None, owner)


def _split_path(path: str) -> list[str]:
    """Split at each dot that no backslash escapes."""
    segments = re.findall(r"(?:^|\.)((?:\\.|[^.\\])*)", path)
    return [re.sub(r"\\(.)", r"\1", segment) for segment in segments]


class _Reader:
    def __init__(self, config: ConfigValue) -> None:
        self.nodes_by_id: dict[str, StateNode] = {}
        self.transitions: list[Transition] = []
        self.root = self._read_node(str(config["id"].value or "(machine)"), None, config)
        self._event_names = {
            str(event)
            for node in self.root.iter_subtree()
            for event in _read_mapping(node.config["on"])
        }

    def _read_node(self, key: str, parent: StateNode | None, config: ConfigValue) -> StateNode:
        node = StateNode(key, parent, config)
        if not _read_mapping(config):
            node.config = config = config.with_value({})
        _check_keys(config, NODE_KEYS if parent else ROOT_KEYS, node)
        default_id = f"{self.root_id}.{node}" if parent else key
        node.id = str(config["id"].value or default_id)
        if parent is None:
            self.root_id: str = node.id
        if self.nodes_by_id.setdefault(node.id, node) is not node:
            config["id"].add_error(f"the id {node.id} is used twice.")
        if len(node.ancestors) >= MAX_DEPTH:
            config.add_error(f"states are nested deeper than the limit of {MAX_DEPTH} levels.")
            return node
        for child_key, child_config in _iter_entries(config["states"]):
            node.children[child_key] = self._read_node(child_key, node, child_config)
        node.type = self._read_type(node)
        if node.type == "compound":
            node.initial = self._read_initial(node)
        return node

    def _read_type(self, node: StateNode) -> str:
        config = node.config
        inferred_type = "history" if config["history"].value else "atomic"
        node_type = config["type"].value or ("compound" if node.children else inferred_type)
        if node_type not in NODE_TYPES:
            config["type"].add_type_error(f"one of {', '.join(NODE_TYPES)}")
            return "atomic"
        is_container = node_type in ("compound", "parallel")
        if is_container != bool(node.substates):
            expected = "needs" if is_container else "cannot have"
            config.add_error(f"{node} is {node_type}, so it {expected} child states.")
            return "atomic"
        return str(node_type)

    def _read_initial(self, node: StateNode) -> StateNode | None:
        initial = node.config["initial"]
        if isinstance(initial.value, Mapping):
            if initial["actions"].value:
                initial.add_error("an initial transition cannot have `actions`. Use `entry`.")
            initial = initial["target"]
        if initial.value is None:
            node.config.add_error(f"{node} has child states, so it needs `initial`.")
        elif (key := initial.read_name("a child state")) in node.children:
            return node.children[key]
        elif key:
            suggestion = format_suggestion(key, node.children)
            initial.add_error(f"{node} has no child {key!r}. {suggestion}")
        return None

    def read_behaviour(self, node: StateNode) -> None:
        """Read the actions, transitions, timers and invocation of `node`."""
        config = node.config
        node.entry, node.exit = read_actions(config["entry"]), read_actions(config["exit"])
        node.tags = config["tags"].read_names("a tag")
        if (meta := config["meta"].value) is not None:
            node.meta = dict(meta) if isinstance(meta, Mapping) else {"meta": meta}
        if node.type == "history":
            self._read_history(node)
            return
        for event, transitions in _iter_entries(config["on"]):
            if event == "*" or event.endswith(".*"):
                message = "a chart rejects the events that it does not name. List them instead."
                transitions.add_error(f"the wildcard {event!r} is not supported: {message}")
            elif not event or event.startswith("xstate.") or event in (ALWAYS, DONE):
                message = "Use `always`, `onDone`, `onError` or `after`."
                transitions.add_error(f"the event name {event!r} is reserved. {message}")
            else:
                self._read_transitions(node, event, transitions)
        for key, event in (("always", ALWAYS), ("onDone", DONE)):
            if config[key].value:
                self._read_transitions(node, event, config[key])
        for delay, transitions in _iter_entries(config["after"]):
            self._read_timer(node, delay, transitions)
        for index, invocation in enumerate(config["invoke"]):
            if index:
                invocation.add_error("a state has one invocation. Give each a parallel region.")
            self._read_invocation(node, invocation)

    def _read_history(self, node: StateNode) -> None:
        kind = node.config["history"]
        if kind.value not in (None, True, "shallow", "deep"):
            kind.add_type_error("shallow or deep")
        node.is_deep = kind.value == "deep"
        node.default_targets = self._resolve_targets(node, node.config["target"])

    def _read_timer(self, node: StateNode, key: str, transitions: ConfigValue) -> None:
        try:
            delay = timedelta(milliseconds=float(key))
        except ValueError, OverflowError:
            transitions.add_error(f"the delay {key!r} must be a number of milliseconds.")
            return
        event = self._generate_event_name(f"{node.key}_after_{key}ms")
        if self._read_transitions(node, event, transitions):
            node.timers.append(Timer(event, max(delay, timedelta.resolution)))

    def _read_invocation(self, node: StateNode, config: ConfigValue) -> None:
        if not isinstance(config.value, Mapping):
            config.add_type_error("a mapping with `src`")
            return
        _check_keys(config, INVOKE_KEYS, node)
        if (effect_name := config["src"].read_name("the invoked actor")) is None:
            return
        events: dict[str, str] = {}
        for key, suffix in (("onDone", "done"), ("onError", "failed")):
            event = self._generate_event_name(f"{effect_name}_{suffix}")
            if config[key].value and self._read_transitions(node, event, config[key]):
                events[key] = event
        payload = config["input"].value
        if payload is not None and not isinstance(payload, Mapping):
            payload = {"input": payload}
        node.invoke = Invoke(
            effect_name,
            data=None if payload is None else StaticInput(payload),
            on_success=events.get("onDone"),
            on_failure=events.get("onError"),
        )

    def _generate_event_name(self, base_name: str) -> str:
        name, number = base_name, 1
        while name in self._event_names:
            number += 1
            name = f"{base_name}_{number}"
        self._event_names.add(name)
        return name

    def _read_transitions(self, source: StateNode, event: str, config: ConfigValue) -> bool:
        """Read one transition or a list of candidates, and return whether there was any."""
        # A null transition forbids the event: it is targetless, and shadows the ancestors' ones.
        items = [config] if config.value is None else list(config)
        for item in items:
            if isinstance(item.value, Mapping):
                _check_keys(item, TRANSITION_KEYS, source)
                target = item["target"]
            else:
                target = item
            guards = []
            if item["guard"].value is not None:
                guards = read_guards(item["guard"], self._resolve_state_value)
            targets = self._resolve_targets(source, target)
            actions, reenter = read_actions(item["actions"]), item["reenter"].read_flag()
            self.transitions.append(
                Transition(source, event, item, targets, guards, actions, reenter)
            )
        return bool(items)

    def _resolve_targets(self, source: StateNode, config: ConfigValue) -> list[StateNode]:
        targets = []
        for item in config:
            if item.value != "" and (path := item.read_name("a target state")):
                is_relative_to_source = path.startswith(".")
                base = source if is_relative_to_source else source.parent
                if base is None and not path.startswith("#"):
                    item.add_error(f"a target from the machine's root is written '.{path}'.")
                elif target := self._resolve_path(base or source, path.removeprefix("."), item):
                    targets.append(target)
        return list(dict.fromkeys(targets))

    def _resolve_state_value(self, config: ConfigValue) -> StateNode | None:
        path = config.read_name("a state, such as '#id'")
        return self._resolve_path(self.root, path, config) if path else None

    def _resolve_path(self, base: StateNode, path: str, config: ConfigValue) -> StateNode | None:
        node, segments = base, _split_path(path)
        if path.startswith("#"):
            node_id = segments.pop(0).removeprefix("#")
            if node_id not in self.nodes_by_id:
                config.diagnostics.add_unknown_state_error(config, node_id, self.nodes_by_id)
                return None
            node = self.nodes_by_id[node_id]
        for key in filter(None, segments):
            if key not in node.children:
                config.diagnostics.add_unknown_state_error(config, key, node.children)
                return None
            node = node.children[key]
        return node
