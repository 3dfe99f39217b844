"""Reads the keyword arguments of a `transitions` machine, from a mapping or a file.

No name is resolved to code, so a file can cause no import and no call.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from enum import Enum
from itertools import pairwise

from .automatic_triggers import name_automatic_triggers, remove_automatic_transitions
from .config_states import StateReader, infer_separator
from .config_value import ConfigValue
from .source_model import (
    MACHINE_CALLBACKS,
    SourceCondition,
    SourceMachine,
    SourceState,
    SourceTransition,
)

REQUIRED_TRANSITION_KEYS = ("trigger", "source", "dest")
TRANSITION_KEYS = (*REQUIRED_TRANSITION_KEYS, "conditions", "unless", "before", "after", "prepare")
# Other libraries' names for those keys. Ignoring one would drop a guard or a transition.
FOREIGN_TRANSITION_KEYS = {
    **dict.fromkeys(("guard", "guards", "cond", "if", "when"), "conditions"),
    **dict.fromkeys(("to", "target", "destination", "dst"), "dest"),
    **dict.fromkeys(("from", "src"), "source"),
    "event": "trigger",
}
INITIAL_KEYS = ("initial", "initial_state")
MACHINE_KEYS = (
    *MACHINE_CALLBACKS,
    *("name", "states", "transitions", *INITIAL_KEYS, "on_final", "queued"),
    *("auto_transitions", "ordered_transitions", "separator"),
    # These configure how the library calls Python code, or draws.
    *("send_event", "ignore_invalid_triggers", "model_attribute", "model_override", "title"),
    *("show_conditions", "show_state_attributes", "show_auto_transitions", "graph_engine"),
    "use_pygraphviz",
)
# The library's markup always has these keys, and a hand-written configuration rarely does.
MARKUP_KEYS = frozenset({"model_override", "model_attribute", "on_exception", "finalize_event"})


def find_machine_sections(config: object) -> list[object]:
    """Return the keys of the sections of `config` that declare states, if it has none itself."""
    if not isinstance(config, Mapping) or "states" in config:
        return []
    return [key for key, item in config.items() if isinstance(item, Mapping) and "states" in item]


def select_machine_section(config: ConfigValue) -> ConfigValue:
    """Return the section of a larger configuration that is the machine, or else `config`."""
    section_keys = find_machine_sections(config.value)
    if not section_keys:
        return config
    if len(section_keys) > 1:
        names = ", ".join(map(str, section_keys))
        config.add_error(f"it holds several machines: {names}. Keep one.")
    for key in config.value:
        if key != section_keys[0]:
            config.report_unknown_key(key, None, "the configuration")
    return config[section_keys[0]]


def read_config(config: ConfigValue) -> SourceMachine:
    """Return the machine that `config` defines. Errors go to `config.diagnostics`."""
    source = SourceMachine()
    if not isinstance(config.value, Mapping) or not config["states"].value:
        config.add_error("a machine is a mapping with `states`, `transitions` and `initial`.")
        return source
    if config["name"].value is not None:
        source.name = config["name"].read_name("the machine") or ""
    source.queued = config["queued"].value == "model" or config["queued"].read_flag()
    source.callbacks = {kind: config[kind].read_callbacks() for kind in MACHINE_CALLBACKS}
    source.root.on_final = config["on_final"].read_callbacks()
    has_initial = not config.value.keys().isdisjoint(INITIAL_KEYS)
    for key, closest_key in config.find_unknown_keys(MACHINE_KEYS):
        if closest_key == "transitions" or (closest_key in INITIAL_KEYS and not has_initial):
            config[key].add_error(f"unknown key {key!r}. Did you mean {closest_key}?")
        elif key != "model" or config[key].value not in (None, "self"):
            config.report_unknown_key(key, closest_key, "the machine")
    _ConfigReader(config, source).read_structure()
    return source


def _flatten_items(value: ConfigValue) -> Iterator[ConfigValue]:
    for item in value:
        if isinstance(item.value, list | tuple) and len(item.path) < 100:
            yield from _flatten_items(item)
        else:
            yield item


class _ConfigReader:
    def __init__(self, config: ConfigValue, source: SourceMachine) -> None:
        self.config, self.source, self.diagnostics = config, source, config.diagnostics
        self.root = source.root
        self.state_reader = StateReader(source)
        self.separator = "_"
        self.is_markup = "models" in config.value or config.value.keys() >= MARKUP_KEYS
        self._path_indexes: dict[SourceState, dict[str, SourceState]] = {}

    def read_structure(self) -> None:
        """Read the states, then the initial state and the transitions that refer to them."""
        config, root = self.config, self.root
        self.state_reader.read_children(root, config["states"])
        scope_configs = {**self.state_reader.configs, root: config}
        transitions_by_scope = {
            scope: list(self._iter_transitions(scope_config))
            for scope, scope_config in scope_configs.items()
        }
        initial = config["initial" if "initial" in config.value else "initial_state"]
        is_hierarchical = any(state.children for state in root.children.values())
        if is_hierarchical:
            self.separator = self._choose_separator(transitions_by_scope, initial)
            self.state_reader.nest_text_states(self.separator)
        self._read_initial(initial, transitions_by_scope[root])
        for scope, transitions in transitions_by_scope.items():
            for transition in transitions:
                self._add_transition(scope, transition)
            self._apply_remap(scope, scope_configs[scope]["remap"])
        if config["ordered_transitions"].read_flag():
            self._add_ordered_transitions()
        if config["auto_transitions"].read_flag(default=True):
            self._read_automatic_triggers(is_hierarchical)

    def _choose_separator(
        self, transitions_by_scope: Mapping[SourceState, list[ConfigValue]], initial: ConfigValue
    ) -> str:
        if separator := self.config["separator"].value:
            return str(separator)
        references = [(self.root, item.value) for item in _flatten_items(initial)]
        for scope, transitions in transitions_by_scope.items():
            for transition in transitions:
                endpoints = (*transition["source"], *transition["dest"])
                references += [(scope, endpoint.value) for endpoint in endpoints]
        return infer_separator([(s, path) for s, path in references if isinstance(path, str)])

    def _get_path_index(self, scope: SourceState) -> dict[str, SourceState]:
        if scope not in self._path_indexes:
            self._path_indexes[scope] = scope.index_descendants(self.separator)
        return self._path_indexes[scope]

    def _resolve_state(self, scope: SourceState, reference: ConfigValue) -> SourceState | None:
        member_state = self.state_reader.states_by_member_id.get(id(reference.value))
        if member_state and scope.contains_state(member_state):
            return member_state
        if (path := reference.read_name("a state")) is None:
            return None
        states_by_path = self._get_path_index(scope)
        if path not in states_by_path:
            self.diagnostics.add_unknown_state_error(
                reference, path, states_by_path, scope.parent and scope
            )
        return states_by_path.get(path)

    def _read_initial(self, initial: ConfigValue, transitions: list[ConfigValue]) -> None:
        root = self.root
        name = "initial" if initial.value is None else initial.value
        valid_paths = root.index_descendants(self.separator)
        # The library creates an undeclared initial state. Do so too unless it may be misspelled.
        if isinstance(name, str) and not isinstance(name, Enum) and name not in valid_paths:
            sources = [item.value for transition in transitions for item in transition["source"]]
            is_wildcard_source = "*" in sources and initial.value
            if name in sources or (is_wildcard_source and not get_close_matches(name, valid_paths)):
                root.add_child(name)

        if initial.value is not None:
            states = [self._resolve_state(root, item) for item in _flatten_items(initial)]
            self.source.initial_states = [state for state in states if state]
            return
        candidates = [state for state in self.state_reader.flagged_initial if state.parent is root]
        candidates += [state for state in root.children.values() if state.name == name]
        self.source.initial_states = candidates[:1]

    def _iter_transitions(self, scope_config: ConfigValue) -> Iterator[ConfigValue]:
        """Yield each valid transition of `scope_config` in mapping form."""
        for item in scope_config["transitions"]:
            is_sequence = isinstance(item.value, list | tuple)
            if is_sequence and 3 <= len(item.value) <= len(TRANSITION_KEYS):
                yield item.with_value(dict(zip(TRANSITION_KEYS, item.value, strict=False)))
            elif not isinstance(item.value, Mapping):
                item.add_type_error("[trigger, source, dest], or a mapping with those keys")
            elif self._validate_transition_keys(item):
                yield item

    def _validate_transition_keys(self, transition: ConfigValue) -> bool:
        """Report the unknown and missing keys of `transition`, and return whether it is usable."""
        error_count = len(self.diagnostics.errors)
        for key, closest_key in transition.find_unknown_keys(TRANSITION_KEYS):
            if expected_key := FOREIGN_TRANSITION_KEYS.get(key, closest_key):
                message = f"a transition has no key {key!r}. Did you mean {expected_key}?"
                transition[key].add_error(message)
            else:
                transition.report_unknown_key(key, None, transition["trigger"].value)
        if len(self.diagnostics.errors) > error_count:
            return False
        missing_keys = [key for key in REQUIRED_TRANSITION_KEYS if key not in transition.value]
        if missing_keys == ["dest"]:
            if self.is_markup:  # Markup omits the `dest` of an internal transition.
                return True
            transition.add_error(
                "a transition needs `dest`. Write `dest: null` for an internal one."
            )
        elif missing_keys:
            transition.add_error(f"a transition needs `{'`, `'.join(missing_keys)}`.")
        return not missing_keys

    def _add_transition(self, scope: SourceState, config: ConfigValue) -> None:
        trigger = config["trigger"].read_name("a trigger") or ""
        is_reflexive = config["dest"].value == "="
        sources = self._resolve_sources(scope, config, is_reflexive)
        dest = None
        if not is_reflexive and config["dest"].value not in (None, ""):
            dest = self._resolve_state(scope, config["dest"])
        conditions = [
            SourceCondition(function, negated=key == "unless")
            for key in ("conditions", "unless")
            for function in config[key].read_callbacks()
        ]
        callbacks = {key: config[key].read_callbacks() for key in ("prepare", "before", "after")}
        self.source.transitions += [
            SourceTransition(
                trigger, scope, state, state if is_reflexive else dest, conditions, **callbacks
            )
            for state in sources
        ]

    def _resolve_sources(
        self, scope: SourceState, config: ConfigValue, is_reflexive: bool
    ) -> list[SourceState]:
        references = config["source"]
        if references.value not in ("*", ["*"]):
            if not list(references):
                references.add_type_error("a state, a list of states or '*'")
            return [state for item in references if (state := self._resolve_state(scope, item))]
        if not is_reflexive:
            return list(scope.children.values())
        if not scope.parent:
            return list(scope.iter_descendants())
        message = "the original never fires a transition from '*' to '=' inside a state."
        self.diagnostics.add_warning(f"{config['trigger'].value} in {scope}", message)
        return []

    def _apply_remap(self, scope: SourceState, remap: ConfigValue) -> None:
        """Remove the remapped children of `scope`, and redirect their transitions outward."""
        if remap.value is None or scope.parent is None:
            return
        if not isinstance(remap.value, Mapping):
            remap.add_type_error("a mapping of inner states to outer ones")
            return
        replacements: dict[SourceState | None, SourceState | None] = {}
        for name in remap.value:
            if child := self._resolve_state(scope, remap[name].with_value(name)):
                replacements[child] = self._resolve_state(scope.parent, remap[name])
                scope.children.pop(child.name, None)
        scope.initial = [child for child in scope.initial if child not in replacements]
        transitions = []
        for transition in self.source.transitions:
            if not replacements.keys().isdisjoint(transition.source.path_from_root):
                continue
            if transition.dest in replacements:
                new_dest = replacements[transition.dest]
                transition = replace(transition, scope=scope.parent, dest=new_dest)
            transitions.append(transition)
        self.source.transitions = transitions
        self._path_indexes.clear()

    def _add_ordered_transitions(self) -> None:
        states = list(self.root.iter_descendants())
        self.source.transitions += [
            SourceTransition("next_state", self.root, state, next_state)
            for state, next_state in pairwise([*states, *states[:1]])
        ]

    def _read_automatic_triggers(self, is_hierarchical: bool) -> None:
        model_attribute = None if is_hierarchical else self.config["model_attribute"].value
        triggers = name_automatic_triggers(
            self._get_path_index(self.root), str(model_attribute or "state")
        )
        self.source.automatic_triggers = triggers
        if self.is_markup:  # Unlike a hand-written configuration, markup may list them.
            self.source.transitions = remove_automatic_transitions(
                self.source.transitions, triggers, self.diagnostics
            )
