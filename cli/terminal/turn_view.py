"""Formats one step of a chat: the parsed turn, the state changes, the effects and the replies."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from rich.text import Text

from phaseline.machines import Effect, Entry
from phaseline.machines.scenarios.payloads import get_assistant, get_chart_name
from phaseline.machines.scenarios.steps import (
    ANSWER_EFFECT,
    EXTRACTION_EFFECT,
    LOOKUP_EFFECT,
    REPLY_EFFECT,
    SERVICE_EFFECT,
    SIMULATED_REASON,
)
from phaseline.persistence.simulation.simulation import Simulation, StepResult

from ..console import TextPart, build_text
from ..output.formatting import (
    abbreviate_value,
    format_rejection_reason,
    format_state_change,
    get_outcome_style,
    join_lines,
)
from ..output.transcript import format_entries
from ..output.translations import translate_text

_LABEL_WIDTHS = {"zh": 4}
_DEFAULT_LABEL_WIDTH = 10


def format_speaker(speaker: str, lang: str) -> str:
    """Return the prefix of a message. Chinese has no space, at which a long line would wrap."""
    return f"{translate_text(lang, speaker)}：" if lang == "zh" else f"{speaker}> "


def format_reply(effect: Effect, lang: str) -> Text:
    """Return the text of a `reply` effect after its speaker's prefix."""
    speaker = "agent" if effect.data.get("kind") == "agent" else "assistant"
    prefix = format_speaker(speaker, lang), "bold magenta"
    return build_text(prefix, join_lines(effect.data.get("text", "")))


