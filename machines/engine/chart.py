"""A chart: the states, rules and declarations of one kind of object."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime
from enum import Enum
from functools import cached_property
from importlib import import_module
from typing import Any

from pydantic import BaseModel

from . import chart_validation
from .annotations import is_model
from .chart_extension import extend_arguments
from .chart_validation import check_functions, check_item_types
from .configuration import Configuration
from .credentials import find_declared_credentials
from .declarations import (
    ALWAYS,
    DONE,
    Action,
    EffectResult,
    EffectType,
    EventType,
    Guard,
    Invoke,
    Name,
    Old,
    Region,
    Rule,
    State,
    Timer,
    Unbound,
    to_actions,
)
from .errors import DefinitionError, format_suggestion
from .fingerprint import Fingerprint, compute_digest, compute_schema_0001_digest
from .state_tree import Edge, Node, StateTree, build_node, sort_nodes
from .transition_cache import TransitionCache, TransitionPlan
from .values import to_tuple


class Chart[D = Any]:
    """A statechart. Only a name, states (or regions) and rules are required.

    Args:
        initial: The state to start in, if not the first; or one for each of several regions.
        data: A frozen pydantic model of an object's data. Without one, data is a free mapping.
        creation: A model of the data that creation takes, if that is not `data` itself. The
            keys that both have are copied, and `on_create` actions get the rest as the event's.
        example: Creation data for simulations that give none.
        invariants: Guards that must hold after every commit, or else the object is halted.
        indexes: Keys for `find`: functions of data and state that return a text, several or None.
        related: Names by which the trail can be searched. Each is taken from the object's data,
            else the event's data, else the cause; the chart's own name gives the object's id.
        owner: A function of data that returns the ref of the object that this one belongs to, if
            any. It is then created and moved only by cascades, timers and receipts.
        kept: The data fields and indexes that survive erasure.
        on_erase: Actions run before erasure. They return `Erase` for other objects that hold
            this one's content, or `Send` for work that has to end.
        version: The application's version of the chart.
        revision: The version of a chart factory's own code, for charts that a library supplies.
        upgrade: Rewrites an object that was stored under a lower `version` or does not fit. With
            a `revision` above 1, it runs for every other definition.
        options: What the application supplied to a factory, by option name. A process that lacks
            an option, or has another value than a stored one that is not None, is refused.
        settings: What a factory built the chart from, such as a form.
        parts: Charts that are registered, checked and drawn with this one.
        worlds: Worlds for the checker to explore, or a function of the chart that returns them.
        document_order: As in SCXML, run all exits, then the rules' actions, then all entries,
            and of two rules that exit the same state fire only the one in the earlier region.
        refers_to, creates, sends_to: Names of other charts, for the map of objects.

    Raises:
        DefinitionError: With every error in the definition.
    """

    context_class: Any = None  # the checker sets a subclass of `Context` that records reads
    machine_chart: Chart[Any] | None = None  # of an attached model: what is checked and drawn

    def __init__(
        self,
        name: str,
        states: Sequence[State | Name] | type[Enum] = (),
        rules: Sequence[Rule] = (),
        *,
        regions: Sequence[Region] = (),
        initial: Name | Sequence[Name] | None = None,
        data: type[D] | None = None,
        creation: type[BaseModel] | None = None,
        example: Mapping[str, Any] | None = None,
        on_create: Sequence[Action] = (),
        events: Sequence[EventType] = (),
        effects: Sequence[EffectType] = (),
        invariants: Sequence[Guard] = (),
        indexes: Mapping[str, Callable[[D, Configuration], Iterable[str] | None]] | None = None,
        related: Sequence[str] = (),
        owner: Callable[[D], str | None] | None = None,
        kept: Sequence[str] = (),
        on_erase: Sequence[Action] = (),
        version: int = 1,
        revision: int = 1,
        upgrade: Callable[[Old], Old] | None = None,
        options: Mapping[str, str | None] | None = None,
        settings: Any = None,
        parts: Sequence[Chart[Any]] = (),
        worlds: Sequence[Any] | Callable[[Chart[Any]], Sequence[Any]] = (),
        document_order: bool = False,
        refers_to: Sequence[str] = (),
        creates: Sequence[str] = (),
        sends_to: Sequence[str] = (),
        description: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> None:
        rules, events, effects = to_tuple(rules), to_tuple(events), to_tuple(effects)
        self._arguments = {key: value for key, value in locals().items() if key != "self"}
        self.name, self.description, self.labels = name, description, dict(labels or {})
        self.model: Any = data
        self.creation: Any = creation or data
        self.example = dict(example or {})
        self.on_create, self.on_erase = to_actions(on_create), to_actions(on_erase)
        self.invariants, self.indexes = to_tuple(invariants), dict(indexes or {})
        self.related, self.owner, self.kept = to_tuple(related), owner, to_tuple(kept)
        self.version, self.revision, self.upgrade = version, revision, upgrade
        self.options, self.settings = dict(options or {}), settings
        self.parts, self.worlds = to_tuple(parts), worlds
        self.document_order = document_order
        self.refers_to, self.creates, self.sends_to = map(to_tuple, (refers_to, creates, sends_to))
        self.root = build_node(State(name, states, regions=regions))
        if errors := self._check_types(rules, events, effects):
            raise DefinitionError(name, errors)

        tree = StateTree(self.root)
        self.names = tree.names
        self.initial_nodes = tree.resolve_nodes(initial or (), "initial", errors)
        self.start = self.initial_nodes[0] if self.initial_nodes else self.root
        self.edges = tuple(edge for rule in rules for edge in tree.build_edges(rule, errors))
        self.invokes = {node.id: node.state.invoke for node in self.states if node.state.invoke}
        self.invoked_effects = frozenset(invoke.name for invoke in self.invokes.values())
        self.effects = {name: EffectType(name) for name in sorted(self.invoked_effects)}
        self.effects |= {effect_type.name: effect_type for effect_type in effects}
        self.events = self._collect_event_types(events)
        self._attach_tree(tree)
        if errors := [*errors, *self._check_definition(events)]:
            raise DefinitionError(name, errors)

    def _attach_tree(self, tree: StateTree) -> None:
        external_names = (name for name, event_type in self.events.items() if event_type.senders)
        tree.edges = self.edges
        tree.external_events = {name: index for index, name in enumerate(external_names)}
        self.tree = tree
        self.transition_cache = TransitionCache(tree, self.document_order)
        self.empty_configuration = Configuration(tree, ())  # of an object that does not exist

    def _check_types(self, rules: Any, events: Any, effects: Any) -> list[str]:
        states = [node.state for node in self.root.walk()]
        timers = [timer for state in states for timer in state.timers]
        invokes = [state.invoke for state in states if state.invoke is not None]
        return [
            *check_item_types("rules", rules, Rule, 'Rule("OPEN", "closed", "CLOSED")'),
            *check_item_types("events", events, EventType, 'EventType("closed")'),
            *check_item_types("effects", effects, EffectType, 'EffectType("email")'),
            *check_item_types("timers", timers, Timer, 'Timer("lapsed", timedelta(days=1))'),
            *check_item_types("invoke", invokes, Invoke, 'Invoke("job")'),
            *check_item_types("parts", self.parts, Chart, "a Chart"),
        ]

    def _check_definition(self, declared_events: Sequence[EventType]) -> Iterator[str]:
        yield from chart_validation.check_tree(self.tree, self.initial_nodes)
        yield from chart_validation.check_events(self.events, declared_events, self.edges)
        yield from chart_validation.check_data_model(self.model, self.kept, self.indexes)
        functions = [*self.invariants, *self.on_create, *self.on_erase]
        for effect_type in self.effects.values():
            functions += filter(None, [effect_type.condition, effect_type.success_matters])
        yield from check_functions(self.name, functions)
        yield from check_functions("`indexes`", self.indexes.values(), ["data", "state"])
        yield from check_functions("`owner`", filter(None, [self.owner]), ["data"])
        if self.upgrade and self.version == self.revision == 1:
            yield "it has an `upgrade`, so raise its `version`: that tells old objects from new."

    def _collect_event_types(self, declared: Sequence[EventType]) -> dict[str, EventType]:
        """Return every event. Unless declared, those of timers and receipts are internal."""
        names = (edge.event for edge in self.edges if edge.event not in (ALWAYS, DONE))
        event_types = {name: EventType(name, dict) for name in names}
        for node in self.root.walk():
            for timer in node.state.timers:
                event_types[timer.event] = EventType(timer.event, senders=())
        result_events = [name for effect in self.effects.values() for name in effect.events]
        for invoke in self.invokes.values():
            result_events += filter(None, [invoke.on_success, invoke.on_failure])
        event_types |= {name: EventType(name, EffectResult, senders=()) for name in result_events}
        return event_types | {event_type.name: event_type for event_type in declared}

    @staticmethod
    def from_transitions(
        source: object, name: str | None = None, guards: Mapping[str, Guard] | None = None
    ) -> Chart[Any]:
        """Return the chart of a `transitions` machine, its holder, factory or configuration.

        The original's callbacks are never called. `guards` replace its conditions, by name.
        """
        chart: Chart[Any] = _call_by_name(
            "machines.importing", "import_chart", source, name, guards
        )
        return chart

    @staticmethod
    def from_xstate(
        config: object, name: str | None = None, guards: Mapping[str, Guard] | None = None
    ) -> Chart[Any]:
        """Return the chart of an XState configuration. `guards` supply its guards, by name."""
        chart: Chart[Any] = _call_by_name(
            "machines.importing", "import_xstate", config, name, guards
        )
        return chart

    def extend(self, **additions: Any) -> Chart[Any]:
        """Return a chart with more declarations. It takes the arguments of `Chart`.

        `states` is a list for the top level, or a mapping from a state or region to its new
        children. New `rules` take precedence over a state's own. `data` is a model of extra
        fields. `events`, `effects` and `parts` replace those of the same name. Other lists and
        mappings are added to, and single values are replaced.
        """
        chart: Chart[Any] = Chart(**extend_arguments(self.tree, self._arguments, additions))
        guards = self.bound_guards
        return chart.bind(guards) if guards else chart

    def transition(
        self,
        current: Any,
        event: Name,
        payload: Mapping[str, Any] | BaseModel | None = None,
        *,
        data: Mapping[str, Any] | BaseModel | None = None,
        actor: str | None = None,
        at: datetime | None = None,
    ) -> Any:
        """Apply `event` with no store, and return a `TransitionResult`.

        `current` is an earlier result, the names of active states, or None for the initial
        states. `data` is the object's data in the last two cases, and `at` the event's time.
        """
        arguments = self, current, event, payload, data, actor, at
        return _call_by_name("machines.engine", "run_transition", *arguments)

    bound_guards: Mapping[str, Guard] = frozendict()

    @cached_property
    def unbound(self) -> list[str]:
        """The names of the `Unbound` guards. A store runs no chart that has any."""
        guards = (guard for edge in self.edges for guard in edge.guards)
        return list(dict.fromkeys(guard.name for guard in guards if isinstance(guard, Unbound)))

    def bind(self, guards: Mapping[str, Guard]) -> Chart[D]:
        """Return a copy with `guards` in place of the `Unbound` guards of those names."""
        errors = [
            f"it has no condition {name!r}. {format_suggestion(name, self.unbound)}"
            for name in guards
            if name not in self.unbound
        ]
        if errors := [*errors, *check_functions("guards", guards.values())]:
            raise DefinitionError(self.name, errors)
        replacements: dict[Guard, Guard] = {
            guard: guard.bound_to(guards[guard.name])
            for edge in self.edges
            for guard in edge.guards
            if isinstance(guard, Unbound) and guard.name in guards
        }
        chart = self.replace_edges(
            replace(edge, guards=tuple(replacements.get(guard, guard) for guard in edge.guards))
            for edge in self.edges
        )
        chart.bound_guards = {**self.bound_guards, **guards}
        return chart

    def replace_edges(self, edges: Iterable[Edge]) -> Chart[D]:
        """Return a copy of the chart with `edges`, and its own `tree` over the same nodes."""
        chart = copy(self)
        for cached_name in ("unbound", "initial_plan"):
            vars(chart).pop(cached_name, None)
        chart.edges = tuple(edges)
        chart._attach_tree(StateTree(self.root))
        return chart

    def node(self, name: Name) -> Node:
        """Return the state or region called `name`, or by any unique dotted suffix of its path."""
        return self.tree.get_node(name)

    @property
    def states(self) -> list[Node]:
        """Every state, in declaration order."""
        return [node for node in self.root.walk() if node.parent and not node.is_region]

    @cached_property
    def initial_plan(self) -> TransitionPlan:
        return self.transition_cache.plan_entry(self.initial_nodes)

    @property
    def initial(self) -> Configuration:
        return self.initial_plan.after

    def configuration(self, names: Iterable[str]) -> Configuration | None:
        """Return the configuration whose leaves are among `names`, if the chart allows it."""
        names, cache = tuple(names), self.transition_cache
        if cached := cache.legal_configurations.get(names):
            return cached
        matches = (self.names.get(name, []) for name in names)
        leaves = {nodes[0] for nodes in matches if len(nodes) == 1 and not nodes[0].children}
        state = cache.get_configuration(sort_nodes(leaves))
        return cache.legal_configurations.setdefault(state.names, state) if state.is_legal else None

    @cached_property
    def models(self) -> list[type[BaseModel]]:
        """The models of its data and payloads."""
        payloads = (event_type.payload for event_type in self.events.values())
        return list(dict.fromkeys(filter(is_model, (self.model, self.creation, *payloads))))

    @cached_property
    def credentials(self) -> dict[str, bool]:
        """The field names that the chart's models declare to be credentials, or not to be."""
        return find_declared_credentials(self.models)

    @cached_property
    def fingerprint(self) -> str:
        """Identifies this definition. It is stored with each object."""
        digest = compute_digest(self.tree, self.model, self.settings, self.options)
        return str(Fingerprint(self.version, self.revision, digest, tuple(sorted(self.indexes))))

    @cached_property
    def schema_0001_digest(self) -> str:
        return compute_schema_0001_digest(self.tree, self.model, self.settings)

    def _repr_svg_(self) -> str:
        """Jupyter's hook."""
        return str(_call_by_name("diagrams", "draw", self).text("svg"))

    def __repr__(self) -> str:
        return f"<Chart {self.name}>"


def _call_by_name(package: str, function: str, *arguments: Any) -> Any:
    """Call a function of a package that depends on this module, and so cannot be imported."""
    return getattr(import_module(f"phaseline.{package}"), function)(*arguments)
