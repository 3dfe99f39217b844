"""The models of a scenario: its header, its steps and their expectations."""

import json
from datetime import timedelta
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
    with_config,
)

from ..durations import format_duration, parse_duration
from ..engine import Receipt

TURN_EVENT = "user_spoke"
MESSAGE_EVENT = "message_received"

SIMULATED_REASON = "simulated"
SERVICE_EFFECT = "service_request"
REPLY_EFFECT = "reply"
LOOKUP_EFFECT = "lookup"
EXTRACTION_EFFECT = "extract_turn"
ANSWER_EFFECT = "answer_question"
ALL_EFFECTS = "*"


def _convert_scalar_to_text(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, int | float) else value


def _wrap_scalar_in_list(value: Any) -> Any:
    return value if isinstance(value, list | dict) else [value]


def _expand_service_shorthand(value: Any) -> Any:
    return {SERVICE_EFFECT: value} if isinstance(value, str) else value


def _validate_ref(ref: str) -> str:
    if not all(ref.partition("/")):
        raise ValueError("write a reference as chart/id, such as task/t1")
    return ref


def _require_names(names: list[str]) -> list[str]:
    if not (names and all(names)):
        raise ValueError("this is empty, so it would always hold")
    return names


def _require_true(restart: bool) -> bool:
    if not restart:
        raise ValueError("write `restart: true`, or remove the step")
    return restart


Text = Annotated[str, BeforeValidator(_convert_scalar_to_text)]
Ref = Annotated[str, AfterValidator(_validate_ref)]
Names = Annotated[list[Text], BeforeValidator(_wrap_scalar_in_list)]
NonEmptyNames = Annotated[Names, AfterValidator(_require_names)]
Count = Annotated[int, Field(ge=0), BeforeValidator(_convert_scalar_to_text)]  # `true` is not 1
ReceiptOutcome = Literal["success", "failure", "unknown", "dropped"]
HandlerOutcome = Literal["success", "failure", "unknown", "rejected"]  # rejected: a final failure
HandlerOutcomes = Annotated[dict[str, HandlerOutcome], BeforeValidator(_expand_service_shorthand)]
HandlerResults = dict[str, dict[str, Any]]  # receipt data, by effect name


@with_config(ConfigDict(extra="forbid"))
class Expect(TypedDict, total=False):
    """The assertions that are checked after a step. docs/scenarios.md defines each key."""

    rejected: Names
    duplicate: bool
    state: NonEmptyNames
    states: dict[Ref, NonEmptyNames]
    data: dict[Ref, dict[str, Any]]
    effects: dict[str, Count]
    asked: Text
    said: NonEmptyNames
    silent: bool
    confirming: bool
    summaries: Count
    corrections: Count
    requests: Names
    request: dict[str, Any]
    lookup: dict[str, Any]
    fields: dict[str, Any]
    status: dict[str, str]
    permissions: dict[str, str]
    gate: Names


# The keys that select a step's action, each with the keys that may accompany it.
_ACTION_PARAMETERS = {
    "say": ("means", "to", "actor", "event_id"),
    "messages": ("means", "to"),
    "means": ("to", "actor", "event_id"),
    "send": ("to", "data", "actor", "event_id"),
    "create": ("data", "initial_state", "actor", "event_id"),
    "deliver": ("to",),
    "receipt": ("to", "effect", "data", "reason", "actor", "final", "exhausted"),
    "advance": ("to",),
    "restart": ("to",),
    "release": (),
    "erase": ("actor",),
}
_COMMON_KEYS = ("service", "results", "guards", "expect")


class Step(BaseModel):
    """One action. `service`, `results` and `guards` apply before it, and `expect` after it."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    say: Text | None = None
    messages: Annotated[Names, Field(min_length=1)] | None = None
    means: dict[str, Any] | None = None
    send: Text | None = None
    create: Ref | None = None
    deliver: str | None = None
    receipt: ReceiptOutcome | None = None
    advance: Annotated[timedelta, BeforeValidator(parse_duration)] | None = None
    restart: Annotated[bool, AfterValidator(_require_true)] | None = None
    release: Ref | None = None
    erase: Ref | None = None
    to: Ref | None = None
    effect: str | None = None
    final: bool | None = None
    exhausted: bool | None = None
    reason: Text | None = None
    data: dict[str, Any] | None = None
    initial_state: Names | None = None
    actor: str | None = None
    event_id: Text | None = None
    service: HandlerOutcomes | None = None
    results: HandlerResults | None = None
    guards: dict[str, bool] | None = None
    expect: Expect | None = None

    @property
    def action(self) -> str | None:
        """The key that selects what the step does, or None if it only configures or asserts."""
        return next((key for key in _ACTION_PARAMETERS if getattr(self, key) is not None), None)

    @model_validator(mode="after")
    def _validate_single_action(self) -> Self:
        provided_keys = [key for key, value in self.__dict__.items() if value is not None]
        if not provided_keys:
            raise ValueError("this step is empty")
        action = self.action
        parameters = _ACTION_PARAMETERS[action] if action else ("to",)
        for key in provided_keys:
            if key in (action, *parameters, *_COMMON_KEYS):
                continue
            if key in _ACTION_PARAMETERS:
                raise ValueError(
                    f"a step does one thing, and this has both {action} and {key}. "
                    "Start the second with a dash"
                )
            actions = [name for name, accepted in _ACTION_PARAMETERS.items() if key in accepted]
            raise ValueError(f"{key} goes with {' or '.join(actions)}")
        return self

    def build_receipt(self) -> Receipt:
        """Return the receipt that a `receipt` step describes."""
        assert self.receipt
        default_reason = "" if self.receipt == "success" else SIMULATED_REASON
        reason = default_reason if self.reason is None else self.reason
        if self.final:
            return Receipt("failure", self.data, reason, final=True)
        return Receipt(self.receipt, self.data, reason)

    def to_mapping(self) -> dict[str, Any]:
        """Return the step's keys and values as a scenario file writes them."""
        mapping = {key: value for key, value in self.__dict__.items() if value is not None}
        if self.advance is not None:
            mapping["advance"] = format_duration(self.advance)
        if self.service and list(self.service) == [SERVICE_EFFECT]:
            mapping["service"] = self.service[SERVICE_EFFECT]
        return mapping


class ScenarioHeader(BaseModel):
    """A scenario's top-level keys. `steps` are validated separately, for their line numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    title: Text | None = None
    chart: str | None = None
    id: Text = "main"
    form: Any = None
    data: dict[str, Any] | None = None
    charts: Names = []
    start: AwareDatetime | None = None
    service: HandlerOutcomes = {}
    results: HandlerResults = {}
    late: Names = []
    guards: dict[str, bool] = {}
    check: Text | None = None
    steps: Annotated[list[Any], Field(min_length=1)]
