"""Converts a stored history to a scenario, by applying its inputs to a simulation.

The compact form is tried first: whole seconds, and no steps for effects that simply succeeded.
A scenario is returned only if it reproduces the stored verdicts and states, and passes when parsed.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import Any

from pydantic_core import to_jsonable_python

from phaseline.machines import BUILT_IN, BadInput, Chart, Entry, NotFound, documents
from phaseline.machines.documents import Document
from phaseline.machines.engine import ADOPTED, ClaimEffect
from phaseline.machines.scenarios.parser import parse_scenario
from phaseline.machines.scenarios.payloads import (
    get_chart_name,
    get_default_payload,
    is_conversation,
)
from phaseline.machines.scenarios.steps import ALL_EFFECTS, TURN_EVENT, Step
from phaseline.machines.scenarios.yaml_writer import format_scenario

from ..delivery.handlers import Handler
from ..replay.history import read_history
from ..store import Store
from .expectations import build_expectations
from .runner import run_scenario
from .simulation import Simulation, StepResult

type Commits = Sequence[Sequence[Entry]]

_MAINTENANCE_KINDS = ("upgraded", "restored", "pruned")


@dataclass(frozen=True)
class ExportedScenario:
    """A scenario's keys and steps. If `has_erased_data`, examples replace some payloads."""

    header: dict[str, Any]
    steps: list[Step]
    has_erased_data: bool


def export_scenario(store: Store, ref: str, user_charts: Sequence[Chart[Any]]) -> ExportedScenario:
    """Return a passing scenario for the history of `ref` and of the objects it depends on.

    Args:
        store: The store that holds the history.
        ref: The object, as `chart/id`.
        user_charts: The application's charts.

    Raises:
        BadInput: The charts do not reproduce the stored history.
    """
    last_error = None
    for thorough in (False, True):
        all_commits = read_history(store.executor, ref, thorough)
        commits = [commit for commit in all_commits if commit[0].kind not in _MAINTENANCE_KINDS]
        has_erased_data = any(commit[0].erased for commit in commits)
        for candidate, compact in product(
            (commits, _remove_invalid_inputs(commits)), (True, False)
        ):
            try:
                recorder = _ScenarioRecorder(store, candidate, compact)
                header = {"title": f"The history of {ref}"} | recorder.record_steps(user_charts)
                _verify_scenario_text(format_scenario(recorder.steps, **header), user_charts)
            except (BadInput, NotFound) as error:
                last_error = error
            else:
                return ExportedScenario(header, recorder.steps, has_erased_data)
    cause = "Was it stored under another chart or form?"
    if has_erased_data:
        cause = "Part of it is erased."
    raise BadInput(f"the history of {ref} cannot be played again: {last_error} {cause}")


