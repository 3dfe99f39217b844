"""Formats stored trail entries and verdicts, with the cause of each entry."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import typer
from msgspec.structs import asdict
lazy from rich.text import Text

from phaseline.machines import Chart, Entry, NotFound, Verdict
from phaseline.machines.scenarios.payloads import get_chart_name
from phaseline.persistence import Store

from ..console import TextPart, build_text, print_blocks, print_json, print_line
from .formatting import abbreviate_value, format_rejection_reason, format_state_change

MAX_INDENT_DEPTH = 8


def serialize_entry(entry: Entry) -> dict[str, Any]:
    """Return the JSON form of `entry`."""
    return {"id": entry.id, **asdict(entry), "at": entry.at.isoformat(), "source": entry.source}


def find_entry(store: Store, entry_id: str) -> Entry | None:
    """Return the entry `entry_id`, such as `task/t1#3`, or None if it is not stored."""
    ref, _, sequence_number = entry_id.rpartition("#")
    # An object's first stored entry has no predecessor to page from.
    for after in (f"{ref}#{int(sequence_number) - 1}", None):
        with suppress(NotFound):
            entries = store.log(ref, after=after, limit=1)
            return entries[0] if entries and entries[0].id == entry_id else None
    return None


def load_commit(store: Store, entry: Entry) -> list[Entry]:
    """Return the entries that were committed with `entry`, starting with their input."""
    root = find_entry(store, entry.root) if entry.root else entry
    caused_entries = store.log(root=entry.root or entry.id)
    return [root, *caused_entries] if root else caused_entries


class TrailFormatter:
    """Formats the entries of `store`, including those of charts that it has no definition for."""

    def __init__(self, store: Store, lang: str | None = None) -> None:
        self._store, self._lang = store, lang
        self._chart_names = set(store.charts.names)
        self._state_change_cache: dict[object, str] = {}

    def format_lines(self, entries: Sequence[Entry]) -> Iterator[Text]:
        """Yield a line for each entry, which is indented if its cause is among `entries`."""
        entries_by_id = {entry.id: entry for entry in entries}
        for entry in entries:
            indent = "  " if entry.cause in entries_by_id else ""
            line = build_text(_format_timestamp(entry), indent, *self._format_entry(entry))
            if entry.cause:
                cause = entries_by_id.get(entry.cause) or find_entry(self._store, entry.cause)
                cause_text = f"  ← {entry.cause} {cause.event if cause else '(pruned)'}"
                line = build_text(line, (cause_text, "dim"))
            yield line

    def format_tree(self, commit: Sequence[Entry], *, timestamps: bool = True) -> Iterator[Text]:
        """Yield the entries of one commit, each indented below its cause."""
        entry_ids = {entry.id for entry in commit}
        children: defaultdict[str | None, list[Entry]] = defaultdict(list)
        for entry in reversed(commit):
            children[entry.cause if entry.cause in entry_ids else None].append(entry)
        stack = [(entry, 0) for entry in children[None]]
        while stack:
            entry, depth = stack.pop()
            stack += [(child, depth + 1) for child in children[entry.id]]
            prefix = _format_timestamp(entry) if timestamps else ""
            indent = "  " * min(depth, MAX_INDENT_DEPTH)
            yield build_text(prefix, indent, *self._format_entry(entry))

    def _format_entry(self, entry: Entry) -> Iterator[TextPart]:
        data = entry.data or {}
        yield f"{entry.id} ", "cyan"
        if entry.kind == "receipt" and data:
            outcome = str(data.get("outcome"))
            yield f"receipt for {_shorten_effect_id(str(data.get('effect')))}: "
            yield outcome, "green" if outcome == "success" else "yellow"
            data = data.get("result") or {}
        elif entry.kind == "transition_rejected":
            yield f"✗ {entry.event} rejected ({entry.code})", "red"
        else:
            yield entry.event, "bold red" if entry.kind == "halted" else "bold"
        if entry.before != entry.after:
            yield ": "
            yield self._format_state_change(entry), "green"
        if not entry.accepted and entry.reason:
            yield f": {format_rejection_reason(self._find_chart(entry), entry, self._lang)}"
        elif entry.reason:
            yield f" ({entry.reason})"
        if not entry.cause:
            sender = "timer" if entry.origin == "timer" else entry.actor
            yield f" [{sender}, id {entry.event_id}]" if entry.event_id else f" [{sender}]", "dim"
            if data:
                yield f" {abbreviate_value(data)}", "dim"
        if entry.erased and entry.kind != "erased":
            yield " (content erased)", "dim"
        if entry.removed:
            yield f" (credentials removed: {', '.join(entry.removed)})"
        if entry.effects:
            yield f" ⇒ {', '.join(map(_shorten_effect_id, entry.effects))}", "blue"

    def _find_chart(self, entry: Entry) -> Chart[Any] | None:
        name = get_chart_name(entry.ref)
        return self._store.charts[name] if name in self._chart_names else None

    def _format_state_change(self, entry: Entry) -> str:
        chart = self._find_chart(entry)
        key = chart, entry.before, entry.after
        if key not in self._state_change_cache:
            self._state_change_cache[key] = format_state_change(entry, chart, self._lang)
        return self._state_change_cache[key]


def _shorten_effect_id(effect_id: str) -> str:
    return effect_id.rpartition("#")[2]


def _format_timestamp(entry: Entry) -> TextPart:
    return f"{entry.at.isoformat(' ', 'seconds')[:19]}  ", "dim"


def exit_with_verdict(
    store: Store, verdict: Verdict, json: bool, lang: str | None = None
) -> NoReturn:
    """Print `verdict` and its entries. Exit with 0 if it is accepted, and with 1 otherwise."""
    if json:
        ref = verdict.entry.ref
        state = next(entry.after for entry in reversed(verdict.entries) if entry.ref == ref)
        result: dict[str, Any] = {"ref": ref, "event": verdict.entry.event, "state": state}
        for key in ("accepted", "code", "reason", "duplicate", "removed"):
            result[key] = getattr(verdict, key)
        print_json(result | {"entries": list(map(serialize_entry, verdict.entries))})
    else:
        if verdict.duplicate:
            print_line("This is a repeat, so nothing changes. The first time:")
        print_blocks(*TrailFormatter(store, lang).format_tree(verdict.entries, timestamps=False))
    raise typer.Exit(0 if verdict else 1)
