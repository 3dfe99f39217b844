"""The bounded worlds in which the checker explores a conversation, built from its assistant."""

from collections.abc import Hashable, Iterator
from functools import partial
from itertools import groupby, pairwise
from typing import Any

from ..engine import EMPTY, REMOVED, Chart, Event, Receipt
from ..worlds import EVERY_RECEIPT, Moment, World
from .assistant import Assistant
from .default_form import DEFAULT_FORM
from .routing import MAX_RESULT_AGE
from .world_assertions import ASSERTIONS, is_summarized_or_over
from .world_inputs import (
    FormInputs,
    accept_review,
    answer_question,
    build_turn,
    list_lookup_receipts,
    refuse_question,
    send_message,
)
from .world_observation import MAIN, SERVICE, list_replies, observe_step

type WorldFactory = partial[World]

# Counters and times that only grow. `_compare_counters` keeps what matters of them.
COUNTERS = (
    "conversation.reply_count",
    "conversation.overtaken",
    "conversation.unknown_question",
    "conversation.told_by",
    "conversation.turn_at",
    "conversation.question.number",
    "reply.question",
    "reply.sequence",
    "request.revision",
    "service_request.revision",
)

# Rules that the built-in form cannot fire: they need another policy, a reminder, an approval or a
# lookup, or they always reject their event.
UNUSED_BY_DEFAULT_FORM = (
    *("policy_overruled", "part_given", "value_given", "reminder_due"),
    *("approval_requested", "approved", "declined"),
    *("lookup_requested", "lookup_succeeded", "lookup_failed", "result_expired"),
    "values_expired",  # needs a relative limit
    "LOOKUP_FAILED: user_resumed",
    *("CONFIRMED: session_expired", "AI_ACTIVE: confirmation_renewed"),  # need `confirm`
    "UNKNOWN: operation_unknown",  # needs an idempotent handler
)
# Events whose rules are listed from the special case to the general one.
ORDERED_EVENTS = ("lookup_failed",)

SUCCESS, FAILURE, UNKNOWN = EVERY_RECEIPT
REJECTION = Receipt.failure("rejected", final=True)
DROPPED = Receipt.dropped("overtaken")

SMALL_TALK = build_turn(text="Hello")
CANCEL, RESUME, DEFER = build_turn(cancel=True), build_turn(resume=True), build_turn(defer="all")
DENY, GRANT = (build_turn(permissions={"ALL": value}) for value in ("DENIED", "GRANTED"))
YES, NO = build_turn(confirmed=True), build_turn(confirmed=False)
HANDOFF, HAND_BACK = Event(MAIN, "handoff_completed"), Event(MAIN, "handed_back")
END = Event(MAIN, "conversation_ended")


def build_worlds(chart: Chart[Any]) -> list[World]:
    """Return the worlds of a conversation chart.

    Every form gets the worlds of its own steps. What does not depend on the form is explored
    once, with the form that has the fewest steps.
    """
    assistant: Assistant = chart.settings
    all_events = [event for part in (chart, *chart.parts) for event in part.events]
    is_default = assistant == Assistant.from_form(DEFAULT_FORM)
    create_world = partial(
        World,
        late=EMPTY,
        timers=(),
        timer_races=False,
        promises=ASSERTIONS,
        goals=[is_summarized_or_over],
        remember=observe_step,
        ignore=COUNTERS,
        distinguish=_compare_counters,
        ordered=ORDERED_EVENTS,
        spare=UNUSED_BY_DEFAULT_FORM if is_default else all_events,
    )
    all_inputs = [FormInputs(assistant, form) for form in assistant.forms.values()]
    worlds: list[World] = []
    for inputs in all_inputs:
        suffix = f" ({inputs.form.name})" if len(all_inputs) > 1 else ""
        worlds += _build_form_worlds(create_world, inputs, suffix)
    simplest = min(all_inputs, key=_count_steps)
    worlds += _build_dialogue_worlds(create_world, simplest, assistant)
    worlds += _build_model_worlds(create_world, simplest)
    if simplest.form.kind != "lookup":
        worlds += _build_request_worlds(create_world, simplest)
    for first, second in pairwise(all_inputs):
        worlds.append(
            create_world(
                f"{second.form.name} interrupts {first.form.name}",
                setup=[build_turn(intent=True), first.build_intent(fields=first.partial_values)],
                inputs=[first.intent, second.complete, answer_question, accept_review, CANCEL],
                goals=(),
                depth=4,
            )
        )
    return worlds


def _count_steps(inputs: FormInputs) -> tuple[bool, int]:
    form = inputs.form
    return form.kind == "lookup", form.confirm + bool(form.approval)