class _ScenarioRecorder:
    """Applies the input of each commit to a simulation, and records it in `steps`."""

    _simulation: Simulation

    def __init__(self, store: Store, commits: Commits, compact: bool) -> None:
        if not commits:
            raise BadInput("nothing is left of it.")
        self.steps: list[Step] = []
        self._charts, self._commits, self._compact = store.charts, commits, compact
        self._roots = [commit[0] for commit in commits]
        self._deferred_effects = _find_irregular_effects(commits) if compact else [ALL_EFFECTS]
        self._reused_event_ids = {
            root.event_id for root in self._roots if root.code == "event_id_reused"
        }
        # By owner and effect name. Only the first pending effect of a queue can be claimed.
        self._unsettled_queues: defaultdict[str, deque[str]] = defaultdict(deque)
        self._last_receipt_indexes = {
            _get_effect_id(root): index
            for index, root in enumerate(self._roots)
            if _is_handler_receipt(root)
        }

    def record_steps(self, user_charts: Sequence[Chart[Any]]) -> dict[str, Any]:
        """Fill `steps` and return the header. Raise `BadInput` if the outcome differs."""
        first_root = self._roots[0]
        first_step = self._build_event_step(first_root, None)
        creates_in_header = first_root.kind == "created" and first_step.keys() <= {"create", "data"}
        chart_name, _, id = first_root.ref.partition("/")
        data, start = first_step.get("data"), self._get_timestamp(first_root)
        chart = self._charts[chart_name] if creates_in_header else None
        with Simulation(
            chart, data, id=id, charts=user_charts, start=start, late=self._deferred_effects
        ) as self._simulation:
            for step_result in self._simulation.history:
                self._track_effects(step_result)
            for index in range(1 if creates_in_header else 0, len(self._roots)):
                self._record_input(index)
            if not self.steps:
                self._apply_step(to=first_root.ref)
            stored_entries = (entry for commit in self._commits for entry in commit)
            _compare_trails(stored_entries, self._simulation.store.log())
        header = {"chart": chart_name, "id": id, "data": data} if creates_in_header else {}
        return header | {"start": start, "late": self._deferred_effects or None}

    def _get_timestamp(self, entry: Entry) -> datetime:
        return entry.at.replace(microsecond=0) if self._compact else entry.at

    def _record_input(self, index: int) -> None:
        root = self._roots[index]
        effect_id = _get_effect_id(root)
        is_deferred = effect_id and self._simulation.handler.is_deferred(_get_name(effect_id))
        if root.origin == "receipt" and not is_deferred:
            return
        self._deliver_in_flight_effects(index, effect_id)
        elapsed = self._get_timestamp(root) - self._simulation.clock.now
        if elapsed.total_seconds() > 0:
            self._apply_step(advance=elapsed)
        if effect_id:
            self._record_receipt(root, effect_id)
        elif root.kind == "released":
            self._apply_step(release=root.ref)
        elif root.kind == "erased":
            self._apply_step(erase=root.ref)
        elif root.origin != "timer":
            self._apply_step(**self._build_event_step(root, self._simulation.ref))

    def _record_receipt(self, root: Entry, effect_id: str) -> None:
        receipt = to_jsonable_python(root.data)
        if receipt["outcome"] is None:
            self._apply_step(deliver=effect_id)
            return
        if self._was_resent(root, effect_id):
            self._apply_step(deliver=effect_id)
        self._apply_step(
            receipt=receipt["outcome"],
            effect=effect_id,
            data=receipt.get("result"),
            reason=root.reason if receipt.get("final") else None,
            final=receipt.get("final"),
            actor=None if root.actor == "system" else root.actor,
        )

    def _build_event_step(self, root: Entry, default_ref: str | None) -> dict[str, Any]:
        """Return the keys of the step that sends the event of `root`, or creates its object."""
        chart = self._charts[get_chart_name(root.ref)]
        is_creation = root.kind == "created" or root.event == "created" not in chart.events
        data = to_jsonable_python(root.data or {})
        has_default_payload = get_default_payload(chart, None if is_creation else root.event)
        if not data and (root.erased or not has_default_payload):
            data = None

        keys: dict[str, Any]
        if is_creation:
            keys = {"create": root.ref, "data": data}
            if root.reason == ADOPTED:
                keys["initial_state"] = [
                    name for name in root.after if not chart.node(name).children
                ]
        elif root.event == TURN_EVENT and data and is_conversation(chart) and root.accepted:
            keys = {"say": data.pop("text", None), "means": data}
        else:
            keys = {"send": root.event, "data": data}
        if not is_creation and root.ref != default_ref:
            keys["to"] = root.ref
        if root.event_id in self._reused_event_ids:
            keys["event_id"] = root.event_id
        event_type = chart.events.get(root.event)
        default_actor = event_type.senders[0] if event_type and event_type.senders else "system"
        if root.actor != default_actor:
            keys["actor"] = root.actor
        return {key: value for key, value in keys.items() if value is not None}

    def _was_resent(self, root: Entry, effect_id: str) -> bool:
        """Return whether the receipt of an UNKNOWN effect answers a new call, not an old one."""
        store = self._simulation.store
        effect = store.queries.get_effect(effect_id)
        if not (effect and effect.status == "unknown" and _is_handler_receipt(root)):
            return False
        outcome = (root.data or {})["outcome"]
        if outcome == "unknown":
            return "it came late" not in root.reason
        return outcome == "failure" and not self._compact

    def _deliver_in_flight_effects(self, index: int, settled_effect_id: str | None) -> None:
        """Claim the effects whose receipts come after input `index`. A claim leaves no entry."""
        store = self._simulation.store
        for key, queue in list(self._unsettled_queues.items()):
            while queue and self._last_receipt_indexes[queue[0]] < index:
                queue.popleft()
            if not queue:
                del self._unsettled_queues[key]
                continue
            effects = map(store.queries.get_effect, queue)
            head = next((item for item in effects if item and item.status == "pending"), None)
            if head and head.id != settled_effect_id and _can_claim(store, head.id):
                self._apply_step(deliver=head.id)

    def _track_effects(self, step_result: StepResult) -> None:
        """Queue the new deferred effects that a handler settles later in the stored history."""
        for effect_id in (*entry.effects for entry in step_result.entries):
            is_deferred = self._simulation.handler.is_deferred(_get_name(effect_id))
            if is_deferred and effect_id in self._last_receipt_indexes:
                self._unsettled_queues[effect_id.rpartition(".")[0]].append(effect_id)

    def _apply_step(self, **keys: Any) -> None:
        step_result = self._simulation.apply_step(Step(**keys))
        step = step_result.step
        self._track_effects(step_result)
        if step_result.entries or step.action is None:
            expect = build_expectations(self._simulation, step_result)
            step = step.model_copy(update={"expect": expect or None})
        self.steps.append(step)


