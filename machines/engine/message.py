"""An event on its way to one object, and the boundary where outside content is sanitized."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from msgspec import Struct
from pydantic import BaseModel

from .chart import Chart
from .credentials import redact_credentials, redact_json, sanitize_text
from .data_codec import get_codec
from .data_validation import VALIDATED_KEY, serialize_payload
from .errors import BadInput
from .records import Entry, Origin
from .values import (
    MAX_ID_LENGTH,
    MAX_SIZE,
    FrozenDict,
    Json,
    convert_object,
    to_frozen_json,
    to_name,
    validate_id,
)


class Message(Struct, gc=False):
    ref: str
    name: str
    data: Json | None
    actor: str
    origin: Origin = "outside"
    event_id: str | None = None
    cause: Entry | None = None
    creating: bool = False
    if_missing: bool = False  # a creation that does nothing if the object exists
    adopted_states: tuple[str, ...] = ()  # a creation in these states, which are not entered
    optional: bool = False  # its rejection does not abort the commit
    merge: bool = False  # it is recorded in the object's latest entry
    effect_data: Json | None = None  # the `data` of an `EffectResult`, which the outbox stores
    removed: tuple[str, ...] = ()  # the paths of redacted credentials
    payload_error: str | None = None  # why its data cannot be stored


def sanitize_payload(
    chart: Chart[Any], data: Any, model: Any = None
) -> tuple[Json | None, tuple[str, ...]]:
    """Return outside `data` as frozen JSON without credentials, and the paths where they were.

    An instance of the event's own `model` counts as validated.
    Raises `BadInput` if it is not a mapping, or exceeds a limit.
    """

    def convert_value(value: Any) -> Any:
        if isinstance(value, BaseModel):
            return get_codec(type(value)).dump_values(value)
        if hasattr(value, "get_secret_value") and any(
            get_codec(m).has_secrets for m in chart.models
        ):
            return value.get_secret_value()
        return convert_object(value)

    if type(data) is model and model is not dict:
        data = serialize_payload(data)
    elif isinstance(data, (dict, Mapping)) and VALIDATED_KEY in data:
        raise BadInput(f"the key {VALIDATED_KEY} is reserved")
    values = to_frozen_json(data, MAX_SIZE, convert_value)
    if type(values) is not FrozenDict:
        raise BadInput(f"it must be a mapping of names to values, not {type(data).__name__}")
    redacted_paths: list[str] = []
    return redact_json(values, redacted_paths, chart.credentials) or None, tuple(redacted_paths)


def sanitize_event_id(event_id: str) -> str:
    """Return an event id as it is stored: its digest, if it looks like a credential."""
    validate_id("an event id", event_id)
    if redact_credentials(event_id) == event_id:
        return event_id
    return sha256(event_id.encode()).hexdigest()


def validate_ref(ref: str) -> None:
    """Raise `BadInput` for a ref whose id could not be stored, or looks like a credential."""
    validate_id("an object's id", ref.partition("/")[2])
    if (redacted := redact_credentials(ref)) != ref:
        raise BadInput(f"an object's id cannot hold a credential, as {redacted} does")


def build_external_message(
    chart: Chart[Any], ref: str, name: Any, data: Any, event_id: str | None, actor: str | None
) -> Message:
    """Return a caller's event as a message. An error in its data is left for the verdict."""
    if type(name) is not str:
        name = to_name(name)
    event_type = chart.events.get(name)
    senders = event_type.senders if event_type else ()
    if actor is None:
        actor = senders[0] if senders else "system"
    elif actor not in senders:
        actor = sanitize_text(actor, MAX_ID_LENGTH)
    message = Message(ref, name if event_type else sanitize_text(name, MAX_ID_LENGTH), None, actor)
    if event_id is not None:
        message.event_id = sanitize_event_id(event_id)
    if data is not None:
        model = event_type.payload if event_type else chart.creation
        try:
            message.data, message.removed = sanitize_payload(chart, data, model)
        except BadInput as error:
            message.payload_error = f"its data cannot be stored: {error}."
    return message
