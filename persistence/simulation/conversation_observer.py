"""Reads what a simulated conversation has said, asked and submitted."""

from functools import cached_property
from typing import Any, Self

from phaseline.machines import Effect
from phaseline.machines.scenarios.payloads import is_conversation
from phaseline.machines.scenarios.steps import LOOKUP_EFFECT, REPLY_EFFECT, SERVICE_EFFECT
lazy from phaseline.machines.conversation import Progress, Situation, situation
lazy from phaseline.machines.conversation.turn import CHANNELS

from ..handle import Handle
from .simulation import Simulation, StepResult

# `requests` lists every operation so far, so recording it at each step of a long run is quadratic.
MAX_RECORDED_REQUESTS = 20


class ConversationObserver:
    """A conversation just after a step. Each public property is the `expect` key of its name."""

    def __init__(self, simulation: Simulation, step_result: StepResult, ref: str) -> None:
        self.ref = ref
        self._store, self._handler = simulation.store, simulation.handler
        self._step_result = step_result

    @classmethod
    def from_step(cls, simulation: Simulation, step_result: StepResult) -> Self | None:
        """Observe the conversation that the step addressed, or else the scenario's, if any."""
        for ref in (step_result.ref, simulation.ref):
            if ref and is_conversation(simulation.get_chart(ref)):
                return cls(simulation, step_result, ref)
        return None

    @cached_property
    def _situation(self) -> Situation:
        return self._store.get(self.ref).ask(situation)

    @cached_property
    def _progress(self) -> Progress:
        """The latest requirement of the form that the step names, or else the focused one."""
        current, form_name = self._situation, (self._step_result.step.means or {}).get("form")
        if isinstance(form_name, str) and form_name != current.form.name:
            return current.find_requirement(form_name) or current.focus
        return current.focus

    @property
    def requirement(self) -> Handle:
        return self._store.get(self._progress.ref)

    @cached_property
    def _step_replies(self) -> list[Effect]:
        calls = self._handler.calls[self._step_result.first_call_index :]
        effects = (call.effect for call in calls if call.is_accepted)
        return [effect for effect in effects if self._is_reply(effect)]

    def _is_reply(self, effect: Effect) -> bool:
        return effect.name == REPLY_EFFECT and effect.owner == self.ref

    def _list_operations(self) -> list[Effect]:
        conversation_id = self.ref.partition("/")[2]
        return [
            effect
            for effect in self._handler.list_accepted(SERVICE_EFFECT)
            if str(effect.data.get("request")).rpartition(".")[0] == conversation_id
        ]

    @property
    def asked(self) -> str:
        questions = [reply for reply in self._step_replies if reply.data["kind"] == "question"]
        return str(questions[-1].data["field"]) if questions else "none"

    @property
    def said(self) -> list[str]:
        return [reply.data["text"] for reply in self._step_replies]

    @property
    def silent(self) -> bool:
        return not any(map(self._is_reply, self._step_result.effects))

    @property
    def confirming(self) -> bool:
        return self._progress.is_confirming

    @property
    def summaries(self) -> int:
        return self._handler.count_accepted(self.ref, REPLY_EFFECT, "summary")

    @property
    def corrections(self) -> int:
        return self._handler.count_accepted(self.ref, REPLY_EFFECT, "correction")

    @property
    def requests(self) -> list[str]:
        return [effect.data["operation"] for effect in self._list_operations()]

    @property
    def request(self) -> dict[str, Any]:
        for effect in reversed(self._list_operations()):
            if effect.data["request"] == self._progress.id:
                return {} if effect.data["operation"] == "withdraw" else dict(effect.data["fields"])
        return {}

    @property
    def lookup(self) -> dict[str, Any] | None:
        for effect in reversed(self._handler.list_accepted(LOOKUP_EFFECT)):
            if effect.owner.partition("/")[2] == self._progress.id:
                return dict(effect.data["fields"])
        return None

    @property
    def fields(self) -> dict[str, Any]:
        return {name: field.value for name, field in self._progress.data.fields.items()}

    @property
    def status(self) -> dict[str, str]:
        return {name: str(field.status) for name, field in self._progress.data.fields.items()}

    @property
    def permissions(self) -> dict[str, str | None]:
        return {channel: self._situation.data.permissions.get(channel) for channel in CHANNELS}

    @property
    def gate(self) -> list[str]:
        return [str(reason) for reason in self._situation.gate(requirement=self._progress.number)]

    def build_expectations(self) -> dict[str, Any]:
        """Return `expect` keys for what the step asked and sent, and for the fields it named."""
        turn = self._step_result.step.means or {}
        effect_names = {effect.name for effect in self._step_result.effects}
        expect: dict[str, Any] = {"silent": True} if self.silent else {"asked": self.asked}
        if any(reply.data["kind"] in ("summary", "correction") for reply in self._step_replies):
            expect |= {"summaries": self.summaries, "corrections": self.corrections}
        request_count = self._handler.count_delivered(SERVICE_EFFECT)
        if SERVICE_EFFECT in effect_names and request_count <= MAX_RECORDED_REQUESTS:
            expect["requests"] = self.requests
        if self.confirming:
            expect["confirming"] = True
        if LOOKUP_EFFECT in effect_names and self.lookup is not None:
            expect["lookup"] = self.lookup
        provided_names = _list_names(turn, "fields")
        removed_names = _list_names(turn, "refused") + _list_names(turn, "retracted")
        expect["fields"] = {
            name: value for name, value in self.fields.items() if name in provided_names
        }
        expect["status"] = {
            name: status
            for name, status in self.status.items()
            if name in removed_names or status == "STALE"
        }
        if turn.get("permissions"):
            expect["permissions"] = {
                channel: permission
                for channel, permission in self.permissions.items()
                if permission
            }
        return {key: value for key, value in expect.items() if value != {}}


def _list_names(turn: dict[str, Any], key: str) -> list[Any]:
    """Return the field names in `turn[key]`, which may have any type in a rejected turn."""
    return list(turn[key]) if isinstance(turn.get(key), list | tuple | dict) else []
