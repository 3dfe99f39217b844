"""The assertions that the checker makes about a conversation.

They do not trust the charts' own records, and compare them with an independent `Observation`.
"""

from collections.abc import Iterator

from ..engine import Effect, Snapshot
from ..worlds import Moment
from .fields import has_key_change
from .form import Form
from .world_observation import (
    MAIN,
    SERVICE,
    Observation,
    ObservedRequirement,
    apply_reply,
    get_requirement_form,
    get_requirement_values,
    list_replies,
    observe_step,
    to_items,
)


def _pair_requirements(moment: Moment) -> Iterator[tuple[Snapshot, ObservedRequirement]]:
    observation = observe_step(moment)
    for requirement in moment.all("requirement"):
        yield requirement, observation.get_requirement(requirement.data.number)


def _list_new_operations(moment: Moment) -> Iterator[tuple[Effect, Snapshot, ObservedRequirement]]:
    for effect in moment.emitted:
        if effect.name == SERVICE:
            requirement = moment.objects[f"requirement/{effect.data['request']}"]
            yield effect, requirement, observe_step(moment).get_requirement(requirement.data.number)


def nothing_is_told_twice(moment: Moment) -> bool:
    """The user never gets a summary or a correction that says only what they were last told."""
    before: Observation = moment.memory or Observation()
    for reply in list_replies(moment.delivered, "summary", "correction"):
        told = before.get_requirement(reply["requirement"]).told
        if apply_reply(told, reply) == told:
            return False
    return True


def no_request_is_repeated(moment: Moment) -> bool:
    """A request is created once, and amended only with news, or for a summary that is still due."""
    for effect, requirement, observed in _list_new_operations(moment):
        if effect.id not in moment.outbox:
            continue
        operation, values = effect.data["operation"], to_items(effect.data["fields"])
        is_held = (values, to_items(effect.data["permissions"])) == observed[:2]
        is_summarized = values == to_items(requirement.data.summarized or {})
        if operation == "amend" and is_held and is_summarized:
            return False
        if observed.withdrawn or (operation == "create") != (observed.held is None):
            return False
    return True


def one_operation_at_a_time(moment: Moment) -> bool:
    """Nothing more is submitted for a requirement until its last operation is settled."""
    owners = [effect.owner for effect in moment.outbox.values() if effect.name == SERVICE]
    return len(set(owners)) == len(owners)


def summary_follows_success(moment: Moment) -> bool:
    """A requirement is SUMMARIZED only while the service is proven to hold its key fields."""
    for requirement, observed in _pair_requirements(moment):
        if "SUMMARIZED" in requirement.state:
            form, values = get_requirement_form(requirement), get_requirement_values(requirement)
            if observed.held is None or has_key_change(form, values, dict(observed.held)):
                return False
    return True


def minor_change_reopens_nothing(moment: Moment) -> bool:
    """Only a key field or a lost value takes a requirement back to COLLECTING."""
    reopened_refs = {
        entry.ref
        for entry in moment.entries
        if "SUMMARIZED" in entry.before and "COLLECTING" in entry.after
    }
    return not reopened_refs or all(
        has_key_change(get_requirement_form(new), old.data.values, new.data.values)
        or old.data.values.keys() - new.data.values.keys()
        for old, new in moment.changed("requirement")
        if new.ref in reopened_refs
    )


def ai_is_silent_under_handoff(moment: Moment) -> bool:
    """While a person holds the conversation, only that person's text is written or sent."""
    if "HUMAN_HANDOFF" not in moment.objects[MAIN].state:
        return True
    return all(
        reply["kind"] == "agent" for reply in list_replies(moment.emitted + moment.delivered)
    )


def questions_are_wanted(moment: Moment) -> bool:
    """Nothing is asked in a pause or after the end, and nothing that was given or refused."""
    for reply in list_replies(moment.delivered, "question", "confirmation", "reminder"):
        requirement = moment.objects[f"requirement/main.{reply['requirement']}"]
        if "AI_ACTIVE" not in requirement.state or requirement.state.final:
            return False
        if "field" in reply and requirement.data.fields[reply["field"]].status in (
            "VALID",
            "REFUSED",
        ):
            return False
    return True


