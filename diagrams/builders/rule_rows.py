"""Builds the text rows for rules and rejections, on an arrow or inside a state."""

from collections.abc import Mapping, Sequence
from typing import Any

from phaseline.machines import Chart

from ..model.notation import (
    build_action_spans,
    build_guard_spans,
    format_event,
    format_target_notes,
    join_row,
)
from ..model.scene import Row, Span
from ..model.translations import translate_text
from .chart_lookup import assign_css_classes
from .overlay import Overlay, RejectionKind, format_step_numbers
from .rule_groups import RuleGroup, find_common_actions

MAX_REJECTION_KINDS = 6  # per state, because senders can use any number of unknown event names


class RuleRowBuilder:
    """Writes the rules of one chart as `event [guard] / action`, with the overlay's numbers."""

    def __init__(self, chart: Chart[Any], overlay: Overlay, lang: str) -> None:
        self._chart, self._overlay, self._lang = chart, overlay, lang
        self._css_classes = assign_css_classes(chart)
        self._common_actions = find_common_actions(chart)

    def build_common_action_rows(self) -> list[Row]:
        """Return a row for the actions that every rule runs, if there are any."""
        common = self._common_actions
        if not common.sequence:
            return []
        covers_all = len(common.edges) == len(self._chart.edges)
        scope = "every rule" if covers_all else "every rule except timeouts"
        scope_span = Span(translate_text(self._lang, scope), "note")
        return [[scope_span, *build_action_spans(common.sequence)]]

    def build_rule_rows(self, groups: Sequence[RuleGroup]) -> list[Row]:
        """Return rows for `groups`. Adjacent rules with equal guards and actions share a row."""
        behaviors = {group: self._build_behavior_spans(group) for group in groups}
        runs: list[list[RuleGroup]] = []
        for group, behavior in behaviors.items():
            if runs and behavior and behavior == behaviors[runs[-1][0]]:
                runs[-1].append(group)
            else:
                runs.append([group])
        rows = []
        for run in runs:
            row: Row = []
            for group in run:
                if row:
                    row[-1].text += ","
                row += self._build_event_spans(group)
            rows.append([*row, *behaviors[run[0]]])
        return _merge_duplicate_rows(rows) if len(rows) > 1 else rows

    def build_event_rows(self, groups: Sequence[RuleGroup]) -> list[Row]:
        """Return a row per event name, with the whole rules as its tooltip."""
        groups_by_event: dict[str, list[RuleGroup]] = {}
        for group in groups:
            groups_by_event.setdefault(format_event(group.rule, self._lang), []).append(group)
        rows = []
        for event, event_groups in groups_by_event.items():
            edges = [edge for group in event_groups for edge in group.edges]
            tooltip = "; ".join(map(join_row, self.build_rule_rows(event_groups)))
            rows.append([Span(event, "event", [self._css_classes[e] for e in edges], tooltip)])
        return rows

    def build_rejection_rows(self, steps_by_kind: Mapping[RejectionKind, list[int]]) -> list[Row]:
        """Return a row per kind of rejection. Beyond the limit, older kinds share one row."""
        kinds = list(steps_by_kind.items())
        if len(kinds) > MAX_REJECTION_KINDS:
            older_steps = [step for _, steps in kinds[:-MAX_REJECTION_KINDS] for step in steps]
            summary = RejectionKind("…", str(len(older_steps)))
            kinds = [(summary, older_steps), *kinds[-MAX_REJECTION_KINDS:]]
        prefix = translate_text(self._lang, "rejected")
        return [
            [
                Span(format_step_numbers(steps), "rejected_step"),
                Span(f"{prefix}: {kind.event}", "rejected"),
                Span(f"({kind.code})", "rejected"),
            ]
            for kind, steps in kinds
        ]

    def _build_behavior_spans(self, group: RuleGroup) -> Row:
        own_actions = self._common_actions.get_own_actions(group.rule)
        return [*build_guard_spans(group.rule.guards), *build_action_spans(own_actions)]

    def _build_event_spans(self, group: RuleGroup) -> Row:
        overlay = self._overlay
        steps = [step for edge in group.edges for step in overlay.transition_steps.get(edge, ())]
        internal_count = sum(overlay.internal_counts[edge] for edge in group.edges)
        usage = f"{internal_count}×" if internal_count else format_step_numbers(steps)
        css_classes = [self._css_classes[edge] for edge in group.edges]
        spans = [Span(usage, "step")] if usage else []
        spans.append(
            Span(format_event(group.rule, self._lang), "taken" if usage else "event", css_classes)
        )
        if group.priority:
            template = "(try {})" if group.rule.guards or group.priority == 1 else "(else)"
            spans.append(Span(translate_text(self._lang, template, group.priority), "priority"))
        return [
            *spans,
            *(Span(note, "note") for note in format_target_notes(group.rule, self._lang)),
        ]


def _merge_duplicate_rows(rows: Sequence[Row]) -> list[Row]:
    """The children of a collapsed state can have identical rules."""
    rows_by_text: dict[tuple[str, ...], Row] = {}
    for row in rows:
        first_row = rows_by_text.setdefault(tuple(span.text for span in row), row)
        for first_span, span in zip(first_row, row, strict=True):
            first_span.css_classes = [*dict.fromkeys([*first_span.css_classes, *span.css_classes])]
    return list(rows_by_text.values())
