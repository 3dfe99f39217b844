"""Runs a stored commit's command again, and finds where the two results first differ."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import zip_longest
from typing import Any, NamedTuple

from msgspec.structs import replace

from phaseline.machines import Entry
from phaseline.machines.engine import (
    ADOPTED,
    EMPTY,
    Command,
    Commit,
    FireTimers,
    Message,
    ReleaseObject,
    ReplayReceipt,
    ScheduledTimer,
    SendEvent,
    build_commits,
)

from .replayed_object import format_states, parse_receipt
from .repository import NotReplayable, ReplayRepository

_GUARD_NAMES = re.compile(r" \[.*\](?= -> |$)")
_MISSING = sentinel("_MISSING")


class Divergence(NamedTuple):
    entry: Entry
    description: str


def rerun_commit(repository: ReplayRepository, stored: Sequence[Entry]) -> Commit:
    """Return the first commit that the command of `stored` now builds. Raises `NotReplayable`."""
    repository.read_refs.clear()
    repository.searches.clear()
    if stored[0].root or any(entry.erased for entry in stored):
        raise NotReplayable
    receipts = filter(None, map(parse_receipt, stored[1:]))
    repository.unstarted_effect_ids = {effect_id for effect_id, _ in receipts}
    command, now = _rebuild_command(repository, stored)
    commits = build_commits(repository.registry, repository, now, command).commits
    return commits[0] if commits else Commit()


def _rebuild_command(
    repository: ReplayRepository, stored: Sequence[Entry]
) -> tuple[Command, datetime]:
    root = stored[0]
    if root.kind == "receipt":
        return ReplayReceipt(root, next(iter(stored[1:]), None)), root.at
    if root.kind == "released":
        return ReleaseObject(root.ref, root.reason), root.at
    if root.origin == "timer":
        return FireTimers(root.ref), min(_prepare_timer(repository, root) or root.at, root.at)
    if root.origin != "outside" or not root.kind.startswith(("created", "transition")):
        raise NotReplayable
    message = Message(root.ref, root.event, root.data, root.actor, event_id=root.event_id)
    chart = repository.load_object(root.ref).chart
    message.creating = root.kind == "created" or (
        root.event == "created" and root.event not in chart.events
    )
    if root.kind == "created" and root.reason == ADOPTED:
        message.adopted_states = root.after
    return SendEvent(message), root.at


def _prepare_timer(repository: ReplayRepository, root: Entry) -> datetime | None:
    """Return when the object's next timer is due, adding the one that fired if it is not known."""
    replayed, snapshot = repository.get_replayed(root.ref), repository.load_object(root.ref)
    placeholder = ScheduledTimer(root.at, "", root.event)  # its state is not known
    is_known = any(replace(timer, state="") == placeholder for timer in replayed.timers)
    if not replayed.is_complete and not is_known:
        timers = tuple(sorted((placeholder, *replayed.timers)))
        repository.mark_changed(root.ref, replace(snapshot, timers=timers))
    return repository.load_object(root.ref).due


def find_divergence(
    repository: ReplayRepository, stored: Sequence[Entry], commit: Commit, is_other_chart: bool
) -> Divergence | None:
    """Return the first entry at which `commit` differs from `stored`, and how.

    With `is_other_chart`, only outcomes count, and not the fields that only one chart has.
    """
    for old, new in zip_longest(stored, commit.trail):
        if new is None:
            return Divergence(old, f"{old.event} happened, and in the replay it does not.")
        is_same_timer = old and (old.origin, old.ref, old.at) == ("timer", new.ref, new.at)
        if new.origin == "timer" and not is_same_timer:
            return Divergence(
                new, f"in the replay the timer for {new.event} fires at {new.at:%F %T} UTC."
            )
        if old is None or (old.ref, old.event) != (new.ref, new.event):
            ending = f", not {old.event} to {old.ref}" if old else " as well"
            cause = next((entry for entry in stored if entry.id == new.cause), stored[0])
            return Divergence(
                cause, f"in the replay {cause.event} sends {new.event} to {new.ref}{ending}."
            )
        description = (
            _compare_outcomes(old, new)
            or _compare_changes(repository, old, new, is_other_chart)
            or (None if is_other_chart else _compare_attributes(old, new))
            or _compare_effects(repository, new, commit)
        )
        if description:
            return Divergence(old, description)
    return None


