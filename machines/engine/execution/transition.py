"""What one event does to one object: the checks, the selection of rules, and the actions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from pydantic import BaseModel, ValidationError

from ..actors import ACTORS
from ..chart import Chart
from ..chart_validation import check_targets
from ..configuration import Configuration
from ..context import Context
from ..data_codec import get_codec
from ..data_validation import update_data, validate_payload
from ..declarations import Action, evaluate_guard, format_guard_failure, get_function_name
from ..errors import format_suggestion, format_validation_error
from ..message import Message
from ..outcomes import Create, Emit, Erase, Raise, Refuse, Relate, Request, Restart, Send, Update
from ..records import IndexKeys, Snapshot
from ..transition_cache import GuardBranch, TransitionPlan
from ..values import EMPTY, freeze_value, to_tuple
from .read_view import build_event_context
from .unit_of_work import UnitOfWork

_REQUEST_TYPES = frozenset({Send, Raise, Create, Emit, Restart, Erase, Relate})


class Transition(Struct, gc=False):
    """The result of an accepted event, before it is recorded."""

    plan: TransitionPlan
    data: Any
    requests: Sequence[Request]
    payload: Any


def apply_event(work: UnitOfWork, snapshot: Snapshot, message: Message) -> Transition:
    """Return the transition that `message` causes. Raises `Refuse` if it is rejected."""
    chart, state, name = snapshot.chart, snapshot.state, message.name
    event_type = chart.events.get(name)
    # The same conditions as in `_explain_refusal`, as one expression: this runs for every event.
    if (
        event_type is None
        or (state.final and name not in state.handled)
        or snapshot.halted
        or snapshot.erased
        or message.payload_error
        or not state.leaves
        or (
            message.actor not in event_type.senders or (chart.owner and chart.owner(snapshot.data))
            if message.origin == "outside"
            else event_type.direct and message.origin == "cascade"
        )
    ):
        raise _explain_refusal(snapshot, message)
    if name not in state.handled:
        raise _explain_wrong_state(snapshot, name)
    data = message.data
    if message.effect_data is not None:
        data = {**(data or EMPTY), "data": message.effect_data}
    if data is None and event_type.payload is dict:
        return select_transition(work, snapshot, message, name, EMPTY)
    payload = validate_payload(event_type.payload, data, work.now)
    return select_transition(work, snapshot, message, name, payload)


def select_transition(
    work: UnitOfWork, snapshot: Snapshot, message: Message, trigger: str, payload: Any
) -> Transition:
    """Evaluate the guards for `trigger` and run the actions. Raises `Refuse` if no rule holds."""
    chart, state, data = snapshot.chart, snapshot.state, snapshot.data
    node = None if snapshot.history else state.decision_trees.get(trigger)
    if node is None:
        node = chart.transition_cache.get_tree(state, trigger, snapshot.history)
    if type(node) is TransitionPlan and not node.actions:
        return Transition(node, data, (), payload)
    context = build_event_context(work, snapshot, message, payload)
    while isinstance(node, GuardBranch):
        result = evaluate_guard(node.guard, data, context)
        node = chart.transition_cache.follow_branch(state, trigger, node, result)
    if not node.edges:
        raise NoRuleHolds(" ".join(map(format_guard_failure, node.failed_guards)), "guard_failed")
    data, requests = run_actions(chart, node.actions, data, context)
    return Transition(node, data, requests, payload)


class NoRuleHolds(Refuse):
    """Every rule for the event has a guard that returned false."""


def create_object(work: UnitOfWork, snapshot: Snapshot, message: Message) -> Transition:
    """Return the transition into the initial or adopted states. Raises `Refuse`."""
    chart = snapshot.chart
    if snapshot.exists:
        raise Refuse("it exists already.", "wrong_state")
    work.record_definition(chart, snapshot.ref)
    if message.actor not in ACTORS or message.payload_error:
        raise _explain_refusal(snapshot, message)
    data = payload = validate_payload(chart.creation or dict, message.data, work.now)
    if chart.creation is not chart.model:
        data = _copy_shared_fields(chart.model, payload, work) if chart.model else EMPTY
    data = get_codec(chart.model).prepare_commit(data) if chart.model else freeze_value(data)
    if message.origin == "outside" and chart.owner and (owner := chart.owner(data)):
        raise Refuse(f"it would belong to {owner}, so only that can create it.", "not_permitted")
    plan, actions = chart.initial_plan, (*chart.on_create, *chart.initial_plan.actions)
    if message.adopted_states:
        targets = [chart.node(name) for name in message.adopted_states]
        for error in check_targets("state", targets):
            raise Refuse(error)
        plan, actions = chart.transition_cache.plan_entry(targets), chart.on_create
    context = build_event_context(work, snapshot, message, payload)
    data, requests = run_actions(chart, actions, data, context)
    return Transition(plan, data, requests, payload)


def _copy_shared_fields(model: Any, payload: Any, work: UnitOfWork) -> Any:
    """Build the data from the creation payload's fields of the same names."""
    codec = get_codec(model)
    values = {name: value for name, value in payload if name in codec.field_names}
    try:
        return codec.validate_fields(values, codec.find_common_fields(type(payload)), work.now)
    except ValidationError as error:
        raise Refuse(f"{format_validation_error(error)}.") from None


