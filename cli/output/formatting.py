"""Short text forms of values, states, state changes and effects."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from phaseline.machines import Chart, Configuration, Effect, Entry
from phaseline.machines.engine import OPEN_STATUSES
from phaseline.machines.scenarios.yaml_writer import format_flow
lazy from phaseline.diagrams import explain_rejection
lazy from phaseline.diagrams.model.notation import get_state_label

MAX_VALUE_LENGTH = 400

OUTCOME_STYLES = {"success": "green", "failure": "red", "rejected": "red"}


def abbreviate_value(value: Any) -> str:
    """Return `value` as flow-style YAML of at most `MAX_VALUE_LENGTH` characters."""
    text = format_flow(value)
    return text if len(text) <= MAX_VALUE_LENGTH else f"{text[:MAX_VALUE_LENGTH]}…"


def get_outcome_style(outcome: str) -> str:
    """Return the Rich style for a receipt's `outcome`."""
    return OUTCOME_STYLES.get(outcome, "yellow")


def join_lines(text: object) -> str:
    """Return `text` on one line, with a slash for each line break."""
    return " / ".join(str(text).splitlines())


def format_state_label(chart: Chart[Any], name: str, lang: str | None) -> str:
    """Return the label of state `name` in `lang`. English output does not import `diagrams`."""
    return get_state_label(chart, name, lang) if lang and lang != "en" else name


def format_rejection_reason(chart: Chart[Any] | None, entry: Entry, lang: str | None) -> str:
    """Return why `entry` was rejected, in `lang`."""
    return explain_rejection(chart, entry, lang) if lang and lang != "en" else entry.reason


def list_headline_names(state: Configuration) -> list[str]:
    """Return the names by which `state` is printed."""
    return str(state).split(", ")


def format_state(chart: Chart[Any], state: Configuration, lang: str | None) -> str:
    """Return the active states, each as `label (name)` if it has a label in `lang`."""
    labels = {name: format_state_label(chart, name, lang) for name in list_headline_names(state)}
    return ", ".join(
        name if label == name else f"{label} ({name})" for name, label in labels.items()
    )


def format_state_change(entry: Entry, chart: Chart[Any] | None, lang: str | None = None) -> str:
    """Return `A → B` for the states that `entry` exited and entered, or "" if there are none.

    Without `chart`, the stored state names are used as they are.
    """
    before, after = entry.before, entry.after
    if before == after:
        return ""
    if chart:
        headlines_before, headlines_after = (
            _list_stored_headlines(chart, names) for names in (before, after)
        )
        if headlines_before != headlines_after:
            before, after = headlines_before, headlines_after
    exited = _join_labels(chart, [name for name in before if name not in after] or before, lang)
    entered = _join_labels(chart, [name for name in after if name not in before] or after, lang)
    return f"{exited} → {entered}" if exited else entered


def _list_stored_headlines(chart: Chart[Any], names: Sequence[str]) -> tuple[str, ...]:
    state = chart.configuration(names) if names else None
    return tuple(list_headline_names(state) if state else names)


def _join_labels(chart: Chart[Any] | None, names: Iterable[str], lang: str | None) -> str:
    return ", ".join(format_state_label(chart, name, lang) if chart else name for name in names)


def describe_effect_progress(effect: Effect, now: datetime) -> str:
    """Return what `effect` is waiting for, and the reason in its last receipt."""
    reason = f" ({effect.reason})" if effect.reason else ""
    return f"{_describe_wait(effect, now)}{reason}".strip()


def _describe_wait(effect: Effect, now: datetime) -> str:
    if effect.status not in OPEN_STATUSES:
        return ""
    if effect.receipt:
        return f"its receipt, {effect.receipt.outcome}, is held until its object is released"
    if effect.due is None:
        if effect.status == "unknown":
            return "waits to be resolved"
        return "waits for an earlier effect, or for its object's release"
    due_text = f"{effect.due:%F %T} UTC"
    if effect.status == "delivering":
        return f"its lease {'ends' if effect.due > now else 'ended'} at {due_text}"
    return f"next try at {due_text}" if effect.due > now else "waits for a worker"
