"""The turns and events that the checker's worlds send, built from one form of an assistant."""

from collections.abc import Callable, Iterator
from typing import Any

from ..engine import Effect, Event, Receipt, Snapshot
from ..worlds import START_TIME, Moment
from .assistant import Assistant
from .field_specs import Value
from .form import Form
from .world_observation import MAIN, get_requirement_form

type InputFunction = Callable[[Moment], Iterator[Event]]


def build_turn(**turn: Any) -> Event:
    """Return the `user_spoke` event for `turn`."""
    return Event(MAIN, "user_spoke", turn)


def get_sample_values(form: Form, name: str) -> list[Value]:
    """Return up to two valid values of the field `name`, in their stored form."""
    raw_values = form.get_sample_values(name, START_TIME)
    return [form.parse_value(name, raw_value, START_TIME) for raw_value in raw_values]


class FormInputs:
    """Inputs for the requirements of one form.

    Attributes:
        samples: Up to two valid values of each field.
        values: One valid value of each field.
        key_field, minor_field: One field that stands for all of its kind, if there is one.
        main_field: The first required field that has two values, if possible.
        intent: The turn that starts collecting the form.
        complete: The same turn with every value.
        partial_values: `values` without the last required group.
    """

    def __init__(self, assistant: Assistant, form: Form) -> None:
        self.form = form
        self.samples = {name: get_sample_values(form, name) for name in form.fields}
        self.values = {name: values[0] for name, values in self.samples.items() if values}
        required_names = [name for group in form.required for name in group]
        ranked = sorted([*required_names, *form.fields], key=lambda n: len(self.samples[n]) < 2)
        self.main_field = ranked[0]
        self.key_field = next((n for n in ranked if form.fields[n].change == "key"), None)
        self.minor_field = next((n for n in ranked if form.fields[n].change == "minor"), None)
        self._selection = {"form": form.name} if len(assistant.forms) > 1 else {"intent": True}
        self.intent = self.build_intent()
        self.complete = self.build_intent(fields=self.values)
        last_group = form.required[-1][:2] if form.required else ()
        self.partial_values = {n: v for n, v in self.values.items() if n not in last_group}

    def build_intent(self, **turn: Any) -> Event:
        """Return a turn that asks for this form, with the further parts in `turn`."""
        return build_turn(**self._selection, **turn)

    def build_change(self, name: str | None) -> InputFunction:
        """Return an input that gives `name` its other value, and repeats what depends on it."""

        def change_field(moment: Moment) -> Iterator[Event]:
            requirement = moment.all("requirement")[-1]
            if name is None or requirement.state.final:
                return
            values = requirement.data.values
            repeated = {n: values[n] for n in self.form.dependents[name] if n in values}
            other_values = [value for value in self.samples[name] if value != values.get(name)]
            yield from (build_turn(fields={name: value, **repeated}) for value in other_values[:1])

        return change_field

    def open_another(self, moment: Moment) -> Iterator[Event]:
        """Yield the turn that opens a second requirement of this form, with its unshared values."""
        if moment.objects[MAIN].data.count == 1:
            values = {n: v for n, v in self.values.items() if not self.form.fields[n].shared}
            yield self.build_intent(new_requirement=True, fields=values)


def _get_asked_requirement(moment: Moment) -> tuple[Snapshot, str] | None:
    question = moment.objects[MAIN].data.question
    if question is None or question.field is None:
        return None
    return moment.objects[f"requirement/main.{question.requirement}"], question.field


def answer_question(moment: Moment) -> Iterator[Event]:
    """Yield a valid answer to the open question for a field."""
    if asked := _get_asked_requirement(moment):
        requirement, name = asked
        values = get_sample_values(get_requirement_form(requirement), name)
        yield from (build_turn(fields={name: value}) for value in values[:1])


def refuse_question(moment: Moment) -> Iterator[Event]:
    """Yield the refusal of the field that is asked for."""
    if asked := _get_asked_requirement(moment):
        yield build_turn(refused=[asked[1]])


def accept_review(moment: Moment) -> Iterator[Event]:
    """Yield the user's confirmation or the agent's approval, where a requirement awaits it."""
    for requirement in moment.all("requirement"):
        if "CONFIRMING" in requirement.state or "REVISING" in requirement.state:
            yield build_turn(confirmed=True)
        elif "AWAITING_APPROVAL" in requirement.state:
            yield Event(MAIN, "approved", {"requirement": requirement.data.number})


def send_message(moment: Moment) -> Iterator[Event]:
    """Yield a raw message, while fewer than two are waiting."""
    if len(moment.objects[MAIN].data.inbox) < 2:
        yield Event(MAIN, "message_received", {"text": "Hello"})


def list_lookup_receipts(moment: Moment, effect: Effect) -> list[Receipt]:
    """Return each outcome of a lookup. Its result repeats the values that it is for."""
    fields = effect.data["fields"]
    errors = {"fields": dict.fromkeys(list(fields)[:1], "Not found.")}
    return [
        Receipt.success({"fields": fields}),
        Receipt.failure("not found", final=True, data=errors),
        Receipt.failure(),
        Receipt.unknown(),
    ]