def cancel_is_final(moment: Moment) -> bool:
    """Nothing revives a requirement that has ended."""
    return not any("TERMINATED" in old.state for old, _ in moment.changed("requirement"))


def nothing_stays_owed(moment: Moment) -> bool:
    """With no effect open, the service and the user have the latest, unless an agent was told."""
    conversation = moment.objects[MAIN]
    for requirement, observed in () if moment.outbox else _pair_requirements(moment):
        if observed.held is None or moment.objects[f"request/{requirement.id}"].data.failed:
            continue
        if requirement.data.number not in conversation.data.live:
            if not observed.withdrawn:
                return False
        elif dict(observed.permissions) != conversation.data.permissions:
            return False
        elif requirement.data.field_errors:  # the user has been asked for another value
            continue
        elif "SUMMARIZED" in requirement.state and "AI_IN_CONTROL" in conversation.state:
            is_told = observed.escalated or observed.told == observed.held
            if not is_told or observed.held != to_items(get_requirement_values(requirement)):
                return False
    return True


def nobody_waits_untold(moment: Moment) -> bool:
    """A live conversation is never left waiting on nothing with neither user nor agent told."""
    if not moment.is_quiescent or observe_step(moment).is_anyone_told:
        return True
    return all(
        "COLLECTING" not in requirement.state or observed.escalated
        for requirement, observed in _pair_requirements(moment)
    )


def denial_or_cancel_arrives(moment: Moment) -> bool:
    """A denial or a cancel always reaches the service that may hold the request, or an agent."""
    return not moment.is_quiescent or observe_step(moment).is_passed_on


def _list_new_summaries(moment: Moment) -> Iterator[tuple[Form, ObservedRequirement]]:
    """Yield the form of each new operation that creates a request or changes a key field."""
    before: Observation = moment.memory or Observation()
    for effect, requirement, observed in _list_new_operations(moment):
        form, values = get_requirement_form(requirement), effect.data["fields"]
        held = before.get_requirement(requirement.data.number).held
        earlier = [] if held is None else [dict(held)]
        earlier += [] if effect.id not in moment.outbox else [dict(observed.held or ())]
        if effect.data["operation"] == "create" or all(
            has_key_change(form, v, values) for v in earlier
        ):
            yield form, observed


def submission_is_confirmed(moment: Moment) -> bool:
    """With `confirm`, only values that were delivered, confirmed and unchanged are submitted."""
    return all(observed.confirmed for form, observed in _list_new_summaries(moment) if form.confirm)


def submission_is_approved(moment: Moment) -> bool:
    """With `approval`, only values that a person has approved are submitted."""
    return all(observed.approved for form, observed in _list_new_summaries(moment) if form.approval)


def result_is_current(moment: Moment) -> bool:
    """A lookup's result is kept and sent only for the values that were looked up."""
    for requirement in moment.all("requirement"):
        replies = list_replies(moment.delivered, "result")
        results = [r["result"] for r in replies if r["requirement"] == requirement.data.number]
        if "ANSWERED" in requirement.state:
            results.append(requirement.data.result)
        for result in filter(None, results):
            if to_items(result["fields"]) != to_items(get_requirement_values(requirement)):
                return False
    return True


ASSERTIONS = (
    nothing_is_told_twice,
    no_request_is_repeated,
    one_operation_at_a_time,
    summary_follows_success,
    minor_change_reopens_nothing,
    ai_is_silent_under_handoff,
    questions_are_wanted,
    cancel_is_final,
    nothing_stays_owed,
    nobody_waits_untold,
    denial_or_cancel_arrives,
    submission_is_confirmed,
    submission_is_approved,
    result_is_current,
)


def is_summarized_or_over(moment: Moment) -> bool:
    """A user who answers gets a summary, or a result."""
    return all(
        "SUMMARIZED" in requirement.state
        or "ANSWERED" in requirement.state
        or requirement.state.final
        for requirement in moment.all("requirement")
    )