def run_actions(
    chart: Chart[Any], actions: Iterable[Action], data: Any, context: Context[Any]
) -> tuple[Any, list[Request]]:
    """Run `actions` in order, each on the data that the last left. Return it and the requests."""
    requests: list[Request] = []
    for action in actions:
        result: Any = action(data, context)
        if result is None:
            continue
        is_single = type(result) is Update or type(result) in _REQUEST_TYPES
        for outcome in (result,) if is_single else to_tuple(result):
            if type(outcome) in _REQUEST_TYPES:
                requests.append(outcome)
                continue
            try:
                if type(outcome) is Update:
                    data = update_data(chart.model, data, outcome.changes, context.at)
                else:
                    data = _replace_data(chart, outcome, action)
            except ValidationError as error:
                details = format_validation_error(error, chart.model.model_fields)
                name = get_function_name(action)
                raise ValueError(f"the action {name} gave invalid data: {details}") from None
    return data, requests


def _replace_data(chart: Chart[Any], outcome: object, action: Action) -> Any:
    if not (chart.model and isinstance(outcome, BaseModel) and isinstance(outcome, chart.model)):
        raise TypeError(
            f"the action {get_function_name(action)} returned a {type(outcome).__name__}. Return "
            "Update, Send, Raise, Create, Emit, Restart or Erase, several of them, or None."
        )
    codec = get_codec(chart.model)
    codec.load_json(codec.dump_json(outcome), check_constraints=True)  # `model_copy` checks nothing
    return codec.prepare_commit(outcome)


def compute_index_keys(chart: Chart[Any], data: Any, state: Configuration) -> IndexKeys:
    """Return the (index, value) pairs by which an object is found."""
    keys: set[tuple[str, str]] = set()
    for name, get_values in chart.indexes.items():
        values = get_values(data, state)
        if type(values) is str:
            keys.add((name, values))
        elif values is not None:
            keys.update((name, str(value)) for value in to_tuple(values))
    return tuple(sorted(keys))


def _explain_refusal(snapshot: Snapshot, message: Message) -> Refuse:
    """Return why `message` is rejected before any rule is considered."""
    chart, state, name, actor = snapshot.chart, snapshot.state, message.name, message.actor
    event_type = chart.events.get(name)
    if snapshot.halted:
        return Refuse(f"it is halted until an operator releases it: {snapshot.halted}", "halted")
    if event_type is None and not message.creating:
        hint = format_suggestion(name, chart.tree.external_events)
        return Refuse(f"{chart.name} has no such event. {hint}", "unknown_event")
    if actor not in ACTORS:
        hint = format_suggestion(actor, ACTORS)
        return Refuse(f"{actor!r} is not an actor. {hint}", "not_permitted")
    if event_type and not message.creating:
        if not snapshot.exists:
            return Refuse(f"there is no {snapshot.ref}.")
        if message.origin == "outside" and actor not in event_type.senders:
            senders = " or ".join(event_type.senders) or "a receipt, timer or cascade"
            return Refuse(f"only {senders} may send it, not {actor}.", "not_permitted")
        if message.origin == "outside" and (owner := snapshot.owner):
            return Refuse(f"it belongs to {owner}. Send events there.", "not_permitted")
        if message.origin == "cascade" and event_type.direct:
            return Refuse("it must be sent directly, never by a cascade.", "not_permitted")
        if state.final and name not in state.handled:
            final_states = ", ".join(leaf.id for leaf in state.leaves if leaf.ends_chart)
            return Refuse(f"it is {final_states}, which is final.", "final_state")
        if snapshot.erased:
            return Refuse("it has been erased.", "final_state")
    return Refuse(message.payload_error or "it does not fit its chart.")


def _explain_wrong_state(snapshot: Snapshot, name: str) -> Refuse:
    state = snapshot.state
    sources: Mapping[str, None] = dict.fromkeys(
        edge.source.id for edge in snapshot.chart.edges if edge.event == name
    )
    reason = f"it is {state}, and {name} needs {' or '.join(sources)}."
    if state.events:
        reason += f" Possible now: {', '.join(state.events)}."
    return Refuse(reason, "wrong_state")