def _compare_outcomes(old: Entry, new: Entry) -> str | None:
    event = old.event
    if (old.code, old.kind) != (new.code, new.kind):
        ending = f": {new.reason}" if new.reason else "."
        return (
            f"{event} was {_format_code(old)}, and in the replay it is {_format_code(new)}{ending}"
        )
    if old.after != new.after:
        expected, actual = format_states(old.after), format_states(new.after)
        return f"{event} led to {expected}, and in the replay to {actual}."
    if old.effects != new.effects:
        return f"{event} emitted {_format_effects(old)}, and in the replay {_format_effects(new)}."
    return None


def _compare_changes(
    repository: ReplayRepository, old: Entry, new: Entry, is_other_chart: bool
) -> str | None:
    if old.changes == new.changes:
        return None
    paths = find_unequal_keys(old.changes, new.changes)
    chart = repository.get_chart(old.ref.partition("/")[0])
    if is_other_chart and chart and chart.model:
        unshared = {
            *find_unshared_fields(old, new),
            *repository.get_replayed(old.ref).unshared_fields,
        }
        paths = [
            path
            for path in find_unequal_keys(
                _flatten_changes(old.changes), _flatten_changes(new.changes)
            )
            if (field := path.partition(".")[0]) in chart.model.model_fields
            and not unshared & {field, path}
        ]
    return f"in the replay {old.event} gives other values to {', '.join(paths)}." if paths else None


def _compare_attributes(old: Entry, new: Entry) -> str | None:
    if old.rules != new.rules and _strip_guard_names(old) != _strip_guard_names(new):
        return f"the entry for {old.event} has other `rules` than in the replay."
    for name in ("data", "actor", "origin", "at", "related", "cause"):
        if (getattr(old, name) or None) != (getattr(new, name) or None):
            return f"the entry for {old.event} has other `{name}` than in the replay."
    return None


def _strip_guard_names(entry: Entry) -> list[str]:
    """Renaming a guard changes nothing that happened."""
    return [_GUARD_NAMES.sub("", rule) for rule in entry.rules]


def _compare_effects(repository: ReplayRepository, entry: Entry, commit: Commit) -> str | None:
    for effect_id in entry.effects:
        stored = repository.stored.get_effect(effect_id)
        if stored and (keys := find_unequal_keys(stored.data, commit.outbox[effect_id].data)):
            return f"in the replay the effect {effect_id} has other values of {', '.join(keys)}."
    return None


def find_unshared_fields(old: Entry, new: Entry) -> tuple[str, ...]:
    """Return the data fields, and keys in them, that only one of two creation entries has."""
    if old.kind != "created":
        return ()
    old_paths, new_paths = (
        {*(entry.changes or ()), *_flatten_changes(entry.changes)} for entry in (old, new)
    )
    return tuple(old_paths ^ new_paths)


def _flatten_changes(changes: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return `changes` with `field.key` for each item of a mapping, such as a form's fields."""
    flat: dict[str, Any] = {}
    for name, value in (changes or EMPTY).items():
        if isinstance(value, Mapping):
            flat |= {f"{name}.{key}": item for key, item in value.items()}
        else:
            flat[name] = value
    return flat


def _format_code(entry: Entry) -> str:
    return "applied" if entry.accepted else f"rejected ({entry.code})"


def _format_effects(entry: Entry) -> str:
    return ", ".join(effect_id.rpartition("#")[2] for effect_id in entry.effects) or "nothing"


def find_unequal_keys(
    first: Mapping[str, Any] | None, second: Mapping[str, Any] | None
) -> list[str]:
    """Return the keys under which two mappings differ. Their values may be private."""
    first, second = first or EMPTY, second or EMPTY
    return [
        key for key in {**first, **second} if first.get(key, _MISSING) != second.get(key, _MISSING)
    ]
