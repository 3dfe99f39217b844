"""Compares the result of a step with its `expect`, and builds `expect` for a recorded step."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast
from unicodedata import normalize

from phaseline.machines import BadInput, Entry, NotFound, documents
from phaseline.machines.engine import format_suggestion, serialize_data
from phaseline.machines.scenarios.steps import LOOKUP_EFFECT, REPLY_EFFECT, SERVICE_EFFECT, Expect
from phaseline.machines.scenarios.yaml_writer import format_flow

from ..handle import Handle
from .conversation_observer import ConversationObserver
from .simulation import Simulation, StepResult

_FAULT_CODES = frozenset({"error", "halted"})

type KeyPath = tuple[str, ...]


@dataclass(frozen=True)
class Mismatch:
    """A failed expectation. `path` is its keys within the step."""

    path: KeyPath
    expected: str
    actual: str


def build_expectations(simulation: Simulation, step_result: StepResult) -> Expect:
    """Return expectations that hold for `step_result`, which must be the latest step."""
    expect: dict[str, Any] = {}
    if codes := _list_rejection_codes(step_result):
        expect["rejected"] = _unwrap_single(codes)
    if _is_duplicate(step_result):
        expect["duplicate"] = True
    targets = []
    with suppress(NotFound, BadInput):
        targets = list_state_targets(simulation, step_result)
    if targets:
        expect["state"] = _unwrap_single(_list_state_names(*targets))
    target_refs = {target.ref for target in targets}
    changed_refs = [
        entry.ref
        for entry in step_result.entries
        if entry.before != entry.after and entry.ref not in target_refs
    ]
    if changed_refs:
        expect["states"] = {
            ref: _unwrap_single(_list_state_names(simulation.store.get(ref)))
            for ref in changed_refs
        }
    observer = ConversationObserver.from_step(simulation, step_result)
    observed_names = (REPLY_EFFECT, SERVICE_EFFECT, LOOKUP_EFFECT) if observer else ()
    if names := [
        effect.name for effect in step_result.effects if effect.name not in observed_names
    ]:
        expect["effects"] = {name: simulation.handler.count_delivered(name) for name in names}
    if observer:
        with suppress(NotFound):  # The conversation was erased, or its creation was rejected.
            expect |= observer.build_expectations()
    return cast(Expect, expect)


def find_mismatches(simulation: Simulation, step_result: StepResult) -> list[Mismatch]:
    """Return every expectation that `step_result`, which must be the latest step, fails."""
    expect: dict[str, Any] = dict(step_result.step.expect or {})
    mismatches = list(_check_rejections(step_result, expect.pop("rejected", ())))
    observer = ConversationObserver.from_step(simulation, step_result) if expect else None
    for key, expected in expect.items():
        try:
            mismatches += _check_key(simulation, step_result, observer, key, expected)
        except (NotFound, BadInput) as error:
            mismatches.append(Mismatch(("expect", key), format_flow(expected), str(error)))
    return mismatches


def list_state_targets(simulation: Simulation, step_result: StepResult) -> list[Handle]:
    """Return the objects that `expect.state` is about: the addressed one and its requirement."""
    target = simulation.store.get(simulation.resolve_ref(step_result.ref))
    observer = ConversationObserver.from_step(simulation, step_result)
    if observer and observer.ref == target.ref:
        return [observer.requirement, target]
    return [target]


def is_equivalent(expected: Any, actual: Any) -> bool:
    """Return whether two values are equal. An unquoted `expected` takes the type of `actual`."""
    if isinstance(expected, Mapping) and isinstance(actual, Mapping):
        has_same_keys = expected.keys() == actual.keys()
        return has_same_keys and all(is_equivalent(expected[key], actual[key]) for key in expected)
    if isinstance(expected, list | tuple) and isinstance(actual, list | tuple):
        return len(expected) == len(actual) and all(
            map(is_equivalent, expected, actual, strict=True)
        )
    if isinstance(expected, str) and isinstance(actual, str):
        return normalize("NFC", expected) == normalize("NFC", actual)
    if isinstance(actual, str) and isinstance(expected, int | float):
        expected = json.dumps(expected)
    elif isinstance(expected, str) and isinstance(actual, int | float):
        expected = documents.infer_scalar(expected)
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)


def _check_key(
    simulation: Simulation,
    step_result: StepResult,
    observer: ConversationObserver | None,
    key: str,
    expected: Any,
) -> Iterator[Mismatch]:
    path, store = ("expect", key), simulation.store
    match key:
        case "state":
            yield from _check_states(list_state_targets(simulation, step_result), expected, path)
        case "states":
            for ref, names in expected.items():
                yield from _check_states([store.get(ref)], names, (*path, ref))
        case "data":
            for ref, values in expected.items():
                yield from _check_subset(values, serialize_data(store.get(ref).data), (*path, ref))
        case "effects":
            counts = {name: simulation.handler.count_delivered(name) for name in expected}
            yield from _check_subset(expected, counts, path)
        case "duplicate":
            yield from _check_equivalent(expected, _is_duplicate(step_result), path)
        case _ if observer is None:
            raise BadInput("there is no conversation to ask.")
        case "fields" | "status" | "permissions":
            yield from _check_subset(expected, getattr(observer, key), path)
        case "gate":
            reasons = observer.gate
            if not (set(expected) <= set(reasons) if expected else not reasons):
                yield Mismatch(path, format_flow(_unwrap_single(expected)), format_flow(reasons))
        case "said":
            replies = observer.said
            if not all(any(text in reply for reply in replies) for text in expected):
                yield Mismatch(path, format_flow(_unwrap_single(expected)), format_flow(replies))
        case _:
            yield from _check_equivalent(expected, getattr(observer, key), path)


def _check_equivalent(expected: Any, actual: Any, path: KeyPath) -> Iterator[Mismatch]:
    if not is_equivalent(expected, actual):
        yield Mismatch(path, format_flow(expected), format_flow(actual))


def _check_subset(
    expected: Mapping[str, Any], actual: Mapping[str, Any], path: KeyPath
) -> Iterator[Mismatch]:
    for key, value in expected.items():
        if key in actual:
            yield from _check_equivalent(value, actual[key], (*path, key))
        else:
            message = f"there is no {key}. {format_suggestion(key, actual)}"
            yield Mismatch((*path, key), format_flow(value), message)


def _check_states(
    targets: Sequence[Handle], expected: Sequence[str], path: KeyPath
) -> Iterator[Mismatch]:
    states = {target.ref: target.state for target in targets}
    inactive = [name for name in expected if not any(name in state for state in states.values())]
    if not inactive:
        return
    actual = "; ".join(f"{ref} is {state}" for ref, state in states.items())
    valid_names = [name for target in targets for name in target.chart.names if name != "*"]
    if unknown := next((name for name in inactive if name not in valid_names), None):
        actual += f". There is no state {unknown}. {format_suggestion(unknown, valid_names)}"
    yield Mismatch(path, format_flow(_unwrap_single(expected)), actual)


def _check_rejections(step_result: StepResult, expected: Sequence[str]) -> Iterator[Mismatch]:
    """A rejection of the step's own event, an exception or a halt must be in `expected`."""
    rejections = _list_rejections(step_result)
    own_entry_id = None if step_result.verdict is None else step_result.verdict.entry.id
    failing_codes = _FAULT_CODES if _FAULT_CODES.isdisjoint(expected) else ()
    unexpected = [
        entry
        for entry in rejections
        if entry.code not in expected and (entry.id == own_entry_id or entry.code in failing_codes)
    ]
    if not unexpected and set(expected) <= {entry.code for entry in rejections}:
        return
    actual = "no rejection"
    if entry := next(iter(unexpected or rejections), None):
        actual = f"{entry.ref} rejected {entry.event} ({entry.code}): {entry.reason}"
    if expected:
        yield Mismatch(("expect", "rejected"), format_flow(_unwrap_single(expected)), actual)
    else:
        yield Mismatch((), "no rejection", actual)


def _is_duplicate(step_result: StepResult) -> bool:
    return step_result.verdict is not None and step_result.verdict.duplicate


def _list_rejections(step_result: StepResult) -> list[Entry]:
    entries = list(step_result.entries)
    if step_result.verdict is not None and step_result.verdict.duplicate:
        entries[:0] = step_result.verdict.entries
    return [entry for entry in entries if not entry.accepted]


def _list_rejection_codes(step_result: StepResult) -> list[str]:
    return list(dict.fromkeys(entry.code for entry in _list_rejections(step_result)))


def _list_state_names(*targets: Handle) -> list[str]:
    names = (name for target in targets for name in str(target.state).split(", "))
    return list(dict.fromkeys(names))


def _unwrap_single(names: Sequence[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else list(names)
