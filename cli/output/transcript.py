"""Formats a simulated step: its input, state changes, rejections and effects."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from rich.text import Text

from phaseline.machines import Effect, Entry
from phaseline.machines.durations import format_duration
from phaseline.machines.engine import Registry
from phaseline.machines.scenarios.payloads import get_chart_name
from phaseline.machines.scenarios.steps import (
    ALL_EFFECTS,
    REPLY_EFFECT,
    SIMULATED_REASON,
    TURN_EVENT,
    Step,
)
from phaseline.persistence.simulation.simulation import StepResult

from ..console import TextPart, build_text
from .formatting import (
    abbreviate_value,
    format_rejection_reason,
    format_state_change,
    get_outcome_style,
    join_lines,
)

_FIELDS_CHANGED = "fields_changed"


def format_step(step_result: StepResult, charts: Registry, lang: str = "en") -> list[Text]:
    """Return a line for the step, followed by indented lines for what it caused."""
    verdict, entries = step_result.verdict, step_result.entries
    if verdict and verdict.entry.event == TURN_EVENT and not verdict.removed:
        # The heading already shows the turn, so its entry matters only if it changed a state.
        turn_id = verdict.entry.id
        entries = [entry for entry in entries if entry.id != turn_id or entry.before != entry.after]
    details = format_entries(entries, charts, lang, step_result.effects)
    if verdict is not None and verdict.duplicate:
        repeat = f"a repeat of {verdict.entry.id} ({verdict.code}): nothing changes"
        details.insert(0, build_text(repeat))
    elif verdict and not details:
        has_new_values = any(entry.event == _FIELDS_CHANGED and entry.changes for entry in entries)
        outcome = "the values are kept" if has_new_values else "no state changes"
        details = [build_text(f"no reply, and {outcome}", style="dim")]
    heading = build_text(*_format_heading(step_result.step))
    return [heading, *(build_text("  ", line) for line in details)]


def format_entries(
    entries: Sequence[Entry], charts: Registry, lang: str = "en", effects: Iterable[Effect] = ()
) -> list[Text]:
    """Return a line for each input, state change, rejection, receipt and undelivered effect.

    `effects` supplies the payloads of the effects that the entries name.
    """
    effects_by_id = {effect.id: effect for effect in effects}
    settled_ids = {(entry.data or {}).get("effect") for entry in entries if entry.kind == "receipt"}
    lines = []
    for entry in entries:
        if parts := list(_format_entry(entry, charts, lang, effects_by_id)):
            lines.append(build_text(*parts))
        for effect_id in entry.effects:
            if effect_id not in settled_ids:
                lines.append(build_text(("… ", "yellow"), effect_id, (" waits", "dim")))
    return lines


def _format_heading(step: Step) -> Iterator[TextPart]:
    settings = [
        f"{'every handler' if name == ALL_EFFECTS else name} now answers {outcome}"
        for name, outcome in (step.service or {}).items()
    ]
    settings += [
        f"{name} now returns {abbreviate_value(result)}"
        for name, result in (step.results or {}).items()
    ]
    if settings:
        yield "; ".join(settings) + ("; " if step.action else ""), "bold"
    if step.messages or step.means is not None:
        yield from _format_turn(step)
    elif step.send is not None:
        yield step.send, "bold"
        if step.to:
            yield f" to {step.to}"
    elif step.action or not settings:
        yield _describe_action(step), "bold"
    if step.actor:
        yield f" as {step.actor}"
    if step.data:
        yield f" {abbreviate_value(step.data)}", "dim"
    if step.guards:
        yield f" guards {abbreviate_value(step.guards)}", "dim"


def _format_turn(step: Step) -> Iterator[TextPart]:
    turn = dict(step.means or {})
    turn_text = turn.pop("text", None)
    text = " / ".join(step.messages) if step.messages else step.say or turn_text
    yield "user: ", "bold cyan"
    if not text:
        yield abbreviate_value(turn)
        return
    yield str(text), "bold"
    if turn:
        yield f"  {abbreviate_value(turn)}", "dim"


def _describe_action(step: Step) -> str:
    if step.advance is not None:
        return f"{format_duration(step.advance)} later"
    if step.receipt:
        return f"receipt: {step.receipt}"
    if step.restart:
        return "restart"
    return f"{step.action} {getattr(step, step.action)}" if step.action else "expect"


def _format_entry(
    entry: Entry, charts: Registry, lang: str, effects_by_id: Mapping[str, Effect]
) -> Iterator[TextPart]:
    if entry.kind == "receipt":
        yield from _format_receipt(entry, effects_by_id)
    elif entry.kind == "transition_rejected":
        yield f"✗ {entry.ref} rejected {entry.event} ({entry.code}): ", "red"
        yield format_rejection_reason(charts[get_chart_name(entry.ref)], entry, lang)
    elif entry.kind in ("created", "transition"):
        yield from _format_transition(entry, charts, lang)
    else:
        yield f"{entry.ref} {entry.kind}", "bold red" if entry.kind == "halted" else "bold"
        if entry.reason:
            yield f": {entry.reason}"


def _format_transition(entry: Entry, charts: Registry, lang: str) -> Iterator[TextPart]:
    state_change = format_state_change(entry, charts[get_chart_name(entry.ref)], lang)
    invalidated = ", ".join(_describe_invalidated_fields(entry))
    if not (state_change or invalidated or entry.origin in ("outside", "timer")):
        return
    yield f"{entry.ref} ", "dim"
    yield f"{entry.event} (timer): " if entry.origin == "timer" else f"{entry.event}: "
    if state_change:
        yield state_change, "bold green"
    if invalidated:
        yield f"; {invalidated}" if state_change else invalidated, "yellow"
    if not (state_change or invalidated):
        yield "applied", "green"
        if entry.changes and entry.event != TURN_EVENT:
            yield f", now {abbreviate_value(entry.changes)}", "dim"
    if entry.removed:
        yield f" (credentials removed: {', '.join(entry.removed)})"


def _describe_invalidated_fields(entry: Entry) -> Iterator[str]:
    """Yield the fields that a requirement's entry left without a valid value."""
    if entry.event == _FIELDS_CHANGED and entry.ref.startswith("requirement/") and entry.changes:
        for name, field in (entry.data or {}).get("fields", {}).items():
            if (status := field.get("status", "UNKNOWN")) != "VALID":
                yield f"{name} is {status}"


def _format_receipt(entry: Entry, effects_by_id: Mapping[str, Effect]) -> Iterator[TextPart]:
    receipt = entry.data or {}
    effect = effects_by_id.get(receipt.get("effect", ""))
    outcome = receipt.get("outcome", "erased")
    if effect is None:
        yield f"⇐ {receipt.get('effect', entry.ref)}", "blue"
    elif effect.name == REPLY_EFFECT and "text" in effect.data:
        yield "agent: " if effect.data.get("kind") == "agent" else "assistant: ", "bold magenta"
        yield join_lines(effect.data["text"])
        if outcome == "success":
            return
    else:
        yield f"⇒ {effect.name}", "blue"
        if effect.data:
            yield f" {abbreviate_value(effect.data)}", "dim"
    yield ": "
    yield "rejected" if receipt.get("final") else outcome, get_outcome_style(outcome)
    if entry.reason not in ("", SIMULATED_REASON):
        yield f" ({entry.reason})", "dim"
