"""Explores one world breadth first, so that the first path to a finding is a shortest one."""

from collections import Counter, deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

from ..engine import BadInput, Chart, Entry, Registry, RunawayCascade
from ..scenarios.steps import Step
from ..worlds import World, call_world_function
from .instrumentation import InstrumentedCharts
from .report import Case, Coverage, Finding
from .state_graph import ERROR_STATE, StateGraph, StateLabel
from .state_key import StateKeyBuilder
from .step_analysis import analyze_step
from .step_executor import SearchNode, StepExecutor
from .step_generator import StepGenerator
from .world_state import WorldState

STATES_AFTER_ERROR = 300  # further states that are explored, to find other defects
AUDIT_STEP_COUNT = 100  # the length of the walk that tests a world's `ignore`
MAX_SCENARIOS_PER_CODE = 100  # a path for a finding in every state would take quadratic space
NONFATAL_ERRORS = ("overlapping_guards", "unknown_name")  # exploration continues past these


@dataclass
class _WalkPosition:
    """A state on the walk that audits `ignore`, and the index of the equal state in the graph."""

    index: int
    state: WorldState
    next_positions: list[_WalkPosition] | None = None


class Search:
    """The exploration of one world of `chart`.

    Attributes:
        findings: The first finding for each `Finding.key`, with its scenario.
        gaps: The reasons why the exploration is not exhaustive, as an ordered set.
        fired_rules: (chart name, rule id) for every rule that has fired.
        setup_rejections: The rejected events of the setup.
    """

    def __init__(self, chart: Chart[Any], world: World, charts: InstrumentedCharts) -> None:
        self.chart, self.world = chart, world
        self._charts, self._registry = charts, Registry((), charts)
        self.generator = StepGenerator(chart, world, self._registry)
        self.executor = StepExecutor(world, charts, self._registry, self.generator)
        self.key_builder = StateKeyBuilder(world)
        self.graph, self.coverage = StateGraph(), Coverage(world.name)
        self.findings: dict[tuple[str, str], Finding] = {}
        self.gaps: dict[str, None] = {}
        self.fired_rules: set[tuple[str, str]] = set()
        self.setup_rejections: list[Entry] = []
        self.has_error = False
        self._setup_steps: list[Step] = []
        self._finding_counts: Counter[str] = Counter()

    def run_setup(self, steps: Iterable[Step]) -> SearchNode | None:
        """Execute `steps` from the empty state. Return the last node, or None after an error."""
        node, main_ref = None, self.generator.main_ref
        for step in steps:
            node = self._execute_step(node.state if node else WorldState(), step, 0)
            if node is None:
                return None
            self._setup_steps.append(node.step)
            entries = node.moment.entries
            if main_ref not in node.state.objects:
                self.add_gap(
                    f"{main_ref} cannot be created: {entries[0].reason} Give the chart an "
                    "`example`, or the world `data`."
                )
                return None
            if entries and not entries[0].accepted:
                self.setup_rejections.append(entries[0])
        return node

    def explore_from(self, start: SearchNode, limit: int) -> None:
        """Fill `graph` and `coverage` with up to `limit` states that are reachable from `start`."""
        # Race steps multiply the states, so they are added only if two timers ever run at once.
        if not self._search_breadth_first(start, limit):
            self.generator.has_timer_races = True
            self._search_breadth_first(start, limit)
        coverage, world = self.coverage, self.world
        coverage.states, coverage.bounds = len(self.graph), world.bounds
        if late_effects := self.generator.late_effects:
            coverage.bounds.insert(0, f"late {', '.join(late_effects)}, backlog {world.backlog}")
        if world.ignore and coverage.complete and not self.has_error:
            self._audit_ignored_data(start)

    def _search_breadth_first(self, start: SearchNode, limit: int) -> bool:
        """Build `graph` anew. Return False if it must be rebuilt with timer races."""
        world = self.world
        graph = self.graph = StateGraph()
        coverage = self.coverage = Coverage(world.name)
        detects_races = world.timer_races and not self.generator.has_timer_races
        queue: deque[tuple[int, int, WorldState]] = deque()

        def add_node(node: SearchNode, parent_index: int, depth: int) -> int:
            index = graph.indexes.setdefault(self.build_key(node), len(graph))
            if index == len(graph):
                graph.parents.append((parent_index, node.step))
                graph.labels.append(self.build_label(node))
                coverage.depth = depth
                if self._is_within_bounds(node, depth):
                    queue.append((index, depth, node.state))
                else:
                    graph.boundary[index] = node.state
            return index

        add_node(start, 0, 0)
        while queue and len(graph) <= limit:
            index, depth, state = queue.popleft()
            if detects_races and len(state.list_timers(world.timers)) > 1:
                return False
            successors = graph.successors[index] = set()
            for node in self.expand_state(state, index):
                coverage.steps += 1
                if node is None:
                    successors.add(ERROR_STATE)
                    continue
                successors.add(add_node(node, index, depth + 1))
                graph.labels[index].exited_refs.update(list_exited_refs(node))
                if world.tabulate and depth == 0:
                    outcome = call_world_function(world.tabulate, node.moment)
                    coverage.cases.append(Case(node.step.to_mapping(), outcome))
            if self.has_error:
                limit = min(limit, len(graph) + STATES_AFTER_ERROR)
        coverage.complete = not queue
        return True

    def _is_within_bounds(self, node: SearchNode, depth: int) -> bool:
        within = self.world.within
        if depth == self.world.depth:
            return False
        return within is None or bool(call_world_function(within, node.moment))

    def build_key(self, node: SearchNode) -> Hashable:
        """Return the key of the state of `node`, with the world's memory and `distinguish` value.

        Raises:
            BadInput: `remember` or `distinguish` returned a value that is not hashable.
        """
        distinguish = self.world.distinguish
        distinction = call_world_function(distinguish, node.moment) if distinguish else None
        world_key = node.state.memory, distinction
        try:
            hash(world_key)
        except TypeError as error:
            raise BadInput(
                "a world's `remember` and `distinguish` must return a hashable value, such as a "
                f"tuple: {error}."
            ) from None
        return self.key_builder.build_key(node.state), world_key

    def build_label(self, node: SearchNode) -> StateLabel:
        """Return the goal results and the configurations in the state of `node`."""
        goals = [bool(call_world_function(goal, node.moment)) for goal in self.world.goals]
        configurations = {ref: snapshot.state for ref, snapshot in node.state.objects.items()}
        return StateLabel(tuple(goals), configurations)

    def list_reached_charts(self) -> list[Chart[Any]]:
        """Return the charts of the objects that exist in any explored state."""
        refs = {ref for label in self.graph.labels for ref in label.configurations}
        return [self._registry[name] for name in {ref.partition("/")[0] for ref in refs}]

    def rebuild_state(self, index: int) -> WorldState:
        """Return the state at `index`, by executing its path again."""
        state = WorldState()
        for step in (*self._setup_steps, *self.graph.get_path(index)):
            if node := self._execute_step(state, step, None):
                state = node.state
        return state

    def expand_state(
        self, state: WorldState, index: int | None = None
    ) -> Iterator[SearchNode | None]:
        """Yield the result of every enabled step, or None for one that ends in an error.

        A step is repeated with each result of the `Unbound` guards that it evaluates, and with
        each other permitted actor if it reads `event.actor`.

        Args:
            index: The index of `state` in `graph`. If it is None, no finding is recorded.
        """
        for step in self.generator.list_steps(state):
            pending_steps, has_actor_variants = [step], False
            while pending_steps:
                variant = pending_steps.pop()
                node = self._execute_step(state, variant, index)
                trace = self._charts.trace
                if trace.is_actor_read and not has_actor_variants:
                    has_actor_variants = True
                    pending_steps[:0] = reversed(self.generator.list_actor_variants(step))
                if trace.guard_results:
                    pending_steps += _list_guard_variants(variant, trace.guard_results)
                yield node

    def _execute_step(self, state: WorldState, step: Step, index: int | None) -> SearchNode | None:
        try:
            node = self.executor.execute_step(state, step)
        except RunawayCascade as error:
            self.add_finding(
                Finding("error", "runaway_cascade", "effects", str(error)), index, step
            )
            return None
        for entry in node.moment.entries:
            for rule in entry.rules:
                self.fired_rules.add((entry.ref.partition("/")[0], rule))
        is_fatal = False
        for result in analyze_step(node, self.world, self._registry):
            if isinstance(result, Finding):
                self.add_finding(result, index, node.step)
                is_fatal |= result.severity == "error" and result.code not in NONFATAL_ERRORS
            else:
                self.add_gap(result)
        if is_fatal:
            return None
        if self.world.remember:
            memory = call_world_function(self.world.remember, node.moment)
            node.state.memory = node.moment.memory = memory
        return node

    def add_gap(self, reason: str) -> None:
        """Record that the exploration is not exhaustive."""
        self.gaps[reason] = None

    def add_finding(self, finding: Finding, index: int | None, *last_steps: Step) -> None:
        """Record `finding` with the scenario that reaches state `index` and takes `last_steps`."""
        if index is None or finding.key in self.findings:
            return
        self._finding_counts[finding.code] += 1
        has_scenario = self._finding_counts[finding.code] <= MAX_SCENARIOS_PER_CODE
        scenario = self._build_scenario(finding, index, last_steps) if has_scenario else None
        self.findings[finding.key] = replace(finding, world=self.world.name, scenario=scenario)
        self.has_error |= finding.severity == "error"

    def _build_scenario(
        self, finding: Finding, index: int, last_steps: Iterable[Step]
    ) -> dict[str, Any]:
        creation, *steps = *self._setup_steps, *self.graph.get_path(index), *last_steps
        scenario: dict[str, Any] = {
            "title": f"{finding.code}: {finding.subject}",
            "chart": self.chart.name,
        }
        if creation.data or self.chart.example:
            scenario["data"] = creation.data
        if self.generator.late_effects:
            scenario["late"] = list(self.generator.late_effects)
        scenario["check"] = self.world.name
        # A scenario needs at least one step.
        scenario["steps"] = [step.to_mapping() for step in steps] or [{"advance": "0s"}]
        return scenario

    def _audit_ignored_data(self, start: SearchNode) -> None:
        """Walk the graph so that ignored data takes new values, and compare the successors."""
        first_position = position = _WalkPosition(0, start.state)
        for step_number in range(AUDIT_STEP_COUNT if self.graph.successors else 0):
            if position.next_positions is None:  # the walk often restarts and repeats a prefix
                position.next_positions = self._audit_state(position)
            if position.next_positions is None:
                self.add_gap(
                    f"the world {self.world.name!r} ignores data that decides what happens "
                    f"({', '.join(self.world.ignore)}). Bound it with `within` instead, or add "
                    "the relevant part with `distinguish`."
                )
                return
            choices = position.next_positions or [first_position]
            # A checksum is a deterministic substitute for a random number.
            position = choices[crc32(str(step_number).encode()) % len(choices)]

    def _audit_state(self, position: _WalkPosition) -> list[_WalkPosition] | None:
        """Return where the walk can continue, or None if the successors differ from the graph's."""
        graph, nodes = self.graph, list(self.expand_state(position.state))
        if any(node and self._has_fired_unlisted_timer(node) for node in nodes):
            return []  # the walk has outlasted a timer that the world leaves out
        indexes = [
            graph.indexes.get(self.build_key(node), ERROR_STATE) if node else ERROR_STATE
            for node in nodes
        ]
        if set(indexes) != graph.successors[position.index]:
            return None
        return [
            _WalkPosition(index, node.state)
            for index, node in zip(indexes, nodes, strict=True)
            if node and graph.successors.get(index)
        ]

    def _has_fired_unlisted_timer(self, node: SearchNode) -> bool:
        timers = self.world.timers
        return timers is not None and any(
            entry.origin == "timer" and entry.event not in timers for entry in node.moment.entries
        )


def list_exited_refs(node: SearchNode) -> list[str]:
    """Return the objects whose active states changed at any point in the step to `node`."""
    return [entry.ref for entry in node.moment.entries if entry.before != entry.after]


def _list_guard_variants(step: Step, guard_results: dict[str, bool]) -> Iterator[Step]:
    """Yield `step` once for each guard that defaulted to true in it, with that guard false."""
    results = list(guard_results.items())
    for position in range(len(step.guards or ()), len(results)):
        name = results[position][0]
        yield step.model_copy(update={"guards": {**dict(results[:position]), name: False}})
