"""One requirement with its downstream request, and the gate's reasons against acting on it."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any

from ..engine import Context, Snapshot
from .field_specs import Value, Values
from .fields import (
    Permissions,
    find_changed_fields,
    find_missing_groups,
    find_wanted_fields,
    get_effective_values,
    has_key_change,
    is_outside_limits,
)
from .form import Form
from .models import CONFIRMATION, Request, Requirement, get_form

_CONFIRMED_STATES = frozenset(["CONFIRMED", "AWAITING_APPROVAL", "APPROVED", "DECLINED"])


class Reason(StrEnum):
    """A reason that the gate gives against an action."""

    TERMINATED = "TERMINATED"
    HALTED = "HALTED"
    HUMAN_IN_CONTROL = "HUMAN_IN_CONTROL"
    PAUSED = "PAUSED"
    NOT_TRIGGERED = "NOT_TRIGGERED"
    ALREADY_SENT = "ALREADY_SENT"
    REQUEST_UNRESOLVED = "REQUEST_UNRESOLVED"
    REQUEST_FAILED = "REQUEST_FAILED"
    MISSING_FIELD = "MISSING_FIELD"
    STALE_FIELD = "STALE_FIELD"
    NO_ALTERNATIVE = "NO_ALTERNATIVE"
    BUDGET_EXHAUSTED = "BUDGET_EXHAUSTED"
    NOT_WANTED = "NOT_WANTED"
    NOT_CONFIRMED = "NOT_CONFIRMED"
    NOT_APPROVED = "NOT_APPROVED"
    READ_ONLY = "READ_ONLY"

    def __repr__(self) -> str:
        return repr(self.value)


def list_wanted_fields(form: Form, requirement: Requirement, permissions: Permissions) -> list[str]:
    """Return the fields that the service rejected, then those that the form still requires."""
    wanted = find_wanted_fields(form, requirement.fields, permissions)
    if requirement.field_errors:
        return list(dict.fromkeys([*requirement.field_errors, *wanted]))
    return wanted


class Progress:
    """A read-only view of one requirement and its request.

    Attributes:
        ref, id, number: The requirement's ref, its id, and its number in the conversation.
        state, data: Its active states and its stored data.
        form: The form that it collects.
        halted: Whether it is halted or erased.
    """

    def __init__(
        self, snapshot: Snapshot[Requirement], permissions: Permissions, event: Context[Any]
    ) -> None:
        self.ref, self.id, self.number = snapshot.ref, snapshot.id, snapshot.data.number
        self.state, self.data = snapshot.state, snapshot.data
        self.form = get_form(snapshot.data, event)
        self.halted = bool(snapshot.halted or snapshot.erased)
        self._permissions, self._event = permissions, event

    @cached_property
    def values(self) -> dict[str, Value]:
        """The VALID values and the defaults: what is confirmed, submitted or looked up."""
        return get_effective_values(self.form, self.data.fields)

    @cached_property
    def request(self) -> Snapshot[Request] | None:
        """The downstream request, once something has been submitted."""
        return self._event.get(f"request/{self.id}")

    @property
    def held_values(self) -> Values | None:
        """The values that the service is known to hold."""
        return self.request.data.held if self.request else None

    @property
    def result(self) -> dict[str, Any] | None:
        """The data of the lookup's receipt, or of the service's SUCCESS receipts."""
        return self.request.data.result if self.request else self.data.result

    @cached_property
    def wanted(self) -> list[str]:
        """The fields that are still needed and may be asked for, in form order."""
        return list_wanted_fields(self.form, self.data, self._permissions)

    @cached_property
    def next_field(self) -> str | None:
        """The first wanted field with budget left, or its alternative with no denied channel."""
        askable = [name for name in self.wanted if self.get_budget(name)]
        if askable and self._has_denied_channel(askable[0]):
            alternatives = (
                n for group in self.missing_groups if askable[0] in group for n in group
            )
            for name in alternatives:
                if name in askable and not self._has_denied_channel(name):
                    return name
        return askable[0] if askable else None

    @cached_property
    def missing_groups(self) -> list[tuple[str, ...]]:
        """The required groups that have no value."""
        return find_missing_groups(self.form, self.values)

    @property
    def unsatisfiable_groups(self) -> list[tuple[str, ...]]:
        """The missing groups in which no field is left to ask for."""
        wanted = set(self.wanted)
        return [group for group in self.missing_groups if wanted.isdisjoint(group)]

    @property
    def is_complete(self) -> bool:
        """Whether no required value is missing, and no rejected value awaits a replacement."""
        return not (self.missing_groups or self.data.field_errors)

    @property
    def is_confirming(self) -> bool:
        """Whether it awaits the user's answer to a confirmation."""
        return not self.state.final and ("CONFIRMING" in self.state or "REVISING" in self.state)

    @property
    def needs_confirmation(self) -> bool:
        """Whether its current values may be submitted only after the user confirms them."""
        if not (self.form.confirm or self.data.old_fields) or "SUMMARIZED" in self.state:
            return False
        return _CONFIRMED_STATES.isdisjoint(self.state.names)

    @property
    def needs_approval(self) -> bool:
        """Whether its current values may be submitted only after an agent approves them."""
        is_approved = "APPROVED" in self.state or "SUMMARIZED" in self.state
        return self.form.approval is not None and not is_approved

    @property
    def has_unreviewed_key_change(self) -> bool:
        """Whether a key field differs from `held_values`, and lacks a confirmation or approval."""
        if not (self.needs_confirmation or self.needs_approval):
            return False
        held = self.held_values
        return held is not None and has_key_change(self.form, held, self.values)

    @property
    def is_lookup_due(self) -> bool:
        """Whether it is a lookup whose current values are complete and not looked up yet."""
        return (
            self.form.kind == "lookup"
            and "GATHERING" in self.state
            and self.is_complete
            and not any(self.find_control_reasons())
        )

    @property
    def is_archived(self) -> bool:
        """Whether it was submitted or answered in a session that has since expired."""
        if not self.data.is_expired:
            return False
        is_unresolved = self.request is not None and "UNRESOLVED" in self.request.state
        return is_unresolved or "SUMMARIZED" in self.state or "ANSWERED" in self.state

    @property
    def is_form_removed(self) -> bool:
        """Whether its form is no longer in the assistant, which terminated it."""
        name = self.data.form_name
        return name is not None and name not in self.data.assistant.forms

    def get_budget(self, field: str) -> int:
        """Return how many more asks for `field` may go unanswered."""
        if field == self.data.exhausted:
            return 0
        budgets = self.form.budgets
        allowed = budgets.asks_after_resume if "RESTRICTED" in self.state else budgets.asks
        return max(allowed - self.data.unanswered.get(field, 0), 0)

    def has_values(self, values: Values | None) -> bool:
        """Return whether `values` are this requirement's current values."""
        return values is not None and not find_changed_fields(self.form, self.values, values)

    def find_expired_fields(self, now: datetime) -> list[str]:
        """Return the fields still to be sent whose values miss a relative limit at `now`."""
        state = self.state
        if self.form.kind == "lookup" and "GATHERING" not in state:
            return []
        reasons = {*self.find_control_reasons(), *self.find_request_reasons()}
        if "DECLINED" in state or reasons - {Reason.PAUSED}:  # corrections go out under a pause
            return []
        values, held = self.data.values, self.held_values or {}
        return [
            name
            for name in find_changed_fields(self.form, held, values)
            if name in values and is_outside_limits(self.form, name, values[name], now)
        ]

    def _has_denied_channel(self, field: str) -> bool:
        channels = self.form.fields[field].channels
        return any(self._permissions.get(channel) == "DENIED" for channel in channels)

    def find_control_reasons(self) -> Iterator[Reason]:
        """Yield the reasons against any action that the AI starts."""
        if self.state.final:
            yield Reason.TERMINATED
        if self.halted:
            yield Reason.HALTED
        if "HUMAN_HANDOFF" in self.state or "HUMAN_HANDOFF" in self._event.state:
            yield Reason.HUMAN_IN_CONTROL
        if "PAUSED" in self.state:
            yield Reason.PAUSED
        if "UNTRIGGERED" in self.state:
            yield Reason.NOT_TRIGGERED

    def find_request_reasons(self) -> Iterator[Reason]:
        """Yield the reasons against starting another operation at the service."""
        if request := self.request:
            if "UNRESOLVED" in request.state or request.halted or request.erased:
                yield Reason.REQUEST_UNRESOLVED
            if request.data.failed:
                yield Reason.REQUEST_FAILED

    def find_summary_reasons(self) -> Iterator[Reason]:
        """Yield the reasons against submitting the current values for a summary."""
        yield from self._find_readiness_reasons()
        if self.needs_confirmation:
            yield Reason.NOT_CONFIRMED
        if self.needs_approval:
            yield Reason.NOT_APPROVED

    def find_confirmation_reasons(self) -> Iterator[Reason]:
        """Yield the reasons against asking the user to confirm the current values."""
        if not self.needs_confirmation:
            yield Reason.NOT_WANTED
        yield from self._find_readiness_reasons()
        if not self.get_budget(CONFIRMATION):
            yield Reason.BUDGET_EXHAUSTED

    def find_question_reasons(self, field: str | None) -> Iterator[Reason]:
        """Yield the reasons against asking for `field`, or by default for the next field."""
        yield from self.find_control_reasons()
        field = field or self.next_field or next(iter(self.wanted), None)
        if field is None and self.unsatisfiable_groups:
            yield Reason.NO_ALTERNATIVE
        elif field is None or field not in self.wanted:
            yield Reason.NOT_WANTED
        elif not self.get_budget(field):
            yield Reason.BUDGET_EXHAUSTED

    def _find_readiness_reasons(self) -> Iterator[Reason]:
        yield from self.find_control_reasons()
        if self.form.kind == "lookup":
            yield Reason.READ_ONLY
        is_as_summarized = self.has_values(self.data.summarized)
        if "SUMMARIZED" in self.state or (is_as_summarized and not self.has_unreviewed_key_change):
            yield Reason.ALREADY_SENT
        for group in self.missing_groups:
            is_stale = any(self.data.get_field(name).status == "STALE" for name in group)
            yield Reason.STALE_FIELD if is_stale else Reason.MISSING_FIELD
        if self.data.field_errors:
            yield Reason.STALE_FIELD
        yield from self.find_request_reasons()
        if self.unsatisfiable_groups:
            yield Reason.NO_ALTERNATIVE
        if not all(map(self.get_budget, self.wanted)):
            yield Reason.BUDGET_EXHAUSTED
