"""Computes the configurations that a chart's rules can reach, with any result for each guard."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..engine import (
    ALWAYS,
    DONE,
    Chart,
    Configuration,
    Edge,
    Guard,
    GuardBranch,
    TransitionPlan,
    Unbound,
    get_function_name,
)
from .report import Decision

PLANS_PER_STATE = 10  # the average at which a chart with `limit` configurations is still complete

type GuardResults = Mapping[Guard, bool]


class Branch(NamedTuple):
    """What an event does in one configuration, given the results of the guards it evaluates."""

    guard_results: GuardResults
    plan: TransitionPlan


class _AbstractState(NamedTuple):
    """An object without its data, between two microsteps."""

    configuration: Configuration
    history: frozenset[tuple[str, tuple[str, ...]]]
    completions: frozenset[str]  # the triggers of DONE rules that are yet to be tried


class StaticAnalysis:
    """The reachable configurations of `chart`, and the decision table over them.

    A configuration that a commit only passes through counts as reached. The analysis
    overapproximates: any handled event may arrive whenever no eventless rule has to fire.

    Attributes:
        branches: For each reachable configuration, the branches of each trigger that it can get.
        live_edges: The edges that fire in some branch.
        is_complete: False if there are more than `limit` abstract states, or too many branches.
    """

    def __init__(self, chart: Chart[Any], limit: int) -> None:
        self.chart = chart
        self.branches: dict[Configuration, dict[str, list[Branch]]] = {}
        self.live_edges: set[Edge] = set()
        self._completion_triggers = {edge.trigger for edge in chart.edges if edge.event == DONE}
        self._exitable: set[Configuration] = set()
        self._transient: dict[Configuration, bool] = {}
        self.is_complete = self._explore_states(limit)

    def has_exit(self, configuration: Configuration) -> bool:
        """Return whether some rule leads from `configuration` to a different one."""
        return configuration in self._exitable

    def is_transient(self, configuration: Configuration) -> bool:
        """Return whether an eventless rule always leaves `configuration` before any event."""
        return self._transient.get(configuration, False)

    def _explore_states(self, limit: int) -> bool:
        initial_plan = self.chart.initial_plan
        queue = [
            _AbstractState(initial_plan.after, frozenset(), frozenset(initial_plan.completions))
        ]
        visited, remaining_plans = set(queue), limit * PLANS_PER_STATE
        for state in queue:
            self.branches.setdefault(state.configuration, {})
            for trigger, branch in self._list_enabled_branches(state):
                self._record_branch(state.configuration, trigger, branch)
                if (successor := _apply_plan(state, trigger, branch.plan)) not in visited:
                    visited.add(successor)
                    queue.append(successor)
                remaining_plans -= 1
                if remaining_plans < 0 or len(queue) > limit:
                    return False
        return True

    def _list_enabled_branches(self, state: _AbstractState) -> Iterator[tuple[str, Branch]]:
        configuration = state.configuration
        if ALWAYS in configuration.handled:
            is_transient = True
            for branch in self._list_branches(state, ALWAYS):
                is_transient &= branch.plan.after != configuration
                yield ALWAYS, branch
            self._transient[configuration] = is_transient
            if is_transient:
                return
        for trigger in sorted(configuration.handled - {ALWAYS}):
            if trigger not in self._completion_triggers or trigger in state.completions:
                for branch in self._list_branches(state, trigger):
                    yield trigger, branch

    def _list_branches(self, state: _AbstractState, trigger: str) -> Iterator[Branch]:
        cache, configuration = self.chart.transition_cache, state.configuration
        root = cache.get_tree(configuration, trigger, dict(sorted(state.history)))
        stack: list[tuple[GuardBranch | TransitionPlan, GuardResults]] = [(root, {})]
        while stack:
            node, guard_results = stack.pop()
            if isinstance(node, TransitionPlan):
                yield Branch(guard_results, node)
                continue
            implied_result = infer_guard_result(node.guard, guard_results)
            for result in (False, True) if implied_result is None else (implied_result,):
                child = cache.follow_branch(configuration, trigger, node, result)
                stack.append((child, {**guard_results, node.guard: result}))

    def _record_branch(self, configuration: Configuration, trigger: str, branch: Branch) -> None:
        self.branches[configuration].setdefault(trigger, []).append(branch)
        self.live_edges.update(branch.plan.edges)
        if branch.plan.after != configuration:
            self._exitable.add(configuration)

    def build_table(self) -> Iterator[Decision]:
        """Yield a row for every configuration, event and branch."""
        for configuration, branches in self.branches.items():
            # Abstract states that differ only in history or completions repeat their rows.
            yield from dict.fromkeys(self._build_rows(configuration, branches))

    def _build_rows(
        self, configuration: Configuration, branches: Mapping[str, list[Branch]]
    ) -> Iterator[Decision]:
        state, events = format_configuration(configuration), self.chart.events
        internal_triggers = [trigger for trigger in branches if trigger not in events]
        for trigger in (*internal_triggers, *(() if self.is_transient(configuration) else events)):
            key = self.chart.name, state, trigger
            if trigger not in configuration.handled:
                yield Decision(*key, "", "final_state" if configuration.final else "wrong_state")
            for guard_results, plan in branches.get(trigger, ()):
                condition = _format_guard_results(guard_results)
                if plan.edges:
                    target = format_configuration(plan.after)
                    yield Decision(*key, condition, "applied", plan.rules, target)
                elif trigger in events:  # an internal trigger that selects no rule is no rejection
                    yield Decision(*key, condition, "guard_failed")


def _apply_plan(state: _AbstractState, trigger: str, plan: TransitionPlan) -> _AbstractState:
    history, completions = state.history, state.completions
    if plan.history:
        history = frozenset({**dict(history), **plan.history}.items())
    if completions or plan.completions:
        completions = (completions - {trigger}).union(plan.completions) & plan.after.handled
    return _AbstractState(plan.after, history, completions)


def infer_guard_result(guard: Guard, guard_results: GuardResults) -> bool | None:
    """Return the result of `guard` if it, or its negation, is in `guard_results`."""
    if isinstance(guard, Unbound):
        negation = Unbound(guard.name, not guard.negated)
        if negation in guard_results:
            return not guard_results[negation]
    return guard_results.get(guard)


def format_configuration(configuration: Configuration) -> str:
    """Return the ids of the innermost states of `configuration`, separated by commas."""
    return ", ".join(leaf.id for leaf in configuration.leaves)


def _format_guard_results(guard_results: GuardResults) -> str:
    literals = []
    for guard, result in guard_results.items():
        name = get_function_name(guard)
        if isinstance(guard, Unbound):
            name, result = guard.name, result != guard.negated
        literals.append(name if result else f"not {name}")
    return ", ".join(dict.fromkeys(literals))
