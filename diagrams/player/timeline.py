"""Converts a recording into the JSON document that the player's script displays."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from phaseline.machines import Chart, Entry
from phaseline.machines.engine import Edge, Node

from ..builders.chart_lookup import (
    RuleIndex,
    assign_css_classes,
    find_rejecting_state,
    get_chart_name,
    resolve_nodes,
)
from ..model.notation import get_state_label
from .data_history import DataHistory, flatten_data
from .effect_history import EffectHistory, EffectUpdate
from .recording import Recording, StepAnnotation
from .step_grouping import group_steps
from .texts import explain_rejection

type JsonObject = dict[str, Any]

REPLY_EFFECT = "reply"
HANDOFF_MARKER = "handoff"  # Entering or leaving a state with this in its name is a handoff.
_UNDELIVERED_STATUSES = ("retrying", "unknown", "failed")  # A drop is deliberate.


def build_timeline(recording: Recording, lang: str) -> JsonObject:
    """Return the recording's `objects`, its `steps`, and the object that is pinned at first."""
    builder = _StepBuilder(recording, lang)
    entries_by_step = group_steps(recording.trail, recording.annotations)
    steps = [builder.build_step(entries) for entries in entries_by_step]
    steps[-1]["failures"] = [asdict(failure) for failure in recording.failures]
    parents = _find_parents(recording.trail)
    subject_ref = recording.subject_ref
    return {
        "objects": list(_walk_objects(parents)),
        "pinnedRef": subject_ref if parents.get(subject_ref or "") else None,
        "steps": steps,
    }


def _find_parents(trail: Sequence[Entry]) -> dict[str, str | None]:
    """Map each ref to the object that created it, or to an earlier sibling with the same id."""
    parents: dict[str, str | None] = {}
    first_children: dict[tuple[str, str], str] = {}
    for entry in trail:
        if entry.ref in parents:
            continue
        creator = (entry.cause or "").rpartition("#")[0]
        parent = None
        if entry.kind == "created" and creator in parents:
            object_id = entry.ref.partition("/")[2]
            sibling = first_children.setdefault((creator, object_id), entry.ref)
            parent = creator if sibling == entry.ref else sibling
        parents[entry.ref] = parent
    return parents


def _walk_objects(parents: dict[str, str | None]) -> Iterator[JsonObject]:
    """Yield the objects in pre-order, so that an object's parts directly follow it."""
    children: dict[str | None, list[str]] = {}
    for ref, parent in parents.items():
        children.setdefault(parent, []).append(ref)
    stack = [(ref, 0) for ref in reversed(children[None])]
    while stack:
        ref, depth = stack.pop()
        yield {"ref": ref, "chart": get_chart_name(ref), "depth": depth}
        stack += [(child, depth + 1) for child in reversed(children.get(ref, []))]


class _ChartView:
    """Translates one chart's entries into labels, and into CSS classes of its diagram."""

    def __init__(self, chart: Chart[Any], lang: str) -> None:
        self.chart, self._lang = chart, lang
        self._css_classes = assign_css_classes(chart)
        self._rules = RuleIndex(chart)

    def format_states(self, names: Sequence[str]) -> list[str]:
        """Return each active leaf after its headline states, such as `AI_ACTIVE › RESTRICTED`."""
        labels = []
        for name in names:
            nodes = resolve_nodes(self.chart, [name])
            if not nodes:  # The state has since been removed from the chart.
                labels.append(name)
            elif not any(node.id in names for node in list(nodes[0].walk())[1:]):
                labels.append(self._format_leaf(nodes[0]))
        return labels

    def _format_leaf(self, leaf: Node) -> str:
        path = [node for node in leaf.path_from_root if node.state.headline or node is leaf]
        return " › ".join(get_state_label(self.chart, node.id, self._lang) for node in path)

    def get_highlights(self, entries: Sequence[Entry]) -> JsonObject:
        """Return the CSS classes to highlight after one object's `entries` of a step."""
        edges = self._rules.find_edges(rule for entry in entries for rule in entry.rules)
        rejecting_states = [
            find_rejecting_state(self.chart, entry)
            for entry in entries
            if entry.kind == "transition_rejected"
        ]
        before, after = entries[0].before, entries[-1].after
        highlights: dict[str, Sequence[Edge | Node]] = {
            "active": resolve_nodes(self.chart, after),
            "entered": resolve_nodes(self.chart, [name for name in after if name not in before]),
            "applied": edges,
            "rejecting": rejecting_states,
        }
        return {
            key: [self._css_classes[item] for item in items] for key, items in highlights.items()
        }


