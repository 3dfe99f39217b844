"""Counts the rules that a set of simulations has fired."""

from dataclasses import dataclass
from typing import Any

from phaseline.machines import Chart

from .simulation import Simulation


@dataclass(frozen=True)
class ChartCoverage:
    """The number of a chart's `rules`, how many `fired`, and the ids of the `unfired` ones."""

    rules: int
    fired: int
    unfired: list[str]


class RuleCoverage:
    """Covers each chart that a simulation used, with its parts. Charts are merged by name."""

    def __init__(self) -> None:
        self._charts: dict[Chart[Any], None] = {}
        self._fired_rules: set[tuple[str, str]] = set()

    def add_simulation(self, simulation: Simulation) -> None:
        """Count the rules that fired in `simulation.history`."""
        for step_result in simulation.history:
            for entry in step_result.entries:
                chart = simulation.get_chart(entry.ref)
                if chart not in self._charts:
                    self._charts |= dict.fromkeys((chart, *chart.parts))
                self._fired_rules.update((chart.name, rule_id) for rule_id in entry.rules)

    def build_report(self) -> dict[str, ChartCoverage]:
        """Return the coverage of each chart, by name."""
        rule_ids: dict[str, dict[str, None]] = {}
        for chart in self._charts:
            rule_ids.setdefault(chart.name, {}).update((edge.id, None) for edge in chart.edges)
        report = {}
        for name, ids in rule_ids.items():
            unfired = [rule_id for rule_id in ids if (name, rule_id) not in self._fired_rules]
            report[name] = ChartCoverage(len(ids), len(ids) - len(unfired), unfired)
        return report
