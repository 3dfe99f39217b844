"""Reads the states of a `transitions` configuration, and infers the separator of nested names."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import timedelta
from enum import Enum, EnumMeta

from ..engine import format_suggestion
from .config_value import ConfigValue
from .source_model import STATE_CALLBACKS, SourceMachine, SourceState
lazy from .machine_reader import MachineReader

MAX_DEPTH = 30
MAX_SEPARATOR_CANDIDATES = 8
CHILDREN_KEYS = ("parallel", "children", "states")
STATE_KEYS = (
    *CHILDREN_KEYS,
    *STATE_CALLBACKS,
    *("name", "initial", "transitions", "remap", "final", "label", "tags", "timeout"),
    "ignore_invalid_triggers",  # A rejection is always returned, never raised.
)


class StateReader:
    """Builds the state tree of a `SourceMachine`.

    Attributes:
        configs: The mapping that declares each state, children before their parent.
        states_by_member_id: States by the `id` of their Enum member, because members of two
            `str` enums can be equal.
        flagged_initial: The states that have `initial: true`.
    """

    def __init__(self, source: SourceMachine) -> None:
        self.source = source
        self.configs: dict[SourceState, ConfigValue] = {}
        self.states_by_member_id: dict[int, SourceState] = {}
        self.flagged_initial: list[SourceState] = []
        self._text_states: list[SourceState] = []

    def read_children(self, parent: SourceState, states: ConfigValue) -> None:
        """Add the list or mapping `states` to `parent`."""
        if parent.depth >= MAX_DEPTH and states.value:
            states.add_error(f"states are nested deeper than the limit of {MAX_DEPTH} levels.")
            return
        is_single_state = isinstance(states["name"].value, str | Enum)
        if isinstance(states.value, Mapping) and not is_single_state:
            for key in states.value:
                self._add_state(parent, states[key].with_value(key), states[key])
        else:
            for item in states:
                self._read_list_item(parent, item)

    def _read_list_item(self, parent: SourceState, item: ConfigValue) -> None:
        value = item.value
        if isinstance(value, Mapping):
            if "name" in value:
                self._add_state(parent, item["name"], item)
            elif len(value) == 1 and not value.keys() & STATE_KEYS:
                self.read_children(parent, item)
            else:
                item.add_error("a state needs a `name`.")
        elif isinstance(value, Enum):
            settings = value.value if isinstance(value.value, dict) else None
            if isinstance(value.value, EnumMeta):
                settings = {"children": value.value}
            self._add_state(parent, item, item.with_value(settings))
        elif any(cls.__module__ == "transitions.core" for cls in type(value).__mro__):
            self._read_library_object(parent, item)
        elif state := self._add_state(parent, item, item.with_value(None)):
            self._text_states.append(state)

    def _read_library_object(self, parent: SourceState, item: ConfigValue) -> None:
        """Read a `State` object, or a `Machine` whose states become children of `parent`."""
        reader = MachineReader(item.value, self.source, item.diagnostics)
        if hasattr(item.value, "models"):
            reader.read_scope(parent, item.value)
            parent.initial = reader.resolve_initial(parent, item.value.initial)
        elif state := self._add_state(parent, item, item.with_value(None)):
            reader.read_state(state, item.value)

    def _add_state(
        self, parent: SourceState, name_value: ConfigValue, config: ConfigValue
    ) -> SourceState | None:
        if (name := name_value.read_name("a state")) is None:
            return None
        if name in parent.children:
            name_value.add_error(f"the state {name} is declared twice.")
            return None
        state = parent.add_child(name)
        if isinstance(name_value.value, Enum):
            self.states_by_member_id.setdefault(id(name_value.value), state)
        if isinstance(config.value, Mapping):
            self._read_settings(state, config)
        elif isinstance(config.value, str):
            state.label = config.value
        elif config.value is not None:
            config.add_type_error(f"a mapping with the settings of {name}")
        return state

    def _read_settings(self, state: SourceState, config: ConfigValue) -> None:
        children_keys = [key for key in CHILDREN_KEYS if config[key].value]
        if len(children_keys) > 1:
            first_key, second_key, *_ = children_keys
            config.add_error(f"give {state} `{first_key}` or `{second_key}`, not both.")
        if children_keys:
            self.read_children(state, config[children_keys[0]])
        self._read_initial(state, config["initial"], is_parallel="parallel" in children_keys)
        state.final = config["final"].read_flag()
        state.tags = config["tags"].read_names("a tag")
        state.label = str(config["label"].value or "")
        if type(title := config["name"].value) is str and title != state.name:
            state.label = state.label or title
        for kind in STATE_CALLBACKS:
            setattr(state, kind, config[kind].read_callbacks())
        if state.on_timeout:
            state.timeout = _read_seconds(config["timeout"])
        elif config["timeout"].value:
            config.diagnostics.add_warning(state, "a `timeout` without `on_timeout` is left out.")
        state.has_retries = bool(config["retries"].value and config["on_failure"].value)
        for key, closest_key in config.find_unknown_keys(STATE_KEYS):
            config.report_unknown_key(key, closest_key, state)
        self.configs[state] = config

    def _read_initial(self, state: SourceState, initial: ConfigValue, is_parallel: bool) -> None:
        """Read `initial`: child names, or a flag that makes `state` its parent's initial state."""
        flagged_children = [child for child in self.flagged_initial if child.parent is state]
        if is_parallel:
            state.initial = list(state.children.values())
        elif flagged_children:
            state.initial = flagged_children[:1]
        elif initial.value is False:  # The library's way to ignore a nested machine's `initial`.
            state.initial = []

        is_flag = str(initial.value).lower() in ("true", "false") and "true" not in state.children
        if is_flag:
            if initial.read_flag():
                self.flagged_initial.append(state)
        elif initial.value is not None and not is_parallel:
            state.initial = []
            for item in initial:
                if (name := item.read_name("a state")) in state.children:
                    state.initial.append(state.children[name])
                elif name:
                    suggestion = format_suggestion(name, state.children)
                    item.add_error(f"{state} has no child {name!r}. {suggestion}")

    def nest_text_states(self, separator: str) -> None:
        """Make a state declared as the text `a_b` a child of `a`, as the library does."""
        for state in self._text_states:
            while state.parent and not state.parent.is_parallel:
                parent_name, _, child_name = state.name.partition(separator)
                new_parent = state.parent.children.get(parent_name)
                if not (child_name and new_parent) or child_name in new_parent.children:
                    break
                del state.parent.children[state.name]
                state.name, state.parent = child_name, new_parent
                new_parent.children[child_name] = state
                vars(state).pop("path_from_root", None)


def infer_separator(references: Sequence[tuple[SourceState, str]]) -> str:
    """Return the separator that resolves most `references`, each a scope and a path in it."""
    frequencies = Counter(run for _, path in references for run in re.findall(r"\W+|__", path))
    scopes = dict.fromkeys(scope for scope, _ in references)

    def count_resolved(separator: str) -> int:
        valid_paths = {scope: scope.index_descendants(separator) for scope in scopes}
        return sum(path in valid_paths[scope] for scope, path in references)

    candidates = [run for run, _ in frequencies.most_common(MAX_SEPARATOR_CANDIDATES)]
    return max(["_", *candidates], key=count_resolved)


def _read_seconds(timeout: ConfigValue) -> float:
    try:
        seconds = float(timeout.value or 0)  # The library's markup writes it as text.
        timedelta(seconds=seconds)
    except TypeError, ValueError, OverflowError:
        timeout.add_type_error("a number of seconds")
        return 0
    return seconds