class TurnView:
    """Formats the steps of the conversation that `simulation` addresses, in `lang`.

    With `is_brief`, the parsed turn is omitted, and only the first requirement's changes of
    phase and control mode are shown.
    """

    def __init__(self, simulation: Simulation, lang: str, *, is_brief: bool = False) -> None:
        assistant = get_assistant(simulation.get_chart(simulation.resolve_ref(None)))
        assert assistant
        self._forms = assistant.forms
        self._simulation, self._lang, self._is_brief = simulation, lang, is_brief
        self._translate = partial(translate_text, lang)

    def format_step(self, step_result: StepResult) -> list[Text]:
        """Return the lines for `step_result`. There are none if nothing visible happened."""
        if step_result.verdict is not None and step_result.verdict.duplicate:
            outcome = self._translate("it gets its first verdict again, and nothing changes")
            return [self._format_detail("repeat", outcome)]
        lines = []
        turn = step_result.step.means
        if turn is not None and not self._is_brief:
            meaning = " · ".join(self._describe_turn(turn)) or self._translate("nothing")
            lines.append(self._format_detail("understood", (meaning, "cyan")))
        effects_by_id = {effect.id: effect for effect in step_result.effects}
        for entry in step_result.entries:
            lines += self._format_entry(entry, effects_by_id)
        has_reply = any(effect.name == REPLY_EFFECT for effect in step_result.effects)
        if turn is not None and not has_reply:
            lines.append(build_text("  ", (self._translate("(no reply)"), "dim")))
        return lines

    def _format_detail(self, label: str, *parts: TextPart) -> Text:
        label_text = build_text((self._translate(label), "dim"))
        label_text.align("left", _LABEL_WIDTHS.get(self._lang, _DEFAULT_LABEL_WIDTH))
        return build_text("  ", label_text, " ", *parts)

    def _describe_turn(self, turn: Mapping[str, Any]) -> Iterator[str]:
        translate = self._translate
        for key, value in turn.items():
            if key == "confirmed" and value is False:
                yield translate("not confirmed")
            elif not value or key == "text":
                continue
            elif key == "permissions" and isinstance(value, Mapping):
                pairs = ((channel, str(item)) for channel, item in value.items() if item)
                yield from (" = ".join(map(translate, pair)) for pair in pairs)
            elif isinstance(value, Mapping):
                yield from self._describe_values(value)
            elif key == "form":
                yield translate("form {}", self._get_form_name(str(value)))
            elif key in ("refused", "retracted") and isinstance(value, list | tuple):
                names = ", ".join(self._get_field_name(str(name)) for name in value)
                yield translate(f"{key} {{}}", names)
            else:
                yield translate(key if value is True else f"{key} {abbreviate_value(value)}")

    def _describe_values(self, values: Mapping[str, Any]) -> Iterator[str]:
        for name, value in values.items():
            if value is not None:
                text = value if isinstance(value, str) else abbreviate_value(value)
                yield f"{self._get_field_name(name)} = {text}"

    def _get_form_name(self, name: str) -> str:
        """English shows the names in the assistant's file, and other languages the labels."""
        if self._lang == "en" or name not in self._forms:
            return name
        return self._forms[name].get_title(self._lang)

    def _get_field_name(self, name: str) -> str:
        if self._lang == "en":
            return name
        forms = (form for form in self._forms.values() if name in form.fields)
        return next((form.get_label(name, self._lang) for form in forms), name)

    def _format_entry(self, entry: Entry, effects_by_id: Mapping[str, Effect]) -> Iterator[Text]:
        chart, lang = self._simulation.get_chart(entry.ref), self._lang
        if entry.kind == "receipt":
            yield from self._format_receipt(entry, effects_by_id)
        elif entry.kind == "transition_rejected":
            subject = f"{entry.event} ({entry.code}): ", "red"
            reason = format_rejection_reason(chart, entry, lang)
            yield self._format_detail("rejected", subject, reason)
        elif entry.kind not in ("created", "transition"):
            lines = format_entries([entry], self._simulation.store.charts, lang)
            yield from (build_text("  ", line) for line in lines)
        elif get_chart_name(entry.ref) == "requirement" and self._is_change_shown(entry):
            number = entry.ref.rpartition(".")[2]
            prefix = "" if number == "1" else f"{self._translate('requirement {}', number)}: "
            state_change = format_state_change(entry, chart, lang), "bold green"
            yield self._format_detail("moved", prefix, state_change, (f"  {entry.event}", "dim"))

    def _is_change_shown(self, entry: Entry) -> bool:
        if entry.before in ((), entry.after):
            return False
        if not self._is_brief:
            return True
        chart = self._simulation.get_chart(entry.ref)
        has_new_headline = str(chart.configuration(entry.before)) != str(
            chart.configuration(entry.after)
        )
        return has_new_headline and entry.ref.endswith(".1")

    def _format_receipt(self, entry: Entry, effects_by_id: Mapping[str, Effect]) -> Iterator[Text]:
        receipt = entry.data or {}
        outcome = "rejected" if receipt.get("final") else receipt.get("outcome", "")
        outcome_text = self._translate(outcome.upper()), get_outcome_style(outcome)
        outcome_parts: list[TextPart] = [" → ", outcome_text]
        if outcome != "success" and entry.reason not in ("", SIMULATED_REASON):
            outcome_parts.append((f" ({entry.reason})", "dim"))
        failure_parts = [] if outcome == "success" else outcome_parts
        effect = effects_by_id.get(receipt.get("effect", ""))
        if receipt.get("name") in (EXTRACTION_EFFECT, ANSWER_EFFECT):
            if outcome not in ("success", "dropped"):  # A burst drops all but one extraction.
                yield self._format_detail("service", receipt["name"], *failure_parts)
        elif effect is None:
            effect_id = str(receipt.get("effect"))
            yield self._format_detail("service", effect_id.rpartition("#")[2], *outcome_parts)
        elif effect.name == REPLY_EFFECT:
            yield build_text(format_reply(effect, self._lang), *failure_parts)
        elif effect.name == SERVICE_EFFECT:
            operation = self._translate(effect.data["operation"])
            request = f"{operation} {effect.data['request']} r{effect.data['revision']}"
            yield self._format_detail("service", (request, "blue"), *outcome_parts)
        elif effect.name == LOOKUP_EFFECT:
            form_name = self._get_form_name(effect.data["form"])
            query = " · ".join([form_name, *self._describe_values(effect.data["fields"])])
            yield self._format_detail("lookup", (query, "blue"), *outcome_parts)
        else:
            reason = self._translate(str(effect.data.get("reason") or effect.name))
            subject = ": ".join(filter(None, (reason, join_lines(effect.data.get("text") or ""))))
            yield self._format_detail("agent", ("← ", "dim"), subject, *failure_parts)
