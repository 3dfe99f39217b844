"""Finds the errors in a chart's definition, so that all of them are reported at once."""

import inspect
from annotationlib import Format
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import combinations
from typing import Any

from .actors import ACTORS
from .annotations import is_model
from .data_validation import validate_payload
from .declarations import ALWAYS, DONE, EventType, Invoke, get_function_name
from .errors import BadInput, format_suggestion
from .outcomes import Refuse
from .state_tree import Edge, Node, StateTree
from .values import validate_id


def check_item_types(
    option: str, items: Iterable[object], expected: type, example: str
) -> list[str]:
    return [
        f"`{option}` has {item!r}, where something like {example} belongs."
        for item in items
        if not isinstance(item, expected)
    ]


def check_functions(
    location: str, functions: Iterable[object], parameters: Sequence[str] = ("data", "event")
) -> Iterator[str]:
    """Yield an error for each of `functions` that cannot be called with `parameters`."""
    for function in functions:
        name = get_function_name(function)
        if not callable(function):
            yield f"{location}: {function!r} is not a function. Pass the function, not its name."
        elif inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            yield f"{location}: {name} is async. Do slow work in an effect's handler."
        elif inspect.isfunction(function) and function.__code__.co_argcount != len(parameters):
            signature = inspect.signature(
                function, follow_wrapped=False, annotation_format=Format.STRING
            )
            try:
                signature.bind(*parameters)
            except TypeError:
                yield f"{location}: {name} must take ({', '.join(parameters)})."


def check_tree(tree: StateTree, initial_nodes: Sequence[Node]) -> Iterator[str]:
    name = tree.root.name
    yield from _check_name("a chart's name", name)
    if "/" in str(name):
        yield "a chart's name cannot have a '/', which separates it from an object's id."
    if not tree.root.children:
        yield "it has no states."
    for node in tree.root.walk():
        yield from _check_state(node, tree)
    for edge in tree.edges:
        yield from _check_edge(edge)
    yield from check_targets("initial", initial_nodes)


def _check_name(description: str, name: object) -> Iterator[str]:
    try:
        validate_id(description, name)
    except BadInput as error:
        yield f"{error}."


def _check_state(node: Node, tree: StateTree) -> Iterator[str]:
    state = node.state
    location = node.id if node.parent else "the chart"
    yield from _check_name("a state's name", state.name)
    if node.parent and tree.names.get(node.id) != [node]:
        yield f"{location}: two states have this name."
    if state.children and state.regions:
        yield f"{location}: give it states or regions, not both."
    if any(child.is_region != node.is_parallel for child in node.children):
        yield f"{location}: a Region goes in `regions`, and nothing else does."
    if node.is_region and not node.children:
        yield f"{location}: a region needs at least one state."
    if state.final and (node.children or state.timers or state.invoke):
        yield f"{location}: a final state has no children and no timers, and invokes nothing."
    if state.initial is not None and node.initial is None:
        hint = format_suggestion(state.initial, (child.name for child in node.children))
        yield f"{location}: its initial state {state.initial!r} is not one of its children. {hint}"
    for timer in state.timers:
        timer_location = f"{location}: the timer for {timer.event}"
        if callable(timer.after):
            yield from check_functions(timer_location, [timer.after], ["data"])
        elif not (isinstance(timer.after, timedelta) and timer.after > timedelta()):
            yield f"{timer_location} needs a timedelta above zero."
    yield from check_functions(location, [*state.on_entry, *state.on_exit])
    if isinstance(state.invoke, Invoke):
        yield from _check_name("an effect's name", state.invoke.name)
        yield from check_functions(location, filter(None, [state.invoke.data, state.invoke.guard]))


def _check_edge(edge: Edge) -> Iterator[str]:
    location, source = f"the rule {edge.id!r}", edge.source
    if source.state.final and edge.target:
        yield f"{location}: {source.id} is final, so a rule there can only stay put."
    if edge.event == DONE and not any(
        node.state.final and not node.ends_chart for node in source.walk() if node is not source
    ):
        yield f"{location}: DONE needs a source with a final child that does not end the object."
    if edge.event == ALWAYS and not edge.target and not edge.guards:
        yield f"{location}: an eventless rule needs a target or a guard."
    if edge.target and edge.history:
        if not edge.target.children or not edge.target.parent:
            yield f"{location}: History needs a state or region that has children."
        if not all(map(edge.target.contains, edge.targets)):
            yield f"{location}: the default of a History must be inside {edge.target.id}."
    elif any(target.is_region or not target.parent for target in edge.targets):
        yield f"{location}: the target must be a state, not a region or '*'."
    if edge.within:
        named_nodes = [source, edge.target or edge.within, *edge.targets]
        if not edge.target or not all(map(edge.within.contains, named_nodes)):
            yield f"{location}: `within` must contain the source and the target."
    yield from check_targets(location, edge.targets)
    yield from check_functions(location, [*edge.guards, *edge.actions])


def check_targets(location: str, targets: Sequence[Node]) -> Iterator[str]:
    """Yield an error for each two of `targets` that cannot be active together."""
    for first, second in combinations(targets, 2):
        pairs = zip(first.path_from_root, second.path_from_root, strict=False)
        fork = next((one for one, other in pairs if one is not other), None)
        if fork and not fork.is_region:
            yield f"{location}: {first.id} and {second.id} cannot be active together."


def check_events(
    event_types: Mapping[str, EventType], declared: Sequence[EventType], edges: Iterable[Edge]
) -> Iterator[str]:
    handled = {edge.event for edge in edges}
    for name, count in Counter(event_type.name for event_type in declared).items():
        if count > 1:
            yield f"the event {name} is declared {count} times."
    for name, event_type in event_types.items():
        yield from _check_name("an event's name", name)
        if name in (ALWAYS, DONE):
            yield f"{name} is reserved for rules, and cannot be declared or sent."
        if name not in handled:
            hint = format_suggestion(name, sorted(map(str, handled)))
            yield f"no rule handles the event {name}. {hint}"
        for sender in event_type.senders:
            if sender not in ACTORS:
                hint = format_suggestion(sender, ACTORS)
                yield f"the event {name}: {sender!r} is not an actor. {hint}"
        if event_type.payload not in (None, dict) and not is_model(event_type.payload):
            yield f"the event {name}: its payload must be a pydantic model, dict or None."
            continue
        for example in event_type.examples:
            try:
                validate_payload(event_type.payload, dict(example))
            except Refuse as refusal:
                yield f"the event {name}: an example is invalid: {refusal.reason}"


def check_data_model(model: Any, kept: Sequence[str], indexes: Collection[str]) -> Iterator[str]:
    if model is None:
        return
    if not is_model(model) or not model.model_config.get("frozen"):
        yield "`data` must be a frozen pydantic model. Subclass phaseline.machines.Data."
        return
    if model.__pydantic_root_model__:
        yield "`data` must have named fields, which a RootModel has not."
    valid_names = [*model.model_fields, *indexes]
    for name in kept:
        if name not in valid_names:
            hint = format_suggestion(name, valid_names)
            yield f"`kept` names {name!r}, which is no field or index. {hint}"