def _compare_counters(moment: Moment) -> Hashable:
    """Return the comparisons that the charts make between the ignored counters and times."""
    data = moment.objects[MAIN].data
    number = data.question and data.question.number
    replies = tuple(
        (reply.get("question", 0) == number, reply.get("sequence", -1) > data.overtaken)
        for reply in list_replies(list(moment.outbox.values()))
    )
    is_expired = bool(data.turn_at and moment.now - data.turn_at >= data.assistant.timeouts.session)
    return replies, number == data.unknown_question, is_expired


def _describe_outcome(moment: Moment) -> str:
    """Describe a step: the phases passed through, the STALE fields and the effects delivered."""
    requirement = moment.all("requirement")[0]
    phases: list[str] = [
        phase
        for entry in moment.entries
        for phase in ("COLLECTING", "SUMMARIZED")
        if phase in entry.after
    ]
    phases.insert(0, moment.before[requirement.ref].state["phase"])
    parts = [" -> ".join(phase for phase, _ in groupby(phases))]
    fields = requirement.data.fields.items()
    parts += [f"{name} stale" for name, field in fields if field.status == "STALE"]
    parts += [effect.data["operation"] for effect in moment.delivered if effect.name == SERVICE]
    for reply in list_replies(moment.delivered):
        parts.append(f"asks for {reply['field']}" if "field" in reply else reply["kind"])
    return "; ".join(parts)


# fmt: off
def _build_form_worlds(
    create_world: WorldFactory, inputs: FormInputs, suffix: str
) -> Iterator[World]:
    """Yield the worlds of one form's fields, confirmation, approval and lookup."""
    form, change_main = inputs.form, inputs.build_change(inputs.main_field)
    change_key, change_minor = map(inputs.build_change, (inputs.key_field, inputs.minor_field))
    yield create_world(
        f"from the first turn to the summary{suffix}", setup=[inputs.intent],
        inputs=[answer_question, accept_review])
    if form.kind == "lookup":
        yield create_world(
            f"an old result{suffix}", setup=[inputs.complete], goals=(), depth=4,
            inputs=[MAX_RESULT_AGE, inputs.intent, DEFER])
        yield create_world(
            f"changes during a lookup{suffix}", setup=[inputs.complete], goals=(), depth=6,
            late={"lookup": list_lookup_receipts},
            inputs=[change_main, RESUME, HANDOFF, HAND_BACK, CANCEL])
        yield create_world(
            f"late results{suffix}", setup=[inputs.complete], late={"reply": [SUCCESS]},
            inputs=[change_main])
        return

    reviews = [YES] * form.confirm + [Event(MAIN, "approved")] * bool(form.approval)
    yield create_world(
        f"each field after the summary{suffix}", setup=[inputs.complete, *reviews], depth=1,
        tabulate=_describe_outcome, goals=(),
        inputs=[*(build_turn(fields={n: inputs.samples[n][-1]}) for n in inputs.values),
                *(build_turn(retracted=[name]) for name in inputs.values)])
    if form.confirm:
        yield create_world(
            f"confirmations{suffix}", setup=[inputs.complete], goals=(), depth=4,
            inputs=[YES, NO, SMALL_TALK, change_key, change_minor, inputs.intent, accept_review,
                    HANDOFF, HAND_BACK])
        yield create_world(
            f"changes around a confirmation{suffix}", setup=[inputs.complete], goals=(), depth=7,
            late={"reply": [SUCCESS], SERVICE: [SUCCESS, REJECTION]},
            inputs=[change_main, YES, accept_review])
    if form.approval:
        yield create_world(
            f"approvals{suffix}", setup=[inputs.complete, *reviews[:-1]], goals=(), depth=5,
            late={SERVICE: [SUCCESS, REJECTION]},
            inputs=[change_main, accept_review, Event(MAIN, "declined"), RESUME, CANCEL,
                    *(Event(MAIN, "approved", actor=actor) for actor in ("ai", "user"))])


def _build_dialogue_worlds(
    create_world: WorldFactory, inputs: FormInputs, assistant: Assistant
) -> Iterator[World]:
    """Yield the worlds of questions, budgets, undelivered replies and timeouts."""
    create_world = partial(create_world, goals=())
    partly_filled = [inputs.build_intent(fields=inputs.partial_values)]
    invalid_turn = build_turn(wants_human=True, fields={inputs.main_field: REMOVED})
    yield create_world(
        "questions, budgets and pauses", setup=[build_turn(fields=inputs.partial_values)],
        inputs=[inputs.intent, answer_question, refuse_question, DEFER, RESUME, DENY, HANDOFF,
                HAND_BACK, END])
    yield create_world(
        "turns before delivery", setup=partly_filled, late={"reply": [SUCCESS]}, backlog=3, depth=6,
        inputs=[SMALL_TALK, answer_question, RESUME])
    yield create_world(
        "every outcome of a reply", setup=partly_filled, depth=5,
        late={"reply": [*EVERY_RECEIPT, DROPPED]},
        inputs=[answer_question, accept_review, invalid_turn, HANDOFF, HAND_BACK, END])
    yield create_world(
        "after a cancel", setup=[*partly_filled, CANCEL], depth=3,
        inputs=[inputs.intent, build_turn(fields=inputs.values), answer_question, RESUME, HANDOFF,
                HAND_BACK])
    yield create_world(
        "a reminder, and waiting for an agent", setup=partly_filled, depth=4,
        timers=["reminder_due", "handoff_overdue"],
        inputs=[build_turn(wants_human=True), SMALL_TALK, DEFER, DENY, HANDOFF])
    yield create_world(
        "an expired session", depth=5, late={SERVICE: [SUCCESS]},
        setup=[inputs.build_intent(fields=inputs.values, defer="all")],
        inputs=[assistant.timeouts.session, RESUME, SMALL_TALK, YES, NO, inputs.complete,
                inputs.build_change(inputs.main_field), DEFER])


