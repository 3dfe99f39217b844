"""The data of a conversation, of its requirements and of their downstream requests.

Field names are stored JSON keys, and a value equal to its default is not stored. So renaming a
field or changing a default needs a step in `upgrade.py`.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Any, ClassVar, Literal

from pydantic import AwareDatetime
from pydantic import Field as ModelField

from ..engine import Context, Data
from .assistant import Assistant
from .field_specs import Channel, Value
from .fields import UNKNOWN, Field, get_valid_values
from .form import Form
from .turn import LanguageTag, Permission

type Operation = Literal["create", "amend", "withdraw"]
type Purpose = Literal["summary", "correction", "restoration", "permissions", "withdrawal"]

CONFIRMATION = "(confirmation)"  # stands for a field name in the budget of a confirmation


def bind_model[M: Data](model: type[M], assistant: Assistant, **attributes: object) -> type[M]:
    """Return a subclass of `model` with `assistant` and `attributes` as class variables."""
    namespace = {"assistant": assistant, "__module__": model.__module__, **attributes}
    return type(model.__name__, (model,), namespace)


class Question(Data):
    """The open question: for a `field`, or with None a confirmation.

    `number` is the conversation's `reply_count` when it was emitted.
    """

    requirement: int
    field: str | None
    number: int


class Notice(Data):
    """A reply that is owed. It is rendered when the AI may speak."""

    kind: str
    requirement: int | None = None
    names: tuple[str, ...] = ()  # the fields or channels that it is about
    details: dict[str, Any] = ModelField(default_factory=dict)  # further keys of the reply's data


class Message(Data):
    """A raw message from the user, and the payload of `message_received`."""

    text: str
    sent_at: AwareDatetime | None = None


class Opening(Data):
    """A conversation's creation data. Without `lang`, replies follow the user's text.

    A conversation with a `predecessor` starts with the permissions of the one of that id.
    """

    lang: LanguageTag | None = None
    customer: str | None = None
    predecessor: str | None = None


class Conversation(Data):
    """What a conversation stores beside its states."""

    omits_defaults: ClassVar[bool] = True
    assistant: ClassVar[Assistant]
    policy: ClassVar[Callable[[Any], Any]]
    languages: ClassVar[frozenset[str]]

    form_name: str = ""  # the assistant's name at creation
    customer: str | None = None  # of a successor
    predecessor: str | None = None
    lang: str | None = None  # fixed at creation
    heard: str = "en"  # the language that the user last wrote in
    permissions: dict[Channel, Permission] = {}
    permission_times: dict[Channel, datetime] = {}  # the `sent_at` of each permission

    count: int = 1  # of requirements ever opened
    live: tuple[int, ...] = (1,)  # the requirements that are not cancelled
    focus: int = 1
    interrupted: tuple[int, ...] = ()  # earlier values of `focus`, the latest first
    latest: int = 1  # the requirement that a new one inherits from
    early_values: dict[str, Any] = {}  # given before a form declared them; None is a refusal

    question: Question | None = None
    unknown_question: int = 0  # the number of the last question whose delivery is UNKNOWN
    choosing: bool = False  # the user was asked which requirement to cancel
    choosing_form: Literal["any", "new"] | None = None  # likewise which form to focus or open
    hold: Literal["user", "answer"] | None = None  # why questions wait, until the next turn
    awaits_human: bool = False  # the user asked for an agent, and none has taken over

    reply_count: int = 0
    overtaken: int = 0  # `reply_count` at the last message that arrived with replies queued
    owed: tuple[Notice, ...] = ()
    told: dict[str, dict[str, Value | None]] = {}  # the values delivered, by live requirement
    told_by: int = 0  # the effect number of the last reply that changed `told`
    dead_ends: tuple[str, ...] = ()  # the unsatisfiable required groups already reported
    unsent: tuple[int, ...] = ()  # the requirements whose unsent key changes were reported

    inbox: tuple[Message, ...] = ()  # the messages that no applied turn covers yet
    is_reextracting: bool = False  # the current `extract_turn` has had an UNKNOWN outcome
    message_id: str | None = None  # the event id of the user's last message or turn
    turn_at: datetime | None = None  # when the last turn was applied

    @property
    def language(self) -> str:
        """The BCP 47 tag of the language to reply in."""
        return self.lang or self.heard


class Part(Data):
    """An object that belongs to a conversation, or stands alone in a simulation."""

    omits_defaults: ClassVar[bool] = True
    assistant: ClassVar[Assistant]

    conversation: str | None = None
    number: int = 1
    form_name: str | None = None


def get_owner(part: Part) -> str | None:
    """Return the ref of the conversation that `part` belongs to, if any."""
    return part.conversation and f"conversation/{part.conversation}"


def get_form(part: Part, event: Context[Any]) -> Form:
    """Return the form of a requirement or request.

    One stored by revision 1 may have no `form_name`. Its form is its conversation's.
    """
    name, assistant = part.form_name, part.assistant
    if name is None and (owner := get_owner(part)) and (conversation := event.get(owner)):
        name = assistant.renamed.get(conversation.data.form_name, conversation.data.form_name)
    return assistant.forms.get(name or "") or assistant.first_form


class Requirement(Part):
    """What a requirement stores beside its states."""

    fields: dict[str, Field] = {}
    field_errors: dict[str, str] = {}  # the service's message for each value that it rejected
    sent_at: dict[str, datetime] = {}  # of the turn that last stated each field
    unanswered: dict[str, int] = {}  # asks, by field
    exhausted: str | None = None  # the field whose budget ran out
    shelved: bool = False  # by `defer: this`
    summarized: dict[str, Value] | None = None  # the last summary, with its corrections
    regenerating: bool = False
    reviewed: dict[str, Value] | None = None  # the values under confirmation, approval or lookup
    is_presented: bool = False  # a confirmation of `reviewed` has been delivered
    result: dict[str, Any] | None = None  # of a lookup
    answered_at: datetime | None = None  # when `result` arrived
    is_expired: bool = False  # a session has ended since its summary or result
    old_fields: tuple[str, ...] = ()  # unsubmitted values from an earlier session

    @property
    def values(self) -> dict[str, Value]:
        """The VALID values, without defaults."""
        return get_valid_values(self.fields)

    def get_field(self, name: str) -> Field:
        """Return the field `name`, which is UNKNOWN if nothing is stored for it."""
        return self.fields.get(name, UNKNOWN)


class Submission(Data):
    """The values that go to the service, and why."""

    fields: dict[str, Value] = ModelField(default_factory=dict)
    purpose: Purpose = "summary"


class Request(Part):
    """What a request stores beside its states."""

    held: dict[str, Value] | None = None  # the values that the service is known to hold
    permissions: dict[Channel, Permission] = {}  # likewise
    result: dict[str, Any] | None = None  # the data of its SUCCESS receipts, merged
    revision: int = 0
    purpose: Purpose | None = None  # of the unresolved operation
    failed: bool = False  # the last operation finally failed, and nothing has changed since
    cancelled: bool = False
