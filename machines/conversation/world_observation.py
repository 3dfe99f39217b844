"""The memory of a world: what turns, receipts and delivered effects show of a conversation."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..engine import Effect, Snapshot
from ..worlds import Moment
from .fields import get_effective_values
from .form import Form

MAIN = "conversation/main"
SERVICE = "service_request"

type Items = frozenset[tuple[str, Any]]


class ObservedRequirement(NamedTuple):
    """What has been observed of one requirement."""

    held: Items | None = None  # the values at the service
    permissions: Items = frozenset()  # likewise
    withdrawn: bool = False
    told: Items | None = None  # the last summary delivered, with its corrections
    presented: bool = False  # a confirmation of the current values was delivered
    confirmed: bool = False  # the user then confirmed them
    approved: bool = False  # a person approved the current values
    escalated: bool = False  # an agent was notified during the current operation or failure


class Observation(NamedTuple):
    """The memory of a world."""

    requirements: frozendict[int, ObservedRequirement] = frozendict()
    is_anyone_told: bool = False  # since the conversation last began to wait
    is_passed_on: bool = True  # each denial and cancel has reached the service or an agent

    def get_requirement(self, number: int) -> ObservedRequirement:
        """Return what has been observed of the requirement `number`."""
        return self.requirements.get(number) or ObservedRequirement()


def get_requirement_form(requirement: Snapshot) -> Form:
    """Return the form of a requirement in a world."""
    form: Form = requirement.data.assistant.forms[requirement.data.form_name]
    return form


def get_requirement_values(requirement: Snapshot) -> dict[str, Any]:
    """Return the VALID values and defaults of a requirement in a world."""
    return get_effective_values(get_requirement_form(requirement), requirement.data.fields)


def list_replies(effects: list[Effect], *kinds: str) -> list[Mapping[str, Any]]:
    """Return the data of the replies among `effects`: of those `kinds`, if any are given."""
    replies = (effect.data for effect in effects if effect.name == "reply")
    return [reply for reply in replies if not kinds or reply["kind"] in kinds]


def to_items(values: Mapping[str, Any]) -> Items:
    """Return the values that are not None, in a hashable form."""
    return frozenset(
        (name, tuple(value) if isinstance(value, list) else value)
        for name, value in values.items()
        if value is not None
    )


def _list_successes(moment: Moment) -> list[Effect]:
    return [effect for effect, outcome in moment.receipts if outcome == "success"]


def apply_reply(told: Items | None, reply: Mapping[str, Any]) -> Items:
    """Return what the user has been told after the summary or correction `reply`."""
    earlier = dict(told or ()) if reply["kind"] == "correction" else {}
    return to_items(earlier | dict(reply["fields"]))


def _get_denials(conversation: Snapshot) -> set[str]:
    return {name for name, value in conversation.data.permissions.items() if value == "DENIED"}


_last_observation: tuple[Moment, Observation] | None = None  # every assertion needs the same one


def observe_step(moment: Moment) -> Observation:
    """Return the memory after the step that led to `moment`."""
    global _last_observation
    cached = _last_observation
    if cached is not None and cached[0] is moment:
        return cached[1]
    before: Observation = moment.memory or Observation()
    successes = _list_successes(moment)
    is_agent_notified = any(effect.name == "notify_agent" for effect in successes)
    is_user_told = any(
        effect.name == "reply" and outcome in ("success", "dropped")
        for effect, outcome in moment.receipts
    )
    requirements = {
        requirement.data.number: _observe_requirement(moment, requirement, before, successes)
        for requirement in moment.all("requirement")
    }
    was_anyone_told = before.is_anyone_told and not _starts_wait(moment)
    was_passed_on = before.is_passed_on and not _has_new_denial_or_cancel(moment)
    observation = Observation(
        frozendict(requirements),
        is_agent_notified or is_user_told or was_anyone_told or not _is_collecting(moment),
        is_agent_notified or was_passed_on or not _is_service_behind(moment, requirements),
    )
    _last_observation = moment, observation
    return observation


def _observe_requirement(
    moment: Moment, requirement: Snapshot, before: Observation, successes: list[Effect]
) -> ObservedRequirement:
    number, request_ref = requirement.data.number, f"request/{requirement.id}"
    observed = before.get_requirement(number)
    old = moment.before.get(requirement.ref, requirement)
    if old is not requirement and old.data.values != requirement.data.values:
        observed = observed._replace(presented=False, confirmed=False, approved=False)
    for entry in moment.entries:
        if entry.ref == MAIN and entry.accepted:
            if entry.event == "user_spoke" and (entry.data or {}).get("confirmed"):
                observed = observed._replace(confirmed=observed.presented)
            elif entry.event == "approved" and entry.actor in ("human", "operator"):
                observed = observed._replace(approved=True)
    if any(effect.owner == request_ref for effect in moment.emitted):
        observed = observed._replace(escalated=False)

    for effect in successes:
        data = effect.data
        if effect.owner == request_ref:
            observed = observed._replace(
                held=to_items(data["fields"]),
                permissions=to_items(data["permissions"]),
                withdrawn=data["operation"] == "withdraw",
            )
        elif data.get("requirement") != number:
            continue
        elif effect.name == "notify_agent":
            observed = observed._replace(
                escalated=data["reason"] != "user_spoke" or observed.escalated
            )
        elif data["kind"] in ("summary", "correction"):
            if effect.status != "unknown" or observed.told is None:  # else a later one has arrived
                observed = observed._replace(told=apply_reply(observed.told, data))
        elif data["kind"] == "confirmation":
            is_current = to_items(data["fields"]) == to_items(get_requirement_values(requirement))
            observed = observed._replace(presented=is_current)
    for effect, outcome in moment.receipts:
        is_about_values = effect.data.get("kind") in ("summary", "correction")
        if is_about_values and effect.data["requirement"] == number:
            if outcome == "unknown":
                observed = observed._replace(told=None)
            elif outcome == "dropped":  # the handler knows that it stays owed
                observed = observed._replace(escalated=True)
    return observed


def _is_collecting(moment: Moment) -> bool:
    return "AI_IN_CONTROL" in moment.objects[MAIN].state and any(
        "COLLECTING" in requirement.state for requirement in moment.all("requirement")
    )


def _starts_wait(moment: Moment) -> bool:
    """Return whether the step closed a question, or moved a requirement that is not paused."""
    old, new = moment.before.get(MAIN), moment.objects[MAIN]
    if old and old.data.question and old.data.question != new.data.question:
        return True
    if old and old.state != new.state:  # a hand-back, which changes no phase
        return False
    return any(
        old.state != new.state and not ("PAUSED" in old.state and "PAUSED" in new.state)
        for old, new in moment.changed("requirement")
    ) or any(
        moment.objects[effect.owner].data.purpose == "summary"
        for effect in moment.emitted
        if effect.name == SERVICE
    )


def _has_new_denial_or_cancel(moment: Moment) -> bool:
    old, new = moment.before.get(MAIN), moment.objects[MAIN]
    return old is not None and bool(
        _get_denials(new) - _get_denials(old) or set(old.data.live) - set(new.data.live)
    )


def _is_service_behind(moment: Moment, requirements: Mapping[int, ObservedRequirement]) -> bool:
    """Return whether the service may hold a request without the user's denial or cancel."""
    conversation = moment.objects[MAIN]
    denials = {(channel, "DENIED") for channel in _get_denials(conversation)}
    open_owners = {effect.owner for effect in moment.outbox.values() if effect.name == SERVICE}
    for number, observed in requirements.items():
        may_be_held = observed.held is not None or f"request/main.{number}" in open_owners
        is_behind = number not in conversation.data.live or denials - observed.permissions
        if may_be_held and is_behind and not observed.withdrawn:
            return True
    return False