def _build_model_worlds(create_world: WorldFactory, inputs: FormInputs) -> Iterator[World]:
    """Yield the worlds of raw messages, side questions and free text."""
    create_world = partial(create_world, goals=(), setup=[inputs.intent])
    extracted = Receipt.success({"fields": inputs.values})
    yield create_world(
        "raw messages", depth=6, late={"extract_turn": [extracted, FAILURE, UNKNOWN, DROPPED]},
        inputs=[send_message, HANDOFF, END])
    yield create_world(
        "side questions", depth=4,
        late={"answer_question": [Receipt.success({"text": "Yes."}), FAILURE, UNKNOWN, DROPPED]},
        inputs=[build_turn(text="Why?", digression=True), HANDOFF, END])
    yield create_world(
        "free text", depth=4, late={"reply": [SUCCESS]},
        inputs=[Event(MAIN, "ai_spoke"), Event(MAIN, "agent_spoke"), SMALL_TALK, HANDOFF,
                HAND_BACK])


def _build_request_worlds(create_world: WorldFactory, inputs: FormInputs) -> Iterator[World]:
    """Yield the worlds of the downstream request. One key and one minor field stand for all."""
    create_world = partial(create_world, setup=[inputs.complete])
    key, minor = inputs.key_field, inputs.minor_field
    change_key, change_minor = inputs.build_change(key), inputs.build_change(minor)
    change_any = inputs.build_change(minor or key)
    field_error = Receipt.failure("rejected", final=True, data={"fields": {minor or key: "Wrong."}})
    overdue = ["operation_overdue"]
    yield create_world(
        "changes while a request is under way", late={SERVICE: [SUCCESS, FAILURE]}, depth=12,
        inputs=[change_key, change_minor, RESUME, accept_review])
    yield create_world(
        "a value is taken back", late={SERVICE: [SUCCESS]}, goals=(),
        inputs=[inputs.build_change(key or minor), build_turn(retracted=[inputs.main_field]),
                answer_question, RESUME, accept_review])
    yield create_world(
        "rejections", late={SERVICE: [SUCCESS, REJECTION, field_error, DROPPED]}, goals=(), depth=7,
        inputs=[change_any, RESUME, accept_review])
    yield create_world(
        "every receipt", late={SERVICE: EVERY_RECEIPT}, timers=overdue,
        inputs=[change_any, CANCEL, RESUME, END, accept_review])
    yield create_world(
        "permissions", late={SERVICE: [SUCCESS, REJECTION, UNKNOWN]}, timers=overdue, goals=(),
        depth=9, inputs=[DENY, GRANT, CANCEL, END, accept_review])
    yield create_world(
        "the end under a human agent", late={SERVICE: [SUCCESS]},
        inputs=[change_any, HANDOFF, HAND_BACK, CANCEL, END, accept_review])
    yield create_world(
        "late summaries", late={"reply": [SUCCESS]},
        inputs=[change_key, HANDOFF, HAND_BACK, END, accept_review])
    yield create_world(
        "late corrections", late={"reply": [SUCCESS]},
        inputs=[change_minor, HANDOFF, HAND_BACK, accept_review])
    yield create_world(
        "lost summaries", late={"reply": EVERY_RECEIPT}, goals=(), depth=6,
        inputs=[change_any, SMALL_TALK, accept_review])
    yield create_world(
        "key changes under a human agent", late={SERVICE: [SUCCESS]},
        inputs=[change_key, HANDOFF, HAND_BACK, accept_review])
    yield create_world(
        "a human agent", late={SERVICE: [SUCCESS]}, depth=9,
        inputs=[change_key, change_minor, HANDOFF, HAND_BACK, accept_review])
    yield create_world(
        "two requirements", late={SERVICE: [SUCCESS]}, depth=10,
        inputs=[inputs.open_another, change_any, CANCEL, build_turn(cancel=True, requirement=1),
                accept_review])
# fmt: on