class _StepBuilder:
    """Builds steps in order, keeping the data, effect statuses and halts of the earlier ones."""

    def __init__(self, recording: Recording, lang: str) -> None:
        self._lang, self._annotations = lang, recording.annotations
        self._views = {chart.name: _ChartView(chart, lang) for chart in recording.charts}
        self._data_history = DataHistory()
        self._effect_history = EffectHistory(recording.trail, recording.effects)
        self._halted_refs: set[str] = set()

    def build_step(self, entries: Sequence[Entry]) -> JsonObject:
        trigger = entries[0]
        entries_by_ref: dict[str, list[Entry]] = {}
        effect_updates: dict[str, EffectUpdate] = {}
        for entry in entries:
            entries_by_ref.setdefault(entry.ref, []).append(entry)
            for update in self._effect_history.apply_entry(entry):
                effect_updates[update.effect.id] = update
        input_values = {
            value.strip('"')  # A chart may store the text "5" as the number 5.
            for entry in entries
            if entry.origin == "outside"
            for value in flatten_data(entry.data).values()
        }
        return {
            **asdict(self._annotations.get(trigger.id, StepAnnotation())),
            "time": f"{trigger.at:%Y-%m-%d %H:%M:%S}",
            "trigger": _describe_trigger(trigger),
            "objects": [
                self._describe_object(ref, object_entries, input_values)
                for ref, object_entries in entries_by_ref.items()
            ],
            "rejections": [
                self._describe_rejection(entry)
                for entry in entries
                if entry.kind == "transition_rejected"
            ],
            "effects": [_describe_effect(update) for update in effect_updates.values()],
            "entries": [_describe_entry(entry) for entry in entries],
            "failures": [],
        }

    def _describe_object(
        self, ref: str, entries: Sequence[Entry], input_values: set[str]
    ) -> JsonObject:
        view = self._views.get(get_chart_name(ref))
        before, after = entries[0].before, entries[-1].after
        old_states = view.format_states(before) if view else before
        new_states = view.format_states(after) if view else after
        for entry in entries:
            if entry.kind == "halted":
                self._halted_refs.add(ref)
            elif entry.kind == "released":
                self._halted_refs.discard(ref)
        changed_names = set(before) ^ set(after) if before else set()
        return {
            "ref": ref,
            "states": new_states,
            "exited": [state for state in old_states if state not in new_states],
            "entered": [state for state in new_states if state not in old_states],
            "isHandoff": any(HANDOFF_MARKER in name.casefold() for name in changed_names),
            "isHalted": ref in self._halted_refs,
            "changes": [
                {**change._asdict(), "isInput": (change.new or "").strip('"') in input_values}
                for change in self._data_history.apply_entries(view and view.chart.model, entries)
            ],
            "highlights": view.get_highlights(entries) if view else {},
        }

    def _describe_rejection(self, entry: Entry) -> JsonObject:
        view = self._views.get(get_chart_name(entry.ref))
        reason = explain_rejection(view.chart if view else None, entry, self._lang)
        return {"ref": entry.ref, "event": entry.event, "code": entry.code, "reason": reason}


def _get_sender(entry: Entry) -> str:
    return entry.origin if entry.origin in ("timer", "cascade") else entry.actor


def _describe_trigger(entry: Entry) -> JsonObject:
    """Describe a step's first entry. A user's `text` is shown as a chat message."""
    text = (entry.data or {}).get("text")
    is_message = entry.origin == "outside" and entry.actor == "user" and isinstance(text, str)
    return {
        "ref": entry.ref,
        "event": entry.event,
        "sender": _get_sender(entry),
        "text": text if is_message else None,
        "data": {} if entry.kind == "receipt" else flatten_data(entry.data),
        "isErased": entry.erased,
    }


def _describe_effect(update: EffectUpdate) -> JsonObject:
    """Describe an effect. A reply's `text` is shown as a chat message."""
    effect = update.effect
    text = effect.data.get("text")
    return {
        "id": effect.id,
        "ref": effect.owner,
        "name": effect.name,
        "status": update.status,
        "isUndelivered": update.status in _UNDELIVERED_STATUSES,
        "reason": update.reason,
        "sender": "human" if effect.data.get("kind") == "agent" else "assistant",
        "text": text if effect.name == REPLY_EFFECT and isinstance(text, str) else None,
        "data": flatten_data(effect.data),
    }


def _describe_entry(entry: Entry) -> JsonObject:
    return {
        "id": entry.id,
        "ref": entry.ref,
        "event": entry.event,
        "code": entry.code,
        "sender": _get_sender(entry),
        "reason": entry.reason,
        "rules": entry.rules,
        "data": flatten_data(entry.data),
    }
