"""Collects the outcomes of one action on a conversation."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from ..engine import Context, Emit, Outcome, Restart, Send, Update
from .gate import Situation
from .models import Conversation, Notice
from .reply_rendering import Reply
from .turn import MAX_REJECTIONS

# Notices that wait for a hand-back. Any other responds to one turn, and is useless after it.
DURABLE_KINDS = frozenset([
    "summary", "correction", "result", "request_failed", "request_rejected", "lookup_failed",
    "declined", "cancel_failed",
])  # fmt: skip
VALUE_KINDS = ("summary", "correction")  # the replies that state what the service holds


class Draft(Situation):
    """A situation whose `data` follows the updates made through it.

    Requirements stay as they were before the action: events sent to them apply after it.
    """

    def __init__(self, data: Conversation, event: Context[Any]) -> None:
        super().__init__(data, event)
        self.outcomes: list[Outcome] = []
        self._changes: dict[str, Any] = {}
        self._rejection_count = 0

    @property
    def can_reject(self) -> bool:
        """Whether another rejected part is recorded. A commit's number of events is limited."""
        return self._rejection_count < MAX_REJECTIONS

    @property
    def has_rejections(self) -> bool:
        """Whether this action has rejected a part of the turn."""
        return self._rejection_count > 0

    def get_situation(self) -> Situation:
        """Return a read-only view of the draft, for a policy."""
        situation = Situation(self.data, self.event)
        situation._loaded = self._loaded
        return situation

    def update(self, **values: Any) -> None:
        """Set fields of the conversation's data."""
        current = self.data.__dict__
        if changes := {name: value for name, value in values.items() if current[name] != value}:
            self._changes |= changes
            self.data = self.data.model_copy(update=changes)

    def set_focus(self, number: int) -> None:
        """Focus the requirement `number`, and record which one that interrupts."""
        data = self.data
        if number != data.focus:
            earlier = dict.fromkeys((data.focus, *data.interrupted))
            interrupted = tuple(n for n in earlier if n != number and n in data.live)
            self.update(focus=number, interrupted=interrupted)

    def mark_replies_overtaken(self) -> None:
        """Have the queued replies that carry a `sequence` dropped at delivery."""
        if self.event.count_queued("reply"):
            self.update(overtaken=self.data.reply_count)

    def queue_notice(self, notice: Notice) -> None:
        """Add `notice` to the replies owed. A summary absorbs the corrections queued with it."""
        if self.under_human and notice.kind not in DURABLE_KINDS:
            return
        owed = self.data.owed
        if notice.kind in VALUE_KINDS:
            related = [
                other
                for other in owed
                if other.requirement == notice.requirement and other.kind in VALUE_KINDS
            ]
            owed = tuple(other for other in owed if other not in related)
            notice = _merge_value_notices([notice, *related])
        self.update(owed=owed if notice in owed else (*owed, notice))

    def emit_reply(self, reply: Reply) -> None:
        """Emit a `reply` effect."""
        self.update(reply_count=self.data.reply_count + 1)
        self.outcomes.append(Emit("reply", reply))

    def notify_agent(self, reason: str, number: int | None = None, **details: Any) -> None:
        """Emit a `notify_agent` effect about the requirement `number`, or the focused one."""
        requirement = self.requirement(number or self.data.focus)
        form_name = None if self.is_unassigned(requirement) else requirement.form.name
        subject = {"reason": reason, "requirement": requirement.number, "form": form_name}
        self.outcomes.append(Emit("notify_agent", subject | details))

    def send_to_requirement(
        self, number: int, name: str, data: Mapping[str, Any] | None = None
    ) -> None:
        """Send an event to the requirement `number`. A rejection does not stop the commit."""
        self.outcomes.append(Send(f"requirement/{self.event.id}.{number}", name, data, True))

    def reject_part(self, event_name: str, part: Mapping[str, Any], error: str) -> None:
        """Record the rejection of one `part` of a turn, with `error` as its reason."""
        if self.can_reject:
            self._rejection_count += 1
            payload = {**part, "error": error}
            self.outcomes.append(Send(self.event.ref, event_name, payload, optional=True))

    def schedule_event(self, name: str, data: Mapping[str, Any] | None = None) -> None:
        """Send the conversation an event after all earlier ones, in the same trail entry."""
        self.outcomes.append(Send(self.event.ref, name, data, optional=True, last=True, merge=True))

    def build_outcomes(self) -> list[Outcome]:
        """Return everything that the action asked for."""
        if "question" in self._changes and self.assistant.timeouts.reminder:
            self.outcomes.append(Restart("reminder_due"))
        return [Update(**self._changes), *self.outcomes] if self._changes else self.outcomes


def draft_action[P](
    function: Callable[[Draft, P], None],
) -> Callable[[Conversation, Context[P]], list[Outcome]]:
    """Turn a function of a draft and an event's payload into an action of the conversation."""

    @wraps(function)
    def run_action(conversation: Conversation, event: Context[P]) -> list[Outcome]:
        draft = Draft(conversation, event)
        function(draft, event.data)
        return draft.build_outcomes()

    return run_action


def _merge_value_notices(notices: list[Notice]) -> Notice:
    number = notices[0].requirement
    if summaries := [notice for notice in notices if notice.kind == "summary"]:
        is_update = all(summary.details.get("updated") for summary in summaries)
        details = {"updated": True} if is_update else {}
        return Notice(kind="summary", requirement=number, details=details)
    names = dict.fromkeys(name for notice in notices for name in notice.names)
    return Notice(kind="correction", requirement=number, names=tuple(names))