def _remove_invalid_inputs(commits: Commits) -> Commits:
    """Rejected payloads may not have been stored, or may be valid when parsed from a file."""
    invalid_codes = ("invalid_data", "event_id_reused")
    return [commit for commit in commits if commit[0].code not in invalid_codes]


def _can_claim(store: Store, effect_id: str) -> bool:
    return bool(store.executor.dry_run(ClaimEffect(effect_id, Handler.lease)))


def _get_effect_id(root: Entry) -> str | None:
    """Return the id of the effect that `root` is a receipt for, if it is one."""
    return (root.data or {}).get("effect") if root.origin == "receipt" else None


def _get_name(effect_id: str) -> str:
    return effect_id.rpartition("#")[2].rpartition(".")[0]


def _is_handler_receipt(root: Entry) -> bool:
    has_outcome = (root.data or {}).get("outcome") not in (None, "dropped")
    return bool(_get_effect_id(root)) and has_outcome and root.actor == "system"


def _find_irregular_effects(commits: Commits) -> list[str]:
    """Return the names of effects that did not succeed, with no result, before the next input."""
    unsettled_ids: set[str] = set()
    irregular_ids: set[str] = set()
    for commit in commits:
        root, receipt = commit[0], commit[0].data or {}
        if effect_id := _get_effect_id(root):
            unsettled_ids.discard(effect_id)
            succeeded = _is_handler_receipt(root) and receipt["outcome"] == "success"
            if not succeeded or receipt.get("result"):
                irregular_ids.add(effect_id)
        else:
            irregular_ids |= unsettled_ids
            unsettled_ids.clear()
        unsettled_ids.update(effect_id for entry in commit for effect_id in entry.effects)
    return sorted(set(map(_get_name, irregular_ids | unsettled_ids)))


def _select_significant(trail: Iterable[Entry]) -> Iterator[Entry]:
    """Yield the entries that must be reproduced: inputs, state changes and emitted effects."""
    for entry in trail:
        if entry.origin in ("outside", "timer") or entry.before != entry.after or entry.effects:
            yield entry


def _get_outcome(entry: Entry) -> tuple[object, ...]:
    return entry.event, entry.code, entry.after, entry.effects


def _compare_trails(stored: Iterable[Entry], simulated: Iterable[Entry]) -> None:
    """Raise `BadInput` at the first difference. `simulated` may end with extra timer events."""
    simulated_by_ref: defaultdict[str, deque[Entry]] = defaultdict(deque)
    for entry in _select_significant(simulated):
        simulated_by_ref[entry.ref].append(entry)
    for entry in _select_significant(stored):
        remaining = simulated_by_ref[entry.ref]
        if not remaining or _get_outcome(remaining.popleft()) != _get_outcome(entry):
            raise BadInput(f"{entry.id} ({entry.event}) comes out differently.")


class _BuiltInResolver:
    """Resolves the header of an exported scenario, which names charts but no files."""

    def resolve_chart(self, name: str, document: Document) -> Chart[Any]:
        return BUILT_IN[name]

    def resolve_form(self, document: Document) -> Chart[Any]:
        raise AssertionError("an exported header has no form")


def _verify_scenario_text(text: str, user_charts: Sequence[Chart[Any]]) -> None:
    [document] = documents.parse_documents(text, "scenario.yaml")
    run = run_scenario(parse_scenario(document, _BuiltInResolver(), user_charts))
    if run.failures:
        raise BadInput(f"as a file it fails at {run.failures[0].what}.")
