"""Presents the events that an actor may send to an object as tools for an LLM agent."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from typing import Any, Protocol

from pydantic import BaseModel

from phaseline.machines import BadInput, Chart, Configuration, Snapshot, Verdict

MAX_NAME_LENGTH = 64
_VALID_NAME = re.compile(rf"[A-Za-z_][A-Za-z0-9_-]{{0,{MAX_NAME_LENGTH - 1}}}")  # every provider's


class _Target(Protocol):
    """The part of `Handle` that tools use."""

    chart: Chart[Any]

    @property
    def snapshot(self) -> Snapshot: ...

    def allowed(self, actor: str | None = None) -> list[str]: ...

    def send(
        self, event: str, data: Any = None, *, event_id: str | None = None, actor: str | None = None
    ) -> Verdict: ...


type _Operation = Callable[[_Target], dict[str, Any]]


@dataclass(frozen=True)
class _ToolDefinition[R]:
    """A tool that sends `event` to one object as `actor`. No argument can change either.

    Attributes:
        name: The event's name, or a substitute if providers would reject that.
        description: What the event does in the object's current state.
        parameters: The JSON Schema of the event's data.
    """

    name: str
    description: str
    parameters: dict[str, Any]
    event: str
    actor: str
    _run_operation: Callable[[_Operation], R] = field(repr=False, compare=False)

    def _send_event(
        self, arguments: Mapping[str, Any] | None, event_id: str | None, target: _Target
    ) -> dict[str, Any]:
        verdict = target.send(self.event, arguments or None, event_id=event_id, actor=self.actor)
        result: dict[str, Any] = {
            "accepted": verdict.accepted,
            "code": verdict.code,
            "reason": verdict.reason,
        }
        if verdict.accepted and verdict.rejections:
            result["rejected_parts"] = [
                {"event": entry.event, "code": entry.code, "reason": entry.reason}
                for entry in verdict.rejections
            ]
        result["state"] = str(target.snapshot.state)
        result["tools"] = [build_tool_name(event) for event in target.allowed(actor=self.actor)]
        return result


class Tool(_ToolDefinition[dict[str, Any]]):
    """An event that an agent may send. `tool(**arguments)` is `tool.call(arguments)`."""

    def call(
        self, arguments: Mapping[str, Any] | None = None, *, event_id: str | None = None
    ) -> dict[str, Any]:
        """Send the event, and return its verdict as JSON values for the model to read.

        Args:
            arguments: The event's data. Invalid data is a rejection, not an exception.
            event_id: Makes a repeated call harmless. The id of the model's tool call suits.

        Returns:
            `accepted`, `code` and `reason`; the object's `state`; the names of the `tools` that
            are available now; and `rejected_parts` if optional parts of the event were rejected.

        Raises:
            Exception: Whatever a guard or an action raised, as for `Handle.send`.
        """
        return self._run_operation(partial(self._send_event, arguments, event_id))

    def __call__(self, /, **arguments: Any) -> dict[str, Any]:
        return self.call(arguments)


class AsyncTool(_ToolDefinition[Awaitable[dict[str, Any]]]):
    """A `Tool` whose calls are awaited."""

    async def call(
        self, arguments: Mapping[str, Any] | None = None, *, event_id: str | None = None
    ) -> dict[str, Any]:
        """See `Tool.call`."""
        return await self._run_operation(partial(self._send_event, arguments, event_id))

    async def __call__(self, /, **arguments: Any) -> dict[str, Any]:
        return await self.call(arguments)


def build_tools[T: _ToolDefinition[Any]](
    tool_class: type[T], run_operation: Callable[[_Operation], Any], actor: str, target: _Target
) -> list[T]:
    """Return a `tool_class` for each event that `actor` may send to `target` now.

    Args:
        run_operation: Calls its argument with a handle on the object, when a tool is called.

    Raises:
        BadInput: `actor` is not an actor's name.
    """
    if not isinstance(actor, str):  # with None, each event would come from its usual sender
        raise BadInput(f"actor must be an actor's name, such as 'ai', got {actor!r}.")
    events, snapshot = target.allowed(actor), target.snapshot
    if snapshot.owner:  # it takes no event from outside
        return []
    chart, state = target.chart, snapshot.state
    return [
        tool_class(
            build_tool_name(event),
            _describe_event(chart, state, event),
            _build_parameter_schema(chart.events[event].payload),
            event,
            actor,
            run_operation,
        )
        for event in events
    ]


def build_tool_name(event: str) -> str:
    """Return `event` if it is a valid tool name, or else a valid name that is unique to it."""
    if _VALID_NAME.fullmatch(event):
        return event
    digest = sha256(event.encode()).hexdigest()[:8]
    stem = "_".join(["event", *re.findall("[A-Za-z0-9]+", event)])
    return f"{stem[: MAX_NAME_LENGTH - len(digest) - 1]}_{digest}"


def _describe_event(chart: Chart[Any], state: Configuration, event: str) -> str:
    sentences = [f"Send the event {event} to the {chart.name}."]
    payload = chart.events[event].payload
    if payload not in (None, dict) and payload.__doc__:
        sentences.append(_get_summary(payload))
    for edge in chart.edges:
        if edge.event != event or edge.source not in state.nodes:
            continue
        conditions = " ".join(filter(None, map(_get_summary, edge.guards)))
        result = f"leads to {edge.target.id}" if edge.target else "keeps the state"
        if conditions:
            sentences.append(f"It {result}, subject to: {conditions}")
        elif edge.target:
            sentences.append(f"It {'can lead' if edge.guards else 'leads'} to {edge.target.id}.")
    return " ".join(dict.fromkeys(sentences))


def _get_summary(documented: object) -> str:
    """Return the first paragraph of the docstring of `documented`, on one line."""
    docstring = getattr(documented, "__doc__", None) or ""
    return " ".join(docstring.split("\n\n")[0].split())


def _build_parameter_schema(
    payload: type[BaseModel] | type[dict[str, Any]] | None,
) -> dict[str, Any]:
    if payload is not None and issubclass(payload, BaseModel):
        return payload.model_json_schema()
    return {"type": "object", "properties": {}, "additionalProperties": payload is dict}
